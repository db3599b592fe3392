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
mod setting;

use std::collections::BTreeSet;

use serde::Serialize;
use sim_core::workload::JobOptions;
use sim_core::{OptionsId, SimTime, Site, Workload};

pub use memory::killed_by_default;

use self::form::Form;
use self::placements::Record;
use self::reader::Reader;
use crate::History;
use crate::intern::Interner;
use crate::sacct::shape::Shape;

/// What the records say, kept until the cluster is known.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The text of each [`Shape`].
    pub shapes: Vec<String>,
    pub shape_of_job: Vec<u32>,
    /// When the history starts to be complete, if not from its first job.
    pub opens: Option<SimTime>,
}

/// How the requests of a history were read, in jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Recovery {
    /// Their memory.
    pub memory: Readings,
    /// Their CPUs.
    pub cpus: Readings,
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
        readings.into_iter().chain(self.notes.iter().take(MOST_NOTES).cloned()).collect()
    }
}

impl Evidence {
    fn shape(&self, number: u32) -> Shape<'_> {
        Shape::read(&self.shapes[number as usize]).expect("a shape is checked when it is collected")
    }

    /// Gives each job its options, keeping its array and dependencies. Without a site, no amount is a default.
    pub fn apply(&self, workload: &mut Workload, history: &History, site: Option<&Site>) -> Recovery {
        let mut reader = Reader::new(site);
        reader.names.iter().for_each(|names| names.complete_users(&mut workload.users));
        let forms = self.forms(workload, history, site, &mut reader);
        let (mut recovery, mut shared) = (Recovery::default(), Interner::default());
        let requests = || self.shape_of_job.iter().copied().zip(forms.iter().copied());
        let mut known = vec![[None; Form::ALL.len()]; self.shapes.len()];
        for (number, form) in requests() {
            known[number as usize][form as usize].get_or_insert_with(|| {
                let (options, verdict) = reader.read(&self.shape(number), form);
                (OptionsId(shared.number_owned(Box::new(options))), verdict)
            });
        }
        let shared: Vec<Box<JobOptions>> = shared.into_values().collect();
        // Options with an array or dependencies belong to one job. They are rewritten in place, ahead of the shared.
        let is_own = |options: &JobOptions| options.array.is_some() || !options.dependencies.conditions.is_empty();
        let own = workload.options.iter().rposition(is_own).map_or(0, |last| last + 1);
        workload.options.truncate(own);
        for (job, (number, form)) in workload.jobs.iter_mut().zip(requests()) {
            let Some((id, verdict)) = known[number as usize][form as usize] else { continue };
            recovery.memory.count(verdict.memory);
            recovery.cpus.count(verdict.cpus);
            job.time_limit.take_if(|limit| Some(*limit) == verdict.default_limit);
            match workload.options.get_mut(job.options.index()).filter(|options| is_own(options)) {
                Some(options) => {
                    let JobOptions { array, dependencies, name, .. } = std::mem::take(options);
                    *options = JobOptions { array, dependencies, name, ..*shared[id].clone() };
                }
                None => job.options = OptionsId::at(own + id.index()),
            }
        }
        workload.options.reserve_exact(shared.len());
        workload.options.extend(shared.into_iter().map(|options| *options));
        Recovery { notes: reader.notes, ..recovery }
    }

    /// The form of each job.
    fn forms(&self, workload: &Workload, history: &History, site: Option<&Site>, reader: &mut Reader) -> Vec<Form> {
        let shapes = (0..self.shapes.len() as u32).map(|number| self.shape(number));
        let kinds = habits::kinds(shapes.map(|shape| reader.is_open(&shape).then_some(shape)));
        let explained = site.filter(|_| kinds.iter().any(Option::is_some)).map(|site| {
            let record = Record { site, workload, history, evidence: self };
            placements::explanations(record, reader, &|shape| kinds[shape as usize].is_some())
        });
        habits::choose(workload, |job| kinds[self.shape_of_job[job] as usize], &explained.unwrap_or_default())
    }
}
