//! `jobs.csv` and `reasons.csv`.

use std::borrow::Cow;
use std::io::{self, Write};

use scenarios::job_label;
use serde_json::{Map, Value};
use sim_core::metrics::SizeClass;
use sim_core::schedule::{Outcome, Pass, Record};
use sim_core::{Schedule, Site};
use slurm_formats::{display, hostlist};
use workloads::Trace;

use crate::spreadsheet::write_rows;

/// The columns of `jobs.csv`. The first twelve are those of a recording of real Slurm.
pub const COLUMNS: [&str; 22] = [
    "job",
    "state",
    "start",
    "end",
    "scheduler",
    "partition",
    "nodes",
    "cpus",
    "mem_mb",
    "gpus",
    "layout",
    "message",
    "submit",
    "wait",
    "user",
    "account",
    "qos",
    "queued_in",
    "size",
    "node_count",
    "time_limit",
    "name",
];

/// A schedule with what is needed to put it in Slurm's words.
#[derive(Clone, Copy)]
pub struct JobRows<'a> {
    /// The cluster.
    pub site: &'a Site,
    /// The jobs.
    pub trace: &'a Trace,
    /// What happened to them. It gives nodes, layouts and reasons only if its run kept them.
    pub schedule: &'a Schedule,
}

enum Cell<'a> {
    Number(Option<i64>),
    Text(Cow<'a, str>),
}

fn text<'a>(text: Option<impl Into<Cow<'a, str>>>) -> Cell<'a> {
    Cell::Text(text.map(Into::into).unwrap_or_default())
}

impl<'a> JobRows<'a> {
    /// Writes `jobs.csv`: a row per job, array task or run of a requeued job.
    pub fn write_jobs(self, out: &mut dyn Write) -> io::Result<()> {
        write_rows(out, &COLUMNS, self.schedule.records.len(), |index, row| {
            for cell in self.cells(index) {
                match cell {
                    Cell::Number(number) => row.number(number),
                    Cell::Text(text) => row.text(&text),
                }
            }
        })
    }

    /// Writes `reasons.csv`: a row per change of a pending reason.
    pub fn write_reasons(self, out: &mut dyn Write) -> io::Result<()> {
        let changes = &self.schedule.reason_changes;
        write_rows(out, &["time", "job", "reason"], changes.len(), |index, row| {
            let change = changes[index];
            row.number(Some(change.time.0));
            row.text(&job_label(self.trace, change.job, change.task));
            row.text(&display::reason(self.site, &self.schedule.node_lists, change.reason));
        })
    }

    /// The row of the record at this position as a JSON object; a missing number is `null`.
    pub fn json(self, index: usize) -> Map<String, Value> {
        let values = self.cells(index).map(|cell| match cell {
            Cell::Number(number) => number.into(),
            Cell::Text(text) => text.into(),
        });
        COLUMNS.map(str::to_owned).into_iter().zip(values).collect()
    }

    fn cells(self, index: usize) -> [Cell<'a>; COLUMNS.len()] {
        let Self { site, trace: Trace { workload, .. }, schedule } = self;
        let record = &schedule.records[index];
        let (job, run) = (&workload.jobs[record.job], record.run());
        let (options, accounting) = (&workload.options[job.options], site.final_accounting());
        let placement = run.and_then(|run| run.placement).map(|at| schedule.placements.get(at));
        let placement = placement.as_ref();
        let partition = record.partition.map(|partition| site.partitions[partition].name.as_str());
        let account = record.association.map(|association| &accounting.associations[association].account);
        let qos = record.qos.map(|qos| &accounting.qos[qos].name);
        let is_rerun =
            schedule.records[..index].last().is_some_and(|last| (last.job, last.task) == (record.job, record.task));
        [
            text(Some(job_label(self.trace, record.job, record.task))),
            text(Some(record.state.words())),
            Cell::Number(run.map(|run| run.start.0)),
            Cell::Number(record.end.map(|end| end.0)),
            text(run.map(|run| scheduler(run.pass))),
            text(run.and(partition)),
            text(placement.map(|placed| hostlist::of_nodes(site, placed.shares.iter().map(|share| share.node)))),
            Cell::Number(run.map(|run| run.cpus.into())),
            Cell::Number(run.map(|run| run.memory.0 as i64)),
            Cell::Number(run.map(|run| run.gpus.into())),
            text(placement.map(|placed| display::layout(site, placed))),
            text(self.message(record)),
            Cell::Number(Some(job.submit.0)),
            Cell::Number(run.filter(|_| !is_rerun).map(|run| run.start - job.submit)),
            text(Some(&workload.users[job.user])),
            text(account.or(options.account.as_ref())),
            text(qos.or(options.qos.first())),
            text(partition.or(options.partitions.first().map(String::as_str))),
            text(Some(SizeClass::of(&options.resources).words())),
            Cell::Number(run.map(|run| run.nodes.into())),
            Cell::Number(run.map(|run| run.time_limit).or(job.time_limit).and_then(|limit| limit.seconds())),
            text(options.name.as_ref()),
        ]
    }

    fn message(self, record: &Record) -> Option<Cow<'static, str>> {
        match record.outcome {
            Outcome::Ran(_) => None,
            Outcome::Refused(refusal) => Some(self.schedule.refusals[refusal as usize].message().into()),
            Outcome::NeverStarted(reason) => Some(display::reason(self.site, &self.schedule.node_lists, reason)),
        }
    }
}

/// What `scontrol show job` prints as `Scheduler`.
fn scheduler(pass: Pass) -> &'static str {
    match pass {
        Pass::Main => "Main",
        Pass::Backfill => "Backfill",
        Pass::Submit => "Submit",
        Pass::Earlier => "",
    }
}
