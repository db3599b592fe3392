//! Running variants and replicates on all cores, and comparing each with the baseline.

mod band;
mod compare;
mod journal;
mod merge;
mod plan;
mod sample;

use std::sync::Mutex;

use rayon::prelude::*;
use slurm_formats::InputError;

pub use band::{Band, Difference};
pub(crate) use compare::as_object;
pub use compare::{Comparison, Entry, GroupChange, Verdict};
pub use journal::{RUNS_FILE, Resumed};
pub(crate) use plan::{BARS_PER_CHART, Plan, PlannedVariant};
pub use plan::{DEFAULT_REPLICATES, MAX_RUNS, MAX_VARIANTS, Shard};
pub(crate) use sample::{Sample, Wanted};

use self::journal::Journal;
use crate::folder::OutFolder;
use crate::{Depth, Provenance, Study, Variant};

/// Is told how many runs are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Lets this process do so many runs at a time, in place of one per core. Call it before the first sweep.
pub fn use_threads(threads: usize) -> Result<(), InputError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    pool.map_err(|error| InputError::new(format!("cannot start {threads} threads: {error}"), "ask for fewer"))
}

/// A sweep that is about to run.
#[derive(Debug)]
pub struct Sweep<'a> {
    study: &'a Study,
    /// The baseline, then the grid, then the named variants.
    variants: Vec<Variant>,
    runs: Runs,
    journal: Option<Journal>,
}

/// The runs of a sweep or of one shard, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Runs {
    plan: Plan,
    shard: Shard,
    samples: Vec<Sample>,
}

impl Study {
    /// Runs the baseline, the grid and the named variants, each with its replicates, and compares them.
    ///
    /// ```
    /// use scenarios::{Scenario, sweep::Verdict};
    ///
    /// let mut scenario = Scenario::built_in().set("workload.to", 86_400);
    /// scenario.replicates = Some(2);
    /// let comparison = scenario.vary("partition.gpu.DefMemPerGPU", [125_000, 126_000]).load()?.sweep()?;
    /// // Four GPUs now need more memory than a node has, so shorter waits are no win.
    /// assert_eq!(comparison.variants[1].verdict, Verdict::LosesJobs);
    /// # Ok::<(), scenarios::InputError>(())
    /// ```
    pub fn sweep(&self) -> Result<Comparison, InputError> {
        Ok(Sweep::new(self, Shard::WHOLE, Depth::Causes)?.run(true, &|_, _| {})?.compare())
    }
}

impl<'a> Sweep<'a> {
    /// Plans one shard of a sweep, and finds any mistake in a variant's settings before the first run.
    pub fn new(study: &'a Study, shard: Shard, depth: Depth) -> Result<Self, InputError> {
        let variants = study.scenario.sweep_variants()?;
        variants.par_iter().find_map_first(|variant| study.check_variant(variant).err()).map_or(Ok(()), Err)?;
        let plan = Plan::new(study, &variants, depth.max(study.scenario.depth_of_expectations()))?;
        Ok(Self { study, variants, runs: Runs { plan, shard, samples: Vec::new() }, journal: None })
    }

    /// Its inputs, with the arguments that repeat it.
    pub fn provenance(&self) -> &Provenance {
        &self.runs.plan.provenance
    }

    /// The number of runs in this shard.
    pub fn run_count(&self) -> usize {
        self.runs.plan.tasks(self.runs.shard).count()
    }

    /// Takes over what an earlier start with the same inputs left in the folder, and notes each new run there.
    pub fn resume_in(&mut self, folder: &OutFolder) -> Result<Resumed, InputError> {
        self.runs.plan.fingerprint = Some(self.study.fingerprint(&self.runs.plan, &self.variants)?);
        let (journal, resumed) = Journal::open(folder, &mut self.runs)?;
        self.journal = Some(journal);
        Ok(resumed)
    }

    /// Does the runs that are left. The result does not depend on the number of threads.
    pub fn run(self, with_charts: bool, progress: Progress<'_>) -> Result<Runs, InputError> {
        let Self { study, variants, mut runs, journal } = self;
        let plan = &runs.plan;
        let left: Vec<_> = plan.tasks(runs.shard).filter(|&task| runs.find(task).is_none()).collect();
        let total = runs.samples.len() + left.len();
        let state = Mutex::new((std::mem::take(&mut runs.samples), journal));
        // Bridging hands the runs out one at a time, which keeps every core busy however they differ in length.
        left.into_iter().par_bridge().try_for_each(|(position, replicate)| {
            let bars = with_charts.then(|| plan.bars_for(position));
            let wanted = Wanted { watched: std::slice::from_ref(&plan.metric), depth: plan.depth, bars };
            let sample = study.sample(&variants[position], position, replicate, &wanted)?;
            let (samples, journal) = &mut *state.lock().expect("no thread panics with the lock");
            journal.iter_mut().try_for_each(|journal| journal.note(&sample))?;
            samples.push(sample);
            progress(samples.len(), total);
            Ok::<(), InputError>(())
        })?;
        runs.samples = state.into_inner().expect("no thread panics with the lock").0;
        runs.sort();
        Ok(runs)
    }
}

impl Runs {
    /// The part of the sweep that these are.
    pub fn shard(&self) -> Shard {
        self.shard
    }

    /// The number of runs.
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    /// Compares each variant with the baseline.
    ///
    /// # Panics
    /// If these are the runs of one shard among several: [`Runs::merge`] them first.
    pub fn compare(&self) -> Comparison {
        assert_eq!(self.shard, Shard::WHOLE, "a comparison needs every shard");
        let samples_of = |position: usize| {
            let position = if self.plan.variants[position].is_baseline { 0 } else { position };
            let first = self.find((position, 0)).expect("a whole sweep has every run");
            &self.samples[first..first + self.plan.replicates as usize]
        };
        Comparison::new(&self.plan, (0..self.plan.variants.len()).map(samples_of))
    }

    fn find(&self, task: (usize, u32)) -> Option<usize> {
        self.samples.binary_search_by_key(&task, Sample::task).ok()
    }

    fn sort(&mut self) {
        self.samples.sort_by_key(Sample::task);
        self.samples.dedup_by_key(|sample| sample.task());
    }
}
