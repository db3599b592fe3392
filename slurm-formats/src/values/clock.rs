//! Dates and times of day, on the clock of a run.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sim_core::site::Calendar;
use sim_core::workload::Moment;
use sim_core::{DAY, HOUR, MINUTE, Seconds, SimTime};

use super::amount::out_of_range;
use super::{MAX_DURATION, invalid, is_any_of, split_digits, strip_prefix};
use crate::InputError;

/// Turns local dates into seconds of a run, and back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    /// Where second 0 lies.
    pub calendar: Calendar,
    /// The zone of dates that name none.
    pub zone: TimeZone,
}

impl Default for Clock {
    /// The clock of traces without dates: second 0 is 2024-01-01T00:00:00 in UTC.
    fn default() -> Self {
        Self { calendar: Calendar::default(), zone: TimeZone::UTC }
    }
}

impl Clock {
    /// A clock whose second 0 is the local midnight at or before this Unix time.
    pub fn from_midnight_before(unix_time: i64, zone: TimeZone) -> Result<Self, InputError> {
        let midnight = Timestamp::from_second(unix_time).and_then(|time| time.to_zoned(zone.clone()).start_of_day());
        let midnight = midnight.map_err(|_| out_of_range(&unix_time.to_string()))?;
        let calendar = Calendar { epoch: midnight.timestamp().as_second(), utc_offset: midnight.offset().seconds() };
        Ok(Self { calendar, zone })
    }

    /// The second of a Unix time.
    pub fn at_unix(&self, unix_time: i64) -> SimTime {
        SimTime(unix_time.saturating_sub(self.calendar.epoch))
    }

    /// The local date and time of a second, within the years -9999 to 9999.
    pub fn local(&self, time: SimTime) -> DateTime {
        let unix_time = self.calendar.epoch.saturating_add(time.0);
        let bound = if unix_time < 0 { Timestamp::MIN } else { Timestamp::MAX };
        self.zone.to_datetime(Timestamp::from_second(unix_time).unwrap_or(bound))
    }

    /// Prints a second as Slurm does: `2024-01-01T08:00:00`.
    pub fn text(&self, time: SimTime) -> String {
        self.local(time).strftime("%Y-%m-%dT%H:%M:%S").to_string()
    }

    /// Reads a moment as `--begin` and `StartTime` take it, typed at `now`.
    ///
    /// The forms are `now[+COUNT[UNIT]]`, `HH:MM[:SS] [AM|PM]`, `noon` and its kin, `today`, `tomorrow`,
    /// `YYYY-MM-DD[THH:MM[:SS]]`, `MM/DD[/YY][-HH:MM[:SS]]`, `MMDD[YY]` and `utsSECONDS`.
    pub fn moment(&self, text: &str, now: SimTime) -> Result<Moment, InputError> {
        let moment = match strip_prefix(text, "now") {
            Some(offset) => offset_from_now(offset).map(Moment::AfterSubmit),
            None => self.fixed(text, now).map(Moment::At),
        };
        let remedy = "write a date such as 2024-01-31T08:00, a time of day such as 16:00, or now+2hours";
        let moment = moment.ok_or_else(|| invalid(text, "a date or time", remedy))?;
        if moment.resolve(SimTime::ZERO).0.unsigned_abs() > MAX_DURATION.unsigned_abs() {
            return Err(out_of_range(text));
        }
        Ok(moment)
    }

    /// The second that [`Clock::moment`] reads.
    pub fn time(&self, text: &str, now: SimTime) -> Result<SimTime, InputError> {
        Ok(self.moment(text, now)?.resolve(now))
    }

    fn fixed(&self, text: &str, now: SimTime) -> Option<SimTime> {
        if let Some(unix_time) = strip_prefix(text, "uts") {
            return Some(self.at_unix(unix_time.parse().ok()?));
        }
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Some(self.at_unix(instant.as_second()));
        }
        let local = next_local(text, self.local(now))?;
        Some(self.at_unix(self.zone.to_timestamp(local).ok()?.as_second()))
    }
}

/// Reads what follows `now`, such as `+90minutes`.
fn offset_from_now(text: &str) -> Option<Seconds> {
    const UNITS: [(&str, Seconds); 5] =
        [("second", 1), ("minute", MINUTE), ("hour", HOUR), ("day", DAY), ("week", 7 * DAY)];
    let text = text.trim_start();
    if text.is_empty() {
        return Some(0);
    }
    let (digits, unit) = split_digits(text.strip_prefix(['+', '-'])?);
    let names_unit = |name: &str| strip_prefix(unit.trim(), name).is_some_and(|rest| is_any_of(rest, &["", "s"]));
    let unit = if unit.is_empty() { 1 } else { UNITS.iter().find(|(name, _)| names_unit(name))?.1 };
    let seconds = Seconds::from(digits.parse::<u32>().ok()?) * unit;
    Some(if text.starts_with('-') { -seconds } else { seconds })
}

/// A time of day without a date, like a date without a year, means the next one.
fn next_local(text: &str, now: DateTime) -> Option<DateTime> {
    if let Some(time) = time_of_day(text) {
        let today = now.date().to_datetime(time);
        return if today > now { Some(today) } else { today.checked_add(SignedDuration::from_hours(24)).ok() };
    }
    if let Some(date) = date(text, now.date()) {
        return Some(date.into());
    }
    const LONGEST_DATE: usize = 10;
    let mut separators = text.match_indices(['T', 't', '-', ' ']).take_while(|&(at, _)| at <= LONGEST_DATE);
    separators.find_map(|(at, _)| Some(date(&text[..at], now.date())?.to_datetime(time_of_day(&text[at + 1..])?)))
}

fn time_of_day(text: &str) -> Option<Time> {
    const NAMED: [(&str, i8); 5] = [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some(&(_, hour)) = NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        return Time::new(hour, 0, 0, 0).ok();
    }
    let text = text.replace(' ', "");
    ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"].iter().find_map(|format| Time::strptime(format, &text).ok())
}

fn date(text: &str, today: Date) -> Option<Date> {
    if text.eq_ignore_ascii_case("today") {
        return Some(today);
    }
    if text.eq_ignore_ascii_case("tomorrow") {
        return today.tomorrow().ok();
    }
    let parse = |format: &str, text: &str| Date::strptime(format, text).ok();
    let in_year = |format: &str, year: i16| parse(&format!("%Y {format}"), &format!("{year} {text}"));
    let without_year = |format: &&str| {
        in_year(format, today.year()).filter(|&date| date >= today).or_else(|| in_year(format, today.year() + 1))
    };
    let with_year = |format: &&str| parse(format, text);
    (["%m/%d", "%m.%d", "%m%d"].iter().find_map(without_year))
        .or_else(|| ["%Y-%m-%d", "%m/%d/%y", "%m.%d.%y", "%m%d%y"].iter().find_map(with_year))
}
