//! A node's generic resources. slurm.conf says what it has; gres.conf adds which devices they are and where they sit.

use rustc_hash::FxHashMap;
use sim_core::site::{GresGroup, Node};

use super::gres_conf::{GresConf, MAX_DEVICES, Record};
use crate::conf::{Config, Line};
use crate::keys::read;
use crate::notes::Notes;
use crate::values::{count, is_any_of, quoted};
use crate::{InputError, Origin, hostlist};

/// The most units of one resource on a node.
const MAX_UNITS: u64 = 1 << 43;

/// Gives nodes their generic resources.
pub(super) struct Equipment<'a> {
    conf: GresConf<'a>,
    types: &'a [String],
}

/// One entry of a `Gres` list, as a group that is not yet divided among devices.
type Declared = GresGroup;

/// Units that share a record, with the device file if they are one device.
struct Piece<'a> {
    group: GresGroup,
    file: Option<&'a str>,
    /// Equal for the pieces of one line of gres.conf.
    source: usize,
}

impl<'a> Equipment<'a> {
    pub fn new(config: &'a Config, types: &'a [String], notes: &mut Notes) -> Result<Self, InputError> {
        Ok(Self { conf: GresConf::new(config, notes)?, types })
    }

    /// Equips the nodes of one line.
    pub fn fit(&mut self, nodes: &mut [Node], line: &Line, notes: &mut Notes) -> Result<(), InputError> {
        let Some(pair) = line.get("Gres") else { return Ok(()) };
        let (declared, unlisted): (Vec<Declared>, _) =
            pair.read(declarations)?.into_iter().partition(|entry| self.types.contains(&entry.name));
        for entry in unlisted {
            notes
                .assume_of("Nodes lack these resources, as in Slurm, because GresTypes does not list them", entry.name);
        }
        let mut known: FxHashMap<&[usize], Vec<GresGroup>> = FxHashMap::default();
        for node in nodes {
            let own = self.conf.naming(&node.name);
            let groups = known.entry(own).or_insert_with(|| {
                let (groups, guessed) = groups(&declared, &self.conf.with_general(own), node);
                if guessed && node.sockets > 1 && (self.conf.detects || pair.origin == Origin::Set) {
                    notes.assume_of("GPUs that gres.conf does not describe are equally near all cores", line.name());
                }
                groups
            });
            node.gres.clone_from(groups);
        }
        Ok(())
    }
}

/// Reads `name[:type][:no_consume][:count]` entries, with the `(S:0-1)` that scontrol appends.
fn declarations(list: &str) -> Result<Vec<Declared>, InputError> {
    let mut in_brackets = false;
    let ends_entry = |c: char| {
        in_brackets = c == '(' || (in_brackets && c != ')');
        c == ',' && !in_brackets
    };
    let entries = list.split(ends_entry).map(str::trim).filter(|entry| !entry.is_empty());
    let declared: Vec<Declared> = entries.map(declaration).collect::<Result<_, _>>()?;
    let gpus = declared.iter().filter(|entry| entry.name == "gpu").map(|entry| entry.count);
    if declared.len() as u64 > MAX_DEVICES || gpus.sum::<u64>() > MAX_DEVICES {
        return Err(InputError::new(format!("a node has more than {MAX_DEVICES} devices"), "check the counts"));
    }
    Ok(declared)
}

fn declaration(text: &str) -> Result<Declared, InputError> {
    let (entry, note) = text.split_once('(').unwrap_or((text, ""));
    let sockets = note.strip_prefix("S:").map(|list| read::ranges(list.trim_end_matches(')'))).transpose()?;
    let mut parts: Vec<&str> = entry.split(':').collect();
    let no_consume = parts[1..].contains(&"no_consume");
    parts.retain(|&part| part != "no_consume");
    let (name, model, units) = match parts[..] {
        [name] => (name, None, 1),
        [name, last] => count(last).map_or((name, Some(last), 1), |units| (name, None, units)),
        [name, model, units] => (name, Some(model), count(units)?),
        _ => ("", None, 0),
    };
    if name.is_empty()
        || units > MAX_UNITS
        || model.is_some_and(|model| model.parse::<f64>().is_ok() && parts.len() == 2)
    {
        let remedy = "write name:count or name:type:count, as in gpu:a100:4";
        return Err(InputError::new(format!("{} is not a generic resource", quoted(text)), remedy));
    }
    let (name, model, sockets) = (name.to_owned(), model.map(str::to_owned), sockets.unwrap_or_default());
    Ok(Declared { name, model, count: units, sockets, no_consume, ..Declared::default() })
}

fn divides_gpus(name: &str) -> bool {
    is_any_of(name, &["shard", "mps"])
}

/// A node's groups, and whether the place of some GPU had to be guessed.
fn groups(declared: &[Declared], records: &[&Record<'_>], node: &Node) -> (Vec<GresGroup>, bool) {
    let mut unclaimed = pieces(records, node);
    let (mut pieces, mut guessed) = (Vec::new(), false);
    for entry in declared.iter().filter(|entry| !divides_gpus(&entry.name)) {
        let missing = claim(entry, &mut unclaimed, &mut pieces);
        guessed |= missing > 0 && entry.name == "gpu" && entry.sockets.is_empty();
        pieces.extend(undescribed(entry, missing, node, records.len() + pieces.len()));
    }
    // Slurm numbers the devices of each name in the order of their files.
    let rank = |piece: &Piece<'_>| declared.iter().position(|entry| entry.name == piece.group.name);
    pieces.sort_by(|a, b| {
        let by_file = || hostlist::node_order(a.file.unwrap_or("~"), b.file.unwrap_or("~"));
        rank(a).cmp(&rank(b)).then_with(by_file)
    });
    let lines = pieces.chunk_by(|a, b| a.source == b.source && a.group == b.group);
    let mut groups: Vec<GresGroup> = lines
        .map(|line| GresGroup { count: line.iter().map(|piece| piece.group.count).sum(), ..line[0].group.clone() })
        .collect();
    let gpus: Vec<&Piece<'_>> = pieces.iter().filter(|piece| piece.group.name == "gpu").collect();
    groups.extend(shares(declared, records, &gpus));
    (groups, guessed)
}

/// Each device of the records, and each record without devices.
fn pieces<'a>(records: &[&'a Record<'_>], node: &Node) -> Vec<Piece<'a>> {
    let mut pieces: Vec<Piece<'a>> = Vec::new();
    for (source, record) in records.iter().enumerate().filter(|(_, record)| !divides_gpus(record.name)) {
        let group = GresGroup {
            name: record.name.to_owned(),
            model: record.model.map(str::to_owned),
            count: record.count,
            has_devices: !record.files.is_empty() || record.name == "gpu",
            sockets: sockets(&record.cores, node),
            links: record.links.clone(),
            explicit: record.explicit,
            ..GresGroup::default()
        };
        let files: Vec<Option<&str>> = match &record.files[..] {
            [] if group.has_devices => vec![None; record.count.min(MAX_DEVICES) as usize],
            files => files.iter().map(|file| Some(file.as_str())).collect(),
        };
        if files.is_empty() {
            pieces.push(Piece { group: group.clone(), file: None, source });
        }
        pieces.extend(files.into_iter().map(|file| Piece {
            group: GresGroup { count: 1, ..group.clone() },
            file,
            source,
        }));
    }
    pieces
}

/// The sockets that hold these cores; none if they are all of them.
fn sockets(cores: &[u32], node: &Node) -> Vec<u32> {
    let mut sockets: Vec<u32> = cores.iter().map(|core| core % node.cores() / node.cores_per_socket).collect();
    sockets.sort_unstable();
    sockets.dedup();
    if sockets.len() as u32 == node.sockets { Vec::new() } else { sockets }
}

/// Moves the pieces that make up an entry to `claimed`, and tells how many of its units are left over.
///
/// As in Slurm, an entry without a type strips the type from its pieces.
fn claim<'a>(entry: &Declared, unclaimed: &mut Vec<Piece<'a>>, claimed: &mut Vec<Piece<'a>>) -> u64 {
    let matches = |group: &GresGroup| {
        let models = entry.model.as_ref().zip(group.model.as_ref());
        group.name.eq_ignore_ascii_case(&entry.name) && models.is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    let mut missing = entry.count;
    while let Some(index) = unclaimed.iter().position(|piece| missing > 0 && matches(&piece.group)) {
        let mut piece = unclaimed.remove(index);
        unclaimed.retain(|other| other.file.is_none() || other.file != piece.file || !matches(&other.group));
        let count = piece.group.count.min(missing);
        missing -= count;
        let (name, model) = (entry.name.clone(), entry.model.clone());
        piece.group = GresGroup { name, model, count, no_consume: entry.no_consume, ..piece.group };
        claimed.push(piece);
    }
    missing
}

/// Pieces for the units that gres.conf lacks. GPUs are dealt evenly to the sockets that scontrol showed, if any.
fn undescribed(entry: &Declared, missing: u64, node: &Node, source: usize) -> Vec<Piece<'static>> {
    let piece = |count, sockets, has_devices| Piece {
        group: GresGroup { count, sockets, has_devices, ..entry.clone() },
        file: None,
        source,
    };
    if entry.name != "gpu" {
        return (missing > 0).then(|| piece(missing, Vec::new(), false)).into_iter().collect();
    }
    let sockets: Vec<u32> = entry.sockets.iter().copied().filter(|&socket| socket < node.sockets).collect();
    let spread = node.sockets > 1 && missing >= sockets.len() as u64;
    let socket = |gpu: u64| sockets.get((gpu * sockets.len() as u64 / missing) as usize).copied().filter(|_| spread);
    (0..missing).map(|gpu| piece(1, socket(gpu).into_iter().collect(), true)).collect()
}

/// Shards and MPS: a group for each GPU that is divided.
fn shares(declared: &[Declared], records: &[&Record<'_>], gpus: &[&Piece<'_>]) -> Vec<GresGroup> {
    let mut groups = Vec::new();
    for name in ["shard", "mps"] {
        let mut counts = vec![0; gpus.len()];
        let entries = || declared.iter().filter(|entry| entry.name == name);
        for record in records.iter().filter(|record| record.name == name && !record.files.is_empty()) {
            let is_named = |gpu: &Piece<'_>| record.files.iter().any(|file| Some(file.as_str()) == gpu.file);
            deal(record.count.min(MAX_UNITS), gpus, is_named, &mut counts);
        }
        if counts.iter().sum::<u64>() != entries().map(|entry| entry.count).sum::<u64>() {
            counts.fill(0);
            for entry in entries() {
                deal(entry.count, gpus, |gpu| entry.model.is_none() || entry.model == gpu.group.model, &mut counts);
            }
        }
        let divided = gpus.iter().zip(counts).zip(0..).filter(|((_, count), _)| *count > 0);
        groups.extend(divided.map(|((gpu, count), index)| GresGroup {
            name: name.to_owned(),
            count,
            model: gpu.group.model.clone().filter(|_| entries().any(|entry| entry.model.is_some())),
            divides_gpu: Some(index),
            links: Vec::new(),
            ..gpu.group.clone()
        }));
    }
    groups
}

/// Divides units evenly among the chosen GPUs; the last ones get the remainder.
fn deal(mut units: u64, gpus: &[&Piece<'_>], is_chosen: impl Fn(&Piece<'_>) -> bool, counts: &mut [u64]) {
    let chosen: Vec<usize> = (0..gpus.len()).filter(|&index| is_chosen(gpus[index])).collect();
    for (left, index) in (1..=chosen.len() as u64).rev().zip(chosen) {
        counts[index] += units / left;
        units -= units / left;
    }
}
