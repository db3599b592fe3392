//! Memory that the command line does not give, and what a smaller default would do.

use sim_core::workload::Resources;
use sim_core::{Mib, Site};

use super::Reading;
use super::setting::{Setting, Settings};
use crate::sacct::amounts::{Amounts, Memory};
use crate::sacct::shape::Shape;
use crate::{Allocation, Recorded, Trace};

pub fn fill(resources: &mut Resources, shape: &Shape, setting: &Setting) -> Reading {
    if is_typed(resources) {
        return Reading::SubmitLine;
    }
    // The request is the better witness, but some exports have only the allocation.
    let witnesses = || [&shape.requested].into_iter().chain(&shape.allocated).filter_map(|it| Some((it, it.memory?)));
    let Some((amounts, total)) = witnesses().next() else { return Reading::Default };
    let is_default = match setting.default_memory(shape.requested.gpus() > 0) {
        Some(default @ Memory::Gpu(_)) => amounts.shows(default),
        Some(default) => shape.stated_memory.map_or(amounts.shows(default), |stated| stated == default),
        None => total == Mib::ZERO || witnesses().all(|(amounts, total)| is_whole_nodes(amounts, total, setting)),
    };
    if is_default {
        return Reading::Default;
    }
    let stated = shape.stated_memory.filter(|stated| amounts.shows(*stated) || shape.requested.gpus() == 0);
    match stated.unwrap_or_else(|| likeliest_form(amounts, total, shape)) {
        Memory::Node(each) => resources.memory_per_node = Some(each),
        Memory::Cpu(each) => resources.memory_per_cpu = Some(each),
        Memory::Gpu(each) => resources.memory_per_gpu = Some(each),
    }
    Reading::Typed
}

/// The same request with its memory per CPU in place of per node, or the reverse, if the record allows that too.
pub fn otherwise(resources: &Resources, shape: &Shape) -> Option<Resources> {
    let (requested, mut other) = (&shape.requested, resources.clone());
    let each = |count: u32| requested.memory.map(|total| Mib(total.0 / u64::from(count)));
    let form = if other.memory_per_node.take().is_some() {
        Memory::Cpu(*other.memory_per_cpu.insert(each(requested.cpus)?))
    } else {
        other.memory_per_cpu.take()?;
        Memory::Node(*other.memory_per_node.insert(each(requested.nodes)?))
    };
    let is_shown = [requested].into_iter().chain(&shape.allocated).all(|amounts| amounts.shows(form));
    (is_shown && shape.stated_memory.is_none()).then_some(other)
}

fn is_typed(resources: &Resources) -> bool {
    resources.memory_per_node.or(resources.memory_per_cpu).or(resources.memory_per_gpu).is_some()
}

fn is_whole_nodes(amounts: &Amounts, total: Mib, setting: &Setting) -> bool {
    let each = Mib(total.0 / u64::from(amounts.nodes));
    setting.is_known
        && (setting.node_memory.contains(&each) || (amounts.nodes > 1 && setting.node_memory.first() <= Some(&each)))
}

/// A form that gives both the requested and the allocated total. Of several, `--mem` is likeliest in whole gigabytes.
fn likeliest_form(amounts: &Amounts, total: Mib, shape: &Shape) -> Memory {
    let each = |count: u64| Mib(total.0.div_ceil(count.max(1)));
    let of_node = each(amounts.nodes.into());
    let per_node = Memory::Node(of_node);
    let per_cpu = Memory::Cpu(each(amounts.cpus.into()));
    let mut forms = [per_node, Memory::Gpu(each(amounts.gpus())), per_cpu];
    if !of_node.0.is_multiple_of(1024) {
        forms.rotate_left(1);
    }
    let Some((held, allocated)) = shape.allocated.as_ref().and_then(|held| Some((held, held.memory?))) else {
        let fits_on = shape.allocated.as_ref().map_or(amounts.nodes, |held| held.nodes);
        return if fits_on > amounts.nodes { per_cpu } else { per_node };
    };
    let explains = |form: &Memory| amounts.shows(*form) && held.shows(*form);
    forms.into_iter().find(explains).unwrap_or(Memory::Node(Mib(allocated.0.div_ceil(held.nodes.into()))))
}

/// The runs that took the default memory and whose MaxRSS fits it under `as_given` but not under `variant`.
pub fn killed_by_default(trace: &Trace, as_given: &Site, variant: &Site) -> Vec<Recorded> {
    let crate::history::Past::Known(history) = &trace.past else { return Vec::new() };
    let (before, after) = (Settings::of(Some(as_given)), Settings::of(Some(variant)));
    let is_killed = |run: &&Recorded| {
        let held = &history.allocations[run.allocation as usize];
        let exceeds = |settings: &Settings| {
            default_per_node(held, settings).is_some_and(|limit| u64::from(run.peak_memory) > limit)
        };
        let options = &trace.workload.options[trace.workload.jobs[run.job].options];
        run.peak_memory > 0 && !is_typed(&options.resources) && exceeds(&after) && !exceeds(&before)
    };
    history.records.iter().filter(is_killed).copied().collect()
}

fn default_per_node(held: &Allocation, settings: &Settings) -> Option<u64> {
    let setting = settings.of_partition(held.partition.as_deref().unwrap_or_default());
    let total = match setting.default_memory(held.gpus > 0)? {
        Memory::Node(each) => return Some(each.0),
        Memory::Cpu(each) => each * held.cpus.into(),
        Memory::Gpu(each) => each * held.gpus.into(),
    };
    Some(total.0 / u64::from(held.nodes.max(1)))
}
