//! How waits are distributed.

use serde::{Deserialize, Serialize};

use crate::{DAY, HOUR, MINUTE, Seconds};

/// The bins of a histogram of waits: a label, and the wait from which the next bin begins.
pub const WAIT_BINS: [(&str, Seconds); 9] = [
    ("under 1 min", MINUTE),
    ("1-10 min", 10 * MINUTE),
    ("10-30 min", 30 * MINUTE),
    ("30-60 min", HOUR),
    ("1-4 h", 4 * HOUR),
    ("4-12 h", 12 * HOUR),
    ("12-24 h", DAY),
    ("1-7 days", 7 * DAY),
    ("7 days or more", Seconds::MAX),
];

/// Waits, reduced to what a chart needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitDistribution {
    /// The jobs in each of [`WAIT_BINS`].
    pub counts: [u64; WAIT_BINS.len()],
    /// The wait in seconds at each percentile from 0 to 100; empty if no job started.
    pub percentiles: Vec<f64>,
}

impl WaitDistribution {
    /// Of these waits, such as `job_results(workload, schedule).filter_map(|job| job.wait())`.
    pub fn of(waits: impl IntoIterator<Item = Seconds>) -> Self {
        let mut waits: Vec<Seconds> = waits.into_iter().collect();
        waits.sort_unstable();
        let mut counted = 0;
        let counts = WAIT_BINS.map(|(_, next)| {
            let count = waits[counted..].partition_point(|&wait| wait < next);
            counted += count;
            count as u64
        });
        let at = |percent| interpolate(waits.len(), percent, |rank| (waits[rank], waits.get(rank + 1).copied()));
        Self { counts, percentiles: (0..=100).filter_map(at).collect() }
    }
}

/// One percentile of unsorted waits, which it reorders.
pub(super) fn percentile(waits: &mut [Seconds], percent: usize) -> Option<f64> {
    interpolate(waits.len(), percent, |rank| {
        let (_, below, above) = waits.select_nth_unstable(rank);
        (*below, above.iter().copied().min())
    })
}

/// A percentile between the two nearest ranks, as NumPy and R give it by default.
fn interpolate(
    count: usize,
    percent: usize,
    rank_and_next: impl FnOnce(usize) -> (Seconds, Option<Seconds>),
) -> Option<f64> {
    let hundredths = count.checked_sub(1)? * percent;
    let (below, above) = rank_and_next(hundredths / 100);
    Some(below as f64 + (above.unwrap_or(below) - below) as f64 * (hundredths % 100) as f64 / 100.0)
}
