//! Textbook policies, and the interface for writing others.
//!
//! A [`Policy`] is written once against the [`Scheduler`], and runs on a [plain pool](Site::pool) of processors or on
//! a full cluster with cores, memory and GPUs.

mod agenda;
mod assumptions;
mod cluster;
mod estimate;
mod gates;
mod ledger;
mod machine;
mod multifactor;
mod nodes;
mod openings;
mod order;
mod pool;
mod queue;
mod requests;
mod reservations;
mod scene;
mod scheduler;
mod settings;
mod simulation;
mod tasks;
mod textbook;
mod timeline;
mod tournament;

pub use assumptions::assumptions;
pub use estimate::Estimate;
pub use machine::Size;
pub use order::Order;
pub use scheduler::Scheduler;
pub use settings::{Algorithm, Custom, SettingError, Settings};
pub use tasks::{JobView, Ticket};
pub use textbook::{Backfilling, Conservative, Fcfs};

use crate::run::{Observer, RunError, RunOptions};
use crate::{Schedule, Site, Workload};
use machine::Machine;

/// Decides which waiting jobs start.
///
/// ```
/// use sim_core::policy::{self, Algorithm, Custom, Policy, Scheduler, Settings};
/// use sim_core::workload::{Job, JobOptions};
/// use sim_core::{SimTime, Site, Workload};
///
/// /// Last come, first served.
/// struct Newest;
///
/// impl Policy for Newest {
///     fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
///         for job in scheduler.queue().into_iter().rev() {
///             scheduler.start(job);
///         }
///     }
/// }
///
/// let workload = Workload {
///     jobs: vec![Job { runtime: 60, ..Job::default() }; 2],
///     options: vec![JobOptions::default()],
///     users: vec!["u1".into()],
///     ..Workload::default()
/// };
/// let settings = Settings::of(Algorithm::Custom(Custom::new("newest", || Newest)));
/// let schedule = policy::run(&Site::pool(1), &workload, &settings, Default::default(), &mut ())?;
/// let starts: Vec<_> = schedule.records.iter().filter_map(|record| Some(record.run()?.start)).collect();
/// assert_eq!(starts, [SimTime(60), SimTime(0)]);
/// # Ok::<(), sim_core::run::RunError>(())
/// ```
pub trait Policy {
    /// Called in each second in which something happened or a reservation is due, after its submissions and ends.
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>);

    /// Called as each job joins the queue.
    fn job_queued(&mut self, _scheduler: &mut Scheduler<'_>, _job: Ticket) {}

    /// Called after each job's end, after a job with a reservation is cancelled, and when estimates have run out.
    fn plan_changed(&mut self, _scheduler: &mut Scheduler<'_>) {}
}

/// Runs the workload under a textbook or custom policy, on a [plain pool](Site::pool) or a full cluster.
pub fn run(
    site: &Site,
    workload: &Workload,
    settings: &Settings,
    options: RunOptions,
    observer: &mut dyn Observer,
) -> Result<Schedule, RunError> {
    let machine = match site.pool_size() {
        Some(processors) => Machine::Pool(pool::Pool::new(processors, workload)),
        None => Machine::Cluster(Box::new(cluster::Cluster::new(site, workload)?)),
    };
    simulation::Simulation::new(machine, workload, settings, options, &mut *settings.new_policy(), observer).run()
}
