//! Backfill's table: which nodes are unclaimed in each slice of time.
//!
//! The slices' boundaries decide which start times are tried, so they are split and merged exactly as Slurm's are.

use crate::{NodeSet, Seconds, SimTime};

#[derive(Clone, Copy)]
struct Slice {
    end: SimTime,
    /// Where its words begin in [`Table::words`].
    row: usize,
}

#[derive(Default)]
pub(super) struct Table {
    begin: SimTime,
    resolution: Seconds,
    slices: Vec<Slice>,
    /// A row per slice ever made: the unclaimed nodes as bits, then the count of each free licence.
    words: Vec<u64>,
    node_words: usize,
    row_words: usize,
    /// Slices ever made; merging gives none back.
    pub size: usize,
}

/// What the table leaves a job that would run through a stretch of time.
pub(super) struct Opening {
    /// When to try again if this does not do.
    pub retry: Option<SimTime>,
    pub lacks_licences: bool,
    /// Where the first slice ends that the stretch touches, and where the first begins that it does not reach.
    pub first_end: SimTime,
    pub next_begin: Option<SimTime>,
}

impl Table {
    pub fn reset(
        &mut self,
        begin: SimTime,
        end: SimTime,
        resolution: Seconds,
        nodes: &NodeSet,
        licences: impl Iterator<Item = u64>,
    ) {
        (self.begin, self.resolution, self.size) = (begin, resolution, 1);
        self.slices.clear();
        self.slices.push(Slice { end, row: 0 });
        self.words.clear();
        self.words.extend(nodes.words().iter().copied().chain(licences));
        (self.node_words, self.row_words) = (nodes.words().len(), self.words.len());
    }

    pub fn end(&self) -> SimTime {
        self.slices[self.slices.len() - 1].end
    }

    fn begin_of(&self, position: usize) -> SimTime {
        position.checked_sub(1).map_or(self.begin, |before| self.slices[before].end)
    }

    fn row(&self, position: usize) -> &[u64] {
        &self.words[self.slices[position].row..][..self.row_words]
    }

    fn nodes(&self, position: usize) -> &[u64] {
        &self.words[self.slices[position].row..][..self.node_words]
    }

    fn has_licences(&self, position: usize, licences: &[(u32, u64)]) -> bool {
        let free = &self.row(position)[self.node_words..];
        licences.iter().all(|&(licence, count)| free.get(licence as usize).is_none_or(|&free| free >= count))
    }

    fn first_ending_after(&self, time: SimTime) -> usize {
        self.slices.partition_point(|slice| slice.end <= time)
    }

    /// Narrows `nodes`, which start as all that the job may use, to those unclaimed from `start` through `end`.
    ///
    /// A slice that begins exactly at `end` counts. The retry time is the first end of a slice after which a node is free
    /// that was claimed before; failing that, with `fallback`, the end of a later slice.
    pub fn opening(
        &self,
        base: &NodeSet,
        nodes: &mut NodeSet,
        start: SimTime,
        end: SimTime,
        licences: &[(u32, u64)],
        fallback: bool,
    ) -> Opening {
        let first = self.first_ending_after(start);
        let first_end = self.slices.get(first).map_or(SimTime::NEVER, |slice| slice.end);
        let mut opening = Opening { retry: None, lacks_licences: false, first_end, next_begin: None };
        let (base, left) = (base.words(), nodes.words_mut());
        for position in first..self.slices.len() {
            let (here, slice_end) = (self.nodes(position), self.slices[position].end);
            if opening.retry.is_none() && position + 1 < self.slices.len() {
                let next = self.nodes(position + 1);
                let gains = (0..base.len()).any(|word| base[word] & next[word] & !(left[word] & here[word]) != 0);
                opening.retry = gains.then_some(slice_end);
            }
            let begin = self.begin_of(position);
            if begin > end {
                opening.next_begin = Some(begin);
                if opening.retry.is_none() && fallback && position + 2 < self.slices.len() {
                    opening.retry = Some(self.slices[position + 1].end);
                }
                break;
            }
            left.iter_mut().zip(here).for_each(|(left, here)| *left &= here);
            if !self.has_licences(position, licences) {
                (opening.lacks_licences, opening.retry) = (true, Some(slice_end));
                break;
            }
        }
        opening
    }

    /// Drops the nodes that are claimed at any time from `start` through `end`.
    pub fn keep_unclaimed(&self, nodes: &mut NodeSet, start: SimTime, end: SimTime) {
        for position in
            (self.first_ending_after(start)..self.slices.len()).take_while(|&position| self.begin_of(position) <= end)
        {
            nodes.words_mut().iter_mut().zip(self.nodes(position)).for_each(|(left, here)| *left &= here);
        }
    }

    /// The begin of each slice within a stretch of time that lacks one of these nodes or licences.
    pub fn conflicts<'a>(
        &'a self,
        nodes: &'a NodeSet,
        licences: &'a [(u32, u64)],
        start: SimTime,
        end: SimTime,
    ) -> impl Iterator<Item = SimTime> + 'a {
        let within = (self.first_ending_after(start)..self.slices.len())
            .take_while(move |&position| self.begin_of(position) < end);
        let conflicts = move |&position: &usize| {
            nodes.words().iter().zip(self.nodes(position)).any(|(wanted, free)| wanted & !free != 0)
                || !self.has_licences(position, licences)
        };
        within.filter(conflicts).map(|position| self.begin_of(position))
    }

    /// Ends a slice early and gives the rest of its time to a copy.
    fn split(&mut self, position: usize, at: SimTime) {
        let Slice { end, row } = self.slices[position];
        self.slices.insert(position + 1, Slice { end, row: self.words.len() });
        self.words.extend_from_within(row..row + self.row_words);
        self.slices[position].end = at;
        self.size += 1;
    }

    pub fn claim(&mut self, nodes: &NodeSet, licences: &[(u32, u64)], start: SimTime, end: SimTime) {
        let start = start.max(self.begin);
        let end = end.max(start + self.resolution);
        let before = self.slices.partition_point(|slice| slice.end < start);
        if before == self.slices.len() {
            return;
        }
        if self.slices[before].end > start {
            self.split(before, start);
        }
        let mut last = before;
        while last + 1 < self.slices.len() && (last == before || self.slices[last].end < end) {
            last += 1;
            if self.slices[last].end > end {
                self.split(last, end);
            }
            let row = &mut self.words[self.slices[last].row..][..self.row_words];
            let (free_nodes, free_licences) = row.split_at_mut(self.node_words);
            free_nodes.iter_mut().zip(nodes.words()).for_each(|(free, claimed)| *free &= !claimed);
            for &(licence, count) in licences {
                free_licences.get_mut(licence as usize).into_iter().for_each(|free| *free = free.saturating_sub(count));
            }
        }
        let mut neighbours = before.saturating_sub(1)..(last + 1).min(self.slices.len() - 1);
        if let Some(first) = neighbours.find(|&position| self.row(position) == self.row(position + 1)) {
            self.slices[first].end = self.slices.remove(first + 1).end;
        }
    }
}
