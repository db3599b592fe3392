//! Seeded clusters and requests with the rarer options.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use sim_core::site::{GresGroup, MemoryRule, Node, OverSubscribe, Partition, Switch, Topology, Unit};
use sim_core::workload::{Exclusive, GresCount, Resources};
use sim_core::{Mib, NodeId, NodeSet, PartitionId, Site};

fn one_of<T: Copy>(random: &mut ChaCha8Rng, values: &[T]) -> T {
    *values.choose(random).unwrap()
}

fn sometimes(random: &mut ChaCha8Rng, chance: f64, values: &[u32]) -> Option<u32> {
    random.random_bool(chance).then(|| one_of(random, values))
}

fn node(random: &mut ChaCha8Rng) -> Node {
    let (sockets, cores, threads) = (one_of(random, &[1, 2, 4]), one_of(random, &[2, 6, 60]), one_of(random, &[1, 2]));
    let are_bound = random.random_bool(0.7);
    let gpus = |socket| GresGroup {
        name: "gpu".into(),
        count: 2,
        has_devices: true,
        sockets: if are_bound { vec![socket] } else { Vec::new() },
        ..GresGroup::default()
    };
    Node {
        sockets,
        cores_per_socket: cores,
        threads_per_core: threads,
        cpus: sockets * cores * threads,
        memory: Mib(one_of(random, &[16_000, 256_000])),
        weight: one_of(random, &[1, 1, 2]),
        gres: (0..one_of(random, &[0, sockets])).map(gpus).collect(),
        ..Node::named("n")
    }
}

/// Eight nodes of three kinds in one partition.
pub fn site(random: &mut ChaCha8Rng) -> Site {
    let mut kinds = [node(random), node(random), node(random)];
    if random.random_bool(0.4) {
        kinds = [0, 0, 0].map(|kind| kinds[kind].clone());
    }
    let nodes = (0..8).map(|number| Node { name: format!("n{number}"), ..kinds[number / 3].clone() }).collect();
    let mut site =
        Site { nodes, default_partition: Some(PartitionId(0)), gres_types: vec!["gpu".into()], ..Site::default() };
    let mut partition = Partition::new("all", site.all_nodes());
    partition.oversubscribe =
        one_of(random, &[OverSubscribe::No, OverSubscribe::No, OverSubscribe::Force(2), OverSubscribe::Yes(2)]);
    partition.least_loaded = random.random_bool(0.15);
    site.partitions.push(partition);
    site.release = one_of(random, &["26.05", "26.05", "24.11", "22.05"]).parse().unwrap();
    site.selection.consumable.unit = one_of(random, &[Unit::Core, Unit::Core, Unit::Cpu, Unit::Socket]);
    site.selection.block_cores = random.random_bool(0.2);
    site.selection.one_task_per_core = random.random_bool(0.1);
    site.selection.pack_serial_at_end = random.random_bool(0.1);
    site.defaults.memory = Some(MemoryRule::PerCpu(Mib(500)));
    site.defaults.cpus_per_gpu = sometimes(random, 0.5, &[1, 3, 4]);
    let halves = [0..4, 4..8].map(|half| NodeSet::of(8, half.map(NodeId)));
    let switch = |nodes, children| Switch { name: String::new(), nodes, children };
    site.topology = match random.random_range(0..4) {
        0 => Topology::Blocks { blocks: halves.into(), sizes: vec![4, 8] },
        1 => {
            let leaves = halves.into_iter().map(|half| switch(half, Vec::new()));
            Topology::Tree { switches: leaves.chain([switch(site.all_nodes(), vec![0, 1])]).collect(), optional: false }
        }
        _ => Topology::Flat,
    };
    site
}

pub fn resources(random: &mut ChaCha8Rng) -> Resources {
    let mut resources = Resources {
        nodes: sometimes(random, 0.5, &[1, 2, 3]).map(|least| (least, least + one_of(random, &[0, 0, 2]))),
        tasks: sometimes(random, 0.6, &[1, 3, 4, 7, 16, 25]),
        cpus_per_task: sometimes(random, 0.4, &[2, 3]),
        tasks_per_node: sometimes(random, 0.2, &[1, 4]),
        tasks_per_core: sometimes(random, 0.1, &[1]),
        tasks_per_socket: sometimes(random, 0.1, &[2]),
        threads_per_core: sometimes(random, 0.1, &[1]),
        memory_per_cpu: sometimes(random, 0.3, &[100, 1700, 4000]).map(|amount| Mib(amount.into())),
        exclusive: random.random_bool(0.1).then_some(Exclusive::Node),
        oversubscribe: random.random_bool(0.3),
        contiguous: random.random_bool(0.05),
        enforce_binding: random.random_bool(0.1).then_some(true),
        ..Resources::default()
    };
    let gpus = vec![GresCount { name: "gpu".into(), model: None, count: one_of(random, &[1, 2, 3]) }];
    match random.random_range(0..7) {
        0 => resources.gres = gpus,
        1 => resources.gpus = gpus,
        2 => resources.gres_per_task = gpus,
        _ => {}
    }
    resources
}
