//! The nodes as a trial imagines them: without some jobs, or with some cores withheld.

use super::cluster::{Cluster, release};
use super::job::Stay;
use crate::matcher::{Ceiling, Matcher, NodeShare, NodeUsage, ShapeId, Usage};
use crate::{NodeId, NodeSet, Site};

/// How the imagined nodes differ from the real ones. Only a node that is partly changed is copied.
pub(super) struct Vision {
    emptied: NodeSet,
    altered: NodeSet,
    copies: Vec<NodeUsage>,
}

/// A vision laid over the cluster.
#[derive(Clone, Copy)]
pub(super) struct Imagined<'a> {
    vision: &'a Vision,
    cluster: &'a Cluster,
}

impl<'a> Imagined<'a> {
    #[inline]
    pub fn node(self, node: NodeId) -> &'a NodeUsage {
        if self.vision.emptied.contains(node) {
            &self.cluster.empty[node]
        } else if self.vision.altered.contains(node) {
            &self.vision.copies[node]
        } else {
            &self.cluster.usage[node]
        }
    }
}

impl Usage for Imagined<'_> {
    #[inline]
    fn of(&self, node: NodeId) -> &NodeUsage {
        self.node(node)
    }
}

impl Vision {
    pub fn new(site: &Site, matcher: &Matcher) -> Self {
        Self { emptied: site.no_nodes(), altered: site.no_nodes(), copies: matcher.idle_cluster() }
    }

    pub fn over<'a>(&'a self, cluster: &'a Cluster) -> Imagined<'a> {
        Imagined { vision: self, cluster }
    }

    /// Starts again from the nodes as they are.
    pub fn clear(&mut self) {
        self.emptied.clear();
        self.altered.clear();
    }

    /// Imagines a node that has not been changed yet without any job.
    #[inline]
    pub fn empty(&mut self, node: NodeId) {
        self.emptied.insert(node);
    }

    #[inline]
    pub fn alter(&mut self, cluster: &Cluster, node: NodeId) -> &mut NodeUsage {
        if !self.altered.contains(node) {
            let source = if self.emptied.contains(node) { &cluster.empty } else { &cluster.usage };
            self.copies[node].clone_from(&source[node]);
            self.emptied.remove(node);
            self.altered.insert(node);
        }
        &mut self.copies[node]
    }

    /// Imagines a job gone from one of its nodes.
    #[inline]
    pub fn release(&mut self, cluster: &Cluster, stay: &Stay, share: &NodeShare) {
        if cluster.residents[share.node].len() == 1 && !self.altered.contains(share.node) {
            self.empty(share.node);
        } else {
            release(self.alter(cluster, share.node), stay, share);
        }
    }

    /// Imagines the cores that reservations keep from a job in use.
    pub fn withhold(&mut self, cluster: &Cluster, shares: &[NodeShare]) {
        shares.iter().for_each(|share| self.alter(cluster, share.node).add(share));
    }

    /// Whether none of these nodes has a job as they are imagined.
    pub fn leaves_empty(&self, cluster: &Cluster, nodes: &NodeSet) -> bool {
        !nodes.overlaps(&self.altered) && nodes.and(&cluster.busy).is_subset(&self.emptied)
    }
}

/// The most that some nodes could give a shape, which tells most hopeless trials apart without running them.
pub(super) struct Room {
    shape: ShapeId,
    /// The nodes that could give anything.
    pub nodes: NodeSet,
    count: u32,
    cpus: u64,
    gpus: u64,
}

impl Room {
    /// The room on these nodes. Those that are full and unchanged are not looked at.
    pub fn on(matcher: &Matcher, shape: ShapeId, nodes: &NodeSet, view: Imagined<'_>) -> Self {
        let mut room = Self { shape, nodes: nodes.clone(), count: 0, cpus: 0, gpus: 0 };
        room.nodes.clear();
        for node in Self::worth_a_look(matcher, shape, nodes, view).iter() {
            room.add(matcher, node, view.node(node));
        }
        room
    }

    /// The nodes that have a free core, or all of them for a shape that needs none.
    pub fn worth_a_look(matcher: &Matcher, shape: ShapeId, nodes: &NodeSet, view: Imagined<'_>) -> NodeSet {
        if view.cluster.shares_cores || matcher.shape(shape).shares_cores {
            return nodes.clone();
        }
        let mut left = nodes.clone();
        let (full, emptied, altered) =
            (view.cluster.full.words(), view.vision.emptied.words(), view.vision.altered.words());
        for (index, word) in left.words_mut().iter_mut().enumerate() {
            *word &= !full[index] | emptied[index] | altered[index];
        }
        left
    }

    #[inline]
    pub fn add(&mut self, matcher: &Matcher, node: NodeId, usage: &NodeUsage) {
        if let Ok(Ceiling { cpus, gpus }) = matcher.ceiling(self.shape, node, usage) {
            self.nodes.insert(node);
            (self.count, self.cpus, self.gpus) =
                (self.count + 1, self.cpus + u64::from(cpus), self.gpus + u64::from(gpus));
        }
    }

    /// Takes back what a node in this state has added.
    #[inline]
    pub fn remove(&mut self, matcher: &Matcher, node: NodeId, usage: &NodeUsage) {
        if self.nodes.contains(node)
            && let Ok(Ceiling { cpus, gpus }) = matcher.ceiling(self.shape, node, usage)
        {
            self.nodes.remove(node);
            (self.count, self.cpus, self.gpus) =
                (self.count - 1, self.cpus - u64::from(cpus), self.gpus - u64::from(gpus));
        }
    }

    pub fn might_do(&self, matcher: &Matcher) -> bool {
        matcher.could_cover(self.shape, self.count, self.cpus, self.gpus)
    }
}
