//! Results in the words of scontrol and squeue.

use std::borrow::Cow;

use sim_core::matcher::{NodeLayout, Placement};
use sim_core::reason::Reason;
use sim_core::workload::GresCount;
use sim_core::{NodeSet, Site};

use crate::hostlist;

/// A placement as `scontrol -d show job` lists it: nodes, CPU ids, memory and GRES, with equal neighbours merged.
pub fn layout(site: &Site, placement: &Placement) -> String {
    let nodes = placement.layout(site);
    let alike = |a: &NodeLayout, b: &NodeLayout| {
        (&a.cpu_ids, a.memory, &a.gres, &a.gpu_parts) == (&b.cpu_ids, b.memory, &b.gres, &b.gpu_parts)
    };
    let groups = nodes.chunk_by(alike).map(|group| {
        let names = hostlist::of_nodes(site, group.iter().map(|share| share.node));
        let NodeLayout { cpu_ids, memory, gres, gpu_parts, .. } = &group[0];
        let gres: Vec<String> = gres.iter().map(|(amount, devices)| gres_text(amount, devices, gpu_parts)).collect();
        format!("{names} {} {} {}", ranges(cpu_ids), memory.0, gres.join(",")).trim_end().to_owned()
    });
    groups.collect::<Vec<_>>().join("; ")
}

/// A pending reason as squeue prints it. `node_lists` are those of the schedule.
pub fn reason(site: &Site, node_lists: &[NodeSet], reason: Reason) -> Cow<'static, str> {
    match reason {
        Reason::NodesDown(list) => {
            format!("{}:{}", reason.words(), hostlist::of_nodes(site, node_lists[list as usize].iter())).into()
        }
        _ => reason.description(site).map_or_else(|| reason.words(), Cow::Owned),
    }
}

/// Ascending numbers as ranges: `0-3,8`.
pub fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

fn gres_text(GresCount { name, model, count }: &GresCount, devices: &[u32], gpu_parts: &[(u64, u64)]) -> String {
    let is_plain_count = devices.is_empty() && name != "gpu";
    let is_part = matches!(name.as_str(), "shard" | "mps");
    let name = model.as_ref().map_or_else(|| name.clone(), |model| format!("{name}:{model}"));
    if is_part {
        let parts: Vec<String> = gpu_parts.iter().map(|(held, all)| format!("{held}/{all}")).collect();
        format!("{name}:{count}({})", parts.join(","))
    } else if is_plain_count {
        format!("{name}(CNT:{count})")
    } else {
        format!("{name}:{count}(IDX:{})", ranges(devices))
    }
}
