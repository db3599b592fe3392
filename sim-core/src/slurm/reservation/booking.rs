//! Reservations as the controller holds them.

use std::ops::{Index, IndexMut};

use super::access::Answers;
use super::timetable::Timetable;
use crate::ids::id;
use crate::matcher::NodeShare;
use crate::site::Reservation;
use crate::{NodeSet, Seconds, SimTime};

id!(
    /// A position in [`Reservations`]; it is never used again.
    pub(in crate::slurm) ReservationId
);

pub(in crate::slurm) struct Booking {
    pub spec: Reservation,
    /// The position among the site's commands of the one that made it.
    pub command: u32,
    pub exists: bool,
    pub nodes: NodeSet,
    /// The cores that it has, unless it has whole nodes, and the other cores of those nodes.
    pub cores: Vec<NodeShare>,
    pub other_cores: Vec<NodeShare>,
    /// Positions in the site's licences, with counts.
    pub licences: Vec<(u32, u64)>,
    /// Its present or next occurrence.
    pub start: SimTime,
    pub end: SimTime,
    pub first_start: SimTime,
    /// How far ahead a floating start stays.
    pub lead: Seconds,
    /// Its place among all by start time, which breaks ties in the queue.
    pub order: u16,
    /// Whether the check has seen this occurrence begin.
    pub announced: bool,
    pub running: u32,
    pub idle_since: Option<SimTime>,
}

impl Booking {
    /// Whether its jobs may also use nodes outside it.
    pub fn reaches_outside(&self) -> bool {
        self.spec.flags.flex || self.spec.flags.any_nodes
    }

    /// The time that it keeps others out for, as seen at `now`.
    pub fn span(&self, now: SimTime) -> (SimTime, SimTime) {
        if self.spec.flags.time_float {
            (now + self.lead, now + self.lead + (self.end - self.start))
        } else {
            (self.start, self.end)
        }
    }

    pub fn reserved(&self, licence: u32) -> u64 {
        self.licences.iter().filter(|&&(held, _)| held == licence).map(|&(_, count)| count).sum()
    }

    pub fn holds_any_of(&self, licences: &[(u32, u64)]) -> bool {
        licences.iter().any(|&(licence, _)| self.reserved(licence) > 0)
    }

    pub fn count_running(&mut self, change: i32) {
        self.running = self.running.saturating_add_signed(change);
    }
}

#[derive(Default)]
pub(in crate::slurm) struct Reservations {
    all: Vec<Booking>,
    /// Those that exist, in order of creation.
    live: Vec<ReservationId>,
    pub(super) timetable: Timetable,
    pub(super) answers: Answers,
}

impl Reservations {
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn live(&self) -> impl Iterator<Item = (ReservationId, &Booking)> {
        self.live.iter().map(|&id| (id, &self.all[id]))
    }

    pub fn named(&self, name: &str) -> Option<ReservationId> {
        self.live().find(|(_, booking)| booking.spec.name == name).map(|(id, _)| id)
    }

    pub fn any_magnetic(&self) -> bool {
        !self.timetable.magnetic.is_empty()
    }

    pub fn any_ended(&self, now: SimTime) -> bool {
        self.timetable.first_end().is_some_and(|end| end < now)
    }

    /// From when on the periodic check has anything to do.
    pub fn next_check(&self, now: SimTime) -> Option<SimTime> {
        self.timetable.first_start().map(|start| start.max(now))
    }

    /// Follows a change to a reservation or a partition.
    pub fn review(&mut self) {
        (self.timetable, self.answers) = (Timetable::of(self.live()), Answers::default());
    }

    /// Adds a reservation, or replaces the one of its name and keeps its jobs.
    pub(super) fn enter(&mut self, booking: Booking) {
        if let Some(id) = self.named(&booking.spec.name) {
            self.all[id] = Booking { running: self.all[id].running, ..booking };
        } else {
            self.live.push(ReservationId::at(self.all.len()));
            self.all.push(booking);
        }
        let mut by_start = self.live.clone();
        by_start.sort_by_key(|&id| self.all[id].start);
        for (order, id) in by_start.into_iter().enumerate() {
            self.all[id].order = order as u16;
        }
        self.review();
    }

    pub(super) fn delete(&mut self, id: ReservationId) {
        self.all[id].exists = false;
        self.live.retain(|&other| other != id);
        self.review();
    }

    /// Moves a reservation on to its next occurrence.
    pub(super) fn repeat(&mut self, id: ReservationId, step: Seconds) {
        let booking = &mut self.all[id];
        (booking.start, booking.end) = (booking.start + step, booking.end + step);
        (booking.announced, booking.idle_since) = (false, None);
        self.review();
    }
}

impl Index<ReservationId> for Reservations {
    type Output = Booking;
    fn index(&self, id: ReservationId) -> &Booking {
        &self.all[id]
    }
}

impl IndexMut<ReservationId> for Reservations {
    fn index_mut(&mut self, id: ReservationId) -> &mut Booking {
        &mut self.all[id]
    }
}
