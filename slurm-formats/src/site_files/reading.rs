//! Finding and reading a cluster's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SiteFiles;
use crate::conf::{Line, Pair};
use crate::{InputError, Origin, setup};

/// The texts of a cluster's files; those that it lacks stay empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteText<'a> {
    /// slurm.conf, or saved output of scontrol.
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

const GRES: &str = "gres.conf";
const TOPOLOGY: &str = "topology.conf";
const FILTER: &str = "job_submit.lua";

impl SiteFiles {
    /// Reads slurm.conf with the files beside it, and the `--setup` files.
    pub fn read(conf: Option<&Path>, setup: &[PathBuf]) -> Result<Self, InputError> {
        let mut files = Self::default();
        if let Some(conf) = conf {
            files.loader.folder = conf.parent().map(Path::to_owned);
            let text = files.loader.text(conf)?;
            files.take_conf(&text, conf)?;
            for name in [GRES, TOPOLOGY, FILTER] {
                let Some(path) = files.loader.beside(name) else { continue };
                let text = files.loader.text(&path)?;
                files.take_companion(name, &text, &path)?;
            }
        }
        setup.iter().try_for_each(|path| files.add_setup(path))?;
        Ok(files)
    }

    /// Reads texts as [`SiteFiles::read`] reads files.
    pub fn from_text(text: SiteText<'_>) -> Result<Self, InputError> {
        let mut files = Self::default();
        files.take_conf(text.conf, Path::new("slurm.conf"))?;
        for (name, text) in [(GRES, text.gres), (TOPOLOGY, text.topology), (FILTER, text.filter)] {
            if !text.is_empty() {
                files.take_companion(name, text, Path::new(name))?;
            }
        }
        files.take_setup(text.setup, Path::new("setup.txt"))?;
        Ok(files)
    }

    /// So many nodes of one CPU, `n1` and up, in the partition `all`, with room for any number of jobs.
    pub fn one_cpu_nodes(count: u32) -> Self {
        let origin = Origin::Line(Path::new("the cluster of the trace").into(), 1);
        let line = |pairs: &[(&str, &str)]| -> Line {
            pairs.iter().map(|&(key, value)| Pair::new(key, value, &origin)).collect()
        };
        let mut files = Self::default();
        let config = Arc::make_mut(&mut files.config);
        config.cluster = line(&[
            ("SelectType", "select/cons_tres"),
            ("SelectTypeParameters", "CR_Core"),
            ("MaxJobCount", "UNLIMITED"),
        ]);
        config.nodes.extend((count > 0).then(|| line(&[("NodeName", &format!("n[1-{count}]"))])));
        config.partitions.push(line(&[("PartitionName", "all"), ("Nodes", "ALL"), ("Default", "YES")]));
        files
    }

    /// Reads one more `--setup` file.
    pub fn add_setup(&mut self, path: &Path) -> Result<(), InputError> {
        let text = self.loader.text(path)?;
        self.take_setup(&text, path)
    }

    /// Appends lines to slurm.conf and gres.conf.
    pub fn add_lines(&mut self, conf: &[String], gres: &[String]) -> Result<(), InputError> {
        let lines = self.loader.lines(&conf.join("\n"), Path::new("add"))?;
        Arc::make_mut(&mut self.config).extend(lines)?;
        self.take_companion(GRES, &gres.join("\n"), Path::new("gres"))
    }

    fn take_conf(&mut self, text: &str, file: &Path) -> Result<(), InputError> {
        let lines = self.loader.lines(text, file)?;
        Arc::make_mut(&mut self.config).extend(lines)
    }

    fn take_companion(&mut self, name: &str, text: &str, file: &Path) -> Result<(), InputError> {
        let config = Arc::make_mut(&mut self.config);
        match name {
            GRES => config.gres.extend(self.loader.lines(text, file)?),
            TOPOLOGY => config.topology.extend(self.loader.lines(text, file)?),
            _ => self.filter = Some((file.to_owned(), text.into())),
        }
        Ok(())
    }

    fn take_setup(&mut self, text: &str, file: &Path) -> Result<(), InputError> {
        Arc::make_mut(&mut self.steps).extend(setup::commands(text, file)?);
        Ok(())
    }
}
