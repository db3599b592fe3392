//! The jobs file: `submit,runtime,user,sbatch`, and optionally `cancel`, `exit` and `command`.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use sim_core::workload::{Client, Job, JobOptions, Moment};
use sim_core::{Limit, OptionsId, Seconds, SimTime, UserId, Workload};
use slurm_formats::InputError;
use slurm_formats::sbatch::{self, CLIENTS, Context, Submission};
use slurm_formats::text::Lines;
use slurm_formats::values::{self, Clock, quoted};

use crate::intern::Interner;
use crate::job_names::JobNames;
use crate::table::{Layout, Row, Table, whole_number};
use crate::{Trace, limits};

const COLUMNS: [&str; 7] = ["submit", "runtime", "user", "sbatch", "cancel", "exit", "command"];
const OPTIONS_COLUMN: usize = 3;
const REQUIRED_COLUMNS: usize = 4;
/// Lines of options remembered at once. Where every line differs, this bounds the memory.
const REMEMBERED_LINES: usize = 1 << 17;

pub(crate) fn read(lines: Lines, layout: Layout) -> Result<Trace, InputError> {
    let columns = positions(&layout).map_err(|error| error.at_line(lines.number()))?;
    let width = layout.columns.len();
    let (mut table, mut row, mut reader) = (Table::new(lines, layout), Row::default(), Reader::default());
    while table.read(&mut row)? {
        let extra = row.len().saturating_sub(width);
        if let Some(column) =
            columns[OPTIONS_COLUMN].filter(|&at| extra > 0 && unquoted(row.span(at, at + extra)).is_some())
        {
            row.rejoin(column, extra);
        }
        let cells = columns.map(|column| column.map_or("", |column| row.get(column)));
        check_width(&row, width).and_then(|()| reader.add(cells)).map_err(|error| error.at_line(row.line))?;
    }
    Ok(reader.finish())
}

fn positions(layout: &Layout) -> Result<[Option<usize>; COLUMNS.len()], InputError> {
    let is_named = |name: &'static str| move |column: &String| column.eq_ignore_ascii_case(name);
    for (index, name) in COLUMNS.into_iter().enumerate() {
        let problem = match layout.columns.iter().filter(|column| is_named(name)(column)).count() {
            0 if index < REQUIRED_COLUMNS => format!("the header has no column `{name}`"),
            0 | 1 => continue,
            _ => format!("the header has the column `{name}` twice"),
        };
        return Err(InputError::new(problem, "a jobs file has the header submit,runtime,user,sbatch"));
    }
    Ok(COLUMNS.map(|name| layout.columns.iter().position(is_named(name))))
}

/// The options within quotes that CSV did not take as such, because a space came before them.
fn unquoted(cell: &str) -> Option<&str> {
    cell.strip_prefix('"')?.strip_suffix('"').filter(|options| options.starts_with('-'))
}

fn check_width(row: &Row, width: usize) -> Result<(), InputError> {
    if (width..row.len()).all(|column| row.get(column).is_empty()) {
        return Ok(());
    }
    let problem = format!("the row has {} cells, but the header has {width}", row.len());
    Err(InputError::new(problem, "put options that hold the separator in double quotes"))
}

#[derive(Default)]
struct Reader {
    jobs: Vec<Job>,
    tasks: usize,
    users: Interner<String>,
    options: Interner<Box<JobOptions>>,
    names: JobNames,
    /// By command.
    remembered: [FxHashMap<String, Parsed>; CLIENTS.len()],
    clock: Clock,
}

#[derive(Clone)]
struct Parsed {
    options: OptionsId,
    time_limit: Option<Limit>,
    tasks: usize,
    name: Option<String>,
    comment: Option<String>,
}

impl Reader {
    fn add(&mut self, [submit, runtime, user, line, cancel, exit, command]: [&str; 7]) -> Result<(), InputError> {
        let (submit, runtime) = (SimTime(seconds("submit", submit)?), seconds("runtime", runtime)?);
        if user.is_empty() {
            return Err(InputError::new("the row has no user", "write any name, such as u1"));
        }
        let client = if command.is_empty() { Client::Sbatch } else { values::choice(command, &CLIENTS)? };
        let parsed = self.parse(line, client, submit)?;
        self.tasks += parsed.tasks;
        limits::check_jobs(self.tasks)?;
        self.names.note(self.jobs.len(), parsed.name.as_deref(), parsed.comment.as_deref());
        self.jobs.push(Job {
            submit,
            runtime,
            time_limit: parsed.time_limit,
            user: UserId(self.users.number(user)),
            options: parsed.options,
            cancel: if cancel.is_empty() { None } else { Some(SimTime(seconds("cancel", cancel)?)) },
            deferred: 0,
            exit_status: exit_status(exit)?,
        });
        Ok(())
    }

    fn parse(&mut self, line: &str, client: Client, submit: SimTime) -> Result<Parsed, InputError> {
        let remembered = &mut self.remembered[client as usize];
        if let Some(parsed) = remembered.get(line) {
            return Ok(parsed.clone());
        }

        let context = Context { clock: &self.clock, submit };
        let Submission { mut options, time_limit } =
            Submission::from_line(unquoted(line).unwrap_or(line), client, context)?;
        let may_name_a_time_of_day = matches!(options.begin, Some(Moment::At(_))) || options.deadline.is_some();
        let parsed = Parsed {
            time_limit,
            tasks: options.array.as_ref().map_or(1, |array| array.tasks.len()),
            name: options.name.take(),
            comment: options.comment.take(),
            options: OptionsId(self.options.number_owned(Box::new(options))),
        };
        if remembered.len() == REMEMBERED_LINES {
            remembered.clear();
        }
        if !may_name_a_time_of_day {
            remembered.insert(line.to_owned(), parsed.clone());
        }
        Ok(parsed)
    }

    fn finish(self) -> Trace {
        let mut trace = Trace::from(Workload {
            jobs: self.jobs,
            options: self.options.into_values().map(|options| *options).collect(),
            users: self.users.into_values().collect(),
            ..Workload::default()
        });
        trace.job_names = self.names;
        trace.job_names.attach_if_needed(&mut trace.workload);
        trace
    }
}

fn seconds(column: &str, cell: &str) -> Result<Seconds, InputError> {
    let not_seconds = || {
        let problem = format!("{column} is {}, not a whole number of seconds", quoted(cell));
        InputError::new(problem, "write digits alone, such as 3600")
    };
    limits::check_seconds(column, whole_number(cell).ok_or_else(not_seconds)?)
}

fn exit_status(cell: &str) -> Result<u8, InputError> {
    let status = if cell.is_empty() { Some(0) } else { whole_number(cell).and_then(|status| status.try_into().ok()) };
    status.ok_or_else(|| InputError::new(format!("exit is {}", quoted(cell)), "write an exit status from 0 to 255"))
}

/// Writes the jobs as a jobs file, with the optional columns that any of them needs.
///
/// The format has one run time for an array, so its tasks get their mean. Jobs that are already running start afresh.
pub fn write(out: impl Write, trace: &Trace) -> io::Result<()> {
    let Workload { jobs, options, users, .. } = &trace.workload;
    let optional = [
        jobs.iter().any(|job| job.cancel.is_some()),
        jobs.iter().any(|job| job.exit_status != 0),
        options.iter().any(|options| options.client != Client::Sbatch),
    ];
    let is_written = |column: usize| column < REQUIRED_COLUMNS || optional[column - REQUIRED_COLUMNS];
    let mut writer = csv::Writer::from_writer(out);
    let mut write_row = |cells: [&str; COLUMNS.len()]| {
        let cells = cells.iter().enumerate().filter(|&(column, _)| is_written(column)).map(|(_, cell)| cell);
        writer.write_record(cells).map_err(io_error)
    };
    write_row(COLUMNS)?;
    let mut lines = FxHashMap::default();
    for job in jobs {
        let line = lines.entry((job.options, job.time_limit, job.deferred)).or_insert_with(|| {
            let deferred = (job.deferred > 0).then_some(Moment::AfterSubmit(job.deferred.into()));
            let typed = &options[job.options];
            sbatch::line(&JobOptions { begin: deferred.or(typed.begin), ..typed.clone() }, job.time_limit, &trace.clock)
        });
        write_row([
            &job.submit.0.to_string(),
            &mean_runtime(job, &options[job.options]).to_string(),
            &users[job.user],
            line,
            &job.cancel.map(|time| time.0.to_string()).unwrap_or_default(),
            &job.exit_status.to_string(),
            sbatch::client_name(options[job.options].client),
        ])?;
    }
    writer.flush()
}

/// csv's own conversion hides the kind, which tells a closed pipe or a full disk from other failures.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

fn mean_runtime(job: &Job, options: &JobOptions) -> Seconds {
    let known = options.array.as_ref().map_or(&[][..], |array| &array.runtimes);
    known.iter().sum::<Seconds>().checked_div(known.len() as Seconds).unwrap_or(job.runtime)
}
