//! JobIDs: which job and array tasks a row belongs to.

use sim_core::workload::Array;
use slurm_formats::{InputError, sbatch, values};

use crate::Strings;
use crate::intern::Interner;
use crate::labels::Labels;

/// Which job a row belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobKey {
    pub cluster: u16,
    /// The JobID's number, or from [`JobKey::NAMED`] on, a position among those that are no numbers.
    pub number: u64,
    /// The component of a heterogeneous job.
    pub component: Option<u8>,
}

impl JobKey {
    pub const NAMED: u64 = 1 << 63;
}

/// The names that keys stand for.
#[derive(Default)]
pub struct JobIds {
    clusters: Interner<String>,
    named_jobs: Interner<String>,
}

impl JobIds {
    /// Reads `123`, `123_4`, `123_[5-9%2]` or `123+1`.
    pub fn identify(&mut self, id: &str, cluster: &str) -> Result<(JobKey, Tasks), InputError> {
        if id.is_empty() {
            let remedy = "if sacct cut it short, export with -P or widen it with JobID%30";
            return Err(InputError::new("the row has no whole JobID", remedy));
        }
        let (digits, rest) = id.split_at(id.bytes().take_while(u8::is_ascii_digit).count());
        let cluster = if cluster.is_empty() { 0 } else { self.clusters.number(cluster) as u16 };
        let mut key = JobKey { cluster, number: 0, component: None };
        let mut tasks = Tasks::None;
        let number = digits.parse::<u32>().ok().filter(|_| rest.is_empty() || rest.starts_with(['_', '+']));
        key.number = number.map_or_else(|| JobKey::NAMED + u64::from(self.named_jobs.number(id)), u64::from);
        match rest.split_at_checked(1).filter(|_| number.is_some()) {
            Some(("+", component)) => key.component = Some(values::integer(component)?),
            Some((_, list)) if list.starts_with('[') => tasks = Tasks::Several(task_list(list)?),
            Some((_, task)) => tasks = Tasks::One(values::integer(task)?),
            None => {}
        }
        Ok((key, tasks))
    }

    /// The labels of these jobs, and what a replay assumes about them.
    pub fn finish(self, keys: impl Iterator<Item = JobKey> + Clone) -> (Labels, Vec<String>) {
        let mut assumptions = Vec::new();
        let components = keys.clone().filter(|key| key.component.is_some()).count();
        if components > 0 {
            assumptions.push(format!("{components} components of heterogeneous jobs run as separate jobs."));
        }
        let clusters: Vec<String> = self.clusters.into_values().take(5).collect();
        if clusters.len() > 1 {
            let names = clusters.join(", ");
            assumptions
                .push(format!("Jobs of several clusters ({names}) all run on this one; `sacct -M` exports one."));
        }
        (labels(keys, &self.named_jobs.into_values().collect::<Vec<_>>()), assumptions)
    }
}

fn labels(keys: impl Iterator<Item = JobKey> + Clone, named: &[String]) -> Labels {
    if named.is_empty() && keys.clone().all(|key| key.component.is_none()) {
        return Labels::Numbers(keys.map(|key| key.number).collect());
    }
    let mut texts = Strings::default();
    for key in keys {
        match (key.number.checked_sub(JobKey::NAMED), key.component) {
            (Some(position), _) => texts.push(&named[position as usize]),
            (None, Some(component)) => texts.push(&format!("{}+{component}", key.number)),
            (None, None) => texts.push(itoa::Buffer::new().format(key.number)),
        };
    }
    Labels::Texts(texts)
}

/// The array tasks that a row names.
pub enum Tasks {
    None,
    One(u32),
    Several(Array),
}

/// sacct ends a long list with `...`; the tasks before that are known.
fn task_list(list: &str) -> Result<Array, InputError> {
    sbatch::array(if list.contains("...") { list.rsplit_once(',').map_or(list, |(whole, _)| whole) } else { list })
}
