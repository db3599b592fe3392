//! Writing down what happens: records, refusals and pending reasons.

use rustc_hash::FxHashMap;

use super::Controller;
use super::job::{Job, JobKey, Status};
use crate::admission::Refusal;
use crate::reason::Reason;
use crate::run::RunOptions;
use crate::schedule::{Outcome, ReasonChange, Record, State};
use crate::{JobId, NodeSet, Schedule, Seconds, SimTime, Workload};

pub(super) struct Journal {
    pub schedule: Schedule,
    keep_reasons: bool,
    /// Jobs whose reason was written in this second.
    rewritten: Vec<JobKey>,
    pending_seconds: FxHashMap<Reason, Seconds>,
    refusals: FxHashMap<Refusal, u32>,
    node_lists: FxHashMap<NodeSet, u32>,
}

impl Journal {
    pub fn new(workload: &Workload, options: RunOptions) -> Self {
        Self {
            schedule: Schedule { records: Vec::with_capacity(workload.jobs.len()), ..Schedule::default() },
            keep_reasons: options.keep_reasons,
            rewritten: Vec::new(),
            pending_seconds: FxHashMap::default(),
            refusals: FxHashMap::default(),
            node_lists: FxHashMap::default(),
        }
    }

    pub fn node_list(&mut self, nodes: NodeSet) -> u32 {
        intern(&mut self.node_lists, &mut self.schedule.node_lists, nodes)
    }

    /// Adds the time for which so many tasks have shown a reason.
    pub fn book(&mut self, logged: Option<(Reason, SimTime)>, now: SimTime, tasks: u32) {
        if let Some((reason, since)) = logged.filter(|&(_, since)| since < now) {
            *self.pending_seconds.entry(reason).or_default() += (now - since) * Seconds::from(tasks);
        }
    }

    /// Writes a record for each job or task that `job` stands for.
    pub fn record(&mut self, job: &Job, state: State, end: Option<SimTime>, outcome: Outcome) {
        let (way, association) = (job.way(), job.association);
        let (partition, qos) = (Some(way.choice.partition), way.qos);
        let records =
            job.tasks().map(|task| Record { job: job.id, task, state, end, partition, association, qos, outcome });
        self.schedule.records.extend(records);
    }
}

fn intern<T: Clone + Eq + std::hash::Hash>(known: &mut FxHashMap<T, u32>, list: &mut Vec<T>, value: T) -> u32 {
    *known.entry(value).or_insert_with_key(|value| {
        list.push(value.clone());
        list.len() as u32 - 1
    })
}

impl Status {
    pub fn set(&mut self, reason: Reason) {
        (self.code, self.shown) = (reason.code(), reason);
    }
}

impl Controller<'_> {
    pub(super) fn set_reason(&mut self, key: JobKey, reason: Reason) {
        let before = self.jobs[key].status;
        self.jobs[key].status.set(reason);
        self.note_reason(key, before);
    }

    /// Follows up on any change to a job's reason since it was `before`.
    pub(super) fn note_reason(&mut self, key: JobKey, before: Status) {
        let Some(job) = self.jobs.get(key).filter(|job| job.is_waiting()) else { return };
        let status = job.status;
        if (status.code, status.shown) != (before.code, before.shown) {
            if !status.code.is_everyday() || !job.queued {
                self.unsettle(key);
            }
            self.note_if_sensitive(key);
            self.note_change();
            self.log_reason_later(key);
        }
    }

    pub(super) fn log_reason_later(&mut self, key: JobKey) {
        if !std::mem::replace(&mut self.jobs[key].status.rewritten, true) {
            self.journal.rewritten.push(key);
        }
    }

    /// Logs the reasons that differ at the end of a second from what they were before it.
    pub(super) fn log_reasons(&mut self) {
        while let Some(key) = self.journal.rewritten.pop() {
            self.stage.note(key);
            if self.jobs.get(key).is_none() {
                continue;
            }
            let job = &mut self.jobs[key];
            let Status { shown, logged, .. } = job.status;
            job.status.rewritten = false;
            if job.is_waiting() && logged.map(|(reason, _)| reason) != Some(shown) {
                job.status.logged = Some((shown, self.now));
                self.journal.book(logged, self.now, job.count());
                if self.journal.keep_reasons {
                    let changes =
                        job.tasks().map(|task| ReasonChange { time: self.now, job: job.id, task, reason: shown });
                    self.journal.schedule.reason_changes.extend(changes);
                }
            }
        }
    }

    pub(super) fn record_refusal(&mut self, job: JobId, refusal: Refusal) {
        let partition = self.site.partition_asked_for(&self.workload.options[self.workload.jobs[job].options]);
        let journal = &mut self.journal;
        let outcome = Outcome::Refused(intern(&mut journal.refusals, &mut journal.schedule.refusals, refusal));
        let state = State::Rejected;
        let record = Record { job, task: None, state, end: None, partition, association: None, qos: None, outcome };
        journal.schedule.records.push(record);
    }

    /// Closes the journal. Jobs that never start count as waiting until the last moment at which anything happened.
    pub(super) fn finish(mut self) -> Schedule {
        let held_up = !self.reservations.is_empty() || self.limits.count_time;
        for &key in &self.waiting {
            let job = &self.jobs[key];
            self.journal.book(job.status.logged, self.timers.busy_until, job.count());
            self.journal.record(job, State::Pending, None, Outcome::NeverStarted(job.status.shown));
            self.journal.schedule.cut_short |= held_up && job.queued;
        }
        let mut schedule = self.journal.schedule;
        let is_last = |record: &Record| record.state != State::Requeued;
        schedule.records.sort_unstable_by_key(|record| (record.job, record.task, is_last(record), record.end));
        schedule.reason_changes.sort_unstable_by_key(|change| (change.time, change.job, change.task));
        schedule.pending_seconds = self.journal.pending_seconds.into_iter().collect();
        schedule.pending_seconds.sort_unstable();
        schedule
    }
}
