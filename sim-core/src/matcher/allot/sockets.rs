//! Chooses how many cores each socket of a node gives.

use std::cmp::Reverse;

use smallvec::smallvec;

use crate::matcher::hardware::Class;
use crate::matcher::job::{CoreYield, Job};
use crate::matcher::offer::PerSocket;
use crate::node_set::bits;
use crate::site::Unit;
use crate::workload::Spread;

/// Slurm treats a node with more boards than this as one board.
const MAX_BOARDS: u32 = 8;

/// The cores for `cpus` out of those offered, or `None` if the sockets that the job may use run out.
pub(super) fn choose(job: &Job<'_>, class: &Class, offered: &[u32], cpus: u32) -> Option<PerSocket> {
    let distribution = job.demand.geometry.distribution;
    let packed = match (distribution.nodes, distribution.sockets) {
        (Some(Spread::Plane(_)), _) | (_, Some(Spread::Block)) => true,
        (_, None) => job.cluster.selection.block_cores,
        _ => false,
    };
    if packed || job.unit() == Unit::Cpu {
        Some(best_fit(job, class, offered, cpus))
    } else {
        in_turn(job, class, offered, cpus)
    }
}

fn core_yield(job: &Job<'_>, threads: u32) -> CoreYield {
    CoreYield::new(threads, job.tasks_own_their_cores(threads).then_some(job.size.cpus_per_task))
}

/// Whole tasks socket by socket if they have several CPUs, and then a core from each socket in turn.
fn in_turn(job: &Job<'_>, class: &Class, offered: &[u32], mut cpus: u32) -> Option<PerSocket> {
    let (threads, each) = (job.threads(class), job.size.cpus_per_task);
    let mut open = PerSocket::from_slice(offered);
    let mut taken: PerSocket = smallvec![0; offered.len()];
    if let Some(tasks) = job.demand.geometry.tasks_per_socket {
        close_spare_sockets(&mut open, threads, tasks.saturating_mul(each), cpus);
    } else if each > 1 {
        let mut counter = core_yield(job, threads);
        for (taken, &cores) in taken.iter_mut().zip(offered) {
            let mut room = cores * threads / each * each;
            while room > 0 && cpus > 0 && *taken < cores {
                let used = counter.count_core(&mut cpus);
                room = if room < threads { 0 } else { room - used };
                *taken += 1;
            }
        }
    }
    let mut missing = cpus.div_ceil(threads);
    while missing > 0 {
        let with_room = taken.iter().zip(&open).filter(|(taken, open)| taken < open).count() as u32;
        if with_room == 0 {
            return job.size.overcommit.then_some(taken);
        }
        let turns = (missing / with_room).max(1);
        for (taken, &open) in taken.iter_mut().zip(&open) {
            let cores = turns.min(open.saturating_sub(*taken)).min(missing);
            *taken += cores;
            missing -= cores;
        }
    }
    Some(taken)
}

/// Under `--ntasks-per-socket`, the first sockets that the job can do without give nothing.
fn close_spare_sockets(open: &mut [u32], threads: u32, per_socket: u32, cpus: u32) {
    let mut counted: PerSocket = open.iter().map(|cores| cores * threads).collect();
    let mut total: u32 = counted.iter().sum();
    for count in &mut counted {
        if total > cpus && *count > per_socket {
            total -= std::mem::replace(count, per_socket) - per_socket;
        }
    }
    for (open, count) in open.iter_mut().zip(counted) {
        if total > cpus && count <= per_socket && total - count >= cpus {
            *open = 0;
            total -= count;
        }
    }
}

/// The smallest socket that holds the whole job, or else the largest, again and again.
fn best_fit(job: &Job<'_>, class: &Class, offered: &[u32], mut cpus: u32) -> PerSocket {
    let (threads, each) = (job.threads(class), job.size.cpus_per_task);
    let needed =
        if job.tasks_own_their_cores(threads) { cpus / each * each.div_ceil(threads) } else { cpus.div_ceil(threads) };
    // Slurm leaves the whole offer to a node that got no task.
    if cpus == 0 || offered.iter().sum::<u32>() < needed {
        return PerSocket::from_slice(offered);
    }
    let mut open = on_fewest_boards(class, offered, needed);
    let mut taken: PerSocket = smallvec![0; offered.len()];
    let mut counter = core_yield(job, threads);
    let fit = |cores: u32| if cores >= needed { (0, cores) } else { (1, needed - cores) };
    while cpus > 0
        && let Some(socket) = (0..open.len()).filter(|&socket| open[socket] > 0).min_by_key(|&socket| fit(open[socket]))
    {
        taken[socket] = counter.cover(&mut cpus, std::mem::take(&mut open[socket]));
    }
    taken
}

/// The offer on the fewest boards that hold `needed` cores: among those, on the fewest sockets and cores.
fn on_fewest_boards(class: &Class, offered: &[u32], needed: u32) -> PerSocket {
    let boards = class.node.boards;
    if !(2..=MAX_BOARDS).contains(&boards) {
        return PerSocket::from_slice(offered);
    }
    let per_board = (class.sockets / boards).max(1) as usize;
    let on = |chosen: u64| -> PerSocket {
        offered
            .iter()
            .enumerate()
            .map(|(socket, &cores)| if chosen >> (socket / per_board) & 1 == 1 { cores } else { 0 })
            .collect()
    };
    let cost = |&chosen: &u64| {
        let mut cores = on(chosen);
        cores.sort_unstable_by_key(|&cores| Reverse(cores));
        let sockets = (1..=cores.len()).find(|&count| cores[..count].iter().sum::<u32>() >= needed);
        (chosen.count_ones(), sockets, cores.iter().sum::<u32>(), Reverse(bits(chosen).collect::<PerSocket>()))
    };
    let enough = (1..1u64 << boards).filter(|&chosen| on(chosen).iter().sum::<u32>() >= needed);
    on(enough.min_by_key(cost).unwrap_or(u64::MAX))
}
