//! A scenario's files, read once, and the cases that its variants make of them.

use std::borrow::Cow;
use std::path::PathBuf;

use sim_core::Site;
use sim_core::workload::Exclusive;
use slurm_formats::values::{Clock, quoted, strip_prefix};
use slurm_formats::{BuiltSite, InputError, Origins, SiteFiles};
use workloads::{ReadOptions, TimeZone, Trace};

use crate::choices::{Choices, suggest_own_key};
use crate::expect::Claim;
use crate::{Case, Cluster, Depth, Jobs, Run, Scenario, Setting, Variant};

/// A scenario with its files read.
#[derive(Debug)]
pub struct Study {
    /// What was asked.
    pub scenario: Scenario,
    trace: Trace,
    files: SiteFiles,
    /// The processors of an SWF trace that came without a cluster.
    pool: Option<u32>,
    /// For a recorded history, the cluster that its requests were recovered against.
    recorded_on: Option<Site>,
}

impl Scenario {
    /// The cluster's files as given, before any setting. This needs no jobs.
    pub fn site_files(&self) -> Result<SiteFiles, InputError> {
        self.site_files_or_pool(None)
    }

    /// The cluster that `files` describe, with this scenario's settings and then a variant's changes.
    pub fn site(&self, files: &SiteFiles, variant: &Variant, clock: &Clock) -> Result<BuiltSite, InputError> {
        let choices = self.choices(variant)?;
        build(&changed(files, &choices, variant)?, &choices, variant, clock)
    }

    /// The jobs after the `workload.*` settings. This needs no cluster.
    pub fn trace_alone(&self) -> Result<Trace, InputError> {
        let transforms = self.choices(&Variant::default())?.transforms;
        let trace = self.read_trace(None)?;
        let Cow::Owned(changed) = transforms.apply(&trace)? else { return Ok(trace) };
        Ok(changed)
    }

    fn read_trace(&self, files: Option<&SiteFiles>) -> Result<Trace, InputError> {
        match &self.jobs {
            Some(Jobs::File(path)) => Trace::read(path, &self.read_options()?),
            Some(Jobs::Generated(generator, place)) => {
                let site = files.map(|files| self.site_as_given(files, &Clock::default())).transpose()?;
                generator.generate(site.as_ref(), self.seed).map_err(|error| place.blame(error))
            }
            None if self.asks_only_about_requests() => Ok(Trace::default()),
            None => Err(InputError::new("no jobs are given", "add --jobs FILE, or jobs under [workload]")),
        }
    }

    fn site_files_or_pool(&self, pool: Option<u32>) -> Result<SiteFiles, InputError> {
        let with_setup =
            |mut files: SiteFiles| self.setup.iter().try_for_each(|path| files.add_setup(path)).map(|()| files);
        let mut files = match (&self.cluster, pool) {
            (Some(Cluster::Conf(conf)), _) => SiteFiles::read(Some(conf), &self.setup)?,
            (Some(Cluster::Files(files)), _) => with_setup(SiteFiles::clone(files))?,
            (None, Some(processors)) => with_setup(SiteFiles::one_cpu_nodes(processors))?,
            (None, None) if !self.setup.is_empty() => SiteFiles::read(None, &self.setup)?,
            (None, None) => {
                let remedy = "add --conf slurm.conf, or conf under [cluster]; only SWF with MaxProcs runs without";
                return Err(InputError::new("no cluster is given", remedy));
            }
        };
        self.ignore.iter().for_each(|key| files.ignore(key));
        Ok(files)
    }

    pub(crate) fn choices(&self, variant: &Variant) -> Result<Choices, InputError> {
        Choices::of(self.release.iter().chain(&self.settings).chain(&variant.settings), &self.policies)
    }

    fn site_as_given(&self, files: &SiteFiles, clock: &Clock) -> Result<Site, InputError> {
        Ok(files.build(Choices::of(&self.release, &[])?.release, clock)?.site)
    }

    fn read_options(&self) -> Result<ReadOptions, InputError> {
        let zone = |Setting { value, place, .. }: &Setting| {
            let unknown =
                InputError::new(format!("unknown time zone {}", quoted(value)), "write such as Europe/Berlin or UTC");
            TimeZone::get(value).map_err(|_| place.blame(unknown))
        };
        Ok(ReadOptions { time_zone: self.timezone.as_ref().map(zone).transpose()?, columns: self.columns.clone() })
    }

    fn asks_only_about_requests(&self) -> bool {
        let is_request = |claim: &Claim| matches!(claim, Claim::Request(_));
        !self.expectations.is_empty() && self.expectations.iter().all(|expectation| is_request(&expectation.claim))
    }
}

impl Study {
    pub(crate) fn load(scenario: Scenario) -> Result<Self, InputError> {
        // Mistakes in the settings and the cluster show before a long trace is read.
        scenario.choices(&Variant::default())?;
        let given = scenario.cluster.as_ref().map(|_| scenario.site_files()).transpose()?;
        let mut trace = scenario.read_trace(given.as_ref())?;
        let pool = trace.max_procs.filter(|_| given.is_none());
        let mut files = given.map_or_else(|| scenario.site_files_or_pool(pool), Ok)?;
        let is_history = trace.workload.already_filtered;
        files.admit_users_of(&trace.workload);
        // Other jobs need the cluster only for its names, so a setting may still mend one that does not build.
        let as_given = pool.is_none().then(|| scenario.site_as_given(&files, &trace.clock));
        let as_given = match as_given {
            Some(Err(_)) if !is_history => Some(scenario.site(&files, &Variant::default(), &trace.clock)?.site),
            built => built.transpose()?,
        };
        as_given.iter().for_each(|site| trace.recover_requests(site));
        let recorded_on = as_given.filter(|_| is_history);
        Ok(Self { scenario, trace, files, pool, recorded_on })
    }

    /// The jobs as read, before any `workload.*` setting.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// The cluster's files as given, before any setting.
    pub fn site_files(&self) -> &SiteFiles {
        &self.files
    }

    /// Every file that the study depends on.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let jobs = self.scenario.jobs.iter().filter_map(|jobs| match jobs {
            Jobs::File(path) => Some(path),
            Jobs::Generated(..) => None,
        });
        let baselines = self.scenario.expectations.iter().filter_map(|expectation| expectation.baseline());
        let mut files: Vec<PathBuf> = Vec::new();
        for file in self.scenario.file.iter().chain(self.files.files()).chain(jobs).cloned().chain(baselines) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files
    }

    /// Simulates the inputs as given, with the scenario's settings.
    pub fn run(&self) -> Result<Run, InputError> {
        let case = self.baseline()?;
        case.run(Depth::Causes, case.options(), &mut ())
    }

    /// The inputs as given, with the scenario's settings.
    pub fn baseline(&self) -> Result<Case<'_>, InputError> {
        self.case(&Variant::default())
    }

    /// The same with a variant's changes.
    pub fn case(&self, variant: &Variant) -> Result<Case<'_>, InputError> {
        let choices = self.scenario.choices(variant)?;
        let BuiltSite { site, origins, mut assumptions } = self.built_site(&choices, variant)?;
        let trace = choices.transforms.apply(&self.trace).map_err(|error| {
            let settings = self.scenario.settings.iter().chain(&variant.settings);
            let last = settings.rev().find(|setting| strip_prefix(&setting.key, "workload.").is_some());
            last.map_or(&variant.place, |setting| &setting.place).blame(error)
        })?;
        assumptions.extend(trace.assumptions.iter().cloned());
        assumptions.extend(self.recorded_on.iter().flat_map(|given| trace.memory_assumptions(given, &site)));
        match choices.textbook() {
            Some(policy) => assumptions.extend(sim_core::policy::assumptions(&site, &trace.workload, policy)),
            None => assumptions.push(site.release.how_far_checked()),
        }
        if trace.workload.options.iter().any(|options| options.resources.exclusive == Some(Exclusive::Topology)) {
            assumptions.push("Jobs with --exclusive=topo are placed as ordinary jobs.".to_owned());
        }
        if choices.has_unused_policy_keys() {
            assumptions.push("The policy.* keys have no effect on the slurm policy.".to_owned());
        }
        let (policy, metrics, seed) = (choices.textbook().cloned(), choices.metrics, self.scenario.seed);
        Ok(Case { site, origins, trace, policy, metrics, seed, horizon: choices.horizon, assumptions })
    }

    /// The variant's cluster; this finds every mistake in it without touching the jobs.
    pub(crate) fn built_site(&self, choices: &Choices, variant: &Variant) -> Result<BuiltSite, InputError> {
        let files = changed(&self.files, choices, variant)?;
        let names_nodes =
            |setting: &Setting| ["nodes.", "partition."].iter().any(|kind| strip_prefix(&setting.key, kind).is_some());
        let needs_nodes = choices.textbook().is_none()
            || variant.changes_hardware()
            || !self.scenario.setup.is_empty()
            || choices.for_site.iter().any(names_nodes);
        match self.pool.filter(|_| !needs_nodes) {
            Some(size) => {
                Ok(BuiltSite { site: Site::pool(size), assumptions: Vec::new(), origins: Origins::default() })
            }
            None => build(&files, choices, variant, &self.trace.clock),
        }
    }
}

fn changed(files: &SiteFiles, choices: &Choices, variant: &Variant) -> Result<SiteFiles, InputError> {
    let mut files = files.clone();
    files.add_lines(&variant.add, &variant.gres).map_err(|error| variant.place.blame(error))?;
    for Setting { key, value, place } in &choices.for_site {
        files.set(key, value).map_err(|error| place.blame(suggest_own_key(key, error)))?;
    }
    for Setting { key: nodes, value, place } in &variant.speed {
        let speed = slurm_formats::values::decimal(value);
        speed.and_then(|speed| files.set_speed(nodes, speed)).map_err(|error| place.blame(error))?;
    }
    variant
        .remove
        .iter()
        .try_for_each(|nodes| files.remove_nodes(nodes))
        .map_err(|error| variant.place.blame(error))?;
    Ok(files)
}

/// Builds the site. A bad value shows only now, so its error is pointed at the setting that it mentions.
fn build(files: &SiteFiles, choices: &Choices, variant: &Variant, clock: &Clock) -> Result<BuiltSite, InputError> {
    files.build(choices.release, clock).map_err(|error| {
        let problem = error.problem.to_ascii_lowercase();
        let is_mentioned = |Setting { key, value, .. }: &&Setting| {
            let name = key.rsplit('.').next().unwrap_or(key);
            [name, value].iter().any(|word| problem.contains(&word.to_ascii_lowercase()))
        };
        choices.for_site.iter().rfind(is_mentioned).map_or(&variant.place, |setting| &setting.place).blame(error)
    })
}
