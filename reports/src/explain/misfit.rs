//! Why a request does not fit on empty nodes, with the arithmetic.

use sim_core::explain::{Misfit, NodeGroup};
use sim_core::matcher::{Demand, Diagnosis, Mode, Origin, Stage};
use sim_core::site::Topology;

use super::terms::{Terms, cpus, gpus, listed};
use super::verdict::Meeting;
use crate::words::counted;

/// Kinds of node that are described one by one.
const MOST_GROUPS: usize = 6;

/// A few sentences: what the job needs, what each kind of node says, and what that comes to.
pub(super) fn explain(terms: &Terms<'_>, misfit: &Misfit) -> Vec<String> {
    let demand = &*misfit.demand;
    let mut lines = vec![needs(terms, misfit)];
    lines.extend(terms.cpus_added(demand));
    let meeting = |group: &NodeGroup| Meeting { terms, demand, node: group.nodes[0], empty: true };
    if let (Stage::Memory(miss), Some(group)) =
        (misfit.shortfall.stage, misfit.groups.iter().find(|group| offer(group).is_some()))
    {
        lines.push(meeting(group).charge_at_start(miss));
        return lines;
    }
    let groups = telling_groups(misfit);
    for group in groups.iter().take(MOST_GROUPS) {
        let verdict = if group.down { "out of service".to_owned() } else { meeting(group).diagnosis(group.diagnosis) };
        let hardware =
            (group.diagnosis != Diagnosis::NotPermitted).then(|| format!(" ({})", terms.hardware(group.nodes[0])));
        let listed = if group.required { ", in --nodelist" } else { "" };
        lines.push(format!(
            "{}{}{listed}: {verdict}.",
            terms.nodes(group.nodes.iter().copied()),
            hardware.unwrap_or_default()
        ));
    }
    if groups.len() > MOST_GROUPS {
        lines.push(format!("{} of node do no better.", counted((groups.len() - MOST_GROUPS) as u64, "more kind")));
    }
    let capped = |group: &&NodeGroup| {
        matches!(group.diagnosis, Diagnosis::Misses(_, Some(_)) | Diagnosis::Offers { cap: Some(_), .. })
    };
    if misfit.mode == Mode::Test
        && demand.memory_follows_gpus()
        && demand.origins.memory != Origin::Unset
        && groups.iter().any(capped)
    {
        lines.push(format!(
            "{} does not help: the test at submission goes by the memory per CPU too.",
            terms.memory_per_gpu(demand)
        ));
    }
    lines.extend(conclusion(terms, misfit));
    lines
}

fn offer(group: &NodeGroup) -> Option<(u32, u32)> {
    match group.diagnosis {
        Diagnosis::Offers { cpus, gpus, .. } if !group.down => Some((cpus, gpus)),
        _ => None,
    }
}

/// The listed nodes if they alone decide; otherwise all, the most promising first.
fn telling_groups(misfit: &Misfit) -> Vec<&NodeGroup> {
    let required = || misfit.groups.iter().filter(|group| group.required);
    let listed: usize = required().map(|group| group.nodes.len()).sum();
    if required().any(|group| offer(group).is_none()) {
        return required().filter(|group| offer(group).is_none()).collect();
    } else if listed >= misfit.demand.size.max_nodes as usize {
        return required().collect();
    }
    let mut groups: Vec<&NodeGroup> = misfit.groups.iter().collect();
    groups.sort_by_key(|group| {
        (!group.required, std::cmp::Reverse(offer(group)), group.diagnosis == Diagnosis::NotPermitted)
    });
    groups
}

fn needs(terms: &Terms<'_>, misfit: &Misfit) -> String {
    let (demand, size) = (&*misfit.demand, misfit.demand.size);
    let how = match (
        terms.cpus_per_gpu(demand).filter(|_| misfit.cpus == misfit.gpus * demand.cpus_per_gpu.unwrap_or(0)),
        size.tasks,
    ) {
        (Some(source), _) => format!(" ({} × {source})", gpus(misfit.gpus)),
        (None, Some(tasks @ 2..)) if size.cpus_per_task > 1 => {
            format!(" ({tasks} tasks × {})", cpus(size.cpus_per_task))
        }
        _ => String::new(),
    };
    let amounts =
        listed((misfit.gpus > 0).then(|| gpus(misfit.gpus)).into_iter().chain([format!("{}{how}", cpus(misfit.cpus))]));
    format!("The job needs {amounts}{} in {}.", node_count(terms, demand), terms.partition(demand.partition))
}

fn node_count(terms: &Terms<'_>, demand: &Demand) -> String {
    let (size, partition) = (demand.size, &terms.site.partitions[demand.partition]);
    match (size.min_nodes, size.max_nodes) {
        (1, 1) => " on one node".to_owned(),
        (least, most) if least >= most => format!(" on {least} nodes"),
        (_, most) if partition.max_nodes == Some(most) => {
            format!(" within {}", terms.of_partition(demand.partition, "MaxNodes", most))
        }
        (least, most) if (most as usize) < partition.nodes.len() => format!(" on {least} to {most} nodes"),
        (1, _) => String::new(),
        (least, _) => format!(" on at least {least} nodes"),
    }
}

/// What the offers come to, unless the nodes' own verdicts have said it all.
fn conclusion(terms: &Terms<'_>, misfit: &Misfit) -> Option<String> {
    let size = misfit.demand.size;
    if misfit.groups.iter().any(|group| group.required && offer(group).is_none()) {
        return Some("Every node of --nodelist must take part.".to_owned());
    }
    let mut offers: Vec<_> = misfit
        .groups
        .iter()
        .filter_map(|group| Some((group.required, offer(group)?, group.nodes.len() as u64)))
        .collect();
    offers.sort_unstable_by_key(|&(required, (cpus, gpus), _)| std::cmp::Reverse((required, gpus, cpus)));
    let (mut nodes, mut total_cpus, mut total_gpus, mut whole_tasks) = (0, 0, 0, 0);
    for &(_, (cpus, gpus), present) in &offers {
        let taken = present.min(u64::from(size.max_nodes) - nodes);
        nodes += taken;
        total_cpus += taken * u64::from(cpus);
        total_gpus += taken * u64::from(gpus);
        whole_tasks += taken * u64::from(cpus / size.cpus_per_task.max(1));
    }
    let best =
        if nodes == 1 { "The best node gives".to_owned() } else { format!("The best {nodes} nodes together give") };
    let tasks = size.tasks.map_or(0, u64::from);
    Some(match misfit.shortfall.stage {
        _ if nodes == 0 => return None,
        _ if nodes < size.min_nodes.into() => {
            format!("So only {nodes} of the {} nodes that it needs can take part.", size.min_nodes)
        }
        _ if total_gpus < misfit.gpus.into() => format!("{best} {} of the {}.", total_gpus, gpus(misfit.gpus)),
        _ if total_cpus < misfit.cpus.into() => format!("{best} {} of the {}.", total_cpus, cpus(misfit.cpus)),
        _ if whole_tasks < tasks && !size.overcommit => {
            format!("A task cannot span nodes, and these hold {whole_tasks} of the {tasks} tasks.")
        }
        Stage::Tasks => {
            "The nodes that Slurm picks have no room for all tasks once each is tied to its cores and GPUs.".to_owned()
        }
        Stage::Cores => {
            "The cores of the nodes that Slurm picks cannot be dealt out over sockets as the job asks.".to_owned()
        }
        Stage::Devices => "The GPUs of the nodes that Slurm picks cannot be dealt out as the job asks.".to_owned(),
        _ => arrangement(terms, misfit),
    })
}

/// The nodes have enough in sum, but not in the way that the job needs them.
fn arrangement(terms: &Terms<'_>, misfit: &Misfit) -> String {
    let (demand, choice) = (&*misfit.demand, &misfit.demand.nodes);
    let listed = choice.required.as_ref().map_or(0, |listed| listed.len());
    let suitable = sim_core::NodeSet::of(
        terms.site.nodes.len(),
        misfit.groups.iter().filter(|group| offer(group).is_some()).flat_map(|group| group.nodes.iter().copied()),
    );
    match &terms.site.topology {
        _ if listed > demand.size.max_nodes as usize => {
            format!("--nodelist names {listed} nodes, and the job may have {}.", demand.size.max_nodes)
        }
        _ if choice.contiguous => {
            "--contiguous needs them side by side in Slurm's order of nodes, and no such run is enough.".to_owned()
        }
        _ if !choice.alternatives.is_empty() || !choice.quotas.is_empty() => {
            "No choice of nodes that meets --constraint is enough.".to_owned()
        }
        Topology::Tree { switches, .. } if !switches.iter().any(|switch| suitable.is_subset(&switch.nodes)) => {
            let largest = switches.iter().max_by_key(|switch| switch.nodes.overlap(&suitable));
            let largest = largest.map(|switch| {
                format!("; the largest, {}, has {} of them", switch.name, switch.nodes.overlap(&suitable))
            });
            format!(
                "A job stays beneath one switch of topology.conf, and no switch joins these nodes{}.",
                largest.unwrap_or_default()
            )
        }
        Topology::Blocks { .. } if demand.size.max_nodes > 1 => {
            "A job stays within blocks of topology.conf, and none of its size is enough.".to_owned()
        }
        _ => {
            let per_task = demand
                .gres
                .iter()
                .find(|request| request.per_task > 0)
                .map(|request| format!(", each task with {} beside it", gpus(request.per_task)));
            format!(
                "In sum that is enough, but Slurm takes the nodes one by one and finds no order in which each holds whole tasks{}.",
                per_task.unwrap_or_default()
            )
        }
    }
}
