//! `--dependency`: what has become of the jobs that others wait for.

use rustc_hash::FxHashMap;

use super::Controller;
use super::job::{Job, JobKey, Member};
use crate::admission::SubmitError;
use crate::workload::{Dependency, DependencyKind, JobOptions};
use crate::{JobId, SimTime, UserId, Workload};

/// How many waiting tasks of an array are split off so that `aftercorr` can release them one by one.
const CORRESPONDING_TASKS: usize = 10;

/// How far a dependency has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Met,
    NotYet,
    Never,
}

/// What has become of a job, a task or a whole array.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fate {
    /// When the last of it left the queue.
    pub started: Option<SimTime>,
    /// Whether all of it has ended, and if so whether all of it completed.
    pub completed: Option<bool>,
}

impl Fate {
    /// How far a dependency on it has come.
    pub fn meets(self, kind: DependencyKind, now: SimTime) -> Progress {
        match (kind, self.completed) {
            (DependencyKind::After(delay), _) if self.started.is_some_and(|start| now >= start + delay) => {
                Progress::Met
            }
            (DependencyKind::After(_), _) | (_, None) => Progress::NotYet,
            (DependencyKind::AfterAny, _) => Progress::Met,
            (kind, Some(completed)) if completed == (kind != DependencyKind::AfterNotOk) => Progress::Met,
            _ => Progress::Never,
        }
    }
}

/// Joins conditions with `?` if `any`, else with commas.
pub(crate) fn join(conditions: impl Iterator<Item = Progress> + Clone, any: bool) -> Progress {
    let has = |wanted| conditions.clone().any(|progress| progress == wanted);
    let (decisive, otherwise) = if any { (Progress::Met, Progress::Never) } else { (Progress::Never, Progress::Met) };
    [decisive, Progress::NotYet].into_iter().find(|&progress| has(progress)).unwrap_or(otherwise)
}

/// A job's conditions until they are met.
#[derive(Clone)]
pub(super) struct Conditions {
    states: Vec<Progress>,
    /// When a timed condition comes true.
    pub matures: Option<SimTime>,
}

/// A job that others depend on.
#[derive(Default)]
struct Target {
    accepted: bool,
    waiting: u32,
    unfinished: u32,
    failed: bool,
    last_start: SimTime,
    last_end: SimTime,
    tasks: FxHashMap<u32, Fate>,
    dependents: Vec<JobKey>,
}

impl Target {
    fn fate(&self, task: Option<u32>) -> Fate {
        task.and_then(|task| self.tasks.get(&task).copied()).unwrap_or(Fate {
            started: (self.waiting == 0).then_some(self.last_start),
            completed: (self.unfinished == 0).then_some(!self.failed),
        })
    }
}

#[derive(Default)]
pub(super) struct Targets {
    jobs: FxHashMap<JobId, Target>,
    /// For each name that a `singleton` job has, each user's jobs of that name.
    namesakes: FxHashMap<String, FxHashMap<UserId, Vec<JobKey>>>,
}

/// What happens to a job that others may be waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Milestone {
    Waits,
    LeavesQueue,
    /// It stops running, though it has not left its nodes yet.
    Stops,
    Ends {
        completed: bool,
    },
}

fn name(options: &JobOptions) -> &str {
    options.name.as_deref().unwrap_or_default()
}

impl Targets {
    pub fn new(workload: &Workload) -> Self {
        let mut targets = Self::default();
        for options in &workload.options {
            for condition in &options.dependencies.conditions {
                match condition {
                    Dependency::On { job, .. } => drop(targets.jobs.entry(*job).or_default()),
                    Dependency::Singleton => drop(targets.namesakes.entry(name(options).to_owned()).or_default()),
                }
            }
        }
        targets
    }

    pub fn is_in_use(&self) -> bool {
        !self.jobs.is_empty() || !self.namesakes.is_empty()
    }

    fn namesakes(&mut self, job: &Job) -> Option<&mut Vec<JobKey>> {
        Some(self.namesakes.get_mut(name(&job.request.options))?.entry(job.user).or_default())
    }
}

impl Controller<'_> {
    /// The conditions of a new job. Those on jobs that the controller does not know are met, or refuse the job.
    pub(super) fn conditions_of(&self, options: &JobOptions) -> Result<Option<Box<Conditions>>, SubmitError> {
        let initial = |condition: &Dependency| {
            let Dependency::On { kind, job, .. } = *condition else { return Ok(Progress::NotYet) };
            let listed = |target: &Target| {
                // In a history the target was still listed, even if it ends earlier in this run.
                let is_kept = self.workload.already_filtered || self.now < self.purge_time(target.last_end);
                target.accepted && (target.unfinished > 0 || is_kept)
            };
            match kind {
                _ if self.targets.jobs.get(&job).is_some_and(listed) => Ok(Progress::NotYet),
                DependencyKind::AfterOk | DependencyKind::AfterNotOk => Err(SubmitError::Dependency),
                _ => Ok(Progress::Met),
            }
        };
        let states = options.dependencies.conditions.iter().map(initial).collect::<Result<Vec<_>, _>>()?;
        Ok((!states.is_empty()).then(|| Box::new(Conditions { states, matures: None })))
    }

    /// Enters a new record among those that wait for others, and among its namesakes.
    pub(super) fn register_dependent(&mut self, key: JobKey) {
        if !self.targets.is_in_use() {
            return;
        }
        let job = &self.jobs[key];
        for condition in job.request.options.dependencies.conditions.iter().filter(|_| job.conditions.is_some()) {
            if let Dependency::On { job, .. } = condition {
                self.targets.jobs.entry(*job).or_default().dependents.push(key);
            }
        }
        self.targets.namesakes(job).into_iter().for_each(|namesakes| namesakes.push(key));
    }

    /// Tells the jobs that wait for this one.
    pub(super) fn pass_milestone(&mut self, key: JobKey, milestone: Milestone) {
        if !self.targets.is_in_use() {
            return;
        }
        let (job, now) = (&self.jobs[key], self.now);
        let mut concerned = Vec::new();
        if let Some(namesakes) = self.targets.namesakes(job) {
            namesakes.retain(|&other| other != key || !matches!(milestone, Milestone::Ends { .. }));
            concerned.extend_from_slice(namesakes);
        }
        if let Some(target) = self.targets.jobs.get_mut(&job.id) {
            let count = job.count();
            match milestone {
                Milestone::Waits => target.waiting += count,
                Milestone::LeavesQueue => (target.waiting, target.last_start) = (target.waiting - count, now),
                Milestone::Stops => {}
                Milestone::Ends { completed } => {
                    (target.unfinished, target.last_end) = (target.unfinished - count, now);
                    target.failed |= !completed;
                }
            }
            if !std::mem::replace(&mut target.accepted, true) {
                target.unfinished = count;
            }
            for &task in job.task_indexes() {
                let fate = target.tasks.entry(task).or_default();
                match milestone {
                    Milestone::Waits => fate.started = None,
                    Milestone::LeavesQueue => fate.started = Some(now),
                    Milestone::Stops => {}
                    Milestone::Ends { completed } => fate.completed = Some(completed),
                }
            }
            target.dependents.retain(|&other| self.jobs.get(other).is_some_and(|other| other.conditions.is_some()));
            concerned.extend_from_slice(&target.dependents);
        }
        for other in concerned {
            if self.jobs.get(other).is_some_and(|other| other.conditions.is_some()) {
                self.unsettle(other);
            }
        }
    }

    /// Brings the job's conditions up to date and drops them once they are met.
    pub(super) fn dependency_progress(&mut self, key: JobKey) -> Progress {
        let Some(mut conditions) = self.jobs[key].conditions.take() else { return Progress::Met };
        let job = &self.jobs[key];
        let dependencies = &job.request.options.dependencies;
        conditions.matures = None;
        for (state, condition) in conditions.states.iter_mut().zip(&dependencies.conditions) {
            match *condition {
                _ if *state != Progress::NotYet => {}
                Dependency::Singleton => {
                    let ahead = |other: &Job| other.stay().is_some() || other.is_waiting() && other.number < job.number;
                    let namesakes = self.targets.namesakes(job).map_or(&[][..], |namesakes| namesakes);
                    if !namesakes.iter().any(|&other| other != key && ahead(&self.jobs[other])) {
                        *state = Progress::Met;
                    }
                }
                Dependency::On { kind, job: target, task } => {
                    let corresponds = kind == DependencyKind::AfterCorresponding;
                    let own_task = job.task().filter(|_| corresponds && matches!(job.member, Member::Task(..)));
                    let fate = self.targets.jobs[&target].fate(own_task.or(task));
                    *state = match fate.meets(kind, self.now) {
                        Progress::Never if corresponds && matches!(job.member, Member::Rest(..)) => Progress::NotYet,
                        progress => progress,
                    };
                    if let (DependencyKind::After(delay), Some(start), Progress::NotYet) = (kind, fate.started, *state)
                    {
                        conditions.matures = Some(conditions.matures.unwrap_or(SimTime::NEVER).min(start + delay));
                    }
                }
            }
        }
        let progress = join(conditions.states.iter().copied(), dependencies.any);
        if let Some(time) = conditions.matures {
            self.wakes.schedule(time, key);
        }
        self.jobs[key].conditions = (progress != Progress::Met).then_some(conditions);
        progress
    }

    /// Splits the first tasks off arrays that depend on another task by task.
    pub(super) fn split_corresponding_tasks(&mut self) {
        let corresponds = |condition: &Dependency| {
            matches!(condition, Dependency::On { kind: DependencyKind::AfterCorresponding, .. })
        };
        for position in 0..self.unsettled.len() {
            let key = self.unsettled[position];
            while let Some(job) = self.jobs.get(key).filter(|job| job.is_waiting() && job.conditions.is_some())
                && let Member::Rest(array, _) = job.member
                && job.request.options.dependencies.conditions.iter().any(corresponds)
                && self.jobs.arrays[array].members.iter().filter(|&&other| self.jobs.is_waiting(other)).count()
                    <= CORRESPONDING_TASKS
            {
                self.split_off_task(key);
            }
        }
    }
}
