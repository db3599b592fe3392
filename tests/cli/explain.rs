//! `try`, `why`, `check` and idle hours by cause.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use crate::support::{Printed, Sandbox, assert_has, read_csv};

fn recordings(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings").join(path)
}

/// Runs a command on a recorded case's own files.
fn on_case(case: &str, command: &str, rest: &str) -> Printed {
    let folder = recordings(case);
    let jobs = if command.starts_with("why") || command.starts_with("run") { "--jobs jobs.csv" } else { "" };
    let setup = if folder.join("setup.txt").exists() { "--setup setup.txt" } else { "" };
    let mut command = Sandbox::with(&[]).command(&format!("{command} --conf slurm.conf {jobs} {setup} {rest}"));
    command.current_dir(folder).output().unwrap().into()
}

fn json(printed: Printed, code: i32) -> Value {
    serde_json::from_str(&printed.exits(code)).unwrap()
}

/// Each command with what it printed.
fn transcript(case: &str, commands: &[(&str, &str)]) -> String {
    let entry = |&(command, rest): &(&str, &str)| {
        let Printed { code, stdout, stderr } = on_case(case, command, rest);
        format!("$ queuecast {}\n{stdout}{stderr}[exit {}]\n", format!("{command} {rest}").trim(), code.unwrap())
    };
    commands.iter().map(entry).collect::<Vec<_>>().join("\n")
}

macro_rules! explained {
    ($($test:ident: $case:literal => $commands:expr;)*) => {$(
        #[test]
        fn $test() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false, snapshot_path => "explanations" }, {
                insta::assert_snapshot!(stringify!($test), transcript($case, &$commands));
            });
        }
    )*};
}

explained! {
    ticket_14975: "tickets/14975-default-memory-counted-twice" => [("try", "-- -N1 -G4")];
    ticket_10262: "tickets/10262-memory-per-cpu-with-threads" =>
        [("try", "--slurm-version 20.02.6 --compare 26.05 -- -N1 -n1 -c24 --mem-per-cpu=4000 --threads-per-core=1")];
    ticket_8527: "tickets/8527-defmempergpu-blocks-sharing" =>
        [("try", "--slurm-version 19.05.5 -- --gres=gpu:1"), ("why 3", "--slurm-version 19.05.5")];
    ticket_3803: "tickets/3803-default-memory-adds-nodes" => [
        ("try", "--slurm-version 16.05.8 -- -N6 -n272 --exclusive -w b001,b002,p035,p036,k003,k015 -x admin[01-03]"),
        ("try", "-- -n272 --exclusive -w b001,b002,p035,p036,k003,k015 -x admin[01-03]"),
        ("try", "-- -n272 -w b001,b002,p035,p036,k003,k015 -x admin[01-03]"),
    ];
    ticket_18251: "tickets/18251-tasks-per-node-and-minnodes" =>
        [("try", "--slurm-version 23.02.6 -- --ntasks=4 --ntasks-per-node=2")];
    afterok_on_a_failed_job: "reports/afterok-on-already-failed-job" => [("why 2", ""), ("why 6", ""), ("why 7", "")];
    cpu_heavy_job_strands_gpus: "reports/cpu-heavy-job-strands-gpus" => [("why 14", ""), ("why 14", "--at 900")];
    deadline: "reports/deadline-cancelled-on-estimate" => [("why 5", "")];
    exclusive_counts_against_gpu_limit: "reports/exclusive-counts-against-gpu-limit" => [("why 2", "")];
    gpu_socket_caps_cores: "reports/gpu-socket-caps-cores" => [("why 2", ""), ("why 6", "")];
    pending_node_count: "reports/gpus-per-task-pending-node-count" => [("why 2", ""), ("why 5", "")];
    higher_tier_reason: "reports/higher-tier-reason-on-healthy-nodes" => [("why 1", ""), ("why 4", "")];
    one_cpu_takes_two: "reports/hyperthread-one-cpu-takes-two" => [("try", "-- -n1 -c1")];
    maintenance: "reports/maintenance-blocks-unlimited-job" => [("why 1", "")];
    memory_not_consumable: "reports/memory-not-consumable-overcommits" => [("why 2", ""), ("check", "")];
    memspeclimit: "reports/memspeclimit-breaks-default-memory" => [("try", "-- -p small"), ("why 9", "")];
    partition_associations: "reports/multi-partition-with-partition-associations" => [("why 4", "")];
    no_default_memory: "reports/no-default-memory-one-job-per-node" => [("why 4", ""), ("check", "")];
    no_preemption_for_licence: "reports/no-preemption-for-licence" => [("why 5", "")];
    prefer_overrides_constraint: "reports/prefer-overrides-constraint" => [("why 1", "")];
    qos_cpu_minutes: "reports/qos-cpu-minutes-deny-or-pend" => [("why 3", ""), ("why 5", "")];
    limits_not_enforced: "reports/qos-limits-set-but-not-enforced" => [("check", "")];
    job_spans_fabrics: "reports/topology-job-spans-fabrics" => [("why 3", ""), ("why 8", "")];
}

#[test]
fn breaking_points_follow_the_size_of_the_nodes() {
    let cases = [
        (
            "14975-default-memory-counted-twice",
            "--set nodes.gpu50.RealMemory=96000 -- -N1 -G4",
            "DefMemPerCPU=750 or lower",
        ),
        (
            "10262-memory-per-cpu-with-threads",
            "--slurm-version 20.02.6 --set nodes.r[1-2].RealMemory=120000 -- -N1 -n1 -c24 --mem-per-cpu=4000 --threads-per-core=1",
            "--mem-per-cpu=2500 in place of",
        ),
        (
            "3803-default-memory-adds-nodes",
            "--set nodes.k003.RealMemory=64000 -- --exclusive -w k003",
            "DefMemPerCPU=250 or lower",
        ),
    ];
    for (case, arguments, fix) in cases {
        assert_has(&on_case(&format!("tickets/{case}"), "try", arguments).exits(1), &[fix]);
    }
}

#[test]
fn recorded_requests_that_never_start_have_a_cause_and_a_fix() {
    let mut requests = Vec::new();
    for case in std::fs::read_dir(recordings("requests")).unwrap().map(|entry| entry.unwrap().path()) {
        let jobs = read_csv(&case.join("jobs.csv"));
        let stopped = read_csv(&case.join("slurm-26.05/jobs.csv")).into_iter().filter(|row| row["start"].is_empty());
        let options = stopped.map(|row| jobs[row["job"].parse::<usize>().unwrap() - 1]["sbatch"].clone());
        requests.extend(options.map(|options| (case.display().to_string(), options)));
    }
    assert!(requests.len() > 300);
    // A spread of them keeps a debug build quick.
    requests.sort();
    requests.par_iter().step_by(6).for_each(|(case, options)| {
        let explanation = &json(on_case(case, "try --json", &format!("-- {options}")), 1)["explanation"];
        assert!(explanation["cause"][0].is_string() && explanation["fixes"][0].is_object(), "{case}: {options}");
    });
}

const CONF: &str = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\nDefMemPerCPU=1000\n\
    EnforcePartLimits=ALL\nNodeName=g[1-2] Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:2\n\
    PartitionName=gpu Nodes=g[1-2] Default=YES MaxTime=600\n";
const GRES: &str = "Name=gpu File=/dev/nvidia0 Cores=0-3\nName=gpu File=/dev/nvidia1 Cores=4-7\n";

/// Two nodes with two GPUs each, and jobs as `submit,runtime,user,sbatch`.
fn small_cluster(jobs: &[&str]) -> Sandbox {
    let jobs = format!("submit,runtime,user,sbatch\n{}\n", jobs.join("\n"));
    Sandbox::with(&[("slurm.conf", CONF), ("gres.conf", GRES), ("jobs.csv", &jobs)])
}

#[test]
fn options_override_a_script() {
    let sandbox = small_cluster(&[]);
    sandbox.write("job.sh", "#!/bin/sh\n#SBATCH -n1 -c2\n#SBATCH --mem=3G\nhostname\n");
    let row = sandbox.run("try --json --conf slurm.conf -- -c4 job.sh").json();
    assert_eq!((&row["cpus"], &row["mem_mb"]), (&4.into(), &3072.into()));
    assert_eq!(row["explanation"]["jobs_per_node"], 2);
    sandbox.run("try --conf slurm.conf -- missing.sh").is_refused(&["missing.sh"]);
}

#[test]
fn a_sound_configuration_is_left_in_peace() {
    assert_eq!(small_cluster(&[]).run("check --conf slurm.conf").exits(0), "No traps on Slurm 26.05.\n");
}

#[test]
fn each_fault_is_found_and_its_fix_clears_it() {
    let faults = [
        ("DefMemPerCPU=2001", "refused", 1),
        ("DefMemPerCPU=unset", "no_memory_default", 1),
        ("DefCpuPerGPU=5", "refused", 1),
        ("partition.gpu.MaxTime=3-0", "short_backfill_window", 0),
        ("PriorityType=priority/basic PriorityWeightJobSize=100", "idle_priority_weights", 0),
        ("SelectTypeParameters=CR_Core", "memory_not_counted", 0),
    ];
    let sandbox = small_cluster(&[]);
    for (settings, kind, code) in faults {
        let check = format!("check --json --conf slurm.conf --set {settings}");
        let finding = &json(sandbox.run(&check), code)["findings"][0];
        assert_eq!(finding["kind"], kind, "{settings}");
        let cured = sandbox.run(&format!("{check} {}", finding["fix"]["set"][0].as_str().unwrap())).json();
        assert!(cured["findings"].as_array().unwrap().iter().all(|finding| finding["kind"] != kind), "{settings}");
    }
}

#[test]
fn check_finds_that_four_gpu_jobs_are_refused_whatever_their_memory() {
    let text = on_case("defmempergpu/126000", "check", "").exits(1);
    assert_has(
        &text,
        &["4-GPU jobs are refused, even those that give their own --mem", "DefMemPerGPU=125000 or lower"],
    );
}

fn hours(summary: &Value, key: &str) -> Vec<(String, f64)> {
    summary[key].as_object().unwrap().iter().map(|(cause, hours)| (cause.clone(), hours.as_f64().unwrap())).collect()
}

#[test]
fn too_much_memory_per_gpu_is_named_for_idle_gpus_and_for_the_longest_wait() {
    let summary = on_case("defmempergpu/250000", "run --json", "").json();
    let largest = hours(&summary, "idle_gpu_hours_by_cause").into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
    assert_eq!(largest.unwrap().0, "memory");
    let text = on_case("defmempergpu/250000", "why 377", "").exits(0);
    assert_has(&text, &["idle GPUs but too little memory", "DefMemPerGPU=250000", "As the admin: DefMemPerGPU=125000"]);
}

#[test]
fn an_idle_gpu_takes_the_cause_of_the_job_that_gets_furthest() {
    // Job 1 fills g1 and job 2 takes one GPU of g2, each for an hour.
    let limited = "--setup limit.txt --set AccountingStorageEnforce=limits AccountingStorageTRES=gres/gpu";
    let (wide, long) = ("10,60,u1,-N2 --gres=gpu:2 -t 5", "20,60,u1,--gres=gpu:1 -t 300");
    let cases: [(&str, &[&str], &str, &str); 8] = [
        ("-n1", &["10,60,u1,-N1 -n8"], "", "no_demand"),
        ("-n1", &["10,60,u1,--gres=gpu:1"], limited, "limit"),
        ("-n8 --mem=16000", &["10,60,u1,--gres=gpu:1"], "", "memory"),
        ("-n8", &["10,60,u1,--gres=gpu:1"], "", "cores"),
        ("-n4 --ntasks-per-socket=2", &["10,60,u1,-n1 -c3 --gres=gpu:1 --gres-flags=enforce-binding"], "", "binding"),
        ("-n1", &[wide], "", "fragmentation"),
        ("-n1", &[wide, long], "", "planned"),
        ("-n1", &[wide, long], "--set SchedulerParameters=bf_max_job_test=1", "not_examined"),
    ];
    for (second, waiting, settings, cause) in cases {
        let second = format!("0,3600,u1,-N1 -w g2 --gres=gpu:1 -t 61 {second}");
        let sandbox = small_cluster(&[&["0,3600,u1,-N1 -w g1 -n8 --gres=gpu:2 -t 61", &second], waiting].concat());
        sandbox.write("limit.txt", "sacctmgr -i add account lab\nsacctmgr -i add user u1 account=lab MaxJobs=2\n");
        let summary = sandbox.run(&format!("run --json --conf slurm.conf --jobs jobs.csv {settings}")).json();
        let idle = summary["idle_gpu_hours_by_cause"][cause].as_f64().unwrap();
        assert!((0.95..1.1).contains(&idle), "{cause}: {}", summary["idle_gpu_hours_by_cause"]);
    }
}

#[test]
fn idle_and_busy_hours_add_up_and_do_not_depend_on_shortcuts() {
    let cases = [
        "packing/packing-003",
        "passes/passes-005",
        "policy/policy-004",
        "policy/policy-011",
        "features/drain-and-failure",
    ];
    cases.par_iter().for_each(|case| {
        let fast = on_case(case, "run --json", "").json();
        assert_eq!(fast["by_partition"], on_case(case, "run --json --plain", "").json()["by_partition"], "{case}");
    });
    for arguments in ["", "--policy easy", "--policy conservative", "--set metrics.warm_up=2h metrics.cool_down=1h"] {
        let summary = on_case("defmempergpu/170000", "run --json", arguments).json();
        let span = summary["makespan_s"].as_f64().unwrap() / 3600.0;
        for (key, used, capacity) in [("gpu", "gpu_utilisation", 32.0), ("core", "utilisation", 512.0)] {
            let idle: f64 = hours(&summary, &format!("idle_{key}_hours_by_cause")).iter().map(|(_, hours)| hours).sum();
            assert!(
                (idle / (capacity * span) + summary[used].as_f64().unwrap() - 1.0).abs() < 1e-9,
                "{key} {arguments}"
            );
        }
    }
}

#[test]
fn why_names_the_job_that_idle_nodes_were_kept_for() {
    let sandbox = small_cluster(&["0,3600,u1,-N1 -n8 -t 61", "10,60,u2,-N2 -n16 -t 5", "20,60,u3,-n1 -t 300"]);
    let why = |arguments: &str| sandbox.run(&format!("why {arguments} --conf slurm.conf --jobs jobs.csv"));
    assert_has(&why("3").exits(0), &["It fitted on g2, but that was kept for job 2", "in place of -t 300"]);
    assert_has(&why("3 --policy easy").exits(0), &["kept for job 2"]);
    assert_eq!(
        why("3 --at 1000 --json").json()["at"]["nodes"][1]["verdict"],
        "has room; kept for job 2 from second 3663"
    );
    why("3 --at 5").is_refused(&["not waiting at second 5"]);
    why("9").is_refused(&["there is no job"]);
}
