//! Advance reservations: whose they are, and what they mean for a waiting or a running job.

mod access;
mod booking;
mod timetable;
mod upkeep;

use smallvec::SmallVec;

pub(super) use self::access::{Access, Barrier};
use self::booking::Booking;
pub(super) use self::booking::{ReservationId, Reservations};
use super::Controller;
use super::job::{Job, JobKey, Way};
use super::queue::Entry;
use super::selection::Failure;
use crate::admission::SubmitError;
use crate::reason::Reason;
use crate::site::OverSubscribe;
use crate::{Limit, Seconds, SimTime, YEAR};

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
        let draws =
            move |&id: &ReservationId| job.reservations.is_empty() && self.admits(&self.reservations[id], job, way);
        self.reservations.timetable.magnetic.iter().copied().filter(draws)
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
        let timetable = &self.reservations.timetable;
        timetable.end_from(self.now).into_iter().for_each(|next| self.expires_at(next + 1));
        timetable.end_from(time)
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
