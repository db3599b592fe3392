//! Job names and comments, kept apart from the options so that like jobs can share theirs.

use sim_core::workload::{Dependency, JobOptions};
use sim_core::{OptionsId, Workload};

use crate::Strings;
use crate::intern::Interner;

/// Each job's name and comment in turn, or nothing.
#[derive(Clone, Debug, Default)]
pub struct JobNames {
    texts: Strings,
    /// The jobs that have either, in order.
    jobs: Vec<u32>,
}

impl JobNames {
    pub fn note(&mut self, job: usize, name: Option<&str>, comment: Option<&str>) {
        if name.or(comment).is_some() {
            self.jobs.push(job as u32);
            self.texts.push(name.unwrap_or_default());
            self.texts.push(comment.unwrap_or_default());
        }
    }

    /// Attaches the names if a singleton dependency reads them, or if there are too few to cost anything.
    pub fn attach_if_needed(&mut self, workload: &mut Workload) {
        const FEW: usize = 20_000;
        if self.jobs.len() <= FEW || workload.options.iter().any(is_singleton) {
            self.attach_to(workload);
        }
    }

    /// Gives each named job options that carry its name.
    pub fn attach_to(&mut self, workload: &mut Workload) {
        let Self { texts, jobs } = std::mem::take(self);
        let first_named = workload.options.len();
        let mut named = Interner::default();
        for (job, at) in jobs.into_iter().zip((0..).step_by(2)) {
            let options = &mut workload.jobs[job as usize].options;
            let number = named.number_owned((*options, texts.get(at), texts.get(at + 1)));
            *options = OptionsId::at(first_named + number as usize);
        }
        let owned = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        for (options, name, comment) in named.into_values() {
            let nameless = workload.options[options].clone();
            workload.options.push(JobOptions { name: owned(name), comment: owned(comment), ..nameless });
        }
    }
}

pub fn is_singleton(options: &JobOptions) -> bool {
    options.dependencies.conditions.contains(&Dependency::Singleton)
}
