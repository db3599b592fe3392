//! The controller's timers: what is due to a job, and when a pass, a cycle, a ping or a purge is.

use std::collections::VecDeque;

use super::Controller;
use super::job::{ArrayId, Job, JobKey, Phase};
use super::main_pass::Depth;
use crate::{JobId, MINUTE, Seconds, SimTime};

/// Time limits are enforced this often.
pub(super) const SWEEP: Seconds = 30;
pub(super) const RESERVATION_CHECK: Seconds = 5;
const FIRST_PASS: SimTime = SimTime(3);
const FIRST_PING: SimTime = SimTime(4);

/// What is due to a job. Within a second, events come in the order of the variants and then of the jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Event {
    /// The sweep finds it past its limit.
    Overrun(Due),
    /// Its epilog is over.
    Leave(Due),
    Exit(Due),
    /// `scancel`, for a job or all of an array.
    Cancel(Due, Option<ArrayId>),
}

/// The job that an event is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Due {
    pub id: JobId,
    task: Option<u32>,
    pub key: JobKey,
}

impl Due {
    pub fn of(key: JobKey, job: &Job) -> Self {
        Self { id: job.id, task: job.task(), key }
    }
}

pub(super) struct Timers {
    /// When the tick will serve the outstanding request for a limited pass.
    pub deferred: Option<SimTime>,
    /// A pass that `sched_min_interval` holds back.
    pub postponed: Option<(SimTime, Depth)>,
    pub last_deferred_pass: SimTime,
    pub last_pass: Option<SimTime>,
    /// When the last backfill cycle ended.
    pub last_cycle: SimTime,
    pub last_touch: SimTime,
    /// Finished jobs that the controller still lists: when each lot is purged, and how many it has.
    pub purges: VecDeque<(SimTime, u32)>,
    /// Jobs that count against `MaxJobCount`.
    pub listed_jobs: u32,
    /// Waiting jobs with a deadline, which the purge looks at.
    pub deadlines: u32,
    /// While the generation stays this one, nothing but timed passes and cycles is due before this time.
    pub calm: (u64, SimTime),
    /// The first second in which jobs can still exit.
    pub next_exits: SimTime,
    /// The last moment at which a job ran or an input took effect.
    pub busy_until: SimTime,
    /// The last moment that waiting jobs are known to wait for, such as a begin time or a repair.
    pub awaited_until: SimTime,
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            deferred: Some(FIRST_PASS),
            postponed: None,
            last_deferred_pass: SimTime::ZERO,
            last_pass: None,
            last_cycle: SimTime::ZERO,
            last_touch: SimTime::ZERO,
            purges: VecDeque::new(),
            listed_jobs: 0,
            deadlines: 0,
            calm: (0, SimTime::ZERO),
            next_exits: SimTime::ZERO,
            busy_until: SimTime::ZERO,
            awaited_until: SimTime::ZERO,
        }
    }
}

impl Controller<'_> {
    /// Something changed in a way that lets backfill's next cycle run.
    pub(super) fn touch(&mut self) {
        self.timers.last_touch = self.timers.last_touch.max(self.now);
        self.shortcuts.touched = true;
    }

    /// Asks for a limited pass at the first tick from `earliest` on that `batch_sched_delay` allows.
    pub(super) fn request_pass(&mut self, earliest: SimTime) {
        let scheduler = &self.site.scheduler;
        let last_full = scheduler.interval.map_or(SimTime::ZERO, |interval| self.now.floor_to(interval));
        let ready = self.timers.last_deferred_pass.max(last_full) + scheduler.batch_delay;
        self.timers.deferred.get_or_insert(ready.max(earliest));
    }

    /// Runs a pass now, or as soon as `sched_min_interval` allows.
    pub(super) fn issue_pass(&mut self, depth: Depth) {
        let ready = self.timers.last_pass.map_or(self.now, |last| last + self.site.scheduler.min_interval);
        let depth = self.timers.postponed.take().map_or(depth, |(_, other)| other.max(depth));
        if ready > self.now {
            self.timers.postponed = Some((ready, depth));
        } else {
            self.timers.last_pass = Some(self.now);
            self.main_pass(depth);
        }
    }

    pub(super) fn purge_period(&self) -> Seconds {
        self.site.scheduler.min_job_age.clamp(10, MINUTE)
    }

    /// When the purge forgets a job that ended at `end`.
    pub(super) fn purge_time(&self, end: SimTime) -> SimTime {
        match self.site.scheduler.min_job_age {
            0 => SimTime::NEVER,
            age => (end + age).ceil_to(self.purge_period()),
        }
    }

    /// So many jobs that ended at `end` are listed until the purge.
    pub(super) fn list_until_purge(&mut self, end: SimTime, jobs: u32) {
        let time = self.purge_time(end).max((self.now + 1).ceil_to(self.purge_period()));
        match self.timers.purges.back_mut() {
            Some((last, count)) if *last >= time => *count += jobs,
            _ => self.timers.purges.push_back((time, jobs)),
        }
    }

    pub(super) fn next_ping(&self, from: SimTime) -> SimTime {
        match self.site.scheduler.ping_interval {
            _ if from <= FIRST_PING => FIRST_PING,
            Some(interval) => (from - FIRST_PING.0).ceil_to(interval) + FIRST_PING.0,
            None => SimTime::NEVER,
        }
    }

    /// Whether the sweep has anything to look for beyond time limits, which are events of their own.
    pub(super) fn sweeps(&self) -> bool {
        !self.reservations.is_empty() || self.limits.end_jobs && !self.cluster.by_end.is_empty()
    }

    pub(super) fn purge_has_work(&self) -> bool {
        self.timers.deadlines > 0 || !self.unsettled.is_empty() && self.targets.is_in_use()
    }

    /// The jobs that `CompleteWait` makes the passes wait for.
    pub(super) fn recently_ended(&self) -> impl Iterator<Item = &Job> {
        let wait = self.site.scheduler.complete_wait;
        let leaving = self.cluster.leaving.iter().take_while(move |_| wait > 0).map(|&key| &self.jobs[key]);
        leaving.filter(move |job| matches!(job.phase, Phase::Leaving { ended, .. } if !self.has_come(ended + wait + 1)))
    }

    pub(super) fn next_cycle(&self) -> Option<SimTime> {
        let backfill = self.site.backfill.as_ref()?;
        (self.timers.last_touch >= self.timers.last_cycle).then_some(self.timers.last_cycle + backfill.interval)
    }
}
