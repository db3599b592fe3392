//! Which waiting jobs the passes may try. Slurm looks at all of them before each pass; we look at those that can have changed.

use super::Controller;
use super::dependency::Progress;
use super::job::{Job, JobKey, Member, Way};
use crate::reason::Reason;
use crate::schedule::State;
use crate::{Limit, SimTime};

impl Controller<'_> {
    /// Has the next pass look at the job's eligibility.
    pub(super) fn unsettle(&mut self, key: JobKey) {
        if self.jobs.is_waiting(key) && !std::mem::replace(&mut self.jobs[key].unsettled, true) {
            self.unsettled.push(key);
        }
    }

    /// Unsettles the jobs whose time has come.
    pub(super) fn wake_jobs(&mut self) {
        while let Some((_, key)) = self.wakes.peek().filter(|&(time, _)| time <= self.now) {
            self.wakes.pop();
            self.unsettle(key);
        }
    }

    /// Before a pass that it issues, the tick notes which jobs have become eligible, so that they gain age a pass sooner.
    pub(super) fn note_eligible_times(&mut self) {
        self.wake_jobs();
        for position in 0..self.unsettled.len() {
            let key = self.unsettled[position];
            let Some(job) = self.jobs.get(key).filter(|job| job.is_waiting() && job.begin.is_none()) else { continue };
            let before = job.status;
            if job.ways.iter().any(|way| self.partition_obstacle(job, way, job.time_limit).is_none()) {
                self.is_independent(key);
                self.note_reason(key, before);
            }
        }
    }

    /// Brings the queue up to date for a pass or, with `for_backfill`, a cycle.
    pub(super) fn examine_waiting_jobs(&mut self, for_backfill: bool) {
        self.wake_jobs();
        if self.options.plain {
            self.clear_queue();
        }
        if !self.unsettled.is_empty() {
            self.split_corresponding_tasks();
            let mut keys = std::mem::replace(&mut self.unsettled, std::mem::take(&mut self.spare_keys));
            self.doubts.forget();
            keys.retain(|&key| self.jobs.is_waiting(key));
            keys.sort_unstable_by_key(|&key| self.jobs[key].serial);
            keys.dedup();
            // A job that is unsettled by a later one's turn waits for the next pass; one unsettled by an earlier one's does not.
            keys.reverse();
            while let Some(key) = keys.pop() {
                let (serial, later_from) = (self.jobs[key].serial, self.unsettled.len());
                self.examine(key, for_backfill);
                for &other in &self.unsettled[later_from..] {
                    let Some(job) = self.jobs.get(other).filter(|job| job.is_waiting() && job.serial > serial) else {
                        continue;
                    };
                    if let Err(position) = keys.binary_search_by(|&next| job.serial.cmp(&self.jobs[next].serial)) {
                        keys.insert(position, other);
                    }
                }
            }
            self.spare_keys = keys;
        }
        self.queue.drop_withdrawn();
    }

    fn examine(&mut self, key: JobKey, for_backfill: bool) {
        self.accrue(key);
        let status = &mut self.jobs[key].status;
        if !status.code.is_everyday() && std::mem::replace(&mut status.remembered, status.code) != status.code {
            self.touch();
        }
        let before = self.jobs[key].status;
        let independent = self.is_independent(key);
        if !self.jobs.is_waiting(key) {
            return;
        }
        let mut restless = false;
        if independent && !self.jobs[key].held {
            restless = self.open_ways(key, for_backfill);
            self.enqueue(key);
        } else {
            self.dequeue(key);
        }
        self.jobs[key].unsettled = false;
        self.note_reason(key, before);
        if restless || self.awaits_accrual(key) {
            self.unsettle(key);
        }
    }

    /// Whether nothing holds the job back before its partitions are asked. It writes the reason, and may cancel the job.
    pub(super) fn is_independent(&mut self, key: JobKey) -> bool {
        self.stage.note(key);
        let independent = self.obstacle(key).is_none();
        if self.jobs.is_waiting(key) && std::mem::replace(&mut self.jobs[key].independent, independent) && !independent
        {
            self.doubts.forget();
        }
        independent
    }

    fn obstacle(&mut self, key: JobKey) -> Option<Reason> {
        let (now, job) = (self.now, &mut self.jobs[key]);
        let code = job.status.code;
        if job.held && code != Reason::BadConstraints || code == Reason::DependencyNeverSatisfied {
            return Some(code);
        }
        let reason = match self.dependency_progress(key) {
            Progress::Never => return Some(self.give_up_on_dependency(key)),
            Progress::NotYet => {
                self.jobs[key].begin.take_if(|begin| *begin < now);
                Some(Reason::Dependency)
            }
            Progress::Met if self.throttle_is_reached(key) => Some(Reason::ArrayThrottle),
            Progress::Met => self.jobs[key].begin.filter(|&begin| begin > now).map(|begin| {
                self.wakes.schedule(begin, key);
                Reason::BeginTime
            }),
        };
        let reason = reason.or_else(|| self.awaits_reservation(key).then_some(Reason::Reservation));
        let job = &mut self.jobs[key];
        match reason {
            Some(reason) => job.status.set(reason),
            None => {
                if code == Reason::Dependency || code == Reason::BeginTime && job.begin.is_some() {
                    job.status.set(Reason::None);
                }
                job.begin = job.begin.or((!job.held).then_some(now));
            }
        }
        reason
    }

    /// Whether as many tasks of the job's array run as may. The job then loses the age of its eligibility.
    pub(super) fn throttle_is_reached(&mut self, key: JobKey) -> bool {
        let job = &self.jobs[key];
        let running = job.array().map(|array| self.jobs.arrays[array].running);
        let reached = running.zip(job.throttle()).is_some_and(|(running, allowed)| running >= allowed);
        if reached {
            self.jobs[key].begin.take_if(|begin| *begin <= self.now);
        }
        reached
    }

    pub(super) fn give_up_on_dependency(&mut self, key: JobKey) -> Reason {
        let kills = self.jobs[key].request.options.kill_on_invalid_dependency;
        if self.jobs[key].status.logged.is_none() || !kills.unwrap_or(self.site.scheduler.kill_invalid_dependency) {
            self.jobs[key].status.set(Reason::DependencyNeverSatisfied);
        }
        if kills.unwrap_or(self.site.scheduler.kill_invalid_dependency) {
            self.drop_waiting_job(key, State::Cancelled);
        }
        Reason::DependencyNeverSatisfied
    }

    /// Asks each partition whether it lets the job be tried; tells whether the answers must be asked for again at every pass.
    fn open_ways(&mut self, key: JobKey, for_backfill: bool) -> bool {
        let mut restless = false;
        for position in 0..self.jobs[key].ways.len() {
            let job = &self.jobs[key];
            let way = job.ways[position];
            let limit = if for_backfill { job.time_min().or(job.time_limit) } else { job.time_limit };
            let obstacle = self.partition_obstacle(job, &way, limit);
            restless |= obstacle.is_some() && job.ways.len() > 1
                || job.time_min().is_some()
                    && job.time_limit > Some(self.site.partitions[way.choice.partition].max_time)
                || self.usage_threshold(&way).is_some();
            let code = job.status.code;
            if obstacle.unwrap_or_default() != code && (obstacle.is_some() || code.lapses_with_partition()) {
                self.jobs[key].status.set(obstacle.unwrap_or_default());
                self.touch();
            }
            if way.open != obstacle.is_none() {
                self.dequeue(key);
                self.jobs[key].ways[position].open = obstacle.is_none();
            }
        }
        restless
    }

    pub(super) fn partition_obstacle(&self, job: &Job, way: &Way, limit: Option<Limit>) -> Option<Reason> {
        way.choice.obstacle(&self.site, limit, way.qos, false).or_else(|| {
            let factor = self.ranking.fair_share.last_factor(job.association?);
            (factor < self.usage_threshold(way)?).then_some(Reason::QosUsageThreshold)
        })
    }

    fn usage_threshold(&self, way: &Way) -> Option<f64> {
        let qos = &self.site.accounting.qos[way.qos?];
        qos.usage_threshold.filter(|_| qos.flags.enforce_usage_threshold)
    }

    /// Starts the clock of the job's age, if it may.
    pub(super) fn accrue(&mut self, key: JobKey) {
        if !self.awaits_accrual(key) {
            return;
        }
        let job = &self.jobs[key];
        let (standing, flags) = (job.ways[0].standing, self.site.priority.flags);
        let slots = standing.filter(|_| !flags.accrue_always).and_then(|standing| self.limits.accrual_slots(standing));
        let (Some(standing), Some(slots)) = (standing, slots) else {
            self.jobs[key].accruing_since = if flags.accrue_always { Some(job.submit) } else { job.begin };
            return;
        };
        for _ in 0..slots.min(job.count()) {
            let task = if matches!(self.jobs[key].member, Member::Rest(..)) { self.split_off_task(key) } else { key };
            self.jobs[task].accruing_since = Some(self.now);
            self.jobs[task].holds_accrual_slot = true;
            self.limits.count_accruing(standing, 1);
        }
    }

    fn awaits_accrual(&self, key: JobKey) -> bool {
        let job = &self.jobs[key];
        let eligible = |begin: SimTime| {
            !self.site.accounting.enforce.limits || begin <= self.now && !job.held && job.conditions.is_none()
        };
        job.accruing_since.is_none() && (self.site.priority.flags.accrue_always || job.begin.is_some_and(eligible))
    }

    /// Gives back the job's place under a limit on accruing jobs.
    pub(super) fn stop_accruing(&mut self, key: JobKey) {
        let job = &mut self.jobs[key];
        if let Some(standing) = job.ways[0].standing.filter(|_| std::mem::take(&mut job.holds_accrual_slot)) {
            self.limits.count_accruing(standing, -1);
        }
    }

    /// Ends a job that can no longer finish by its deadline; tells whether it did.
    pub(super) fn misses_deadline(&mut self, key: JobKey) -> bool {
        let job = &self.jobs[key];
        let length = job.time_min().or(job.time_limit).and_then(Limit::seconds);
        let missed = job.deadline.zip(length).is_some_and(|(deadline, length)| self.has_come(deadline - length + 1));
        if missed {
            self.drop_waiting_job(key, State::Deadline);
        }
        missed
    }

    /// The purge also ends waiting jobs whose deadline or dependency has become impossible.
    pub(super) fn purge_waiting_jobs(&mut self) {
        let concerned = |job: &Job| job.deadline.is_some() || job.unsettled && job.conditions.is_some();
        let list = if self.timers.deadlines > 0 { &self.waiting } else { &self.unsettled };
        let mut keys = list.clone();
        keys.retain(|&key| self.jobs.is_waiting(key) && concerned(&self.jobs[key]));
        keys.sort_unstable_by_key(|&key| self.jobs[key].serial);
        keys.dedup();
        for key in keys {
            let before = self.jobs[key].status;
            let open = !self.misses_deadline(key) && before.code != Reason::DependencyNeverSatisfied;
            if open && self.dependency_progress(key) == Progress::Never {
                self.give_up_on_dependency(key);
                self.note_reason(key, before);
            }
        }
    }
}
