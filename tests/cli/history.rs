//! `validate`, `generate`, and replays of recorded histories.

use serde_json::Value;

use crate::support::{Sandbox, assert_has};

const CONF: &str = "DefMemPerCPU=1000\nSelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n\
    NodeName=n[1-4] CPUs=2 RealMemory=4000\nPartitionName=p Nodes=n[1-4] Default=YES\n";
const VALIDATE: &str = "validate --conf slurm.conf --jobs sacct.txt --timezone UTC --replicates 3";

/// Twelve jobs of an hour and a whole node each, all submitted at once, that ran on so many nodes at a time.
fn cluster(at_once: usize, user: impl Fn(usize) -> usize, node: impl Fn(usize) -> usize) -> Sandbox {
    let rows = (0..12).map(|job| {
        let [start, end] = [0, 1].map(|hours| format!("2024-03-01T{:02}:00:01", job / at_once + hours));
        let (user, node) = (user(job), node(job));
        format!("{}|u{user}|p|2024-03-01T00:00:00|{start}|{end}|02:00:00|cpu=2,mem=2000M,node=1|n{node}\n", 101 + job)
    });
    let header = "JobID|User|Partition|Submit|Start|End|Timelimit|ReqTRES|NodeList\n".to_owned();
    Sandbox::with(&[("slurm.conf", CONF), ("sacct.txt", &rows.fold(header, |text, row| text + &row))])
}

fn faithful() -> Sandbox {
    cluster(4, |job| job, |job| job % 4 + 1)
}

fn causes(sandbox: &Sandbox) -> Value {
    sandbox.run(&format!("{VALIDATE} --json")).json()["causes"].take()
}

#[test]
fn a_faithful_history_is_reproduced() {
    let sandbox = faithful();
    let result = sandbox.run(&format!("{VALIDATE} --json --out out")).json();
    assert_eq!((&result["recorded"]["mean_wait_s"], &result["starts"]["within_60_s"]), (&3601.0.into(), &1.0.into()));
    assert_eq!((&result["gaps"], &result["causes"]), (&Value::Array(vec![]), &Value::Array(vec![])));
    let keys = |side: &str| result[side].as_object().unwrap().keys().collect::<Vec<_>>();
    assert_eq!(keys("recorded"), keys("simulated"));
    assert_eq!(sandbox.csv("out/jobs.csv")[0]["job"], "101");
    assert_eq!(sandbox.csv("out/starts.csv")[4]["recorded_start"], "3601");
    assert_has(&sandbox.read("out/report.html"), &["reproduces the history", "noise band"]);
}

#[test]
fn a_recording_is_reproduced_without_its_command_lines() {
    let case = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/policy/policy-003");
    let text = |name: &str| std::fs::read_to_string(case.join(name)).unwrap();
    let sandbox = Sandbox::with(&[("sacct.txt", &text("slurm-26.05/sacct.txt").replacen("SubmitLine", "Comment", 1))]);
    ["slurm.conf", "gres.conf", "topology.conf", "setup.txt"].iter().for_each(|name| sandbox.write(name, text(name)));
    let result = sandbox.run(&format!("{VALIDATE} --setup setup.txt --json")).json();
    assert_eq!(result["starts"]["within_60_s"], 1.0);
    assert_has(&result.to_string(), &["fitted to the recorded starts"]);
}

#[test]
fn an_unrecorded_drain_is_named_and_the_suggested_commands_close_the_gap() {
    let sandbox = cluster(2, |job| job, |job| job % 2 + 1);
    let cause = causes(&sandbox)[0].take();
    assert_eq!((&cause["cause"], &cause["nodes"]), (&"outage".into(), &"n[3-4]".into()));
    let commands: Vec<&str> = cause["text"].as_str().unwrap().split('`').skip(1).step_by(2).collect();
    sandbox.write("drain.txt", commands.join("\n"));
    assert_has(&sandbox.run(&format!("{VALIDATE} --setup drain.txt")).exits(0), &["reproduces the history"]);
}

#[test]
fn an_idle_node_beside_a_small_part_of_the_missing_wait_is_no_outage() {
    let row = |id: u32, [submit, start, end]: [&str; 3], node: u32| {
        let times = [submit, start, end].map(|time| format!("2024-03-01T{time}:00")).join("|");
        format!("{id}|u{id}|p|{times}|09:00:00|cpu=2,mem=2000M,node=1|n{node}\n")
    };
    let mut text = "JobID|User|Partition|Submit|Start|End|Timelimit|ReqTRES|NodeList\n".to_owned();
    text.extend((1..=3).map(|node| row(node, ["00:00", "00:00", "03:00"], node)));
    text += &row(4, ["00:00", "01:00", "03:00"], 4);
    for hour in 4..20 {
        let times = [0, 25, 26].map(|minute| format!("{hour:02}:{minute:02}"));
        text.extend((1..=4).map(|node| row(4 * hour + node, times.each_ref().map(String::as_str), node)));
    }
    let causes = causes(&Sandbox::with(&[("slurm.conf", CONF), ("sacct.txt", &text)]));
    assert_eq!(causes[0]["cause"], "slow_controller", "{causes}");
}

#[test]
fn a_missing_limit_is_named() {
    let sandbox = cluster(2, |_| 7, |job| job % 4 + 1);
    assert_has(&sandbox.run(VALIDATE).exits(0), &["Largest gaps", "partition p", "MaxJobs=2", "user u7"]);
}

#[test]
fn jobs_that_the_configuration_refuses_come_first() {
    let sandbox = faithful();
    sandbox.write("slurm.conf", CONF.replace("PartitionName=p", "PartitionName=renamed"));
    assert_has(&sandbox.run(VALIDATE).exits(0), &["does not run 12 jobs", "Invalid partition name"]);
}

#[test]
fn a_changed_default_acts_on_a_history() {
    let run = "run --conf slurm.conf --jobs sacct.txt --set DefMemPerCPU=1500 --out out";
    let sandbox = faithful();
    sandbox.run(run).exits(0);
    assert_eq!(sandbox.csv("out/jobs.csv")[0]["mem_mb"], "3000");
}

#[test]
fn a_window_opens_with_the_running_jobs_on_their_nodes() {
    let sandbox = cluster(4, |job| job, |job| 4 - job % 4);
    sandbox.write(
        "sacct.txt",
        sandbox.read("sacct.txt")
            + "113|u1|p|2024-03-01T05:00:00|2024-03-01T05:00:00|2024-03-01T05:01:00|02:00:00|cpu=1|n1\n",
    );
    sandbox
        .run("run --conf slurm.conf --jobs sacct.txt --timezone UTC --set workload.from=2024-03-01T01:30 --out out")
        .exits(0);
    let jobs = sandbox.csv("out/jobs.csv");
    assert_eq!(["job", "start", "nodes"].map(|column| &jobs[0][column]), ["105", "3601", "n4"]);
    assert_eq!((jobs.len(), &*jobs[4]["start"]), (9, "7201"));
}

#[test]
fn a_trace_without_partitions_is_judged_as_a_whole() {
    let verdict = |wait: u32| {
        let swf = format!("; MaxProcs: 4\n1 0 {wait} 60 1 -1 -1 1 60 -1 1 1 1 -1 -1 -1 -1 -1\n");
        Sandbox::with(&[("log.swf", &swf)]).run("validate --jobs log.swf --policy easy").exits(0)
    };
    assert_has(&verdict(0), &["reproduces the history"]);
    assert_has(&verdict(7200), &["waits differ from the history's.", "waited 2 h on average", "SWF does not record"]);
}

#[test]
fn validate_needs_recorded_starts() {
    let sandbox = Sandbox::with(&[("slurm.conf", CONF), ("sacct.txt", "submit,runtime,user,sbatch\n0,1,a,\n")]);
    sandbox.run(VALIDATE).is_refused(&["no recorded start times", "sacct -a"]);
}

#[test]
fn generated_jobs_run_on_their_cluster() {
    let sandbox = Sandbox::with(&[("slurm.conf", CONF)]);
    let command = "generate --conf slurm.conf --count 40 --load 0.5 --arrays 0 --seed 3";
    let text = sandbox.run(command).exits(0);
    assert_eq!(sandbox.run(&format!("{command} --out made --json")).json()["jobs"], 40);
    assert_eq!(sandbox.read("made/jobs.csv"), text);
    assert_eq!(sandbox.run("run --conf slurm.conf --jobs made/jobs.csv --json").json()["started"], 40);
    sandbox.run("generate --load 0.9").is_refused(&["needs a cluster"]);
}
