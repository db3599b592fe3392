//! The table of partitions that the filter gets.

use mlua::{Lua, Table};
use sim_core::Site;
use sim_core::site::{Access, MemoryRule, OverSubscribe, Partition, PartitionState};

use super::constants::{INFINITE, NO_VAL, SHARED_FORCE};
use super::job_fields::minutes;
use crate::hostlist;

/// A record for each partition, kept for as long as the partitions stay the same.
#[derive(Default)]
pub(super) struct Partitions {
    described: Vec<Partition>,
    records: Vec<Table>,
}

impl Partitions {
    /// The partitions that `RootOnly` and `AllowGroups` leave to a user, by name.
    pub fn for_user(&mut self, lua: &Lua, site: &Site, user: &str) -> mlua::Result<Table> {
        if self.described != site.partitions {
            self.records =
                site.partitions.iter().map(|partition| record(lua, site, partition)).collect::<mlua::Result<_>>()?;
            self.described.clone_from(&site.partitions);
        }
        let table = lua.create_table()?;
        for (partition, record) in site.partitions.iter().zip(&self.records) {
            if user == "root" || (site.accounting.admits_user(partition, user) && !partition.root_only) {
                table.raw_set(partition.name.as_str(), record)?;
            }
        }
        Ok(table)
    }
}

fn record(lua: &Lua, site: &Site, partition: &Partition) -> mlua::Result<Table> {
    let record = lua.create_table_from(numbers(site, partition))?;
    for (kind, rule) in [("def", partition.defaults.memory), ("max", partition.defaults.max_memory)] {
        match rule {
            Some(MemoryRule::PerCpu(size)) => record.raw_set(format!("{kind}_mem_per_cpu"), size.0)?,
            Some(MemoryRule::PerNode(size)) => record.raw_set(format!("{kind}_mem_per_node"), size.0)?,
            None => record.raw_set(format!("{kind}_mem_per_node"), 0)?,
        }
    }
    for (kind, access) in
        [("accounts", &partition.accounts), ("groups", &partition.groups), ("qos", &partition.qos_access)]
    {
        match access {
            Access::All => {}
            Access::Allow(names) => record.raw_set(format!("allow_{kind}"), names.join(","))?,
            Access::Deny(names) => record.raw_set(format!("deny_{kind}"), names.join(","))?,
        }
    }
    record.raw_set("name", partition.name.as_str())?;
    record.raw_set("nodes", hostlist::of_nodes(site, partition.nodes.iter()))?;
    record.raw_set("alternate", partition.alternate.as_deref())?;
    record.raw_set("qos", partition.qos.as_deref())?;
    Ok(record)
}

fn numbers(site: &Site, partition: &Partition) -> [(&'static str, f64); 16] {
    let or_infinite = |limit: Option<u32>| limit.map_or(INFINITE, f64::from);
    let sharing = match partition.oversubscribe {
        OverSubscribe::Exclusive => 0.0,
        OverSubscribe::No => 1.0,
        OverSubscribe::Yes(jobs) => jobs.into(),
        OverSubscribe::Force(jobs) => SHARED_FORCE + f64::from(jobs),
    };
    let state = match partition.state {
        PartitionState::Inactive => 0.0,
        PartitionState::Down => 1.0,
        PartitionState::Drain => 2.0,
        PartitionState::Up => 3.0,
    };
    [
        ("default_time", partition.default_time.map_or(NO_VAL, minutes)),
        ("flag_default", site.default_partition.is_some_and(|id| site.partitions[id].name == partition.name).into()),
        ("max_cpus_per_node", or_infinite(partition.max_cpus_per_node)),
        ("max_cpus_per_socket", or_infinite(partition.max_cpus_per_socket)),
        ("max_nodes", or_infinite(partition.max_nodes)),
        ("max_nodes_orig", or_infinite(partition.max_nodes)),
        ("max_oversubscribe", sharing),
        ("max_share", sharing),
        ("max_time", minutes(partition.max_time)),
        ("min_nodes", partition.min_nodes.into()),
        ("min_nodes_orig", partition.min_nodes.into()),
        ("priority_job_factor", partition.job_factor.into()),
        ("priority_tier", partition.tier.into()),
        ("state_up", state),
        ("total_cpus", partition.nodes.iter().map(|node| f64::from(site.nodes[node].cpus)).sum()),
        ("total_nodes", partition.nodes.len() as f64),
    ]
}
