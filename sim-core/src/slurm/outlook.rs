//! When each node has room for a request, if every job runs to its limit. It spares the passes a look at most nodes.

use rustc_hash::FxHashMap;

use super::cluster::{Cluster, Resident};
use crate::matcher::{Floor, Matcher, ShapeId};
use crate::{NodeId, NodeSet, SimTime};

/// Past so many nodes' times over all floors, the outlook starts afresh.
const MOST_TIMES: usize = 1 << 24;
/// Up to so many nodes of a word are compared one by one.
const FEW: u32 = 10;
/// Sets are kept by time where a cluster has more words than this, and for up to so many times.
const LARGE: usize = 4;
const MOST_SETS: usize = 256;
const WORD: usize = u64::BITS as usize;

/// Only floors that are asked about are kept, and each catches up with the cluster when it is asked about again.
#[derive(Default)]
pub(super) struct Outlook {
    by_shape: Vec<Option<u32>>,
    by_floor: FxHashMap<Floor, u32>,
    readiness: Vec<Readiness>,
}

/// When each node reaches one floor.
pub(super) struct Readiness {
    floor: Floor,
    /// How much of the cluster's trail of changes it has seen.
    seen: Option<u64>,
    /// The nodes that reach it as they are.
    pub now: NodeSet,
    /// Narrow, so that many are compared at once.
    times: Vec<[i32; WORD]>,
    /// On a large cluster, the nodes that reach it by some times, each with how much of the trail it has seen.
    by_time: FxHashMap<i32, (Option<u64>, NodeSet)>,
}

/// Keeps the order of moments, but for those beyond 68 years, which all count as early enough for one another.
fn narrow(time: SimTime) -> i32 {
    time.0.clamp(i32::MIN.into(), (i32::MAX - 1).into()) as i32
}

impl Outlook {
    /// When each node reaches the shape's floor.
    #[inline]
    pub fn of(&mut self, shape: ShapeId, matcher: &Matcher, cluster: &Cluster) -> &mut Readiness {
        let known = self.by_shape.get(shape.index()).copied().flatten();
        let position = known.unwrap_or_else(|| self.admit(shape, matcher.shape(shape).floor, cluster.usage.len()));
        let readiness = &mut self.readiness[position as usize];
        if readiness.seen != Some(cluster.trail.len()) {
            readiness.catch_up(matcher, cluster);
        }
        readiness
    }

    fn admit(&mut self, shape: ShapeId, floor: Floor, nodes: usize) -> u32 {
        if self.readiness.len() * nodes > MOST_TIMES {
            *self = Self::default();
        }
        let position = *self.by_floor.entry(floor).or_insert_with(|| {
            let times = vec![[i32::MAX; WORD]; nodes.div_ceil(WORD)];
            self.readiness.push(Readiness {
                floor,
                seen: None,
                now: NodeSet::none(nodes),
                times,
                by_time: FxHashMap::default(),
            });
            self.readiness.len() as u32 - 1
        });
        self.by_shape.resize(self.by_shape.len().max(shape.index() + 1), None);
        self.by_shape[shape] = Some(position);
        position
    }
}

impl Readiness {
    fn catch_up(&mut self, matcher: &Matcher, cluster: &Cluster) {
        match self.seen.replace(cluster.trail.len()).and_then(|seen| cluster.trail.since(seen)) {
            Some(nodes) => nodes.iter().for_each(|&node| self.review(node, matcher, cluster)),
            None => (0..cluster.usage.len()).for_each(|node| self.review(NodeId::at(node), matcher, cluster)),
        }
    }

    #[inline]
    fn review(&mut self, node: NodeId, matcher: &Matcher, cluster: &Cluster) {
        let mut spare = cluster.spare[node];
        let is_ready = matcher.reaches(&self.floor, node, spare);
        let frees_enough = |resident: &&Resident| {
            spare = spare + resident.bulk;
            matcher.reaches(&self.floor, node, spare)
        };
        self.now.set(node, is_ready);
        self.times[node.index() / WORD][node.index() % WORD] = match is_ready {
            true => i32::MIN,
            false => cluster.residents[node].iter().find(frees_enough).map_or(i32::MAX, |last| narrow(last.order.end)),
        };
    }

    /// The same as [`Self::keep_ready_by`], for a time that will be asked about again.
    #[inline]
    pub fn keep_ready_by_recurring(&mut self, nodes: &mut NodeSet, time: SimTime, cluster: &Cluster) {
        if self.times.len() <= LARGE {
            return self.keep_ready_by(nodes, time);
        }
        let time = narrow(time);
        if self.by_time.len() >= MOST_SETS {
            self.by_time.clear();
        }
        let (seen, ready) = self.by_time.entry(time).or_insert_with(|| (None, self.now.clone()));
        match std::mem::replace(seen, self.seen).and_then(|seen| cluster.trail.since(seen)) {
            Some(changed) if changed.len() < self.times.len() * FEW as usize => {
                changed.iter().for_each(|&node| ready.set(node, self.times.as_flattened()[node] <= time));
            }
            _ => ready.words_mut().iter_mut().zip(&self.times).for_each(|(word, times)| *word = reached(times, time)),
        }
        nodes.intersect(ready);
    }

    /// Keeps the nodes that reach the floor once the jobs are gone that end by `time`.
    #[inline]
    pub fn keep_ready_by(&self, nodes: &mut NodeSet, time: SimTime) {
        let time = narrow(time);
        for ((word, times), &now) in nodes.words_mut().iter_mut().zip(&self.times).zip(self.now.words()) {
            let mut unsure = *word & !now;
            if unsure.count_ones() > FEW {
                *word &= reached(times, time);
                continue;
            }
            while unsure != 0 {
                let bit = unsure.trailing_zeros();
                *word ^= u64::from(times[bit as usize % WORD] > time) << bit;
                unsure &= unsure - 1;
            }
        }
    }
}

/// A bit for each of the times that is no later than `time`.
#[inline]
fn reached(times: &[i32; WORD], time: i32) -> u64 {
    // The product gathers the lowest bits of eight bytes in its highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = times.map(|own| u8::from(own <= time));
    let eights = flags.as_chunks().0.iter().rev();
    eights.fold(0, |bits, &eight| bits << 8 | u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56)
}
