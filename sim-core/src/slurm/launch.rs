//! A job leaves the queue and takes its nodes.

use super::Controller;
use super::dependency::Milestone;
use super::job::{Job, JobKey, Member, Phase, Stay};
use super::queue::Entry;
use super::timers::{Due, Event, SWEEP};
use crate::matcher::Placement;
use crate::schedule::Pass;
use crate::{Limit, Seconds, SimTime};

impl Controller<'_> {
    pub(super) fn join_waiting(&mut self, key: JobKey) {
        let job = &mut self.jobs[key];
        (job.phase, job.roster_position) = (Phase::Waiting, self.waiting.len() as u32);
        (job.queued, job.sensitive, job.unsettled, job.status.rewritten) = (false, false, false, false);
        self.timers.deadlines += u32::from(job.deadline.is_some());
        self.waiting.push(key);
        self.unsettle(key);
        self.log_reason_later(key);
    }

    pub(super) fn quit_waiting(&mut self, key: JobKey) {
        self.dequeue(key);
        self.stop_accruing(key);
        self.wakes.cancel(key);
        let job = &mut self.jobs[key];
        self.journal.book(job.status.logged.take(), self.now, job.count());
        self.timers.deadlines -= u32::from(job.deadline.is_some());
        let position = job.roster_position;
        self.waiting.swap_remove(position as usize);
        if let Some(&moved) = self.waiting.get(position as usize) {
            self.jobs[moved].roster_position = position;
        }
        self.pass_milestone(key, Milestone::LeavesQueue);
        self.unsettle_array(key);
    }

    /// Has the next pass look at the other records of the job's array, whose throttle or splitting may have changed.
    pub(super) fn unsettle_array(&mut self, key: JobKey) {
        let job = &self.jobs[key];
        let watchful = job.throttle().is_some() || !job.request.options.dependencies.conditions.is_empty();
        if let Some(array) = job.array().filter(|_| watchful) {
            for position in 0..self.jobs.arrays[array].members.len() {
                self.unsettle(self.jobs.arrays[array].members[position]);
            }
        }
    }

    /// Counts the record's jobs against the limits on submitted jobs, once for each distinct standing.
    pub(super) fn count_submitted(&mut self, key: JobKey, sign: i32) {
        let job = &self.jobs[key];
        self.limits.count_submitted(job.ways.iter().filter_map(|way| way.standing), sign * job.count() as i32);
    }

    /// Makes the first of an array's remaining tasks a waiting job of its own. The rest keep their slot and their entries.
    pub(super) fn split_off_task(&mut self, key: JobKey) -> JobKey {
        let Member::Rest(array, position) = self.jobs[key].member else { return key };
        if self.jobs[key].count() == 1 {
            self.dequeue(key);
            self.jobs[key].member = Member::Task(array, position);
            return key;
        }
        let task = self.jobs.insert(Job { member: Member::Task(array, position), ..self.jobs[key].clone() });
        let serial = self.jobs.next_serial();
        (self.jobs[key].member, self.jobs[key].serial) = (Member::Rest(array, position + 1), serial);
        self.jobs[key].split_in_pass = self.pass;
        self.jobs.arrays[array].members.push(task);
        self.register_dependent(task);
        self.join_waiting(task);
        self.note_change();
        task
    }

    /// Starts the entry's job, or its array's next task, as of `start`. `limit` is `None` where the job has none of its own.
    pub(super) fn launch(
        &mut self,
        entry: &Entry,
        placement: Placement,
        limit: Option<Limit>,
        pass: Pass,
        start: SimTime,
    ) -> JobKey {
        let key = self.split_off_task(entry.job);
        self.quit_waiting(key);
        self.count_submitted(key, -1);
        let start = start.max(self.power_up(&placement));
        let job = &mut self.jobs[key];
        (job.way, job.priority) = (entry.way(), job.ways[entry.way()].priority);
        let (job, partition) = (&self.jobs[key], &self.site.partitions[entry.partition]);
        let limit = limit.or(partition.default_time).unwrap_or(partition.max_time);
        let amounts = self.matcher.amounts(&placement);
        let tres = self.tres.of(&amounts, &job.licences, entry.partition);
        let shape = self.matcher.shape(entry.shape);
        let working_from = start + self.site.scheduler.prolog_time;
        let stay = Stay {
            start,
            pass,
            exit: (working_from + self.runtime(job, &placement)).max(self.now),
            amounts,
            billing_rate: self.tres.billing_rate(&tres, entry.partition),
            tres,
            limit,
            clock_starts: working_from,
            expected_end: SimTime::NEVER,
            planned_end: SimTime::NEVER,
            reservation: entry.reservation,
            whole_node: !shape.sharing_allowed,
            exclusive_user: shape.exclusive_user,
            suspension: None,
            suspended_for: 0,
            preempted: false,
            charged_until: self.now.max(start),
            committed: 0,
            end_event: None,
            placement,
        };
        self.jobs[key].phase = Phase::Running(Box::new(stay));
        self.apply_limit(key, limit);
        self.hold_resources(key, true);
        self.schedule_end(key);
        self.join_rota(key);
        self.touch();
        key
    }

    fn runtime(&self, job: &Job, placement: &Placement) -> Seconds {
        let own = match (job.member, &job.request.options.array) {
            (Member::Task(_, position), Some(array)) => array.runtimes.get(position as usize).copied(),
            _ => None,
        };
        let speeds = placement.shares.iter().map(|share| self.site.nodes[share.node].speed);
        let slowest = speeds.fold(f64::INFINITY, f64::min);
        (own.unwrap_or(self.workload.jobs[job.id].runtime) as f64 / slowest).ceil() as Seconds
    }

    /// Works out the ends that follow from a limit. The job's resources must not be held meanwhile.
    pub(super) fn apply_limit(&mut self, key: JobKey, limit: Limit) {
        let job = &mut self.jobs[key];
        let soft = job.time_min().filter(|_| self.site.scheduler.soft_time_min);
        let factor = job.way().standing.map_or(1.0, |standing| self.limits.standings[standing].usage_factor);
        let stay = job.running_mut();
        stay.limit = limit;
        stay.expected_end = stay.clock_starts + stay.suspended_for + limit.or_a_year();
        stay.planned_end = soft.map_or(stay.expected_end, |minimum| stay.start + minimum.or_a_year());
        stay.committed = ((stay.start + limit.or_a_year() - stay.charged_until).max(0) as f64 * factor) as Seconds;
    }

    /// Changes something about a running job that its nodes, its limits or its end depend on.
    pub(super) fn alter_stay(&mut self, key: JobKey, change: impl FnOnce(&mut Self)) {
        self.hold_resources(key, false);
        change(self);
        self.hold_resources(key, true);
        self.schedule_end(key);
    }

    /// Takes or gives back everything that a running job counts in.
    pub(super) fn hold_resources(&mut self, key: JobKey, holds: bool) {
        let sign = if holds { 1 } else { -1 };
        let job = &self.jobs[key];
        let stay = job.running();
        if holds {
            self.cluster.occupy(&self.matcher, key, job.serial, job.user, stay);
        } else {
            self.cluster.vacate(&self.matcher, key, job.serial, stay);
        }
        if let Some(standing) = job.way().standing {
            self.limits.count_running(standing, stay, holds);
            self.limits.count_submitted([standing].into_iter(), sign);
        }
        for &(licence, count) in &job.licences {
            let used = &mut self.licences_in_use[licence as usize];
            *used = used.saturating_add_signed(i64::from(sign) * count as i64);
        }
        if let Some(reservation) = stay.reservation {
            self.reservations[reservation].count_running(sign);
        }
        if let Some(array) = job.array() {
            let running = &mut self.jobs.arrays[array].running;
            *running = running.saturating_add_signed(sign);
            self.unsettle_array(key);
        }
        self.note_change();
    }

    /// When the job may be killed for overrunning, unless never.
    pub(super) fn overrun_time(&self, job: &Job) -> Option<SimTime> {
        let stay = job.running();
        if stay.preempted {
            return Some(stay.expected_end);
        }
        let own = self.site.partitions[job.way().choice.partition].over_time_limit;
        stay.limit.seconds()?;
        Some(stay.expected_end + own.unwrap_or(self.site.scheduler.over_time_limit).seconds()?)
    }

    /// Queues whichever comes first: the job's own exit, or the sweep that finds it past its limit.
    fn schedule_end(&mut self, key: JobKey) {
        self.cancel_end(key);
        let job = &self.jobs[key];
        let (stay, due) = (job.running(), Due::of(key, job));
        if stay.suspension.is_some() {
            return;
        }
        let (time, event) = match self.overrun_time(job).map(|time| time.max(self.now + 1).ceil_to(SWEEP)) {
            Some(sweep) if sweep <= stay.exit => (sweep, Event::Overrun(due)),
            _ => (stay.exit.max(self.timers.next_exits), Event::Exit(due)),
        };
        self.events.schedule(time, event);
        self.jobs[key].running_mut().end_event = Some(event);
    }

    pub(super) fn cancel_end(&mut self, key: JobKey) {
        if let Some(event) = self.jobs[key].running_mut().end_event.take() {
            self.events.cancel(event);
        }
    }
}
