//! Writes the schedule as a run goes.

use super::machine::{Accepted, Hold, Size};
use super::tasks::Task;
use crate::admission::Refusal;
use crate::reason::Reason;
use crate::run::RunOptions;
use crate::schedule::{Outcome, Pass, ReasonChange, Record, Run, State};
use crate::{JobId, PartitionId, Schedule, Seconds, SimTime};

/// A schedule whose records are in order of arrival.
pub(super) struct Ledger {
    schedule: Schedule,
    options: RunOptions,
}

impl Ledger {
    pub fn new(jobs: usize, options: RunOptions) -> Self {
        Self { schedule: Schedule { records: Vec::with_capacity(jobs), ..Schedule::default() }, options }
    }

    pub fn records(&self) -> &[Record] {
        &self.schedule.records
    }

    pub fn refused(&mut self, job: JobId, partition: Option<PartitionId>, refusal: Refusal) {
        if self.schedule.refusals.last() != Some(&refusal) {
            self.schedule.refusals.push(refusal);
        }
        let outcome = Outcome::Refused(self.schedule.refusals.len() as u32 - 1);
        self.schedule.records.push(Record { state: State::Rejected, partition, outcome, ..pending(job) });
    }

    #[inline]
    pub fn accepted(&mut self, job: JobId, task: Option<u32>, accepted: &Accepted) {
        let Accepted { partition, association, qos, .. } = *accepted;
        self.schedule.records.push(Record { task, partition, association, qos, ..pending(job) });
    }

    /// The task waits for this reason as a second closes.
    #[inline]
    pub fn waits(&mut self, task: &mut Task, reason: Reason, now: SimTime) {
        if task.reason.0 != reason {
            self.count_wait(task, now);
            task.reason = (reason, now);
            if self.options.keep_reasons {
                let record = &self.schedule.records[task.ticket.record()];
                self.schedule.reason_changes.push(ReasonChange {
                    time: now,
                    job: record.job,
                    task: record.task,
                    reason,
                });
            }
        }
    }

    #[inline(always)]
    fn count_wait(&mut self, task: &Task, now: SimTime) {
        let (reason, since) = task.reason;
        if now > since {
            self.add_wait(reason, now - since);
        }
    }

    fn add_wait(&mut self, reason: Reason, wait: Seconds) {
        match self.schedule.pending_seconds.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, seconds)) => *seconds = seconds.saturating_add(wait),
            None => self.schedule.pending_seconds.push((reason, wait)),
        }
    }

    #[inline(always)]
    pub fn started(&mut self, task: &Task, start: SimTime, pass: Pass) {
        self.count_wait(task, start);
        let record = &mut self.schedule.records[task.ticket.record()];
        let mut placement = None;
        if let Some(Hold { place: Some(place), .. }) = &task.hold {
            record.partition = Some(place.partition);
            if self.options.keep_placements {
                placement = Some(self.schedule.placements.len() as u32);
                self.schedule.placements.push(place.placement.clone());
            }
        }
        let (Size { nodes, cpus, gpus, memory }, time_limit) = (task.view.size, task.view.limit);
        let run = Run { start, pass, nodes, cpus, gpus, memory, time_limit, suspended: 0, preempted: false, placement };
        record.outcome = Outcome::Ran(run);
    }

    /// The task leaves, whether or not it ran.
    #[inline]
    pub fn left(&mut self, task: &Task, state: State, now: SimTime) {
        if task.view.start.is_none() {
            self.count_wait(task, now);
            self.schedule.records[task.ticket.record()].outcome = Outcome::NeverStarted(task.reason.0);
        }
        let record = &mut self.schedule.records[task.ticket.record()];
        record.state = state;
        record.end = (state != State::Pending).then_some(now);
    }

    pub fn close(mut self, in_job_order: bool) -> Schedule {
        if !in_job_order {
            self.schedule.records.sort_by_key(|record| record.job);
        }
        self.schedule.reason_changes.sort_unstable_by_key(|change| (change.time, change.job, change.task));
        self.schedule.pending_seconds.sort();
        self.schedule
    }
}

fn pending(job: JobId) -> Record {
    let outcome = Outcome::NeverStarted(Reason::None);
    Record { job, task: None, state: State::Pending, end: None, partition: None, association: None, qos: None, outcome }
}
