//! One run, for a terminal, a pull request and a program.

use std::io::{self, Write};

use scenarios::Case;
use scenarios::expect::Check;
use serde::Serialize;
use sim_core::metrics::{Grouping, Summary};
use workloads::RowCounts;

use crate::table::{Table, markdown};
use crate::words::printable;
use crate::{checks, summary};

/// The rows of a breakdown that a terminal shows.
const MOST_GROUPS: usize = 10;

/// A run's result. It serialises as `summary.json`.
#[derive(Debug, Serialize)]
pub struct RunReport<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    policy: &'a str,
    slurm_version: String,
    rows: &'a RowCounts,
    assumptions: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    expectations: &'a [Check],
}

impl<'a> RunReport<'a> {
    /// The result of a case, with the checks of its expectations.
    pub fn new(case: &'a Case<'_>, summary: &'a Summary, expectations: &'a [Check]) -> Self {
        let (policy, slurm_version) = (case.policy_name(), case.site.release.to_string());
        Self { summary, policy, slurm_version, rows: &case.trace.rows, assumptions: &case.assumptions, expectations }
    }

    /// Writes what a terminal shows.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Summary { totals, pending_hours_by_reason, .. } = self.summary;
        writeln!(out, "{}\n", summary::finding(totals))?;
        for row in summary::totals(totals) {
            let cells: Vec<_> = row.iter().map(|(label, value)| format!("{label}: {value}")).collect();
            writeln!(out, "{}", cells.join("   "))?;
        }
        let idle = [
            ("Idle GPUs: cause", "GPU-hours", &totals.idle_gpu_hours_by_cause),
            ("Idle cores: cause", "Core-hours", &totals.idle_core_hours_by_cause),
        ];
        let idle = idle.map(|(name, unit, hours)| summary::hours(name, unit, hours.as_ref()?));
        let groups = Grouping::ALL.map(|grouping| summary::breakdown(self.summary, grouping, MOST_GROUPS));
        let pending = summary::hours("Pending reason", "Job-hours", pending_hours_by_reason);
        for table in [pending].into_iter().chain(idle).chain(groups).flatten() {
            write!(out, "\n{table}")?;
        }
        write_assumptions(out, self.assumptions)?;
        match checks::table(self.expectations) {
            Some(table) => writeln!(out, "\n{table}\n{}", checks::verdict(self.expectations)),
            None => Ok(()),
        }
    }

    /// Writes a summary that suits a pull request.
    pub fn write_markdown(&self, out: &mut dyn Write, title: Option<&str>) -> io::Result<()> {
        writeln!(out, "### {}\n", markdown(title.unwrap_or("queuecast run")))?;
        if let Some(table) = checks::table(self.expectations) {
            writeln!(out, "**{}**\n\n{}", checks::verdict(self.expectations), table.markdown())?;
        }
        let mut table = Table::new(["Metric", "Value"]);
        summary::totals(&self.summary.totals)
            .into_iter()
            .flatten()
            .for_each(|(label, value)| table.push([label.to_owned(), value]));
        write!(out, "{}\n\n{}", markdown(&summary::finding(&self.summary.totals)), table.markdown())
    }
}

/// Writes a list of assumptions for a terminal, if there are any.
pub fn write_assumptions(out: &mut dyn Write, assumptions: &[String]) -> io::Result<()> {
    if !assumptions.is_empty() {
        writeln!(out, "\nAssumptions")?;
    }
    assumptions.iter().try_for_each(|assumption| writeln!(out, "- {}", printable(assumption)))
}
