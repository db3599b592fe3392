//! Changing settings of a configuration.

use rustc_hash::FxHashSet;

use super::node_lists::{edited_list, unknown_node};
use super::{Config, Line, OLD_SPELLINGS, Operator, Pair};
use crate::values::{boolean, is_any_of, items, strip_prefix, unknown_name};
use crate::{InputError, hostlist};

/// Keys of which Slurm heeds only one, so that setting one must remove the other.
const RIVALS: [[&str; 2]; 6] = [
    ["DefMemPerCPU", "DefMemPerNode"],
    ["MaxMemPerCPU", "MaxMemPerNode"],
    ["AllowAccounts", "DenyAccounts"],
    ["AllowQos", "DenyQos"],
    ["Sockets", "SocketsPerBoard"],
    ["CoreSpecCount", "CpuSpecList"],
];

impl Pair {
    /// Whether this change removes its setting.
    pub fn unsets(&self) -> bool {
        self.value.eq_ignore_ascii_case("unset")
    }
}

impl Line {
    /// Makes a setting take effect, or removes it.
    pub fn change(&mut self, change: &Pair) {
        let same = [change.key.as_str()];
        let keys = OLD_SPELLINGS.iter().find(|(old, _)| change.is(old)).map_or(&same[..], |(_, keys)| keys);
        for &key in keys {
            if change.unsets() {
                self.remove(key);
                continue;
            }
            let rivals = RIVALS.iter().find(|rivals| is_any_of(key, *rivals)).map_or(&[][..], |rivals| rivals);
            self.pairs.retain(|pair| pair.is(key) || !is_any_of(&pair.key, rivals));
            self.put(Pair::new(key, &change.value, &change.origin));
        }
    }

    /// Whether a change to `DEFAULT` reaches this line: it does not set the key itself.
    fn inherits(&self, key: &str) -> bool {
        self.get(key).is_none_or(|pair| pair.origin != self.head().origin)
    }
}

/// The name of an option in a list, without its value and the kind of plug-in: `bf_window`, `lua`.
pub(crate) fn option_name(option: &str) -> &str {
    let name = option.split_once('=').map_or(option, |(name, _)| name);
    name.rsplit_once('/').map_or(name, |(_, name)| name)
}

impl Config {
    /// Puts `option` in place of the one of this name in a list such as `SchedulerParameters`.
    pub fn change_option(&mut self, list: &str, name: &Pair, option: Option<&str>) {
        let others = items(self.cluster.value(list)).filter(|other| !name.is(option_name(other)));
        let options: Vec<&str> = others.chain(option).collect();
        let value = if options.is_empty() { "unset".to_owned() } else { options.join(",") };
        let origin = self.cluster.get(list).map_or(&name.origin, |pair| &pair.origin);
        self.cluster.change(&Pair::new(list, value, origin));
    }

    /// Makes `GresTypes` list the resources of a `Gres` pair.
    pub fn declare_gres(&mut self, gres: &Pair) {
        let names = items(&gres.value).filter_map(|entry| entry.split([':', '(']).next());
        for name in names.filter(|name| name.starts_with(char::is_alphabetic) && !gres.unsets()) {
            if !items(self.cluster.value("GresTypes")).any(|known| known == name) {
                self.change_option("GresTypes", &Pair::new(name, "", &gres.origin), Some(name));
            }
        }
    }

    /// The position of a partition, whose name may be in another case if that is unambiguous.
    pub fn partition_index(&self, name: &str) -> Result<usize, InputError> {
        let names = || self.partitions.iter().map(Line::name);
        (names().position(|known| known == name))
            .or_else(|| names().position(|known| known.eq_ignore_ascii_case(name)))
            .ok_or_else(|| unknown_name("partition", name, names()))
    }

    /// Changes one partition, or under `DEFAULT` all that do not set the key themselves.
    pub fn change_partition(&mut self, name: &str, change: &Pair) -> Result<(), InputError> {
        let index = self.partition_index(name);
        if index.is_err() && name.eq_ignore_ascii_case("DEFAULT") {
            self.partitions.iter_mut().filter(|line| line.inherits(&change.key)).for_each(|line| line.change(change));
            return Ok(());
        }
        let index = index.map_err(|error| change.origin.blame(error))?;
        if change.is("Default") && boolean(&change.value) == Ok(true) {
            self.partitions.iter_mut().for_each(|line| line.pairs.retain(|pair| !pair.is("Default")));
        }
        let line = &mut self.partitions[index];
        let value = match change.operator {
            Operator::Set => change.value.clone(),
            _ => edited_list(line.value(&change.key), change)?,
        };
        line.change(&Pair::new(&change.key, value, &change.origin));
        Ok(())
    }

    /// Changes some nodes, giving them lines of their own where they share one with others.
    pub fn change_nodes(&mut self, list: &str, change: &Pair) -> Result<(), InputError> {
        if change.is("Gres") {
            self.declare_gres(change);
        }
        if is_any_of(list, &["ALL", "DEFAULT"]) {
            let reached = |line: &&mut Line| list.eq_ignore_ascii_case("ALL") || line.inherits(&change.key);
            self.nodes.iter_mut().filter(reached).for_each(|line| line.change(change));
            return Ok(());
        }
        let chosen: FxHashSet<String> =
            self.nodes_named(list).map_err(|e| change.origin.blame(e))?.into_iter().collect();
        for line in std::mem::take(&mut self.nodes) {
            let names = line.head().read(hostlist::expand)?;
            let (changed, kept): (Vec<&str>, _) = names.iter().map(String::as_str).partition(|&n| chosen.contains(n));
            if changed.is_empty() {
                self.nodes.push(line);
                continue;
            }
            for (names, change) in [(kept, None), (changed, Some(change))] {
                let mut part = line.clone();
                part.pairs[0].value = hostlist::compress(names);
                change.into_iter().for_each(|change| part.change(change));
                self.nodes.extend((!part.name().is_empty()).then_some(part));
            }
        }
        Ok(())
    }

    /// The names in a list, all of which must be nodes.
    pub fn nodes_named(&self, list: &str) -> Result<Vec<String>, InputError> {
        let known = self.node_names()?;
        let names = hostlist::expand(list)?;
        match names.iter().find(|&name| !known.contains(name) && !self.removed_nodes.contains(name)) {
            Some(name) => Err(unknown_node(name, self)),
            None => Ok(names),
        }
    }

    /// Drops a key from every line, or an option from its list. Tells whether there was one.
    pub fn ignore(&mut self, key: &str) -> bool {
        let (list, name) = key.rsplit_once('.').map_or((None, key), |(list, name)| (Some(list), name));
        let mut found = false;
        let in_list = |pair: &&mut Pair| list.map_or(pair.key.ends_with("Parameters"), |list| pair.is(list));
        for pair in self.cluster.pairs.iter_mut().filter(in_list) {
            let kept: Vec<&str> = items(&pair.value).filter(|it| !option_name(it).eq_ignore_ascii_case(name)).collect();
            found |= kept.len() < items(&pair.value).count();
            pair.value = kept.join(",");
        }
        found |= self.cluster.remove(key).is_some();
        let kinds = [&mut self.nodes, &mut self.partitions, &mut self.node_sets, &mut self.gres, &mut self.topology];
        let partition = list.and_then(|list| strip_prefix(list, "partition."));
        let is_meant = |line: &&mut Line| !line.head().is(name) && partition.is_none_or(|only| only == line.name());
        for line in kinds.into_iter().flatten().filter(is_meant) {
            found |= line.remove(name).is_some();
        }
        found
    }
}
