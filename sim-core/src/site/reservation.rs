//! Advance reservations as an administrator asks for them.

use super::Access;
use crate::{Limit, NodeSet, PartitionId, Seconds, SimTime};

/// One `scontrol create reservation`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// `ReservationName`.
    pub name: String,
    /// `StartTime`.
    pub start: SimTime,
    /// `Duration`, or `EndTime` less the start.
    pub duration: Limit,
    /// What is reserved.
    pub nodes: ReservedNodes,
    /// `CoreCnt` or `TRES=cpu=`: only so many cores of those nodes in all, not whole nodes.
    pub cores: Option<u32>,
    /// `PartitionName`.
    pub partition: Option<PartitionId>,
    /// `Licenses`.
    pub licences: Vec<(String, u64)>,
    /// `Users`, with the members of `Groups`.
    pub users: Access,
    /// `Accounts`.
    pub accounts: Access,
    /// `QOS`.
    pub qos: Access,
    /// `MaxStartDelay`: other jobs may run this far into the reservation, and are then preempted.
    pub max_start_delay: Seconds,
    /// `Flags`.
    pub flags: ReservationFlags,
}

/// The nodes of a reservation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReservedNodes {
    /// `Nodes=ALL`: those of the partition if one is named, else of the cluster.
    All,
    /// `Nodes=LIST`; empty for a reservation of licences alone.
    Listed(NodeSet),
    /// `NodeCnt`: the controller picks so many of these, which have the right partition and features.
    Count(u32, NodeSet),
}

/// A reservation's `Flags`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReservationFlags {
    /// `ANY_NODES` or `LICENSE_ONLY`.
    pub any_nodes: bool,
    /// `FLEX`.
    pub flex: bool,
    /// `IGNORE_JOBS`.
    pub ignore_jobs: bool,
    /// `MAGNETIC`.
    pub magnetic: bool,
    /// `MAINT`.
    pub maintenance: bool,
    /// `NO_HOLD_JOBS_AFTER`.
    pub no_hold_jobs_after: bool,
    /// `OVERLAP`.
    pub overlap: bool,
    /// `PART_NODES`.
    pub partition_nodes: bool,
    /// `PURGE_COMP`: removed once it has had no job for this long.
    pub purge_when_idle: Option<Seconds>,
    /// `REPLACE`: nodes that jobs take are replaced by idle ones.
    pub replace: bool,
    /// `STATIC_ALLOC`: nodes that fail are not replaced.
    pub static_nodes: bool,
    /// `TIME_FLOAT`: the start stays as far ahead as it was when created.
    pub time_float: bool,
    /// How it repeats.
    pub repeat: Option<Repeat>,
}

/// How a reservation repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Repeat {
    Hourly,
    Daily,
    Weekday,
    Weekend,
    Weekly,
}
