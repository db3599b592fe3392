//! A new job's first trial and first reason.

use super::Controller;
use super::job::{Job, JobKey, Member};
use super::selection::{Conditions, Failure};
use crate::admission::Choice;
use crate::reason::Reason;
use crate::schedule::Pass;
use crate::workload::Client;

impl Controller<'_> {
    /// Slurm tries every new job at once. Only `salloc` and `srun` may start; for the others it decides the first reason.
    pub(super) fn first_trial(&mut self, key: JobKey) {
        let independent = self.jobs[key].member == Member::Single && self.is_independent(key);
        if !self.jobs.is_waiting(key) {
            return;
        }
        if self.jobs[key].submit < self.now {
            self.accrue(key);
        }
        if !self.jobs[key].held {
            self.assign_priority(key);
        }
        let (job, scheduler) = (&self.jobs[key], &self.site.scheduler);
        let interactive = job.request.options.client != Client::Sbatch;
        let deferred =
            scheduler.defer || scheduler.defer_batch && !interactive || self.recently_ended().next().is_some();
        let at_the_head = independent && !deferred && !self.has_someone_ahead(key);
        let job = &self.jobs[key];
        let drawn = job.reservations.is_empty() && self.reservations.any_magnetic();
        let may_start = interactive && at_the_head && job.deadline.is_none() && !drawn;
        if independent && !deferred && !at_the_head && job.status.code == Reason::None {
            self.jobs[key].status.set(Reason::Priority);
        }
        if !self.jobs[key].held {
            self.try_each_way(key, may_start);
        }
    }

    fn try_each_way(&mut self, key: JobKey, may_start: bool) {
        let (mut code, available) = (None, self.cluster.available.clone());
        for position in 0..self.jobs[key].ways.len() {
            let job = &self.jobs[key];
            let way = job.ways[position];
            let obstacle = way.choice.obstacle(&self.site, job.time_limit, way.qos, true);
            if matches!(obstacle, Some(Reason::PartitionConfig | Reason::PartitionNodeLimit)) {
                code = code.or(Some(Reason::PartitionConfig));
                continue;
            }
            let mut entry = self.entry(key, position, job.reservations.first().copied());
            entry.shape = way.choice.preferred.unwrap_or(entry.shape);
            let conditions = Conditions { at_submission: true, ..Conditions::new(&available, job.time_limit) };
            let outcome = if may_start && obstacle.is_none() {
                self.try_to_start(&entry, &conditions, Pass::Submit).map(drop)
            } else {
                self.test_only(&entry, &conditions)
            };
            code = match outcome {
                Ok(()) => obstacle.filter(|&reason| reason == Reason::PartitionDown),
                Err(Failure::Busy) => Some(Reason::Resources),
                Err(Failure::Reservation) => Some(Reason::Reservation),
                Err(Failure::Impossible) => continue,
                Err(_) => None,
            };
            if outcome.is_ok() || !may_start {
                break;
            }
        }
        if let Some(code) = code.filter(|_| self.jobs.is_waiting(key)) {
            // The code is overwritten but a description stays, and squeue prefers the description.
            let status = &mut self.jobs[key].status;
            status.shown = if status.shown == status.code { code } else { status.shown };
            status.code = code;
        }
    }

    /// Whether an eligible job that competes for the same nodes outranks this new one.
    ///
    /// Slurm looks through the jobs from the oldest until it finds one, and renews the eligibility of those that it passes.
    fn has_someone_ahead(&mut self, key: JobKey) -> bool {
        self.wake_jobs();
        let is_stale =
            |job: &Job| job.unsettled && (!job.independent || job.throttle().is_some() || !job.reservations.is_empty());
        let mut stale = self.unsettled.clone();
        stale.retain(|&other| other != key && self.jobs.is_waiting(other) && is_stale(&self.jobs[other]));
        let others = self.waiting.iter().filter(|&&other| other != key).map(|&other| &self.jobs[other]);
        let mut ahead =
            others.filter(|other| other.independent && !is_stale(other) && self.is_ahead(other, &self.jobs[key]));
        if stale.is_empty() {
            return ahead.next().is_some();
        }
        let oldest = ahead.map(|other| other.serial).min();
        stale.retain(|&other| oldest.is_none_or(|oldest| self.jobs[other].serial < oldest));
        stale.sort_unstable_by_key(|&other| self.jobs[other].serial);
        stale.dedup();
        for other in stale {
            let before = self.jobs[other].status;
            let independent = self.is_in_line(&self.jobs[other]) && self.is_independent(other);
            self.note_reason(other, before);
            if independent && self.is_ahead(&self.jobs[other], &self.jobs[key]) {
                return true;
            }
        }
        oldest.is_some()
    }

    fn is_in_line(&self, job: &Job) -> bool {
        let (code, min_age) = (job.status.code, self.site.scheduler.min_age_to_reserve);
        !(job.held || code.is_limit() || code.lapses_with_partition() || code == Reason::NodeNotAvailable)
            && (min_age == 0 || job.begin.is_some_and(|begin| self.now - begin >= min_age))
    }

    fn is_ahead(&self, other: &Job, job: &Job) -> bool {
        self.is_in_line(other) && self.outranks_on_its_nodes(other, job)
    }

    fn outranks_on_its_nodes(&self, other: &Job, job: &Job) -> bool {
        let partition = |choice: &Choice| &self.site.partitions[choice.partition];
        let (ours, theirs) = (job.request.choices.iter().map(partition), other.request.choices.iter().map(partition));
        let own_rank = (ours.clone().map(|partition| partition.tier).min(), Some(job.priority));
        let their_rank =
            (theirs.clone().map(|partition| partition.tier).max(), other.ways.iter().map(|way| way.priority).min());
        (their_rank >= own_rank || job.reservations.is_empty() && !other.reservations.is_empty())
            && self.compete_for_reserved_nodes(job, other)
            && ours.into_iter().any(|ours| theirs.clone().any(|theirs| ours.nodes.overlaps(&theirs.nodes)))
    }
}
