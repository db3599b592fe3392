//! What a record says about a job's request and allocation. Many records say the same, so it is kept once, as text.

use sim_core::SimTime;
use sim_core::workload::{Client, JobOptions};
use slurm_formats::InputError;
use slurm_formats::sbatch::{self, Context, Scanner, Submission};
use slurm_formats::values::{Clock, items};

use super::amounts::{Amounts, Memory, count, gres_per_node, requested_memory, rounding_error};
use super::fields::{Cells, Field};
use crate::Allocation;

const FIELDS: [Field; 18] = [
    Field::Partition,
    Field::Account,
    Field::Qos,
    Field::Reservation,
    Field::ReqReservation,
    Field::Licences,
    Field::Constraints,
    Field::Exclusive,
    Field::OverSubscribe,
    Field::SegmentSize,
    Field::ReqNodes,
    Field::Nodes,
    Field::ReqCpus,
    Field::Cpus,
    Field::ReqMem,
    Field::ReqGres,
    Field::ReqTres,
    Field::AllocTres,
];
const SEPARATOR: char = '\u{1f}';

/// Starts the text of a shape. The typed options follow it.
pub(super) fn write(cells: &Cells, started: bool, text: &mut String) {
    text.clear();
    for field in FIELDS {
        if !cells[field].is_empty() {
            text.push_str(cells[field]);
        }
        text.push(SEPARATOR);
    }
    text.push(if started { '+' } else { '-' });
}

#[derive(Debug)]
pub struct Shape<'a> {
    pub partition: &'a str,
    pub account: &'a str,
    pub qos: &'a str,
    pub reservation: &'a str,
    pub constraints: &'a str,
    pub exclusive: &'a str,
    /// Whether the job asked to share its CPUs.
    pub oversubscribes: bool,
    pub segment: Option<u32>,
    pub requested: Amounts,
    /// Whether `requested` was recorded, and is not just the allocation again.
    pub has_requested_cpus: bool,
    /// The memory request with its unit, where the record gives one.
    pub stated_memory: Option<Memory>,
    pub allocated: Option<Amounts>,
    /// The command and its options; empty if unknown.
    pub command: &'a str,
}

impl<'a> Shape<'a> {
    pub fn read(text: &'a str) -> Result<Self, InputError> {
        let (mut cells, mut parts) = (Cells::default(), text.split(SEPARATOR));
        for (field, cell) in FIELDS.into_iter().zip(parts.by_ref()) {
            cells[field] = if cell == "NA" { "" } else { cell };
        }
        let (started, command) = parts.next().and_then(|rest| rest.split_at_checked(1)).unwrap_or_default();
        let mut requested = Amounts::read(cells[Field::ReqTres], cells[Field::ReqNodes], cells[Field::ReqCpus])?;
        let mut allocated = Amounts::read(cells[Field::AllocTres], cells[Field::Nodes], cells[Field::Cpus])?;
        let has_requested_cpus = requested.cpus > 0;
        requested.fill_from(&allocated);
        let (stated_memory, total) = requested_memory(cells[Field::ReqMem])?;
        if requested.memory.is_none() {
            requested.memory_error = rounding_error(cells[Field::ReqMem]);
        }
        requested.memory = requested.memory.or(total).or(stated_memory.map(|memory| memory.total(&requested)));
        if requested.gres.is_empty() {
            requested.gres = gres_per_node(cells[Field::ReqGres], requested.nodes)?;
        }
        if cells[Field::ReqTres].is_empty() && !allocated.gres.is_empty() {
            (requested.gres, requested.licences) = (allocated.gres.clone(), allocated.licences.clone());
        }
        // The TRES lists have only the licences that accounting tracks.
        if let Some(licences) = sbatch::licences(cells[Field::Licences]).ok().filter(|it| !it.is_empty()) {
            requested.licences = licences;
        }
        allocated.fill_from(&requested);
        if allocated.gres.is_empty() {
            allocated.gres.clone_from(&requested.gres);
        }
        Ok(Self {
            partition: cells[Field::Partition],
            account: cells[Field::Account],
            qos: cells[Field::Qos],
            reservation: Some(cells[Field::ReqReservation])
                .filter(|it| !it.is_empty())
                .unwrap_or(cells[Field::Reservation]),
            constraints: cells[Field::Constraints],
            exclusive: cells[Field::Exclusive],
            oversubscribes: cells[Field::OverSubscribe] == "YES",
            segment: Some(count(cells[Field::SegmentSize])? as u32).filter(|&nodes| nodes > 0),
            requested,
            has_requested_cpus,
            stated_memory,
            allocated: (started == "+").then_some(allocated),
            command,
        })
    }

    /// What the command line says. A value that cannot be read is left to the record.
    pub fn typed(&self) -> (JobOptions, bool) {
        let words: Vec<&str> = self.command.split_ascii_whitespace().collect();
        let (client, words) = sbatch::split_command(&words, Client::Sbatch);
        let (mut submission, clock) = (Submission::by(client), Clock::default());
        for typed in Scanner::new(words, client).flatten() {
            submission.set(typed, Context { clock: &clock, submit: SimTime::ZERO }).ok();
        }
        (JobOptions { client_error: None, ..submission.options }, submission.time_limit.is_some())
    }

    pub fn allocation(&self) -> Allocation {
        let held = self.allocated.as_ref().unwrap_or(&self.requested);
        let memory = held.memory.or(self.stated_memory.map(|memory| memory.total(held))).or(self.requested.memory);
        Allocation {
            partition: items(self.partition).next().map(str::to_owned),
            nodes: held.nodes,
            cpus: held.cpus,
            gpus: held.gpus() as u32,
            memory: memory.unwrap_or_default(),
        }
    }
}
