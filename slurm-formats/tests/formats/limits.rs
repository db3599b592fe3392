//! Input past the stated limits, and damaged input, is refused without a panic.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slurm_formats::{SiteFiles, SiteText};

use crate::helpers::*;

#[test]
fn numbers_past_a_limit_are_refused() {
    let cases = [
        ("NodeName=n[1-4000000000]", "more than 1048576 names"),
        ("NodeName=a[1-1000000]\nNodeName=b[1-1000000]", "more than 1048576 nodes"),
        ("NodeName=n Sockets=60000 CoresPerSocket=60000 ThreadsPerCore=60000", "more than 65533 CPUs"),
        ("NodeName=n[1-5000] CPUs=60000", "more than 268435456 CPUs"),
        ("NodeName=n RealMemory=99999999999999999999", "out of range"),
        ("NodeName=n Gres=gpu:4000000000", "more than 1024 devices"),
        ("NodeName=n Gres=gpu:99999999999999999999", "not a generic resource"),
        ("PriorityCalcPeriod=0", "one minute or more"),
        ("PriorityWeightAge=4294967296", "out of range"),
    ];
    cases.iter().for_each(|(line, problem)| assert_mentions(&refusal(line, ""), &["slurm.conf:", problem]));
    let mut files = files("", "").unwrap();
    files.set("nodes.c[1-4].Count", "4000000000").unwrap();
    assert_mentions(&build(&files).unwrap_err().problem, &["more than 1048576 nodes"]);
}

#[test]
fn loops_are_refused() {
    let folder = folder(&[("slurm.conf", "Include a.conf"), ("a.conf", "\nInclude slurm.conf")]);
    let error = SiteFiles::read(Some(&folder.path().join("slurm.conf")), &[]).unwrap_err();
    assert_mentions(&error.to_string(), &["a.conf:2", "includes itself"]);
    let (conf, topology) =
        (format!("{CLUSTER}TopologyPlugin=topology/tree"), "SwitchName=a Switches=b\nSwitchName=b Switches=a");
    let files = SiteFiles::from_text(SiteText { conf: &conf, topology, ..SiteText::default() }).unwrap();
    assert_mentions(&build(&files).unwrap_err().to_string(), &["topology.conf:1", "loop"]);
}

#[test]
fn damaged_files_are_read_or_refused_with_a_remedy() {
    const SPLINTERS: [&str; 14] =
        ["", "0", "-1", "4294967295", "é", "[", "=", ",", ":", "\"", " ", "\n", "|", "99999999999999999999"];
    let samples = files_below(&in_workspace("slurm-formats/tests/exports"));
    let text = |name: &str| std::fs::read_to_string(samples.iter().find(|path| path.ends_with(name)).unwrap()).unwrap();
    let whole = ["slurm.conf", "gres.conf", "topology.conf", "setup.txt"].map(text);
    let saved: Vec<String> = samples
        .iter()
        .filter(|it| !it.ends_with("sshare.json"))
        .map(|it| std::fs::read_to_string(it).unwrap())
        .collect();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut built = 0;
    for round in 0..400 {
        let mut texts = whole.clone();
        if round % 8 == 3 {
            texts[3].clone_from(saved.choose(&mut random).unwrap());
        }
        let damaged = &mut texts[round % 4];
        let start = random.random_range(0..damaged.len());
        let end = (start + random.random_range(0..4)).min(damaged.len());
        damaged.replace_range(start..end, SPLINTERS.choose(&mut random).unwrap());
        let [conf, gres, topology, setup] = &texts;
        match SiteFiles::from_text(SiteText { conf, gres, topology, setup, filter: "" }).and_then(|files| build(&files))
        {
            Ok(_) => built += 1,
            Err(error) => assert!(!error.remedy.is_empty() && error.file.is_some(), "{error}"),
        }
    }
    assert!((20..380).contains(&built), "{built}");
}
