use sim_core::{JobId, Schedule, Site};

use super::{jobs, read, refusal};

const LOG: &str = "; MaxProcs: 8\n\
    7 20 5 100 2 -1 -1 4 60 -1 1 3 3 -1 -1 -1 -1 -1\n\
    \t6\t20\t0\t30\t2\t1.5\t-1\t-1\t-1\t-1\t0\t-1\t1\t-1\t-1\t-1\t-1\t-1\n\
    8 30 0 0 2 -1 -1 2 60 -1 1 3 3 -1 -1 -1 -1 -1\n\
    9 30 0 10 -1 -1 -1 -1 60 -1 1 3 3 -1 -1 -1 -1 -1\n\
    10 30 0 10 9 -1 -1 9 60 -1 1 3 3 -1 -1 -1 -1 -1\n";

#[test]
fn a_log_is_cleaned_and_every_row_counted() {
    let trace = read(LOG);
    assert_eq!(jobs(&trace), ["6 20 30 -n 2 -t 00:00:30", "7 20 60 -n 4 -t 1"]);
    assert_eq!((trace.max_procs, trace.job_labelled("7")), (Some(8), Some(JobId(1))));
    assert_eq!(
        trace.assumptions,
        [
            "Used 2 of 5 rows. Left out: 1 larger than the machine; 1 without a run time; 1 without processors.",
            "Adjusted rows: 1 ran past their limit and were cut to it; 1 without a time limit were given their run time.",
        ]
    );
}

#[test]
fn a_job_in_parts_runs_for_their_sum_with_or_without_a_summary_row() {
    let parts = "1 0 0 20 2 -1 -1 2 600 -1 2 3 3 -1 -1 -1 -1 -1\n1 -1 50 30 2 -1 -1 2 600 -1 3 3 3 -1 -1 -1 -1 -1\n";
    let summary = "1 0 0 50 2 -1 -1 2 600 -1 1 3 3 -1 -1 -1 -1 -1\n";
    for log in [parts.to_owned(), format!("{summary}{parts}")] {
        assert_eq!(jobs(&read(&log)), ["1 0 50 -n 2 -t 10"], "{log}");
    }
}

#[test]
fn logged_waits_are_the_history() {
    let trace = read(LOG);
    let waits: Vec<_> = trace.history().unwrap().records.iter().map(|record| record.start).collect();
    assert_eq!(waits, [Some(0), Some(5)]);
}

#[test]
fn an_exported_workload_reads_back_the_same() {
    let (trace, mut exported) = (read(LOG), Vec::new());
    workloads::swf::write(&mut exported, &trace, None).unwrap();
    let again = read(&String::from_utf8(exported).unwrap());
    assert_eq!((jobs(&again), again.max_procs), (jobs(&trace), Some(8)));
}

#[test]
fn the_header_of_a_result_on_a_pool_has_a_node_for_each_processor() {
    let mut exported = Vec::new();
    workloads::swf::write(&mut exported, &read(LOG), Some((&Site::pool(8), &Schedule::default()))).unwrap();
    assert!(exported.ends_with(b"; MaxNodes: 8\n; MaxProcs: 8\n"));
}

#[test]
fn a_damaged_row_is_refused_with_its_line() {
    assert!(refusal(&format!("{LOG}11 30 0 10\n")).starts_with("jobs:7: the row has only 4 fields"));
    assert!(refusal(&LOG.replace("100", "1oo")).starts_with("jobs:2: field 4 is `1oo`"));
}
