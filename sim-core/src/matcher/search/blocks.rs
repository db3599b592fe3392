//! Choosing nodes within one block of the smallest size that holds the job or its segment.

use super::budget::Budget;
use super::{Candidate, Failure, Remedy, Search, State};
use crate::matcher::network::Blocks;
use crate::reason::TopologyProblem as Problem;

/// How base blocks are grouped for a job of some size.
struct Grouping<'a> {
    blocks: &'a Blocks,
    /// Base blocks in the block that must hold the job.
    per_block: usize,
    /// Base blocks in one of the next smaller size, a part.
    per_part: usize,
    /// The most parts that the job may span.
    max_parts: i64,
}

impl<'a> Grouping<'a> {
    fn new(blocks: &'a Blocks, nodes: u32) -> Self {
        let level = nodes.div_ceil(blocks.base_size).next_power_of_two().ilog2();
        let per_block = blocks.levels.iter().find(|&&next| next >= level).map_or(blocks.count, |level| 1 << level);
        let per_part = 1usize << blocks.levels.iter().rfind(|&&next| next < level).unwrap_or(&0);
        Self { blocks, per_block, per_part, max_parts: nodes.div_ceil(per_part as u32 * blocks.base_size).into() }
    }

    fn base(&self, candidate: &Candidate) -> Option<usize> {
        self.blocks.block_of[candidate.node].map(|base| base as usize)
    }

    /// Whether the job needs fewer parts than its block has.
    fn parts_matter(&self) -> bool {
        self.per_block as i64 != self.per_part as i64 * self.max_parts
    }

    /// The candidates that `counts` picks, on each base block.
    fn count(&self, candidates: &[Candidate], counts: impl Fn(&Candidate) -> bool) -> Vec<i64> {
        let mut nodes = vec![0; self.blocks.count];
        candidates
            .iter()
            .filter(|candidate| counts(candidate))
            .filter_map(|candidate| self.base(candidate))
            .for_each(|base| nodes[base] += 1);
        nodes
    }

    fn parts(&self, bases: &[i64]) -> Vec<i64> {
        bases.chunks(self.per_part).map(|part| part.iter().sum()).collect()
    }
}

impl Search<'_> {
    pub(super) fn within_blocks(&mut self, blocks: &Blocks) -> Result<(), Failure> {
        let (job, wanted) = (self.job, self.wanted_nodes);
        let nodes = self.min_nodes.min(wanted);
        let Some(segment) = job.demand.nodes.segment.filter(|&size| size > 0 && size <= nodes) else {
            self.left = Budget::new(job, self.min_nodes, nodes, self.max_nodes);
            return self.within_one_block(
                &Grouping::new(blocks, nodes),
                Problem::NoUnit,
                job.demand.nodes.required.is_some(),
            );
        };
        let required = job.demand.nodes.required.as_ref().map(|required| required.len() as u32);
        let segments = nodes / segment;
        if !nodes.is_multiple_of(segment) || required.is_some_and(|required| segments > 1 && required < nodes) {
            return Err(Failure::CONTRADICTS_TOPOLOGY);
        }
        let (grouping, mut done) = (Grouping::new(blocks, segment), Vec::new());
        let problem = if segments > 1 { Problem::NoUnitForSegment } else { Problem::NoUnit };
        let outcome = (0..segments).try_for_each(|_| {
            let taken = std::mem::take(&mut self.left.taken);
            self.reopen();
            for (index, candidate) in
                self.work.candidates.iter_mut().enumerate().filter(|(_, candidate)| candidate.is_open())
            {
                if done.contains(&index) || (segments > 1 && required.is_some() && !candidate.required) {
                    candidate.state = State::Passed;
                }
            }
            self.left = Budget::new(job, self.min_nodes / segments, segment, self.max_nodes / segments);
            (self.left.cpus, self.left.allowance, self.left.taken) =
                (self.left.cpus / i64::from(segments), u32::MAX.into(), taken);
            self.wanted_nodes = wanted / segments;
            let outcome = self.within_one_block(&grouping, problem, segments == 1 && required.is_some());
            done.extend((0..self.work.candidates.len()).filter(|&index| self.work.candidates[index].is_taken()));
            outcome
        });
        self.wanted_nodes = wanted;
        done.into_iter().for_each(|index| self.work.candidates[index].state = State::Taken);
        outcome
    }

    fn within_one_block(&mut self, grouping: &Grouping<'_>, no_block: Problem, anchored: bool) -> Result<(), Failure> {
        let too_many = |remedy| Failure::topology(Problem::TooManyNodes, remedy);
        let unusable = Failure::topology(Problem::RequiredNodesUnavailable, Remedy::None);
        let block = if anchored { self.block_of_required(grouping)? } else { self.best_block(grouping, no_block)? };
        let done = anchored && self.take_required(unusable, too_many(Remedy::None))?;
        if grouping.parts_matter() && self.parts_to_spare(grouping) < 0 {
            return Err(Failure::CONTRADICTS_TOPOLOGY);
        } else if done {
            return Ok(());
        }
        let intake =
            self.take_in(|candidate| grouping.base(candidate).is_some_and(|base| base / grouping.per_block == block));
        if !intake.suffices {
            return Err(Failure::topology(Problem::InsufficientResources, Remedy::DropSmallest));
        }
        self.take_each(intake.lighter.into_iter());
        if self.is_satisfied() {
            return Ok(());
        } else if self.left.room <= 0 {
            return Err(too_many(Remedy::DropSmallestTaken));
        } else if self.parts_to_spare(grouping) < 0 {
            return Err(Failure::topology(Problem::Weights, Remedy::DropSmallest));
        }
        self.take_base_blocks(grouping, block);
        self.conclude(Failure::topology(Problem::InsufficientResources, Remedy::DropSmallestTaken))
    }

    fn parts_to_spare(&self, grouping: &Grouping<'_>) -> i64 {
        let taken = grouping.parts(&grouping.count(&self.work.candidates, Candidate::is_taken));
        grouping.max_parts - taken.iter().filter(|&&nodes| nodes > 0).count() as i64
    }

    fn block_of_required(&self, grouping: &Grouping<'_>) -> Result<usize, Failure> {
        let required = self.work.candidates.iter().filter(|candidate| candidate.required);
        let mut blocks = required.map(|candidate| grouping.base(candidate).map(|base| base / grouping.per_block));
        let first = blocks.next().flatten();
        first
            .filter(|_| blocks.all(|block| block == first))
            .ok_or(Failure::topology(Problem::RequiredNodesApart, Remedy::None))
    }

    /// Of the blocks with room, the one with the lightest node, then the fewest nodes, then the last.
    fn best_block(&self, grouping: &Grouping<'_>, problem: Problem) -> Result<usize, Failure> {
        let bases = grouping.count(&self.work.candidates, Candidate::is_open);
        let mut tallies = vec![(u64::MAX, 0); grouping.blocks.count.div_ceil(grouping.per_block)];
        for candidate in self.work.candidates.iter().filter(|candidate| candidate.is_open()) {
            if let Some((lightest, cpus)) = grouping.base(candidate).map(|base| &mut tallies[base / grouping.per_block])
            {
                (*lightest, *cpus) = (candidate.rank.min(*lightest), *cpus + i64::from(candidate.cpus));
            }
        }
        let roomy = bases.chunks(grouping.per_block).zip(tallies).enumerate().filter_map(
            |(block, (bases, (lightest, cpus)))| {
                let mut parts = grouping.parts(bases);
                parts.sort_unstable();
                let within_reach: i64 = parts.iter().rev().take(grouping.max_parts as usize).sum();
                let fits = within_reach > 0 && self.enough_nodes(within_reach as u32) && cpus >= self.left.cpus;
                fits.then_some(((lightest, parts.iter().sum::<i64>()), block))
            },
        );
        roomy
            .rev()
            .min_by_key(|&(order, _)| order)
            .map(|(_, block)| block)
            .ok_or(Failure::topology(problem, Remedy::None))
    }

    /// Fills up the base blocks that the job is already on, then adds those that fit best.
    fn take_base_blocks(&mut self, grouping: &Grouping<'_>, block: usize) {
        let mut members = vec![Vec::new(); grouping.blocks.count];
        for (index, candidate) in self.work.candidates.iter().enumerate().filter(|(_, candidate)| candidate.is_open()) {
            members[grouping.base(candidate).unwrap_or_default()].push(index);
        }
        let mut used: Vec<bool> =
            grouping.count(&self.work.candidates, Candidate::is_taken).iter().map(|&nodes| nodes > 0).collect();
        for base in (0..used.len()).filter(|&base| used[base]) {
            self.take_each(std::mem::take(&mut members[base]).into_iter());
        }
        let sizes: Vec<i64> = members.iter().map(|members| members.len() as i64).collect();
        let parts = grouping.parts(&sizes);
        let bases = block * grouping.per_block..grouping.blocks.count.min((block + 1) * grouping.per_block);
        while self.left.room > 0 && !self.is_satisfied() {
            let wanted = self.left.wanted;
            // The smallest that holds the rest of the job is best, and failing that the largest.
            let fit = |nodes: i64| if nodes >= wanted { (true, -nodes) } else { (false, nodes) };
            let in_used_part = |base: usize| {
                used.chunks(grouping.per_part).nth(base / grouping.per_part).is_some_and(|part| part.contains(&true))
            };
            let by_part = |base: usize| {
                grouping.parts_matter().then(|| (in_used_part(base), fit(parts[base / grouping.per_part])))
            };
            let Some(base) =
                bases.clone().filter(|&base| !used[base]).max_by_key(|&base| (by_part(base), fit(sizes[base])))
            else {
                return;
            };
            if grouping.parts_matter() && !in_used_part(base) && self.parts_to_spare(grouping) <= 0 {
                return;
            }
            used[base] = true;
            self.take_each(members[base].iter().copied());
            if self.left.wanted == wanted {
                return;
            }
        }
    }
}
