//! Seeded random clusters of up to thousands of nodes with long queues of like jobs, where the fast path skips most.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SCHEDULER_OPTIONS: [&str; 6] =
    ["defer", "bf_resolution=120", "bf_window=40", "bf_max_job_test=30", "bf_interval=60", "bf_window_linear=90"];

pub fn write(seed: u64, folder: &Path) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let nodes: u32 = [12, 40, 130, 300, 600, 4200][seed as usize % 6];
    let (plain, large) = (nodes * 3 / 4, nodes * 7 / 8);
    let options: Vec<&str> = SCHEDULER_OPTIONS.into_iter().filter(|_| random.random_bool(0.3)).collect();
    let priority = ["basic", "multifactor\nPriorityWeightJobSize=1000"].choose(&mut random).unwrap();
    let hardware = "Sockets=2 CoresPerSocket=2 ThreadsPerCore=2";
    let [in_a_tree, reserves, preempts] = [0.3, 0.25, 0.25].map(|chance| random.random_bool(chance));
    let mut conf = format!(
        "SelectType=select/cons_tres\nGresTypes=gpu\nDefMemPerCPU=500\nPriorityType=priority/{priority}
        SchedulerParameters=bf_continue,{}
        NodeName=n[1-{plain}] {hardware} RealMemory=8000
        NodeName=n[{}-{large}] {hardware} RealMemory=32000 Weight={}
        NodeName=n[{}-{nodes}] {hardware} RealMemory=8000 Gres=gpu:2
        PartitionName=cpu Nodes=n[1-{large}] Default=YES
        PartitionName=gpu Nodes=n[{}-{nodes}] DefCpuPerGPU=2\n",
        options.join(","),
        plain + 1,
        random.random_range(1..=2),
        large + 1,
        large + 1,
    );
    let (mut setup, mut topology) = (String::new(), String::new());
    if in_a_tree {
        conf += "TopologyPlugin=topology/tree\n";
        topology = tree(nodes, random.random_range(3..=nodes / 3));
    }
    if preempts {
        conf += "PreemptType=preempt/qos\nPreemptMode=REQUEUE\nAccountingStorageEnforce=associations,qos\n";
        setup += "sacctmgr add qos low\nsacctmgr add qos high preempt=low\nsacctmgr add account a\n";
        setup += "sacctmgr add user u1 account=a qos=low,normal,high defaultqos=normal\n";
    }
    for number in 0..if reserves { 20 } else { 0 } {
        setup += &reservation(&mut random, number, nodes);
    }
    // With few nodes to a job, hundreds run at once and batches grow long.
    let narrow = nodes == 300;
    let (rows, widest) = if narrow { (700, 2) } else { (if nodes > 1000 { 70 } else { 160 }, nodes / 4) };
    let (mut jobs, mut submit) = (String::from("submit,runtime,user,sbatch\n"), 1);
    while jobs.lines().count() <= rows {
        let width = if random.random_bool(0.02) { plain } else { random.random_range(1..=widest) };
        let request = match random.random_range(0..8) {
            0 => format!("-n{}", random.random_range(1..=9)),
            1 => format!("-n{} --mem-per-cpu=1500", width * 3),
            2 => format!("-N{width} --ntasks-per-node=3"),
            3 => format!("-p gpu -N{} --gres=gpu:{}", width.div_ceil(7), random.random_range(1..=2)),
            4 => "-p gpu --gres=gpu:1".into(),
            5 => format!("-N{width} --exclusive"),
            _ => format!("-N{width} --ntasks-per-node=8"),
        };
        let qos = ["", "", "-qlow", "-qlow", "-qhigh"].choose(&mut random).filter(|_| preempts).unwrap_or(&"");
        let minutes = random.random_range(1..=15);
        for _ in 0..*[1, 1, 1, 2, 12].choose(&mut random).unwrap() {
            let runtime = random.random_range(10..=minutes * 62);
            writeln!(jobs, "{submit},{runtime},u1,{request} -t {minutes} {qos}").unwrap();
        }
        submit += random.random_range(0..=if narrow { 3 } else { 60 });
    }
    fs::create_dir_all(folder).unwrap();
    for (name, text) in [("slurm.conf", conf), ("jobs.csv", jobs), ("setup.txt", setup), ("topology.conf", topology)] {
        fs::write(folder.join(name), text).unwrap();
    }
}

fn tree(nodes: u32, per_leaf: u32) -> String {
    let leaves = nodes.div_ceil(per_leaf);
    let leaf =
        |leaf| format!("SwitchName=s{leaf} Nodes=n[{}-{}]\n", leaf * per_leaf + 1, nodes.min((leaf + 1) * per_leaf));
    (0..leaves).map(leaf).collect::<String>() + &format!("SwitchName=top Switches=s[0-{}]\n", leaves - 1)
}

fn reservation(random: &mut ChaCha8Rng, number: u32, nodes: u32) -> String {
    let (start, minutes, first) =
        (random.random_range(0..5000), random.random_range(1..=9), random.random_range(1..nodes));
    let what = match random.random_range(0..10) {
        0 => "nodes=ALL flags=maint".into(),
        1 => "nodecnt=2 partition=cpu".into(),
        _ => format!("nodes=n[{first}-{}] flags=overlap", nodes.min(first + nodes / 10)),
    };
    format!(
        "scontrol create reservation reservationname=r{number} starttime=now+{start} duration={minutes} users=root {what}\n"
    )
}
