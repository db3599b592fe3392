//! The local midnights at which usage is reset.

use crate::site::{Calendar, UsageReset};
use crate::{DAY, SimTime};

/// Days since a Sunday for a day counted from 1970-01-01, a Thursday.
pub(in crate::slurm) fn weekday(day: i64) -> i64 {
    (day + 4).rem_euclid(7)
}

pub(in crate::slurm) fn local_day(calendar: Calendar, time: SimTime) -> i64 {
    (calendar.epoch + i64::from(calendar.utc_offset) + time.0).div_euclid(DAY)
}

/// The month, from 0, if the day is the first of one.
fn month_beginning(day: i64) -> Option<usize> {
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let mut left = day;
    for year in 1970.. {
        let lengths = [31, 28 + i64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        for (month, length) in lengths.into_iter().enumerate() {
            if left < length {
                return (left == 0).then_some(month);
            }
            left -= length;
        }
    }
    None
}

pub(super) fn next_reset(period: UsageReset, calendar: Calendar, after: SimTime) -> SimTime {
    let every_months = |day, months| month_beginning(day).is_some_and(|month| month % months == 0);
    let resets = |&day: &i64| match period {
        UsageReset::Now => false,
        UsageReset::Daily => true,
        UsageReset::Weekly => weekday(day) == 0,
        UsageReset::Monthly => every_months(day, 1),
        UsageReset::Quarterly => every_months(day, 3),
        UsageReset::Yearly => every_months(day, 12),
    };
    let today = local_day(calendar, after);
    let midnight = |day| SimTime(day * DAY - calendar.epoch - i64::from(calendar.utc_offset));
    (today + 1..=today + 366).find(resets).map_or(SimTime::NEVER, midnight)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resets_fall_on_the_first_midnight_of_each_period() {
        let days = |period, after| next_reset(period, Calendar::default(), SimTime(after * DAY + 5)).0 / DAY;
        assert_eq!(days(UsageReset::Daily, 0), 1);
        assert_eq!(days(UsageReset::Weekly, 0), 6);
        assert_eq!(days(UsageReset::Monthly, 31), 60);
        assert_eq!(days(UsageReset::Quarterly, 0), 91);
        assert_eq!(days(UsageReset::Yearly, 0), 366);
    }
}
