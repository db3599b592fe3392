//! Partitions as configured.

use super::{Consumable, PreemptMode, RequestDefaults};
use crate::{Limit, NodeSet, Seconds};

/// One `PartitionName` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    /// `PartitionName`.
    pub name: String,
    /// `Nodes`.
    pub nodes: NodeSet,
    /// `State`.
    pub state: PartitionState,
    /// `Alternate`.
    pub alternate: Option<String>,
    /// `MaxTime`.
    pub max_time: Limit,
    /// `DefaultTime`.
    pub default_time: Option<Limit>,
    /// `OverTimeLimit`.
    pub over_time_limit: Option<Limit>,
    /// `MinNodes`.
    pub min_nodes: u32,
    /// `MaxNodes`.
    pub max_nodes: Option<u32>,
    /// `MaxCPUsPerNode`.
    pub max_cpus_per_node: Option<u32>,
    /// `MaxCPUsPerSocket`.
    pub max_cpus_per_socket: Option<u32>,
    /// The partition's own `Def*` and `MaxMem*` settings.
    pub defaults: RequestDefaults,
    /// The partition's own `SelectTypeParameters`.
    pub consumable: Option<Consumable>,
    /// `LLN`.
    pub least_loaded: bool,
    /// `OverSubscribe`, or `Exclusive=NODE`.
    pub oversubscribe: OverSubscribe,
    /// `ExclusiveUser`, or `Exclusive=USER`.
    pub exclusive_user: bool,
    /// `PriorityTier`.
    pub tier: u32,
    /// `PriorityJobFactor`.
    pub job_factor: u32,
    /// `PreemptMode`.
    pub preempt_mode: Option<PreemptMode>,
    /// `GraceTime`.
    pub grace_time: Seconds,
    /// `QOS`.
    pub qos: Option<String>,
    /// `AllowAccounts` or `DenyAccounts`.
    pub accounts: Access,
    /// `AllowQos` or `DenyQos`.
    pub qos_access: Access,
    /// `AllowGroups`.
    pub groups: Access,
    /// `RootOnly`.
    pub root_only: bool,
    /// `ReqResv`.
    pub needs_reservation: bool,
    /// `TRESBillingWeights` by TRES name; memory is weighted per MB.
    pub billing_weights: Vec<(String, f64)>,
    /// `SuspendTime`.
    pub suspend_after: Option<Limit>,
    /// `SuspendTimeout`.
    pub suspend_timeout: Option<Seconds>,
    /// `ResumeTimeout`.
    pub resume_timeout: Option<Seconds>,
    /// `PowerDownOnIdle`.
    pub power_down_on_idle: bool,
}

impl Partition {
    /// A partition with Slurm's defaults.
    pub fn new(name: impl Into<String>, nodes: NodeSet) -> Self {
        Self {
            name: name.into(),
            nodes,
            state: PartitionState::Up,
            alternate: None,
            max_time: Limit::UNLIMITED,
            default_time: None,
            over_time_limit: None,
            min_nodes: 0,
            max_nodes: None,
            max_cpus_per_node: None,
            max_cpus_per_socket: None,
            defaults: RequestDefaults::default(),
            consumable: None,
            least_loaded: false,
            oversubscribe: OverSubscribe::No,
            exclusive_user: false,
            tier: 1,
            job_factor: 1,
            preempt_mode: None,
            grace_time: 0,
            qos: None,
            accounts: Access::All,
            qos_access: Access::All,
            groups: Access::All,
            root_only: false,
            needs_reservation: false,
            billing_weights: Vec::new(),
            suspend_after: None,
            suspend_timeout: None,
            resume_timeout: None,
            power_down_on_idle: false,
        }
    }
}

/// Whether a partition accepts and starts jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionState {
    /// Accepts and starts.
    Up,
    /// Accepts but does not start.
    Down,
    /// Starts but does not accept.
    Drain,
    /// Does neither.
    Inactive,
}

/// Whether jobs may share cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OverSubscribe {
    /// Jobs share nodes but never cores.
    No,
    /// Every job takes whole nodes.
    Exclusive,
    /// Up to so many jobs that ask for it share a core.
    Yes(u16),
    /// Up to so many jobs share a core.
    Force(u16),
}

/// A list of names that are let in or kept out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Everybody.
    #[default]
    All,
    /// Only these.
    Allow(Vec<String>),
    /// All but these.
    Deny(Vec<String>),
}

impl Access {
    /// Whether somebody known by any of these names is let in.
    pub fn admits<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        let mut listed = |list: &[String]| names.any(|name| list.iter().any(|entry| entry == name));
        match self {
            Self::All => true,
            Self::Allow(list) => listed(list),
            Self::Deny(list) => !listed(list),
        }
    }
}
