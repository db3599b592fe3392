//! The size that options state, before any cluster's defaults.

use sim_core::Mib;
use sim_core::workload::{GresCount, JobOptions, Resources};

/// Totals for a job or one array task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestSize {
    pub nodes: u64,
    pub cpus: u64,
    pub gpus: u64,
    pub memory: Option<Mib>,
}

impl RequestSize {
    pub fn of(options: &JobOptions) -> Self {
        Self::of_resources(&options.resources)
    }

    pub fn of_resources(resources: &Resources) -> Self {
        let count = |count: Option<u32>| count.map(u64::from);
        let (tasks, per_node) = (count(resources.tasks), count(resources.tasks_per_node));
        let from_tasks = tasks.zip(per_node).map(|(tasks, per_node)| tasks.div_ceil(per_node));
        let listed = resources.required_nodes.len().max(1) as u64;
        let nodes = count(resources.nodes.map(|(least, _)| least)).or(from_tasks).unwrap_or(listed);
        let tasks = tasks.unwrap_or(nodes * per_node.unwrap_or(1));
        let gpus = [
            gpus_in(&resources.gpus),
            (gpus_in(&resources.gres) + gpus_in(&resources.gpus_per_node)).saturating_mul(nodes),
            gpus_in(&resources.gres_per_task).saturating_mul(tasks),
        ];
        let gpus = gpus.into_iter().max().unwrap_or_default();
        let for_gpus = gpus.saturating_mul(count(resources.cpus_per_gpu).unwrap_or(0));
        let cpus = tasks.saturating_mul(count(resources.cpus_per_task).unwrap_or(1)).max(for_gpus).min(u32::MAX.into());
        let amounts =
            [(resources.memory_per_node, nodes), (resources.memory_per_cpu, cpus), (resources.memory_per_gpu, gpus)];
        let memory = amounts.into_iter().find_map(|(each, count)| Some(each? * count));
        Self { nodes, cpus, gpus, memory: memory.filter(|&memory| memory > Mib::ZERO) }
    }
}

/// The GPUs in a list of generic resources.
pub fn gpus_in(gres: &[GresCount]) -> u64 {
    gres.iter().filter(|gres| gres.name == "gpu").map(|gres| gres.count).sum()
}
