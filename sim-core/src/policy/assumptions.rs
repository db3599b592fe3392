//! What a textbook run leaves out of its inputs.

use super::{Algorithm, Estimate, Order, Settings};
use crate::site::{Command, OverSubscribe, Partition};
use crate::workload::{Exclusive, JobOptions, Resources};
use crate::{Limit, Site, Workload};

/// What [`run`](super::run) leaves out of these inputs, a sentence each.
pub fn assumptions(site: &Site, workload: &Workload, settings: &Settings) -> Vec<String> {
    let pool = site.pool_size().is_some();
    let mut sentences = Vec::new();
    let mut note = |opening: &str, candidates: &[(bool, &str)]| {
        let present: Vec<&str> = candidates.iter().filter(|(present, _)| *present).map(|(_, words)| *words).collect();
        if !present.is_empty() {
            sentences.push(format!("The {} policy {opening}: {}.", settings.name(), present.join("; ")));
        }
    };
    if pool {
        note("runs on a plain pool, which counts processors and ignores", &beyond_a_pool(workload, settings));
    } else {
        note("leaves out these settings of the cluster", &site_features(site, settings));
    }
    note("leaves out these options of jobs", &job_features(workload));
    note("has no use for", &unused_settings(settings));
    sentences
}

fn site_features(site: &Site, settings: &Settings) -> Vec<(bool, &'static str)> {
    let partitions = |test: &dyn Fn(&Partition) -> bool| site.partitions.iter().any(test);
    let reserves = |command: &Command| matches!(command, Command::Reserve(_) | Command::Unreserve(_));
    let commands = || site.commands.iter().map(|(_, command)| command);
    let (scheduler, no_time) = (&site.scheduler, Limit::of_seconds(0));
    let over_time = |partition: &Partition| partition.over_time_limit.unwrap_or(scheduler.over_time_limit) > no_time;
    vec![
        (true, "Slurm's timers, queue depths and MaxJobCount"),
        (settings.order != Order::Multifactor, "job priority, for which it has policy.order"),
        (
            partitions(&|partition| partition.tier != site.partitions[0].tier),
            "partition tiers, so that all jobs share one queue",
        ),
        (site.accounting.enforce.limits, "QOS and association limits"),
        (site.preemption.by.is_some() || site.preemption.gang, "preemption and gang scheduling"),
        (commands().any(reserves), "advance reservations"),
        (commands().any(|command| !reserves(command)), "later scontrol and sacctmgr commands, such as drains"),
        (site.failures.is_some(), "node failures"),
        (site.power.enabled, "power saving"),
        (scheduler.prolog_time + scheduler.epilog_time > 0, "the time of prologs and epilogs"),
        (partitions(&over_time), "OverTimeLimit"),
        (!scheduler.requeue_exits.is_empty() || !scheduler.requeue_hold_exits.is_empty(), "RequeueExit"),
        (scheduler.kill_invalid_dependency, "kill_invalid_depend"),
        (partitions(&|partition| partition.exclusive_user), "ExclusiveUser"),
        (partitions(&|partition| partition.needs_reservation), "ReqResv"),
        (
            partitions(&|partition| {
                matches!(partition.oversubscribe, OverSubscribe::Yes(2..) | OverSubscribe::Force(2..))
            }),
            "the sharing of cores under OverSubscribe",
        ),
    ]
}

fn any_job(workload: &Workload, test: impl Fn(&JobOptions) -> bool) -> bool {
    workload.options.iter().any(test)
}

fn job_features(workload: &Workload) -> Vec<(bool, &'static str)> {
    vec![
        (any_job(workload, |job| !job.licences.is_empty()), "--licenses"),
        (any_job(workload, |job| !job.reservations.is_empty()), "--reservation"),
        (any_job(workload, |job| job.deadline.is_some()), "--deadline"),
        (any_job(workload, |job| job.time_min.is_some()), "--time-min"),
        (any_job(workload, |job| job.immediate.is_some()), "--immediate"),
        (any_job(workload, |job| job.kill_on_invalid_dependency == Some(true)), "--kill-on-invalid-dep"),
        (any_job(workload, |job| job.resources.switches.is_some()), "--switches"),
        (any_job(workload, |job| job.resources.exclusive == Some(Exclusive::User)), "--exclusive=user"),
    ]
}

fn beyond_a_pool(workload: &Workload, settings: &Settings) -> Vec<(bool, &'static str)> {
    let asks = |test: fn(&Resources) -> bool| any_job(workload, |job| test(&job.resources));
    vec![
        (asks(|job| job.memory_per_node.or(job.memory_per_cpu).or(job.memory_per_gpu).is_some()), "memory"),
        (asks(|job| job.generic_resources().any(|(list, _)| !list.is_empty())), "GPUs and other GRES"),
        (
            asks(|job| job.exclusive.is_some() || job.constraint.is_some() || !job.required_nodes.is_empty()),
            "the choice of nodes",
        ),
        (settings.order == Order::Multifactor, "multifactor priority, so that jobs go in order of arrival"),
    ]
}

fn unused_settings(settings: &Settings) -> [(bool, &'static str); 2] {
    let default = Settings::default();
    [
        (settings.algorithm != Algorithm::Easy && settings.reservations != default.reservations, "policy.reservations"),
        (
            settings.estimate != Estimate::Noisy && settings.estimate_error != default.estimate_error,
            "policy.estimate_error without policy.estimate=noisy",
        ),
    ]
}
