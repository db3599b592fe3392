//! An entry's turn in a cycle: the tests that let it be estimated, and what becomes of its plan.

use super::cycle::{Cycle, Group};
use super::plan::{Chosen, Verdict};
use crate::explain::Plan;
use crate::matcher::ShapeId;
use crate::slurm::Controller;
use crate::slurm::job::Member;
use crate::slurm::queue::Entry;
use crate::{Limit, Seconds, SimTime};

/// An entry with what its turn has worked out about it.
pub(super) struct Turn<'a> {
    pub entry: &'a Entry,
    pub shape: ShapeId,
    /// How long it is planned for.
    pub length: Seconds,
    /// Its limit while it is tried, and the longest that it gets if it starts.
    pub trial_limit: Option<Limit>,
    pub longest: Limit,
    /// It may start but not claim.
    pub start_only: bool,
    /// `NoReserve`: it is estimated but never claims.
    pub never_claims: bool,
    /// Whether it counts against no cap.
    pub is_free: bool,
}

impl Controller<'_> {
    /// `NoReserve`.
    #[inline]
    pub(super) fn never_claims(&self, entry: &Entry) -> bool {
        self.jobs[entry.job].ways[entry.way()].qos.is_some_and(|qos| self.site.accounting.qos[qos].flags.no_reserve)
    }

    /// Gives an entry its turn, and each further task of its array one too.
    pub(super) fn consider(&mut self, cycle: &mut Cycle, entry: &Entry) {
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
