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
    let (mut parts, mut count, mut has_days) = ([0; 4], 0, false);
    let mut part: Option<Seconds> = None;
    for byte in text.bytes().chain([b':']) {
        if byte.is_ascii_digit() {
            part = Some((10 * part.unwrap_or(0) + Seconds::from(byte - b'0')).min(MAX_DURATION + 1));
        } else if byte == b':' || (byte == b'-' && count == 0) {
            *parts.get_mut(count).ok_or_else(malformed)? = part.take().ok_or_else(malformed)?;
            has_days |= byte == b'-';
            count += 1;
        } else {
            return Err(malformed());
        }
    }
    let units: &[Seconds] = match (has_days, count) {
        (true, _) => &[DAY, HOUR, MINUTE, 1],
        (false, 1 | 2) => &[MINUTE, 1],
        (false, 3) => &[HOUR, MINUTE, 1],
        _ => return Err(malformed()),
    };
    let total = parts.iter().zip(units).map(|(part, unit)| part * unit).sum();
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
