//! The front door: an administrator's files in, a [`Site`] out.

use std::path::{Path, PathBuf};

use sim_core::release::Release;
use sim_core::{Site, Workload};

use crate::InputError;
use crate::values::Clock;

/// A cluster's files, read once and not yet interpreted. Clone it, change the clone and build each variant.
#[derive(Clone, Debug, Default)]
pub struct SiteFiles {
    files: Vec<PathBuf>,
}

/// The texts of a cluster's files; those that it lacks stay empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteText<'a> {
    /// slurm.conf.
    pub conf: &'a str,
    /// gres.conf.
    pub gres: &'a str,
    /// topology.conf.
    pub topology: &'a str,
    /// `sacctmgr` and `scontrol` commands, or their saved output.
    pub setup: &'a str,
    /// job_submit.lua.
    pub filter: &'a str,
}

/// A site with what is known of how it came about.
#[derive(Clone, Debug)]
pub struct BuiltSite {
    /// The cluster.
    pub site: Site,
    /// What the inputs left open and how it was settled, a sentence each.
    pub assumptions: Vec<String>,
    /// Where each setting was made.
    pub origins: Origins,
}

/// Where each setting was made.
#[derive(Clone, Debug, Default)]
pub struct Origins {}

impl Origins {
    /// Where the setting with this `--set` key was made; `None` if it has its default.
    ///
    /// `partition.NAME`, `nodes.NAME` and `qos.NAME` alone give the line that defines the thing.
    pub fn of(&self, _key: &str) -> Option<Origin> {
        None
    }
}

/// Where a setting was made. It prints as `FILE:LINE` or `--set`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// On a line of a file, counted from 1.
    Line(std::sync::Arc<Path>, u64),
    /// By [`SiteFiles::set`].
    Set,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(file, line) => write!(formatter, "{}:{line}", file.display()),
            Self::Set => formatter.write_str("--set"),
        }
    }
}

impl SiteFiles {
    /// Reads slurm.conf with the files beside it, and the `--setup` files.
    pub fn read(_conf: Option<&Path>, _setup: &[PathBuf]) -> Result<Self, InputError> {
        todo!()
    }

    /// Reads texts as [`SiteFiles::read`] reads files.
    pub fn from_text(_text: SiteText<'_>) -> Result<Self, InputError> {
        todo!()
    }

    /// So many nodes of one CPU, `n1` and up, in the partition `all`.
    pub fn one_cpu_nodes(_count: u32) -> Self {
        todo!()
    }

    /// Reads one more `--setup` file.
    pub fn add_setup(&mut self, _path: &Path) -> Result<(), InputError> {
        todo!()
    }

    /// Changes a setting as `--set KEY=VALUE` does. A misspelt key fails here, a bad value when building.
    pub fn set(&mut self, _key: &str, _value: &str) -> Result<(), InputError> {
        todo!()
    }

    /// Runs on although this setting is not modelled.
    pub fn ignore(&mut self, _key: &str) {}

    /// Appends lines to slurm.conf and gres.conf.
    pub fn add_lines(&mut self, _conf: &[String], _gres: &[String]) -> Result<(), InputError> {
        todo!()
    }

    /// Takes nodes out of the cluster and of every list that names them.
    pub fn remove_nodes(&mut self, _nodes: &str) -> Result<(), InputError> {
        todo!()
    }

    /// Makes jobs on these nodes run so many times as fast.
    pub fn set_speed(&mut self, nodes: &str, speed: f64) -> Result<(), InputError> {
        self.set(&format!("nodes.{nodes}.speed"), &speed.to_string())
    }

    /// Lets the database have the users, accounts and QOS of a recorded history, where it lacks them.
    pub fn admit_users_of(&mut self, _history: &Workload) {}

    /// Every file that was read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Interprets the files. Without a `release`, that of a saved `scontrol show config` or else the latest applies.
    pub fn build(&self, _release: Option<Release>, _clock: &Clock) -> Result<BuiltSite, InputError> {
        todo!()
    }

    /// The lines of slurm.conf and the sacctmgr commands that make these `--set` changes for real.
    pub fn change_as_lines(&self, _changes: &[(String, String)]) -> Result<Vec<String>, InputError> {
        todo!()
    }
}
