//! The jobs and array tasks that have been accepted and have not left yet.

use std::ops::{Index, IndexMut};

use super::machine::{ClassId, Hold, Machine, Resources, Search, Size};
use super::order::Rank;
use crate::reason::Reason;
use crate::{JobId, Limit, Seconds, SimTime, UserId};

/// Stands for one job or array task. Tickets sort in order of arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl Ticket {
    /// The position of its record, in order of arrival.
    pub(super) fn record(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// A small number that no other job has at the same time.
    pub(super) fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

/// What a policy may know of a job. Its true run time is not here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobView {
    /// Its position in the workload.
    pub job: JobId,
    /// Who submitted it.
    pub user: UserId,
    /// When it was submitted.
    pub submit: SimTime,
    /// What it needs at least, or once it runs, what it holds.
    pub size: Size,
    /// When it is killed.
    pub limit: Limit,
    /// The run time that is planned for it.
    pub estimate: Seconds,
    /// When it started.
    pub start: Option<SimTime>,
}

pub(super) struct Task {
    pub ticket: Ticket,
    pub view: JobView,
    pub class: Result<ClassId, Reason>,
    pub runtime: Seconds,
    /// Its standing while it is in the policy's queue.
    pub queued: Option<Rank>,
    /// Its reservation, or what it runs on.
    pub hold: Option<Hold>,
    /// What holds it now. It becomes the pending reason if it outlasts the second.
    pub held_by: Reason,
    /// Its pending reason, and since when it has had that.
    pub reason: (Reason, SimTime),
}

impl Task {
    /// The search for a start up to `latest`, if it is in the queue.
    #[inline]
    pub fn search(&self, latest: SimTime) -> Option<Search<'_>> {
        let rank = self.queued.as_ref()?;
        Some(Search { class: rank.class, duration: rank.estimate, latest, own: self.hold.as_ref() })
    }

    #[inline(always)]
    pub fn replace_hold(&mut self, hold: Hold, machine: &mut Machine<'_>) {
        match &self.hold {
            Some(old) => machine.exchange(old, &hold),
            None => machine.take(&hold),
        }
        self.hold = Some(hold);
    }

    /// How long it runs unless it is cancelled.
    pub fn duration(&self) -> Seconds {
        self.view.limit.seconds().map_or(self.runtime, |limit| limit.min(self.runtime))
    }
}

/// Tasks in slots that are used again, so that memory follows the length of the queue and not of the trace.
#[derive(Default)]
pub(super) struct Tasks {
    slots: Vec<Task>,
    vacant: Vec<u32>,
}

/// What a vacant slot's task has for a ticket, so that one comparison tells whether a ticket still holds.
const VOID: Ticket = Ticket(u64::MAX);

impl Tasks {
    #[inline(always)]
    pub fn insert(&mut self, record: usize, task: impl FnOnce(Ticket) -> Task) -> Ticket {
        let slot = self.vacant.pop().unwrap_or(self.slots.len() as u32);
        let ticket = Ticket((record as u64) << 32 | u64::from(slot));
        match self.slots.get_mut(ticket.slot()) {
            Some(vacant) => *vacant = task(ticket),
            None => self.slots.push(task(ticket)),
        }
        ticket
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket) {
        let task = &mut self.slots[ticket.slot()];
        (task.ticket, task.hold) = (VOID, None);
        self.vacant.push(ticket.slot() as u32);
    }

    #[inline(always)]
    pub fn get(&self, ticket: Ticket) -> Option<&Task> {
        self.slots.get(ticket.slot()).filter(|task| task.ticket == ticket)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Task> {
        self.slots.get_mut(ticket.slot()).filter(|task| task.ticket == ticket)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        self.slots.iter().filter(|task| task.ticket != VOID)
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }
}

const LEFT: &str = "the ticket's job has ended or was cancelled";

impl Index<Ticket> for Tasks {
    type Output = Task;

    #[inline]
    fn index(&self, ticket: Ticket) -> &Task {
        self.get(ticket).expect(LEFT)
    }
}

impl IndexMut<Ticket> for Tasks {
    #[inline]
    fn index_mut(&mut self, ticket: Ticket) -> &mut Task {
        self.get_mut(ticket).expect(LEFT)
    }
}
