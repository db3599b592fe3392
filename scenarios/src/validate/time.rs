//! Recorded and simulated, step by step.

use std::collections::BTreeMap;

use serde::Serialize;
use sim_core::metrics::{Grid, Series, Span};
use sim_core::{PartitionId, Schedule, Workload};

use super::Comparison;
use crate::{Band, Case};

const MOST_STEPS: usize = 120;

/// Series on one grid, which covers the history.
#[derive(Clone, Debug, Serialize)]
pub struct OverTime {
    /// From the history.
    pub recorded: Series,
    /// From the replay.
    pub simulated: Series,
    /// The range of the queue's length over the replay and its shaken repeats.
    pub waiting_band: Vec<Option<Band>>,
    /// The same for the share of CPUs held.
    pub cpu_use_band: Vec<Option<Band>>,
    /// The same for the mean wait.
    pub mean_wait_s_band: Vec<Option<Band>>,
    /// The mean over the whole history.
    pub queue_length: QueueLength,
    /// The same for each partition that had jobs.
    pub queue_length_by_partition: BTreeMap<String, QueueLength>,
}

/// The mean number of jobs waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct QueueLength {
    /// In the history.
    pub recorded: f64,
    /// In the replay, over the same time.
    pub simulated: f64,
}

impl QueueLength {
    fn of(Comparison { case, recorded, simulated }: Comparison, partition: Option<PartitionId>) -> Self {
        let span = Span::of_run(&case.trace.workload, &recorded.schedule);
        let whole = Grid { start_s: span.start.0, step_s: span.seconds().max(1), steps: 1 };
        let mean = |schedule| Series::of(&case.site, &case.trace.workload, schedule, whole, partition).waiting[0];
        Self { recorded: mean(&recorded.schedule), simulated: mean(&simulated.schedule) }
    }
}

pub fn grid(workload: &Workload, recorded: &Schedule) -> Grid {
    Grid::covering(Span::of_run(workload, recorded), MOST_STEPS)
}

pub fn series(case: &Case, workload: &Workload, schedule: &Schedule, grid: Grid) -> Series {
    Series::of(&case.site, workload, schedule, grid, None)
}

impl OverTime {
    pub(super) fn of(comparison: Comparison, grid: Grid, shaken: &[Series]) -> Self {
        let Comparison { case, recorded, simulated } = comparison;
        let used = recorded.summary.by_partition.iter().filter(|(_, figures)| figures.jobs > 0);
        let queue =
            |name: &String| Some((name.clone(), QueueLength::of(comparison, Some(case.site.partition_named(name)?))));
        let queue_length_by_partition = used.filter_map(|(name, _)| queue(name)).collect();
        let [recorded, simulated] =
            [recorded, simulated].map(|run| series(case, &case.trace.workload, &run.schedule, grid));
        let bands = |value: fn(&Series, usize) -> Option<f64>| {
            let of_step = |step| Band::of(shaken.iter().chain([&simulated]).filter_map(|series| value(series, step)));
            (0..grid.steps).map(of_step).collect()
        };
        Self {
            waiting_band: bands(|series, step| series.waiting.get(step).copied()),
            cpu_use_band: bands(|series, step| series.cpu_use.get(step).copied()),
            mean_wait_s_band: bands(|series, step| series.mean_wait_s[step]),
            queue_length: QueueLength::of(comparison, None),
            queue_length_by_partition,
            recorded,
            simulated,
        }
    }
}
