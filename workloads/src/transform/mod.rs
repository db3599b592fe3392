//! Other workloads derived from a trace.

mod filter;
mod scale;
mod select;
mod shake;
mod window;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sim_core::SimTime;
use slurm_formats::InputError;
use slurm_formats::values::{self, Clock, did_you_mean, quoted};

pub use shake::shake;
pub(crate) use window::cut;

use crate::{Trace, limits};

/// Changes to a trace, applied in the order of the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transforms {
    /// When the run opens. Jobs that history shows running or waiting then are carried in.
    pub from: Option<When>,
    /// Jobs submitted from then on are left out.
    pub to: Option<When>,
    /// Keeps the jobs that meet every condition, such as `partition=gpu user!=ada,bob runtime>60`.
    pub filter: Option<String>,
    /// Jobs arrive this many times as fast.
    pub load: Option<f64>,
    /// Moves each time limit this share of the way to the true run time: 0 is as typed and 1 is exact.
    pub limit_accuracy: Option<f64>,
}

/// A moment of a trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum When {
    /// Seconds on the trace's clock.
    Second(i64),
    /// A local date such as `2024-03-01` or `2024-03-01T08:00`.
    Date(String),
}

impl When {
    fn on(&self, clock: &Clock) -> Result<SimTime, InputError> {
        match self {
            Self::Second(second) => limits::check_seconds("the window's edge", *second).map(SimTime),
            Self::Date(text) => {
                text.parse().map_or_else(|_| clock.time(text, SimTime::ZERO), |at| Self::Second(at).on(clock))
            }
        }
    }
}

impl Transforms {
    /// The keys that [`Transforms::set`] takes.
    pub const KEYS: [&str; 5] = ["from", "to", "filter", "load", "limit_accuracy"];

    /// Sets the field that `workload.KEY` names, or with the value `unset` clears it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), InputError> {
        let value = Some(value).filter(|value| !value.eq_ignore_ascii_case("unset"));
        let when = || value.map(|value| When::Date(value.to_owned()));
        match key.to_ascii_lowercase().as_str() {
            "from" => self.from = when(),
            "to" => self.to = when(),
            "filter" => self.filter = value.map(str::to_owned),
            "load" => self.load = value.map(values::decimal).transpose()?,
            "limit_accuracy" => self.limit_accuracy = value.map(values::decimal).transpose()?,
            _ => {
                let remedy = did_you_mean(key, Self::KEYS, &format!("write one of {}", Self::KEYS.join(", ")));
                return Err(InputError::new(format!("a workload has no setting {}", quoted(key)), remedy));
            }
        }
        Ok(())
    }

    /// The changed trace, which is the same one if nothing is set.
    pub fn apply<'a>(&self, trace: &'a Trace) -> Result<Cow<'a, Trace>, InputError> {
        let edge = |when: &Option<When>| when.as_ref().map(|when| when.on(&trace.clock)).transpose();
        let (from, to) = (edge(&self.from)?, edge(&self.to)?);
        let mut changed = Cow::Borrowed(trace);
        if from.or(to).is_some() {
            changed = Cow::Owned(window::apply(trace, from, to)?);
        }
        if let Some(conditions) = &self.filter {
            changed = Cow::Owned(filter::apply(&changed, conditions)?);
        }
        if let Some(load) = self.load.filter(|&load| load != 1.0) {
            scale::arrivals(changed.to_mut(), load)?;
        }
        if let Some(accuracy) = self.limit_accuracy.filter(|&accuracy| accuracy != 0.0) {
            scale::time_limits(&mut changed.to_mut().workload, accuracy)?;
        }
        Ok(changed)
    }
}
