//! Lengths of time.

use sim_core::{DAY, HOUR, Limit, MINUTE, Seconds, YEAR};

use super::{amount::out_of_range, invalid, is_unlimited};
use crate::InputError;

/// The longest finite duration.
pub const MAX_DURATION: Seconds = 130 * YEAR;

/// Reads `minutes`, `minutes:seconds`, `hours:minutes:seconds`, `days-hours[:minutes[:seconds]]` or `UNLIMITED`.
///
/// The result is not rounded to minutes, and zero stays zero.
pub fn time_limit(text: &str) -> Result<Limit, InputError> {
    if is_unlimited(text) { Ok(Limit::UNLIMITED) } else { duration(text).map(Limit::of_seconds) }
}

/// Reads a finite duration in the forms of [`time_limit`].
pub fn duration(text: &str) -> Result<Seconds, InputError> {
    let malformed = || invalid(text, "a duration", "write minutes, hours:minutes:seconds or days-hours, such as 2-12");
    let (days, clock) = text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
    let units: &[Seconds] = match (days, clock.bytes().filter(|&byte| byte == b':').count()) {
        (Some(_), 0..=2) => &[DAY, HOUR, MINUTE, 1],
        (None, 0 | 1) => &[MINUTE, 1],
        (None, 2) => &[HOUR, MINUTE, 1],
        _ => return Err(malformed()),
    };
    let mut total: Seconds = 0;
    for (part, unit) in days.into_iter().chain(clock.split(':')).zip(units) {
        if part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        total += unit * Seconds::from(part.parse::<u32>().map_err(|_| out_of_range(text))?);
    }
    if total > MAX_DURATION { Err(out_of_range(text)) } else { Ok(total) }
}

/// Prints a duration as Slurm does: `01:30:00` or `2-00:00:00`.
pub fn duration_text(seconds: Seconds) -> String {
    let clock = format!("{:02}:{:02}:{:02}", seconds % DAY / HOUR, seconds % HOUR / MINUTE, seconds % MINUTE);
    if seconds < DAY { clock } else { format!("{}-{clock}", seconds / DAY) }
}

/// Prints a limit as Slurm does.
pub fn time_limit_text(limit: Limit) -> String {
    limit.seconds().map_or_else(|| "UNLIMITED".to_owned(), duration_text)
}
