//! What was lately given back. A request that did not fit can only fit through one of these.

/// A place in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark(usize);

/// A log that forgets what is so far back that going through it would save nothing.
pub(super) struct Releases<T> {
    entries: Vec<T>,
    forgotten: usize,
    depth: usize,
}

impl<T> Releases<T> {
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
    pub fn since(&self, Mark(mark): Mark) -> Option<&[T]> {
        self.entries.get(mark.checked_sub(self.forgotten)?..).filter(|entries| entries.len() <= self.depth)
    }

    #[inline]
    pub fn add(&mut self, entry: T) {
        if self.entries.len() > 8 * self.depth {
            self.forgotten += self.entries.drain(..self.entries.len() - self.depth).len();
        }
        self.entries.push(entry);
    }
}
