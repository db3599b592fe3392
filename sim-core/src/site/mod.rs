//! Everything about a cluster except its jobs, as plain validated data. Defaults are those of Slurm 26.05.

mod accounting;
mod command;
mod node;
mod partition;
mod priority;
mod reservation;
mod scheduler;
mod selection;
mod topology;

use std::sync::Arc;

pub use accounting::*;
pub use command::*;
pub use node::*;
pub use partition::*;
pub use priority::*;
pub use reservation::*;
pub use scheduler::*;
pub use selection::*;
pub use topology::*;

use crate::admission::SubmitFilter;
use crate::release::Release;
use crate::workload::JobOptions;
use crate::{NodeId, NodeSet, PartitionId, SimTime};

/// A cluster with its settings.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The Slurm release whose behaviour is simulated.
    pub release: Release,
    /// Where second 0 lies in real time.
    pub calendar: Calendar,
    /// The nodes in Slurm's order: by name, with numbers compared numerically.
    pub nodes: Vec<Node>,
    /// The partitions in the order of the configuration.
    pub partitions: Vec<Partition>,
    /// Where jobs go that name no partition.
    pub default_partition: Option<PartitionId>,
    /// `GresTypes`.
    pub gres_types: Vec<String>,
    /// `Licenses`: names with their counts.
    pub licences: Vec<(String, u64)>,
    /// The network.
    pub topology: Topology,
    /// How cores and memory are handed out.
    pub selection: Selection,
    /// Cluster-wide defaults and limits of a request.
    pub defaults: RequestDefaults,
    /// What is checked at submission.
    pub submission: Submission,
    /// The main pass and the controller's timers.
    pub scheduler: Scheduler,
    /// `None` under `sched/builtin` or `bf_interval=-1`.
    pub backfill: Option<Backfill>,
    /// The order of the queue.
    pub priority: Priority,
    /// Who may displace whom.
    pub preemption: Preemption,
    /// Accounts, users, QOS and their limits at second 0.
    pub accounting: Accounting,
    /// Switching idle nodes off.
    pub power: PowerSaving,
    /// Random node failures.
    pub failures: Option<Failures>,
    /// Administrators' commands, by time. Those at second 0 precede every job.
    pub commands: Vec<(SimTime, Command)>,
    /// The site's `job_submit.lua`.
    pub filter: Option<Arc<dyn SubmitFilter>>,
}

impl Site {
    /// The partition of this name.
    pub fn partition_named(&self, name: &str) -> Option<PartitionId> {
        self.partitions.iter().position(|partition| partition.name == name).map(PartitionId::at)
    }

    /// The first partition that a job names, or the default if it names none.
    pub fn partition_asked_for(&self, options: &JobOptions) -> Option<PartitionId> {
        options.partitions.first().map_or(self.default_partition, |name| self.partition_named(name))
    }

    /// Every node with its identifier.
    pub fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId::at(index), node))
    }

    /// An empty set sized for this cluster.
    pub fn no_nodes(&self) -> NodeSet {
        NodeSet::none(self.nodes.len())
    }

    /// The set of all nodes.
    pub fn all_nodes(&self) -> NodeSet {
        NodeSet::all(self.nodes.len())
    }
}

/// Where second 0 lies in real time. Backfill rounds on the Unix epoch, and usage is reset at local midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calendar {
    /// Second 0 as Unix time.
    pub epoch: i64,
    /// Local time minus UTC at second 0, in seconds.
    pub utc_offset: i32,
}

impl Default for Calendar {
    /// 2024-01-01T00:00:00Z, a Monday.
    fn default() -> Self {
        Self { epoch: 1_704_067_200, utc_offset: 0 }
    }
}
