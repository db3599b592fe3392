//! Each metric against a value worked out by hand, or second by second.

use sim_core::metrics::{Grid, Grouping, METRICS, MetricOptions, Power, Series, Span, Summary, WaitDistribution};
use sim_core::schedule::{Outcome, Record, Run, State};
use sim_core::{Schedule, SimTime, Site, UserId, Workload};

use crate::random::{PROCESSORS, full_cluster, pool_jobs};
use crate::{jobs, run, settings};

/// On two processors: 100-200 on one, 200-300 on both, 300-305 on one, and a job that is refused.
fn small_run() -> (Site, Workload, Schedule) {
    let mut workload = jobs(&[(100, 1, 100, 100), (150, 2, 100, 100), (160, 1, 5, 5), (170, 30, 5, 5)]);
    workload.users.push("u2".into());
    workload.jobs[2].user = UserId(1);
    let schedule = run(&Site::pool(2), &workload, &settings("fcfs"));
    (Site::pool(2), workload, schedule)
}

#[track_caller]
fn assert_values(summary: &Summary, group: Option<(Grouping, &str)>, expected: &[(&str, f64)]) {
    for &(name, expected) in expected {
        let value = summary.value(name, group).unwrap_or_else(|| panic!("{name} has no value"));
        assert!((value - expected).abs() < 1e-9, "{name} is {value}, not {expected}");
    }
}

#[test]
fn totals_follow_their_formulas() {
    let (site, workload, schedule) = small_run();
    let power = Some(Power { node_idle: 100.0, node_busy: 300.0, ..Power::default() });
    let summary = Summary::of(&site, &workload, &schedule, &MetricOptions { power, ..MetricOptions::default() });
    let expected = [
        ("jobs", 4.0),
        ("started", 3.0),
        ("rejected", 1.0),
        ("mean_wait_s", 190.0 / 3.0),
        ("median_wait_s", 50.0),
        ("p95_wait_s", 131.0),
        ("max_wait_s", 140.0),
        ("mean_turnaround_s", 395.0 / 3.0),
        ("mean_bounded_slowdown", (1.0 + 1.5 + 14.5) / 3.0),
        ("makespan_s", 205.0),
        ("jobs_per_hour", 3.0 * 3600.0 / 205.0),
        ("utilisation", 305.0 / 410.0),
        ("loss_of_capacity", 50.0 / 410.0),
        ("user_fairness", 15.75 * 15.75 / (2.0 * (1.25 * 1.25 + 14.5 * 14.5))),
        ("energy_kwh", (100.0 * 410.0 + 200.0 * 305.0) / 3.6e6),
    ];
    assert_values(&summary, None, &expected);
    assert_values(&summary, Some((Grouping::User, "u2")), &[("jobs", 1.0), ("mean_wait_s", 140.0)]);
    assert_values(&summary, Some((Grouping::Size, "9-64 CPUs")), &[("rejected", 1.0)]);
    assert_eq!(summary.value("mean_wait_s", Some((Grouping::Size, "9-64 CPUs"))), None);
}

#[test]
fn warm_up_and_cool_down_leave_out_jobs_and_time() {
    let (site, workload, schedule) = small_run();
    let options = MetricOptions { warm_up: 40, cool_down: Some(10), ..MetricOptions::default() };
    let expected =
        [("jobs", 2.0), ("mean_wait_s", 95.0), ("makespan_s", 20.0), ("utilisation", 0.5), ("loss_of_capacity", 0.25)];
    assert_values(&Summary::of(&site, &workload, &schedule, &options), None, &expected);
}

#[test]
fn a_requeued_job_counts_once_and_its_lost_run_is_reported() {
    let workload = jobs(&[(0, 2, 3600, 3600)]);
    let mut schedule = run(&Site::pool(2), &workload, &settings("fcfs"));
    let (record, whole) = (schedule.records[0], *schedule.records[0].run().unwrap());
    let cut = Outcome::Ran(Run { start: SimTime(100), preempted: true, ..whole });
    schedule.records = vec![
        Record { state: State::Requeued, end: Some(SimTime(1900)), outcome: cut, ..record },
        Record { end: Some(SimTime(7200)), outcome: Outcome::Ran(Run { start: SimTime(3600), ..whole }), ..record },
    ];
    let expected = [
        ("jobs", 1.0),
        ("preempted", 1.0),
        ("mean_wait_s", 100.0),
        ("mean_bounded_slowdown", 2.0),
        ("cpu_hours", 3.0),
        ("cpu_hours_lost_to_preemption", 1.0),
        ("cpu_hours_lost_to_failures", 0.0),
        ("loss_of_capacity", 0.25),
    ];
    assert_values(&Summary::of(&Site::pool(2), &workload, &schedule, &MetricOptions::default()), None, &expected);
}

#[test]
fn a_run_without_jobs_has_no_number_that_is_not_one() {
    let summary = Summary::of(&Site::pool(2), &Workload::default(), &Schedule::default(), &MetricOptions::default());
    assert!(METRICS.iter().all(|metric| metric.of(&summary.totals).is_none_or(|value| value == 0.0)));
}

#[test]
fn groups_add_up_to_the_totals_and_brief_changes_no_total() {
    for seed in 0..5 {
        let (site, workload) = full_cluster(seed, 80);
        let schedule = run(&site, &workload, &settings("easy"));
        let [full, brief] = [false, true]
            .map(|brief| Summary::of(&site, &workload, &schedule, &MetricOptions { brief, ..Default::default() }));
        assert_eq!((&brief.totals, brief.by_user.len()), (&full.totals, 0));
        assert_eq!(full.totals.jobs, full.totals.started + full.totals.rejected + full.totals.never_started);
        for grouping in [Grouping::Partition, Grouping::User, Grouping::Size] {
            let sum = |name| {
                full.groups(grouping).iter().filter_map(|(group, _)| full.value(name, Some((grouping, group)))).sum()
            };
            assert_values(&full, None, &["jobs", "cancelled", "cpu_hours", "gpu_hours"].map(|name| (name, sum(name))));
        }
    }
}

#[test]
fn series_and_loss_of_capacity_equal_a_count_of_each_second() {
    for seed in 0..6 {
        let (site, workload) = (Site::pool(PROCESSORS), pool_jobs(seed, 40));
        let schedule = run(&site, &workload, &settings("easy"));
        let at = |second: i64| {
            schedule.records.iter().fold((0.0, 0.0), |(used, waiting), record| {
                let (run, time) = (record.run().unwrap(), SimTime(second));
                let runs = (run.start..record.end.unwrap()).contains(&time);
                let waits = (workload.jobs[record.job].submit..run.start).contains(&time);
                (used + f64::from(run.cpus * u32::from(runs)) / f64::from(PROCESSORS), waiting + f64::from(waits))
            })
        };
        let whole = Span::of_run(&workload, &schedule);
        let mean = |span: Span, of: &dyn Fn((f64, f64)) -> f64| {
            (span.start.0..span.end.0).map(|second| of(at(second))).sum::<f64>() / span.seconds() as f64
        };
        let lost = mean(whole, &|(used, waiting)| if waiting > 0.0 { 1.0 - used } else { 0.0 });
        assert_values(
            &Summary::of(&site, &workload, &schedule, &MetricOptions::default()),
            None,
            &[("loss_of_capacity", lost)],
        );
        let series = Series::of(&site, &workload, &schedule, Grid::covering(whole, 17), None);
        for step in 0..series.grid.steps {
            let span = series.grid.step(step);
            assert!((series.cpu_use[step] - mean(span, &|(used, _)| used)).abs() < 1e-9);
            assert!((series.waiting[step] - mean(span, &|(_, waiting)| waiting)).abs() < 1e-9);
        }
    }
}

#[test]
fn waits_fall_into_half_open_bins() {
    let waits = WaitDistribution::of([3600, 0, 60, 59, 10_000_000]);
    assert_eq!(waits.counts, [2, 1, 0, 0, 1, 0, 0, 0, 1]);
    assert_eq!([0, 50, 100].map(|percent| waits.percentiles[percent]), [0.0, 60.0, 1e7]);
}
