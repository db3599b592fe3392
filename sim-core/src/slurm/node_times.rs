//! A moment for each node, kept so that many are compared at once.

use smallvec::SmallVec;
use wide::i32x16;

use crate::node_set::bits;
use crate::{NodeId, NodeSet, SimTime};

const WORD: usize = u64::BITS as usize;
/// Up to so many nodes of a word are compared one by one.
pub(super) const FEW: usize = 5;

const SORTED_PER_WORD: usize = 6;

/// Moments beyond 68 years count as equal.
pub(super) struct NodeTimes(Vec<[i32; WORD]>);

fn narrow(time: SimTime) -> i32 {
    time.0.clamp(i32::MIN.into(), (i32::MAX - 1).into()) as i32
}

impl NodeTimes {
    /// Every node's moment has always come.
    pub fn new(nodes: usize) -> Self {
        Self(vec![[i32::MIN; WORD]; nodes.div_ceil(WORD)])
    }

    /// Sets a node's moment; `None` never comes.
    #[inline]
    pub fn set(&mut self, node: NodeId, time: Option<SimTime>) {
        self.0.as_flattened_mut()[node] = time.map_or(i32::MAX, narrow);
    }

    #[inline]
    pub fn comes_by(&self, node: NodeId, time: SimTime) -> bool {
        self.0.as_flattened()[node] <= narrow(time)
    }

    /// No later than the moment by which so many of these nodes have come.
    #[inline]
    pub fn when_enough(&self, nodes: &NodeSet, count: usize) -> SimTime {
        // Sorting out many nodes costs more than the comparisons of whole sets that it saves.
        let most = SORTED_PER_WORD * (nodes.words().len() + 1);
        if nodes.has_at_least(most) {
            return SimTime(i64::MIN);
        }
        let mut listed: SmallVec<[i32; WORD]> = SmallVec::new();
        nodes.visit_words(|position, word| {
            bits(word).for_each(|bit| listed.push(self.0[position][bit as usize % WORD]));
        });
        let time = (1..=listed.len()).contains(&count).then(|| *listed.select_nth_unstable(count - 1).1);
        time.filter(|&time| time > i32::MIN).map_or(SimTime(i64::MIN), |time| SimTime(time.into()))
    }

    /// Keeps the nodes whose moment is no later than `time`.
    #[inline]
    pub fn keep_by(&self, nodes: &mut NodeSet, time: SimTime) {
        self.keep_up_to(nodes, narrow(time));
    }

    /// Keeps nodes whose moment is surely before `time`.
    #[inline]
    pub fn keep_before(&self, nodes: &mut NodeSet, time: SimTime) {
        self.keep_up_to(nodes, narrow(time).saturating_sub(1));
    }

    #[inline]
    fn keep_up_to(&self, nodes: &mut NodeSet, time: i32) {
        nodes.retain_words(|position, word| {
            let times = &self.0[position];
            match word.count_ones() as usize {
                ..=FEW => bits(word).fold(0, |kept, bit| kept | u64::from(times[bit as usize % WORD] <= time) << bit),
                _ => up_to(times, time),
            }
        });
    }
}

/// A bit for each of the times that is no later than `time`.
#[inline]
fn up_to(times: &[i32; WORD], time: i32) -> u64 {
    let later = |&sixteen| u64::from(i32x16::from(sixteen).simd_gt(i32x16::splat(time)).to_bitmask());
    !times.as_chunks::<16>().0.iter().rev().fold(0, |bits, sixteen| bits << 16 | later(sixteen))
}
