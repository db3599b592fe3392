//! Who starts when, in small cases.

use sim_core::explain::IdleMeter;
use sim_core::metrics::{MetricOptions, Summary};
use sim_core::policy::{self, SettingError, Settings};
use sim_core::reason::Reason;
use sim_core::schedule::{Outcome, Pass, State};
use sim_core::site::InitialState;
use sim_core::workload::{AlreadyRunning, Array, Dependency, DependencyKind, Moment};
use sim_core::{DAY, HOUR, JobId, Limit, NodeId, PartitionId, SimTime, Site, Workload};

use crate::{jobs, one_cpu_nodes, run, settings, starts};

/// Checks the starts on a pool and on one-CPU nodes; -1 is never.
#[track_caller]
fn assert_starts(processors: u32, workload: &Workload, policy: &str, expected: &[i64]) {
    let expected: Vec<_> = expected.iter().map(|&start| (start >= 0).then_some(start)).collect();
    for site in [Site::pool(processors), one_cpu_nodes(processors)] {
        assert_eq!(starts(&run(&site, workload, &settings(policy))), expected, "pool: {:?}", site.pool_size());
    }
}

#[test]
fn easy_protects_only_the_head_and_conservative_everybody() {
    let workload = jobs(&[(0, 3, 100, 100), (1, 2, 100, 100), (2, 4, 100, 100), (3, 1, 300, 300)]);
    assert_starts(4, &workload, "fcfs", &[0, 100, 200, 300]);
    assert_starts(4, &workload, "easy", &[0, 100, 303, 3]);
    assert_starts(4, &workload, "backfill reservations=2", &[0, 100, 200, 300]);
    assert_starts(4, &workload, "conservative", &[0, 100, 200, 300]);
}

#[test]
fn the_head_waits_for_resources_and_a_job_that_passes_it_is_backfilled() {
    let workload = jobs(&[(0, 1, 100, 100), (10, 2, 50, 50), (20, 2, 50, 50), (30, 1, 20, 20)]);
    let schedule = run(&Site::pool(2), &workload, &settings("easy"));
    let passes: Vec<_> = schedule.records.iter().map(|record| record.run().unwrap().pass).collect();
    assert_eq!(passes, [Pass::Main, Pass::Main, Pass::Main, Pass::Backfill]);
    let changes: Vec<_> =
        schedule.reason_changes.iter().map(|change| (change.time.0, change.job.0, change.reason)).collect();
    assert_eq!(changes, [(10, 1, Reason::Resources), (20, 2, Reason::Priority), (100, 2, Reason::Resources)]);
    assert_eq!(schedule.pending_seconds, [(Reason::Priority, 80), (Reason::Resources, 140)]);
}

#[test]
fn an_idle_core_is_blamed_on_the_waiting_job_that_gets_furthest() {
    let mut workload = jobs(&[(0, 3, 4 * HOUR, 4 * HOUR), (HOUR, 4, HOUR, HOUR), (2 * HOUR, 1, DAY, DAY)]);
    workload.jobs[2].cancel = Some(SimTime(3 * HOUR));
    for site in [Site::pool(4), one_cpu_nodes(4)] {
        let mut meter = IdleMeter::new(&site, MetricOptions::default().bounds(&workload));
        policy::run(&site, &workload, &settings("easy"), Default::default(), &mut meter).unwrap();
        let mut summary = Summary::default();
        meter.finish(&site, SimTime(5 * HOUR), &mut summary);
        let hours = summary.totals.idle_core_hours_by_cause.unwrap();
        assert_eq!(["no_demand", "fragmentation", "planned"].map(|cause| hours[cause]), [1.0, 2.0, 1.0]);
    }
}

#[test]
fn exact_estimates_let_a_job_with_a_long_limit_backfill() {
    let workload = jobs(&[(0, 1, 100, 100), (1, 2, 10, 10), (2, 1, 50, 500)]);
    assert_starts(2, &workload, "easy", &[0, 100, 110]);
    assert_starts(2, &workload, "easy estimate=exact", &[0, 100, 2]);
}

#[test]
fn an_estimate_that_runs_out_becomes_the_limit() {
    // Two runs of 10 and 30 s make the estimate 20 s. From 120 the third job is planned until 1100, so the last passes.
    let workload = jobs(&[(0, 1, 10, 50), (0, 1, 30, 50), (100, 1, 200, 1000), (101, 2, 10, 10), (110, 1, 15, 15)]);
    assert_starts(2, &workload, "easy estimate=last-two", &[0, 0, 100, 300, 120]);
    assert_starts(2, &workload, "conservative estimate=last-two", &[0, 0, 100, 300, 120]);
}

#[test]
fn jobs_end_by_their_limit_their_exit_status_or_a_cancellation() {
    let mut workload =
        jobs(&[(0, 1, 90, 60), (0, 1, 10, 60), (0, 1, 50, 60), (0, 1, 10, 60), (0, 9, 10, 60), (0, 1, 0, 60)]);
    workload.jobs[1].exit_status = 1;
    workload.jobs[2].cancel = Some(SimTime(80));
    workload.jobs[3].cancel = Some(SimTime(5));
    for site in [Site::pool(1), one_cpu_nodes(1)] {
        let schedule = run(&site, &workload, &settings("conservative"));
        let ends: Vec<_> = schedule.records.iter().map(|record| (record.state, record.end.map(|end| end.0))).collect();
        let (timeout, cancelled) = ((State::Timeout, Some(60)), [80, 5].map(|end| (State::Cancelled, Some(end))));
        let (failed, instant) = ((State::Failed, Some(70)), (State::Completed, Some(80)));
        assert_eq!(ends[..4], [timeout, failed, cancelled[0], cancelled[1]]);
        assert!(matches!(ends[4].0, State::Rejected | State::Pending));
        assert_eq!(ends[5], instant);
    }
}

#[test]
fn dependencies_begin_times_and_holds_keep_jobs_out_of_the_queue() {
    let mut workload = jobs(&[(0, 1, 100, 100); 9]);
    let on = |kind, job| vec![Dependency::On { kind, job: JobId(job), task: None }];
    workload.options[1].dependencies.conditions = on(DependencyKind::AfterOk, 0);
    workload.options[2].dependencies.conditions = on(DependencyKind::AfterNotOk, 0);
    workload.options[3].dependencies.conditions = on(DependencyKind::After(30), 1);
    workload.options[4].begin = Some(Moment::AfterSubmit(45));
    workload.options[5].hold = true;
    workload.options[6].dependencies.conditions = on(DependencyKind::AfterOk, 99);
    workload.options[4].name = Some("same".into());
    workload.options[7].name = Some("same".into());
    workload.options[7].dependencies.conditions = vec![Dependency::Singleton];
    workload.options[8].dependencies.conditions =
        [on(DependencyKind::AfterAny, 5), on(DependencyKind::AfterAny, 1)].concat();
    workload.options[8].dependencies.any = true;
    assert_starts(9, &workload, "fcfs", &[0, 100, -1, 130, 45, -1, -1, 145, 200]);
    let records = run(&Site::pool(9), &workload, &settings("fcfs")).records;
    assert_eq!(records[2].outcome, Outcome::NeverStarted(Reason::DependencyNeverSatisfied));
    assert_eq!(records[5].outcome, Outcome::NeverStarted(Reason::HeldByUser));
    assert_eq!(records[6].state, State::Rejected);
}

#[test]
fn arrays_keep_their_throttle_and_release_corresponding_tasks() {
    let mut workload = jobs(&[(0, 1, 10, 60), (0, 1, 10, 60)]);
    workload.options[0].array = Some(Array { tasks: vec![1, 2, 3], throttle: Some(2), runtimes: vec![30] });
    workload.options[1].array = Some(Array { tasks: vec![1, 2, 3], throttle: None, runtimes: Vec::new() });
    let corresponding = Dependency::On { kind: DependencyKind::AfterCorresponding, job: JobId(0), task: None };
    workload.options[1].dependencies.conditions = vec![corresponding];
    assert_starts(6, &workload, "easy", &[0, 0, 10, 30, 10, 20]);
}

#[test]
fn a_warm_start_puts_running_jobs_back_on_their_nodes() {
    let mut workload = jobs(&[(10, 2, 50, 60), (20, 1, 100, 120)]);
    workload.opens = SimTime(100);
    workload.already_running = vec![AlreadyRunning { job: JobId(1), start: SimTime(40), nodes: vec!["n2".into()] }];
    assert_starts(2, &workload, "easy", &[140, 40]);
    let schedule = run(&one_cpu_nodes(2), &workload, &settings("easy"));
    assert_eq!(schedule.records[1].run().unwrap().pass, Pass::Earlier);
    assert_eq!(schedule.placements.get(0).shares[0].node, NodeId(1));
}

#[test]
fn a_job_that_can_never_start_blocks_nobody() {
    let mut site = one_cpu_nodes(2);
    site.nodes[1].state = InitialState::Down;
    site.partitions[0].max_time = Limit::of_minutes(10);
    let schedule = run(&site, &jobs(&[(0, 2, 10, 60), (0, 1, 10, 6000), (5, 1, 10, 60)]), &settings("fcfs"));
    assert_eq!(starts(&schedule), [None, None, Some(5)]);
    assert_eq!(schedule.records[1].outcome, Outcome::NeverStarted(Reason::PartitionTimeLimit));
}

#[test]
fn a_refused_job_counts_in_the_partition_that_it_asked_for() {
    let mut workload = jobs(&[(0, 1, 10, 60)]);
    workload.options[0].client_error = Some("refused".into());
    let record = run(&one_cpu_nodes(1), &workload, &settings("easy")).records[0];
    assert_eq!((record.state, record.partition), (State::Rejected, Some(PartitionId(0))));
}

#[test]
fn what_a_run_leaves_out_is_named() {
    let (mut site, mut workload) = (one_cpu_nodes(1), jobs(&[(0, 1, 10, 60)]));
    assert!(policy::assumptions(&Site::pool(1), &workload, &settings("easy")).is_empty());
    site.accounting.enforce.limits = true;
    workload.options[0].licences = vec![("matlab".into(), 1)];
    let text = policy::assumptions(&site, &workload, &settings("fcfs reservations=3")).join("\n");
    for part in ["QOS and association limits", "--licenses", "policy.reservations"] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!text.contains("preemption"), "{text}");
}

#[test]
fn settings_take_any_case_and_refuse_what_they_do_not_know() {
    let mut chosen = settings("Backfill order=Smallest_Area reservations=4");
    assert_eq!(chosen.name(), "backfill");
    assert!(matches!(chosen.set("policy.order", "sideways"), Err(SettingError::OneOf(_))));
    assert!(matches!(chosen.set("policy.estimate_error", "NaN"), Err(SettingError::Expected(_))));
    assert_eq!(chosen.set("policy.depth", "1"), Err(SettingError::UnknownKey));
    Settings::KEYS.into_iter().for_each(|key| chosen.set(key, "unset").unwrap());
    assert_eq!(chosen, Settings::default());
}
