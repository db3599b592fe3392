//! Sums over jobs, and the figures that follow from them.

use super::jobs::share_awake;
use super::waits::percentile;
use super::{Capacity, Figures, JobResult, Span, hours, ratio};
use crate::Seconds;
use crate::schedule::{Outcome, Pass, State};

/// What a summary covers.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The time in which use is measured.
    pub measured: Span,
    /// Jobs count if they were submitted in this time.
    pub submitted: Span,
}

impl Scope {
    pub fn counts(&self, result: &JobResult<'_>) -> bool {
        (self.submitted.start..self.submitted.end).contains(&result.job.submit)
    }
}

/// Resources times seconds.
#[derive(Clone, Copy, Default)]
struct Work {
    cpus: f64,
    gpus: f64,
}

impl Work {
    fn add(&mut self, other: Self) {
        self.cpus += other.cpus;
        self.gpus += other.gpus;
    }
}

/// The running sums of one group of jobs.
#[derive(Clone, Default)]
pub(super) struct Tally {
    counts: Figures,
    waits: Vec<Seconds>,
    backfilled: u64,
    turnaround: f64,
    slowdown: f64,
    active: Option<Span>,
    work: Work,
    memory_seconds: f64,
    lost_to_preemption: Work,
    lost_to_failures: Work,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, result: &JobResult<'_>, scope: &Scope) {
        self.add_work(result, scope.measured);
        let own = Span { start: result.job.submit, end: result.last().end.unwrap_or(scope.measured.start) };
        let active = self.active.get_or_insert(own);
        *active = Span { start: active.start.min(own.start), end: active.end.max(own.end) };
        if scope.counts(result) {
            self.count(result);
        }
    }

    #[inline(always)]
    fn count(&mut self, result: &JobResult<'_>) {
        let counts = &mut self.counts;
        counts.jobs += 1;
        match result.last().state {
            State::Pending => counts.left_pending += 1,
            State::Cancelled => counts.cancelled += 1,
            State::Timeout => counts.timed_out += 1,
            _ => {}
        }
        match &result.first().outcome {
            Outcome::Refused(_) => counts.rejected += 1,
            Outcome::NeverStarted(_) => counts.never_started += 1,
            Outcome::Ran(run) => {
                counts.started += 1;
                counts.preempted += u64::from(result.runs().any(|(_, run, _)| run.preempted));
                self.backfilled += u64::from(run.pass == Pass::Backfill);
                self.waits.extend(result.wait());
                self.turnaround += result.turnaround().unwrap_or(0) as f64;
                self.slowdown += result.bounded_slowdown().unwrap_or(0.0);
            }
        }
    }

    #[inline(always)]
    fn add_work(&mut self, result: &JobResult<'_>, measured: Span) {
        for (record, run, stay) in result.runs() {
            let seconds = stay.within(measured).seconds() as f64;
            let cpus = f64::from(run.cpus) * seconds * share_awake(run, stay);
            let work = Work { cpus, gpus: f64::from(run.gpus) * seconds };
            self.work.add(work);
            self.memory_seconds += run.memory.0 as f64 * seconds;
            match (record.state, run.preempted) {
                (State::Preempted, _) | (State::Requeued, true) => self.lost_to_preemption.add(work),
                (State::NodeFail | State::Requeued, _) => self.lost_to_failures.add(work),
                _ => {}
            }
        }
    }

    /// Whether no job was added.
    pub fn is_empty(&self) -> bool {
        self.active.is_none()
    }

    pub fn into_figures(mut self, capacity: Capacity, scope: &Scope) -> Figures {
        let started = self.counts.started as f64;
        let seconds = scope.measured.seconds() as f64;
        Figures {
            mean_wait_s: ratio(self.waits.iter().map(|&wait| i128::from(wait)).sum::<i128>() as f64, started),
            median_wait_s: percentile(&mut self.waits, 50),
            p95_wait_s: percentile(&mut self.waits, 95),
            max_wait_s: self.waits.iter().max().map(|&wait| wait as f64),
            mean_turnaround_s: ratio(self.turnaround, started),
            mean_bounded_slowdown: ratio(self.slowdown, started),
            makespan_s: self.active.unwrap_or_default().within(scope.measured).seconds() as u64,
            jobs_per_hour: ratio(started, hours(seconds)),
            utilisation: ratio(self.work.cpus, capacity.cpus as f64 * seconds),
            memory_utilisation: ratio(self.memory_seconds, capacity.memory.0 as f64 * seconds),
            gpu_utilisation: ratio(self.work.gpus, capacity.gpus as f64 * seconds),
            cpu_hours: hours(self.work.cpus),
            gpu_hours: hours(self.work.gpus),
            share_backfilled: ratio(self.backfilled as f64, started),
            cpu_hours_lost_to_preemption: hours(self.lost_to_preemption.cpus),
            gpu_hours_lost_to_preemption: hours(self.lost_to_preemption.gpus),
            cpu_hours_lost_to_failures: hours(self.lost_to_failures.cpus),
            gpu_hours_lost_to_failures: hours(self.lost_to_failures.gpus),
            ..self.counts
        }
    }
}

/// Each user's bounded slowdowns.
pub(super) struct Fairness {
    sums_and_counts: Vec<(f64, u32)>,
}

impl Fairness {
    pub fn new(users: usize) -> Self {
        Self { sums_and_counts: vec![(0.0, 0); users] }
    }

    #[inline(always)]
    pub fn add(&mut self, result: &JobResult<'_>) {
        if let Some(slowdown) = result.bounded_slowdown() {
            let (sum, count) = &mut self.sums_and_counts[result.job.user];
            *sum += slowdown;
            *count += 1;
        }
    }

    /// Jain's index of the users' means.
    pub fn index(&self) -> Option<f64> {
        let means = self.sums_and_counts.iter().filter_map(|&(sum, count)| ratio(sum, count.into()));
        let (users, sum, squares) =
            means.fold((0.0, 0.0, 0.0), |(users, sum, squares), mean| (users + 1.0, sum + mean, squares + mean * mean));
        ratio(sum * sum, users * squares)
    }
}
