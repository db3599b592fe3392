//! The study that needs no files.

use std::path::Path;

use slurm_formats::{SiteFiles, SiteText};

use super::{Cluster, Scenario};

impl Scenario {
    /// Generated GPU jobs on eight nodes, under several values of `DefMemPerGPU`.
    pub fn built_in() -> Self {
        let conf = include_str!("../../examples/gpu-cluster/slurm.conf");
        let gres = include_str!("../../examples/gpu-cluster/gres.conf");
        let study = include_str!("../../examples/defmempergpu.toml");
        let files = SiteFiles::from_text(SiteText { conf, gres, ..SiteText::default() }).expect("a tested example");
        let scenario = Self::parse(Path::new("the built-in study"), study).expect("a tested example");
        Self { cluster: Some(Cluster::Files(Box::new(files))), ..scenario }
    }
}
