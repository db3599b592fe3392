//! Which partitions a job goes to, and whether their limits allow it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::identity::Identity;
use super::{Breach, Cause, JobDescription, Refusal, SubmitError};
use crate::site::{Enforce, Partition, PartitionState, QosFlags};
use crate::{Limit, NodeSet, PartitionId, Site};

/// What a partition's limits are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Asked {
    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    pub min_cpus: u32,
    pub in_reservation: bool,
    pub privileged: bool,
}

/// What a partition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Totals {
    pub nodes: u32,
    pub cpus: u64,
    pub largest_node: u32,
}

impl Totals {
    pub fn of(site: &Site, partition: &Partition) -> Self {
        let cpus = partition.nodes.iter().map(|node| site.nodes[node].cpus);
        Self {
            nodes: partition.nodes.len() as u32,
            cpus: cpus.clone().map(u64::from).sum(),
            largest_node: cpus.max().unwrap_or(0),
        }
    }
}

fn accepts_jobs(partition: &Partition) -> bool {
    matches!(partition.state, PartitionState::Up | PartitionState::Down)
}

/// The job's partitions by descending tier, and the one that it named first.
pub(super) fn resolve(site: &Site, named: &[String]) -> Result<(Vec<PartitionId>, PartitionId), Refusal> {
    let unknown: Vec<&str> =
        named.iter().map(String::as_str).filter(|name| site.partition_named(name).is_none()).collect();
    if let Some(&first) = unknown.first() {
        let note = format!("invalid partition specified: {}", unknown.join(","));
        return Err(SubmitError::InvalidPartition.because(Cause::UnknownPartition(first.into())).after([note]));
    }
    let mut asked: Vec<PartitionId> = named.iter().filter_map(|name| site.partition_named(name)).collect();
    if asked.is_empty() && site.submission.all_partitions {
        asked.extend((0..site.partitions.len()).map(PartitionId::at).filter(|&id| accepts_jobs(&site.partitions[id])));
    }
    let first = asked.first().copied().or(site.default_partition).ok_or(SubmitError::NoDefaultPartition)?;
    if asked.is_empty() {
        asked.push(first);
    }
    asked.sort_by_key(|&id| Reverse(site.partitions[id].tier));
    let (mut open, mut refusal) = (Vec::new(), None);
    for &partition in &asked {
        match or_alternate(site, partition) {
            Ok(partition) if open.contains(&partition) => {}
            Ok(partition) => open.push(partition),
            Err(closed) => refusal = Some(closed),
        }
    }
    let unchanged = asked.iter().all(|partition| open.contains(partition));
    match open.first() {
        Some(&highest) => Ok((open, if unchanged { first } else { highest })),
        None => Err(refusal.unwrap_or_else(|| Breach::Closed.refusal(first))),
    }
}

/// Follows `Alternate` to a partition that accepts jobs.
fn or_alternate(site: &Site, asked: PartitionId) -> Result<PartitionId, Refusal> {
    let mut partition = asked;
    for _ in &site.partitions {
        if accepts_jobs(&site.partitions[partition]) {
            return Ok(partition);
        }
        let Some(name) = &site.partitions[partition].alternate else { break };
        let unknown = || SubmitError::InvalidPartition.because(Cause::UnknownPartition(name.clone()));
        partition = site.partition_named(name).ok_or_else(unknown)?;
    }
    Err(Breach::Closed.refusal(asked))
}

/// The first limit on access, size or time that a job breaks. A partition that starts no jobs has only the first kind.
pub(super) fn check_limits(
    partition: &Partition,
    totals: Totals,
    asked: &Asked,
    time_limit: Option<Limit>,
    waived: QosFlags,
) -> Result<(), Breach> {
    check_size(partition, totals, asked)?;
    check_qos_limits(partition, asked, time_limit, waived)
}

fn starts_jobs(partition: &Partition) -> bool {
    matches!(partition.state, PartitionState::Up | PartitionState::Drain)
}

fn check_size(partition: &Partition, totals: Totals, asked: &Asked) -> Result<(), Breach> {
    let capped = partition.max_cpus_per_node.map_or(u64::MAX, |cpus| u64::from(cpus) * u64::from(totals.nodes));
    let (cpus, nodes) = (totals.cpus.min(capped), asked.min_nodes.unwrap_or(0));
    match starts_jobs(partition) {
        _ if partition.needs_reservation && !asked.in_reservation => Err(Breach::NeedsReservation),
        _ if partition.root_only && !asked.privileged => Err(Breach::RootOnly),
        true if u64::from(asked.min_cpus) > cpus => Err(Breach::Cpus { asked: asked.min_cpus, present: cpus }),
        true if nodes > totals.nodes => Err(Breach::Nodes { asked: nodes, present: totals.nodes }),
        _ => Ok(()),
    }
}

/// The limits that a QOS can waive.
fn check_qos_limits(
    partition: &Partition,
    asked: &Asked,
    time_limit: Option<Limit>,
    waived: QosFlags,
) -> Result<(), Breach> {
    if !starts_jobs(partition) {
        Ok(())
    } else if let Some(asked) =
        asked.min_nodes.filter(|&nodes| nodes < partition.min_nodes && !waived.partition_min_nodes)
    {
        Err(Breach::MinNodes { asked, limit: partition.min_nodes })
    } else if let Some((asked, limit)) =
        asked.max_nodes.zip(partition.max_nodes).filter(|(asked, limit)| asked > limit && !waived.partition_max_nodes)
    {
        Err(Breach::MaxNodes { asked, limit })
    } else if time_limit > Some(partition.max_time) && !waived.partition_time_limit {
        Err(Breach::Time { limit: partition.max_time })
    } else {
        Ok(())
    }
}

/// The checks of a job against all its partitions at submission.
pub(super) struct Gate<'a> {
    pub site: &'a Site,
    pub totals: &'a FxHashMap<PartitionId, Totals>,
    pub partitions: &'a [PartitionId],
    pub first: PartitionId,
    pub identity: &'a Identity<'a>,
    pub required: Option<&'a NodeSet>,
}

impl Gate<'_> {
    /// Refuses what `EnforcePartLimits` says to, and fills in the node count and the default time limit.
    pub fn check(&self, job: &mut JobDescription) -> Result<(), Refusal> {
        let asked = Asked {
            min_nodes: job.min_nodes,
            max_nodes: job.max_nodes,
            min_cpus: job.min_cpus,
            in_reservation: !job.options.reservations.is_empty(),
            privileged: self.identity.is_privileged(),
        };
        let (mut passed, mut failure) = (false, None);
        let enforce = self.site.submission.enforce_partition_limits;
        for &partition in self.partitions {
            match self.check_one(partition, &asked, job.time_limit) {
                Ok(()) => passed = true,
                Err(breach) => {
                    let denied = matches!(breach, Breach::NeedsReservation | Breach::RootOnly);
                    if enforce == Enforce::All || (denied && (enforce == Enforce::Any || self.partitions.len() == 1)) {
                        return Err(breach.refusal(partition));
                    }
                    failure = Some(breach.refusal(partition));
                }
            }
            // A later partition's breach counts only if none has passed.
            failure = failure.filter(|_| !passed);
        }
        failure.filter(|_| enforce == Enforce::Any).map_or(Ok(()), Err)?;
        self.settle_nodes(job)?;
        self.settle_time(job)
    }

    fn check_one(&self, id: PartitionId, asked: &Asked, time_limit: Option<Limit>) -> Result<(), Breach> {
        let (site, partition) = (self.site, &self.site.partitions[id]);
        check_size(partition, self.totals[&id], asked)?;
        if self.required.is_some_and(|required| !required.is_subset(&partition.nodes)) {
            return Err(Breach::NodesOutside);
        }
        if self.identity.qos.is_empty() {
            check_qos_limits(partition, asked, time_limit, QosFlags::default())?;
        }
        for &qos in &self.identity.qos {
            check_qos_limits(partition, asked, time_limit, site.accounting.qos[qos].flags)?;
        }
        self.identity.check_access(site, partition)
    }

    /// The loosest value of one limit among the partitions.
    fn loosest<T: Ord>(&self, limit: impl Fn(&Partition) -> T) -> T {
        let first = limit(&self.site.partitions[self.first]);
        self.partitions.iter().map(|&id| limit(&self.site.partitions[id])).fold(first, T::max)
    }

    fn settle_nodes(&self, job: &mut JobDescription) -> Result<(), Refusal> {
        let waived = self.identity.qos_flags(self.site);
        let enforced = self.site.submission.enforce_partition_limits != Enforce::No;
        let least =
            if waived.partition_min_nodes { 0 } else { self.loosest(|partition| Reverse(partition.min_nodes)).0 };
        let most = if waived.partition_max_nodes {
            u32::MAX
        } else {
            self.loosest(|partition| partition.max_nodes.unwrap_or(u32::MAX))
        };
        let tasks = job.options.resources.tasks.filter(|_| self.site.release.behaviours().tasks_bound_nodes);
        let breach = match (job.min_nodes, job.max_nodes, tasks) {
            (Some(asked), ..) if asked > most => Some(Breach::MaxNodes { asked, limit: most }),
            (_, Some(asked), _) if asked < least => Some(Breach::MinNodes { asked, limit: least }),
            (.., Some(asked)) if asked < least => Some(Breach::Tasks { asked, limit: least }),
            _ => None,
        };
        if let Some(breach) = breach.filter(|_| enforced) {
            return Err(breach.refusal(self.first));
        }
        if job.max_nodes.is_none_or(|asked| asked >= least) {
            job.min_nodes = job.min_nodes.or(Some(1)).max(Some(least));
        }
        if job.min_nodes == Some(0) { Err(SubmitError::InvalidNodeCount.because(Cause::Options)) } else { Ok(()) }
    }

    fn settle_time(&self, job: &mut JobDescription) -> Result<(), Refusal> {
        let default = self.site.partitions[self.first].default_time;
        if job.time_limit.is_none() && default == Some(Limit::of_seconds(0)) {
            return Err(Breach::TimeRequired.refusal(self.first));
        }
        job.time_limit = job.time_limit.or(default);
        if self.identity.qos_flags(self.site).partition_time_limit {
            return Ok(());
        }
        let limit = self.loosest(|partition| partition.max_time);
        let enforced = self.site.submission.enforce_partition_limits != Enforce::No;
        match job.options.time_min {
            Some(least) if least > limit => {
                Err(SubmitError::InvalidTimeMin.because(Cause::Partition(self.first, Breach::Time { limit })))
            }
            Some(least) if job.time_limit.is_some_and(|most| least > most) => {
                Err(SubmitError::InvalidTimeMin.because(Cause::Options))
            }
            None if enforced && job.time_limit > Some(limit) => Err(Breach::Time { limit }.refusal(self.first)),
            _ => Ok(()),
        }
    }
}
