//! Finding and reading a cluster's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SiteFiles;
use crate::conf::{Line, Pair};
use crate::setup::{self, Action};
use crate::{InputError, Origin};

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
        let mut is_saved = false;
        if let Some(conf) = conf {
            files.loader.folder = conf.parent().map(Path::to_owned);
            let text = files.loader.text(conf)?;
            is_saved = files.take_conf(&text, conf)?;
            files.named_topologies = files.loader.beside("topology.yaml");
            for name in [GRES, TOPOLOGY, FILTER] {
                let Some(path) = files.loader.beside(name) else { continue };
                let text = files.loader.text(&path)?;
                files.take_companion(name, &text, &path)?;
            }
        }
        setup.iter().try_for_each(|path| files.add_setup(path))?;
        if let Some(conf) = conf.filter(|_| is_saved) {
            files.add_saved_beside(conf)?;
        }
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
        if text.trim().is_empty() {
            self.empty_files.push(path.to_owned());
        }
        self.take_setup(&text, path)
    }

    /// Appends lines to slurm.conf and gres.conf.
    pub fn add_lines(&mut self, conf: &[String], gres: &[String]) -> Result<(), InputError> {
        let lines = self.loader.lines(&conf.join("\n"), Path::new("add"))?;
        let config = Arc::make_mut(&mut self.config);
        let added: Vec<Pair> = lines.iter().filter_map(|line| line.get("Gres").cloned()).collect();
        config.extend(lines)?;
        self.added_gres.extend(added);
        self.take_companion(GRES, &gres.join("\n"), Path::new("gres"))
    }

    /// Tells whether the text is saved output.
    fn take_conf(&mut self, text: &str, file: &Path) -> Result<bool, InputError> {
        let is_saved = self.take_saved(text, file)?;
        if !is_saved {
            Arc::make_mut(&mut self.config).extend(self.loader.lines(text, file)?)?;
        }
        Ok(is_saved)
    }

    fn take_saved(&mut self, text: &str, file: &Path) -> Result<bool, InputError> {
        let saved = Arc::make_mut(&mut self.saved);
        let is_saved = saved.read(text, file)?;
        Arc::make_mut(&mut self.steps).append(&mut saved.steps);
        Ok(is_saved)
    }

    /// Reads the kinds of scontrol output that are still missing, from files named like `conf`: beside
    /// `show-config.txt`, that is `show-nodes.txt` and so on.
    fn add_saved_beside(&mut self, conf: &Path) -> Result<(), InputError> {
        let Self { saved, steps, .. } = self;
        let kinds: [(&[&str], bool); 5] = [
            (&["config", "conf"], saved.cluster.pairs.is_empty()),
            (&["nodes", "node"], saved.nodes.is_empty()),
            (&["partitions", "partition", "part"], saved.partitions.is_empty()),
            (
                &["reservations", "reservation", "resv"],
                !steps.iter().any(|it| matches!(it.action, Action::Reservation(..))),
            ),
            (&["topology"], saved.topology.is_empty()),
        ];
        let name = conf.file_name().unwrap_or_default().to_string_lossy();
        let mut words = kinds.iter().flat_map(|(words, _)| *words);
        let Some((before, after)) = words.find_map(|word| name.rsplit_once(word)) else { return Ok(()) };
        for (words, _) in kinds.iter().filter(|(_, is_missing)| *is_missing) {
            let path = words.iter().find_map(|word| self.loader.beside(format!("{before}{word}{after}")));
            if let Some(path) = path.filter(|path| !self.loader.files.contains(path)) {
                self.add_setup(&path)?;
            }
        }
        Ok(())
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
        if !self.take_saved(text, file)? {
            Arc::make_mut(&mut self.steps).extend(setup::commands(text, file)?);
        }
        Ok(())
    }
}
