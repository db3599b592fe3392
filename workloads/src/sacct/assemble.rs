//! Entries into jobs, with their history.

use std::collections::BTreeMap;
use std::ops::Range;

use sim_core::schedule::State;
use sim_core::workload::{Array, Dependencies, Dependency, Job};
use sim_core::{JobId, OptionsId, SimTime, Workload};
use slurm_formats::values::Clock;
use slurm_formats::{InputError, sbatch};

use super::collect::{Collector, Eligible, Entry, JobKey, Link};
use super::opening::opening;
use super::runs::{self, Task};
use crate::history::Past;
use crate::labels::Labels;
use crate::recover::{Evidence, Ties};
use crate::{Format, History, Recorded, Strings, Trace};

/// A job to be: one task, or those of an array that were submitted and treated alike.
struct Group {
    key: JobKey,
    submit: u32,
    tasks: Range<usize>,
}

pub fn assemble(mut collector: Collector, format: Format) -> Result<Trace, InputError> {
    runs::sort(&mut collector.entries);
    if !collector.has_shared_ids {
        runs::deduplicate(&mut collector.entries, &mut collector.rows);
    }
    let entries = std::mem::take(&mut collector.entries);
    let seen = |entry: &Entry| {
        entry.end.or(entry.start.map(|start| start.saturating_add(entry.elapsed))).unwrap_or(entry.submit)
    };
    let last_seen = entries.iter().map(seen).max().unwrap_or_default();
    let first_submit = entries.iter().map(|entry| entry.submit).min().unwrap_or_default();
    let clock = Clock::from_midnight_before(first_submit.into(), collector.dates.zone.clone())?;
    let (tasks, groups) = group(&entries, last_seen, &mut collector);
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&group| groups[group].submit);

    let mut builder = Builder {
        entries: &entries,
        clock: &clock,
        workload: Workload::default(),
        records: Vec::new(),
        shapes: Vec::new(),
        ties: BTreeMap::new(),
    };
    builder.workload.jobs.reserve_exact(groups.len());
    builder.records.reserve_exact(entries.len());
    order.iter().for_each(|&group| builder.add(&tasks[groups[group].tasks.clone()]));
    if !collector.links.is_empty() {
        builder.link(&groups, &order, &tasks, &collector.links);
    }
    let Builder { workload, records, shapes, ties, .. } = builder;

    note_oddities(&groups, &mut collector);
    let named: Vec<String> = collector.named_jobs.into_values().collect();
    let mut labels = Strings::default();
    for &group in &order {
        labels.push(&label(groups[group].key, &named));
    }
    let evidence = Evidence {
        shapes: collector.shapes.into_values().collect(),
        shape_of_job: shapes,
        ties: ties.into_values().collect(),
        opens: opening(&entries).map(|time| clock.at_unix(time.into())),
    };
    let last_seen = clock.at_unix(last_seen.into());
    let history = History { records, allocations: collector.allocations, node_lists: collector.node_lists, last_seen };
    Ok(Trace {
        workload: Workload { users: collector.users.into_values().collect(), already_filtered: true, ..workload },
        past: Past::Known(history),
        evidence: Some(evidence),
        labels: Labels::Texts(labels),
        rows: collector.rows,
        assumptions: collector.assumptions,
        clock,
        format,
        ..Trace::default()
    })
}

/// The tasks and their groups, both in the order of JobIDs.
fn group(entries: &[Entry], last_seen: u32, collector: &mut Collector) -> (Vec<Task>, Vec<Group>) {
    let (mut tasks, mut groups, mut first) = (Vec::new(), Vec::new(), 0);
    for of_job in entries.chunk_by(|a, b| a.key == b.key) {
        let mut own = runs::tasks(of_job, first, last_seen, &mut collector.rows);
        first += of_job.len();
        let likeness = |task: &Task| {
            let entry = &entries[task.runs.start];
            (entry.submit, entry.limit, task.withdrawn, &collector.allocations[entry.shape as usize].partition)
        };
        own.sort_by_key(likeness);
        let index = |task: &Task| entries[task.runs.start].task;
        let mut next = tasks.len();
        for alike in own.chunk_by(|a, b| likeness(a) == likeness(b) && index(a).is_some() && index(a) < index(b)) {
            groups.push(Group { key: of_job[0].key, submit: likeness(&alike[0]).0, tasks: next..next + alike.len() });
            next += alike.len();
        }
        tasks.append(&mut own);
    }
    (tasks, groups)
}

fn label(key: JobKey, named: &[String]) -> String {
    match (key.number.checked_sub(JobKey::NAMED), key.component) {
        (Some(position), _) => named[position as usize].clone(),
        (None, Some(component)) => format!("{}+{component}", key.number),
        (None, None) => key.number.to_string(),
    }
}

fn note_oddities(groups: &[Group], collector: &mut Collector) {
    let components = groups.iter().filter(|group| group.key.component.is_some()).count();
    if components > 0 {
        collector.assumptions.push(format!("{components} components of heterogeneous jobs run as separate jobs."));
    }
    let clusters: Vec<String> = std::mem::take(&mut collector.clusters).into_values().collect();
    if clusters.len() > 1 {
        let names = clusters[..clusters.len().min(5)].join(", ");
        collector
            .assumptions
            .push(format!("Jobs of several clusters ({names}) all run on this one; `sacct -M` exports one."));
    }
}

struct Builder<'a> {
    entries: &'a [Entry],
    clock: &'a Clock,
    /// Without options.
    workload: Workload,
    records: Vec<Recorded>,
    shapes: Vec<u32>,
    ties: BTreeMap<JobId, Ties>,
}

impl Builder<'_> {
    fn add(&mut self, tasks: &[Task]) {
        let (id, first) = (JobId::at(self.workload.jobs.len()), &self.entries[tasks[0].runs.start]);
        let at = |time: u32| self.clock.at_unix(time.into());
        let firsts = || tasks.iter().map(|task| &self.entries[task.runs.start]);
        let delay = |entry: &Entry| match entry.eligible {
            Eligible::After(delay) => delay,
            Eligible::Never => tasks[0].withdrawn.map_or(0, |time| time - entry.submit + 1),
        };
        let mut job = Job {
            submit: at(first.submit),
            runtime: tasks[0].runtime,
            time_limit: first.limit,
            user: first.user,
            options: OptionsId(0),
            cancel: tasks[0].withdrawn.map(at),
            deferred: firsts().map(delay).min().unwrap_or(0),
            exit_status: tasks.iter().map(|task| self.entries[task.runs.end - 1].exit_status).min().unwrap_or(0),
        };
        if first.task.is_some() {
            // Slurm stamps an array's tasks eligible when it first splits them off, a second or so late.
            job.deferred = if job.deferred <= 1 { 0 } else { job.deferred };
            let is_staggered = firsts().any(|entry| delay(entry) > job.deferred + 1);
            let typed = Some(first.throttle).filter(|&most| most > 0);
            let array = Array {
                tasks: firsts().filter_map(|entry| entry.task).collect(),
                throttle: typed.or_else(|| is_staggered.then(|| most_at_once(firsts())).filter(|&most| most > 0)),
                runtimes: tasks.iter().map(|task| task.runtime).collect(),
            };
            self.ties.insert(id, Ties { job: id, array: Some(Box::new(array)), ..Ties::default() });
        }
        for task in tasks {
            let runs = &self.entries[task.runs.clone()];
            self.records
                .extend(runs.iter().zip(1..).map(|(run, count)| recorded(id, first.submit, run, count < runs.len())));
        }
        self.workload.jobs.push(job);
        self.shapes.push(first.shape);
    }

    /// Replaces a job's recorded delay by its typed dependencies, where the history has every job that they name.
    fn link(&mut self, groups: &[Group], order: &[usize], tasks: &[Task], links: &[Link]) {
        let mut job_of_group = vec![JobId(0); groups.len()];
        order.iter().enumerate().for_each(|(job, &group)| job_of_group[group] = JobId::at(job));
        let entries = self.entries;
        let last_runs =
            |group: usize| tasks[groups[group].tasks.clone()].iter().map(|task| &entries[task.runs.end - 1]);
        for (group, &id) in groups.iter().zip(&job_of_group) {
            let Some(link) = entries[tasks[group.tasks.start].runs.start].link.map(|link| &links[link as usize]) else {
                continue;
            };
            let Ok(Dependencies { conditions: typed, any }) = sbatch::dependencies(&link.dependency) else { continue };
            let resolve = |condition: Dependency| {
                let Dependency::On { kind, job, task } = condition else { return Some(vec![(condition, None)]) };
                let key = JobKey { number: job.0.wrapping_add(1).into(), component: None, ..group.key };
                let with_key = groups.partition_point(|it| it.key < key)..groups.partition_point(|it| it.key <= key);
                let named: Vec<usize> =
                    with_key.filter(|&it| task.is_none() || last_runs(it).any(|run| run.task == task)).collect();
                let is_usable = !named.is_empty() && named.iter().all(|&it| job_of_group[it] < id);
                is_usable.then(|| {
                    named.iter().map(|&it| (Dependency::On { kind, job: job_of_group[it], task }, Some(it))).collect()
                })
            };
            let Some(resolved) = typed.into_iter().map(resolve).collect::<Option<Vec<_>>>() else { continue };
            let (conditions, targets): (Vec<Dependency>, Vec<Option<usize>>) = resolved.into_iter().flatten().unzip();
            // A job that was cancelled as it ran would otherwise end well, and release what waited for its success.
            let ended_badly = |run: &Entry| run.start.is_some() && run.state != State::Completed;
            for target in targets.into_iter().flatten().filter(|&target| last_runs(target).all(ended_badly)) {
                let status = &mut self.workload.jobs[job_of_group[target]].exit_status;
                *status = (*status).max(1);
            }
            self.set_dependencies(id, Dependencies { conditions, any }, link);
        }
    }

    fn set_dependencies(&mut self, id: JobId, dependencies: Dependencies, link: &Link) {
        let job = &mut self.workload.jobs[id];
        // A job that never became eligible keeps its delay, so that it never runs.
        if job.cancel.is_none_or(|SimTime(cancel)| cancel >= job.submit.0 + i64::from(job.deferred)) {
            job.deferred = 0;
        }
        let ties = self.ties.entry(id).or_default();
        (ties.job, ties.dependencies, ties.name) = (id, dependencies, link.name.clone());
    }
}

fn recorded(job: JobId, submit: u32, run: &Entry, is_interrupted: bool) -> Recorded {
    let end = run.end.or(run.start.map(|start| start.saturating_add(run.elapsed)));
    Recorded {
        job,
        task: run.task,
        start: run.start.map(|start| start - submit),
        end: end.map(|end| end - submit),
        state: if is_interrupted { State::Requeued } else { run.state },
        is_interrupted,
        backfilled: run.backfilled,
        allocation: run.shape,
        nodes: run.start.map(|_| run.nodes),
        peak_memory: run.peak_memory,
    }
}

/// The most of these runs that were on at one time.
fn most_at_once<'a>(runs: impl Iterator<Item = &'a Entry>) -> u32 {
    let spans = runs.filter_map(|run| Some([(run.start?, 1), (run.end.unwrap_or(u32::MAX), -1)]));
    let mut changes: Vec<(u32, i64)> = spans.flatten().collect();
    changes.sort_unstable();
    let mut running = 0;
    changes.iter().fold(0, |most, (_, change)| {
        running += change;
        running.max(most)
    }) as u32
}
