//! When each node has room for a request, if every job runs to its limit. It spares the passes a look at most nodes.

use rustc_hash::FxHashMap;

use super::cluster::{Cluster, Resident};
use super::node_times::{FEW, NodeTimes};
use crate::matcher::{Floor, Matcher, ShapeId};
use crate::trail::Mark;
use crate::{NodeId, NodeSet, SimTime};

/// Past so many nodes' times over all floors, the outlook starts afresh.
const MOST_TIMES: usize = 1 << 24;
/// Sets are kept by time where a cluster has more nodes than this, and for up to so many times.
const LARGE: usize = 256;
const MOST_SETS: usize = 256;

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
    seen: Option<Mark>,
    /// The nodes that reach it as they are.
    pub now: NodeSet,
    pub times: NodeTimes,
    /// On a large cluster, the nodes that reach it by some times, each with how much of the trail it has seen.
    by_time: FxHashMap<SimTime, (Option<Mark>, NodeSet)>,
}

impl Outlook {
    /// When each node reaches the shape's floor.
    #[inline(always)]
    pub fn of(&mut self, shape: ShapeId, matcher: &Matcher, cluster: &Cluster) -> &mut Readiness {
        let known = self.by_shape.get(shape.index()).copied().flatten();
        let position = known.unwrap_or_else(|| self.admit(shape, matcher.shape(shape).floor, cluster.usage.len()));
        let readiness = &mut self.readiness[position as usize];
        if readiness.seen != Some(cluster.trail.mark()) {
            readiness.catch_up(matcher, cluster);
        }
        readiness
    }

    #[cold]
    fn admit(&mut self, shape: ShapeId, floor: Floor, nodes: usize) -> u32 {
        if self.readiness.len() * nodes > MOST_TIMES {
            *self = Self::default();
        }
        let position = *self.by_floor.entry(floor).or_insert_with(|| {
            let times = NodeTimes::new(nodes);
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
    #[inline(never)]
    fn catch_up(&mut self, matcher: &Matcher, cluster: &Cluster) {
        match self.seen.replace(cluster.trail.mark()).and_then(|seen| cluster.trail.since(seen)) {
            Some(nodes) => nodes.iter().for_each(|&node| self.review(node, matcher, cluster)),
            None => (0..cluster.usage.len()).for_each(|node| self.review(NodeId::at(node), matcher, cluster)),
        }
    }

    #[inline(always)]
    fn review(&mut self, node: NodeId, matcher: &Matcher, cluster: &Cluster) {
        let mut spare = cluster.spare[node];
        let is_ready = matcher.reaches(&self.floor, node, spare);
        let frees_enough = |resident: &&Resident| {
            spare = spare + resident.bulk;
            matcher.reaches(&self.floor, node, spare)
        };
        self.now.set(node, is_ready);
        let time = match is_ready {
            true => Some(SimTime(i64::MIN)),
            false => cluster.residents[node].iter().find(frees_enough).map(|last| last.order.end),
        };
        self.times.set(node, time);
    }

    /// Those of the nodes that reach the floor by some time.
    #[inline]
    pub fn among(&self, nodes: &NodeSet, time: SimTime) -> NodeSet {
        let mut ready = nodes.clone();
        self.times.keep_by(&mut ready, time);
        ready
    }

    /// The same for a time that will be asked about again.
    #[inline]
    pub fn among_at_recurring(&mut self, nodes: &NodeSet, time: SimTime, cluster: &Cluster) -> NodeSet {
        let size = cluster.usage.len();
        if size <= LARGE {
            return self.among(nodes, time);
        } else if self.by_time.len() >= MOST_SETS {
            self.by_time.clear();
        }
        let (seen, ready) = self.by_time.entry(time).or_default();
        match std::mem::replace(seen, self.seen).and_then(|seen| cluster.trail.since(seen)) {
            Some(changed) if changed.len() < nodes.words().len() * FEW => {
                changed.iter().for_each(|&node| ready.set(node, self.times.comes_by(node, time)));
            }
            _ => {
                *ready = NodeSet::all(size);
                self.times.keep_by(ready, time);
            }
        }
        nodes.and(ready)
    }
}
