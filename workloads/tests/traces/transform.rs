use sim_core::workload::Dependency;
use sim_core::{JobId, SimTime};
use workloads::{Trace, Transforms, shake};

use super::sacct::export;
use super::{jobs, read};

const JOBS: &str = "submit,runtime,user,sbatch,cancel\n\
    100,60,ada,-p a -t 11,\n200,60,bob,-p b -n8,260\n500,60,ada,-p a -d afterok:1:2,\n";

fn changed(trace: &Trace, settings: &[(&str, &str)]) -> Result<Trace, String> {
    let mut transforms = Transforms::default();
    let set = settings.iter().try_for_each(|(key, value)| transforms.set(key, value));
    set.and_then(|()| Ok(transforms.apply(trace)?.into_owned())).map_err(|error| error.to_string())
}

#[test]
fn load_divides_the_gaps_and_keeps_each_users_patience() {
    let jobs = changed(&read(JOBS), &[("load", "2")]).unwrap().workload.jobs;
    assert_eq!(jobs.iter().map(|job| job.submit.0).collect::<Vec<_>>(), [100, 150, 300]);
    assert_eq!(jobs[1].cancel, Some(SimTime(210)));
}

#[test]
fn accuracy_moves_limits_towards_run_times() {
    let first = |accuracy| jobs(&changed(&read(JOBS), &[("limit_accuracy", accuracy)]).unwrap()).swap_remove(0);
    assert_eq!(["0", "0.5", "1"].map(first), ["1 100 60 -p a -t 11", "1 100 60 -p a -t 6", "1 100 60 -p a -t 1"]);
}

#[test]
fn a_filter_keeps_labels_and_renumbers_dependencies() {
    let trace = changed(&read(JOBS), &[("filter", "user=ada,bob runtime>=60"), ("from", "150")]).unwrap();
    assert_eq!(jobs(&trace), ["2 200 60 -p b -n 8", "3 500 60 -p a -d afterok:1"]);
    assert_eq!(jobs(&changed(&read(JOBS), &[("filter", "partition!=a cpus>4")]).unwrap()), ["2 200 60 -p b -n 8"]);
}

#[test]
fn a_window_carries_in_running_and_waiting_tasks() {
    let rows = [
        "1_1 0 0 0 5 COMPLETED",
        "1_2 0 0 5 20 COMPLETED",
        "1_3 0 0 20 22 COMPLETED",
        "2 15 15 22 23 COMPLETED",
        "3 40 40 40 41 COMPLETED",
    ];
    let trace = changed(&read(&export(&rows)), &[("from", "2024-03-01T00:10"), ("to", "1800")]).unwrap();
    let runtimes = trace
        .workload
        .jobs
        .iter()
        .map(|job| trace.workload.options[job.options].array.clone().map(|it| (it.tasks, it.runtimes)));
    assert_eq!(runtimes.collect::<Vec<_>>(), [Some((vec![2], vec![900])), Some((vec![3], vec![120])), None]);
    assert_eq!(
        trace.workload.already_running.iter().map(|it| (it.job, it.start.0)).collect::<Vec<_>>(),
        [(JobId(0), 300)]
    );
    let history = trace.history().unwrap();
    assert_eq!(
        history.records.iter().map(|run| (run.job.0, run.task)).collect::<Vec<_>>(),
        [(0, Some(2)), (1, Some(3)), (2, None)]
    );
}

#[test]
fn settings_that_leave_nothing_or_overflow_are_refused() {
    for (key, value, expected) in [
        ("from", "9999", "submissions from 2024-01-01T00:01:40"),
        ("filter", "user=eve", "no job meets"),
        ("filter", "usr=ada", "did you mean `user`"),
        ("load", "0", "outside 0.001 to 1000"),
        ("laod", "1", "did you mean `load`"),
    ] {
        let error = changed(&read(JOBS), &[(key, value)]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn shaking_is_seeded_small_and_keeps_what_must_come_first() {
    let rows: String = (0..200).map(|row| format!("{},5,u{},-d afterany:{}\n", row * 7, row % 5, row / 2)).collect();
    let workload = read(&format!("submit,runtime,user,sbatch\n{rows}")).workload;
    assert_eq!(shake(&workload, 1, 1), shake(&workload, 1, 1));
    assert_ne!(shake(&workload, 1, 1), shake(&workload, 1, 2));
    for replicate in 1..20 {
        let jobs = shake(&workload, 1, replicate).jobs;
        for (index, (job, original)) in jobs.iter().zip(&workload.jobs).enumerate().skip(5) {
            assert!((job.submit - original.submit).abs() <= 60 && job.submit >= jobs[index - 5].submit);
            let Dependency::On { job: needed, .. } = workload.options[job.options].dependencies.conditions[0] else {
                panic!()
            };
            assert!(job.submit >= jobs[needed].submit);
        }
    }
}
