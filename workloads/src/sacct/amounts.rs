//! CPUs, memory and other resources as sacct prints them.

use sim_core::Mib;
use sim_core::workload::GresCount;
use slurm_formats::values::{self, items, quoted};
use slurm_formats::{InputError, sbatch};

use crate::request_size::gpus_in;

/// Totals over all nodes.
#[derive(Clone, Debug, Default)]
pub struct Amounts {
    pub nodes: u32,
    pub cpus: u32,
    pub memory: Option<Mib>,
    /// How far `sacct --units` may have rounded the memory.
    pub(super) memory_error: u64,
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

impl Amounts {
    pub fn gpus(&self) -> u64 {
        gpus_in(&self.gres)
    }

    /// Whether this much memory for each node, CPU or GPU would be recorded as the total that they show.
    pub fn shows(&self, memory: Memory) -> bool {
        self.memory.is_some_and(|total| total.0.abs_diff(memory.total(self).0) <= self.memory_error)
    }

    /// Reads a TRES list. The separate columns count only where it is silent, since sacct rounds them.
    pub(super) fn read(tres: &str, nodes: &str, cpus: &str) -> Result<Self, InputError> {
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

    pub(super) fn fill_from(&mut self, other: &Self) {
        self.nodes = if self.nodes > 0 { self.nodes } else { other.nodes.max(1) };
        self.cpus = if self.cpus > 0 { self.cpus } else { other.cpus.max(self.nodes) };
    }
}

/// A count, which sacct may print as `1.50K`.
pub(super) fn count(cell: &str) -> Result<u64, InputError> {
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
pub(super) fn rounding_error(text: &str) -> u64 {
    let unit = text.split_once('.').and_then(|(_, rest)| memory(&format!("1{}", rest.get(2..)?)).ok());
    unit.map_or(0, |(Mib(unit), _)| if unit > 1 { unit / 200 + 1 } else { 0 })
}

/// ReqMem is an amount per CPU or node until Slurm 21.08, and a total from then on.
pub(super) fn requested_memory(cell: &str) -> Result<(Option<Memory>, Option<Mib>), InputError> {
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
pub(super) fn gres_per_node(cell: &str, nodes: u32) -> Result<Vec<GresCount>, InputError> {
    if let Ok(gpus) = count(cell) {
        return sbatch::gres(&format!("gpu:{gpus}"));
    }
    let per_job = cell.starts_with("PER_JOB:");
    let each = sbatch::gres(&cell.replace("PER_JOB:", "").replace("PER_NODE:", ""))?.into_iter();
    let nodes = if per_job { 1 } else { nodes.into() };
    Ok(each.map(|gres| GresCount { count: gres.count.saturating_mul(nodes), ..gres }).collect())
}
