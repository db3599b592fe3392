//! What one node offers a job.
//!
//! A job always gets the lowest-numbered open cores of a socket, so an offer is a count per socket. Bits come last.

mod cpus;
mod devices;
mod fit;

use std::borrow::Cow;

use smallvec::SmallVec;

pub(super) use devices::Stock;
pub(super) use fit::{Progress, fit_to_devices, task_range};

use super::cores::CoreSet;
use super::hardware::Class;
use super::job::{Job, MemoryNeed, Mode};
use super::shortfall::Miss;
use super::usage::{NodeUsage, Stance, Tenant};
use crate::site::Unit;
use crate::{Mib, NodeId};

/// Cores on each socket.
pub(super) type PerSocket = SmallVec<[u32; 4]>;

/// Which cores in use an attempt may still take.
#[derive(Clone, Copy)]
pub(super) enum View<'a> {
    /// Every core, whoever holds it.
    Everything,
    /// Only those that nobody holds.
    Idle,
    /// All but those of the tenants that this picks.
    Avoiding(&'a dyn Fn(&Tenant) -> bool),
}

impl View<'_> {
    /// The cores that are out of reach.
    pub fn closed<'u>(&self, usage: &'u NodeUsage) -> Cow<'u, CoreSet> {
        match self {
            Self::Everything => Cow::Owned(CoreSet::default()),
            Self::Idle => Cow::Borrowed(usage.busy()),
            Self::Avoiding(avoids) => {
                let mut closed = usage.private_cores().clone();
                let avoided =
                    usage.tenants().iter().filter(|tenant| tenant.stance == Stance::SetAside || avoids(tenant));
                avoided.for_each(|tenant| closed.unite(&tenant.cores));
                Cow::Owned(closed)
            }
        }
    }
}

/// The most that a node can give a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Offer {
    pub cpus: u32,
    /// The same before memory had its say.
    pub cpus_before_memory: u32,
    /// Every thread of the open cores.
    pub free_cpus: u32,
    pub gpus: u32,
    /// The GPUs that it could use beside open cores.
    pub near_gpus: u32,
}

/// An offer socket by socket. It is filled in place, so that its lists are reused.
#[derive(Clone, Debug, Default)]
pub(super) struct Detail {
    /// The cores first offered.
    pub offered: PerSocket,
    /// Those still in play in this pass.
    pub held: PerSocket,
    /// Those that the job would end up with.
    pub kept: PerSocket,
    /// One for each of the job's generic resources.
    pub stocks: Vec<Stock>,
    /// The CPUs that the devices need, and the most tasks that they allow.
    pub min_cpus: u32,
    pub max_tasks: u32,
    /// Working space.
    free: PerSocket,
    order: PerSocket,
    marked: SmallVec<[bool; 8]>,
}

/// A node in one state, as one attempt sees it.
#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    pub class: &'a Class,
    pub usage: &'a NodeUsage,
    pub view: View<'a>,
}

impl<'a> Seat<'a> {
    #[inline]
    pub fn new(job: &Job<'a>, node: NodeId, usage: &'a NodeUsage, view: View<'a>) -> Self {
        Self { class: job.cluster.class_of(node), usage, view }
    }

    #[inline]
    pub fn free_memory(&self) -> Mib {
        self.class.usable_memory.saturating_sub(self.usage.memory)
    }

    /// The offer, without its detail where the job needs none to choose nodes.
    #[inline]
    pub fn offer(&self, job: &Job<'_>, detail: &mut Detail) -> Result<Offer, Miss> {
        self.check_state(job)?;
        let cores = match self.view {
            View::Everything if job.terms.sockets_are_alike => self.class.usable_core_count,
            View::Idle if job.terms.sockets_are_alike => self.usage.free_cores(),
            _ => return self.detailed_offer(job, detail),
        };
        if job.terms.whole && cores < self.class.usable_core_count {
            return Err(Miss::NotWhole);
        }
        let cpus = cpus::offer(job, self.class, &mut [cores], &[], None)?;
        let offer = Offer { cpus_before_memory: cpus, free_cpus: cores * self.class.cpus_per_core, ..Offer::default() };
        Ok(Offer { cpus: self.cap_by_memory(job, cpus)?, ..offer })
    }

    /// The offer of a node that has passed [`Seat::check_state`].
    pub fn detailed_offer(&self, job: &Job<'_>, detail: &mut Detail) -> Result<Offer, Miss> {
        let (class, cores, closed) = (self.class, job.cores(self.class), self.view.closed(self.usage));
        if job.terms.whole && cores.overlaps(&closed) {
            return Err(Miss::NotWhole);
        }
        detail.offered.clear();
        detail
            .offered
            .extend((0..class.sockets as usize).map(|socket| cores.count_within(class.socket(socket), &closed)));
        detail.marked.clear();
        if !job.gres.is_empty() {
            devices::take_stock(job, self, detail)?;
        }
        let allowance = cpus::apply_partition_rules(job, self, &closed, &mut detail.offered)?;
        let free_cpus = detail.offered.iter().sum::<u32>() * class.cpus_per_core;
        let cpus = cpus::offer(job, class, &mut detail.offered, &detail.marked, allowance)?;
        let mut offer = Offer { cpus_before_memory: cpus, free_cpus, ..Offer::default() };
        for (need, stock) in job.gres.iter().zip(&mut detail.stocks) {
            let near = stock.limit(job, need, self, &detail.offered, cpus)?;
            if need.is_gpu {
                offer.gpus += stock.total as u32;
                offer.near_gpus += near as u32;
            }
        }
        offer.cpus = self.cap_by_memory(job, cpus)?;
        detail.held.clone_from(&detail.offered);
        detail.kept.clone_from(&detail.offered);
        (detail.min_cpus, detail.max_tasks) = (0, 0);
        Ok(offer)
    }

    /// The tests that need no look at single cores.
    #[inline]
    pub fn check_state(&self, job: &Job<'_>) -> Result<(), Miss> {
        if job.terms.mode == Mode::Test {
            return Ok(());
        }
        let (usage, free) = (self.usage, self.free_memory());
        match job.terms.memory {
            MemoryNeed::All if usage.memory > Mib::ZERO => return Err(Miss::MemoryInUse { used: usage.memory }),
            MemoryNeed::PerNode(needed) if needed > free => return Err(Miss::Memory { needed, free }),
            MemoryNeed::PerGpu(per_gpu) if per_gpu > free => {
                return Err(Miss::MemoryForGpus { gpus: 1, per_gpu, free });
            }
            MemoryNeed::PerCpu(per_cpu) if per_cpu * job.cpus_needing_memory().into() > free => {
                return Err(Miss::MemoryForCpus { cpus: job.cpus_needing_memory(), per_cpu, free });
            }
            _ => {}
        }
        if job.terms.whole && usage.holds_gres() {
            return Err(Miss::NotWhole);
        }
        if job.terms.stance != Stance::OwnCores && !usage.private_cores().is_empty() {
            return Err(if job.terms.whole { Miss::NotWhole } else { Miss::Unshared });
        }
        if usage.is_plain() { Ok(()) } else { check_tenants(job, usage) }
    }

    /// Lowers an offer to the CPUs that the free memory is enough for.
    #[inline]
    fn cap_by_memory(&self, job: &Job<'_>, cpus: u32) -> Result<u32, Miss> {
        let free = self.free_memory();
        let per_cpu = match job.terms.memory {
            MemoryNeed::PerNode(needed) if needed > free => return Err(Miss::Memory { needed, free }),
            MemoryNeed::PerCpu(per_cpu) => per_cpu,
            _ => return Ok(cpus),
        };
        let size = job.size;
        if job.terms.whole && per_cpu * cpus.into() > free && !job.cluster.release.memory_shrinks_whole_nodes {
            return Err(Miss::MemoryForCpus { cpus, per_cpu, free });
        }
        let times = memory_multiple(job, self.class);
        let each = per_cpu * times.into();
        let mut capped = cpus;
        if each * cpus.into() > free {
            let (affordable, step) = ((free.0 / each.0) as u32, memory_step(job, self.class));
            capped = cpus.saturating_sub((cpus - affordable).next_multiple_of(step));
        }
        if size.cpus_per_task > 1 {
            capped -= capped % size.cpus_per_task;
        }
        let tasks = size.tasks_per_node.unwrap_or(1);
        if capped < tasks {
            let needed = tasks
                .max(size.cpus_per_task)
                .checked_next_multiple_of(memory_step(job, self.class))
                .unwrap_or(u32::MAX);
            return Err(Miss::MemoryForCpus { cpus: needed.saturating_mul(times), per_cpu, free });
        }
        Ok(capped)
    }
}

/// Whether Slurm takes each offered CPU for a whole core when it tests memory.
#[inline]
fn offers_count_as_cores(job: &Job<'_>) -> bool {
    job.demand.geometry.tasks_per_core == Some(1) && job.size.cpus_per_task == 1 && job.unit() != Unit::Cpu
}

/// How many times the fit test charges each offered CPU for memory.
#[inline]
pub(super) fn memory_multiple(job: &Job<'_>, class: &Class) -> u32 {
    if offers_count_as_cores(job) { class.cpus_per_core } else { 1 }
}

/// The CPUs by which an offer shrinks at a time.
fn memory_step(job: &Job<'_>, class: &Class) -> u32 {
    let geometry = &job.demand.geometry;
    let by_tasks =
        geometry.tasks_per_core.map(|tasks| tasks.saturating_mul(job.size.cpus_per_task).min(class.cpus_per_core));
    let unit = match job.unit() {
        Unit::Socket if !offers_count_as_cores(job) => class.cores_per_socket * class.cpus_per_core,
        Unit::Core if !offers_count_as_cores(job) => class.cpus_per_core,
        _ => 1,
    };
    [by_tasks, geometry.threads_per_core].into_iter().flatten().fold(unit, u32::min).max(1)
}

/// Jobs that share cores and jobs that do not keep apart.
fn check_tenants(job: &Job<'_>, usage: &NodeUsage) -> Result<(), Miss> {
    let tenants = usage.tenants();
    let any = |stance| tenants.iter().any(|tenant| tenant.stance == stance);
    if job.terms.whole && any(Stance::SetAside) {
        return Err(Miss::NotWhole);
    }
    let in_other_rows = |tenant: &Tenant| tenant.rows > 1 && tenant.partition != job.demand.partition;
    let clashes = match job.terms.stance {
        Stance::SharesCores => any(Stance::OwnCores),
        Stance::OwnCores => any(Stance::SharesCores) && tenants.iter().any(in_other_rows),
        Stance::OwnNodes | Stance::SetAside => any(Stance::OwnCores) || any(Stance::SharesCores),
    };
    // Without preemption, the controller shows a start only the nodes that are open to it.
    let hidden = job.terms.mode == Mode::Start
        && job.cluster.preempt_by.is_none()
        && (tenants.iter().any(|tenant| tenant.closed) || (!job.terms.open && !usage.is_idle()));
    if clashes || hidden || any(Stance::OwnNodes) { Err(Miss::Unshared) } else { Ok(()) }
}
