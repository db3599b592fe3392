//! Completing a configuration from saved output. Where both speak of one thing, the configuration counts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Saved;
use crate::conf::{Config, Line, Pair};
use crate::keys::read;
use crate::notes::Notes;
use crate::values::items;
use crate::{InputError, hostlist};

impl Saved {
    pub fn merge_into(&self, config: &mut Config, notes: &mut Notes) -> Result<(), InputError> {
        self.gaps.iter().for_each(|gap| notes.assume(gap));
        if config.cluster.pairs.is_empty() {
            config.cluster.clone_from(&self.cluster);
            if self.cluster.pairs.is_empty() && !self.nodes.is_empty() {
                notes.assume("The cluster-wide settings are Slurm's defaults, for want of `scontrol show config`");
            }
        }
        if config.topology.is_empty() {
            config.topology.clone_from(&self.topology);
        }
        if !self.nodes.is_empty() {
            self.add_nodes(config)?;
        }
        self.add_partitions(config, notes)
    }

    /// Like nodes share a line, as they would in slurm.conf.
    fn add_nodes(&self, config: &mut Config) -> Result<(), InputError> {
        let mut known = config.node_names()?;
        let mut groups: Vec<(&Line, Vec<&str>)> = Vec::new();
        let mut positions: FxHashMap<Vec<(&str, &str)>, usize> = FxHashMap::default();
        for node in self.nodes.iter().filter(|node| known.insert(node.name().to_owned())) {
            let settings = node.pairs[1..].iter().filter(|pair| !pair.is("Partitions"));
            let position =
                *positions.entry(settings.map(|it| (&*it.key, &*it.value)).collect()).or_insert(groups.len());
            if position == groups.len() {
                groups.push((node, Vec::new()));
            }
            groups[position].1.push(node.name());
        }
        for (first, names) in groups {
            let mut line = first.clone();
            line.remove("Partitions");
            line.pairs[0].value = hostlist::compress(names);
            line.get("Gres").into_iter().for_each(|gres| config.declare_gres(gres));
            config.nodes.push(line);
        }
        Ok(())
    }

    fn add_partitions(&self, config: &mut Config, notes: &mut Notes) -> Result<(), InputError> {
        if self.partitions.is_empty() {
            if config.partitions.is_empty() && !self.nodes.is_empty() {
                notes.assume(
                    "Partitions have no limits and the first is the default, for want of `scontrol show partitions`",
                );
                config.partitions = self.partitions_of_nodes();
            }
            return Ok(());
        }
        let nodes = config.node_names()?;
        let mode = |line: &Line| read::preempt_mode(line.value("PreemptMode")).ok().map(|(mode, _)| mode);
        let mut known: FxHashSet<String> = config.partitions.iter().map(|line| line.name().to_owned()).collect();
        for mut line in self.partitions.iter().filter(|line| known.insert(line.name().to_owned())).cloned() {
            // scontrol shows the cluster's mode for a partition that has none, which must follow a change of it.
            if mode(&line) == mode(&config.cluster) {
                line.remove("PreemptMode");
            }
            for name in line.read("Nodes", hostlist::expand)?.into_iter().flatten().filter(|it| !nodes.contains(it)) {
                if config.removed_nodes.insert(name.clone()) {
                    notes.assume_of("These nodes of partitions are left out, since nothing describes them", name);
                }
            }
            config.partitions.push(line);
        }
        Ok(())
    }

    fn partitions_of_nodes(&self) -> Vec<Line> {
        let mut partitions: Vec<Line> = Vec::new();
        for (node, list) in self.nodes.iter().filter_map(|node| Some((node, node.get("Partitions")?))) {
            for name in items(&list.value) {
                let pair = |key, value| Pair::new(key, value, &list.origin);
                match partitions.iter_mut().find(|line| line.name() == name).and_then(|line| line.get_mut("Nodes")) {
                    Some(nodes) => nodes.value.extend([",", node.name()]),
                    None => {
                        let default = pair("Default", if partitions.is_empty() { "YES" } else { "NO" });
                        partitions.push(Line::from_iter([
                            pair("PartitionName", name),
                            pair("Nodes", node.name()),
                            default,
                        ]));
                    }
                }
            }
        }
        partitions
    }
}
