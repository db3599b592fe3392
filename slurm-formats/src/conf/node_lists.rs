//! Adding and removing nodes in every list that names them.

use rustc_hash::FxHashSet;

use super::{Config, Line, Operator, Pair};
use crate::InputError;
use crate::hostlist::{self, MAX_NAMES};
use crate::values::{is_any_of, quoted};

impl Config {
    /// Fails if the node lines together name more nodes than a cluster may have.
    pub fn count_nodes(&self) -> Result<usize, InputError> {
        self.nodes.iter().map(Line::head).try_fold(0, |earlier, names| {
            let count = earlier + names.read(hostlist::count)?;
            if count > MAX_NAMES { Err(names.blame(too_many_nodes())) } else { Ok(count) }
        })
    }

    /// The name of every node.
    pub fn node_names(&self) -> Result<FxHashSet<String>, InputError> {
        let mut names = FxHashSet::with_capacity_and_hasher(self.count_nodes()?, Default::default());
        for line in &self.nodes {
            names.extend(line.head().read(hostlist::expand)?);
        }
        Ok(names)
    }

    /// Takes nodes out of the cluster.
    pub fn remove_nodes(&mut self, names: &[String]) -> Result<(), InputError> {
        let mut removed = std::mem::take(&mut self.removed_nodes);
        removed.extend(names.iter().cloned());
        self.edit_node_lists(|list| list.retain(|name| !removed.contains(name)))?;
        self.nodes.retain(|line| !line.name().is_empty());
        self.removed_nodes = removed;
        Ok(())
    }

    /// Cuts a group of nodes down to its first `count`, or extends it with copies of its last.
    pub fn resize(&mut self, list: &str, count: usize) -> Result<(), InputError> {
        let group = self.nodes_named(list)?;
        let Some(last) = group.last().filter(|_| count > group.len()) else {
            return self.remove_nodes(group.get(count..).unwrap_or_default());
        };
        let taken = self.node_names()?;
        if count > MAX_NAMES || taken.len() + count - group.len() > MAX_NAMES {
            return Err(too_many_nodes());
        }
        let prefix = last.trim_end_matches(|c: char| c.is_ascii_digit());
        let (width, number) = (last.len() - prefix.len(), last[prefix.len()..].parse::<u32>().unwrap_or(0));
        let names = (u64::from(number) + 1..).map(|number| format!("{prefix}{number:0width$}"));
        let copies: Vec<String> = names.filter(|name| !taken.contains(name)).take(count - group.len()).collect();
        self.edit_node_lists(|list| {
            if list.contains(last) {
                list.extend_from_slice(&copies);
            }
        })
    }

    /// `edit` may only add names or only remove them.
    fn edit_node_lists(&mut self, edit: impl Fn(&mut Vec<String>)) -> Result<(), InputError> {
        let kinds = [&mut self.nodes, &mut self.node_sets, &mut self.partitions, &mut self.gres, &mut self.topology];
        let pairs = kinds.into_iter().flatten().flat_map(|line| &mut line.pairs);
        for pair in pairs.filter(|pair| is_any_of(&pair.key, &["NodeName", "Nodes"])) {
            let mut names = pair.read(hostlist::expand)?;
            let before = names.len();
            edit(&mut names);
            if names.len() != before {
                pair.value = hostlist::compress(names.iter().map(String::as_str));
            }
        }
        Ok(())
    }
}

/// A list of names after `+=` or `-=`.
pub(crate) fn edited_list(list: &str, change: &Pair) -> Result<String, InputError> {
    let named = change.read(hostlist::expand)?;
    let lookup: FxHashSet<&String> = named.iter().collect();
    let mut names = hostlist::expand(list).map_err(|error| change.blame(error))?;
    names.retain(|name| !lookup.contains(name));
    if change.operator == Operator::Add {
        names.extend_from_slice(&named);
    }
    Ok(if change.is("Nodes") { hostlist::compress(names.iter().map(String::as_str)) } else { names.join(",") })
}

/// The error for a name that is neither a node nor a node set.
pub(crate) fn unknown_node(name: &str, config: &Config) -> InputError {
    const MOST_SHOWN: usize = 4;
    let known: Vec<&str> = config.nodes.iter().map(Line::name).take(MOST_SHOWN).collect();
    let more = if config.nodes.len() > MOST_SHOWN { ",..." } else { "" };
    let known = quoted(&format!("{}{more}", known.join(",")));
    let remedy = if config.nodes.is_empty() {
        "add NodeName lines, or give the output of `scontrol show nodes` to --setup".to_owned()
    } else {
        format!("define it on a NodeName or NodeSet line, or correct the name; the nodes are {known}")
    };
    InputError::new(format!("there is no node or node set {}", quoted(name)), remedy)
}

fn too_many_nodes() -> InputError {
    InputError::new(format!("the cluster has more than {MAX_NAMES} nodes"), "check the numbers of nodes")
}
