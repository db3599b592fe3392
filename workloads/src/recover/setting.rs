//! What a partition does to a request that says nothing.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sim_core::site::{MemoryRule, OverSubscribe, Partition, Unit};
use sim_core::{Limit, Mib, Site};

use crate::sacct::amounts::Memory;

/// The defaults and nodes of one partition. The default value stands for an unknown cluster.
#[derive(Debug, Default)]
pub struct Setting {
    pub is_known: bool,
    memory: Option<Memory>,
    memory_per_gpu: Option<Mib>,
    pub max_memory_per_cpu: Option<Mib>,
    pub cpus_per_gpu: Option<u32>,
    pub default_limit: Option<Limit>,
    /// Whether the configuration alone gives jobs more CPUs than whole cores would.
    pub rounds_up: bool,
    /// The distinct numbers of usable CPUs of its nodes.
    pub node_cpus: BTreeSet<u32>,
    pub node_memory: BTreeSet<Mib>,
    pub cpus_per_core: u32,
}

impl Setting {
    fn new(site: &Site, partition: &Partition) -> Self {
        let (own, cluster) = (partition.defaults, site.defaults);
        let nodes = || partition.nodes.iter().map(|node| &site.nodes[node]);
        let as_memory = |rule| match rule {
            MemoryRule::PerCpu(each) => Memory::Cpu(each),
            MemoryRule::PerNode(each) => Memory::Node(each),
        };
        let takes_whole_nodes = site.selection.linear || partition.oversubscribe == OverSubscribe::Exclusive;
        let unit = partition.consumable.unwrap_or(site.selection.consumable).unit;
        Self {
            is_known: true,
            memory: own.memory.or(cluster.memory).map(as_memory),
            memory_per_gpu: own.memory_per_gpu.or(cluster.memory_per_gpu),
            max_memory_per_cpu: match own.max_memory.or(cluster.max_memory) {
                Some(MemoryRule::PerCpu(each)) => Some(each),
                _ => None,
            },
            cpus_per_gpu: own.cpus_per_gpu.or(cluster.cpus_per_gpu),
            default_limit: partition.default_time.or(Some(partition.max_time)),
            rounds_up: takes_whole_nodes || unit == Unit::Socket || site.selection.one_task_per_core,
            node_cpus: nodes().map(|node| node.usable_cpus()).collect(),
            node_memory: nodes().flat_map(|node| [node.usable_memory(), node.memory]).collect(),
            cpus_per_core: nodes().map(|node| node.cpus_per_core()).max().unwrap_or(1),
        }
    }

    pub fn exceeds_a_node(&self, cpus: u32) -> bool {
        self.node_cpus.last().is_some_and(|&most| cpus > most)
    }

    /// What a job that names no memory gets; `None` is all of each node's.
    pub fn default_memory(&self, has_gpus: bool) -> Option<Memory> {
        self.memory_per_gpu.filter(|_| has_gpus).map(Memory::Gpu).or(self.memory)
    }
}

/// The setting of each partition.
#[derive(Default)]
pub struct Settings<'a> {
    /// The default partition is also under the empty name.
    by_name: FxHashMap<&'a str, Setting>,
    unknown: Setting,
}

impl<'a> Settings<'a> {
    pub fn of(site: Option<&'a Site>) -> Self {
        let Some(site) = site else { return Self::default() };
        let named = site.partitions.iter().map(|partition| (partition.name.as_str(), partition));
        let default = site.default_partition.map(|default| ("", &site.partitions[default]));
        let by_name = named.chain(default).map(|(name, partition)| (name, Setting::new(site, partition))).collect();
        Self { by_name, unknown: Setting::default() }
    }

    pub fn of_partition(&self, name: &str) -> &Setting {
        self.by_name.get(name).unwrap_or(&self.unknown)
    }
}
