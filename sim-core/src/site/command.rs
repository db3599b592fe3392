//! What an administrator changes while the cluster runs.

use super::{Accounting, Partition, Reservation};
use crate::{JobId, Limit, NodeSet, PartitionId};

/// One `scontrol` or `sacctmgr` command.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// `scontrol update NodeName=... State=...`.
    Nodes(NodeSet, NodeChange),
    /// The partition as it is after `scontrol update PartitionName=...`.
    Partition(PartitionId, Box<Partition>),
    /// Creates the reservation, or replaces the one of that name.
    Reserve(Box<Reservation>),
    /// `scontrol delete ReservationName=...`.
    Unreserve(String),
    /// The database as it is after a `sacctmgr` command.
    Accounting(Box<Accounting>),
    /// A change to a job, with all its array tasks.
    Job(JobId, JobChange),
}

/// A new state for nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeChange {
    /// `DRAIN` or `FAIL`: running jobs go on and no new ones start.
    Drain,
    /// `UNDRAIN`.
    Undrain,
    /// `DOWN`: running jobs fail.
    Down,
    /// `RESUME` or `IDLE`.
    Resume,
}

/// A change to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobChange {
    /// `scontrol hold`.
    Hold,
    /// `scontrol uhold`.
    UserHold,
    /// `scontrol release`.
    Release,
    /// `scontrol requeue`.
    Requeue,
    /// `scontrol requeuehold`.
    RequeueHold,
    /// `scontrol suspend`.
    Suspend,
    /// `scontrol resume`.
    Resume,
    /// `scontrol update JobId=... Priority=...`.
    Priority(u32),
    /// `scontrol update JobId=... Nice=...`.
    Nice(i32),
    /// `scontrol update JobId=... TimeLimit=...`.
    TimeLimit(Limit),
}
