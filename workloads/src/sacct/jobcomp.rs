//! The log of `jobcomp/filetxt`: a line of `Key=value` pairs for each job that ended.

use slurm_formats::InputError;
use slurm_formats::text::Lines;

use super::collect::Collector;
use super::fields::{Cells, Field, check_present};
use crate::{Format, ReadOptions, Trace};

const KEYS: [(&str, Field); 19] = [
    ("JobId", Field::JobId),
    ("UserId", Field::User),
    ("Name", Field::JobName),
    ("JobState", Field::State),
    ("Partition", Field::Partition),
    ("TimeLimit", Field::LimitMinutes),
    ("StartTime", Field::Start),
    ("EndTime", Field::End),
    ("NodeList", Field::NodeList),
    ("NodeCnt", Field::Nodes),
    ("ProcCnt", Field::Cpus),
    ("ReservationName", Field::Reservation),
    ("Gres", Field::ReqGres),
    ("Tres", Field::ReqTres),
    ("Account", Field::Account),
    ("QOS", Field::Qos),
    ("SubmitTime", Field::Submit),
    ("EligibleTime", Field::Eligible),
    ("ExitCode", Field::ExitCode),
];

pub fn read(mut lines: Lines, options: &ReadOptions) -> Result<Trace, InputError> {
    let mut number = lines.number();
    let first = lines.peek()?.lines().next().unwrap_or_default();
    let has = |field| pairs(first).any(|(key, _)| KEYS.contains(&(key, field)));
    let mut collector = Collector::new(options, check_present(has).map_err(|error| error.at_line(number + 1))?);
    while let Some(line) = lines.next_line()? {
        number += 1;
        if line.trim().is_empty() {
            continue;
        }
        let (mut cells, mut part_of) = (Cells::default(), [""; 2]);
        for (key, value) in pairs(line) {
            match key {
                "ArrayJobId" | "HetJobId" => part_of[0] = value,
                "ArrayTaskId" | "HetJobOffset" => part_of[1] = value,
                // A job's name may imitate the keys before it, and the true ones after it overwrite the rest.
                "JobId" | "UserId" if !cells[Field::JobName].is_empty() => {}
                _ => KEYS.iter().filter(|(name, _)| *name == key).for_each(|&(_, field)| cells[field] = value),
            }
        }
        let id = part_of.join(if line.contains(" HetJobId=") { "+" } else { "_" });
        if !part_of[0].is_empty() {
            cells[Field::JobId] = &id;
        }
        cells[Field::User] = cells[Field::User].split('(').next().unwrap_or_default();
        collector.add(&cells, number)?;
    }
    collector.finish(Format::JobCompletionLog)
}

fn pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = line.split_ascii_whitespace().filter_map(|word| word.split_once('='));
    pairs.map(|(key, value)| (key, if matches!(value, "(null)" | "unknown") { "" } else { value }))
}
