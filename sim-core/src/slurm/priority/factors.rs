//! The multifactor formula.

use crate::matcher::Matcher;
use crate::site::Priority;
use crate::slurm::tres::{CPU, Tres, TresTable};
use crate::{AssocId, Limit, MINUTE, PartitionId, QosId, Seconds, Site};

/// The weighted terms of a job's priority.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Factors {
    pub age: f64,
    pub association: f64,
    pub fair_share: f64,
    pub size: f64,
    pub partition: f64,
    pub qos: f64,
    pub tres: f64,
    /// The nice value, which is subtracted.
    pub nice: f64,
}

impl Factors {
    /// The priority of a job with one partition and QOS.
    pub fn priority(&self) -> u32 {
        let sum = self.age + self.association + self.fair_share + self.size + self.partition + self.qos + self.tres;
        (sum - self.nice).max(1.0) as u32
    }

    /// The priority of one of several entries, for which Slurm adds the partition's term last.
    pub(crate) fn entry_priority(&self) -> u32 {
        let rest = self.age + self.association + self.fair_share + self.size + self.qos + self.tres - self.nice;
        (self.partition + rest).max(1.0) as u32
    }
}

/// What the formula needs to know of a job.
pub(crate) struct Subject {
    pub age: Option<Seconds>,
    pub association: Option<AssocId>,
    pub fair_share: f64,
    pub partition: PartitionId,
    pub qos: Option<QosId>,
    pub nodes: u32,
    pub cpus: u32,
    pub time_limit: Limit,
    pub nice: i32,
}

/// The site's weights with what each factor is divided by.
pub(crate) struct Formula {
    settings: Priority,
    cluster_nodes: f64,
    cluster_cpus: f64,
    association_terms: Vec<f64>,
    partition_terms: Vec<f64>,
    qos_terms: Vec<f64>,
    tres_weights: Vec<(usize, f64)>,
    partition_totals: Vec<Tres>,
}

/// Each value as a share of the largest, or as it stands, times the weight.
fn terms(values: Vec<u32>, weight: u32, as_they_stand: bool) -> Vec<f64> {
    let largest = if as_they_stand { 1 } else { values.iter().copied().max().unwrap_or(1).max(1) };
    values.into_iter().map(|value| f64::from(value) / f64::from(largest) * f64::from(weight)).collect()
}

impl Formula {
    pub fn new(site: &Site, matcher: &Matcher) -> Self {
        let (accounting, table) = (&site.accounting, TresTable::new(site, matcher));
        let mut settings = site.priority.clone();
        if !accounting.enabled {
            (settings.age_weight, settings.fair_share_weight) = (0, 0);
        }
        let flags = settings.flags;
        let associations = (0..accounting.associations.len())
            .map(|index| accounting.inherited(AssocId::at(index), |level| level.priority).unwrap_or(0));
        let partitions = site.partitions.iter().map(|partition| partition.job_factor);
        let qos = accounting.qos.iter().map(|qos| if qos.deleted { 0 } else { qos.priority });
        let tres_weights = table.known(&settings.tres_weights);
        let weighed = if tres_weights.is_empty() { &[] } else { &site.partitions[..] };
        Self {
            cluster_nodes: site.nodes.len() as f64,
            cluster_cpus: table.capacity(site, None)[CPU] as f64,
            association_terms: terms(associations.collect(), settings.association_weight, flags.no_normal_assoc),
            partition_terms: terms(partitions.collect(), settings.partition_weight, flags.no_normal_part),
            qos_terms: terms(qos.collect(), settings.qos_weight, flags.no_normal_qos),
            partition_totals: weighed.iter().map(|partition| table.capacity(site, Some(partition))).collect(),
            tres_weights,
            settings,
        }
    }

    pub fn weighs_fair_share(&self) -> bool {
        self.settings.fair_share_weight > 0
    }

    pub fn weighs_size(&self) -> bool {
        self.settings.size_weight > 0
    }

    pub fn weighs_tres(&self) -> bool {
        !self.tres_weights.is_empty()
    }

    /// Whether a waiting job's priority can change from one period to the next.
    pub fn drifts(&self) -> bool {
        self.settings.age_weight > 0 || self.weighs_fair_share() || self.weighs_size()
    }

    /// Every term but that of the job's resources.
    pub fn factors(&self, job: &Subject) -> Factors {
        let settings = &self.settings;
        let age = job.age.map_or(0.0, |age| (age.max(0) as f64 / settings.max_age.max(1) as f64).min(1.0));
        Factors {
            age: age * f64::from(settings.age_weight),
            association: job.association.map_or(0.0, |association| self.association_terms[association]),
            fair_share: job.fair_share * f64::from(settings.fair_share_weight),
            size: if self.weighs_size() {
                self.size(job).clamp(0.0, 1.0) * f64::from(settings.size_weight)
            } else {
                0.0
            },
            partition: self.partition_terms[job.partition],
            qos: job.qos.map_or(0.0, |qos| self.qos_terms[qos]),
            tres: 0.0,
            nice: job.nice.into(),
        }
    }

    fn size(&self, job: &Subject) -> f64 {
        let (nodes, cpus) = (f64::from(job.nodes), f64::from(job.cpus));
        let (all_nodes, all_cpus) = (self.cluster_nodes, self.cluster_cpus);
        if self.settings.flags.small_relative_to_time {
            let minutes = job.time_limit.seconds().map_or(u32::MAX.into(), |seconds| (seconds / MINUTE).max(1) as f64);
            let size = cpus.max(nodes * all_cpus / all_nodes) / minutes / all_cpus;
            if self.settings.favour_small { 1.0 - size } else { size }
        } else if self.settings.favour_small {
            ((all_nodes - nodes).max(0.0) / all_nodes + (all_cpus - cpus) / all_cpus) / 2.0
        } else {
            (nodes / all_nodes + cpus / all_cpus) / 2.0
        }
    }

    pub fn tres_term(&self, requested: &Tres, partition: PartitionId) -> f64 {
        let share = |position: usize| match self.partition_totals[partition][position] {
            _ if self.settings.flags.no_normal_tres => requested[position] as f64,
            0 => 0.0,
            total => requested[position] as f64 / total as f64,
        };
        self.tres_weights.iter().map(|&(position, weight)| share(position) * weight).sum()
    }
}
