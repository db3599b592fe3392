use sim_core::SimTime;
use workloads::{Readings, Trace};

use super::sacct::export;
use super::{CONF, jobs, read, site};

/// One job with this `Partition|Timelimit|ReqTRES|AllocTRES|SubmitLine`, whose step peaked at 50,000 MB.
fn recovered(record: &str) -> Trace {
    let times = "2024-03-01T00:00:00|2024-03-01T00:00:00|2024-03-01T00:01:00";
    let mut trace = read(&format!(
        "JobID|Submit|Start|End|MaxRSS|Partition|Timelimit|ReqTRES|AllocTRES|SubmitLine\n1|{times}||{record}\n1.0|{times}|50000M|||||\n"
    ));
    trace.recover_requests(&site(CONF));
    trace
}

#[test]
fn requests_are_recovered_from_their_records() {
    for (record, expected) in [
        ("cpu|45:00|cpu=1,mem=2000M,node=1|cpu=2,mem=4000M,node=1|", "-p cpu -N 1"),
        (
            "cpu|45:00|cpu=4,mem=8000M,node=1|cpu=4,mem=8000M,node=1|sbatch -c4 --mem-per-cpu=2000 -t45 a",
            "-p cpu -c 4 --mem-per-cpu=2000 -t 45",
        ),
        ("cpu|9:00|cpu=8,mem=4G,node=1|cpu=8,mem=4G,node=1|sbatch -n2 a", "-p cpu -n 2 -c 4 --mem=4G -t 9"),
        ("cpu|9:00|cpu=3,mem=1500M,node=1|cpu=4,mem=2000M,node=1|", "-p cpu -N 1 -c 3 --mem-per-cpu=500 -t 9"),
        ("cpu|9:00|cpu=4,mem=2000M,node=1|cpu=4,mem=2000M,node=1|", "-p cpu -N 1 -c 4 --mem-per-cpu=500 -t 9"),
        ("cpu|9:00|cpu=48,mem=4G,node=1|cpu=48,mem=12G,node=3|", "-p cpu -n 48 --mem=4G -t 9"),
        ("cpu|9:00|cpu=2,mem=4000M,node=2|cpu=64,mem=125G,node=2|", "-p cpu -N 2 --exclusive -t 9"),
        (
            "cpu|9:00|cpu=4,mem=8000M,node=1|cpu=8,mem=8000M,node=1|sbatch a",
            "-p cpu -N 1 -c 4 --hint=nomultithread -t 9",
        ),
        (
            "gpu|9:00|cpu=1,gres/gpu=2,mem=120000M,node=1|cpu=16,gres/gpu=2,mem=120000M,node=1|",
            "-p gpu -N 1 --gres=gpu:2 -t 9",
        ),
        (
            "gpu|9:00|cpu=8,gres/gpu=1,mem=61G,node=1|cpu=8,gres/gpu=1,mem=61G,node=1|",
            "-p gpu -N 1 -c 8 --gres=gpu:1 --mem=61G -t 9",
        ),
        (
            "gpu|9:00|cpu=8,gres/gpu=2,mem=2G,node=1|cpu=8,gres/gpu=2,mem=2G,node=2|",
            "-p gpu -G 2 --cpus-per-gpu=4 --mem-per-gpu=1G -t 9",
        ),
    ] {
        assert_eq!(jobs(&recovered(record)), [format!("1 0 60 {expected}")], "{record}");
    }
}

#[test]
fn a_smaller_default_names_the_jobs_that_it_would_kill() {
    let record = "gpu|9:00|cpu=1,gres/gpu=1,mem=60000M,node=1|cpu=8,gres/gpu=1,mem=60000M,node=1|";
    let (as_given, smaller) = (site(CONF), site(&CONF.replace("60000", "40000")));
    let by_default = recovered(record);
    assert_eq!(by_default.recovery.as_ref().unwrap().memory, Readings { default: 1, ..Readings::default() });
    assert!(by_default.memory_assumptions(&as_given, &smaller)[0].contains("would have been killed: 1."));
    assert!(by_default.memory_assumptions(&as_given, &as_given).is_empty());
    let typed = recovered(&format!("{record}sbatch --mem=60000 a"));
    assert!(typed.memory_assumptions(&as_given, &smaller).is_empty());
}

#[test]
fn an_export_that_starts_midway_opens_warm() {
    let rows =
        ["10 0 0 0 70 COMPLETED", "50 30 30 65 80 COMPLETED", "90 59 59 59 61 COMPLETED", "91 62 62 62 63 COMPLETED"];
    let mut trace = read(&export(&rows));
    trace.recover_requests(&site(CONF));
    assert_eq!(trace.workload.opens, SimTime(61 * 60 - 1));
    let running = trace
        .workload
        .already_running
        .iter()
        .map(|it| (trace.label(it.job).to_string(), it.start.0, it.nodes.join(",")));
    assert_eq!(running.collect::<Vec<_>>(), [("10".into(), 0, "c1".into()), ("90".into(), 59 * 60, "c1".into())]);
}

#[test]
fn a_whole_history_starts_cold() {
    let mut trace = read(&export(&["1 0 0 0 70 COMPLETED", "2 30 30 65 80 COMPLETED", "3 75 75 75 76 COMPLETED"]));
    trace.recover_requests(&site(CONF));
    assert_eq!((trace.workload.opens, trace.workload.already_running.len()), (SimTime::ZERO, 0));
}

#[test]
fn a_job_may_spread_if_its_users_like_job_did() {
    let row = |id: u32, user: &str, nodes: u32| {
        format!(
            "{id}|{user}|2024-03-01T00:00:00|2024-03-01T00:00:00|00:01:00|00:09:00|cpu=8,node=1|cpu=8,node={nodes}\n"
        )
    };
    let rows = [row(1, "ada", 2), row(2, "ada", 1), row(3, "bob", 1)].concat();
    let trace = read(&format!("JobID|User|Submit|Start|Elapsed|Timelimit|ReqTRES|AllocTRES\n{rows}"));
    assert_eq!(jobs(&trace), ["1 0 60 -n 8 -t 9", "2 0 60 -n 8 -t 9", "3 0 60 -N 1 -c 8 -t 9"]);
}

/// Jobs of different users on the GPU nodes, each given as `submit start end gpus nodes` in minutes.
fn placed(rows: &[&str]) -> Vec<String> {
    let row = |(id, row): (usize, &&str)| {
        let words: Vec<&str> = row.split(' ').collect();
        let times = [0, 1, 2].map(|at| format!("2024-03-01T00:{:0>2}:00", words[at])).join("|");
        let (gpus, list) = (words[3].parse::<u32>().unwrap(), words[4]);
        let nodes = slurm_formats::hostlist::count(list).unwrap();
        let tres = |cpus, nodes| format!("cpu={cpus},gres/gpu={gpus},mem={}M,node={nodes}", gpus * 60000);
        format!("{id}|u{id}|gpu|{times}|01:00:00|{}|{}|{list}\n", tres(1, 1), tres(8 * gpus, nodes))
    };
    let rows: String = (1..).zip(rows).map(row).collect();
    let mut trace =
        read(&format!("JobID|User|Partition|Submit|Start|End|Timelimit|ReqTRES|AllocTRES|NodeList\n{rows}"));
    trace.recover_requests(&site(&format!("SelectType=select/cons_tres\n{CONF}")));
    let options = |job: String| job.split_once("-p gpu ").unwrap().1.replace(" -t 60", "");
    jobs(&trace).into_iter().map(options).collect()
}

#[test]
fn a_job_that_passed_over_the_first_node_with_room_named_no_count_of_nodes() {
    let last = |node: &str| placed(&["0 0 5 4 g1", "1 1 5 4 g2", "2 2 50 4 g3", &format!("8 8 50 1 {node}")]).remove(3);
    assert_eq!([last("g1"), last("g4")], ["-N 1 --gres=gpu:1", "--gres=gpu:1"]);
}

#[test]
fn a_job_that_waited_beside_scattered_gpus_needed_them_on_one_node() {
    let crowd = ["0 0 20 3 g1", "1 1 50 3 g2", "2 2 50 3 g3", "3 3 50 3 g4"];
    let last = |row: &str| placed(&[&crowd[..], &[row]].concat()).remove(4);
    assert_eq!(last("5 5 9 2 g[1-2]"), "-G 2");
    assert!(last("5 20 29 2 g1").ends_with("--gres=gpu:2"));
}

#[test]
fn a_default_is_known_after_sacct_has_rounded_it() {
    let read_as = |memory: &str| jobs(&recovered(&format!("cpu|45:00|cpu=1,mem={memory},node=1||"))).remove(0);
    assert_eq!([read_as("1.95G"), read_as("1.97G")], ["1 0 60 -p cpu -N 1", "1 0 60 -p cpu -N 1 --mem=2018"]);
}

#[test]
fn a_job_that_never_started_wanted_whole_nodes_if_those_like_it_did() {
    let second_after = |cpus: u32| {
        let (times, request) = ("2024-03-01T00:00:00|2024-03-01T00:01:00|00:09:00", "cpu=2,node=2");
        let mut trace = read(&format!(
            "JobID|Start|Submit|End|Timelimit|ReqTRES|AllocTRES\n\
             1|2024-03-01T00:00:00|{times}|{request}|cpu={cpus},node=2\n2|None|{times}|{request}|\n"
        ));
        trace.recover_requests(&site(CONF));
        jobs(&trace).remove(1)
    };
    assert_eq!([64, 4].map(second_after), ["2 0 540 -N 2 --exclusive -t 9", "2 0 540 -N 2 -t 9"]);
}

/// The options of one job with these further columns, on a cluster whose names have capitals.
fn with_columns(names: &str, cells: &str) -> String {
    let times = "2024-03-01T00:00:00|2024-03-01T00:00:00|00:01:00|00:09:00";
    let mut trace = read(&format!("JobID|Submit|Start|Elapsed|Timelimit|{names}\n1|{times}|{cells}\n"));
    trace.recover_requests(&site(&format!("Licenses=MATLAB:2\n{}", CONF.replace("gpu:4", "gpu:A100:4"))));
    jobs(&trace).remove(0).replace("1 0 60 ", "").replace(" -t 9", "")
}

#[test]
fn names_that_accounting_keeps_in_lower_case_are_spelt_as_in_the_configuration() {
    let options = with_columns("ReqTRES", "cpu=1,gres/gpu:a100=2,gres/gpu=2,license/matlab=1");
    assert!(options.contains("--gres=gpu:A100:2") && options.contains("MATLAB:1"), "{options}");
}

#[test]
fn the_fields_of_recent_releases_give_what_older_ones_hide() {
    let options = with_columns("NCPUS|Licenses|OverSubscribe|SegmentSize", "1|MATLAB:2|YES|1");
    assert!(["MATLAB:2", "--oversubscribe", "--segment=1"].iter().all(|it| options.contains(it)), "{options}");
    assert_eq!(with_columns("NCPUS|Licenses|OverSubscribe|SegmentSize", "1||OK|"), "-N 1");
}
