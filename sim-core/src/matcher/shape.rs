//! A demand with all that can be worked out before any attempt.

use std::rc::Rc;

use super::ceiling::Bounds;
use super::demand::Demand;
use super::floor::Floor;
use super::hardware::{Class, Cluster};
use super::job::{GresNeed, Job, Mode, Terms};
use super::usage::Stance;
use crate::site::MemoryRule;
use crate::workload::Exclusive;
use crate::{Mib, NodeSet, PartitionId};

/// What the passes need to know of a request within one partition.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The partition.
    pub partition: PartitionId,
    /// The partition's nodes that are not excluded.
    pub not_excluded: NodeSet,
    /// Those of them that have the features.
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
    /// The fewest GPUs in all.
    pub min_gpus: u32,
    /// Whether it takes whole nodes.
    pub whole_node: bool,
    /// Whether it keeps other users off its nodes.
    pub exclusive_user: bool,
    /// Whether it may share cores with other jobs.
    pub shares_cores: bool,
    /// Whether it may join other jobs on a node; otherwise it needs idle nodes.
    pub sharing_allowed: bool,
    /// Whether an estimate with [`Attempt::no_sharing`](super::Attempt) can differ from one without.
    pub changes_without_sharing: bool,
    /// Whether it asks for features.
    pub has_constraint: bool,
    /// Whether an attempt depends on those before it, as [`Sequel`](super::Sequel) tells.
    pub remembers_trials: bool,
    /// The request in full, with where each amount came from.
    pub demand: Rc<Demand>,
    pub(super) gres: Vec<GresNeed>,
    /// For a test, an estimate and a start; then the same without sharing.
    terms: [[Terms; 3]; 2],
    pub(super) bounds: Bounds,
    pub(crate) floor: Floor,
    /// Fewer nodes than the first count never hold it; as many as the second have enough if each reaches the floor.
    pub(crate) node_range: (u32, u32),
}

/// What a node's configuration lacks, so that Slurm does not even look at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unsuitable {
    Cpus {
        needed: u32,
        present: u32,
    },
    /// An amount per CPU is not multiplied here.
    Memory {
        needed: Mib,
        present: Mib,
    },
    Disk {
        needed: Mib,
        present: Mib,
    },
    /// Sockets, cores per socket or threads per core.
    Geometry,
}

impl Unsuitable {
    /// Slurm's message.
    pub fn words(self) -> &'static str {
        match self {
            Self::Cpus { .. } => "CPU count per node can not be satisfied",
            Self::Memory { .. } => "Memory specification can not be satisfied",
            Self::Disk { .. } => "Temporary disk specification can not be satisfied",
            Self::Geometry => "Socket, core and/or thread specification can not be satisfied",
        }
    }
}

impl Shape {
    pub(super) fn new(cluster: &Cluster, demand: Rc<Demand>) -> Self {
        let (size, nodes) = (&demand.size, &demand.nodes);
        let permitted = nodes
            .with_features
            .as_ref()
            .map_or_else(|| nodes.not_excluded.clone(), |having| having.and(&nodes.not_excluded));
        let mut suitable = permitted.clone();
        cluster
            .classes
            .iter()
            .filter(|class| class.lack(&demand).is_some())
            .for_each(|class| suitable.subtract(&class.members));
        let gres = GresNeed::all(cluster, &demand);
        let terms = [false, true].map(|no_sharing| {
            [Mode::Test, Mode::Estimate, Mode::Start].map(|mode| Terms::new(cluster, &demand, mode, no_sharing))
        });
        let [_, estimate, start] = terms[0];
        let job = Job { cluster, demand: &demand, size, gres: &gres, terms: &estimate };
        let bounds = Bounds::new(&job);
        let gpus = demand.gres.iter().filter(|request| request.is_gpu());
        Self {
            partition: demand.partition,
            not_excluded: nodes.not_excluded.clone(),
            permitted,
            suitable,
            required: nodes.required.clone(),
            alternatives: nodes.alternatives.clone(),
            own_min_nodes: size.own_min_nodes,
            min_nodes: size.min_nodes,
            wanted_nodes: size.wanted_nodes,
            max_nodes: size.max_nodes,
            min_cpus: size.min_cpus,
            min_gpus: super::narrow(
                gpus.map(|request| demand.gres_total(request, size.min_nodes)).fold(0, u64::saturating_add),
            ),
            whole_node: start.whole,
            exclusive_user: demand.rules.exclusive_user || demand.exclusive == Some(Exclusive::User),
            shares_cores: start.stance == Stance::SharesCores,
            sharing_allowed: start.open,
            changes_without_sharing: (estimate.stance == Stance::SharesCores || size.tasks_per_node.is_some())
                && estimate.open
                && nodes.with_features.is_none(),
            has_constraint: nodes.with_features.is_some(),
            remembers_trials: job.takes_first_fit() && !gres.is_empty() && !cluster.selection.linear,
            floor: Floor::new(&bounds, &gres),
            node_range: (size.min_nodes, u32::MAX),
            bounds,
            gres,
            terms,
            demand,
        }
    }

    #[inline]
    pub(super) fn job<'a>(&'a self, cluster: &'a Cluster, mode: Mode, no_sharing: bool) -> Job<'a> {
        let terms = &self.terms[usize::from(no_sharing)][mode as usize];
        Job { cluster, demand: &self.demand, size: &self.demand.size, gres: &self.gres, terms }
    }
}

impl Class {
    /// The CPUs that the controller credits a node with. Tasks per core can only raise the figure.
    pub(super) fn cpus_counted(&self, demand: &Demand) -> u32 {
        let tasks = demand.geometry.tasks_per_core.unwrap_or(0);
        self.node.cpus.max(self.cores().saturating_mul(tasks).saturating_mul(demand.size.cpus_per_task))
    }

    /// The first thing that these nodes' configuration lacks.
    pub(super) fn lack(&self, demand: &Demand) -> Option<Unsuitable> {
        let (node, geometry) = (&self.node, &demand.geometry);
        let memory =
            demand.memory.map_or(Mib::ZERO, |(MemoryRule::PerCpu(amount) | MemoryRule::PerNode(amount))| amount);
        let too_small = geometry.sockets_per_node > Some(node.sockets)
            || geometry.cores_per_socket > Some(node.cores_per_socket)
            || geometry.threads_per_core > Some(node.threads_per_core);
        if demand.size.min_cpus_per_node > self.cpus_counted(demand) {
            Some(Unsuitable::Cpus { needed: demand.size.min_cpus_per_node, present: node.cpus })
        } else if memory > node.memory {
            Some(Unsuitable::Memory { needed: memory, present: node.memory })
        } else if demand.tmp_disk > node.tmp_disk {
            Some(Unsuitable::Disk { needed: demand.tmp_disk, present: node.tmp_disk })
        } else {
            too_small.then_some(Unsuitable::Geometry)
        }
    }
}
