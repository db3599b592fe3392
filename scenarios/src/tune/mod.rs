//! Searching settings for an objective under constraints, and confirming the winner.

mod candidate;
mod goal;
mod search;
mod space;

use std::ops::Range as Replicates;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use slurm_formats::InputError;

pub use candidate::{Candidate, Criteria, Objective, Standing};
pub use goal::{Aim, Goal, Range};

use self::search::Search;
use self::space::{Point, Space};
use crate::measure::Measure;
use crate::sweep::{BARS_PER_CHART, Band, Comparison, MAX_VARIANTS, Plan, PlannedVariant, Progress, Sample, Wanted};
use crate::{Depth, Study, Variant};

/// Candidates that a search tries unless its goal says otherwise.
pub const DEFAULT_TRIALS: usize = 40;

/// The result of a search.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tuning {
    /// What was looked for.
    #[serde(flatten)]
    pub criteria: Criteria,
    /// The best candidate that met the conditions, on the search's replicates and on as many fresh ones.
    pub winner: Option<Winner>,
    /// Every candidate that was tried, in the order of their values.
    pub candidates: Vec<Candidate>,
    /// The winner, or without one the nearest miss, beside the baseline: the trace as given and the fresh replicates.
    pub confirmation: Comparison,
}

/// The candidate to recommend.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Winner {
    /// As the search found it.
    #[serde(flatten)]
    pub candidate: Candidate,
    /// The metric over the fresh replicates.
    pub confirmed: Option<Band>,
    /// The lines of slurm.conf and the commands that make the change.
    pub lines: Vec<String>,
}

impl Study {
    /// Searches the goal's ranges, the grid and the named variants.
    ///
    /// ```
    /// use scenarios::{Scenario, Setting, tune::Range};
    ///
    /// let mut scenario = Scenario::built_in().set("workload.to", 86_400);
    /// scenario.replicates = Some(1);
    /// scenario.goal.ranges.push(Range::parse(Setting::new("partition.gpu.DefMemPerGPU", "125000..250000:62500"))?);
    /// let winner = scenario.load()?.tune(&|_, _| {})?.winner.unwrap();
    /// assert_eq!(winner.candidate.settings[0].1, "125000");
    /// # Ok::<(), scenarios::InputError>(())
    /// ```
    pub fn tune(&self, progress: Progress<'_>) -> Result<Tuning, InputError> {
        let space = Space::of(&self.scenario)?;
        let criteria = Criteria::of(&self.scenario, &space)?;
        let trials = self.scenario.goal.trials.unwrap_or(DEFAULT_TRIALS);
        if !(1..=MAX_VARIANTS).contains(&trials) {
            return Err(InputError::new(
                format!("a search cannot have {trials} trials"),
                format!("give 1 to {MAX_VARIANTS}"),
            ));
        }
        let replicates = self.scenario.replicates_for(trials)?;
        let runs = (trials + 5) * replicates as usize;
        let tuner =
            Tuner { study: self, watched: criteria.watched(), replicates, done: AtomicUsize::new(0), runs, progress };
        let Tried { points, mut candidates, order } = tuner.search(&space, &criteria, trials)?;
        let ranked: Vec<_> = order.iter().map(|&position| (position, space.variant(&points[position]))).collect();
        let (winner, confirmation) = tuner.confirm(&criteria, &mut candidates, &ranked)?;
        let mut by_point: Vec<_> = points.into_iter().zip(candidates).collect();
        by_point.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Tuning { criteria, winner, candidates: by_point.into_iter().map(|(_, it)| it).collect(), confirmation })
    }

    /// The lines that make a variant's changes to the cluster for real.
    fn change_as_lines(&self, variant: &Variant) -> Result<Vec<String>, InputError> {
        let own = crate::choices::Choices::of(&variant.settings, &self.scenario.policies)?;
        let changes: Vec<_> =
            self.scenario.choices(&Variant::default())?.for_site.into_iter().chain(own.for_site).collect();
        let mut files = self.site_files().clone();
        files.add_lines(&variant.add, &variant.gres)?;
        let mut lines = variant.add.clone();
        lines.extend(files.change_as_lines(&Variant::of(changes).pairs())?);
        lines.extend(variant.gres.iter().map(|line| format!("# in gres.conf: {line}")));
        lines.extend(variant.remove.iter().map(|nodes| format!("# remove the nodes {nodes}")));
        if lines.is_empty() {
            lines.push("# slurm.conf needs no change".to_owned());
        }
        Ok(lines)
    }
}

/// What a search has tried: each point with its candidate.
struct Tried {
    points: Vec<Point>,
    candidates: Vec<Candidate>,
    /// Their positions, from the best.
    order: Vec<usize>,
}

struct Tuner<'a> {
    study: &'a Study,
    watched: Vec<Measure>,
    replicates: u32,
    done: AtomicUsize,
    /// About how many runs there will be.
    runs: usize,
    progress: Progress<'a>,
}

impl Tuner<'_> {
    fn search(&self, space: &Space<'_>, criteria: &Criteria, trials: usize) -> Result<Tried, InputError> {
        let wanted = Wanted { watched: &self.watched, depth: Depth::Totals, bars: None };
        let judge = |variants: &[Variant]| -> Result<Vec<Candidate>, InputError> {
            variants.iter().try_for_each(|variant| self.study.check_variant(variant))?;
            let samples = self.run(variants, 0..self.replicates, &wanted)?;
            let each = variants.iter().zip(samples.chunks(self.replicates as usize));
            Ok(each.map(|(variant, samples)| criteria.candidate(variant, samples)).collect())
        };
        let (mut search, mut next) = Search::begin(space.sizes(), trials, self.study.scenario.seed);
        let variants_at = |points: &[Point]| points.iter().map(|point| space.variant(point)).collect::<Vec<_>>();
        let mut candidates = judge(&[variants_at(&next), vec![Variant::default()]].concat())?;
        let baseline = candidates.pop().expect("it came last");
        let mut points = Vec::new();
        loop {
            points.append(&mut next);
            let order = criteria.rank(&mut candidates, &baseline);
            next = search.around(&points[order[0]]);
            if next.is_empty() {
                return Ok(Tried { points, candidates, order });
            }
            candidates.extend(judge(&variants_at(&next))?);
        }
    }

    /// Runs the best candidates in turn on replicates that the search did not use, until one holds there too.
    fn confirm(
        &self,
        criteria: &Criteria,
        candidates: &mut [Candidate],
        ranked: &[(usize, Variant)],
    ) -> Result<(Option<Winner>, Comparison), InputError> {
        let baseline = self.fresh(&Variant::default())?;
        let mut nearest_miss = None;
        for (position, variant) in ranked {
            let candidate = &mut candidates[*position];
            if candidate.standing != Standing::Feasible && nearest_miss.is_some() {
                break;
            }
            let samples = self.fresh(variant)?;
            let comparison = self.comparison(criteria, variant, [&baseline, &samples]);
            if candidate.standing == Standing::Feasible {
                if criteria.shortfall(&samples) == 0.0 {
                    candidate.standing = Standing::Winner;
                    let confirmed = Band::of(samples[1..].iter().filter_map(|sample| sample.watched[0]));
                    let lines = self.study.change_as_lines(variant)?;
                    return Ok((Some(Winner { candidate: candidate.clone(), confirmed, lines }), comparison));
                }
                candidate.standing = Standing::NotConfirmed;
            }
            nearest_miss.get_or_insert(comparison);
        }
        Ok((None, nearest_miss.expect("a search tries at least one candidate")))
    }

    /// The trace as given in full, then the fresh replicates.
    fn fresh(&self, variant: &Variant) -> Result<Vec<Sample>, InputError> {
        let wanted = Wanted { watched: &self.watched, depth: Depth::Causes, bars: Some(BARS_PER_CHART) };
        let run = |replicates| self.run(std::slice::from_ref(variant), replicates, &wanted);
        let (as_given, fresh) = rayon::join(|| run(0..1), || run(self.replicates..2 * self.replicates));
        Ok([as_given?, fresh?].concat())
    }

    fn comparison(&self, criteria: &Criteria, variant: &Variant, samples: [&[Sample]; 2]) -> Comparison {
        let scenario = &self.study.scenario;
        let mut provenance = self.study.provenance();
        provenance.arguments.extend(scenario.sweep_arguments(self.replicates));
        provenance.arguments.extend(scenario.goal.arguments());
        let variants = [&Variant::default(), variant].map(PlannedVariant::of).to_vec();
        let (replicates, metric) = (self.replicates + 1, criteria.metric.clone());
        Comparison::new(
            &Plan { fingerprint: None, provenance, replicates, metric, depth: Depth::Causes, variants },
            samples,
        )
    }

    /// These replicates of each variant, in order.
    fn run(
        &self,
        variants: &[Variant],
        replicates: Replicates<u32>,
        wanted: &Wanted<'_>,
    ) -> Result<Vec<Sample>, InputError> {
        let tasks: Vec<_> =
            variants.iter().flat_map(|variant| replicates.clone().map(move |number| (variant, number))).collect();
        let samples = tasks.into_par_iter().with_max_len(1).map(|(variant, replicate)| {
            let sample = self.study.sample(variant, 0, replicate, wanted);
            let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
            (self.progress)(done, self.runs.max(done));
            sample
        });
        samples.collect()
    }
}
