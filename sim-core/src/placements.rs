//! The placements of a whole run, in a fraction of the memory that each takes alone.

use rustc_hash::FxHashMap;

use crate::matcher::{NodeShare, Placement};
use crate::{Mib, NodeId};

/// How many kinds of one size are looked through for an equal one.
const KINDS_TRIED: usize = 32;

/// Neighbouring nodes on which a job holds the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stretch {
    first: NodeId,
    nodes: u32,
    kind: u32,
}

/// A list of placements, which holds equal shares once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placements {
    /// Where each placement's stretches end.
    ends: Vec<usize>,
    stretches: Vec<Stretch>,
    /// Shares, whatever their node.
    kinds: Vec<NodeShare>,
    /// Some kinds with so many CPUs and so much memory, the last used first.
    recent: FxHashMap<(u32, Mib), Vec<u32>>,
}

impl Placements {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Adds one at the end.
    pub fn push(&mut self, placement: Placement) {
        let own = self.stretches.len();
        for mut share in placement.shares {
            let node = std::mem::take(&mut share.node);
            let kind = self.kind_of(share);
            match self.stretches[own..].last_mut() {
                Some(last) if (last.kind, last.first.0 + last.nodes) == (kind, node.0) => last.nodes += 1,
                _ => self.stretches.push(Stretch { first: node, nodes: 1, kind }),
            }
        }
        self.ends.push(self.stretches.len());
    }

    /// The placement at this position.
    pub fn get(&self, position: u32) -> Placement {
        let shares = self.shares(position).map(|(node, kind)| {
            let mut share = kind.clone();
            share.node = node;
            share
        });
        Placement { shares: shares.collect() }
    }

    /// The nodes of the placement at this position, with the CPUs charged on each.
    pub fn cpus_by_node(&self, position: u32) -> impl Iterator<Item = (NodeId, u32)> + Clone {
        self.shares(position).map(|(node, kind)| (node, kind.cpus))
    }

    fn shares(&self, position: u32) -> impl Iterator<Item = (NodeId, &NodeShare)> + Clone {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        self.stretches[start..self.ends[position as usize]].iter().flat_map(move |&Stretch { first, nodes, kind }| {
            (first.0..first.0 + nodes).map(move |node| (NodeId(node), &self.kinds[kind as usize]))
        })
    }

    fn kind_of(&mut self, share: NodeShare) -> u32 {
        let recent = self.recent.entry((share.cpus, share.memory)).or_default();
        let position = recent.iter().position(|&kind| self.kinds[kind as usize] == share).unwrap_or_else(|| {
            recent.truncate(KINDS_TRIED - 1);
            recent.push(self.kinds.len() as u32);
            self.kinds.push(share);
            recent.len() - 1
        });
        recent[..=position].rotate_right(1);
        recent[0]
    }
}
