//! The nodes as a trial imagines them: without some jobs, or with some cores withheld.

use super::cluster::{Cluster, release};
use super::job::Stay;
use crate::matcher::{Matcher, NodeShare, NodeUsage, Usage};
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

    /// Starts again with these nodes empty and the others as they are.
    #[inline]
    pub fn clear_but_for(&mut self, emptied: NodeSet) {
        self.emptied = emptied;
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

    /// Those of the nodes that have nothing on them as they are imagined.
    #[inline]
    pub fn idle_among(&self, cluster: &Cluster, nodes: &NodeSet) -> NodeSet {
        let mut idle = nodes.clone();
        let sets = cluster.busy.words().iter().zip(self.emptied.words()).zip(self.altered.words());
        for (idle, ((busy, emptied), altered)) in idle.words_mut().iter_mut().zip(sets) {
            *idle &= (!busy | emptied) & !altered;
        }
        idle
    }
}
