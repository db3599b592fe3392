//! One tried setting, and how candidates rank.

use std::cmp::Ordering;

use serde::Serialize;
use sim_core::metrics::Better;
use slurm_formats::InputError;
use slurm_formats::values::did_you_mean;

use super::space::Space;
use crate::expect::Claim;
use crate::measure::{Condition, Measure};
use crate::scenario::{number_of, safer_first};
use crate::sweep::{Band, Sample, as_object};
use crate::{Scenario, Variant, unserved};

/// What a search makes as small or as large as it can.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// A number of the summary, averaged over the replicates.
    Metric(Measure),
    /// The value of a searched key, such as a number of nodes.
    Key(String),
    /// The cost.
    Cost,
}

/// The objective and the conditions of a search.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Criteria {
    /// What is made small or large.
    pub objective: Objective,
    /// Whether more is better.
    pub maximise: bool,
    /// What must hold in every replicate: the goal's conditions, and the scenario's fixed expectations.
    pub conditions: Vec<Condition>,
    /// The number that is set against cost: the objective, or else the first condition's, or else the mean wait.
    pub metric: Measure,
}

/// One setting that was tried.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    /// Its name, if it has a named variant.
    pub name: Option<String>,
    /// Its keys with their values.
    #[serde(serialize_with = "as_object")]
    pub settings: Vec<(String, String)>,
    /// What it costs.
    pub cost: Option<f64>,
    /// The objective.
    pub objective: Option<f64>,
    /// [`Criteria::metric`] for the trace as given.
    pub value: Option<f64>,
    /// The same over the search's replicates.
    pub band: Option<Band>,
    /// Jobs refused in the trace as given.
    pub rejected: u64,
    /// Jobs that never started in it.
    pub never_started: u64,
    /// Why it won or not.
    pub standing: Standing,
    #[serde(skip)]
    unserved: Band,
    /// How far its worst replicate is from meeting the conditions, as a sum of shares of their limits.
    #[serde(skip)]
    shortfall: f64,
}

/// Where a candidate stands, from the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The best of those that also held on fresh replicates.
    Winner,
    /// It meets every condition.
    Feasible,
    /// It met them in the search, but not on fresh replicates.
    NotConfirmed,
    /// It misses a condition or an expectation.
    MissesCondition,
    /// It refuses jobs, or leaves them pending, that the baseline or another candidate runs.
    LosesJobs,
}

impl Criteria {
    pub(super) fn of(scenario: &Scenario, space: &Space<'_>) -> Result<Self, InputError> {
        let mut conditions = scenario.goal.conditions.clone();
        for expectation in &scenario.expectations {
            if let Claim::Metric { measure, bounds, .. } = &expectation.claim {
                conditions.extend(bounds.iter().map(|&bound| Condition { metric: measure.clone(), bound }));
            }
        }
        let repeats = |index: usize| conditions[..index].contains(&conditions[index]);
        let conditions: Vec<_> =
            (0..conditions.len()).filter(|&at| !repeats(at)).map(|at| conditions[at].clone()).collect();
        let (objective, maximise) = match &scenario.goal.aim {
            Some(aim) => (Objective::parse(&aim.what, space).map_err(|error| aim.place.blame(error))?, aim.maximise),
            None => (Objective::Metric(scenario.metric.clone()), scenario.metric.better() == Better::Higher),
        };
        let metric = match &objective {
            Objective::Metric(measure) => measure,
            _ => conditions.first().map_or(&scenario.metric, |condition| &condition.metric),
        };
        Ok(Self { metric: metric.clone(), objective, maximise, conditions })
    }

    /// The numbers to note of each run: the metric, then each condition's.
    pub(super) fn watched(&self) -> Vec<Measure> {
        [&self.metric].into_iter().chain(self.conditions.iter().map(|condition| &condition.metric)).cloned().collect()
    }

    /// Whether a condition says itself how many jobs may go unserved.
    fn allows_losses(&self) -> bool {
        let counts_jobs = |name| ["started", "rejected", "never_started", "left_pending"].contains(&name);
        let overall =
            self.conditions.iter().map(|condition| &condition.metric).filter(|measure| measure.group.is_none());
        overall.filter_map(Measure::metric).any(|metric| counts_jobs(metric.name))
    }

    /// Judges a variant by its replicates.
    pub(super) fn candidate(&self, variant: &Variant, samples: &[Sample]) -> Candidate {
        let values = || samples.iter().map(|sample| sample.watched[0]);
        let objective = match &self.objective {
            Objective::Metric(_) => values().sum::<Option<f64>>().map(|sum| sum / samples.len() as f64),
            Objective::Key(key) => number_of(&variant.pairs(), key),
            Objective::Cost => variant.cost,
        };
        let checks = samples.iter().flat_map(|sample| &sample.detail).flat_map(|detail| &detail.expectations);
        let failed_checks = checks.filter(|check| !check.passed).count();
        Candidate {
            name: variant.name.clone(),
            settings: variant.pairs(),
            cost: variant.cost,
            objective,
            value: samples[0].watched[0],
            band: Band::of(values().flatten()),
            rejected: samples[0].totals.rejected,
            never_started: samples[0].totals.never_started,
            standing: Standing::Feasible,
            unserved: Band::of(samples.iter().map(|sample| unserved(&sample.totals) as f64)).expect("a replicate"),
            shortfall: self.shortfall(samples) + failed_checks as f64,
        }
    }

    /// Zero if every condition holds in every one of these replicates.
    pub(super) fn shortfall(&self, samples: &[Sample]) -> f64 {
        let of_condition = |(index, Condition { bound, .. }): (usize, &Condition)| {
            let misses = samples.iter().map(|sample| sample.watched[index + 1]).filter(|&value| !bound.admits(value));
            let distance = |value: f64| (value - bound.limit).abs() / bound.limit.abs().max(1.0) + f64::EPSILON;
            misses.map(|value| value.map_or(f64::INFINITY, distance)).fold(0.0, f64::max)
        };
        self.conditions.iter().enumerate().map(of_condition).sum()
    }

    /// Gives each candidate its standing, and returns their positions from the best.
    pub(super) fn rank(&self, candidates: &mut [Candidate], baseline: &Candidate) -> Vec<usize> {
        let fewest = candidates.iter().chain([baseline]).map(|it| it.unserved.high).fold(f64::INFINITY, f64::min);
        let may_lose = self.allows_losses();
        for candidate in candidates.iter_mut() {
            candidate.standing = match candidate {
                _ if candidate.unserved.low > fewest && !may_lose => Standing::LosesJobs,
                _ if candidate.shortfall > 0.0 || candidate.objective.is_none() => Standing::MissesCondition,
                _ => Standing::Feasible,
            };
        }
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by(|&a, &b| self.order(&candidates[a], &candidates[b]));
        order
    }

    fn order(&self, a: &Candidate, b: &Candidate) -> Ordering {
        let key = |it: &Candidate| {
            let signed =
                |value: Option<f64>, more: bool| value.map_or(f64::INFINITY, |value| if more { -value } else { value });
            let lost = if it.standing == Standing::LosesJobs { it.unserved.low } else { 0.0 };
            let value = signed(it.value, self.metric.better() == Better::Higher);
            [lost, it.shortfall, signed(it.objective, self.maximise), it.cost.unwrap_or(0.0), value]
        };
        let by_keys = || key(a).iter().zip(key(b)).map(|(a, b)| a.total_cmp(&b)).find(|order| order.is_ne());
        a.standing.cmp(&b.standing).then_with(|| by_keys().unwrap_or_else(|| safer_first(&a.settings, &b.settings)))
    }
}

impl Candidate {
    /// The number that it gives a key, without any unit.
    pub fn number(&self, key: &str) -> Option<f64> {
        number_of(&self.settings, key)
    }
}

impl Objective {
    fn parse(text: &str, space: &Space<'_>) -> Result<Self, InputError> {
        match space.key(text.trim()) {
            Some(key) => Ok(Self::Key(key.to_owned())),
            None if !text.trim().eq_ignore_ascii_case("cost") => {
                Measure::parse(text).map(Self::Metric).map_err(|error| InputError {
                    remedy: did_you_mean(text, space.keys().chain(["cost"]), &error.remedy),
                    ..error
                })
            }
            None if space.has_costs() => Ok(Self::Cost),
            None => Err(InputError::new("nothing has a cost", "add --price KEY=COST, or cost to a [[variant]]")),
        }
    }
}
