//! What a run leaves behind.

use crate::admission::Refusal;
pub use crate::placements::Placements;
use crate::reason::Reason;
use crate::{AssocId, JobId, Limit, Mib, NodeSet, PartitionId, QosId, Seconds, SimTime};

/// The outcome of a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// A record per job, array task or run of a requeued job, ordered by job, task and start.
    pub records: Vec<Record>,
    /// The placements that records point to, if the run kept them.
    pub placements: Placements,
    /// The refusals that records point to.
    pub refusals: Vec<Refusal>,
    /// Each change of a pending reason that outlasted its second, by time, job and task, if the run kept them.
    pub reason_changes: Vec<ReasonChange>,
    /// The time that all jobs together spent waiting under each reason.
    pub pending_seconds: Vec<(Reason, Seconds)>,
    /// The node lists that reasons point to.
    pub node_lists: Vec<NodeSet>,
    /// Whether the run reached its horizon while a reservation or a limit that time would lift kept jobs waiting.
    pub cut_short: bool,
}

/// One job, array task or run of a requeued job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The job.
    pub job: JobId,
    /// Its array index.
    pub task: Option<u32>,
    /// How it ended.
    pub state: State,
    /// When it ended or was taken out of the queue; `None` if refused or still pending.
    pub end: Option<SimTime>,
    /// The partition that it ran in, or else the first that it asked for.
    pub partition: Option<PartitionId>,
    /// The association that it was charged to.
    pub association: Option<AssocId>,
    /// Its QOS.
    pub qos: Option<QosId>,
    /// What it got, or why it got nothing.
    pub outcome: Outcome,
}

impl Record {
    /// The run, if it started.
    pub fn run(&self) -> Option<&Run> {
        match &self.outcome {
            Outcome::Ran(run) => Some(run),
            Outcome::Refused(_) | Outcome::NeverStarted(_) => None,
        }
    }
}

/// What a job got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It started.
    Ran(Run),
    /// It was refused, for the cause at this position of [`Schedule::refusals`].
    Refused(u32),
    /// It was accepted and never started; this was its last reason.
    NeverStarted(Reason),
}

/// One stay on nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// When it started.
    pub start: SimTime,
    /// Which pass started it.
    pub pass: Pass,
    /// Nodes held.
    pub nodes: u32,
    /// CPUs charged.
    pub cpus: u32,
    /// GPUs held.
    pub gpus: u32,
    /// Memory held.
    pub memory: Mib,
    /// The limit that it ran under.
    pub time_limit: Limit,
    /// Seconds between start and end for which it was suspended.
    pub suspended: u32,
    /// Whether another job displaced it.
    pub preempted: bool,
    /// Its position in [`Schedule::placements`], if the run kept them.
    pub placement: Option<u32>,
}

/// What started a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// The main pass, or a textbook policy in queue order.
    Main,
    /// Backfill.
    Backfill,
    /// `salloc` or `srun` got it at once.
    Submit,
    /// It was running when the run opened.
    Earlier,
}

/// How a record ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum State {
    Completed,
    Failed,
    Timeout,
    Cancelled,
    Preempted,
    NodeFail,
    Deadline,
    /// The run was interrupted and the job waited again.
    Requeued,
    /// Refused at submission.
    Rejected,
    /// Still waiting when nothing more could happen.
    Pending,
}

impl State {
    /// The name that sacct uses.
    pub fn words(self) -> &'static str {
        match self {
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Timeout => "TIMEOUT",
            Self::Cancelled => "CANCELLED",
            Self::Preempted => "PREEMPTED",
            Self::NodeFail => "NODE_FAIL",
            Self::Deadline => "DEADLINE",
            Self::Requeued => "REQUEUED",
            Self::Rejected => "REJECTED",
            Self::Pending => "PENDING",
        }
    }
}

/// A job's pending reason from a moment on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReasonChange {
    /// When it changed.
    pub time: SimTime,
    /// The job.
    pub job: JobId,
    /// Its array index.
    pub task: Option<u32>,
    /// The new reason.
    pub reason: Reason,
}
