//! A replay beside its history, for a terminal, a page and a program.

mod page;
mod sentences;
mod tables;

use std::io::{self, Write};

use scenarios::validate::{Agreement, Bands, Cause, Gap, OverTime, Validation};
use scenarios::{Case, job_label};
use serde::Serialize;
use sim_core::SimTime;
use sim_core::metrics::JobResult;

use crate::JSON_FORMAT;
use crate::run::{RunReport, write_assumptions};
use crate::spreadsheet::write_rows;
use crate::table::markdown;
use crate::words::{duration, printable};

/// The result of `validate`. It serialises as its `summary.json`.
#[derive(Debug, Serialize)]
pub struct ValidationReport<'a> {
    #[serde(skip)]
    case: &'a Case<'a>,
    #[serde(skip)]
    validation: &'a Validation,
    recorded: Side<'a>,
    simulated: Side<'a>,
    band: &'a Bands,
    starts: Agreement,
    gaps: &'a [Gap],
    causes: Vec<Worded<'a>>,
    over_time: &'a OverTime,
    assumptions: &'a [String],
}

/// What `run --json` would print.
#[derive(Debug, Serialize)]
struct Side<'a> {
    format: u32,
    #[serde(flatten)]
    report: RunReport<'a>,
}

#[derive(Debug, Serialize)]
struct Worded<'a> {
    #[serde(flatten)]
    cause: &'a Cause,
    text: String,
}

impl<'a> ValidationReport<'a> {
    /// The report of a case's validation.
    pub fn new(case: &'a Case<'_>, validation: &'a Validation) -> Self {
        let side = |run| Side { format: JSON_FORMAT, report: RunReport::new(case, run, &[]) };
        Self {
            case,
            validation,
            recorded: side(&validation.recorded),
            simulated: side(&validation.simulated),
            band: &validation.bands,
            starts: validation.agreement,
            gaps: &validation.gaps,
            causes: validation
                .causes
                .iter()
                .map(|cause| Worded { cause, text: sentences::cause(case, cause) })
                .collect(),
            over_time: &validation.over_time,
            assumptions: &validation.simulated.assumptions,
        }
    }

    /// Writes what a terminal shows.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", printable(&sentences::finding(self.validation)))?;
        let tables = [
            Some(tables::totals(self.validation)),
            tables::partitions(self.validation),
            Some(tables::periods(self.case, self.over_time)),
        ];
        tables.into_iter().flatten().try_for_each(|table| write!(out, "\n{table}"))?;
        for (heading, items) in self.lists() {
            writeln!(out, "\n{heading}")?;
            items.iter().try_for_each(|item| writeln!(out, "- {}", printable(item)))?;
        }
        write_assumptions(out, self.assumptions)
    }

    /// Writes a summary that suits a pull request.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "### queuecast validate\n\n{}", markdown(&sentences::finding(self.validation)))?;
        let tables = [Some(tables::totals(self.validation)), tables::partitions(self.validation)];
        tables.into_iter().flatten().try_for_each(|table| write!(out, "\n{}", table.markdown()))?;
        for (heading, items) in self.lists() {
            writeln!(out, "\n**{heading}**\n")?;
            items.iter().try_for_each(|item| writeln!(out, "- {}", markdown(item)))?;
        }
        Ok(())
    }

    /// Writes `starts.csv`: each job that really started, with its first start on both sides.
    pub fn write_starts(&self, out: &mut dyn Write) -> io::Result<()> {
        let jobs: Vec<_> = self.validation.started_jobs(self.case).collect();
        let start = |job: JobResult| job.first().run().map(|run| run.start.0);
        write_rows(out, &["job", "submit", "recorded_start", "simulated_start"], jobs.len(), |index, row| {
            let (recorded, simulated) = jobs[index];
            row.text(&job_label(&self.case.trace, recorded.first().job, recorded.first().task));
            [Some(recorded.job.submit.0), start(recorded), start(simulated)]
                .into_iter()
                .for_each(|time| row.number(time));
        })
    }

    /// The gaps and the causes in words, under their headings, where there are any.
    fn lists(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let gaps = self.gaps.iter().map(|gap| sentences::gap(self.case, gap)).collect();
        let causes: Vec<String> = self.causes.iter().map(|cause| cause.text.clone()).collect();
        [("Largest gaps", gaps), ("Likely causes", causes)].into_iter().filter(|(_, items)| !items.is_empty())
    }
}

/// A second as a date, if the trace has dates.
fn moment(case: &Case, second: i64) -> String {
    if case.trace.workload.already_filtered {
        case.trace.clock.local(SimTime(second)).strftime("%Y-%m-%d %H:%M").to_string()
    } else {
        duration(second as f64)
    }
}
