//! From lists of names to sets of nodes.

use rustc_hash::FxHashMap;
use sim_core::site::Node;
use sim_core::{NodeId, NodeSet};

use crate::conf::{Config, unknown_node};
use crate::keys::NODE_SET;
use crate::notes::Notes;
use crate::{InputError, hostlist};

/// The nodes and node sets of a cluster by name.
pub(super) struct NodeIndex<'a> {
    config: &'a Config,
    ids: FxHashMap<String, NodeId>,
    sets: FxHashMap<&'a str, NodeSet>,
}

impl<'a> NodeIndex<'a> {
    pub fn new(nodes: &[Node], config: &'a Config, notes: &mut Notes) -> Result<Self, InputError> {
        let ids = nodes.iter().enumerate().map(|(index, node)| (node.name.clone(), NodeId::at(index))).collect();
        let mut index = Self { config, ids, sets: FxHashMap::default() };
        for line in &config.node_sets {
            NODE_SET.apply(&mut (), line, notes)?;
            let mut members = line.read("Nodes", |list| index.known(list))?.unwrap_or(NodeSet::none(nodes.len()));
            if let Some(features) = line.get("Feature") {
                members.unite(&with_features(nodes, &features.value));
            }
            index.sets.insert(line.name(), members);
        }
        Ok(index)
    }

    /// The nodes of a list of nodes, node sets or `ALL`.
    pub fn resolve(&self, list: &str) -> Result<NodeSet, InputError> {
        let (nodes, unknown) = self.look_up(list)?;
        unknown.map_or(Ok(nodes), |name| Err(unknown_node(&name, self.config)))
    }

    /// The same, passing over unknown names.
    pub fn known(&self, list: &str) -> Result<NodeSet, InputError> {
        Ok(self.look_up(list)?.0)
    }

    /// The nodes of a list, and the first name that stands for none.
    fn look_up(&self, list: &str) -> Result<(NodeSet, Option<String>), InputError> {
        let (mut nodes, mut unknown) = (NodeSet::none(self.ids.len()), None);
        for name in hostlist::expand(list)? {
            if let Some(&node) = self.ids.get(&name) {
                nodes.insert(node);
            } else if let Some(set) = self.sets.get(name.as_str()) {
                nodes.unite(set);
            } else if name.eq_ignore_ascii_case("ALL") {
                return Ok((NodeSet::all(self.ids.len()), None));
            } else if !self.config.removed_nodes.contains(&name) {
                unknown.get_or_insert(name);
            }
        }
        Ok((nodes, unknown))
    }
}

/// The nodes that meet an expression such as `a&b|c`, read from left to right.
pub(super) fn with_features(nodes: &[Node], expression: &str) -> NodeSet {
    let meets = |node: &Node| {
        let (mut met, mut either) = (true, false);
        for term in expression.split_inclusive(['&', ',', '|']) {
            let feature = term.trim_matches(['&', ',', '|', '(', ')', '[', ']']);
            let has = node.features.iter().any(|own| own == feature);
            met = if either { met || has } else { met && has };
            either = term.ends_with('|');
        }
        met
    };
    NodeSet::of(nodes.len(), (0..nodes.len()).filter(|&index| meets(&nodes[index])).map(NodeId::at))
}
