//! What the fuzz targets share.

use scenarios::{Cluster, Scenario, Study};
use slurm_formats::values::Clock;
use slurm_formats::{InputError, SiteFiles, SiteText};

/// A small cluster with every kind of file.
pub const CLUSTER: SiteText<'static> = SiteText {
    conf: include_str!("../slurm-formats/tests/exports/slurm.conf"),
    gres: include_str!("../slurm-formats/tests/exports/gres.conf"),
    topology: include_str!("../slurm-formats/tests/exports/topology.conf"),
    setup: "sacctmgr add qos high,capped\nsacctmgr add account science\nsacctmgr add user u1 account=science",
    filter: "",
};

/// Builds a site. Any refusal must say what to do.
pub fn build(files: Result<SiteFiles, InputError>) {
    if let Err(error) = files.and_then(|files| files.build(None, &Clock::default())) {
        assert!(!error.remedy.is_empty(), "{error}");
    }
}

/// The cluster of these files with a few jobs.
pub fn study(files: SiteFiles) -> Result<Study, InputError> {
    let scenario = Scenario { cluster: Some(Cluster::Files(files.into())), replicates: Some(2), ..Scenario::default() };
    scenario.jobs(concat!(env!("CARGO_MANIFEST_DIR"), "/jobs.csv")).load()
}
