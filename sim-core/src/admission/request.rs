//! An accepted job's request.

use std::rc::Rc;

use smallvec::SmallVec;

use super::partitions::{Asked, Totals, check_limits};
use super::{Breach, GresRequest, Refusal};
use crate::matcher::ShapeId;
use crate::reason::Reason;
use crate::site::{MemoryRule, PartitionState, QosFlags};
use crate::workload::JobOptions;
use crate::{AssocId, Limit, NodeSet, PartitionId, QosId, Site};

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
    /// The options after the submit filter, with derived counts filled in.
    pub options: JobOptions,
    /// Its partitions by descending tier, as Slurm lists them; never empty.
    pub choices: SmallVec<[Choice; 1]>,
    pub(super) record: JobRecord,
}

impl Request {
    /// The partition that the job named first.
    pub fn first_partition(&self) -> PartitionId {
        self.record.first_partition
    }
}

/// What the controller works out once for all of a job's partitions.
#[derive(Clone, Debug)]
pub(super) struct JobRecord {
    pub first_partition: PartitionId,
    pub min_nodes: u32,
    /// The most nodes that the job asks for outright.
    pub max_nodes: Option<u32>,
    pub min_cpus: u32,
    pub tasks_sent: bool,
    pub gres: Vec<GresRequest>,
    pub required: Option<NodeSet>,
    pub excluded: Option<NodeSet>,
    pub qos_flags: QosFlags,
    pub privileged: bool,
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
    pub(super) asked: Asked,
    pub(super) totals: Totals,
    /// The memory limit that the job exceeds.
    pub(super) memory_limit: Option<MemoryRule>,
}

impl Choice {
    /// The rule of the partition that keeps the job waiting whatever is free.
    pub fn breach(&self, site: &Site, time_limit: Option<Limit>, qos: Option<QosId>) -> Option<Breach> {
        let partition = &site.partitions[self.partition];
        let flags = qos.map(|qos| site.accounting.qos[qos].flags).unwrap_or_default();
        let memory = self
            .memory_limit
            .filter(|_| partition.state != PartitionState::Down && partition.state != PartitionState::Inactive);
        check_limits(partition, self.totals, &self.asked, time_limit, flags)
            .err()
            .or(memory.map(|limit| Breach::Memory { limit }))
    }

    /// The reason for which the partition keeps the job waiting whatever is free: its state or its size, time or
    /// memory limits. `at_submission` gives the reason that a job shows before any pass has seen it.
    pub fn obstacle(
        &self,
        site: &Site,
        time_limit: Option<Limit>,
        qos: Option<QosId>,
        at_submission: bool,
    ) -> Option<Reason> {
        match (self.breach(site, time_limit, qos), site.partitions[self.partition].state) {
            (Some(breach), _) if breach.skips_fit_test(site) && at_submission => Some(Reason::PartitionConfig),
            (Some(Breach::Time { .. } | Breach::Memory { .. }), _) if at_submission => None,
            (Some(Breach::Time { .. }), _) => Some(Reason::PartitionTimeLimit),
            (Some(Breach::Memory { .. }), _) => Some(Reason::MaxMemPerLimit),
            (Some(Breach::Nodes { .. } | Breach::MinNodes { .. } | Breach::MaxNodes { .. }), _) => {
                Some(Reason::PartitionNodeLimit)
            }
            (Some(_), _) => Some(Reason::PartitionConfig),
            (None, PartitionState::Down) => Some(Reason::PartitionDown),
            (None, PartitionState::Inactive) => Some(Reason::PartitionInactive),
            (None, _) => None,
        }
    }
}

impl Breach {
    /// Whether a job that breaks this rule is accepted without a look at the nodes.
    pub(super) fn skips_fit_test(self, site: &Site) -> bool {
        match self {
            Self::Nodes { .. } | Self::MinNodes { .. } | Self::MaxNodes { .. } => {
                site.release.behaviours().node_limit_skips_fit_test
            }
            Self::Cpus { .. } => site.release.behaviours().cpu_limit_skips_fit_test,
            Self::Time { .. } | Self::Memory { .. } => false,
            _ => true,
        }
    }
}
