//! One moment, node by node.

use serde::Serialize;
use sim_core::explain::{Closure, Moment, NodeView};
use sim_core::matcher::Diagnosis;

use super::hindrance::Narrator;
use super::verdict::Meeting;
use crate::table::Table;
use crate::words::count;

/// Nodes that a waiting job finds in one state.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub(super) struct NodeRow {
    nodes: String,
    free_cpus: u32,
    free_mem_mb: u64,
    free_gpus: u32,
    jobs: Vec<String>,
    verdict: String,
}

pub(super) fn rows(narrator: Narrator<'_>, moment: &Moment) -> Vec<NodeRow> {
    let plan = |view: &NodeView| {
        moment.plans.iter().filter(|plan| plan.nodes.contains(view.node)).min_by_key(|plan| plan.start)
    };
    let ids = |view: &NodeView| view.occupants.iter().map(|occupant| occupant.id).collect::<Vec<_>>();
    let alike = |one: &NodeView, other: &NodeView| {
        (&one.closure, one.free, one.diagnosis) == (&other.closure, other.free, other.diagnosis)
            && ids(one) == ids(other)
            && plan(one) == plan(other)
    };
    let row = |views: &[NodeView]| {
        let view = &views[0];
        let verdict = match (&view.closure, moment.demand.as_ref()) {
            (Some(Closure::Down), _) => "down or drained".to_owned(),
            (Some(Closure::Reserved(name)), _) => format!("reservation {name} is in the way"),
            (Some(Closure::Completing), _) => "a job is still completing".to_owned(),
            (Some(Closure::Owned), _) => "held for another user".to_owned(),
            (None, _) if view.lack.is_none() && matches!(view.diagnosis, Diagnosis::Offers { .. }) => {
                "has room".to_owned()
            }
            (None, _) if !view.looks_idle => "busy".to_owned(),
            (None, demand) => demand
                .map(|demand| {
                    Meeting { terms: narrator.terms, demand, node: view.node, empty: false }.diagnosis(view.diagnosis)
                })
                .unwrap_or_default(),
        };
        let kept = plan(view).map(|plan| {
            let whom = if plan.job == moment.rank.id.job { "this job".to_owned() } else { narrator.job(plan.job) };
            format!("; kept for {whom} from {}", narrator.time(plan.start))
        });
        NodeRow {
            nodes: slurm_formats::hostlist::of_nodes(narrator.terms.site, views.iter().map(|view| view.node)),
            free_cpus: view.free.cpus,
            free_mem_mb: view.free.memory.0,
            free_gpus: view.free.gpus,
            jobs: ids(view).into_iter().map(|id| narrator.label(id)).collect(),
            verdict: verdict + &kept.unwrap_or_default(),
        }
    };
    moment.nodes.chunk_by(alike).map(row).collect()
}

pub(super) fn table(rows: &[NodeRow]) -> Table {
    let mut table =
        Table::new(["Nodes", "Free CPUs", "Free MB", "Free GPUs"]).with_words("Jobs").with_words("For this job");
    for row in rows {
        let [cpus, memory, gpus] = [row.free_cpus.into(), row.free_mem_mb, row.free_gpus.into()].map(count);
        table.push([
            row.nodes.clone(),
            cpus,
            memory,
            gpus,
            super::terms::some_of(row.jobs.iter().cloned(), 4),
            row.verdict.clone(),
        ]);
    }
    table
}
