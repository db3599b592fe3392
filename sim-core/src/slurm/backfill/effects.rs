//! What a turn can write on a job that it does not start: a reason, or the CPUs of its trial.

use crate::Limit;
use crate::matcher::ShapeId;
use crate::reason::{Counted, Reason, Rule};
use crate::slurm::Controller;
use crate::slurm::job::{Job, Member, Way};
use crate::slurm::limits::{Check, Demand, Standing};
use crate::slurm::queue::Entry;

impl Controller<'_> {
    /// Whether the entry's turn can do nothing but start it on free nodes, for as long as it is queued.
    pub(in crate::slurm) fn can_only_start(&mut self, entry: &Entry) -> bool {
        let job = &self.jobs[entry.job];
        let way = &job.ways[entry.way()];
        let standing = way.standing.map(|standing| &self.limits.standings[standing]);
        job.array().is_none()
            && job.ways.len() == 1
            && way.choice.preferred.is_none()
            && standing.is_none_or(|standing| standing.early.is_empty() && standing.late.is_empty())
            && !entry.preempts
            && self.barred_qos(entry).is_none()
            && self.may_write_on_job(entry) == Some(false)
    }

    /// Whether its turn could change the job without starting it; `None` where a limit ends its turn as it did before.
    pub(super) fn may_write_on_job(&mut self, entry: &Entry) -> Option<bool> {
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
        let irregular = |check: &Check| {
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
