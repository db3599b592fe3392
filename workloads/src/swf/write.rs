//! Writing a workload or a result as SWF.

use std::io::{self, BufWriter, Write};

use sim_core::metrics::Capacity;
use sim_core::schedule::{Record, State};
use sim_core::workload::Job;
use sim_core::{JobId, Limit, Mib, Schedule, Seconds, Site, Workload};

use crate::intern::Interner;
use crate::request_size::RequestSize;
use crate::{Label, Trace};

const UNKNOWN: i64 = -1;

/// Writes a row per job or array task, with its outcome if `result` is given.
///
/// Rows keep the trace's numbers where each job has its own; otherwise they count from 1.
pub fn write(out: impl Write, trace: &Trace, result: Option<(&Site, &Schedule)>) -> io::Result<()> {
    let workload = &trace.workload;
    let mut rows = result.map_or_else(|| submissions(workload), |(_, schedule)| outcomes(workload, schedule));
    rows.sort_by_key(|row| workload.jobs[row.job].submit);
    let mut out = BufWriter::new(out);
    write_header(&mut out, trace, result.map(|(site, _)| site), rows.len())?;
    let keeps_numbers = trace.format == crate::Format::Swf;
    let sizes: Vec<RequestSize> = workload.options.iter().map(RequestSize::of).collect();
    let (users, mut accounts) = (user_numbers(workload), Interner::default());
    for (row, count) in rows.iter().zip(1..) {
        let job = &workload.jobs[row.job];
        let number = match trace.label(row.job) {
            Label::Number(number) if keeps_numbers => number,
            _ => count,
        };
        let account = workload.options[job.options].account.as_deref().map(|name| accounts.number(name) + 1);
        write!(out, "{number}")?;
        for field in row.fields(job, sizes[job.options], users[job.user], account) {
            out.write_all(b" ")?;
            out.write_all(itoa::Buffer::new().format(field).as_bytes())?;
        }
        writeln!(out)?;
    }
    out.flush()
}

fn write_header(out: &mut impl Write, trace: &Trace, site: Option<&Site>, rows: usize) -> io::Result<()> {
    writeln!(out, "; Version: 2.2\n; Conversion: queuecast\n; MaxJobs: {rows}\n; MaxRecords: {rows}")?;
    writeln!(out, "; UnixStartTime: {}", trace.clock.calendar.epoch)?;
    let Some(site) = site else {
        return trace.max_procs.map_or(Ok(()), |processors| writeln!(out, "; MaxProcs: {processors}"));
    };
    let Capacity { nodes, cpus, .. } = Capacity::of(site, None);
    writeln!(out, "; MaxNodes: {nodes}\n; MaxProcs: {cpus}")?;
    if !site.partitions.is_empty() {
        writeln!(out, "; MaxPartitions: {}", site.partitions.len())?;
    }
    let mut partitions = site.partitions.iter().zip(1..);
    partitions.try_for_each(|(partition, number)| writeln!(out, "; Partition: {number} {}", partition.name))
}

/// Users named `u7` keep their number if all are so named.
fn user_numbers(workload: &Workload) -> Vec<u32> {
    let own = workload.users.iter().map(|name| name.strip_prefix('u')?.parse().ok()).collect::<Option<Vec<_>>>();
    own.unwrap_or_else(|| (1..).take(workload.users.len()).collect())
}

struct Row<'a> {
    job: JobId,
    /// What the trace gives it.
    runtime: Seconds,
    record: Option<&'a Record>,
}

fn submissions(workload: &Workload) -> Vec<Row<'static>> {
    let rows = workload.jobs.iter().enumerate().flat_map(|(index, job)| {
        let array = workload.options[job.options].array.as_ref();
        (0..array.map_or(1, |array| array.tasks.len())).map(move |task| {
            let runtime = array.and_then(|array| array.runtimes.get(task)).copied().unwrap_or(job.runtime);
            Row { job: JobId::at(index), runtime, record: None }
        })
    });
    rows.collect()
}

/// A requeued job appears with its last run.
fn outcomes<'a>(workload: &Workload, schedule: &'a Schedule) -> Vec<Row<'a>> {
    let runs = schedule.records.chunk_by(|a, b| (a.job, a.task) == (b.job, b.task));
    let row =
        |record: &'a Record| Row { job: record.job, runtime: workload.jobs[record.job].runtime, record: Some(record) };
    runs.filter_map(<[Record]>::last).map(row).collect()
}

impl Row<'_> {
    /// Fields 2 to 18.
    fn fields(&self, job: &Job, size: RequestSize, user: u32, account: Option<u32>) -> [i64; 17] {
        let run = self.record.and_then(Record::run);
        let runtime = match self.record {
            None => Some(self.runtime),
            Some(record) => record.end.zip(run).map(|(end, run)| end - run.start - Seconds::from(run.suspended)),
        };
        let kilobytes_per_processor = |memory: Mib| ((memory * 1024).0 / size.cpus.max(1)) as i64;
        let status = self.record.map(|record| match record.state {
            State::Completed => 1,
            State::Cancelled | State::Rejected | State::Pending | State::Deadline => 5,
            _ => 0,
        });
        let partition = self.record.and_then(|record| record.partition);
        [
            Some(job.submit.0),
            run.map(|run| run.start - job.submit),
            runtime,
            run.map(|run| run.cpus.into()),
            None,
            None,
            Some(size.cpus as i64),
            job.time_limit.or(run.map(|run| run.time_limit)).and_then(Limit::seconds),
            size.memory.map(kilobytes_per_processor),
            status,
            Some(user.into()),
            account.map(i64::from),
            None,
            None,
            partition.map(|partition| i64::from(partition.0) + 1),
            None,
            None,
        ]
        .map(|field| field.unwrap_or(UNKNOWN))
    }
}
