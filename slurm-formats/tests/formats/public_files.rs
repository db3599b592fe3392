//! Public configurations and dumps, where `../shared/inputs` holds them: each is read, or refused for a true cause.

use std::path::{Path, PathBuf};

use slurm_formats::{InputError, SiteFiles};

use crate::helpers::*;

/// Files on which Slurm itself would not start or run a job, with what is wrong.
const BROKEN: [(&str, &str); 7] = [
    ("aws-hfcluster", "`slurm_hf.conf` is missing"),
    ("biomedia", "no node or node set `biomedia010`"),
    ("griz-nodeset", "no partitions"),
    ("hotep-nodeset", "no node or node set `Compute`"),
    ("hpcnow-1000-nodes", "no node or node set `servpwr901`"),
    ("hpcnow-simulator", "`HOURLY`"),
    ("icl-utk", "no nodes"),
];

fn inputs(folder: &str) -> Vec<PathBuf> {
    files_below(&in_workspace("../shared/inputs").join(folder))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into_owned()
}

#[test]
fn every_configuration_builds_unless_it_is_broken() {
    for conf in [inputs("confs"), inputs("history")].concat().iter().filter(|path| name(path) == "slurm.conf") {
        let setup: Vec<PathBuf> = ["sacctmgr.script", "setup.txt"]
            .map(|it| conf.with_file_name(it))
            .into_iter()
            .filter(|it| it.exists())
            .collect();
        let result = SiteFiles::read(Some(conf), &setup).and_then(|files| build(&files));
        match BROKEN.iter().find(|(site, _)| *site == name(conf.parent().unwrap())) {
            Some((_, cause)) => assert_mentions(&result.unwrap_err().problem, &[cause]),
            None => assert!(!result.unwrap().site.partitions.is_empty()),
        }
    }
}

#[test]
fn every_dump_with_a_header_completes_a_cluster() {
    for dump in inputs("dumps") {
        let mut files = files("PartitionName=compute\nPartitionName=debug", "").unwrap();
        let result = files.add_setup(&dump).and_then(|()| build(&files));
        match result {
            Err(error) if name(&dump).starts_with("gpu-cluster") => assert_mentions(&error.problem, &["no header"]),
            result => assert!(result.unwrap().site.nodes.len() >= 6),
        }
    }
}

#[test]
fn every_fragment_fits_into_a_configuration() {
    let with = |fragment: &Path| -> Result<usize, InputError> {
        let include = format!("Include {}", fragment.display());
        let place = ["gres.conf", "topology.conf"].into_iter().find(|kind| name(fragment).ends_with(kind));
        let conf = format!(
            "NodeName=head\nPartitionName=own\nTopologyPlugin=topology/block\n{}",
            if place.is_none() { &include } else { "" }
        );
        let folder = folder(&[(place.unwrap_or("unused"), &include), ("slurm.conf", &conf)]);
        Ok(build(&SiteFiles::read(Some(&folder.path().join("slurm.conf")), &[])?)?.site.nodes.len())
    };
    for fragment in inputs("fragments") {
        assert_ne!(with(&fragment).unwrap(), 0);
    }
}
