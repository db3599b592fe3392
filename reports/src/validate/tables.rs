//! Recorded beside simulated: in total, by partition and over time.

use std::collections::BTreeMap;
use std::ops::Range;

use scenarios::validate::{OverTime, Validation};
use scenarios::{Band, Case};
use sim_core::metrics::{Figures, Metric, Series, Unit};

use super::moment;
use crate::summary::{cell, metric};
use crate::table::Table;
use crate::words::{self, NONE};

const TOTALS: [&str; 9] = [
    "started",
    "mean_wait_s",
    "median_wait_s",
    "p95_wait_s",
    "makespan_s",
    "utilisation",
    "gpu_utilisation",
    "memory_utilisation",
    "share_backfilled",
];
const PERIODS: usize = 8;

pub fn totals(validation: &Validation) -> Table {
    let (recorded, simulated) = (&validation.recorded.summary.totals, &validation.simulated.summary.totals);
    let mut table = Table::new(["Metric", "Recorded", "Simulated", "Noise band"]);
    // A history that does not record memory or backfill shows none of either.
    for metric in
        TOTALS.map(metric).into_iter().filter(|metric| metric.unit != Unit::Fraction || metric.of(recorded) > Some(0.0))
    {
        table.push([
            metric.label.to_owned(),
            cell(metric, recorded),
            cell(metric, simulated),
            band(metric, &validation.bands.totals),
        ]);
    }
    let queue = validation.over_time.queue_length;
    table.push([
        "Mean queue length".to_owned(),
        words::number(queue.recorded),
        words::number(queue.simulated),
        NONE.to_owned(),
    ]);
    table
}

/// `None` unless several partitions have jobs.
pub fn partitions(validation: &Validation) -> Option<Table> {
    let used: Vec<(&String, &Figures)> =
        validation.recorded.summary.by_partition.iter().filter(|(_, figures)| figures.jobs > 0).collect();
    let mut table = Table::new([
        "Partition",
        "Jobs",
        "Mean wait",
        "simulated",
        "noise band",
        "CPU use",
        "simulated",
        "Queue",
        "simulated",
    ]);
    let [jobs, wait, cpu_use] = ["jobs", "mean_wait_s", "utilisation"].map(metric);
    for &(name, recorded) in &used {
        let Some((simulated, bands)) =
            validation.simulated.summary.by_partition.get(name).zip(validation.bands.by_partition.get(name))
        else {
            continue;
        };
        let queue = validation.over_time.queue_length_by_partition.get(name).copied().unwrap_or_default();
        table.push([
            name.clone(),
            cell(jobs, recorded),
            cell(wait, recorded),
            cell(wait, simulated),
            band(wait, bands),
            cell(cpu_use, recorded),
            cell(cpu_use, simulated),
            words::number(queue.recorded),
            words::number(queue.simulated),
        ]);
    }
    (used.len() > 1).then_some(table)
}

pub fn periods(case: &Case, over_time: &OverTime) -> Table {
    let OverTime { recorded, simulated, .. } = over_time;
    let mut table = Table::new(["From", "Queue", "simulated", "CPU use", "simulated"]);
    let (grid, length) = (recorded.grid, recorded.grid.steps.div_ceil(PERIODS).max(1));
    for first in (0..grid.steps).step_by(length) {
        let steps = first..grid.steps.min(first + length);
        let queue = |series: &Series| words::value(Unit::Number, mean(&series.waiting, &steps));
        let cpu_use = |series: &Series| words::value(Unit::Fraction, mean(&series.cpu_use, &steps));
        table.push([
            moment(case, grid.step(first).start.0),
            queue(recorded),
            queue(simulated),
            cpu_use(recorded),
            cpu_use(simulated),
        ]);
    }
    table
}

fn mean(values: &[f64], steps: &Range<usize>) -> Option<f64> {
    Some(values.get(steps.clone())?.iter().sum::<f64>() / steps.len() as f64)
}

fn band(metric: &Metric, bands: &BTreeMap<&str, Band>) -> String {
    let text = |band: &Band| [band.low, band.high].map(|end| words::value(metric.unit, Some(end))).join(" to ");
    bands.get(metric.name).map_or(NONE.to_owned(), text)
}
