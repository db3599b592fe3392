//! Why a request gets nothing from a node, or from all of them.

use crate::Mib;
use crate::reason::TopologyProblem;

/// The kind of thing that keeps a request off a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Obstacle {
    /// Another job holds the node whole, or this one needs it whole.
    Exclusive,
    Memory,
    Cores,
    /// The free cores are not on the sockets of the free devices.
    Binding,
    Gres,
}

impl Obstacle {
    /// Every obstacle.
    pub const ALL: [Self; 5] = [Self::Exclusive, Self::Memory, Self::Cores, Self::Binding, Self::Gres];
}

/// The test that one node failed, with its figures. `request` is a position in [`Demand::gres`](super::Demand::gres).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Miss {
    /// The job needs the whole node, and part of it is taken.
    NotWhole,
    /// A job there keeps others off, or only one of the two shares cores.
    Unshared,
    /// The job needs all memory, and some is taken.
    MemoryInUse { used: Mib },
    /// Too little memory for the amount per node.
    Memory { needed: Mib, free: Mib },
    /// Too little memory for so many CPUs.
    MemoryForCpus { cpus: u32, per_cpu: Mib, free: Mib },
    /// Too little memory for so many GPUs.
    MemoryForGpus { gpus: u64, per_gpu: Mib, free: Mib },
    /// Too few CPUs for the job's tasks on a node.
    Cpus { needed: u32, usable: u32 },
    /// Too few CPUs for so many devices.
    CpusForDevices { devices: u64, per_device: u32, usable: u32 },
    /// Too few sockets with enough free cores.
    Sockets { needed: u32, usable: u32 },
    /// The node has fewer threads per core, or per socket, than the job asks for.
    Threads { needed: u32, present: u32 },
    /// `MaxCPUsPerNode` leaves too little.
    PartitionCap { limit: u32, used: u32 },
    /// Too few units of a generic resource.
    Gres { request: usize, needed: u64, free: u64 },
    /// Enough units, but not beside enough free cores.
    Binding { request: usize },
}

impl Miss {
    /// Its kind.
    pub fn obstacle(self) -> Obstacle {
        match self {
            Self::NotWhole | Self::Unshared => Obstacle::Exclusive,
            Self::MemoryInUse { .. }
            | Self::Memory { .. }
            | Self::MemoryForCpus { .. }
            | Self::MemoryForGpus { .. } => Obstacle::Memory,
            Self::Cpus { .. }
            | Self::CpusForDevices { .. }
            | Self::Sockets { .. }
            | Self::Threads { .. }
            | Self::PartitionCap { .. } => Obstacle::Cores,
            Self::Binding { .. } => Obstacle::Binding,
            Self::Gres { .. } => Obstacle::Gres,
        }
    }
}

/// Why an attempt failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortfall {
    /// The step that failed.
    pub stage: Stage,
    /// The fewest nodes that the job needs.
    pub nodes_needed: u32,
    /// The nodes that had something to offer.
    pub nodes_suitable: u32,
    /// The nodes that had nothing, counted under [`Obstacle::ALL`].
    pub obstacles: [u32; 5],
    /// Set where the topology is what failed, so that squeue says so.
    pub topology: Option<TopologyProblem>,
}

/// The step at which an attempt failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Too few nodes had anything to offer.
    #[default]
    TooFewNodes,
    /// A node of `--nodelist` had nothing to offer.
    RequiredNode,
    /// No permitted number of the nodes added up to the job's CPUs and devices, or lay together as it asks.
    Combination,
    /// The required nodes or the segments contradict the topology.
    Topology,
    /// The nodes span more leaf switches than `--switches` allows.
    Switches,
    /// The chosen nodes had no room for every task.
    Tasks,
    /// The chosen nodes' cores could not be dealt as the job asks.
    Cores,
    /// The chosen nodes' devices could not be dealt as the job asks.
    Devices,
    /// A chosen node lacked the memory for the CPUs that it was to give.
    Memory(Miss),
}
