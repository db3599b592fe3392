//! What is left on a node, and what of it runs out first for a request.

use super::cores::CoreSet;
use super::job::{MemoryNeed, Mode};
use super::{Ceiling, Diagnosis, Matcher, NodeUsage, Obstacle, Shape, ShapeId, narrow};
use crate::site::Unit;
use crate::{Mib, NodeId, NodeSet};

/// What no job holds on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vacancy {
    /// Cores.
    pub cores: u32,
    /// The CPUs of those cores.
    pub cpus: u32,
    /// Memory.
    pub memory: Mib,
    /// GPUs that no job holds whole.
    pub gpus: u32,
}

/// Equal for states of like nodes that give every request the same verdict.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Likeness {
    pub vacancy: Vacancy,
    devices: u64,
    /// Only where devices are bound to sockets.
    cores: Option<CoreSet>,
    unusual: Option<Box<NodeUsage>>,
}

/// The least that a request takes on any one of its nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portion {
    pub cpus: u32,
    pub gpus: u32,
    memory: Mib,
    /// Whether it matters which of a node's cores are free.
    particular: bool,
    binds: bool,
}

impl Shape {
    /// The nodes that the request could have a part of.
    #[inline]
    pub fn usable(&self) -> &NodeSet {
        self.required.as_ref().filter(|required| required.len() >= self.max_nodes as usize).unwrap_or(&self.suitable)
    }
}

impl Matcher {
    /// What is free on a node in this state.
    pub fn vacancy(&self, node: NodeId, usage: &NodeUsage) -> Vacancy {
        let class = self.cluster.class_of(node);
        let gpus = class.pools.iter().filter(|pool| Some(pool.name) == self.cluster.gpu_name);
        let free = gpus.flat_map(|pool| &pool.groups).map(|group| {
            group.count.saturating_sub(usage.counted(group) + u64::from((usage.devices & group.devices).count_ones()))
        });
        Vacancy {
            cores: usage.free_cores(),
            cpus: usage.free_cores() * class.cpus_per_core,
            memory: class.usable_memory.saturating_sub(usage.memory),
            gpus: narrow(free.sum()),
        }
    }

    /// A number that nodes with the same hardware share.
    pub fn hardware_of(&self, node: NodeId) -> u32 {
        self.cluster.nodes[node].class
    }

    /// `None` for a node that has nothing left for anybody.
    pub(crate) fn likeness(&self, node: NodeId, usage: &NodeUsage) -> Option<Likeness> {
        let vacancy = self.vacancy(node, usage);
        if vacancy.cores == 0 && vacancy.gpus == 0 && usage.is_plain() {
            return None;
        }
        let mut groups = self.cluster.class_of(node).pools.iter().flat_map(|pool| &pool.groups);
        Some(Likeness {
            vacancy,
            devices: usage.devices,
            cores: groups.any(|group| !group.sockets.is_empty()).then(|| usage.busy().clone()),
            unusual: (!usage.is_plain()).then(|| Box::new(usage.clone())),
        })
    }

    pub(crate) fn portion(&self, shape: ShapeId) -> Portion {
        let shape = &self.shapes[shape];
        let (job, demand) = (shape.job(&self.cluster, Mode::Estimate, false), &shape.demand);
        let requests = demand.gres.iter().filter(|request| request.is_gpu());
        let on_each = requests.map(|request| request.per_node.max(request.per_socket).max(request.per_task).max(1));
        let (cpus, gpus) =
            if shape.max_nodes == 1 { (shape.min_cpus, shape.min_gpus) } else { (1, narrow(on_each.sum())) };
        let for_gpus = gpus.saturating_mul(demand.cpus_per_gpu.unwrap_or(0));
        let cpus = cpus.max(job.size.min_cpus_per_node).max(job.cpus_for_node_tasks()).max(for_gpus);
        let memory = match job.terms.memory {
            MemoryNeed::Ignored | MemoryNeed::All => Mib::ZERO,
            MemoryNeed::PerNode(amount) => amount,
            MemoryNeed::PerCpu(amount) => amount * cpus.into(),
            MemoryNeed::PerGpu(amount) => amount * gpus.into(),
        };
        let binds = !demand.gres.is_empty() && (demand.enforce_binding || self.cluster.selection.enforce_binding);
        let particular = binds || demand.rules.caps_cpus() || demand.rules.consumable.unit == Unit::Socket;
        Portion { cpus, gpus, memory, particular, binds }
    }

    /// The node's ceiling. If it has nothing for the request: the first of memory, cores, binding and devices that is short.
    #[inline]
    pub(crate) fn first_lack(
        &self,
        shape: ShapeId,
        portion: &Portion,
        node: NodeId,
        usage: &NodeUsage,
        free: &Vacancy,
    ) -> Result<Ceiling, Obstacle> {
        let known = &self.shapes[shape];
        let obstacle = match self.ceiling(shape, node, usage) {
            Ok(most) if known.max_nodes == 1 && !self.could_cover(shape, 1, most.cpus.into(), most.gpus.into()) => {
                Obstacle::Gres
            }
            Ok(most) if !portion.particular && usage.is_plain() => return Ok(most),
            Ok(most) => match self.diagnose(shape, node, usage, Mode::Estimate) {
                Diagnosis::Misses(..) if portion.binds => return Err(Obstacle::Binding),
                Diagnosis::Misses(miss, _) => miss.obstacle(),
                _ => return Ok(most),
            },
            Err(obstacle) => obstacle,
        };
        Err(match obstacle {
            _ if free.memory < portion.memory => Obstacle::Memory,
            Obstacle::Gres if free.cpus < portion.cpus && !known.shares_cores => Obstacle::Cores,
            _ => obstacle,
        })
    }
}
