//! Looking up where a setting was made.

use std::sync::Arc;

use super::change::{Change, Target};
use crate::conf::{Config, Line, Pair};
use crate::database::{ASSOCIATION, Edit, Entity, QOS};
use crate::keys::options_of;
use crate::setup::{Action, Step};
use crate::{Origin, hostlist};

/// Where each setting was made, by its `--set` key.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    pub(super) config: Arc<Config>,
    pub(super) steps: Arc<Vec<Step>>,
    pub(super) changes: Vec<Change>,
}

impl Origins {
    /// Where the setting with this key was made; `None` if it has its default.
    ///
    /// `partition.NAME`, `nodes.NAME`, `qos.NAME` and `account.NAME` alone give the line that defines the thing.
    pub fn of(&self, key: &str) -> Option<Origin> {
        self.pair(key).map(|pair| pair.origin).or_else(|| self.definition(key))
    }

    /// The value of the setting with this key, as it was written.
    pub fn value(&self, key: &str) -> Option<String> {
        self.pair(key).map(|pair| pair.value)
    }

    fn pair(&self, key: &str) -> Option<Pair> {
        let Change { target, pair: Pair { key, .. } } = Change::new(key, "").ok()?;
        let set = self.changes.iter().rev().find(|change| change.target == target && change.pair.is(&key));
        let pair = match (&target, set) {
            (Target::Cluster, _) => self.config.cluster.get(&key).cloned(),
            (Target::Partition(name), _) => self.partition(name)?.get(&key).cloned(),
            (Target::Nodes(list), _) => self.node(list)?.get(&key).cloned(),
            (_, Some(change)) => Some(change.pair.clone()),
            (Target::Flag(list) | Target::Option(list), None) => {
                options_of(self.config.cluster.get(list)?).remove(&key)
            }
            (Target::Record(entity, name), None) => {
                let spelling =
                    |key: &str| if *entity == Entity::Qos { QOS.spelling(key) } else { ASSOCIATION.spelling(key) };
                let mut pairs = self.edits(*entity, name).flat_map(|edit| &edit.settings.pairs);
                pairs.rfind(|pair| spelling(&pair.key) == Ok(&key)).cloned()
            }
            (Target::NodeCount(_) | Target::Group, None) => None,
        };
        pair.filter(|pair| !pair.unsets())
    }

    fn definition(&self, key: &str) -> Option<Origin> {
        let (kind, name) = key.split_once('.')?;
        let first_edit = |entity| self.edits(entity, name).next().map(|edit| &edit.origin);
        let origin = match kind {
            "partition" => &self.partition(name)?.head().origin,
            "nodes" => &self.node(name)?.head().origin,
            "qos" => first_edit(Entity::Qos)?,
            "account" => first_edit(Entity::Account)?,
            "user" => first_edit(Entity::User)?,
            _ => return None,
        };
        Some(origin.clone())
    }

    fn partition(&self, name: &str) -> Option<&Line> {
        Some(&self.config.partitions[self.config.partition_index(name).ok()?])
    }

    /// The line of the first node in a list.
    fn node(&self, list: &str) -> Option<&Line> {
        let name = hostlist::expand(list).ok()?.into_iter().next()?;
        self.config.nodes.iter().find(|line| hostlist::expand(line.name()).is_ok_and(|names| names.contains(&name)))
    }

    fn edits<'a>(&'a self, entity: Entity, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Edit> {
        self.steps.iter().filter_map(move |step| match &step.action {
            Action::Database(edit) if step.at.is_none() && edit.entity == entity => {
                edit.names.iter().any(|other| other.eq_ignore_ascii_case(name)).then_some(edit)
            }
            _ => None,
        })
    }
}
