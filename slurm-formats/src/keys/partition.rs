//! The keys of a `PartitionName` line.

use sim_core::site::{Access, Consumable, OverSubscribe, Partition, PartitionState, Unit};

use super::Effect::{Assumed, LookedUp, Unmodelled, Value};
use super::options::consumable;
use super::read::{
    self, allowed, cpus_per_gpu, limit, minutes, number, optional_megabytes, optional_number, per_cpu, per_node,
    seconds, short, some,
};
use super::{Effect, Key, Objection, Table, Unknown, key};
use crate::InputError;
use crate::values::{boolean, choice, count, is_any_of, items};

const WHOLE_BLOCKS: &str = "whole blocks or switches for each job";

pub(crate) static PARTITION: Table<Partition> = Table {
    entry: "key of a partition",
    keys: &[
        key("AllocNodes", Assumed("Jobs are submitted from hosts that AllocNodes admits")),
        field!("DenyAccounts", accounts, denied),
        field!("DenyQos", qos_access, denied),
        key("AllowAccounts", Value(|partition, text| allow(&mut partition.accounts, &text.to_lowercase()))),
        key("AllowGroups", Value(|partition, text| allow(&mut partition.groups, text))),
        key("AllowQos", Value(|partition, text| allow(&mut partition.qos_access, &text.to_lowercase()))),
        field!("Alternate", alternate, name),
        key("Default", LookedUp),
        field!("DefaultTime", default_time, unless_none(limit)),
        field!("DefCpuPerGPU", defaults.cpus_per_gpu, cpus_per_gpu),
        field!("DefMemPerCPU", defaults.memory, per_cpu),
        field!("DefMemPerGPU", defaults.memory_per_gpu, optional_megabytes),
        field!("DefMemPerNode", defaults.memory, per_node),
        key("ExclusiveTopo", Unmodelled(WHOLE_BLOCKS)),
        field!("ExclusiveUser", exclusive_user, boolean),
        field!("OverSubscribe", oversubscribe, oversubscribe),
        key("Exclusive", Value(exclusive)),
        field!("GraceTime", grace_time, seconds),
        field!("LLN", least_loaded, boolean),
        field!("MaxCPUsPerNode", max_cpus_per_node, optional_number),
        field!("MaxCPUsPerSocket", max_cpus_per_socket, optional_number),
        field!("MaxMemPerCPU", defaults.max_memory, per_cpu),
        field!("MaxMemPerNode", defaults.max_memory, per_node),
        field!("MaxNodes", max_nodes, optional_number),
        field!("MaxTime", max_time, limit),
        field!("MinNodes", min_nodes, number),
        key("Nodes", LookedUp),
        field!("OverTimeLimit", over_time_limit, unless_none(minutes)),
        key("PartitionName", LookedUp),
        field!("PowerDownOnIdle", power_down_on_idle, boolean),
        field!("PreemptMode", preempt_mode, |text| read::preempt_mode(text).map(|(mode, _)| Some(mode))),
        key("Priority", LookedUp),
        field!("PriorityJobFactor", job_factor, short),
        field!("PriorityTier", tier, short),
        field!("QOS", qos, |text: &str| name(&text.to_lowercase())),
        field!("ReqResv", needs_reservation, boolean),
        field!("ResumeTimeout", resume_timeout, some(seconds)),
        field!("RootOnly", root_only, boolean),
        field!("SelectTypeParameters", consumable, own_consumable),
        key("Shared", LookedUp),
        field!("State", state, state),
        field!("SuspendTime", suspend_after, some(read::idle_time)),
        field!("SuspendTimeout", suspend_timeout, some(seconds)),
        key("Topology", Unmodelled("a named topology")),
        field!("TRESBillingWeights", billing_weights, read::tres_weights),
    ],
    inert: "CpuBind DisableRootJobs Hidden",
    unknown: Unknown::Refused,
};

fn name(text: &str) -> Result<Option<String>, InputError> {
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

fn unless_none<T>(reader: fn(&str) -> Result<T, InputError>) -> impl Fn(&str) -> Result<Option<T>, InputError> {
    move |text| if text.eq_ignore_ascii_case("NONE") { Ok(None) } else { reader(text).map(Some) }
}

fn denied(text: &str) -> Result<Access, InputError> {
    let names: Vec<String> = items(text).map(str::to_lowercase).collect();
    Ok(if names.is_empty() { Access::All } else { Access::Deny(names) })
}

/// A list of those allowed beats a list of those denied, but `ALL` does not.
fn allow(access: &mut Access, text: &str) -> Result<(), Objection> {
    if let Some(list) = allowed(text) {
        *access = list;
    }
    Ok(())
}

fn oversubscribe(text: &str) -> Result<OverSubscribe, InputError> {
    /// Each job that may share a core adds a row to every node's state.
    const MOST_JOBS: u16 = 1000;
    let (word, jobs) = text.split_once(':').unwrap_or((text, "4"));
    let jobs = count::<u16>(jobs)?.min(MOST_JOBS);
    let modes = [
        ("NO", OverSubscribe::No),
        ("EXCLUSIVE", OverSubscribe::Exclusive),
        ("YES", if jobs > 1 { OverSubscribe::Yes(jobs) } else { OverSubscribe::No }),
        ("FORCE", if jobs > 0 { OverSubscribe::Force(jobs) } else { OverSubscribe::No }),
    ];
    choice(word, &modes)
}

fn exclusive(partition: &mut Partition, text: &str) -> Result<(), Objection> {
    choice(text, &[("NO", ()), ("NONE", ()), ("NODE", ()), ("USER", ()), ("TOPO", ())])?;
    partition.exclusive_user = text.eq_ignore_ascii_case("USER");
    if text.eq_ignore_ascii_case("TOPO") {
        return Err(Objection::Unmodelled(WHOLE_BLOCKS));
    } else if text.eq_ignore_ascii_case("NODE") {
        partition.oversubscribe = OverSubscribe::Exclusive;
    } else if is_any_of(text, &["NO", "NONE"]) && partition.oversubscribe == OverSubscribe::Exclusive {
        partition.oversubscribe = OverSubscribe::No;
    }
    Ok(())
}

fn own_consumable(text: &str) -> Result<Option<Consumable>, InputError> {
    let choices = [
        ("CR_Core", consumable(Unit::Core, false)),
        ("CR_Core_Memory", consumable(Unit::Core, true)),
        ("CR_Socket", consumable(Unit::Socket, false)),
        ("CR_Socket_Memory", consumable(Unit::Socket, true)),
        ("NONE", None),
    ];
    choice(items(text).next().unwrap_or("NONE"), &choices)
}

fn state(text: &str) -> Result<PartitionState, InputError> {
    use PartitionState::{Down, Drain, Inactive, Up};
    choice(text, &[("UP", Up), ("DOWN", Down), ("DRAIN", Drain), ("DRAINED", Drain), ("INACTIVE", Inactive)])
}
