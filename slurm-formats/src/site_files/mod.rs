//! The front door: an administrator's files in, a [`Site`] out.

mod change;
mod origins;
mod reading;
mod real_change;

use std::path::PathBuf;
use std::sync::Arc;

use sim_core::release::Release;
use sim_core::{Site, Workload};

use self::change::{Change, Target};
pub use self::origins::Origins;
pub use self::reading::SiteText;
use crate::build::{self, Members, Sources};
use crate::conf::{Config, Loader, Pair};
use crate::filter::LuaFilter;
use crate::notes::Notes;
use crate::saved::Saved;
use crate::setup::Step;
use crate::values::{Clock, items};
use crate::{InputError, Origin};

/// A cluster's files, read once and not yet interpreted. Clone it, change the clone and build each variant.
///
/// ```
/// use slurm_formats::{SiteFiles, SiteText, values::Clock};
///
/// let conf = "NodeName=n[1-4] CPUs=8 RealMemory=32000\nPartitionName=all Nodes=ALL Default=YES";
/// let mut files = SiteFiles::from_text(SiteText { conf, ..SiteText::default() })?;
/// files.set("nodes.n[1-4].Count", "6")?;
/// assert_eq!(files.build(None, &Clock::default())?.site.nodes.len(), 6);
/// # Ok::<(), slurm_formats::InputError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SiteFiles {
    loader: Loader,
    config: Arc<Config>,
    steps: Arc<Vec<Step>>,
    /// job_submit.lua with its text.
    filter: Option<(PathBuf, Arc<str>)>,
    /// topology.yaml, which Slurm prefers to topology.conf.
    named_topologies: Option<PathBuf>,
    /// Setup files with nothing in them, as a failed command leaves them.
    empty_files: Vec<PathBuf>,
    /// Saved output, less its steps.
    saved: Arc<Saved>,
    members: Arc<Members>,
    changes: Vec<Change>,
    /// The `Gres` of added lines, which `GresTypes` must come to list.
    added_gres: Vec<Pair>,
    removals: Vec<String>,
    ignored: Vec<String>,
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

impl SiteFiles {
    /// Changes a setting as `--set KEY=VALUE` does. A misspelt key fails here, a bad value when building.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), InputError> {
        self.changes.push(Change::new(key, value)?);
        Ok(())
    }

    /// Runs as if this key, or this `List.option`, were not in the files.
    pub fn ignore(&mut self, key: &str) {
        self.ignored.extend(items(key).map(|key| key.split_once('=').map_or(key, |(key, _)| key).to_owned()));
    }

    /// Takes nodes out of the cluster and of every list that names them.
    pub fn remove_nodes(&mut self, nodes: &str) -> Result<(), InputError> {
        crate::hostlist::count(nodes)?;
        self.removals.push(nodes.to_owned());
        Ok(())
    }

    /// Makes jobs on these nodes run so many times as fast.
    pub fn set_speed(&mut self, nodes: &str, speed: f64) -> Result<(), InputError> {
        self.set(&format!("nodes.{nodes}.speed"), &speed.to_string())
    }

    /// Tells who submits jobs. If no accounts were given, or the jobs are a recorded history, the database gains the
    /// users, accounts and QOS that it lacks.
    pub fn admit_users_of(&mut self, workload: &Workload) {
        self.members = Arc::new(Members::of(workload));
    }

    /// Every file that was read.
    pub fn files(&self) -> &[PathBuf] {
        &self.loader.files
    }

    /// Interprets the files. Without a `release`, that of a saved `scontrol show config` or else the latest applies.
    pub fn build(&self, release: Option<Release>, clock: &Clock) -> Result<BuiltSite, InputError> {
        let mut notes = Notes::default();
        let mut config = self.effective_config(&mut notes)?;
        for path in &self.empty_files {
            notes.assume_of("These files are empty and add nothing", path.display().to_string());
        }
        let mut steps = self.steps.clone();
        self.drop_ignored(&mut config, &mut steps, &mut notes);
        let overrides: Vec<_> = self.changes.iter().filter_map(Change::edit).collect();
        let sources = Sources { steps: &steps, overrides: &overrides, members: &self.members, groups: self.groups() };
        let release = release.or(self.saved.release).unwrap_or_default();
        let (mut site, wants_filter) = build::site(&config, &sources, release, clock, &mut notes)?;
        notes.stop_if_unmodelled()?;
        self.check_complete(&site)?;
        match self.filter.clone().filter(|_| wants_filter) {
            Some((path, source)) => {
                let cluster_name = config.cluster.value("ClusterName").to_owned();
                site.filter = Some(Arc::new(LuaFilter { path, source, cluster_name }));
            }
            None if wants_filter => {
                notes.assume("No submit filter is applied, since no job_submit.lua lies beside slurm.conf")
            }
            None => {}
        }
        let origins = Origins { config: Arc::new(config), steps, changes: self.changes.clone() };
        Ok(BuiltSite { site, assumptions: notes.into_sentences(), origins })
    }

    /// The configuration after the commands at the start and all changes. Groups are resized last, so that new nodes
    /// copy the changed ones.
    fn effective_config(&self, notes: &mut Notes) -> Result<Config, InputError> {
        let mut config = Config::clone(&self.config);
        self.saved.merge_into(&mut config, notes)?;
        self.added_gres.iter().for_each(|gres| config.declare_gres(gres));
        build::apply_at_start(&mut config, &self.steps)?;
        let (resizes, others): (Vec<&Change>, _) =
            self.changes.iter().partition(|change| matches!(change.target, Target::NodeCount(_)));
        others.into_iter().chain(resizes).try_for_each(|change| change.apply(&mut config))?;
        for list in &self.removals {
            config.remove_nodes(&config.nodes_named(list)?)?;
        }
        Ok(config)
    }

    fn drop_ignored(&self, config: &mut Config, steps: &mut Arc<Vec<Step>>, notes: &mut Notes) {
        const YAML: &str = "topology.yaml";
        let mut yaml = self.named_topologies.as_deref();
        for key in &self.ignored {
            let in_steps = Arc::make_mut(steps).iter_mut().fold(false, |found, step| step.ignore(key) | found);
            if config.ignore(key) | in_steps | yaml.take_if(|_| key.eq_ignore_ascii_case(YAML)).is_some() {
                notes.assume_of("The cluster is simulated without these settings", key);
            }
        }
        if let Some(path) = yaml {
            notes.unmodelled(YAML, format!("{YAML} (named topologies)"), &Origin::Line(path.into(), 1));
        }
    }

    fn groups(&self) -> Vec<(String, Vec<String>)> {
        let mut groups: Vec<(String, Vec<String>)> = Vec::new();
        for Change { pair, .. } in self.changes.iter().filter(|change| change.target == Target::Group) {
            groups.retain(|(name, _)| *name != pair.key);
            if !pair.unsets() {
                groups.push((pair.key.clone(), items(&pair.value).map(str::to_owned).collect()));
            }
        }
        groups
    }

    fn check_complete(&self, site: &Site) -> Result<(), InputError> {
        let (missing, key) = match (site.nodes.is_empty(), site.partitions.is_empty()) {
            (true, _) => ("nodes", "NodeName"),
            (false, true) => ("partitions", "PartitionName"),
            (false, false) => return Ok(()),
        };
        let remedy = format!("add {key} lines, or give the output of `scontrol show {missing}` to --setup");
        let error = InputError::new(format!("the cluster has no {missing}"), remedy);
        Err(self.files().first().map_or(error.clone(), |conf| error.in_file(conf)))
    }
}
