//! What a comparison comes to, in sentences.

use scenarios::sweep::{Difference, Entry, Verdict};

use super::SweepReport;
use crate::checks;
use crate::words::{self, counted, uncapitalised};

/// Variants that a sentence names before it counts the rest.
const MOST_NAMED: usize = 2;

impl SweepReport<'_> {
    pub(super) fn find(&self) -> String {
        let comparison = self.comparison;
        let metric = uncapitalised(&comparison.metric.label());
        let mut sentences = match comparison.best() {
            Some(best) => self.about_best(best, &metric),
            None if comparison.replicates == 1 => {
                vec!["With one replicate, no difference can be told from noise.".to_owned()]
            }
            None => vec![format!(
                "No variant beats the inputs as given on {metric}, beyond the noise and without losing jobs."
            )],
        };
        let losers: Vec<_> = comparison.variants.iter().filter(|entry| entry.verdict == Verdict::LosesJobs).collect();
        if let Some(lost) = scenarios::Band::of(losers.iter().map(|entry| not_started(entry) as f64)) {
            let (most, jobs) = (if lost.low < lost.high { "up to " } else { "" }, counted(lost.high as u64, "job"));
            let losers = self.named(&losers);
            sentences.push(format!("With {losers}, {most}{jobs} would not run, which no shorter wait makes up for."));
        }
        sentences.join(" ")
    }

    fn about_best(&self, best: &Entry, metric: &str) -> Vec<String> {
        let comparison = self.comparison;
        let [before, after] =
            [&comparison.baseline, best].map(|entry| words::value(comparison.metric.unit(), entry.value));
        let (label, gained) = (self.label(best), (-self.newly_lost(best)).max(0).unsigned_abs());
        let mut sentences = vec![match best.verdict {
            Verdict::ServesMore | Verdict::Mixed => {
                format!("{label} runs {} and takes {metric} from {before} to {after}.", counted(gained, "more job"))
            }
            _ => format!("{label} takes {metric} from {before} to {after}, beyond the noise."),
        }];
        sentences.push(match not_started(best) {
            0 => "Every job runs.".to_owned(),
            jobs => format!("{} would still not run.", counted(jobs, "job")),
        });
        let overlaps = |entry: &&Entry| {
            let bands = entry.band.zip(best.band);
            let is_rival = entry.verdict == best.verdict && not_started(entry) <= not_started(best);
            is_rival && !std::ptr::eq(*entry, best) && bands.is_some_and(|(a, b)| a.low <= b.high && b.low <= a.high)
        };
        let rivals: Vec<_> = comparison.variants.iter().filter(overlaps).collect();
        if !rivals.is_empty() {
            sentences.push(format!("Within the noise, {} would do as well.", self.named(&rivals)));
        }
        sentences
    }

    fn named(&self, entries: &[&Entry]) -> String {
        let mut names: Vec<_> = entries.iter().take(MOST_NAMED).map(|entry| self.label(entry)).collect();
        names.extend(
            entries.len().checked_sub(MOST_NAMED).filter(|&rest| rest > 0).map(|rest| counted(rest as u64, "other")),
        );
        names.join(" or ")
    }

    /// Jobs that do not start, minus the baseline's.
    pub(super) fn newly_lost(&self, entry: &Entry) -> i64 {
        not_started(entry) as i64 - not_started(&self.comparison.baseline) as i64
    }

    pub(super) fn about_bands(&self) -> String {
        match self.comparison.replicates {
            1 => "There are no noise bands with one replicate.".to_owned(),
            runs @ (2 | 3) => {
                format!("Bands span only {runs} runs, which understates the noise. A band that includes 0 is noise.")
            }
            runs => format!(
                "Bands span {runs} runs: the trace as given, and with submit times shaken. A band that includes 0 is noise."
            ),
        }
    }

    pub(super) fn about_expectations(&self) -> Option<String> {
        let all = self.comparison.entries().flat_map(|entry| &entry.expectations);
        (!self.comparison.baseline.expectations.is_empty()).then(|| checks::verdict(all))
    }
}

/// Jobs that were refused or never started.
pub(super) fn not_started(entry: &Entry) -> u64 {
    entry.summary.totals.jobs - entry.summary.totals.started
}

/// A verdict, given how many more jobs than in the baseline do not start.
pub(super) fn verdict(verdict: Verdict, newly_lost: i64) -> String {
    let gained = counted(newly_lost.unsigned_abs(), "more job");
    match verdict {
        Verdict::LosesJobs if newly_lost > 0 => format!("no win: loses {}", counted(newly_lost.unsigned_abs(), "job")),
        Verdict::LosesJobs => "no win: leaves jobs out".to_owned(),
        Verdict::ServesMore => format!("runs {gained}"),
        Verdict::Mixed => format!("worse, but runs {gained}"),
        Verdict::Better => "better".to_owned(),
        Verdict::Worse => "worse".to_owned(),
        Verdict::Differs => "differs".to_owned(),
        Verdict::Noise => "noise".to_owned(),
        Verdict::Same => "same".to_owned(),
        Verdict::Unmeasured => "no band".to_owned(),
    }
}

/// A change and its band, as two cells.
pub(super) fn change(unit: sim_core::metrics::Unit, difference: Option<Difference>) -> [String; 2] {
    let Some(Difference { change, band, .. }) = difference else { return [words::NONE; 2].map(String::from) };
    let signed = |value| words::difference(unit, value);
    let band = if band.low < band.high {
        format!("{} to {}", signed(band.low), signed(band.high))
    } else {
        words::NONE.into()
    };
    [signed(change), band]
}
