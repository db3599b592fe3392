//! How often a run agrees with a recording.

use std::collections::{BTreeMap, HashMap};

pub type Row = HashMap<String, String>;

/// The columns that each measure of a started job compares, and whether it depends on the clock.
const MEASURES: [(&str, &[&str], bool); 6] = [
    ("size", &["cpus", "mem_mb", "gpus"], false),
    ("nodes", &["partition", "nodes"], false),
    ("layout", &["layout"], false),
    ("start", &["start"], true),
    ("end", &["end"], true),
    ("pass", &["scheduler"], true),
];

#[derive(Default)]
pub struct Tally {
    /// Agreements and comparisons by measure.
    counts: BTreeMap<&'static str, (u32, u32)>,
    /// One difference for each case that has any.
    pub differences: Vec<String>,
}

/// A requeued job has a row per run, in order.
fn by_run(rows: &[Row]) -> BTreeMap<(&str, usize), &Row> {
    let mut runs = BTreeMap::new();
    for row in rows {
        let job = row["job"].as_str();
        runs.insert((job, runs.range((job, 0)..(job, usize::MAX)).count()), row);
    }
    runs
}

fn time(row: &Row) -> i64 {
    row["time"].parse().unwrap()
}

impl Tally {
    fn count(&mut self, measure: &'static str, agrees: bool, difference: impl FnOnce() -> String) {
        let (agreed, compared) = self.counts.entry(measure).or_default();
        (*agreed, *compared) = (*agreed + u32::from(agrees), *compared + 1);
        if !agrees && self.differences.is_empty() {
            self.differences.push(format!("{measure} of {}", difference()));
        }
    }

    pub fn add(&mut self, other: Self) {
        for (measure, (agreed, compared)) in other.counts {
            let sum = self.counts.entry(measure).or_default();
            *sum = (sum.0 + agreed, sum.1 + compared);
        }
        self.differences.extend(other.differences);
    }

    pub fn scores(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.counts
            .iter()
            .map(|(&measure, &(agreed, compared))| (measure, 100.0 * f64::from(agreed) / f64::from(compared)))
    }

    pub fn compare_jobs(&mut self, real: &[Row], ours: &[Row], timed: bool) {
        let (real, ours) = (by_run(real), by_run(ours));
        for run in ours.keys().filter(|run| !real.contains_key(run)) {
            self.count("outcome", false, || format!("job {}, which has a run too many", run.0));
        }
        for (run, real) in real {
            let ours = ours.get(&run);
            let same =
                |columns: &[&str]| ours.is_some_and(|ours| columns.iter().all(|&column| real[column] == ours[column]));
            let last_line = |row: &Row| row["message"].rsplit(" | ").next().unwrap().to_owned();
            let says_why = ["REJECTED", "PENDING"].contains(&real["state"].as_str());
            let outcome =
                same(&["state"]) && (!says_why || ours.is_some_and(|ours| last_line(ours) == last_line(real)));
            self.count("outcome", outcome, || format!("job {}", run.0));
            for (measure, columns, needs_clock) in MEASURES {
                if !real["start"].is_empty() && (timed || !needs_clock) {
                    self.count(measure, same(columns), || format!("job {}", run.0));
                }
            }
        }
    }

    /// Compares every waiting job's reason at each moment at which the recording has a change.
    pub fn compare_reasons(&mut self, jobs: &[Row], real: &[Row], ours: &[Row]) {
        let mut leaves: HashMap<&str, Vec<i64>> = HashMap::new();
        for job in jobs {
            let moment = [&job["start"], &job["end"]].into_iter().find_map(|moment| moment.parse::<i64>().ok());
            leaves.entry(&job["job"]).or_default().extend(moment);
        }
        let (mut waiting, mut shown, mut ours) = (BTreeMap::new(), HashMap::new(), ours.iter().peekable());
        for changes in real.chunk_by(|a, b| time(a) == time(b)) {
            let now = time(&changes[0]);
            waiting.extend(changes.iter().map(|row| (row["job"].as_str(), (now, &row["reason"]))));
            waiting.retain(|job, (since, _)| !leaves[job].iter().any(|&left| *since < left && left <= now));
            while let Some(row) = ours.next_if(|row| time(row) <= now) {
                shown.insert(row["job"].as_str(), &row["reason"]);
            }
            for (job, (_, reason)) in &waiting {
                self.count("queue", shown.get(job) == Some(reason), || format!("job {job} at {now} s"));
            }
        }
    }
}
