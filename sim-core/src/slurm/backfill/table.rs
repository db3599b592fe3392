//! Backfill's table: which nodes are unclaimed in each slice of time.
//!
//! The slices' boundaries decide which start times are tried, so they are split and merged exactly as Slurm's are.

use std::ops::Range;

use crate::node_set::{Footprint, bits};
use crate::{NodeSet, Seconds, SimTime};

#[derive(Clone, Copy)]
struct Slice {
    begin: SimTime,
    end: SimTime,
    /// Where its words begin in [`Table::words`].
    row: usize,
    /// A bit for each band of words in which it may lack nodes that the slice before it has, and may have more.
    losses: u64,
    gains: u64,
}

#[derive(Default)]
pub(super) struct Table {
    resolution: Seconds,
    slices: Vec<Slice>,
    /// A row per slice ever made: the unclaimed nodes as bits, then the count of each free licence.
    words: Vec<u64>,
    /// The nodes whose claims begin at each time, word by word, in that order.
    claims: Vec<(SimTime, usize, u64)>,
    node_words: usize,
    row_words: usize,
    /// A band has two to the power of this many words.
    band_shift: u32,
    /// Slices ever made; merging gives none back.
    pub size: usize,
}

/// What the table leaves a job that would run through a stretch of time.
pub(super) struct Opening {
    /// When to try again if this does not do.
    pub retry: Option<SimTime>,
    /// `None` if it lacks licences.
    pub unclaimed: Option<NodeSet>,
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
        (self.resolution, self.size) = (resolution, 1);
        self.slices.clear();
        self.slices.push(Slice { begin, end, row: 0, losses: 0, gains: 0 });
        self.claims.clear();
        self.words.clear();
        self.words.extend(nodes.words().iter().copied().chain(licences));
        (self.node_words, self.row_words) = (nodes.words().len(), self.words.len());
        self.band_shift = self.node_words.div_ceil(u64::BITS as usize).next_power_of_two().ilog2();
    }

    #[inline]
    pub fn end(&self) -> SimTime {
        self.slices[self.slices.len() - 1].end
    }

    #[inline]
    fn nodes(&self, slice: &Slice) -> &[u64] {
        &self.words[slice.row..][..self.node_words]
    }

    fn licences(&self, slice: &Slice) -> &[u64] {
        &self.words[slice.row..][self.node_words..self.row_words]
    }

    #[inline]
    fn has_licences(&self, slice: &Slice, licences: &[(u32, u64)]) -> bool {
        licences
            .iter()
            .all(|&(licence, count)| self.licences(slice).get(licence as usize).is_none_or(|&free| free >= count))
    }

    #[inline]
    fn band(&self, bit: u32) -> Range<usize> {
        (bit as usize) << self.band_shift..((bit as usize + 1) << self.band_shift).min(self.node_words)
    }

    /// Whether any word in these bands passes a test.
    #[inline]
    fn any_word(&self, bands: u64, mut test: impl FnMut(usize) -> bool) -> bool {
        match self.band_shift {
            0 => bits(bands).any(|word| test(word as usize)),
            _ => bits(bands).any(|bit| self.band(bit).any(&mut test)),
        }
    }

    /// The slices that end after `time`.
    #[inline]
    fn from(&self, time: SimTime) -> &[Slice] {
        &self.slices[self.slices.partition_point(|slice| slice.end <= time)..]
    }

    /// Those of the nodes that are unclaimed from the first of these slices through `end`.
    #[inline]
    fn unclaimed_in(&self, slices: &[Slice], end: SimTime, nodes: &NodeSet) -> NodeSet {
        let Some(first) = slices.first().filter(|first| first.begin <= end) else { return nodes.clone() };
        let mut left = nodes.and_words(self.nodes(first));
        if first.end <= end {
            let later = &self.claims[self.claims.partition_point(|&(start, ..)| start < first.end)..];
            let (within, words) = (later.iter().take_while(|&&(start, ..)| start <= end), left.words_mut());
            within.for_each(|&(_, word, claimed)| words[word] &= !claimed);
        }
        left
    }

    /// Those of the nodes that are unclaimed from `start` through `end`.
    #[inline]
    pub fn unclaimed(&self, nodes: &NodeSet, start: SimTime, end: SimTime) -> NodeSet {
        self.unclaimed_in(self.from(start), end, nodes)
    }

    /// Whether the second of two slices has one of these nodes that the first lacks.
    #[inline]
    fn frees_any(&self, pair: &[Slice], nodes: &NodeSet) -> bool {
        let (before, after, nodes) = (pair[0].row, pair[1].row, nodes.words());
        self.any_word(pair[1].gains, |word| nodes[word] & self.words[after + word] & !self.words[before + word] != 0)
    }

    /// The last moment between two others at which one of these nodes is freed.
    pub fn last_gain(&self, nodes: &NodeSet, after: SimTime, before: SimTime) -> Option<SimTime> {
        let slices = self.from(after);
        let slices = &slices[..slices.partition_point(|slice| slice.begin < before)];
        slices.windows(2).rfind(|pair| self.frees_any(pair, nodes)).map(|pair| pair[0].end)
    }

    /// Which of the `wanted` nodes are unclaimed from `start` through `end`. `nodes` are all that the job may use.
    ///
    /// A slice that begins exactly at `end` counts. The retry time is the first end of a slice after which a node is free
    /// that was claimed before; failing that, with `fallback`, the end of a later slice.
    #[inline]
    pub fn opening(
        &self,
        (nodes, wanted): (&NodeSet, &NodeSet),
        (start, end): (SimTime, SimTime),
        licences: &[(u32, u64)],
        fallback: bool,
    ) -> Opening {
        let slices = self.from(start);
        let touched = || slices.partition_point(|slice| slice.begin <= end);
        if !licences.is_empty()
            && let Some(short) = slices[..touched()].iter().find(|slice| !self.has_licences(slice, licences))
        {
            return Opening { retry: Some(short.end), unclaimed: None };
        }
        let in_reach =
            slices.windows(2).enumerate().take_while(|&(position, _)| slices[position.saturating_sub(1)].begin <= end);
        let gain = in_reach.map(|(_, pair)| pair).find(|pair| self.frees_any(pair, nodes)).map(|pair| pair[0].end);
        let beyond = || slices.get(touched() + 2).filter(|_| fallback).map(|slice| slice.begin);
        Opening { retry: gain.or_else(beyond), unclaimed: Some(self.unclaimed_in(slices, end, wanted)) }
    }

    /// When a stretch of time that moves with the clock first leaves a slice or enters another.
    pub fn next_shift(&self, start: SimTime, length: Seconds) -> SimTime {
        let slices = self.from(start);
        let entered = slices.get(slices.partition_point(|slice| slice.begin <= start + length));
        let moments = [slices.first().map(|slice| slice.end), entered.map(|slice| slice.begin - length)];
        moments.into_iter().flatten().fold(SimTime::NEVER, SimTime::min)
    }

    /// The begin of each slice within a stretch of time that lacks one of these nodes or licences.
    pub fn conflicts<'a>(
        &'a self,
        nodes: &'a Footprint,
        licences: &'a [(u32, u64)],
        start: SimTime,
        end: SimTime,
    ) -> impl Iterator<Item = SimTime> + 'a {
        let within = self.from(start).iter().take_while(move |slice| slice.begin < end);
        let conflicts = move |slice: &&Slice| {
            nodes.words().iter().any(|&(word, wanted)| wanted & !self.words[slice.row + word] != 0)
                || !self.has_licences(slice, licences)
        };
        within.filter(conflicts).map(|slice| slice.begin)
    }

    /// Ends a slice early and gives the rest of its time to a copy.
    fn split(&mut self, position: usize, at: SimTime) {
        let Slice { end, row, .. } = self.slices[position];
        self.slices.insert(position + 1, Slice { begin: at, end, row: self.words.len(), losses: 0, gains: 0 });
        self.words.extend_from_within(row..row + self.row_words);
        self.slices[position].end = at;
        self.size += 1;
    }

    pub fn claim(&mut self, nodes: &Footprint, licences: &[(u32, u64)], start: SimTime, end: SimTime) {
        let start = start.max(self.slices[0].begin);
        let end = end.max(start + self.resolution);
        let before = self.slices.partition_point(|slice| slice.end < start);
        if before == self.slices.len() {
            return;
        }
        if self.slices[before].end > start {
            self.split(before, start);
        }
        let (claimed, mut last) = (nodes.words(), before);
        while last + 1 < self.slices.len() && (last == before || self.slices[last].end < end) {
            last += 1;
            if self.slices[last].end > end {
                self.split(last, end);
            }
            let row = &mut self.words[self.slices[last].row..][..self.row_words];
            claimed.iter().for_each(|&(word, claimed)| row[word] &= !claimed);
            for &(licence, count) in licences {
                let free = row.get_mut(self.node_words + licence as usize);
                free.into_iter().for_each(|free| *free = free.saturating_sub(count));
            }
        }
        if last > before {
            self.note_claims(start, claimed);
        }
        let bands = claimed.iter().fold(0, |bands, &(word, _)| bands | 1 << (word >> self.band_shift));
        self.slices.get_mut(before + 1).into_iter().for_each(|first| first.losses |= bands);
        self.slices.get_mut(last + 1).into_iter().for_each(|next| next.gains |= bands);
        let mut neighbours = before.saturating_sub(1)..(last + 1).min(self.slices.len() - 1);
        if let Some(first) =
            neighbours.find(|&position| self.are_alike(&self.slices[position], &self.slices[position + 1]))
        {
            self.slices[first].end = self.slices.remove(first + 1).end;
        }
    }

    fn note_claims(&mut self, start: SimTime, words: &[(usize, u64)]) {
        let mut position = self.claims.partition_point(|&(other, ..)| other < start);
        for &(word, claimed) in words {
            position +=
                self.claims[position..].iter().take_while(|&&(at, other, _)| at == start && other < word).count();
            match self.claims.get_mut(position) {
                Some((at, other, bits)) if (*at, *other) == (start, word) => *bits |= claimed,
                _ => self.claims.insert(position, (start, word, claimed)),
            }
        }
    }

    #[inline]
    fn are_alike(&self, slice: &Slice, next: &Slice) -> bool {
        !self.any_word(next.losses | next.gains, |word| self.words[slice.row + word] != self.words[next.row + word])
            && self.licences(slice) == self.licences(next)
    }
}
