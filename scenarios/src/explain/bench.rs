//! A cluster with nothing on it, on which requests and changed settings are tried.

use sim_core::explain::{Grant, Inquiry, Moment, Probed, Prober, TaskId};
use sim_core::run::{RunError, RunOptions};
use sim_core::site::{Access, InitialState};
use sim_core::workload::Job;
use sim_core::{JobId, Schedule, SimTime, Site, Workload, slurm};
use slurm_formats::sbatch::Submission;
use slurm_formats::values::Clock;
use slurm_formats::{BuiltSite, InputError, Origins, SiteFiles};

use crate::{Scenario, Setting, Variant};

/// By this second both kinds of pass have tried a job that was submitted at second 0.
pub(super) const SETTLED: SimTime = SimTime(130);

/// What a bench is built from.
#[derive(Clone)]
pub(super) struct Inputs<'a> {
    pub scenario: &'a Scenario,
    pub files: &'a SiteFiles,
    pub clock: &'a Clock,
    pub user: String,
    /// Whether the requests have been through the submit filter.
    pub filtered: bool,
    /// Lets everybody in and puts every node in service, so that only sizes and defaults can stop a request.
    pub open: bool,
    pub settings: Vec<Setting>,
}

pub(super) struct Bench<'a> {
    pub inputs: Inputs<'a>,
    pub origins: Origins,
    pub assumptions: Vec<String>,
    pub prober: Prober,
}

fn stopped(RunError(problem): RunError) -> InputError {
    InputError::new(problem, "change that input and run again")
}

/// A workload of this request alone.
pub(crate) fn alone(submission: &Submission, user: &str) -> Workload {
    Workload {
        jobs: vec![Job { runtime: 1, time_limit: submission.time_limit, ..Job::default() }],
        options: vec![submission.options.clone()],
        users: vec![user.to_owned()],
        ..Workload::default()
    }
}

impl<'a> Inputs<'a> {
    pub fn alone(&self, submission: &Submission) -> Workload {
        Workload { already_filtered: self.filtered, ..alone(submission, &self.user) }
    }

    pub fn build(self) -> Result<Bench<'a>, InputError> {
        let variant = Variant::of(self.settings.iter().cloned());
        let BuiltSite { mut site, origins, assumptions } = self.scenario.site(self.files, &variant, self.clock)?;
        if self.open {
            open_up(&mut site);
        }
        let prober = Prober::new(site, &self.alone(&Submission::default())).map_err(stopped)?;
        Ok(Bench { inputs: self, origins, assumptions, prober })
    }
}

fn open_up(site: &mut Site) {
    site.commands.clear();
    site.accounting.enforce = Default::default();
    for node in &mut site.nodes {
        node.state = InitialState::Up;
    }
    for partition in &mut site.partitions {
        (partition.accounts, partition.qos_access, partition.groups) = (Access::All, Access::All, Access::All);
        (partition.root_only, partition.needs_reservation) = (false, false);
    }
}

impl Bench<'_> {
    pub fn site(&self) -> &Site {
        self.prober.site()
    }

    /// The same cluster, read anew with more settings.
    pub fn with(&self, settings: &[Setting]) -> Result<Self, InputError> {
        let mut inputs = self.inputs.clone();
        inputs.settings.extend_from_slice(settings);
        inputs.build()
    }

    pub fn probe(&mut self, submission: &Submission) -> Result<Probed, InputError> {
        self.prober.probe(&self.inputs.alone(submission)).map_err(stopped)
    }

    pub fn grant(&mut self, submission: &Submission) -> Option<Grant> {
        self.prober.grant(&self.inputs.alone(submission)).ok().flatten()
    }

    /// Describes what a record of a schedule got, as the placement of this request.
    pub fn describe(&mut self, submission: &Submission, schedule: &Schedule, record: usize) -> Option<Grant> {
        let record = &schedule.records[record];
        let placement = schedule.placements.get(record.run()?.placement?);
        self.prober.describe(&self.inputs.alone(submission), record.partition?, placement).ok().flatten()
    }

    /// Runs jobs through the whole controller, and looks at the first one if it waits: soon, and at the end.
    pub fn simulate(&self, workload: &Workload) -> Result<(Schedule, Vec<Moment>), InputError> {
        self.watch(workload, <[u32]>::first)
    }

    /// Runs a request whose tasks last, and looks at its last task.
    pub fn simulate_long(&self, submission: &Submission) -> Result<(Schedule, Vec<Moment>), InputError> {
        let mut workload = self.inputs.alone(submission);
        (workload.jobs[0].runtime, workload.jobs[0].cancel) = (2 * SETTLED.0, Some(SETTLED + 1));
        self.watch(&workload, <[u32]>::last)
    }

    fn watch(
        &self,
        workload: &Workload,
        task: fn(&[u32]) -> Option<&u32>,
    ) -> Result<(Schedule, Vec<Moment>), InputError> {
        let array = workload.options[workload.jobs[0].options].array.as_ref();
        let subject = TaskId { job: JobId(0), task: array.and_then(|array| task(&array.tasks).copied()) };
        let mut inquiry = Inquiry::new(subject, [SETTLED, SimTime::NEVER]);
        let options = RunOptions { keep_placements: true, ..RunOptions::default() };
        let schedule = slurm::run(self.site(), workload, options, &mut inquiry).map_err(stopped)?;
        Ok((schedule, inquiry.moments))
    }
}
