//! Textbook policies, and the interface for writing others.

mod estimate;
mod order;
mod pool;
mod settings;

pub use estimate::Estimate;
pub use order::Order;
pub use settings::{Algorithm, Custom, SettingError, Settings};

use crate::run::{Observer, RunError, RunOptions};
use crate::{Schedule, Site, Workload};

/// Decides which waiting jobs start.
pub trait Policy {
    /// Called once in each second in which something happened, after its submissions and ends.
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>);
}

/// What a policy sees and can do.
pub struct Scheduler<'a>(std::marker::PhantomData<&'a ()>);

struct Fcfs;
struct Conservative;
#[allow(dead_code)]
struct Backfilling {
    reservations: u32,
}
impl Policy for Fcfs {
    fn schedule(&mut self, _: &mut Scheduler<'_>) {}
}
impl Policy for Conservative {
    fn schedule(&mut self, _: &mut Scheduler<'_>) {}
}
impl Policy for Backfilling {
    fn schedule(&mut self, _: &mut Scheduler<'_>) {}
}

/// Runs the workload under a textbook or custom policy, on a [plain pool](Site::pool) or a full cluster.
pub fn run(
    _site: &Site,
    _workload: &Workload,
    settings: &Settings,
    _options: RunOptions,
    _observer: &mut dyn Observer,
) -> Result<Schedule, RunError> {
    let _ = settings.new_policy();
    Err(RunError("the textbook policies are not built yet".into()))
}

/// What [`run`] leaves out of these inputs, a sentence each.
pub fn assumptions(_site: &Site, _workload: &Workload, _settings: &Settings) -> Vec<String> {
    Vec::new()
}
