//! Numbers as people read them.

use std::borrow::Cow;

use sim_core::metrics::Unit;

/// Stands for a value that is undefined.
pub const NONE: &str = "-";

/// A number with thousands separators, and as many decimals as three significant digits need.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 99.95 || size.fract() == 0.0 => 0,
        size if size >= 9.995 => 1,
        size if size >= 0.1 => 2,
        _ => 3,
    };
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}{fraction}", if value < 0.0 { "-" } else { "" }, groups.join(","))
}

/// A count with thousands separators.
pub fn count(value: u64) -> String {
    number(value as f64)
}

/// A count with its noun: `1 job`, `2,500 jobs`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// A length of time in one unit: `45 s`, `14.1 min`, `2.50 h`, `3.20 d`.
pub fn duration(seconds: f64) -> String {
    match seconds.abs() {
        size if size < 119.5 => format!("{} s", number(if size < 10.0 { seconds } else { seconds.round() })),
        size if size < 3597.0 => format!("{} min", number(seconds / 60.0)),
        size if size < 172_800.0 => format!("{} h", number(seconds / 3600.0)),
        _ => format!("{} d", number(seconds / 86_400.0)),
    }
}

/// A share of 1 as a percentage.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A value of a metric, or [`NONE`].
pub fn value(unit: Unit, value: Option<f64>) -> String {
    value.map_or(
        NONE.to_owned(),
        match unit {
            Unit::Seconds => duration,
            Unit::Fraction => percent,
            Unit::Count | Unit::Number => number,
        },
    )
}

/// A band of a metric, or [`NONE`].
pub fn band(unit: Unit, band: Option<scenarios::Band>) -> String {
    band.map_or(NONE.into(), |band| format!("{} to {}", value(unit, Some(band.low)), value(unit, Some(band.high))))
}

/// A difference in a metric, with its sign.
pub fn difference(unit: Unit, difference: f64) -> String {
    let sign = if difference > 0.0 { "+" } else { "" };
    match unit {
        Unit::Fraction => format!("{sign}{:.1} points", difference * 100.0),
        _ => format!("{sign}{}", value(unit, Some(difference))),
    }
}

/// A label for the middle of a sentence: `Mean wait` becomes `mean wait`, and `GPU use` stays.
pub fn uncapitalised(label: &str) -> String {
    let mut letters = label.chars();
    match (letters.next(), letters.next()) {
        (Some(first), Some(second)) if second.is_lowercase() => {
            first.to_lowercase().chain(label.chars().skip(1)).collect()
        }
        _ => label.to_owned(),
    }
}

/// A user's text without the control characters that a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) { text.replace(char::is_control, "\u{fffd}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_group_thousands() {
        let printed = [0.0, 0.004, 1.234, 12.34, 99.96, -1_234_567.8].map(number);
        assert_eq!(printed, ["0", "0.004", "1.23", "12.3", "100", "-1,234,568"]);
    }

    #[test]
    fn durations_take_the_unit_that_suits_them() {
        assert_eq!([45.2, 848.0, -9000.0, 259_200.0].map(duration), ["45 s", "14.1 min", "-2.50 h", "3 d"]);
    }
}
