//! Every known setting with how it is treated.

use super::{CLUSTER, DOWN_NODES, Effect, GRES, NODE, NODE_SET, PARTITION, TOPOLOGY, Table};

/// How a setting is treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It acts as in Slurm.
    Modelled,
    /// It passes, and the results state this assumption.
    Assumed(&'static str),
    /// It stops the run unless it is ignored; the text says what it stands for.
    NotModelled(&'static str),
    /// It has no effect on scheduling.
    NoEffect,
    /// It describes something that Slurm has no setting for.
    Own,
}

/// The keys of one kind of line, or the options of one list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// The file, the key that starts the line, or the list.
    pub name: &'static str,
    /// Its settings in alphabetical order.
    pub settings: Vec<(&'static str, Support)>,
}

/// Every setting of slurm.conf, gres.conf and topology.conf.
pub fn sections() -> Vec<Section> {
    let mut sections = Vec::new();
    describe("slurm.conf", &CLUSTER, &mut sections);
    describe("NodeName", &NODE, &mut sections);
    describe("DownNodes", &DOWN_NODES, &mut sections);
    describe("NodeSet", &NODE_SET, &mut sections);
    describe("PartitionName", &PARTITION, &mut sections);
    describe("gres.conf", &GRES, &mut sections);
    describe("topology.conf", &TOPOLOGY, &mut sections);
    sections
}

fn describe<T>(name: &'static str, table: &Table<T>, sections: &mut Vec<Section>) {
    let support = |effect: &Effect<T>| match *effect {
        Effect::Value(_) | Effect::Flag(_) | Effect::List(_) | Effect::LookedUp => Support::Modelled,
        Effect::Own(_) => Support::Own,
        Effect::Assumed(sentence) => Support::Assumed(sentence),
        Effect::Unmodelled(what) => Support::NotModelled(what),
    };
    let inert = table.inert.split_ascii_whitespace().map(|name| (name, Support::NoEffect));
    let mut settings: Vec<_> = table.keys.iter().map(|key| (key.name, support(&key.effect))).chain(inert).collect();
    settings.sort_by_cached_key(|(name, _)| name.to_lowercase());
    sections.push(Section { name, settings });
    for key in table.keys {
        if let Effect::List(options) = key.effect {
            describe(key.name, options, sections);
        }
    }
}
