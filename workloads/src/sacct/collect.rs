//! Rows into small entries, as they stream by.

use jiff::tz::TimeZone;
use sim_core::schedule::State;
use sim_core::workload::Array;
use sim_core::{HOUR, Limit, Seconds, SimTime, UserId};
use slurm_formats::InputError;
use slurm_formats::values::{self, Clock};

use super::dates::{Dates, Instant};
use super::fields::{Cells, Field};
use super::job_id::{JobIds, JobKey, Tasks};
use super::links::Links;
use super::shape::{self, Shape};
use super::submit_line::{self, Particulars};
use super::values::{elapsed, exit_status, in_field, peak_memory, state, time_limit};
use crate::intern::Interner;
use crate::{Allocation, Format, ReadOptions, RowCounts, Strings, Trace, limits};

/// One run of one job or array task. Times are Unix times.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub key: JobKey,
    pub task: Option<u32>,
    pub submit: u32,
    pub eligible: Eligible,
    pub start: Option<u32>,
    pub end: Option<u32>,
    pub elapsed: u32,
    pub limit: Option<Limit>,
    pub state: State,
    pub exit_status: u8,
    pub backfilled: bool,
    /// Whether it stands for its row in the counts; a row may list several array tasks.
    pub is_row: bool,
    pub throttle: u32,
    pub user: UserId,
    pub shape: u32,
    pub nodes: u32,
    /// Its position in [`Collector::links`].
    pub link: Option<u32>,
    pub peak_memory: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eligible {
    /// So long after submission.
    After(u32),
    Never,
}

pub struct Collector {
    pub entries: Vec<Entry>,
    pub rows: RowCounts,
    pub assumptions: Vec<String>,
    pub dates: Dates,
    pub users: Interner<String>,
    pub ids: JobIds,
    pub shapes: Interner<String>,
    /// By shape.
    pub allocations: Vec<Allocation>,
    pub node_lists: Strings,
    pub links: Links,
    /// Whether rows alike in JobID and times are different jobs, as where an array's tasks all carry its number.
    pub has_shared_ids: bool,
    /// The last job row's ID, which its steps repeat.
    last_id: String,
    has_decimal_ids: bool,
    shape_text: String,
    damaged: Option<(InputError, u64)>,
    /// Runs whose Elapsed is an hour off their start and end.
    zone_mismatches: u64,
}

impl Collector {
    pub fn new(options: &ReadOptions, assumptions: Vec<String>) -> Self {
        Self {
            entries: Vec::new(),
            rows: RowCounts::default(),
            assumptions,
            dates: Dates::new(options.time_zone.clone().unwrap_or_else(TimeZone::system)),
            users: Interner::default(),
            ids: JobIds::default(),
            shapes: Interner::default(),
            allocations: Vec::new(),
            node_lists: Strings::default(),
            links: Links::default(),
            has_shared_ids: false,
            last_id: String::new(),
            has_decimal_ids: false,
            shape_text: String::new(),
            damaged: None,
            zone_mismatches: 0,
        }
    }

    /// Takes a row; `line` is 0 if unknown. It fails only when the file as a whole is unusable.
    pub fn add(&mut self, cells: &Cells, line: u64) -> Result<(), InputError> {
        let id = if cells[Field::JobId].is_empty() { cells[Field::JobIdRaw] } else { cells[Field::JobId] };
        let (job, step) = values::split_at_byte(id, b'.').map_or((id, None), |(job, step)| (job, Some(step)));
        // A spreadsheet saves job 1 as `1.0`. sacct leaves these cells empty for step 0.
        let has_own_cells = || [Field::User, Field::Partition, Field::ReqTres].iter().any(|&it| !cells[it].is_empty());
        let is_decimal = step == Some("0") && has_own_cells() && (job != self.last_id || self.has_decimal_ids);
        self.has_decimal_ids |= is_decimal;
        if step.is_some() && !is_decimal {
            self.rows.leave_out("job steps");
            if let Some(entry) = self.entries.last_mut().filter(|_| job == self.last_id) {
                entry.peak_memory = entry.peak_memory.max(peak_memory(cells[Field::MaxRss]));
            }
        } else if let Err(error) = self.add_job(job, cells) {
            return self.note_damaged(error, line);
        }
        self.rows.read += 1;
        limits::check_jobs(self.entries.len())
    }

    /// A few unreadable rows among many are counted. More mean that the file is misunderstood.
    pub fn note_damaged(&mut self, error: InputError, line: u64) -> Result<(), InputError> {
        const EARLY_VERDICT: u64 = 1000;
        self.rows.read += 1;
        self.rows.leave_out("damaged");
        self.last_id.clear();
        let error = if line > 0 { error.at_line(line) } else { error };
        let (first, count) = self.damaged.get_or_insert((error, 0));
        *count += 1;
        if *count >= EARLY_VERDICT && *count > self.entries.len() as u64 { Err(first.clone()) } else { Ok(()) }
    }

    pub fn finish(mut self, format: Format) -> Result<Trace, InputError> {
        const GOOD_ROWS_PER_DAMAGED: u64 = 100;
        if let Some((first, count)) = self.damaged.take() {
            if count * GOOD_ROWS_PER_DAMAGED > self.entries.len() as u64 {
                return Err(first);
            }
            let place = first.line.map(|line| format!(", on line {line}")).unwrap_or_default();
            self.assumptions.push(format!("The first damaged row{place}: {}.", first.problem));
        }
        if self.zone_mismatches > 0 {
            self.assumptions.push(format!(
                "For {} jobs, Elapsed is an hour off End minus Start: --timezone is probably not the cluster's.",
                self.zone_mismatches
            ));
        }
        super::assemble::assemble(self, format)
    }

    fn add_job(&mut self, id: &str, cells: &Cells) -> Result<(), InputError> {
        let (key, tasks) = self.ids.identify(id, cells[Field::Cluster])?;
        let (state, elapsed) = (state(cells[Field::State]), elapsed(cells)?);
        let (submit, start, end) = self.times(cells, elapsed)?;
        // Before 22.05, sacct gave a job that was cancelled while waiting a start at that moment.
        let has_no_nodes = cells[Field::NodeList].starts_with("None ")
            || (state == State::Cancelled && start == end && cells[Field::NodeList].is_empty());
        let start = start.filter(|_| !has_no_nodes && !cells[Field::State].starts_with("PENDING"));
        let elapsed = elapsed.or(start.zip(end).map(|(start, end)| end - start)).unwrap_or(0);

        shape::write(cells, start.is_some(), &mut self.shape_text);
        // The components of a heterogeneous job all show the whole command.
        let words = submit_line::words(if key.component.is_some() { "" } else { cells[Field::SubmitLine] });
        let typed = submit_line::split(&words, &mut self.shape_text);
        let user = [cells[Field::User], cells[Field::Uid], "unknown"].into_iter().find(|name| !name.is_empty());
        let entry = Entry {
            key,
            task: None,
            submit: submit as u32,
            eligible: self.eligible(cells, submit, start, &typed)?,
            start: start.map(|time| time as u32),
            end: end.map(|time| time as u32),
            elapsed: elapsed as u32,
            limit: time_limit(cells, elapsed, &typed)?,
            state: if start.is_none() && end.is_none() { State::Pending } else { state },
            exit_status: exit_status(cells[Field::ExitCode], state),
            backfilled: cells[Field::Flags].contains("SchedBackfill"),
            is_row: true,
            throttle: [id.trim_end_matches(']'), typed.array]
                .iter()
                .find_map(|text| values::split_at_byte(text, b'%')?.1.parse().ok())
                .unwrap_or(0),
            shape: self.shape()?,
            user: UserId(self.users.number(user.unwrap_or_default())),
            nodes: self.node_lists.push(cells[Field::NodeList]),
            link: self.links.add(typed.dependency, cells[Field::JobName]),
            peak_memory: peak_memory(cells[Field::MaxRss]),
        };
        match tasks {
            Tasks::None => self.entries.push(entry),
            Tasks::One(task) => self.entries.push(Entry { task: Some(task), ..entry }),
            Tasks::Several(Array { tasks, .. }) => {
                self.entries.extend(tasks.iter().map(|&task| Entry {
                    task: Some(task),
                    is_row: task == tasks[0],
                    ..entry
                }));
            }
        }
        id.clone_into(&mut self.last_id);
        Ok(())
    }

    /// Submit, start and end. In the repeated hour, their order and Elapsed tell which pass of it is meant.
    fn times(
        &mut self,
        cells: &Cells,
        elapsed: Option<Seconds>,
    ) -> Result<(i64, Option<i64>, Option<i64>), InputError> {
        let mut read = |field: Field| self.dates.read(cells[field]).map_err(|error| in_field(field, error));
        let (submit, start, end) = (read(Field::Submit)?, read(Field::Start)?, read(Field::End)?);
        let submit = submit.ok_or_else(|| InputError::new("the row has no Submit time", "remove the row"))?;
        let is_unlisted = |field| cells[field].is_empty();
        let shifted = |time: Instant, by: Seconds| Instant { earlier: time.earlier + by, later: time.later + by };
        let start = start.or_else(|| Some(shifted(end?, -elapsed.filter(|_| is_unlisted(Field::Start))?)));
        let end = end.or_else(|| Some(shifted(start?, elapsed.filter(|_| is_unlisted(Field::End))?)));
        // Rows come in the order of submission, so one that seems to go back is in the hour's second pass.
        let previous = self.entries.last().map_or(0, |entry| i64::from(entry.submit));
        let next = start.or(end).map_or(i64::MAX, |time| time.later);
        let submit =
            if previous <= submit.later && submit.later <= next { submit.from(previous) } else { submit.earlier };
        let suspended =
            Some(cells[Field::Suspended]).filter(|cell| !cell.is_empty()).and_then(|cell| values::duration(cell).ok());
        let length = elapsed.map(|elapsed| elapsed + suspended.unwrap_or(0));
        let from_end = end.zip(length).map_or(submit, |(end, length)| end.earlier - length);
        let start = start.map(|start| start.from(submit.max(from_end)).max(submit));
        let earliest_end = start.unwrap_or(submit);
        let end = end.map(|end| end.from(earliest_end + length.unwrap_or(0)));
        let error = start.zip(end).zip(length).map(|((start, end), length)| (end - start - length).abs());
        self.zone_mismatches += u64::from(error == Some(HOUR));
        Ok((submit, start, end.map(|end| end.max(earliest_end))))
    }

    fn eligible(
        &mut self,
        cells: &Cells,
        submit: i64,
        start: Option<i64>,
        typed: &Particulars,
    ) -> Result<Eligible, InputError> {
        let cell = cells[Field::Eligible];
        let time = match self.dates.read(cell).map_err(|error| in_field(Field::Eligible, error))? {
            Some(time) => time.from(submit),
            None if !cell.is_empty() && start.is_none() => return Ok(Eligible::Never),
            None if typed.begin.is_empty() => submit,
            None => {
                let clock = Clock::from_midnight_before(submit, self.dates.zone.clone())?;
                clock.time(typed.begin, clock.at_unix(submit)).map_or(submit, |SimTime(at)| clock.calendar.epoch + at)
            }
        };
        Ok(Eligible::After((time.min(start.unwrap_or(time)) - submit).clamp(0, u32::MAX.into()) as u32))
    }

    fn shape(&mut self) -> Result<u32, InputError> {
        if let Some(known) = self.shapes.get(self.shape_text.as_str()) {
            return Ok(known);
        }
        self.allocations.push(Shape::read(&self.shape_text)?.allocation());
        Ok(self.shapes.number(self.shape_text.as_str()))
    }
}
