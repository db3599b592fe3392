//! The `Flags` of a reservation.

use sim_core::MINUTE;
use sim_core::site::{Repeat, ReservationFlags};

use crate::InputError;
use crate::setup::{abbreviates, meaning};
use crate::values::{self, items};

/// Reads flags in turn; a minus sign before one clears it.
pub(super) fn flags(list: &str) -> Result<ReservationFlags, InputError> {
    type Set = fn(&mut ReservationFlags, bool);
    const FLAGS: [(&str, usize, Set); 25] = [
        ("ANY_NODES", 2, |flags, on| flags.any_nodes = on),
        ("LICENSE_ONLY", 1, |flags, on| flags.any_nodes = on),
        ("FLEX", 2, |flags, on| flags.flex = on),
        ("IGNORE_JOBS", 1, |flags, on| flags.ignore_jobs = on),
        ("MAINTENANCE", 3, |flags, on| flags.maintenance = on),
        ("MAGNETIC", 3, |flags, on| flags.magnetic = on),
        ("NO_HOLD_JOBS_AFTER_END", 1, |flags, on| flags.no_hold_jobs_after = on),
        ("OVERLAP", 1, |flags, on| flags.overlap = on),
        ("PART_NODES", 2, |flags, on| flags.partition_nodes = on),
        ("PURGE_COMP", 2, |flags, on| flags.purge_when_idle = on.then_some(5 * MINUTE)),
        ("REPLACE", 1, |flags, on| flags.replace = on),
        ("REPLACE_DOWN", 8, |_, _| {}),
        ("STATIC_ALLOC", 2, |flags, on| flags.static_nodes = on),
        ("TIME_FLOAT", 1, |flags, on| flags.time_float = on),
        ("HOURLY", 1, |flags, on| flags.repeat = on.then_some(Repeat::Hourly)),
        ("DAILY", 1, |flags, on| flags.repeat = on.then_some(Repeat::Daily)),
        ("WEEKLY", 5, |flags, on| flags.repeat = on.then_some(Repeat::Weekly)),
        ("WEEKDAY", 5, |flags, on| flags.repeat = on.then_some(Repeat::Weekday)),
        ("WEEKEND", 5, |flags, on| flags.repeat = on.then_some(Repeat::Weekend)),
        ("ALL_NODES", 3, |_, _| {}),
        ("FIRST_CORES", 2, |_, _| {}),
        ("FORCE_START", 2, |_, _| {}),
        ("REOCCURRING", 3, |_, _| {}),
        ("SPEC_NODES", 2, |_, _| {}),
        ("USER_DELETE", 1, |_, _| {}),
    ];
    let mut flags = ReservationFlags::default();
    for item in items(list) {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        let (name, on) = name.strip_prefix('-').map_or((name, true), |name| (name, false));
        meaning(name, "reservation flag", &FLAGS)?(&mut flags, on);
        if on && !value.is_empty() && abbreviates(name, "PURGE_COMP", 2) {
            flags.purge_when_idle = Some(values::duration(value)?);
        }
    }
    Ok(flags)
}
