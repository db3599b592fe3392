//! How far a cycle must plan. Plans are thrown away after each cycle, so they count only through what they start, what
//! they write on jobs, and whether they wake the next cycle. Past the last entry that could do any of that, it may stop.

use std::collections::VecDeque;

use super::Cycle;
use crate::matcher::ShapeId;
use crate::reason::{Counted, Reason, Rule};
use crate::site::PreemptAction;
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::job::{Job, Member, Way};
use crate::slurm::limits::{Demand, Standing};
use crate::slurm::queue::Entry;
use crate::slurm::room::{Gone, Prey};
use crate::{Limit, MINUTE};

/// Entries that are looked through for each test that the cycle has left; beyond that, planning on is cheaper.
const ENTRIES_PER_TEST: usize = 8;

/// What a cycle knows of the entries ahead of it.
#[derive(Default)]
pub(super) struct Lookahead {
    /// No entry before this position matters.
    position: usize,
    /// Whether the entry there matters whatever is claimed before it.
    certain: bool,
    /// The count of starts and ends for which this holds.
    changes: Option<u64>,
    /// The jobs that anybody could preempt.
    prey: Prey,
}

impl Controller<'_> {
    /// Whether anything could come of planning the entries from `position` on.
    pub(super) fn rest_matters(&mut self, cycle: &mut Cycle, entries: &VecDeque<Entry>, position: usize) -> bool {
        if self.options.plain || self.planner.keeps_plans || cycle.settings.tests_per_second.is_some() || !cycle.claimed
        {
            return true;
        }
        if cycle.lookahead.changes.replace(self.cluster.changes) != Some(self.cluster.changes) {
            cycle.lookahead =
                Lookahead { changes: Some(self.cluster.changes), prey: self.all_prey(), ..Lookahead::default() };
        }
        if cycle.lookahead.position >= position && cycle.lookahead.certain {
            return true;
        }
        let from = cycle.lookahead.position.max(position);
        let furthest = position + (cycle.most_tests - cycle.tests) as usize * ENTRIES_PER_TEST;
        let markable = (!cycle.left_marks).then(|| self.cluster.available.without(&self.cluster.full));
        for (index, entry) in entries.range(from..).enumerate().map(|(offset, entry)| (from + offset, entry)) {
            if !self.jobs.get(entry.job).is_some_and(|job| entry.belongs_to(job) && !job.held) {
                continue;
            }
            let writes = if index >= furthest { Some(true) } else { self.may_write_on_job(entry) };
            let suitable = &self.matcher.shape(entry.shape).suitable;
            let may_mark = markable.as_ref().is_some_and(|nodes| nodes.overlaps(suitable));
            if writes.is_some_and(|writes| writes || may_mark || self.might_start(cycle, entry)) {
                (cycle.lookahead.position, cycle.lookahead.certain) = (index, writes == Some(true));
                return true;
            }
        }
        false
    }

    fn all_prey(&self) -> Prey {
        let running = self.cluster.by_end.iter().take_while(|_| self.site.preemption.by.is_some());
        let keys = running.map(|running| running.job);
        self.as_prey(keys.filter(|&key| self.preempt_action(self.jobs[key].way()) != PreemptAction::Off).collect())
    }

    /// Whether the nodes that are unclaimed so far could hold the entry now. Later claims only take more away.
    fn might_start(&mut self, cycle: &Cycle, entry: &Entry) -> bool {
        let prey = &cycle.lookahead.prey;
        let any_gone = !prey.is_empty() || self.cluster.by_end.first().is_some_and(|first| first.end <= self.now);
        let gone = any_gone.then_some(Gone { through: Running::last_by(self.now), prey });
        let suitable = self.matcher.shape(entry.shape).suitable.clone();
        let mut nodes = self.worth_a_look(entry.shape, suitable, gone);
        if !nodes.has_at_least(self.matcher.shape(entry.shape).node_range.0 as usize) {
            return false;
        }
        let job = &self.jobs[entry.job];
        let never_claims = job.ways[entry.way()].qos.is_some_and(|qos| self.site.accounting.qos[qos].flags.no_reserve);
        let limits =
            job.time_min().into_iter().chain(job.time_limit).chain([self.site.partitions[entry.partition].max_time]);
        let shortest = if never_claims { MINUTE } else { limits.min().unwrap_or(Limit::UNLIMITED).or_a_year() };
        cycle.table.keep_unclaimed(&mut nodes, self.now, self.now + shortest);
        self.might_hold(entry.shape, &nodes, gone)
    }

    /// Whether its turn could change the job without starting it; `None` where a limit ends its turn as it did before.
    fn may_write_on_job(&mut self, entry: &Entry) -> Option<bool> {
        let job = &self.jobs[entry.job];
        let in_company = job.array().map(|array| &self.jobs.arrays[array]).is_some_and(|array| {
            matches!(job.member, Member::Task(..))
                || array.members.len() as u32 > array.running + 1
                || job.throttle().is_some_and(|most| array.running >= most)
        });
        let plans_licences =
            !job.licences.is_empty() && self.site.backfill.as_ref().is_some_and(|backfill| backfill.plan_licences);
        if in_company || plans_licences || job.deadline.is_some() || job.request.options.resources.switches.is_some() {
            return Some(true);
        }
        if let Some(reason) = self.barred_qos(entry) {
            return (job.status.code != reason).then_some(true);
        }
        let way = &job.ways[entry.way()];
        let limited = way.standing.filter(|_| self.site.accounting.enforce.limits);
        if let Some(breach) = limited.and_then(|standing| self.limits.early_breach(standing, job.time_limit)) {
            let unchanged = job.status.code == Reason::Limit(breach.check.limit) && !self.site.scheduler.stop_at_limit;
            return (!unchanged).then_some(true);
        }
        let standing =
            limited.map(|standing| &self.limits.standings[standing]).filter(|standing| !standing.late.is_empty());
        let weighs_size = self.site.priority.multifactor && self.ranking.formula.weighs_size();
        if job.status.code.is_limit() || !weighs_size && standing.is_none() {
            return Some(job.status.code.is_limit());
        }
        if self.planner.cpu_ranges.len() <= entry.shape.index() {
            self.planner.cpu_ranges.resize(entry.shape.index() + 1, None);
        }
        let (fewest, most) =
            *self.planner.cpu_ranges[entry.shape].get_or_insert_with(|| self.matcher.cpu_range(entry.shape));
        let counted = job.trial_cpus.unwrap_or(self.matcher.shape(entry.shape).min_cpus);
        // A job's ways may differ in their fewest CPUs, so only a count that is on record is sure to stay.
        let keeps_cpus = fewest == most && counted == most && (job.trial_cpus.is_some() || job.ways.len() == 1);
        let reads_cpus = weighs_size || standing.is_some_and(Standing::reads_cpus) || job.ways.len() > 1;
        Some(
            reads_cpus && !keeps_cpus
                || standing.is_some_and(|standing| self.may_meet_late_limit(job, way, standing, entry.shape, most)),
        )
    }

    /// Whether the largest trial that the job could get would meet a limit.
    fn may_meet_late_limit(&self, job: &Job, way: &Way, standing: &Standing, id: ShapeId, most_cpus: u32) -> bool {
        let irregular = |check: &crate::slurm::limits::Check| {
            matches!(check.limit.rule, Rule::Minimum | Rule::PerNode) || check.limit.counted == Counted::Nodes
        };
        let Some(id_of_standing) = way.standing.filter(|_| !standing.late.iter().any(irregular)) else { return true };
        let shape = self.matcher.shape(id);
        // Each node beyond those wanted brings a task or a GPU; where the CPUs vary, a search may take one too many.
        let tasks = shape.min_cpus.div_ceil(shape.demand.size.cpus_per_task.max(1));
        let needed = if most_cpus == u32::MAX {
            u32::MAX
        } else {
            shape.wanted_nodes.max(tasks + shape.min_gpus).min(shape.max_nodes)
        };
        let amounts = self.matcher.requested_amounts(id, needed.min(shape.suitable.len() as u32), most_cpus);
        let tres = self.tres.of(&amounts, &job.licences, way.choice.partition);
        let time_limit = job.time_limit.unwrap_or(Limit::UNLIMITED);
        self.limits.late_breach(id_of_standing, &Demand { tres: &tres, time_limit, nodes: None }).is_some()
    }
}
