//! Whole runs, from loaded inputs to a summary, on generated jobs and on recorded cases.

use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use scenarios::{Depth, Scenario};
use sim_core::Site;
use sim_core::metrics::{MetricOptions, Summary};
use sim_core::policy::{self, Settings};
use sim_core::site::{Node, Partition};
use workloads::Generator;

const PROCESSORS: u32 = 512;
const POLICIES: [&str; 4] = ["slurm", "fcfs", "easy", "conservative"];

/// A recorded case under each policy, and under Slurm with the causes of idle hours.
fn recorded(criterion: &mut Criterion, name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/recordings").join(name);
    let setup = Some(folder.join("setup.txt")).filter(|setup| setup.exists()).into_iter().collect();
    let inputs =
        Scenario { setup, ..Scenario::default() }.conf(folder.join("slurm.conf")).jobs(folder.join("jobs.csv"));
    let mut group = criterion.benchmark_group(name);
    let brief = POLICIES.map(|policy| (policy, policy, Depth::Totals));
    for (label, policy, depth) in brief.into_iter().chain([("slurm with causes", "slurm", Depth::Causes)]) {
        let study = inputs.clone().set("policy", policy).load().expect("a recorded case loads");
        let case = study.baseline().expect("a recorded case is valid");
        group.throughput(Throughput::Elements(case.trace.workload.jobs.len() as u64));
        group.bench_function(label, |bencher| {
            bencher.iter(|| case.run(depth, case.options(), &mut ()).expect("it runs"))
        });
    }
}

/// Generated jobs on a plain pool. Above a load of 1 the queue grows for as long as jobs arrive.
fn pool(criterion: &mut Criterion, name: &str, jobs: usize, load: f64, choices: &[(&str, &str)]) {
    let nodes = (0..PROCESSORS).map(|number| Node::named(format!("n{number}"))).collect();
    let mut alike = Site { nodes, ..Site::default() };
    alike.partitions.push(Partition::new("all", alike.all_nodes()));
    let site = Site::pool(PROCESSORS);
    let generator = Generator { jobs: Some(jobs), load: Some(load), ..Generator::default() };
    let workload = generator.generate(Some(&alike), 1).expect("the generator's settings are valid").workload;
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(jobs as u64));
    for (name, order) in choices {
        let mut settings = Settings::default();
        settings.set("policy", name).and_then(|()| settings.set("policy.order", order)).expect("known names");
        group.bench_function(format!("{name} by {order}"), |bencher| {
            bencher.iter(|| {
                let schedule = policy::run(&site, &workload, &settings, Default::default(), &mut ()).expect("it runs");
                Summary::of(&site, &workload, &schedule, &MetricOptions::default())
            })
        });
    }
}

fn main() {
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_secs(1));
    let mut criterion = criterion.configure_from_args();
    recorded(&mut criterion, "site/site-001");
    recorded(&mut criterion, "defmempergpu/250000");
    pool(&mut criterion, "pool", 50_000, 0.7, &[("fcfs", "arrival"), ("easy", "arrival"), ("conservative", "arrival")]);
    pool(
        &mut criterion,
        "overloaded pool",
        100_000,
        10.0,
        &[("easy", "arrival"), ("easy", "shortest"), ("easy", "wfp3")],
    );
    criterion.final_summary();
}
