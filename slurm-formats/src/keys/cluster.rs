//! The cluster-wide keys of slurm.conf.

use sim_core::release::Release;
use sim_core::site::{Backfill, Consumable, Enforce, PreemptAction, UsageReset};
use sim_core::{MINUTE, Seconds, Site};

use super::Effect::{Assumed, List, LookedUp, Own, Unmodelled, Value};
use super::options::*;
use super::read::{self, cpus_per_gpu, minutes, number, optional_megabytes, per_cpu, per_node, seconds, short, within};
use super::scheduler_parameters::SCHEDULER_PARAMETERS;
use super::{Effect, Key, Objection, Table, Unknown, inert, is_off, key};
use crate::InputError;
use crate::values::{self, boolean, choice, is_unlimited, items, quoted};

/// A site in the making, with the settings that take effect only once all are known.
#[derive(Default)]
pub(crate) struct Cluster {
    pub site: Site,
    pub backfill: Backfill,
    pub backfill_off: bool,
    pub consumable: Option<Consumable>,
    pub network: Network,
    pub topology_optional: bool,
    pub ranks_nodes_by_topology: bool,
    pub reserves_first_cores: bool,
    /// Whether `AccountingStorageType` names a database, if it is given.
    pub has_database: Option<bool>,
    pub has_lua_filter: bool,
    pub mean_uptime: Option<Seconds>,
    pub mean_repair: Option<Seconds>,
}

/// `TopologyPlugin`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Network {
    #[default]
    Flat,
    Tree,
    Blocks,
}

impl Cluster {
    /// A cluster with the defaults of a release.
    pub fn new(release: Release) -> Self {
        let mut site = Site { release, ..Site::default() };
        site.priority.multifactor = release.behaviours().defaults_to_multifactor;
        site.selection.linear = !release.behaviours().defaults_to_cons_tres;
        Self { site, ..Self::default() }
    }
}

pub(crate) static CLUSTER: Table<Cluster> = Table {
    entry: "key of slurm.conf",
    keys: &[
        key("AccountingStorageEnforce", List(&ENFORCE)),
        field!("AccountingStorageTRES", site.accounting.tracked_tres, tracked_tres),
        key("AccountingStorageType", List(&STORAGE_TYPE)),
        field!("AllowSpecResourcesUsage", site.selection.allow_core_spec, boolean),
        key("BurstBufferType", Unmodelled("burst buffers")),
        key("CliFilterPlugins", Assumed("Jobs are taken to have passed the CliFilterPlugins already")),
        key("ClusterName", LookedUp),
        field!("CompleteWait", site.scheduler.complete_wait, seconds),
        field!("DefCpuPerGPU", site.defaults.cpus_per_gpu, cpus_per_gpu),
        field!("DefMemPerCPU", site.defaults.memory, per_cpu),
        field!("DefMemPerGPU", site.defaults.memory_per_gpu, optional_megabytes),
        field!("DefMemPerNode", site.defaults.memory, per_node),
        key("DependencyParameters", List(&DEPENDENCY_PARAMETERS)),
        field!("EnforcePartLimits", site.submission.enforce_partition_limits, enforce),
        key("Epilog", LookedUp),
        key("EpilogSlurmctld", LookedUp),
        field!("FairShareDampeningFactor", site.priority.dampening, within(1..=65_533)),
        key("FederationParameters", Unmodelled("a federation of clusters")),
        field!("GresTypes", site.gres_types, read::names),
        field!("JobRequeue", site.scheduler.requeue, boolean),
        key("JobSubmitPlugins", List(&SUBMIT_PLUGINS)),
        field!("KillWait", site.scheduler.kill_wait, seconds),
        field!("Licenses", site.licences, read::licences),
        field!("MaxArraySize", site.submission.max_array_size, |text| number(text).map(|size| size.min(4_000_001))),
        field!("MaxJobCount", site.submission.max_job_count, number),
        field!("MaxMemPerCPU", site.defaults.max_memory, per_cpu),
        field!("MaxMemPerNode", site.defaults.max_memory, per_node),
        key("MCSParameters", Value(security_labels)),
        key("MCSPlugin", Assumed("No job asks for a security label, so MCSPlugin keeps none apart")),
        field!("MessageTimeout", site.scheduler.message_timeout, seconds),
        field!("MinJobAge", site.scheduler.min_job_age, |text| seconds(text).map(|age| age.max(2))),
        key("NodeFeaturesPlugins", Unmodelled("features that change by a reboot")),
        field!("OverTimeLimit", site.scheduler.over_time_limit, minutes),
        field!("PreemptExemptTime", site.preemption.exempt_time, exempt_time),
        key("PreemptMode", Value(preempt_mode)),
        key("PreemptParameters", List(&PREEMPT_PARAMETERS)),
        key("PreemptType", List(&PREEMPT_TYPE)),
        field!("PriorityCalcPeriod", site.priority.period, period),
        field!("PriorityDecayHalfLife", site.priority.half_life, half_life),
        field!("PriorityFavorSmall", site.priority.favour_small, boolean),
        key("PriorityFlags", List(&PRIORITY_FLAGS)),
        field!("PriorityMaxAge", site.priority.max_age, |text| read::limit(text).map(|age| age.or_a_year().max(1))),
        key("PrioritySiteFactorPlugin", Unmodelled("a site's own plug-in")),
        key("PriorityType", List(&PRIORITY_TYPE)),
        field!("PriorityUsageResetPeriod", site.priority.reset, usage_reset),
        field!("PriorityWeightAge", site.priority.age_weight, number),
        field!("PriorityWeightAssoc", site.priority.association_weight, number),
        field!("PriorityWeightFairshare", site.priority.fair_share_weight, number),
        field!("PriorityWeightJobSize", site.priority.size_weight, number),
        field!("PriorityWeightPartition", site.priority.partition_weight, number),
        field!("PriorityWeightQOS", site.priority.qos_weight, number),
        field!("PriorityWeightTRES", site.priority.tres_weights, read::tres_weights),
        key("Prolog", LookedUp),
        key("PrologSlurmctld", LookedUp),
        field!("RequeueExit", site.scheduler.requeue_exits, read::ranges),
        field!("RequeueExitHold", site.scheduler.requeue_hold_exits, read::ranges),
        key("ResumeProgram", LookedUp),
        field!("ResumeRate", site.power.resume_rate, short),
        field!("ResumeTimeout", site.power.resume_timeout, seconds),
        field!("ResvOverRun", site.scheduler.reservation_over_run, minutes),
        key("SchedulerParameters", List(&SCHEDULER_PARAMETERS)),
        field!("SchedulerTimeSlice", site.scheduler.time_slice, within(5..=65_533)),
        key("SchedulerType", List(&SCHEDULER_TYPE)),
        key("SelectType", List(&SELECT_TYPE)),
        key("SelectTypeParameters", List(&SELECT_PARAMETERS)),
        key("SlurmctldParameters", List(&CONTROLLER_PARAMETERS)),
        key("SlurmctldPlugstack", List(&CONTROLLER_PLUGINS)),
        field!("SlurmdTimeout", site.scheduler.ping_interval, ping_interval),
        key("SuspendExcNodes", LookedUp),
        key("SuspendExcParts", LookedUp),
        key("SuspendExcStates", Assumed("Idle nodes power down whatever SuspendExcStates says")),
        key("SuspendProgram", LookedUp),
        field!("SuspendRate", site.power.suspend_rate, short),
        field!("SuspendTime", site.power.suspend_after, |text| read::idle_time(text).map(|time| time.seconds())),
        field!("SuspendTimeout", site.power.suspend_timeout, seconds),
        key("TopologyParam", List(&TOPOLOGY_PARAMETERS)),
        key("TopologyPlugin", List(&TOPOLOGY_PLUGIN)),
        own(field!("backfill_tests_per_second", backfill.tests_per_second, read::some(within(1..=1_000_000_000)))),
        own(field!("boot_time", site.power.boot_time, read::some(span))),
        own(field!("epilog_time", site.scheduler.epilog_time, span)),
        own(field!("failures.mean_repair", mean_repair, read::some(span))),
        own(field!("failures.mean_uptime", mean_uptime, read::some(span))),
        own(field!("prolog_time", site.scheduler.prolog_time, span)),
    ],
    inert: inert::CLUSTER,
    unknown: Unknown::Refused,
};

/// Marks a key as one that Slurm does not have.
pub(super) const fn own<T>(key: Key<T>) -> Key<T> {
    match key.effect {
        Value(read) => Key { name: key.name, effect: Own(read) },
        _ => key,
    }
}

/// Plain seconds, or one of Slurm's durations with a colon or a dash.
fn span(text: &str) -> Result<Seconds, InputError> {
    if text.contains([':', '-']) { values::duration(text) } else { values::count::<u32>(text).map(Seconds::from) }
}

fn tracked_tres(text: &str) -> Result<Vec<String>, InputError> {
    let is_extra = |name: &String| {
        (name.starts_with("gres/") || name.starts_with("license/")) && name != "gres/gpumem" && name != "gres/gpuutil"
    };
    Ok(items(text).map(read::tres_name).collect::<Result<Vec<_>, _>>()?.into_iter().filter(is_extra).collect())
}

fn enforce(text: &str) -> Result<Enforce, InputError> {
    match boolean(text) {
        Ok(yes) => Ok(if yes { Enforce::Any } else { Enforce::No }),
        Err(_) => choice(text, &[("NO", Enforce::No), ("ANY", Enforce::Any), ("ALL", Enforce::All)]),
    }
}

fn security_labels(_: &mut Cluster, text: &str) -> Result<(), Objection> {
    let has = |word: &str| text.split([',', ':']).any(|option| option.eq_ignore_ascii_case(word));
    if has("enforced") && has("select") { Err(Objection::Unmodelled("nodes kept apart by label")) } else { Ok(()) }
}

fn exempt_time(text: &str) -> Result<Seconds, InputError> {
    if is_unlimited(text) || is_off(text) { Ok(0) } else { values::duration(text) }
}

fn preempt_mode(cluster: &mut Cluster, text: &str) -> Result<(), Objection> {
    let preemption = &mut cluster.site.preemption;
    (preemption.mode, preemption.gang) = read::preempt_mode(text)?;
    if preemption.mode.action == PreemptAction::Suspend && !preemption.gang {
        return Err(InputError::new("Slurm suspends jobs only under gang scheduling", "write SUSPEND,GANG").into());
    }
    Ok(())
}

fn period(text: &str) -> Result<Seconds, InputError> {
    let period = read::limit(text)?.seconds().filter(|&period| period >= MINUTE);
    period.ok_or_else(|| InputError::new(format!("{} is no period", quoted(text)), "give one minute or more"))
}

fn half_life(text: &str) -> Result<Seconds, InputError> {
    Ok(read::limit(text)?.seconds().unwrap_or(0))
}

fn usage_reset(text: &str) -> Result<Option<UsageReset>, InputError> {
    let periods = [
        ("NONE", None),
        ("NOW", Some(UsageReset::Now)),
        ("DAILY", Some(UsageReset::Daily)),
        ("WEEKLY", Some(UsageReset::Weekly)),
        ("MONTHLY", Some(UsageReset::Monthly)),
        ("QUARTERLY", Some(UsageReset::Quarterly)),
        ("YEARLY", Some(UsageReset::Yearly)),
    ];
    choice(text, &periods)
}

fn ping_interval(text: &str) -> Result<Option<Seconds>, InputError> {
    let timeout = seconds(text)?;
    Ok((timeout > 0).then(|| (timeout / 3).max(1)))
}
