//! Sets of nodes as bits.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use crate::NodeId;

const BITS: usize = u64::BITS as usize;

/// A set of nodes. Sets that are combined must be sized for the same cluster.
///
/// Up to 128 nodes need no heap memory, because the passes copy sets for every job that they try.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct NodeSet {
    words: SmallVec<[u64; 2]>,
}

impl Clone for NodeSet {
    #[inline]
    fn clone(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words) }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        if self.words.len() == source.words.len() {
            self.combine(source, |_, theirs| theirs);
        } else {
            *self = source.clone();
        }
    }
}

impl NodeSet {
    /// No node of a cluster of this size.
    pub fn none(cluster_size: usize) -> Self {
        Self { words: smallvec![0; cluster_size.div_ceil(BITS)] }
    }

    /// Every node of a cluster of this size.
    pub fn all(cluster_size: usize) -> Self {
        Self::of(cluster_size, (0..cluster_size).map(NodeId::at))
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
        self.words[node.index() / BITS] |= 1 << (node.index() % BITS);
    }

    /// Removes a node.
    #[inline]
    pub fn remove(&mut self, node: NodeId) {
        self.words[node.index() / BITS] &= !(1 << (node.index() % BITS));
    }

    /// Adds or removes a node.
    #[inline]
    pub fn set(&mut self, node: NodeId, member: bool) {
        let (word, bit) = (&mut self.words[node.index() / BITS], node.index() % BITS);
        *word = *word & !(1 << bit) | u64::from(member) << bit;
    }

    /// Whether the node is a member.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        self.words[node.index() / BITS] >> (node.index() % BITS) & 1 == 1
    }

    /// Removes every node.
    #[inline]
    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has so many members or more.
    #[inline]
    pub fn has_at_least(&self, count: usize) -> bool {
        let mut missing = count;
        count == 0
            || self.words.iter().any(|word| {
                missing = missing.saturating_sub(word.count_ones() as usize);
                missing == 0
            })
    }

    /// Whether there is no member.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// The member that comes first in the cluster's order.
    #[inline]
    pub fn first(&self) -> Option<NodeId> {
        self.iter().next()
    }

    /// The members in the cluster's order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + '_ {
        self.words.iter().enumerate().flat_map(|(index, &word)| Members { word, first: index * BITS })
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
        let mut both = self.clone();
        both.intersect(other);
        both
    }

    /// The members that `other` lacks.
    #[inline]
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    /// Whether the sets share a node.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.pairs(other).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// How many nodes the sets share.
    #[inline]
    pub fn overlap(&self, other: &Self) -> usize {
        self.pairs(other).map(|(ours, theirs)| (ours & theirs).count_ones() as usize).sum()
    }

    /// Whether `other` has every member.
    #[inline]
    pub fn is_subset(&self, other: &Self) -> bool {
        self.pairs(other).all(|(ours, theirs)| ours & !theirs == 0)
    }

    /// The raw bits, lowest node first, for loops that combine several sets at once.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The raw bits, for writing. Bits beyond the cluster's size must stay clear.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }

    #[inline]
    fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (u64, u64)> + 'a {
        debug_assert_eq!(self.words.len(), other.words.len());
        self.words.iter().copied().zip(other.words.iter().copied())
    }

    #[inline]
    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        debug_assert_eq!(self.words.len(), other.words.len());
        for (ours, &theirs) in self.words.iter_mut().zip(other.words.iter()) {
            *ours = operation(*ours, theirs);
        }
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter().map(NodeId::index)).finish()
    }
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
