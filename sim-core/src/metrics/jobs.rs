//! A schedule seen job by job, with the runs of a requeued job together.

use super::Span;
use crate::schedule::{Record, Run};
use crate::workload::Job;
use crate::{Schedule, Seconds, Workload};

/// Bounded slowdown counts shorter runs as this long, so that they do not swamp the mean.
const SHORTEST_RUN: Seconds = 10;

/// What became of one job or array task.
#[derive(Clone, Copy, Debug)]
pub struct JobResult<'a> {
    /// The submission.
    pub job: &'a Job,
    /// Its records by start; never empty.
    pub records: &'a [Record],
}

/// Every job and array task of a schedule, in order.
pub fn job_results<'a>(workload: &'a Workload, schedule: &'a Schedule) -> impl Iterator<Item = JobResult<'a>> {
    let same_job = |one: &Record, other: &Record| (one.job, one.task) == (other.job, other.task);
    schedule.records.chunk_by(same_job).map(|records| JobResult { job: &workload.jobs[records[0].job], records })
}

impl<'a> JobResult<'a> {
    /// Its first record, which decides its wait and the groups that it belongs to.
    pub fn first(&self) -> &'a Record {
        &self.records[0]
    }

    /// Its last record, which has its final state.
    pub fn last(&self) -> &'a Record {
        &self.records[self.records.len() - 1]
    }

    /// First start minus submit.
    pub fn wait(&self) -> Option<Seconds> {
        Some(self.first().run()?.start - self.job.submit)
    }

    /// The end of its last run minus submit.
    pub fn turnaround(&self) -> Option<Seconds> {
        let (_, _, span) = self.runs().next_back()?;
        Some(span.end - self.job.submit)
    }

    /// Turnaround over the time that its last run took, and at least 1.
    pub fn bounded_slowdown(&self) -> Option<f64> {
        let (_, run, span) = self.runs().next_back()?;
        let worked = span.seconds() - Seconds::from(run.suspended);
        Some(((span.end - self.job.submit) as f64 / worked.max(SHORTEST_RUN) as f64).max(1.0))
    }

    /// Calls `visit`, which is compiled apart for a job of one record, as nearly all are, so that its loops vanish.
    #[inline(always)]
    pub(super) fn unrolled(self, mut visit: impl FnMut(&Self)) {
        match self.records {
            [only] => visit(&Self { records: std::slice::from_ref(only), ..self }),
            _ => visit(&self),
        }
    }

    /// Its stays on nodes.
    pub(super) fn runs(&self) -> impl DoubleEndedIterator<Item = (&'a Record, &'a Run, Span)> + use<'a> {
        self.records.iter().filter_map(|record| {
            let run = record.run()?;
            Some((record, run, Span { start: run.start, end: record.end.unwrap_or(run.start) }))
        })
    }

    /// Its stays in the queue that came to an end.
    pub(super) fn stays_in_queue(&self) -> impl Iterator<Item = Span> + use<'a> {
        self.records.iter().scan(self.job.submit, |since, record| {
            let stay = Span { start: *since, end: record.run().map(|run| run.start).or(record.end)? };
            *since = record.end.unwrap_or(stay.end);
            Some(stay)
        })
    }
}

/// The share of a run's stay for which it had its CPUs. Records do not say when it was suspended, so that is spread evenly.
pub(super) fn share_awake(run: &Run, stay: Span) -> f64 {
    if run.suspended == 0 { 1.0 } else { 1.0 - f64::from(run.suspended) / stay.seconds().max(1) as f64 }
}
