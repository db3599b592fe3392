//! What to simulate, before any of its files is read.

mod builtin;
mod document;
mod format;
mod read;
mod variant;

use std::path::PathBuf;

use sim_core::policy::{Custom, Policy};
use slurm_formats::{InputError, SiteFiles};
use workloads::Generator;

pub use format::{SCENARIO_FORMAT, scenario_schema};
pub use variant::{Axis, Place, Setting, Variant};
pub(crate) use variant::{number_of, safer_first};

use crate::Study;
use crate::expect::Expectation;
use crate::measure::Measure;
use crate::tune::Goal;

/// A cluster, its jobs and the questions about them: a scenario file, or the same built in code.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// The question, for the head of a report.
    pub title: Option<String>,
    /// The scenario file that this was read from.
    pub file: Option<PathBuf>,
    /// The cluster. Without one, an SWF trace runs on its header's `MaxProcs`.
    pub cluster: Option<Cluster>,
    /// Files of `sacctmgr` and `scontrol` commands, or of their saved output.
    pub setup: Vec<PathBuf>,
    /// Settings to run without, although they are not modelled.
    pub ignore: Vec<String>,
    /// The release that the cluster runs, as a `slurm_version` setting.
    pub release: Option<Setting>,
    /// The jobs.
    pub jobs: Option<Jobs>,
    /// The zone of a dated trace, as a `timezone` setting; by default the machine's.
    pub timezone: Option<Setting>,
    /// The columns of an sacct export that has no header.
    pub columns: Option<String>,
    /// Seeds generated jobs, shaken submit times and node failures.
    pub seed: u64,
    /// Changes that the baseline and every variant have; a later one wins.
    pub settings: Vec<Setting>,
    /// A sweep tries every combination of these values.
    pub grid: Vec<Axis>,
    /// A sweep tries each of these too.
    pub variants: Vec<Variant>,
    /// Runs of each variant: the trace as given, then with submit times shaken.
    pub replicates: Option<u32>,
    /// The number by which variants are judged; by default the mean wait.
    pub metric: Measure,
    /// What must hold.
    pub expectations: Vec<Expectation>,
    /// What [`Study::tune`] looks for.
    pub goal: Goal,
    /// Policies of one's own, which the key `policy` then takes by name.
    pub policies: Vec<Custom>,
}

/// Where a cluster is described.
#[derive(Clone, Debug)]
pub enum Cluster {
    /// In this slurm.conf and the files beside it.
    Conf(PathBuf),
    /// In files that have been read, or texts.
    Files(Box<SiteFiles>),
}

/// Where jobs come from.
#[derive(Clone, Debug)]
pub enum Jobs {
    /// A jobs file, an sacct export, a jobcomp log or SWF.
    File(PathBuf),
    /// A generator, with where its settings were typed.
    Generated(Box<Generator>, Place),
}

impl Scenario {
    /// Takes the cluster from a slurm.conf.
    #[must_use]
    pub fn conf(mut self, path: impl Into<PathBuf>) -> Self {
        self.cluster = Some(Cluster::Conf(path.into()));
        self
    }

    /// Takes the jobs from a jobs file, an sacct export, a jobcomp log or SWF.
    #[must_use]
    pub fn jobs(mut self, path: impl Into<PathBuf>) -> Self {
        self.jobs = Some(Jobs::File(path.into()));
        self
    }

    /// Changes a setting, as `--set` does.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push(Setting::new(key, value));
        self
    }

    /// Gives a key several values, as `--vary` does.
    #[must_use]
    pub fn vary(mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).collect();
        self.add_axis(Axis { key: key.to_owned(), values, place: Place::default() });
        self
    }

    /// Lets the key `policy` take this name. `make` gives a fresh policy for each run.
    #[must_use]
    pub fn with_policy<P: Policy + 'static>(
        mut self,
        name: &str,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Self {
        self.policies.push(Custom::new(name, make));
        self
    }

    /// Adds an axis to the grid, in place of any with the same key.
    pub fn add_axis(&mut self, axis: Axis) {
        self.grid.retain(|earlier| !earlier.key.eq_ignore_ascii_case(&axis.key));
        self.grid.push(axis);
    }

    /// Whether there is anything for a sweep to compare.
    pub fn has_variants(&self) -> bool {
        !(self.grid.is_empty() && self.variants.is_empty())
    }

    /// Reads the files, once for all variants.
    pub fn load(self) -> Result<Study, InputError> {
        Study::load(self)
    }
}
