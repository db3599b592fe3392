//! Cheap bounds that let a pass skip hopeless attempts.

use super::hardware::Class;
use super::job::{CpusEach, GresNeed, Job, MemoryNeed};
use super::usage::{NodeUsage, Stance, Usage};
use super::{Matcher, Obstacle, Shape, ShapeId, Spare, narrow};
use crate::{Mib, NodeId};

/// The most that one node can give a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ceiling {
    /// CPUs.
    pub cpus: u32,
    /// GPUs.
    pub gpus: u32,
}

/// What every node must have for a shape, in estimates and starts alike.
#[derive(Clone, Debug)]
pub(super) struct Bounds {
    /// Whether cores in use may be had too.
    pub overlaps: bool,
    pub whole: bool,
    pub needs_all_memory: bool,
    pub min_memory: Mib,
    pub memory_per_cpu: u64,
    pub memory_per_gpu: u64,
    pub min_cpus: u32,
    pub threads: u32,
    pub cpus_per_gpu: u32,
}

impl Bounds {
    pub fn new(job: &Job<'_>) -> Self {
        let (terms, size, linear) = (job.terms, job.size, job.cluster.selection.linear);
        let gpu = job.gres.iter().find(|need| need.is_gpu);
        let per_gpu = gpu.and_then(|need| need.memory_each).filter(|_| terms.memory != MemoryNeed::Ignored);
        // A spread job, or one whose CPUs a memory limit raised, may be counted for more than a node has.
        let exact = !linear && !job.demand.nodes.spread && !job.demand.origins.node_minimum_raised;
        Self {
            overlaps: job.cluster.gang || terms.stance == Stance::SharesCores || (linear && terms.open),
            whole: terms.whole || terms.stance == Stance::OwnNodes,
            needs_all_memory: terms.memory == MemoryNeed::All,
            min_memory: match terms.memory {
                MemoryNeed::PerNode(amount) | MemoryNeed::PerGpu(amount) => amount,
                MemoryNeed::PerCpu(amount) if !linear => amount * job.cpus_needing_memory().into(),
                _ => Mib::ZERO,
            },
            memory_per_cpu: if let (MemoryNeed::PerCpu(amount), true) = (terms.memory, exact) { amount.0 } else { 0 },
            memory_per_gpu: per_gpu.map_or(0, |amount| amount.0),
            min_cpus: if linear { 1 } else { size.min_cpus_per_node.max(job.cpus_for_node_tasks()) },
            threads: if linear { u32::MAX } else { terms.threads },
            cpus_per_gpu: gpu.and_then(|need| need.cpus_each).map_or(0, CpusEach::count),
        }
    }

    /// Checks a generic resource of which so many units are free, and gives the most GPUs that they come to.
    #[inline]
    fn gpu_ceiling(&self, need: &GresNeed, mut free: u64, cpus: u32, memory: Mib) -> Result<u32, Obstacle> {
        let request = &need.request;
        let needed = request.per_node.max(request.per_socket).max(request.per_task).max(1);
        if free < needed {
            return Err(Obstacle::Gres);
        } else if !need.is_gpu {
            return Ok(0);
        }
        for (each, total, obstacle) in [
            (self.memory_per_gpu, memory.0, Obstacle::Memory),
            (self.cpus_per_gpu.into(), cpus.into(), Obstacle::Cores),
        ] {
            if each.saturating_mul(free) > total {
                free = total / each;
            }
            if free < needed {
                return Err(obstacle);
            }
        }
        Ok(narrow(if request.per_socket > 0 { u64::from(u16::MAX) } else { free }))
    }
}

impl Matcher {
    /// A cheap upper bound on what one node can give the request, which releasing a job never lowers.
    ///
    /// No attempt succeeds unless its nodes' ceilings together pass [`Matcher::could_cover`].
    #[inline(always)]
    pub fn ceiling(&self, shape: ShapeId, node: NodeId, usage: &NodeUsage) -> Result<Ceiling, Obstacle> {
        let (shape, class) = (&self.shapes[shape], self.cluster.class_of(node));
        let memory = class.usable_memory.saturating_sub(usage.memory);
        let cpus = self.cpu_ceiling(shape, class, usage.free_cores(), memory)?;
        let mut gpus = 0;
        for need in &shape.gres {
            let pool = class.pool(need.name).ok_or(Obstacle::Gres)?;
            let free = pool.matching(need.model).map(|group| usage.free_units(class, pool, group)).sum();
            gpus += shape.bounds.gpu_ceiling(need, free, cpus, memory)?;
        }
        Ok(Ceiling { cpus, gpus })
    }

    /// The same for a node of which only its spare amounts are known.
    #[inline(always)]
    pub(crate) fn ceiling_with(&self, shape: ShapeId, node: NodeId, spare: Spare) -> Option<Ceiling> {
        let (shape, class) = (&self.shapes[shape], self.cluster.class_of(node));
        let cpus = self.cpu_ceiling(shape, class, spare.cores, spare.memory).ok()?;
        let mut gpus = 0u32;
        for need in &shape.gres {
            let present: u64 = class.pool(need.name)?.matching(need.model).map(|group| group.count).sum();
            let free = if need.is_gpu { present.min(spare.gpus.into()) } else { present };
            gpus = gpus.saturating_add(shape.bounds.gpu_ceiling(need, free, cpus, spare.memory).ok()?);
        }
        Some(Ceiling { cpus, gpus })
    }

    #[inline(always)]
    fn cpu_ceiling(&self, shape: &Shape, class: &Class, free_cores: u32, memory: Mib) -> Result<u32, Obstacle> {
        let bounds = &shape.bounds;
        let cores = if bounds.overlaps { class.usable_core_count } else { free_cores };
        if bounds.whole && cores < class.usable_core_count {
            return Err(Obstacle::Exclusive);
        }
        if memory < bounds.min_memory || (bounds.needs_all_memory && memory < class.usable_memory) {
            return Err(Obstacle::Memory);
        }
        let mut cpus = match (bounds.whole, self.cluster.selection.linear) {
            (true, true) => class.cpus_counted(&shape.demand),
            (true, false) => class.node.cpus,
            (false, _) => cores.saturating_mul(class.cpus_per_core.min(bounds.threads)),
        };
        if cpus < bounds.min_cpus {
            return Err(Obstacle::Cores);
        }
        if bounds.memory_per_cpu.saturating_mul(cpus.into()) > memory.0 {
            cpus = (memory.0 / bounds.memory_per_cpu) as u32;
            if cpus < bounds.min_cpus {
                return Err(Obstacle::Memory);
            }
        }
        Ok(cpus)
    }

    /// Whether so many nodes, with ceilings that add up to these CPUs and GPUs, might hold the request.
    #[inline]
    pub fn could_cover(&self, shape: ShapeId, nodes: u32, cpus: u64, gpus: u64) -> bool {
        let shape = &self.shapes[shape];
        nodes >= shape.min_nodes && cpus >= shape.min_cpus.into() && gpus >= shape.min_gpus.into()
    }

    /// Sets the shape's [`Shape::node_range`] by what empty nodes could give it.
    pub(super) fn bound_nodes(&mut self, id: ShapeId) {
        let shape = &self.shapes[id];
        let samples = self.cluster.classes.iter().filter_map(|class| class.members.and(&shape.suitable).first());
        let ceilings = samples.filter_map(|node| self.ceiling(id, node, self.empty.of(node)).ok());
        let most = ceilings.fold((0, 0), |(cpus, gpus), own| (own.cpus.max(cpus), own.gpus.max(gpus)));
        let nodes_for = |(cpus, gpus): (u32, u32)| {
            let for_amounts = shape.min_cpus.div_ceil(cpus.max(1)).max(shape.min_gpus.div_ceil(gpus.max(1)));
            for_amounts.max(shape.min_nodes)
        };
        // The search for the least loaded node may count a node for what another offers.
        let least = if shape.demand.rules.least_loaded { most } else { shape.floor.amounts() };
        self.shapes[id].node_range = (nodes_for(most), nodes_for(least));
    }
}
