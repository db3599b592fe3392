//! Benchmarks of the matcher on half-full clusters of 100 and 10,000 nodes.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use sim_core::admission::Admission;
use sim_core::matcher::{Attempt, Matcher};
use sim_core::workload::{Job, JobOptions};
use sim_core::{JobId, NodeSet, OptionsId, SimTime, Site, Workload};
use slurm_formats::sbatch::{Context, Submission};
use slurm_formats::values::Clock;
use slurm_formats::{SiteFiles, SiteText};

/// The first is what fills every other node.
const REQUESTS: [&str; 5] = ["-n1 -c40 --gres=gpu:2", "-n1", "-n512", "-N8 --exclusive", "-G8 --cpus-per-gpu=8"];

fn site(nodes: usize) -> Site {
    let conf = format!(
        "SelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\nDefMemPerCPU=2000
         NodeName=n[1-{nodes}] Sockets=2 CoresPerSocket=32 RealMemory=256000 Gres=gpu:4
         PartitionName=all Nodes=ALL Default=YES"
    );
    let gres = "Name=gpu File=/dev/nvidia[0-1] Cores=0-31\nName=gpu File=/dev/nvidia[2-3] Cores=32-63";
    let files = SiteFiles::from_text(SiteText { conf: &conf, gres, ..SiteText::default() }).unwrap();
    files.build(None, &Clock::default()).unwrap().site
}

fn workload() -> Workload {
    let context = Context { clock: &Clock::default(), submit: SimTime::ZERO };
    let read = |line| Submission::from_line(line, JobOptions::default().client, context).unwrap().options;
    let job = |options| Job { runtime: 1, options, ..Job::default() };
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
