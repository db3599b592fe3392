//! The database at second 0, from saved output, commands, a trace's users and `--set`.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::site::{Access, Accounting, Enforcement};
use sim_core::{Site, Workload};

use crate::InputError;
use crate::conf::Config;
use crate::database::{ASSOCIATION, Database, Edit, Entity, QOS, Source, Verb};
use crate::keys::Cluster;
use crate::notes::Notes;
use crate::setup::{Action, Step};

pub(super) const UNKNOWN_GROUPS: &str = "Every user belongs to these groups, unless group.NAME lists the members";

/// What says something about accounts, beside slurm.conf.
pub(crate) struct Sources<'a> {
    pub steps: &'a [Step],
    pub overrides: &'a [Edit],
    pub members: &'a Members,
    pub groups: Vec<(String, Vec<String>)>,
}

/// Who submits the jobs of a trace, and under what.
#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    /// Users with an account and QOS, in the order of their first jobs.
    list: Vec<(String, Option<String>, Vec<String>)>,
    /// Whether Slurm has accepted these jobs, so that any database must.
    are_proven: bool,
}

impl Members {
    pub fn of(workload: &Workload) -> Self {
        let mut numbers = FxHashMap::default();
        let mut number = |charge| {
            let next = numbers.len();
            *numbers.entry(charge).or_insert(next)
        };
        let charges: Vec<usize> =
            workload.options.iter().map(|options| number((&options.account, &options.qos))).collect();
        let mut seen = FxHashSet::default();
        let firsts = workload.jobs.iter().filter(|job| seen.insert((job.user, charges[job.options])));
        let list = firsts.map(|job| {
            let options = &workload.options[job.options];
            (workload.users[job.user].clone(), options.account.clone(), options.qos.clone())
        });
        Self { list: list.collect(), are_proven: workload.already_filtered }
    }
}

/// Gives the site its accounting, and returns the database if it has one.
pub(super) fn build(
    cluster: &mut Cluster,
    config: &Config,
    sources: &Sources<'_>,
    notes: &mut Notes,
) -> Result<Option<Database>, InputError> {
    let site = &mut cluster.site;
    site.accounting.groups.clone_from(&sources.groups);
    note_groups(site, notes);
    let edits = || sources.steps.iter().filter_map(|step| Some((step.at, database_edit(step)?)));
    let is_configured = cluster.has_database.unwrap_or(site.accounting.enforce.associations);
    if !is_configured && edits().next().is_none() && sources.overrides.is_empty() {
        site.accounting.enforce = Enforcement::default();
        return Ok(None);
    }
    let knows_users = edits().any(|(_, edit)| edit.entity != Entity::Qos);
    if !knows_users {
        let enforce = &mut site.accounting.enforce;
        (enforce.associations, enforce.qos) = (false, false);
        notes.assume(
            "No accounts were given, so every user is let in with equal shares and no limits of their own; \
             give the output of `sacctmgr dump` and `sacctmgr -P show qos` to --setup",
        );
    }
    let mut database = Database::new(site.accounting.clone());
    let at_start = edits().filter(|(at, _)| at.is_none()).map(|(_, edit)| edit).collect();
    load(&mut database, for_cluster(at_start, config.cluster.value("ClusterName"))?, notes)?;
    for name in site.partitions.iter().filter_map(|partition| partition.qos.as_ref()) {
        database.qos(name, true)?;
    }
    if sources.members.are_proven || !knows_users {
        for (user, account, qos) in &sources.members.list {
            if database.admit(user, account.as_deref(), qos)? && knows_users {
                notes.assume_of("These users ran jobs under an account or QOS that they lack, and were given it", user);
            }
        }
    }
    for edit in sources.overrides {
        let verb = if knows_users || edit.entity == Entity::User { Verb::Modify } else { Verb::Add };
        database.apply(&Edit { verb, ..edit.clone() })?;
    }
    note_gaps(&database, notes);
    site.accounting = snapshot(&database, notes);
    Ok(Some(database))
}

fn database_edit(step: &Step) -> Option<&Edit> {
    if let Action::Database(edit) = &step.action { Some(edit) } else { None }
}

/// Leaves out what concerns other clusters.
fn for_cluster<'a>(mut edits: Vec<&'a Edit>, name: &str) -> Result<Vec<&'a Edit>, InputError> {
    let is_ours = |edit: &Edit| edit.clusters.iter().any(|cluster| cluster.eq_ignore_ascii_case(name));
    if edits.iter().any(|edit| is_ours(edit)) {
        edits.retain(|edit| edit.clusters.is_empty() || is_ours(edit));
        return Ok(edits);
    }
    let saved = || edits.iter().filter(|edit| edit.source.is_saved() && !edit.clusters.is_empty());
    let clusters: BTreeSet<&str> = saved().map(|edit| edit.clusters[0].as_str()).collect();
    match saved().next().filter(|_| clusters.len() > 1) {
        Some(edit) => {
            let problem =
                format!("the accounts are those of several clusters: {}", Vec::from_iter(clusters).join(", "));
            Err(edit.origin.error(problem, "choose one with --set ClusterName=NAME"))
        }
        None => Ok(edits),
    }
}

fn load(database: &mut Database, mut edits: Vec<&Edit>, notes: &mut Notes) -> Result<(), InputError> {
    edits.sort_by_key(|edit| edit.source);
    let (saved, typed) = edits.split_at(edits.partition_point(|edit| edit.source.is_saved()));
    if saved.iter().any(|edit| edit.source == Source::Shares) {
        notes.assume("The usage that sshare showed is taken as the usage at second 0");
    }
    saved.iter().try_for_each(|edit| database.apply(edit))?;
    database.restore_inheritance();
    typed.iter().try_for_each(|edit| database.apply(edit))
}

/// The database as it stands, tracking every resource that it limits.
pub(super) fn snapshot(database: &Database, notes: &mut Notes) -> Accounting {
    let mut accounting = database.snapshot();
    let of_qos = accounting.qos.iter_mut().flat_map(|qos| QOS.resources(qos));
    let of_associations = accounting.associations.iter_mut().flat_map(|it| ASSOCIATION.resources(it));
    for name in of_qos.chain(of_associations).filter(|name| name.starts_with("gres/") || name.starts_with("license/")) {
        if !accounting.tracked_tres.iter().any(|tracked| tracked.eq_ignore_ascii_case(&name)) {
            notes.assume_of("AccountingStorageTRES is taken to list what has limits, which Slurm requires", &name);
            accounting.tracked_tres.push(name);
        }
    }
    accounting
}

fn note_gaps(database: &Database, notes: &mut Notes) {
    for name in database.undefined_qos() {
        notes.assume_of("These QOS have no limits and priority 0, for want of `sacctmgr -P show qos`", name);
    }
    for name in database.unplaced_accounts() {
        notes.assume_of("These accounts lie directly under root, for want of `sacctmgr dump` or `sshare`", name);
    }
    for name in database.users_without_default() {
        notes.assume_of("The first account of these users is their default, for want of `sacctmgr dump`", name);
    }
}

fn note_groups(site: &Site, notes: &mut Notes) {
    for partition in &site.partitions {
        let Access::Allow(groups) = &partition.groups else { continue };
        for group in groups.iter().filter(|&group| site.accounting.members(group).is_none()) {
            notes.assume_of(UNKNOWN_GROUPS, group);
        }
    }
}
