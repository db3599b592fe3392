//! One record as the options that it stands for.

use std::collections::BTreeSet;

use sim_core::workload::{Exclusive, JobOptions};
use sim_core::{Limit, Site};

use super::form::Form;
use super::names::{self, Names};
use super::setting::{Setting, Settings};
use super::{Reading, counts, memory};
use crate::sacct::amounts::Amounts;
use crate::sacct::shape::Shape;

/// The records that are looked at to learn what a bare count of nodes means.
const MOST_COMPARED: usize = 10_000;

/// Reads records against one cluster. Without a cluster, no amount is a default.
pub struct Reader<'a> {
    settings: Settings<'a>,
    pub names: Option<Names<'a>>,
    /// What the jobs name that the cluster lacks, with what was done about it.
    pub notes: BTreeSet<String>,
    /// Of the records that ask only for several nodes, how many more got them whole than did not.
    whole_node_lead: i64,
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
    /// `shapes` are all the records.
    pub fn new<'s>(site: Option<&'a Site>, shapes: impl Iterator<Item = Shape<'s>>) -> Self {
        let (settings, names) = (Settings::of(site), site.map(Names::of));
        let mut reader = Self { settings, names, notes: BTreeSet::new(), whole_node_lead: 0 };
        for shape in shapes.take(if site.is_some() { MOST_COMPARED } else { 0 }) {
            if shape.allocated.is_some() && asks_only_for_nodes(&shape) {
                let is_exclusive = reader.read(&shape, Form::OneNode).0.resources.exclusive.is_some();
                reader.whole_node_lead += if is_exclusive { 1 } else { -1 };
            }
        }
        reader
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
        // Only an allocation shows `--exclusive`, so a job that never started follows those like it.
        if self.whole_node_lead > 0 && shape.allocated.is_none() && asks_only_for_nodes(shape) {
            options.resources.exclusive.get_or_insert(Exclusive::Node);
        }
        let memory = memory::fill(&mut options.resources, shape, setting);
        self.names.iter().for_each(|names| names.restore_gres_case(&mut options.resources));
        let default_limit = setting.default_limit.filter(|_| !has_typed_limit && options.partitions.len() <= 1);
        (options, Verdict { memory, cpus, default_limit })
    }

    /// All the options that would leave this record, each once.
    pub fn readings(&mut self, shape: &Shape) -> Vec<JobOptions> {
        let forms = if self.is_open(shape) { &Form::ALL[..] } else { &Form::ALL[..1] };
        // Without GPUs, `-N 1 -n` is hardly ever placed otherwise than `-N 1 -c`.
        let forms = forms.iter().filter(|&&form| form != Form::TotalsOnOneNode || shape.requested.gpus() > 0);
        let by_form: Vec<(JobOptions, Verdict)> = forms.map(|&form| self.read(shape, form)).collect();
        let typed = by_form.iter().filter(|(_, verdict)| verdict.memory == Reading::Typed);
        let by_memory = typed.filter_map(|(options, _)| {
            Some(JobOptions { resources: memory::otherwise(&options.resources, shape)?, ..options.clone() })
        });
        let mut readings = Vec::new();
        for options in by_form.iter().map(|(options, _)| options.clone()).chain(by_memory) {
            if !readings.contains(&options) {
                readings.push(options);
            }
        }
        readings
    }

    /// The partition that the job ran in, or the first that it waited in.
    pub fn partition<'s>(&'s self, shape: &Shape<'s>) -> &'s str {
        names::partition(shape, self.names.as_ref())
    }

    fn setting(&self, shape: &Shape) -> &Setting {
        self.settings.of_partition(self.partition(shape))
    }
}

/// Whether the record shows a request for several nodes and nothing else, which its command does not give.
fn asks_only_for_nodes(shape: &Shape) -> bool {
    let Amounts { nodes, cpus, .. } = shape.requested;
    let is_bare = nodes > 1 && cpus == nodes && shape.requested.gres.is_empty() && shape.exclusive.is_empty();
    is_bare && shape.typed().0.resources.nodes.is_none()
}
