//! What a record says about a job's request and allocation. Many records say the same, so it is kept once, as text.

use sim_core::workload::{Client, GresCount, JobOptions};
use sim_core::{Mib, SimTime};
use slurm_formats::InputError;
use slurm_formats::sbatch::{self, Context, Scanner, Submission};
use slurm_formats::values::{self, Clock, items, quoted};

use super::fields::{Cells, Field};
use crate::Allocation;
use crate::request_size::gpus_in;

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

/// Totals over all nodes.
#[derive(Clone, Debug, Default)]
pub struct Amounts {
    pub nodes: u32,
    pub cpus: u32,
    pub memory: Option<Mib>,
    /// How far `sacct --units` may have rounded the memory.
    memory_error: u64,
    pub gres: Vec<GresCount>,
    pub licences: Vec<(String, u64)>,
}

/// Memory for each of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Node(Mib),
    Cpu(Mib),
    Gpu(Mib),
}

impl Memory {
    pub fn total(self, amounts: &Amounts) -> Mib {
        match self {
            Self::Node(each) => each * amounts.nodes.into(),
            Self::Cpu(each) => each * amounts.cpus.into(),
            Self::Gpu(each) => each * amounts.gpus(),
        }
    }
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

impl Amounts {
    pub fn gpus(&self) -> u64 {
        gpus_in(&self.gres)
    }

    /// Whether this much memory for each node, CPU or GPU would be recorded as the total that they show.
    pub fn shows(&self, memory: Memory) -> bool {
        self.memory.is_some_and(|total| total.0.abs_diff(memory.total(self).0) <= self.memory_error)
    }

    /// Reads a TRES list. The separate columns count only where it is silent, since sacct rounds them.
    fn read(tres: &str, nodes: &str, cpus: &str) -> Result<Self, InputError> {
        let mut amounts = Self { nodes: count(nodes)? as u32, cpus: count(cpus)? as u32, ..Self::default() };
        for (name, value) in items(tres).filter_map(|item| item.split_once('=')) {
            match name.split_once('/').unwrap_or((name, "")) {
                ("cpu", _) => amounts.cpus = count(value)? as u32,
                ("node", _) => amounts.nodes = count(value)? as u32,
                ("mem", _) => (amounts.memory, amounts.memory_error) = (Some(memory(value)?.0), rounding_error(value)),
                ("license", name) => amounts.licences.push((name.to_owned(), count(value)?)),
                // These two record use and cannot be asked for.
                ("gres", "gpumem" | "gpuutil") => {}
                ("gres", name) => {
                    let (name, model) = name.split_once(':').map_or((name, None), |(name, model)| (name, Some(model)));
                    let count = values::count(value).or_else(|_| count(value))?;
                    amounts.gres.push(GresCount { name: name.to_owned(), model: model.map(str::to_owned), count });
                }
                _ => {}
            }
        }
        // A typed count is listed again within the untyped total.
        let typed: Vec<GresCount> = amounts.gres.iter().filter(|gres| gres.model.is_some()).cloned().collect();
        for total in amounts.gres.iter_mut().filter(|gres| gres.model.is_none()) {
            let of_types = typed.iter().filter(|gres| gres.name == total.name);
            total.count = of_types.fold(total.count, |rest, gres| rest.saturating_sub(gres.count));
        }
        amounts.gres.retain(|gres| gres.count > 0);
        if amounts.gres.iter().any(|gres| gres.name == "gpu" && gres.count > u32::MAX.into()) {
            return Err(InputError::new("the count of GPUs is out of range", "check the row"));
        }
        Ok(amounts)
    }

    fn fill_from(&mut self, other: &Self) {
        self.nodes = if self.nodes > 0 { self.nodes } else { other.nodes.max(1) };
        self.cpus = if self.cpus > 0 { self.cpus } else { other.cpus.max(self.nodes) };
    }
}

/// A count, which sacct may print as `1.50K`.
fn count(cell: &str) -> Result<u64, InputError> {
    let scaled =
        [("K", 1024.0), ("M", 1024.0 * 1024.0)].iter().find_map(|(unit, by)| Some((cell.strip_suffix(unit)?, *by)));
    let (number, factor) = scaled.unwrap_or((if cell.is_empty() { "0" } else { cell }, 1.0));
    let count = values::decimal(number).ok().map(|number| (number * factor).round());
    let not_a_count = || InputError::new(format!("{} is not a count", quoted(cell)), "export the row again");
    count.filter(|count| (0.0..=i32::MAX.into()).contains(count)).map(|count| count as u64).ok_or_else(not_a_count)
}

/// An amount, and whether it carries the bit by which old releases marked memory per CPU.
fn memory(text: &str) -> Result<(Mib, bool), InputError> {
    const PER_CPU: u64 = 1 << 31;
    let Mib(amount) = values::fractional_memory(text)?;
    Ok((Mib(amount % PER_CPU), amount >= PER_CPU))
}

/// The megabytes by which an amount with two decimals, such as `1.86G`, may be off.
fn rounding_error(text: &str) -> u64 {
    let unit = text.split_once('.').and_then(|(_, rest)| memory(&format!("1{}", rest.get(2..)?)).ok());
    unit.map_or(0, |(Mib(unit), _)| if unit > 1 { unit / 200 + 1 } else { 0 })
}

/// ReqMem is an amount per CPU or node until Slurm 21.08, and a total from then on.
fn requested_memory(cell: &str) -> Result<(Option<Memory>, Option<Mib>), InputError> {
    let amount = cell.trim_end_matches(['c', 'n', '?']);
    if amount.is_empty() {
        return Ok((None, None));
    }
    Ok(match (memory(amount)?, &cell[amount.len()..]) {
        ((each, true), _) | ((each, _), "c") => (Some(Memory::Cpu(each)), None),
        ((each, _), "n") => (Some(Memory::Node(each)), None),
        ((total, _), _) => (None, Some(total)),
    })
}

/// ReqGRES counts per node. A bare number is the GPUs of the whole job.
fn gres_per_node(cell: &str, nodes: u32) -> Result<Vec<GresCount>, InputError> {
    if let Ok(gpus) = count(cell) {
        return sbatch::gres(&format!("gpu:{gpus}"));
    }
    let per_job = cell.starts_with("PER_JOB:");
    let each = sbatch::gres(&cell.replace("PER_JOB:", "").replace("PER_NODE:", ""))?.into_iter();
    let nodes = if per_job { 1 } else { nodes.into() };
    Ok(each.map(|gres| GresCount { count: gres.count.saturating_mul(nodes), ..gres }).collect())
}
