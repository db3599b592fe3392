//! Seeded clusters and workloads.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sim_core::site::{GresGroup, MemoryRule, Node, Partition};
use sim_core::workload::{Array, Exclusive, GresCount, Resources};
use sim_core::{Mib, NodeId, NodeSet, SimTime, Site, UserId, Workload};

use crate::{cluster, jobs};

pub const PROCESSORS: u32 = 12;

/// Jobs for a pool of [`PROCESSORS`]. Times are coarse so that many tie, and some seeds overload it heavily.
pub fn pool_jobs(seed: u64, count: usize) -> Workload {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (mut submit, longest_gap) = (0, random.random_range(1..8));
    let rows = (0..count).map(|_| {
        submit += 10 * random.random_range(0..=longest_gap);
        let (widest, runtime) = (random.random_range(1..=PROCESSORS), 10 * random.random_range(1..20));
        (submit, random.random_range(1..=widest), runtime, runtime + 10 * random.random_range(-2..12).max(0))
    });
    let mut workload = jobs(&rows.collect::<Vec<_>>());
    workload.users = vec!["u1".into(), "u2".into(), "u3".into()];
    workload.jobs.iter_mut().for_each(|job| job.user = UserId(random.random_range(0..3)));
    workload
}

/// Unlike nodes in two overlapping partitions, and jobs of many shapes, of which some are arrays or get cancelled.
pub fn full_cluster(seed: u64, count: usize) -> (Site, Workload) {
    let mut random = ChaCha8Rng::seed_from_u64(!seed);
    let count_of_nodes = random.random_range(2..6);
    let mut site = cluster((0..count_of_nodes).map(|number| node(number, &mut random)).collect());
    site.gres_types = vec!["gpu".into()];
    site.selection.consumable.memory = true;
    site.defaults.memory = Some(MemoryRule::PerCpu(Mib(500)));
    site.partitions.push(Partition::new("pair", NodeSet::of(site.nodes.len(), [NodeId(0), NodeId(1)])));

    let mut workload = pool_jobs(seed, count);
    let shapes: Vec<Resources> = (0..12).map(|_| resources(&mut random)).collect();
    for (job, options) in workload.jobs.iter_mut().zip(&mut workload.options) {
        options.resources = shapes[random.random_range(0..shapes.len())].clone();
        options.partitions =
            ["pair", "all"].into_iter().filter(|_| random.random_bool(0.3)).map(String::from).collect();
        let throttle = random.random_bool(0.5).then_some(2);
        options.array =
            random.random_bool(0.05).then(|| Array { tasks: vec![1, 2, 5, 7], throttle, runtimes: Vec::new() });
        job.cancel = random.random_bool(0.1).then(|| SimTime(job.submit.0 + random.random_range(0..300)));
    }
    (site, workload)
}

fn node(number: u32, random: &mut ChaCha8Rng) -> Node {
    let (cores_per_socket, threads_per_core) = (random.random_range(1..5), random.random_range(1..3));
    let gpus =
        GresGroup { name: "gpu".into(), count: random.random_range(1..4), has_devices: true, ..GresGroup::default() };
    Node {
        sockets: 2,
        cores_per_socket,
        threads_per_core,
        cpus: 2 * cores_per_socket * threads_per_core,
        memory: Mib(4000 * random.random_range(2..5)),
        gres: random.random_bool(0.6).then_some(gpus).into_iter().collect(),
        line: number,
        speed: if random.random_bool(0.2) { 1.5 } else { 1.0 },
        ..Node::named(format!("n{number}"))
    }
}

fn resources(random: &mut ChaCha8Rng) -> Resources {
    let gpus = GresCount { name: "gpu".into(), model: None, count: random.random_range(1..3) };
    Resources {
        tasks: Some(random.random_range(1..7)),
        cpus_per_task: random.random_bool(0.3).then_some(2),
        memory_per_node: random.random_bool(0.4).then(|| Mib(1000 * random.random_range(1..8))),
        gres: random.random_bool(0.3).then_some(gpus).into_iter().collect(),
        exclusive: random.random_bool(0.1).then_some(Exclusive::Node),
        ..Resources::default()
    }
}
