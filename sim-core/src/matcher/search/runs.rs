//! The default choice: the best-fitting runs of adjacent nodes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::{SmallVec, smallvec};

use super::{Failure, Remedy, Search, State};

/// With fewer runs, comparing all of them for each choice is as quick as ordering them.
const MANY_RUNS: usize = 16;

/// Adjacent candidates of one rank.
#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    /// Its candidates, from the first that is not required.
    start: usize,
    end: usize,
    /// Not counting required nodes; zero once the run is used up.
    nodes: u32,
    cpus: i64,
    devices: SmallVec<[u64; 1]>,
    rank: u64,
    first_required: Option<usize>,
}

impl Search<'_> {
    pub(super) fn in_runs(&mut self) -> Result<(), Failure> {
        let stuck = Failure::plain(Remedy::None);
        if self.take_required(stuck, stuck)? {
            return Ok(());
        }
        for index in 0..self.work.candidates.len() {
            if self.work.candidates[index].is_open() && self.quote(index) == 0 {
                self.work.candidates[index].state = State::Passed;
            }
        }
        self.take_runs()
    }

    /// select/linear takes runs too, unless nodes differ so much that it needs the largest.
    pub(super) fn whole_nodes(&mut self) -> Result<(), Failure> {
        self.reopen();
        for index in 0..self.work.candidates.len() {
            let candidate = &mut self.work.candidates[index];
            candidate.quote = candidate.cpus;
            if candidate.required && self.left.room > 0 {
                self.book(index, self.work.candidates[index].cpus);
            }
        }
        let sizes = self.work.candidates.iter().map(|candidate| i64::from(candidate.cpus));
        let (smallest, largest) = (sizes.clone().min().unwrap_or(0), sizes.max().unwrap_or(0));
        if smallest == largest || self.left.cpus <= smallest * self.left.wanted {
            return self.take_runs();
        }
        let mut order: Vec<usize> =
            (0..self.work.candidates.len()).filter(|&index| self.work.candidates[index].is_open()).collect();
        order.sort_by_key(|&index| self.work.candidates[index].cpus);
        self.take_each(order.into_iter().rev());
        self.conclude(Failure::plain(Remedy::None))
    }

    fn take_runs(&mut self) -> Result<(), Failure> {
        let mut runs = std::mem::take(&mut self.work.runs);
        self.find_runs(&mut runs);
        while self.left.room > 0
            && !self.is_satisfied()
            && let Some(best) = self.best_run(&runs)
        {
            self.take_run(&runs[best]);
            runs.remove(best);
            if runs.len() >= MANY_RUNS && !self.is_satisfied() {
                self.take_runs_that_fall_short(&mut runs);
            }
        }
        self.work.runs = runs;
        if self.left.covers_amounts(self.job) && self.enough_nodes(0) {
            Ok(())
        } else {
            Err(Failure::plain(Remedy::DropSmallest))
        }
    }

    /// While even the largest run of the lowest rank has too few CPUs, that one is the best, and no others need comparing.
    fn take_runs_that_fall_short(&mut self, runs: &mut Vec<Run>) {
        if self.job.demand.nodes.contiguous || self.job.demand.nodes.required.is_some() {
            return;
        }
        let key = |(position, run): (usize, &Run)| (Reverse(run.rank), run.cpus, Reverse(position));
        let mut largest: BinaryHeap<_> = runs.iter().enumerate().map(key).collect();
        while self.left.room > 0
            && let Some((_, _, Reverse(position))) = largest.pop().filter(|&(_, cpus, _)| cpus < self.left.cpus)
        {
            self.take_run(&runs[position]);
            runs[position].nodes = 0;
        }
        runs.retain(|run| run.nodes > 0);
    }

    fn find_runs(&self, runs: &mut Vec<Run>) {
        runs.clear();
        let counted = self.counted_devices();
        let fresh = |rank| Run {
            devices: if counted == 0 { SmallVec::new() } else { smallvec![0; counted] },
            rank,
            ..Run::default()
        };
        // A required node does not set the rank of its run. After a change of rank, that loses it to the next node.
        const ANY_RANK: u64 = u64::MAX;
        let (mut run, mut next_node) = (fresh(ANY_RANK), 0);
        for (index, candidate) in self.work.candidates.iter().enumerate() {
            if !candidate.is_open() && !candidate.is_taken() {
                continue;
            }
            let gap = candidate.node.0 != next_node;
            if gap || (run.rank != candidate.rank && run.rank != ANY_RANK && !self.job.demand.nodes.contiguous) {
                let ended = std::mem::replace(&mut run, fresh(if gap { ANY_RANK } else { 0 }));
                runs.extend((ended.nodes > 0).then_some(ended));
            }
            next_node = candidate.node.0 + candidate.count();
            if run.nodes == 0 {
                run.start = index;
            }
            run.end = index + 1;
            if candidate.is_taken() {
                run.first_required.get_or_insert(index);
                continue;
            }
            run.nodes += candidate.count();
            run.cpus += i64::from(candidate.quote) * i64::from(candidate.count());
            run.rank = candidate.rank;
            run.devices.iter_mut().enumerate().for_each(|(request, sum)| *sum += self.stock(index, request));
        }
        runs.extend((run.nodes > 0).then_some(run));
    }

    fn best_run(&self, runs: &[Run]) -> Option<usize> {
        let nodes = &self.job.demand.nodes;
        let anchored = nodes.contiguous && nodes.required.is_some();
        if anchored && runs.iter().filter(|run| run.first_required.is_some()).count() > 1 {
            return None;
        }
        let mut best: Option<(usize, bool)> = None;
        for (position, run) in runs.iter().enumerate().filter(|(_, run)| !anchored || run.first_required.is_some()) {
            let suffices = run.cpus >= self.left.cpus
                && self.enough_nodes(run.nodes)
                && self.left.has_devices_with(self.job, |request| run.devices[request]);
            let better = best.is_none_or(|(best, best_suffices)| {
                let best = &runs[best];
                let fits_better = if suffices { !best_suffices || run.cpus < best.cpus } else { run.cpus > best.cpus };
                (best.first_required.is_none() && run.first_required.is_some())
                    || run.rank < best.rank
                    || (run.rank == best.rank && fits_better)
                    || (nodes.contiguous && suffices && !best_suffices)
            });
            if better {
                best = Some((position, suffices));
            }
        }
        best.filter(|&(_, suffices)| suffices || !nodes.contiguous).map(|(position, _)| position)
    }

    fn take_run(&mut self, run: &Run) {
        if let Some(required) = run.first_required {
            return self.take_each((required..run.end).chain((run.start..required).rev()));
        } else if self.job.cluster.selection.linear {
            return self.take_each(run.start..run.end);
        }
        let covers = |&index: &usize| {
            let candidate = &self.work.candidates[index];
            candidate.is_open()
                && i64::from(candidate.quote) >= self.left.cpus
                && self.left.has_devices_with(self.job, |request| self.stock(index, request))
        };
        let smallest = || (run.start..run.end).filter(covers).min_by_key(|&index| self.work.candidates[index].quote);
        let range =
            (self.left.wanted <= 1).then(smallest).flatten().map_or(run.start..run.end, |index| index..index + 1);
        for index in range {
            if self.left.room <= 0 || self.is_satisfied() {
                return;
            }
            let candidate = &self.work.candidates[index];
            // The last permitted node must bring all that is missing.
            if candidate.is_open() && (self.left.room > 1 || i64::from(candidate.quote) >= self.left.cpus) {
                self.take(index, candidate.quote);
            }
        }
    }

    /// Takes open candidates at their quotes until the job is satisfied or has all the nodes that it may.
    pub(super) fn take_each(&mut self, indexes: impl Iterator<Item = usize>) {
        for index in indexes {
            if self.left.room <= 0 || self.is_satisfied() {
                return;
            }
            let candidate = &self.work.candidates[index];
            if candidate.is_open() && candidate.quote > 0 {
                self.take(index, candidate.quote);
            }
        }
    }
}
