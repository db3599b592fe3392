//! The `--set` keys of the settings that explanations speak of.

use sim_core::explain::{LimitBreach, LimitOwner};
use sim_core::matcher::{Demand, Origin};
use sim_core::reason::{Counted, Holder, Rule};
use sim_core::site::MemoryRule;
use sim_core::{PartitionId, Site};

use crate::Setting;

/// The key of a setting that a partition or the cluster makes; `None` for what was typed or is unset.
pub fn default_key(site: &Site, partition: PartitionId, origin: Origin, name: &str) -> Option<String> {
    match origin {
        Origin::Partition => Some(partition_key(site, partition, name)),
        Origin::Cluster => Some(name.to_owned()),
        Origin::Typed | Origin::Unset => None,
    }
}

pub(super) fn partition_key(site: &Site, partition: PartitionId, name: &str) -> String {
    format!("partition.{}.{name}", site.partitions[partition].name)
}

/// The key of the default that gives a running job its memory.
pub fn memory_key(site: &Site, demand: &Demand) -> Option<String> {
    let (origin, name) = match demand.memory {
        _ if demand.memory_follows_gpus() => (demand.origins.memory_per_gpu, "DefMemPerGPU"),
        Some(MemoryRule::PerNode(_)) => (demand.origins.memory, "DefMemPerNode"),
        Some(MemoryRule::PerCpu(_)) | None => (demand.origins.memory, "DefMemPerCPU"),
    };
    default_key(site, demand.partition, origin, name)
}

/// The key of a limit, such as `qos.normal.MaxTRESPerUser`.
pub fn limit_key(site: &Site, breach: &LimitBreach) -> String {
    let (accounting, limit) = (site.final_accounting(), breach.limit);
    let thing = match limit.counted {
        Counted::Jobs => "Jobs",
        Counted::SubmittedJobs => "SubmitJobs",
        Counted::AccruingJobs => "JobsAccrue",
        Counted::Wall => "Wall",
        _ => "TRES",
    };
    let name = match limit.rule {
        Rule::Group => format!("Grp{thing}"),
        Rule::GroupMinutes => format!("Grp{thing}Mins"),
        Rule::GroupRunningMinutes => format!("Grp{thing}RunMins"),
        Rule::PerAccount => format!("Max{thing}PerAccount"),
        Rule::PerAccountRunningMinutes => format!("Max{thing}RunMinsPerAccount"),
        Rule::PerUser if limit.holder == Holder::Association => format!("Max{thing}"),
        Rule::PerUser => format!("Max{thing}PerUser"),
        Rule::PerUserRunningMinutes => format!("Max{thing}RunMinsPerUser"),
        Rule::PerJob if limit.counted == Counted::Wall => "MaxWall".to_owned(),
        Rule::PerJob => format!("Max{thing}PerJob"),
        Rule::PerJobMinutes => format!("Max{thing}MinsPerJob"),
        Rule::PerNode => format!("Max{thing}PerNode"),
        Rule::Minimum => format!("Min{thing}PerJob"),
    };
    match breach.owner {
        LimitOwner::Qos(qos) | LimitOwner::QosAccount(qos, _) | LimitOwner::QosUser(qos, _) => {
            format!("qos.{}.{name}", accounting.qos[qos].name)
        }
        LimitOwner::Association(id) => match &accounting.associations[id] {
            sim_core::site::Association { user: Some(user), .. } => format!("user.{user}.{name}"),
            association => format!("account.{}.{name}", association.account),
        },
    }
}

/// The limit moved just so far that the job passes.
pub(super) fn eased_limit(site: &Site, breach: &LimitBreach) -> Setting {
    let value = breach.in_use.saturating_add(breach.asked);
    Setting::new(
        limit_key(site, breach),
        breach.tres.as_ref().map_or(value.to_string(), |tres| format!("{tres}={value}")),
    )
}
