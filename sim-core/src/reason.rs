//! Why a job waits, in squeue's words.

use std::borrow::Cow;

use crate::site::{Access, Command};
use crate::{PartitionId, QosId, Site};

/// A pending reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Reason {
    #[default]
    None,
    Priority,
    Resources,
    /// Resources, where the pass has too few of the partition's nodes left to look at.
    NodesTaken,
    /// Resources, where no switch or block holds the job.
    Topology(TopologyProblem),
    /// `ReqNodeNotAvail` without details.
    NodeNotAvailable,
    /// `ReqNodeNotAvail`, naming the nodes at this position of [`Schedule::node_lists`](crate::Schedule::node_lists).
    NodesDown(u32),
    NodesReserved,
    Maintenance,
    Reservation,
    ReservationDeleted,
    /// `ReservationDeleted`, for the reservation that the command at this position of the site's made.
    ReservationGone(u32),
    Licences,
    Dependency,
    DependencyNeverSatisfied,
    ArrayThrottle,
    BeginTime,
    Deadline,
    Cleaning,
    HeldByUser,
    HeldByAdmin,
    BadConstraints,
    PartitionConfig,
    PartitionDown,
    PartitionInactive,
    PartitionNodeLimit,
    PartitionTimeLimit,
    MaxMemPerLimit,
    QosUsageThreshold,
    /// The partition's `AllowQos` or `DenyQos` keeps out this QOS.
    QosNotAllowed(PartitionId, QosId),
    Limit(LimitReached),
}

/// How a topology fails a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum TopologyProblem {
    RequiredNodesUnavailable,
    RequiredNodesApart,
    NoUnit,
    NoUnitForSegment,
    InsufficientResources,
    Weights,
    TooManyNodes,
    NoNodes,
}

/// A QOS or association limit that stops a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LimitReached {
    /// Whose limit it is.
    pub holder: Holder,
    /// Which of its limits.
    pub rule: Rule,
    /// What is counted.
    pub counted: Counted,
}

/// Who sets a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Holder {
    Qos,
    Association,
}

/// What a limit applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Rule {
    Group,
    GroupMinutes,
    GroupRunningMinutes,
    PerAccount,
    PerAccountRunningMinutes,
    PerUser,
    PerUserRunningMinutes,
    PerJob,
    PerJobMinutes,
    PerNode,
    Minimum,
}

/// What a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Counted {
    Jobs,
    SubmittedJobs,
    AccruingJobs,
    Wall,
    Cpus,
    Memory,
    Nodes,
    Billing,
    Gres,
    Licences,
}

impl Reason {
    /// The reason that the passes test, without the detail that squeue shows in its place.
    pub fn code(self) -> Self {
        match self {
            Self::NodesTaken | Self::Topology(_) => Self::Resources,
            Self::NodesDown(_) | Self::NodesReserved | Self::Maintenance => Self::NodeNotAvailable,
            Self::ReservationGone(_) => Self::ReservationDeleted,
            other => other,
        }
    }

    /// The sentence that squeue prints in place of [`Reason::words`], for the reasons that name something of the site's.
    pub fn description(self, site: &Site) -> Option<String> {
        match self {
            Self::QosNotAllowed(partition, qos) => {
                let (partition, qos) = (&site.partitions[partition], &site.accounting.qos.get(qos.index())?.name);
                let (verb, list, link) = match &partition.qos_access {
                    Access::All => return None,
                    Access::Allow(list) => ("allows", list.join(","), "not"),
                    Access::Deny(list) => ("denies", list.join(","), "including"),
                };
                let partition = &partition.name;
                Some(format!("Job's QOS not permitted to use this partition ({partition} {verb} {list} {link} {qos})"))
            }
            Self::ReservationGone(command) => match site.commands.get(command as usize)? {
                (_, Command::Reserve(reservation)) => Some(format!("Reservation {} was deleted", reservation.name)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether a QOS or an association is behind it.
    pub fn is_limit(self) -> bool {
        matches!(self, Self::Limit(_) | Self::QosUsageThreshold)
    }

    /// Whether it lapses as soon as a partition lets the job in.
    pub(crate) fn lapses_with_partition(self) -> bool {
        use Reason::{PartitionDown, PartitionInactive, PartitionNodeLimit, PartitionTimeLimit, QosUsageThreshold};
        matches!(self, PartitionNodeLimit | PartitionTimeLimit | PartitionDown | PartitionInactive | QosUsageThreshold)
    }

    /// Whether it is one of the three that come and go as a job moves up the queue.
    pub(crate) fn is_everyday(self) -> bool {
        matches!(self, Self::None | Self::Priority | Self::Resources)
    }

    /// What squeue prints, less the node list that follows [`Reason::NodesDown`] after a colon.
    pub fn words(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::None => "None",
            Self::Priority => "Priority",
            Self::Resources => "Resources",
            Self::NodesTaken => {
                "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions"
            }
            Self::Topology(problem) => problem.words(),
            Self::NodeNotAvailable => "ReqNodeNotAvail",
            Self::NodesDown(_) => "ReqNodeNotAvail, UnavailableNodes",
            Self::NodesReserved => "ReqNodeNotAvail, May be reserved for other job",
            Self::Maintenance => "ReqNodeNotAvail, Reserved for maintenance",
            Self::Reservation => "Reservation",
            Self::ReservationDeleted | Self::ReservationGone(_) => "ReservationDeleted",
            Self::Licences => "Licenses",
            Self::Dependency => "Dependency",
            Self::DependencyNeverSatisfied => "DependencyNeverSatisfied",
            Self::ArrayThrottle => "JobArrayTaskLimit",
            Self::BeginTime => "BeginTime",
            Self::Deadline => "DeadLine",
            Self::Cleaning => "Cleaning",
            Self::HeldByUser => "JobHeldUser",
            Self::HeldByAdmin => "JobHeldAdmin",
            Self::BadConstraints => "BadConstraints",
            Self::PartitionConfig => "PartitionConfig",
            Self::PartitionDown => "PartitionDown",
            Self::PartitionInactive => "PartitionInactive",
            Self::PartitionNodeLimit => "PartitionNodeLimit",
            Self::PartitionTimeLimit => "PartitionTimeLimit",
            Self::MaxMemPerLimit => "MaxMemPerLimit",
            Self::QosUsageThreshold => "QOSUsageThreshold",
            Self::QosNotAllowed(..) => "QOSNotAllowed",
            Self::Limit(limit) => return Cow::Owned(limit.words()),
        })
    }
}

impl TopologyProblem {
    fn words(self) -> &'static str {
        match self {
            Self::RequiredNodesUnavailable => "Required nodes lack available resources",
            Self::RequiredNodesApart => "Required nodes do not fit topology",
            Self::NoUnit => "No suitable topology unit found",
            Self::NoUnitForSegment => "No suitable topology unit found for segment",
            Self::InsufficientResources => "Insufficient resources in topology unit",
            Self::Weights => "Weight-based selection could not satisfy request within topology unit",
            Self::TooManyNodes => "Exceeded maximum node limit during topology allocation",
            Self::NoNodes => "No available nodes in topology",
        }
    }
}

impl LimitReached {
    /// The limit's name as a reason. Slurm composes these names, with exceptions.
    pub fn words(self) -> String {
        use {Counted as C, Rule as R};
        let qos = self.holder == Holder::Qos;
        let holder = if qos { "QOS" } else { "Assoc" };
        let thing = match (self.counted, self.rule) {
            (C::Jobs | C::AccruingJobs, _) => "Jobs",
            (C::SubmittedJobs, R::PerUser) => "SubmitJob",
            (C::SubmittedJobs, _) => "SubmitJobs",
            (C::Wall, R::Group) => "Wall",
            (C::Wall, _) => "WallDuration",
            (C::Cpus, R::GroupMinutes | R::GroupRunningMinutes) => "CPU",
            (C::Cpus, _) => "Cpu",
            (C::Memory, rule) if qos && rule != R::Group => "Memory",
            (C::Memory, _) => "Mem",
            (C::Nodes, _) => "Node",
            (C::Billing, _) => "Billing",
            (C::Gres, _) => "GRES",
            (C::Licences, _) => "License",
        };
        let says_limit = match self.counted {
            C::Jobs | C::AccruingJobs | C::SubmittedJobs | C::Wall | C::Cpus => true,
            C::Nodes => matches!(self.rule, R::Group | R::PerJob | R::PerUser),
            C::Memory => self.rule == R::Group,
            C::Billing | C::Gres | C::Licences => false,
        };
        let limit = if says_limit { "Limit" } else { "" };
        match self.rule {
            R::Group => format!("{holder}Grp{thing}{limit}"),
            R::GroupMinutes => format!("{holder}Grp{thing}Minutes{limit}"),
            R::GroupRunningMinutes => format!("{holder}Grp{thing}RunMinutes{limit}"),
            R::PerAccount => format!("Max{thing}PerAccount"),
            R::PerAccountRunningMinutes => format!("Max{thing}RunMinsPerAccount"),
            R::PerUser if qos => format!("QOSMax{thing}PerUser{limit}"),
            R::PerUser => format!("AssocMax{thing}{limit}"),
            R::PerUserRunningMinutes => format!("Max{thing}RunMinsPerUser"),
            R::PerJob => format!("{holder}Max{thing}PerJob{limit}"),
            R::PerJobMinutes => format!("{holder}Max{thing}MinutesPerJob{limit}"),
            R::PerNode => format!("{holder}Max{thing}PerNode"),
            R::Minimum if self.counted == C::Cpus => "QOSMinCpuNotSatisfied".into(),
            R::Minimum => format!("QOSMin{thing}"),
        }
    }
}
