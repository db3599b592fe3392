//! The later trials of an estimate: running jobs are released by their ends, in ever wider batches.

use std::ops::Bound;

use super::estimate::{Estimate, Hope, Question, Step};
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::job::JobKey;
use crate::{NodeId, NodeSet, Seconds, SimTime, YEAR};

/// Jobs are released in batches whose reach starts at this and then grows.
const FIRST_REACH: Seconds = 30;
/// After so many releases without a trial, the batch begins anew.
const LONGEST_BATCH: usize = 202;

/// Going through so many running jobs is as quick as looking one up.
const FEW_JOBS: usize = 16;

/// How a batch of releases ends.
enum Close {
    /// With this job, before one that ends then.
    Before(Running, SimTime),
    /// With the last job that is released at all.
    Last(Running),
}

impl Controller<'_> {
    /// The estimate from the first batch after which the job fits.
    pub(super) fn release_in_batches(&mut self, question: &Question<'_>, hope: &Hope) -> Option<Estimate> {
        let step = self.site.backfill.as_ref()?.window_step;
        let widen = |reach: Seconds| reach + if step > 0 { step } else { reach };
        let soft = self.site.scheduler.soft_time_min;
        let mut after = Running::last_by(if soft { SimTime(i64::MIN) } else { self.ended_by(question) });
        let first = self.releasable(question, Bound::Excluded(after)).find(|job| self.is_in_question(question, job))?;
        let anchor = self.floor_on_epoch(self.end_of(first), FIRST_REACH) + FIRST_REACH;
        let mut reach = FIRST_REACH;
        // Where a batch closes depends on its reach alone, so those that fall short need not be gone through.
        while reach <= YEAR && anchor + widen(reach) < hope.earliest {
            reach = widen(reach);
        }
        loop {
            let close = self.close_batch(question, after, anchor + reach)?;
            let (Close::Before(last, _) | Close::Last(last)) = close;
            let takes_ties = !matches!(close, Close::Before(_, next_end) if next_end == last.end);
            let batch = Step::Batch { last, takes_ties };
            if last.end >= hope.earliest
                && let Some(nodes) = self.room_at(question, batch, &hope.nodes)
                && (matches!(close, Close::Before(..)) || !self.batch_is_forgotten(question, after, last))
                && let Some(trial) = self.trial(question, batch, &nodes)
            {
                return Some(Estimate { start: Some(self.start_after(question, last, &trial.nodes)), trial });
            }
            let Close::Before(_, next_end) = close else { return None };
            after = last;
            while reach <= YEAR {
                reach = widen(reach);
                if next_end <= anchor + reach {
                    break;
                }
            }
        }
    }

    /// Whether the job is left for the batches.
    #[inline]
    fn outlasts_clearing(&self, question: &Question<'_>, running: &Running) -> bool {
        self.end_of(running) > self.ended_by(question) && !question.prey.includes(running.job)
    }

    /// The jobs that batches go through, from some point on.
    #[inline]
    fn later_jobs(&self, question: &Question<'_>, from: Bound<Running>) -> impl Iterator<Item = &Running> {
        let later = self.cluster.by_end.range((from, Bound::Unbounded));
        later.filter(move |running| self.outlasts_clearing(question, running))
    }

    #[inline]
    fn releasable(&self, question: &Question<'_>, from: Bound<Running>) -> impl Iterator<Item = &Running> {
        let until = self.last_release(question);
        self.later_jobs(question, from).take_while(move |running| self.end_of(running) <= until)
    }

    #[inline]
    fn is_in_question(&self, question: &Question<'_>, running: &Running) -> bool {
        self.is_on_any(running.job, question.nodes)
    }

    #[inline]
    fn is_on_any(&self, key: JobKey, nodes: &NodeSet) -> bool {
        self.cluster.footprints[key].overlaps(nodes)
    }

    /// A batch ends with the first job on the question's nodes that is followed by one which ends after `limit`.
    fn close_batch(&self, question: &Question<'_>, after: Running, limit: SimTime) -> Option<Close> {
        let until = self.last_release(question);
        // Without soft limits the ends only rise, so no job before the last within the limit can close the batch.
        let within = Running::last_by(limit.min(until));
        let skips = self.cluster.by_end.len() > FEW_JOBS && !self.options.plain && !self.site.scheduler.soft_time_min;
        let skipped = (skips && within > after)
            .then(|| self.cluster.by_end.range((Bound::Excluded(after), Bound::Included(within))));
        let mut skipped = skipped.unwrap_or_default().rev().filter(|job| self.outlasts_clearing(question, job));
        let from = skipped.next().map_or(Bound::Excluded(after), |&last| Bound::Included(last));
        let (mut later, mut last) = (self.later_jobs(question, from).peekable(), None);
        while let Some(running) = later.next().filter(|running| self.end_of(running) <= until) {
            if self.is_in_question(question, running) {
                last = Some(running);
                if let Some(next_end) = later.peek().map(|next| self.end_of(next)).filter(|&end| end > limit) {
                    return Some(Close::Before(*running, next_end));
                }
            }
        }
        last.or_else(|| skipped.find(|job| self.is_in_question(question, job))).copied().map(Close::Last)
    }

    /// A last batch that has just begun anew counts as empty, unless no running job follows it.
    fn batch_is_forgotten(&self, question: &Question<'_>, after: Running, last: Running) -> bool {
        let batch = || self.releasable(question, Bound::Excluded(after)).take_while(|&&running| running <= last);
        self.cluster.by_end.len() > LONGEST_BATCH
            && batch().filter(|running| self.is_in_question(question, running)).count() % LONGEST_BATCH == 0
            && self.later_jobs(question, Bound::Excluded(last)).next().is_some()
    }

    /// The end of the last released job that was on the chosen nodes.
    fn start_after(&self, question: &Question<'_>, last: Running, chosen: &NodeSet) -> SimTime {
        let last_on = |node: NodeId| {
            let released = self.cluster.residents[node].iter().rev().map(|resident| resident.order);
            released.filter(|&order| order <= last).find(|order| self.outlasts_clearing(question, order))
        };
        let is_elsewhere = self.behaviours.estimate_from_chosen_nodes && !self.is_on_any(last.job, chosen);
        let last = is_elsewhere.then(|| chosen.iter().filter_map(last_on).max()).flatten().unwrap_or(last);
        let end = self.end_of(&last);
        if self.has_come(end) {
            self.expires_at(self.now + 1);
            let killed = self.overrun_time(&self.jobs[last.job]).unwrap_or(self.now + YEAR);
            return (killed + self.site.scheduler.kill_wait).max(self.now + 1);
        }
        end
    }
}
