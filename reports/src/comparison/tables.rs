//! The tables of a comparison. Wherever one shows a wait, the jobs that did not run stand beside it.

use scenarios::sweep::{Entry, GroupChange, Verdict};
use sim_core::metrics::{HoursByCause, Metric, Unit};
use slurm_formats::values::strip_prefix;

use super::SweepReport;
use super::finding::{change, not_started, verdict};
use crate::checks;
use crate::summary::{self, cell, column, metric, sum_of_hours};
use crate::table::Table;
use crate::words::{self, count, number};

/// Reasons or causes that get a column of their own.
const MOST_CAUSES: usize = 5;
const LONGEST_HEADING: usize = 24;
/// The variants whose gains and losses, charts and panels are shown.
pub(super) const MOST_DETAILED: usize = 8;
/// The groups shown at each end of a variant's gains and losses.
const MOST_GROUPS: usize = 3;

impl SweepReport<'_> {
    /// The main numbers of each variant.
    pub(super) fn numbers(&self) -> Table {
        let entries = self.comparison.entries();
        let is_used =
            |metric: &&Metric| entries.clone().any(|entry| metric.of(&entry.summary.totals).is_some_and(|n| n > 0.0));
        let always = [
            "rejected",
            "never_started",
            "mean_wait_s",
            "p95_wait_s",
            "mean_bounded_slowdown",
            "jobs_per_hour",
            "utilisation",
        ];
        let if_used = ["gpu_utilisation", "preempted", "energy_kwh"].map(metric).into_iter().filter(is_used);
        let metrics: Vec<_> = always.map(metric).into_iter().chain(if_used).collect();
        let cost = entries.clone().any(|entry| entry.cost.is_some()).then(|| "Cost".to_owned());
        let mut table = Table::new(
            ["Variant".to_owned()].into_iter().chain(metrics.iter().map(|it| column(it))).chain(cost.clone()),
        );
        for entry in entries {
            let cells = metrics.iter().map(|metric| cell(metric, &entry.summary.totals));
            let cost = cost.as_ref().map(|_| words::value(Unit::Number, entry.cost));
            table.push([self.label(entry)].into_iter().chain(cells).chain(cost));
        }
        table
    }

    /// Each variant's difference from the baseline, with its band.
    pub(super) fn differences(&self) -> Table {
        let (label, unit) = (self.comparison.metric.label(), self.comparison.metric.unit());
        let mut table = Table::new(["Variant", "Not run", &label, "Change", "Noise band"]).with_words("Verdict");
        for entry in self.comparison.entries() {
            let [change, band] = change(unit, entry.difference);
            let against = [change, band, verdict(entry.verdict, self.newly_lost(entry))];
            let against = if self.is_baseline(entry) { Default::default() } else { against };
            let own = [self.label(entry), count(not_started(entry)), words::value(unit, entry.value)];
            table.push(own.into_iter().chain(against));
        }
        table
    }

    /// Where policies are compared, the further metrics that papers report.
    pub(super) fn field_metrics(&self) -> Option<Table> {
        let mut keys = self.comparison.variants.iter().flat_map(|entry| &entry.settings).map(|(key, _)| key);
        keys.find(|key| strip_prefix(key, "policy").is_some())?;
        let slowdown = metric("mean_bounded_slowdown");
        let metrics =
            ["mean_turnaround_s", "max_wait_s", "loss_of_capacity", "user_fairness", "share_backfilled"].map(metric);
        let names = ["Variant", "Not run", "Slowdown band"].map(String::from);
        let mut table = Table::new(names.into_iter().chain(metrics.map(column)));
        for entry in self.comparison.entries() {
            let band = words::band(slowdown.unit, entry.bands.get(slowdown.name).copied());
            let cells = metrics.map(|metric| cell(metric, &entry.summary.totals));
            table.push([self.label(entry), count(not_started(entry)), band].into_iter().chain(cells));
        }
        Some(table)
    }

    pub(super) fn pending_hours(&self) -> Option<Table> {
        self.hours("Pending hours", |entry| Some(&entry.summary.pending_hours_by_reason))
    }

    pub(super) fn idle_gpu_hours(&self) -> Option<Table> {
        self.hours("Idle GPU-hours", |entry| entry.summary.totals.idle_gpu_hours_by_cause.as_ref())
    }

    fn hours(&self, heading: &str, of: fn(&Entry) -> Option<&HoursByCause>) -> Option<Table> {
        let totals = sum_of_hours(self.comparison.entries().filter_map(of));
        let causes: Vec<&str> = summary::largest_first(&totals).into_iter().map(|(cause, _)| cause).collect();
        let (own, rest) = causes.split_at(causes.len().min(MOST_CAUSES));
        let names = own
            .iter()
            .map(|cause| cause.chars().take(LONGEST_HEADING).collect())
            .chain(rest.first().map(|_| "others".into()));
        let mut table = Table::new([heading, "Not run"].map(String::from).into_iter().chain(names));
        for entry in self.comparison.entries() {
            let sum = |causes: &[&str]| match of(entry) {
                Some(hours) => number(causes.iter().filter_map(|&cause| hours.get(cause)).sum()),
                None => words::NONE.to_owned(),
            };
            let cells = own.chunks(1).chain(Some(rest).filter(|rest| !rest.is_empty())).map(sum);
            table.push([self.label(entry), count(not_started(entry))].into_iter().chain(cells));
        }
        (!causes.is_empty()).then_some(table)
    }

    /// The variants worth a closer look, in their own order: all of a few, or the best of many.
    pub(super) fn detailed(&self) -> Vec<&Entry> {
        let variants = &self.comparison.variants;
        let mut chosen: Vec<usize> = (0..variants.len()).collect();
        chosen.sort_by(|&a, &b| self.comparison.order(&variants[a], &variants[b]));
        chosen.truncate(MOST_DETAILED);
        chosen.sort_unstable();
        chosen.into_iter().map(|position| &variants[position]).collect()
    }

    /// The groups that gain and lose most under each variant, beyond the noise.
    pub(super) fn gains_and_losses(&self) -> Option<Table> {
        let mut table = group_table("Who gains and who loses");
        for entry in self.detailed() {
            let groups = groups_from_worst(entry);
            let having = |verdicts: [Verdict; 2]| groups.iter().filter(move |group| verdicts.contains(&group.verdict));
            let losers = having([Verdict::LosesJobs, Verdict::Worse]).take(MOST_GROUPS);
            let gainers = having([Verdict::ServesMore, Verdict::Better]).rev().take(MOST_GROUPS);
            // Gains that come of jobs left out mean nothing without the row of those who lose.
            let gainers = gainers.filter(|_| entry.verdict != Verdict::LosesJobs || losers.clone().next().is_some());
            for group in losers.clone().chain(gainers) {
                table.push(group_row(&format!("{}: ", self.label(entry)), group));
            }
        }
        (!table.rows.is_empty()).then_some(table)
    }

    /// Each expectation that fails, under each variant.
    pub(super) fn failures(&self) -> Option<Table> {
        let mut table = Table::new(["FAILED under"]).with_words("Expected").with_words("Found");
        for entry in self.comparison.entries() {
            for check in entry.expectations.iter().filter(|check| !check.passed) {
                table.push([self.label(entry)].into_iter().chain(checks::describe(check)));
            }
        }
        (!table.rows.is_empty()).then_some(table)
    }
}

/// Every group of one variant, from the greatest loss to the greatest gain.
pub(super) fn groups(entry: &Entry) -> Option<Table> {
    let mut table = group_table("Who gains and who loses");
    groups_from_worst(entry).into_iter().for_each(|group| table.push(group_row("", group)));
    (!table.rows.is_empty()).then_some(table)
}

/// Leaves out a group that has all the jobs, which would only repeat the totals.
fn groups_from_worst(entry: &Entry) -> Vec<&GroupChange> {
    let by_breakdown = entry.groups.chunk_by(|a, b| a.by == b.by);
    let mut groups: Vec<_> = by_breakdown.filter(|groups| groups.len() > 1).flatten().collect();
    let wait = |group: &GroupChange| group.mean_wait_s.map_or(0.0, |wait| wait.change);
    groups.sort_by(|a, b| b.not_started.change.total_cmp(&a.not_started.change).then(wait(b).total_cmp(&wait(a))));
    groups
}

fn group_table(heading: &str) -> Table {
    Table::new([heading, "Jobs lost", "Change in mean wait", "Noise band"]).with_words("Verdict")
}

fn group_row(prefix: &str, group: &GroupChange) -> [String; 5] {
    let ([change, band], lost) = (change(Unit::Seconds, group.mean_wait_s), group.not_started.change);
    let name = format!("{prefix}{} {}", group.by.words(), group.name);
    [name, words::difference(Unit::Count, lost), change, band, verdict(group.verdict, lost as i64)]
}
