//! What every policy's run takes and how it can fail.

use std::fmt;

use crate::Seconds;

/// A little over an hour: how long the recordings of real Slurm waited for a queue that stood still.
pub const DEFAULT_HORIZON: Seconds = 3700;

/// How much a run keeps, and how it works. None of this changes a start or a placement, except `seed` and `horizon`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunOptions {
    /// Runs every pass that Slurm would, with no shortcut.
    pub plain: bool,
    /// Keeps each run's nodes, cores and devices.
    pub keep_placements: bool,
    /// Keeps each change of a pending reason.
    pub keep_reasons: bool,
    /// Seeds whatever is random, such as node failures.
    pub seed: u64,
    /// Once the inputs have nothing more to bring, Slurm's run ends after this long with no job running.
    /// `None` is [`DEFAULT_HORIZON`].
    pub horizon: Option<Seconds>,
}

/// Follows a run without affecting it.
pub trait Observer {
    /// So many of the workload's jobs have left the queue. Called now and then.
    fn progress(&mut self, _jobs: usize) {}
}

impl Observer for () {}

/// Why a run stopped without a result, such as a submit filter that never returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunError(pub String);

impl fmt::Display for RunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for RunError {}
