//! What a cycle keeps count of, and how it begins.

use rustc_hash::FxHashMap;

use super::relevance::Lookahead;
use super::table::Table;
use crate::site::Backfill;
use crate::slurm::Controller;
use crate::slurm::job::{Job, JobKey};
use crate::slurm::main_pass::FailedTask;
use crate::{AssocId, PartitionId, QosId, SimTime, UserId};

/// A group of entries that a cap counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    UserInPartition(UserId, PartitionId),
    Partition(PartitionId),
    Association(AssocId),
    User(UserId),
    PlansInPartition(PartitionId),
}

/// What a cycle has found so far.
pub(super) struct Cycle {
    pub settings: Backfill,
    pub table: Table,
    pub most_slices: usize,
    pub most_tests: u32,
    pub tests: u32,
    pub starts: u32,
    /// Whether any group has a cap.
    pub has_caps: bool,
    counts: FxHashMap<Group, u32>,
    pub failed_task: FailedTask,
    /// The earliest start expected so far for each job that has several entries.
    pub expected: FxHashMap<JobKey, SimTime>,
    /// The array that was planned last, and how many of its tasks.
    pub planned_tasks: (u32, u32),
    pub blocked_until: FxHashMap<QosId, SimTime>,
    pub claimed: bool,
    pub left_marks: bool,
    /// Whether a running job is past its expected end.
    pub any_overdue: bool,
    pub over: bool,
    pub lookahead: Lookahead,
}

impl Cycle {
    #[inline]
    pub fn is_full(&self, group: Group, cap: u32) -> bool {
        cap > 0 && self.counts.get(&group).is_some_and(|&count| count >= cap)
    }

    /// Counts an entry against the caps on its groups, unless one of them is full.
    pub fn admits(&mut self, job: &Job, partition: PartitionId, is_free: bool) -> bool {
        let settings = &self.settings;
        let per_user = if settings.max_per_association > 0 { 0 } else { settings.max_per_user };
        let caps = [
            (Group::UserInPartition(job.user, partition), settings.max_per_user_and_partition),
            (Group::Partition(partition), settings.max_per_partition),
            (
                Group::Association(job.association.unwrap_or_default()),
                job.association.map_or(0, |_| settings.max_per_association),
            ),
            (Group::User(job.user), per_user),
        ];
        let has_room = !caps.iter().any(|&(group, cap)| self.is_full(group, cap));
        caps.into_iter().filter(|_| has_room && !is_free).for_each(|(group, cap)| self.count(group, cap));
        has_room
    }

    pub fn count(&mut self, group: Group, cap: u32) {
        if cap > 0 {
            *self.counts.entry(group).or_default() += 1;
        }
    }
}

impl Controller<'_> {
    pub(super) fn open_cycle(&mut self) -> Option<Cycle> {
        let settings = self.site.backfill.clone()?;
        let mut table = std::mem::take(&mut self.planner.spare_table);
        let [begin, end] =
            [self.now, self.now + settings.window].map(|time| self.floor_on_epoch(time, settings.resolution));
        let licences = self.site.licences.iter().map(|&(_, count)| count).take_while(|_| settings.plan_licences);
        table.reset(begin, end, settings.resolution, &self.cluster.available, licences);
        if end < self.now {
            self.expires_at(self.now + 1);
        }
        let caps = [
            settings.max_per_user,
            settings.max_per_user_and_partition,
            settings.max_per_partition,
            settings.max_per_association,
            settings.max_plans_per_partition,
        ];
        let mut cycle = Cycle {
            has_caps: caps != [0; 5],
            table,
            most_slices: settings.max_slices.unwrap_or(settings.max_tests) as usize,
            most_tests: self.test_budget(&settings),
            tests: 0,
            starts: 0,
            counts: FxHashMap::default(),
            failed_task: FailedTask::default(),
            expected: FxHashMap::default(),
            planned_tasks: (0, 0),
            blocked_until: FxHashMap::default(),
            claimed: false,
            left_marks: false,
            any_overdue: self.cluster.by_end.first().is_some_and(|first| first.end <= self.now),
            over: end < self.now,
            lookahead: Lookahead::default(),
            settings,
        };
        // An estimate turns on which jobs are overdue, and past a soft limit on the time itself.
        let mut ends = self.cluster.by_end.iter().map(|running| running.end);
        let next_end = ends.find(|&end| end >= self.now || self.site.scheduler.soft_time_min);
        next_end.into_iter().for_each(|end| self.expires_at(end.max(self.now + 1)));
        if cycle.settings.claim_running_jobs || cycle.settings.plan_licences {
            for key in self.jobs.oldest_first(|job| job.stay().is_some_and(|stay| stay.suspension.is_none())) {
                self.claim_for_running_job(&mut cycle, key);
            }
        }
        Some(cycle)
    }

    /// How many jobs the cycle gets to test. A busy controller runs out of time, or without `bf_continue` is interrupted.
    fn test_budget(&self, settings: &Backfill) -> u32 {
        let Some(rate) = settings.tests_per_second else { return settings.max_tests };
        self.expires_at(self.now + 1);
        let stint = (settings.yield_interval_us + settings.yield_sleep_us) as f64 / 1e6;
        let undisturbed = ((self.next_outside_event() - self.now) as f64 / stint).ceil().max(1.0) * stint;
        let allowed = settings.max_time.unwrap_or(settings.interval) as f64;
        let seconds = if settings.continues { allowed } else { allowed.min(undisturbed) };
        ((seconds * effective_rate(settings, rate)) as u32).clamp(1, settings.max_tests)
    }
}

/// Tests per second of wall time, with the cycle's pauses.
pub(super) fn effective_rate(settings: &Backfill, tests_per_second: u32) -> f64 {
    let working = settings.yield_interval_us.max(1) as f64;
    f64::from(tests_per_second.max(1)) * working / (working + settings.yield_sleep_us as f64)
}
