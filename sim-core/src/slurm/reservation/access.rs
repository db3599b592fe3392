//! Which nodes and cores the reservations leave a job for a stretch of time.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::booking::{Booking, ReservationId};
use crate::matcher::NodeShare;
use crate::site::ReservedNodes;
use crate::slurm::Controller;
use crate::slurm::queue::Entry;
use crate::{NodeSet, PartitionId, Seconds, SimTime};

/// Past so many answers the memory starts afresh.
const MOST_ANSWERS: usize = 1 << 14;
/// How often a start is moved past reservations before the job is given up on.
const MOST_MOVES: usize = 10;

/// What reservations leave a job for one stretch of time.
#[derive(Clone, Default)]
pub(in crate::slurm) struct Access {
    /// The nodes that it may use; `None` is all.
    pub nodes: Option<NodeSet>,
    /// Those that are outside its own flexible reservation.
    pub outside: Option<NodeSet>,
    /// Cores that it may not use.
    pub withheld: Vec<NodeShare>,
    /// Whether somebody else's reservation took nodes away.
    pub overlapped: bool,
}

/// Why reservations leave a job nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::slurm) enum Barrier {
    /// One covers its whole partition until then.
    Maintenance(SimTime),
    /// One has a node that it requires until then.
    RequiredNode(SimTime),
    /// Its own starts then.
    NotYet(SimTime),
    /// Its own cannot take it.
    Unfit,
}

/// What outsiders have been left so far. Backfill asks again after the end of each reservation, for every job.
#[derive(Default)]
pub(super) struct Answers(RefCell<FxHashMap<Situation, Result<Access, Barrier>>>);

#[derive(PartialEq, Eq, Hash)]
struct Situation {
    overlapping: (usize, usize),
    partition: PartitionId,
    whole_node: bool,
}

impl Controller<'_> {
    pub(in crate::slurm) fn access_now(&self, entry: &Entry, length: Seconds) -> Result<Access, Barrier> {
        self.access_at(entry, self.now, length)
    }

    /// The first time from `start` on at which no reservation bars the job altogether, with what is left to it then.
    pub(in crate::slurm) fn access_from(
        &self,
        entry: &Entry,
        mut start: SimTime,
        length: Seconds,
    ) -> Option<(SimTime, Access)> {
        for _ in 0..=MOST_MOVES {
            match self.access_at(entry, start, length) {
                Ok(access) if entry.reservation.is_some() || self.reservations.is_empty() => {
                    return Some((start, access));
                }
                Ok(access) if !self.lacks_licences_for(entry, start, length) => return Some((start, access)),
                Ok(_) => {
                    let licences = &self.jobs[entry.job].licences;
                    let holding = self.during(start, length).filter(|(_, booking)| booking.holds_any_of(licences));
                    start = holding.map(|(_, booking)| booking.end).min()?;
                }
                Err(Barrier::Maintenance(end) | Barrier::RequiredNode(end)) => start = end,
                Err(Barrier::NotYet(_) | Barrier::Unfit) => return None,
            }
        }
        None
    }

    /// What holds for a job of this length does so only until a reservation enters or leaves its time.
    fn expire_with_reservations(&self, length: Seconds) {
        let timetable = &self.reservations.timetable;
        let shifts = [
            timetable.start_from(self.now + length).map(|next| next - length + 1),
            timetable.end_from(self.now + 1),
            timetable.floating.first().map(|_| self.now + 1),
        ];
        shifts.into_iter().flatten().for_each(|moment| self.expires_at(moment));
    }

    /// The reservations that overlap a stretch of time, in no order.
    pub(super) fn during(&self, start: SimTime, length: Seconds) -> impl Iterator<Item = (ReservationId, &Booking)> {
        self.expire_with_reservations(length);
        let timetable = &self.reservations.timetable;
        let floating = timetable.floating.iter().copied().filter(move |&id| {
            let (from, until) = self.reservations[id].span(self.now);
            from < start + length && until > start
        });
        timetable.between(start, start + length).chain(floating).map(|id| (id, &self.reservations[id]))
    }

    fn access_at(&self, entry: &Entry, start: SimTime, length: Seconds) -> Result<Access, Barrier> {
        if let Some(own) = entry.reservation {
            return self.access_of_member(entry, own, start, length);
        } else if self.reservations.is_empty() {
            return Ok(Access::default());
        }
        let (shape, timetable) = (self.matcher.shape(entry.shape), &self.reservations.timetable);
        if self.options.plain || shape.required.is_some() || !timetable.floating.is_empty() {
            return self.access_of_outsider(entry, start, length);
        }
        if start == self.now {
            self.expire_with_reservations(length);
        }
        let mut answers = self.reservations.answers.0.borrow_mut();
        if answers.len() >= MOST_ANSWERS {
            answers.clear();
        }
        let overlapping = timetable.place_of(start, start + length);
        let situation = Situation { overlapping, partition: entry.partition, whole_node: shape.whole_node };
        answers.entry(situation).or_insert_with(|| self.access_of_outsider(entry, start, length)).clone()
    }

    fn access_of_outsider(&self, entry: &Entry, start: SimTime, length: Seconds) -> Result<Access, Barrier> {
        let (mut access, mut barriers) = (Access::default(), Vec::new());
        let (shape, partition) = (self.matcher.shape(entry.shape), &self.site.partitions[entry.partition]);
        self.during(start, length).filter(|(_, booking)| !booking.nodes.is_empty()).for_each(|(id, booking)| {
            let (spec, end) = (&booking.spec, || booking.span(self.now).1);
            let everything = matches!(spec.nodes, ReservedNodes::All) && spec.cores.is_none();
            let whole = booking.cores.is_empty() || shape.whole_node;
            if everything && (spec.partition.is_none() || spec.partition == Some(entry.partition))
                || spec.flags.maintenance && partition.nodes.is_subset(&booking.nodes)
            {
                barriers.push((id, Barrier::Maintenance(end())));
            } else if whole && shape.required.iter().any(|required| required.overlaps(&booking.nodes)) {
                barriers.push((id, Barrier::RequiredNode(end())));
            } else if whole {
                access.nodes.get_or_insert_with(|| self.site.all_nodes()).subtract(&booking.nodes);
            } else {
                access.withheld.extend_from_slice(&booking.cores);
            }
            access.overlapped = access.overlapped || partition.nodes.overlaps(&booking.nodes);
        });
        // Slurm stops at the oldest reservation that bars the job.
        barriers.into_iter().min_by_key(|&(id, _)| id).map_or(Ok(access), |(_, barrier)| Err(barrier))
    }

    fn access_of_member(
        &self,
        entry: &Entry,
        id: ReservationId,
        start: SimTime,
        length: Seconds,
    ) -> Result<Access, Barrier> {
        let own = &self.reservations[id];
        let flags = own.spec.flags;
        [own.start, own.end + 1, own.end - length + 1].into_iter().for_each(|edge| self.expires_at(edge));
        let required = &self.matcher.shape(entry.shape).required;
        if !flags.flex {
            if entry.magnetic && start + length > own.end {
                return Err(Barrier::Unfit);
            } else if start < own.start {
                return Err(Barrier::NotYet(own.start));
            } else if start > own.end || !flags.any_nodes && required.iter().any(|nodes| !nodes.is_subset(&own.nodes)) {
                return Err(Barrier::Unfit);
            }
        }
        let partition = &self.site.partitions[entry.partition].nodes;
        let mut nodes = if own.reaches_outside() { partition.clone() } else { partition.and(&own.nodes) };
        let mut access = Access { outside: flags.flex.then(|| partition.without(&own.nodes)), ..Access::default() };
        for (_, other) in self.during(start, length).filter(|&(other, _)| other != id && !flags.maintenance) {
            if flags.overlap && !other.spec.flags.maintenance {
                continue;
            } else if other.cores.is_empty() {
                access.overlapped |= nodes.overlaps(&other.nodes);
                nodes.subtract(&other.nodes);
            } else if flags.flex {
                access.withheld.extend_from_slice(&other.cores);
            }
        }
        if !flags.flex {
            access.withheld.extend_from_slice(&own.other_cores);
        }
        access.nodes = Some(nodes);
        Ok(access)
    }
}
