//! Choosing jobs by who sent them and what they ask for.

use std::cmp::Ordering;

use sim_core::workload::Job;
use sim_core::{JobId, Workload};
use slurm_formats::InputError;
use slurm_formats::values::{self, items, quoted};

use super::select::{Part, select};
use crate::Trace;
use crate::request_size::RequestSize;

#[derive(Clone, Copy)]
enum Property {
    User,
    Account,
    Partition,
    Qos,
    Nodes,
    Cpus,
    Gpus,
    Runtime,
}

const PROPERTIES: [(&str, Property); 8] = [
    ("user", Property::User),
    ("account", Property::Account),
    ("partition", Property::Partition),
    ("qos", Property::Qos),
    ("nodes", Property::Nodes),
    ("cpus", Property::Cpus),
    ("gpus", Property::Gpus),
    ("runtime", Property::Runtime),
];

/// Each sign with the orderings that meet it; longer signs first.
const SIGNS: [(&str, &[Ordering]); 6] = [
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("=", &[Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

pub fn apply(trace: &Trace, conditions: &str) -> Result<Trace, InputError> {
    let conditions: Vec<Condition> = conditions.split_whitespace().map(Condition::read).collect::<Result<_, _>>()?;
    let jobs = trace.workload.jobs.iter().enumerate();
    let kept = jobs.filter(|(_, job)| conditions.iter().all(|condition| condition.is_met(job, trace)));
    let parts: Vec<Part> = kept.map(|(index, _)| Part::whole(JobId::at(index))).collect();
    if parts.is_empty() {
        return Err(InputError::new("no job meets workload.filter", "check the names and numbers in it"));
    }
    let mut filtered = select(trace, &parts);
    filtered.assumptions.push(format!("workload.filter keeps {} of {} jobs.", parts.len(), trace.workload.jobs.len()));
    Ok(filtered)
}

struct Condition<'a> {
    property: Property,
    orderings: &'static [Ordering],
    /// For a property that is a name.
    names: Vec<&'a str>,
    /// For one that is a number.
    number: u64,
}

impl<'a> Condition<'a> {
    fn read(text: &'a str) -> Result<Self, InputError> {
        let malformed = || {
            let remedy = "write conditions without spaces inside, such as `partition=gpu user!=ada,bob cpus>=64`";
            InputError::new(format!("{} in workload.filter is not a condition", quoted(text)), remedy)
        };
        let split = SIGNS.iter().find_map(|&(sign, orderings)| Some((text.split_once(sign)?, sign, orderings)));
        let ((property, value), sign, orderings) = split.ok_or_else(malformed)?;
        let property = values::choice(property, &PROPERTIES)?;
        match property {
            Property::Nodes | Property::Cpus | Property::Gpus | Property::Runtime => {
                Ok(Self { property, orderings, names: Vec::new(), number: values::integer(value)? })
            }
            _ if matches!(sign, "=" | "!=") => {
                Ok(Self { property, orderings, names: items(value).collect(), number: 0 })
            }
            _ => Err(malformed()),
        }
    }

    fn is_met(&self, job: &Job, trace: &Trace) -> bool {
        let Workload { options, users, .. } = &trace.workload;
        let options = &options[job.options];
        let number = |number: u64| self.orderings.contains(&number.cmp(&self.number));
        let names = |names: &[String]| {
            names.iter().any(|name| self.names.contains(&name.as_str())) == self.orderings.contains(&Ordering::Equal)
        };
        match self.property {
            Property::User => names(std::slice::from_ref(&users[job.user])),
            Property::Account => names(options.account.as_slice()),
            Property::Partition if options.partitions.is_empty() => names(trace.default_partition.as_slice()),
            Property::Partition => names(&options.partitions),
            Property::Qos => names(&options.qos),
            Property::Nodes => number(RequestSize::of(options).nodes),
            Property::Cpus => number(RequestSize::of(options).cpus),
            Property::Gpus => number(RequestSize::of(options).gpus),
            Property::Runtime => number(job.runtime as u64),
        }
    }
}
