//! Cheap bounds that let a pass skip hopeless attempts.

use super::hardware::Class;
use super::job::{CpusEach, Job, MemoryNeed, Mode};
use super::usage::{NodeUsage, Stance};
use super::{Matcher, Obstacle, ShapeId};
use crate::site::Unit;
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
    overlaps: bool,
    whole: bool,
    needs_all_memory: bool,
    min_memory: Mib,
    memory_per_cpu: u64,
    memory_per_gpu: u64,
    min_cpus: u32,
    threads: u32,
    cpus_per_gpu: u32,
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
}

impl Matcher {
    /// A cheap upper bound on what one node can give the request, which releasing a job never lowers.
    ///
    /// No attempt succeeds unless its nodes' ceilings together pass [`Matcher::could_cover`].
    #[inline(always)]
    pub fn ceiling(&self, shape: ShapeId, node: NodeId, usage: &NodeUsage) -> Result<Ceiling, Obstacle> {
        let (known, class) = (&self.shapes[shape], self.cluster.class_of(node));
        let bounds = &known.bounds;
        let cores = if bounds.overlaps { class.usable_core_count } else { usage.free_cores() };
        if bounds.whole && cores < class.usable_core_count {
            return Err(Obstacle::Exclusive);
        }
        let memory = class.usable_memory.saturating_sub(usage.memory);
        if memory < bounds.min_memory || (bounds.needs_all_memory && usage.memory > Mib::ZERO) {
            return Err(Obstacle::Memory);
        }
        let mut cpus = if bounds.whole {
            self.whole_node_cpus(shape, class)
        } else {
            cores * class.cpus_per_core.min(bounds.threads)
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
        let gpus = if known.gres.is_empty() { 0 } else { self.device_ceiling(shape, class, usage, cpus, memory)? };
        Ok(Ceiling { cpus, gpus })
    }

    fn whole_node_cpus(&self, shape: ShapeId, class: &Class) -> u32 {
        if self.cluster.selection.linear { class.cpus_counted(&self.shapes[shape].demand) } else { class.node.cpus }
    }

    /// Checks every generic resource, and gives the most GPUs.
    fn device_ceiling(
        &self,
        shape: ShapeId,
        class: &Class,
        usage: &NodeUsage,
        cpus: u32,
        memory: Mib,
    ) -> Result<u32, Obstacle> {
        let (shape, mut gpus) = (&self.shapes[shape], 0);
        for need in &shape.gres {
            let (request, pool) = (&need.request, class.pool(need.name).ok_or(Obstacle::Gres)?);
            let needed = request.per_node.max(request.per_socket).max(request.per_task).max(1);
            let mut free: u64 = pool.matching(need.model).map(|group| usage.free_units(class, pool, group)).sum();
            if free < needed {
                return Err(Obstacle::Gres);
            } else if !need.is_gpu {
                continue;
            }
            let bounds = &shape.bounds;
            for (each, total, obstacle) in [
                (bounds.memory_per_gpu, memory.0, Obstacle::Memory),
                (bounds.cpus_per_gpu.into(), cpus.into(), Obstacle::Cores),
            ] {
                if each.saturating_mul(free) > total {
                    free = total / each;
                }
                if free < needed {
                    return Err(obstacle);
                }
            }
            gpus += super::narrow(if request.per_socket > 0 { u64::from(u16::MAX) } else { free });
        }
        Ok(gpus)
    }

    /// Whether so many nodes, with ceilings that add up to these CPUs and GPUs, might hold the request.
    #[inline]
    pub fn could_cover(&self, shape: ShapeId, nodes: u32, cpus: u64, gpus: u64) -> bool {
        let shape = &self.shapes[shape];
        nodes >= shape.min_nodes && cpus >= shape.min_cpus.into() && gpus >= shape.min_gpus.into()
    }

    /// Bounds on the CPUs that any placement of the request is charged. They are equal for the common shapes.
    pub fn cpu_range(&self, shape: ShapeId) -> (u32, u32) {
        let shape = &self.shapes[shape];
        let job = shape.job(&self.cluster, Mode::Start, false);
        let (size, classes) =
            (job.size, self.cluster.classes.iter().filter(|class| class.members.overlaps(&shape.suitable)));
        let nodes = (size.min_nodes == size.max_nodes).then_some(size.min_nodes);
        let charge = |class: &Class| match (job.terms.whole, nodes) {
            // Either may take a node more than the job asks for.
            _ if self.cluster.prefers_busy || job.demand.nodes.spread => None,
            (true, _) if self.cluster.selection.linear => nodes.map(|nodes| nodes.saturating_mul(class.node.cpus)),
            (true, _) => nodes.map(|nodes| nodes.saturating_mul(class.node.usable_cpus())),
            _ => plain_charge(&job, class, nodes),
        };
        let charges: Option<Vec<u32>> = classes.map(charge).collect();
        charges
            .and_then(|charges| charges.iter().copied().min().zip(charges.iter().copied().max()))
            .unwrap_or((0, u32::MAX))
    }
}

/// The CPUs charged on nodes of one class, where that cannot depend on how the tasks are dealt.
fn plain_charge(job: &Job<'_>, class: &Class, nodes: Option<u32>) -> Option<u32> {
    let (size, threads) = (job.size, job.threads(class));
    let regular = job.terms.sockets_are_alike && !size.overcommit && job.demand.geometry.distribution.nodes.is_none();
    let each = size.cpus_per_task;
    if !regular || job.demand.origins.cpus_added_for.is_some() {
        return None;
    }
    let charge = |cpus: u32| {
        if job.unit() == Unit::Cpu { cpus } else { cpus.div_ceil(threads).saturating_mul(class.cpus_per_core) }
    };
    let tasks =
        size.tasks.filter(|_| size.tasks_sent).or(nodes.filter(|&nodes| size.min_cpus == nodes.saturating_mul(each)));
    let cpus = match (size.tasks_per_node, nodes, tasks) {
        (Some(per_node), Some(nodes), _) if size.tasks == Some(per_node.saturating_mul(nodes)) => {
            (nodes, per_node.saturating_mul(each))
        }
        (None, Some(1), Some(tasks)) if size.min_cpus_per_node == each => (1, tasks.saturating_mul(each)),
        (None, _, Some(tasks))
            if size.min_cpus_per_node == each && (job.unit() == Unit::Cpu || each.is_multiple_of(threads)) =>
        {
            (tasks, each)
        }
        _ => return None,
    };
    let whole_tasks = !job.tasks_own_their_cores(threads) || each.is_multiple_of(threads);
    whole_tasks.then(|| cpus.0.saturating_mul(charge(cpus.1)))
}
