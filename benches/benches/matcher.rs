//! Benchmarks of the matcher on half-full clusters of 100 and 10,000 nodes.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use sim_core::admission::Admission;
use sim_core::matcher::{Attempt, Matcher};
use sim_core::site::{GresGroup, MemoryRule, Node, Partition};
use sim_core::workload::{Job, JobOptions};
use sim_core::{JobId, Mib, NodeSet, OptionsId, PartitionId, SimTime, Site, UserId, Workload};
use slurm_formats::sbatch::{Context, Submission};
use slurm_formats::values::Clock;

/// The first is what fills every other node.
const REQUESTS: [&str; 5] = ["-n1 -c40 --gres=gpu:2", "-n1", "-n512", "-N8 --exclusive", "-G8 --cpus-per-gpu=8"];

fn site(nodes: usize) -> Site {
    let gpus = |socket| GresGroup {
        name: "gpu".into(),
        count: 2,
        has_devices: true,
        sockets: vec![socket],
        ..GresGroup::default()
    };
    let node = Node {
        sockets: 2,
        cores_per_socket: 32,
        cpus: 64,
        memory: Mib(256_000),
        gres: vec![gpus(0), gpus(1)],
        ..Node::named("n")
    };
    let mut site = Site {
        nodes: vec![node; nodes],
        gres_types: vec!["gpu".into()],
        default_partition: Some(PartitionId(0)),
        ..Site::default()
    };
    site.defaults.memory = Some(MemoryRule::PerCpu(Mib(2000)));
    site.partitions.push(Partition::new("all", site.all_nodes()));
    site
}

fn workload() -> Workload {
    let context = Context { clock: &Clock::default(), submit: SimTime::ZERO };
    let read = |line| Submission::from_line(line, JobOptions::default().client, context).unwrap().options;
    let job = |options| Job {
        submit: SimTime::ZERO,
        runtime: 1,
        time_limit: None,
        user: UserId(0),
        options,
        cancel: None,
        exit_status: 0,
        deferred: 0,
    };
    Workload {
        jobs: (0..REQUESTS.len()).map(OptionsId::at).map(job).collect(),
        options: REQUESTS.map(read).into(),
        users: vec!["u1".into()],
        ..Workload::default()
    }
}

fn matcher(criterion: &mut Criterion) {
    for count in [100, 10_000] {
        let (site, workload) = (site(count), workload());
        let (mut matcher, mut admission) = (Matcher::new(&site), Admission::new(&site, &workload).unwrap());
        let mut admit =
            |job, matcher: &mut Matcher| admission.admit(&site, &workload, JobId::at(job), matcher).unwrap().unwrap();
        let shapes: Vec<_> = (0..REQUESTS.len()).map(|job| admit(job, &mut matcher).request.choices[0].shape).collect();
        let (nodes, mut usage) = (site.all_nodes(), matcher.idle_cluster());
        for node in nodes.iter().step_by(2) {
            let placement = matcher.place(&Attempt::new(shapes[0], &NodeSet::of(count, [node])), &usage).unwrap();
            usage[node].add(&placement.shares[0]);
        }

        let mut group = criterion.benchmark_group(format!("{count} nodes"));
        group.bench_function("admit again", |bencher| bencher.iter(|| admit(black_box(1), &mut matcher)));
        for (line, &shape) in REQUESTS.iter().zip(&shapes) {
            let attempt = Attempt::new(shape, &nodes);
            group.bench_function(format!("estimate {line}"), |bencher| {
                bencher.iter(|| matcher.choose_nodes(&attempt, &usage))
            });
            group.bench_function(format!("place {line}"), |bencher| bencher.iter(|| matcher.place(&attempt, &usage)));
            let usable =
                || nodes.iter().filter(|&node| matcher.ceiling(black_box(shape), node, &usage[node]).is_ok()).count();
            group.bench_function(format!("ceilings {line}"), |bencher| bencher.iter(usable));
        }
    }
}

criterion_group!(benches, matcher);
criterion_main!(benches);
