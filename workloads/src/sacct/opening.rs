//! Finding where an export starts to be complete.

use super::collect::Entry;
use super::job_id::JobKey;

/// Fewer missing numbers than this may be refused submissions.
const LEAST_MISSING: f64 = 10.0;

/// The moment before the first end, if the export lacks the jobs that ended earlier.
///
/// `sacct -S` lists only jobs that were waiting or running from that time on. Those submitted before it then have
/// gaps between their numbers that later ones lack.
pub fn opening(entries: &[Entry]) -> Option<u32> {
    let first_end = entries.iter().filter_map(|entry| entry.end).min()?;
    let numbered = || entries.iter().filter(|entry| entry.key.number < JobKey::NAMED);
    let (early, missing) = density(numbered().filter(|entry| entry.submit < first_end))?;
    let (late, _) = density(numbered().filter(|entry| entry.submit >= first_end))?;
    (missing >= LEAST_MISSING && early < 0.75 * late).then_some(first_end - 1)
}

/// The share of the numbers in their range that the entries account for, and how many are missing.
fn density<'a>(mut entries: impl Iterator<Item = &'a Entry>) -> Option<(f64, f64)> {
    let first = entries.next()?.key.number;
    let widen = |(least, most, count): (u64, u64, f64), entry: &Entry| {
        (least.min(entry.key.number), most.max(entry.key.number), count + 1.0)
    };
    let (least, most, count) = entries.fold((first, first, 1.0), widen);
    let range = (most - least + 1) as f64;
    Some(((count / range).min(1.0), range - count))
}
