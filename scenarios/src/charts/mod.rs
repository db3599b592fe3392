//! The numbers behind a report's charts, of a size that does not grow with the workload.

mod nodes;

use serde::{Deserialize, Serialize};
use sim_core::metrics::{Grid, Series, Span, WaitDistribution, job_results};
use sim_core::{Schedule, SimTime};

pub use nodes::{Bar, Cells, ChartJob, NodeChart, SLOTS};

use crate::Case;

/// Points of a line over time.
const STEPS: usize = 240;

/// What a report draws of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charts {
    /// The local date of second 0, such as `2024-03-01`, if the trace has dates.
    pub first_day: Option<String>,
    /// Use and queue length over time.
    pub series: Series,
    /// The waits.
    pub waits: WaitDistribution,
    /// Jobs on nodes, if the run kept placements.
    pub nodes: Option<NodeChart>,
}

impl Charts {
    /// Of a case's schedule. Past `most_bars`, the chart of nodes shows how busy they were in place of single jobs.
    pub fn of(case: &Case<'_>, schedule: &Schedule, most_bars: usize) -> Self {
        let workload = &case.trace.workload;
        let span = Span::of_run(workload, schedule);
        let mut series = Series::of(&case.site, workload, schedule, Grid::covering(span, STEPS), None);
        let Series { cpu_use, memory_use, gpu_use, running, waiting, mean_wait_s, .. } = &mut series;
        // No eye sees more digits, and a sweep stores these for every variant.
        for value in [cpu_use, memory_use, gpu_use, running, waiting]
            .into_iter()
            .flatten()
            .chain(mean_wait_s.iter_mut().flatten())
        {
            *value = (*value * 1000.0).round() / 1000.0;
        }
        Self {
            first_day: workload.already_filtered.then(|| case.trace.clock.local(SimTime::ZERO).date().to_string()),
            series,
            waits: WaitDistribution::of(job_results(workload, schedule).filter_map(|job| job.wait())),
            nodes: (!schedule.placements.is_empty()).then(|| NodeChart::of(case, schedule, span, most_bars)),
        }
    }
}
