//! The tables that describe one summary.

use sim_core::metrics::{Figures, Grouping, HoursByCause, Metric, Summary};

use crate::table::Table;
use crate::words::{self, count, counted, duration, number, percent};

/// The metric with this key of `summary.json`.
///
/// # Panics
/// If there is none: keys that users type go through [`scenarios::measure::Measure`].
pub fn metric(name: &str) -> &'static Metric {
    Metric::named(name).expect("a key of the summary")
}

/// A metric's value in words.
pub fn cell(metric: &Metric, figures: &Figures) -> String {
    words::value(metric.unit, metric.of(figures))
}

/// What a table calls the groups of a breakdown.
pub fn heading(grouping: Grouping) -> &'static str {
    match grouping {
        Grouping::Partition => "Partition",
        Grouping::Account => "Account",
        Grouping::User => "User",
        Grouping::Qos => "QOS",
        Grouping::Size => "Size",
    }
}

/// The outcome in a sentence or two. Jobs that never ran come before the waits of those that did.
pub fn finding(totals: &Figures) -> String {
    let started = match (lost_jobs(totals), totals.jobs) {
        (_, 0) => return "There are no jobs.".to_owned(),
        (None, 1) => "1 job started".to_owned(),
        (None, jobs) => format!("All {} jobs started", count(jobs)),
        (Some(lost), jobs) => format!("{} of {} started ({lost})", count(totals.started), counted(jobs, "job")),
    };
    let Some((mean, p95)) = totals.mean_wait_s.zip(totals.p95_wait_s) else { return format!("{started}.") };
    let waits =
        format!("{started} and waited {} on average. 95% of them started within {}.", duration(mean), duration(p95));
    match largest_obstacle(totals) {
        Some((cause, hours)) => format!("{waits} While jobs waited, {} GPU-hours stood idle {cause}.", number(hours)),
        None => waits,
    }
}

/// Such as `44 refused, 2 never started`, unless every job started.
pub fn lost_jobs(figures: &Figures) -> Option<String> {
    let fates = [(figures.rejected, "refused"), (figures.never_started, "never started")];
    let lost = fates.into_iter().filter(|(jobs, _)| *jobs > 0).map(|(jobs, fate)| format!("{} {fate}", count(jobs)));
    lost.reduce(|first, second| format!("{first}, {second}"))
}

/// The cause of the most idle GPU-hours among those that kept a waiting job out.
fn largest_obstacle(totals: &Figures) -> Option<(&'static str, f64)> {
    let hours = totals.idle_gpu_hours_by_cause.as_ref()?;
    let obstacles = CAUSES.iter().filter(|(name, _)| !["down", "reserved", "no_demand"].contains(name));
    let obstacles = obstacles.filter_map(|(name, words)| Some((*words, *hours.get(*name)?)));
    obstacles.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, hours)| *hours >= 1.0)
}

/// Each cause of idle hours, with what ends the sentence "It stood idle ...".
const CAUSES: [(&str, &str); 10] = [
    ("memory", "for lack of memory"),
    ("cores", "for lack of cores"),
    ("binding", "because the free cores were on other sockets"),
    ("fragmentation", "because too few were free together"),
    ("limit", "because of a QOS or account limit"),
    ("planned", "held for another job"),
    ("not_examined", "before a pass reached a job that fitted"),
    ("reserved", "in a reservation"),
    ("down", "on nodes that were down"),
    ("no_demand", "with no job waiting for it"),
];

/// The totals, as label and value, in rows that belong together. Rows that would say nothing are left out.
pub fn totals(figures: &Figures) -> Vec<Vec<(&'static str, String)>> {
    const ALWAYS: [&[&str]; 4] = [
        &["jobs", "started", "rejected", "never_started"],
        &["mean_wait_s", "median_wait_s", "p95_wait_s", "max_wait_s"],
        &["makespan_s", "jobs_per_hour", "mean_bounded_slowdown", "share_backfilled"],
        &["utilisation", "memory_utilisation", "gpu_utilisation", "energy_kwh"],
    ];
    const UNLESS_ZERO: [&[&str]; 3] = [
        &["timed_out", "cancelled", "preempted"],
        &["cpu_hours_lost_to_preemption", "gpu_hours_lost_to_preemption"],
        &["cpu_hours_lost_to_failures", "gpu_hours_lost_to_failures"],
    ];
    let row = |names: &[&str], keep: fn(f64) -> bool| -> Vec<_> {
        let shown = names.iter().map(|name| metric(name)).filter(|metric| metric.of(figures).is_some_and(keep));
        shown.map(|metric| (metric.label, cell(metric, figures))).collect()
    };
    let rows =
        ALWAYS.map(|names| row(names, |_| true)).into_iter().chain(UNLESS_ZERO.map(|names| row(names, |n| n > 0.0)));
    rows.filter(|row| !row.is_empty()).collect()
}

/// Hours by reason or cause, the largest first; `None` if there are none.
pub fn hours(name: &str, unit: &str, hours: &HoursByCause) -> Option<Table> {
    let total: f64 = hours.values().sum();
    let mut table = Table::new([name, unit, "Share"]);
    for (cause, hours) in largest_first(hours) {
        table.push([cause.to_owned(), number(hours), percent(hours / total)]);
    }
    (total > 0.0).then_some(table)
}

/// Idle hours, with each cause explained in a few words.
pub(crate) fn in_words_of_causes(hours: &HoursByCause) -> HoursByCause {
    let explained = |cause: &String| match CAUSES.iter().find(|(name, _)| name == cause) {
        Some((name, words)) => format!("{name} ({words})"),
        None => cause.clone(),
    };
    hours.iter().map(|(cause, &hours)| (explained(cause), hours)).collect()
}

/// The hours of several runs together.
pub(crate) fn sum_of_hours<'a>(runs: impl Iterator<Item = &'a HoursByCause>) -> HoursByCause {
    let mut sum = HoursByCause::new();
    for (cause, hours) in runs.flatten() {
        *sum.entry(cause.clone()).or_default() += hours;
    }
    sum
}

/// The entries above zero, the largest first.
pub(crate) fn largest_first(hours: &HoursByCause) -> Vec<(&str, f64)> {
    let mut sorted: Vec<_> =
        hours.iter().filter(|(_, hours)| **hours > 0.0).map(|(name, hours)| (name.as_str(), *hours)).collect();
    sorted.sort_by(|a, b| b.1.total_cmp(&a.1));
    sorted
}

/// A breakdown; `None` unless it has several groups. Past `most` groups, those that waited most in all are shown.
pub fn breakdown(summary: &Summary, grouping: Grouping, most: usize) -> Option<Table> {
    let mut groups = summary.groups(grouping);
    groups.retain(|(_, figures)| figures.jobs > 0);
    if groups.len() < 2 {
        return None;
    }
    let mut name = heading(grouping).to_owned();
    if groups.len() > most && grouping != Grouping::Size {
        let burden = |figures: &Figures| figures.mean_wait_s.unwrap_or(0.0) * figures.started as f64;
        let lost = |figures: &Figures| scenarios::unserved(figures);
        groups.sort_by(|(_, a), (_, b)| lost(b).cmp(&lost(a)).then(burden(b).total_cmp(&burden(a))));
        name = format!("{name} (worst {most} of {})", count(groups.len() as u64));
        groups.truncate(most);
    }
    let gpus = summary.totals.gpu_utilisation.map(|_| "gpu_utilisation");
    let names =
        ["jobs", "rejected", "never_started", "mean_wait_s", "p95_wait_s", "utilisation"].into_iter().chain(gpus);
    let metrics: Vec<&Metric> = names.map(metric).collect();
    let mut table = Table::new([name].into_iter().chain(metrics.iter().map(|metric| column(metric))));
    for (group, figures) in groups {
        table.push([group.to_owned()].into_iter().chain(metrics.iter().map(|metric| cell(metric, figures))));
    }
    Some(table)
}

/// A metric's label, short enough for a column.
pub fn column(metric: &Metric) -> String {
    let short = match metric.name {
        "p95_wait_s" => "p95 wait",
        "mean_bounded_slowdown" => "Slowdown",
        "user_fairness" => "Fairness",
        _ => metric.label,
    };
    short.to_owned()
}
