//! The rows of one job or array task, as the submissions that replay them.

use std::ops::Range;

use sim_core::schedule::State;
use sim_core::{Limit, MINUTE, Seconds};

use super::collect::{Eligible, Entry};
use crate::{Allocation, RowCounts};

/// Added to a preempted run, so that the simulated scheduler preempts it too.
const UNSEEN_REMAINDER: Seconds = MINUTE;

/// A submission of one job or array task.
pub struct Task {
    /// Its runs among the entries; all but the last were preempted.
    runs: Range<u32>,
    pub runtime: Seconds,
    /// When it left the queue without having run, as a Unix time.
    pub withdrawn: Option<u32>,
}

/// Orders the entries by job, task and time.
pub fn sort(entries: &mut [Entry]) {
    let order = |entry: &Entry| (entry.key, entry.task, entry.submit, entry.start.unwrap_or(u32::MAX), entry.elapsed);
    entries.sort_unstable_by_key(order);
}

/// Drops the entries that overlapping exports repeat, keeping the most recent view of each run.
pub fn deduplicate(entries: &mut Vec<Entry>, rows: &mut RowCounts) {
    entries.dedup_by(|next, kept| {
        let is_same_submission = (next.key, next.task, next.submit) == (kept.key, kept.task, kept.submit);
        let is_outdated = |entry: &Entry, other: &Entry| {
            entry.end.is_none() && entry.start.is_none_or(|_| entry.start == other.start)
        };
        let is_repeat =
            (next.start, next.end) == (kept.start, kept.end) || is_outdated(next, kept) || is_outdated(kept, next);
        if is_same_submission && is_repeat {
            if next.is_row && kept.is_row {
                rows.leave_out("repeating another");
            }
            let newer =
                if (next.end, next.start, next.elapsed) > (kept.end, kept.start, kept.elapsed) { *next } else { *kept };
            *kept = Entry { is_row: next.is_row || kept.is_row, ..newer };
        }
        is_same_submission && is_repeat
    });
}

/// A job to be: one task, or those of an array that were submitted and treated alike.
pub struct Group {
    /// Positions in [`Submissions::tasks`].
    tasks: Range<u32>,
    pub submit: u32,
}

/// The entries as tasks and their groups, all three in the order of JobIDs.
pub struct Submissions {
    pub entries: Vec<Entry>,
    tasks: Vec<Task>,
    pub groups: Vec<Group>,
}

impl Submissions {
    /// `allocations` are by shape.
    pub fn new(entries: Vec<Entry>, allocations: &[Allocation], last_seen: u32, rows: &mut RowCounts) -> Self {
        let (mut tasks, mut groups, mut first_run) = (Vec::new(), Vec::new(), 0);
        let first = |task: &Task| &entries[task.runs.start as usize];
        let likeness = |task: &Task| {
            let entry = first(task);
            (entry.submit, entry.limit, task.withdrawn, &allocations[entry.shape as usize].partition)
        };
        let go_together =
            |a: &Task, b: &Task| likeness(a) == likeness(b) && first(a).task.is_some() && first(a).task < first(b).task;
        for of_job in entries.chunk_by(|a, b| a.key == b.key) {
            let mut next = tasks.len() as u32;
            for runs in of_job.chunk_by(goes_on) {
                tasks.extend(task(runs, first_run, last_seen, rows));
                first_run += runs.len() as u32;
            }
            let own = &mut tasks[next as usize..];
            own.sort_by_key(likeness);
            for alike in own.chunk_by(go_together) {
                groups.push(Group { submit: first(&alike[0]).submit, tasks: next..next + alike.len() as u32 });
                next += alike.len() as u32;
            }
        }
        Self { entries, tasks, groups }
    }

    pub fn tasks(&self, group: &Group) -> &[Task] {
        &self.tasks[group.tasks.start as usize..group.tasks.end as usize]
    }

    pub fn runs(&self, task: &Task) -> &[Entry] {
        &self.entries[task.runs.start as usize..task.runs.end as usize]
    }

    /// The first run of the first task.
    pub fn first(&self, group: &Group) -> &Entry {
        &self.runs(&self.tasks(group)[0])[0]
    }

    pub fn last_run(&self, task: &Task) -> &Entry {
        &self.entries[task.runs.end as usize - 1]
    }

    /// Whether a later submission has the same JobID, as after a requeue.
    pub fn is_superseded(&self, task: &Task) -> bool {
        let run = self.last_run(task);
        self.entries.get(task.runs.end as usize).is_some_and(|next| (next.key, next.task) == (run.key, run.task))
    }
}

/// A preempted run is joined to the next, since the simulator does its own preempting.
///
/// Other requeued runs stay submissions of their own, because nothing would interrupt them again.
fn goes_on(run: &Entry, next: &Entry) -> bool {
    let is_requeued_then =
        run.end.is_some_and(|end| next.submit.abs_diff(end) <= 10 * MINUTE as u32) || next.submit == run.submit;
    run.task == next.task && run.state == State::Preempted && is_requeued_then
}

/// The task of these runs, which start at position `first`, unless it is left out.
fn task(runs: &[Entry], first: u32, last_seen: u32, rows: &mut RowCounts) -> Option<Task> {
    let last = runs.last()?;
    if runs.len() == 1 && last.state == State::Pending && last.eligible == Eligible::Never {
        if last.is_row {
            rows.leave_out("never eligible to start");
        }
        return None;
    }
    (1..runs.len()).for_each(|_| rows.adjust("were preempted and are replayed as part of the job's next run"));
    if let Some(change) = treatment(last).filter(|_| last.is_row) {
        rows.adjust(change);
    }
    let planned = last.limit.unwrap_or(Limit::UNLIMITED).or_a_year();
    Some(Task {
        runs: first..first + runs.len() as u32,
        runtime: if last.start.is_some() { runs.iter().map(runtime).max()? } else { planned },
        withdrawn: last.start.is_none().then(|| last.end.unwrap_or(last_seen)),
    })
}

fn runtime(run: &Entry) -> Seconds {
    let elapsed = Seconds::from(run.elapsed);
    match (run.state, run.limit.and_then(Limit::seconds)) {
        (State::Preempted, _) => elapsed + UNSEEN_REMAINDER,
        // A job that exits by itself between its limit and the next look at the clock is timed out too.
        (State::Timeout, Some(limit)) if elapsed == limit => limit + 1,
        _ => elapsed,
    }
}

fn treatment(run: &Entry) -> Option<&'static str> {
    match (run.start, run.end) {
        (None, None) => Some("were still waiting and are cancelled when the history ends"),
        (None, Some(_)) => {
            Some("were cancelled while waiting and are cancelled at the same time, running if they start before")
        }
        (Some(_), None) => Some("were still running and run for as long as they had"),
        _ if run.state == State::Requeued => Some("were requeued and are replayed as a job of their own"),
        _ => None,
    }
}
