//! The options that say what to simulate.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use scenarios::{Cluster, InputError, Jobs, Scenario, Setting};

/// A scenario file, and options that add to it or take its place.
#[derive(Args)]
pub struct Inputs {
    /// A scenario file; the options add to it
    #[arg(value_name = "SCENARIO.toml", value_hint = ValueHint::FilePath)]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    options: InputOptions,
}

/// The options alone, for commands that take no scenario file.
#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub struct InputOptions {
    /// slurm.conf; gres.conf, topology.conf, job_submit.lua and includes are found beside it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    conf: Option<PathBuf>,
    /// A jobs file, an sacct export, a jobcomp log or SWF; plain, gzip or zstd
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    jobs: Option<PathBuf>,
    /// sacctmgr and scontrol commands, or their saved output
    #[arg(long, value_name = "FILE", num_args = 1.., value_hint = ValueHint::FilePath)]
    setup: Vec<PathBuf>,
    /// Change a setting, such as partition.gpu.DefMemPerGPU=125000; the value `unset` removes one
    #[arg(long, value_name = "KEY=VALUE", num_args = 1..)]
    set: Vec<String>,
    /// Run without a setting that is not modelled
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    ignore: Vec<String>,
    /// slurm (the default), fcfs, easy, conservative or backfill
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// The Slurm release [default: 26.05]
    #[arg(long, value_name = "RELEASE")]
    slurm_version: Option<String>,
    /// Seeds generated jobs, shaken submit times and node failures [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The zone of a dated trace, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// The columns of an sacct export that has no header, as given to sacct -o
    #[arg(long, value_name = "LIST")]
    columns: Option<String>,
}

impl Inputs {
    /// The scenario that the file and the options describe.
    pub fn scenario(self) -> Result<Scenario, InputError> {
        self.options.add_to(self.scenario.map(Scenario::read).transpose()?.unwrap_or_default())
    }

    /// The same, or the built-in study if no file at all is named.
    pub fn scenario_or_built_in(self) -> Result<Scenario, InputError> {
        if self.names_a_file() { self.scenario() } else { self.options.add_to(Scenario::built_in()) }
    }

    /// Whether the user brought inputs of their own.
    pub fn names_a_file(&self) -> bool {
        let InputOptions { conf, jobs, setup, .. } = &self.options;
        self.scenario.is_some() || conf.is_some() || jobs.is_some() || !setup.is_empty()
    }
}

impl InputOptions {
    /// The scenario with these options added; they win over what it says.
    pub fn add_to(self, mut scenario: Scenario) -> Result<Scenario, InputError> {
        scenario.cluster = self.conf.map(Cluster::Conf).or(scenario.cluster);
        scenario.jobs = self.jobs.map(Jobs::File).or(scenario.jobs);
        scenario.setup.extend(self.setup);
        scenario.ignore.extend(self.ignore);
        scenario.release =
            self.slurm_version.map(|release| Setting::new("slurm_version", release)).or(scenario.release);
        scenario.timezone = self.timezone.map(|zone| Setting::new("timezone", zone)).or(scenario.timezone);
        scenario.columns = self.columns.or(scenario.columns);
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.settings.extend(self.policy.map(|policy| Setting::new("policy", policy)));
        for text in &self.set {
            let misplaced = |error| InputError { remedy: "name the scenario file before the options".into(), ..error };
            let setting =
                Setting::parse(text).map_err(|error| if text.ends_with(".toml") { misplaced(error) } else { error });
            scenario.settings.push(setting?);
        }
        Ok(scenario)
    }
}
