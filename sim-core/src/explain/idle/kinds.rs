//! Sorts nodes into kinds that no request so far tells apart.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::matcher::{Matcher, NodeUsage};
use crate::site::InitialState;
use crate::{NodeId, NodeSet, Site};

pub(super) struct Kind {
    /// One of its nodes.
    pub sample: NodeId,
    pub zone: usize,
    /// Its state with no job on it.
    pub empty: NodeUsage,
    size: usize,
}

pub(super) struct Kinds {
    pub list: Vec<Kind>,
    /// `None` for a `FUTURE` node, which is no part of the capacity.
    pub of_node: Vec<Option<usize>>,
    /// A node of each first kind. Such a zone has one hardware and lies wholly inside or outside each partition.
    pub zones: Vec<NodeId>,
    honoured: FxHashSet<NodeSet>,
}

impl Kinds {
    pub fn new(site: &Site) -> Self {
        let matcher = Matcher::new(site);
        let (mut list, mut known) = (Vec::<Kind>::new(), FxHashMap::default());
        let of_node = site.each_node().zip(matcher.idle_cluster()).map(|((sample, node), empty)| {
            (node.state != InitialState::Future).then(|| {
                let kind = *known.entry(matcher.hardware_of(sample)).or_insert_with(|| {
                    list.push(Kind { sample, zone: 0, empty, size: 0 });
                    list.len() - 1
                });
                list[kind].size += 1;
                kind
            })
        });
        let of_node = of_node.collect();
        let mut kinds = Self { list, of_node, zones: Vec::new(), honoured: FxHashSet::default() };
        site.partitions.iter().for_each(|partition| kinds.honour(&partition.nodes, &mut site.no_nodes()));
        kinds.list.iter_mut().enumerate().for_each(|(zone, kind)| kind.zone = zone);
        kinds.zones = kinds.list.iter().map(|kind| kind.sample).collect();
        kinds
    }

    /// The zones that have some of these nodes, which it has honoured.
    pub fn zones_with(&self, nodes: &NodeSet) -> SmallVec<[usize; 4]> {
        let inside = self.list.iter().filter(|kind| nodes.contains(kind.sample));
        let mut zones: SmallVec<_> = inside.map(|kind| kind.zone).collect();
        zones.sort_unstable();
        zones.dedup();
        zones
    }

    /// Splits the kinds that lie partly inside `nodes`, and adds the nodes whose kind is new to `moved`.
    pub fn honour(&mut self, nodes: &NodeSet, moved: &mut NodeSet) {
        if self.honoured.contains(nodes) {
            return;
        }
        self.honoured.insert(nodes.clone());
        let mut inside: Vec<(usize, NodeId)> =
            nodes.iter().filter_map(|node| Some((self.of_node[node]?, node))).collect();
        inside.sort_unstable();
        for part in inside.chunk_by(|one, other| one.0 == other.0) {
            let ((old, sample), new) = (part[0], self.list.len());
            if part.len() == self.list[old].size {
                continue;
            }
            for &(_, node) in part {
                self.of_node[node] = Some(new);
                moved.insert(node);
            }
            let rest = &mut self.list[old];
            rest.size -= part.len();
            if nodes.contains(rest.sample) {
                rest.sample = self.of_node.iter().position(|&kind| kind == Some(old)).map_or(sample, NodeId::at);
            }
            let kind = Kind { sample, zone: rest.zone, empty: rest.empty.clone(), size: part.len() };
            self.list.push(kind);
        }
    }
}
