//! Deals a job's tasks over its nodes, which decides the CPUs on each.

use super::Lot;
use crate::matcher::demand::narrow;
use crate::matcher::job::Job;
use crate::matcher::offer::Detail;
use crate::matcher::shortfall::Stage;
use crate::workload::Spread;

/// The CPUs that the job needs on these nodes by any of its options.
pub(super) fn cpus_to_size_by(job: &Job<'_>, lots: &[Lot]) -> u32 {
    let (size, demand, nodes) = (job.size, job.demand, lots.len() as u32);
    if let Some(tasks) = size.tasks.filter(|_| size.overcommit) {
        return tasks.min(lots.iter().map(|lot| lot.offered).sum());
    }
    let gpus = demand.gres.iter().filter(|request| request.is_gpu()).map(|request| demand.gres_total(request, nodes));
    let for_tasks = size.tasks_per_gpu.map_or(0, |tasks| narrow(gpus.max().unwrap_or(0)).saturating_mul(tasks));
    let per_node = size.min_cpus_per_node.max(size.tasks_per_node.unwrap_or(1));
    let for_gpus = demand.cpus_for_gpus(|request| demand.gres_total(request, nodes));
    nodes.saturating_mul(per_node).max(size.min_cpus).max(for_tasks).max(for_gpus)
}

fn task_count(job: &Job<'_>, lots: &[Lot]) -> u32 {
    let (size, release) = (job.size, &job.cluster.release);
    let by_nodes = size.tasks_per_node.map(|tasks| tasks.saturating_mul(lots.len() as u32));
    let sent = size.tasks.filter(|_| size.tasks_sent && release.task_count_sizes_allocation);
    let given = if release.tasks_per_node_sizes_allocation { by_nodes.or(sent) } else { sent.or(by_nodes) };
    given.unwrap_or_else(|| cpus_to_size_by(job, lots) / size.cpus_per_task).max(1)
}

/// Tasks that have yet to find a node.
struct Dealer<'a> {
    job: &'a Job<'a>,
    details: &'a [Detail],
    left: u32,
    /// Whether devices still limit the tasks of each node.
    limited: bool,
}

/// Gives each lot its tasks and their CPUs.
pub(super) fn deal(job: &Job<'_>, lots: &mut [Lot], details: &[Detail]) -> Result<(), Stage> {
    let mut dealer = Dealer { job, details, left: task_count(job, lots), limited: !job.gres.is_empty() };
    let per_task = job.gres.iter().any(|need| need.request.per_task > 0);
    let plane = match job.demand.geometry.distribution.nodes {
        Some(Spread::Plane(size)) if !job.has_one_task_per_node() => Some(size.max(1)),
        _ => None,
    };
    if plane.is_none() {
        dealer.start(lots);
    }
    while dealer.left > 0 && !job.has_one_task_per_node() {
        let before = dealer.left;
        dealer.go_round(lots, plane);
        if dealer.left < before {
            continue;
        } else if dealer.limited && (!per_task || plane.is_some()) {
            dealer.limited = false;
        } else if job.cluster.release.unplaced_tasks_fail {
            return Err(Stage::Tasks);
        } else {
            // Earlier releases oversubscribe the CPUs that are left.
            lots.iter_mut().for_each(|lot| lot.cpus = lot.offered);
            break;
        }
    }
    for lot in lots.iter_mut().filter(|_| !job.gres.is_empty()) {
        lot.cpus = lot.cpus.max(details[lot.slot].min_cpus.min(lot.offered));
    }
    Ok(())
}

impl Dealer<'_> {
    /// One task on each node, then more on cores that are only partly used.
    fn start(&mut self, lots: &mut [Lot]) {
        lots.iter_mut().for_each(|lot| self.give(lot, 1));
        for lot in lots {
            if self.left == 0 {
                return;
            }
            let odd = lot.cpus % self.job.cluster.class_of(lot.node).cpus_per_core;
            self.give(lot, (odd / self.job.size.cpus_per_task).min(self.room(lot)));
        }
    }

    /// Gives each node its turn: a plane, or else a core's worth of tasks. Full rounds are dealt at once.
    fn go_round(&mut self, lots: &mut [Lot], plane: Option<u32>) {
        let (cluster, each) = (self.job.cluster, self.job.size.cpus_per_task);
        let turn = |lot: &Lot| plane.unwrap_or_else(|| (cluster.class_of(lot.node).cpus_per_core / each).max(1));
        let room = |dealer: &Self, lot: &Lot| match plane {
            Some(_) => (lot.offered - lot.cpus).div_ceil(each).min(dealer.served(lot)),
            None => dealer.room(lot),
        };
        let open = lots.iter().filter(|lot| room(self, lot) > 0);
        let rounds = (self.left / open.map(turn).fold(0, u32::saturating_add).max(1)).max(1);
        for lot in lots {
            self.give(lot, turn(lot).saturating_mul(rounds).min(room(self, lot)));
        }
    }

    fn give(&mut self, lot: &mut Lot, tasks: u32) {
        let tasks = tasks.min(self.left);
        self.left -= tasks;
        lot.tasks += tasks;
        lot.cpus = lot.offered.min(lot.cpus.saturating_add(tasks.saturating_mul(self.job.size.cpus_per_task)));
    }

    /// The further whole tasks that a node has room for.
    fn room(&self, lot: &Lot) -> u32 {
        let size = self.job.size;
        let by_option = size.tasks_per_node.map_or(u32::MAX, |most| most.saturating_sub(lot.tasks));
        ((lot.offered - lot.cpus) / size.cpus_per_task).min(by_option).min(self.served(lot))
    }

    /// The further tasks that a node's devices allow.
    fn served(&self, lot: &Lot) -> u32 {
        if !self.limited {
            return u32::MAX;
        }
        let detail = &self.details[lot.slot];
        let per_task = self
            .job
            .gres
            .iter()
            .zip(&detail.stocks)
            .filter_map(|(need, stock)| stock.total.checked_div(need.request.per_task));
        let otherwise = if self.job.cluster.release.balances_tasks_and_devices { detail.max_tasks } else { u32::MAX };
        per_task.min().map_or(otherwise, narrow).saturating_sub(lot.tasks)
    }
}

/// A whole-node job has all CPUs anyway, but its tasks must fit and its devices follow them.
pub(super) fn deal_on_whole_nodes(job: &Job<'_>, lots: &mut [Lot]) -> Result<(), Stage> {
    let room = |lot: &Lot| (lot.offered / job.size.cpus_per_task).max(1);
    let mut left = task_count(job, lots).saturating_sub(lots.len() as u32);
    lots.iter_mut().for_each(|lot| lot.tasks = 1);
    while left > 0 {
        let open = lots.iter().filter(|lot| lot.tasks < room(lot)).count() as u32;
        if open == 0 {
            return if job.cluster.release.unplaced_tasks_fail { Err(Stage::Tasks) } else { Ok(()) };
        }
        let turns = (left / open).max(1);
        for lot in lots.iter_mut() {
            let tasks = turns.min(room(lot) - lot.tasks).min(left);
            lot.tasks += tasks;
            left -= tasks;
        }
    }
    Ok(())
}
