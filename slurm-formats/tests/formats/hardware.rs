//! The shape of nodes and their generic resources.

use sim_core::site::{InitialState, Node};
use slurm_formats::{SiteFiles, SiteText};

use crate::helpers::*;

fn only_node(settings: &str, gres: &str) -> Node {
    let conf = format!("GresTypes=gpu,shard,mps,disk\nNodeName=n {settings}\nPartitionName=p Nodes=n");
    let files = SiteFiles::from_text(SiteText { conf: &conf, gres, ..SiteText::default() }).unwrap();
    build(&files).unwrap().site.nodes.remove(0)
}

/// Each group as `name:type:count`, its sockets and the GPU that it divides.
fn groups(gres: &str, gres_conf: &str) -> Vec<String> {
    let node = only_node(&format!("Sockets=2 CoresPerSocket=4 Gres={gres}"), gres_conf);
    let groups = node.gres.iter().map(|it| {
        let divided = it.divides_gpu.map(|gpu| format!(" of {gpu}")).unwrap_or_default();
        format!("{}:{}:{} {:?}{divided}", it.name, it.model.as_deref().unwrap_or(""), it.count, it.sockets)
    });
    groups.collect()
}

#[test]
fn shapes_are_made_consistent() {
    let shapes = [
        ("CPUs=16", (16, 16)),
        ("CPUs=16 CoresPerSocket=4 ThreadsPerCore=2", (2, 16)),
        ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", (2, 8)),
        ("CPUs=7 Sockets=2 CoresPerSocket=4", (2, 8)),
        ("Boards=2 SocketsPerBoard=2 Sockets=9 CoresPerSocket=0", (4, 4)),
        ("CPUs=6 Procs=3", (6, 6)),
    ];
    for (settings, expected) in shapes {
        let node = only_node(settings, "");
        assert_eq!((node.sockets, node.cpus), expected, "{settings}");
    }
}

#[test]
fn reserved_cores_come_from_the_end_of_each_socket_in_turn() {
    let shape = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2";
    assert_eq!(only_node(&format!("{shape} CoreSpecCount=3"), "").reserved_cores, [3, 6, 7]);
    assert_eq!(
        only_node(&format!("{shape} CoreSpecCount=3\nSchedulerParameters=spec_cores_first"), "").reserved_cores,
        [0, 1, 4]
    );
    assert_eq!(only_node(&format!("{shape} CoreSpecCount=3 CpuSpecList=0-1,9"), "").reserved_cores, [0, 4]);
}

#[test]
fn states_come_from_the_node_and_from_down_lines() {
    let site = site("NodeName=cloud State=CLOUD\nDownNodes=c1 Reason=\"a fan\"\nDownNodes=c2 State=DRAIN", "");
    let states = ["cloud", "c1", "c2", "c3"].map(|name| node(&site, name).state);
    assert_eq!(states, [InitialState::PoweredDown, InitialState::Down, InitialState::Drained, InitialState::Up]);
}

#[test]
fn devices_are_ordered_by_file_and_bound_to_sockets() {
    let conf = "Name=gpu Type=b File=/dev/nvidia[2-3] Cores=4-7\nName=gpu Type=a File=/dev/nvidia0 Cores=0-7\n\
                NodeName=other Name=gpu Type=a File=/dev/nvidia1";
    assert_eq!(groups("gpu:b:2,gpu:a:1", conf), ["gpu:a:1 []", "gpu:b:2 [1]"]);
}

#[test]
fn slurm_conf_decides_the_count_and_whether_there_is_a_type() {
    let conf = "Name=gpu Type=a File=/dev/nvidia[0-3] Cores=0-3";
    assert_eq!(groups("gpu:2", conf), ["gpu::2 [0]"]);
    assert_eq!(groups("gpu:a:6,disk:no_consume:2k,", conf), ["gpu:a:4 [0]", "gpu:a:2 []", "disk::2048 []"]);
}

#[test]
fn shards_and_mps_divide_gpus() {
    assert_eq!(groups("gpu:a:2,shard:5", "")[1..], ["shard::2 [] of 0", "shard::3 [] of 1"]);
    assert_eq!(groups("gpu:a:1,gpu:b:1,shard:b:4", "")[2..], ["shard:b:4 [] of 1"]);
    let conf = "Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia1 Cores=4-7\nName=mps Count=100 File=/dev/nvidia1";
    assert_eq!(groups("gpu:2,mps:100", conf)[2..], ["mps::100 [1] of 1"]);
}

#[test]
fn a_resource_outside_gres_types_does_not_exist() {
    let built = built("NodeName=x Gres=fpga:2", "");
    assert_eq!(node(&built.site, "x").gres, []);
    assert_mentions(&built.assumptions[0], &["GresTypes", "fpga"]);
}

#[test]
fn a_traces_own_cluster_takes_changes_and_any_number_of_jobs() {
    let mut files = SiteFiles::one_cpu_nodes(100);
    files.set("partition.all.MaxNodes", "8").unwrap();
    let site = build(&files).unwrap().site;
    assert_eq!(
        (site.nodes.len(), site.partitions[0].max_nodes, site.submission.max_job_count),
        (100, Some(8), u32::MAX)
    );
}
