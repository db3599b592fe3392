//! The future events of a textbook run.
//!
//! Unlike [`EventQueue`](crate::events::EventQueue) it cannot move or withdraw an event, which spares a hash table
//! that cost a fifth of a run. The events of a job that has left are skipped instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Ticket;
use super::tasks::Task;
use crate::SimTime;

/// In their order within a second. Submissions come after the first kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    EstimateRunsOut,
    End,
    Cancel,
    GateOpens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Event {
    pub time: SimTime,
    /// Its kind, and below that its number, so that jobs end in the order in which they started.
    sequence: u64,
    pub ticket: Ticket,
}

const KIND_SHIFT: u32 = u64::BITS - 2;

impl Event {
    #[inline(always)]
    pub fn kind(&self) -> Kind {
        match self.sequence >> KIND_SHIFT {
            0 => Kind::EstimateRunsOut,
            1 => Kind::End,
            2 => Kind::Cancel,
            _ => Kind::GateOpens,
        }
    }
}

impl Ord for Event {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        // One wide comparison has no branch to mispredict.
        let key = |event: &Self| i128::from(event.time.0) << 64 | i128::from(event.sequence);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Event {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    events: BinaryHeap<Reverse<Event>>,
    scheduled: u64,
}

impl Agenda {
    #[inline]
    pub fn schedule(&mut self, time: SimTime, kind: Kind, ticket: Ticket) {
        self.scheduled += 1;
        self.events.push(Reverse(Event { time, sequence: (kind as u64) << KIND_SHIFT | self.scheduled, ticket }));
    }

    /// Notes when a running task's estimate runs out, if it does.
    #[inline(always)]
    pub fn watch_estimate(&mut self, task: &Task, start: SimTime) {
        if task.duration() > task.view.estimate {
            self.schedule(start + task.view.estimate, Kind::EstimateRunsOut, task.ticket);
        }
    }

    /// When the next event of a job that is still `present` is due, or never.
    #[inline]
    pub fn next_time(&mut self, present: impl Fn(Ticket) -> bool) -> SimTime {
        while let Some(Reverse(event)) = self.events.peek() {
            if present(event.ticket) {
                return event.time;
            }
            self.events.pop();
        }
        SimTime::NEVER
    }

    /// Whether the next event is due and of a kind up to `last`.
    #[inline(always)]
    pub fn any_due(&self, now: SimTime, last: Kind) -> bool {
        self.events.peek().is_some_and(|Reverse(event)| event.time <= now && event.kind() <= last)
    }

    /// Takes that event.
    #[inline(always)]
    pub fn pop_due(&mut self, now: SimTime, last: Kind) -> Option<Event> {
        self.any_due(now, last).then_some(())?;
        self.events.pop().map(|Reverse(event)| event)
    }
}
