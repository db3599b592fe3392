//! `sweep`, `merge` and `tune`.

use std::fmt::Write;

use crate::support::{CLUSTER, Printed, Sandbox, assert_has};

const INPUTS: &str = "--conf slurm.conf --jobs jobs.csv";
const SWEEP: &str = "sweep --conf slurm.conf --jobs jobs.csv --vary DefMemPerCPU=500,1100,2000 --replicates 3";
const RESULTS: [&str; 4] = ["runs.jsonl", "sweep.csv", "summary.json", "report.html"];

/// Forty jobs, of which every fifth needs a whole node and so is refused above DefMemPerCPU=1000.
fn sandbox() -> Sandbox {
    let mut jobs = "submit,runtime,user,sbatch\n".to_owned();
    for job in 0..40 {
        writeln!(
            jobs,
            "{},{},u{},-c{} -t 20",
            job * 100,
            500 + job * 37 % 400,
            job % 3,
            if job % 5 == 0 { 4 } else { 1 }
        )
        .unwrap();
    }
    Sandbox::with(&[("slurm.conf", CLUSTER), ("jobs.csv", &jobs)])
}

fn assert_same_results(sandbox: &Sandbox, a: &str, b: &str) {
    for name in RESULTS {
        assert!(sandbox.read(&format!("{a}/{name}")) == sandbox.read(&format!("{b}/{name}")), "{name} differs");
    }
}

#[test]
fn sweep_csv_has_a_row_per_variant_with_the_numbers_of_its_run() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --out out")).exits(0);
    assert!(sandbox.read("out/sweep.csv").starts_with("DefMemPerCPU,jobs,jobs_low,jobs_high,"));
    let rows = sandbox.csv("out/sweep.csv");
    assert_eq!(rows.iter().map(|row| row["DefMemPerCPU"].as_str()).collect::<Vec<_>>(), ["500", "1100", "2000"]);
    let alone = sandbox.run(&format!("run {INPUTS} --set DefMemPerCPU=2000 --json")).json();
    let [low, value, high] =
        ["_low", "", "_high"].map(|end| rows[2][&format!("mean_wait_s{end}")].parse::<f64>().unwrap());
    assert_eq!(alone["mean_wait_s"], value);
    assert!(low <= value && value <= high && low < high);
}

#[test]
fn refusing_jobs_never_reads_as_a_win() {
    let sandbox = sandbox();
    let sweep = sandbox.run(&format!("{SWEEP} --json")).json();
    let refusing = &sweep["variants"][1];
    assert!(refusing["mean_wait_s"].as_f64() < sweep["baseline"]["mean_wait_s"].as_f64());
    assert_eq!(
        (&refusing["rejected"], &refusing["verdict"], &sweep["best"]),
        (&8.into(), &"loses_jobs".into(), &().into())
    );
    assert_has(&sandbox.run(SWEEP).exits(0), &["no win: loses 8 jobs", "size 2-8 CPUs"]);
}

#[test]
fn nor_does_it_where_the_baseline_refuses_them_too() {
    let sweep = sandbox().run(&format!("{SWEEP} --set DefMemPerCPU=2000 --json")).json();
    assert_eq!((&sweep["variants"][1]["verdict"], &sweep["best"]), (&"loses_jobs".into(), &0.into()));
}

#[test]
fn refused_jobs_that_only_move_to_another_partition_are_not_lost() {
    let sandbox = sandbox();
    sandbox.write("slurm.conf", format!("{CLUSTER}PartitionName=twin Nodes=n[1-2]\n"));
    let moved = "--set DefMemPerCPU=2000 --vary partition.main.Default=NO --vary partition.twin.Default=YES";
    let variant = &sandbox.run(&format!("sweep {INPUTS} {moved} --replicates 2 --json")).json()["variants"][0];
    assert_eq!((&variant["by_partition"]["twin"]["rejected"], &variant["verdict"]), (&8.into(), &"same".into()));
}

#[test]
fn a_change_without_effect_is_no_difference() {
    let sweep = sandbox().run(&format!("sweep {INPUTS} --vary policy=slurm --vary MaxJobCount=5000 --json")).json();
    assert_eq!(
        (&sweep["variants"][0]["verdict"], &sweep["variants"][0]["difference"]["noise"]),
        (&"same".into(), &true.into())
    );
}

#[test]
fn the_thread_count_changes_nothing() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --threads 1 --out one")).exits(0);
    sandbox.run(&format!("{SWEEP} --threads 5 --out five")).exits(0);
    assert_same_results(&sandbox, "one", "five");
}

#[test]
fn merged_shards_equal_the_whole_and_a_wrong_set_is_named() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --out whole")).exits(0);
    for shard in 1..=3 {
        sandbox.run(&format!("{SWEEP} --shard {shard}/3 --out s{shard}")).exits(0);
    }
    sandbox.run("merge s3 s1 s2 --out merged").exits(0);
    assert_same_results(&sandbox, "whole", "merged");
    sandbox.run(&format!("{SWEEP} --seed 7 --shard 2/3 --out other")).exits(0);
    let named =
        ["shard 2/3 is missing", "shard 1/3 is doubled", "other (shard 2/3) is from other inputs", "nowhere holds no"];
    sandbox.run("merge other s1 s1 s3 nowhere --out bad").is_refused(&named);
    assert!(!sandbox.path("bad").exists());
}

#[test]
fn a_sweep_resumes_after_a_kill_in_the_middle_of_a_line() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --out whole")).exits(0);
    let runs = sandbox.read("whole/runs.jsonl");
    let six_lines: usize = runs.split_inclusive('\n').take(6).map(str::len).sum();
    sandbox.write("killed/.queuecast/1.journal", &runs[..six_lines + 40]);
    let resumed = sandbox.run(&format!("{SWEEP} --out killed"));
    assert_has(&resumed.stderr, &["Resuming: 5 of 12 runs are done."]);
    assert_same_results(&sandbox, "whole", "killed");
    assert!(!sandbox.path("killed/.queuecast/1.journal").exists());
}

#[test]
fn runs_of_changed_inputs_are_not_reused() {
    let sandbox = sandbox();
    sandbox.run(&format!("{SWEEP} --out out")).exits(0);
    sandbox.write("slurm.conf", CLUSTER.replace("4000", "8000"));
    assert_has(&sandbox.run(&format!("{SWEEP} --out out")).stderr, &["inputs have changed"]);
    assert_eq!(sandbox.csv("out/sweep.csv")[2]["rejected"], "0");
}

#[cfg(unix)]
#[test]
fn the_sbatch_script_runs_the_shards_and_keeps_names_as_text() {
    let sandbox = sandbox();
    let out = "it's $(here)";
    sandbox.run(&format!("{SWEEP} --out whole")).exits(0);
    let script = sandbox.run(&format!("{SWEEP} --sbatch 2 --out \"{out}\"")).exits(0);
    assert_has(&script, &["#SBATCH --array=1-2\n"]);
    sandbox.write("sweep.sh", script);
    for (task, argument) in [("1", ""), ("2", ""), ("", "merge")] {
        let mut shell = std::process::Command::new("sh");
        shell.arg(sandbox.path("sweep.sh")).arg(argument).env("SLURM_ARRAY_TASK_ID", task);
        Printed::from(shell.output().unwrap()).exits(0);
    }
    assert_same_results(&sandbox, "whole", out);
}

#[test]
fn a_mistake_in_any_variant_stops_the_sweep_before_it_begins() {
    let sandbox = sandbox();
    sandbox.run(&format!("sweep {INPUTS} --vary DefMemPerCPU=1,lots --out out")).is_refused(&["DefMemPerCPU=lots"]);
    sandbox.run(&format!("{SWEEP} --vary workload.load=1,2 --vary defmempercpu=1")).is_refused(&["twice"]);
    sandbox
        .run(&format!("sweep {INPUTS} --vary policy=easy --replicates 4000000000"))
        .is_refused(&["limit of 200000 runs"]);
    sandbox.run(&format!("sweep {INPUTS}")).is_refused(&["--vary"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn tune_picks_no_value_that_refuses_jobs() {
    let sandbox = sandbox();
    sandbox.write("slurm.conf", CLUSTER.replace("DefMemPerCPU=1000", "DefMemPerCPU=2000"));
    let tune = format!("tune {INPUTS} --range DefMemPerCPU=800..1300:100 --replicates 2");
    let tuning = sandbox.run(&format!("{tune} --json --out out")).json();
    assert_eq!(tuning["winner"]["lines"], serde_json::json!(["DefMemPerCPU=1000"]));
    let rows = sandbox.csv("out/tune.csv");
    assert_eq!([2, 3].map(|row| rows[row]["standing"].as_str()), ["winner", "loses_jobs"]);
    let allowed = sandbox.run(&format!("{tune} --require 'rejected<=8' --json")).json();
    assert_eq!(allowed["winner"]["rejected"], 8);
}

#[test]
fn tune_finds_the_fewest_nodes_that_meet_a_condition() {
    let sandbox = sandbox();
    let (key, load) = ("nodes.n[1-2].Count", "--set workload.load=1.3");
    let tune = format!(
        "tune {INPUTS} {load} --range {key}=1..30 --price {key}=1000 --minimise cost --replicates 2 --trials 14"
    );
    let winner = &sandbox.run(&format!("{tune} --require 'p95_wait_s<10min' --json")).json()["winner"];
    let nodes: u32 = winner["settings"][key].as_str().unwrap().parse().unwrap();
    assert_eq!(winner["cost"], f64::from(nodes * 1000));
    let p95 = |nodes| {
        sandbox.run(&format!("run {INPUTS} {load} {key}={nodes} --json")).json()["p95_wait_s"].as_f64().unwrap()
    };
    assert!(p95(nodes) < 600.0 && p95(nodes - 1) >= 600.0);
    assert_has(&sandbox.run(&format!("{tune} --require 'makespan_s<1'")).exits(1), &["None of"]);
}
