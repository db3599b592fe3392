//! Trackable resources as vectors, and what they cost.

use smallvec::{SmallVec, smallvec};

use crate::matcher::{Amounts, Matcher};
use crate::reason::Counted;
use crate::site::Partition;
use crate::{PartitionId, Site};

/// An amount of each tracked resource, in the order in which limits test them.
pub(crate) type Tres = SmallVec<[u64; 6]>;

pub(super) const CPU: usize = 0;
pub(super) const MEMORY: usize = 1;
pub(super) const NODE: usize = 2;
pub(super) const BILLING: usize = 3;

/// The resources that the site tracks.
pub(crate) struct TresTable {
    names: Vec<String>,
    /// Where each of the matcher's generic resources and each licence is tracked, if it is.
    gres: Vec<Option<usize>>,
    licences: Vec<Option<usize>>,
    /// Each partition's `TRESBillingWeights`; empty bills CPUs.
    weights: Vec<Vec<(usize, f64)>>,
    largest_term_only: bool,
    gres_adds: bool,
}

impl TresTable {
    pub fn new(site: &Site, matcher: &Matcher) -> Self {
        let mut names: Vec<String> = ["cpu", "mem", "node", "billing"].map(String::from).into();
        let countable = |name: &&String| name.starts_with("gres/") || name.starts_with("license/");
        names.extend(site.accounting.tracked_tres.iter().filter(countable).cloned());
        let flags = site.priority.flags;
        let mut table = Self {
            names,
            gres: Vec::new(),
            licences: Vec::new(),
            weights: Vec::new(),
            largest_term_only: flags.max_tres || flags.max_tres_gres,
            gres_adds: flags.max_tres_gres,
        };
        table.gres = matcher.gres_names().iter().map(|name| table.position(name)).collect();
        table.licences = site.licences.iter().map(|(name, _)| table.position(&format!("license/{name}"))).collect();
        table.weights = site.partitions.iter().map(|partition| table.known(&partition.billing_weights)).collect();
        table
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, position: usize) -> &str {
        &self.names[position]
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known.eq_ignore_ascii_case(name))
    }

    /// The entries of a list that name a tracked resource, in the table's order.
    pub fn known<T: Copy>(&self, list: &[(String, T)]) -> Vec<(usize, T)> {
        let mut known: Vec<_> = list.iter().filter_map(|(name, value)| Some((self.position(name)?, *value))).collect();
        known.sort_by_key(|&(position, _)| position);
        known
    }

    pub fn counted(&self, position: usize) -> Counted {
        match position {
            CPU => Counted::Cpus,
            MEMORY => Counted::Memory,
            NODE => Counted::Nodes,
            BILLING => Counted::Billing,
            _ if self.names[position].starts_with("gres/") => Counted::Gres,
            _ => Counted::Licences,
        }
    }

    /// A job's amounts as a vector, with the billing of its partition.
    pub fn of(&self, amounts: &Amounts, licences: &[(u32, u64)], partition: PartitionId) -> Tres {
        let mut tres: Tres = smallvec![0; self.len()];
        tres[CPU] = amounts.cpus.into();
        tres[MEMORY] = amounts.memory.0;
        tres[NODE] = amounts.nodes.into();
        for (held, positions) in [(&amounts.gres[..], &self.gres), (licences, &self.licences)] {
            for &(kind, count) in held {
                if let Some(&Some(position)) = positions.get(kind as usize) {
                    tres[position] += count;
                }
            }
        }
        tres[BILLING] = self.billing_rate(&tres, partition) as u64;
        tres
    }

    pub fn billing_rate(&self, tres: &Tres, partition: PartitionId) -> f64 {
        let weights = &self.weights[partition];
        if weights.is_empty() {
            return tres[CPU] as f64;
        }
        let (mut largest, mut added_gres, mut rest) = (0.0_f64, 0.0, 0.0);
        for &(position, weight) in weights {
            let term = tres[position] as f64 * weight;
            match self.counted(position) {
                Counted::Billing => {}
                Counted::Licences => rest += term,
                _ if !self.largest_term_only => rest += term,
                Counted::Gres if self.gres_adds => added_gres += term,
                _ => largest = largest.max(term),
            }
        }
        largest + added_gres + rest
    }

    /// All that a partition has, or the whole cluster without one.
    pub fn capacity(&self, site: &Site, partition: Option<&Partition>) -> Tres {
        let mut total: Tres = smallvec![0; self.len()];
        let inside = |id| partition.is_none_or(|partition| partition.nodes.contains(id));
        for (_, node) in site.each_node().filter(|&(id, _)| inside(id)) {
            total[CPU] += u64::from(node.usable_cpus());
            total[MEMORY] += node.memory.0;
            total[NODE] += 1;
            for (position, name) in self.names.iter().enumerate() {
                let Some(wanted) = name.strip_prefix("gres/") else { continue };
                let (kind, model) = wanted.split_once(':').map_or((wanted, None), |(kind, model)| (kind, Some(model)));
                let groups = node.gres.iter().filter(|group| group.name.eq_ignore_ascii_case(kind));
                let is_model = |own: Option<&str>| {
                    model.is_none_or(|model| own.is_some_and(|own| own.eq_ignore_ascii_case(model)))
                };
                let matching = groups.filter(|group| is_model(group.model.as_deref()));
                total[position] += matching.map(|group| group.count).sum::<u64>();
            }
        }
        for ((_, count), position) in site.licences.iter().zip(&self.licences) {
            if let Some(position) = *position {
                total[position] = *count;
            }
        }
        total[BILLING] = total[CPU];
        total
    }
}
