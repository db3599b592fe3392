//! An axis: where values lie along it, and its ticks.

use jiff::ToSpan;
use jiff::civil::Date;
use sim_core::metrics::Unit;
use sim_core::{DAY, HOUR, MINUTE};

use crate::words;

/// An axis has at most so many gaps between ticks, which a phone has room for.
const MOST_GAPS: f64 = 5.0;
/// Waits well above so many seconds lie on a logarithmic scale.
const SHORT_WAIT: f64 = 20.0;

/// One axis of a plot.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    pub(super) ticks: Vec<(f64, String)>,
    pub(super) label: String,
}

impl Scale {
    /// From zero to a round value at or above all of these.
    pub fn from_zero(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        Self::covering(unit, values.into_iter().chain([0.0]))
    }

    /// Between round values that enclose all of these.
    pub fn covering(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let band = scenarios::Band::of(values).unwrap_or(scenarios::Band { low: 0.0, high: 0.0 });
        let width = if band.high > band.low { band.high - band.low } else { 1.0 };
        let step = match unit {
            Unit::Seconds => round_time(width / MOST_GAPS),
            Unit::Count => round_number(width / MOST_GAPS).max(1.0),
            Unit::Fraction | Unit::Number => round_number(width / MOST_GAPS),
        };
        let (first, last) = ((band.low / step).floor() as i64, ((band.low + width) / step - 1e-9).ceil() as i64);
        let text = |value: f64| match unit {
            Unit::Seconds => in_unit_of(step, value),
            Unit::Fraction => format!("{}%", words::number((value * 1e4).round() / 100.0)),
            Unit::Count | Unit::Number => words::number(value),
        };
        let ticks = (first..=last).map(|index| index as f64 * step).map(|value| (value, text(value))).collect();
        Self { low: first as f64 * step, high: last as f64 * step, is_logarithmic: false, ticks, label: String::new() }
    }

    /// Seconds of a run. With the date of second 0, such as `2024-03-01`, ticks at midnight show dates.
    pub fn time(start_s: f64, end_s: f64, first_day: Option<&str>) -> Self {
        let (low, high) = (start_s, end_s.max(start_s + 1.0));
        let step = round_time((high - low) / (MOST_GAPS + 1.0));
        let first_day: Option<Date> = first_day.and_then(|day| day.parse().ok());
        let text = |second: f64| {
            let moment = first_day.and_then(|day| day.at(0, 0, 0, 0).checked_add((second as i64).seconds()).ok());
            let format = if second % DAY as f64 == 0.0 { "%-d %b" } else { "%H:%M" };
            moment.map_or_else(|| in_unit_of(step, second), |moment| moment.strftime(format).to_string())
        };
        let ticks = ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|index| index as f64 * step);
        Self {
            low,
            high,
            is_logarithmic: false,
            ticks: ticks.map(|second| (second, text(second))).collect(),
            label: String::new(),
        }
    }

    /// Waits from none to `longest` seconds, logarithmically.
    pub fn waits(longest: f64) -> Self {
        let ticks = [
            (0, "0"),
            (MINUTE, "1 min"),
            (10 * MINUTE, "10 min"),
            (HOUR, "1 h"),
            (6 * HOUR, "6 h"),
            (DAY, "1 d"),
            (7 * DAY, "7 d"),
        ];
        let high = longest.max(MINUTE as f64);
        let ticks =
            ticks.into_iter().map(|(wait, text)| (wait as f64, text.to_owned())).filter(|(wait, _)| *wait <= high);
        Self { low: 0.0, high, is_logarithmic: true, ticks: ticks.collect(), label: String::new() }
    }

    /// With words that say what it shows.
    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        Self { label: label.to_owned(), ..self }
    }

    /// Where a value lies, from 0 to 100.
    pub(super) fn percent(&self, value: f64) -> f64 {
        let place = |value: f64| if self.is_logarithmic { (value / SHORT_WAIT).ln_1p() } else { value };
        100.0 * (place(value) - place(self.low)) / (place(self.high) - place(self.low))
    }
}

/// The least of 1, 2 or 5 times a power of ten that reaches `least`.
fn round_number(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn round_time(least: f64) -> f64 {
    let minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440].map(|minutes| minutes * MINUTE);
    let steps = [1, 2, 5, 10, 30].into_iter().chain(minutes).map(|seconds| seconds as f64);
    steps.into_iter().find(|&step| step >= least).unwrap_or_else(|| round_number(least / DAY as f64) * DAY as f64)
}

/// Seconds in the largest unit that the step is a multiple of, so that all ticks have the same.
fn in_unit_of(step: f64, seconds: f64) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "min")].map(|(length, name)| (length as f64, name));
    let (length, name) = units.into_iter().find(|&(length, _)| step >= length).unwrap_or((1.0, "s"));
    format!("{} {name}", words::number(seconds / length))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(scale: &Scale) -> String {
        scale.ticks.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(ticks(&Scale::from_zero(Unit::Seconds, [848.0])), "0 min, 5 min, 10 min, 15 min");
        assert_eq!(ticks(&Scale::from_zero(Unit::Fraction, [1.0])), "0%, 20%, 40%, 60%, 80%, 100%");
        assert_eq!(ticks(&Scale::from_zero(Unit::Count, [])), "0, 1");
    }

    #[test]
    fn a_dated_trace_shows_dates() {
        assert_eq!(ticks(&Scale::time(3600.0, 180_000.0, Some("2024-02-28"))), "12:00, 29 Feb, 12:00, 1 Mar");
    }
}
