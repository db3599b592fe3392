//! The keys of `NodeSet` and `DownNodes` lines, of gres.conf and of topology.conf.

use super::Effect::{LookedUp, Unmodelled};
use super::{Table, Unknown, key};

pub(crate) static NODE_SET: Table<()> = Table {
    entry: "key of a node set",
    keys: &[key("Feature", LookedUp), key("Nodes", LookedUp), key("NodeSet", LookedUp)],
    inert: "",
    unknown: Unknown::Refused,
};

pub(crate) static DOWN_NODES: Table<()> = Table {
    entry: "key of a DownNodes line",
    keys: &[key("DownNodes", LookedUp), key("State", LookedUp)],
    inert: "Reason",
    unknown: Unknown::Refused,
};

pub(crate) static GRES: Table<()> = Table {
    entry: "key of gres.conf",
    keys: &[
        key("AutoDetect", LookedUp),
        key("Cores", LookedUp),
        key("Count", LookedUp),
        key("CPUs", LookedUp),
        key("File", LookedUp),
        key("Files", LookedUp),
        key("Flags", LookedUp),
        key("Link", LookedUp),
        key("Links", LookedUp),
        key("MultipleFiles", LookedUp),
        key("Name", LookedUp),
        key("NodeName", LookedUp),
        key("Type", LookedUp),
    ],
    inert: "",
    unknown: Unknown::Refused,
};

pub(crate) static TOPOLOGY: Table<()> = Table {
    entry: "key of topology.conf",
    keys: &[
        key("BlockName", LookedUp),
        key("BlockSizes", LookedUp),
        key("Nodes", LookedUp),
        key("RingName", Unmodelled("placement on a ring")),
        key("Switches", LookedUp),
        key("SwitchName", LookedUp),
    ],
    inert: "LinkSpeed",
    unknown: Unknown::Refused,
};
