//! A request as the controller holds it for one partition, with every default applied.

use crate::admission::GresRequest;
use crate::site::{Consumable, MemoryRule, OverSubscribe};
use crate::workload::{Distribution, Exclusive};
use crate::{Mib, NodeSet, PartitionId};

/// Everything that decides where a job can go and what it gets there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    /// The partition.
    pub partition: PartitionId,
    /// The partition's settings that bear on placement.
    pub rules: PartitionRules,
    /// Which nodes it may or must have.
    pub nodes: NodeChoice,
    /// How many nodes, tasks and CPUs.
    pub size: Size,
    /// How tasks lie on sockets and cores.
    pub geometry: Geometry,
    /// Memory per node or per CPU; `None` takes all of a node's.
    ///
    /// Beside a default or typed amount per GPU, a default here counts only in the tests at submission.
    pub memory: Option<MemoryRule>,
    /// Memory per GPU, for a job with GPUs.
    pub memory_per_gpu: Option<Mib>,
    /// CPUs per GPU, for a job with GPUs.
    pub cpus_per_gpu: Option<u32>,
    /// Its generic resources.
    pub gres: Vec<GresRequest>,
    /// Whether cores must be on the sockets of its devices.
    pub enforce_binding: bool,
    /// `--tmp`.
    pub tmp_disk: Mib,
    /// `--exclusive`.
    pub exclusive: Option<Exclusive>,
    /// `--oversubscribe`.
    pub oversubscribe: bool,
    /// Where the amounts above came from.
    pub origins: Origins,
}

/// The settings of a partition that bear on placement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PartitionRules {
    /// What jobs use up.
    pub consumable: Consumable,
    /// `LLN` or `CR_LLN`.
    pub least_loaded: bool,
    /// `OverSubscribe`.
    pub oversubscribe: OverSubscribe,
    /// `ExclusiveUser`.
    pub exclusive_user: bool,
    /// `PriorityTier`.
    pub tier: u32,
    /// False under `PreemptMode=OFF`.
    pub preemptible: bool,
    /// `MaxCPUsPerNode`.
    pub max_cpus_per_node: Option<u32>,
    /// `MaxCPUsPerSocket`.
    pub max_cpus_per_socket: Option<u32>,
    /// The usable memory of its first node, which Slurm takes "all memory" to mean before a job is placed.
    pub first_node_memory: Mib,
}

impl PartitionRules {
    /// How many jobs of the partition may hold one core.
    pub fn rows(&self) -> u16 {
        match self.oversubscribe {
            OverSubscribe::No | OverSubscribe::Exclusive => 1,
            OverSubscribe::Yes(rows) | OverSubscribe::Force(rows) => rows.max(1),
        }
    }

    /// Whether a setting caps the partition's CPUs on a node.
    pub fn caps_cpus(&self) -> bool {
        self.max_cpus_per_node.is_some() || self.max_cpus_per_socket.is_some()
    }
}

/// Which nodes a job may or must have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeChoice {
    /// The partition's nodes that are not excluded.
    pub not_excluded: NodeSet,
    /// The nodes that its constraint allows, if it has one.
    pub with_features: Option<NodeSet>,
    /// `--nodelist`.
    pub required: Option<NodeSet>,
    /// The nodes of each alternative of `[a|b]`.
    pub alternatives: Vec<NodeSet>,
    /// The nodes and the count of each `a*2`.
    pub quotas: Vec<(NodeSet, u32)>,
    /// Whether a node counts towards only one quota, as within brackets.
    pub quotas_are_disjoint: bool,
    /// `--contiguous`.
    pub contiguous: bool,
    /// `--spread-job`.
    pub spread: bool,
    /// `--switches`.
    pub max_switches: Option<u32>,
    /// `--segment`.
    pub segment: Option<u32>,
}

/// How many nodes, tasks and CPUs a job needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    /// The fewest nodes that the job itself asks for.
    pub own_min_nodes: u32,
    /// The most that it asks for, or that its tasks imply.
    pub own_max_nodes: Option<u32>,
    /// The fewest nodes in this partition.
    pub min_nodes: u32,
    /// The nodes that it takes if it can.
    pub wanted_nodes: u32,
    /// The most nodes in this partition.
    pub max_nodes: u32,
    /// Its tasks.
    pub tasks: Option<u32>,
    /// Whether the client sent the task count; otherwise the controller derived it.
    pub tasks_sent: bool,
    /// `--ntasks-per-node`.
    pub tasks_per_node: Option<u32>,
    /// `--ntasks-per-gpu`.
    pub tasks_per_gpu: Option<u32>,
    /// CPUs per task.
    pub cpus_per_task: u32,
    /// The fewest CPUs in all.
    pub min_cpus: u32,
    /// The fewest CPUs on each node.
    pub min_cpus_per_node: u32,
    /// `--overcommit`.
    pub overcommit: bool,
}

/// How a job's tasks lie on sockets and cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// `--sockets-per-node`.
    pub sockets_per_node: Option<u32>,
    /// `--cores-per-socket`.
    pub cores_per_socket: Option<u32>,
    /// `--threads-per-core`.
    pub threads_per_core: Option<u32>,
    /// `--ntasks-per-socket`.
    pub tasks_per_socket: Option<u32>,
    /// `--ntasks-per-core`, or 1 under `CR_ONE_TASK_PER_CORE`.
    pub tasks_per_core: Option<u32>,
    /// `--core-spec`.
    pub core_spec: Option<u32>,
    /// `--distribution`.
    pub distribution: Distribution,
}

/// Where a demand's amounts came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origins {
    /// Of [`Demand::memory`].
    pub memory: Origin,
    /// Of [`Demand::memory_per_gpu`].
    pub memory_per_gpu: Origin,
    /// Of [`Demand::cpus_per_gpu`].
    pub cpus_per_gpu: Origin,
    /// Of [`Size::cpus_per_task`], before a memory limit or CPUs per GPU raised it.
    pub cpus_per_task: Origin,
    /// The `MaxMemPerCPU` that added CPUs to the job, and whose it is.
    pub cpus_added_for: Option<(Mib, Origin)>,
    /// Whether that raised the fewest CPUs per node.
    pub node_minimum_raised: bool,
}

/// Who chose an amount.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Nobody: Slurm's own fallback applies.
    #[default]
    Unset,
    /// The user, or the submit filter.
    Typed,
    /// A setting of the partition.
    Partition,
    /// A setting of the cluster.
    Cluster,
}

impl Demand {
    /// Whether memory per GPU takes the place of [`Demand::memory`] once the job is placed.
    pub fn memory_follows_gpus(&self) -> bool {
        self.memory_per_gpu.is_some() && self.origins.memory != Origin::Typed
    }

    /// Whether the job itself asks for whole nodes.
    pub(super) fn asks_for_whole_nodes(&self) -> bool {
        self.exclusive == Some(Exclusive::Node) || self.geometry.core_spec.is_some()
    }

    /// The CPUs that its GPUs need, if each of their requests comes to `count` devices.
    pub(super) fn cpus_for_gpus(&self, count: impl Fn(&GresRequest) -> u64) -> u32 {
        let gpus = self.gres.iter().filter(|request| request.is_gpu()).map(count).fold(0, u64::saturating_add);
        narrow(gpus.saturating_mul(self.cpus_per_gpu.unwrap_or(0).into()))
    }

    /// How many of one resource the job needs on so many nodes.
    pub(super) fn gres_total(&self, request: &GresRequest, nodes: u32) -> u64 {
        let on_each_node = request.on_each_node(self.geometry.sockets_per_node);
        if request.per_job > 0 { request.per_job } else { on_each_node.saturating_mul(nodes.into()) }
    }
}

impl GresRequest {
    /// The count that every node must give, where the job fixes one.
    pub(super) fn on_each_node(&self, sockets_per_node: Option<u32>) -> u64 {
        let by_socket = self.per_socket.saturating_mul(sockets_per_node.unwrap_or(1).into());
        if self.per_node > 0 { self.per_node } else { by_socket }
    }
}

/// A count that is too large to fit anywhere stays so.
pub(crate) fn narrow(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
