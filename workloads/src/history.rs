//! What really happened to the jobs of a trace.

use std::borrow::Cow;

use sim_core::schedule::State;
use sim_core::{JobId, Mib, Seconds, SimTime, Workload};
use slurm_formats::hostlist;

use crate::Strings;

/// The outcomes that a source records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// A record per job, array task or run of a preempted job, ordered by job, task and start.
    pub records: Vec<Recorded>,
    /// The allocations that records point to.
    pub allocations: Vec<Allocation>,
    /// The host lists that records point to.
    pub node_lists: Strings,
    /// The last moment that the source shows.
    pub last_seen: SimTime,
}

impl History {
    /// The names of the nodes that a run was on; none if its list is missing, cut short or damaged.
    pub fn nodes_of(&self, run: &Recorded) -> Vec<String> {
        run.nodes.and_then(|list| hostlist::expand(self.node_lists.get(list)).ok()).unwrap_or_default()
    }
}

/// One job, array task or run. Times count from the job's submission, so they move with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recorded {
    /// The job.
    pub job: JobId,
    /// Its array index.
    pub task: Option<u32>,
    /// Seconds until it started.
    pub start: Option<u32>,
    /// Seconds until it ended or was cancelled. One still running ends with the history.
    pub end: Option<u32>,
    /// How it ended.
    pub state: State,
    /// Whether it was preempted, and the job's next record goes on from it.
    pub is_interrupted: bool,
    /// Whether backfill started it.
    pub backfilled: bool,
    /// Its position in [`History::allocations`].
    pub allocation: u32,
    /// Its position in [`History::node_lists`].
    pub nodes: Option<u32>,
    /// The largest MaxRSS of its steps in mebibytes, or 0.
    pub peak_memory: u32,
}

impl Recorded {
    /// When it started.
    pub fn started(&self, workload: &Workload) -> Option<SimTime> {
        self.start.map(|delay| workload.jobs[self.job].submit + Seconds::from(delay))
    }

    /// When it ended.
    pub fn ended(&self, workload: &Workload) -> Option<SimTime> {
        self.end.map(|delay| workload.jobs[self.job].submit + Seconds::from(delay))
    }
}

/// What a job held, in total.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Allocation {
    /// Its partition, if known.
    pub partition: Option<String>,
    /// Nodes, or 0 if unknown.
    pub nodes: u32,
    /// CPUs.
    pub cpus: u32,
    /// GPUs.
    pub gpus: u32,
    /// Memory, or 0 if unknown.
    pub memory: Mib,
}

/// History in the form that is cheapest to keep.
#[derive(Clone, Debug, Default)]
pub enum Past {
    #[default]
    Unknown,
    /// Each job's wait, or a negative number, as SWF gives it. Most runs never look at it.
    Waits(Vec<i32>),
    Known(History),
}

impl Past {
    pub fn history(&self, workload: &Workload) -> Option<Cow<'_, History>> {
        match self {
            Self::Unknown => None,
            Self::Waits(waits) => waits.iter().any(|&wait| wait >= 0).then(|| Cow::Owned(from_waits(waits, workload))),
            Self::Known(history) => Some(Cow::Borrowed(history)),
        }
    }
}

fn from_waits(waits: &[i32], workload: &Workload) -> History {
    let processors = workload.options.iter().map(|options| options.resources.tasks.unwrap_or(1));
    let logged = workload.jobs.iter().zip(waits).enumerate().filter(|&(_, (_, &wait))| wait >= 0);
    let records: Vec<Recorded> = logged
        .map(|(index, (job, &wait))| Recorded {
            job: JobId::at(index),
            task: None,
            start: Some(wait as u32),
            end: Some((wait as u32).saturating_add(job.runtime as u32)),
            state: State::Completed,
            is_interrupted: false,
            backfilled: false,
            allocation: job.options.0,
            nodes: None,
            peak_memory: 0,
        })
        .collect();
    History {
        last_seen: records.iter().filter_map(|record| record.ended(workload)).max().unwrap_or_default(),
        records,
        allocations: processors.map(|cpus| Allocation { cpus, ..Allocation::default() }).collect(),
        node_lists: Strings::default(),
    }
}
