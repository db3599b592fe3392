//! Drawing jobs: first what they are, then, once their total is known, when they come.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use sim_core::workload::{Array, Job, JobOptions};
use sim_core::{Limit, MINUTE, OptionsId, Seconds, UserId, Workload};
use slurm_formats::InputError;

use super::Generator;
use super::arrivals::Rhythm;
use super::pools::{Cluster, Pool};
use crate::intern::Interner;

/// The standard deviations of the logarithms of run times, of those within a burst, and of sizes.
const RUNTIME_SPREAD: f64 = 1.3;
const BURST_SPREAD: f64 = 0.15;
const SIZE_SPREAD: f64 = 1.5;
/// The limits that people type, in minutes; beyond them, whole days.
const ROUND_LIMITS: [Seconds; 11] = [5, 10, 15, 30, 60, 120, 240, 360, 480, 720, 1440];

/// The random streams, one per purpose.
#[derive(Clone, Copy)]
#[repr(u64)]
enum Stream {
    Jobs = 1 << 33,
    Times,
}

fn random(seed: u64, stream: Stream) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream as u64);
    random
}

/// Jobs without submit times or limits.
pub struct Draws<'a> {
    settings: &'a Generator,
    cluster: &'a Cluster,
    jobs: Vec<Draw>,
}

#[derive(Clone, Copy)]
struct Draw {
    request: Request,
    user: u32,
    runtime: f32,
    /// Whether it follows the job before it in a burst.
    follows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Request {
    pool: u32,
    size: u32,
    memory_quarters: u32,
    tasks: u32,
}

/// Picks positions in proportion to their weights.
struct Weights(Vec<f64>);

impl Weights {
    fn new(weights: impl Iterator<Item = f64>) -> Self {
        let running_total = |total: &mut f64, weight: f64| {
            *total += weight;
            Some(*total)
        };
        Self(weights.scan(0.0, running_total).collect())
    }

    fn pick(&self, random: &mut impl Rng) -> usize {
        let point = random.random::<f64>() * self.0[self.0.len() - 1];
        self.0.partition_point(|&total| total <= point).min(self.0.len() - 1)
    }
}

impl<'a> Draws<'a> {
    /// Draws so many jobs, whose commonest size is about `usual_size` nodes.
    pub fn new(settings: &'a Generator, cluster: &'a Cluster, count: usize, usual_size: f64, seed: u64) -> Self {
        let mut random = random(seed, Stream::Jobs);
        let (kinds, weights): (Vec<(u32, u32)>, Vec<f64>) = kinds(settings, cluster, usual_size).into_iter().unzip();
        let weights = Weights::new(weights.into_iter());
        let users = Weights::new((1..=cluster.users.len()).map(|rank| 1.0 / rank as f64));
        let (share, size) = (settings.bursts, f64::from(settings.burst_size));
        let burst_chance = share / (share + size * (1.0 - share));
        let mut jobs = Vec::with_capacity(count);
        while jobs.len() < count {
            let (pool, size) = kinds[weights.pick(&mut random)];
            let mut around = |chance: f64, mean: u32| {
                if random.random_bool(chance) { random.random_range(2..=2 * mean - 2) } else { 1 }
            };
            let tasks = around(settings.arrays, settings.array_size).min(cluster.most_array_tasks).max(1);
            let in_burst = around(burst_chance, settings.burst_size) as usize;
            let memory_quarters = random.random_range(1..=4) * u32::from(!random.random_bool(settings.default_memory));
            let request = Request { pool, size, memory_quarters, tasks };
            let user = users.pick(&mut random) as u32;
            let runtime = settings.median_runtime as f64 * log_normal(&mut random, RUNTIME_SPREAD);
            for index in 0..in_burst.min(count - jobs.len()) {
                let runtime = (runtime * log_normal(&mut random, BURST_SPREAD)) as f32;
                jobs.push(Draw { request, user, runtime, follows: index > 0 });
            }
        }
        Self { settings, cluster, jobs }
    }

    fn pool(&self, job: &Draw) -> &Pool {
        &self.cluster.pools[job.request.pool as usize]
    }

    fn longest(&self, job: &Draw) -> Seconds {
        self.pool(job).max_time.unwrap_or(Seconds::MAX).min(self.settings.max_runtime).max(1)
    }

    fn runtime(&self, job: &Draw) -> Seconds {
        (job.runtime as Seconds).clamp(1, self.longest(job))
    }

    /// Node-seconds that all the jobs ask for.
    pub fn demand(&self) -> f64 {
        let of = |job: &Draw| {
            self.pool(job).in_nodes(job.request.size) * f64::from(job.request.tasks) * self.runtime(job) as f64
        };
        self.jobs.iter().map(of).sum()
    }

    /// Scales the run times until the jobs ask for so many node-seconds.
    pub fn stretched_to(mut self, wanted: f64) -> Result<Self, InputError> {
        // Run times are bounded, so one step falls short.
        for _ in 0..30 {
            let factor = wanted / self.demand();
            if (factor - 1.0).abs() < 0.002 {
                return Ok(self);
            }
            self.jobs.iter_mut().for_each(|job| job.runtime *= factor as f32);
        }
        let (problem, remedy) = if self.demand() < wanted {
            ("so few jobs cannot make this load", "raise jobs, max_runtime or max_nodes, or leave out days")
        } else {
            ("so many jobs exceed this load even when tiny", "lower jobs, or leave out days")
        };
        Err(InputError::new(problem, remedy))
    }

    /// Spreads the jobs over so many seconds and gives them limits.
    pub fn into_workload(self, span: f64, seed: u64) -> Workload {
        let mut random = random(seed, Stream::Times);
        let bursts = || self.jobs.chunk_by(|_, next| next.follows);
        let gaps: Vec<f64> = (0..=bursts().count()).map(|_| random.sample(Exp1)).collect();
        let (rhythm, whole, mut passed) = (Rhythm::new(self.settings, span), gaps.iter().sum::<f64>(), 0.0);
        let (mut jobs, mut requests) = (Vec::with_capacity(self.jobs.len()), Interner::default());
        for (burst, gap) in bursts().zip(gaps) {
            passed += gap;
            let mut submit = rhythm.moment(passed / whole);
            let needed = burst.iter().map(|job| self.runtime(job)).max().unwrap_or_default() as f64;
            let guess = (needed * random.random_range(1.0..=self.settings.overestimate)) as Seconds;
            let limit = round_limit(guess + 1).min(self.pool(&burst[0]).max_time.unwrap_or(Seconds::MAX));
            let options = OptionsId(requests.number_owned(burst[0].request));
            for job in burst {
                let (runtime, time_limit) = (self.runtime(job), Some(Limit::of_seconds(limit)));
                jobs.push(Job { submit, runtime, time_limit, user: UserId(job.user), options, ..Job::default() });
                submit = submit + random.random_range(0..=2);
            }
        }
        jobs.sort_by_key(|job| job.submit);
        let options = requests.into_values().map(|request| JobOptions {
            array: (request.tasks > 1).then(|| Array {
                tasks: (0..request.tasks).collect(),
                throttle: None,
                runtimes: Vec::new(),
            }),
            ..self.cluster.pools[request.pool as usize].options(request.size, request.memory_quarters)
        });
        Workload { jobs, options: options.collect(), users: self.cluster.users.clone(), ..Workload::default() }
    }
}

/// Each pool and size with its weight, so that pools are loaded alike unless `gpu_share` says otherwise.
fn kinds(settings: &Generator, cluster: &Cluster, usual_size: f64) -> Vec<((u32, u32), f64)> {
    let mut kinds = Vec::new();
    for (pool, index) in cluster.pools.iter().zip(0..) {
        let weight = |size: u32| match &settings.gpu_mix[..] {
            [_, ..] if pool.has_gpus() => settings.gpu_mix.get(size.ilog2() as usize).copied().unwrap_or(0.0),
            _ => (-(pool.in_nodes(size) / usual_size).ln().powi(2) / (2.0 * SIZE_SPREAD.powi(2))).exp(),
        };
        let sizes: Vec<(u32, f64)> = pool.sizes().into_iter().map(|size| (size, weight(size).max(1e-100))).collect();
        let demand: f64 = sizes.iter().map(|&(size, weight)| pool.in_nodes(size) * weight).sum();
        kinds.extend(sizes.into_iter().map(|(size, weight)| ((index, size), weight * pool.nodes / demand)));
    }
    if let Some(share) = settings.gpu_share {
        let has_gpus = |kind: (u32, u32)| cluster.pools[kind.0 as usize].has_gpus();
        let total = |gpus: bool| {
            kinds.iter().filter(|(kind, _)| has_gpus(*kind) == gpus).map(|(_, weight)| weight).sum::<f64>()
        };
        let (with, without) = (share / total(true), (1.0 - share) / total(false));
        kinds.iter_mut().for_each(|(kind, weight)| *weight *= if has_gpus(*kind) { with } else { without });
    }
    kinds
}

fn log_normal(random: &mut impl Rng, spread: f64) -> f64 {
    (spread * random.sample::<f64, _>(StandardNormal)).exp()
}

fn round_limit(seconds: Seconds) -> Seconds {
    let day = ROUND_LIMITS[ROUND_LIMITS.len() - 1] * MINUTE;
    let listed = ROUND_LIMITS.iter().map(|minutes| minutes * MINUTE).find(|&limit| limit >= seconds);
    listed.unwrap_or((seconds + day - 1) / day * day)
}
