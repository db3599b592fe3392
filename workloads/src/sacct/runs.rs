//! The rows of one job or array task, as the submissions that replay them.

use std::ops::Range;

use sim_core::schedule::State;
use sim_core::{Limit, MINUTE, Seconds};

use super::collect::{Eligible, Entry};
use crate::RowCounts;

/// Added to a preempted run, so that the simulated scheduler preempts it too.
const UNSEEN_REMAINDER: Seconds = MINUTE;

/// A submission of one job or array task.
pub struct Task {
    /// Its runs among the entries; all but the last were preempted.
    pub runs: Range<usize>,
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

/// Joins each preempted run to the next, since the simulator does its own preempting.
///
/// Other requeued runs stay submissions of their own, because nothing would interrupt them again.
pub fn tasks(entries: &[Entry], first: usize, last_seen: u32, rows: &mut RowCounts) -> Vec<Task> {
    let goes_on = |run: &Entry, next: &Entry| {
        let is_requeued_then =
            run.end.is_some_and(|end| next.submit.abs_diff(end) <= 10 * MINUTE as u32) || next.submit == run.submit;
        run.task == next.task && run.state == State::Preempted && is_requeued_then
    };
    let (mut tasks, mut next) = (Vec::new(), first);
    for runs in entries.chunk_by(goes_on) {
        let (range, last) = (next..next + runs.len(), &runs[runs.len() - 1]);
        next = range.end;
        if runs.len() == 1 && last.state == State::Pending && last.eligible == Eligible::Never {
            if last.is_row {
                rows.leave_out("never eligible to start");
            }
            continue;
        }
        (1..runs.len()).for_each(|_| rows.adjust("were preempted and are replayed as part of the job's next run"));
        if let Some(change) = treatment(last).filter(|_| last.is_row) {
            rows.adjust(change);
        }
        let planned = last.limit.unwrap_or(Limit::UNLIMITED).or_a_year();
        let runtime = if last.start.is_some() { runs.iter().map(runtime).max().unwrap_or_default() } else { planned };
        tasks.push(Task {
            runs: range,
            runtime,
            withdrawn: last.start.is_none().then(|| last.end.unwrap_or(last_seen)),
        });
    }
    tasks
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
