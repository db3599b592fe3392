//! One record as the options that it stands for.

use std::collections::BTreeSet;

use sim_core::workload::JobOptions;
use sim_core::{Limit, Site};

use super::form::Form;
use super::names::{self, Names};
use super::setting::{Setting, Settings};
use super::{Reading, counts, memory};
use crate::sacct::shape::Shape;

/// Reads records against one cluster. Without a cluster, no amount is a default.
pub struct Reader<'a> {
    settings: Settings<'a>,
    pub names: Option<Names<'a>>,
    /// What the jobs name that the cluster lacks, with what was done about it.
    pub notes: BTreeSet<String>,
}

/// How a record was read.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub memory: Reading,
    pub cpus: Reading,
    /// The limit that such a job gets without asking, unless it is known to have asked.
    pub default_limit: Option<Limit>,
}

impl<'a> Reader<'a> {
    pub fn new(site: Option<&'a Site>) -> Self {
        Self { settings: Settings::of(site), names: site.map(Names::of), notes: BTreeSet::new() }
    }

    /// Whether the record and its command leave the [`Form`] open.
    pub fn is_open(&self, shape: &Shape) -> bool {
        shape.requested.nodes == 1 && counts::is_open(&shape.typed().0.resources, shape, self.setting(shape))
    }

    /// The options that leave this record. `form` counts only where it is open.
    pub fn read(&mut self, shape: &Shape, form: Form) -> (JobOptions, Verdict) {
        let (mut options, has_typed_limit) = shape.typed();
        names::fill(&mut options, shape, self.names.as_ref(), &mut self.notes);
        let setting = self.setting(shape);
        let cpus = counts::fill(&mut options.resources, shape, setting, form);
        let memory = memory::fill(&mut options.resources, shape, setting);
        let default_limit = setting.default_limit.filter(|_| !has_typed_limit && options.partitions.len() <= 1);
        (options, Verdict { memory, cpus, default_limit })
    }

    /// The partition that the job ran in, or the first that it waited in.
    pub fn partition<'s>(&'s self, shape: &Shape<'s>) -> &'s str {
        names::partition(shape, self.names.as_ref())
    }

    fn setting(&self, shape: &Shape) -> &Setting {
        self.settings.of_partition(self.partition(shape))
    }
}
