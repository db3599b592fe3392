//! Interpreting a configuration as a [`Site`].

mod accounting;
mod commands;
mod gres;
mod gres_conf;
mod node_index;
mod nodes;
mod partitions;
mod reservation;
mod reservation_flags;
mod topology;

use sim_core::release::Release;
use sim_core::site::{Consumable, Failures, Unit};
use sim_core::{HOUR, MINUTE, Site};

pub(crate) use self::accounting::{Members, Sources};
pub(crate) use self::commands::apply_at_start;
use self::node_index::NodeIndex;
use crate::conf::{Config, Line};
use crate::keys::{CLUSTER, Cluster};
use crate::notes::Notes;
use crate::values::{Clock, integer};
use crate::{InputError, hostlist};

/// Builds the site, apart from its submit filter, and tells whether it calls for one.
pub(crate) fn site(
    config: &Config,
    sources: &Sources<'_>,
    release: Release,
    clock: &Clock,
    notes: &mut Notes,
) -> Result<(Site, bool), InputError> {
    let mut cluster = Cluster::new(release);
    CLUSTER.apply(&mut cluster, &config.cluster, notes)?;
    cluster.site.calendar = clock.calendar;
    settle(&mut cluster, &config.cluster)?;
    let index = nodes::add(&mut cluster, config, notes)?;
    partitions::add(&mut cluster.site, config, &index, notes)?;
    cluster.site.topology = topology::build(&cluster, config, &index, notes)?;
    save_power(&mut cluster.site, &config.cluster, &index, notes)?;
    let database = accounting::build(&mut cluster, config, sources, notes)?;
    commands::add(&mut cluster.site, config, sources.steps, database, &index, clock, notes)?;
    note_scripts(&config.cluster, notes);
    Ok((cluster.site, cluster.has_lua_filter))
}

/// Works out the cluster-wide settings that depend on several keys.
fn settle(cluster: &mut Cluster, settings: &Line) -> Result<(), InputError> {
    let site = &mut cluster.site;
    let whole_nodes = Consumable { unit: Unit::Cpu, memory: false };
    let by_default = if site.selection.linear { whole_nodes } else { Consumable::default() };
    site.selection.consumable = cluster.consumable.unwrap_or(by_default);
    if cluster.backfill.max_per_association > 0 {
        cluster.backfill.max_per_user = 0;
    }
    site.backfill = (!cluster.backfill_off).then(|| cluster.backfill.clone());
    site.failures = cluster
        .mean_uptime
        .map(|mean_uptime| Failures { mean_uptime, mean_repair: cluster.mean_repair.unwrap_or(HOUR).max(1) });
    match settings.get("failures.mean_uptime").filter(|_| cluster.mean_uptime < Some(MINUTE)) {
        Some(uptime) => Err(uptime.error("nodes would fail more than once a minute", "give seconds or DAYS-HOURS")),
        None => Ok(()),
    }
}

fn save_power(site: &mut Site, settings: &Line, index: &NodeIndex<'_>, notes: &mut Notes) -> Result<(), InputError> {
    let has_programs = ["SuspendProgram", "ResumeProgram"].iter().all(|key| !settings.value(key).is_empty());
    site.power.enabled = has_programs;
    if let Some(pair) = settings.get("SuspendExcNodes") {
        // A count applies to all the lists since the last count.
        let mut nodes = site.no_nodes();
        for entry in hostlist::entries(&pair.value) {
            let (list, count) = entry.split_once(':').map_or((entry, None), |(list, count)| (list, Some(count)));
            nodes.unite(&index.known(list).map_err(|error| pair.blame(error))?);
            if let Some(count) = count.map(integer).transpose().map_err(|error| pair.blame(error))? {
                let counted = std::mem::replace(&mut nodes, site.no_nodes());
                site.power.kept_on.push((counted, Some(count)));
            }
        }
        site.power.kept_on.extend((!nodes.is_empty()).then_some((nodes, None)));
    }
    for name in hostlist::entries(settings.value("SuspendExcParts")) {
        let nodes = site.partition_named(name).map(|partition| site.partitions[partition].nodes.clone());
        site.power.kept_on.extend(nodes.map(|nodes| (nodes, None)));
    }
    if has_programs && site.power.boot_time.is_none() {
        let timeout = site.power.resume_timeout;
        notes.assume(&format!("A node takes the whole ResumeTimeout of {timeout} s to boot; boot_time changes that"));
    }
    Ok(())
}

fn note_scripts(settings: &Line, notes: &mut Notes) {
    for (script, time) in [("Prolog", "prolog_time"), ("Epilog", "epilog_time")] {
        let is_set = |key: &str| !settings.value(key).is_empty();
        if (is_set(script) || is_set(&format!("{script}Slurmctld"))) && !is_set(time) {
            notes.assume(&format!("The {script} takes no time; {time} changes that"));
        }
    }
}
