//! The live reservations by time, so that a question about a few hours does not visit a year of them.

use super::booking::{Booking, ReservationId};
use crate::SimTime;
use crate::site::ReservedNodes;

#[derive(Default)]
pub(super) struct Timetable {
    /// Those with a fixed start, by start.
    fixed: Vec<Occurrence>,
    /// The ends of all, ascending.
    ends: Vec<SimTime>,
    pub floating: Vec<ReservationId>,
    pub magnetic: Vec<ReservationId>,
    /// Those with a fixed start and a number of nodes, which may be swapped at any time.
    pub counted: Vec<ReservationId>,
}

struct Occurrence {
    id: ReservationId,
    start: SimTime,
    end: SimTime,
    /// The latest end of this one and those before it.
    reach: SimTime,
}

impl Timetable {
    pub fn of<'a>(live: impl Iterator<Item = (ReservationId, &'a Booking)>) -> Self {
        let mut table = Self::default();
        for (id, &Booking { start, end, ref spec, .. }) in live {
            table.ends.push(end);
            table.magnetic.extend(spec.flags.magnetic.then_some(id));
            if spec.flags.time_float {
                table.floating.push(id);
            } else {
                table.fixed.push(Occurrence { id, start, end, reach: end });
                table.counted.extend(matches!(spec.nodes, ReservedNodes::Count(..)).then_some(id));
            }
        }
        table.ends.sort();
        table.fixed.sort_by_key(|occurrence| occurrence.start);
        for position in 1..table.fixed.len() {
            table.fixed[position].reach = table.fixed[position].end.max(table.fixed[position - 1].reach);
        }
        table
    }

    /// Those with a fixed start that overlap a stretch of time.
    pub fn between(&self, from: SimTime, until: SimTime) -> impl Iterator<Item = ReservationId> {
        let unfinished = &self.fixed[self.fixed.partition_point(|occurrence| occurrence.reach <= from)..];
        let begun = unfinished.iter().take_while(move |occurrence| occurrence.start < until);
        begun.filter(move |occurrence| occurrence.end > from).map(|occurrence| occurrence.id)
    }

    /// Equal for stretches of time that the same fixed reservations overlap.
    pub fn place_of(&self, from: SimTime, until: SimTime) -> (usize, usize) {
        let begun = self.fixed.partition_point(|occurrence| occurrence.start < until);
        (self.ends.partition_point(|&end| end <= from), begun)
    }

    /// Those whose fixed start has come.
    pub fn begun_by(&self, time: SimTime) -> impl Iterator<Item = ReservationId> {
        self.fixed.iter().take_while(move |occurrence| occurrence.start <= time).map(|occurrence| occurrence.id)
    }

    pub fn first_start(&self) -> Option<SimTime> {
        self.fixed.first().map(|occurrence| occurrence.start)
    }

    /// The first fixed start at or after a moment.
    pub fn start_from(&self, time: SimTime) -> Option<SimTime> {
        self.fixed.get(self.fixed.partition_point(|occurrence| occurrence.start < time)).map(|next| next.start)
    }

    pub fn first_end(&self) -> Option<SimTime> {
        self.ends.first().copied()
    }

    /// The first end at or after a moment.
    pub fn end_from(&self, time: SimTime) -> Option<SimTime> {
        self.ends.get(self.ends.partition_point(|&end| end < time)).copied()
    }
}
