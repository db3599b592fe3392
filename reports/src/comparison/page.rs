//! A comparison as `report.html`.

use std::io::{self, Write};

use scenarios::sweep::{Entry, Verdict};
use scenarios::unserved;
use sim_core::metrics::HoursByCause;

use super::SweepReport;
use super::finding::{not_started, verdict};
use super::tables::groups;
use crate::html::{Bar, Page, Tone};
use crate::summary::{in_words_of_causes, lost_jobs};
use crate::words::{self, counted};

/// Past so many variants, the bars show only those that get a closer look.
const MOST_BARS: usize = 30;

impl SweepReport<'_> {
    /// Writes `report.html`.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let title = self.comparison.provenance.title.as_deref().unwrap_or("queuecast sweep");
        let mut page = Page::new(title, &self.finding);
        self.add_to(page.section("Variants"), "sweep");
        page.write(out)
    }

    /// Adds all but the finding and the first heading. `command` is the one that repeats it.
    pub(crate) fn add_to(&self, page: &mut Page, command: &str) {
        let comparison = self.comparison;
        let detailed = self.detailed();
        let closer: Vec<&Entry> = [&comparison.baseline].into_iter().chain(detailed.iter().copied()).collect();
        let barred =
            if comparison.variants.len() <= MOST_BARS { comparison.entries().collect() } else { closer.clone() };
        page.bars(&format!("{}, with its noise band", comparison.metric.label()), &self.bars(&barred));
        page.table(&self.numbers()).table(&self.differences()).paragraph(&self.about_bands());
        page.tables(self.field_metrics());
        if let Some(verdict) = self.about_expectations() {
            page.section("Expectations").paragraph(&verdict).tables(self.failures());
        }
        if detailed.len() < comparison.variants.len() {
            page.paragraph(&format!("What follows covers the best {} variants.", detailed.len()));
        }
        page.section("Why jobs waited");
        self.add_hours(page, "Hours pending, by squeue's reason", &closer, |entry| {
            Some(entry.summary.pending_hours_by_reason.clone())
        });
        self.add_hours(page, "Idle GPU-hours, by cause", &closer, |entry| {
            entry.summary.totals.idle_gpu_hours_by_cause.as_ref().map(in_words_of_causes)
        });
        let labels: Vec<_> = closer.iter().map(|entry| self.label(entry)).collect();
        let waits = closer.iter().zip(&labels);
        let waits = waits.filter_map(|(entry, label)| {
            Some((label.as_str(), &entry.charts.as_ref()?.waits, entry.summary.totals.jobs))
        });
        page.section("Waits").waits(&waits.collect::<Vec<_>>());
        self.add_panels(page.section("A closer look"), detailed);
        page.provenance(&comparison.provenance, command, &self.assumptions());
    }

    fn bars(&self, entries: &[&Entry]) -> Vec<Bar> {
        let fewest_unserved = self.comparison.entries().map(|entry| unserved(&entry.summary.totals)).min();
        let bar = |entry: &&Entry| {
            let is_flattered = Some(unserved(&entry.summary.totals)) > fewest_unserved;
            let tone = match entry.verdict {
                Verdict::LosesJobs => Tone::Misleading,
                _ if is_flattered => Tone::Misleading,
                Verdict::Better | Verdict::ServesMore => Tone::Good,
                Verdict::Worse | Verdict::Mixed => Tone::Bad,
                Verdict::Differs => Tone::Plain,
                Verdict::Noise | Verdict::Same | Verdict::Unmeasured => Tone::Neutral,
            };
            let verdict = match entry.verdict {
                Verdict::LosesJobs => Some("no win".to_owned()),
                other => (!self.is_baseline(entry)).then(|| verdict(other, self.newly_lost(entry))),
            };
            let cost = entry.cost.map(|cost| format!("costs {}", words::number(cost)));
            let notes: Vec<_> = [verdict, lost_jobs(&entry.summary.totals), cost].into_iter().flatten().collect();
            let text = words::value(self.comparison.metric.unit(), entry.value);
            Bar {
                label: self.label(entry),
                value: entry.value.unwrap_or(0.0),
                band: entry.band,
                text,
                note: notes.join("; "),
                tone,
            }
        };
        entries.iter().map(bar).collect()
    }

    fn add_hours(&self, page: &mut Page, title: &str, entries: &[&Entry], of: fn(&Entry) -> Option<HoursByCause>) {
        let note = |entry: &Entry| {
            Some(not_started(entry)).filter(|&jobs| jobs > 0).map(|jobs| format!("{} not run", counted(jobs, "job")))
        };
        let stacks: Vec<_> = entries
            .iter()
            .filter_map(|entry| Some((self.label(entry), note(entry).unwrap_or_default(), of(entry)?)))
            .collect();
        if stacks.iter().flat_map(|(_, _, hours)| hours.values()).any(|&hours| hours > 0.0) {
            page.stacks(title, &stacks);
        }
    }

    /// A panel for each variant, the best first, and then the baseline's jobs on nodes.
    fn add_panels(&self, page: &mut Page, mut variants: Vec<&Entry>) {
        variants.sort_by(|a, b| self.comparison.order(a, b));
        let baseline = &self.comparison.baseline;
        let add_nodes = |page: &mut Page, entry: &Entry| {
            for (charts, nodes) in entry.charts.iter().filter_map(|charts| Some((charts, charts.nodes.as_ref()?))) {
                page.nodes(&format!("Jobs on nodes: {}", self.label(entry)), nodes, charts.first_day.as_deref());
            }
        };
        page.panels(variants.into_iter().map(|entry| (self.label(entry), entry)), |page, entry| {
            page.tables(groups(entry));
            if let Some((before, after)) = baseline.charts.as_ref().zip(entry.charts.as_ref()) {
                let runs = [("as given", &before.series), (&self.label(entry), &after.series)];
                page.over_time(&runs, before.first_day.as_deref());
            }
            add_nodes(page, entry);
        });
        add_nodes(page, baseline);
    }
}
