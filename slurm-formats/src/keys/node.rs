//! The keys of a `NodeName` line.

use sim_core::site::{InitialState, Node};

use super::Effect::{LookedUp, Unmodelled};
use super::cluster::own;
use super::read::{self, megabytes, number, short, some};
use super::{Effect, Key, Table, Unknown, key};
use crate::InputError;
use crate::values::{choice, decimal, quoted};

/// A node as its line gives it, before its shape is made consistent.
pub(crate) struct NodeLine {
    pub node: Node,
    pub cpus: Option<u32>,
    pub sockets: Option<u32>,
    pub sockets_per_board: Option<u32>,
    pub reserved_core_count: u32,
    pub reserved_cpus: Vec<u32>,
}

impl Default for NodeLine {
    fn default() -> Self {
        let (node, reserved_cpus) = (Node::named(""), Vec::new());
        Self { node, cpus: None, sockets: None, sockets_per_board: None, reserved_core_count: 0, reserved_cpus }
    }
}

pub(crate) static NODE: Table<NodeLine> = Table {
    entry: "key of a node",
    keys: &[
        field!("Boards", node.boards, positive),
        field!("CoreSpecCount", reserved_core_count, short),
        field!("CoresPerSocket", node.cores_per_socket, positive),
        field!("CPUs", cpus, some(positive)),
        field!("CpuSpecList", reserved_cpus, read::ranges),
        key("Feature", LookedUp),
        field!("Features", node.features, read::names),
        key("Gres", LookedUp),
        field!("MemSpecLimit", node.reserved_memory, megabytes),
        key("NodeName", LookedUp),
        key("Procs", LookedUp),
        field!("RealMemory", node.memory, megabytes),
        key("RestrictedCoresPerGPU", Unmodelled("cores kept for GPU jobs")),
        field!("Sockets", sockets, some(positive)),
        field!("SocketsPerBoard", sockets_per_board, some(positive)),
        field!("State", node.state, node_state),
        key("SuspendTime", Unmodelled("a node's own idle time")),
        field!("ThreadsPerCore", node.threads_per_core, positive),
        field!("TmpDisk", node.tmp_disk, megabytes),
        key("Topology", Unmodelled("a place in a named topology")),
        field!("Weight", node.weight, number),
        own(field!("speed", node.speed, speed)),
    ],
    inert: "BcastAddr CpuBind GresConf NodeAddr NodeHostname Parameters Port Reason TRESWeights",
    unknown: Unknown::Refused,
};

/// Slurm takes a count of 0 for 1.
fn positive(text: &str) -> Result<u32, InputError> {
    Ok(short(text)?.max(1))
}

/// A node's `State`.
pub(crate) fn node_state(text: &str) -> Result<InitialState, InputError> {
    let states = [
        ("UNKNOWN", InitialState::Up),
        ("IDLE", InitialState::Up),
        ("UP", InitialState::Up),
        ("CLOUD", InitialState::PoweredDown),
        ("DOWN", InitialState::Down),
        ("DRAIN", InitialState::Drained),
        ("DRAINED", InitialState::Drained),
        ("FAIL", InitialState::Drained),
        ("FAILING", InitialState::Drained),
        ("FUTURE", InitialState::Future),
    ];
    choice(text, &states)
}

fn speed(text: &str) -> Result<f64, InputError> {
    let speed = Some(decimal(text)?).filter(|speed| (0.001..=1000.0).contains(speed));
    speed.ok_or_else(|| InputError::new(format!("{} is no speed", quoted(text)), "give a factor from 0.001 to 1000"))
}
