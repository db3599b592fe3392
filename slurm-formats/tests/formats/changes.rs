//! `--set` and the other changes of a variant.

use sim_core::site::{Failures, MemoryRule};
use sim_core::{DAY, HOUR, Mib, Site};
use slurm_formats::{BuiltSite, InputError, Origin, SiteFiles, SiteText};

use crate::helpers::*;

const MORE: &str = "SchedulerParameters=defer,bf_window=60";
const SETUP: &str = "sacctmgr add account lab\nsacctmgr modify qos normal set MaxTRESPerUser=cpu=8,node=2";

fn changed(changes: &[(&str, &str)]) -> Result<BuiltSite, InputError> {
    let mut files = files(MORE, SETUP)?;
    changes.iter().try_for_each(|(key, value)| files.set(key, value))?;
    build(&files)
}

fn with(changes: &[(&str, &str)]) -> Site {
    changed(changes).unwrap().site
}

fn lines(changes: &[(&str, &str)]) -> Vec<String> {
    let changes: Vec<_> = changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    files(MORE, SETUP).unwrap().change_as_lines(&changes).unwrap()
}

#[test]
fn an_option_changes_alone() {
    let site = with(&[("schedulerparameters.BF_WINDOW", "2880"), ("SchedulerParameters.bf_continue", "yes")]);
    assert!(site.scheduler.defer && site.backfill.as_ref().unwrap().continues);
    assert_eq!(site.backfill.unwrap().window, 2 * DAY);
    let site = with(&[("SchedulerParameters.defer", "no"), ("SchedulerParameters.bf_window", "unset")]);
    assert_eq!((site.scheduler.defer, site.backfill.unwrap().window), (false, DAY));
}

#[test]
fn a_setting_displaces_its_rival_and_can_be_removed() {
    let memory = |key, value| partition(&with(&[(key, value)]), "gpu").defaults.memory;
    assert_eq!(memory("partition.gpu.defmempercpu", "2G"), Some(MemoryRule::PerCpu(Mib(2048))));
    assert_eq!(memory("Partition.gpu.DefMemPerNode", "unset"), None);
    let site = with(&[("partition.gpu.Default", "YES"), ("partition.DEFAULT.DefMemPerNode", "5")]);
    assert_eq!(site.default_partition, site.partition_named("gpu"));
    let sizes = site.partitions.iter().map(|partition| partition.defaults.memory.unwrap());
    assert!(sizes.eq([5, 1000].map(|size| MemoryRule::PerNode(Mib(size)))));
}

#[test]
fn some_nodes_of_a_line_change_alone() {
    let site = with(&[("nodes.c[2-3],g01.RealMemory", "9"), ("nodes.g02.speed", "1.5")]);
    assert!(site.nodes.iter().map(|node| node.memory.0).eq([16_000, 9, 9, 16_000, 9, 64_000]));
    assert_eq!((node(&site, "g02").speed, node(&site, "g01").speed, node(&site, "g01").gpus()), (1.5, 1.0, 4));
}

#[test]
fn a_group_grows_and_shrinks_in_every_list() {
    let gres = "NodeName=g[01-02] Name=gpu Type=a100 File=/dev/nvidia[0-3] Cores=0-7";
    let setup = "@5 scontrol update nodename=c4 state=drain";
    let mut files = SiteFiles::from_text(SiteText { conf: CLUSTER, gres, setup, ..SiteText::default() }).unwrap();
    for (key, value) in [("nodes.g[01-02].Count", "4"), ("nodes.g[01-02].Weight", "7"), ("nodes.c[1-4].count", "3")] {
        files.set(key, value).unwrap();
    }
    files.remove_nodes("c1").unwrap();
    let site = build(&files).unwrap().site;
    assert!(site.partitions.iter().map(|partition| names(&site, &partition.nodes)).eq(["c[2-3]", "g[01-04]"]));
    assert_eq!((node(&site, "g04").weight, &node(&site, "g04").gres), (7, &node(&site, "g01").gres));
}

#[test]
fn added_hardware_can_be_named_by_earlier_changes() {
    let mut files = files("", "").unwrap();
    files.set("partition.gpu.Nodes", "g[01-02],f1").unwrap();
    files.set_speed("f1", 2.0).unwrap();
    files.add_lines(&["NodeName=f1 Gres=fpga:2".into()], &["NodeName=f1 Name=fpga File=/dev/f[0-1]".into()]).unwrap();
    let site = build(&files).unwrap().site;
    assert!(node(&site, "f1").gres[0].has_devices && node(&site, "f1").speed == 2.0);
}

#[test]
fn a_limit_is_replaced_whole() {
    let site = with(&[("qos.normal.MaxTRESPU", "cpu=64,gres/gpu=4"), ("account.LAB.fairshare", "9")]);
    assert_eq!(site.accounting.qos[0].per_user.tres, [("cpu".to_owned(), 64), ("gres/gpu".to_owned(), 4)]);
    assert_eq!(association(&site, "lab", None).1.shares, Some(9));
    assert_eq!(with(&[("qos.normal.MaxTRESPerUser", "unset")]).accounting.qos[0].per_user.tres, []);
}

#[test]
fn what_slurm_has_no_setting_for_has_keys_too() {
    let site = with(&[("epilog_time", "20"), ("failures.mean_uptime", "30-0"), ("group.staff", "ann,bob")]);
    assert_eq!(site.scheduler.epilog_time, 20);
    assert_eq!(site.failures, Some(Failures { mean_uptime: 30 * DAY, mean_repair: HOUR }));
    assert_eq!(site.accounting.groups, [("staff".to_owned(), vec!["ann".to_owned(), "bob".to_owned()])]);
}

#[test]
fn misspellings_get_suggestions_and_values_without_effect_are_refused() {
    let cases = [
        ("DefMemPerCUP", "1", "`DefMemPerCPU`"),
        ("bf_window", "1", "`SchedulerParameters.bf_window`"),
        ("SchedulerParameters.bf_windw", "1", "`bf_window`"),
        ("SchedulerParamters.bf_window", "1", "`SchedulerParameters`"),
        ("partion.gpu.MaxTime", "1", "`partition`"),
        ("partition.gpus.MaxTime", "1", "`gpu`"),
        ("partition.gpu.MaxTme", "1", "`MaxTime`"),
        ("qos.norml.Priority", "1", "`normal`"),
        ("nodes.c5.Weight", "1", "`c5`"),
        ("nodes.c1.CPUs", "64", "CoresPerSocket"),
        ("SchedulerParameters.bf_resolution", "0", "from 1 to 3600"),
        ("SchedulerParameters.bf_window", "2-0", "whole number"),
    ];
    for (key, value, hint) in cases {
        assert_mentions(&changed(&[(key, value)]).unwrap_err().to_string(), &[hint]);
    }
}

#[test]
fn origins_name_the_line_or_the_change() {
    let origins = changed(&[("nodes.c2.RealMemory", "9"), ("SchedulerParameters.bf_interval", "9")]).unwrap().origins;
    let keys = [
        "partition.gpu.DefMemPerNode",
        "nodes.c1.RealMemory",
        "SchedulerParameters.defer",
        "qos.normal.MaxTRESPU",
        "account.lab",
    ];
    let places = keys.map(|key| origins.of(key).unwrap().to_string());
    assert_eq!(places, ["slurm.conf:5", "slurm.conf:2", "slurm.conf:6", "setup.txt:2", "setup.txt:1"]);
    assert_eq!(
        ["nodes.c2.RealMemory", "SchedulerParameters.bf_interval"].map(|key| origins.of(key)),
        [Some(Origin::Set), Some(Origin::Set)]
    );
    assert_eq!((origins.of("DefMemPerCPU"), origins.value("SchedulerParameters.bf_window")), (None, Some("60".into())));
}

#[test]
fn a_change_prints_as_whole_lines_and_commands() {
    let changes = [
        ("SchedulerParameters.bf_window", "90"),
        ("partition.gpu.DefMemPerGPU", "7"),
        ("qos.normal.MaxTRESPU", "cpu=4"),
    ];
    let expected = [
        "SchedulerParameters=defer,bf_window=90",
        "PartitionName=gpu Nodes=g[01-02] DefMemPerNode=1000 DefMemPerGPU=7",
        "sacctmgr modify qos normal set MaxTRESPerUser=cpu=4,node=-1",
    ];
    assert_eq!(lines(&changes), expected);
    assert_eq!(lines(&[("GresTypes", "unset"), ("boot_time", "9")]), ["# remove GresTypes=gpu,shard"]);
}
