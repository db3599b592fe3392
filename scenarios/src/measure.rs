//! Naming one number of a summary, and bounds on it.

use std::fmt;

use serde::{Deserialize, Serialize};
use sim_core::metrics::{Better, Figures, Grouping, HoursByCause, METRICS, Metric, Summary, Unit};
use sim_core::{DAY, HOUR, MINUTE};
use slurm_formats::InputError;
use slurm_formats::values::{self, did_you_mean, quoted, strip_prefix};

use crate::Depth;

const PENDING: &str = "pending_hours_by_reason";
const IDLE_GPUS: &str = "idle_gpu_hours_by_cause";
const IDLE_CORES: &str = "idle_core_hours_by_cause";

/// One number of a summary, such as `p95_wait_s`, `partition.gpu.p95_wait_s` or `idle_gpu_hours_by_cause.memory`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Measure {
    /// The jobs that it covers; `None` for all.
    pub group: Option<(Grouping, String)>,
    #[serde(skip)]
    name: &'static str,
    /// The cause or reason, where `name` is a table of hours.
    entry: Option<String>,
}

impl Default for Measure {
    /// The mean wait.
    fn default() -> Self {
        Self { group: None, name: "mean_wait_s", entry: None }
    }
}

impl Measure {
    /// Reads `[GROUPING.NAME.]METRIC`.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let text = text.trim();
        let is_table = |part: &str| [PENDING, IDLE_GPUS, IDLE_CORES].into_iter().find(|&table| table == part);
        let (head, last) = text.rsplit_once('.').unwrap_or(("", text));
        let (before, table) = head.rsplit_once('.').unwrap_or(("", head));
        let (scope, name, entry) = match (is_table(table), Metric::named(last)) {
            (Some(table), _) => (before, table, Some(last.to_owned())),
            (None, Some(metric)) => (head, metric.name, None),
            (None, None) => {
                let names = METRICS.iter().map(|metric| metric.name);
                let general = "name a number of summary.json, such as p95_wait_s or idle_gpu_hours_by_cause.memory";
                return Err(InputError::new(
                    format!("{} is no metric", quoted(last)),
                    did_you_mean(last, names, general),
                ));
            }
        };
        let group = Grouping::ALL.into_iter().find_map(|grouping| {
            Some((grouping, strip_prefix(scope, grouping.words())?.strip_prefix('.')?.to_owned()))
        });
        if group.is_none() && !scope.is_empty() {
            let remedy = "write partition.NAME, account.NAME, qos.NAME, user.NAME or size.NAME before the metric";
            return Err(InputError::new(format!("{} is no group of jobs", quoted(scope)), remedy));
        }
        Ok(Self { group, name, entry })
    }

    /// Its value, unless its group is absent or it is undefined there.
    pub fn of(&self, summary: &Summary) -> Option<f64> {
        let figures = self.figures(summary)?;
        let Some(entry) = &self.entry else { return self.metric()?.of(figures) };
        let hours: &HoursByCause = match self.name {
            PENDING => self.group.is_none().then_some(&summary.pending_hours_by_reason)?,
            IDLE_GPUS => figures.idle_gpu_hours_by_cause.as_ref()?,
            _ => figures.idle_core_hours_by_cause.as_ref()?,
        };
        // Every cause is always listed, but only those reasons that occurred.
        let listed = hours.iter().find(|(name, _)| name.eq_ignore_ascii_case(entry)).map(|(_, hours)| *hours);
        listed.or((self.name == PENDING).then_some(0.0))
    }

    /// The figures of the jobs that it covers.
    pub fn figures<'a>(&self, summary: &'a Summary) -> Option<&'a Figures> {
        summary.figures(self.group.as_ref().map(|(grouping, name)| (*grouping, name.as_str())))
    }

    /// An error if the summary has no such group, so that a misspelt name never passes for an empty one.
    pub(crate) fn check_group(&self, summary: &Summary) -> Result<(), InputError> {
        let (Some((grouping, name)), None) = (&self.group, self.figures(summary)) else { return Ok(()) };
        let names = summary.groups(*grouping).into_iter().map(|(name, _)| name);
        let remedy = did_you_mean(name, names, "`queuecast run --json` lists the groups");
        Err(InputError::new(format!("no job has the {} {}", grouping.words(), quoted(name)), remedy))
    }

    /// What it is measured in.
    pub fn unit(&self) -> Unit {
        self.metric().map_or(Unit::Number, |metric| metric.unit)
    }

    /// Which way it improves.
    pub fn better(&self) -> Better {
        self.metric().map_or(Better::Lower, |metric| metric.better)
    }

    /// A few words for a sentence or an axis.
    pub fn label(&self) -> String {
        let what = match &self.entry {
            Some(entry) => format!("{} {entry}", self.name.replace('_', " ")),
            None => self.metric().map_or(self.name, |metric| metric.label).to_owned(),
        };
        match &self.group {
            Some((grouping, name)) => format!("{what} in {} {name}", grouping.words()),
            None => what,
        }
    }

    /// How much a run must measure to know it.
    pub(crate) fn depth(&self) -> Depth {
        match self.name {
            IDLE_GPUS | IDLE_CORES => Depth::Causes,
            _ if self.group.is_some() => Depth::Groups,
            _ => Depth::Totals,
        }
    }

    /// The scalar that it reads, unless it is an entry of a table of hours.
    pub(crate) fn metric(&self) -> Option<&'static Metric> {
        Metric::named(self.name)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((grouping, name)) = &self.group {
            write!(formatter, "{}.{name}.", grouping.words())?;
        }
        formatter.write_str(self.name)?;
        self.entry.iter().try_for_each(|entry| write!(formatter, ".{entry}"))
    }
}

impl From<Measure> for String {
    fn from(measure: Measure) -> Self {
        measure.to_string()
    }
}

impl TryFrom<String> for Measure {
    type Error = InputError;

    fn try_from(text: String) -> Result<Self, InputError> {
        Self::parse(&text)
    }
}

/// How a value must compare with a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Relation {
    Below,
    AtMost,
    Above,
    AtLeast,
    Equals,
}

impl Relation {
    /// Each with its key in `[[expect]]`.
    pub(crate) const KEYS: [(&str, Self); 5] = [
        ("below", Self::Below),
        ("at_most", Self::AtMost),
        ("above", Self::Above),
        ("at_least", Self::AtLeast),
        ("equals", Self::Equals),
    ];

    /// Each with its sign; a sign comes before any that it begins with.
    const SIGNS: [(&str, Self); 6] = [
        ("<=", Self::AtMost),
        ("<", Self::Below),
        (">=", Self::AtLeast),
        (">", Self::Above),
        ("==", Self::Equals),
        ("=", Self::Equals),
    ];

    /// In a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::Below => "below",
            Self::AtMost => "at most",
            Self::Above => "above",
            Self::AtLeast => "at least",
            Self::Equals => "exactly",
        }
    }
}

/// A limit on a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// Which side of the limit is allowed.
    pub relation: Relation,
    /// The limit.
    pub limit: f64,
}

impl Bound {
    /// Whether the value is within it. An undefined value is within nothing.
    pub fn admits(self, value: Option<f64>) -> bool {
        value.is_some_and(|value| match self.relation {
            Relation::Below => value < self.limit,
            Relation::AtMost => value <= self.limit,
            Relation::Above => value > self.limit,
            Relation::AtLeast => value >= self.limit,
            Relation::Equals => value == self.limit,
        })
    }
}

/// A bound on a measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// What is bounded.
    pub metric: Measure,
    /// The bound.
    #[serde(flatten)]
    pub bound: Bound,
}

impl Condition {
    /// Reads such as `partition.gpu.p95_wait_s < 2h`.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let split = Relation::SIGNS.into_iter().find_map(|(sign, relation)| Some((text.split_once(sign)?, relation)));
        let ((metric, limit), relation) = split.ok_or_else(|| {
            InputError::new(format!("{} is no condition", quoted(text)), "write such as 'partition.gpu.p95_wait_s<2h'")
        })?;
        Ok(Self { metric: Measure::parse(metric)?, bound: Bound { relation, limit: amount(limit)? } })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signs = Relation::SIGNS.iter().filter(|(_, relation)| *relation == self.bound.relation);
        write!(
            formatter,
            "{}{}{}",
            self.metric,
            signs.map(|(sign, _)| *sign).next().unwrap_or_default(),
            self.bound.limit
        )
    }
}

/// Reads a number, a share such as `80%`, or seconds written as `90s`, `30min`, `2h`, `1.5d` or `1-12:00:00`.
pub(crate) fn amount(text: &str) -> Result<f64, InputError> {
    let text = text.trim();
    if text.contains(':') {
        return values::duration(text).map(|seconds| seconds as f64);
    }
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || letter == '%');
    let scale = match text[number.len()..].to_ascii_lowercase().as_str() {
        "" | "s" | "sec" | "second" | "seconds" => Some((1, 1.0)),
        "m" | "min" | "minute" | "minutes" => Some((MINUTE, 1.0)),
        "h" | "hour" | "hours" => Some((HOUR, 1.0)),
        "d" | "day" | "days" => Some((DAY, 1.0)),
        "%" => Some((1, 100.0)),
        _ => None,
    };
    let value =
        values::decimal(number.trim()).ok().zip(scale).map(|(number, (times, over))| number * times as f64 / over);
    value.ok_or_else(|| InputError::new(format!("{} is no amount", quoted(text)), "write such as 7200, 2h or 80%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measure_prints_as_it_is_read() {
        for text in ["rejected", "account.a.b.p95_wait_s", "partition.gpu.idle_gpu_hours_by_cause.memory"] {
            assert_eq!(Measure::parse(text).unwrap().to_string(), text);
        }
        assert!(Measure::parse("gpu.p95_wait_s").unwrap_err().remedy.contains("partition.NAME"));
    }

    #[test]
    fn limits_take_units() {
        for (text, limit) in [("<2h", 7200.0), (" <= 1.5 days", 129_600.0), (">80%", 0.8), ("=01:30:00", 5400.0)] {
            assert_eq!(Condition::parse(&format!("max_wait_s{text}")).unwrap().bound.limit, limit);
        }
    }

    #[test]
    fn an_undefined_value_meets_no_bound() {
        assert!(!Condition::parse("mean_wait_s<1h").unwrap().bound.admits(None));
    }
}
