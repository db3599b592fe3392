//! A new policy, compared with Slurm and EASY on the same jobs.
//!
//! `cargo run --release -p queuecast-scenarios --example least_used_first [TRACE.swf]`

use std::collections::BTreeMap;

use scenarios::sim_core::UserId;
use scenarios::sim_core::policy::{Policy, Scheduler};
use scenarios::sweep::Comparison;
use scenarios::{InputError, Scenario};

/// Serves first the users who hold the fewest CPUs, and backfills around the first job that is blocked.
struct LeastUsedFirst;

impl Policy for LeastUsedFirst {
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        let mut held: BTreeMap<UserId, u32> = BTreeMap::new();
        for job in scheduler.running() {
            *held.entry(job.user).or_default() += job.size.cpus;
        }
        let mut queue = scheduler.queue();
        queue.sort_by_key(|&job| held.get(&scheduler[job].user));

        scheduler.keep_reservations(|_| false);
        let mut reserved = false;
        for job in queue {
            if !scheduler.start(job) && !reserved {
                reserved = scheduler.reserve(job).is_some();
            }
        }
    }
}

/// Runs the inputs under Slurm, which is the baseline, and under the other two policies.
pub fn compare(inputs: Scenario) -> Result<Comparison, InputError> {
    inputs.with_policy("least-used", || LeastUsedFirst).vary("policy", ["easy", "least-used"]).load()?.sweep()
}

fn main() -> Result<(), InputError> {
    let inputs = match std::env::args().nth(1) {
        Some(trace) => Scenario::default().jobs(trace),
        None => Scenario { grid: Vec::new(), ..Scenario::built_in() },
    };
    for entry in compare(inputs)?.entries() {
        let policy = entry.settings.first().map_or("slurm", |(_, name)| name);
        let wait = entry.summary.totals.mean_wait_s.unwrap_or_default();
        println!("{policy:<12} mean wait {wait:>8.0} s   {:?}", entry.verdict);
    }
    Ok(())
}
