//! The symptom of each public ticket on its release, beside what ends it, on nodes of several sizes.

use crate::support::{Row, Sandbox, in_checkout};

const NEVER_FITS: &str = "Requested node configuration is not available";

fn jobs_of(sandbox: &Sandbox, arguments: &str) -> Vec<Row> {
    sandbox.run(&format!("run {arguments} --brief --out out")).exits(0);
    sandbox.csv("out/jobs.csv")
}

/// Submits these jobs, which run for a minute, `gap` seconds apart.
fn submit(conf: &str, release: &str, gap: usize, jobs: &[&str]) -> Vec<Row> {
    let rows = jobs.iter().enumerate().map(|(number, options)| format!("{},60,u1,\"{options} -t10\"\n", number * gap));
    let jobs = format!("submit,runtime,user,sbatch\n{}", rows.collect::<String>());
    let conf = format!("SelectType=select/cons_tres\nGresTypes=gpu\n{conf}\n");
    let sandbox = Sandbox::with(&[("slurm.conf", &conf), ("jobs.csv", &jobs)]);
    jobs_of(&sandbox, &format!("--conf slurm.conf --jobs jobs.csv --slurm-version {release}"))
}

fn column<'a>(jobs: &'a [Row], name: &str) -> Vec<&'a str> {
    jobs.iter().map(|job| job[name].as_str()).collect()
}

#[test]
fn default_memory_is_tested_once_for_each_thread() {
    for (cores, memory) in [(32, 126_976), (48, 384_000)] {
        let conf = |default: u32| {
            format!(
                "SelectTypeParameters=CR_Core_Memory,CR_ONE_TASK_PER_CORE\nDefMemPerCPU={default}\n\
                 NodeName=g Sockets=1 CoresPerSocket={cores} ThreadsPerCore=2 RealMemory={memory} Gres=gpu:a:4\n\
                 PartitionName=p Nodes=g Default=YES DefCpuPerGPU={}",
                cores / 2
            )
        };
        let largest = memory / (cores * 4);
        let jobs = submit(&conf(largest + 1), "26.05", 100, &["-N1 -G4", "-N1 -G4 --mem=120G"]);
        assert_eq!(column(&jobs, "message"), [NEVER_FITS, ""]);
        assert_eq!(column(&submit(&conf(largest), "26.05", 100, &["-N1 -G4"]), "state"), ["COMPLETED"]);
    }
}

#[test]
fn unused_threads_were_charged_for_memory() {
    for (cores, memory, cpus) in [(20, 190_000, 24), (32, 250_000, 40)] {
        let conf = format!(
            "SelectTypeParameters=CR_Core_Memory\n\
             NodeName=r[1-2] Sockets=2 CoresPerSocket={cores} ThreadsPerCore=2 RealMemory={memory}\n\
             PartitionName=p Nodes=ALL Default=YES"
        );
        let job = |cpus, each| format!("-N1 -n1 -c{cpus} --mem-per-cpu={each} --threads-per-core=1");
        for stuck in [job(cpus, 4000), job(1, memory / 2 + 1)] {
            let old = &submit(&conf, "20.02.6", 0, &[&stuck])[0];
            assert_eq!([&old["state"], &old["message"]], ["PENDING", "Resources"]);
        }
        assert_eq!(column(&submit(&conf, "20.02.6", 0, &[&job(1, memory + 1)]), "state"), ["REJECTED"]);
        let new = &submit(&conf, "20.11", 0, &[&job(cpus, 4000)])[0];
        assert_eq!([&new["cpus"], &new["mem_mb"]], [&(cpus * 2).to_string(), &(cpus * 4000).to_string()]);
    }
}

#[test]
fn memory_per_gpu_needed_an_empty_node() {
    for (nodes, gpus) in [(2, 4), (3, 2)] {
        let conf = format!(
            "SelectTypeParameters=CR_Core_Memory\n\
             NodeName=g[1-{nodes}] Sockets=2 CoresPerSocket=12 RealMemory=191488 Gres=gpu:t:{gpus}\n\
             PartitionName=p Nodes=ALL Default=YES OverSubscribe=FORCE:4 DefCpuPerGPU=6 DefMemPerGPU=46700"
        );
        for (release, at_once) in [("19.05.5", nodes), ("19.05.7", nodes * gpus)] {
            let jobs = submit(&conf, release, 0, &vec!["--gres=gpu:1"; nodes * gpus]);
            assert_eq!(jobs.iter().filter(|job| job["start"].parse::<u32>().unwrap() < 60).count(), at_once);
            assert!(jobs.iter().all(|job| job["mem_mb"] == "46700"));
        }
    }
}

#[test]
fn default_memory_added_unlisted_nodes() {
    // The two large nodes count for 11 CPUs each, so 106 of the 272 are missing.
    for (cpus, unlisted) in [(32, "x[1-4]"), (36, "x[1-3]"), (64, "x[1-2]")] {
        let conf = format!(
            "SelectTypeParameters=CR_Core_Memory,CR_ONE_TASK_PER_CORE\nDefMemPerCPU=2048\n\
             NodeName=b[1-4] Sockets=2 CoresPerSocket=18 RealMemory=256000\n\
             NodeName=k[1-2] Sockets=1 CoresPerSocket=64 ThreadsPerCore=4 RealMemory=96000\n\
             NodeName=x[1-6] Sockets=1 CoresPerSocket={cpus} RealMemory=256000\n\
             PartitionName=p Nodes=ALL Default=YES"
        );
        let jobs = ["", "--mem=0", "-N6"].map(|more| format!("-n272 --exclusive -w b[1-4],k[1-2] {more}"));
        let jobs = jobs.each_ref().map(String::as_str);
        let old = submit(&conf, "16.05.8", 100, &jobs);
        assert_eq!(column(&old, "nodes"), [&format!("b[1-4],k[1-2],{unlisted}"), "b[1-4],k[1-2]", ""]);
        assert_eq!(old[2]["message"], "BadConstraints");
        assert_eq!(column(&submit(&conf, "26.05", 100, &jobs), "message"), [NEVER_FITS, "", NEVER_FITS]);
    }
}

#[test]
fn tasks_per_node_did_not_count_towards_min_nodes() {
    for nodes in [2, 3] {
        let conf = format!(
            "EnforcePartLimits=ALL\nNodeName=o[1-6] CPUs=28\nPartitionName=p Nodes=ALL Default=YES MinNodes={nodes}"
        );
        let job = format!("--ntasks={} --ntasks-per-node=2", nodes * 2);
        let refused = submit(&conf, "23.02.6", 100, &[&job, &format!("{job} -N{nodes}")]);
        assert_eq!(column(&refused, "message"), ["Node count specification invalid", ""]);
        for release in ["22.05", "23.11.2"] {
            assert_eq!(submit(&conf, release, 0, &[&job])[0]["nodes"], format!("o[1-{nodes}]"));
        }
    }
}

#[test]
fn each_example_shows_its_symptom_and_runs_its_variants() {
    let examples = [
        ("14975", "message", 0, NEVER_FITS),
        ("10262", "message", 1, "Resources"),
        ("8527", "nodes", 1, "r34n4"),
        ("3803", "nodes", 0, "b[001-002],k[003,015],login[01-04],p[035-036]"),
        ("18251", "message", 0, "Node count specification invalid"),
    ];
    for (ticket, name, job, symptom) in examples {
        let (sandbox, study) =
            (Sandbox::with(&[]), in_checkout(&format!("scenarios/examples/tickets/{ticket}/study.toml")));
        assert_eq!(jobs_of(&sandbox, &study)[job][name], symptom, "ticket {ticket}");
        sandbox.run(&format!("sweep {study} --brief")).exits(0);
    }
}
