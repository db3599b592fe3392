//! A trace made of some of another's jobs and array tasks.

use sim_core::workload::{AlreadyRunning, Array, Dependency, JobOptions};
use sim_core::{JobId, OptionsId, Workload};

use crate::history::Past;
use crate::job_names::JobNames;
use crate::{History, Recorded, Trace};

/// One job of the new trace.
pub struct Part {
    /// The job that it comes from.
    pub job: JobId,
    /// The array indexes that it keeps, ascending, unless it keeps all.
    pub tasks: Option<Vec<u32>>,
}

impl Part {
    pub fn whole(job: JobId) -> Self {
        Self { job, tasks: None }
    }

    fn holds(&self, task: Option<u32>) -> bool {
        self.tasks.as_ref().zip(task).is_none_or(|(tasks, task)| tasks.binary_search(&task).is_ok())
    }
}

/// The trace of these parts, which are in the order of their jobs. Dependencies on anything else count as met.
pub fn select(trace: &Trace, parts: &[Part]) -> Trace {
    let old = &trace.workload;
    let mut workload = Workload {
        jobs: parts.iter().map(|part| old.jobs[part.job]).collect(),
        options: old.options.iter().map(|options| with_new_dependencies(options, parts, old)).collect(),
        users: old.users.clone(),
        opens: old.opens,
        already_running: Vec::new(),
        already_filtered: old.already_filtered,
    };
    for running in &old.already_running {
        let kept = parts_of(parts, running.job).map(|(job, _)| AlreadyRunning { job, ..running.clone() });
        workload.already_running.extend(kept);
    }
    for (job, part) in workload.jobs.iter_mut().zip(parts) {
        if let Some((tasks, array)) = part.tasks.as_ref().zip(old.options[job.options].array.as_ref()) {
            let options = JobOptions {
                array: Some(with_tasks(array, tasks)),
                ..without_array(&mut workload.options[job.options])
            };
            job.options = OptionsId::at(workload.options.len());
            workload.options.push(options);
        }
    }
    Trace {
        workload,
        labels: trace.labels.of(&parts.iter().map(|part| part.job).collect::<Vec<_>>()),
        past: trace.history().map_or(Past::Unknown, |history| Past::Known(history_of(&history, parts))),
        job_names: JobNames::default(),
        evidence: None,
        recovery: trace.recovery.clone(),
        clock: trace.clock.clone(),
        rows: trace.rows.clone(),
        assumptions: trace.assumptions.clone(),
        default_partition: trace.default_partition.clone(),
        ..*trace
    }
}

/// The new jobs that come from an old one.
fn parts_of(parts: &[Part], job: JobId) -> impl Iterator<Item = (JobId, &Part)> {
    let first = parts.partition_point(|part| part.job < job);
    (first..parts.len()).map(|at| (JobId::at(at), &parts[at])).take_while(move |(_, part)| part.job == job)
}

fn with_new_dependencies(options: &JobOptions, parts: &[Part], old: &Workload) -> JobOptions {
    let mut new = options.clone();
    new.dependencies.conditions.clear();
    for &condition in &options.dependencies.conditions {
        let Dependency::On { kind, job, task } = condition else {
            new.dependencies.conditions.push(condition);
            continue;
        };
        let before = new.dependencies.conditions.len();
        let holders = parts_of(parts, job).filter(|(_, part)| part.holds(task));
        new.dependencies.conditions.extend(holders.map(|(job, _)| Dependency::On { kind, job, task }));
        if job.index() >= old.jobs.len() {
            new.dependencies.conditions.push(condition);
        } else if options.dependencies.any && new.dependencies.conditions.len() == before {
            new.dependencies.conditions.clear();
            break;
        }
    }
    new
}

/// A copy that spares the cost of a large array.
fn without_array(options: &mut JobOptions) -> JobOptions {
    let array = options.array.take();
    let copy = options.clone();
    options.array = array;
    copy
}

fn with_tasks(array: &Array, tasks: &[u32]) -> Array {
    let runtime = |task| array.runtimes.get(array.tasks.binary_search(task).ok()?).copied();
    Array { tasks: tasks.to_vec(), throttle: array.throttle, runtimes: tasks.iter().map_while(runtime).collect() }
}

fn history_of(history: &History, parts: &[Part]) -> History {
    let between = |first: (JobId, Option<u32>), last: (JobId, Option<u32>)| {
        let from = &history.records[history.records.partition_point(|record| (record.job, record.task) < first)..];
        &from[..from.partition_point(|record| (record.job, record.task) <= last)]
    };
    let records = parts.iter().enumerate().flat_map(|(index, part)| {
        let tasks = part.tasks.as_deref().unwrap_or_default();
        let span = between((part.job, tasks.first().copied()), (part.job, Some(*tasks.last().unwrap_or(&u32::MAX))));
        span.iter()
            .filter(|record| part.holds(record.task))
            .map(move |record| Recorded { job: JobId::at(index), ..*record })
    });
    History {
        records: records.collect(),
        allocations: history.allocations.clone(),
        node_lists: history.node_lists.clone(),
        last_seen: history.last_seen,
    }
}
