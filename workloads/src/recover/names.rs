//! The partition, account, QOS, reservation, features and licences of a recorded job.

use std::collections::BTreeSet;

use sim_core::Site;
use sim_core::site::Command;
use sim_core::workload::{JobOptions, Resources};
use slurm_formats::sbatch;
use slurm_formats::values::{items, quoted};

use crate::sacct::shape::Shape;

/// The names that a cluster knows at any time.
#[derive(Default)]
pub struct Names<'a> {
    partitions: BTreeSet<&'a str>,
    accounts: BTreeSet<&'a str>,
    users: BTreeSet<&'a str>,
    qos: BTreeSet<&'a str>,
    reservations: BTreeSet<&'a str>,
    licences: BTreeSet<&'a str>,
    /// Generic resources and their types.
    gres: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(site: &'a Site) -> Self {
        let mut names = Self {
            partitions: site.partitions.iter().map(|partition| partition.name.as_str()).collect(),
            licences: site.licences.iter().map(|(name, _)| name.as_str()).collect(),
            ..Self::default()
        };
        for group in site.nodes.iter().flat_map(|node| &node.gres) {
            names.gres.extend(group.model.as_deref().into_iter().chain([group.name.as_str()]));
        }
        let mut last_database = &site.accounting;
        for (_, command) in &site.commands {
            match command {
                Command::Reserve(reservation) => names.reservations.extend([reservation.name.as_str()]),
                Command::Accounting(database) => last_database = database,
                _ => {}
            }
        }
        names.qos.extend(last_database.qos.iter().map(|qos| qos.name.as_str()));
        names.accounts.extend(last_database.associations.iter().map(|it| it.account.as_str()));
        names.users.extend(last_database.associations.iter().filter_map(|it| it.user.as_deref()));
        names
    }

    pub fn restore_gres_case(&self, resources: &mut Resources) {
        for gres in resources.gres.iter_mut().chain(&mut resources.gpus) {
            gres.model.iter_mut().chain([&mut gres.name]).for_each(|name| restore_case(name, &self.gres));
        }
    }

    pub fn complete_users(&self, users: &mut [String]) {
        for user in users.iter_mut().filter(|user| user.ends_with('+')) {
            *user = complete(user, Some(&self.users)).to_owned();
        }
    }
}

/// Accounting keeps the names of resources in lower case, but the controller takes only those of slurm.conf.
fn restore_case(name: &mut String, known: &BTreeSet<&str>) {
    if !known.contains(name.as_str())
        && let Some(&spelt) = known.iter().find(|it| it.eq_ignore_ascii_case(name))
    {
        spelt.clone_into(name);
    }
}

/// The one known name that begins as a name that sacct cut short, or else the name itself.
fn complete<'a>(name: &'a str, known: Option<&BTreeSet<&'a str>>) -> &'a str {
    let Some((start, known)) = name.strip_suffix('+').zip(known) else { return name };
    let mut matches = known.iter().filter(|it| it.len() > name.len() && it.starts_with(start));
    matches.next().filter(|_| matches.next().is_none()).copied().unwrap_or(name)
}

/// The partition that the job ran in, or the first that it waited in.
pub fn partition<'a>(shape: &Shape<'a>, names: Option<&Names<'a>>) -> &'a str {
    complete(items(shape.partition).next().unwrap_or_default(), names.map(|names| &names.partitions))
}

/// The record wins over the command, since a filter or an update may have changed the job. Only a list is kept.
pub fn fill(options: &mut JobOptions, shape: &Shape, names: Option<&Names>, notes: &mut BTreeSet<String>) {
    let recorded = |cell, known| items(cell).map(|name| complete(name, known).to_owned()).collect::<Vec<_>>();
    let prefer_record = |typed: &mut Vec<String>, recorded: Vec<String>| {
        if !recorded.iter().all(|name| typed.contains(name)) {
            *typed = recorded;
        }
    };
    prefer_record(&mut options.partitions, recorded(shape.partition, names.map(|names| &names.partitions)));
    prefer_record(&mut options.qos, recorded(shape.qos, names.map(|names| &names.qos)));
    prefer_record(&mut options.reservations, recorded(shape.reservation, None));
    options.account = recorded(shape.account, names.map(|names| &names.accounts)).pop().or(options.account.take());
    // The recorded features include those that were only preferred.
    if options.resources.prefer.is_none() && !shape.constraints.is_empty() {
        options.resources.constraint = sbatch::constraint(shape.constraints).ok();
    }
    if options.licences.is_empty() {
        options.licences.clone_from(&shape.requested.licences);
    }
    let Some(names) = names else { return };
    if names.qos.is_empty() {
        options.qos.clear();
    }
    options.licences.iter_mut().for_each(|(name, _)| restore_case(name, &names.licences));
    let mut is_known = |kind: &str, name: &str, known: &BTreeSet<&str>, outcome: &str| {
        if !known.contains(name) {
            notes.insert(format!("Jobs name the {kind} {}, which the cluster lacks: {outcome}.", quoted(name)));
        }
        known.contains(name)
    };
    options.reservations.retain(|name| is_known("reservation", name, &names.reservations, "they run without it"));
    options.licences.retain(|(name, _)| is_known("licence", name, &names.licences, "they run without it"));
    for name in &options.partitions {
        is_known("partition", name, &names.partitions, "they are refused");
    }
}
