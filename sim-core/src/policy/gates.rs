//! What keeps a job out of the policy's queue: a hold, a begin time, a dependency or an array's throttle.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Ticket;
use crate::reason::Reason;
use crate::schedule::{Record, State};
use crate::slurm::dependency::{Fate, Progress};
use crate::workload::{Dependencies, Dependency, DependencyKind, JobOptions};
use crate::{JobId, SimTime, UserId, Workload};

/// Why a task may not join the queue yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Closed {
    pub reason: Reason,
    /// When to look again, if time alone may open it.
    pub until: Option<SimTime>,
}

/// A whole job, or one task of an array.
type Target = (JobId, Option<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Met,
    At(SimTime),
    Awaits(Target),
    Never,
}

/// How far a job's tasks have come.
#[derive(Clone, Debug, Default)]
struct Tasks {
    records: Range<usize>,
    /// Neither started nor cancelled.
    waiting: usize,
    latest_start: SimTime,
    unfinished: usize,
    failed: bool,
}

#[derive(Default)]
struct Throttle {
    through: FxHashSet<Ticket>,
    held: VecDeque<Ticket>,
}

pub(super) struct Gates<'a> {
    workload: &'a Workload,
    /// Whether any options have a gate; if not, they need not hear of jobs that are accepted or move on.
    pub in_use: bool,
    has_singletons: bool,
    has_deferred_jobs: bool,
    progress: FxHashMap<JobId, Tasks>,
    watchers: FxHashMap<Target, Vec<Ticket>>,
    /// The unfinished jobs of each user and name, by their first record.
    namesakes: FxHashMap<(UserId, Option<&'a str>), BTreeMap<usize, JobId>>,
    throttles: FxHashMap<JobId, Throttle>,
    /// The tasks to look at again.
    pub woken: Vec<Ticket>,
}

impl<'a> Gates<'a> {
    pub fn new(workload: &'a Workload) -> Self {
        let gated = |options: &JobOptions| {
            options.hold
                || options.begin.is_some()
                || !options.dependencies.conditions.is_empty()
                || throttle(options).is_some()
        };
        let mut conditions = workload.options.iter().flat_map(|options| &options.dependencies.conditions);
        Self {
            workload,
            in_use: workload.options.iter().any(gated),
            has_singletons: conditions.any(|condition| *condition == Dependency::Singleton),
            has_deferred_jobs: workload.jobs.iter().any(|job| job.deferred > 0),
            progress: FxHashMap::default(),
            watchers: FxHashMap::default(),
            namesakes: FxHashMap::default(),
            throttles: FxHashMap::default(),
            woken: Vec::new(),
        }
    }

    fn options(&self, job: JobId) -> &'a JobOptions {
        &self.workload.options[self.workload.jobs[job].options]
    }

    fn name(&self, job: JobId) -> (UserId, Option<&'a str>) {
        (self.workload.jobs[job].user, self.options(job).name.as_deref())
    }

    /// Whether the job hangs on how an unknown job ended, which Slurm refuses.
    #[inline]
    pub fn is_unanswerable(&self, job: JobId) -> bool {
        self.in_use && self.options(job).dependencies.conditions.iter().any(|condition| {
            matches!(condition, Dependency::On { kind: DependencyKind::AfterOk | DependencyKind::AfterNotOk, job, .. }
                    if !self.progress.contains_key(job))
        })
    }

    pub fn accepted(&mut self, job: JobId, records: Range<usize>) {
        if self.has_singletons {
            self.namesakes.entry(self.name(job)).or_default().insert(records.start, job);
        }
        let tasks = records.len();
        self.progress.insert(job, Tasks { records, waiting: tasks, unfinished: tasks, ..Tasks::default() });
    }

    /// Lets a task through, or notes what it waits for.
    #[inline]
    pub fn pass(&mut self, ticket: Ticket, records: &[Record], now: SimTime) -> Result<(), Closed> {
        if self.in_use || self.has_deferred_jobs { self.examine(ticket, records, now) } else { Ok(()) }
    }

    #[inline(never)]
    fn examine(&mut self, ticket: Ticket, records: &[Record], now: SimTime) -> Result<(), Closed> {
        let job = records[ticket.record()].job;
        let options = self.options(job);
        if options.hold {
            return Err(Closed { reason: Reason::HeldByUser, until: None });
        }
        self.check_dependencies(&options.dependencies, ticket, records, now)?;
        if let until @ Some(_) = self.workload.begin(&self.workload.jobs[job]).filter(|&begin| begin > now) {
            return Err(Closed { reason: Reason::BeginTime, until });
        }
        if let Some(most) = throttle(options) {
            let throttle = self.throttles.entry(job).or_default();
            if throttle.through.len() >= most {
                throttle.held.push_back(ticket);
                return Err(Closed { reason: Reason::ArrayThrottle, until: None });
            }
            throttle.through.insert(ticket);
        }
        Ok(())
    }

    fn check_dependencies(
        &mut self,
        dependencies: &Dependencies,
        ticket: Ticket,
        records: &[Record],
        now: SimTime,
    ) -> Result<(), Closed> {
        let own = &records[ticket.record()];
        let verdicts: Vec<_> =
            dependencies.conditions.iter().map(|&one| self.verdict(one, own, records, now)).collect();
        let decisive = if dependencies.any { verdicts.iter().min() } else { verdicts.iter().max() };
        let until = match decisive {
            None | Some(Verdict::Met) => return Ok(()),
            Some(Verdict::Never) => return Err(Closed { reason: Reason::DependencyNeverSatisfied, until: None }),
            Some(Verdict::At(time)) => Some(*time),
            Some(Verdict::Awaits(_)) => None,
        };
        for verdict in verdicts.iter().filter(|&verdict| dependencies.any || Some(verdict) == decisive) {
            if let Verdict::Awaits(target) = *verdict {
                self.watchers.entry(target).or_default().push(ticket);
            }
        }
        Err(Closed { reason: Reason::Dependency, until })
    }

    fn verdict(&self, condition: Dependency, own: &Record, records: &[Record], now: SimTime) -> Verdict {
        let Dependency::On { kind, job, task } = condition else {
            let earlier =
                self.namesakes[&self.name(own.job)].range(..self.progress[&own.job].records.start).next_back();
            return earlier.map_or(Verdict::Met, |(_, &job)| Verdict::Awaits((job, None)));
        };
        let task = if kind == DependencyKind::AfterCorresponding { own.task } else { task };
        let Some((target, fate)) = self.fate(job, task, records) else { return Verdict::Met };
        match (fate.meets(kind, now), kind, fate.started) {
            (Progress::Met, ..) => Verdict::Met,
            (Progress::Never, ..) => Verdict::Never,
            (Progress::NotYet, DependencyKind::After(delay), Some(start)) => Verdict::At(start + delay),
            (Progress::NotYet, ..) => Verdict::Awaits(target),
        }
    }

    /// Of the task if the job has it, and else of the whole job.
    fn fate(&self, job: JobId, task: Option<u32>, records: &[Record]) -> Option<(Target, Fate)> {
        let whole = self.progress.get(&job)?;
        let tasks = &records[whole.records.clone()];
        Some(match task.and_then(|_| tasks.binary_search_by_key(&task, |record| record.task).ok()) {
            Some(position) => {
                let record = &tasks[position];
                let started = record.run().map(|run| run.start).or(record.end);
                ((job, task), Fate { started, completed: record.end.map(|_| record.state == State::Completed) })
            }
            None => {
                let started = (whole.waiting == 0).then_some(whole.latest_start);
                ((job, None), Fate { started, completed: (whole.unfinished == 0).then_some(!whole.failed) })
            }
        })
    }

    /// A task has just started, ended or been cancelled, as its record shows.
    pub fn moved_on(&mut self, ticket: Ticket, record: &Record, now: SimTime) {
        let name = self.name(record.job);
        let Some(progress) = self.progress.get_mut(&record.job) else { return };
        let (left_queue, ended) = (record.run().is_none() || record.end.is_none(), record.end.is_some());
        if left_queue {
            progress.waiting -= 1;
            progress.latest_start = record.run().map_or(now, |run| run.start);
        }
        if ended {
            progress.unfinished -= 1;
            progress.failed |= record.state != State::Completed;
        }
        if progress.unfinished == 0 {
            self.namesakes.get_mut(&name).and_then(|jobs| jobs.remove(&progress.records.start));
        }
        if progress.unfinished == 0 || (left_queue && progress.waiting == 0) {
            self.woken.extend(self.watchers.remove(&(record.job, None)).unwrap_or_default());
        }
        if record.task.is_some() {
            self.woken.extend(self.watchers.remove(&(record.job, record.task)).unwrap_or_default());
        }
        if ended
            && let Some(throttle) = self.throttles.get_mut(&record.job)
            && throttle.through.remove(&ticket)
        {
            self.woken.extend(throttle.held.pop_front());
        }
    }
}

fn throttle(options: &JobOptions) -> Option<usize> {
    options.array.as_ref()?.throttle.filter(|&most| most > 0).map(|most| most as usize)
}
