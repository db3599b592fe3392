//! Regression gates: what must hold of a run, and whether it does.

mod request;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sim_core::metrics::{Summary, Unit};
use slurm_formats::values::quoted;
use slurm_formats::{InputError, text};

pub use request::{Mismatch, Request, RequestCheck};

use crate::measure::{Bound, Measure, Relation, amount};
use crate::{Case, Depth, Place, Scenario, unserved};

/// One `[[expect]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// What must hold.
    pub claim: Claim,
    /// Where it was typed.
    pub place: Place,
}

/// What must hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    /// A number of the summary lies within bounds.
    Metric {
        /// The number.
        measure: Measure,
        /// Fixed bounds.
        bounds: Vec<Bound>,
        /// Bounds that follow from a saved result.
        drift: Option<Drift>,
    },
    /// A request gets what it should on the empty cluster.
    Request(Request),
}

/// How far a number may move from that of a saved result. With neither slack it may not move at all.
#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    /// A `summary.json`, or its folder.
    pub baseline: PathBuf,
    /// How far it may rise.
    pub may_rise: Option<Slack>,
    /// How far it may fall.
    pub may_fall: Option<Slack>,
}

/// A permitted difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slack {
    /// In the metric's own unit.
    Amount(f64),
    /// As a share of the baseline's value.
    Share(f64),
}

impl Slack {
    pub(crate) fn parse(text: &str) -> Result<Self, InputError> {
        let size = amount(text)?;
        Ok(if text.trim_end().ends_with('%') { Self::Share(size) } else { Self::Amount(size) })
    }

    fn from(self, baseline: f64) -> f64 {
        match self {
            Self::Amount(amount) => amount,
            Self::Share(share) => share * baseline.abs(),
        }
    }
}

/// An expectation set beside what happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// Whether it holds.
    pub passed: bool,
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
}

/// What a check found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Finding {
    Metric(MetricCheck),
    Request(RequestCheck),
}

/// A number beside its bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricCheck {
    /// Which number.
    pub metric: Measure,
    /// Its value.
    pub value: Option<f64>,
    /// Its bounds, with those that follow from a baseline.
    pub bounds: Vec<Bound>,
    /// Its value in the saved result.
    pub baseline: Option<f64>,
    /// Jobs that were refused or left pending.
    pub unserved: u64,
    /// How many more those are than in the saved result. Any at all fail a gate on a time, which they flatter.
    pub newly_unserved: u64,
}

impl Expectation {
    /// The saved result that it reads.
    pub(crate) fn baseline(&self) -> Option<PathBuf> {
        match &self.claim {
            Claim::Metric { drift: Some(drift), .. } => Some(drift.file()),
            Claim::Metric { .. } | Claim::Request(_) => None,
        }
    }

    fn check(&self, case: &Case<'_>, summary: &Summary) -> Result<Check, InputError> {
        match &self.claim {
            Claim::Request(request) => {
                let found = request.check(case)?;
                Ok(Check { passed: found.holds(), finding: Finding::Request(found) })
            }
            Claim::Metric { measure, bounds, drift } => {
                measure.check_group(summary)?;
                let (metric, value, unserved) = (measure.clone(), measure.of(summary), unserved(&summary.totals));
                let bounds = bounds.clone();
                let mut found = MetricCheck { metric, value, bounds, baseline: None, unserved, newly_unserved: 0 };
                drift.iter().try_for_each(|drift| drift.add_to(&mut found))?;
                let is_flattered = found.newly_unserved > 0 && measure.unit() == Unit::Seconds;
                let passed = !is_flattered && found.bounds.iter().all(|bound| bound.admits(value));
                Ok(Check { passed, finding: Finding::Metric(found) })
            }
        }
    }
}

impl Drift {
    fn file(&self) -> PathBuf {
        if self.baseline.is_dir() { self.baseline.join("summary.json") } else { self.baseline.clone() }
    }

    fn add_to(&self, check: &mut MetricCheck) -> Result<(), InputError> {
        let file = self.file();
        let saved = read_summary(&file)?;
        let value = check.metric.of(&saved).ok_or_else(|| {
            InputError::new(format!("the baseline has no {}", quoted(&check.metric.to_string())), SAVE).in_file(&file)
        })?;
        let ceiling = self.may_rise.map(|slack| Bound { relation: Relation::AtMost, limit: value + slack.from(value) });
        let floor = self.may_fall.map(|slack| Bound { relation: Relation::AtLeast, limit: value - slack.from(value) });
        let exact = ceiling.or(floor).is_none().then_some(Bound { relation: Relation::Equals, limit: value });
        check.bounds.extend([ceiling, floor, exact].into_iter().flatten());
        check.baseline = Some(value);
        check.newly_unserved = check.unserved.saturating_sub(unserved(&saved.totals));
        Ok(())
    }
}

const SAVE: &str = "save one with `queuecast run --conf FILE --jobs FILE --json`, without --brief";

fn read_summary(file: &Path) -> Result<Summary, InputError> {
    let text =
        text::read(file).map_err(|error| InputError { remedy: format!("check the path, or {SAVE}"), ..error })?;
    let summary: Summary = serde_json::from_str(&text)
        .map_err(|error| InputError::new(format!("this is no summary: {error}"), SAVE).at(file, error.line() as u64))?;
    // Every key of a summary has a default, so any JSON object would pass for one of no jobs.
    if summary.totals.jobs == 0 {
        return Err(InputError::new("this is no summary of a run with jobs", SAVE).in_file(file));
    }
    Ok(summary)
}

impl Scenario {
    /// How much a run must measure for the expectations to be checked.
    pub fn depth_of_expectations(&self) -> Depth {
        let depths = self.expectations.iter().filter_map(|expectation| match &expectation.claim {
            Claim::Metric { measure, .. } => Some(measure.depth()),
            Claim::Request(_) => None,
        });
        depths.max().unwrap_or(Depth::Totals)
    }

    /// Checks each expectation against a case and its summary.
    pub fn check(&self, case: &Case<'_>, summary: &Summary) -> Result<Vec<Check>, InputError> {
        let check = |expected: &Expectation| expected.check(case, summary).map_err(|error| expected.place.blame(error));
        self.expectations.iter().map(check).collect()
    }
}
