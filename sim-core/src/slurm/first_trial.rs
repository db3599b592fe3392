//! A new job's first trial and first reason.

use super::Controller;
use super::job::{JobKey, Member};
use super::selection::{Conditions, Failure};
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
}
