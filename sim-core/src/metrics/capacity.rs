//! What a cluster offers, and the power that it draws.

use super::{Figures, hours};
use crate::site::{InitialState, Node};
use crate::{Mib, PartitionId, Site};

/// What jobs can get, leaving out reserved cores and memory and `FUTURE` nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    /// Nodes; each processor of a plain pool counts as one.
    pub nodes: u64,
    /// CPUs.
    pub cpus: u64,
    /// Memory.
    pub memory: Mib,
    /// GPUs.
    pub gpus: u64,
}

impl Capacity {
    /// Of one partition, or of the whole cluster.
    pub fn of(site: &Site, partition: Option<PartitionId>) -> Self {
        match (partition, site.pool_size()) {
            (_, Some(processors)) => Self { nodes: processors.into(), cpus: processors.into(), ..Self::default() },
            (Some(partition), _) => Self::sum(site.partitions[partition].nodes.iter().map(|node| &site.nodes[node])),
            (None, _) => Self::sum(site.nodes.iter()),
        }
    }

    fn sum<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        nodes.filter(|node| node.state != InitialState::Future).fold(Self::default(), |sum, node| Self {
            nodes: sum.nodes + 1,
            cpus: sum.cpus + u64::from(node.usable_cpus()),
            memory: sum.memory + node.usable_memory(),
            gpus: sum.gpus + u64::from(node.gpus()),
        })
    }
}

/// Power in watts. The nodes' draw rises from idle to busy in proportion to the CPUs held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Power {
    /// A node with no job, without its GPUs.
    pub node_idle: f64,
    /// A node with every CPU held, without its GPUs.
    pub node_busy: f64,
    /// A GPU that no job holds.
    pub gpu_idle: f64,
    /// A GPU that a job holds.
    pub gpu_busy: f64,
}

impl Power {
    pub(super) fn kilowatt_hours(&self, capacity: Capacity, figures: &Figures) -> f64 {
        let draw =
            |idle: f64, busy: f64, used: Option<f64>| idle + (busy - idle).max(0.0) * used.unwrap_or(0.0).min(1.0);
        let watts = capacity.nodes as f64 * draw(self.node_idle, self.node_busy, figures.utilisation)
            + capacity.gpus as f64 * draw(self.gpu_idle, self.gpu_busy, figures.gpu_utilisation);
        watts / 1000.0 * hours(figures.makespan_s as f64)
    }
}
