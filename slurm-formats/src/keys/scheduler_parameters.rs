//! The options of `SchedulerParameters`, with the ranges in which Slurm heeds them.

use std::ops::RangeInclusive;

use sim_core::{DAY, HOUR, MINUTE, Seconds};

use super::Effect::{Flag, Unmodelled, Value};
use super::read::{some, within};
use super::{Cluster, Effect, Key, Objection, Table, Unknown, key};

const ANY: RangeInclusive<i64> = 0..=i32::MAX as i64;
const MICROSECONDS: i64 = 1_000_000;

pub(super) static SCHEDULER_PARAMETERS: Table<Cluster> = Table {
    entry: "SchedulerParameters option",
    keys: &[
        flag!("assoc_limit_stop", site.scheduler.stop_at_limit),
        field!("batch_sched_delay", site.scheduler.batch_delay, within(ANY)),
        flag!("bf_allow_magnetic_slot", backfill.plan_magnetic),
        flag!("bf_busy_nodes", backfill.prefer_busy_nodes),
        flag!("bf_continue", backfill.continues),
        key("bf_interval", Value(backfill_interval)),
        field!("bf_job_part_count_reserve", backfill.max_plans_per_partition, within(0..=100_000)),
        key("bf_licenses", Flag(plan_licences)),
        field!("bf_max_job_array_resv", backfill.max_plans_per_array, within(0..=1000)),
        field!("bf_max_job_assoc", backfill.max_per_association, within(ANY)),
        field!("bf_max_job_part", backfill.max_per_partition, within(ANY)),
        field!("bf_max_job_start", backfill.max_starts, within(0..=10_000)),
        field!("bf_max_job_test", backfill.max_tests, within(1..=1_000_000)),
        field!("bf_max_job_user", backfill.max_per_user, within(ANY)),
        field!("bf_max_job_user_part", backfill.max_per_user_and_partition, within(ANY)),
        field!("bf_max_time", backfill.max_time, some(within(1..=HOUR))),
        field!("bf_min_age_reserve", site.scheduler.min_age_to_reserve, within(0..=30 * DAY)),
        field!("bf_min_prio_reserve", site.scheduler.min_priority_to_reserve, within(0..=u32::MAX.into())),
        field!("bf_node_space_size", backfill.max_slices, some(within(2..=2_000_000))),
        flag!("bf_one_resv_per_job", backfill.one_plan_per_job),
        field!("bf_resolution", backfill.resolution, within(1..=HOUR)),
        flag!("bf_running_job_reserve", backfill.claim_running_jobs),
        key("bf_topopt_enable", Unmodelled("backfill that limits fragmentation")),
        field!("bf_window", backfill.window, window),
        field!("bf_window_linear", backfill.window_step, within(ANY)),
        field!("bf_yield_interval", backfill.yield_interval_us, within(1..=10 * MICROSECONDS)),
        field!("bf_yield_sleep", backfill.yield_sleep_us, within(1..=10 * MICROSECONDS)),
        field!("default_queue_depth", site.scheduler.queue_depth, within(ANY)),
        flag!("defer", site.scheduler.defer),
        key("defer_batch", Flag(defer_batch)),
        key("ignore_constraint_validation", Unmodelled("jobs that ask for unknown features")),
        flag!("ignore_prefer_validation", site.submission.ignore_unknown_preference),
        flag!("kill_invalid_depend", site.scheduler.kill_invalid_dependency),
        field!("max_array_tasks", site.submission.max_array_tasks, some(within(ANY))),
        field!("max_switch_wait", site.scheduler.max_switch_wait, within(ANY)),
        flag!("pack_serial_at_end", site.selection.pack_serial_at_end),
        field!("partition_job_depth", site.scheduler.partition_depth, within(ANY)),
        field!("preempt_reorder_count", site.preemption.reorder_count, within(0..=65_533)),
        flag!("preempt_strict_order", site.preemption.strict_order),
        flag!("preempt_youngest_first", site.preemption.youngest_first),
        flag!("reduce_completing_frag", site.scheduler.reduce_completing_frag),
        field!("requeue_delay", site.scheduler.requeue_delay, within(ANY)),
        field!("sched_interval", site.scheduler.interval, main_interval),
        field!("sched_max_job_start", site.scheduler.max_starts, within(ANY)),
        field!("sched_min_interval", site.scheduler.min_interval, whole_seconds),
        flag!("spec_cores_first", reserves_first_cores),
        flag!("time_min_as_soft_limit", site.scheduler.soft_time_min),
    ],
    inert: "allow_zero_lic bb_array_stage_cnt bf_hetjob_immediate bf_hetjob_prio bf_ignore_newly_avail_nodes \
            bf_topopt_iterations bf_yield_rpc_cnt bf_yield_rpc_count build_queue_timeout correspond_after_task_cnt \
            delay_boot disable_hetjob_steps disable_job_shrink disable_user_top enable_hetjob_steps \
            enable_job_state_cache enable_user_top extra_constraints Ignore_NUMA max_depend_depth max_rpc_cnt \
            max_rpc_count max_sched_time max_script_size max_submit_line_size no_backup_scheduling no_env_cache \
            nohold_on_prolog_fail permit_job_expansion requeue_on_resume_failure requeue_setup_env_fail \
            salloc_wait_nodes sbatch_wait_nodes step_retry_count step_retry_time whole_hetjob whole_pack",
    unknown: Unknown::Disregarded,
};

fn backfill_interval(cluster: &mut Cluster, text: &str) -> Result<(), Objection> {
    if text == "-1" {
        cluster.backfill_off = true;
    } else {
        cluster.backfill.interval = within(1..=3 * HOUR)(text)?;
    }
    Ok(())
}

fn plan_licences(cluster: &mut Cluster) {
    (cluster.backfill.plan_licences, cluster.backfill.claim_running_jobs) = (true, true);
}

fn defer_batch(cluster: &mut Cluster) {
    (cluster.site.scheduler.defer_batch, cluster.site.scheduler.defer) = (true, false);
}

fn window(text: &str) -> Result<Seconds, Objection> {
    Ok(within::<Seconds>(1..=30 * DAY / MINUTE)(text)? * MINUTE)
}

/// The controller ticks once a second, so that 0 acts as 1.
fn main_interval(text: &str) -> Result<Option<Seconds>, Objection> {
    let interval: Seconds = within(-1..=*ANY.end())(text)?;
    Ok((interval >= 0).then_some(interval.max(1)))
}

fn whole_seconds(text: &str) -> Result<Seconds, Objection> {
    Ok(within::<Seconds>(ANY)(text)? / MICROSECONDS)
}
