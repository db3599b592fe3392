//! Choosing nodes under one switch of a tree, on as few and as near leaves as will do.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Failure, Remedy, Search, State};
use crate::matcher::network::{Tree, UNREACHABLE};
use crate::reason::TopologyProblem as Problem;

/// What lies beneath one switch.
#[derive(Clone, Copy)]
struct Tally {
    nodes: i64,
    cpus: i64,
    lightest: u64,
    /// Whether the job has nodes there that it did not get to choose.
    anchored: bool,
}

/// The candidates that a part of the network brings, rank by rank, until they suffice.
pub(super) struct Intake {
    /// Those of every rank but the last, which are all taken, in the cluster's order.
    pub lighter: Vec<usize>,
    /// Whether all of them together suffice.
    pub suffices: bool,
}

impl Search<'_> {
    /// With a limit on leaf switches, a job that may do with fewer nodes gives up one at a time.
    pub(super) fn within_switches(&mut self, tree: &Tree, limit: Option<u32>) -> Result<(), Failure> {
        let wanted = self.wanted_nodes;
        let outcome = loop {
            let outcome = self.beneath_one_switch(tree);
            if outcome.is_err() || limit.is_none_or(|limit| limit == 0 || self.leaves_in_use(tree) <= limit as usize) {
                break outcome;
            } else if self.wanted_nodes <= self.min_nodes {
                break Err(Failure::TOO_MANY_SWITCHES);
            }
            self.wanted_nodes -= 1;
            self.reopen();
        };
        self.wanted_nodes = wanted;
        outcome
    }

    fn leaves_in_use(&self, tree: &Tree) -> usize {
        let taken = self.work.candidates.iter().filter(|candidate| candidate.is_taken());
        let above = taken.flat_map(|candidate| tree.above(candidate.node));
        let mut leaves: Vec<usize> = above.filter(|&switch| tree.switches[switch].level == 0).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves.len()
    }

    fn beneath_one_switch(&mut self, tree: &Tree) -> Result<(), Failure> {
        let unusable = Failure::topology(Problem::RequiredNodesUnavailable, Remedy::None);
        let required = self.take_required(unusable, Failure::topology(Problem::TooManyNodes, Remedy::None));
        let mut tallies = self.tally(tree);
        if matches!(required, Err(Failure { problem: Some(Problem::RequiredNodesUnavailable), .. })) {
            return Err(unusable);
        }
        let top = &tree.switches[self.top_switch(tree, &tallies)?].nodes;
        if required? {
            return Ok(());
        }
        let intake = self.take_in(|candidate| top.contains(candidate.node));
        if !intake.suffices {
            let beneath = self.work.candidates.iter_mut().filter(|candidate| top.contains(candidate.node));
            beneath
                .filter(|candidate| candidate.state != State::Dropped)
                .for_each(|candidate| candidate.state = State::Taken);
            return Err(Failure::topology(Problem::InsufficientResources, Remedy::DropTaken));
        }
        self.take_each(intake.lighter.into_iter());

        let mut leaves = vec![0..0; tallies.len()];
        tallies.iter_mut().for_each(|tally| tally.nodes = 0);
        for (index, candidate) in self.work.candidates.iter().enumerate() {
            for switch in tree.above(candidate.node).filter(|_| candidate.is_open() || candidate.is_taken()) {
                let (tally, span) = (&mut tallies[switch], &mut leaves[switch]);
                *span = if tally.nodes == 0 { index } else { span.start }..index + 1;
                tally.nodes += i64::from(candidate.count());
                tally.anchored |= candidate.is_taken();
            }
        }
        self.take_leaves(tree, &mut tallies, &leaves);
        if !self.is_satisfied() && self.left.room <= 0 && self.job.cluster.release.tree_stops_at_max_nodes {
            return Err(Failure::topology(Problem::TooManyNodes, Remedy::DropSmallestTaken));
        }
        self.conclude(Failure::topology(Problem::InsufficientResources, Remedy::DropSmallestTaken))
    }

    fn tally(&self, tree: &Tree) -> Vec<Tally> {
        let mut tallies = vec![Tally { nodes: 0, cpus: 0, lightest: u64::MAX, anchored: false }; tree.switches.len()];
        for candidate in self.work.candidates.iter().filter(|candidate| candidate.state != State::Dropped) {
            for switch in tree.above(candidate.node) {
                let tally = &mut tallies[switch];
                tally.nodes += i64::from(candidate.count());
                tally.cpus += i64::from(candidate.cpus) * i64::from(candidate.count());
                tally.lightest = tally.lightest.min(candidate.rank);
                tally.anchored |= candidate.required;
            }
        }
        tallies
    }

    /// The highest switch over the required nodes, or else the last high and light one with enough beneath it.
    fn top_switch(&self, tree: &Tree, tallies: &[Tally]) -> Result<usize, Failure> {
        let level = |switch: usize| tree.switches[switch].level;
        let switches = 0..tallies.len();
        if let Some(required) = &self.job.demand.nodes.required {
            let top = switches.filter(|&switch| tallies[switch].anchored).rev().max_by_key(|&switch| level(switch));
            return top
                .filter(|&top| required.is_subset(&tree.switches[top].nodes))
                .ok_or(Failure::CONTRADICTS_TOPOLOGY);
        }
        let large_enough = switches.filter(|&switch| {
            let tally = &tallies[switch];
            tally.nodes > 0 && self.enough_nodes(tally.nodes as u32) && tally.cpus >= self.left.cpus
        });
        let displaces =
            |next: usize, top: usize| level(next) >= level(top) && tallies[next].lightest <= tallies[top].lightest;
        let top = large_enough.reduce(|top, next| if displaces(next, top) { next } else { top });
        top.ok_or(Failure::topology(Problem::InsufficientResources, Remedy::None))
    }

    /// Quotes the candidates of one part of the network, a rank at a time, until the job could have all that it
    /// wants. All other candidates are passed over.
    pub(super) fn take_in(&mut self, inside: impl Fn(&super::Candidate) -> bool) -> Intake {
        let order = self.ranked(|_, index| index as i64);
        let mut intake = Intake { lighter: Vec::new(), suffices: false };
        let (mut nodes, mut cpus, mut devices) = (0, 0, vec![0; self.counted_devices()]);
        let (mut rank, mut complete) = (None, false);
        for (position, &index) in order.iter().enumerate() {
            let candidate = self.work.candidates[index];
            if !complete && rank.replace(candidate.rank).is_some_and(|last| last != candidate.rank) {
                complete = i64::from(nodes) >= self.left.wanted && self.could_cover(cpus, &devices);
                if !complete {
                    intake.lighter = order[..position]
                        .iter()
                        .copied()
                        .filter(|&index| self.work.candidates[index].is_open())
                        .collect();
                }
            }
            if complete || !inside(&candidate) || self.quote(index) == 0 {
                self.work.candidates[index].state = State::Passed;
                continue;
            }
            nodes += candidate.count();
            cpus += i64::from(self.work.candidates[index].quote) * i64::from(candidate.count());
            devices.iter_mut().enumerate().for_each(|(request, sum)| *sum += self.stock(index, request));
        }
        self.work.order = order;
        intake.lighter.sort_unstable();
        intake.suffices = self.enough_nodes(nodes) && self.could_cover(cpus, &devices);
        intake
    }

    fn could_cover(&self, cpus: i64, devices: &[u64]) -> bool {
        cpus >= self.left.cpus && self.left.has_devices_with(self.job, |request| devices[request])
    }

    /// Fills up the leaves that the job is already on, then adds the nearest that fits best.
    fn take_leaves(&mut self, tree: &Tree, tallies: &mut [Tally], leaves: &[Range<usize>]) {
        let mut distances = vec![0u32; tallies.len()];
        let approach = |distances: &mut Vec<u32>, switch: usize| {
            distances
                .iter_mut()
                .zip(&tree.switches[switch].hops)
                .for_each(|(sum, &hops)| *sum = sum.saturating_add(hops));
        };
        let wanted = self.left.wanted;
        for switch in 0..tallies.len() {
            if tallies[switch].anchored {
                approach(&mut distances, switch);
                if tree.switches[switch].level == 0 {
                    self.take_beneath(tree, switch, leaves[switch].clone());
                    // Slurm's count of the nodes taken runs on from leaf to leaf.
                    deduct(tree, tallies, switch, wanted - self.left.wanted);
                }
            }
        }
        while self.left.room > 0
            && !self.is_satisfied()
            && let Some(leaf) = self.next_leaf(tree, tallies, &distances)
        {
            let wanted = self.left.wanted;
            approach(&mut distances, leaf);
            self.take_beneath(tree, leaf, leaves[leaf].clone());
            deduct(tree, tallies, leaf, tallies[leaf].nodes);
            if self.left.wanted == wanted {
                return;
            }
        }
    }

    /// Takes those of a span of candidates that are on a leaf.
    fn take_beneath(&mut self, tree: &Tree, leaf: usize, span: Range<usize>) {
        for index in span {
            if tree.switches[leaf].nodes.contains(self.work.candidates[index].node) {
                self.take_each(std::iter::once(index));
            }
        }
    }

    fn next_leaf(&self, tree: &Tree, tallies: &[Tally], distances: &[u32]) -> Option<usize> {
        let open = |&leaf: &usize| {
            tree.switches[leaf].level == 0
                && !tallies[leaf].anchored
                && tallies[leaf].nodes > 0
                && distances[leaf] != UNREACHABLE
        };
        (0..tallies.len()).filter(open).reduce(|best, leaf| {
            let (better, fits) = self.compare_switches(tree, tallies, leaf, best);
            let displaces = match distances[leaf].cmp(&distances[best]) {
                Ordering::Less => fits,
                Ordering::Equal => better,
                Ordering::Greater => false,
            };
            if displaces { leaf } else { best }
        })
    }

    /// Whether `ours` is the better switch, and whether it or the ancestor that decided holds the rest of the job.
    fn compare_switches(&self, tree: &Tree, tallies: &[Tally], mut ours: usize, mut theirs: usize) -> (bool, bool) {
        let fits = |switch: usize| tallies[switch].nodes >= self.left.wanted && tallies[switch].cpus >= self.left.cpus;
        loop {
            let by_size = tallies[ours].nodes.cmp(&tallies[theirs].nodes);
            let lower = tree.switches[ours].level < tree.switches[theirs].level;
            match (fits(ours), fits(theirs), tree.switches[ours].parent.zip(tree.switches[theirs].parent)) {
                (true, true, _) => return (by_size.is_lt() || (by_size.is_eq() && lower), true),
                (false, false, Some(parents)) if parents.0 != parents.1 => (ours, theirs) = parents,
                (false, false, _) => return (by_size.is_gt() || (by_size.is_eq() && lower), false),
                (ours_fits, ..) => return (ours_fits, ours_fits),
            }
        }
    }
}

/// Takes nodes off the counts of a switch and those above it.
fn deduct(tree: &Tree, tallies: &mut [Tally], switch: usize, nodes: i64) {
    for above in std::iter::successors(Some(switch), |&below| tree.switches[below].parent).take(tallies.len()) {
        tallies[above].nodes = (tallies[above].nodes - nodes).max(0);
    }
}
