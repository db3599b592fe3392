//! What holds on every cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sim_core::policy::{
    Algorithm, Backfilling, Conservative, Custom, Estimate, JobView, Order, Policy, Scheduler, Settings, Ticket,
};
use sim_core::reason::Reason;
use sim_core::schedule::{Outcome, Placements, Record, State};
use sim_core::{Mib, Schedule, SimTime, Site, Workload};

use crate::random::{PROCESSORS, full_cluster, pool_jobs};
use crate::{run, settings};

/// A pool and a full cluster for each seed.
fn cases(seeds: u64, jobs: usize) -> impl Iterator<Item = (u64, Site, Workload)> {
    (0..seeds).flat_map(move |seed| {
        let (site, workload) = full_cluster(seed, jobs);
        [(seed, Site::pool(PROCESSORS), pool_jobs(seed, jobs)), (seed, site, workload)]
    })
}

fn custom<P: Policy + 'static>(make: impl Fn() -> P + Send + Sync + 'static) -> Algorithm {
    Algorithm::Custom(Custom::new("test", make))
}

/// At each start, no core or GPU is held twice and no node or pool is overfull.
fn assert_within_capacity(site: &Site, workload: &Workload, schedule: &Schedule, context: &str) {
    for (record, run) in schedule.records.iter().filter_map(|record| Some((record, record.run()?))) {
        assert!(run.start >= workload.jobs[record.job].submit, "{context}");
        let holds =
            |other: &&Record| other.run().is_some_and(|theirs| (theirs.start..other.end.unwrap()).contains(&run.start));
        let running = schedule.records.iter().filter(holds).filter_map(Record::run);
        if let Some(processors) = site.pool_size() {
            assert!(running.map(|run| run.cpus).sum::<u32>() <= processors, "{context}");
            continue;
        }
        let (mut held, mut memory) = (BTreeSet::new(), vec![Mib::ZERO; site.nodes.len()]);
        for layout in running.flat_map(|run| schedule.placements.get(run.placement.unwrap()).layout(site)) {
            let cpus = layout.cpu_ids.iter().map(|&id| ("cpu", id));
            let gpus = layout.gres.iter().flat_map(|(_, devices)| devices).map(|&id| ("gpu", id));
            assert!(cpus.chain(gpus).all(|unit| held.insert((layout.node, unit))), "{context}");
            memory[layout.node] += layout.memory;
            assert!(memory[layout.node] <= site.nodes[layout.node].memory, "{context}");
        }
    }
}

#[test]
fn placements_come_back_as_they_were_put_in() {
    let mut list = Placements::default();
    let mut expected = Vec::new();
    for seed in 0..10 {
        let (site, workload) = full_cluster(seed, 90);
        let schedule = run(&site, &workload, &settings("easy"));
        for run in schedule.records.iter().filter_map(Record::run) {
            let mut placement = schedule.placements.get(run.placement.unwrap());
            assert_eq!(placement.shares.len() as u32, run.nodes);
            assert_eq!(placement.shares.iter().map(|share| share.cpus).sum::<u32>(), run.cpus);
            placement.shares.iter_mut().for_each(|share| share.node.0 *= 1 + seed as u32 % 2);
            list.push(placement.clone());
            expected.push(placement);
        }
    }
    assert_eq!((0..list.len() as u32).map(|position| list.get(position)).collect::<Vec<_>>(), expected);
}

#[test]
fn no_policy_over_allocates_or_leaves_a_job_behind() {
    for (seed, site, workload) in cases(20, 90) {
        for policy in ["fcfs", "easy", "backfill reservations=4", "conservative"] {
            let order = Order::NAMES[seed as usize % Order::NAMES.len()].1;
            let settings = Settings { order, estimate: Estimate::NAMES[seed as usize / 5].1, ..settings(policy) };
            let (schedule, context) = (run(&site, &workload, &settings), format!("seed {seed}, {settings:?}"));
            assert_within_capacity(&site, &workload, &schedule, &context);
            let forgotten = |record: &&Record| {
                record.state == State::Pending
                    && matches!(record.outcome, Outcome::NeverStarted(Reason::Priority | Reason::Resources))
            };
            assert_eq!(schedule.records.iter().find(forgotten), None, "{context}");
            assert!(schedule.records.iter().any(|record| record.run().is_some()), "{context}");
            assert_eq!(run(&site, &workload, &settings), schedule, "{context}");
        }
    }
}

/// Starts, reserves and releases at random, with tickets both fresh and stale.
struct Erratic {
    random: ChaCha8Rng,
    tickets: Vec<Ticket>,
}

impl Policy for Erratic {
    fn job_queued(&mut self, scheduler: &mut Scheduler<'_>, job: Ticket) {
        self.tickets.push(job);
        self.schedule(scheduler);
    }

    fn plan_changed(&mut self, scheduler: &mut Scheduler<'_>) {
        self.schedule(scheduler);
    }

    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        for _ in 0..self.tickets.len().min(20) {
            let job = self.tickets[self.random.random_range(0..self.tickets.len())];
            match self.random.random_range(0..4) {
                0 => assert_eq!(scheduler.earliest_start(job), scheduler.reserve(job)),
                1 => scheduler.keep_reservations(|other| other != job),
                _ => assert_eq!(scheduler.fits_now(job), scheduler.start(job)),
            }
        }
    }
}

#[test]
fn an_erratic_policy_cannot_over_allocate_and_its_run_ends() {
    for (seed, site, workload) in cases(24, 70) {
        let algorithm = custom(move || Erratic { random: ChaCha8Rng::seed_from_u64(seed), tickets: Vec::new() });
        let settings = Settings { estimate: Estimate::NAMES[seed as usize % 4].1, ..Settings::of(algorithm) };
        assert_within_capacity(&site, &workload, &run(&site, &workload, &settings), &format!("seed {seed}"));
    }
}

/// Runs a policy and checks that no job is left waiting past the first start that it could count on.
struct Promises<P> {
    policy: P,
    /// Whether every job has a promise, or only the head of the queue.
    to_all: bool,
    promised: BTreeMap<Ticket, SimTime>,
    kept: &'static AtomicUsize,
}

impl<P: Policy> Policy for Promises<P> {
    fn job_queued(&mut self, scheduler: &mut Scheduler<'_>, job: Ticket) {
        self.policy.job_queued(scheduler, job);
        if self.to_all {
            self.promised.insert(job, scheduler.reservation(job).unwrap());
        }
    }

    fn plan_changed(&mut self, scheduler: &mut Scheduler<'_>) {
        self.policy.plan_changed(scheduler);
    }

    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        let head = scheduler.head().filter(|_| !self.to_all);
        // An array task that its throttle held may join the queue ahead of the head.
        self.promised.retain(|&job, _| self.to_all || Some(job) == head);
        if let Some(head) = head {
            let start = scheduler.earliest_start(head).unwrap();
            self.promised.entry(head).and_modify(|earlier| *earlier = start.min(*earlier)).or_insert(start);
        }
        self.policy.schedule(scheduler);
        for job in scheduler.queue() {
            if let Some(&promised) = self.promised.get(&job) {
                assert!(scheduler.now() < promised && scheduler.earliest_start(job).unwrap() <= promised);
                self.kept.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

fn check_promises<P: Policy + Copy + Send + Sync + 'static>(policy: P, to_all: bool, kept: &'static AtomicUsize) {
    for (_, site, workload) in cases(25, 80) {
        run(
            &site,
            &workload,
            &Settings::of(custom(move || Promises { policy, to_all, promised: BTreeMap::new(), kept })),
        );
    }
    assert!(kept.load(Ordering::Relaxed) > 1000, "the workloads are too light to show anything");
}

#[test]
fn under_easy_no_backfilled_job_delays_the_head() {
    static KEPT: AtomicUsize = AtomicUsize::new(0);
    check_promises(Backfilling { reservations: 1 }, false, &KEPT);
}

#[test]
fn under_conservative_no_job_starts_later_than_first_promised() {
    static KEPT: AtomicUsize = AtomicUsize::new(0);
    check_promises(Conservative, true, &KEPT);
}

/// EASY, checking each shortcut of the interface against the whole queue.
struct Auditor(Order, SimTime);

impl Auditor {
    /// As published; the least goes first.
    fn score(&self, job: &JobView, now: SimTime) -> f64 {
        let (wait, run, cpus) = ((now - job.submit) as f64, job.estimate as f64, f64::from(job.size.cpus));
        match self.0 {
            Order::Arrival | Order::Multifactor => job.submit.0 as f64,
            Order::Shortest => run,
            Order::Longest => -run,
            Order::SmallestArea => run * cpus,
            Order::LargestArea => -run * cpus,
            Order::Expansion => -(wait + run) / run,
            Order::Wfp3 => -(wait / run).powi(3) * cpus,
            Order::Unicep => -wait / (cpus.max(2.0).log2() * run),
            Order::F1 => run.log10() * cpus + 870.0 * ((job.submit - self.1).max(1) as f64).log10(),
        }
    }
}

impl Policy for Auditor {
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        let queue = scheduler.queue();
        let scores: Vec<f64> = queue.iter().map(|&job| self.score(&scheduler[job], scheduler.now())).collect();
        assert!(scores.is_sorted_by(|one, next| *one <= next + 1e-9 * next.abs()), "{:?}", self.0);
        let walked = std::iter::successors(scheduler.head(), |&job| scheduler.next_after(job));
        assert!(walked.take(6).eq(queue.iter().copied().take(6)), "{:?}", self.0);
        Backfilling { reservations: 1 }.schedule(scheduler);
        assert_eq!(scheduler.queue().into_iter().find(|&job| scheduler.fits_now(job)), None, "{:?}", self.0);
    }
}

#[test]
fn the_queue_follows_each_orders_formula_and_backfill_misses_no_job() {
    for (_, site, workload) in cases(5, 200) {
        for (_, order) in Order::NAMES {
            let first_submit = workload.jobs[0].submit;
            let schedule = run(
                &site,
                &workload,
                &Settings { order, ..Settings::of(custom(move || Auditor(order, first_submit))) },
            );
            assert_eq!(schedule.records, run(&site, &workload, &Settings { order, ..settings("easy") }).records);
        }
    }
}
