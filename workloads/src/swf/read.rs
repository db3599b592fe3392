//! Reading SWF, cleaned as the published reference schedules were.

use std::ops::RangeInclusive;

use sim_core::workload::{Job, JobOptions, Resources};
use sim_core::{JobId, Limit, OptionsId, Seconds, SimTime, UserId, Workload};
use slurm_formats::InputError;
use slurm_formats::text::Lines;
use slurm_formats::values::{self, quoted};

use crate::history::Past;
use crate::intern::Interner;
use crate::labels::Labels;
use crate::{Format, RowCounts, Trace, limits};

/// Nothing after the user is needed.
const FIELDS_READ: usize = 12;
/// The positions of the processor time and memory that were used.
const AVERAGES: [usize; 2] = [5, 6];
/// The statuses of a row that covers one stretch of a job that was swapped out.
const PARTS: RangeInclusive<i64> = 2..=4;
/// Longer than any time in range, and no longer than what is left of a row at the user.
const WINDOW: usize = 12;

pub fn read(mut lines: Lines) -> Result<Trace, InputError> {
    let mut reader = Reader::default();
    while let Some(line) = lines.next_line()? {
        let line = line.trim_ascii_start();
        let added = match line.as_bytes().first() {
            None => Ok(()),
            Some(b';') => reader.note_header(&line[1..]),
            Some(_) => integers(line.as_bytes()).map_or_else(|| numbers(line), Ok).and_then(|row| reader.add(row)),
        };
        added.map_err(|error| error.at_line(lines.number()))?;
    }
    Ok(reader.finish())
}

/// The leading fields of a line of natural numbers and -1, as nearly all are. Those not used may have a fraction.
#[inline]
fn integers(mut rest: &[u8]) -> Option<[i64; FIELDS_READ]> {
    let mut fields = [0; FIELDS_READ];
    for (position, field) in fields.iter_mut().enumerate() {
        while let [b' ' | b'\t', after @ ..] = rest {
            rest = after;
        }
        (*field, rest) = match rest {
            [b'-', b'1', after @ ..] => (-1, after),
            _ => natural(rest)?,
        };
        if AVERAGES.contains(&position) && rest.first() == Some(&b'.') {
            (_, rest) = natural(&rest[1..])?;
        }
        let [b' ' | b'\t', after @ ..] = rest else { return None };
        rest = after;
    }
    Some(fields)
}

/// The number that opens the bytes, and what follows it. A window of fixed size spares a check for each digit.
#[inline(always)]
fn natural(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let mut value = 0;
    for (digits, &byte) in bytes.first_chunk::<WINDOW>()?.iter().enumerate() {
        if !byte.is_ascii_digit() {
            return (digits > 0).then(|| (value, &bytes[digits..]));
        }
        value = 10 * value + i64::from(byte - b'0');
    }
    None
}

/// The leading fields of any line, rounded to whole numbers.
#[cold]
fn numbers(line: &str) -> Result<[i64; FIELDS_READ], InputError> {
    let remedy = "a row of SWF has 18 numbers, with -1 for an unknown one; a comment starts with `;`";
    let mut words = line.split_whitespace();
    let mut fields = [0; FIELDS_READ];
    for (field, count) in fields.iter_mut().zip(0..) {
        let word = words.next().ok_or_else(|| InputError::new(format!("the row has only {count} fields"), remedy))?;
        let not_a_number = |_| InputError::new(format!("field {} is {}", count + 1, quoted(word)), remedy);
        *field = values::decimal(word).map_err(not_a_number)?.round() as i64;
    }
    Ok(fields)
}

/// A missing limit becomes the run time, and a longer run is cut to its limit.
#[inline]
fn set_times(job: &mut Job, runtime: Seconds, limit: Seconds) -> Result<(), InputError> {
    let limit = if limit > 0 { limit } else { runtime };
    job.runtime = limits::check_seconds("the run time", runtime.min(limit))?;
    job.time_limit = Some(Limit::of_seconds(limit));
    Ok(())
}

#[derive(Default)]
struct Reader {
    jobs: Vec<Job>,
    numbers: Vec<u64>,
    waits: Vec<i32>,
    users: Interner<u64>,
    sizes: Interner<u64>,
    max_procs: Option<u32>,
    max_nodes: Option<u32>,
    rows: RowCounts,
    /// The last job's limit as logged, if it came as a part and not as a row that sums up its parts.
    limit_of_parts: Option<Seconds>,
}

impl Reader {
    fn note_header(&mut self, comment: &str) -> Result<(), InputError> {
        let Some((key, value)) = comment.split_once(':') else { return Ok(()) };
        let size = match key.trim() {
            key if key.eq_ignore_ascii_case("MaxProcs") => &mut self.max_procs,
            key if key.eq_ignore_ascii_case("MaxNodes") => &mut self.max_nodes,
            _ => return Ok(()),
        };
        // A list of partition sizes may follow the total.
        if let Some(total) = value.split_whitespace().next().filter(|total| !total.starts_with('-')) {
            *size = Some(values::integer(total)?).filter(|&total| total > 0);
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, row: [i64; FIELDS_READ]) -> Result<(), InputError> {
        let [number, submit, wait, runtime, allocated, _, _, requested, limit, _, status, user] = row;
        let (number, processors) = (number.max(0) as u64, if requested > 0 { requested } else { allocated });
        self.rows.read += 1;
        let is_part = PARTS.contains(&status);
        let goes_on = is_part && self.numbers.last() == Some(&number);
        if goes_on && let (Some(limit), Some(job)) = (self.limit_of_parts, self.jobs.last_mut()) {
            self.rows.leave_out("added to an earlier part of their job");
            return set_times(job, job.runtime.saturating_add(runtime.max(0)), limit);
        }
        let unusable = match () {
            () if goes_on => Some("repeating part of a job"),
            () if runtime <= 0 => Some("without a run time"),
            () if processors <= 0 => Some("without processors"),
            () if processors > self.max_procs.unwrap_or(i32::MAX as u32).into() => Some("larger than the machine"),
            () if submit < 0 => Some("without a submit time"),
            () => None,
        };
        if let Some(reason) = unusable {
            self.rows.leave_out(reason);
            return Ok(());
        }
        if limit <= 0 {
            self.rows.adjust("without a time limit were given their run time");
        } else if runtime > limit {
            self.rows.adjust("ran past their limit and were cut to it");
        }
        let mut job = Job {
            submit: SimTime(limits::check_seconds("the submit time", submit)?),
            user: UserId(self.users.number(&(user.max(0) as u64))),
            options: OptionsId(self.sizes.number(&(processors as u64))),
            ..Job::default()
        };
        set_times(&mut job, runtime, limit)?;
        self.jobs.push(job);
        self.limit_of_parts = is_part.then_some(limit);
        self.numbers.push(number);
        self.waits.push(wait.clamp(-1, i32::MAX.into()) as i32);
        limits::check_jobs(self.jobs.len())
    }

    fn finish(mut self) -> Trace {
        self.sort();
        let options = |processors: u64| JobOptions {
            resources: Resources { tasks: Some(processors as u32), ..Resources::default() },
            ..JobOptions::default()
        };
        Trace {
            workload: Workload {
                jobs: self.jobs,
                options: self.sizes.into_values().map(options).collect(),
                users: self.users.into_values().map(|user| format!("u{user}")).collect(),
                ..Workload::default()
            },
            format: Format::Swf,
            max_procs: self.max_procs.or(self.max_nodes),
            rows: self.rows,
            labels: Labels::Numbers(self.numbers),
            past: Past::Waits(self.waits),
            ..Trace::default()
        }
    }

    /// Orders the jobs by submission, then by number.
    fn sort(&mut self) {
        let key = |job: JobId| (self.jobs[job].submit, self.numbers[job]);
        let in_file = (0..self.jobs.len()).map(JobId::at);
        if in_file.clone().is_sorted_by_key(key) {
            return;
        }
        let mut order: Vec<JobId> = in_file.collect();
        order.sort_by_key(|&job| key(job));
        self.jobs = order.iter().map(|&job| self.jobs[job]).collect();
        self.numbers = order.iter().map(|&job| self.numbers[job]).collect();
        self.waits = order.iter().map(|&job| self.waits[job]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_of_a_row_agrees_with_the_general_one() {
        let row = |word: &str| format!("1  {word}\t3 4 5 179.00 -1 8 9 -1 1 {word} -1 -1 -1 -1 -1 -1");
        for word in (1..WINDOW).map(|count| &"98765432109"[..count]).chain(["0", "-1"]) {
            assert_eq!(integers(row(word).as_bytes()), Some(numbers(&row(word)).unwrap()), "{word}");
        }
        for word in ["-", "-12", "1.5", "1e3", "1:", "/1", "1é", "--1", "12345678901234567"] {
            assert_eq!(integers(row(word).as_bytes()), None, "{word}");
        }
    }
}
