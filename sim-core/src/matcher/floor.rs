//! What a node must have to spare before it makes any offer, in amounts that add up as jobs leave.

use std::ops::Add;

use super::ceiling::Bounds;
use super::job::GresNeed;
use super::{Matcher, NodeShare, NodeUsage, narrow};
use crate::{Mib, NodeId};

/// A floor keeps so many leading bits of its memory, so that more requests have the same one.
const MEMORY_BITS: u32 = 3;

/// No less than what is free on a node, or than what a job frees there.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spare {
    pub(super) cores: u32,
    pub(super) gpus: u32,
    pub(super) memory: Mib,
}

impl Add for Spare {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            cores: self.cores + other.cores,
            gpus: self.gpus.saturating_add(other.gpus),
            memory: self.memory + other.memory,
        }
    }
}

impl NodeShare {
    /// What its end frees at most.
    #[inline]
    pub(crate) fn bulk(&self) -> Spare {
        let counted = narrow(self.counts().iter().map(|&(_, count)| count).sum());
        let gpus = counted.saturating_add(self.devices.count_ones());
        Spare { cores: self.held_cores().len(), gpus, memory: self.memory }
    }
}

/// A node below a request's floor makes it no offer, so no search changes if the node is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Floor {
    all_cores: bool,
    all_memory: bool,
    cpus: u32,
    threads: u32,
    gpus: u32,
    memory: Mib,
}

impl Floor {
    pub(super) fn new(bounds: &Bounds, gres: &[GresNeed]) -> Self {
        let each_node = gres.iter().filter(|need| need.is_gpu).map(|need| narrow(need.request.per_node.max(1)));
        let gpus = each_node.max().unwrap_or(0);
        let memory = bounds.min_memory.0.max(bounds.memory_per_gpu.saturating_mul(gpus.into()));
        let dropped_bits = (u64::BITS - memory.leading_zeros()).saturating_sub(MEMORY_BITS);
        let counts_cpus = !bounds.overlaps && !bounds.whole;
        Self {
            all_cores: bounds.whole && !bounds.overlaps,
            all_memory: bounds.needs_all_memory,
            cpus: if counts_cpus { bounds.min_cpus.max(bounds.cpus_per_gpu.saturating_mul(gpus)) } else { 0 },
            threads: bounds.threads,
            gpus,
            memory: Mib(memory >> dropped_bits << dropped_bits),
        }
    }

    /// Whether every node that reaches the other floor reaches this one.
    #[inline]
    pub fn is_within(&self, other: &Self) -> bool {
        self.cpus <= other.cpus
            && self.threads >= other.threads
            && self.gpus <= other.gpus
            && self.memory <= other.memory
            && self.all_cores <= other.all_cores
            && self.all_memory <= other.all_memory
    }

    /// Its CPUs and GPUs.
    pub(super) fn amounts(&self) -> (u32, u32) {
        (self.cpus, self.gpus)
    }
}

impl Matcher {
    /// What a node in this state has to spare.
    #[inline]
    pub(crate) fn spare(&self, node: NodeId, usage: &NodeUsage) -> Spare {
        let vacancy = self.vacancy(node, usage);
        Spare { cores: vacancy.cores, gpus: vacancy.gpus, memory: vacancy.memory }
    }

    /// Whether so much to spare on this node reaches the floor.
    #[inline]
    pub(crate) fn reaches(&self, floor: &Floor, node: NodeId, spare: Spare) -> bool {
        let class = self.cluster.class_of(node);
        spare.cores.saturating_mul(class.cpus_per_core.min(floor.threads)) >= floor.cpus
            && spare.gpus >= floor.gpus
            && spare.memory >= floor.memory
            && (!floor.all_cores || spare.cores >= class.usable_core_count)
            && (!floor.all_memory || spare.memory >= class.usable_memory)
    }
}
