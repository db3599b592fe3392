//! What the passes rely on, whatever the cluster and the request.

mod random;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sim_core::admission::Admission;
use sim_core::matcher::{Attempt, Matcher, NodeUsage, Placement, ShapeId};
use sim_core::release::Release;
use sim_core::workload::{Job, JobOptions, Resources};
use sim_core::{JobId, OptionsId, SimTime, Site, UserId, Workload};

fn admit(site: &Site, resources: Resources, matcher: &mut Matcher) -> Option<ShapeId> {
    let (user, options) = (UserId(0), OptionsId(0));
    let workload = Workload {
        jobs: vec![Job {
            submit: SimTime::ZERO,
            runtime: 1,
            time_limit: None,
            user,
            options,
            cancel: None,
            exit_status: 0,
            deferred: 0,
        }],
        options: vec![JobOptions { resources, ..JobOptions::default() }],
        users: vec!["u1".into()],
        ..Workload::default()
    };
    let admitted = Admission::new(site, &workload).unwrap().admit(site, &workload, JobId(0), matcher).unwrap().ok()?;
    admitted.late_refusal.is_none().then(|| admitted.request.choices[0].shape)
}

/// A job that has just been placed, with the cluster as it found it.
struct Start<'a> {
    seed: u64,
    site: &'a Site,
    matcher: &'a mut Matcher,
    shape: ShapeId,
    usage: &'a Vec<NodeUsage>,
    running: &'a [Placement],
    placement: &'a Placement,
}

/// Starts and ends random jobs on random clusters, and shows each start to `check`.
fn for_each_start(mut check: impl FnMut(Start<'_>)) {
    let mut starts = 0;
    for seed in 0..std::env::var("QUEUECAST_MATCHER_SEEDS").map_or(300, |count| count.parse().unwrap()) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let site = random::site(&mut random);
        let (mut matcher, nodes) = (Matcher::new(&site), site.all_nodes());
        let (mut usage, mut running) = (matcher.idle_cluster(), Vec::<Placement>::new());
        for _ in 0..40 {
            let Some(shape) = admit(&site, random::resources(&mut random), &mut matcher) else { continue };
            if let Ok(placement) = matcher.place(&Attempt::new(shape, &nodes), &usage) {
                check(Start {
                    seed,
                    site: &site,
                    matcher: &mut matcher,
                    shape,
                    usage: &usage,
                    running: &running,
                    placement: &placement,
                });
                placement.shares.iter().for_each(|share| usage[share.node].add(share));
                running.push(placement);
                starts += 1;
            } else if !running.is_empty() {
                let ended = running.swap_remove(random.random_range(0..running.len()));
                ended.shares.iter().for_each(|share| usage[share.node].remove(share));
            }
        }
        running.iter().flat_map(|job| &job.shares).for_each(|share| usage[share.node].remove(share));
        assert_eq!(usage, matcher.idle_cluster(), "seed {seed}");
    }
    assert!(starts > 600, "only {starts} jobs started");
}

#[test]
fn memory_and_devices_are_never_shared_and_cores_only_on_request() {
    for_each_start(|start| {
        let devices = |job: &Placement| -> Vec<_> {
            let layouts = job.layout(start.site).into_iter();
            layouts
                .flat_map(|on| on.gres.into_iter().flat_map(|(_, indexes)| indexes).map(move |index| (on.node, index)))
                .collect()
        };
        let own = devices(start.placement);
        assert!(start.running.iter().flat_map(devices).all(|device| !own.contains(&device)), "seed {}", start.seed);
        for share in &start.placement.shares {
            let neighbours = start.running.iter().flat_map(|job| &job.shares).filter(|other| other.node == share.node);
            let overlaps = neighbours.clone().any(|other| other.shares_a_core_with(share));
            assert!(!overlaps || start.matcher.shape(start.shape).shares_cores, "seed {}", start.seed);
            let memory = neighbours.fold(share.memory, |sum, other| sum + other.memory);
            assert!(memory <= start.site.nodes[share.node].usable_memory(), "seed {}", start.seed);
        }
    });
}

#[test]
fn removing_a_share_undoes_adding_it() {
    for_each_start(|start| {
        for share in &start.placement.shares {
            let mut usage = start.usage[share.node].clone();
            usage.add(share);
            usage.suspend(share);
            usage.resume(share);
            usage.remove(share);
            assert_eq!(usage, start.usage[share.node], "seed {}", start.seed);
        }
    });
}

#[test]
fn ceilings_never_rule_out_a_start() {
    for_each_start(|start| {
        let ceilings = start
            .site
            .each_node()
            .filter_map(|(node, _)| start.matcher.ceiling(start.shape, node, &start.usage[node]).ok());
        let (nodes, cpus, gpus) = ceilings.fold((0, 0, 0), |sum, ceiling| {
            (sum.0 + 1, sum.1 + u64::from(ceiling.cpus), sum.2 + u64::from(ceiling.gpus))
        });
        assert!(
            start.matcher.could_cover(start.shape, nodes, cpus, gpus),
            "seed {}: {:?}",
            start.seed,
            start.matcher.shape(start.shape).demand
        );
    });
}

#[test]
fn the_charge_lies_within_the_promised_range() {
    for_each_start(|start| {
        let ((least, most), nodes) = (start.matcher.cpu_range(start.shape), start.site.all_nodes());
        let estimates = [false, true].map(|no_sharing| {
            let attempt = Attempt { no_sharing, ..Attempt::new(start.shape, &nodes) };
            start.matcher.choose_nodes(&attempt, start.usage).ok().map(|trial| trial.cpus)
        });
        for cpus in estimates.into_iter().flatten().chain([start.matcher.amounts(start.placement).cpus]) {
            assert!(
                (least..=most).contains(&cpus),
                "seed {}: {cpus} of {least}-{most}: {:?}",
                start.seed,
                start.matcher.shape(start.shape).demand
            );
        }
    });
}

#[test]
fn an_attempt_does_not_depend_on_earlier_ones() {
    for_each_start(|start| {
        let mut fresh = Matcher::new(start.site);
        let shape = fresh.intern((*start.matcher.shape(start.shape).demand).clone());
        let again = fresh.place(&Attempt::new(shape, &start.site.all_nodes()), start.usage);
        assert_eq!(again.as_ref(), Ok(start.placement), "seed {}", start.seed);
    });
}

#[test]
fn a_release_reads_as_slurm_prints_it() {
    let read = |text: &str| text.parse::<Release>().map(|release| release.to_string()).ok();
    assert_eq!(read("slurm-wlm 23.02.6-1").as_deref(), Some("23.02.6"));
    assert_eq!(read("26.5").as_deref(), Some("26.05"));
    assert_eq!([read("26"), read("26.13"), read("latest")], [None, None, None]);
}
