//! The built-in study and the scenarios in `scenarios/examples`.

use serde_json::Value;

use crate::support::{Sandbox, assert_has, in_checkout};

fn example(command: &str, name: &str, options: &str) -> Value {
    Sandbox::with(&[])
        .run(&format!("{command} {} {options} --json", in_checkout(&format!("scenarios/examples/{name}.toml"))))
        .json()
}

fn verdicts(sweep: &Value) -> Vec<&str> {
    sweep["variants"].as_array().unwrap().iter().map(|variant| variant["verdict"].as_str().unwrap()).collect()
}

#[test]
fn with_no_arguments_run_shows_the_defmempergpu_study() {
    let text = Sandbox::with(&[]).run("run --set workload.to=20000").exits(0);
    assert_has(&text, &["DefMemPerGPU=125000 runs", "Jobs per hour", "Pending hours", "no win"]);
}

#[test]
fn defmempergpu_is_best_at_a_quarter_of_a_node() {
    let tuning = example("tune", "defmempergpu", "--replicates 1 --set workload.to=20000");
    assert_eq!(tuning["winner"]["settings"]["partition.gpu.DefMemPerGPU"], "125000");
}

#[test]
fn retuning_is_cheaper_than_buying() {
    assert_eq!(
        example("tune", "buy-or-retune", "--replicates 1 --set workload.to=50000")["winner"]["name"],
        "halve DefMemPerGPU"
    );
}

#[test]
fn going_without_backfill_is_worse() {
    assert_eq!(verdicts(&example("sweep", "backfill", "--replicates 2 --brief --set workload.to=9000"))[4], "worse");
}

#[test]
fn fair_share_helps_teaching_at_the_expense_of_physics() {
    let sweep = example("sweep", "fair-share", "--replicates 2 --set workload.to=12000");
    assert_eq!(verdicts(&sweep)[2], "better");
    let groups = sweep["variants"][2]["groups"].as_array().unwrap();
    assert!(
        groups.iter().find(|group| group["name"] == "physics").unwrap()["mean_wait_s"]["change"].as_f64() > Some(0.0)
    );
}

#[test]
fn an_upgrade_keeps_what_is_expected() {
    let sweep = example("sweep", "upgrade", "--replicates 1 --brief --set workload.to=9000");
    assert_eq!(sweep["variants"][0]["expectations"][1]["passed"], true);
}

#[test]
fn the_gate_is_green_until_a_setting_changes() {
    assert_eq!(example("run", "ci-gate", "")["expectations"].as_array().unwrap().len(), 5);
    let gate = in_checkout("scenarios/examples/ci-gate.toml");
    assert_has(
        &Sandbox::with(&[]).run(&format!("run {gate} --set DefMemPerCPU=1000")).exits(1),
        &["mem_mb 4000, not 8000"],
    );
}

#[test]
fn the_schema_in_the_docs_is_current() {
    let printed = Sandbox::with(&[]).run("schema").exits(0);
    assert!(
        printed == include_str!("../../docs/scenario.schema.json"),
        "run: queuecast schema > docs/scenario.schema.json"
    );
}
