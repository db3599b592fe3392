//! Saved output gives the site that the real files give. `tests/exports` holds a cluster with what Slurm printed of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sim_core::release::Release;
use sim_core::site::{Accounting, Association, Command, Node, Partition, Qos, Reservation, TresList};
use sim_core::{AssocId, QosId, Site};
use slurm_formats::{BuiltSite, SiteFiles};

use crate::helpers::*;

fn export(name: &str) -> PathBuf {
    in_workspace("slurm-formats/tests/exports").join(name)
}

fn read(conf: &Path, setup: &[PathBuf]) -> BuiltSite {
    build(&SiteFiles::read(Some(conf), setup).unwrap()).unwrap()
}

fn original() -> Site {
    read(&export("slurm.conf"), &[export("setup.txt")]).site
}

/// The original configuration with a database from these files of Slurm 26.05.
fn with_database(names: &[&str]) -> BuiltSite {
    read(&export("slurm.conf"), &names.iter().map(|name| export("slurm-26.05").join(name)).collect::<Vec<_>>())
}

#[track_caller]
fn assert_same_cluster(saved: &Site, real: &Site) {
    let settings = |site: &Site| {
        let Site {
            selection, defaults, submission, scheduler, backfill, priority, preemption, power, licences, ..
        } = site;
        format!("{:#?}", (selection, defaults, submission, scheduler, backfill, priority, preemption, power, licences))
    };
    assert_eq!(settings(saved), settings(real));
    assert!(
        saved.nodes.iter().map(hardware).eq(real.nodes.iter().map(hardware)),
        "{:?}\n{:?}",
        saved.nodes,
        real.nodes
    );
    assert_eq!((&saved.partitions, saved.default_partition), (&real.partitions, real.default_partition));
}

/// A node without the traces of how its lines were written.
fn hardware(node: &Node) -> Node {
    let units = node.gres.iter().flat_map(|group| {
        // scontrol shows the type of a GPU for its shards too.
        let model = group.model.clone().filter(|_| group.divides_gpu.is_none());
        let (copies, count) = if group.name == "gpu" { (group.count, 1) } else { (1, group.count) };
        (0..copies).map(move |_| sim_core::site::GresGroup { count, model: model.clone(), ..group.clone() })
    });
    Node { line: 0, gres: units.collect(), ..node.clone() }
}

fn reservations(site: &Site) -> Vec<Reservation> {
    let commands = site.commands.iter();
    let reserved = commands.filter_map(|(_, command)| if let Command::Reserve(it) = command { Some(it) } else { None });
    reserved.map(|it| Reservation { partition: None, ..Reservation::clone(it) }).collect()
}

/// What applies to each QOS and association, by name.
fn in_effect(accounting: &Accounting) -> BTreeMap<String, String> {
    let names =
        |list: &[QosId]| list.iter().map(|&qos| &accounting.qos[qos].name).collect::<std::collections::BTreeSet<_>>();
    let qos = accounting.qos.iter().map(|qos| {
        (qos.name.clone(), format!("{:?} {:?}", names(&qos.preempts), Qos { preempts: Vec::new(), ..qos.clone() }))
    });
    let associations = accounting.associations.iter().zip((0..).map(AssocId)).map(|(it, id)| {
        let resources = |list: fn(&Association) -> &TresList| -> BTreeMap<_, _> {
            let levels: Vec<AssocId> = accounting.lineage(id).collect();
            levels.iter().rev().flat_map(|&level| list(&accounting.associations[level]).clone()).collect()
        };
        let own =
            (it.parent.map(|parent| &accounting.associations[parent].account), it.is_default, it.shares, &it.group);
        let counts: [fn(&Association) -> Option<u32>; 4] =
            [|it| it.priority, |it| it.per_user.jobs, |it| it.per_user.submitted_jobs, |it| it.per_user.accruing_jobs];
        let inherited = (
            accounting.inherited(id, |it| it.qos.as_deref()).map(names),
            accounting.inherited(id, |it| it.default_qos).map(|qos| &accounting.qos[qos].name),
            accounting.inherited(id, |it| it.per_job.wall),
            counts.map(|count| accounting.inherited(id, count)),
            [
                resources(|it| &it.per_job.tres),
                resources(|it| &it.per_job.tres_per_node),
                resources(|it| &it.per_job.tres_minutes),
            ],
        );
        (format!("{} {:?} {:?}", it.account, it.user, it.partition), format!("{own:?} {inherited:?}"))
    });
    qos.chain(associations).collect()
}

#[test]
fn scontrols_text_gives_the_cluster_and_its_release() {
    for (folder, release) in [("slurm-26.05", (26, 5)), ("slurm-24.11", (24, 11))] {
        let (saved, real) = (read(&export(folder).join("scontrol-config.txt"), &[]).site, original());
        assert_same_cluster(&saved, &real);
        assert_eq!((&saved.topology, reservations(&saved)), (&real.topology, reservations(&real)));
        assert_eq!(saved.commands.last(), real.commands.last(), "the drain begins when it began");
        assert!(matches!(saved.release, Release { year, month, .. } if (year, month) == release));
    }
}

#[test]
fn scontrols_json_gives_the_cluster_and_names_what_it_lacks() {
    let (saved, mut real) = (read(&export("slurm-26.05/scontrol-config.json"), &[]), original());
    let gpu = &mut real.partitions[1].defaults;
    (gpu.cpus_per_gpu, gpu.memory_per_gpu) = (None, None);
    assert_same_cluster(&saved.site, &real);
    assert_eq!(reservations(&saved.site), reservations(&real));
    assert_mentions(&saved.assumptions.join("\n"), &["DefMemPerGPU"]);
    let older = read(&export("slurm-24.11/scontrol-nodes.txt"), &[export("slurm-24.11/scontrol-partitions.json")]).site;
    let limits = |it: &Partition| (it.oversubscribe, it.max_time, it.defaults);
    assert!(older.partitions.iter().map(limits).eq(real.partitions.iter().map(limits)));
}

#[test]
fn a_dump_or_json_gives_the_whole_database() {
    let real = in_effect(&original().accounting);
    assert_eq!(in_effect(&with_database(&["sacctmgr-dump.cfg"]).site.accounting), real);
    assert_eq!(in_effect(&with_database(&["sacctmgr-assoc.json", "sacctmgr-qos.json"]).site.accounting), real);
}

#[test]
fn listings_give_the_database_with_inheritance_intact() {
    let site =
        with_database(&["sshare-wide.txt", "sacctmgr-user-wide.txt", "sacctmgr-assoc.txt", "sacctmgr-qos.txt"]).site;
    let real = original();
    for (account, user) in [("physics", None), ("physics", Some("u2")), ("arts", Some("u1"))] {
        let own = |site: &Site| {
            let it = association(site, account, user).1;
            (
                it.per_user.jobs,
                it.per_job.clone(),
                it.shares,
                it.is_default,
                site.accounting.associations[it.parent.unwrap()].account.clone(),
            )
        };
        assert_eq!(own(&site), own(&real));
    }
    let capped = |site: &Site| site.accounting.qos[site.accounting.qos_named("capped").unwrap()].clone();
    assert_eq!(
        (capped(&site), site.accounting.associations.len()),
        (capped(&real), real.accounting.associations.len())
    );
}

#[test]
fn every_form_of_sshare_gives_the_usage() {
    for shares in ["sshare.txt", "sshare-wide.txt", "sshare.json"] {
        let associations = with_database(&[shares, "sacctmgr-dump.cfg"]).site.accounting.associations;
        let used = associations.iter().filter(|it| it.initial_usage > 0.0);
        let used: Vec<_> = used.map(|it| (it.user.as_deref(), it.partition.as_deref(), it.initial_usage)).collect();
        assert_eq!(used, [(Some("u3"), Some("cpu"), 99.0), (Some("u1"), None, 99.0)], "{shares}");
    }
}

#[test]
fn a_table_may_be_saved_by_a_spreadsheet() {
    let plain = site("", "Name|Priority|MaxTRESPU\nhigh|5|cpu=4,node=2\n").accounting;
    for table in [
        "QOS of the cluster\n\n\"name\",\"priority\",\"MaxTRESPU\"\nhigh,5,\"cpu=4,node=2\"\n,,\n",
        "$ sacctmgr -p show qos\nMaxTRESPU;Name;ID;Priority;\ncpu=4,node=2; high ;7;5;",
        "sep=|\nName|Priority|MaxTRESPU\nhigh|5.0|cpu=4,node=2\nTotal|5|",
        "Name\tPriority\tMaxTRESPU\nhigh\t5\tcpu=4,node=2",
    ] {
        assert_eq!(site("", table).accounting, plain, "{table}");
    }
}

#[test]
fn what_cannot_be_read_or_known_is_named() {
    let cut = SiteFiles::read(None, &[export("slurm-26.05/sacctmgr-assoc-wide.txt")]).unwrap_err();
    assert_mentions(&cut.to_string(), &["cut short", "-P"]);
    assert_mentions(
        &with_database(&["sacctmgr-assoc.txt"]).assumptions.join("\n"),
        &["under root", "physics", "default", "u1"],
    );
    assert_mentions(&refusal("", "Account|Share\nphysics|5\nphysics|1"), &["no User column", "save it again"]);
    assert_mentions(&refusal("", "Account|RawShares\nphysics|5\n physics|1"), &["no User column"]);
    assert_mentions(&refusal("", "Cluster|Account|User\na|x|\nb|y|"), &["several clusters", "ClusterName"]);
    assert_eq!(site("ClusterName=b", "Cluster|Account|User\na|x|\nb|y|").accounting.associations[2].account, "y");
}

#[test]
fn the_exports_of_every_recording_equal_its_files() {
    let recordings = files_below(&in_workspace("tests/recordings"));
    for config in recordings.iter().filter(|path| path.ends_with("scontrol-config.txt")) {
        let (folder, case) = (config.parent().unwrap(), config.ancestors().nth(2).unwrap());
        let existing = |paths: &[PathBuf]| paths.iter().filter(|path| path.exists()).cloned().collect::<Vec<_>>();
        let real = read(&case.join("slurm.conf"), &existing(&[case.join("setup.txt")])).site;
        for database in
            [&["sacctmgr-dump.cfg", "sacctmgr-qos.txt"][..], &["sacctmgr-assoc.txt", "sacctmgr-qos.txt", "sshare.txt"]]
        {
            let saved =
                read(config, &existing(&database.iter().map(|name| folder.join(name)).collect::<Vec<_>>())).site;
            assert_same_cluster(&saved, &real);
            assert_eq!(in_effect(&saved.accounting), in_effect(&real.accounting), "{}", folder.display());
        }
    }
}

#[test]
fn text_may_have_been_through_a_spreadsheet_or_a_web_page() {
    let typed = site("", "sacctmgr add account physics fairshare=1200").accounting;
    assert_eq!(site("", "sacctmgr\u{a0}add\u{a0}account physics fairshare=1200").accounting, typed);
    let listed = |share: &str| site("", &format!("Account|User|Share\nphysics||{share}")).accounting;
    assert_eq!([listed("1200.0"), listed("1.2E+03")], [listed("1200"), listed("1200")]);
    assert_ne!(listed("12"), listed("1200"));
}
