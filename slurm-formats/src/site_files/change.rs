//! The keys of `--set`.

use crate::conf::{Config, Line, Pair, option_name};
use crate::database::{ASSOCIATION, Edit, Entity, QOS, Source, Verb};
use crate::keys::{CLUSTER, Cluster, Effect, NODE, PARTITION, Unknown};
use crate::notes::Notes;
use crate::values::{boolean, count, did_you_mean, quoted};
use crate::{InputError, Origin};

/// What a key is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Cluster,
    /// An option without a value, in this list.
    Flag(&'static str),
    /// An option that may have a value, in this list.
    Option(&'static str),
    Partition(String),
    Nodes(String),
    /// The number of nodes in this group.
    NodeCount(String),
    Record(Entity, String),
    Group,
}

/// One `--set`. The pair's key is the last part of the typed one, as the manual spells it.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub target: Target,
    pub pair: Pair,
}

const KINDS: [&str; 6] = ["partition", "nodes", "qos", "account", "user", "group"];

impl Change {
    pub fn new(key: &str, value: &str) -> Result<Self, InputError> {
        let (target, key) = parse(key.trim())?;
        let value = value.trim();
        let unquoted = value.strip_prefix('"').and_then(|inside| inside.strip_suffix('"'));
        Ok(Self { target, pair: Pair::new(key, unquoted.unwrap_or(value), &Origin::Set) })
    }

    /// Makes the change, if it is one to the configuration.
    pub fn apply(&self, config: &mut Config) -> Result<(), InputError> {
        let pair = &self.pair;
        match &self.target {
            Target::Cluster => config.cluster.change(pair),
            Target::Flag(list) => {
                let is_on = !pair.unsets() && (pair.value.is_empty() || pair.read(boolean)?);
                config.change_option(list, pair, is_on.then_some(&pair.key));
            }
            Target::Option(list) => {
                let option =
                    if pair.value.is_empty() { pair.key.clone() } else { format!("{}={}", pair.key, pair.value) };
                if !pair.unsets() {
                    // The list keeps its place in the file, where a bad option would only be noted.
                    let alone = Line::from_iter([Pair::new(*list, &option, &Origin::Set)]);
                    CLUSTER.apply(&mut Cluster::default(), &alone, &mut Notes::default())?;
                }
                config.change_option(list, pair, (!pair.unsets()).then_some(&option));
            }
            Target::Partition(name) => config.change_partition(name, pair)?,
            Target::Nodes(list) => config.change_nodes(list, pair)?,
            Target::NodeCount(list) if !pair.unsets() => pair.read(|text| config.resize(list, count(text)?))?,
            Target::NodeCount(_) | Target::Record(..) | Target::Group => {}
        }
        Ok(())
    }

    /// The change as an edit, if it is one to the database.
    pub fn edit(&self) -> Option<Edit> {
        let Target::Record(entity, name) = &self.target else { return None };
        let edit = Edit::adding(*entity, name, Source::Override, &Origin::Set);
        Some(Edit { verb: Verb::Modify, settings: [self.pair.clone()].into_iter().collect(), ..edit })
    }
}

fn parse(key: &str) -> Result<(Target, String), InputError> {
    let (kind, rest) = match CLUSTER.spelling(key) {
        Ok(key) => return Ok((Target::Cluster, key.to_owned())),
        Err(error) => key.split_once('.').ok_or_else(|| with_hint(error, key))?,
    };
    let (name, last) = rest.rsplit_once('.').unwrap_or(("", rest));
    let record = |entity| Target::Record(entity, name.to_owned());
    let (target, last) = match kind.to_ascii_lowercase().as_str() {
        "group" => return Ok((Target::Group, rest.to_owned())),
        kind if name.is_empty() && KINDS.contains(&kind) => {
            return Err(InputError::new(format!("{} is incomplete", quoted(key)), format!("write {kind}.NAME.KEY")));
        }
        "partition" | "partitions" => (Target::Partition(name.to_owned()), PARTITION.spelling(last)?),
        "nodes" | "node" if last.eq_ignore_ascii_case("Count") => (Target::NodeCount(name.to_owned()), "Count"),
        "nodes" | "node" => (Target::Nodes(name.to_owned()), NODE.spelling(last)?),
        "qos" => (record(Entity::Qos), QOS.spelling(last)?),
        "account" => (record(Entity::Account), ASSOCIATION.spelling(last)?),
        "user" => (record(Entity::User), ASSOCIATION.spelling(last)?),
        _ => return option(key, kind, rest),
    };
    if ["PartitionName", "NodeName"].contains(&last) {
        return Err(InputError::new(format!("{last} cannot be changed"), "add a line in a scenario's variant"));
    }
    Ok((target, last.to_owned()))
}

fn option(key: &str, list: &str, name: &str) -> Result<(Target, String), InputError> {
    let Some((list, table)) = CLUSTER.find(list).and_then(|key| match key.effect {
        Effect::List(table) => Some((key.name, table)),
        _ => None,
    }) else {
        let lists = CLUSTER.keys.iter().filter(|key| matches!(key.effect, Effect::List(_))).map(|key| key.name);
        let whole = did_you_mean(key, CLUSTER.names(), &format!("start it with one of {}", KINDS.join(", ")));
        let remedy = did_you_mean(list, lists.chain(KINDS), &whole);
        return Err(InputError::new(format!("{} is not a setting", quoted(key)), remedy));
    };
    let name = option_name(name);
    let spelling =
        table.spelling(name).or_else(|error| if table.unknown == Unknown::Inert { Ok(name) } else { Err(error) });
    let is_flag = table.find(name).is_some_and(|key| matches!(key.effect, Effect::Flag(_)));
    Ok((if is_flag { Target::Flag(list) } else { Target::Option(list) }, spelling?.to_owned()))
}

/// Points a key that belongs elsewhere to its place.
fn with_hint(error: InputError, key: &str) -> InputError {
    let in_list = CLUSTER.keys.iter().find_map(|list| match list.effect {
        Effect::List(table) => Some(format!("{}.{}", list.name, table.spelling(key).ok()?)),
        _ => None,
    });
    let elsewhere = in_list
        .or_else(|| PARTITION.spelling(key).ok().map(|key| format!("partition.NAME.{key}")))
        .or_else(|| NODE.spelling(key).ok().map(|key| format!("nodes.LIST.{key}")))
        .or_else(|| QOS.spelling(key).ok().map(|key| format!("qos.NAME.{key}")));
    match elsewhere {
        Some(key) => InputError { remedy: format!("did you mean `{key}`?"), ..error },
        None => error,
    }
}
