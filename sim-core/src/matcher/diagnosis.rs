//! One node's verdict on a request, with the figures, from the code that decides.

use smallvec::{SmallVec, smallvec};

use super::job::{Job, MemoryNeed, Mode};
use super::offer::{Detail, Progress, Seat, View, fit_to_devices, memory_multiple, task_range};
use super::shape::Unsuitable;
use super::shortfall::Miss;
use super::usage::{NodeUsage, Stance, Usage};
use super::{Matcher, ShapeId, linear, narrow};
use crate::{Mib, NodeId};

/// What one node says to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    /// It is outside the partition, excluded, or without the features.
    NotPermitted,
    /// Its configuration is too small.
    Unsuitable(Unsuitable),
    /// It has nothing for the job.
    Misses(Miss, Option<MemoryCap>),
    /// It would give this much as the job's first node. That may be less than the job needs.
    Offers {
        /// CPUs.
        cpus: u32,
        /// GPUs.
        gpus: u32,
        /// Set if memory cut the offer.
        cap: Option<MemoryCap>,
    },
}

/// How memory per CPU cut a node's offer: `cpus_before × times × per_cpu` exceeds `free`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryCap {
    /// The CPUs that the node's cores come to.
    pub cpus_before: u32,
    /// Those that are left.
    pub cpus_after: u32,
    /// How often the fit test charges each CPU: the threads per core under one task per core, else once.
    pub times: u32,
    /// The memory per CPU.
    pub per_cpu: Mib,
    /// The node's free memory.
    pub free: Mib,
}

impl Matcher {
    /// What a node in this state says to the request. [`Mode::Test`] takes the node to be empty.
    pub fn diagnose(&self, shape: ShapeId, node: NodeId, usage: &NodeUsage, mode: Mode) -> Diagnosis {
        let (shape, class) = (&self.shapes[shape], self.cluster.class_of(node));
        let job = shape.job(&self.cluster, mode, false);
        let usage = if mode == Mode::Test { self.empty.of(node) } else { usage };
        if !shape.permitted.contains(node) {
            return Diagnosis::NotPermitted;
        } else if let Some(lack) = class.lack(&shape.demand) {
            return Diagnosis::Unsuitable(lack);
        } else if self.cluster.selection.linear {
            let neighbours = if job.terms.open { shape.demand.rules.rows() - 1 } else { 0 };
            return match linear::offer(&job, class, usage, neighbours.into()) {
                Ok(cpus) => Diagnosis::Offers { cpus, gpus: class.node.gpus(), cap: None },
                Err(miss) => Diagnosis::Misses(miss, None),
            };
        }
        let overlaps = mode == Mode::Test || job.terms.stance == Stance::SharesCores;
        diagnose_seat(&job, &Seat::new(&job, node, usage, if overlaps { View::Everything } else { View::Idle }))
    }
}

fn diagnose_seat(job: &Job<'_>, seat: &Seat<'_>) -> Diagnosis {
    let mut detail = Detail::default();
    let offer = match seat.offer(job, &mut detail) {
        Ok(offer) => offer,
        Err(miss) => return Diagnosis::Misses(miss, None),
    };
    let (times, free) = (memory_multiple(job, seat.class), seat.free_memory());
    let cap = match job.terms.memory {
        MemoryNeed::PerCpu(per_cpu) if per_cpu * u64::from(offer.cpus_before_memory * times) > free => {
            Some(MemoryCap { cpus_before: offer.cpus_before_memory, cpus_after: offer.cpus, times, per_cpu, free })
        }
        _ => None,
    };
    let needed = task_range(job, seat.class).0.saturating_mul(job.size.cpus_per_task);
    let taken: SmallVec<[u64; 2]> = smallvec![0; job.gres.len()];
    let progress = Progress { strict: false, nodes_left: job.size.min_nodes.max(1).into(), taken: &taken };
    let cpus = match job.gres {
        [] if offer.cpus < needed && !job.size.overcommit => Err(Miss::Cpus { needed, usable: offer.cpus }),
        [] => Ok(offer.cpus),
        _ => fit_to_devices(job, seat.class, offer.cpus, &mut detail, progress),
    };
    let gpus = job.gres.iter().zip(&detail.stocks).filter(|(need, _)| need.is_gpu).map(|(_, stock)| stock.total);
    cpus.map_or_else(
        |miss| Diagnosis::Misses(miss, cap),
        |cpus| Diagnosis::Offers { cpus, gpus: narrow(gpus.sum()), cap },
    )
}
