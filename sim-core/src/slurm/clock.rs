//! Which second comes next. Those in which nothing is due are never visited.

use super::Controller;
use super::timers::{RESERVATION_CHECK, SWEEP};
use crate::run::DEFAULT_HORIZON;
use crate::{Seconds, SimTime};

impl Controller<'_> {
    #[inline]
    pub(super) fn is_calm(&self) -> bool {
        let (generation, until) = self.timers.calm;
        self.now < until && generation == self.shortcuts.generation && self.unsettled.is_empty()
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
