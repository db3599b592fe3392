//! Configurations, and what is said about bad ones.

use crate::support::{CLUSTER, JOBS, Sandbox, assert_has, in_checkout};

const RUN: &str = "run --conf slurm.conf --jobs jobs.csv --json";

fn with_lines(more: &str) -> Sandbox {
    Sandbox::with(&[("slurm.conf", &format!("{more}\n{CLUSTER}")), ("jobs.csv", JOBS)])
}

#[test]
fn an_unmodelled_setting_stops_the_run_until_it_is_ignored() {
    let sandbox = with_lines("JobSubmitPlugins=ours");
    sandbox.run(RUN).is_refused(&["slurm.conf:1", "ours", "--ignore JobSubmitPlugins"]);
    let summary = sandbox.run(&format!("{RUN} --ignore JobSubmitPlugins")).json();
    assert_has(&summary["assumptions"].to_string(), &["without", "JobSubmitPlugins"]);
}

#[test]
fn a_filter_that_opens_a_file_stops_the_run_until_it_is_ignored() {
    let sandbox = with_lines("JobSubmitPlugins=lua");
    sandbox.write("job_submit.lua", "function slurm_job_submit()\n  io.open('groups.txt')\nend");
    sandbox.run(RUN).is_refused(&["job_submit.lua:2", "io.open", "--ignore JobSubmitPlugins.lua"]);
    assert_eq!(sandbox.run(&format!("{RUN} --ignore JobSubmitPlugins.lua")).json()["started"], 3);
}

#[test]
fn a_pattern_that_backtracks_for_ever_stops_the_run() {
    let sandbox = with_lines("JobSubmitPlugins=lua");
    let endless = "('a'):rep(60):find(('a*'):rep(30) .. 'b')";
    sandbox
        .write("job_submit.lua", format!("function slurm_job_submit()\n  pcall(function() return {endless} end)\nend"));
    sandbox.run(RUN).is_refused(&["job_submit.lua:2", "string.find does not end", "--ignore JobSubmitPlugins.lua"]);
}

#[test]
fn a_limit_applies_to_a_cluster_whose_accounts_were_not_given() {
    let sandbox = with_lines("AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=limits");
    assert_eq!(sandbox.run(RUN).json()["started"], 3);
    assert_eq!(sandbox.run(&format!("{RUN} --set qos.normal.MaxTRESPerUser=node=1")).json()["started"], 1);
}

#[test]
fn saved_output_gives_the_schedule_of_the_real_files() {
    let sandbox = Sandbox::with(&[]);
    let schedule = |conf: &str, setup: &str, out: &str| {
        let [conf, setup, jobs] =
            [conf, setup, "jobs.csv"].map(|name| in_checkout(&format!("tests/recordings/policy/policy-001/{name}")));
        sandbox.run(&format!("run --brief --conf {conf} --setup {setup} --jobs {jobs} --out {out}")).exits(0);
        sandbox.csv(&format!("{out}/jobs.csv")).into_iter().map(|job| job["start"].clone()).collect::<Vec<_>>()
    };
    let saved = schedule("slurm-26.05/scontrol-config.txt", "slurm-26.05/sacctmgr-dump.cfg", "saved");
    assert_eq!(saved, schedule("slurm.conf", "setup.txt", "real"));
}

#[test]
fn a_gpu_type_has_its_weight_in_any_letter_case() {
    let conf = "SelectType=select/cons_tres\nGresTypes=gpu\nPriorityType=priority/multifactor
        AccountingStorageTRES=gres/gpu:a100\nPriorityWeightTRES=gres/gpu:a100=1000
        NodeName=g1 CPUs=8 Gres=gpu:A100:2\nPartitionName=gpu Nodes=g1 Default=YES";
    let jobs = "submit,runtime,user,sbatch\n0,100,ada,--gres=gpu:A100:2\n10,100,ada,--gres=gpu:A100:1\n20,100,ada,--gres=gpu:A100:2";
    let sandbox = Sandbox::with(&[("slurm.conf", conf), ("jobs.csv", jobs)]);
    sandbox.run(&format!("{RUN} --out out")).exits(0);
    let starts: Vec<_> = sandbox.csv("out/jobs.csv").into_iter().map(|job| job["start"].clone()).collect();
    assert_eq!(starts, ["3", "203", "103"]);
}
