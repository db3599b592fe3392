//! Use and queue length over time.

use serde::{Deserialize, Serialize};

use super::jobs::share_awake;
use super::{Capacity, Span, job_results, ratio};
use crate::schedule::State;
use crate::{DAY, HOUR, MINUTE, PartitionId, Schedule, Seconds, SimTime, Site, Workload};

/// Equal steps of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    /// The second at which the first step begins.
    pub start_s: i64,
    /// The length of a step.
    pub step_s: Seconds,
    /// The number of steps.
    pub steps: usize,
}

impl Grid {
    /// Covers the span with at most so many steps of a round length.
    pub fn covering(span: Span, most_steps: usize) -> Self {
        const ROUND: [Seconds; 9] = [1, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY];
        let seconds = span.seconds().max(1) as u64;
        let shortest = seconds.div_ceil(most_steps.max(1) as u64) as Seconds;
        let unit = ROUND.into_iter().rfind(|&unit| unit <= shortest).unwrap_or(1);
        let step_s = SimTime(shortest).ceil_to(unit).0;
        Self { start_s: span.start.0, step_s, steps: seconds.div_ceil(step_s as u64) as usize }
    }

    /// The time that one step covers.
    pub fn step(&self, index: usize) -> Span {
        let start = SimTime(self.start_s + self.step_s * index as i64);
        Span { start, end: start + self.step_s }
    }

    fn span(&self) -> Span {
        Span { start: SimTime(self.start_s), end: self.step(self.steps).start }
    }

    fn index(&self, time: SimTime) -> usize {
        ((time.0 - self.start_s) / self.step_s) as usize
    }
}

/// Means over each step of a grid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The steps.
    pub grid: Grid,
    /// The share of CPUs held.
    pub cpu_use: Vec<f64>,
    /// The share of memory held; empty without memory.
    pub memory_use: Vec<f64>,
    /// The share of GPUs held; empty without GPUs.
    pub gpu_use: Vec<f64>,
    /// Jobs running.
    pub running: Vec<f64>,
    /// Jobs waiting.
    pub waiting: Vec<f64>,
    /// The mean wait of the jobs submitted in the step, if any of them started.
    pub mean_wait_s: Vec<Option<f64>>,
}

impl Series {
    /// Of one partition's jobs, or of all.
    pub fn of(site: &Site, workload: &Workload, schedule: &Schedule, grid: Grid, only: Option<PartitionId>) -> Self {
        let [mut cpus, mut memory, mut gpus, mut running, mut waiting] = [(); 5].map(|()| Level::new(grid));
        let mut waits = vec![(0.0, 0.0); grid.steps];
        let whole = grid.span();
        for result in job_results(workload, schedule).filter(|job| only.is_none() || job.first().partition == only) {
            for (_, run, stay) in result.runs() {
                cpus.add(stay, f64::from(run.cpus) * share_awake(run, stay));
                memory.add(stay, run.memory.0 as f64);
                gpus.add(stay, run.gpus.into());
                running.add(stay, 1.0);
            }
            result.stays_in_queue().for_each(|stay| waiting.add(stay, 1.0));
            if result.last().state == State::Pending {
                let start = result.runs().next_back().map_or(result.job.submit, |(_, _, stay)| stay.end);
                waiting.add(Span { start, end: whole.end }, 1.0);
            }
            if let Some(wait) = result.wait().filter(|_| (whole.start..whole.end).contains(&result.job.submit)) {
                let (sum, count) = &mut waits[grid.index(result.job.submit)];
                *sum += wait as f64;
                *count += 1.0;
            }
        }
        let capacity = Capacity::of(site, only);
        Self {
            grid,
            cpu_use: cpus.means(capacity.cpus),
            memory_use: memory.means(capacity.memory.0),
            gpu_use: gpus.means(capacity.gpus),
            running: running.means(1),
            waiting: waiting.means(1),
            mean_wait_s: waits.into_iter().map(|(sum, count)| ratio(sum, count)).collect(),
        }
    }
}

/// A quantity that rises and falls, kept as differences so that a long stay costs no more than a short one.
struct Level {
    grid: Grid,
    /// How much more each step holds than the one before, in amount times seconds.
    rises: Vec<f64>,
}

impl Level {
    fn new(grid: Grid) -> Self {
        Self { grid, rises: vec![0.0; grid.steps + 2] }
    }

    fn add(&mut self, stay: Span, amount: f64) {
        let stay = stay.within(self.grid.span());
        if stay.seconds() > 0 && amount > 0.0 {
            self.change(stay.start, amount);
            self.change(stay.end, -amount);
        }
    }

    fn change(&mut self, time: SimTime, amount: f64) {
        let index = self.grid.index(time);
        let step = self.grid.step(index);
        self.rises[index] += amount * (step.end - time) as f64;
        self.rises[index + 1] += amount * (time - step.start) as f64;
    }

    fn means(&self, capacity: u64) -> Vec<f64> {
        let full = capacity as f64 * self.grid.step_s as f64;
        let means = self.rises[..self.grid.steps].iter().scan(0.0, |held, rise| {
            *held += rise;
            ratio(f64::max(*held, 0.0), full)
        });
        means.collect()
    }
}
