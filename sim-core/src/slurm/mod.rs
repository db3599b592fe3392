//! Slurm's own policy: the controller with its main pass, backfill, priorities and limits.
//!
//! [`Controller`] holds the state, and each module adds the methods for one part of its work.

mod backfill;
mod census;
mod clock;
mod cluster;
mod commands;
pub(crate) mod dependency;
mod eligibility;
mod ending;
mod failures;
mod feasibility;
mod first_trial;
mod gang;
mod job;
mod journal;
mod launch;
mod limits;
mod line;
mod main_pass;
mod node_times;
mod outlook;
mod permission;
mod power;
mod preemption;
pub mod priority;
mod queue;
mod reservation;
mod room;
mod scene;
mod second;
mod selection;
mod shortcut;
mod submission;
mod timers;
pub(crate) mod tres;
mod vision;
mod warm_start;

use std::borrow::Cow;

use self::backfill::Planner;
use self::cluster::Cluster;
use self::dependency::Targets;
use self::failures::Breakdowns;
use self::feasibility::Feasibility;
use self::gang::Rota;
use self::job::{JobKey, Jobs};
use self::journal::Journal;
use self::limits::Limits;
use self::line::Doubts;
use self::outlook::Outlook;
use self::power::Power;
use self::priority::Ranking;
use self::queue::Queue;
use self::reservation::Reservations;
use self::scene::Stage;
use self::shortcut::Shortcuts;
use self::timers::{Event, Timers};
use self::tres::TresTable;
use self::vision::Vision;
use crate::admission::Admission;
use crate::events::EventQueue;
use crate::matcher::Matcher;
use crate::release::Behaviours;
use crate::run::{Observer, RunError, RunOptions};
use crate::{JobId, Schedule, SimTime, Site, Workload};

/// Replays the workload as Slurm would schedule it.
pub fn run(
    site: &Site,
    workload: &Workload,
    options: RunOptions,
    observer: &mut dyn Observer,
) -> Result<Schedule, RunError> {
    let mut controller = Controller::new(site, workload, options)?;
    controller.stage = Stage::new(observer, site.nodes.len());
    let mut reported = 0;
    loop {
        controller.run_second()?;
        let left = controller.next_arrival - controller.waiting.len().min(controller.next_arrival);
        if left >= reported + PROGRESS_STEP {
            observer.progress(left);
            reported = left;
        }
        let next = controller.next_second();
        let goes_on = controller.show(observer, next).is_continue();
        match next.filter(|_| goes_on) {
            Some(second) if observer.inquiry().is_some() => controller.now = second,
            Some(second) => controller.now = controller.skip_idle_cycles().unwrap_or(second),
            None => return Ok(controller.finish()),
        }
    }
}

/// Jobs between two reports of progress.
const PROGRESS_STEP: usize = 256;

struct Controller<'a> {
    /// Copied only when a command changes it.
    site: Cow<'a, Site>,
    workload: &'a Workload,
    options: RunOptions,
    behaviours: Behaviours,
    now: SimTime,
    timers: Timers,
    events: EventQueue<Event>,
    /// The workload in order of submission, and how far it has come.
    arrivals: Vec<JobId>,
    next_arrival: usize,
    next_command: usize,
    admission: Admission,
    matcher: Matcher,
    feasibility: Feasibility,
    cluster: Cluster,
    jobs: Jobs,
    /// Every waiting job, eligible or not, in no order.
    waiting: Vec<JobKey>,
    /// Those whose eligibility the next pass must look at, and those that it must look at from some time on.
    unsettled: Vec<JobKey>,
    wakes: EventQueue<JobKey>,
    doubts: Doubts,
    queue: Queue,
    targets: Targets,
    tres: TresTable,
    limits: Limits,
    ranking: Ranking,
    reservations: Reservations,
    licences_in_use: Vec<u64>,
    planner: Planner,
    breakdowns: Breakdowns,
    power: Power,
    rota: Rota,
    shortcuts: Shortcuts,
    journal: Journal,
    stage: Stage,
    /// Counts passes and cycles.
    pass: u64,
    vision: Vision,
    outlook: Outlook,
    spare_keys: Vec<JobKey>,
}

impl<'a> Controller<'a> {
    fn new(site: &'a Site, workload: &'a Workload, options: RunOptions) -> Result<Self, RunError> {
        let matcher = Matcher::new(site);
        let mut arrivals: Vec<JobId> = (0..workload.jobs.len()).map(JobId::at).collect();
        arrivals.sort_by_key(|&job| workload.jobs[job].submit);
        Ok(Self {
            site: Cow::Borrowed(site),
            workload,
            options,
            behaviours: site.release.behaviours(),
            now: SimTime::ZERO,
            timers: Timers::default(),
            events: EventQueue::default(),
            arrivals,
            next_arrival: 0,
            next_command: 0,
            admission: Admission::new(site, workload)?,
            feasibility: Feasibility::default(),
            cluster: Cluster::new(site, &matcher),
            jobs: Jobs::default(),
            waiting: Vec::new(),
            unsettled: Vec::new(),
            wakes: EventQueue::default(),
            doubts: Doubts::default(),
            queue: Queue::new(site),
            targets: Targets::new(workload),
            tres: TresTable::new(site, &matcher),
            limits: Limits::default(),
            ranking: Ranking::new(site, &matcher),
            reservations: Reservations::default(),
            licences_in_use: vec![0; site.licences.len()],
            planner: Planner::default(),
            breakdowns: Breakdowns::new(site, options.seed),
            power: Power::new(site),
            rota: Rota::default(),
            shortcuts: Shortcuts::default(),
            journal: Journal::new(workload, options),
            stage: Stage::default(),
            pass: 0,
            vision: Vision::new(site, &matcher),
            outlook: Outlook::default(),
            spare_keys: Vec::new(),
            matcher,
        })
    }
}
