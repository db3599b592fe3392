//! Refusals: Slurm's words, and the cause behind them.

use crate::matcher::ShapeId;
use crate::site::MemoryRule;
use crate::{Limit, PartitionId, QosId};

/// Why a submission was refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// The lines that sbatch prints before the error, such as a filter's message or the name of a limit.
    pub notes: Vec<String>,
    /// The error.
    pub error: SubmitError,
    /// What lies behind it.
    pub cause: Cause,
}

impl From<SubmitError> for Refusal {
    fn from(error: SubmitError) -> Self {
        error.because(Cause::AsStated)
    }
}

impl Refusal {
    /// sbatch's lines, joined by ` | `.
    pub fn message(&self) -> String {
        self.notes.iter().map(String::as_str).chain([self.error.words()]).collect::<Vec<_>>().join(" | ")
    }

    /// Whether the controller had made a job record before it refused, which wakes backfill.
    pub fn leaves_record(&self) -> bool {
        use SubmitError as E;
        matches!(self.error, E::NodeConfiguration | E::PartitionConfiguration | E::TopologyConfiguration)
    }

    /// The same refusal with these lines printed first.
    #[must_use]
    pub fn after(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.notes.splice(..0, lines);
        self
    }

    /// The command's own refusal of its options.
    pub(super) fn by_client(text: impl Into<String>) -> Self {
        SubmitError::Other(text.into()).because(Cause::Options)
    }
}

/// What lies behind a refusal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The message says all that there is to say.
    AsStated,
    /// The options contradict each other, as the message says.
    Options,
    /// The site's submit filter refused the job.
    Filter,
    /// No node has this feature.
    UnknownFeature(String),
    /// There is no such node.
    UnknownNode(String),
    /// This node is both required and excluded.
    RequiredAndExcluded(String),
    /// There is no such partition.
    UnknownPartition(String),
    /// `GresTypes` lacks this resource.
    UnknownGres(String),
    /// The cluster has fewer of this licence than the job asks for.
    Licence {
        /// The licence.
        name: String,
        /// How many the job asks for.
        asked: u64,
        /// How many exist.
        total: u64,
    },
    /// An array has an index that reaches `MaxArraySize`, or more tasks than `max_array_tasks`.
    ArraySize(u32),
    /// The user has no association with this account, or no default account.
    NoAssociation(Option<String>),
    /// There is no such QOS.
    UnknownQos(String),
    /// The user's association may not use this QOS.
    QosNotGranted(QosId),
    /// This QOS is only for reservations, or only for a partition.
    QosRestricted(QosId),
    /// The job has fewer tasks than nodes.
    FewerTasksThanNodes {
        /// Its tasks.
        tasks: u32,
        /// Its fewest nodes.
        nodes: u32,
    },
    /// A QOS or association limit refuses it.
    Limit(Box<crate::explain::LimitBreach>),
    /// A partition does not allow the job.
    Partition(PartitionId, Breach),
    /// Even an empty cluster cannot hold this shape; [`Matcher::diagnose`](crate::matcher::Matcher::diagnose) says why.
    NeverFits(ShapeId),
}

/// A rule of a partition that a job breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Breach {
    /// It is drained or inactive, without an open `Alternate`.
    Closed,
    /// `ReqResv`.
    NeedsReservation,
    /// `RootOnly`.
    RootOnly,
    /// More CPUs than it has, or than `MaxCPUsPerNode` leaves.
    Cpus { asked: u32, present: u64 },
    /// More nodes than it has.
    Nodes { asked: u32, present: u32 },
    /// `--nodelist` names nodes outside it.
    NodesOutside,
    /// `MinNodes`.
    MinNodes { asked: u32, limit: u32 },
    /// `MaxNodes`.
    MaxNodes { asked: u32, limit: u32 },
    /// Fewer tasks than `MinNodes`.
    Tasks { asked: u32, limit: u32 },
    /// `MaxTime`.
    Time { limit: Limit },
    /// `DefaultTime=0`, and the job gives no time.
    TimeRequired,
    /// `AllowQos` or `DenyQos`.
    Qos,
    /// `AllowGroups`.
    Group,
    /// `AllowAccounts` or `DenyAccounts`.
    Account,
    /// `MaxMemPerNode` or `MaxMemPerCPU`.
    Memory { limit: MemoryRule },
}

impl Breach {
    /// The refusal of a job that breaks this rule of `partition`.
    pub(super) fn refusal(self, partition: PartitionId) -> Refusal {
        let error = match self {
            Self::Closed => SubmitError::PartitionClosed,
            Self::NeedsReservation | Self::RootOnly => SubmitError::AccessDenied,
            Self::Cpus { .. } => SubmitError::TooManyCpus,
            Self::Nodes { .. } | Self::MinNodes { .. } | Self::MaxNodes { .. } => SubmitError::InvalidNodeCount,
            Self::NodesOutside => SubmitError::NodesOutsidePartition,
            Self::Tasks { .. } => SubmitError::InvalidTaskCount,
            Self::Time { .. } | Self::TimeRequired => SubmitError::InvalidTimeLimit,
            Self::Qos => SubmitError::InvalidQos,
            Self::Group => SubmitError::GroupNotPermitted,
            Self::Account => SubmitError::InvalidAccount,
            Self::Memory { .. } => SubmitError::TaskMemory,
        };
        error.because(Cause::Partition(partition, self))
    }
}

/// Declares each error with Slurm's message for it.
macro_rules! submit_errors {
    ($($name:ident: $words:literal,)*) => {
        /// The last line of a refusal.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum SubmitError {
            $(#[doc = $words] $name,)*
            /// Any other text, such as the client's own.
            Other(String),
        }

        impl SubmitError {
            /// Slurm's message.
            pub fn words(&self) -> &str {
                match self {
                    $(Self::$name => $words,)*
                    Self::Other(text) => text,
                }
            }
        }
    };
}

submit_errors! {
    AccessDenied: "Access/permission denied",
    AccountingPolicy: "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
    CircularDependency: "Circular job dependency",
    Dependency: "Job dependency problem",
    GroupNotPermitted: "User's group not permitted to use this partition",
    InvalidAccount: "Invalid account or account/partition combination specified",
    InvalidArray: "Invalid job array specification",
    InvalidFeature: "Invalid feature specification",
    InvalidGres: "Invalid generic resource (gres) specification",
    InvalidLicence: "Invalid license specification",
    InvalidNice: "Invalid --nice value",
    InvalidNodeCount: "Node count specification invalid",
    InvalidNodeName: "Invalid node name specified",
    InvalidPartition: "Invalid partition name specified",
    InvalidPreference: "Invalid preferred feature specification",
    InvalidQos: "Invalid qos specification",
    InvalidReservation: "Requested reservation is invalid",
    InvalidTaskCount: "Task count specification invalid",
    InvalidTimeLimit: "Requested time limit is invalid (missing or exceeds some limit)",
    InvalidTimeMin: "Invalid time-min specification (exceeds job's time or other limits)",
    MissingTimeLimit: "Time limit specification required, but not provided",
    MixedGresTypes: "Invalid GRES specification (with and without type identification)",
    NoDefaultPartition: "No partition specified or system default partition",
    NodeConfiguration: "Requested node configuration is not available",
    NodesBusy: "Requested nodes are busy",
    NodesOutsidePartition: "Requested nodes not in this partition",
    PartitionAssociation: "Multiple partition job request not supported when a partition is set in the association",
    PartitionClosed: "Required partition not available (inactive or drain)",
    PartitionConfiguration: "Requested partition configuration not available now",
    ReservationAccess: "Access denied to requested reservation",
    ReservationNotUsable: "Requested reservation not usable now",
    TaskMemory: "Memory required by task is not available",
    TooManyCpus: "More processors requested than permitted",
    TooManyJobs: "Resource temporarily unavailable",
    TopologyConfiguration: "Requested topology configuration is not available",
    UnsupportedGres: "Requested GRES option unsupported by configured SelectType plugin",
}

impl SubmitError {
    /// A refusal with this error and no other line.
    pub fn because(self, cause: Cause) -> Refusal {
        Refusal { notes: Vec::new(), error: self, cause }
    }
}
