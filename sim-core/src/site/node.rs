//! Nodes as configured.

use crate::{Mib, NodeSet, Seconds};

/// One node, with its shape already made consistent as Slurm does it.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// `NodeName`.
    pub name: String,
    /// `Boards`.
    pub boards: u32,
    /// Sockets on all boards together.
    pub sockets: u32,
    /// `CoresPerSocket`.
    pub cores_per_socket: u32,
    /// `ThreadsPerCore`.
    pub threads_per_core: u32,
    /// `CPUs`: the number of threads, cores or sockets.
    pub cpus: u32,
    /// `RealMemory`.
    pub memory: Mib,
    /// `MemSpecLimit`.
    pub reserved_memory: Mib,
    /// Indexes of the cores withheld by `CoreSpecCount` or `CpuSpecList`.
    pub reserved_cores: Vec<u32>,
    /// `TmpDisk`.
    pub tmp_disk: Mib,
    /// `Weight`.
    pub weight: u32,
    /// `Features`.
    pub features: Vec<String>,
    /// Generic resources, a group per line of gres.conf, in the order of their device indexes.
    pub gres: Vec<GresGroup>,
    /// `State`.
    pub state: InitialState,
    /// Nodes of one `NodeName` line share this number; lines count from 0.
    pub line: u32,
    /// Jobs here run this many times as fast as the trace says.
    pub speed: f64,
}

impl Node {
    /// A node with one CPU and 1 MB, as a bare `NodeName` line gives.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            boards: 1,
            sockets: 1,
            cores_per_socket: 1,
            threads_per_core: 1,
            cpus: 1,
            memory: Mib(1),
            reserved_memory: Mib::ZERO,
            reserved_cores: Vec::new(),
            tmp_disk: Mib::ZERO,
            weight: 1,
            features: Vec::new(),
            gres: Vec::new(),
            state: InitialState::Up,
            line: 0,
            speed: 1.0,
        }
    }

    /// Cores on all sockets.
    pub fn cores(&self) -> u32 {
        self.sockets * self.cores_per_socket
    }

    /// CPUs that one core counts as: 1 where `CPUs` means cores.
    pub fn cpus_per_core(&self) -> u32 {
        if self.cpus == self.cores() { 1 } else { self.threads_per_core }
    }

    /// CPUs that jobs can get.
    pub fn usable_cpus(&self) -> u32 {
        self.cpus.saturating_sub(self.reserved_cores.len() as u32 * self.cpus_per_core())
    }

    /// Memory that jobs can get.
    pub fn usable_memory(&self) -> Mib {
        self.memory.saturating_sub(self.reserved_memory)
    }

    /// The number of GPUs.
    pub fn gpus(&self) -> u32 {
        self.gres.iter().filter(|group| group.name == "gpu").map(|group| group.count as u32).sum()
    }
}

/// Like units of one generic resource on a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GresGroup {
    /// `Name`, such as `gpu` or `shard`.
    pub name: String,
    /// `Type`, such as `a100`.
    pub model: Option<String>,
    /// Units in the group.
    pub count: u64,
    /// Whether `File` names devices, which then have indexes.
    pub has_devices: bool,
    /// For shards and MPS: the index of the GPU that this group divides.
    pub divides_gpu: Option<u32>,
    /// Sockets that `Cores` binds the group to; empty if unbound.
    pub sockets: Vec<u32>,
    /// `Links`: connections to each device of this name, -1 for itself.
    pub links: Vec<i32>,
    /// `no_consume`: jobs need it but do not use it up.
    pub no_consume: bool,
    /// `Flags=explicit`: whole-node jobs get it only if they ask.
    pub explicit: bool,
}

/// A node's state at second 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InitialState {
    /// Ready for jobs.
    #[default]
    Up,
    /// Takes no new jobs.
    Drained,
    /// Out of service.
    Down,
    /// `FUTURE`: configured but absent.
    Future,
    /// `CLOUD`, or powered down: boots when a job needs it.
    PoweredDown,
}

/// Switching idle nodes off. It needs `SuspendProgram`, `ResumeProgram` and a `SuspendTime`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PowerSaving {
    /// Whether both programs are configured.
    pub enabled: bool,
    /// `SuspendTime`; a partition's own value wins.
    pub suspend_after: Option<Seconds>,
    /// `SuspendTimeout`: how long a node is unusable while it powers down.
    pub suspend_timeout: Seconds,
    /// `ResumeTimeout`.
    pub resume_timeout: Seconds,
    /// How long a boot takes. No Slurm setting says; `None` assumes the whole `ResumeTimeout`.
    pub boot_time: Option<Seconds>,
    /// `SuspendRate` in nodes per minute; 0 is no limit.
    pub suspend_rate: u32,
    /// `ResumeRate` in nodes per minute; 0 is no limit.
    pub resume_rate: u32,
    /// `SuspendExcNodes` and `SuspendExcParts`: sets of nodes, with how many idle ones stay on (`None`: all).
    pub kept_on: Vec<(NodeSet, Option<u32>)>,
}

impl Default for PowerSaving {
    fn default() -> Self {
        Self {
            enabled: false,
            suspend_after: None,
            suspend_timeout: 30,
            resume_timeout: 60,
            boot_time: None,
            suspend_rate: 60,
            resume_rate: 300,
            kept_on: Vec::new(),
        }
    }
}

/// Seeded random node failures; both times are means of exponential distributions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failures {
    /// Time between failures of one node.
    pub mean_uptime: Seconds,
    /// Time to repair.
    pub mean_repair: Seconds,
}
