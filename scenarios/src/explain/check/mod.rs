//! Finds traps in a configuration by probing it with ordinary requests.

mod defaults;
mod limits;
mod queue;

use sim_core::explain::LimitBreach;
use sim_core::workload::{Job, JobOptions, Resources};
use sim_core::{Limit, NodeId, OptionsId, PartitionId, Schedule, Seconds, SimTime, Site, Workload};
use slurm_formats::sbatch::Submission;
use slurm_formats::values::Clock;
use slurm_formats::{InputError, Origins};

use super::bench::{Bench, Inputs, SETTLED};
use super::fixes::Leeway;
use super::trial::{ANYBODY, Verdict};
use crate::{Scenario, Setting};

/// What probing a configuration found.
#[derive(Debug)]
pub struct Audit {
    /// The cluster.
    pub site: Site,
    /// Where its settings were made.
    pub origins: Origins,
    /// Traps first, then advice.
    pub findings: Vec<Finding>,
    /// What the inputs left open.
    pub assumptions: Vec<String>,
}

/// One trap, or one piece of advice.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub issue: Issue,
    /// Whether ordinary jobs are refused, stall or escape their limits; otherwise it is advice.
    pub is_trap: bool,
    /// The key of the setting at fault, or of the line that lacks one.
    pub key: String,
    /// The requests that show it together, unless the issue has symptoms of its own.
    pub requests: Vec<Submission>,
    /// Settings under which the requests were run again, and it was gone.
    pub fix: Vec<Setting>,
    /// Which other values work too.
    pub leeway: Option<Leeway>,
}

/// What is wrong with a configuration.
#[derive(Clone, Debug)]
pub enum Issue {
    /// Ordinary requests are refused, never run or strand hardware.
    Requests {
        /// The worst of each kind.
        symptoms: Vec<Symptom>,
        /// Every partition in which one does.
        partitions: Vec<PartitionId>,
        /// Every node on which one does.
        nodes: Vec<NodeId>,
    },
    /// This limit is set, and a request that breaks it runs.
    Unenforced(Box<LimitBreach>),
    /// A request that this limit can never allow is accepted.
    NeverDenied(Box<LimitBreach>),
    /// A request beyond this partition's limits is accepted and waits for ever.
    OverlongAccepted(PartitionId),
    /// Jobs on this node may together ask for more memory than it has.
    MemoryNotCounted(NodeId),
    /// Backfill plans less far ahead than this partition's jobs may run.
    ShortWindow(PartitionId),
    /// These weights give every job the same term; each has the reason.
    IdleWeights(Vec<(&'static str, &'static str)>),
}

/// An ordinary request that goes wrong.
#[derive(Clone, Debug)]
pub struct Symptom {
    /// What kind of request it is.
    pub probe: Probe,
    /// The request.
    pub submission: Submission,
    /// What becomes of it.
    pub verdict: Verdict,
}

/// The ordinary requests that every kind of node is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    /// One task and nothing else.
    OneCpu,
    /// Every GPU of a node.
    AllGpus(u32),
    /// The same with a memory size of its own.
    AllGpusOwnMemory(u32),
    /// One GPU.
    OneGpu,
    /// A task on every CPU of a node.
    FullNode,
    /// `--exclusive`.
    Exclusive,
    /// Every core without its further threads, and memory per CPU to match.
    CoresOnly,
    /// `--ntasks` with `--ntasks-per-node`, and no `--nodes`.
    TasksPerNode,
}

impl Audit {
    /// Probes a scenario's cluster.
    pub fn of(scenario: &Scenario) -> Result<Self, InputError> {
        let (files, clock) = (scenario.site_files()?, Clock::default());
        let inputs = Inputs {
            scenario,
            files: &files,
            clock: &clock,
            user: ANYBODY.to_owned(),
            filtered: false,
            open: true,
            settings: Vec::new(),
        };
        let mut bench = inputs.clone().build()?;
        let mut findings = defaults::findings(&mut bench)?;
        if !scenario.setup.is_empty() || !scenario.settings.is_empty() {
            findings.extend(limits::findings(Inputs { open: false, ..inputs })?);
        }
        findings.extend(queue::findings(&mut bench, !scenario.setup.is_empty()));
        findings.sort_by_key(|finding| !finding.is_trap);
        let Bench { origins, assumptions, prober, .. } = bench;
        Ok(Self { site: prober.into_site(), origins, findings, assumptions })
    }

    /// Whether any finding is more than advice.
    pub fn has_trap(&self) -> bool {
        self.findings.iter().any(|finding| finding.is_trap)
    }
}

/// A request in one partition.
fn request(site: &Site, partition: PartitionId, resources: Resources, time_limit: Option<Limit>) -> Submission {
    let options =
        JobOptions { partitions: vec![site.partitions[partition].name.clone()], resources, ..JobOptions::default() };
    let mut submission = Submission::default();
    (submission.options, submission.time_limit) = (options, time_limit);
    submission
}

/// Submits requests a few seconds apart and lets them run until every pass has seen them.
fn play(bench: &Bench<'_>, requests: &[Submission]) -> Option<Schedule> {
    const APART: Seconds = 5;
    let job = |(position, submission): (usize, &Submission)| Job {
        submit: SimTime(position as Seconds * APART),
        runtime: 2 * SETTLED.0,
        time_limit: submission.time_limit,
        options: OptionsId::at(position),
        cancel: Some(SETTLED + 1),
        ..Job::default()
    };
    let workload = Workload {
        jobs: requests.iter().enumerate().map(job).collect(),
        options: requests.iter().map(|submission| submission.options.clone()).collect(),
        ..bench.inputs.alone(requests.first()?)
    };
    Some(bench.simulate(&workload).ok()?.0)
}
