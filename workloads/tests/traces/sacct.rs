use sim_core::SimTime;
use sim_core::schedule::State;
use workloads::Trace;

use super::{CONF, jobs, options, read, refusal, site};

const HEADER: &str =
    "JobID|User|Submit|Eligible|Start|End|Elapsed|Timelimit|State|ReqTRES|NodeList|Constraints|Priority|SubmitLine";

/// An export of one-CPU jobs, each given as `id submit eligible start end state [command]` in minutes of one day.
pub fn export(rows: &[&str]) -> String {
    let row = |row: &&str| {
        let words: Vec<&str> = row.splitn(7, ' ').collect();
        let [submit, eligible, start, end] = [1, 2, 3, 4].map(|at| words[at].parse::<u32>().ok());
        let clock = |minutes: u32| format!("{:02}:{:02}:00", minutes / 60, minutes % 60);
        let dates = [submit, eligible, start, end]
            .map(|time| time.map_or("Unknown".into(), |time| format!("2024-03-01T{}", clock(time))));
        let elapsed = clock(start.map_or(0, |start| end.unwrap_or(100) - start));
        let nodes = if start.is_some() { "c1" } else { "None assigned" };
        let (id, state, command) = (words[0], words[5], words.get(6).unwrap_or(&""));
        format!("{id}|ada|{}|{elapsed}|00:30:00|{state}|cpu=1,node=1|{nodes}||1|{command}\n", dates.join("|"))
    };
    format!("{HEADER}\n{}", rows.iter().map(row).collect::<String>())
}

#[test]
fn every_form_gives_the_same_job() {
    let expected = ["7 60 600 -N 1 -c 2 --mem=1G -C 'a|b' -t 30"];
    let names = "JobID|Submit|Start|End|Timelimit|ReqTRES|Constraints|State";
    let row =
        "7|2024-03-01T00:01:00|2024-03-01T00:02:00|2024-03-01T00:12:00|00:30:00|cpu=2,mem=1G,node=1|a^b|COMPLETED";
    let joined = |separator: &str, text: &str| text.replace('|', separator).replace('^', "|");
    for separator in ["|", ",", ";", "\t", "|#", "☃"] {
        let (names, row) = (joined(separator, names), joined(separator, row));
        assert_eq!(jobs(&read(&format!("{names}\n{row}\n"))), expected, "{separator}");
        assert_eq!(jobs(&read(&format!("{names}{separator}\n{row}{separator}\n"))), expected, "{separator}");
    }
    let quoted = |text: &str| format!("\"{}\"\n", joined("\"|\"", text));
    assert_eq!(jobs(&read(&(quoted(names) + &quoted(row)))), expected);
    let padded = |text: &str| text.split('|').map(|cell| format!("{cell:>20} ")).collect::<String>().replace('^', "|");
    let fixed = format!("{}\n{}\n{}\n", padded(names), "-------------------- ".repeat(8), padded(row));
    assert_eq!(jobs(&read(&fixed)), expected);
    for headless in [joined("☃", row), joined("|#", row), joined("|", row), joined("|", row) + "|", padded(row)] {
        let trace = Trace::from_text("jobs", &headless, &options("UTC", Some(&names.replace('|', ","))));
        assert_eq!(jobs(&trace.unwrap()), expected, "{headless}");
    }
    for (limit, state) in
        [("30", r#""COMPLETED""#), (r#"{"set":true,"infinite":false,"number":30}"#, r#"["COMPLETED"]"#)]
    {
        let json = format!(
            r#"{{"meta":{{}},"jobs":[{{"job_id":7,"constraints":"a|b","state":{{"current":{state}}},"steps":[],
            "time":{{"submission":1709251260,"start":1709251320,"end":1709251920,"limit":{limit}}},
            "tres":{{"requested":[{{"type":"cpu","name":null,"count":2}},{{"type":"mem","name":"","count":1024}}]}}}}]}}"#
        );
        assert_eq!(jobs(&read(&json)), expected);
    }
}

#[test]
fn a_completion_log_names_array_tasks() {
    let line = |id: u32, task: u32| {
        format!(
            "JobId={id} UserId=ada(1) Name=my job JobState=COMPLETED TimeLimit=30 StartTime=2024-03-01T00:02:00 \
             EndTime=2024-03-01T00:12:00 NodeList=c1 NodeCnt=1 ProcCnt=1 SubmitTime=2024-03-01T00:01:00 ArrayJobId=7 \
             ArrayTaskId={task} ExitCode=0:0\n"
        )
    };
    let trace = read(&(line(8, 1) + &line(7, 2)));
    assert_eq!(
        (jobs(&trace), trace.workload.users),
        (vec!["7 60 600 -N 1 --array=1-2 -t 30".into()], vec!["ada".into()])
    );
}

#[test]
fn free_text_may_hold_separators_and_line_breaks() {
    let text =
        export(&["1 0 0 1 2 COMPLETED sbatch -N1 --wrap=ls | wc -n 9\nwait", "2 0 0 1 2 COMPLETED sbatch -N1 a.sh"]);
    let trace = read(&text.replacen("||1|", "|a|b|1|", 1));
    assert_eq!(jobs(&trace), ["1 0 60 -N 1 -C 'a|b' -t 30", "2 0 60 -N 1 -t 30"]);
    assert_eq!(trace.rows.read, 2);
}

#[test]
fn a_missing_field_is_named_with_the_command_that_gives_it() {
    let error = refusal("JobID|Start|End|NCPUS\n1|2024-03-01T00:02:00|2024-03-01T00:12:00|1\n");
    assert!(error.contains("no Submit field") && error.contains("sacct -a -D -P"), "{error}");
    assert!(refusal("1|ada|2024-03-01T00:02:00\n").contains("--columns"));
}

#[test]
fn unfinished_and_interrupted_jobs_have_a_meaning() {
    let trace = read(&export(&[
        "1 0 0 0 30 TIMEOUT",
        "1.batch 0 0 0 30 CANCELLED",
        "2 1 1 - 9 CANCELLED",
        "3 2 2 80 - RUNNING",
        "4 3 3 - - PENDING",
        "5 4 - - - PENDING",
        "6 5 5 5 10 PREEMPTED",
        "6 10 12 20 40 COMPLETED",
        "7 6 6 6 10 REQUEUED",
        "7 10 12 20 25 COMPLETED",
        "7 10 12 20 - RUNNING",
    ]));
    let facts = |index: usize| {
        let job = trace.workload.jobs[index];
        (job.submit.0 / 60, job.runtime / 60, job.deferred / 60, job.cancel.map(|SimTime(time)| time / 60))
    };
    let expected = [
        (0, 30, 0, None),
        (1, 30, 0, Some(9)),
        (2, 20, 0, None),
        (3, 30, 0, Some(100)),
        (5, 20, 0, None),
        (6, 4, 0, None),
        (10, 5, 2, None),
    ];
    assert_eq!((0..trace.workload.jobs.len()).map(facts).collect::<Vec<_>>(), expected);
    assert_eq!(
        trace.assumptions[0],
        "Used 8 of 11 rows. Left out: 1 job steps; 1 never eligible to start; 1 repeating another."
    );
    assert_eq!(trace.history().unwrap().records[4].state, State::Requeued);
}

#[test]
fn array_tasks_become_one_array_with_its_throttle() {
    let trace = read(&export(&["5_2 0 10 10 30 COMPLETED", "5_1 0 0 0 10 COMPLETED", "5_[3-4] 0 - - 20 CANCELLED"]));
    assert_eq!(jobs(&trace), ["5 0 600 -N 1 --array=1-2%1 -t 30", "5 0 1800 -N 1 --array=3-4 -t 30"]);
    let first = &trace.workload.options[trace.workload.jobs[0].options];
    assert_eq!(first.array.as_ref().unwrap().runtimes, [600, 1200]);
}

#[test]
fn a_dependency_within_the_history_replaces_the_recorded_delay() {
    let mut trace = read(&export(&[
        "41 0 0 0 10 COMPLETED",
        "42 1 10 10 20 COMPLETED sbatch -N1 -d afterok:41 a.sh",
        "43 1 10 10 20 COMPLETED sbatch -N1 -d afterok:9 a.sh",
    ]));
    assert_eq!(trace.workload.jobs[1].deferred, 540);
    trace.recover_requests(&site(CONF));
    assert_eq!(jobs(&trace)[1..], ["42 60 600 -N 1 -d afterok:1 -t 30", "43 60 600 -N 1 -t 30"]);
    assert_eq!(trace.workload.jobs.iter().map(|job| job.deferred).collect::<Vec<_>>(), [0, 0, 540]);
}

#[test]
fn a_dependency_on_a_requeued_job_waits_for_its_last_run() {
    let mut trace = read(&export(&[
        "41 0 0 0 2 REQUEUED",
        "41 2 4 4 10 COMPLETED",
        "42 3 10 10 20 COMPLETED sbatch -N1 -d afterok:41 a.sh",
    ]));
    trace.recover_requests(&site(CONF));
    assert_eq!(jobs(&trace)[2], "42 180 600 -N 1 -d afterok:2 -t 30");
}

#[test]
fn heterogeneous_components_are_separate_jobs() {
    let trace =
        read(&export(&["9+0 0 0 0 1 COMPLETED sbatch -n4 : -n8 a.sh", "9+1 0 0 0 1 COMPLETED sbatch -n4 : -n8 a.sh"]));
    assert_eq!(jobs(&trace), ["9+0 0 60 -N 1 -t 30", "9+1 0 60 -N 1 -t 30"]);
    assert!(trace.assumptions.iter().any(|sentence| sentence.contains("heterogeneous")));
}

#[test]
fn the_repeated_hour_of_daylight_saving_is_resolved() {
    let text = "JobID|Submit|Start|End|Elapsed|NCPUS\n\
        1|2024-10-27T01:50:00|2024-10-27T02:40:00|2024-10-27T02:10:00|00:30:00|1\n\
        2|2024-10-27T02:50:00|2024-10-27T02:05:00|2024-10-27T03:05:00|01:00:00|1\n\
        3|2024-10-27T02:20:00|2024-10-27T02:20:00|2024-10-27T02:30:00|00:10:00|1\n";
    let trace = Trace::from_text("jobs", text, &options("Europe/Berlin", None)).unwrap();
    let (workload, history) = (&trace.workload, trace.history().unwrap());
    let minutes = history.records.iter().map(|run| {
        [Some(workload.jobs[run.job].submit), run.started(workload), run.ended(workload)]
            .map(|time| time.unwrap().0 / 60)
    });
    assert_eq!(minutes.collect::<Vec<_>>(), [[110, 160, 190], [170, 185, 245], [200, 200, 210]]);
    assert!(read(text).assumptions.iter().any(|sentence| sentence.contains("--timezone")));
}

#[test]
fn a_rare_damaged_row_is_counted_and_many_are_refused() {
    let rows: Vec<String> = (1..=200).map(|id| format!("{id} 0 0 1 2 COMPLETED")).collect();
    let text = export(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    let trace = read(&text.replacen("2024-03-01", "soon", 1));
    assert_eq!((trace.workload.jobs.len(), trace.rows.left_out["damaged"]), (199, 1));
    assert!(refusal(&text.replace("2024-03-01T", "01/03/2024 ")).starts_with("jobs:2: Submit: the date"));
}

#[test]
fn an_export_that_went_through_a_spreadsheet_is_the_same() {
    let run = "2024-03-01T00:00:00|2024-03-01T00:00:00|00:01:00";
    let rows = format!("1.0|ada|{run}|2.0\n1.0||{run}|2.0\n2.0|bob|{run}|4.0\n");
    let header = "Job ID|User|Submit|Start|Elapsed|Req CPUS\n";
    let trace = read(&format!("{header}{rows}{header}"));
    assert_eq!(jobs(&trace), ["1 0 60 -N 1 -c 2 -t 00:01:01", "2 0 60 -N 1 -c 4 -t 00:01:01"]);
}

#[test]
fn counts_in_json_may_be_decimals_or_text() {
    for count in ["2", "2.0", r#""2""#] {
        let json = format!(
            r#"{{"jobs":[{{"job_id":7.0,"time":{{"submission":1709251200.0,"start":1709251200,"end":1709251260,"limit":9}},
            "tres":{{"requested":[{{"type":"cpu","count":{count}}}]}}}}]}}"#
        );
        assert_eq!(jobs(&read(&json)), ["7 0 60 -N 1 -c 2 -t 9"], "{count}");
    }
}

/// A job with these further times, over several lines.
fn json_job(id: usize, times: &str) -> String {
    format!("{{\"job_id\":{id},\n\"required\":{{\"CPUs\":1}},\n\"time\":{{\"submission\":1709251200,{times}}}}}")
}

#[test]
fn long_json_is_read_in_pieces_and_a_fault_has_its_line() {
    let list: Vec<String> = (1..=9000).map(|id| json_job(id, r#""start":1709251200,"end":1709251260"#)).collect();
    let text = format!("{{\"jobs\":[\n{}\n]}}", list.join(",\n"));
    assert_eq!(read(&text).workload.jobs.len(), 9000);
    assert_eq!(read(&[&*text, &text].join("\n")).rows.left_out["repeating another"], 9000);
    assert!(refusal(&text.replace(":9000,", ":9000;")).starts_with("jobs:26999: the JSON is not sacct's"));
    assert!(refusal(&text[..text.len() - 20]).contains("cut short"));
    assert!(refusal("{\"jobs\":[").contains("cut short"));
}

#[test]
fn an_infinite_eligible_time_in_json_means_never() {
    let jobs =
        [json_job(1, r#""start":1709251200,"end":1709251260"#), json_job(2, r#""eligible":4294967295,"start":0"#)];
    let trace = read(&format!("{{\"jobs\":[{}]}}", jobs.join(",")));
    assert_eq!(Vec::from_iter(trace.rows.left_out), [("never eligible to start", 1)]);
}

#[test]
fn a_requeued_run_in_json_did_run() {
    let job = json_job(1, r#""start":1709251200,"end":1709251260},"state":{"current":["PENDING","REQUEUED"]"#);
    let run = read(&format!("{{\"jobs\":[{job}]}}")).history().unwrap().records[0];
    assert_eq!((run.state, run.start, run.end), (State::Requeued, Some(0), Some(60)));
}

#[test]
fn a_shifted_header_of_fixed_width_still_names_its_columns() {
    let rule = "----- ------------------- ------------------- -------- -----";
    let row = "7     2024-03-01T00:00:00 2024-03-01T00:00:00 00:01:00     2";
    let trace = read(&format!("JobID\u{a0}Submit Start Elapsed NCPUS\n{rule}\n{row}\n"));
    assert_eq!(jobs(&trace), ["7 0 60 -N 1 -c 2 -t 00:01:01"]);
}

#[test]
fn a_job_that_another_cluster_took_counts_as_cancelled() {
    let trace = read(&export(&["1 0 0 - 5 REVOKED"]));
    assert_eq!(trace.history().unwrap().records[0].state, State::Cancelled);
}

#[test]
fn a_job_that_timed_out_runs_as_long_as_it_did_and_past_its_limit() {
    let trace = read(&export(&["1 0 0 0 30 TIMEOUT", "2 0 0 0 31 TIMEOUT"]));
    assert_eq!([0, 1].map(|job| trace.workload.jobs[job].runtime), [30 * 60 + 1, 31 * 60]);
}
