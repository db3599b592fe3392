//! What a comparison keeps of one run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sim_core::metrics::{Figures, Grouping, Summary};
use sim_core::run::RunOptions;
use slurm_formats::InputError;

use crate::charts::Charts;
use crate::expect::Check;
use crate::measure::Measure;
use crate::{Case, Depth, Study, Variant};

/// The breakdowns in which gains and losses are shown.
pub(super) const COMPARED: [Grouping; 3] = [Grouping::Partition, Grouping::Account, Grouping::Size];

/// What to keep of each run.
pub(crate) struct Wanted<'a> {
    /// Numbers to note beside the totals.
    pub watched: &'a [Measure],
    /// How much to measure of the trace as given.
    pub depth: Depth,
    /// If it gets charts, the most bars in that of jobs on nodes.
    pub bars: Option<usize>,
}

/// One replicate of one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub variant: usize,
    pub replicate: u32,
    pub totals: Figures,
    /// The values of [`Wanted::watched`].
    pub watched: Vec<Option<f64>>,
    /// For each of [`COMPARED`], each group's mean wait and its jobs that did not start.
    pub groups: [BTreeMap<String, (Option<f64>, u64)>; COMPARED.len()],
    /// Only for the trace as given.
    pub detail: Option<Box<Detail>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Detail {
    pub summary: Summary,
    pub assumptions: Vec<String>,
    pub expectations: Vec<Check>,
    pub charts: Option<Charts>,
}

impl Sample {
    pub fn task(&self) -> (usize, u32) {
        (self.variant, self.replicate)
    }

    fn new(variant: usize, replicate: u32, summary: &Summary, watched: &[Measure]) -> Self {
        let groups = COMPARED.map(|grouping| {
            let groups = summary.groups(grouping).into_iter();
            groups
                .map(|(name, figures)| (name.to_owned(), (figures.mean_wait_s, figures.jobs - figures.started)))
                .collect()
        });
        let watched = watched.iter().map(|measure| measure.of(summary)).collect();
        Self { variant, replicate, totals: summary.totals.clone(), watched, groups, detail: None }
    }
}

impl Study {
    /// Runs one replicate of the variant at this position.
    pub(crate) fn sample(
        &self,
        variant: &Variant,
        position: usize,
        replicate: u32,
        wanted: &Wanted<'_>,
    ) -> Result<Sample, InputError> {
        let of_watched = wanted.watched.iter().map(Measure::depth).max().unwrap_or(Depth::Totals);
        let sample = |case: Case<'_>| {
            if replicate > 0 {
                let summary = case.replicate(replicate, wanted.depth.min(Depth::Groups).max(of_watched))?;
                return Ok(Sample::new(position, replicate, &summary, wanted.watched));
            }
            let mut detail = self.detail(&case, wanted.depth.max(of_watched), wanted.bars)?;
            wanted.watched.iter().try_for_each(|measure| measure.check_group(&detail.summary))?;
            let sample = Sample::new(position, replicate, &detail.summary, wanted.watched);
            // Thousands of users in each of thousands of variants would dwarf the rest.
            detail.summary.by_user.clear();
            Ok(Sample { detail: Some(Box::new(detail)), ..sample })
        };
        self.case(variant).and_then(sample).map_err(|error| variant.blame(error))
    }

    fn detail(&self, case: &Case<'_>, depth: Depth, bars: Option<usize>) -> Result<Detail, InputError> {
        let options = RunOptions { keep_placements: bars.is_some_and(|bars| bars > 0), ..case.options() };
        let run = case.run(depth.max(self.scenario.depth_of_expectations()), options, &mut ())?;
        Ok(Detail {
            expectations: self.scenario.check(case, &run.summary)?,
            charts: bars.map(|bars| Charts::of(case, &run.schedule, bars)),
            summary: run.summary,
            assumptions: run.assumptions,
        })
    }
}
