//! The verdict, the gaps and their causes in words.

use scenarios::Case;
use scenarios::validate::{Cause, Ceiling, Gap, Outage, Validation};
use sim_core::metrics::Unit;
use workloads::Format;

use super::moment;
use crate::words::{self, count, counted, duration, number, percent};

pub fn finding(validation: &Validation) -> String {
    let Validation { recorded, simulated, agreement, gaps, causes, .. } = validation;
    let Some(within_a_minute) = agreement.within_60_s else {
        return "The history shows no start to compare with.".to_owned();
    };
    let not_run = |cause: &Cause| if let Cause::NotRun { jobs, .. } = cause { *jobs } else { 0 };
    let partitions: Vec<&str> = gaps.iter().filter(|gap| gap.is_partition()).map(|gap| gap.name.as_str()).collect();
    let verdict = match causes.iter().map(not_run).sum() {
        0 if gaps.is_empty() => {
            "The replay reproduces the history: each partition's mean wait is within 15%, a minute or the noise band"
                .to_owned()
        }
        0 if partitions.is_empty() => "The replay's waits differ from the history's".to_owned(),
        0 => format!("The replay's waits differ from the history's in {}", partitions.join(", ")),
        jobs => {
            format!("The replay does not run {} that really ran, so its waits are not comparable", counted(jobs, "job"))
        }
    };
    let [recorded, simulated] =
        [recorded, simulated].map(|run| words::value(Unit::Seconds, run.summary.totals.mean_wait_s));
    format!(
        "{verdict}. The mean wait was {recorded} and is {simulated} simulated. {} of {} start within a minute of when they did.",
        percent(within_a_minute),
        counted(agreement.compared, "job"),
    )
}

pub fn gap(case: &Case, gap: &Gap) -> String {
    let Gap { group, name, jobs, recorded_s, simulated_s, band, worst_period_s } = gap;
    let [recorded, simulated, low, high] = [*recorded_s, *simulated_s, band.low, band.high].map(duration);
    let whose = if name.is_empty() { String::new() } else { format!(" of {group} {name}") };
    let period = worst_period_s
        .map(|(from, to)| format!(" The queues differ most from {} to {}.", moment(case, from), moment(case, to)));
    format!(
        "The {}{whose} waited {recorded} on average, and {simulated} in the replay ({low} to {high} shaken).{}",
        counted(*jobs, "job"),
        period.unwrap_or_default(),
    )
}

pub fn cause(case: &Case, cause: &Cause) -> String {
    match cause {
        Cause::NotRun { jobs, example, refused, reason } => format!(
            "The configuration or the accounts have changed: the replay {} {} that ran, such as {example} ({reason}). \
             `queuecast why {example}` explains it.",
            if *refused { "refuses" } else { "never starts" },
            counted(*jobs, "job"),
        ),
        Cause::UnknownNodes { nodes } => {
            format!(
                "Changed hardware: jobs ran on {nodes}, which the configuration lacks. Use the slurm.conf of that time."
            )
        }
        Cause::Outage(outage) => self::outage(case, outage),
        Cause::MissingLimit(ceiling) => missing_limit(ceiling),
        Cause::SlowController { median_wait_s } => format!(
            "A busy controller: jobs that the replay starts at once really took {} in the median. Try --set \
             backfill_tests_per_second=N, taking N from sdiag's backfill depth over its cycle time.",
            duration(*median_wait_s)
        ),
        Cause::ColdStart => {
            "A cold start: most of the missing wait is early on, behind jobs or past usage that the inputs lack. \
             Add sshare's output to --setup, or open later with --set workload.from=DATE."
                .to_owned()
        }
        Cause::ExtraWaiting { reason, hours } => format!(
            "A tighter cluster than the real one: the replay's jobs wait longest under {reason} ({} job-hours). A limit may \
             have been looser then, or there were more nodes.",
            number(*hours)
        ),
        Cause::Unrecorded if case.trace.format == Format::Swf => {
            "Something that SWF does not record held jobs back: partitions, limits, outages or another policy. \
             Describe the cluster with --conf and --setup."
                .to_owned()
        }
        Cause::Unrecorded => {
            "Something that sacct does not record held jobs back: reservations, drains, limits or other users' \
             jobs. Check that the export had -a, and give sacctmgr's dump and `scontrol show reservations` to --setup."
                .to_owned()
        }
    }
}

fn outage(case: &Case, Outage { nodes, from_s, to_s, .. }: &Outage) -> String {
    format!(
        "An unrecorded drain, outage or reservation: {nodes} ran no job from {} to {} although jobs waited, and the replay \
         uses them. To model it, put in a --setup file `@{from_s} scontrol update NodeName={nodes} State=DRAIN Reason=outage` \
         and `@{to_s} scontrol update NodeName={nodes} State=RESUME`.",
        moment(case, *from_s),
        moment(case, *to_s),
    )
}

fn missing_limit(Ceiling { group, name, resource, recorded, simulated, waiting_hours }: &Ceiling) -> String {
    let noun = match *resource {
        "jobs" => "job",
        "gres/gpu" => "GPU",
        "cpu" => "CPU",
        other => other,
    };
    let setting = match (*group == "user", *resource == "jobs") {
        (true, true) => format!("MaxJobs={recorded} or a QOS's MaxJobsPerUser"),
        (true, false) => format!("a QOS's MaxTRESPerUser={resource}={recorded}"),
        (false, true) => format!("GrpJobs={recorded}"),
        (false, false) => format!("GrpTRES={resource}={recorded}"),
    };
    format!(
        "A missing limit, such as {setting}: {group} {name} never had more than {} at once, with {} job-hours of waiting \
         near that level, and gets {} in the replay. Give sacctmgr's dump to --setup.",
        counted(*recorded as u64, noun),
        number(*waiting_hours),
        count(*simulated as u64),
    )
}
