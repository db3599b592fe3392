//! Each variant beside the baseline. Jobs that no longer run are weighed before any wait.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use sim_core::metrics::{Better, Grouping, METRICS, Summary};

use super::sample::COMPARED;
use super::{Band, Difference, Plan, PlannedVariant, Sample};
use crate::charts::Charts;
use crate::expect::Check;
use crate::measure::Measure;
use crate::scenario::safer_first;
use crate::{Provenance, unserved};

/// The result of a sweep.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// The inputs.
    #[serde(rename = "inputs")]
    pub provenance: Provenance,
    /// Runs of each variant.
    pub replicates: u32,
    /// The number that verdicts rest on.
    pub metric: Measure,
    /// The inputs as given.
    pub baseline: Entry,
    /// The grid, then the named variants.
    pub variants: Vec<Entry>,
}

/// One variant with its bands, and how it differs from the baseline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// Its name; the baseline and the points of a grid have none.
    pub name: Option<String>,
    /// Its keys with their values as typed.
    #[serde(serialize_with = "as_object")]
    pub settings: Vec<(String, String)>,
    /// What it costs.
    pub cost: Option<f64>,
    /// How it compares.
    pub verdict: Verdict,
    /// The compared metric for the trace as given.
    pub value: Option<f64>,
    /// The same over the replicates.
    pub band: Option<Band>,
    /// The same minus the baseline's.
    pub difference: Option<Difference>,
    /// The numbers for the trace as given, without the breakdown by user.
    #[serde(flatten)]
    pub summary: Summary,
    /// Each scalar over the replicates.
    pub bands: BTreeMap<&'static str, Band>,
    /// Each scalar minus the baseline's.
    pub differences: BTreeMap<&'static str, Difference>,
    /// Who gains and who loses, by partition, account and size.
    pub groups: Vec<GroupChange>,
    /// What its inputs left open.
    pub assumptions: Vec<String>,
    /// The scenario's expectations, checked on it.
    pub expectations: Vec<Check>,
    /// What a report draws.
    #[serde(skip)]
    pub charts: Option<Charts>,
}

/// How a variant, or one group of its jobs, compares with the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Jobs are refused or never start that run in the baseline, or it would be a gain but for jobs that another
    /// variant runs and this one does not. Whatever the waits, that is no win.
    LosesJobs,
    /// Jobs run that the baseline refused or left pending.
    ServesMore,
    /// The same, but the metric is worse beyond the noise.
    Mixed,
    /// Better, beyond the noise.
    Better,
    /// Worse, beyond the noise.
    Worse,
    /// Different beyond the noise, in a metric that is neither better nor worse for it.
    Differs,
    /// The difference lies inside the band.
    Noise,
    /// No difference at all.
    Same,
    /// One replicate gives no band, or there is no value.
    Unmeasured,
}

impl Verdict {
    /// Whether it runs more jobs than the baseline, or as many and better.
    pub fn is_gain(self) -> bool {
        matches!(self, Self::Better | Self::ServesMore | Self::Mixed)
    }
}

/// One group of jobs beside the same in the baseline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupChange {
    /// The breakdown.
    #[serde(serialize_with = "as_word")]
    pub by: Grouping,
    /// The group.
    pub name: String,
    /// How it compares.
    pub verdict: Verdict,
    /// Its mean wait minus the baseline's.
    pub mean_wait_s: Option<Difference>,
    /// Its jobs that were refused or never started, minus the baseline's.
    pub not_started: Difference,
}

pub(crate) fn as_object<S: Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

fn as_word<S: Serializer>(grouping: &Grouping, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(grouping.words())
}

impl Comparison {
    /// `samples` has the replicates of each of the plan's variants, beginning with the trace as given.
    pub(crate) fn new<'a>(plan: &Plan, samples: impl IntoIterator<Item = &'a [Sample]>) -> Self {
        let samples: Vec<&[Sample]> = samples.into_iter().collect();
        let most_unserved = |variant: &&[Sample]| variant.iter().map(|sample| unserved(&sample.totals)).max();
        let unavoidable = samples.iter().filter_map(most_unserved).min().unwrap_or(0);
        let pairs = samples.iter().map(|&variant| Pair { baseline: samples[0], variant, unavoidable });
        let mut entries = pairs.zip(&plan.variants).map(|(pair, planned)| pair.entry(planned, plan.metric.better()));
        let baseline = entries.next().expect("a plan has a baseline");
        let (provenance, metric) = (plan.provenance.clone(), plan.metric.clone());
        Self { provenance, replicates: plan.replicates, metric, baseline, variants: entries.collect() }
    }

    /// The baseline, then the variants.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        [&self.baseline].into_iter().chain(&self.variants)
    }

    /// The variant to recommend, if any beats the baseline: it runs the most jobs, and has the best value among those.
    pub fn best(&self) -> Option<&Entry> {
        let wins = self.variants.iter().filter(|entry| entry.verdict.is_gain());
        wins.min_by(|a, b| self.order(a, b))
    }

    /// Orders entries from the best: by jobs that are refused or left pending, then by the metric, then by cost.
    pub fn order(&self, a: &Entry, b: &Entry) -> std::cmp::Ordering {
        let sign = if self.metric.better() == Better::Higher { -1.0 } else { 1.0 };
        let value = |entry: &Entry| entry.value.map_or(f64::INFINITY, |value| sign * value);
        let cost = |entry: &Entry| entry.cost.unwrap_or(0.0);
        let by_jobs = unserved(&a.summary.totals).cmp(&unserved(&b.summary.totals));
        by_jobs
            .then(value(a).total_cmp(&value(b)))
            .then(cost(a).total_cmp(&cost(b)))
            .then_with(|| safer_first(&a.settings, &b.settings))
    }

    /// Whether every expectation holds for the baseline and for each variant.
    pub fn expectations_hold(&self) -> bool {
        self.entries().flat_map(|entry| &entry.expectations).all(|check| check.passed)
    }
}

/// The replicates of the baseline and of one variant.
struct Pair<'a> {
    baseline: &'a [Sample],
    variant: &'a [Sample],
    /// The jobs that even the most generous variant refuses or leaves pending.
    unavoidable: u64,
}

impl Pair<'_> {
    fn entry(&self, planned: &PlannedVariant, better: Better) -> Entry {
        let detail = self.variant[0].detail.as_deref().expect("the trace as given comes first").clone();
        let mut entry = Entry {
            name: planned.name.clone(),
            settings: planned.settings.clone(),
            cost: planned.cost,
            verdict: Verdict::Same,
            value: self.variant[0].watched[0],
            band: Band::of(self.variant.iter().filter_map(|sample| sample.watched[0])),
            difference: self.difference(|sample| sample.watched[0]),
            bands: BTreeMap::new(),
            differences: BTreeMap::new(),
            groups: self.groups(&detail.summary),
            summary: detail.summary,
            assumptions: detail.assumptions,
            expectations: detail.expectations,
            charts: detail.charts,
        };
        for metric in METRICS {
            let band = Band::of(self.variant.iter().filter_map(|sample| metric.of(&sample.totals)));
            entry.bands.extend(band.map(|band| (metric.name, band)));
            let difference = self.difference(|sample| metric.of(&sample.totals));
            entry.differences.extend(difference.map(|difference| (metric.name, difference)));
        }
        let not_started = self.count(|sample| sample.totals.jobs - sample.totals.started);
        let serves_more = self.count(|sample| unserved(&sample.totals)).is_fall();
        let could_serve_more = self.variant.iter().all(|sample| unserved(&sample.totals) > self.unavoidable);
        entry.verdict = match self.verdict(entry.difference, better, not_started, serves_more) {
            // As many jobs may run in all, but others than before.
            _ if entry.groups.iter().any(|group| self.loses_its_own_jobs(group)) => Verdict::LosesJobs,
            verdict if verdict.is_gain() && could_serve_more => Verdict::LosesJobs,
            verdict => verdict,
        };
        entry
    }

    /// A group can also have more jobs that do not run because jobs moved into it, as to another default partition.
    fn loses_its_own_jobs(&self, group: &GroupChange) -> bool {
        let jobs =
            |samples: &[Sample]| samples[0].detail.as_ref()?.summary.value("jobs", Some((group.by, &group.name)));
        group.not_started.is_rise() && jobs(self.baseline) == jobs(self.variant)
    }

    fn groups(&self, summary: &Summary) -> Vec<GroupChange> {
        let change = |index: usize, name: &str| {
            let of = |sample: &Sample| sample.groups[index].get(name).copied().unwrap_or_default();
            let (mean_wait_s, not_started) =
                (self.difference(|sample| of(sample).0), self.count(|sample| of(sample).1));
            let verdict = self.verdict(mean_wait_s, Better::Lower, not_started, not_started.is_fall());
            GroupChange { by: COMPARED[index], name: name.to_owned(), verdict, mean_wait_s, not_started }
        };
        let groups = COMPARED.iter().enumerate().flat_map(|(index, &grouping)| {
            summary.groups(grouping).into_iter().map(move |(name, figures)| (index, name, figures.jobs))
        });
        groups.filter(|&(_, _, jobs)| jobs > 0).map(|(index, name, _)| change(index, name)).collect()
    }

    fn difference(&self, value: impl Fn(&Sample) -> Option<f64>) -> Option<Difference> {
        Difference::between(self.baseline.iter().map(&value), self.variant.iter().map(&value))
    }

    fn count(&self, count: impl Fn(&Sample) -> u64) -> Difference {
        self.difference(|sample| Some(count(sample) as f64)).expect("a count always has a value")
    }

    fn verdict(
        &self,
        value: Option<Difference>,
        better: Better,
        not_started: Difference,
        serves_more: bool,
    ) -> Verdict {
        let on_value = match value {
            Some(Difference { change: 0.0, .. }) => Verdict::Same,
            Some(value) if self.variant.len() > 1 => match (better, value.is_fall()) {
                _ if value.noise => Verdict::Noise,
                (Better::Neither, _) => Verdict::Differs,
                (Better::Lower, true) | (Better::Higher, false) => Verdict::Better,
                (Better::Lower, false) | (Better::Higher, true) => Verdict::Worse,
            },
            _ => Verdict::Unmeasured,
        };
        match on_value {
            _ if not_started.is_rise() => Verdict::LosesJobs,
            Verdict::Better if not_started.change > 0.0 => Verdict::LosesJobs,
            Verdict::Worse if serves_more => Verdict::Mixed,
            _ if serves_more => Verdict::ServesMore,
            verdict => verdict,
        }
    }
}
