//! Sets of nodes as bits.

use std::fmt;

use smallvec::SmallVec;

use crate::NodeId;

const BITS: usize = u64::BITS as usize;
const NEAR_WORDS: usize = 2;

/// A set of nodes. Sets that are combined must be sized for the same cluster.
///
/// Up to 128 nodes need no heap memory, because the passes copy sets for every job that they try.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeSet(Words);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Words {
    Near([u64; NEAR_WORDS]),
    Far(Box<[u64]>),
}

impl Default for NodeSet {
    #[inline]
    fn default() -> Self {
        Self::none(0)
    }
}

/// Evaluates an expression on a set's words once for each size, so that small sets need no loop.
macro_rules! with_words {
    ($set:expr, $words:ident => $body:expr) => {
        match $set {
            Words::Near($words) => $body,
            Words::Far($words) => $body,
        }
    };
}

impl NodeSet {
    /// No node of a cluster of this size.
    #[inline]
    pub fn none(cluster_size: usize) -> Self {
        match cluster_size.div_ceil(BITS) {
            ..=NEAR_WORDS => Self(Words::Near([0; NEAR_WORDS])),
            words => Self(Words::Far(vec![0; words].into())),
        }
    }

    /// Every node of a cluster of this size.
    pub fn all(cluster_size: usize) -> Self {
        let mut set = Self::of(cluster_size, (cluster_size / BITS * BITS..cluster_size).map(NodeId::at));
        set.words_mut()[..cluster_size / BITS].fill(u64::MAX);
        set
    }

    /// These nodes of a cluster of this size.
    pub fn of(cluster_size: usize, nodes: impl IntoIterator<Item = NodeId>) -> Self {
        let mut set = Self::none(cluster_size);
        nodes.into_iter().for_each(|node| set.insert(node));
        set
    }

    /// Adds a node.
    #[inline]
    pub fn insert(&mut self, node: NodeId) {
        self.words_mut()[node.index() / BITS] |= 1 << (node.index() % BITS);
    }

    /// Removes a node.
    #[inline]
    pub fn remove(&mut self, node: NodeId) {
        self.words_mut()[node.index() / BITS] &= !(1 << (node.index() % BITS));
    }

    /// Adds or removes a node.
    #[inline]
    pub fn set(&mut self, node: NodeId, member: bool) {
        let (word, bit) = (&mut self.words_mut()[node.index() / BITS], node.index() % BITS);
        *word = *word & !(1 << bit) | u64::from(member) << bit;
    }

    /// Whether the node is a member.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        self.words()[node.index() / BITS] >> (node.index() % BITS) & 1 == 1
    }

    /// Removes every node.
    #[inline]
    pub fn clear(&mut self) {
        with_words!(&mut self.0, words => words.fill(0));
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        with_words!(&self.0, words => words.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// Whether it has so many members or more.
    #[inline]
    pub fn has_at_least(&self, count: usize) -> bool {
        let mut found = 0;
        let is_enough = |words: &[u64]| {
            found += words.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            found >= count
        };
        match &self.0 {
            Words::Near(_) => self.len() >= count,
            Words::Far(words) => words.chunks(8).any(is_enough),
        }
    }

    /// Whether there is no member.
    #[inline]
    pub fn is_empty(&self) -> bool {
        with_words!(&self.0, words => words.iter().fold(0, |any, word| any | word) == 0)
    }

    /// The member that comes first in the cluster's order.
    #[inline]
    pub fn first(&self) -> Option<NodeId> {
        self.first_from(0)
    }

    /// The first member at or after a position.
    #[inline]
    pub fn first_from(&self, position: usize) -> Option<NodeId> {
        let (words, mut index) = (self.words(), position / BITS);
        let mut word = words.get(index)? & u64::MAX << (position % BITS);
        while word == 0 {
            index += 1;
            word = *words.get(index)?;
        }
        Some(NodeId::at(index * BITS + word.trailing_zeros() as usize))
    }

    /// The members in the cluster's order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + '_ {
        self.words().iter().enumerate().flat_map(|(index, &word)| Members { word, first: index * BITS })
    }

    /// Keeps only the members that `other` has too.
    #[inline]
    pub fn intersect(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours & theirs);
    }

    /// Adds the members of `other`.
    #[inline]
    pub fn unite(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours | theirs);
    }

    /// Removes the members of `other`.
    #[inline]
    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours & !theirs);
    }

    /// The members that `other` has too.
    #[inline]
    pub fn and(&self, other: &Self) -> Self {
        self.and_words(other.words())
    }

    /// The members whose bits are set in these words.
    #[inline]
    pub(crate) fn and_words(&self, words: &[u64]) -> Self {
        self.combined(words, |ours, theirs| ours & theirs)
    }

    /// The members that `other` lacks.
    #[inline]
    pub fn without(&self, other: &Self) -> Self {
        self.combined(other.words(), |ours, theirs| ours & !theirs)
    }

    /// Whether the sets share a node.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.words().iter().zip(other.words()).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// How many nodes the sets share.
    #[inline]
    pub fn overlap(&self, other: &Self) -> usize {
        self.fold_pairs(other, |count, ours, theirs| count + u64::from((ours & theirs).count_ones())) as usize
    }

    /// Whether `other` has every member.
    #[inline]
    pub fn is_subset(&self, other: &Self) -> bool {
        self.fold_pairs(other, |any, ours, theirs| any | ours & !theirs) == 0
    }

    /// The raw bits, lowest node first, for loops that combine several sets at once.
    #[inline]
    pub fn words(&self) -> &[u64] {
        with_words!(&self.0, words => words)
    }

    /// The raw bits, for writing. Bits beyond the cluster's size must stay clear.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        with_words!(&mut self.0, words => words)
    }

    /// Visits each word that has members, with its position.
    #[inline(always)]
    pub(crate) fn visit_words(&self, mut visit: impl FnMut(usize, u64)) {
        for (lot, words) in self.words().chunks(BITS).enumerate() {
            bits(occupied(words)).for_each(|bit| visit(lot * BITS + bit as usize, words[bit as usize]));
        }
    }

    /// Keeps of each word that has members what `kept` gives for its position and its bits.
    #[inline(always)]
    pub(crate) fn retain_words(&mut self, kept: impl Fn(usize, u64) -> u64) {
        for (lot, words) in self.words_mut().chunks_mut(BITS).enumerate() {
            for bit in bits(occupied(words)).map(|bit| bit as usize) {
                words[bit] &= kept(lot * BITS + bit, words[bit]);
            }
        }
    }

    #[inline]
    fn fold_pairs(&self, other: &Self, step: impl Fn(u64, u64, u64) -> u64) -> u64 {
        debug_assert_eq!(self.words().len(), other.words().len());
        let fold = |ours: &[u64], theirs: &[u64]| ours.iter().zip(theirs).fold(0, |sum, (&a, &b)| step(sum, a, b));
        match (&self.0, &other.0) {
            (Words::Near([a, b]), Words::Near([c, d])) => step(step(0, *a, *c), *b, *d),
            _ => fold(self.words(), other.words()),
        }
    }

    #[inline]
    fn combined(&self, other: &[u64], operation: impl Fn(u64, u64) -> u64) -> Self {
        debug_assert_eq!(self.words().len(), other.len());
        Self(match &self.0 {
            Words::Near([a, b]) => Words::Near([operation(*a, other[0]), operation(*b, other[1])]),
            Words::Far(words) => Words::Far(words.iter().zip(other).map(|(&a, &b)| operation(a, b)).collect()),
        })
    }

    #[inline]
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        debug_assert_eq!(self.words().len(), other.words().len());
        match (&mut self.0, &other.0) {
            (Words::Near([a, b]), Words::Near([c, d])) => (*a, *b) = (operation(*a, *c), operation(*b, *d)),
            _ => self.words_mut().iter_mut().zip(other.words()).for_each(|(a, &b)| *a = operation(*a, b)),
        }
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter().map(NodeId::index)).finish()
    }
}

/// The words of a set that have members, with their positions. A job has few of a large cluster's nodes.
#[derive(Default)]
pub(crate) struct Footprint(SmallVec<[(usize, u64); 2]>);

impl Footprint {
    #[inline]
    pub fn of(nodes: &NodeSet) -> Self {
        let mut words = SmallVec::new();
        nodes.visit_words(|position, word| words.push((position, word)));
        Self(words)
    }

    #[inline]
    pub fn words(&self) -> &[(usize, u64)] {
        &self.0
    }

    #[inline]
    pub fn add_to(&self, nodes: &mut NodeSet) {
        self.0.iter().for_each(|&(position, word)| nodes.words_mut()[position] |= word);
    }

    #[inline]
    pub fn overlaps(&self, nodes: &NodeSet) -> bool {
        self.0.iter().any(|&(position, word)| nodes.words()[position] & word != 0)
    }
}

impl FromIterator<NodeId> for Footprint {
    #[inline]
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut words: SmallVec<[(usize, u64); 2]> = SmallVec::new();
        for node in nodes {
            let (position, bit) = (node.index() / BITS, 1 << (node.index() % BITS));
            match words.last_mut() {
                Some((last, word)) if *last == position => *word |= bit,
                _ => words.push((position, bit)),
            }
        }
        Self(words)
    }
}

/// A bit for each of up to 64 words that is not zero. Testing them one by one would mispredict a branch for most.
#[inline(always)]
fn occupied(words: &[u64]) -> u64 {
    words.iter().rev().fold(0, |mask, &word| mask << 1 | u64::from(word != 0))
}

/// The positions of a word's set bits, ascending.
#[inline]
pub(crate) fn bits(mut word: u64) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

/// The members within one word.
#[derive(Clone)]
struct Members {
    word: u64,
    first: usize,
}

impl Iterator for Members {
    type Item = NodeId;

    #[inline]
    fn next(&mut self) -> Option<NodeId> {
        (self.word != 0).then(|| {
            let bit = self.word.trailing_zeros() as usize;
            self.word &= self.word - 1;
            NodeId::at(self.first + bit)
        })
    }
}

impl DoubleEndedIterator for Members {
    #[inline]
    fn next_back(&mut self) -> Option<NodeId> {
        let bit = self.word.checked_ilog2()? as usize;
        self.word ^= 1 << bit;
        Some(NodeId::at(self.first + bit))
    }
}
