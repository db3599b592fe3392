//! Slurm's own policy: the controller with its main pass, backfill, priorities and limits.

use crate::run::{Observer, RunError, RunOptions};
use crate::{Schedule, Site, Workload};

/// Replays the workload as Slurm would schedule it.
pub fn run(
    _site: &Site,
    _workload: &Workload,
    _options: RunOptions,
    _observer: &mut dyn Observer,
) -> Result<Schedule, RunError> {
    todo!()
}
