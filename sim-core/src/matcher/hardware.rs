//! The cluster as the matcher sees it: like nodes share one description.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cores::CoreSet;
use super::network::Network;
use crate::node_set::bits;
use crate::release::Behaviours;
use crate::site::{GresGroup, Node, PreemptBy, Selection};
use crate::{Mib, NodeId, NodeSet, Site};

/// What stays the same throughout a run.
pub(super) struct Cluster {
    pub classes: Vec<Class>,
    pub nodes: Vec<NodeFacts>,
    /// The nodes with the hardware, the weight and the switches of the one before.
    pub like_previous: NodeSet,
    pub least_weight: u32,
    /// TRES names of generic resources, with and without type.
    pub gres_names: Vec<String>,
    /// The position of `gres/gpu` among them.
    pub gpu_name: Option<u32>,
    pub network: Network,
    pub selection: Selection,
    pub release: Behaviours,
    pub gang: bool,
    /// `bf_busy_nodes`.
    pub prefers_busy: bool,
    pub preempt_by: Option<PreemptBy>,
}

#[derive(Clone, Copy)]
pub(super) struct NodeFacts {
    pub class: u32,
    pub weight: u32,
    pub line: u32,
    /// The same for neighbours beneath the same switches.
    stretch: u32,
}

impl NodeFacts {
    /// Whether a search treats the two alike while they are idle.
    #[inline]
    pub fn is_like(self, other: Self) -> bool {
        (self.class, self.weight, self.stretch) == (other.class, other.weight, other.stretch)
    }
}

/// Nodes with the same hardware.
pub(super) struct Class {
    pub members: NodeSet,
    /// One of the members.
    pub node: Node,
    pub sockets: u32,
    pub cores_per_socket: u32,
    pub cpus_per_core: u32,
    pub usable_cores: CoreSet,
    pub usable_core_count: u32,
    pub usable_memory: Mib,
    pub pools: Vec<Pool>,
}

/// All of one generic resource on a node.
pub(super) struct Pool {
    /// Its position in [`Cluster::gres_names`].
    pub name: u32,
    pub groups: Vec<Group>,
    /// Whether Slurm keeps track of where its units lie. Devices with neither a type nor cores are only counted.
    pub located: bool,
    /// Whether it divides GPUs.
    pub divides: bool,
    /// MPS: only one of the GPUs is divided at a time.
    pub one_gpu_at_a_time: bool,
    pub consumed: bool,
    pub explicit: bool,
    /// Where its devices start in the node's device bits.
    pub first_device: u32,
    /// For each device, its links to each other; empty if none are configured.
    pub links: Vec<Vec<i32>>,
}

/// Like units within a pool: separate devices, or a count.
pub(super) struct Group {
    /// The position of its typed name in [`Cluster::gres_names`].
    pub model: Option<u32>,
    pub count: u64,
    /// Its devices among the node's device bits; zero for a count.
    pub devices: u64,
    /// The GPU that it divides, among the same bits.
    pub divided: u64,
    /// Its position among all the node's groups.
    pub slot: usize,
    /// Empty if it is as near to one socket as to another.
    pub sockets: Vec<u32>,
}

impl Cluster {
    pub fn new(site: &Site) -> Self {
        let mut gres_names: Vec<String> = site.gres_types.iter().map(|name| tres_name(name, None)).collect();
        let mut classes: Vec<Class> = Vec::new();
        let (mut known, network, mut stretch) = (FxHashMap::default(), Network::new(site), 0);
        let mut nodes: Vec<NodeFacts> = Vec::with_capacity(site.nodes.len());
        for (id, node) in site.each_node() {
            let processors = (node.boards, node.sockets, node.cores_per_socket, node.threads_per_core, node.cpus);
            let key = (processors, node.memory, node.reserved_memory, node.tmp_disk, &node.reserved_cores, &node.gres);
            let class = *known.entry(key).or_insert_with(|| {
                classes.push(Class::new(node, site.no_nodes(), &mut gres_names));
                classes.len() - 1
            });
            classes[class].members.insert(id);
            stretch += u32::from(network.parts_before(id));
            nodes.push(NodeFacts { class: class as u32, weight: node.weight, line: node.line, stretch });
        }
        let alike = |&node: &usize| nodes[node].is_like(nodes[node - 1]);
        Self {
            classes,
            like_previous: NodeSet::of(nodes.len(), (1..nodes.len()).filter(alike).map(NodeId::at)),
            least_weight: nodes.iter().map(|node| node.weight).min().unwrap_or(0),
            nodes,
            gpu_name: gres_names.iter().position(|name| name == "gres/gpu").map(|position| position as u32),
            gres_names,
            network,
            selection: site.selection.clone(),
            release: site.release.behaviours(),
            gang: site.preemption.gang,
            prefers_busy: site.backfill.as_ref().is_some_and(|backfill| backfill.prefer_busy_nodes),
            preempt_by: site.preemption.by,
        }
    }

    #[inline]
    pub fn class_of(&self, node: NodeId) -> &Class {
        &self.classes[self.nodes[node].class as usize]
    }

    pub fn no_nodes(&self) -> NodeSet {
        NodeSet::none(self.nodes.len())
    }

    pub fn gres_position(&self, name: &str, model: Option<&str>) -> Option<u32> {
        let wanted = tres_name(name, model);
        self.gres_names.iter().position(|known| *known == wanted).map(|position| position as u32)
    }
}

fn tres_name(name: &str, model: Option<&str>) -> String {
    model.map_or_else(|| format!("gres/{name}"), |model| format!("gres/{name}:{model}"))
}

fn intern(names: &mut Vec<String>, name: String) -> u32 {
    let position = names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    });
    position as u32
}

impl Class {
    fn new(node: &Node, members: NodeSet, gres_names: &mut Vec<String>) -> Self {
        let mut usable_cores = CoreSet::of(0..node.cores());
        usable_cores.subtract(&CoreSet::of(node.reserved_cores.iter().copied()));
        Self {
            members,
            node: node.clone(),
            sockets: node.sockets,
            cores_per_socket: node.cores_per_socket,
            cpus_per_core: node.cpus_per_core(),
            usable_core_count: usable_cores.len(),
            usable_cores,
            usable_memory: node.usable_memory(),
            pools: Pool::all(node, gres_names),
        }
    }

    pub fn cores(&self) -> u32 {
        self.sockets * self.cores_per_socket
    }

    pub fn socket(&self, socket: usize) -> Range<u32> {
        socket as u32 * self.cores_per_socket..(socket as u32 + 1) * self.cores_per_socket
    }

    pub fn pool(&self, name: u32) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.name == name)
    }

    /// The cores left to a job that itself sets `count` aside, starting with those that the node reserves.
    pub fn cores_sparing(&self, count: u32) -> CoreSet {
        let from_the_top = (0..self.cores_per_socket)
            .rev()
            .flat_map(|core| (0..self.sockets).rev().map(move |socket| socket * self.cores_per_socket + core));
        let reserved = (0..self.cores()).filter(|&core| !self.usable_cores.contains(core));
        let spared = reserved.chain(from_the_top.filter(|&core| self.usable_cores.contains(core)));
        let mut cores = CoreSet::of(0..self.cores());
        cores.subtract(&CoreSet::of(spared.take(count as usize)));
        cores
    }
}

impl Pool {
    /// Gathers a node's groups by resource. A resource whose devices do not fit the node's 64 bits is only counted.
    pub fn all(node: &Node, names: &mut Vec<String>) -> Vec<Self> {
        let mut pools: Vec<Pool> = Vec::new();
        let mut next_device = 0;
        for first in node.gres.iter().filter(|group| group.count > 0) {
            let name = intern(names, tres_name(&first.name, None));
            if pools.iter().all(|pool| pool.name != name) {
                let pool = Pool::new(node, first, next_device, names);
                next_device += pool.devices().count_ones();
                pools.push(pool);
            }
        }
        let gpus = names
            .iter()
            .position(|name| name == "gres/gpu")
            .and_then(|gpu| pools.iter().find(|pool| pool.name == gpu as u32));
        let gpus = gpus.map_or(0, Pool::devices);
        for group in pools.iter_mut().flat_map(|pool| &mut pool.groups) {
            let divided = node.gres[group.slot].divides_gpu.and_then(|gpu| bits(gpus).nth(gpu as usize));
            group.divided = divided.map_or(0, |bit| 1 << bit);
        }
        pools
    }

    fn new(node: &Node, first: &GresGroup, first_device: u32, names: &mut Vec<String>) -> Self {
        let members = || node.gres.iter().enumerate().filter(|(_, group)| group.name == first.name && group.count > 0);
        let divides = first.divides_gpu.is_some();
        let total = members().fold(0u64, |sum, (_, group)| sum.saturating_add(group.count));
        let separate = !divides && first.has_devices && total <= u64::from(u64::BITS - first_device);
        let mut next = first_device;
        let mut groups = Vec::new();
        for (slot, group) in members() {
            let devices = if separate { (u64::MAX >> (64 - group.count)) << next } else { 0 };
            next += devices.count_ones();
            let bound = (separate || divides) && group.sockets.len() < node.sockets as usize;
            groups.push(Group {
                model: group.model.as_deref().map(|model| intern(names, tres_name(&group.name, Some(model)))),
                count: group.count,
                devices,
                divided: 0,
                slot,
                sockets: if bound { group.sockets.clone() } else { Vec::new() },
            });
        }
        let linked = separate && members().all(|(_, group)| group.links.len() as u64 == total);
        let links = members().filter(|_| linked).flat_map(|(_, group)| (0..group.count).map(|_| group.links.clone()));
        Self {
            name: intern(names, tres_name(&first.name, None)),
            groups,
            located: divides
                || (separate && members().any(|(_, group)| group.model.is_some() || !group.sockets.is_empty())),
            divides,
            one_gpu_at_a_time: divides && first.name == "mps",
            consumed: !first.no_consume,
            explicit: first.explicit,
            first_device,
            links: links.collect(),
        }
    }

    pub fn devices(&self) -> u64 {
        self.groups.iter().fold(0, |all, group| all | group.devices)
    }

    pub fn total(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }

    /// The groups of one type, or all.
    pub fn matching(&self, model: Option<u32>) -> impl Iterator<Item = &Group> + Clone {
        self.groups.iter().filter(move |group| model.is_none() || group.model == model)
    }
}
