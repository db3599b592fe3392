//! The CPUs that a node's open cores come to for a job.

use super::{Seat, View};
use crate::matcher::cores::CoreSet;
use crate::matcher::hardware::Class;
use crate::matcher::job::{CoreYield, Job};
use crate::matcher::shortfall::Miss;
use crate::site::Unit;

/// Drops the cores that whole sockets and `MaxCPUsPerSocket` rule out, and gives the CPUs that `MaxCPUsPerNode` leaves.
pub(super) fn apply_partition_rules(
    job: &Job<'_>,
    seat: &Seat<'_>,
    closed: &CoreSet,
    free: &mut [u32],
) -> Result<Option<u32>, Miss> {
    let (rules, class) = (&job.demand.rules, seat.class);
    let whole_sockets = job.unit() == Unit::Socket && job.demand.geometry.core_spec.is_none();
    if !whole_sockets && !rules.caps_cpus() {
        return Ok(None);
    }
    let (own, open) = (partition_cores(job, seat), job.cores(class));
    let mut open = open.into_owned();
    open.subtract(closed);
    // Only the test on empty nodes has no map of the partition's jobs, and takes every missing core for one of theirs.
    let mapped = !matches!(seat.view, View::Everything);
    let counted = mapped || job.cluster.release.cpu_caps_count_foreign_cores;
    let mut used = 0;
    for (socket, free) in free.iter_mut().enumerate() {
        let mut taken =
            if mapped { own.count_within(class.socket(socket), &open) } else { class.cores_per_socket - *free };
        if whole_sockets && taken > 0 {
            taken += std::mem::take(free);
        } else if let Some(limit) = rules.max_cpus_per_socket {
            *free = if counted && taken * class.cpus_per_core >= limit {
                0
            } else {
                (*free).min(limit / class.cpus_per_core)
            };
        }
        used += if counted { taken * class.cpus_per_core } else { 0 };
    }
    let free_cpus = free.iter().sum::<u32>() * class.cpus_per_core;
    let Some(limit) = rules.max_cpus_per_node.filter(|&limit| free_cpus + used > limit) else { return Ok(None) };
    let geometry = &job.demand.geometry;
    let threads = geometry.threads_per_core.filter(|_| geometry.tasks_per_core.is_none());
    let several = [geometry.tasks_per_core, geometry.tasks_per_socket, threads, Some(job.size.cpus_per_task)];
    match limit.saturating_sub(used) {
        0 => Err(Miss::PartitionCap { limit, used }),
        1 if several.into_iter().flatten().any(|count| count > 1) => Err(Miss::PartitionCap { limit, used }),
        _ if job.terms.whole => Err(Miss::PartitionCap { limit, used }),
        left => Ok(Some(left)),
    }
}

/// The cores that jobs of the same partition hold. Under a cap all of those jobs are tenants.
fn partition_cores(job: &Job<'_>, seat: &Seat<'_>) -> CoreSet {
    let mut own = if job.demand.rules.caps_cpus() { CoreSet::default() } else { seat.usage.private_cores().clone() };
    let same = seat.usage.tenants().iter().filter(|tenant| tenant.partition == job.demand.partition && tenant.rows > 0);
    same.for_each(|tenant| own.unite(&tenant.cores));
    own
}

/// Cuts `cores` down to those that the job could use, and gives their CPUs.
///
/// `near_devices` marks the sockets that its devices need, if any. A single entry may stand for the whole node.
#[inline]
pub(super) fn offer(
    job: &Job<'_>,
    class: &Class,
    cores: &mut [u32],
    near_devices: &[bool],
    allowance: Option<u32>,
) -> Result<u32, Miss> {
    let threads = job.threads(class);
    drop_small_sockets(job, class, cores)?;
    if cores.iter().zip(near_devices).any(|(&cores, &near)| near && cores == 0) {
        return Err(Miss::Binding { request: 0 });
    }
    let usable = usable_cpus(job, cores, threads)?;

    let size = job.size;
    let per_socket = job.demand.geometry.tasks_per_socket.map(|tasks| tasks.saturating_mul(size.cpus_per_task));
    let most = per_socket.map_or(u32::MAX, |cpus| cpus.div_ceil(threads).max(1));
    let every_thread = job.cluster.selection.one_task_per_core && job.terms.gpu_cpus_per_node > 0;
    let mut counter =
        CoreYield::new(threads, (job.tasks_own_their_cores(threads) && !every_thread).then_some(size.cpus_per_task));
    let mut left = usable;
    cores.iter_mut().for_each(|cores| *cores = counter.cover(&mut left, most.min(*cores)));
    let cpus = (usable - left).min(allowance.unwrap_or(u32::MAX));
    let needed = job.cpus_for_node_tasks();
    if cpus < needed { Err(Miss::Cpus { needed, usable: cpus }) } else { Ok(cpus) }
}

#[inline]
fn drop_small_sockets(job: &Job<'_>, class: &Class, cores: &mut [u32]) -> Result<(), Miss> {
    let geometry = &job.demand.geometry;
    let present = class.cpus_per_core;
    if let Some(needed) =
        geometry.threads_per_core.filter(|&threads| threads > present && geometry.tasks_per_core.is_none())
    {
        return Err(Miss::Threads { needed, present });
    }
    if job.terms.sockets_are_alike {
        return Ok(());
    }
    let present = present * class.cores_per_socket;
    if let Some(needed) = geometry.tasks_per_socket.filter(|&tasks| tasks > present) {
        return Err(Miss::Threads { needed, present });
    }
    let any_free = cores.iter().any(|&cores| cores > 0);
    let least = geometry.cores_per_socket.unwrap_or(1);
    cores.iter_mut().filter(|cores| **cores < least).for_each(|cores| *cores = 0);
    let usable = cores.iter().filter(|&&cores| cores > 0).count() as u32;
    let needed = geometry.sockets_per_node.unwrap_or(1);
    if any_free && usable < needed { Err(Miss::Sockets { needed, usable }) } else { Ok(()) }
}

/// The CPUs of as many whole tasks as the cores hold.
#[inline]
fn usable_cpus(job: &Job<'_>, cores: &[u32], threads: u32) -> Result<u32, Miss> {
    let (size, demand) = (job.size, job.demand);
    let (each, least) = (size.cpus_per_task, size.min_cpus_per_node.max(1));
    let free = cores.iter().sum::<u32>() * threads;
    if free < least {
        return Err(Miss::Cpus { needed: least, usable: free });
    }
    let per_socket = demand.geometry.tasks_per_socket.unwrap_or(u32::MAX);
    let mut tasks: u32 = cores.iter().map(|&cores| (cores * threads).min(per_socket)).sum();
    if job.terms.open && demand.cpus_per_gpu.is_none() {
        tasks = tasks.min(size.tasks_per_node.unwrap_or(u32::MAX));
    }
    let mut cpus = if !job.gres.is_empty() || job.cluster.release.offers_every_core {
        free
    } else if each == 1 {
        tasks
    } else if job.tasks_own_their_cores(threads) {
        free / threads / each.div_ceil(threads) * each
    } else {
        tasks = tasks.min(free / each);
        tasks * each
    };
    if demand.origins.node_minimum_raised {
        cpus = cpus.max(least);
    }
    match size.tasks_per_node.filter(|_| !size.overcommit) {
        Some(needed) if tasks < needed => {
            Err(Miss::Cpus { needed: needed.saturating_mul(each), usable: tasks.saturating_mul(each) })
        }
        _ if tasks == 0 || cpus < least => Err(Miss::Cpus { needed: least.max(each), usable: cpus }),
        _ => Ok(cpus),
    }
}
