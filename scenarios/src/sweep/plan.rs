//! Which runs a sweep has, and which of them a shard does.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use slurm_formats::InputError;

use crate::measure::Measure;
use crate::{Cluster, Depth, Jobs, Provenance, Scenario, Setting, Stamp, Study, Variant};

/// Runs of each variant unless the scenario says otherwise. With five, chance parts two bands once in 126 times.
pub const DEFAULT_REPLICATES: u32 = 5;
/// The most variants of a sweep.
pub const MAX_VARIANTS: usize = 10_000;
/// The most runs of a sweep or a search: variants times replicates.
pub const MAX_RUNS: usize = 200_000;

/// Up to so many variants each get a chart of jobs on nodes; beyond that only the baseline does.
const MOST_NODE_CHARTS: usize = 8;
pub(crate) const BARS_PER_CHART: usize = 20_000;

/// One of several equal parts of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl Shard {
    /// All of a sweep.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Its number, from 1.
    pub fn number(self) -> usize {
        self.number
    }

    /// The number of shards.
    pub fn of(self) -> usize {
        self.of
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(number, of)| number.trim().parse().ok().zip(of.trim().parse().ok()));
        let shard = numbers.filter(|&(number, of)| (1..=of).contains(&number) && of <= MAX_RUNS);
        shard
            .map(|(number, of)| Self { number, of })
            .ok_or(format!("write I/N, with I from 1 to N and N up to {MAX_RUNS}"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.of)
    }
}

/// All that a comparison needs beside the runs, so that shards can be merged without the inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Equal for sweeps of the same inputs, wherever their files lie. Only a sweep with a folder needs one.
    pub fingerprint: Option<Stamp>,
    pub provenance: Provenance,
    pub replicates: u32,
    pub metric: Measure,
    pub depth: Depth,
    /// The baseline comes first.
    pub variants: Vec<PlannedVariant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedVariant {
    pub name: Option<String>,
    pub settings: Vec<(String, String)>,
    pub cost: Option<f64>,
    /// Whether it changes nothing, as `policy=slurm` does, so that the baseline's runs serve for it.
    pub is_baseline: bool,
}

impl PlannedVariant {
    pub fn of(variant: &Variant) -> Self {
        Self { name: variant.name.clone(), settings: variant.pairs(), cost: variant.cost, is_baseline: false }
    }
}

impl Plan {
    pub fn new(study: &Study, variants: &[Variant], depth: Depth) -> Result<Self, InputError> {
        let scenario = &study.scenario;
        let replicates = scenario.replicates_for(variants.len())?;
        let baseline = scenario.choices(&Variant::default())?;
        let planned = variants.iter().map(|variant| {
            let is_baseline = !variant.changes_hardware() && scenario.choices(variant)? == baseline;
            Ok(PlannedVariant { is_baseline, ..PlannedVariant::of(variant) })
        });
        let variants = planned.collect::<Result<_, InputError>>()?;
        let mut provenance = study.provenance();
        provenance.arguments.extend(scenario.sweep_arguments(replicates));
        Ok(Self { fingerprint: None, provenance, replicates, metric: scenario.metric.clone(), depth, variants })
    }

    /// A shard's runs, each as the position of a variant and a replicate. Those that take longest come first.
    pub fn tasks(&self, shard: Shard) -> impl Iterator<Item = (usize, u32)> + '_ {
        let distinct = |&position: &usize| position == 0 || !self.variants[position].is_baseline;
        let of_replicate =
            move |replicate| (0..self.variants.len()).filter(distinct).map(move |position| (position, replicate));
        (0..self.replicates).flat_map(of_replicate).skip(shard.number - 1).step_by(shard.of)
    }

    /// The most bars in a variant's chart of jobs on nodes; with 0 it has none.
    pub fn bars_for(&self, position: usize) -> usize {
        if position == 0 || self.variants.len() <= MOST_NODE_CHARTS { BARS_PER_CHART } else { 0 }
    }
}

impl Scenario {
    /// The baseline, each point of the grid with the last key changing fastest, and the named variants.
    pub(super) fn sweep_variants(&self) -> Result<Vec<Variant>, InputError> {
        if !self.has_variants() {
            let remedy = "add --vary KEY=A,B,C, or [vary] or [[variant]] to the scenario";
            return Err(InputError::new("there is nothing to compare", remedy));
        }
        let count = self.grid.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
        let points = if self.grid.is_empty() { 0 } else { count };
        if points.saturating_add(self.variants.len()) > MAX_VARIANTS {
            let problem = format!("the sweep has more than the limit of {MAX_VARIANTS} variants");
            let error = InputError::new(problem, "give fewer values, or let `queuecast tune` search them");
            return Err(self.grid.last().map_or(error.clone(), |axis| axis.place.blame(error)));
        }
        let point = |index: usize| {
            let mut stride = points;
            Variant::of(self.grid.iter().map(|axis| {
                stride /= axis.values.len();
                axis.at(axis.values[index / stride % axis.values.len()].clone())
            }))
        };
        Ok([Variant::default()].into_iter().chain((0..points).map(point)).chain(self.variants.clone()).collect())
    }

    /// The runs of each of so many variants, at least one.
    pub(crate) fn replicates_for(&self, variants: usize) -> Result<u32, InputError> {
        let replicates = self.replicates.unwrap_or(DEFAULT_REPLICATES).max(1);
        if variants.saturating_mul(replicates as usize) > MAX_RUNS {
            let problem = format!("{variants} variants with {replicates} replicates pass the limit of {MAX_RUNS} runs");
            return Err(InputError::new(problem, "ask for fewer of either"));
        }
        Ok(replicates)
    }

    /// The options of a sweep that no scenario file says.
    pub(crate) fn sweep_arguments(&self, replicates: u32) -> Vec<String> {
        let typed = self.grid.iter().filter(|axis| axis.place.is_nowhere());
        let mut options: Vec<_> = typed.map(|axis| ("--vary", axis.to_string())).collect();
        options.push(("--replicates", replicates.to_string()));
        options.extend((self.metric != Measure::default()).then(|| ("--metric", self.metric.to_string())));
        options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }
}

impl Study {
    /// Finds any mistake in a variant's cluster and settings.
    pub(crate) fn check_variant(&self, variant: &Variant) -> Result<(), InputError> {
        let built = self.scenario.choices(variant).and_then(|choices| self.built_site(&choices, variant));
        built.map(drop).map_err(|error| variant.blame(error))
    }

    /// Covers all that can change a run, and no path.
    pub(super) fn fingerprint(&self, plan: &Plan, variants: &[Variant]) -> Result<Stamp, InputError> {
        let Scenario { cluster, jobs, ignore, columns, seed, .. } = &self.scenario;
        let Provenance { queuecast, files, settings, .. } = &plan.provenance;
        let stamps: Vec<_> = files.iter().map(|file| file.stamp).collect();
        let has_pipe = stamps.contains(&None);
        let site = (has_pipe || matches!(cluster, Some(Cluster::Files(_)))).then(|| self.baseline()).transpose()?;
        let workload = (has_pipe || !matches!(jobs, Some(Jobs::File(_)))).then(|| &self.trace().workload);
        let hardware = variants.iter().map(|Variant { add, gres, remove, speed, .. }| {
            (add, gres, remove, speed.iter().map(Setting::to_string).collect::<Vec<_>>())
        });
        let clock = &self.trace().clock;
        Ok(Stamp::of_value(&(
            (queuecast, stamps, settings, ignore, columns, seed, clock.calendar, clock.zone.iana_name()),
            (plan.replicates, &plan.metric, plan.depth, &plan.variants, hardware.collect::<Vec<_>>()),
            (site.map(|case| case.site), workload),
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_key_changes_fastest() {
        let variants = Scenario::default().vary("a", [1, 2]).vary("b", ["x", "y"]).sweep_variants().unwrap();
        let labels: Vec<_> = variants.iter().map(Variant::label).collect();
        assert_eq!(labels, ["as given", "a=1 b=x", "a=1 b=y", "a=2 b=x", "a=2 b=y"]);
    }

    #[test]
    fn a_grid_past_the_limit_is_refused_before_it_is_made() {
        let scenario = (0..70).fold(Scenario::default(), |scenario, key| scenario.vary(&key.to_string(), [1, 2]));
        assert!(scenario.sweep_variants().unwrap_err().problem.contains("limit of 10000 variants"));
    }

    #[test]
    fn shards_count_from_one() {
        assert_eq!(
            ["0/3", "1/3", "3/3", "4/3", "1"].map(|text| text.parse::<Shard>().is_ok()),
            [false, true, true, false, false]
        );
    }
}
