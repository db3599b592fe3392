//! Timestamps as sacct prints them, in local time.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use rustc_hash::FxHashMap;
use sim_core::{HOUR, MINUTE, Seconds};
use slurm_formats::InputError;
use slurm_formats::values::{is_any_of, quoted};

use crate::table::whole_number;

/// The Unix times that a timestamp can mean. They differ in the hour that daylight saving repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant {
    pub earlier: i64,
    pub later: i64,
}

impl Instant {
    fn exactly(time: i64) -> Self {
        Self { earlier: time, later: time }
    }

    /// The first meaning that is not before `bound`, or else the last.
    pub fn from(self, bound: i64) -> i64 {
        if self.earlier >= bound { self.earlier } else { self.later }
    }
}

/// Spellings that cannot be mistaken for one another.
const DATES: [&str; 7] = ["%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const TIMES: [&str; 4] = [" %H:%M:%S", "T%H:%M:%S", " %H:%M", " %I:%M:%S %p"];
/// Slurm's marks for an unset and an infinite number show through in JSON.
const NO_TIME: [&str; 9] = ["", "Unknown", "None", "0", "4294967294", "4294967295", "NA", "N/A", "NaT"];
/// Slurm was first released in 2002. Smaller numbers are more likely a spreadsheet's count of days.
const PLAUSIBLE: std::ops::Range<i64> = 100_000_000..4_000_000_000;

pub struct Dates {
    pub zone: TimeZone,
    /// The Unix time of each day's midnight, unless the clocks change that day.
    midnights: FxHashMap<[u8; 10], Option<i64>>,
    last_day: ([u8; 10], Option<i64>),
}

impl Dates {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, midnights: FxHashMap::default(), last_day: Default::default() }
    }

    /// Reads a timestamp, unless the cell says that there is none.
    #[inline]
    pub fn read(&mut self, cell: &str) -> Result<Option<Instant>, InputError> {
        match self.standard(cell).filter(|time| PLAUSIBLE.contains(time)) {
            Some(time) => Ok(Some(Instant::exactly(time))),
            None if is_any_of(cell, &NO_TIME) => Ok(None),
            None => self
                .unusual(cell)
                .filter(|it| PLAUSIBLE.contains(&it.earlier))
                .map(Some)
                .ok_or_else(|| not_a_date(cell)),
        }
    }

    /// `2024-01-31T08:00:00` on a day of 24 hours.
    #[inline]
    fn standard(&mut self, cell: &str) -> Option<i64> {
        let (day, &[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2]) = cell.as_bytes().split_first_chunk()? else {
            return None;
        };
        let part = |tens: u8, units: u8, bound: Seconds| {
            let value = Seconds::from(char::from(tens).to_digit(10)? * 10 + char::from(units).to_digit(10)?);
            (value < bound).then_some(value)
        };
        let since_midnight = part(h1, h2, 24)? * HOUR + part(m1, m2, 60)? * MINUTE + part(s1, s2, 60)?;
        if self.last_day.0 != *day {
            self.last_day = (*day, self.midnight(day));
        }
        Some(self.last_day.1? + since_midnight)
    }

    fn midnight(&mut self, day: &[u8; 10]) -> Option<i64> {
        *self.midnights.entry(*day).or_insert_with(|| {
            let date: Date = str::from_utf8(day).ok()?.parse().ok()?;
            let [first, last] =
                [Time::MIN, Time::MAX].map(|time| self.zone.to_ambiguous_timestamp(date.to_datetime(time)));
            (first.offset() == last.offset()).then(|| first.unambiguous().ok())?.map(Timestamp::as_second)
        })
    }

    fn unusual(&self, cell: &str) -> Option<Instant> {
        if let Some(time) = whole_number(cell).or_else(|| cell.parse().ok().map(Timestamp::as_second)) {
            return Some(Instant::exactly(time));
        }
        let mut spellings = DATES.iter().flat_map(|date| TIMES.iter().map(move |time| format!("{date}{time}")));
        let standard = cell.parse().ok().filter(|_| cell.contains(':'));
        let local: DateTime =
            standard.or_else(|| spellings.find_map(|format| DateTime::strptime(format, cell).ok()))?;
        let time = self.zone.to_ambiguous_timestamp(local);
        let earlier = time.compatible().ok()?.as_second();
        let is_repeated = matches!(time.offset(), AmbiguousOffset::Fold { .. });
        Some(Instant { earlier, later: if is_repeated { time.later().ok()?.as_second() } else { earlier } })
    }
}

fn not_a_date(cell: &str) -> InputError {
    let problem = if cell.matches('/').count() == 2 {
        format!("the date {} could have the day or the month first", quoted(cell))
    } else {
        format!("{} is not a date with a time of day", quoted(cell))
    };
    InputError::new(problem, "export with SLURM_TIME_FORMAT=standard, which gives 2024-01-31T08:00:00")
}
