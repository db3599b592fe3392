//! `queuecast generate`.

use std::path::PathBuf;

use scenarios::folder::OutFolder;
use scenarios::{InputError, Jobs, Place};
use workloads::{Generator, Trace, jobs_file};

use super::Status;
use crate::inputs::Inputs;
use crate::output;

const FILE: &str = "jobs.csv";

#[derive(clap::Args)]
#[command(
    after_help = "With --conf the jobs fit that cluster, and any two of --count, --days and --load fix the third."
)]
pub struct Generate {
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(clap::Args)]
struct Destination {
    /// Print one JSON object that describes the workload, and without --out holds it
    #[arg(long)]
    json: bool,
    /// Write jobs.csv to this folder, in place of standard output
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Workload")]
struct Settings {
    /// Submissions; an array is one [default: 1000]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// The days over which they arrive
    #[arg(long)]
    days: Option<f64>,
    /// The share of the cluster that they ask for [default: 0.8]
    #[arg(long, value_name = "SHARE")]
    load: Option<f64>,
    /// Users, unless the cluster's accounts name them [default: 40]
    #[arg(long, value_name = "N")]
    users: Option<usize>,
    /// How far the rate swings over a day, from 0 to 1 [default: 0.5]
    #[arg(long, value_name = "SHARE")]
    daily_cycle: Option<f64>,
    /// The rate at weekends, relative to weekdays [default: 0.6]
    #[arg(long, value_name = "FACTOR")]
    weekend: Option<f64>,
    /// The share of submissions in bursts from one user [default: 0.2]
    #[arg(long, value_name = "SHARE")]
    bursts: Option<f64>,
    /// The mean number of jobs in a burst [default: 12]
    #[arg(long, value_name = "N")]
    burst_size: Option<u32>,
    /// The share of submissions that are arrays [default: 0.01]
    #[arg(long, value_name = "SHARE")]
    arrays: Option<f64>,
    /// The mean number of tasks in an array [default: 10]
    #[arg(long, value_name = "N")]
    array_size: Option<u32>,
    /// The share of submissions that ask for GPUs [default: enough to load the GPU nodes]
    #[arg(long, value_name = "SHARE")]
    gpu_share: Option<f64>,
    /// How often GPU jobs ask for 1, 2, 4, 8... GPUs, such as 6,2,1
    #[arg(long, value_name = "WEIGHTS", value_delimiter = ',')]
    gpu_mix: Option<Vec<f64>>,
    /// The share of submissions that take the default memory [default: 0.5]
    #[arg(long, value_name = "SHARE")]
    default_memory: Option<f64>,
    /// The median run time [default: 3600]
    #[arg(long, value_name = "SECONDS")]
    median_runtime: Option<i64>,
    /// The longest run time [default: 172800]
    #[arg(long, value_name = "SECONDS")]
    max_runtime: Option<i64>,
    /// The most nodes in a job [default: 256]
    #[arg(long, value_name = "N")]
    max_nodes: Option<u32>,
    /// Time limits are up to this many times the run time [default: 4]
    #[arg(long, value_name = "FACTOR")]
    overestimate: Option<f64>,
}

impl Settings {
    fn over(self, base: Generator) -> Generator {
        Generator {
            jobs: self.count.or(base.jobs),
            days: self.days.or(base.days),
            load: self.load.or(base.load),
            users: self.users.unwrap_or(base.users),
            daily_cycle: self.daily_cycle.unwrap_or(base.daily_cycle),
            weekend: self.weekend.unwrap_or(base.weekend),
            bursts: self.bursts.unwrap_or(base.bursts),
            burst_size: self.burst_size.unwrap_or(base.burst_size),
            arrays: self.arrays.unwrap_or(base.arrays),
            array_size: self.array_size.unwrap_or(base.array_size),
            gpu_share: self.gpu_share.or(base.gpu_share),
            gpu_mix: self.gpu_mix.unwrap_or(base.gpu_mix),
            default_memory: self.default_memory.unwrap_or(base.default_memory),
            median_runtime: self.median_runtime.unwrap_or(base.median_runtime),
            max_runtime: self.max_runtime.unwrap_or(base.max_runtime),
            max_nodes: self.max_nodes.unwrap_or(base.max_nodes),
            overestimate: self.overestimate.unwrap_or(base.overestimate),
        }
    }

    /// The scenario's generator, or else the default one, with these settings.
    fn apply(self, jobs: Option<Jobs>) -> Result<Jobs, InputError> {
        let (base, place) = match jobs {
            None => (Generator::default(), Place::default()),
            Some(Jobs::Generated(generator, place)) => (*generator, place),
            // Here `--jobs 500` can only be a count.
            Some(Jobs::File(path)) => {
                let count = path.to_str().and_then(|count| count.parse().ok()).ok_or_else(|| {
                    InputError::new(
                        "generate makes its own jobs",
                        "leave out --jobs; `queuecast export` converts a trace",
                    )
                })?;
                (Generator { jobs: Some(count), ..Generator::default() }, Place::default())
            }
        };
        Ok(Jobs::Generated(Box::new(self.over(base)), place))
    }
}

impl Generate {
    pub fn run(self) -> Result<Status, InputError> {
        if self.destination.out.as_ref().and_then(|path| path.extension()).is_some_and(|ending| ending == "csv") {
            return Err(InputError::new(
                "--out names a folder",
                "for one file, redirect: queuecast generate > jobs.csv",
            ));
        }
        let mut scenario = self.inputs.scenario()?;
        scenario.jobs = Some(self.settings.apply(scenario.jobs)?);
        let seed = scenario.seed;
        if scenario.cluster.is_none() && scenario.setup.is_empty() {
            return self.destination.write(&scenario.trace_alone()?, seed, scenario.file.as_slice());
        }
        let study = scenario.load()?;
        self.destination.write(&study.baseline()?.trace, seed, &study.input_files())
    }
}

impl Destination {
    fn write(&self, trace: &Trace, seed: u64, inputs: &[PathBuf]) -> Result<Status, InputError> {
        if let Some(path) = &self.out {
            let mut folder = OutFolder::open(path, &[FILE], inputs)?;
            folder.commit([folder.stage(FILE, |out| jobs_file::write(out, trace))?])?;
        }
        output::print(|out| match (self.json, self.out.is_some()) {
            (true, is_saved) => reports::write_json(out, &description(trace, seed, is_saved)?),
            (false, false) => jobs_file::write(out, trace),
            (false, true) => Ok(()),
        })?;
        Ok(Status::Done)
    }
}

fn description(trace: &Trace, seed: u64, is_saved: bool) -> std::io::Result<serde_json::Value> {
    let submits = || trace.workload.jobs.iter().map(|job| job.submit.0);
    let mut description = serde_json::json!({
        "jobs": trace.workload.jobs.len(),
        "first_submit_s": submits().min(),
        "last_submit_s": submits().max(),
        "seed": seed,
    });
    if !is_saved {
        let mut text = Vec::new();
        jobs_file::write(&mut text, trace)?;
        description["csv"] = String::from_utf8_lossy(&text).into();
    }
    Ok(description)
}
