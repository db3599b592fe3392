//! The queue of future events.

use std::cmp::Reverse;
use std::hash::Hash;

use priority_queue::PriorityQueue;
use rustc_hash::FxBuildHasher;

use crate::SimTime;

/// Events by time and then by their own order, which gives the phase within a second and the sequence within a phase.
///
/// An event is queued at most once, so scheduling it again moves it.
pub struct EventQueue<E: Hash + Eq> {
    queue: PriorityQueue<E, Reverse<(SimTime, E)>, FxBuildHasher>,
}

impl<E: Copy + Hash + Ord> Default for EventQueue<E> {
    fn default() -> Self {
        Self { queue: PriorityQueue::with_default_hasher() }
    }
}

impl<E: Copy + Hash + Ord> EventQueue<E> {
    /// Queues the event, or moves it if it is queued already.
    pub fn schedule(&mut self, time: SimTime, event: E) {
        self.queue.push(event, Reverse((time, event)));
    }

    /// Withdraws the event and tells when it was due.
    pub fn cancel(&mut self, event: E) -> Option<SimTime> {
        self.queue.remove(&event).map(|(_, Reverse((time, _)))| time)
    }

    /// The next event and its time.
    pub fn peek(&self) -> Option<(SimTime, E)> {
        self.queue.peek().map(|(_, Reverse(next))| *next)
    }

    /// Takes the next event.
    pub fn pop(&mut self) -> Option<(SimTime, E)> {
        self.queue.pop().map(|(_, Reverse(next))| next)
    }
}
