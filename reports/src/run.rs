//! One run, for a terminal, a pull request and a program.

use std::io::{self, Write};

use scenarios::charts::Charts;
use scenarios::expect::Check;
use scenarios::{Case, Provenance, Run};
use serde::Serialize;
use sim_core::metrics::{Grouping, HoursByCause, Summary};
use workloads::{Recovery, RowCounts};

use crate::html::{Bar, Page};
use crate::table::{Table, markdown};
use crate::words::{number, printable};
use crate::{checks, summary};

/// The rows of a breakdown that a terminal shows.
const MOST_GROUPS: usize = 10;
const MOST_GROUPS_ON_A_PAGE: usize = 200;

/// A run's result. It serialises as `summary.json`.
#[derive(Debug, Serialize)]
pub struct RunReport<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    policy: &'a str,
    slurm_version: String,
    rows: &'a RowCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    requests: Option<&'a Recovery>,
    assumptions: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    expectations: &'a [Check],
}

impl<'a> RunReport<'a> {
    /// The result of a case, with the checks of its expectations.
    pub fn new(case: &'a Case<'_>, run: &'a Run, expectations: &'a [Check]) -> Self {
        Self {
            summary: &run.summary,
            policy: case.policy_name(),
            slurm_version: case.site.release.to_string(),
            rows: &case.trace.rows,
            requests: case.trace.recovery.as_ref(),
            assumptions: &run.assumptions,
            expectations,
        }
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
        write!(out, "{}\n\n{}", markdown(&summary::finding(&self.summary.totals)), self.totals().markdown())
    }

    /// Writes `report.html`.
    pub fn write_html(&self, out: &mut dyn Write, charts: &Charts, provenance: &Provenance) -> io::Result<()> {
        let Summary { totals, pending_hours_by_reason, .. } = self.summary;
        let title = format!("queuecast run: policy {}, Slurm {}", self.policy, self.slurm_version);
        let failed =
            self.expectations.iter().any(|check| !check.passed).then(|| checks::verdict(self.expectations) + " ");
        let mut page = Page::new(
            provenance.title.as_deref().unwrap_or(&title),
            &(failed.unwrap_or_default() + &summary::finding(totals)),
        );
        let tiles = [
            "started",
            "rejected",
            "never_started",
            "mean_wait_s",
            "p95_wait_s",
            "jobs_per_hour",
            "utilisation",
            "gpu_utilisation",
        ];
        let tiles = tiles.map(summary::metric).into_iter().filter(|metric| metric.of(totals).is_some());
        let tiles: Vec<_> = tiles.map(|metric| (summary::column(metric), summary::cell(metric, totals))).collect();
        page.tiles(&tiles);
        if let Some(table) = checks::table(self.expectations) {
            page.section("Expectations").table(&table);
        }
        let first_day = charts.first_day.as_deref();
        page.section("Over time").over_time(&[("", &charts.series)], first_day);
        page.section("Waits and their causes").columns(|page| {
            page.waits(&[("", &charts.waits, totals.jobs)]);
            add_hours(page, "Hours pending, by squeue's reason", Some(pending_hours_by_reason));
            add_hours(page, "Idle GPU-hours, by cause", totals.idle_gpu_hours_by_cause.as_ref());
            add_hours(page, "Idle core-hours, by cause", totals.idle_core_hours_by_cause.as_ref());
        });
        if let Some(nodes) = &charts.nodes {
            page.section("Jobs on nodes").nodes(
                "Each row is a node, filled by the CPUs that jobs held",
                nodes,
                first_day,
            );
        }
        page.section("In numbers");
        let groups = Grouping::ALL.map(|grouping| summary::breakdown(self.summary, grouping, MOST_GROUPS_ON_A_PAGE));
        page.tables(groups.into_iter().flatten()).table(&self.totals());
        page.provenance(provenance, "run", self.assumptions).write(out)
    }

    fn totals(&self) -> Table {
        let mut table = Table::new(["Metric", "Value"]);
        for (label, value) in summary::totals(&self.summary.totals).into_iter().flatten() {
            table.push([label.to_owned(), value]);
        }
        table
    }
}

fn add_hours(page: &mut Page, title: &str, hours: Option<&HoursByCause>) {
    let hours = hours.map(summary::in_words_of_causes).unwrap_or_default();
    let bars = summary::largest_first(&hours).into_iter().map(|(cause, value)| Bar {
        label: cause.to_owned(),
        value,
        text: format!("{} h", number(value)),
        ..Bar::default()
    });
    let bars: Vec<_> = bars.collect();
    if !bars.is_empty() {
        page.bars(title, &bars);
    }
}

/// Writes a list of assumptions for a terminal, if there are any.
pub fn write_assumptions(out: &mut dyn Write, assumptions: &[String]) -> io::Result<()> {
    if !assumptions.is_empty() {
        writeln!(out, "\nAssumptions")?;
    }
    assumptions.iter().try_for_each(|assumption| writeln!(out, "- {}", printable(assumption)))
}
