//! The network as topology.conf describes it.

use crate::NodeSet;

/// `TopologyPlugin`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Topology {
    /// No network is described.
    #[default]
    Flat,
    /// `topology/tree`.
    Tree {
        /// In the order of the file.
        switches: Vec<Switch>,
        /// `TopologyParam=TopoOptional`: only jobs with `--switches` follow the tree.
        optional: bool,
    },
    /// `topology/block`.
    Blocks {
        /// The base blocks in the order of the file.
        blocks: Vec<NodeSet>,
        /// `BlockSizes`, ascending; empty if not given.
        sizes: Vec<u32>,
    },
}

/// One `SwitchName` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    /// `SwitchName`.
    pub name: String,
    /// Every node beneath it, at any depth.
    pub nodes: NodeSet,
    /// Positions of the switches directly beneath it; empty for a leaf.
    pub children: Vec<usize>,
}
