//! What must hold for any cluster and any jobs, tried on seeded random ones.
//!
//! `QUEUECAST_SEEDS=FIRST..LAST` tries other seeds, and `QUEUECAST_KEEP=FOLDER` keeps each case's files there.

mod case;
mod crowd;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use scenarios::Scenario;
use sim_core::run::RunOptions;
use sim_core::schedule::{Outcome, State};
use sim_core::site::OverSubscribe;
use sim_core::{JobId, Mib, Schedule, Site, Workload};

/// The audit of each CPU at each start is slow on more.
const MOST_NODES_AUDITED: usize = 50;

/// Tries a check on each seed, with a folder for its files.
fn try_seeds(name: &str, usual: &str, check: fn(u64, &Path) -> Result<(), String>) {
    let range = env::var("QUEUECAST_SEEDS").unwrap_or(usual.into());
    let (first, last) = range.split_once("..").expect("FIRST..LAST");
    let failure = |seed: u64| {
        let scratch = tempfile::tempdir().unwrap();
        let folder = env::var("QUEUECAST_KEEP").map_or(scratch.path().to_owned(), PathBuf::from);
        let outcome = std::panic::catch_unwind(|| check(seed, &folder.join(format!("{name}-{seed:03}"))));
        outcome.unwrap_or(Err("a panic".into())).err().map(|problem| format!("seed {seed}: {problem}"))
    };
    let failures: Vec<String> =
        (first.parse::<u64>().unwrap()..last.parse().unwrap()).into_par_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn check(folder: &Path, settings: &[(&str, &str)]) -> Result<(), String> {
    let mut scenario = Scenario::default().conf(folder.join("slurm.conf")).jobs(folder.join("jobs.csv"));
    scenario.setup.push(folder.join("setup.txt"));
    for (key, value) in settings {
        scenario = scenario.set(key, value);
    }
    let study = scenario.load().map_err(|error| error.to_string())?;
    let case = study.baseline().map_err(|error| error.to_string())?;
    let (site, workload) = (&case.site, &case.trace.workload);
    let run = |plain| {
        let options = RunOptions { plain, keep_placements: true, keep_reasons: true, ..case.options() };
        case.schedule(workload, options, &mut ()).unwrap()
    };
    let fast = run(false);
    fast_path_equals_plain(&fast, &run(true))?;
    every_job_is_accounted_for(workload, &fast)?;
    if site.nodes.len() > MOST_NODES_AUDITED { Ok(()) } else { nothing_is_over_allocated(site, &fast) }
}

fn fast_path_equals_plain(fast: &Schedule, plain: &Schedule) -> Result<(), String> {
    let mut changes = fast.reason_changes.iter().zip(&plain.reason_changes);
    let mut records = fast.records.iter().zip(&plain.records);
    match (changes.find(|(a, b)| a != b), records.find(|(a, b)| a != b)) {
        (Some((fast, plain)), _) => Err(format!("fast {fast:?}, plain {plain:?}")),
        (_, Some((fast, plain))) => Err(format!("fast {fast:?}, plain {plain:?}")),
        _ if fast != plain => Err("the fast path differs from the plain one".into()),
        _ => Ok(()),
    }
}

/// Each job or task has exactly one last record, and none runs before it is submitted.
fn every_job_is_accounted_for(workload: &Workload, schedule: &Schedule) -> Result<(), String> {
    for (index, job) in workload.jobs.iter().enumerate() {
        let records = schedule.records.iter().filter(|record| record.job == JobId::at(index));
        let last: Vec<_> = records.clone().filter(|record| record.state != State::Requeued).collect();
        let tasks = workload.options[job.options].array.as_ref().map_or(1, |array| array.tasks.len());
        let expected = if last.iter().any(|record| record.state == State::Rejected) { 1 } else { tasks };
        let distinct: BTreeSet<_> = last.iter().map(|record| record.task).collect();
        let too_early = records.filter_map(|record| record.run()).any(|run| run.start < job.submit);
        if last.len() != expected || distinct.len() != expected || too_early {
            return Err(format!("job {} has the records {last:?}", index + 1));
        }
    }
    Ok(())
}

/// No device, and unless the site shares cores no CPU, has two jobs at once; and memory adds up.
fn nothing_is_over_allocated(site: &Site, schedule: &Schedule) -> Result<(), String> {
    let shares_cores = site.preemption.gang
        || site.partitions.iter().any(|partition| matches!(partition.oversubscribe, OverSubscribe::Force(_)));
    let stays = schedule.records.iter().filter_map(|record| match record.outcome {
        Outcome::Ran(run) => Some((run.start..record.end?, schedule.placements.get(run.placement?).layout(site))),
        _ => None,
    });
    let stays: Vec<_> = stays.collect();
    for moment in stays.iter().map(|(span, _)| span.start) {
        let (mut units, mut memory) = (BTreeSet::new(), BTreeMap::new());
        for part in stays.iter().filter(|(span, _)| span.contains(&moment)).flat_map(|(_, layout)| layout) {
            let cpus = part.cpu_ids.iter().filter(|_| !shares_cores).map(|&cpu| ("CPU", cpu));
            let gpus = part.gres.iter().flat_map(|(_, devices)| devices).map(|&gpu| ("GPU", gpu));
            let used = memory.entry(part.node).or_insert(Mib::ZERO);
            *used += part.memory;
            let twice = cpus.chain(gpus).find(|&unit| !units.insert((part.node, unit)));
            if twice.is_some() || *used > site.nodes[part.node].usable_memory() {
                return Err(format!(
                    "{} has {twice:?} twice or {used:?} in use at {moment:?}",
                    site.nodes[part.node].name
                ));
            }
        }
    }
    Ok(())
}

#[test]
fn random_sites_keep_the_invariants() {
    try_seeds("mixed", "0..150", |seed, folder| {
        let case = case::Case::new(seed);
        case.write(folder);
        check(folder, &case.settings)
    });
}

#[test]
fn crowded_sites_keep_the_invariants() {
    try_seeds("crowd", "0..18", |seed, folder| {
        crowd::write(seed, folder);
        check(folder, [&[][..], &[], &[], &[], &[("slurm_version", "24.11")]][seed as usize % 5])
    });
}
