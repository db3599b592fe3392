//! The report of `try`.

use std::io::{self, Write};

use scenarios::explain::{Fix, Trial, Verdict};
use serde::Serialize;
use serde_json::{Map, Value};
use sim_core::schedule::Outcome;
use slurm_formats::display;

use super::fix::{FixReport, command};
use super::grant::{self, Allocation, Amount};
use super::terms::{Cited, Terms, length, size};
use super::{cause, indented, section};
use crate::jobs::JobRows;
use crate::words::printable;

/// A request on the empty cluster: a row of `jobs.csv`, and the explanation.
#[derive(Debug, Serialize)]
pub struct TrialReport {
    #[serde(flatten)]
    row: Map<String, Value>,
    slurm_version: String,
    request: String,
    explanation: Explanation,
    assumptions: Vec<String>,
}

/// What becomes of a request, and why.
#[derive(Debug, Default, Serialize)]
pub(super) struct Explanation {
    /// `runs`, `refused` or `waits`.
    outcome: &'static str,
    pub headline: String,
    cause: Vec<String>,
    amounts: Vec<Amount>,
    jobs_per_node: Option<u32>,
    notes: Vec<String>,
    fixes: Vec<FixReport>,
    /// The settings that the rest cites.
    settings: Vec<Cited>,
}

fn result(fix: &Fix) -> String {
    match fix.jobs_together {
        Some(jobs) => format!(
            "Then {jobs} fit, each with {}.",
            super::terms::holdings(fix.amounts.cpus, fix.amounts.memory, fix.amounts.gpus)
        ),
        None => format!("It then gets {}.", size(&fix.amounts)),
    }
}

impl Explanation {
    pub fn of(trial: &Trial) -> Self {
        let Trial { site, submission, schedule, verdict, trace, .. } = trial;
        let terms = Terms::new(site, &trial.origins);
        let mut explanation =
            Self { cause: cause::of_verdict(&terms, submission, &trace.workload.users[0], verdict), ..Self::default() };
        let reason = |reason| display::reason(site, &schedule.node_lists, reason);
        (explanation.outcome, explanation.headline) = match (schedule.records[0].outcome, verdict) {
            (Outcome::Refused(refusal), _) => {
                ("refused", format!("Refused: {}", schedule.refusals[refusal as usize].message()))
            }
            (Outcome::NeverStarted(shown), Verdict::Held(moment)) if super::hindrance::passes(moment) => {
                ("waits", format!("Accepted, but waits: {}", reason(shown)))
            }
            (Outcome::NeverStarted(shown), _) => ("waits", format!("Accepted, but never starts: {}", reason(shown))),
            (Outcome::Ran(run), Verdict::Runs { grant, packing, flaw }) => {
                let allocation = Allocation { terms: &terms, submission, grant };
                (explanation.amounts, explanation.jobs_per_node) =
                    (allocation.amounts(run.time_limit), Some(packing.jobs));
                explanation.notes = allocation.surprises();
                explanation.notes.push(allocation.packing(packing));
                explanation.notes.extend(flaw.iter().flat_map(|flaw| allocation.flaw(flaw)));
                ("runs", format!("Runs: {}", size(&grant.amounts)))
            }
            (Outcome::Ran(run), _) => ("runs", format!("Runs, but only after {}", length(run.start.0))),
        };
        explanation.fixes =
            trial.fixes.iter().map(|fix| FixReport::new(&fix.change, submission, &trace.clock, result(fix))).collect();
        Self { settings: terms.take_cited(), ..explanation }
    }

    /// Everything below the headline.
    pub fn write_body(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.amounts.is_empty() {
            write!(out, "\n{}", grant::table(&self.amounts))?;
        }
        section(out, "Why", &self.cause)?;
        if !self.notes.is_empty() {
            writeln!(out)?;
            indented(out, 0, &self.notes)?;
        }
        section(out, "Fixes, each simulated", &self.fixes.iter().map(FixReport::line).collect::<Vec<_>>())
    }
}

impl TrialReport {
    /// Puts a trial into words.
    pub fn new(trial: &Trial) -> Self {
        Self {
            row: JobRows { site: &trial.site, trace: &trial.trace, schedule: &trial.schedule }.json(0),
            slurm_version: trial.site.release.to_string(),
            request: command(&trial.submission, &trial.trace.clock),
            explanation: Explanation::of(trial),
            assumptions: trial.assumptions.clone(),
        }
    }

    /// Writes it for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}, on Slurm {}", printable(&self.request), self.slurm_version)?;
        writeln!(out, "{}", printable(&self.explanation.headline))?;
        self.explanation.write_body(out)?;
        section(out, "Assumptions", &self.assumptions)
    }
}

/// One request on two releases.
#[derive(Debug, Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    first: TrialReport,
    compared: TrialReport,
    differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
struct Difference {
    column: &'static str,
    first: Value,
    compared: Value,
}

impl Comparison {
    /// Sets two trials of one request side by side.
    pub fn new(first: &Trial, compared: &Trial) -> Self {
        let (first, compared) = (TrialReport::new(first), TrialReport::new(compared));
        let cell = |report: &TrialReport, column| {
            report.row.get(column).cloned().unwrap_or_else(|| report.explanation.jobs_per_node.into())
        };
        let columns = ["state", "message", "partition", "nodes", "cpus", "mem_mb", "gpus", "layout", "jobs_per_node"];
        let differences =
            columns.map(|column| Difference { column, first: cell(&first, column), compared: cell(&compared, column) });
        Self {
            differences: differences.into_iter().filter(|difference| difference.first != difference.compared).collect(),
            first,
            compared,
        }
    }

    /// Writes both for a terminal, or one if they agree.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let releases = [&self.first.slurm_version, &self.compared.slurm_version];
        self.first.write_text(out)?;
        if self.differences.is_empty() {
            return writeln!(out, "\nSlurm {} does the same.", releases[1]);
        }
        writeln!(out)?;
        self.compared.write_text(out)?;
        let mut table = crate::table::Table::new(["Differences"]).with_words(releases[0]).with_words(releases[1]);
        let text = |value: &Value| match value {
            Value::Null => crate::words::NONE.to_owned(),
            other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
        };
        self.differences.iter().for_each(|difference| {
            table.push([difference.column.to_owned(), text(&difference.first), text(&difference.compared)])
        });
        write!(out, "\n{table}")
    }
}
