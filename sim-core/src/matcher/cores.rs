//! Sets of one node's cores as bits.

use std::ops::Range;

use crate::node_set::bits;

const BITS: u32 = u64::BITS;
const NEAR_WORDS: usize = 3;

/// Cores of one node, numbered socket by socket. The first 192 need no heap memory.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct CoreSet {
    near: [u64; NEAR_WORDS],
    far: Option<Box<FarWords>>,
}

/// Never ends in a zero word, so that equal sets compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct FarWords(Vec<u64>);

impl Clone for CoreSet {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { near: self.near, far: self.far.as_deref().map(copy_rare) }
    }
}

/// Keeps the copy of a part that is seldom there out of line, so that the common case is a plain move.
#[cold]
#[inline(never)]
pub(super) fn copy_rare<T: Clone>(part: &T) -> Box<T> {
    Box::new(part.clone())
}

impl CoreSet {
    pub fn of(cores: impl IntoIterator<Item = u32>) -> Self {
        let mut set = Self::default();
        cores.into_iter().for_each(|core| set.insert(core));
        set
    }

    pub fn insert(&mut self, core: u32) {
        *self.word_mut((core / BITS) as usize) |= 1 << (core % BITS);
    }

    pub fn insert_all(&mut self, range: Range<u32>) {
        spans(range).for_each(|(index, mask)| *self.word_mut(index) |= mask);
    }

    pub fn contains(&self, core: u32) -> bool {
        self.word((core / BITS) as usize) >> (core % BITS) & 1 == 1
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.near == [0; NEAR_WORDS] && self.far.is_none()
    }

    #[inline]
    pub fn len(&self) -> u32 {
        let count = |words: &[u64]| words.iter().filter(|&&word| word != 0).map(|word| word.count_ones()).sum::<u32>();
        count(&self.near) + count(self.far_words())
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.words().zip(0..).flat_map(|(word, index)| bits(word).map(move |bit| index * BITS + bit))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.words().zip(other.words()).any(|(ours, theirs)| ours & theirs != 0)
    }

    #[inline]
    pub fn unite(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours | theirs);
    }

    #[inline]
    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours & !theirs);
    }

    /// How many members within `range` are not in `except`.
    #[inline]
    pub fn count_within(&self, range: Range<u32>, except: &Self) -> u32 {
        spans(range).map(|(index, mask)| (self.word(index) & !except.word(index) & mask).count_ones()).sum()
    }

    /// Adds the lowest `count` members of `from` that lie within `range` and are not in `except`.
    pub fn insert_lowest(&mut self, mut count: u32, from: &Self, range: Range<u32>, except: &Self) {
        for (index, mask) in spans(range) {
            let taken = lowest_bits(from.word(index) & !except.word(index) & mask, count);
            if taken != 0 {
                *self.word_mut(index) |= taken;
                count -= taken.count_ones();
            }
        }
    }

    #[inline]
    fn far_words(&self) -> &[u64] {
        self.far.as_ref().map_or(&[], |far| &far.0)
    }

    fn words(&self) -> impl Iterator<Item = u64> + '_ {
        self.near.iter().chain(self.far_words()).copied()
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.near.get(index).or_else(|| self.far_words().get(index - NEAR_WORDS)).copied().unwrap_or(0)
    }

    fn word_mut(&mut self, index: usize) -> &mut u64 {
        let Some(index) = index.checked_sub(NEAR_WORDS) else { return &mut self.near[index] };
        let far = &mut self.far.get_or_insert_default().0;
        far.resize(far.len().max(index + 1), 0);
        &mut far[index]
    }

    /// `operation` must leave a word as it is when the other word is zero.
    #[inline]
    fn combine(&mut self, other: &Self, operation: fn(u64, u64) -> u64) {
        for (ours, theirs) in self.near.iter_mut().zip(other.near) {
            *ours = operation(*ours, theirs);
        }
        if let Some(theirs) = &other.far {
            self.combine_far(&theirs.0, operation);
        }
    }

    #[cold]
    fn combine_far(&mut self, theirs: &[u64], operation: fn(u64, u64) -> u64) {
        let mut far = self.far.take().unwrap_or_default();
        far.0.resize(far.0.len().max(theirs.len()), 0);
        far.0.iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours = operation(*ours, theirs));
        while far.0.pop_if(|word| *word == 0).is_some() {}
        self.far = (!far.0.is_empty()).then_some(far);
    }
}

/// Each word that a range of bits touches, with the mask of the range in it.
#[inline]
fn spans(range: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    (range.start / BITS..range.end.div_ceil(BITS)).map(move |index| {
        let below = |bit: u32| 1u64.checked_shl(bit.saturating_sub(index * BITS)).map_or(u64::MAX, |top| top - 1);
        (index as usize, below(range.end) & !below(range.start))
    })
}

/// A word's lowest `count` set bits.
#[inline]
pub(super) fn lowest_bits(word: u64, count: u32) -> u64 {
    if word.count_ones() <= count { word } else { word ^ (0..count).fold(word, |rest, _| rest & (rest - 1)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtracting_undoes_uniting_beyond_the_inline_words() {
        let (mut set, more) = (CoreSet::of([1, 200]), CoreSet::of([64, 500]));
        set.unite(&more);
        assert_eq!(set.iter().collect::<Vec<_>>(), [1, 64, 200, 500]);
        set.subtract(&more);
        assert_eq!(set, CoreSet::of([1, 200]));
    }

    #[test]
    fn a_range_may_cross_words() {
        let (all, busy) = (CoreSet::of(0..256), CoreSet::of([190, 192]));
        assert_eq!(all.count_within(189..200, &busy), 9);
        let mut taken = CoreSet::default();
        taken.insert_lowest(3, &all, 189..200, &busy);
        assert_eq!(taken, CoreSet::of([189, 191, 193]));
    }
}
