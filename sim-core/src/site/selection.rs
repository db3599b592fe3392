//! Settings that shape a request and its placement.

use crate::Mib;

/// `SelectType` and `SelectTypeParameters`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// `select/linear`: whole nodes only.
    pub linear: bool,
    /// What jobs use up.
    pub consumable: Consumable,
    /// `CR_ONE_TASK_PER_CORE`.
    pub one_task_per_core: bool,
    /// `CR_CORE_DEFAULT_DIST_BLOCK`.
    pub block_cores: bool,
    /// `CR_LLN`.
    pub least_loaded: bool,
    /// `ENFORCE_BINDING_GRES`.
    pub enforce_binding: bool,
    /// `ONE_TASK_PER_SHARING_GRES`.
    pub one_task_per_sharing_gres: bool,
    /// `MULTIPLE_SHARING_GRES_PJ`.
    pub multiple_sharing_gres: bool,
    /// `LL_SHARED_GRES`.
    pub least_loaded_shared_gres: bool,
    /// `SchedulerParameters=pack_serial_at_end`.
    pub pack_serial_at_end: bool,
    /// `AllowSpecResourcesUsage`.
    pub allow_core_spec: bool,
}

/// The unit in which processors are handed out, and whether memory runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Consumable {
    /// `CR_CPU`, `CR_Core` or `CR_Socket`.
    pub unit: Unit,
    /// The `_Memory` suffix, or `CR_Memory`.
    pub memory: bool,
}

impl Default for Consumable {
    fn default() -> Self {
        Self { unit: Unit::Core, memory: true }
    }
}

/// The unit in which processors are handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Whole cores, charged as the CPUs asked for.
    Cpu,
    /// Whole cores.
    Core,
    /// Whole sockets.
    Socket,
}

/// An amount of memory per CPU or per node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryRule {
    /// `DefMemPerCPU` or `MaxMemPerCPU`.
    PerCpu(Mib),
    /// `DefMemPerNode` or `MaxMemPerNode`.
    PerNode(Mib),
}

/// Defaults and limits that the cluster and each partition can set. Zero in the configuration is `None` here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestDefaults {
    /// `DefMemPerCPU` or `DefMemPerNode`.
    pub memory: Option<MemoryRule>,
    /// `MaxMemPerCPU` or `MaxMemPerNode`.
    pub max_memory: Option<MemoryRule>,
    /// `DefMemPerGPU`.
    pub memory_per_gpu: Option<Mib>,
    /// `DefCpuPerGPU`.
    pub cpus_per_gpu: Option<u32>,
}

/// What is checked at submission.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    /// `EnforcePartLimits`.
    pub enforce_partition_limits: Enforce,
    /// `MaxArraySize`.
    pub max_array_size: u32,
    /// `SchedulerParameters=max_array_tasks`.
    pub max_array_tasks: Option<u32>,
    /// `MaxJobCount`.
    pub max_job_count: u32,
    /// `JobSubmitPlugins=require_timelimit`.
    pub require_time_limit: bool,
    /// `JobSubmitPlugins=all_partitions`.
    pub all_partitions: bool,
    /// `SchedulerParameters=ignore_prefer_validation`.
    pub ignore_unknown_preference: bool,
}

impl Default for Submission {
    fn default() -> Self {
        Self {
            enforce_partition_limits: Enforce::No,
            max_array_size: 1001,
            max_array_tasks: None,
            max_job_count: 10_000,
            require_time_limit: false,
            all_partitions: false,
            ignore_unknown_preference: false,
        }
    }
}

/// How many of a job's partitions must allow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforce {
    /// None: the job is accepted and waits.
    No,
    /// At least one.
    Any,
    /// Every one.
    All,
}
