//! `scontrol create reservation` and its kin.

use rustc_hash::FxHashMap;
use sim_core::site::{Access, Command, Reservation, ReservedNodes};
use sim_core::{Limit, NodeSet, SimTime, Site};

use super::node_index::{NodeIndex, with_features};
use super::reservation_flags::flags;
use crate::InputError;
use crate::conf::{Line, Operator, Pair, edited_list};
use crate::database::Verb;
use crate::keys::read;
use crate::notes::Notes;
use crate::setup::meaning;
use crate::values::{self, Clock, count, items, quoted, unknown_name};

/// The keys, each with the letters that are enough for it.
const KEYS: [(&str, usize); 21] = [
    ("Accounts", 1),
    ("AllowedPartitions", 2),
    ("BurstBuffer", 2),
    ("Comment", 3),
    ("CoreCnt", 5),
    ("Duration", 1),
    ("EndTime", 1),
    ("Features", 2),
    ("Flags", 2),
    ("Groups", 1),
    ("Licenses", 2),
    ("MaxStartDelay", 2),
    ("NodeCnt", 5),
    ("Nodes", 5),
    ("PartitionName", 1),
    ("QOS", 1),
    ("ReservationName", 1),
    ("StartTime", 2),
    ("TRES", 1),
    ("TRESPerNode", 5),
    ("Users", 1),
];

/// What a command is read against.
pub(super) struct Context<'a> {
    pub site: &'a Site,
    pub index: &'a NodeIndex<'a>,
    pub clock: &'a Clock,
    pub now: SimTime,
}

/// The reservations so far, each as all the settings that it has been given and its start.
#[derive(Default)]
pub(super) struct Reservations {
    by_name: FxHashMap<String, (Line, SimTime)>,
    created: usize,
}

impl Reservations {
    /// The command that results, unless the reservation is over already.
    pub fn apply(
        &mut self,
        verb: Verb,
        line: &Line,
        context: &Context<'_>,
        notes: &mut Notes,
    ) -> Result<Option<Command>, InputError> {
        let mut name = line.name().to_owned();
        let (mut settings, mut start) = match (verb, self.by_name.remove(&name)) {
            (Verb::Add, _) => (Line::default(), None),
            (Verb::Modify, Some((settings, start))) => (settings, Some(start)),
            (Verb::Delete, Some(_)) => return Ok(Some(Command::Unreserve(name))),
            (_, None) => return Err(unknown_name("reservation", &name, self.by_name.keys().map(String::as_str))),
        };
        for pair in &line.pairs {
            let key = change(&mut settings, pair)?;
            if key == "StartTime" {
                start = Some(pair.read(|text| context.clock.time(text, context.now))?);
            } else if key == "EndTime" {
                // A relative end counts from this command, not from a later one.
                let end = pair.read(|text| context.clock.time(text, context.now))?;
                settings.put(Pair::new(key, format!("uts{}", context.clock.calendar.epoch + end.0), &pair.origin));
            }
        }
        self.created += usize::from(verb == Verb::Add);
        if name.is_empty() {
            let owner = items(settings.value("Accounts")).chain(items(settings.value("Users"))).next();
            name = format!("{}_{}", owner.unwrap_or("resv").trim_start_matches('-'), self.created);
        }
        let start = start.ok_or_else(|| InputError::new("the reservation has no start", "add StartTime=now"))?;
        let reservation = reservation(name.clone(), &settings, start, context, notes)?;
        self.by_name.insert(name, (settings, start));
        let has_ended = reservation.duration.seconds().is_some_and(|duration| start + duration < context.now);
        let is_over = verb == Verb::Add && has_ended && reservation.flags.repeat.is_none();
        Ok((!is_over).then(|| Command::Reserve(Box::new(reservation))))
    }
}

/// Applies one pair to the settings, and returns its key in full.
fn change(settings: &mut Line, pair: &Pair) -> Result<&'static str, InputError> {
    let typed =
        pair.key.to_ascii_lowercase().replace("count", "cnt").replace("accnt", "account").replace("cpucnt", "corecnt");
    let key = meaning(&typed, "key of a reservation", &KEYS.map(|(key, shortest)| (key, shortest, key)))?;
    let earlier = settings.value(key);
    let value = match (key, pair.operator) {
        ("Flags", _) => {
            let signed = pair
                .signed_items()
                .map(|(operator, flag)| format!("{}{flag}", if operator == Operator::Remove { "-" } else { "" }));
            items(earlier).map(str::to_owned).chain(signed).collect::<Vec<_>>().join(",")
        }
        (_, Operator::Set) => pair.value.clone(),
        ("Duration", operator) => {
            let (before, step) = (values::duration(earlier).map_err(|e| pair.blame(e))?, pair.read(values::duration)?);
            values::duration_text(if operator == Operator::Add { before + step } else { (before - step).max(0) })
        }
        _ => edited_list(earlier, &Pair { key: key.to_owned(), ..pair.clone() })?,
    };
    for (one, other) in [("Duration", "EndTime"), ("EndTime", "Duration")] {
        if key == one {
            settings.remove(other);
        }
    }
    settings.put(Pair::new(key, value, &pair.origin));
    Ok(key)
}

fn reservation(
    name: String,
    settings: &Line,
    start: SimTime,
    context: &Context<'_>,
    notes: &mut Notes,
) -> Result<Reservation, InputError> {
    let site = context.site;
    let end = settings.read("EndTime", |text| context.clock.time(text, context.now))?;
    let duration = end.map(|end| Limit::of_seconds(end - start)).or(settings.read("Duration", read::limit)?);
    let duration = duration.filter(|duration| duration.seconds() != Some(0));
    let partition = |name: &str| {
        site.partition_named(name)
            .ok_or_else(|| unknown_name("partition", name, site.partitions.iter().map(|it| &*it.name)))
    };
    for key in ["AllowedPartitions", "BurstBuffer"] {
        if let Some(pair) = settings.get(key) {
            notes.unmodelled(key, format!("{} (of a reservation)", quoted(&pair.to_string())), &pair.origin);
        }
    }
    let mut reservation = Reservation {
        name,
        start,
        duration: duration
            .ok_or_else(|| InputError::new("the reservation has no length", "add Duration or EndTime"))?,
        nodes: ReservedNodes::All,
        cores: None,
        partition: settings.read("PartitionName", partition)?,
        licences: settings.read("Licenses", read::licences)?.unwrap_or_default(),
        users: users(settings, site, notes),
        accounts: access(&settings.value("Accounts").to_lowercase()),
        qos: access(&settings.value("QOS").to_lowercase()),
        max_start_delay: settings.read("MaxStartDelay", values::duration)?.unwrap_or(0),
        flags: settings.read("Flags", flags)?.unwrap_or_default(),
    };
    reserve(&mut reservation, settings, context, notes)?;
    Ok(reservation)
}

/// The amounts that `NodeCnt`, `CoreCnt` and `TRES` ask for.
#[derive(Default)]
struct Amounts {
    nodes: Option<u32>,
    cores: Option<u32>,
    cores_per_node: Option<u32>,
}

fn amounts(reservation: &mut Reservation, settings: &Line, notes: &mut Notes) -> Result<Amounts, InputError> {
    let total = |list: &str| items(list).try_fold(0u32, |sum, amount| Ok(sum.saturating_add(count(amount)?)));
    let (nodes, cores) = (settings.read("NodeCnt", total)?, settings.read("CoreCnt", total)?);
    let mut amounts = Amounts { nodes, cores, cores_per_node: None };
    for pair in ["TRES", "TRESPerNode"].iter().filter_map(|key| settings.get(key)) {
        for entry in read::tres_entries(&pair.value) {
            let (name, amount) = entry.and_then(|(name, text)| Ok((name, count(text)?))).map_err(|e| pair.blame(e))?;
            match (name.as_str(), name.strip_prefix("license/")) {
                ("node", _) => amounts.nodes = Some(amount),
                ("cpu", _) if pair.is("TRES") => amounts.cores = Some(amount),
                ("cpu", _) => amounts.cores_per_node = Some(amount),
                (_, Some(licence)) => reservation.licences.push((licence.to_owned(), amount.into())),
                _ => notes.unmodelled(
                    &pair.key,
                    format!("{} (reserved {name})", quoted(&pair.to_string())),
                    &pair.origin,
                ),
            }
        }
    }
    Ok(amounts)
}

/// Settles the nodes and cores.
fn reserve(
    reservation: &mut Reservation,
    settings: &Line,
    context: &Context<'_>,
    notes: &mut Notes,
) -> Result<(), InputError> {
    let site = context.site;
    let amounts = amounts(reservation, settings, notes)?;
    // Saved output may name nodes that the cluster has no longer.
    let is_saved = settings.value("Flags").contains("SPEC_NODES");
    let look_up = if is_saved { NodeIndex::known } else { NodeIndex::resolve };
    let listed = settings.read("Nodes", |list| look_up(context.index, list))?;
    let candidates = || {
        let partition = reservation.partition.or(site.default_partition);
        let mut nodes = partition.map_or_else(|| site.all_nodes(), |id| site.partitions[id].nodes.clone());
        settings.get("Features").into_iter().for_each(|pair| nodes.intersect(&with_features(&site.nodes, &pair.value)));
        nodes
    };
    let is_all = settings.value("Nodes").eq_ignore_ascii_case("ALL");
    reservation.nodes = match (listed, amounts.nodes, amounts.cores) {
        (Some(_), ..) if is_all => ReservedNodes::All,
        (Some(listed), Some(count), _) if (count as usize) < listed.len() => ReservedNodes::Count(count, listed),
        (Some(listed), ..) => ReservedNodes::Listed(listed),
        (None, Some(count), _) => ReservedNodes::Count(count, candidates()),
        (None, None, Some(cores)) => ReservedNodes::Count(nodes_holding(cores, &candidates(), site), candidates()),
        _ if !reservation.licences.is_empty() => ReservedNodes::Listed(site.no_nodes()),
        _ if reservation.partition.is_some() => ReservedNodes::All,
        _ => return Err(InputError::new("the reservation holds nothing", "add Nodes, NodeCnt or Licenses")),
    };
    let node_count = match &reservation.nodes {
        ReservedNodes::All => {
            reservation.partition.map_or(site.nodes.len(), |id| site.partitions[id].nodes.len()) as u32
        }
        ReservedNodes::Listed(nodes) => nodes.len() as u32,
        ReservedNodes::Count(count, _) => *count,
    };
    reservation.cores = amounts.cores.or(amounts.cores_per_node.map(|cores| cores.saturating_mul(node_count)));
    Ok(())
}

/// How many of these nodes, in order, have so many cores together.
fn nodes_holding(cores: u32, nodes: &NodeSet, site: &Site) -> u32 {
    let before = nodes.iter().scan(0, |sum, node| Some(std::mem::replace(sum, *sum + site.nodes[node].cores())));
    before.take_while(|&sum| sum < cores).count() as u32
}

/// A list of names, or of names after minus signs that are kept out.
fn access(list: &str) -> Access {
    let names = items(list).map(|name| name.trim_start_matches('-').to_owned()).collect();
    match list.chars().next() {
        None => Access::All,
        Some('-') => Access::Deny(names),
        Some(_) => Access::Allow(names),
    }
}

fn users(settings: &Line, site: &Site, notes: &mut Notes) -> Access {
    let Some(groups) = settings.get("Groups") else { return access(settings.value("Users")) };
    let mut members = Vec::new();
    for group in items(&groups.value) {
        let Some(users) = site.accounting.members(group) else {
            notes.assume_of(super::accounting::UNKNOWN_GROUPS, group);
            return Access::All;
        };
        members.extend_from_slice(users);
    }
    Access::Allow(members)
}
