//! Applies one partition's defaults and limits to a job.

use super::partitions::Totals;
use super::request::JobRecord;
use crate::matcher::{Demand, Geometry, NodeChoice, Origin, Origins, PartitionRules, Size, narrow};
use crate::site::{MemoryRule, OverSubscribe, Partition, PreemptAction, RequestDefaults, Unit};
use crate::workload::{Exclusive, Hint, Resources};
use crate::{Mib, PartitionId, Site};

/// Slurm's bound on the nodes of any job.
const MOST_NODES: u32 = 500_000;

/// The job as it stands in one partition, before its features; and the memory limit that it exceeds there.
pub(super) fn demand(
    site: &Site,
    asked: &Resources,
    record: &JobRecord,
    id: PartitionId,
    totals: Totals,
) -> (Demand, Option<MemoryRule>) {
    let partition = &site.partitions[id];
    let has_gpus = record.gres.iter().any(|request| request.is_gpu());
    let memory = match (asked.memory_per_node.map(MemoryRule::PerNode), asked.memory_per_cpu.map(MemoryRule::PerCpu)) {
        (Some(rule), _) | (_, Some(rule)) => (Some(rule).filter(|&rule| amount(rule) > Mib::ZERO), Origin::Typed),
        _ => setting(site, partition, |defaults| defaults.memory),
    };
    let memory_per_gpu = match asked.memory_per_gpu.filter(|&amount| amount > Mib::ZERO) {
        typed @ Some(_) => (typed, Origin::Typed),
        None => setting(site, partition, |defaults| defaults.memory_per_gpu.filter(|_| has_gpus)),
    };
    let cpus_per_gpu = match asked.cpus_per_gpu {
        typed @ Some(_) => (typed, Origin::Typed),
        None => setting(site, partition, |defaults| {
            defaults.cpus_per_gpu.filter(|_| has_gpus && asked.cpus_per_task.is_none())
        }),
    };
    let mut demand = Demand {
        partition: id,
        rules: rules(site, partition),
        nodes: node_choice(partition, asked, record),
        size: size(site, partition, asked, record),
        geometry: geometry(site, asked),
        memory: memory.0,
        memory_per_gpu: memory_per_gpu.0,
        cpus_per_gpu: cpus_per_gpu.0,
        gres: record.gres.clone(),
        enforce_binding: asked.enforce_binding == Some(true) && !record.gres.is_empty(),
        tmp_disk: asked.tmp_disk.unwrap_or_default(),
        exclusive: asked.exclusive,
        oversubscribe: asked.oversubscribe,
        origins: Origins {
            memory: memory.1,
            memory_per_gpu: memory_per_gpu.1,
            cpus_per_gpu: cpus_per_gpu.1,
            cpus_per_task: if asked.cpus_per_task.is_some() { Origin::Typed } else { Origin::Unset },
            ..Origins::default()
        },
    };
    let (limit, origin) = setting(site, partition, |defaults| defaults.max_memory);
    let exceeded = limit.filter(|&limit| !fit_memory_limit(site, &mut demand, limit, origin, totals));
    raise_cpus(&mut demand);
    (demand, exceeded)
}

/// A setting of the partition, or else of the cluster.
fn setting<T>(
    site: &Site,
    partition: &Partition,
    value: impl Fn(&RequestDefaults) -> Option<T>,
) -> (Option<T>, Origin) {
    match (value(&partition.defaults), value(&site.defaults)) {
        (own @ Some(_), _) => (own, Origin::Partition),
        (None, inherited @ Some(_)) => (inherited, Origin::Cluster),
        (None, None) => (None, Origin::Unset),
    }
}

fn amount(rule: MemoryRule) -> Mib {
    let (MemoryRule::PerCpu(amount) | MemoryRule::PerNode(amount)) = rule;
    amount
}

fn rules(site: &Site, partition: &Partition) -> PartitionRules {
    let cluster_wide = site.selection.consumable;
    PartitionRules {
        consumable: partition.consumable.filter(|_| cluster_wide.unit != Unit::Cpu).unwrap_or(cluster_wide),
        least_loaded: partition.least_loaded || site.selection.least_loaded,
        oversubscribe: partition.oversubscribe,
        exclusive_user: partition.exclusive_user,
        tier: partition.tier,
        preemptible: partition.preempt_mode.is_none_or(|mode| mode.action != PreemptAction::Off),
        max_cpus_per_node: partition.max_cpus_per_node,
        max_cpus_per_socket: partition.max_cpus_per_socket,
        first_node_memory: partition.nodes.first().map_or(Mib::ZERO, |node| site.nodes[node].usable_memory()),
    }
}

fn node_choice(partition: &Partition, asked: &Resources, record: &JobRecord) -> NodeChoice {
    NodeChoice {
        not_excluded: record
            .excluded
            .as_ref()
            .map_or_else(|| partition.nodes.clone(), |excluded| partition.nodes.without(excluded)),
        required: record.required.clone(),
        contiguous: asked.contiguous,
        spread: asked.spread,
        max_switches: asked.switches.map(|(count, _)| count),
        segment: asked.segment,
        ..NodeChoice::default()
    }
}

fn size(site: &Site, partition: &Partition, asked: &Resources, record: &JobRecord) -> Size {
    let waived = record.qos_flags;
    let by_tasks =
        asked.tasks.map(|tasks| tasks.div_ceil(asked.tasks_per_node.unwrap_or(1).max(1)).max(record.min_nodes));
    let implied = by_tasks.filter(|_| site.release.behaviours().tasks_bound_nodes);
    let own_max_nodes = record.max_nodes.or(implied);
    let min_nodes =
        if waived.partition_min_nodes { record.min_nodes } else { record.min_nodes.max(partition.min_nodes) };
    let partition_max = partition.max_nodes.filter(|_| !waived.partition_max_nodes || own_max_nodes.is_none());
    let max_nodes = [own_max_nodes, partition_max].into_iter().flatten().fold(MOST_NODES, u32::min);
    let cpus_per_task = asked.cpus_per_task.unwrap_or(1).max(1);
    let tasks_per_node = asked.tasks_per_node.filter(|&tasks| tasks > 0);
    let node_tasks = tasks_per_node.filter(|_| !asked.overcommit && asked.tasks > Some(1)).unwrap_or(1);
    Size {
        own_min_nodes: record.min_nodes,
        own_max_nodes,
        min_nodes,
        wanted_nodes: if record.max_nodes.is_some() && !asked.use_min_nodes { max_nodes } else { min_nodes },
        max_nodes,
        tasks: asked.tasks.filter(|&tasks| tasks > 0),
        tasks_sent: record.tasks_sent,
        tasks_per_node,
        tasks_per_gpu: asked.tasks_per_gpu.filter(|&tasks| tasks > 0),
        cpus_per_task,
        min_cpus: record.min_cpus.max(1),
        min_cpus_per_node: asked.min_cpus_per_node.unwrap_or(1).max(cpus_per_task.saturating_mul(node_tasks)),
        overcommit: asked.overcommit,
    }
}

fn geometry(site: &Site, asked: &Resources) -> Geometry {
    let one_task = site.selection.one_task_per_core && asked.hint != Some(Hint::Multithread);
    let positive = |count: Option<u32>| count.filter(|&count| count > 0);
    Geometry {
        sockets_per_node: positive(asked.sockets_per_node),
        cores_per_socket: positive(asked.cores_per_socket),
        threads_per_core: positive(asked.threads_per_core),
        tasks_per_socket: positive(asked.tasks_per_socket),
        tasks_per_core: positive(asked.tasks_per_core).or(one_task.then_some(1)),
        core_spec: asked.core_spec.filter(|_| !site.selection.linear),
        distribution: asked.distribution,
    }
}

/// Adds CPUs until the job's memory is within a limit per CPU. Says whether the job then keeps to the limit.
fn fit_memory_limit(site: &Site, demand: &mut Demand, limit: MemoryRule, origin: Origin, totals: Totals) -> bool {
    let size = &mut demand.size;
    let (before, whole) =
        (*size, demand.exclusive == Some(Exclusive::Node) || demand.rules.oversubscribe == OverSubscribe::Exclusive);
    let by_maximum = size.tasks.zip(size.own_max_nodes).map_or(1, |(tasks, nodes)| tasks.div_ceil(nodes.max(1)));
    let for_tasks = size.tasks_per_node.unwrap_or(1).max(by_maximum).saturating_mul(size.cpus_per_task);
    let mut cpus_per_node = if whole { totals.largest_node } else { for_tasks.max(size.min_cpus_per_node) };
    let within = match (demand.memory.unwrap_or(MemoryRule::PerNode(demand.rules.first_node_memory)), limit) {
        (MemoryRule::PerNode(asked), MemoryRule::PerNode(limit)) => asked <= limit,
        (MemoryRule::PerCpu(asked), MemoryRule::PerNode(limit)) => asked * cpus_per_node.into() <= limit,
        (MemoryRule::PerCpu(asked), MemoryRule::PerCpu(limit)) => {
            if asked > limit {
                let times = asked.0.div_ceil(limit.0.max(1));
                demand.memory = Some(MemoryRule::PerCpu(Mib(asked.0.div_ceil(times))));
                size.cpus_per_task = size.cpus_per_task.saturating_mul(narrow(times));
                match size.tasks {
                    Some(tasks) => size.min_cpus = tasks.saturating_mul(size.cpus_per_task),
                    None => size.min_cpus_per_node = size.cpus_per_task,
                }
            }
            true
        }
        (MemoryRule::PerNode(asked), MemoryRule::PerCpu(limit)) => {
            let needed = narrow(asked.0.div_ceil(limit.0.max(1)));
            if size.min_cpus_per_node < needed {
                cpus_per_node = cpus_per_node.max(needed);
                spread_node_minimum(size, needed, site.release.behaviours().memory_limit_raises_total_cpus);
            }
            asked <= limit * cpus_per_node.into()
        }
    };
    if *size != before {
        demand.origins.cpus_added_for = Some((amount(limit), origin));
        demand.origins.node_minimum_raised = size.min_cpus_per_node > before.min_cpus_per_node;
    }
    within
}

/// Gives each node at least `needed` CPUs, and its tasks their part of them.
fn spread_node_minimum(size: &mut Size, needed: u32, raise_total: bool) {
    size.min_cpus_per_node = needed;
    if !raise_total {
        size.cpus_per_task = size.tasks_per_node.map_or(1, |tasks| needed.div_ceil(tasks));
        return;
    }
    size.min_cpus = size.min_cpus.max(needed);
    match (size.tasks_per_node, size.tasks) {
        (Some(tasks), _) => {
            size.cpus_per_task = needed.div_ceil(tasks);
            size.min_cpus_per_node = size.cpus_per_task.saturating_mul(tasks);
        }
        (None, Some(tasks)) => {
            size.cpus_per_task = needed.saturating_mul(size.own_min_nodes).div_ceil(tasks);
            size.min_cpus_per_node = size.cpus_per_task.saturating_mul(tasks) / size.own_min_nodes.max(1);
            size.min_cpus = size.min_cpus_per_node;
        }
        (None, None) => size.cpus_per_task = size.cpus_per_task.max(needed),
    }
}

/// What the select plug-in adds before it looks at nodes.
fn raise_cpus(demand: &mut Demand) {
    let (size, geometry) = (&mut demand.size, &demand.geometry);
    if let Some(each) = demand.cpus_per_gpu.filter(|_| demand.origins.cpus_per_gpu != Origin::Typed) {
        let per_task = demand.gres.iter().filter(|request| request.is_gpu()).map(|request| request.per_task).max();
        size.cpus_per_task = size.cpus_per_task.max(narrow(per_task.unwrap_or(0)).saturating_mul(each));
    }
    if size.overcommit && size.min_cpus == size.own_min_nodes {
        let factors = [geometry.threads_per_core, geometry.cores_per_socket, geometry.sockets_per_node];
        size.min_cpus = factors.into_iter().flatten().fold(size.min_cpus, u32::saturating_mul);
    }
}
