//! Advance reservations: their lives, and which nodes, cores and licences they leave a job.

mod booking;
mod upkeep;

use smallvec::SmallVec;

use self::booking::Booking;
pub(super) use self::booking::{ReservationId, Reservations};
use super::Controller;
use super::job::{Job, JobKey, Way};
use super::queue::Entry;
use super::selection::Failure;
use crate::admission::SubmitError;
use crate::matcher::NodeShare;
use crate::reason::Reason;
use crate::site::{OverSubscribe, ReservedNodes};
use crate::{Limit, NodeSet, Seconds, SimTime, YEAR};

/// How often a start is moved past reservations before the job is given up on.
const MOST_MOVES: usize = 10;

/// What reservations leave a job for one stretch of time.
#[derive(Default)]
pub(super) struct Access {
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
pub(super) enum Barrier {
    /// One covers its whole partition until then.
    Maintenance(SimTime),
    /// One has a node that it requires until then.
    RequiredNode(SimTime),
    /// Its own starts then.
    NotYet(SimTime),
    /// Its own cannot take it.
    Unfit,
}

impl Controller<'_> {
    pub(super) fn reservations_named_by(&self, job: &Job) -> Result<SmallVec<[ReservationId; 1]>, SubmitError> {
        let find = |name: &String| {
            let id = self.reservations.named(name).ok_or(SubmitError::InvalidReservation)?;
            let booking = &self.reservations[id];
            let shape = self.matcher.shape(job.ways[0].choice.shape);
            let inside = shape.suitable.and(&booking.nodes);
            let too_small =
                inside.len() < shape.min_nodes as usize || shape.required.iter().any(|nodes| !nodes.is_subset(&inside));
            if !self.admits(booking, job, &job.ways[0]) {
                Err(SubmitError::ReservationAccess)
            } else if too_small && !booking.reaches_outside() && job.ways.len() == 1 && booking.start <= self.now {
                Err(SubmitError::NodeConfiguration)
            } else {
                Ok(id)
            }
        };
        job.request.options.reservations.iter().map(find).collect()
    }

    fn admits(&self, booking: &Booking, job: &Job, way: &Way) -> bool {
        let (spec, accounting) = (&booking.spec, &self.site.accounting);
        let user = self.workload.users[job.user].as_str();
        let lineage = job.association.into_iter().flat_map(|association| accounting.lineage(association));
        let accounts = lineage.map(|level| accounting.associations[level].account.as_str());
        !spec.flags.time_float
            && (user == "root"
                || spec.users.admits([user].into_iter())
                    && spec.accounts.admits(accounts.chain(job.request.options.account.as_deref()))
                    && spec.qos.admits(way.qos.map(|qos| accounting.qos[qos].name.as_str()).into_iter()))
    }

    /// The magnetic reservations that draw in a job which names none.
    pub(super) fn magnets_for<'a>(&'a self, job: &'a Job, way: &'a Way) -> impl Iterator<Item = ReservationId> + 'a {
        let draws = move |booking: &Booking| {
            booking.spec.flags.magnetic && job.reservations.is_empty() && self.admits(booking, job, way)
        };
        self.reservations.live().filter(move |(_, booking)| draws(booking)).map(|(id, _)| id)
    }

    /// Whether a job waits for the one reservation that it names to be active.
    pub(super) fn awaits_reservation(&mut self, key: JobKey) -> bool {
        let [id] = self.jobs[key].reservations[..] else { return false };
        let Booking { start, end, spec, .. } = &self.reservations[id];
        if spec.flags.flex {
            return false;
        }
        if self.now <= *end {
            self.wakes.schedule(if self.now < *start { *start } else { *end + 1 }, key);
        }
        self.now < *start || self.now > *end
    }

    pub(super) fn compete_for_reserved_nodes(&self, job: &Job, other: &Job) -> bool {
        let outside = |job: &Job| job.reservations.iter().any(|&id| self.reservations[id].reaches_outside());
        match (job.reservations.is_empty(), other.reservations.is_empty()) {
            (_, true) => job.reservations.is_empty(),
            (unreserved, false) => {
                (unreserved || outside(job)) && outside(other)
                    || job.reservations.iter().any(|id| other.reservations.contains(id))
            }
        }
    }

    /// Whether the entry's reservation has enough nodes in its partition to be worth a turn, as far as trials have told.
    pub(super) fn fits_reservation(&self, entry: &Entry) -> bool {
        entry.reservation.map(|id| &self.reservations[id]).is_none_or(|booking| {
            booking.reaches_outside()
                || !self.jobs[entry.job].is_sized
                || booking.nodes.overlap(&self.site.partitions[entry.partition].nodes)
                    >= self.matcher.shape(entry.shape).min_nodes as usize
        })
    }

    pub(super) fn has_outstayed(&self, id: ReservationId) -> bool {
        let booking = &self.reservations[id];
        !booking.spec.flags.flex && booking.end + self.site.scheduler.reservation_over_run.or_a_year() < self.now
    }

    /// How long a job is taken to last when reservations are in its way.
    pub(super) fn length_against_reservations(&self, entry: &Entry, time_limit: Option<Limit>) -> Seconds {
        let partition = &self.site.partitions[entry.partition];
        let turns = match partition.oversubscribe {
            OverSubscribe::Yes(jobs) | OverSubscribe::Force(jobs) if self.site.preemption.gang => jobs.max(1).into(),
            _ => 1,
        };
        time_limit.unwrap_or(partition.max_time).seconds().map_or(YEAR, |seconds| seconds * turns)
    }

    /// Writes the reason of a job that its own reservation does not take.
    pub(super) fn refuse_member(&mut self, entry: &Entry, barrier: Barrier) -> Failure {
        self.jobs[entry.job].status.set(Reason::Reservation);
        if barrier == Barrier::Unfit { Failure::Impossible } else { Failure::Reservation }
    }

    pub(super) fn access_now(&self, entry: &Entry, length: Seconds) -> Result<Access, Barrier> {
        self.access_at(entry, self.now, length)
    }

    /// The first time from `start` on at which no reservation bars the job altogether, with what is left to it then.
    pub(super) fn access_from(&self, entry: &Entry, mut start: SimTime, length: Seconds) -> Option<(SimTime, Access)> {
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

    /// The reservations that overlap a stretch of time.
    fn during(&self, start: SimTime, length: Seconds) -> impl Iterator<Item = (ReservationId, &Booking)> {
        self.reservations.live().filter(move |(_, booking)| {
            let (from, until) = booking.span(self.now);
            if booking.spec.flags.time_float {
                self.expires_at(self.now + 1);
            }
            self.expires_at(from - length + 1);
            self.expires_at(until);
            from < start + length && until > start
        })
    }

    fn access_at(&self, entry: &Entry, start: SimTime, length: Seconds) -> Result<Access, Barrier> {
        if let Some(own) = entry.reservation {
            return self.access_of_member(entry, own, start, length);
        }
        let mut access = Access::default();
        let (shape, partition) = (self.matcher.shape(entry.shape), &self.site.partitions[entry.partition]);
        for (_, booking) in self.during(start, length).filter(|(_, booking)| !booking.nodes.is_empty()) {
            let (spec, end) = (&booking.spec, booking.span(self.now).1);
            let everything = spec.nodes == ReservedNodes::All && spec.cores.is_none();
            if everything && (spec.partition.is_none() || spec.partition == Some(entry.partition))
                || spec.flags.maintenance && partition.nodes.is_subset(&booking.nodes)
            {
                return Err(Barrier::Maintenance(end));
            }
            let whole = booking.cores.is_empty() || shape.whole_node;
            if whole && shape.required.iter().any(|required| required.overlaps(&booking.nodes)) {
                return Err(Barrier::RequiredNode(end));
            } else if whole {
                access.nodes.get_or_insert_with(|| self.site.all_nodes()).subtract(&booking.nodes);
            } else {
                access.withheld.extend_from_slice(&booking.cores);
            }
            access.overlapped |= partition.nodes.overlaps(&booking.nodes);
        }
        Ok(access)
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

    /// Imagines the nodes as they are, with the cores that reservations withhold in use too.
    pub(super) fn imagine_as_they_are(&mut self, access: &Access) {
        self.vision.clear();
        self.vision.withhold(&self.cluster, &access.withheld);
    }

    /// Whether the job's licences are in use, or reserved for others during a run from `start`.
    pub(super) fn lacks_licences(&self, entry: &Entry, start: SimTime, time_limit: Option<Limit>) -> bool {
        !self.jobs[entry.job].licences.is_empty()
            && self.lacks_licences_for(entry, start, self.length_against_reservations(entry, time_limit))
    }

    fn lacks_licences_for(&self, entry: &Entry, start: SimTime, length: Seconds) -> bool {
        self.jobs[entry.job]
            .licences
            .iter()
            .any(|&(licence, count)| self.licence_deficit(entry, licence, count, start, length) > 0)
    }

    /// How many of a licence the job is short of.
    pub(super) fn licence_deficit(
        &self,
        entry: &Entry,
        licence: u32,
        count: u64,
        start: SimTime,
        length: Seconds,
    ) -> u64 {
        let others = self.during(start, length).filter(|&(id, _)| Some(id) != entry.reservation);
        let reserved: u64 = others.map(|(_, booking)| booking.reserved(licence)).sum();
        (self.licences_in_use[licence as usize] + reserved + count)
            .saturating_sub(self.site.licences[licence as usize].1)
    }

    /// When the first reservation that ends at or after `time` does.
    pub(super) fn first_reservation_end(&self, time: SimTime) -> Option<SimTime> {
        let ends = self.reservations.live().map(|(_, booking)| booking.end);
        ends.inspect(|&end| self.expires_at(end + 1)).filter(|&end| end >= time).min()
    }

    /// The start of the first future reservation, other than its own, that a running job would be in the way of.
    pub(super) fn first_reservation_against(&self, job: &Job) -> Option<SimTime> {
        let stay = job.running();
        let in_the_way = |booking: &Booking| {
            booking.holds_any_of(&job.licences)
                || stay.placement.shares.iter().any(|share| booking.nodes.contains(share.node))
        };
        let others =
            self.reservations.live().filter(|&(id, booking)| Some(id) != stay.reservation && in_the_way(booking));
        others.map(|(_, booking)| booking.start).filter(|&start| start > self.now).min()
    }
}
