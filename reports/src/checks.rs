//! The results of expectations in words.

use scenarios::expect::{Check, Finding, MetricCheck, RequestCheck};
use sim_core::metrics::Unit;

use crate::table::Table;
use crate::words::{self, counted};

/// How many expectations hold, in a sentence.
pub fn verdict<'a>(checks: impl IntoIterator<Item = &'a Check>) -> String {
    let (all, failed) =
        checks.into_iter().fold((0, 0), |(all, failed), check| (all + 1, failed + u64::from(!check.passed)));
    match (failed, all) {
        (0, 1) => "The expectation holds.".to_owned(),
        (0, _) => format!("All {all} expectations hold."),
        _ => format!("{failed} of {} failed.", counted(all, "expectation")),
    }
}

/// A row per expectation, failures first; `None` if there are none.
pub fn table(checks: &[Check]) -> Option<Table> {
    let mut table = Table::new(["Result"]).with_words("Expected").with_words("Found");
    let (passed, failed): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check.passed);
    for check in failed.into_iter().chain(passed) {
        let [expected, found] = describe(check);
        table.push([if check.passed { "ok" } else { "FAILED" }.to_owned(), expected, found]);
    }
    (!checks.is_empty()).then_some(table)
}

/// What was expected, and what was found.
pub fn describe(check: &Check) -> [String; 2] {
    match &check.finding {
        Finding::Metric(metric) => of_metric(metric),
        Finding::Request(request) => of_request(request),
    }
}

fn of_metric(check: &MetricCheck) -> [String; 2] {
    let unit = check.metric.unit();
    // Seconds are given in full, so that a near miss does not print as its bound.
    let exact = |value: Option<f64>| match (unit, value) {
        (Unit::Seconds, Some(seconds)) => format!("{} s", words::number(seconds)),
        _ => words::value(unit, value),
    };
    let bounds = check.bounds.iter().map(|bound| format!("{} {}", bound.relation.words(), exact(Some(bound.limit))));
    let mut found = check.value.map_or("no value".to_owned(), |value| exact(Some(value)));
    match check.value.zip(check.baseline) {
        Some((now, before)) if now == before => found += ", as in the baseline",
        Some((now, before)) => {
            found += &format!(", was {}", exact(Some(before)));
            if before != 0.0 {
                found += &format!(" ({:+.1}%)", (now / before - 1.0) * 100.0);
            }
        }
        None => {}
    }
    if unit == Unit::Seconds && check.unserved > 0 {
        found += &format!("; leaves out {} refused or left pending", counted(check.unserved, "job"));
        if check.newly_unserved > 0 {
            found += &format!(", {} more than the baseline", words::count(check.newly_unserved));
        }
    }
    [format!("{} {}", check.metric, bounds.collect::<Vec<_>>().join(" and ")), found]
}

fn of_request(check: &RequestCheck) -> [String; 2] {
    let expected = format!("sbatch {} {}", check.request, if check.must_run { "runs" } else { "does not run" });
    let mismatches =
        check.mismatches.iter().map(|wrong| format!("{} {}, not {}", wrong.key, wrong.got, wrong.expected));
    let found = match &check.stopped_by {
        Some(message) => message.clone(),
        None if check.mismatches.is_empty() => "it runs".to_owned(),
        None => format!("it runs with {}", mismatches.collect::<Vec<_>>().join("; ")),
    };
    [expected, found]
}
