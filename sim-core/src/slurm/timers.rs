//! The controller's clock: what happens in a second, in which order, and which second comes next.

use std::collections::VecDeque;

use super::Controller;
use super::job::{ArrayId, Job, JobKey, Phase};
use super::main_pass::Depth;
use crate::run::{DEFAULT_HORIZON, RunError};
use crate::{JobId, MINUTE, Seconds, SimTime};

/// Time limits are enforced this often.
pub(super) const SWEEP: Seconds = 30;
const RESERVATION_CHECK: Seconds = 5;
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
    deferred: Option<SimTime>,
    /// A pass that `sched_min_interval` holds back.
    postponed: Option<(SimTime, Depth)>,
    last_deferred_pass: SimTime,
    pub last_pass: Option<SimTime>,
    /// When the last backfill cycle ended.
    pub last_cycle: SimTime,
    pub last_touch: SimTime,
    /// Finished jobs that the controller still lists: when each lot is purged, and how many it has.
    purges: VecDeque<(SimTime, u32)>,
    /// Jobs that count against `MaxJobCount`.
    pub listed_jobs: u32,
    /// Waiting jobs with a deadline, which the purge looks at.
    pub deadlines: u32,
    /// While the generation stays this one, nothing but timed passes and cycles is due before this time.
    calm: (u64, SimTime),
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

    fn purge_period(&self) -> Seconds {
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

    fn is_multiple_of(&self, period: Seconds) -> bool {
        self.now.0 % period == 0 && self.now.0 > 0
    }

    fn next_ping(&self, from: SimTime) -> SimTime {
        match self.site.scheduler.ping_interval {
            _ if from <= FIRST_PING => FIRST_PING,
            Some(interval) => (from - FIRST_PING.0).ceil_to(interval) + FIRST_PING.0,
            None => SimTime::NEVER,
        }
    }

    #[inline]
    fn is_calm(&self) -> bool {
        let (generation, until) = self.timers.calm;
        self.now < until && generation == self.shortcuts.generation && self.unsettled.is_empty()
    }

    pub(super) fn run_second(&mut self) -> Result<(), RunError> {
        if !self.is_calm() {
            self.keep_house();
        }
        self.issue_timed_pass();
        if self.is_calm() {
            self.timers.next_exits = self.now + 1;
        } else {
            self.take_news()?;
        }
        if self.cycle_is_due() {
            self.backfill();
            self.let_jobs_leave();
        }
        self.log_reasons();
        Ok(())
    }

    /// Ends, commands and submissions.
    fn take_news(&mut self) -> Result<(), RunError> {
        self.hear_from_resumed_nodes();
        self.let_jobs_leave();
        self.timers.next_exits = self.now + 1;
        self.take_events(|event| matches!(event, Event::Leave(_) | Event::Exit(_)));
        self.break_and_repair_nodes();
        self.obey_commands();
        self.take_events(|event| matches!(event, Event::Cancel(..)));
        self.take_submissions()
    }

    /// The periodic work that opens a second.
    fn keep_house(&mut self) {
        if self.site.priority.multifactor && self.is_multiple_of(self.site.priority.period) {
            self.recalculate_priorities();
        }
        if self.site.preemption.gang && self.is_multiple_of(self.site.scheduler.time_slice) {
            self.rotate();
        }
        self.switch_nodes();
        if !self.reservations.is_empty() && self.is_multiple_of(RESERVATION_CHECK) {
            self.check_reservations();
        }
        self.take_events(|event| matches!(event, Event::Overrun(_)));
        if self.sweeps() && self.is_multiple_of(SWEEP) {
            self.end_jobs_past_their_limits();
            self.retire_reservations();
        }
        if self.next_ping(self.now) == self.now {
            self.touch();
        }
        if self.purge_has_work() && self.is_multiple_of(self.purge_period()) {
            self.purge_waiting_jobs();
        }
        while let Some((_, jobs)) = self.timers.purges.pop_front_if(|(time, _)| *time <= self.now) {
            self.timers.listed_jobs = self.timers.listed_jobs.saturating_sub(jobs);
            self.touch();
        }
    }

    fn issue_timed_pass(&mut self) {
        let Some(interval) = self.site.scheduler.interval else {
            self.timers.deferred = None;
            return;
        };
        if self.is_multiple_of(interval) {
            self.timers.deferred = None;
            self.note_eligible_times();
            self.issue_pass(Depth::Full);
        } else if self.timers.deferred.take_if(|time| *time <= self.now).is_some() {
            self.timers.last_deferred_pass = self.now;
            self.note_eligible_times();
            self.issue_pass(Depth::Limited);
        } else if self.timers.postponed.is_some_and(|(time, _)| time <= self.now) {
            self.issue_pass(Depth::Limited);
        }
    }

    /// Whether the sweep has anything to look for beyond time limits, which are events of their own.
    fn sweeps(&self) -> bool {
        !self.reservations.is_empty() || self.limits.end_jobs && !self.cluster.by_end.is_empty()
    }

    fn purge_has_work(&self) -> bool {
        self.timers.deadlines > 0 || !self.unsettled.is_empty() && self.targets.is_in_use()
    }

    /// Handles the events that are due, for as long as they are of the wanted kinds.
    fn take_events(&mut self, wanted: impl Fn(Event) -> bool) {
        while let Some((_, event)) = self.events.peek().filter(|&(time, event)| time <= self.now && wanted(event)) {
            self.events.pop();
            match event {
                Event::Overrun(due) => self.overrun(due.key),
                Event::Leave(due) => self.leave(due.key),
                Event::Exit(due) => self.exit(due.key),
                Event::Cancel(due, array) => {
                    self.cancel(due, array);
                    self.let_jobs_leave();
                }
            }
        }
    }

    /// Jobs that were just killed leave their nodes, each followed by its own pass.
    pub(super) fn let_jobs_leave(&mut self) {
        self.take_events(|event| matches!(event, Event::Leave(_)));
    }

    /// The jobs that `CompleteWait` makes the passes wait for.
    pub(super) fn recently_ended(&self) -> impl Iterator<Item = &Job> {
        let wait = self.site.scheduler.complete_wait;
        let leaving = self.cluster.leaving.iter().take_while(move |_| wait > 0).map(|&key| &self.jobs[key]);
        leaving.filter(move |job| matches!(job.phase, Phase::Leaving { ended, .. } if !self.has_come(ended + wait + 1)))
    }

    fn next_cycle(&self) -> Option<SimTime> {
        let backfill = self.site.backfill.as_ref()?;
        (self.timers.last_touch >= self.timers.last_cycle).then_some(self.timers.last_cycle + backfill.interval)
    }

    fn cycle_is_due(&self) -> bool {
        self.next_cycle().is_some_and(|time| time <= self.now) && self.recently_ended().next().is_none()
    }

    /// When the next job arrives, ends or is cancelled.
    pub(super) fn next_outside_event(&self) -> SimTime {
        let event = self.events.peek().map_or(SimTime::NEVER, |(time, _)| time);
        event.min(self.next_arrival_time().unwrap_or(SimTime::NEVER))
    }

    /// The next second in which anything can happen, or `None` when the run is over.
    pub(super) fn next_second(&mut self) -> Option<SimTime> {
        let (soonest, any_waiting) = (self.now + 1, !self.waiting.is_empty());
        let has_command = self.next_command < self.site.commands.len();
        let under_way = self.next_arrival < self.arrivals.len() || self.cluster.has_jobs();
        if !self.is_calm() && self.cluster.has_jobs() && !has_command && self.next_outside_event() == SimTime::NEVER {
            self.resume_forgotten_jobs();
        }
        if under_way {
            self.timers.busy_until = self.timers.busy_until.max(self.now);
        } else if !any_waiting {
            return None;
        }
        let scheduler = &self.site.scheduler;
        let news = if self.is_calm() { self.timers.calm.1 } else { self.next_news() };
        let can_be_calm = !self.options.plain && scheduler.min_interval == 0 && self.reservations.is_empty();
        self.timers.calm = (self.shortcuts.generation, if can_be_calm { news } else { SimTime::ZERO });
        let needs_passes = any_waiting || self.timers.deferred.is_some() || scheduler.min_interval > 0;
        let pass = scheduler.interval.filter(|_| needs_passes).map(|interval| soonest.ceil_to(interval));
        let next = [pass, self.next_cycle()].into_iter().flatten().fold(news, SimTime::min).max(soonest);
        let last =
            self.timers.busy_until.max(self.timers.awaited_until) + self.options.horizon.unwrap_or(DEFAULT_HORIZON);
        (next < SimTime::NEVER && (under_way || has_command || next <= last || self.awaits_input())).then_some(next)
    }

    /// Right after a cycle: the last of the coming cycles that change nothing, with the timers set as if the others had run.
    pub(super) fn skip_idle_cycles(&mut self) -> Option<SimTime> {
        let is_steady = self.timers.last_cycle == self.now && self.is_calm() && self.timers.deferred.is_none();
        let idle_until = is_steady.then(|| self.idles_until())??;
        let woken = self.wakes.peek().map_or(SimTime::NEVER, |(time, _)| time);
        let (until, interval) = (self.timers.calm.1.min(idle_until).min(woken), self.site.backfill.as_ref()?.interval);
        let cycles = (until - self.now - 1) / interval.max(1);
        (cycles > 1 && self.cluster.has_jobs() && until < SimTime::NEVER && !self.queue.is_empty()).then(|| {
            self.timers.last_cycle = self.now + (cycles - 1) * interval;
            self.timers.last_touch = self.timers.last_cycle;
            self.timers.last_cycle + interval
        })
    }

    /// When anything is next due other than a periodic pass or a cycle.
    fn next_news(&self) -> SimTime {
        let soonest = self.now + 1;
        let every = |period: Seconds, needed: bool| needed.then(|| soonest.ceil_to(period));
        let weighs = self.site.priority.multifactor && !self.waiting.is_empty() || self.tracks_usage();
        let candidates = [
            self.site.commands.get(self.next_command).map(|(time, _)| *time),
            self.timers.deferred,
            self.timers.postponed.map(|(time, _)| time),
            self.timers.purges.front().map(|(time, _)| *time),
            Some(self.next_ping(soonest)),
            self.cluster.next_answer(),
            self.breakdowns.next(),
            self.power.next(),
            every(self.site.scheduler.time_slice, self.rota.has_anyone_out()),
            self.reservations.next_check(self.now).map(|time| time.max(soonest).ceil_to(RESERVATION_CHECK)),
            every(SWEEP, self.limits.end_jobs && self.sweeps()),
            every(self.purge_period(), self.purge_has_work()),
            every(self.site.priority.period, weighs),
        ];
        candidates.map(|time| time.unwrap_or(SimTime::NEVER)).into_iter().fold(self.next_outside_event(), SimTime::min)
    }

    /// Whether a waiting job has a moment ahead that the inputs name: its begin time or its reservation's start.
    fn awaits_input(&mut self) -> bool {
        let begins = self.waiting.iter().map(|&key| &self.jobs[key]).filter(|job| !job.held).flat_map(|job| {
            let reservations = job.reservations.iter().map(|&id| self.reservations[id].first_start);
            reservations.chain(job.begin).chain(job.conditions.as_ref().and_then(|conditions| conditions.matures))
        });
        let last = begins.max().filter(|&time| time > self.timers.busy_until.max(self.timers.awaited_until));
        self.timers.awaited_until = last.unwrap_or(self.timers.awaited_until);
        last.is_some()
    }
}
