//! A history replayed, with what was recorded beside what is simulated.

mod causes;
mod ceilings;
mod gaps;
mod outages;
mod recorded;
mod time;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use sim_core::metrics::{Grouping, JobResult, METRICS, Summary, job_results};
use sim_core::run::RunOptions;
use sim_core::{MINUTE, Schedule};
use slurm_formats::InputError;

pub use self::causes::Cause;
pub use self::ceilings::Ceiling;
pub use self::gaps::Gap;
pub use self::outages::Outage;
pub use self::time::{OverTime, QueueLength};
use crate::{Band, Case, Depth, Run};

/// The comparison of a replay with its history.
#[derive(Clone, Debug)]
pub struct Validation {
    /// What the history shows, measured as a simulation is.
    pub recorded: Run,
    /// The replay.
    pub simulated: Run,
    /// The range of each metric over the replay and its shaken repeats.
    pub bands: Bands,
    /// How many jobs start when they did.
    pub agreement: Agreement,
    /// Waits, use and queue length over time.
    pub over_time: OverTime,
    /// Where mean waits differ by more than chance explains, the largest first.
    pub gaps: Vec<Gap>,
    /// What may lie behind the differences.
    pub causes: Vec<Cause>,
}

/// Noise bands by metric.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Bands {
    /// The runs that they span.
    pub replicates: u32,
    /// Of the whole run.
    #[serde(flatten)]
    pub totals: BTreeMap<&'static str, Band>,
    /// Of each partition.
    pub by_partition: BTreeMap<String, BTreeMap<&'static str, Band>>,
}

/// Starts compared job by job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Agreement {
    /// Jobs that the history shows starting after the run opens.
    pub compared: u64,
    /// The share of them that the replay starts in the same second.
    pub same_second: Option<f64>,
    /// The share that it starts within a minute.
    pub within_60_s: Option<f64>,
    /// The share that it starts within 15 minutes.
    pub within_15_min: Option<f64>,
}

/// A replay with the outcomes that it is compared with.
#[derive(Clone, Copy)]
struct Comparison<'a> {
    case: &'a Case<'a>,
    recorded: &'a Run,
    simulated: &'a Run,
}

impl Case<'_> {
    /// Replays the history so many times in parallel: as it is, then shaken. `progress` hears of each finished run.
    pub fn validate(&self, replicates: u32, progress: impl Fn(usize, usize) + Sync) -> Result<Validation, InputError> {
        let history = self.trace.history().ok_or_else(|| {
            let remedy = format!("give a history, such as the output of: {}", workloads::EXPORT_COMMAND);
            InputError::new("the jobs have no recorded start times to compare with", remedy)
        })?;
        let recorded = recorded::run(self, &history);
        let grid = time::grid(&self.trace.workload, &recorded.schedule);
        let finished = AtomicUsize::new(0);
        let note_finished = || progress(finished.fetch_add(1, Ordering::Relaxed) + 1, replicates as usize);
        let as_given = || {
            let options = RunOptions { keep_placements: !history.node_lists.is_empty(), ..self.options() };
            self.run(Depth::Causes, options, &mut ()).inspect(|_| note_finished())
        };
        let shaken = |number: u32| {
            let (run, workload) = self.replicate_with_workload(number, Depth::Groups)?;
            note_finished();
            Ok((
                run.summary,
                time::series(self, workload.as_ref().unwrap_or(&self.trace.workload), &run.schedule, grid),
            ))
        };
        let all_shaken =
            || (1..replicates).into_par_iter().map(shaken).collect::<Result<(Vec<_>, Vec<_>), InputError>>();
        let (simulated, repeats) = rayon::join(as_given, all_shaken);
        let (simulated, (summaries, series)) = (simulated?, repeats?);

        let comparison = Comparison { case: self, recorded: &recorded, simulated: &simulated };
        let summaries: Vec<&Summary> = summaries.iter().chain([&simulated.summary]).collect();
        let gaps = gaps::find(comparison, &summaries);
        Ok(Validation {
            bands: Bands::of(&summaries),
            agreement: Agreement::of(comparison),
            over_time: OverTime::of(comparison, grid, &series),
            causes: causes::find(comparison, &history, &gaps),
            gaps,
            recorded,
            simulated,
        })
    }
}

impl Validation {
    /// Each job that really started after the run opens, as recorded and as replayed.
    pub fn started_jobs<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = (JobResult<'a>, JobResult<'a>)> {
        Comparison { case, recorded: &self.recorded, simulated: &self.simulated }.started_jobs()
    }
}

impl Bands {
    fn of(summaries: &[&Summary]) -> Self {
        let of_group = |group: Option<(Grouping, &str)>| {
            METRICS.iter().filter_map(|metric| Some((metric.name, band(summaries, metric.name, group)?))).collect()
        };
        let partitions = summaries[0].by_partition.keys();
        Self {
            replicates: summaries.len() as u32,
            totals: of_group(None),
            by_partition: partitions.map(|name| (name.clone(), of_group(Some((Grouping::Partition, name))))).collect(),
        }
    }
}

fn band(summaries: &[&Summary], metric: &str, group: Option<(Grouping, &str)>) -> Option<Band> {
    Band::of(summaries.iter().filter_map(|summary| summary.value(metric, group)))
}

impl Agreement {
    fn of(comparison: Comparison) -> Self {
        let (mut compared, mut within) = (0, [0u64; 3]);
        for (recorded, simulated) in comparison.started_jobs() {
            compared += 1;
            let error = recorded.wait().zip(simulated.wait()).map(|(recorded, simulated)| (recorded - simulated).abs());
            for (count, bound) in within.iter_mut().zip([0, MINUTE, 15 * MINUTE]) {
                *count += u64::from(error.is_some_and(|error| error <= bound));
            }
        }
        let [same_second, within_60_s, within_15_min] =
            within.map(|count| (compared > 0).then(|| count as f64 / compared as f64));
        Self { compared, same_second, within_60_s, within_15_min }
    }
}

impl<'a> Comparison<'a> {
    fn results(self, schedule: &'a Schedule) -> impl Iterator<Item = JobResult<'a>> {
        job_results(&self.case.trace.workload, schedule)
    }

    /// Each job that really started after the run opens, with its fate in the replay.
    fn started_jobs(self) -> impl Iterator<Item = (JobResult<'a>, JobResult<'a>)> {
        let opens = self.case.trace.workload.opens;
        let started = self
            .results(&self.recorded.schedule)
            .filter(move |job| job.first().run().is_some_and(|run| run.start >= opens));
        let mut replayed = self.results(&self.simulated.schedule).peekable();
        started.filter_map(move |recorded| {
            // A refused array has one record for all its tasks.
            let key = |job: &JobResult| (job.first().job, job.first().task.unwrap_or(u32::MAX));
            while replayed.next_if(|job| key(job) < key(&recorded)).is_some() {}
            replayed.peek().filter(|job| job.first().job == recorded.first().job).map(|&job| (recorded, job))
        })
    }
}
