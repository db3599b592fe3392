//! The words for amounts, nodes and settings, with a record of every setting that was cited.

use std::cell::RefCell;

use scenarios::explain::default_key;
use serde::Serialize;
use sim_core::matcher::{Amounts, Demand, Origin};
use sim_core::site::MemoryRule;
use sim_core::{Limit, Mib, NodeId, PartitionId, Seconds, Site};
use slurm_formats::values::time_limit_text;
use slurm_formats::{Origins, hostlist};

use crate::words::{count, counted, duration};

/// A list of nodes is cut short beyond so many characters.
const LONGEST_LIST: usize = 60;

/// A setting that an explanation rests on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Cited {
    /// Its key for `--set`.
    key: String,
    value: Option<String>,
    file: Option<String>,
    line: Option<u64>,
}

pub(super) struct Terms<'a> {
    pub site: &'a Site,
    origins: &'a Origins,
    cited: RefCell<Vec<Cited>>,
}

pub(super) fn mb(amount: Mib) -> String {
    format!("{} MB", count(amount.0))
}

pub(super) fn cpus(amount: impl Into<u64>) -> String {
    counted(amount.into(), "CPU")
}

pub(super) fn gpus(amount: impl Into<u64>) -> String {
    counted(amount.into(), "GPU")
}

pub(super) fn length(seconds: Seconds) -> String {
    duration(seconds as f64)
}

pub(super) fn limit_words(limit: Limit) -> String {
    time_limit_text(limit)
}

/// `a`, `a and b`, `a, b and c`.
pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// The first few, and how many more there are.
pub(super) fn some_of(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    listed(items.take(most).chain((more > 0).then(|| format!("{} more", count(more as u64)))))
}

pub(super) fn holdings(cpu_count: u32, memory: Mib, gpu_count: u32) -> String {
    listed(
        [Some(cpus(cpu_count)), (memory > Mib::ZERO).then(|| mb(memory)), (gpu_count > 0).then(|| gpus(gpu_count))]
            .into_iter()
            .flatten(),
    )
}

pub(super) fn size(amounts: &Amounts) -> String {
    format!("{} on {}", holdings(amounts.cpus, amounts.memory, amounts.gpus), counted(amounts.nodes.into(), "node"))
}

impl<'a> Terms<'a> {
    pub fn new(site: &'a Site, origins: &'a Origins) -> Self {
        Self { site, origins, cited: RefCell::default() }
    }

    /// The settings cited since the last call.
    pub fn take_cited(&self) -> Vec<Cited> {
        self.cited.take()
    }

    /// Where a setting was made, such as `slurm.conf:4`.
    pub fn place(&self, key: &str) -> Option<String> {
        let (place, file, line) = match self.origins.of(key)? {
            slurm_formats::Origin::Line(path, line) => {
                let name = path.file_name().unwrap_or(path.as_os_str());
                (format!("{}:{line}", name.display()), Some(path.display().to_string()), Some(line))
            }
            other => (other.to_string(), None, None),
        };
        let (cited, mut all) =
            (Cited { key: key.to_owned(), value: self.origins.value(key), file, line }, self.cited.borrow_mut());
        if !all.contains(&cited) {
            all.push(cited);
        }
        Some(place)
    }

    /// These words, and where the setting was made.
    pub fn placed(&self, words: impl std::fmt::Display, key: &str) -> String {
        self.place(key).map_or_else(|| words.to_string(), |place| format!("{words} ({place})"))
    }

    /// `DefMemPerCPU=1024 (slurm.conf:4)`; `value` stands where no line gives one.
    pub fn setting(&self, key: &str, value: impl ToString) -> String {
        let name = key.rsplit('.').next().unwrap_or(key);
        self.placed(format_args!("{name}={}", self.origins.value(key).unwrap_or_else(|| value.to_string())), key)
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.origins.value(key).is_some()
    }

    pub fn of_partition(&self, partition: PartitionId, name: &str, value: impl ToString) -> String {
        self.setting(&format!("partition.{}.{name}", self.site.partitions[partition].name), value)
    }

    /// The first of these settings that the partition or else the cluster makes.
    pub fn in_force(&self, partition: PartitionId, names: &[&str]) -> Option<String> {
        let own = names.iter().map(|name| format!("partition.{}.{name}", self.site.partitions[partition].name));
        own.chain(names.iter().map(ToString::to_string)).find(|key| self.is_set(key)).map(|key| self.setting(&key, ""))
    }

    pub fn of_node(&self, node: NodeId, name: &str, value: impl ToString) -> String {
        self.setting(&format!("nodes.{}.{name}", self.site.nodes[node].name), value)
    }

    pub fn partition(&self, partition: PartitionId) -> String {
        format!("partition {}", self.site.partitions[partition].name)
    }

    pub fn nodes(&self, nodes: impl IntoIterator<Item = NodeId>) -> String {
        let nodes: Vec<NodeId> = nodes.into_iter().collect();
        let list = hostlist::of_nodes(self.site, nodes.iter().copied());
        if list.len() <= LONGEST_LIST || nodes.len() < 4 {
            return list;
        }
        format!(
            "{} and {} more",
            hostlist::of_nodes(self.site, nodes[..3].iter().copied()),
            count(nodes.len() as u64 - 3)
        )
    }

    /// What jobs can get of a node.
    pub fn hardware(&self, node: NodeId) -> String {
        let node = &self.site.nodes[node];
        let cores = (node.cpus_per_core() > 1)
            .then(|| format!(" on {}", counted((node.usable_cpus() / node.cpus_per_core()).into(), "core")));
        let devices = (node.gpus() > 0).then(|| format!(", {}", gpus(node.gpus())));
        format!(
            "{}{}, {}{}",
            cpus(node.usable_cpus()),
            cores.unwrap_or_default(),
            mb(node.usable_memory()),
            devices.unwrap_or_default()
        )
    }

    /// An amount as the option that was typed, or as the default that applies.
    fn source(&self, demand: &Demand, origin: Origin, (option, name): (&str, &str), value: u64) -> String {
        match default_key(self.site, demand.partition, origin, name) {
            Some(key) => self.setting(&key, value),
            None => format!("{option}={value}"),
        }
    }

    /// The source of the memory per node or per CPU.
    pub fn memory(&self, demand: &Demand) -> String {
        let origin = demand.origins.memory;
        match demand.memory {
            Some(MemoryRule::PerCpu(amount)) if demand.origins.cpus_added_for.is_some() => {
                format!("{} per CPU", mb(amount))
            }
            Some(MemoryRule::PerCpu(amount)) => {
                self.source(demand, origin, ("--mem-per-cpu", "DefMemPerCPU"), amount.0)
            }
            Some(MemoryRule::PerNode(amount)) => self.source(demand, origin, ("--mem", "DefMemPerNode"), amount.0),
            None if origin == Origin::Typed => "--mem=0".to_owned(),
            None => "neither --mem nor DefMemPerCPU or DefMemPerNode is set".to_owned(),
        }
    }

    pub fn memory_per_gpu(&self, demand: &Demand) -> String {
        let amount = demand.memory_per_gpu.unwrap_or_default().0;
        self.source(demand, demand.origins.memory_per_gpu, ("--mem-per-gpu", "DefMemPerGPU"), amount)
    }

    /// The source of the memory that a running job holds.
    pub fn held_memory(&self, demand: &Demand) -> String {
        if demand.memory_follows_gpus() { self.memory_per_gpu(demand) } else { self.memory(demand) }
    }

    pub fn cpus_per_gpu(&self, demand: &Demand) -> Option<String> {
        Some(self.source(
            demand,
            demand.origins.cpus_per_gpu,
            ("--cpus-per-gpu", "DefCpuPerGPU"),
            demand.cpus_per_gpu?.into(),
        ))
    }

    /// What limits the job to one task per core.
    pub fn one_task_per_core(&self) -> String {
        if self.site.selection.one_task_per_core {
            self.placed("CR_ONE_TASK_PER_CORE", "SelectTypeParameters")
        } else {
            "--ntasks-per-core=1".to_owned()
        }
    }

    /// How `MaxMemPerCPU` added CPUs to the job, if it did.
    pub fn cpus_added(&self, demand: &Demand) -> Option<String> {
        let (limit, origin) = demand.origins.cpus_added_for?;
        let setting = self.source(demand, origin, ("", "MaxMemPerCPU"), limit.0);
        let (each, least) = (cpus(demand.size.cpus_per_task), cpus(demand.size.min_cpus_per_node));
        Some(format!(
            "Its memory exceeds {setting}, so Slurm adds CPUs: {each} per task and at least {least} per node."
        ))
    }
}
