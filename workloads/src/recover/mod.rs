//! Working out what users typed from what accounting recorded.
//!
//! A record shows amounts after the defaults were applied. Replayed as typed, they would hide the effect of any change
//! to a default. So an amount that the command line does not give, and that a default explains, is left to the default.

mod counts;
mod form;
mod habits;
mod memory;
mod names;
mod placements;
mod reader;
mod rehearsal;
mod setting;

use std::collections::BTreeSet;

use serde::Serialize;
use sim_core::workload::{Array, Dependencies, Job, JobOptions};
use sim_core::{JobId, OptionsId, Seconds, SimTime, Site, Workload};

pub use memory::killed_by_default;

use self::form::Form;
use self::placements::Record;
use self::reader::Reader;
use self::rehearsal::Fate;
use crate::intern::Interner;
use crate::sacct::shape::Shape;
use crate::{History, Recorded};

/// What the records say, kept until the cluster is known.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The text of each [`Shape`].
    pub shapes: Vec<String>,
    pub shape_of_job: Vec<u32>,
    /// In the order of their jobs.
    pub arrays: Vec<(JobId, Array)>,
    /// In the order of their jobs.
    pub links: Vec<Link>,
    /// When the history starts to be complete, if not from its first job.
    pub opens: Option<SimTime>,
}

/// What one job waited for.
#[derive(Clone, Debug)]
pub struct Link {
    pub job: JobId,
    pub dependencies: Dependencies,
    /// Its name, where a singleton dependency needs it.
    pub name: Option<Box<str>>,
}

/// How the requests of a history were read, in jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Recovery {
    /// Their memory.
    pub memory: Readings,
    /// Their CPUs.
    pub cpus: Readings,
    /// The jobs that were read otherwise because the replay then follows the record further.
    #[serde(skip)]
    fitted: usize,
    /// What the jobs name that the cluster lacks, with what was done about it.
    #[serde(skip)]
    notes: BTreeSet<String>,
}

/// How many jobs had an amount read in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Readings {
    /// SubmitLine gives it.
    pub from_submit_line: u64,
    /// It is what the defaults would have produced, so it follows them.
    pub default: u64,
    /// No default explains it, so it counts as typed.
    pub typed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reading {
    SubmitLine,
    Default,
    Typed,
}

impl Readings {
    fn count(&mut self, reading: Reading) {
        match reading {
            Reading::SubmitLine => self.from_submit_line += 1,
            Reading::Default => self.default += 1,
            Reading::Typed => self.typed += 1,
        }
    }
}

impl Recovery {
    pub(crate) fn sentences(&self) -> Vec<String> {
        const MOST_NOTES: usize = 10;
        let sentence = |(amount, Readings { from_submit_line, default, typed }): (&str, Readings)| {
            format!(
                "{amount}: {from_submit_line} jobs typed it on their SubmitLine, {default} got what the defaults give and \
                 follow them, and {typed} got another amount and count as having typed it."
            )
        };
        let readings = [("Memory", self.memory), ("CPU count", self.cpus)].map(sentence);
        let fitted = (self.fitted > 0).then(|| {
            format!("{} requests could be read in several ways and were fitted to the recorded starts, which flatters `validate`.", self.fitted)
        });
        readings.into_iter().chain(fitted).chain(self.notes.iter().take(MOST_NOTES).cloned()).collect()
    }
}

impl Evidence {
    fn shape(&self, number: u32) -> Shape<'_> {
        Shape::read(&self.shapes[number as usize]).expect("a shape is checked when it is collected")
    }

    fn shapes(&self) -> impl Iterator<Item = Shape<'_>> {
        (0..self.shapes.len() as u32).map(|number| self.shape(number))
    }

    /// Gives each job its options. Without a site, no amount is a default, and recorded delays stand for dependencies.
    pub fn apply(&mut self, workload: &mut Workload, history: &History, site: Option<&Site>) -> Recovery {
        let mut reader = Reader::new(site, self.shapes());
        reader.names.iter().for_each(|names| names.complete_users(&mut workload.users));
        let forms = self.forms(workload, history, site, &mut reader);
        let (mut recovery, mut shared) = (Recovery::default(), Interner::default());
        let mut known = vec![[None; Form::ALL.len()]; self.shapes.len()];
        for ((job, &number), form) in workload.jobs.iter_mut().zip(&self.shape_of_job).zip(forms) {
            let (options, verdict) = *known[number as usize][form as usize].get_or_insert_with(|| {
                let (options, verdict) = reader.read(&self.shape(number), form);
                (OptionsId(shared.number_owned(Box::new(options))), verdict)
            });
            recovery.memory.count(verdict.memory);
            recovery.cpus.count(verdict.cpus);
            job.time_limit.take_if(|limit| Some(*limit) == verdict.default_limit);
            job.options = options;
        }
        let rehearsed = site.filter(|_| workload.jobs.len() <= rehearsal::MOST_JOBS && self.opens.is_none());
        let fates = rehearsed
            .map(|site| self.fates(Record { site, workload, history, evidence: self }, &mut reader, &mut shared));
        workload.options.clear();
        workload.options.extend(shared.into_values().map(|options| *options));
        tie(workload, self.arrays.iter().cloned(), site.map(|_| std::mem::take(&mut self.links)).unwrap_or_default());
        if let Some((site, fates)) = site.zip(fates).filter(|(_, fates)| fates.iter().any(|it| it.readings.len() > 1)) {
            recovery.fitted = rehearsal::mend(site, workload, &fates);
        }
        Recovery { notes: reader.notes, ..recovery }
    }

    /// What became of each job, with its readings as numbers in `shared`.
    fn fates(&self, record: Record, reader: &mut Reader, shared: &mut Interner<Box<JobOptions>>) -> Vec<Fate> {
        let mut number = |options| OptionsId(shared.number_owned(Box::new(options)));
        let readings: Vec<Vec<OptionsId>> =
            self.shapes().map(|shape| reader.readings(&shape).into_iter().map(&mut number).collect()).collect();
        let nodes_of = record.node_finder();
        let fate = |runs: &[Recorded]| {
            let is_tied =
                runs[0].task.is_some() || self.links.binary_search_by_key(&runs[0].job, |link| link.job).is_ok();
            Fate {
                run: runs[0].started(record.workload).map(|start| (start, nodes_of(&runs[0]))),
                end: runs[0].ended(record.workload).unwrap_or(SimTime::NEVER),
                readings: if is_tied { Vec::new() } else { readings[runs[0].allocation as usize].clone() },
            }
        };
        record.history.records.chunk_by(|a, b| a.job == b.job).map(fate).collect()
    }

    /// The form of each job.
    fn forms(&self, workload: &Workload, history: &History, site: Option<&Site>, reader: &mut Reader) -> Vec<Form> {
        let kinds = habits::kinds(self.shapes().map(|shape| reader.is_open(&shape).then_some(shape)));
        let explained = site.filter(|_| kinds.iter().any(Option::is_some)).map(|site| {
            let record = Record { site, workload, history, evidence: self };
            placements::explanations(record, reader, &|shape| kinds[shape as usize].is_some())
        });
        habits::choose(workload, |job| kinds[self.shape_of_job[job] as usize], &explained.unwrap_or_default())
    }
}

/// Gives each job with an array or dependencies options of its own.
fn tie(workload: &mut Workload, arrays: impl ExactSizeIterator<Item = (JobId, Array)>, links: Vec<Link>) {
    let Workload { jobs, options, .. } = workload;
    let shared = options.len();
    options.reserve_exact(arrays.len() + links.len());
    let own = |job: &mut Job, options: &mut Vec<JobOptions>| {
        if job.options.index() < shared {
            options.push(options[job.options].clone());
            job.options = OptionsId::at(options.len() - 1);
        }
        job.options
    };
    for (job, array) in arrays {
        let own = own(&mut jobs[job], options);
        options[own].array = Some(array);
    }
    for Link { job, dependencies, name } in links {
        let job = &mut jobs[job];
        // A job that never became eligible keeps its delay, so that it never runs.
        if job.cancel.is_none_or(|cancel| cancel >= job.submit + Seconds::from(job.deferred)) {
            job.deferred = 0;
        }
        let own = own(job, options);
        (options[own].dependencies, options[own].name) = (dependencies, name.map(String::from));
    }
}
