//! The backfill cycle: jobs start out of order where they delay no plan of a job ahead of them.

mod batches;
mod claims;
mod effects;
mod estimate;
mod head_start;
mod leap;
mod plan;
mod prey;
mod recall;
mod relevance;
mod table;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use self::head_start::HeadStarts;
use self::plan::{Chosen, Turn, Verdict};
use self::prey::KnownPrey;
use self::recall::Recall;
use self::relevance::Lookahead;
use self::table::Table;
use super::Controller;
use super::job::{Job, JobKey, Member};
use super::main_pass::FailedTask;
use super::queue::Entry;
use super::shortcut::Work;
use crate::explain::Plan;
use crate::site::Backfill;
use crate::{AssocId, Limit, PartitionId, QosId, Seconds, SimTime, UserId};

/// What outlasts a cycle.
#[derive(Default)]
pub(super) struct Planner {
    /// Whether the last cycle claimed a node that is not full; clearing that mark wakes the cycle after next.
    pub left_marks: bool,
    /// How long the last cycle took on a busy controller.
    took: Seconds,
    spare_table: Table,
    recall: Recall,
    head_starts: HeadStarts,
    prey: KnownPrey,
    /// By shape, the fewest and the most CPUs that a trial can give.
    cpu_ranges: Vec<Option<(u32, u32)>>,
    /// Whether an observer wants cycles run in full, with their claims kept.
    pub keeps_plans: bool,
    /// The last cycle's claims in order, if they were kept.
    pub plans: Vec<Plan>,
}

/// A group of entries that a cap counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    UserInPartition(UserId, PartitionId),
    Partition(PartitionId),
    Association(AssocId),
    User(UserId),
    PlansInPartition(PartitionId),
}

/// What a cycle has found so far.
struct Cycle {
    settings: Backfill,
    table: Table,
    most_slices: usize,
    most_tests: u32,
    tests: u32,
    starts: u32,
    /// Whether any group has a cap.
    has_caps: bool,
    counts: FxHashMap<Group, u32>,
    failed_task: FailedTask,
    /// The earliest start expected so far for each job that has several entries.
    expected: FxHashMap<JobKey, SimTime>,
    /// The array that was planned last, and how many of its tasks.
    planned_tasks: (u32, u32),
    blocked_until: FxHashMap<QosId, SimTime>,
    claimed: bool,
    left_marks: bool,
    /// Whether a running job is past its expected end.
    any_overdue: bool,
    over: bool,
    lookahead: Lookahead,
}

impl Cycle {
    #[inline]
    fn is_full(&self, group: Group, cap: u32) -> bool {
        cap > 0 && self.counts.get(&group).is_some_and(|&count| count >= cap)
    }

    /// Counts an entry against the caps on its groups, unless one of them is full.
    fn admits(&mut self, job: &Job, partition: PartitionId, is_free: bool) -> bool {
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

    fn count(&mut self, group: Group, cap: u32) {
        if cap > 0 {
            *self.counts.entry(group).or_default() += 1;
        }
    }
}

impl Controller<'_> {
    pub(super) fn backfill(&mut self) {
        if self.planner.left_marks {
            self.touch();
        }
        self.examine_waiting_jobs(true);
        self.planner.plans.clear();
        if self.queue.is_empty() {
            (self.planner.left_marks, self.planner.took) = (false, 0);
            self.note_change();
        } else {
            self.unless_fruitless(Work::Cycle, |this| this.walk_queue(Self::plan_in_order));
        }
        self.timers.last_cycle = self.now + self.planner.took;
        if self.timers.last_touch == self.now {
            self.timers.last_touch = self.timers.last_cycle;
        }
    }

    fn plan_in_order(&mut self, entries: &VecDeque<Entry>) {
        let Some(mut cycle) = self.open_cycle() else { return };
        let mut position = 0;
        while position < entries.len()
            && !cycle.over
            && cycle.tests < cycle.most_tests
            && let Some(next) = self.next_worth_a_turn(&mut cycle, entries, position)
        {
            let entry = &entries[next];
            position = next + 1;
            if !self.is_in_cycle(entry) {
                continue;
            }
            let before = self.jobs[entry.job].status;
            self.consider(&mut cycle, entry);
            self.copy_failed_task_reason(entry, &cycle.failed_task);
            self.note_reason(entry.job, before);
        }
        if cycle.claimed {
            self.touch();
        }
        let took = cycle
            .settings
            .tests_per_second
            .map_or(0, |rate| (f64::from(cycle.tests) / effective_rate(&cycle.settings, rate)) as Seconds);
        (self.planner.left_marks, self.planner.took, self.planner.spare_table) = (cycle.left_marks, took, cycle.table);
    }

    /// Whether the entry's job still waits to be tried.
    #[inline]
    fn is_in_cycle(&self, entry: &Entry) -> bool {
        self.jobs.get(entry.job).is_some_and(|job| entry.belongs_to(job) && !job.held)
    }

    /// `NoReserve`.
    #[inline]
    fn never_claims(&self, entry: &Entry) -> bool {
        self.jobs[entry.job].ways[entry.way()].qos.is_some_and(|qos| self.site.accounting.qos[qos].flags.no_reserve)
    }

    fn open_cycle(&mut self) -> Option<Cycle> {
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

    /// Gives an entry its turn, and each further task of its array one too.
    fn consider(&mut self, cycle: &mut Cycle, entry: &Entry) {
        if let Some(reason) = self.barred_qos(entry) {
            self.jobs[entry.job].status.set(reason);
            return self.touch();
        }
        let job = &self.jobs[entry.job];
        let throttled =
            job.array().zip(job.throttle()).is_some_and(|(array, most)| self.jobs.arrays[array].running >= most);
        let is_rest = matches!(job.member, Member::Rest(..));
        if (throttled || job.split_in_pass == self.pass) && is_rest
            || !self.site.scheduler.stop_at_limit && self.check_early_limits(entry, job.time_limit).is_err()
        {
            return;
        }
        let earlier_start = cycle.expected.get(&entry.job).copied();
        let start_only = entry.preferred()
            || !self.may_reserve(entry, true)
            || cycle.settings.one_plan_per_job && earlier_start.is_some()
            || cycle.is_full(Group::PlansInPartition(entry.partition), cycle.settings.max_plans_per_partition);
        if self.jobs[entry.job].preempting_in_pass == self.pass {
            return;
        }
        while let Some(turn) = self.admit_to_cycle(cycle, entry, start_only) {
            let has_more_tasks = is_rest && self.jobs[entry.job].count() > 1;
            let goes_on = match self.find_start(cycle, &turn) {
                Verdict::Abandoned => false,
                Verdict::Started => {
                    cycle.failed_task.clear();
                    cycle.starts += 1;
                    cycle.over = cycle.starts == cycle.settings.max_starts || cycle.tests >= cycle.most_tests;
                    has_more_tasks && !cycle.over
                }
                Verdict::Expected(start, nodes) => {
                    self.plan(cycle, &turn, start, &nodes, earlier_start)
                        && is_rest
                        && self.plans_another_task(cycle, entry)
                }
            };
            if !goes_on {
                break;
            }
        }
    }

    /// The tests that an entry must pass to be estimated at all.
    fn admit_to_cycle<'a>(&mut self, cycle: &mut Cycle, entry: &'a Entry, start_only: bool) -> Option<Turn<'a>> {
        if self.skips_task(entry, &mut cycle.failed_task) {
            return None;
        }
        let (job, settings) = (&self.jobs[entry.job], &cycle.settings);
        let (is_free, plans_licences) = (entry.magnetic && !settings.plan_magnetic, settings.plan_licences);
        if cycle.has_caps && !cycle.admits(job, entry.partition, is_free) {
            return None;
        }
        if !plans_licences && self.lacks_licences(entry, self.now, job.time_limit) {
            return None;
        }
        let shape = self.within_node_limit(entry).ok()?;
        if self.misses_deadline(entry.job) {
            return None;
        }
        let job = &self.jobs[entry.job];
        let allowed = job.time_limit.unwrap_or(Limit::UNLIMITED).min(self.site.partitions[entry.partition].max_time);
        let allowed = Limit::of_seconds(allowed.or_a_year());
        let to_deadline = self.time_to_deadline(entry);
        let minimum = job.time_min().filter(|&minimum| minimum < allowed && to_deadline.is_none());
        let never_claims = self.never_claims(entry);
        let shortened =
            if never_claims && self.site.preemption.by.is_some() { Some(Limit::of_minutes(1)) } else { minimum };
        Some(Turn {
            entry,
            shape,
            length: shortened.unwrap_or(allowed).or_a_year(),
            trial_limit: shortened.or(job.time_limit),
            longest: to_deadline.map_or(allowed, |left| left.min(allowed)),
            start_only,
            never_claims,
            is_free,
        })
    }

    /// Claims the nodes for a job's expected start, unless something forbids it; tells whether the plan stands.
    fn plan(
        &mut self,
        cycle: &mut Cycle,
        turn: &Turn<'_>,
        start: SimTime,
        Chosen { nodes, footprint }: &Chosen,
        earlier_start: Option<SimTime>,
    ) -> bool {
        let entry = turn.entry;
        if self.jobs[entry.job].ways.len() > 1 || entry.reservation.is_some() {
            cycle.expected.insert(entry.job, earlier_start.map_or(start, |earlier| earlier.min(start)));
        }
        let (plans, cap) = (Group::PlansInPartition(entry.partition), cycle.settings.max_plans_per_partition);
        if !self.has_come(start - cycle.settings.window)
            || !self.site.scheduler.stop_at_limit
                && self.check_request_against_limits(entry, turn.shape, Some(nodes), false, turn.trial_limit).is_err()
            || turn.never_claims
            || cycle.is_full(plans, cap)
        {
            return false;
        }
        cycle.count(plans, cap);
        cycle.failed_task.clear();
        if cycle.settings.one_plan_per_job && earlier_start.is_some() || entry.magnetic && !cycle.settings.plan_magnetic
        {
            return true;
        }
        if cycle.table.size >= cycle.most_slices {
            cycle.over = true;
            return false;
        }
        if earlier_start.is_none_or(|earlier| start < earlier) {
            cycle.claimed = true;
            cycle.left_marks = cycle.left_marks || !nodes.is_subset(&self.cluster.full);
        }
        let slot = self.slot(cycle, start, turn.length);
        self.claim(cycle, footprint, &self.jobs[entry.job].licences, slot);
        if self.planner.keeps_plans {
            self.planner.plans.push(Plan {
                job: self.jobs[entry.job].id,
                start,
                end: start + turn.length,
                nodes: nodes.clone(),
            });
        }
        true
    }

    fn plans_another_task(&self, cycle: &mut Cycle, entry: &Entry) -> bool {
        let job = &self.jobs[entry.job];
        let planned = if cycle.planned_tasks.0 == job.number { cycle.planned_tasks.1 + 1 } else { 1 };
        cycle.planned_tasks = (job.number, planned);
        let running = job.array().map_or(0, |array| self.jobs.arrays[array].running);
        planned < cycle.settings.max_plans_per_array.min(job.count())
            && job.throttle().is_none_or(|most| planned + running < most)
    }
}

/// Tests per second of wall time, with the cycle's pauses.
fn effective_rate(settings: &Backfill, tests_per_second: u32) -> f64 {
    let working = settings.yield_interval_us.max(1) as f64;
    f64::from(tests_per_second.max(1)) * working / (working + settings.yield_sleep_us as f64)
}
