//! Nodes, tasks, CPUs and generic resources that the command line does not give.

use sim_core::workload::{Exclusive, GresCount, Hint, Resources};

use super::Reading;
use super::form::Form;
use super::setting::Setting;
use crate::request_size::RequestSize;
use crate::sacct::amounts::Amounts;
use crate::sacct::shape::Shape;

/// Adds what `#SBATCH` lines must have said for the record to come about.
pub fn fill(resources: &mut Resources, shape: &Shape, setting: &Setting, form: Form) -> Reading {
    let held = shape.allocated.as_ref().unwrap_or(&shape.requested);
    let has_spread = held.nodes > shape.requested.nodes;
    let form = is_open(resources, shape, setting).then_some(if has_spread { Form::Totals } else { form });
    let by_totals = has_spread || form.is_some_and(Form::counts_totals);
    fill_nodes(resources, shape, held);
    fill_gres(resources, &shape.requested, by_totals && held.gpus() == shape.requested.gpus());
    let reading = if has_typed_cpus(resources) {
        complete_cpus(resources, &shape.requested, setting);
        Reading::SubmitLine
    } else if has_default_cpus(shape, held, setting) || is_raised_for_memory(resources, &shape.requested, setting) {
        Reading::Default
    } else {
        fill_cpus(resources, shape, by_totals, setting);
        Reading::Typed
    };
    if form.is_some_and(Form::names_one_node) {
        resources.nodes = Some((1, 1));
    }
    fill_whole_units(resources, shape, held, setting);
    resources.oversubscribe |= shape.oversubscribes;
    resources.segment = resources.segment.or(shape.segment);
    reading
}

/// Whether a request for at least one node was written, wholly or in part, where the record does not show it.
pub fn is_open(typed: &Resources, shape: &Shape, setting: &Setting) -> bool {
    let (requested, size) = (&shape.requested, RequestSize::of_resources(typed));
    let has_more_cpus =
        shape.has_requested_cpus && requested.cpus > 1 && !is_raised_for_memory(typed, requested, setting);
    let has_more_gpus = requested.gpus() > 0 && size.gpus == 0 && typed.gpus_per_socket.is_empty();
    requested.nodes == 1
        && !setting.exceeds_a_node(requested.cpus)
        && typed.nodes.is_none()
        && !has_typed_cpus(typed)
        && (shape.command.is_empty() || has_more_cpus || has_more_gpus)
}

fn has_typed_cpus(resources: &Resources) -> bool {
    let counts = [
        resources.tasks,
        resources.cpus_per_task,
        resources.tasks_per_node,
        resources.cpus_per_gpu,
        resources.tasks_per_gpu,
        resources.min_cpus_per_node,
    ];
    counts.iter().any(Option::is_some)
}

/// The record's node count is the request's minimum, which is 1 where none was given.
fn fill_nodes(resources: &mut Resources, shape: &Shape, held: &Amounts) {
    let least = shape.requested.nodes;
    if resources.nodes.is_none() && u64::from(least) > RequestSize::of_resources(resources).nodes {
        resources.nodes = Some((least, least.max(held.nodes)));
    }
}

/// GPUs that did not grow with the nodes were asked for per job.
fn fill_gres(resources: &mut Resources, requested: &Amounts, has_gpus_per_job: bool) {
    let others = [&resources.gpus, &resources.gpus_per_node, &resources.gpus_per_socket, &resources.gres_per_task];
    let mut typed: Vec<String> =
        others.into_iter().chain([&resources.gres]).flatten().map(|gres| gres.name.clone()).collect();
    typed.extend(resources.tasks_per_gpu.map(|_| "gpu".to_owned()));
    let nodes = u64::from(requested.nodes);

    for gres in requested.gres.iter().filter(|gres| !typed.iter().any(|name| name.eq_ignore_ascii_case(&gres.name))) {
        if gres.name == "gpu" && (has_gpus_per_job || gres.count % nodes != 0) {
            resources.gpus.push(gres.clone());
        } else {
            resources.gres.push(GresCount { count: gres.count.div_ceil(nodes), ..gres.clone() });
        }
    }
}

/// One CPU per node is what a job asks for by saying nothing. DefCpuPerGPU shows only in the allocation.
fn has_default_cpus(shape: &Shape, held: &Amounts, setting: &Setting) -> bool {
    let for_gpus = setting.cpus_per_gpu.map_or(0, |each| u64::from(each) * shape.requested.gpus());
    if shape.has_requested_cpus {
        shape.requested.cpus <= shape.requested.nodes
            && shape.allocated.as_ref().is_none_or(|it| u64::from(it.cpus) >= for_gpus)
    } else {
        u64::from(held.cpus) == for_gpus.max(held.nodes.into())
    }
}

/// Whether the CPUs are those that Slurm adds to keep a typed amount of memory within MaxMemPerCPU.
fn is_raised_for_memory(resources: &Resources, requested: &Amounts, setting: &Setting) -> bool {
    let size = RequestSize::of_resources(resources);
    let Some((most, memory)) = setting.max_memory_per_cpu.zip(size.memory) else { return false };
    memory > most * size.cpus && u64::from(requested.cpus) <= memory.0.div_ceil(most.0.max(1)) + size.cpus
}

/// Where the command gives the tasks or the CPUs per task, the script may give the other.
fn complete_cpus(resources: &mut Resources, requested: &Amounts, setting: &Setting) {
    let typed = RequestSize::of_resources(resources).cpus as u32;
    let by_gpus = resources.cpus_per_gpu.or(resources.tasks_per_gpu).is_some() || !resources.gres_per_task.is_empty();
    let is_multiple = requested.cpus > typed && requested.cpus.is_multiple_of(typed);
    if !is_multiple
        || by_gpus
        || resources.min_cpus_per_node.is_some()
        || is_raised_for_memory(resources, requested, setting)
    {
        return;
    }
    match resources.cpus_per_task {
        None => resources.cpus_per_task = Some(requested.cpus / typed),
        Some(each) if resources.tasks.is_none() => resources.tasks = Some(requested.cpus / each),
        Some(_) => {}
    }
}

fn fill_cpus(resources: &mut Resources, shape: &Shape, by_totals: bool, setting: &Setting) {
    let Amounts { nodes, cpus, .. } = shape.requested;
    let gpus = shape.requested.gpus() as u32;
    if !resources.gpus.is_empty() && cpus.is_multiple_of(gpus) {
        resources.cpus_per_gpu = Some(cpus / gpus);
    } else if by_totals
        || setting.exceeds_a_node(cpus.div_ceil(nodes))
        || !cpus.is_multiple_of(nodes)
        || resources.nodes.is_some_and(|(least, most)| least < most)
    {
        resources.tasks = Some(cpus);
    } else if nodes == 1 {
        resources.cpus_per_task = Some(cpus);
    } else {
        resources.nodes = Some((nodes, nodes));
        // Only CPUs per task override DefCpuPerGPU.
        *if gpus > 0 { &mut resources.cpus_per_task } else { &mut resources.tasks_per_node } = Some(cpus / nodes);
    }
}

/// Explains an allocation of more CPUs than were asked for by whole nodes, or by whole cores.
fn fill_whole_units(resources: &mut Resources, shape: &Shape, held: &Amounts, setting: &Setting) {
    const RECORDED: [(&str, Exclusive); 4] =
        [("NODE", Exclusive::Node), ("USER", Exclusive::User), ("MCS", Exclusive::Mcs), ("TOPO", Exclusive::Topology)];
    if resources.exclusive.is_some() || setting.rounds_up {
        return;
    }
    resources.exclusive = RECORDED.iter().find(|(word, _)| *word == shape.exclusive).map(|&(_, scope)| scope);
    let (asked, nodes, got) = (u64::from(shape.requested.cpus), u64::from(held.nodes), u64::from(held.cpus));
    let each_gpu = resources.cpus_per_gpu.or(setting.cpus_per_gpu.filter(|_| resources.cpus_per_task.is_none()));
    let threads = u64::from(setting.cpus_per_core.max(1));
    let per_node = resources.tasks_per_node.unwrap_or(0).saturating_mul(resources.cpus_per_task.unwrap_or(1));
    let least_per_node = u64::from(per_node.max(resources.min_cpus_per_node.unwrap_or(0)));
    let explained = asked.max(u64::from(each_gpu.unwrap_or(0)) * shape.requested.gpus()).max(least_per_node * nodes);
    let limits_threads = resources.hint.is_some() || resources.threads_per_core.or(resources.tasks_per_core).is_some();
    if got <= explained + nodes * (threads - 1)
        || resources.exclusive.is_some()
        || (limits_threads && got <= (explained + nodes) * threads)
    {
        return;
    }
    let fills_nodes = setting.node_cpus.first().is_some_and(|&least| got >= u64::from(least) * nodes)
        && (nodes > 1 || setting.node_cpus.contains(&held.cpus));
    if fills_nodes && shape.exclusive.is_empty() {
        resources.exclusive = Some(Exclusive::Node);
    } else if got == asked * threads && !limits_threads {
        resources.hint = Some(Hint::NoMultithread);
    }
}
