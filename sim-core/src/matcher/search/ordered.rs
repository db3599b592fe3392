//! Choices that go through the nodes rank by rank: in a fixed order, least loaded first, or spread out.

use super::{Candidate, Failure, Remedy, Search, State};
use crate::NodeId;
use crate::matcher::job::Mode;

const STUCK: Failure = Failure::plain(Remedy::None);
const SHORT: Failure = Failure::plain(Remedy::DropSmallest);

impl Search<'_> {
    /// These choices never give a job more nodes than tasks.
    fn limit_to_tasks(&mut self) {
        self.max_nodes = self.max_nodes.min(self.job.size.tasks.unwrap_or(u32::MAX));
        self.reopen();
    }

    /// The open candidates by rank, then by `key`.
    pub(super) fn ranked(&mut self, key: impl Fn(NodeId, usize) -> i64) -> Vec<usize> {
        let (mut order, candidates) = (std::mem::take(&mut self.work.order), &self.work.candidates);
        order.clear();
        order.extend((0..candidates.len()).filter(|&index| candidates[index].is_open()));
        order.sort_unstable_by_key(|&index| (candidates[index].rank, key(candidates[index].node, index)));
        order
    }

    /// Takes nodes by rank, then by `key`.
    pub(super) fn in_order(&mut self, key: impl Fn(NodeId, usize) -> i64) -> Result<(), Failure> {
        self.limit_to_tasks();
        if self.take_required(STUCK, STUCK)? {
            return Ok(());
        }
        let order = self.ranked(key);
        let (mut last_rank, mut finished_sweep) = (None, None);
        for &index in &order {
            let Candidate { node, rank, cpus, .. } = self.work.candidates[index];
            // Slurm's sweep of a rank's idle nodes takes more even when its busy nodes were enough.
            let idle = self.job.terms.mode == Mode::Estimate
                && self.attempt.prefer_busy.is_some_and(|busy| !busy.contains(node));
            if last_rank.is_some_and(|last| last != rank) {
                break;
            } else if finished_sweep != Some(idle) && cpus > 0 {
                let quote = self.quote(index);
                if self.take(index, quote) && (self.is_satisfied() || self.left.room == 0) {
                    (last_rank, finished_sweep) = (Some(rank), Some(idle));
                }
            }
        }
        self.work.order = order;
        self.conclude(SHORT)
    }

    /// Within each rank, takes the emptiest node again and again.
    pub(super) fn least_loaded(&mut self) -> Result<(), Failure> {
        self.limit_to_tasks();
        if self.take_required(STUCK, STUCK)? {
            return Ok(());
        }
        let order = self.ranked(|_, index| index as i64);
        let mut rest = order.as_slice();
        while let Some(&first) = rest.first() {
            let rank = self.work.candidates[first].rank;
            let peers;
            (peers, rest) = rest.split_at(rest.partition_point(|&index| self.work.candidates[index].rank == rank));
            let mut last_free = None;
            while self.left.room > 0
                && !self.is_satisfied()
                && let Some((index, quote)) = self.emptiest(peers, last_free)
            {
                if self.take_emptiest(index, quote) {
                    last_free = Some(self.work.candidates[index].offer.free_cpus);
                } else {
                    self.work.candidates[index].state = State::Passed;
                }
            }
        }
        self.work.order = order;
        self.conclude(SHORT)
    }

    /// The emptiest open node and the quote to take it at. The scan stops at a new best as empty as the last pick.
    fn emptiest(&mut self, peers: &[usize], last_free: Option<u32>) -> Option<(usize, u32)> {
        let (cluster, trims) = (self.job.cluster, self.job.cluster.release.least_loaded_scan_trims_offers);
        let (mut best, mut last_quote): (Option<(usize, u32, u64, u64)>, u32) = (None, 0);
        for &index in peers {
            let candidate = self.work.candidates[index];
            if !candidate.is_open() || candidate.cpus == 0 {
                continue;
            }
            last_quote = self.quote(index);
            if trims {
                last_quote = self.trim_quote(index, last_quote);
            }
            let free = u64::from(candidate.offer.free_cpus);
            let size = if cluster.release.least_loaded_by_share {
                cluster.class_of(candidate.node).node.cpus.into()
            } else {
                1
            };
            if last_quote > 0 && best.is_none_or(|(_, _, best_free, best_size)| best_free * size < free * best_size) {
                best = Some((index, last_quote, free, size));
                if last_free == Some(candidate.offer.free_cpus) {
                    break;
                }
            }
        }
        // Releases that do not trim as they scan take the node at the quote of the last one that they looked at.
        best.map(|(index, quote, ..)| (index, if trims { quote } else { last_quote }))
    }

    fn take_emptiest(&mut self, index: usize, quote: u32) -> bool {
        if !self.job.cluster.release.least_loaded_scan_trims_offers {
            return self.take(index, quote);
        }
        let cpus = if self.job.gres.is_empty() { quote } else { self.claim_devices(index, quote) };
        self.book(index, cpus)
    }

    /// `--spread-job`: a task on each of as many nodes as are wanted, then the rest in turn.
    pub(super) fn spread(&mut self) -> Result<(), Failure> {
        self.limit_to_tasks();
        let (fresh, each) = (self.left.clone(), self.job.size.cpus_per_task);
        let mut planned = vec![0; self.work.candidates.len()];
        for (index, planned) in planned.iter_mut().enumerate() {
            if self.work.candidates[index].is_open() && self.quote(index) > 0 && self.work.candidates[index].required {
                if self.left.room <= 0 {
                    return Err(STUCK);
                }
                *planned = each;
                self.book(index, each);
            }
        }
        let mut order = self.ranked(|_, index| index as i64);
        order.retain(|&index| self.work.candidates[index].quote > 0);
        self.plan_spread(&order, &mut planned);
        self.work.order = order;

        self.left = fresh;
        for (index, &cpus) in planned.iter().enumerate().filter(|&(_, &cpus)| cpus > 0) {
            self.work.candidates[index].state = State::Open;
            self.take(index, cpus.max(self.job.size.min_cpus_per_node));
        }
        self.conclude(SHORT)
    }

    /// Every rank gives at least one node in each round, even once the job has all that it may have.
    fn plan_spread(&mut self, order: &[usize], planned: &mut [u32]) {
        let each = self.job.size.cpus_per_task;
        loop {
            let (before, mut finished_rank) = (self.left.room, None);
            for &index in order.iter().filter(|_| before != 0) {
                let rank = Some(self.work.candidates[index].rank);
                if planned[index] == 0 && rank != finished_rank {
                    planned[index] = each;
                    self.book(index, each);
                    finished_rank = rank.filter(|_| self.left.room == 0 || self.left.wanted <= 0);
                }
            }
            while self.left.cpus > 0 && self.deal_round(planned) {}
            if self.left.room == before || self.left.covers_amounts(self.job) {
                return;
            }
        }
    }

    /// Gives one more task to each chosen node with room, and says whether any had room.
    fn deal_round(&mut self, planned: &mut [u32]) -> bool {
        let (each, before) = (self.job.size.cpus_per_task, self.left.cpus);
        for (cpus, candidate) in planned.iter_mut().zip(&self.work.candidates) {
            if self.left.cpus > 0 && (1..candidate.quote).contains(cpus) {
                *cpus += each;
                self.left.cpus -= i64::from(each);
            }
        }
        self.left.cpus < before
    }
}
