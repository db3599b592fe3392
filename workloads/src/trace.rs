//! A workload with where it came from.

use std::borrow::Cow;
use std::path::Path;

use jiff::tz::TimeZone;
use serde::Serialize;
use sim_core::{JobId, SimTime, Site, Workload};
use slurm_formats::values::Clock;
use slurm_formats::{InputError, text};

use crate::detect::{Form, detect};
use crate::history::Past;
use crate::job_names::JobNames;
use crate::labels::Labels;
use crate::recover::{Evidence, killed_by_default};
use crate::{History, Label, Recorded, Recovery, RowCounts, jobs_file, limits, sacct, swf, transform};

/// Jobs, with their names in the source and what became of them there.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The jobs.
    pub workload: Workload,
    /// Where second 0 lies.
    pub clock: Clock,
    /// The kind of source.
    pub format: Format,
    /// The processors of the machine that an SWF header describes.
    pub max_procs: Option<u32>,
    /// What became of the source's rows.
    pub rows: RowCounts,
    /// What the source left open, and what was taken for it.
    pub assumptions: Vec<String>,
    /// How the requests of a history were read, once the cluster is known.
    pub recovery: Option<Recovery>,
    pub(crate) evidence: Option<Evidence>,
    pub(crate) labels: Labels,
    pub(crate) past: Past,
    pub(crate) job_names: JobNames,
    /// Where jobs go that name no partition, once the cluster is known.
    pub(crate) default_partition: Option<String>,
}

/// The kinds of source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// `submit,runtime,user,sbatch`.
    #[default]
    JobsFile,
    /// The Standard Workload Format.
    Swf,
    /// The output of sacct, in any of its forms.
    Sacct,
    /// The log of `jobcomp/filetxt`.
    JobCompletionLog,
    /// Made by a [`Generator`](crate::Generator).
    Generated,
}

/// What a file does not say about itself.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The zone of local times; by default, the machine's.
    pub time_zone: Option<TimeZone>,
    /// The columns of sacct output without a header, as given to `sacct --format`.
    pub columns: Option<String>,
}

impl Trace {
    /// Reads a file or pipe of any known format, which its content shows.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self, InputError> {
        Self::from_lines(text::open(path)?, options)
    }

    /// Reads text that is already in memory; errors call it `name`.
    ///
    /// ```
    /// # use workloads::{ReadOptions, Trace};
    /// let text = "submit,runtime,user,sbatch\n0,600,ada,-N2 -t 30\n";
    /// let trace = Trace::from_text("jobs.csv", text, &ReadOptions::default()).unwrap();
    /// assert_eq!(trace.workload.jobs[0].runtime, 600);
    /// ```
    pub fn from_text(name: &str, text: &str, options: &ReadOptions) -> Result<Self, InputError> {
        let lines = text::Lines::new(Path::new(name), std::io::Cursor::new(text.to_owned()));
        Self::from_lines(lines, options)
    }

    /// Reads a history's amounts as typed, until the cluster is known.
    fn with_provisional_requests(mut self) -> Self {
        if let (Some(evidence), Past::Known(history)) = (&mut self.evidence, &self.past) {
            evidence.apply(&mut self.workload, history, None);
        }
        self
    }

    fn from_lines(mut lines: text::Lines, options: &ReadOptions) -> Result<Self, InputError> {
        let path = lines.path().to_owned();
        let trace = detect(&mut lines, options).and_then(|form| match form {
            Form::JobsFile(layout) => jobs_file::read(lines, layout),
            Form::Swf => swf::read(lines),
            Form::Sacct(layout) => sacct::read_table(lines, layout, options),
            Form::SacctJson => sacct::read_json(lines, options),
            Form::JobCompletionLog => sacct::read_completion_log(lines, options),
        });
        trace.map(Self::with_provisional_requests).and_then(limits::checked).map_err(|error| error.in_file(&path))
    }

    /// Settles what only the cluster can: which recorded amounts were defaults, and whether job names matter.
    /// Typed dependencies also take the place of recorded delays.
    ///
    /// Call it once, with the cluster as it was configured when the jobs ran. A history that begins in the
    /// middle of things then opens with the jobs that were running and waiting.
    pub fn recover_requests(&mut self, site: &Site) {
        self.default_partition = site.default_partition.map(|partition| site.partitions[partition].name.clone());
        if site.filter.is_some() {
            self.job_names.attach_to(&mut self.workload);
        }
        let (Some(mut evidence), Past::Known(history)) = (self.evidence.take(), &self.past) else { return };
        let recovery = evidence.apply(&mut self.workload, history, Some(site));
        self.assumptions.extend(recovery.sentences());
        self.recovery = Some(recovery);
        if let Some(opens) = evidence.opens {
            self.assumptions.push(
                "Gaps in the job numbers show that jobs which ended before the export's start are missing.".into(),
            );
            *self = transform::cut(self, opens, SimTime::NEVER);
        }
    }

    /// Names the jobs that took a default memory size and used more than `variant` would give them.
    pub fn memory_assumptions(&self, as_given: &Site, variant: &Site) -> Vec<String> {
        const NAMED: usize = 10;
        let killed = killed_by_default(self, as_given, variant);
        let name = |run: &Recorded| {
            format!("{}{}", self.label(run.job), run.task.map(|task| format!("_{task}")).unwrap_or_default())
        };
        let names = killed.iter().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
        let more = if killed.len() > NAMED { " and others" } else { "" };
        let sentence = format!(
            "{} jobs used more memory (MaxRSS) than the smaller default gives and would have been killed: {names}{more}. They run to their end here.",
            killed.len()
        );
        if killed.is_empty() { Vec::new() } else { vec![sentence] }
    }

    /// What the source calls a job: its row number, its SWF number or sacct's JobID without the array index.
    pub fn label(&self, job: JobId) -> Label<'_> {
        self.labels.get(job)
    }

    /// The first job that the source calls so.
    pub fn job_labelled(&self, label: &str) -> Option<JobId> {
        let number = label.parse().ok().map(Label::Number);
        let is_it = |known: Label| known == Label::Text(label) || Some(known) == number;
        (0..self.workload.jobs.len()).map(JobId::at).find(|&job| is_it(self.label(job)))
    }

    /// What really happened to the jobs, if the source says.
    pub fn history(&self) -> Option<Cow<'_, History>> {
        self.past.history(&self.workload)
    }
}

impl From<Workload> for Trace {
    /// Jobs numbered from 1, without dates.
    fn from(workload: Workload) -> Self {
        let jobs = workload.jobs.len() as u64;
        Self { workload, rows: RowCounts { read: jobs, ..RowCounts::default() }, ..Self::default() }
    }
}
