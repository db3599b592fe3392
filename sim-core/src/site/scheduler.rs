//! Settings of the two passes, the controller's timers and preemption.

use crate::{DAY, Limit, Seconds};

/// The main pass and the controller's timers. Caps of 0 are off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheduler {
    /// `sched_interval`; `None` for -1, which disables the main pass.
    pub interval: Option<Seconds>,
    /// `batch_sched_delay`.
    pub batch_delay: Seconds,
    /// `sched_min_interval`, in whole seconds.
    pub min_interval: Seconds,
    /// `default_queue_depth`.
    pub queue_depth: u32,
    /// `partition_job_depth`.
    pub partition_depth: u32,
    /// `sched_max_job_start`.
    pub max_starts: u32,
    /// `defer`.
    pub defer: bool,
    /// `defer_batch`.
    pub defer_batch: bool,
    /// `assoc_limit_stop`.
    pub stop_at_limit: bool,
    /// `bf_min_age_reserve`.
    pub min_age_to_reserve: Seconds,
    /// `bf_min_prio_reserve`.
    pub min_priority_to_reserve: u32,
    /// `max_switch_wait`.
    pub max_switch_wait: Seconds,
    /// `requeue_delay`.
    pub requeue_delay: Seconds,
    /// `time_min_as_soft_limit`.
    pub soft_time_min: bool,
    /// `reduce_completing_frag`.
    pub reduce_completing_frag: bool,
    /// `CompleteWait`.
    pub complete_wait: Seconds,
    /// `KillWait`.
    pub kill_wait: Seconds,
    /// `MessageTimeout`.
    pub message_timeout: Seconds,
    /// `MinJobAge`; 0 never purges.
    pub min_job_age: Seconds,
    /// Time between node pings: a third of `SlurmdTimeout`, or `None` where that is 0 or not given.
    pub ping_interval: Option<Seconds>,
    /// `OverTimeLimit`.
    pub over_time_limit: Limit,
    /// `ResvOverRun`.
    pub reservation_over_run: Limit,
    /// `JobRequeue`.
    pub requeue: bool,
    /// `RequeueExit`.
    pub requeue_exits: Vec<u8>,
    /// `RequeueExitHold`.
    pub requeue_hold_exits: Vec<u8>,
    /// `DependencyParameters=kill_invalid_depend`.
    pub kill_invalid_dependency: bool,
    /// `SchedulerTimeSlice`.
    pub time_slice: Seconds,
    /// How long prologs hold a job's nodes before it runs. No Slurm setting says.
    pub prolog_time: Seconds,
    /// How long epilogs hold a job's nodes after it ends. No Slurm setting says.
    pub epilog_time: Seconds,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self {
            interval: Some(60),
            batch_delay: 3,
            min_interval: 0,
            queue_depth: 100,
            partition_depth: 0,
            max_starts: 0,
            defer: false,
            defer_batch: false,
            stop_at_limit: false,
            min_age_to_reserve: 0,
            min_priority_to_reserve: 0,
            max_switch_wait: 300,
            requeue_delay: 120,
            soft_time_min: false,
            reduce_completing_frag: false,
            complete_wait: 0,
            kill_wait: 30,
            message_timeout: 10,
            min_job_age: 300,
            ping_interval: None,
            over_time_limit: Limit::of_seconds(0),
            reservation_over_run: Limit::of_seconds(0),
            requeue: true,
            requeue_exits: Vec::new(),
            requeue_hold_exits: Vec::new(),
            kill_invalid_dependency: false,
            time_slice: 30,
            prolog_time: 0,
            epilog_time: 0,
        }
    }
}

/// The `bf_*` options of `SchedulerParameters`. Caps of 0 are off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backfill {
    /// `bf_interval`.
    pub interval: Seconds,
    /// `bf_resolution`.
    pub resolution: Seconds,
    /// `bf_window`.
    pub window: Seconds,
    /// `bf_window_linear`.
    pub window_step: Seconds,
    /// `bf_max_job_test`.
    pub max_tests: u32,
    /// `bf_node_space_size`; `None` follows `max_tests`.
    pub max_slices: Option<u32>,
    /// `bf_max_job_start`.
    pub max_starts: u32,
    /// `bf_max_job_user`.
    pub max_per_user: u32,
    /// `bf_max_job_part`.
    pub max_per_partition: u32,
    /// `bf_max_job_user_part`.
    pub max_per_user_and_partition: u32,
    /// `bf_max_job_assoc`.
    pub max_per_association: u32,
    /// `bf_max_job_array_resv`.
    pub max_plans_per_array: u32,
    /// `bf_job_part_count_reserve`.
    pub max_plans_per_partition: u32,
    /// `bf_one_resv_per_job`.
    pub one_plan_per_job: bool,
    /// `bf_running_job_reserve`.
    pub claim_running_jobs: bool,
    /// `bf_licenses`.
    pub plan_licences: bool,
    /// `bf_busy_nodes`.
    pub prefer_busy_nodes: bool,
    /// `bf_allow_magnetic_slot`.
    pub plan_magnetic: bool,
    /// `bf_continue`; matters only with `tests_per_second`.
    pub continues: bool,
    /// `bf_max_time`; `None` follows `interval`. Matters only with `tests_per_second`.
    pub max_time: Option<Seconds>,
    /// `bf_yield_interval` in microseconds; matters only with `tests_per_second`.
    pub yield_interval_us: u64,
    /// `bf_yield_sleep` in microseconds; matters only with `tests_per_second`.
    pub yield_sleep_us: u64,
    /// How many jobs a busy controller tests in a second; `None` makes cycles instantaneous.
    pub tests_per_second: Option<u32>,
}

impl Default for Backfill {
    fn default() -> Self {
        Self {
            interval: 30,
            resolution: 60,
            window: DAY,
            window_step: 0,
            max_tests: 500,
            max_slices: None,
            max_starts: 0,
            max_per_user: 0,
            max_per_partition: 0,
            max_per_user_and_partition: 0,
            max_per_association: 0,
            max_plans_per_array: 20,
            max_plans_per_partition: 0,
            one_plan_per_job: false,
            claim_running_jobs: false,
            plan_licences: false,
            prefer_busy_nodes: false,
            plan_magnetic: false,
            continues: false,
            max_time: None,
            yield_interval_us: 2_000_000,
            yield_sleep_us: 500_000,
            tests_per_second: None,
        }
    }
}

/// `PreemptType`, `PreemptMode` and `PreemptParameters`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preemption {
    /// `PreemptType`; `None` is off.
    pub by: Option<PreemptBy>,
    /// What happens to victims whose partition or QOS does not say.
    pub mode: PreemptMode,
    /// `GANG`.
    pub gang: bool,
    /// `PreemptExemptTime`.
    pub exempt_time: Seconds,
    /// `min_exempt_priority`.
    pub min_exempt_priority: Option<u32>,
    /// `reorder_count`.
    pub reorder_count: u32,
    /// `strict_order`.
    pub strict_order: bool,
    /// `youngest_first`.
    pub youngest_first: bool,
    /// `reclaim_licenses`.
    pub reclaim_licences: bool,
}

impl Default for Preemption {
    fn default() -> Self {
        Self {
            by: None,
            mode: PreemptMode::default(),
            gang: false,
            exempt_time: 0,
            min_exempt_priority: None,
            reorder_count: 1,
            strict_order: false,
            youngest_first: false,
            reclaim_licences: false,
        }
    }
}

/// What gives a job the right to preempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptBy {
    /// `preempt/partition_prio`.
    PartitionTier,
    /// `preempt/qos`.
    Qos,
}

/// A `PreemptMode` value, without `GANG`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PreemptMode {
    /// What happens to a victim.
    pub action: PreemptAction,
    /// `WITHIN`: jobs of one QOS preempt each other by priority.
    pub within: bool,
    /// `PRIORITY`: the preemptor also needs the higher job priority.
    pub by_priority: bool,
}

/// What happens to a preempted job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreemptAction {
    /// It cannot be preempted.
    #[default]
    Off,
    /// It ends.
    Cancel,
    /// It waits again and starts from the beginning.
    Requeue,
    /// It pauses.
    Suspend,
}
