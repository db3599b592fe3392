//! The options inside cluster-wide lists, and the names of plug-ins.

use sim_core::site::{Consumable, Enforcement, PreemptBy, Unit};

use super::Effect::{Assumed, Flag, Unmodelled};
use super::read::{some, within};
use super::{Cluster, Effect, Key, Network, Table, Unknown, key};

pub(super) static ENFORCE: Table<Cluster> = Table {
    entry: "value of AccountingStorageEnforce",
    keys: &[
        flag!("associations", site.accounting.enforce.associations),
        key("limits", Flag(|cluster| implied(cluster).limits = true)),
        key("qos", Flag(|cluster| implied(cluster).qos = true)),
        key("safe", Flag(|cluster| *implied(cluster) = Enforcement { limits: true, safe: true, ..*implied(cluster) })),
        flag!("wckeys", site.accounting.enforce.associations),
        flag!("all", site.accounting.enforce, Enforcement { associations: true, limits: true, qos: true, safe: true }),
        flag!("1", site.accounting.enforce.associations),
        key("2", Flag(|cluster| implied(cluster).limits = true)),
    ],
    inert: "0 nojobs none nosteps",
    unknown: Unknown::Disregarded,
};

/// Enforcing anything enforces associations.
fn implied(cluster: &mut Cluster) -> &mut Enforcement {
    let enforce = &mut cluster.site.accounting.enforce;
    enforce.associations = true;
    enforce
}

pub(super) static STORAGE_TYPE: Table<Cluster> = Table {
    entry: "value of AccountingStorageType",
    keys: &[
        flag!("slurmdbd", has_database, Some(true)),
        flag!("mysql", has_database, Some(true)),
        flag!("filetxt", has_database, Some(false)),
        flag!("none", has_database, Some(false)),
    ],
    inert: "",
    unknown: Unknown::Refused,
};

pub(super) static DEPENDENCY_PARAMETERS: Table<Cluster> = Table {
    entry: "DependencyParameters option",
    keys: &[flag!("kill_invalid_depend", site.scheduler.kill_invalid_dependency)],
    inert: "disable_remote_singleton max_depend_depth",
    unknown: Unknown::Disregarded,
};

pub(super) static SUBMIT_PLUGINS: Table<Cluster> = Table {
    entry: "value of JobSubmitPlugins",
    keys: &[
        flag!("all_partitions", site.submission.all_partitions),
        flag!("lua", has_lua_filter),
        key("partition", Unmodelled("a partition chosen for each job")),
        flag!("require_timelimit", site.submission.require_time_limit),
        key("throttle", Unmodelled("a cap on submissions per hour")),
    ],
    inert: "defaults logging none pbs",
    unknown: Unknown::PlugIn,
};

pub(super) static PREEMPT_PARAMETERS: Table<Cluster> = Table {
    entry: "PreemptParameters option",
    keys: &[
        field!("min_exempt_priority", site.preemption.min_exempt_priority, some(within(0..=u32::MAX.into()))),
        flag!("reclaim_licenses", site.preemption.reclaim_licences),
        field!("reorder_count", site.preemption.reorder_count, within(0..=65_533)),
        flag!("strict_order", site.preemption.strict_order),
        key("suspend_grace_time", Unmodelled("a grace time before suspension")),
        flag!("youngest_first", site.preemption.youngest_first),
    ],
    inert: "send_user_signal",
    unknown: Unknown::Disregarded,
};

pub(super) static PREEMPT_TYPE: Table<Cluster> = Table {
    entry: "value of PreemptType",
    keys: &[
        flag!("none", site.preemption.by, None),
        flag!("partition_prio", site.preemption.by, Some(PreemptBy::PartitionTier)),
        flag!("qos", site.preemption.by, Some(PreemptBy::Qos)),
    ],
    inert: "",
    unknown: Unknown::PlugIn,
};

pub(super) static PRIORITY_FLAGS: Table<Cluster> = Table {
    entry: "value of PriorityFlags",
    keys: &[
        flag!("ACCRUE_ALWAYS", site.priority.flags.accrue_always),
        flag!("CALCULATE_RUNNING", site.priority.flags.calculate_running),
        key("DEPTH_OBLIVIOUS", Flag(depth_oblivious)),
        flag!("INCR_ONLY", site.priority.flags.incr_only),
        flag!("MAX_TRES", site.priority.flags.max_tres),
        flag!("MAX_TRES_GRES", site.priority.flags.max_tres_gres),
        flag!("NO_FAIR_TREE", site.priority.flags.no_fair_tree),
        key("NO_NORMAL_ALL", Flag(no_normalising)),
        flag!("NO_NORMAL_ASSOC", site.priority.flags.no_normal_assoc),
        flag!("NO_NORMAL_PART", site.priority.flags.no_normal_part),
        flag!("NO_NORMAL_QOS", site.priority.flags.no_normal_qos),
        flag!("NO_NORMAL_TRES", site.priority.flags.no_normal_tres),
        flag!("SMALL_RELATIVE_TO_TIME", site.priority.flags.small_relative_to_time),
    ],
    inert: "FAIR_TREE",
    unknown: Unknown::Disregarded,
};

fn depth_oblivious(cluster: &mut Cluster) {
    let flags = &mut cluster.site.priority.flags;
    (flags.depth_oblivious, flags.no_fair_tree) = (true, true);
}

fn no_normalising(cluster: &mut Cluster) {
    let flags = &mut cluster.site.priority.flags;
    [flags.no_normal_assoc, flags.no_normal_part, flags.no_normal_qos, flags.no_normal_tres] = [true; 4];
}

pub(super) static PRIORITY_TYPE: Table<Cluster> = Table {
    entry: "value of PriorityType",
    keys: &[flag!("basic", site.priority.multifactor, false), flag!("multifactor", site.priority.multifactor)],
    inert: "",
    unknown: Unknown::PlugIn,
};

pub(super) static SCHEDULER_TYPE: Table<Cluster> = Table {
    entry: "value of SchedulerType",
    keys: &[key("backfill", Flag(|_| {})), flag!("builtin", backfill_off)],
    inert: "",
    unknown: Unknown::PlugIn,
};

pub(super) static SELECT_TYPE: Table<Cluster> = Table {
    entry: "value of SelectType",
    keys: &[
        flag!("cons_res", site.selection.linear, false),
        flag!("cons_tres", site.selection.linear, false),
        key("cray_aries", Unmodelled("placement on a Cray XC")),
        flag!("linear", site.selection.linear),
    ],
    inert: "",
    unknown: Unknown::PlugIn,
};

pub(super) static SELECT_PARAMETERS: Table<Cluster> = Table {
    entry: "value of SelectTypeParameters",
    keys: &[
        flag!("CR_Memory", consumable, consumable(Unit::Cpu, true)),
        flag!("CR_CPU", consumable, consumable(Unit::Cpu, false)),
        flag!("CR_CPU_Memory", consumable, consumable(Unit::Cpu, true)),
        flag!("CR_Core", consumable, consumable(Unit::Core, false)),
        flag!("CR_Core_Memory", consumable, consumable(Unit::Core, true)),
        flag!("CR_Socket", consumable, consumable(Unit::Socket, false)),
        flag!("CR_Socket_Memory", consumable, consumable(Unit::Socket, true)),
        flag!("CR_CORE_DEFAULT_DIST_BLOCK", site.selection.block_cores),
        flag!("CR_LLN", site.selection.least_loaded),
        flag!("CR_ONE_TASK_PER_CORE", site.selection.one_task_per_core),
        flag!("ENFORCE_BINDING_GRES", site.selection.enforce_binding),
        flag!("LL_SHARED_GRES", site.selection.least_loaded_shared_gres),
        flag!("MULTIPLE_SHARING_GRES_PJ", site.selection.multiple_sharing_gres),
        flag!("ONE_TASK_PER_SHARING_GRES", site.selection.one_task_per_sharing_gres),
    ],
    inert: "CR_NO_DIST_TOPO_BLOCK CR_Pack_Nodes NHC_ABSOLUTELY_NO NHC_NO NHC_NO_STEPS NONE OTHER_CONS_RES \
            OTHER_CONS_TRES",
    unknown: Unknown::Refused,
};

pub(super) const fn consumable(unit: Unit, memory: bool) -> Option<Consumable> {
    Some(Consumable { unit, memory })
}

pub(super) static CONTROLLER_PARAMETERS: Table<Cluster> = Table {
    entry: "SlurmctldParameters option",
    keys: &[
        key("max_powered_nodes", Unmodelled("a cap on nodes that are switched on")),
        key("power_save_interval", Assumed(POWER_SCANS)),
        key("power_save_min_interval", Assumed(POWER_SCANS)),
    ],
    inert: "",
    unknown: Unknown::Inert,
};

const POWER_SCANS: &str = "Power saving looks at the nodes as often as by default";

pub(super) static CONTROLLER_PLUGINS: Table<Cluster> =
    Table { entry: "value of SlurmctldPlugstack", keys: &[], inert: "none nonstop", unknown: Unknown::PlugIn };

pub(super) static TOPOLOGY_PARAMETERS: Table<Cluster> = Table {
    entry: "TopologyParam option",
    keys: &[
        flag!("BlockAsNodeRank", ranks_nodes_by_topology),
        key("Dragonfly", Unmodelled("placement on a dragonfly network")),
        flag!("SwitchAsNodeRank", ranks_nodes_by_topology),
        flag!("TopoOptional", topology_optional),
    ],
    inert: "NoCtldInAddrAny NoInAddrAny RoutePart RouteTree TopoMaxSizeUnroll",
    unknown: Unknown::Disregarded,
};

pub(super) static TOPOLOGY_PLUGIN: Table<Cluster> = Table {
    entry: "value of TopologyPlugin",
    keys: &[
        key("3d_torus", Unmodelled("placement on a torus")),
        flag!("block", network, Network::Blocks),
        flag!("default", network, Network::Flat),
        flag!("flat", network, Network::Flat),
        flag!("none", network, Network::Flat),
        key("ring", Unmodelled("placement on a ring")),
        key("torus3d", Unmodelled("placement on a torus")),
        flag!("tree", network, Network::Tree),
    ],
    inert: "",
    unknown: Unknown::PlugIn,
};
