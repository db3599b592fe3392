//! The nodes that jobs have lately come to or left, in order.

use crate::NodeId;

pub(super) struct Trail {
    forgotten: u64,
    nodes: Vec<NodeId>,
    /// Beyond so many changes, a look at every node is quicker.
    longest: usize,
}

impl Trail {
    pub fn new(nodes: usize) -> Self {
        Self { forgotten: 0, nodes: Vec::new(), longest: nodes }
    }

    /// The count of all changes so far.
    #[inline]
    pub fn len(&self) -> u64 {
        self.forgotten + self.nodes.len() as u64
    }

    /// The changes after the first `seen`, unless they are too many.
    pub fn since(&self, seen: u64) -> Option<&[NodeId]> {
        Some(&self.nodes[seen.checked_sub(self.forgotten)? as usize..]).filter(|nodes| nodes.len() <= self.longest)
    }

    #[inline]
    pub fn push(&mut self, node: NodeId) {
        if self.nodes.len() > 2 * self.longest {
            self.nodes.drain(..self.longest);
            self.forgotten += self.longest as u64;
        }
        self.nodes.push(node);
    }
}
