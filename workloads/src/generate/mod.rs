//! Seeded synthetic workloads.

mod arrivals;
mod draw;
mod pools;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sim_core::{DAY, HOUR, Seconds, Site, YEAR};
use slurm_formats::InputError;

use self::draw::Draws;
use self::pools::Cluster;
use crate::{Format, MAX_JOBS, Trace, limits};

/// The settings of a synthetic workload.
///
/// On a cluster, any two of `jobs`, `days` and `load` fix the third. Given all three, jobs are sized to fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Generator {
    /// Submissions; an array is one. By default 1,000, unless `days` says more.
    pub jobs: Option<usize>,
    /// The days over which they arrive.
    pub days: Option<f64>,
    /// The share of the cluster that they ask for. By default 0.8, unless `jobs` and `days` fix it.
    pub load: Option<f64>,
    /// Users, of whom a few submit most. Where the cluster has accounts, its own users are taken.
    pub users: usize,
    /// How far the rate swings over a day: 0 is flat, and 1 falls to nothing at night.
    pub daily_cycle: f64,
    /// The rate at weekends, relative to weekdays.
    pub weekend: f64,
    /// The share of submissions that come in bursts of like jobs from one user.
    pub bursts: f64,
    /// The mean number of jobs in a burst.
    pub burst_size: u32,
    /// The share of submissions that are arrays.
    pub arrays: f64,
    /// The mean number of tasks in an array.
    pub array_size: u32,
    /// The share of submissions that ask for GPUs. By default, what loads GPU nodes like the others.
    pub gpu_share: Option<f64>,
    /// How often GPU jobs ask for 1, 2, 4, 8 and so on GPUs, as weights. By default they are sized like other jobs.
    pub gpu_mix: Vec<f64>,
    /// The share of submissions that name no memory, where the cluster has a default.
    pub default_memory: f64,
    /// The median run time in seconds.
    pub median_runtime: Seconds,
    /// The longest run time in seconds; a partition's `MaxTime` may lower it.
    pub max_runtime: Seconds,
    /// The most nodes in a job; a quarter of its partition may lower it.
    pub max_nodes: u32,
    /// Time limits are up to this many times the run time, then rounded up as people do.
    pub overestimate: f64,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            jobs: None,
            days: None,
            load: None,
            users: 40,
            daily_cycle: 0.5,
            weekend: 0.6,
            bursts: 0.2,
            burst_size: 12,
            arrays: 0.01,
            array_size: 10,
            gpu_share: None,
            gpu_mix: Vec::new(),
            default_memory: 0.5,
            median_runtime: HOUR,
            max_runtime: 2 * DAY,
            max_nodes: 256,
            overestimate: 4.0,
        }
    }
}

const DEFAULT_JOBS: usize = 1000;
const DEFAULT_LOAD: f64 = 0.8;
/// The commonest job size, in nodes, unless the settings force another.
const USUAL_SIZE: f64 = 0.125;
/// Jobs drawn to estimate the mean demand of one.
const PILOT_JOBS: usize = 20_000;
const LEAST_SIZE: f64 = 1e-4;

impl Generator {
    /// Draws the jobs. With a cluster they name its partitions and fit its nodes; a load needs one.
    ///
    /// ```
    /// let generator = workloads::Generator { jobs: Some(50), ..Default::default() };
    /// assert_eq!(generator.generate(None, 7).unwrap().workload.jobs.len(), 50);
    /// ```
    pub fn generate(&self, site: Option<&Site>, seed: u64) -> Result<Trace, InputError> {
        self.check()?;
        let cluster = Cluster::of(site, self)?;
        let draw = |jobs: usize, size: f64| Draws::new(self, &cluster, jobs, size, seed);
        let mean_demand = |size: f64| draw(PILOT_JOBS, size).demand() / PILOT_JOBS as f64;
        let span = self.days.map(|days| days * DAY as f64);
        let busy_nodes = self.load.unwrap_or(DEFAULT_LOAD) * cluster.nodes();
        let (draws, span) = match (self.jobs, span) {
            (jobs, None) => {
                let draws = draw(jobs.unwrap_or(DEFAULT_JOBS), USUAL_SIZE);
                let span = draws.demand() / busy_nodes;
                (draws, span)
            }
            (Some(jobs), Some(span)) if self.load.is_none() => (draw(jobs, USUAL_SIZE), span),
            (Some(jobs), Some(span)) => {
                let wanted = busy_nodes * span;
                let size = bisect(LEAST_SIZE, self.max_nodes.into(), |size| mean_demand(size) * jobs as f64 > wanted);
                (draw(jobs, size).stretched_to(wanted)?, span)
            }
            (None, Some(span)) => {
                let jobs = (busy_nodes * span / mean_demand(USUAL_SIZE)).ceil() as usize;
                limits::check_jobs(jobs)?;
                (draw(jobs, USUAL_SIZE).stretched_to(busy_nodes * span)?, span)
            }
        };
        limits::check_seconds("the span of the submissions", span as Seconds)?;
        limits::checked(Trace { format: Format::Generated, ..Trace::from(draws.into_workload(span, seed)) })
    }

    fn check(&self) -> Result<(), InputError> {
        let year = YEAR as f64;
        let bounds = [
            ("jobs", self.jobs.map(|jobs| jobs as f64), 1.0, MAX_JOBS as f64),
            ("days", self.days, 0.001, 36_500.0),
            ("load", self.load, 0.001, 1000.0),
            ("users", Some(self.users as f64), 1.0, 1e6),
            ("daily_cycle", Some(self.daily_cycle), 0.0, 1.0),
            ("weekend", Some(self.weekend), 0.0, 10.0),
            ("bursts", Some(self.bursts), 0.0, 1.0),
            ("burst_size", Some(self.burst_size.into()), 2.0, 1e6),
            ("arrays", Some(self.arrays), 0.0, 1.0),
            ("array_size", Some(self.array_size.into()), 2.0, 1e4),
            ("gpu_share", self.gpu_share, 0.0, 1.0),
            ("the sum of gpu_mix", self.gpu_mix.iter().copied().reduce(|a, b| a + b), 1e-9, 1e9),
            ("the least of gpu_mix", self.gpu_mix.iter().copied().reduce(f64::min), 0.0, 1e9),
            ("default_memory", Some(self.default_memory), 0.0, 1.0),
            ("median_runtime", Some(self.median_runtime as f64), 1.0, year),
            ("max_runtime", Some(self.max_runtime as f64), 1.0, year),
            ("max_nodes", Some(self.max_nodes.into()), 1.0, 1e6),
            ("overestimate", Some(self.overestimate), 1.0, 1000.0),
        ];
        for (name, value, least, most) in bounds {
            if let Some(value) = value.filter(|value| !(least..=most).contains(value)) {
                return Err(InputError::new(
                    format!("{name} is {value}"),
                    format!("write a number from {least} to {most}"),
                ));
            }
        }
        let tasks_per_job = 1.0 + self.arrays * f64::from(self.array_size - 1);
        limits::check_jobs((self.jobs.unwrap_or(0) as f64 * tasks_per_job) as usize)
    }
}

/// Where `is_too_high` turns true, on a logarithmic scale.
fn bisect(mut low: f64, mut high: f64, is_too_high: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..10 {
        let middle = (low * high).sqrt();
        if is_too_high(middle) { high = middle } else { low = middle }
    }
    (low * high).sqrt()
}
