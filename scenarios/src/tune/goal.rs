//! What a search may change, and what it aims at.

use slurm_formats::InputError;
use slurm_formats::values::{self, quoted};

use crate::measure::Condition;
use crate::{Place, Setting};

/// What [`Study::tune`](crate::Study::tune) looks for, among these ranges and the scenario's grid and variants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Goal {
    /// Keys with their ranges.
    pub ranges: Vec<Range>,
    /// The objective; by default the lowest mean wait.
    pub aim: Option<Aim>,
    /// What a candidate must meet in every replicate.
    pub conditions: Vec<Condition>,
    /// Searched keys, each with the cost of one unit.
    pub prices: Vec<Setting>,
    /// The most candidates to try.
    pub trials: Option<usize>,
}

impl Goal {
    /// The options of `queuecast tune` that give it, but for what a scenario file says.
    pub(super) fn arguments(&self) -> Vec<String> {
        let typed = |flag, setting: &Setting| setting.place.is_nowhere().then(|| (flag, setting.to_string()));
        let mut options: Vec<_> = self.ranges.iter().filter_map(|range| typed("--range", &range.typed)).collect();
        options.extend(self.prices.iter().filter_map(|price| typed("--price", price)));
        let aim = self.aim.iter().filter(|aim| aim.place.is_nowhere());
        options.extend(aim.map(|aim| (if aim.maximise { "--maximise" } else { "--minimise" }, aim.what.clone())));
        options.extend(self.conditions.iter().map(|condition| ("--require", condition.to_string())));
        options.extend(self.trials.map(|trials| ("--trials", trials.to_string())));
        options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }
}

/// An objective as typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aim {
    /// A measure, a searched key, or `cost`.
    pub what: String,
    /// Whether more is better.
    pub maximise: bool,
    /// Where it was typed.
    pub place: Place,
}

/// Evenly spaced numbers for one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    /// The key, with the range as typed.
    pub typed: Setting,
    low: f64,
    step: f64,
    count: u64,
    decimals: usize,
    /// What follows each number, such as `G`.
    suffix: String,
}

impl Range {
    /// Reads the value as `LOW..HIGH` or `LOW..HIGH:STEP`.
    ///
    /// Without a step, it is a power of ten that gives 100 to 1,000 values, but no finer than the numbers typed.
    pub fn parse(typed: Setting) -> Result<Self, InputError> {
        Self::read(&typed).ok_or_else(|| {
            let remedy = "write LOW..HIGH or LOW..HIGH:STEP, rising and in one unit, such as 60000..250000:5000";
            typed.place.blame(InputError::new(format!("{} is no range", quoted(&typed.value)), remedy))
        })
    }

    fn read(typed: &Setting) -> Option<Self> {
        let (low, rest) = typed.value.split_once("..")?;
        let (high, step) = rest.split_once(':').map_or((rest, None), |(high, step)| (high, Some(step)));
        let suffix = high.trim().trim_start_matches(|sign: char| !sign.is_ascii_alphabetic());
        let texts = [low, high].into_iter().chain(step).map(|text| text.trim().strip_suffix(suffix));
        let texts: Vec<&str> = texts.collect::<Option<_>>()?;
        let numbers: Vec<f64> = texts.iter().map(|text| values::decimal(text).ok()).collect::<Option<_>>()?;
        let decimals = texts.iter().filter_map(|text| Some(text.split_once('.')?.1.len())).max().unwrap_or(0).min(9);
        let (low, width) = (numbers[0], numbers[1] - numbers[0]);
        let round_step = 10f64.powf((width / 100.0).log10().floor().max(-(decimals as f64)));
        let step = numbers.get(2).copied().unwrap_or(round_step);
        let steps = (width / step + 1e-9).floor();
        (width >= 0.0 && step > 0.0 && steps < 1e12).then(|| Self {
            typed: typed.clone(),
            low,
            step,
            count: steps as u64 + 1,
            decimals,
            suffix: suffix.into(),
        })
    }

    /// The number of values.
    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// One of its values, as a user would type it.
    pub(super) fn value(&self, index: u64) -> String {
        format!("{:.*}{}", self.decimals, self.low + self.step * index as f64, self.suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(text: &str) -> Option<String> {
        let range = Range::parse(Setting::new("key", text)).ok()?;
        Some([0, 1, range.count() - 1].map(|index| range.value(index)).join(" "))
    }

    #[test]
    fn steps_are_round_and_keep_the_unit() {
        assert_eq!(ends("60000..250000").unwrap(), "60000 61000 250000");
        assert_eq!(ends("4..16").unwrap(), "4 5 16");
        assert_eq!(ends("1.0..1.7").unwrap(), "1.0 1.1 1.7");
        assert_eq!(ends("8G..60G:8G").unwrap(), "8G 16G 56G");
    }

    #[test]
    fn nonsense_is_no_range() {
        for text in ["5", "9..1", "1..9:0", "1M..9G", "a..b", "0..1e300:1", "1..9:-1"] {
            assert_eq!(ends(text), None, "{text}");
        }
    }
}
