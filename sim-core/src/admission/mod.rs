//! From a submission to a request that the passes can try, or to Slurm's refusal.

mod description;
mod filter;
mod gres;
mod refusal;

use std::rc::Rc;

use smallvec::SmallVec;

pub use description::JobDescription;
pub use filter::{RunningFilter, SubmitFilter, Verdict};
pub use refusal::{Breach, Cause, Refusal, SubmitError};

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
