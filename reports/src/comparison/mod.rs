//! A sweep's result, for a terminal, a pull request, a spreadsheet, a program and a meeting.

mod finding;
mod page;
mod tables;

use std::io::{self, Write};

use scenarios::sweep::{Comparison, Entry};
use serde::Serialize;
use sim_core::metrics::METRICS;
use slurm_formats::values::strip_prefix;

use crate::run::write_assumptions;
use crate::spreadsheet::write_rows;
use crate::table::markdown;
use crate::words::printable;

/// A comparison with its finding. It serialises as `summary.json`.
#[derive(Debug, Serialize)]
pub struct SweepReport<'a> {
    finding: String,
    /// The position among the variants of the one to recommend.
    best: Option<usize>,
    #[serde(flatten)]
    comparison: &'a Comparison,
    #[serde(skip)]
    labels: Labels,
}

/// Names variants as briefly as tells them apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Labels {
    /// Whether `partition.gpu.DefMemPerGPU` may go by its last part.
    shortens_keys: bool,
}

impl Labels {
    pub fn among<'a>(settings: impl Iterator<Item = &'a (String, String)>) -> Self {
        let mut keys: Vec<_> = settings.map(|(key, _)| (last_part(key), key)).collect();
        keys.sort_unstable();
        keys.dedup();
        Self { shortens_keys: keys.windows(2).all(|pair| pair[0].0 != pair[1].0) }
    }

    pub fn of(self, name: Option<&str>, settings: &[(String, String)]) -> String {
        let setting = |(key, value): &(String, String)| {
            format!("{}={value}", if self.shortens_keys { last_part(key) } else { key })
        };
        match name {
            Some(name) => name.to_owned(),
            None if settings.is_empty() => "as given".to_owned(),
            None => settings.iter().map(setting).collect::<Vec<_>>().join(" "),
        }
    }
}

/// The last part of a key where that speaks for itself, as `bf_window` does and `Count` does not.
fn last_part(key: &str) -> &str {
    let speaks = ["partition.", "SchedulerParameters."].iter().any(|kind| strip_prefix(key, kind).is_some());
    key.rsplit('.').next().filter(|_| speaks).unwrap_or(key)
}

/// Each key that any of these settings has, once, in order of appearance.
pub(crate) fn distinct_keys<'a>(settings: impl Iterator<Item = &'a (String, String)>) -> Vec<&'a str> {
    let mut keys: Vec<&str> = Vec::new();
    for (key, _) in settings {
        if !keys.iter().any(|known| known.eq_ignore_ascii_case(key)) {
            keys.push(key);
        }
    }
    keys
}

/// The value that settings give a key, or nothing.
pub(crate) fn value_of<'a>(settings: &'a [(String, String)], key: &str) -> &'a str {
    settings.iter().rfind(|(typed, _)| typed.eq_ignore_ascii_case(key)).map_or("", |(_, value)| value)
}

/// A verdict or a standing as JSON spells it.
pub(crate) fn json_word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|word| word.as_str().map(str::to_owned)).unwrap_or_default()
}

impl<'a> SweepReport<'a> {
    /// The report of a comparison.
    pub fn new(comparison: &'a Comparison) -> Self {
        let labels = Labels::among(comparison.variants.iter().flat_map(|entry| &entry.settings));
        let best =
            comparison.best().and_then(|best| comparison.variants.iter().position(|entry| std::ptr::eq(entry, best)));
        let report = Self { finding: String::new(), best, comparison, labels };
        Self { finding: report.find(), ..report }
    }

    fn label(&self, entry: &Entry) -> String {
        self.labels.of(entry.name.as_deref(), &entry.settings)
    }

    fn is_baseline(&self, entry: &Entry) -> bool {
        std::ptr::eq(entry, &self.comparison.baseline)
    }

    /// Writes what a terminal shows.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.comparison.provenance.title.iter().try_for_each(|title| writeln!(out, "{}\n", printable(title)))?;
        writeln!(out, "{}", printable(&self.finding))?;
        self.write_tables(out)
    }

    /// Writes the same without the title and the finding.
    pub(crate) fn write_tables(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "\n{}\n{}{}\n", self.numbers(), self.differences(), self.about_bands())?;
        for table in [self.field_metrics(), self.pending_hours(), self.idle_gpu_hours(), self.gains_and_losses()]
            .into_iter()
            .flatten()
        {
            write!(out, "\n{table}")?;
        }
        write_assumptions(out, &self.assumptions())?;
        self.failures().into_iter().try_for_each(|table| write!(out, "\n{table}"))?;
        self.about_expectations().into_iter().try_for_each(|verdict| writeln!(out, "\n{verdict}"))
    }

    /// Writes a summary that suits a pull request or a paper.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let title = self.comparison.provenance.title.as_deref().unwrap_or("queuecast sweep");
        writeln!(out, "### {}\n\n{}", markdown(title), markdown(&self.finding))?;
        self.about_expectations().into_iter().try_for_each(|verdict| writeln!(out, "\n**{verdict}**"))?;
        let tables = [
            self.failures(),
            Some(self.numbers()),
            Some(self.differences()),
            self.field_metrics(),
            self.gains_and_losses(),
        ];
        tables.into_iter().flatten().try_for_each(|table| write!(out, "\n{}", table.markdown()))?;
        writeln!(out, "\n{}", self.about_bands())
    }

    /// Writes `sweep.csv`: a row per variant, and none for the baseline.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let variants = &self.comparison.variants;
        let keys = distinct_keys(variants.iter().flat_map(|entry| &entry.settings));
        let scalars =
            METRICS.iter().flat_map(|metric| ["", "_low", "_high"].map(|end| format!("{}{end}", metric.name)));
        let last = ["variant", "cost", "verdict", "change", "change_low", "change_high"].map(String::from);
        let header: Vec<String> = keys.iter().map(|&key| key.to_owned()).chain(scalars).chain(last).collect();
        write_rows(out, &header, variants.len(), |index, row| {
            let entry = &variants[index];
            keys.iter().for_each(|key| row.text(value_of(&entry.settings, key)));
            for metric in METRICS {
                row.banded(metric.of(&entry.summary.totals), entry.bands.get(metric.name).copied());
            }
            row.text(&self.label(entry));
            row.number(entry.cost);
            row.text(&json_word(entry.verdict));
            row.banded(entry.difference.map(|it| it.change), entry.difference.map(|it| it.band));
        })
    }

    /// The baseline's assumptions, then each further one with the first variant that has it.
    fn assumptions(&self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let all = self.comparison.entries().flat_map(|entry| entry.assumptions.iter().map(move |text| (entry, text)));
        let with_label = |(entry, text): (&Entry, &String)| match self.is_baseline(entry) {
            true => text.clone(),
            false => format!("{}: {text}", self.label(entry)),
        };
        all.filter(|(_, text)| seen.insert(*text)).map(with_label).collect()
    }
}
