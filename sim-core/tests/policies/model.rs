//! The policies on a pool, against a slow and obvious reading of their rules.

use sim_core::{Site, Workload};

use crate::random::{PROCESSORS, pool_jobs};
use crate::{one_cpu_nodes, run, settings, starts};

/// Every time in the random workloads is a multiple of this.
const TICK: i64 = 10;

#[derive(Clone, Copy)]
struct Job {
    submit: usize,
    width: u32,
    runtime: usize,
    limit: usize,
}

/// Processors in use, tick by tick.
#[derive(Clone)]
struct Plan(Vec<u32>);

impl Plan {
    fn earliest(&self, job: Job, now: usize) -> usize {
        (now..)
            .find(|&start| self.0[start..start + job.limit].iter().all(|used| used + job.width <= PROCESSORS))
            .unwrap()
    }

    fn add(&mut self, job: Job, start: usize) {
        self.0[start..start + job.limit].iter_mut().for_each(|used| *used += job.width);
    }

    fn remove(&mut self, job: Job, start: usize) {
        self.0[start..start + job.limit].iter_mut().for_each(|used| *used -= job.width);
    }
}

struct Model {
    jobs: Vec<Job>,
    plan: Plan,
    waiting: Vec<usize>,
    /// In the order in which they started.
    running: Vec<usize>,
    starts: Vec<usize>,
}

impl Model {
    fn new(workload: &Workload) -> Self {
        let ticks = |seconds: i64| (seconds / TICK) as usize;
        let jobs = workload.jobs.iter().map(|job| Job {
            submit: ticks(job.submit.0),
            width: workload.options[job.options].resources.tasks.unwrap(),
            runtime: ticks(job.runtime),
            limit: ticks(job.time_limit.unwrap().or_a_year()),
        });
        let jobs: Vec<Job> = jobs.collect();
        let horizon = jobs[jobs.len() - 1].submit + jobs.iter().map(|job| job.limit).sum::<usize>();
        Self {
            plan: Plan(vec![0; 2 * horizon]),
            waiting: Vec::new(),
            running: Vec::new(),
            starts: vec![0; jobs.len()],
            jobs,
        }
    }

    fn submitted(&self, now: usize) -> Vec<usize> {
        (0..self.jobs.len()).filter(|&id| self.jobs[id].submit == now).collect()
    }

    fn end_one(&mut self, now: usize) -> bool {
        let position = self.running.iter().position(|&id| self.starts[id] + self.jobs[id].runtime == now);
        position
            .map(|position| self.running.remove(position))
            .map(|id| self.plan.remove(self.jobs[id], self.starts[id]))
            .is_some()
    }

    fn is_over(&self, now: usize) -> bool {
        self.waiting.is_empty() && now > self.jobs[self.jobs.len() - 1].submit
    }

    fn seconds(self) -> Vec<Option<i64>> {
        self.starts.into_iter().map(|tick| Some(tick as i64 * TICK)).collect()
    }

    /// Plans afresh in each pass. Without `reservations` it stops at the first blocked job.
    fn backfill(mut self, reservations: Option<usize>) -> Vec<Option<i64>> {
        for now in 0.. {
            self.waiting.extend(self.submitted(now));
            while self.end_one(now) {}
            let (mut plan, mut blocked) = (self.plan.clone(), 0);
            for id in self.waiting.clone() {
                let (job, start) = (self.jobs[id], plan.earliest(self.jobs[id], now));
                if start == now {
                    self.plan.add(job, now);
                    self.starts[id] = now;
                    self.running.push(id);
                    self.waiting.retain(|&other| other != id);
                } else {
                    blocked += 1;
                }
                match reservations {
                    None if blocked > 0 => break,
                    Some(most) if start > now && blocked > most => {}
                    _ => plan.add(job, start),
                }
            }
            if self.is_over(now) {
                break;
            }
        }
        self.seconds()
    }

    fn conservative(mut self) -> Vec<Option<i64>> {
        let mut by_last_change: Vec<usize> = Vec::new();
        for now in 0.. {
            for id in self.submitted(now) {
                self.starts[id] = self.plan.earliest(self.jobs[id], now);
                self.plan.add(self.jobs[id], self.starts[id]);
                self.waiting.push(id);
                by_last_change.push(id);
            }
            while self.end_one(now) {
                for &id in &self.waiting {
                    self.plan.remove(self.jobs[id], self.starts[id]);
                    let start = self.plan.earliest(self.jobs[id], now);
                    self.plan.add(self.jobs[id], start);
                    if std::mem::replace(&mut self.starts[id], start) != start {
                        by_last_change.retain(|&other| other != id);
                        by_last_change.push(id);
                    }
                }
            }
            self.running.extend(by_last_change.extract_if(.., |id| self.starts[*id] == now));
            self.waiting.retain(|&id| self.starts[id] != now);
            if self.is_over(now) {
                break;
            }
        }
        self.seconds()
    }
}

#[test]
fn every_policy_starts_each_job_when_its_rules_say() {
    for seed in 0..12 {
        let workload = pool_jobs(seed, 80);
        let model = || Model::new(&workload);
        for (policy, expected) in [
            ("fcfs", model().backfill(None)),
            ("backfill reservations=0", model().backfill(Some(0))),
            ("easy", model().backfill(Some(1))),
            ("backfill reservations=3", model().backfill(Some(3))),
            ("conservative", model().conservative()),
        ] {
            assert_eq!(
                starts(&run(&Site::pool(PROCESSORS), &workload, &settings(policy))),
                expected,
                "{policy}, seed {seed}"
            );
        }
    }
}

#[test]
fn one_cpu_nodes_give_the_same_starts_as_a_pool() {
    for seed in 0..20 {
        let workload = pool_jobs(seed, 150);
        for policy in ["fcfs", "easy", "easy order=shortest", "easy order=wfp3 estimate=noisy"] {
            let [pool, nodes] = [Site::pool(PROCESSORS), one_cpu_nodes(PROCESSORS)]
                .map(|site| starts(&run(&site, &workload, &settings(policy))));
            assert_eq!(nodes, pool, "{policy}, seed {seed}");
        }
    }
}
