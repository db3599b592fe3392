//! Entries into jobs, with their history.

use sim_core::schedule::State;
use sim_core::workload::{Array, Job};
use sim_core::{JobId, OptionsId, Workload};
use slurm_formats::InputError;
use slurm_formats::values::Clock;

use super::collect::{Collector, Eligible, Entry};
use super::opening::opening;
use super::runs::{self, Submissions, Task};
use crate::history::Past;
use crate::recover::Evidence;
use crate::{Format, History, Recorded, Trace};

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
    let opens = opening(&entries).map(|time| clock.at_unix(time.into()));
    let submissions = Submissions::new(entries, &collector.allocations, last_seen, &mut collector.rows);
    let group = |position: &u32| &submissions.groups[*position as usize];
    let mut order = Vec::from_iter(0..submissions.groups.len() as u32);
    order.sort_by_key(|position| group(position).submit);

    let mut builder = Builder {
        submissions: &submissions,
        clock: &clock,
        jobs: Vec::with_capacity(order.len()),
        records: Vec::with_capacity(submissions.entries.len()),
        shapes: Vec::with_capacity(order.len()),
        arrays: Vec::new(),
    };
    order.iter().for_each(|position| builder.add(submissions.tasks(group(position))));
    let Builder { mut jobs, records, shapes, arrays, .. } = builder;
    let links = std::mem::take(&mut collector.links).resolve(&submissions, &order, &mut jobs);

    let keys = order.iter().map(|position| submissions.first(group(position)).key);
    let (labels, assumptions) = collector.ids.finish(keys);
    collector.assumptions.extend(assumptions);
    let evidence =
        Evidence { shapes: collector.shapes.into_values().collect(), shape_of_job: shapes, arrays, links, opens };
    let last_seen = clock.at_unix(last_seen.into());
    let history = History { records, allocations: collector.allocations, node_lists: collector.node_lists, last_seen };
    Ok(Trace {
        workload: Workload {
            jobs,
            users: collector.users.into_values().collect(),
            already_filtered: true,
            ..Workload::default()
        },
        past: Past::Known(history),
        evidence: Some(evidence),
        labels,
        rows: collector.rows,
        assumptions: collector.assumptions,
        clock,
        format,
        ..Trace::default()
    })
}

struct Builder<'a> {
    submissions: &'a Submissions,
    clock: &'a Clock,
    /// Without options.
    jobs: Vec<Job>,
    records: Vec<Recorded>,
    shapes: Vec<u32>,
    arrays: Vec<(JobId, Array)>,
}

impl Builder<'_> {
    fn add(&mut self, tasks: &[Task]) {
        let submissions = self.submissions;
        let (id, first) = (JobId::at(self.jobs.len()), &submissions.runs(&tasks[0])[0]);
        let at = |time: u32| self.clock.at_unix(time.into());
        let firsts = || tasks.iter().map(|task| &submissions.runs(task)[0]);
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
            exit_status: tasks.iter().map(|task| submissions.last_run(task).exit_status).min().unwrap_or(0),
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
            self.arrays.push((id, array));
        }
        for task in tasks {
            let runs = submissions.runs(task);
            self.records
                .extend(runs.iter().zip(1..).map(|(run, count)| recorded(id, first.submit, run, count < runs.len())));
        }
        self.jobs.push(job);
        self.shapes.push(first.shape);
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
