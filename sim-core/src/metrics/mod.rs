//! The numbers that describe a schedule. `docs/metrics.md` gives each formula.

mod backlog;
mod capacity;
mod figures;
mod jobs;
mod series;
mod size;
mod summary;
mod tally;
mod waits;

pub use capacity::{Capacity, Power};
pub use figures::{Better, Figures, HoursByCause, METRICS, Metric, Unit};
pub use jobs::{JobResult, job_results};
pub use series::{Grid, Series};
pub use size::SizeClass;
pub use summary::{Grouping, MetricOptions, Summary};
pub use waits::{WAIT_BINS, WaitDistribution};

use crate::{HOUR, Schedule, Seconds, SimTime, Workload};

/// A half-open stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// Its first second.
    pub start: SimTime,
    /// The second after its last.
    pub end: SimTime,
}

impl Span {
    /// From the first submission, or the opening of a warm start, to the last end.
    pub fn of_run(workload: &Workload, schedule: &Schedule) -> Self {
        let start = workload.jobs.iter().map(|job| job.submit).min().unwrap_or_default().max(workload.opens);
        let end = schedule.records.iter().filter_map(|record| record.end).fold(start, SimTime::max);
        Self { start, end }
    }

    /// Its length; 0 if it ends before it starts.
    pub fn seconds(self) -> Seconds {
        (self.end - self.start).max(0)
    }

    /// The part that lies inside `other`.
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

fn hours(seconds: f64) -> f64 {
    seconds / HOUR as f64
}

/// The quotient, unless there is nothing to divide by.
fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}
