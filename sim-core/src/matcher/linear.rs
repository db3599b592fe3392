//! select/linear: whole nodes, the lightest and least shared first.

use super::Attempt;
use super::hardware::Class;
use super::job::{GresNeed, Job, MemoryNeed, Mode};
use super::search::{Search, Workspace};
use super::shortfall::{Miss, Shortfall};
use super::usage::{NodeUsage, Usage};
use crate::{NodeId, NodeSet};

/// Marks the chosen candidates in the workspace.
pub(super) fn choose(
    job: &Job<'_>,
    attempt: &Attempt<'_>,
    usage: &impl Usage,
    work: &mut Workspace,
) -> Result<(), Shortfall> {
    let rows = if job.terms.open { u32::from(job.demand.rules.rows()) } else { 1 };
    if job.terms.mode == Mode::Estimate {
        return among(job, attempt, usage, work, rows - 1);
    }
    // The controller shows the plug-in one more line of nodes at a time.
    let group = |node: NodeId| (job.cluster.nodes[node].weight, job.cluster.nodes[node].line);
    let mut groups: Vec<_> = attempt.nodes.iter().map(group).collect();
    groups.dedup();
    groups.sort_unstable();
    groups.dedup();
    let mut nodes = job
        .demand
        .nodes
        .required
        .as_ref()
        .map_or_else(|| job.cluster.no_nodes(), |required| required.and(attempt.nodes));
    let mut shortfall = Shortfall { nodes_needed: job.size.min_nodes, ..Shortfall::default() };
    for (position, &next) in groups.iter().enumerate() {
        attempt.nodes.iter().filter(|&node| group(node) == next).for_each(|node| nodes.insert(node));
        let usable = nodes.iter().filter(|&node| rows > 1 || usage.of(node).is_idle()).count();
        if position + 1 < groups.len() && usable < job.size.wanted_nodes as usize {
            continue;
        }
        for neighbours in 0..rows {
            let twin = (neighbours > 0).then(|| nodes_of_a_twin(job, &nodes, usage, neighbours)).flatten();
            match among(job, &Attempt { nodes: twin.as_ref().unwrap_or(&nodes), ..*attempt }, usage, work, neighbours) {
                Ok(()) => return Ok(()),
                Err(next) => shortfall = next,
            }
        }
    }
    Err(shortfall)
}

fn among(
    job: &Job<'_>,
    attempt: &Attempt<'_>,
    usage: &impl Usage,
    work: &mut Workspace,
    neighbours: u32,
) -> Result<(), Shortfall> {
    let offers =
        attempt.nodes.iter().map(|node| (node, offer(job, job.cluster.class_of(node), usage.of(node), neighbours)));
    Search::new(job, attempt, work).run_on_whole_nodes(offers)
}

/// The nodes of a running job of the same size, which a sharing job prefers.
fn nodes_of_a_twin(job: &Job<'_>, nodes: &NodeSet, usage: &impl Usage, neighbours: u32) -> Option<NodeSet> {
    let open = nodes.iter().filter(|&node| offer(job, job.cluster.class_of(node), usage.of(node), neighbours).is_ok());
    let mut parts: Vec<_> =
        open.flat_map(|node| usage.of(node).tenants().iter().map(move |tenant| (tenant.job, node))).collect();
    parts.sort_unstable();
    let twins = parts.chunk_by(|one, other| one.0 == other.0).filter(|parts| {
        let cpus: u32 = parts.iter().map(|&(_, node)| job.cluster.class_of(node).node.cpus).sum();
        parts[0].0.nodes == job.size.wanted_nodes
            && parts.len() == job.size.wanted_nodes as usize
            && cpus >= job.size.min_cpus
    });
    let mut twins = twins.map(|parts| NodeSet::of(job.cluster.nodes.len(), parts.iter().map(|&(_, node)| node)));
    twins.find(|twin| job.demand.nodes.required.as_ref().is_none_or(|required| required.is_subset(twin)))
}

/// The CPUs that a node with no more than `neighbours` other jobs counts for.
pub(super) fn offer(job: &Job<'_>, class: &Class, usage: &NodeUsage, neighbours: u32) -> Result<u32, Miss> {
    let closed = !usage.private_cores().is_empty() || usage.tenants().iter().any(|tenant| tenant.closed);
    if closed || usage.job_count().min(usage.tenants().len() as u32) > neighbours {
        return Err(Miss::NotWhole);
    }
    job.gres.iter().try_for_each(|need| check_gres(need, class, usage))?;
    let (free, size) = (class.usable_memory.saturating_sub(usage.memory), job.size);
    match job.terms.memory {
        _ if job.terms.mode == Mode::Test => {}
        MemoryNeed::All if class.node.memory > free => return Err(Miss::Memory { needed: class.node.memory, free }),
        MemoryNeed::PerNode(needed) if needed > free => return Err(Miss::Memory { needed, free }),
        MemoryNeed::PerCpu(per_cpu) if per_cpu * class.node.cpus.into() > free => {
            return Err(Miss::MemoryForCpus { cpus: class.node.cpus, per_cpu, free });
        }
        _ => {}
    }
    let for_tasks = size.tasks_per_node.map_or(u32::MAX, |tasks| tasks.saturating_mul(size.cpus_per_task));
    Ok(class.cpus_counted(job.demand).min(for_tasks))
}

/// There must be enough units, and their sockets must cover the node.
fn check_gres(need: &GresNeed, class: &Class, usage: &NodeUsage) -> Result<(), Miss> {
    let (request, needed) = (need.position, need.request.per_node);
    let pool = class.pool(need.name).ok_or(Miss::Gres { request, needed, free: 0 })?;
    let groups = pool.matching(need.model).filter(|group| usage.free_units(class, pool, group) > 0);
    let free = groups.clone().map(|group| usage.free_units(class, pool, group)).sum();
    let reached = |socket| groups.clone().any(|group| group.sockets.contains(&socket));
    let covered = groups.clone().any(|group| group.sockets.is_empty())
        || (needed >= class.sockets.into() && (0..class.sockets).all(reached));
    match (free >= needed, covered) {
        (false, _) => Err(Miss::Gres { request, needed, free }),
        (true, false) => Err(Miss::Binding { request }),
        (true, true) => Ok(()),
    }
}
