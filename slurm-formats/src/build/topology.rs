//! topology.conf into a tree of switches or a list of blocks.

use rustc_hash::FxHashMap;
use sim_core::site::{Switch, Topology};

use super::NodeIndex;
use crate::conf::{Config, Line};
use crate::keys::{Cluster, Network, TOPOLOGY};
use crate::notes::Notes;
use crate::values::{count, items, quoted, unknown_name};
use crate::{InputError, hostlist};

/// The most levels of switches.
const MAX_LEVELS: usize = 32;

pub(super) fn build(
    cluster: &Cluster,
    config: &Config,
    index: &NodeIndex<'_>,
    notes: &mut Notes,
) -> Result<Topology, InputError> {
    let head = match cluster.network {
        Network::Flat => return Ok(Topology::Flat),
        Network::Tree => "SwitchName",
        Network::Blocks => "BlockName",
    };
    config.topology.iter().try_for_each(|line| TOPOLOGY.apply(&mut (), line, notes))?;
    let lines: Vec<&Line> = config.topology.iter().filter(|line| line.head().is(head)).collect();
    if lines.is_empty() {
        notes.assume(&format!("The network is flat, since no topology.conf with a {head} line lies beside slurm.conf"));
        return Ok(Topology::Flat);
    }
    lines.iter().try_for_each(|line| line.check_name())?;
    let nodes_of = |line: &&Line| line.read("Nodes", |list| index.known(list))?.map_or_else(|| index.known(""), Ok);
    let nodes = lines.iter().map(nodes_of).collect::<Result<Vec<_>, _>>()?;
    if cluster.network == Network::Blocks {
        return Ok(Topology::Blocks { blocks: nodes, sizes: block_sizes(config)? });
    }
    let switches =
        lines.iter().zip(nodes).map(|(line, nodes)| Switch { name: line.name().into(), nodes, children: vec![] });
    let mut switches: Vec<Switch> = switches.collect();
    connect(&mut switches, &lines)?;
    Ok(Topology::Tree { switches, optional: cluster.topology_optional })
}

fn block_sizes(config: &Config) -> Result<Vec<u32>, InputError> {
    let Some(pair) = config.topology.iter().rev().find_map(|line| line.get("BlockSizes")) else {
        return Ok(Vec::new());
    };
    let sizes: Vec<u32> = pair.read(|list| items(list).map(count).collect())?;
    if sizes.contains(&0) || !sizes.is_sorted_by(|a, b| a < b) {
        return Err(pair.error("the sizes must be positive and ascending", "write them as in 18,36,72"));
    }
    Ok(sizes)
}

/// Gives each switch its children, and their nodes.
fn connect(switches: &mut [Switch], lines: &[&Line]) -> Result<(), InputError> {
    let mut positions: FxHashMap<&str, usize> = FxHashMap::default();
    for (position, line) in lines.iter().enumerate() {
        if positions.insert(line.name(), position).is_some() {
            return Err(line.head().error(format!("{} is defined twice", quoted(line.name())), "keep one line"));
        }
    }
    let position = |name: &String| {
        positions.get(name.as_str()).copied().ok_or_else(|| unknown_name("switch", name, positions.keys().copied()))
    };
    for (switch, line) in switches.iter_mut().zip(lines) {
        let children = line.read("Switches", |list| hostlist::expand(list)?.iter().map(position).collect())?;
        switch.children = children.unwrap_or_default();
    }
    let mut is_done = vec![false; switches.len()];
    for _ in 0..MAX_LEVELS {
        let is_ready = |&at: &usize| !is_done[at] && switches[at].children.iter().all(|&child| is_done[child]);
        for ready in (0..switches.len()).filter(is_ready).collect::<Vec<_>>() {
            let mut nodes = switches[ready].nodes.clone();
            switches[ready].children.iter().for_each(|&child| nodes.unite(&switches[child].nodes));
            (switches[ready].nodes, is_done[ready]) = (nodes, true);
        }
    }
    is_done.iter().position(|done| !done).map_or(Ok(()), |at| {
        let problem = format!("the switches below it form a loop or more than {MAX_LEVELS} levels");
        Err(lines[at].head().error(problem, "list only lower switches under Switches"))
    })
}
