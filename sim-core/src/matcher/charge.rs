//! The CPUs that a request is charged, where that does not depend on which nodes it gets or on what runs there.

use super::hardware::Class;
use super::job::{GresNeed, Job, Mode};
use super::{Matcher, ShapeId};
use crate::site::Unit;

impl Matcher {
    /// Bounds on the CPUs that any placement of the request is charged. They are equal for the common shapes.
    pub fn cpu_range(&self, shape: ShapeId) -> (u32, u32) {
        let shape = &self.shapes[shape];
        let job = shape.job(&self.cluster, Mode::Start, false);
        let classes = self.cluster.classes.iter().filter(|class| class.members.overlaps(&shape.suitable));
        let threads = classes.clone().map(|class| (class.cpus_per_core, job.threads(class)));
        let cores_are_alike = threads.clone().min() == threads.max();
        let charges: Option<Vec<u32>> = classes.map(|class| charge_on(&job, class, cores_are_alike)).collect();
        charges
            .and_then(|charges| charges.iter().copied().min().zip(charges.iter().copied().max()))
            .unwrap_or((0, u32::MAX))
    }
}

/// The charge on nodes of one class.
fn charge_on(job: &Job<'_>, class: &Class, cores_are_alike: bool) -> Option<u32> {
    // Either may take a node more than the job asks for.
    if job.cluster.prefers_busy || job.demand.nodes.spread {
        return None;
    } else if job.terms.whole {
        let cpus = if job.cluster.selection.linear { class.node.cpus } else { class.node.usable_cpus() };
        return node_count(job).map(|nodes| nodes.saturating_mul(cpus));
    }
    let (threads, each) = (job.threads(class), job.size.cpus_per_task);
    let whole_tasks = !job.tasks_own_their_cores(threads) || each.is_multiple_of(threads);
    let (parts, cpus) = like_parts(job, threads, cores_are_alike).filter(|_| whole_tasks && is_regular(job))?;
    let cpus = cpus.max(cpus_for_devices(job)?);
    let each_part =
        if job.unit() == Unit::Cpu { cpus } else { cpus.div_ceil(threads).saturating_mul(class.cpus_per_core) };
    Some(parts.saturating_mul(each_part))
}

/// Whether no option makes sockets matter, or bends how tasks are dealt.
fn is_regular(job: &Job<'_>) -> bool {
    let demand = job.demand;
    !job.terms.tells_sockets_apart
        && !job.size.overcommit
        && !demand.rules.least_loaded
        && demand.geometry.distribution.nodes.is_none()
        && demand.origins.cpus_added_for.is_none()
}

/// The number of its nodes, if that is fixed or if any node that it takes is enough.
fn node_count(job: &Job<'_>) -> Option<u32> {
    let (size, nodes) = (job.size, &job.demand.nodes);
    let any_node_does = size.wanted_nodes == 1
        && size.min_cpus <= size.cpus_per_task
        && job.gres.iter().all(|need| need.request.per_job <= 1)
        && nodes.required.is_none()
        && nodes.quotas.is_empty();
    (size.min_nodes == size.max_nodes || any_node_does).then_some(size.min_nodes)
}

/// The job as so many parts of so many CPUs, each of which is rounded up to cores by itself.
fn like_parts(job: &Job<'_>, threads: u32, cores_are_alike: bool) -> Option<(u32, u32)> {
    let (size, nodes, each) = (job.size, node_count(job), job.size.cpus_per_task);
    let sent = size.tasks.filter(|_| size.tasks_sent);
    let tasks = sent.or(nodes.filter(|&nodes| size.min_cpus == nodes.saturating_mul(each)));
    match (size.tasks_per_node, nodes, tasks) {
        (Some(per_node), Some(nodes), _) if size.tasks == Some(per_node.saturating_mul(nodes)) => {
            Some((nodes, per_node.saturating_mul(each)))
        }
        (None, _, None) | (Some(_), ..) => None,
        _ if size.min_cpus_per_node != each => None,
        (None, Some(1), Some(tasks)) => Some((1, tasks.saturating_mul(each))),
        _ if !job.gres.is_empty() => None,
        (None, _, Some(tasks)) if job.unit() == Unit::Cpu || each.is_multiple_of(threads) => Some((tasks, each)),
        (None, _, Some(tasks)) => (each == 1 && cores_are_alike && fills_nodes_in_turn(job)).then_some((1, tasks)),
    }
}

/// Whether it takes whole cores on every node but the last that it needs.
fn fills_nodes_in_turn(job: &Job<'_>) -> bool {
    let (nodes, geometry) = (&job.demand.nodes, &job.demand.geometry);
    job.size.wanted_nodes == 1
        && geometry.tasks_per_core.is_none()
        && geometry.threads_per_core.is_none()
        && nodes.required.is_none()
        && nodes.quotas.is_empty()
        && nodes.max_switches.is_none()
}

/// The CPUs that go with each node's devices, if the request fixes them.
fn cpus_for_devices(job: &Job<'_>) -> Option<u32> {
    let [need @ GresNeed { request, .. }] = job.gres else { return job.gres.is_empty().then_some(0) };
    let is_plain = job.cluster.release.balances_tasks_and_devices
        && !job.demand.enforce_binding
        && job.size.tasks_per_gpu.is_none()
        && job.terms.tasks_per_core.is_none()
        && job.demand.geometry.threads_per_core.is_none()
        && request.per_socket == 0
        && request.per_task == 0;
    let devices = match (request.per_node, request.per_job) {
        (per_node, 0) => per_node,
        // A job with a task count may get CPUs for only those of its devices that are near them.
        (0, per_job) if node_count(job) == Some(1) && (per_job == 1 || job.size.tasks.is_none()) => per_job,
        _ => return None,
    };
    match need.cpus_each {
        None => Some(0),
        Some(each) if job.size.cpus_per_task == 1 && job.unit() == Unit::Core => {
            Some(super::narrow(devices).saturating_mul(each.count()))
        }
        Some(_) => None,
    }
    .filter(|_| is_plain)
}
