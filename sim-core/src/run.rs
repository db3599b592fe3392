//! What every policy's run takes and how it can fail.

use std::fmt;

use crate::Seconds;
use crate::explain::{IdleMeter, Inquiry};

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

    /// The meter that the run should feed with idle time, if any. The answer must not change during a run.
    fn idle_meter(&mut self) -> Option<&mut IdleMeter> {
        None
    }

    /// The inquiry that the run should answer, if any. The run may end once it has, with an incomplete schedule.
    fn inquiry(&mut self) -> Option<&mut Inquiry> {
        None
    }
}

impl Observer for () {}

/// Two observers of one run.
impl Observer for (&mut (dyn Observer + '_), &mut (dyn Observer + '_)) {
    fn progress(&mut self, jobs: usize) {
        self.0.progress(jobs);
        self.1.progress(jobs);
    }

    fn idle_meter(&mut self) -> Option<&mut IdleMeter> {
        self.0.idle_meter().or_else(|| self.1.idle_meter())
    }

    fn inquiry(&mut self) -> Option<&mut Inquiry> {
        self.0.inquiry().or_else(|| self.1.inquiry())
    }
}

/// Why a run stopped without a result, such as a submit filter that never returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunError(pub String);

impl fmt::Display for RunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for RunError {}
