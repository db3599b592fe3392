//! When each waiting job's reservation starts.

use super::Ticket;
use crate::SimTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    start: SimTime,
    /// Counts the changes of all reservations up to the last of this one.
    change: u64,
    ticket: Ticket,
}

#[derive(Default)]
pub(super) struct Reservations {
    entries: Vec<Entry>,
    /// By a ticket's slot, its position among the entries.
    positions: Vec<Option<u32>>,
    changes: u64,
    /// The earliest start, where known.
    first: Option<SimTime>,
}

impl Reservations {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds a reservation or moves it earlier.
    #[inline]
    pub fn set(&mut self, ticket: Ticket, start: SimTime) {
        if self.positions.len() <= ticket.slot() {
            self.positions.resize(ticket.slot() + 1, None);
        }
        self.changes += 1;
        self.first = self.first.map(|first| first.min(start));
        let entry = Entry { start, change: self.changes, ticket };
        let position = *self.positions[ticket.slot()].get_or_insert(self.entries.len() as u32);
        match self.entries.get_mut(position as usize) {
            Some(known) => *known = entry,
            None => self.entries.push(entry),
        }
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket) {
        let Some(position) = self.positions.get_mut(ticket.slot()).and_then(Option::take) else { return };
        let removed = self.entries.swap_remove(position as usize);
        self.first.take_if(|first| *first == removed.start);
        if let Some(moved) = self.entries.get(position as usize) {
            self.positions[moved.ticket.slot()] = Some(position);
        }
    }

    /// Removes those for which `keep` says no.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(Ticket, SimTime) -> bool) {
        for position in (0..self.entries.len()).rev() {
            let Entry { ticket, start, .. } = self.entries[position];
            if !keep(ticket, start) {
                self.remove(ticket);
            }
        }
    }

    /// The earliest start, or never.
    #[inline]
    pub fn first(&mut self) -> SimTime {
        *self
            .first
            .get_or_insert_with(|| self.entries.iter().fold(SimTime::NEVER, |first, entry| first.min(entry.start)))
    }

    /// The jobs whose time has come, in the order in which their reservations last changed.
    pub fn due(&mut self, now: SimTime) -> Vec<Ticket> {
        if self.first() > now {
            return Vec::new();
        }
        let mut due: Vec<Entry> = self.entries.iter().filter(|entry| entry.start <= now).copied().collect();
        due.sort_unstable();
        due.into_iter().map(|entry| entry.ticket).collect()
    }
}
