//! Where the replay's waits are furthest from the recorded ones.

use serde::Serialize;
use sim_core::metrics::{Figures, Grid, Grouping, Series, Span, Summary};
use sim_core::{MINUTE, PartitionId};

use super::{Comparison, band};
use crate::{Band, Run};

/// A mean wait within this share of the recorded one counts as reproduced.
const TOLERANCE: f64 = 0.15;
/// So does one within a period of the main pass.
const NEGLIGIBLE_S: f64 = MINUTE as f64;
/// A user's gap is named if it makes up this share of all recorded and simulated waiting.
const NOTABLE_SHARE: f64 = 0.05;
/// A cause is named if it accounts for this share of a gap.
const EXPLAINED_SHARE: f64 = 0.2;
const MOST_GAPS: usize = 5;
const PERIODS: usize = 12;

/// A group of jobs whose recorded mean wait lies outside both the noise band and 15% of the simulated one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    /// `partition` or `user`; or `cluster`, where the jobs have no partitions.
    pub group: &'static str,
    /// Its name.
    pub name: String,
    /// Its jobs that really started.
    pub jobs: u64,
    /// Their mean wait.
    pub recorded_s: f64,
    /// The group's mean wait in the replay.
    pub simulated_s: f64,
    /// The range of that over the shaken repeats.
    pub band: Band,
    /// Except for a user: the first and last second of the period in which its queue differs most.
    pub worst_period_s: Option<(i64, i64)>,
}

impl Gap {
    /// Whether the group is a partition.
    pub fn is_partition(&self) -> bool {
        self.group == Grouping::Partition.words()
    }

    /// Whether the group is a partition or the whole cluster.
    pub fn is_queue(&self) -> bool {
        self.group != Grouping::User.words()
    }

    /// Whether jobs really waited longer than in the replay.
    pub fn is_too_fast(&self) -> bool {
        self.simulated_s < self.recorded_s
    }

    /// Whether so many job-seconds of recorded waiting are a fair part of what the replay lacks.
    pub(super) fn may_stem_from(&self, waiting: f64) -> bool {
        self.is_too_fast() && waiting >= EXPLAINED_SHARE * self.job_seconds()
    }

    fn job_seconds(&self) -> f64 {
        (self.simulated_s - self.recorded_s).abs() * self.jobs as f64
    }
}

/// Partitions' gaps, the largest first. Where there are any, the users who account for much of them follow.
pub fn find(comparison: Comparison, summaries: &[&Summary]) -> Vec<Gap> {
    let mut gaps = largest(comparison, summaries, Grouping::Partition);
    let has_waits = |run: &Run| run.summary.by_partition.values().any(|figures| figures.mean_wait_s.is_some());
    if !has_waits(comparison.recorded) || !has_waits(comparison.simulated) {
        gaps.extend(gap(comparison, summaries, None, &comparison.recorded.summary.totals));
    }
    if gaps.is_empty() {
        return gaps;
    }
    for gap in &mut gaps {
        gap.worst_period_s = worst_period(comparison, comparison.case.site.partition_named(&gap.name));
    }
    let waited = |summary: &Summary| summary.totals.mean_wait_s.unwrap_or(0.0) * summary.totals.started as f64;
    let notable = NOTABLE_SHARE * (waited(&comparison.recorded.summary) + waited(&comparison.simulated.summary));
    gaps.extend(largest(comparison, summaries, Grouping::User).into_iter().filter(|gap| gap.job_seconds() >= notable));
    gaps
}

/// The gap of a group or else of all jobs, given what was `recorded` of them.
fn gap(
    comparison: Comparison,
    summaries: &[&Summary],
    group: Option<(Grouping, &str)>,
    recorded: &Figures,
) -> Option<Gap> {
    let (recorded_s, simulated_s) = (recorded.mean_wait_s?, comparison.simulated.summary.value("mean_wait_s", group)?);
    let band = band(summaries, "mean_wait_s", group)?;
    let is_near = (simulated_s - recorded_s).abs() <= NEGLIGIBLE_S.max(TOLERANCE * recorded_s);
    let (group, name) = group.map_or(("cluster", ""), |(grouping, name)| (grouping.words(), name));
    (!is_near && !band.contains(recorded_s)).then(|| Gap {
        group,
        name: name.to_owned(),
        jobs: recorded.started,
        recorded_s,
        simulated_s,
        band,
        worst_period_s: None,
    })
}

fn largest(comparison: Comparison, summaries: &[&Summary], grouping: Grouping) -> Vec<Gap> {
    let groups = comparison.recorded.summary.groups(grouping).into_iter();
    let mut gaps: Vec<Gap> =
        groups.filter_map(|(name, figures)| gap(comparison, summaries, Some((grouping, name)), figures)).collect();
    gaps.sort_by(|a, b| b.job_seconds().total_cmp(&a.job_seconds()));
    gaps.truncate(MOST_GAPS);
    gaps
}

fn worst_period(
    Comparison { case, recorded, simulated }: Comparison,
    partition: Option<PartitionId>,
) -> Option<(i64, i64)> {
    let workload = &case.trace.workload;
    let grid = Grid::covering(Span::of_run(workload, &recorded.schedule), PERIODS);
    let [recorded, simulated] =
        [recorded, simulated].map(|run| Series::of(&case.site, workload, &run.schedule, grid, partition).waiting);
    let difference = |step: &usize| (recorded[*step] - simulated[*step]).abs();
    let worst = grid.step((0..grid.steps).max_by(|a, b| difference(a).total_cmp(&difference(b)))?);
    Some((worst.start.0, worst.end.0))
}
