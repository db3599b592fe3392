//! Building sites from texts.

use std::fs;
use std::path::{Path, PathBuf};

use sim_core::site::{Association, Node, Partition};
use sim_core::{AssocId, NodeSet, Site};
use slurm_formats::values::Clock;
use slurm_formats::{BuiltSite, InputError, SiteFiles, SiteText, hostlist};

/// Four CPU nodes and two GPU nodes, in two partitions, on lines 1 to 5.
pub const CLUSTER: &str = "GresTypes=gpu,shard
NodeName=c[1-4] Sockets=2 CoresPerSocket=4 RealMemory=16000
NodeName=g[01-02] Sockets=2 CoresPerSocket=8 RealMemory=64000 Gres=gpu:a100:4
PartitionName=cpu Nodes=c[1-4] Default=YES
PartitionName=gpu Nodes=g[01-02] DefMemPerNode=1000
";

/// [`CLUSTER`] with further lines of slurm.conf and with commands.
pub fn files(more: &str, setup: &str) -> Result<SiteFiles, InputError> {
    SiteFiles::from_text(SiteText { conf: &format!("{CLUSTER}{more}"), setup, ..SiteText::default() })
}

pub fn build(files: &SiteFiles) -> Result<BuiltSite, InputError> {
    files.build(None, &Clock::default())
}

pub fn built(more: &str, setup: &str) -> BuiltSite {
    build(&files(more, setup).unwrap()).unwrap()
}

pub fn site(more: &str, setup: &str) -> Site {
    built(more, setup).site
}

/// The message for files that must be refused.
pub fn refusal(more: &str, setup: &str) -> String {
    files(more, setup).and_then(|files| build(&files)).unwrap_err().to_string()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from: {text}");
    }
}

pub fn node<'a>(site: &'a Site, name: &str) -> &'a Node {
    site.nodes.iter().find(|node| node.name == name).unwrap()
}

pub fn partition<'a>(site: &'a Site, name: &str) -> &'a Partition {
    &site.partitions[site.partition_named(name).unwrap()]
}

pub fn names(site: &Site, nodes: &NodeSet) -> String {
    hostlist::of_nodes(site, nodes.iter())
}

pub fn association<'a>(site: &'a Site, account: &str, user: Option<&str>) -> (AssocId, &'a Association) {
    let mut associations = site.accounting.associations.iter().enumerate();
    let found = associations.find(|(_, it)| it.account == account && it.user.as_deref() == user && !it.deleted);
    found.map(|(position, association)| (AssocId::at(position), association)).unwrap()
}

/// A path within the workspace.
pub fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Every file below a folder, in order; none if the folder is absent.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// A folder with these files.
pub fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}
