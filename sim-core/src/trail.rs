//! The nodes that have lately changed, in order, so that what was worked out earlier can catch up.

use crate::NodeId;

/// A place in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(usize);

impl Mark {
    /// The place after one more entry.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A log of nodes that forgets what is so far back that going through it would save nothing.
pub(crate) struct Trail {
    entries: Vec<NodeId>,
    forgotten: usize,
    depth: usize,
}

impl Trail {
    pub fn new(depth: usize) -> Self {
        Self { entries: Vec::new(), forgotten: 0, depth }
    }

    /// The present.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.forgotten + self.entries.len())
    }

    /// The entries after a mark, unless they are too many.
    #[inline]
    pub fn since(&self, Mark(mark): Mark) -> Option<&[NodeId]> {
        self.entries.get(mark.checked_sub(self.forgotten)?..).filter(|entries| entries.len() <= self.depth)
    }

    #[inline]
    pub fn add(&mut self, entry: NodeId) {
        if self.entries.len() > 8 * self.depth {
            self.forgotten += self.entries.drain(..self.entries.len() - self.depth).len();
        }
        self.entries.push(entry);
    }
}
