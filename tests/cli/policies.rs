//! The textbook policies.

#[path = "../../scenarios/examples/least_used_first.rs"]
#[expect(dead_code, reason = "the example's main function")]
mod example;

use std::path::Path;

use scenarios::Scenario;
use slurm_formats::text;

use crate::support::{Sandbox, assert_has};

/// Four processors. Under EASY the last job passes the two before it, and delays one of them.
const TRACE: &str = "; MaxProcs: 4
1 0 -1 600 3 -1 -1 3 600 -1 1 1 1 -1 -1 -1 -1 -1
2 10 -1 600 2 -1 -1 2 600 -1 1 2 1 -1 -1 -1 -1 -1
3 20 -1 600 4 -1 -1 4 600 -1 1 1 1 -1 -1 -1 -1 -1
4 30 -1 1800 1 -1 -1 1 1800 -1 1 2 1 -1 -1 -1 -1 -1
";

fn starts(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    sandbox.run(&format!("run {arguments} --brief --out out")).exits(0);
    sandbox.csv("out/jobs.csv").into_iter().map(|mut row| row.remove("start").unwrap()).collect()
}

#[test]
fn a_trace_runs_on_a_pool_under_each_policy() {
    let sandbox = Sandbox::with(&[("trace.swf", TRACE)]);
    assert_eq!(starts(&sandbox, "--jobs trace.swf --policy fcfs"), ["0", "600", "1200", "1800"]);
    assert_eq!(starts(&sandbox, "--jobs trace.swf --policy easy"), ["0", "600", "1830", "30"]);
    assert_eq!(starts(&sandbox, "--jobs trace.swf --policy conservative"), ["0", "600", "1200", "1800"]);
    let largest_first = "--jobs trace.swf --policy fcfs --set policy.order=largest-area";
    assert_eq!(starts(&sandbox, largest_first), ["0", "1200", "600", "1200"]);
    sandbox.run("run --jobs trace.swf --policy easy --set policy.order=wfp4").is_refused(&["wfp4", "wfp3"]);
}

#[test]
fn the_size_of_a_pool_costs_nothing() {
    let sandbox =
        Sandbox::with(&[("vast.swf", "; MaxProcs: 4000000000\n1 0 0 3600 1 -1 -1 1 3600 -1 1 1 1 1 1 1 1 1")]);
    let summary = sandbox.run("run --jobs vast.swf --policy easy --json").json();
    assert_eq!(summary["idle_core_hours_by_cause"]["no_demand"], 3_999_999_999.0);
}

#[test]
fn one_sweep_compares_slurm_with_the_textbook() {
    let sandbox = Sandbox::with(&[("trace.swf", TRACE)]);
    let table = sandbox.run("sweep --jobs trace.swf --vary policy=slurm,fcfs,easy,conservative --out out").exits(0);
    assert_has(&table, &["slurm", "fcfs", "easy", "conservative"]);
    let waits: Vec<f64> = sandbox.csv("out/sweep.csv").iter().map(|row| row["mean_wait_s"].parse().unwrap()).collect();
    assert_eq!(waits[1..], [885.0, 600.0, 885.0]);
}

#[test]
fn the_multifactor_order_serves_first_the_user_who_has_used_less() {
    let conf = "PriorityWeightFairshare=10000\nNodeName=n1\nPartitionName=all Nodes=n1 Default=YES\n";
    let setup = "sacctmgr add account lab\nsacctmgr add user u1 account=lab\nsacctmgr add user u2 account=lab\n";
    let jobs = "submit,runtime,user,sbatch\n0,1000,u1,-t 20\n1,100,u1,-t 2\n2,100,u2,-t 2\n";
    let sandbox = Sandbox::with(&[("slurm.conf", conf), ("setup.txt", setup), ("jobs.csv", jobs)]);
    for policy in ["easy", "conservative"] {
        let inputs = format!("--conf slurm.conf --setup setup.txt --jobs jobs.csv --policy {policy}");
        assert_eq!(starts(&sandbox, &inputs), ["0", "1000", "1100"], "{policy}");
        let by_priority = format!("{inputs} --set policy.order=multifactor");
        assert_eq!(starts(&sandbox, &by_priority), ["0", "1100", "1000"], "{policy}");
    }
}

#[test]
fn the_example_compares_its_policy_with_slurm_and_easy() {
    let sandbox = Sandbox::with(&[("trace.swf", TRACE)]);
    let comparison = example::compare(Scenario::default().jobs(sandbox.path("trace.swf"))).unwrap();
    assert!(comparison.entries().all(|entry| entry.summary.totals.started == 4 && entry.band.is_some()));
    assert_eq!(comparison.variants[1].settings, [("policy".into(), "least-used".into())]);
    assert_eq!(comparison.variants[1].summary.totals.mean_wait_s, Some(600.0));
}

/// Compares every start with a public reference schedule, where those lie beside the checkout.
fn assert_matches_reference(trace: &str, policies: &[&str]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/inputs/classic");
    if !folder.exists() {
        return;
    }
    for policy in policies {
        let study =
            Scenario::default().jobs(folder.join(format!("{trace}.swf.gz"))).set("policy", policy).load().unwrap();
        let (case, mut reference) =
            (study.baseline().unwrap(), text::open(&folder.join(format!("{trace}.{policy}.csv.gz"))).unwrap());
        assert_eq!(reference.next_line().unwrap(), Some("job_id,start"));
        for record in case.schedule(&case.trace.workload, case.options(), &mut ()).unwrap().records {
            let row = format!("{},{}", case.trace.label(record.job), record.run().unwrap().start.0);
            assert_eq!(reference.next_line().unwrap(), Some(row.as_str()), "{trace} under {policy}");
        }
        assert_eq!(reference.next_line().unwrap(), None);
    }
}

#[test]
fn kth_matches_its_reference_schedules() {
    assert_matches_reference("kth-sp2", &["fcfs", "easy", "conservative"]);
}

#[test]
fn ctc_matches_its_reference_schedules() {
    assert_matches_reference("ctc-sp2", &["fcfs", "easy", "conservative"]);
}

#[test]
fn hpc2n_matches_its_reference_schedules() {
    assert_matches_reference("hpc2n", &["fcfs", "easy", "conservative"]);
}

#[test]
fn curie_matches_its_reference_schedule() {
    assert_matches_reference("cea-curie", &["easy"]);
}
