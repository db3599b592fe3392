//! The weekly rhythm of submissions.

use sim_core::{DAY, HOUR, SimTime};

use super::Generator;

const HOURS_A_WEEK: usize = 7 * 24;
const BUSIEST_HOUR: f64 = 14.0;

/// Maps evenly spread shares of the submissions onto a span that starts on a Monday at midnight.
pub struct Rhythm {
    /// The activity from the start of the week until each full hour.
    until_hour: Vec<f64>,
    /// The activity of the whole span.
    total: f64,
}

impl Rhythm {
    pub fn new(settings: &Generator, span: f64) -> Self {
        let mut until_hour = vec![0.0];
        for hour in 0..HOURS_A_WEEK {
            // A triangle wave needs no trigonometry, whose last digits differ between machines.
            let from_peak = ((hour as f64 + 0.5 - BUSIEST_HOUR + 12.0).rem_euclid(24.0) - 12.0).abs();
            let of_day = if hour >= 5 * 24 { settings.weekend } else { 1.0 };
            until_hour.push(until_hour[hour] + of_day * (1.0 + settings.daily_cycle * (1.0 - from_peak / 6.0)));
        }
        let hours = span / HOUR as f64;
        let (weeks, hour) = (hours as usize / HOURS_A_WEEK, hours as usize % HOURS_A_WEEK);
        let in_last_hour = (until_hour[hour + 1] - until_hour[hour]) * hours.fract();
        Self { total: weeks as f64 * until_hour[HOURS_A_WEEK] + until_hour[hour] + in_last_hour, until_hour }
    }

    /// The moment by which this share of the submissions has come.
    pub fn moment(&self, share: f64) -> SimTime {
        let (activity, weekly) = (share * self.total, self.until_hour[HOURS_A_WEEK]);
        let (weeks, in_week) = (activity.div_euclid(weekly), activity.rem_euclid(weekly));
        let hour = self.until_hour.partition_point(|&until| until <= in_week) - 1;
        let part = (in_week - self.until_hour[hour]) / (self.until_hour[hour + 1] - self.until_hour[hour]);
        SimTime(weeks as i64 * 7 * DAY + ((hour as f64 + part) * HOUR as f64) as i64)
    }
}
