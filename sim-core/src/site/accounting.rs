//! The accounting database: associations, QOS and their limits.

use super::{Access, Partition, PreemptMode};
use crate::{AssocId, Limit, QosId, Seconds};

/// Amounts by TRES name: `cpu`, `mem` (MB), `node`, `billing`, `gres/gpu`, `gres/gpu:a100`, `license/name`.
pub type TresList = Vec<(String, u64)>;

/// The database's content. Later commands only change or append entries, so identifiers stay valid.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accounting {
    /// Whether there is a database. Without one the lists are empty, and age and fair share weigh nothing.
    pub enabled: bool,
    /// `AccountingStorageEnforce`, with what each value implies.
    pub enforce: Enforcement,
    /// `AccountingStorageTRES` beyond the built-in `cpu`, `mem`, `node` and `billing`.
    pub tracked_tres: Vec<String>,
    /// In order of creation, starting with `normal`.
    pub qos: Vec<Qos>,
    /// In order of creation, starting with the root account and the root user.
    pub associations: Vec<Association>,
    /// Each known group with its members. Users pass the test for a group that is not listed here.
    pub groups: Vec<(String, Vec<String>)>,
}

impl Accounting {
    /// Whether the partition's `AllowQos` or `DenyQos` lets this QOS in.
    pub(crate) fn admits_qos(&self, partition: &Partition, qos: QosId) -> bool {
        partition.qos_access.admits(std::iter::once(self.qos[qos].name.as_str()))
    }

    /// Whether the partition's `AllowAccounts` or `DenyAccounts` lets in this association, by its accounts at any level.
    pub(crate) fn admits_account(&self, partition: &Partition, association: Option<AssocId>) -> bool {
        let lineage = association.into_iter().flat_map(|association| self.lineage(association));
        partition.accounts.admits(lineage.map(|level| self.associations[level].account.as_str()))
    }

    /// The members of a group, if they are known.
    pub fn members(&self, group: &str) -> Option<&[String]> {
        self.groups.iter().find(|(name, _)| name == group).map(|(_, members)| &members[..])
    }

    /// Whether the partition's `AllowGroups` lets this user in. A group whose members are not known has everybody.
    pub fn admits_user(&self, partition: &Partition, user: &str) -> bool {
        let has_user = |group: &String| self.members(group).is_none_or(|members| members.iter().any(|it| it == user));
        !matches!(&partition.groups, Access::Allow(groups) if !groups.iter().any(has_user))
    }

    /// The QOS of this name.
    pub fn qos_named(&self, name: &str) -> Option<QosId> {
        self.qos.iter().position(|qos| !qos.deleted && qos.name.eq_ignore_ascii_case(name)).map(QosId::at)
    }

    /// The association and its ancestors, up to the root.
    pub fn lineage(&self, association: AssocId) -> impl Iterator<Item = AssocId> + '_ {
        std::iter::successors(Some(association), |&child| self.associations[child].parent)
    }

    /// A value that the association sets or else inherits from its nearest ancestor.
    pub fn inherited<'a, T>(&'a self, association: AssocId, value: impl Fn(&'a Association) -> Option<T>) -> Option<T> {
        self.lineage(association).find_map(|level| value(&self.associations[level]))
    }
}

/// `AccountingStorageEnforce`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Enforcement {
    /// A job needs an association.
    pub associations: bool,
    /// Limits apply.
    pub limits: bool,
    /// A job needs a QOS that its association allows.
    pub qos: bool,
    /// A job starts only if it can finish within the limits on minutes.
    pub safe: bool,
}

/// An account, or a user within an account.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Association {
    /// The account's association above this one; `None` for the root.
    pub parent: Option<AssocId>,
    /// The account's name.
    pub account: String,
    /// The user's name; `None` for the account itself.
    pub user: Option<String>,
    /// The only partition that this user association is for.
    pub partition: Option<String>,
    /// Whether `account` is the user's default account.
    pub is_default: bool,
    /// `Fairshare`; `None` for `parent`.
    pub shares: Option<u32>,
    /// `Priority`; inherited if unset.
    pub priority: Option<u32>,
    /// `QOS`; inherited if unset.
    pub qos: Option<Vec<QosId>>,
    /// `DefaultQOS`; inherited if unset.
    pub default_qos: Option<QosId>,
    /// The `Grp*` limits, on this association and all below it together.
    pub group: SharedLimits,
    /// `MaxJobs`, `MaxJobsAccrue`, `MaxSubmitJobs` and `MaxTRESRunMins`; each is inherited if unset.
    pub per_user: SharedLimits,
    /// The limits on one job; each is inherited if unset.
    pub per_job: JobLimits,
    /// `MinPrioThreshold`; inherited if unset.
    pub min_priority_to_reserve: Option<u32>,
    /// A user association's `RawUsage` at second 0, in billing-seconds.
    pub initial_usage: f64,
    /// Removed by a command.
    pub deleted: bool,
}

/// A quality of service.
#[derive(Clone, Debug, PartialEq)]
pub struct Qos {
    /// `Name`.
    pub name: String,
    /// `Priority`.
    pub priority: u32,
    /// `Flags`.
    pub flags: QosFlags,
    /// `Preempt`.
    pub preempts: Vec<QosId>,
    /// `PreemptMode`; `None` for `cluster`.
    pub preempt_mode: Option<PreemptMode>,
    /// `PreemptExemptTime`.
    pub exempt_time: Option<Seconds>,
    /// `GraceTime`.
    pub grace_time: Seconds,
    /// `UsageFactor`.
    pub usage_factor: f64,
    /// `UsageThreshold`.
    pub usage_threshold: Option<f64>,
    /// `LimitFactor`.
    pub limit_factor: Option<f64>,
    /// `MinPrioThreshold`.
    pub min_priority_to_reserve: Option<u32>,
    /// The `Grp*` limits.
    pub group: SharedLimits,
    /// The `Max*PerAccount` limits.
    pub per_account: SharedLimits,
    /// The `Max*PerUser` limits.
    pub per_user: SharedLimits,
    /// The limits on one job.
    pub per_job: JobLimits,
    /// Removed by a command.
    pub deleted: bool,
}

impl Qos {
    /// A QOS without limits.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            priority: 0,
            flags: QosFlags::default(),
            preempts: Vec::new(),
            preempt_mode: None,
            exempt_time: None,
            grace_time: 0,
            usage_factor: 1.0,
            usage_threshold: None,
            limit_factor: None,
            min_priority_to_reserve: None,
            group: SharedLimits::default(),
            per_account: SharedLimits::default(),
            per_user: SharedLimits::default(),
            per_job: JobLimits::default(),
            deleted: false,
        }
    }
}

/// A QOS's `Flags`, each under its own name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct QosFlags {
    pub deny_on_limit: bool,
    pub enforce_usage_threshold: bool,
    pub no_decay: bool,
    pub no_reserve: bool,
    pub over_part_qos: bool,
    pub partition_max_nodes: bool,
    pub partition_min_nodes: bool,
    pub partition_time_limit: bool,
    /// The TRES limits are percentages of the cluster, or of the partition for a partition's QOS.
    pub relative: bool,
    pub requires_reservation: bool,
    pub usage_factor_safe: bool,
}

/// Limits on several jobs together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedLimits {
    /// Running jobs.
    pub jobs: Option<u32>,
    /// Waiting jobs that gain priority with age.
    pub accruing_jobs: Option<u32>,
    /// Waiting and running jobs.
    pub submitted_jobs: Option<u32>,
    /// Run time used; `Grp` only.
    pub wall: Option<Limit>,
    /// TRES in use.
    pub tres: TresList,
    /// TRES-minutes used; `Grp` only.
    pub tres_minutes: TresList,
    /// TRES-minutes that running jobs have left.
    pub tres_running_minutes: TresList,
}

/// Limits on one job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobLimits {
    /// `MaxWall`.
    pub wall: Option<Limit>,
    /// `MaxTRES`.
    pub tres: TresList,
    /// `MaxTRESPerNode`.
    pub tres_per_node: TresList,
    /// `MaxTRESMins`.
    pub tres_minutes: TresList,
    /// `MinTRES`; QOS only.
    pub min_tres: TresList,
}
