//! `run`, its files and its gates.

use std::process::Stdio;

use crate::support::{CLUSTER, JOBS, Printed, Sandbox, assert_has};

const RUN: &str = "run --conf slurm.conf --jobs jobs.csv";

fn sandbox() -> Sandbox {
    Sandbox::with(&[("slurm.conf", CLUSTER), ("jobs.csv", JOBS)])
}

fn gate(expectations: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox
        .write("gate.toml", format!("[cluster]\nconf = 'slurm.conf'\n[workload]\njobs = 'jobs.csv'\n{expectations}"));
    sandbox
}

#[test]
fn jobs_csv_begins_with_the_columns_of_a_recording() {
    let sandbox = sandbox();
    sandbox.run(&format!("{RUN} --policy fcfs --out out")).exits(0);
    let jobs = sandbox.read("out/jobs.csv");
    let rows: Vec<_> = jobs.lines().collect();
    assert!(
        rows[0]
            .starts_with("job,state,start,end,scheduler,partition,nodes,cpus,mem_mb,gpus,layout,message,submit,wait,")
    );
    assert!(
        rows[1].starts_with("1,COMPLETED,0,1000,Main,main,n[1-2],6,6000,0,n1 0-3 4000; n2 0-1 2000,,0,0,ada,"),
        "{}",
        rows[1]
    );
    assert!(rows[4].starts_with("4,REJECTED,,,,,,,,,,"), "{}", rows[4]);
}

#[test]
fn the_summary_on_disk_is_what_json_prints() {
    let sandbox = sandbox();
    let printed = sandbox.run(&format!("{RUN} --json --out out")).exits(0);
    assert_eq!(printed, sandbox.read("out/summary.json"));
    let summary: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(["format", "jobs", "started", "rejected"].map(|key| summary[key].as_u64().unwrap()), [1, 4, 3, 1]);
    assert_eq!(sandbox.csv("out/reasons.csv").iter().rfind(|row| row["job"] == "2").unwrap()["reason"], "Resources");
}

#[test]
fn refused_jobs_come_before_the_waits() {
    assert!(sandbox().run(RUN).exits(0).starts_with("3 of 4 jobs started (1 refused) and waited"));
}

#[test]
fn nothing_is_written_without_out() {
    let sandbox = sandbox();
    sandbox.run(RUN).exits(0);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn two_runs_give_the_same_bytes() {
    let sandbox = sandbox();
    sandbox.run(&format!("{RUN} --out a")).exits(0);
    sandbox.run(&format!("{RUN} --plain --out b")).exits(0);
    for name in ["jobs.csv", "reasons.csv", "summary.json", "report.html"] {
        assert_eq!(sandbox.read(&format!("a/{name}")), sandbox.read(&format!("b/{name}")), "{name}");
    }
}

#[test]
fn out_overwrites_neither_an_input_nor_a_strangers_file() {
    let sandbox = sandbox();
    sandbox.run(&format!("{RUN} --out .")).is_refused(&["jobs.csv", "this input"]);
    assert_eq!(sandbox.read("jobs.csv"), JOBS);
    sandbox.write("out/report.html", "mine");
    sandbox.run(&format!("{RUN} --out out")).is_refused(&["report.html", "another folder"]);
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_keeps_the_earlier_result() {
    let sandbox = sandbox();
    sandbox.run(&format!("{RUN} --out out")).exits(0);
    let before = sandbox.read("out/jobs.csv");
    // The limit lets the small files through and stops the report, as a disk that fills would.
    let script = format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" {RUN} --policy fcfs --out out");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_queuecast")]).current_dir(sandbox.path(""));
    Printed::from(shell.output().unwrap()).is_refused(&["cannot write", "earlier results are as they were"]);
    assert_eq!(sandbox.read("out/jobs.csv"), before);
    sandbox.run(&format!("{RUN} --policy fcfs --out out")).exits(0);
    assert_ne!(sandbox.read("out/jobs.csv"), before);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = sandbox();
    for arguments in [RUN, "completions bash", "schema", "generate --count 10000"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let printed = Printed::from(sandbox.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap());
        assert_eq!((printed.code, printed.stderr.as_str()), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn a_name_cannot_become_a_formula() {
    let sandbox = sandbox();
    sandbox.write("jobs.csv", "submit,runtime,user,sbatch\n0,10,=1+1,-n1\n");
    sandbox.run(&format!("{RUN} --out out")).exits(0);
    let row = &sandbox.csv("out/jobs.csv")[0];
    assert_eq!(row["user"], "'=1+1");
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let sandbox = sandbox();
    for (setting, meant) in
        [("polcy=easy", "policy"), ("policy=esay", "easy"), ("metrics.warmup=1h", "metrics.warm_up")]
    {
        sandbox.run(&format!("{RUN} --set {setting}")).is_refused(&[meant]);
    }
}

#[test]
fn a_bad_setting_in_a_scenario_is_shown_at_its_line() {
    gate("[set]\npolicy = 'easy'\nDefMemPerCPU = 'lots'").run("run gate.toml").is_refused(&["gate.toml:7:", "lots"]);
    gate("[[expect]]\nmetric = 'jobs'\npartition = 'mian'\nabove = 0")
        .run("run gate.toml")
        .is_refused(&["gate.toml:5:", "main"]);
}

#[test]
fn warm_up_leaves_out_the_first_jobs() {
    assert_eq!(sandbox().run(&format!("{RUN} --set metrics.warm_up=15s --json")).json()["jobs"], 2);
}

#[test]
fn a_failed_expectation_exits_1_and_gives_the_value() {
    let sandbox = gate(
        "[[expect]]\nmetric = 'max_wait_s'\npartition = 'main'\nbelow = '5min'\n[[expect]]\nmetric = 'started'\nat_least = 3",
    );
    let text = sandbox.run("run gate.toml --policy fcfs --brief").exits(1);
    assert_has(&text, &["FAILED  partition.main.max_wait_s below 300 s  1,480 s", "1 of 2 expectations failed."]);
    assert_has(&sandbox.run("run gate.toml --markdown").exits(1), &["**1 of 2 expectations failed.**", "| FAILED |"]);
}

#[test]
fn a_gate_says_what_moved_since_the_baseline() {
    let sandbox = gate("[[expect]]\nmetric = 'mean_wait_s'\nbaseline = 'before'\nmay_rise = '10%'");
    sandbox.run(&format!("{RUN} --policy easy --out before")).exits(0);
    sandbox.run("run gate.toml --policy easy").exits(0);
    assert_has(&sandbox.run("run gate.toml --policy fcfs").exits(1), &["823 s, was 330 s (+149.5%)"]);
    sandbox.run("run gate.toml --out before").is_refused(&["summary.json", "this input"]);
}

#[test]
fn shorter_waits_from_refusing_jobs_fail_a_gate() {
    let sandbox = gate("[[expect]]\nmetric = 'mean_wait_s'\nbaseline = 'before'\nmay_rise = 0");
    sandbox.run(&format!("{RUN} --out before")).exits(0);
    assert_has(&sandbox.run("run gate.toml --set DefMemPerCPU=2000").exits(1), &["more than the baseline"]);
}

#[test]
fn single_requests_are_gated_without_a_workload() {
    let expectations = "[[expect]]\nrequest = '-c2'\nmem_mb = 2000\n[[expect]]\nrequest = '-c9'\nruns = false";
    let sandbox = Sandbox::with(&[
        ("slurm.conf", CLUSTER),
        ("gate.toml", &format!("[cluster]\nconf = 'slurm.conf'\n{expectations}")),
    ]);
    assert_has(&sandbox.run("run gate.toml").exits(0), &["All 2 expectations hold."]);
    assert_has(&sandbox.run("run gate.toml --set DefMemPerCPU=500").exits(1), &["mem_mb 1000, not 2000"]);
}

#[test]
fn an_exported_result_has_the_simulated_waits() {
    let swf = sandbox().run("export --conf slurm.conf --jobs jobs.csv --policy fcfs --simulated").exits(0);
    let waits = swf.lines().filter(|line| !line.starts_with(';')).map(|line| line.split_whitespace().nth(2).unwrap());
    assert_eq!(waits.take(3).collect::<Vec<_>>(), ["0", "990", "1480"]);
}

#[test]
fn completions_know_the_options() {
    assert_has(&sandbox().run("completions zsh").exits(0), &["--slurm-version", "--replicates"]);
}
