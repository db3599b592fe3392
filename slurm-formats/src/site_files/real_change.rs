//! A simulated change as the lines and commands that make it for real.

use rustc_hash::FxHashSet;
use sim_core::site::Accounting;

use super::SiteFiles;
use super::change::{Change, Target};
use crate::InputError;
use crate::conf::{Config, Line};
use crate::database::{ASSOCIATION, Entity, QOS, dropped_resources};
use crate::keys::{CLUSTER, Effect};
use crate::notes::Notes;
use crate::values::Clock;

impl SiteFiles {
    /// The lines of slurm.conf and its companions, and the sacctmgr commands, that make these `--set` changes for real.
    ///
    /// Each line is whole and takes the place of the one about the same thing. Comments name what to remove.
    pub fn change_as_lines(&self, changes: &[(String, String)]) -> Result<Vec<String>, InputError> {
        let mut changed = self.clone();
        changes.iter().try_for_each(|(key, value)| changed.set(key, value))?;
        let notes = &mut Notes::default();
        let mut lines = differences(&self.effective_config(notes)?, &changed.effective_config(notes)?);
        let changes = &changed.changes[self.changes.len()..];
        if changes.iter().any(|change| matches!(change.target, Target::Record(..))) {
            let accounting = self.build(None, &Clock::default())?.site.accounting;
            lines.extend(changes.iter().filter_map(|change| command(change, &accounting)));
        }
        Ok(lines)
    }
}

fn differences(before: &Config, after: &Config) -> Vec<String> {
    let is_slurms = |key: &str| !CLUSTER.find(key).is_some_and(|key| matches!(key.effect, Effect::Own(_)));
    let removed = before.cluster.pairs.iter().filter(|pair| after.cluster.get(&pair.key).is_none());
    let changed = after.cluster.pairs.iter().filter(|pair| before.cluster.value(&pair.key) != pair.value);
    let mut lines: Vec<String> =
        removed.filter(|it| is_slurms(&it.key)).map(|pair| format!("# remove {pair}")).collect();
    lines.extend(changed.filter(|pair| is_slurms(&pair.key)).map(ToString::to_string));
    let kinds = [
        (&before.nodes, &after.nodes, None),
        (&before.node_sets, &after.node_sets, None),
        (&before.partitions, &after.partitions, None),
        (&before.gres, &after.gres, Some("# in gres.conf")),
        (&before.topology, &after.topology, Some("# in topology.conf")),
    ];
    for (before, after, heading) in kinds {
        let old: FxHashSet<String> = before.iter().map(text).collect();
        let new: Vec<String> = after.iter().map(text).filter(|line| !old.contains(line)).collect();
        lines.extend(heading.filter(|_| !new.is_empty()).map(str::to_owned));
        lines.extend(new);
    }
    let mut gone: Vec<&str> = after.removed_nodes.difference(&before.removed_nodes).map(String::as_str).collect();
    gone.sort_by(|a, b| crate::hostlist::node_order(a, b));
    lines.extend((!gone.is_empty()).then(|| format!("# remove the nodes {}", crate::hostlist::compress(gone))));
    lines
}

fn text(line: &Line) -> String {
    let mut line = line.clone();
    line.remove("speed");
    line.to_string()
}

/// sacctmgr merges a list of resources into the old one, so those that the change drops are cleared by name.
fn command(change: &Change, accounting: &Accounting) -> Option<String> {
    let Target::Record(entity, name) = &change.target else { return None };
    let pair = &change.pair;
    let (noun, dropped) = if *entity == Entity::Qos {
        ("qos", accounting.qos_named(name).map(|id| dropped_resources(&QOS, accounting.qos[id].clone(), pair)))
    } else {
        let user = (*entity == Entity::User).then_some(name);
        let mut associations = accounting.associations.iter();
        let record = associations.find(|it| it.user.as_ref() == user && (user.is_some() || it.account == *name));
        let noun = if user.is_some() { "user" } else { "account" };
        (noun, record.map(|record| dropped_resources(&ASSOCIATION, record.clone(), pair)))
    };
    let cleared = dropped.into_iter().flatten().map(|resource| format!("{resource}=-1"));
    let mut value: Vec<String> = (!pair.unsets()).then(|| pair.value.clone()).into_iter().chain(cleared).collect();
    if value.is_empty() && !["QOS", "QOSLevel", "Preempt"].contains(&pair.key.as_str()) {
        value.push("-1".to_owned());
    }
    let setting = format!("{}={}", pair.key, value.join(","));
    Some(format!("sacctmgr modify {noun} {} set {}", shell_word(name), shell_word(&setting)))
}

/// Quotes a word unless the shell leaves it alone.
fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "=,/:.+_-".contains(c));
    if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
}
