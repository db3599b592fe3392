//! The passes of a search: strict, relaxed, and then with fewer and fewer small nodes.

use super::budget::Budget;
use super::{Failure, Remedy, Search, State};
use crate::matcher::job::Mode;
use crate::matcher::network::Network;

impl Search<'_> {
    pub(super) fn choose(&mut self) -> Result<(), Failure> {
        let flat = matches!(self.job.cluster.network, Network::Flat);
        if flat && self.is_hopeless() {
            return Err(Failure::plain(Remedy::None));
        }
        match self.pass() {
            Err(failure) if failure.remedy != Remedy::Hopeless => self.strict = false,
            outcome => return outcome,
        }
        self.max_nodes = self.job.size.max_nodes;
        if self.job.cluster.release.retries_drop_one_node { self.retry_one_by_one() } else { self.retry_by_size() }
    }

    /// Whether even the largest offers that the job may take together fall short, so that no retry can help.
    fn is_hopeless(&mut self) -> bool {
        let (job, room) = (self.job, self.job.size.max_nodes as usize);
        let floor = job.size.min_cpus_per_node.max(job.terms.gpu_cpus_per_node);
        // A spread job may overdraw each offer by part of a task.
        let slack = if job.demand.nodes.spread { job.size.cpus_per_task - 1 } else { 0 };
        let (mut count, mut cpus, mut largest) = (0, 0u64, 0u64);
        for candidate in self.work.candidates.iter().filter(|candidate| candidate.state != State::Dropped) {
            let most = u64::from(
                if job.gres.is_empty() { candidate.cpus } else { candidate.offer.free_cpus }.max(floor) + slack,
            );
            (count, cpus, largest) = (count + 1, cpus + most, largest.max(most));
        }
        let lacks_devices = |request: usize| {
            let stocks = self.work.details[..self.work.candidates.len()].iter().map(|detail| &detail.stocks[request]);
            let totals = stocks.map(|stock| stock.total.max(stock.first_total).max(job.gres[request].request.per_node));
            totals.clone().sum::<u64>().min(totals.max().unwrap_or(0).saturating_mul(room as u64))
                < job.gres[request].request.per_job
        };
        count < self.min_nodes
            || cpus.min(largest.saturating_mul(room as u64)) < job.size.min_cpus.into()
            || (0..job.gres.len()).any(lacks_devices)
    }

    /// After each failure the smallest node goes, or those that the topology blames.
    fn retry_one_by_one(&mut self) -> Result<(), Failure> {
        let Err(first) = self.pass() else { return Ok(()) };
        let mut failure = first;
        let with_gpus = self.job.gres.iter().any(|need| need.is_gpu);
        loop {
            let candidates = &mut self.work.candidates;
            let remaining = candidates.iter().filter(|candidate| candidate.state != State::Dropped).count();
            if matches!(failure.remedy, Remedy::Hopeless | Remedy::None) || remaining <= self.min_nodes as usize {
                return Err(first);
            }
            let blamed = candidates.iter_mut().filter(|candidate| match failure.remedy {
                Remedy::DropSmallest => candidate.state != State::Dropped,
                _ => candidate.is_taken(),
            });
            let size = |offer: &super::Offer| offer.cpus * if with_gpus { offer.gpus } else { 1 };
            let dropped = if failure.remedy == Remedy::DropTaken {
                blamed.map(|candidate| candidate.state = State::Dropped).count() > 0
            } else {
                let smallest =
                    blamed.filter(|candidate| !candidate.required).min_by_key(|candidate| size(&candidate.offer));
                smallest.map(|candidate| candidate.state = State::Dropped).is_some()
            };
            if !dropped || self.is_hopeless() {
                return Err(first);
            }
            let Err(next) = self.pass() else { return Ok(()) };
            failure = next;
        }
    }

    /// Earlier releases drop every node up to a size, which grows from pass to pass.
    fn retry_by_size(&mut self) -> Result<(), Failure> {
        let size = |candidate: &super::Candidate| candidate.cpus + candidate.offer.gpus;
        let largest = self.work.candidates.iter().map(size).max().unwrap_or(0);
        let (mut remaining, least) = (self.work.candidates.len(), self.min_nodes as usize);
        let (mut bound, mut outcome) = (1, Err(Failure::plain(Remedy::None)));
        if remaining <= least {
            return self.pass();
        }
        while bound < largest && remaining > least && outcome.is_err() {
            let small = self.work.candidates.iter_mut().filter(|candidate| {
                candidate.state != State::Dropped && !candidate.required && (1..=bound).contains(&size(candidate))
            });
            let dropped = small.take(remaining - least).map(|candidate| candidate.state = State::Dropped).count();
            remaining -= dropped;
            if dropped > 0 && self.is_hopeless() {
                break;
            } else if dropped > 0 || bound == 1 {
                outcome = self.pass();
            }
            // A pass may cut more offers down to this size.
            bound += u32::from(dropped == 0);
        }
        outcome
    }

    /// Puts every candidate that is not dropped back in play, with a fresh budget.
    pub(super) fn reopen(&mut self) {
        for candidate in self.work.candidates.iter_mut().filter(|candidate| candidate.state != State::Dropped) {
            candidate.state = State::Open;
        }
        self.left = Budget::new(self.job, self.min_nodes, self.wanted_nodes, self.max_nodes);
    }

    fn packs_at_end(&self) -> bool {
        self.job.cluster.selection.pack_serial_at_end && self.job.size.min_cpus == 1 && self.wanted_nodes == 1
    }

    /// Whether no setting or option calls for another strategy than runs of adjacent nodes or leaves of a tree.
    pub(super) fn takes_neighbours(&self) -> bool {
        let demand = self.job.demand;
        let in_one_go = match self.job.cluster.network {
            Network::Flat => true,
            Network::Tree(_) => demand.nodes.max_switches.is_none(),
            Network::Blocks(_) => false,
        };
        in_one_go
            && !(demand.nodes.spread || demand.rules.least_loaded || self.packs_at_end())
            && self.attempt.prefer_busy.is_none()
    }

    /// One try with the strategy that applies.
    pub(super) fn pass(&mut self) -> Result<(), Failure> {
        let (job, nodes) = (self.job, &self.job.demand.nodes);
        if !job.gres.is_empty() && !self.strict {
            let details = &mut self.work.details[..self.work.candidates.len()];
            details.iter_mut().for_each(|detail| detail.held.clone_from(&detail.offered));
        }
        self.reopen();
        let in_play = self.work.candidates.iter().filter(|candidate| candidate.is_open());
        if in_play.clone().count() < self.min_nodes as usize {
            return Err(Failure::plain(Remedy::None));
        }
        if let Network::Blocks(blocks) = &job.cluster.network
            && in_play.into_iter().any(|candidate| blocks.block_of[candidate.node].is_some())
        {
            return self.within_blocks(blocks);
        }
        match (&job.cluster.network, self.attempt.prefer_busy.filter(|_| !nodes.contiguous)) {
            _ if nodes.spread && job.cluster.release.spread_balances_cpus => self.spread(),
            _ if nodes.spread => self.in_order(|_, index| index as i64),
            (_, Some(busy)) => self.in_order(|node, index| i64::from(!busy.contains(node)) << 32 | index as i64),
            _ if job.demand.rules.least_loaded => self.least_loaded(),
            _ if self.packs_at_end() => self.in_order(|_, index| -(index as i64)),
            (Network::Tree(tree), _) if !nodes.contiguous && (!tree.optional || nodes.max_switches.is_some()) => {
                let limit =
                    nodes.max_switches.filter(|_| !self.attempt.switches_waived && job.terms.mode != Mode::Test);
                self.within_switches(tree, limit)
            }
            _ => self.in_runs(),
        }
    }
}
