//! The network, prepared for choosing nodes.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::site::{Switch, Topology};
use crate::{NodeId, NodeSet, Site};

pub(super) enum Network {
    Flat,
    Tree(Tree),
    Blocks(Blocks),
}

pub(super) struct Tree {
    pub switches: Vec<TreeSwitch>,
    /// For each node, the switches above it at any height.
    pub above: Vec<SmallVec<[u32; 4]>>,
    pub optional: bool,
}

pub(super) struct TreeSwitch {
    pub nodes: NodeSet,
    /// Zero for a leaf.
    pub level: u32,
    pub parent: Option<usize>,
    /// Hops to each switch; [`UNREACHABLE`] across fabrics.
    pub hops: Vec<u32>,
}

pub(super) const UNREACHABLE: u32 = u32::MAX;

pub(super) struct Blocks {
    /// The base block of each node.
    pub block_of: Vec<Option<u32>>,
    pub count: usize,
    pub base_size: u32,
    /// The block sizes as powers of two of the base size, ascending from zero.
    pub levels: Vec<u32>,
}

impl Network {
    pub fn new(site: &Site) -> Self {
        match &site.topology {
            Topology::Tree { switches, optional } if !switches.is_empty() => {
                Self::Tree(Tree::new(switches, *optional, site.nodes.len()))
            }
            Topology::Blocks { blocks, sizes } if !blocks.is_empty() => {
                Self::Blocks(Blocks::new(blocks, sizes, site.nodes.len()))
            }
            _ => Self::Flat,
        }
    }

    /// Whether a node is beneath other switches than the one before it.
    pub fn parts_before(&self, node: NodeId) -> bool {
        matches!(self, Self::Tree(tree) if node.index() > 0 && tree.above[node] != tree.above[node.index() - 1])
    }
}

impl Tree {
    fn new(configured: &[Switch], optional: bool, node_count: usize) -> Self {
        let mut neighbours = vec![Vec::new(); configured.len()];
        let mut above = vec![SmallVec::new(); node_count];
        let mut parents = vec![None; configured.len()];
        for (position, switch) in configured.iter().enumerate() {
            for &child in &switch.children {
                parents[child] = Some(position);
                neighbours[child].push(position);
                neighbours[position].push(child);
            }
            switch.nodes.iter().for_each(|node| above[node].push(position as u32));
        }
        let switches =
            configured.iter().zip(levels(configured)).enumerate().map(|(position, (switch, level))| TreeSwitch {
                nodes: switch.nodes.clone(),
                level,
                parent: parents[position],
                hops: hops_from(position, &neighbours),
            });
        Self { switches: switches.collect(), above, optional }
    }

    pub fn above(&self, node: NodeId) -> impl Iterator<Item = usize> + '_ {
        self.above[node].iter().map(|&switch| switch as usize)
    }
}

/// Each switch's height above its deepest leaf.
fn levels(switches: &[Switch]) -> Vec<u32> {
    let mut levels = vec![0; switches.len()];
    for _ in switches {
        let raised = |switch: &Switch| switch.children.iter().map(|&child| levels[child] + 1).max().unwrap_or(0);
        let next: Vec<u32> = switches.iter().map(raised).collect();
        if next == levels {
            break;
        }
        levels = next;
    }
    levels
}

fn hops_from(start: usize, neighbours: &[Vec<usize>]) -> Vec<u32> {
    let mut hops = vec![UNREACHABLE; neighbours.len()];
    hops[start] = 0;
    let mut frontier = VecDeque::from([start]);
    while let Some(switch) = frontier.pop_front() {
        for &next in &neighbours[switch] {
            if hops[next] == UNREACHABLE {
                hops[next] = hops[switch] + 1;
                frontier.push_back(next);
            }
        }
    }
    hops
}

impl Blocks {
    fn new(blocks: &[NodeSet], sizes: &[u32], node_count: usize) -> Self {
        let mut block_of = vec![None; node_count];
        for (position, block) in blocks.iter().enumerate() {
            block.iter().for_each(|node| block_of[node] = Some(position as u32));
        }
        let first_size = blocks.iter().map(|block| block.len() as u32).find(|&size| size > 0);
        let base_size = sizes.first().copied().or(first_size).unwrap_or(1).max(1);
        let levels = match sizes {
            [] => (0..=4).collect(),
            _ => sizes.iter().map(|size| (size / base_size).max(1).ilog2()).collect(),
        };
        Self { block_of, count: blocks.len(), base_size, levels }
    }
}
