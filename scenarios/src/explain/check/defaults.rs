//! Defaults under which ordinary requests are refused, never run or strand hardware.

use std::collections::BTreeMap;

use sim_core::admission::Cause;
use sim_core::matcher::Origin;
use sim_core::site::{MemoryRule, Node, Partition, PartitionState};
use sim_core::workload::{Exclusive, GresCount, Resources};
use sim_core::{Limit, Mib, NodeId, PartitionId, Site};
use slurm_formats::InputError;

use super::{Finding, Issue, Probe, Symptom, request};
use crate::Setting;
use crate::explain::bench::Bench;
use crate::explain::fixes::{self, Change, Goal, Leeway, Scope, turned_dials};
use crate::explain::keys::partition_key;
use crate::explain::trial::Verdict;

/// A symptom with its cure.
struct Case {
    symptom: Symptom,
    partition: PartitionId,
    nodes: Vec<NodeId>,
    goal: Goal,
    is_trap: bool,
    /// Each setting, with its number if it has a breaking point.
    cure: Vec<(Setting, Option<u64>)>,
}

pub(super) fn findings(bench: &mut Bench<'_>) -> Result<Vec<Finding>, InputError> {
    let mut by_fault: BTreeMap<String, Vec<Case>> = BTreeMap::new();
    for id in (0..bench.site().partitions.len()).map(PartitionId::at) {
        let partition = bench.site().partitions[id].clone();
        let mut kinds: BTreeMap<u32, Vec<NodeId>> = BTreeMap::new();
        partition.nodes.iter().for_each(|node| kinds.entry(bench.prober.hardware_of(node)).or_default().push(node));
        for nodes in kinds
            .values()
            .filter(|nodes| partition.state == PartitionState::Up && nodes.len() >= partition.min_nodes as usize)
        {
            for (probe, resources) in probes(bench.site(), &partition, nodes, kinds.len() > 1) {
                if let Some(case) = examine(bench, id, nodes, probe, resources)? {
                    by_fault.entry(fault(&case)).or_default().push(case);
                }
            }
        }
    }
    Ok(by_fault.into_values().filter_map(|cases| finding(bench, cases)).collect())
}

/// The ordinary requests for one kind of node. Beside other kinds they name their nodes.
fn probes(site: &Site, partition: &Partition, nodes: &[NodeId], named: bool) -> Vec<(Probe, Resources)> {
    let (node, count): (&Node, _) = (&site.nodes[nodes[0]], partition.min_nodes.max(1));
    let listed = nodes.iter().take(if named { count as usize } else { 0 });
    let base = Resources {
        nodes: Some((count, count)),
        required_nodes: listed.map(|&node| site.nodes[node].name.clone()).collect(),
        ..Resources::default()
    };
    let cores = node.usable_cpus() / node.cpus_per_core().max(1);
    let tasks = if site.selection.one_task_per_core { cores } else { node.usable_cpus() };
    let tasks = tasks.min(partition.max_cpus_per_node.unwrap_or(u32::MAX)).max(1);
    let mut probes = vec![
        (Probe::OneCpu, base.clone()),
        (Probe::FullNode, Resources { tasks_per_node: Some(tasks), ..base.clone() }),
        (Probe::Exclusive, Resources { exclusive: Some(Exclusive::Node), ..base.clone() }),
    ];
    let gpus = |count: u32| Resources {
        gres: vec![GresCount { name: "gpu".into(), model: None, count: count.into() }],
        ..base.clone()
    };
    if let all @ 1.. = node.gpus() {
        let modest = Mib((node.usable_memory().0 / 4096 * 1024).max(1));
        probes.push((Probe::AllGpus(all), gpus(all)));
        probes.push((Probe::AllGpusOwnMemory(all), Resources { memory_per_node: Some(modest), ..gpus(all) }));
        probes.extend((all > 1).then(|| (Probe::OneGpu, gpus(1))));
    }
    if node.cpus_per_core() > 1 && cores > 0 {
        let memory_per_cpu = Some(Mib((node.usable_memory().0 / u64::from(cores)).max(1)));
        probes.push((
            Probe::CoresOnly,
            Resources { cpus_per_task: Some(cores), threads_per_core: Some(1), memory_per_cpu, ..base.clone() },
        ));
    }
    if count > 1 {
        probes.push((
            Probe::TasksPerNode,
            Resources { nodes: None, tasks: Some(count), tasks_per_node: Some(1), ..base },
        ));
    }
    probes
}

fn examine(
    bench: &mut Bench<'_>,
    partition: PartitionId,
    nodes: &[NodeId],
    probe: Probe,
    resources: Resources,
) -> Result<Option<Case>, InputError> {
    let needs_time = bench.site().submission.require_time_limit
        || bench.site().partitions[partition].default_time == Some(Limit::of_seconds(0));
    let submission = request(bench.site(), partition, resources, needs_time.then(|| Limit::of_minutes(1)));
    let judges_packing = matches!(probe, Probe::OneCpu | Probe::OneGpu);
    if !judges_packing && bench.grant(&submission).is_some() {
        return Ok(None);
    }
    let verdict = bench.verdict(&submission)?;
    // A filter's refusal, or that of a limit on memory, is what the administrator wants.
    let is_meant = match &verdict {
        Verdict::Refused(refusal, _) => refusal.cause == Cause::Filter || probe == Probe::CoresOnly,
        Verdict::Barred(..) => probe == Probe::CoresOnly,
        _ => false,
    };
    let Some(goal) = verdict.goal().filter(|_| !is_meant) else { return Ok(None) };
    let turned = turned_dials(bench, &submission, &verdict, goal, Scope::Defaults).into_iter().next();
    let turned = turned.map(|choice| choice.into_iter().map(|turned| (turned.setting, Some(turned.value))).collect());
    let cure =
        turned.or_else(|| match fixes::switches(bench, &submission, &verdict, goal).into_iter().next()?.change {
            Change::Settings(settings, _) => Some(settings.into_iter().map(|setting| (setting, None)).collect()),
            Change::Request(_) => None,
        });
    let is_trap = is_trap(bench.site(), probe, &verdict);
    let symptom = Symptom { probe, submission, verdict };
    Ok(cure.map(|cure| Case { symptom, partition, nodes: nodes.to_vec(), goal, is_trap, cure }))
}

/// Stranding is only advice where a site may well mean it.
fn is_trap(site: &Site, probe: Probe, verdict: &Verdict) -> bool {
    let Verdict::Runs { grant, packing, .. } = verdict else { return true };
    let (demand, node) = (&grant.demand, &site.nodes[packing.node]);
    let gpus_have_a_default =
        site.partitions[demand.partition].defaults.memory_per_gpu.or(site.defaults.memory_per_gpu).is_some();
    match demand.memory {
        _ if probe == Probe::OneGpu => true,
        // Such a node is meant for GPU jobs, and those have a default.
        None => !(node.gpus() > 0 && gpus_have_a_default),
        Some(MemoryRule::PerNode(_)) => packing.jobs == 1,
        Some(MemoryRule::PerCpu(_)) => true,
    }
}

/// The key of the setting at fault. Missing memory defaults are one fault, wherever they are missed.
fn fault(case: &Case) -> String {
    match &case.symptom.verdict {
        Verdict::Runs { grant, .. }
            if grant.demand.origins.memory == Origin::Unset && !grant.demand.memory_follows_gpus() =>
        {
            String::new()
        }
        _ => case.cure[0].0.key.clone(),
    }
}

/// Joins the cases of one fault, and runs the worst of them again under the joint cure.
fn finding(bench: &Bench<'_>, mut cases: Vec<Case>) -> Option<Finding> {
    let mut cure: Vec<(Setting, Option<u64>)> = Vec::new();
    for (setting, value) in cases.iter().flat_map(|case| &case.cure) {
        match cure.iter_mut().find(|(known, _)| known.key == setting.key) {
            Some(known) if *value < known.1 => *known = (setting.clone(), *value),
            Some(_) => {}
            None => cure.push((setting.clone(), *value)),
        }
    }
    let leeway = cure.iter().all(|(_, value)| *value > Some(1)).then_some(Leeway::Lower);
    let fix: Vec<Setting> = cure.into_iter().map(|(setting, _)| setting).collect();
    let mut partitions: Vec<PartitionId> = cases.iter().map(|case| case.partition).collect();
    let mut nodes: Vec<NodeId> = cases.iter().flat_map(|case| case.nodes.iter().copied()).collect();
    partitions.dedup();
    nodes.sort_unstable();
    nodes.dedup();
    let runs = |case: &Case| matches!(case.symptom.verdict, Verdict::Runs { .. });
    cases.sort_by_key(|case| (!case.is_trap, runs(case), case.symptom.probe, case.cure[0].1));
    let mut shown = std::collections::HashSet::new();
    cases.retain(|case| shown.insert(std::mem::discriminant(&case.symptom.probe)));
    let mut cured = bench.with(&fix).ok()?;
    cases.retain(|case| case.goal.verify(&mut cured, &case.symptom.submission).is_some());
    let first = cases.first()?;
    let key = Some(fault(first)).filter(|key| bench.origins.of(key).is_some());
    let key = key.unwrap_or_else(|| partition_key(bench.site(), first.partition, "").trim_end_matches('.').to_owned());
    let is_trap = first.is_trap;
    let issue = Issue::Requests { symptoms: cases.into_iter().map(|case| case.symptom).collect(), partitions, nodes };
    Some(Finding { issue, is_trap, key, requests: Vec::new(), fix, leeway })
}
