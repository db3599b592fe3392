//! slurm.conf, gres.conf and topology.conf as lines of pairs, not yet interpreted.

mod edit;
mod include;
mod line;
mod node_lists;
mod syntax;

use rustc_hash::FxHashSet;

pub(crate) use self::edit::option_name;
pub(crate) use self::include::Loader;
pub(crate) use self::line::{Line, Operator, Pair};
pub(crate) use self::node_lists::{edited_list, unknown_node};
pub(crate) use self::syntax::{MAX_PAIRS, joined_lines};
use crate::InputError;
use crate::values::is_any_of;

/// Keys of older releases, each with the keys that took its place.
pub(crate) const OLD_SPELLINGS: [(&str, &[&str]); 4] = [
    ("Feature", &["Features"]),
    ("Procs", &["CPUs"]),
    ("Shared", &["OverSubscribe"]),
    ("Priority", &["PriorityJobFactor", "PriorityTier"]),
];

/// Partition keys that Slurm does not take from `PartitionName=DEFAULT`.
const NOT_INHERITED: [&str; 6] =
    ["DisableRootJobs", "ExclusiveUser", "ExclusiveTopo", "PowerDownOnIdle", "SelectTypeParameters", "SuspendTime"];

/// The lines of a configuration by kind, with `DEFAULT` lines folded into those that follow them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    pub cluster: Line,
    pub nodes: Vec<Line>,
    pub down_nodes: Vec<Line>,
    pub node_sets: Vec<Line>,
    pub partitions: Vec<Line>,
    pub gres: Vec<Line>,
    pub topology: Vec<Line>,
    /// Nodes that were taken out, which commands may still name.
    pub removed_nodes: FxHashSet<String>,
    node_defaults: Line,
    partition_defaults: Line,
}

impl Config {
    /// Takes in lines of slurm.conf.
    pub fn extend(&mut self, lines: Vec<Line>) -> Result<(), InputError> {
        lines.into_iter().try_for_each(|line| self.push(line))
    }

    fn push(&mut self, mut line: Line) -> Result<(), InputError> {
        let head = line.head().clone();
        let kind = head.key.to_ascii_lowercase();
        if ["nodename", "partitionname", "nodeset"].contains(&&*kind) {
            line.check_name()?;
        }
        match kind.as_str() {
            "nodename" => {
                if let Some(features) = line.remove("Feature") {
                    line.put(Pair { key: "Features".to_owned(), ..features });
                }
                self.nodes.extend(with_defaults(line, &mut self.node_defaults, &[]));
            }
            "partitionname" => {
                self.partitions.extend(with_defaults(line, &mut self.partition_defaults, &NOT_INHERITED))
            }
            "nodeset" => self.node_sets.push(line),
            "downnodes" => self.down_nodes.push(line),
            "frontendname" | "poweraction" => self.cluster.put(head.clone()),
            _ => self.cluster.extend(line.pairs),
        }
        if [&self.cluster, &self.node_defaults, &self.partition_defaults]
            .iter()
            .any(|line| line.pairs.len() > MAX_PAIRS)
        {
            let problem = format!("there are more than {MAX_PAIRS} different keys");
            return Err(head.origin.error(problem, "check that this is a slurm.conf"));
        }
        Ok(())
    }
}

/// Completes a line from the defaults, or adds a `DEFAULT` line to them.
fn with_defaults(mut line: Line, defaults: &mut Line, not_inherited: &[&str]) -> Option<Line> {
    if line.name().eq_ignore_ascii_case("DEFAULT") {
        defaults.extend(line.pairs.into_iter().skip(1).filter(|pair| !is_any_of(&pair.key, not_inherited)));
        return None;
    }
    defaults.pairs.iter().for_each(|pair| line.offer(pair.clone()));
    line.modernise();
    Some(line)
}

impl Line {
    /// Replaces old spellings. `Priority` beats the keys that took its place; the others yield to them.
    pub fn modernise(&mut self) {
        for (old, keys) in OLD_SPELLINGS {
            let Some(pair) = self.remove(old) else { continue };
            let add = if old == "Priority" { Self::put } else { Self::offer };
            keys.iter().for_each(|&key| add(self, Pair::new(key, &pair.value, &pair.origin)));
        }
    }
}
