//! From a submission to a request that the passes can try, or to Slurm's refusal.

use std::fmt::Debug;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::matcher::{Matcher, ShapeId};
use crate::reason::Reason;
use crate::run::RunError;
use crate::workload::JobOptions;
use crate::{AssocId, JobId, Limit, PartitionId, QosId, Site, Workload};

/// Applies the submit checks that depend on the site alone, doing the work for like jobs once.
pub struct Admission {}

impl Admission {
    /// Starts the site's submit filter, if the workload needs it.
    pub fn new(_site: &Site, _workload: &Workload) -> Result<Self, RunError> {
        todo!()
    }

    /// Runs the client's checks, the submit filter and the controller's checks.
    ///
    /// Accounting limits, reservations, dependencies, deadlines and `MaxJobCount` depend on the queue and are the caller's.
    pub fn admit(
        &mut self,
        _site: &Site,
        _workload: &Workload,
        _job: JobId,
        _matcher: &mut Matcher,
    ) -> Result<Result<Admitted, Refusal>, RunError> {
        todo!()
    }

    /// Drops what is remembered, because a partition or the database changed.
    pub fn forget(&mut self) {}

    /// An accepted request as it stands under the partitions' present settings.
    pub fn revise(&mut self, _site: &Site, _request: &Request, _matcher: &mut Matcher) -> Rc<Request> {
        todo!()
    }
}

/// A job that passed the checks up to the accounting limits.
#[derive(Clone, Debug)]
pub struct Admitted {
    /// What it asks for; like jobs share this.
    pub request: Rc<Request>,
    /// In whole minutes, with `DefaultTime` applied; `None` takes the partition's `MaxTime`.
    pub time_limit: Option<Limit>,
    /// Whether the user gave the limit.
    pub time_limit_typed: bool,
    /// Its association.
    pub association: Option<AssocId>,
    /// Its QOS, by descending priority; empty without a database.
    pub qos: SmallVec<[QosId; 1]>,
    /// The refusal from the checks that follow the accounting limits.
    pub late_refusal: Option<Refusal>,
}

/// What a job asks for, in each of its partitions.
#[derive(Debug)]
pub struct Request {
    /// The options after the submit filter.
    pub options: JobOptions,
    /// Its partitions in the order in which Slurm lists them; never empty.
    pub choices: SmallVec<[Choice; 1]>,
}

/// A request within one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The partition.
    pub partition: PartitionId,
    /// What the matcher looks for.
    pub shape: ShapeId,
    /// The same with `--prefer` as the constraint.
    pub preferred: Option<ShapeId>,
}

impl Choice {
    /// The reason for which the partition keeps the job waiting whatever is free: its state or its size, time or
    /// memory limits. `at_submission` gives the reason that a job shows before any pass has seen it.
    pub fn obstacle(
        &self,
        _site: &Site,
        _matcher: &Matcher,
        _time_limit: Option<Limit>,
        _qos: Option<QosId>,
        _at_submission: bool,
    ) -> Option<Reason> {
        todo!()
    }
}

/// Why a submission was refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// The lines that sbatch prints before the error, such as a filter's message or the name of a limit.
    pub notes: Vec<String>,
    /// The error.
    pub error: SubmitError,
}

impl From<SubmitError> for Refusal {
    fn from(error: SubmitError) -> Self {
        Self { notes: Vec::new(), error }
    }
}

impl Refusal {
    /// sbatch's lines, joined by ` | `.
    pub fn message(&self) -> String {
        self.notes.iter().map(String::as_str).chain([self.error.words()]).collect::<Vec<_>>().join(" | ")
    }

    /// Whether the controller had made a job record before it refused, which wakes backfill.
    pub fn leaves_record(&self) -> bool {
        matches!(self.error, SubmitError::NodeConfiguration | SubmitError::PartitionConfiguration)
    }
}

/// The last line of a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum SubmitError {
    AccountingPolicy,
    Dependency,
    CircularDependency,
    InvalidReservation,
    ReservationAccess,
    ReservationNotUsable,
    InvalidTimeLimit,
    TooManyJobs,
    NodesBusy,
    NodeConfiguration,
    PartitionConfiguration,
    /// Any other text, such as the client's own.
    Other(String),
}

impl SubmitError {
    /// Slurm's message.
    pub fn words(&self) -> &str {
        match self {
            Self::AccountingPolicy => {
                "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
            }
            Self::Dependency => "Job dependency problem",
            Self::CircularDependency => "Circular job dependency",
            Self::InvalidReservation => "Requested reservation is invalid",
            Self::ReservationAccess => "Access denied to requested reservation",
            Self::ReservationNotUsable => "Requested reservation not usable now",
            Self::InvalidTimeLimit => "Requested time limit is invalid (missing or exceeds some limit)",
            Self::TooManyJobs => "Resource temporarily unavailable",
            Self::NodesBusy => "Requested nodes are busy",
            Self::NodeConfiguration => "Requested node configuration is not available",
            Self::PartitionConfiguration => "Requested partition configuration not available now",
            Self::Other(text) => text,
        }
    }
}

/// A site's submit filter, ready to be started for each run.
pub trait SubmitFilter: Debug + Send + Sync {}
