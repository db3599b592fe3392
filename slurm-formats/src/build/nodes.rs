//! `NodeName` lines into nodes, in Slurm's order.

use rustc_hash::FxHashMap;
use sim_core::Mib;
use sim_core::site::{InitialState, Node};

use super::NodeIndex;
use super::gres::Equipment;
use crate::conf::{Config, Line};
use crate::keys::{Cluster, DOWN_NODES, NODE, NodeLine, node_state};
use crate::notes::Notes;
use crate::values::quoted;
use crate::{InputError, Origin, hostlist};

/// The most threads on one node, which is Slurm's own limit.
const MAX_CPUS_PER_NODE: u64 = 65_533;
/// The most threads in a cluster.
const MAX_CPUS: u64 = 1 << 28;

/// Gives the site its nodes.
pub(super) fn add<'a>(
    cluster: &mut Cluster,
    config: &'a Config,
    notes: &mut Notes,
) -> Result<NodeIndex<'a>, InputError> {
    let mut nodes = Vec::with_capacity(config.count_nodes()?);
    let mut equipment = Equipment::new(config, &cluster.site.gres_types, notes)?;
    let mut threads = 0;
    for (line, number) in config.nodes.iter().zip(0..) {
        let model = Node { line: number, ..model(line, cluster.reserves_first_cores, notes)? };
        let names = line.head().read(hostlist::expand)?;
        threads += names.len() as u64 * u64::from(model.cores() * model.threads_per_core);
        if threads > MAX_CPUS {
            return Err(line.head().error(format!("the cluster has more than {MAX_CPUS} CPUs"), "check the numbers"));
        }
        let first = nodes.len();
        nodes.extend(names.into_iter().map(|name| Node { name, ..model.clone() }));
        equipment.fit(&mut nodes[first..], line, notes)?;
    }
    sort(&mut nodes, config)?;
    if cluster.ranks_nodes_by_topology {
        rank_by_topology(&mut nodes, config)?;
    }
    let index = NodeIndex::new(&nodes, config, notes)?;
    for line in &config.down_nodes {
        DOWN_NODES.apply(&mut (), line, notes)?;
        let state = line.read("State", node_state)?.unwrap_or(InitialState::Down);
        line.head().read(|list| index.known(list))?.iter().for_each(|node| nodes[node].state = state);
    }
    cluster.site.nodes = nodes;
    Ok(index)
}

fn sort(nodes: &mut [Node], config: &Config) -> Result<(), InputError> {
    nodes.sort_by(|a, b| hostlist::node_order(&a.name, &b.name));
    let Some([first, second]) = nodes.windows(2).find(|pair| pair[0].name == pair[1].name) else { return Ok(()) };
    let head = |node: &Node| config.nodes[node.line as usize].head();
    let problem = format!("{} is defined at {} too", quoted(&second.name), head(first).origin);
    Err(head(second).error(problem, "define each node once"))
}

/// Orders nodes by their leaf switch or block, after those that have none.
fn rank_by_topology(nodes: &mut [Node], config: &Config) -> Result<(), InputError> {
    let mut ranks = FxHashMap::default();
    for (rank, line) in config.topology.iter().enumerate() {
        ranks.extend(line.read("Nodes", hostlist::expand)?.into_iter().flatten().map(|name| (name, rank)));
    }
    nodes.sort_by_cached_key(|node| ranks.get(&node.name).copied());
    Ok(())
}

/// What all nodes of a line have in common, made consistent as Slurm does it.
fn model(line: &Line, reserves_first_cores: bool, notes: &mut Notes) -> Result<Node, InputError> {
    let mut given = NodeLine::default();
    NODE.apply(&mut given, line, notes)?;
    shape(&mut given, line, notes)?;
    let reserved_cores = reserved_cores(&given, reserves_first_cores);
    let mut node = Node { reserved_cores, ..given.node };
    if node.reserved_memory >= node.memory {
        node.reserved_memory = Mib::ZERO;
    }
    Ok(node)
}

fn shape(given: &mut NodeLine, line: &Line, notes: &mut Notes) -> Result<(), InputError> {
    let node = &mut given.node;
    let per_socket = node.cores_per_socket * node.threads_per_core;
    let implied = given.cpus.filter(|cpus| cpus % per_socket == 0).map(|cpus| cpus / per_socket);
    let by_board = given.sockets_per_board.map(|sockets| sockets * node.boards);
    node.sockets = by_board.or(given.sockets).or(implied).unwrap_or(node.boards);
    if u64::from(node.sockets) * u64::from(per_socket) > MAX_CPUS_PER_NODE {
        let remedy = "check Sockets, CoresPerSocket and ThreadsPerCore";
        return Err(line.head().error(format!("a node has more than {MAX_CPUS_PER_NODE} CPUs"), remedy));
    }
    if node.sockets < node.boards {
        node.boards = 1;
    }
    let threads = node.sockets * per_socket;
    node.cpus = given.cpus.filter(|cpus| [node.sockets, node.cores(), threads].contains(cpus)).unwrap_or(threads);
    match line.get("CPUs").filter(|_| given.cpus != Some(node.cpus)) {
        Some(cpus) if cpus.origin == Origin::Set => {
            let problem = format!("Slurm would reset {} to the {threads} threads of {}", cpus.value, line.name());
            return Err(cpus.error(problem, "set CoresPerSocket, Sockets or ThreadsPerCore to match"));
        }
        Some(_) => {
            notes.assume_of("CPUs matches no count of sockets, cores or threads, so Slurm resets it", line.name())
        }
        None => {}
    }
    Ok(())
}

fn reserved_cores(given: &NodeLine, from_first: bool) -> Vec<u32> {
    let node = &given.node;
    let mut cores: Vec<u32> = if given.reserved_cpus.last().is_some_and(|&cpu| cpu < node.cpus) {
        given.reserved_cpus.iter().map(|cpu| cpu / node.cpus_per_core()).filter(|&core| core < node.cores()).collect()
    } else {
        let count = if given.reserved_core_count < node.cores() { given.reserved_core_count } else { 1 };
        let in_turn = (0..count).map(|turn| turn % node.sockets * node.cores_per_socket + turn / node.sockets);
        in_turn.map(|core| if from_first { core } else { node.cores() - 1 - core }).collect()
    };
    cores.sort_unstable();
    cores.dedup();
    cores
}
