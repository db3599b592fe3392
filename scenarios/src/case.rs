//! One cluster, workload and policy, ready to run.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sim_core::explain::IdleMeter;
use sim_core::metrics::{Figures, MetricOptions, Summary};
use sim_core::run::{Observer, RunError, RunOptions};
use sim_core::{JobId, Schedule, Seconds, Site, Workload, policy, slurm};
use slurm_formats::{InputError, Origins};
use workloads::Trace;

use crate::choices::SLURM;

const CUT_SHORT: &str = "The run ended a while after the last job ran, although a reservation or a limit on minutes \
    might still have let waiting jobs start; follow them further with --set horizon=7d.";

/// A variant of a study with every setting applied.
#[derive(Clone, Debug)]
pub struct Case<'a> {
    /// The cluster.
    pub site: Site,
    /// Where each of its settings was made.
    pub origins: Origins,
    /// The jobs, after the `workload.*` settings.
    pub trace: Cow<'a, Trace>,
    /// A textbook or custom policy; `None` is Slurm's own.
    pub policy: Option<policy::Settings>,
    /// What the metrics cover.
    pub metrics: MetricOptions,
    /// Seeds shaken submit times and node failures.
    pub seed: u64,
    /// How long after the last input a run in which nothing runs goes on; `None` is the engine's default.
    pub horizon: Option<Seconds>,
    /// What the inputs left open and how it was settled, a sentence each.
    pub assumptions: Vec<String>,
}

/// How much a run measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Depth {
    /// Totals only.
    Totals,
    /// Also the breakdowns by partition, account, user, QOS and size.
    Groups,
    /// Also why cores and GPUs stood idle.
    Causes,
}

/// The result of one simulation.
#[derive(Clone, Debug)]
pub struct Run {
    /// What happened to each job.
    pub schedule: Schedule,
    /// The numbers.
    pub summary: Summary,
    /// Those of its case, and any that the run added.
    pub assumptions: Vec<String>,
}

impl Case<'_> {
    /// The name of its policy.
    pub fn policy_name(&self) -> &str {
        self.policy.as_ref().map_or(SLURM, policy::Settings::name)
    }

    /// Options with its seed that keep neither placements nor reasons.
    pub fn options(&self) -> RunOptions {
        RunOptions { seed: self.seed, horizon: self.horizon, ..RunOptions::default() }
    }

    /// Simulates and measures the trace as given.
    pub fn run(&self, depth: Depth, options: RunOptions, observer: &mut dyn Observer) -> Result<Run, InputError> {
        self.measure(&self.trace.workload, depth, options, observer)
    }

    /// Measures one replicate: 0 is the trace as given, and each other has its submit times shaken.
    ///
    /// Every variant gets the same shaking for the same number.
    pub fn replicate(&self, number: u32, depth: Depth) -> Result<Summary, InputError> {
        Ok(self.replicate_with_workload(number, depth)?.0.summary)
    }

    /// The whole run of a replicate, with its workload if that was shaken.
    pub(crate) fn replicate_with_workload(
        &self,
        number: u32,
        depth: Depth,
    ) -> Result<(Run, Option<Workload>), InputError> {
        let shaken = (number > 0).then(|| workloads::shake(&self.trace.workload, self.seed, number));
        let options = RunOptions { seed: self.seed.wrapping_add(number.into()), ..self.options() };
        Ok((self.measure(shaken.as_ref().unwrap_or(&self.trace.workload), depth, options, &mut ())?, shaken))
    }

    /// Schedules any workload on this cluster, under this policy.
    pub fn schedule(
        &self,
        workload: &Workload,
        options: RunOptions,
        observer: &mut dyn Observer,
    ) -> Result<Schedule, InputError> {
        let schedule = match &self.policy {
            None => slurm::run(&self.site, workload, options, observer),
            Some(settings) => policy::run(&self.site, workload, settings, options, observer),
        };
        schedule.map_err(|RunError(problem)| InputError::new(problem, "change that input and run again"))
    }

    fn measure(
        &self,
        workload: &Workload,
        depth: Depth,
        options: RunOptions,
        observer: &mut dyn Observer,
    ) -> Result<Run, InputError> {
        let mut meter = (depth == Depth::Causes).then(|| IdleMeter::new(&self.site, self.metrics.bounds(workload)));
        let schedule = match &mut meter {
            Some(meter) => {
                self.schedule(workload, options, &mut (meter as &mut dyn Observer, observer as &mut dyn Observer))?
            }
            None => self.schedule(workload, options, observer)?,
        };
        let metrics = MetricOptions { brief: depth == Depth::Totals, ..self.metrics };
        let mut summary = Summary::of(&self.site, workload, &schedule, &metrics);
        if let Some(meter) = meter {
            meter.finish(&self.site, metrics.window(workload, &schedule).end, &mut summary);
        }
        let cut_short = schedule.cut_short.then(|| CUT_SHORT.to_owned());
        Ok(Run { schedule, summary, assumptions: self.assumptions.iter().cloned().chain(cut_short).collect() })
    }
}

/// The jobs that the cluster would not run: refused, or left pending for ever. They have no wait to count.
pub fn unserved(figures: &Figures) -> u64 {
    figures.rejected + figures.left_pending
}

/// What `jobs.csv` calls a job or an array task: `7` or `7_2`.
pub fn job_label(trace: &Trace, job: JobId, task: Option<u32>) -> String {
    let job = trace.label(job);
    task.map_or_else(|| job.to_string(), |task| format!("{job}_{task}"))
}
