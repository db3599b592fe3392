//! Finds nodes, cores, memory and devices for a request, or says what is short.

use smallvec::SmallVec;

use crate::ids::id;
use crate::reason::TopologyProblem;
use crate::{Mib, NodeId, NodeSet, PartitionId, Site};

id!(
    /// A request within one partition, as the matcher knows it. Equal requests have equal identifiers.
    pub ShapeId
);

/// The one matcher behind the submit test, the passes, the textbook policies and the explanations.
pub struct Matcher {}

impl Matcher {
    /// A matcher for this site's hardware.
    pub fn new(_site: &Site) -> Self {
        todo!()
    }

    /// What is known of a request.
    pub fn shape(&self, _shape: ShapeId) -> &Shape {
        todo!()
    }

    /// The same request with no more than `max_nodes`, which is at least its minimum.
    pub fn with_max_nodes(&mut self, _shape: ShapeId, _max_nodes: u32) -> ShapeId {
        todo!()
    }

    /// The same request on exactly these nodes.
    pub fn pinned_to(&mut self, _shape: ShapeId, _nodes: &NodeSet) -> ShapeId {
        todo!()
    }

    /// The state of every node with nothing on it.
    pub fn idle_cluster(&self) -> Vec<NodeUsage> {
        todo!()
    }

    /// Whether these nodes could hold the request if they were empty: Slurm's test-only mode.
    pub fn could_ever_fit(&mut self, _shape: ShapeId, _nodes: &NodeSet) -> Result<(), Shortfall> {
        todo!()
    }

    /// Picks nodes without sharing them out: Slurm's will-run mode. It ignores [`Shape::alternatives`].
    pub fn choose_nodes(&mut self, _attempt: &Attempt<'_>, _usage: &impl Usage) -> Result<NodeSet, Shortfall> {
        todo!()
    }

    /// Picks nodes and what the job gets on each: Slurm's run-now mode. It tries [`Shape::alternatives`] in turn.
    pub fn place(&mut self, _attempt: &Attempt<'_>, _usage: &impl Usage) -> Result<Placement, Shortfall> {
        todo!()
    }

    /// A cheap upper bound on what one node can give the request, which releasing a job never lowers.
    ///
    /// No attempt succeeds unless its nodes' ceilings cover the shape's minimum nodes, CPUs and GPUs.
    pub fn ceiling(&self, _shape: ShapeId, _node: NodeId, _usage: &NodeUsage) -> Result<Ceiling, Obstacle> {
        todo!()
    }

    /// What accounting takes the job to need on so many nodes and CPUs, before or without a placement.
    pub fn requested_amounts(&self, _shape: ShapeId, _nodes: u32, _cpus: u32) -> Amounts {
        todo!()
    }

    /// What a placement holds.
    pub fn amounts(&self, _placement: &Placement) -> Amounts {
        todo!()
    }

    /// Each generic resource's name as a TRES, such as `gres/gpu` and `gres/gpu:a100`, as [`Amounts::gres`] numbers them.
    pub fn gres_names(&self) -> &[String] {
        todo!()
    }

    /// Sets aside up to `count` free cores of a node for a reservation. Adding the share keeps other jobs off them.
    pub fn set_cores_aside(&self, _node: NodeId, _usage: &NodeUsage, _count: u32) -> NodeShare {
        todo!()
    }
}

/// What the passes need to know of a request within one partition.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The partition.
    pub partition: PartitionId,
    /// The partition's nodes that have the features and are not excluded.
    pub permitted: NodeSet,
    /// Those of them whose configuration is large enough.
    pub suitable: NodeSet,
    /// `--nodelist`.
    pub required: Option<NodeSet>,
    /// The nodes of each alternative of `[a|b]`, in order; otherwise empty.
    pub alternatives: Vec<NodeSet>,
    /// The fewest nodes that the job itself asks for.
    pub own_min_nodes: u32,
    /// The fewest nodes in this partition.
    pub min_nodes: u32,
    /// The nodes that it takes if it can.
    pub wanted_nodes: u32,
    /// The most nodes.
    pub max_nodes: u32,
    /// The fewest CPUs, as a waiting job shows them.
    pub min_cpus: u32,
    /// The CPU count that Slurm notes when it estimates a start.
    pub estimated_cpus: u32,
    /// The fewest GPUs in all.
    pub min_gpus: u32,
    /// Whether it takes whole nodes.
    pub whole_node: bool,
    /// Whether it keeps other users off its nodes.
    pub exclusive_user: bool,
    /// Whether it may share cores with other jobs.
    pub shares_cores: bool,
}

/// One try at fitting a request.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// The request.
    pub shape: ShapeId,
    /// The nodes that may be used.
    pub nodes: &'a NodeSet,
    /// Nodes that rank just behind others of their weight, because a job is still leaving them.
    pub completing: Option<&'a NodeSet>,
    /// Nodes that rank behind all running ones, because they are booting.
    pub powering_up: Option<&'a NodeSet>,
    /// Nodes that rank last, because they are off.
    pub powered_down: Option<&'a NodeSet>,
    /// `bf_busy_nodes`: these nodes, which have jobs at present, come first.
    pub prefer_busy: Option<&'a NodeSet>,
    /// Whether the job has waited long enough to give up on `--switches`.
    pub switches_waived: bool,
    /// Whether it must do without sharing cores, even if it may.
    pub no_sharing: bool,
}

impl<'a> Attempt<'a> {
    /// An attempt with no special conditions.
    pub fn new(shape: ShapeId, nodes: &'a NodeSet) -> Self {
        Self {
            shape,
            nodes,
            completing: None,
            powering_up: None,
            powered_down: None,
            prefer_busy: None,
            switches_waived: false,
            no_sharing: false,
        }
    }
}

/// The state of each node, now or as some jobs' ends would leave it.
pub trait Usage {
    /// The state of one node.
    fn of(&self, node: NodeId) -> &NodeUsage;
}

impl Usage for Vec<NodeUsage> {
    fn of(&self, node: NodeId) -> &NodeUsage {
        &self[node]
    }
}

/// What is in use on one node: a small value that is cheap to copy and compare.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeUsage {}

impl NodeUsage {
    /// A job arrives.
    pub fn add(&mut self, _share: &NodeShare) {}
    /// A running job leaves.
    pub fn remove(&mut self, _share: &NodeShare) {}
    /// A running job gives up its cores but keeps its memory and devices.
    pub fn suspend(&mut self, _share: &NodeShare) {}
    /// A suspended job takes its cores back.
    pub fn resume(&mut self, _share: &NodeShare) {}
    /// Whether no job is here.
    pub fn is_idle(&self) -> bool {
        todo!()
    }
    /// Whether jobs hold every usable core.
    pub fn is_full(&self) -> bool {
        todo!()
    }
}

/// What a job holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Its part of each node, in the cluster's order.
    pub shares: SmallVec<[NodeShare; 1]>,
}

impl Placement {
    /// Node by node, what `scontrol -d show job` lists.
    pub fn layout(&self, _site: &Site) -> Vec<NodeLayout> {
        todo!()
    }
}

/// A job's part of one node in the numbering that Slurm prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeLayout {
    /// The node.
    pub node: NodeId,
    /// `CPU_IDs`, ascending.
    pub cpu_ids: Vec<u32>,
    /// `Mem`.
    pub memory: Mib,
    /// `GRES`: each resource with its device indexes, which are empty for a plain count.
    pub gres: Vec<(crate::workload::GresCount, Vec<u32>)>,
}

/// A job's part of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeShare {
    /// The node.
    pub node: NodeId,
    /// CPUs charged.
    pub cpus: u32,
    /// Memory held.
    pub memory: Mib,
}

impl NodeShare {
    /// Whether two jobs on one node hold a core in common.
    pub fn shares_a_core_with(&self, _other: &Self) -> bool {
        todo!()
    }
}

/// A job's size in the units that accounting counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    /// Nodes.
    pub nodes: u32,
    /// CPUs.
    pub cpus: u32,
    /// Memory.
    pub memory: Mib,
    /// GPUs of every type.
    pub gpus: u32,
    /// Positions in [`Matcher::gres_names`] with their counts; a typed resource counts under both of its names.
    pub gres: SmallVec<[(u32, u64); 2]>,
}

/// The most that one node can give a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ceiling {
    /// CPUs.
    pub cpus: u32,
    /// GPUs.
    pub gpus: u32,
}

/// The first thing that keeps a request off a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Obstacle {
    /// Another job holds the node whole, or this one needs it whole.
    Exclusive,
    Memory,
    Cores,
    /// The free cores are not on the sockets of the free devices.
    Binding,
    Gres,
}

/// Why an attempt failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortfall {
    /// Set where the topology is what failed, so that squeue says so.
    pub topology: Option<TopologyProblem>,
}
