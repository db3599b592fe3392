//! slurm.conf as people write it.

use sim_core::release::Release;
use sim_core::site::{Access, MemoryRule, OverSubscribe, Topology};
use sim_core::{DAY, HOUR, Limit, Mib};
use slurm_formats::values::Clock;
use slurm_formats::{SiteFiles, SiteText};

use crate::helpers::*;

#[test]
fn case_spaces_comments_and_continuations_do_not_matter() {
    let plain = site("SchedulerParameters=defer,bf_window=60\nPartitionName=p Nodes=c1,c2 MaxTime=60", "");
    let odd = "schedulerPARAMETERS = DEFER, bf_window=60".replace(", ", ",\\\n")
        + "  # note\npartitionname=p \\ # more\n  nodes = \"c1 c2\"\tmaxtime=0:59:01";
    let odd = site(&odd, "");
    assert_eq!((odd.scheduler, odd.backfill, odd.partitions), (plain.scheduler, plain.backfill, plain.partitions));
}

#[test]
fn default_lines_add_up_and_reach_only_later_lines() {
    let more =
        "PartitionName=DEFAULT MaxTime=60\nPartitionName=default MinNodes=2\nPartitionName=p Nodes=ALL MinNodes=3";
    let site = site(more, "");
    assert_eq!((partition(&site, "p").max_time, partition(&site, "p").min_nodes), (Limit::of_seconds(HOUR), 3));
    assert_eq!(partition(&site, "cpu").max_time, Limit::UNLIMITED);
}

#[test]
fn old_spellings_keep_their_meaning() {
    let more = "SelectType=select/cons_res\nFastSchedule=1\nLicenses=intel*2,pgi\nNodeName=old Procs=6 Feature=ib\n\
                PartitionName=p Nodes=old Shared=FORCE:2 Priority=7 Default=YES";
    let site = site(more, "");
    let old = partition(&site, "p");
    assert_eq!((old.oversubscribe, old.tier, old.job_factor), (OverSubscribe::Force(2), 7, 7));
    assert_eq!((node(&site, "old").cpus, &node(&site, "old").features[..]), (6, &["ib".to_owned()][..]));
    assert_eq!(site.licences, [("intel".to_owned(), 2), ("pgi".to_owned(), 1)]);
    assert_eq!(site.default_partition, site.partition_named("p"));
}

#[test]
fn of_rival_keys_slurms_choice_wins_in_any_order() {
    let site = site(
        "DefMemPerNode=9\nDefMemPerCPU=1\nPartitionName=p AllowAccounts=A DenyAccounts=b AllowQos=ALL DenyQos=q",
        "",
    );
    assert_eq!(site.defaults.memory, Some(MemoryRule::PerNode(Mib(9))));
    assert_eq!(partition(&site, "p").accounts, Access::Allow(vec!["a".into()]));
    assert_eq!(partition(&site, "p").qos_access, Access::Deny(vec!["q".into()]));
}

#[test]
fn node_sets_join_names_and_features() {
    let more = "NodeName=x[1-2] Features=ib,big\nNodeName=y Features=ib\nNodeSet=fast Feature=ib&big Nodes=c1\n\
                PartitionName=p Nodes=fast,g01";
    let site = site(more, "");
    assert_eq!(names(&site, &partition(&site, "p").nodes), "c1,g01,x[1-2]");
}

#[test]
fn includes_are_found_beside_the_file_whatever_their_path() {
    let conf = "ClusterName=Lab\nInclude /no/such/folder/%c-nodes.conf\ninclude parts.conf";
    let folder = folder(&[
        ("slurm.conf", conf),
        ("lab-nodes.conf", "NodeName=n[1-3]"),
        ("parts.conf", "\nPartitionName=p Nodes=ALL"),
    ]);
    let files = SiteFiles::read(Some(&folder.path().join("slurm.conf")), &[]).unwrap();
    let built = build(&files).unwrap();
    assert_eq!((built.site.nodes.len(), files.files().len()), (3, 3));
    assert!(built.origins.of("partition.p").unwrap().to_string().ends_with("parts.conf:2"));
}

#[test]
fn defaults_follow_the_release() {
    let old = files("", "").unwrap().build(Some(Release::new(22, 5, 8)), &Clock::default()).unwrap().site;
    assert!(old.selection.linear && !old.priority.multifactor && !old.selection.consumable.memory);
    let new = site("", "");
    assert!(!new.selection.linear && new.priority.multifactor && new.selection.consumable.memory);
}

#[test]
fn options_that_slurm_disregards_keep_their_defaults_and_are_named() {
    let built = built("SchedulerParameters=bf_resolution=0,bf_window=50000,bf_contnue,sched_interval=0", "");
    let backfill = built.site.backfill.unwrap();
    assert_eq!((backfill.resolution, backfill.window, built.site.scheduler.interval), (60, DAY, Some(1)));
    assert_mentions(&built.assumptions.join("\n"), &["bf_resolution=0", "bf_window=50000", "for bf_continue?"]);
}

#[test]
fn slurm_reads_only_the_leading_digits_of_an_option() {
    let built = built("SchedulerParameters=bf_window=2-00:00:00", "");
    assert_eq!(built.site.backfill.unwrap().window, 120);
    assert_mentions(&built.assumptions.join("\n"), &["bf_window=2-00:00:00"]);
}

#[test]
fn weights_with_a_unit_count_per_megabyte() {
    let site = site("PartitionName=p TRESBillingWeights=\"CPU=1.5,Mem=0.25G,GRES/gpu=2\"", "");
    let expected = [("cpu", 1.5), ("mem", 0.25 / 1024.0), ("gres/gpu", 2.0)].map(|(name, it)| (name.to_owned(), it));
    assert_eq!(partition(&site, "p").billing_weights, expected);
}

#[test]
fn settings_without_effect_pass_without_a_word() {
    assert_eq!(
        built("SlurmctldHost=a\nAuthInfo=\"a=1\",\"b=2\"\nSchedulerParameters=max_rpc_cnt=9", "").assumptions,
        [""; 0]
    );
}

#[test]
fn unmodelled_settings_stop_the_run_together_until_ignored() {
    let mut files =
        files("JobSubmitPlugins=require_timelimit,job_submit/ours\nBurstBufferType=burst_buffer/lua", "").unwrap();
    let message = build(&files).unwrap_err().to_string();
    assert_mentions(&message, &["slurm.conf:7", "--ignore BurstBufferType", "--ignore JobSubmitPlugins.ours"]);
    files.ignore("burstbuffertype");
    files.ignore("JobSubmitPlugins.ours");
    let built = build(&files).unwrap();
    assert!(built.site.submission.require_time_limit);
    assert_mentions(&built.assumptions[0], &["without", "JobSubmitPlugins.ours"]);
}

#[test]
fn mistakes_are_named_with_line_and_remedy() {
    assert_mentions(&refusal("DefMemPerCUP=1", ""), &["slurm.conf:6", "did you mean `DefMemPerCPU`"]);
    assert_mentions(&refusal("\nKillWait=soon", ""), &["slurm.conf:7", "KillWait", "`soon`"]);
    assert_mentions(&refusal("PartitionName=p Nodes=c9", ""), &["slurm.conf:6", "`c9`", "c[1-4]"]);
    assert_mentions(&refusal("NodeName=c4", ""), &["slurm.conf:6", "slurm.conf:2"]);
    assert_mentions(&refusal("PreemptMode=SUSPEND", ""), &["SUSPEND,GANG"]);
    assert_mentions(&refusal("NodeName= CPUs=4", ""), &["slurm.conf:6", "not a name"]);
    assert_mentions(&refusal("some words", ""), &["slurm.conf:6", "Key=Value"]);
}

#[test]
fn switches_gather_the_nodes_below_them_and_may_order_them() {
    let topology = "SwitchName=top Switches=s[1-2]\nSwitchName=s1 Nodes=g[01-02],gone\nSwitchName=s2 Nodes=c[1-4]";
    let conf = format!("{CLUSTER}TopologyPlugin=topology/tree\nTopologyParam=SwitchAsNodeRank");
    let site =
        build(&SiteFiles::from_text(SiteText { conf: &conf, topology, ..SiteText::default() }).unwrap()).unwrap().site;
    let Topology::Tree { switches, .. } = &site.topology else { panic!("{:?}", site.topology) };
    assert_eq!((names(&site, &switches[0].nodes), &switches[0].children[..]), ("g[01-02],c[1-4]".into(), &[1, 2][..]));
}

#[test]
fn power_saving_needs_both_programs_and_counts_kept_nodes() {
    assert!(!site("SuspendProgram=/off\nSuspendTime=60", "").power.enabled);
    let site =
        site("SuspendProgram=/off\nResumeProgram=/on\nSuspendExcNodes=c[1-2],c3:2,c4,head\nSuspendExcParts=gpu", "");
    let kept: Vec<_> = site.power.kept_on.iter().map(|(nodes, count)| (names(&site, nodes), *count)).collect();
    assert!(site.power.enabled);
    assert_eq!(kept, [("c[1-3]".into(), Some(2)), ("c4".into(), None), ("g[01-02]".into(), None)]);
}

#[test]
fn a_switch_whose_name_swallows_its_nodes_is_refused() {
    let (conf, topology) = (format!("{CLUSTER}TopologyPlugin=topology/tree"), "SwitchName=\"s1 Nodes=c[1-4]\"");
    let files = SiteFiles::from_text(SiteText { conf: &conf, topology, ..SiteText::default() }).unwrap();
    assert_mentions(&build(&files).unwrap_err().to_string(), &["topology.conf:1", "is not a name"]);
}
