//! A record's state, durations and peak memory.

use sim_core::schedule::State;
use sim_core::{Limit, MINUTE, Seconds};
use slurm_formats::InputError;
use slurm_formats::values::{self, quoted};

use super::fields::{Cells, Field};
use super::submit_line::Particulars;
use crate::limits;
use crate::table::whole_number;

pub fn in_field(field: Field, mut error: InputError) -> InputError {
    error.problem = format!("{}: {}", field.name(), error.problem);
    error
}

/// A job that is still running counts as one that completes when the history ends.
pub fn state(cell: &str) -> State {
    const STATES: [(&str, State); 11] = [
        ("COMPLETED", State::Completed),
        ("CANCEL", State::Cancelled),
        ("REVOKED", State::Cancelled),
        ("FAILED", State::Failed),
        ("OUT_OF", State::Failed),
        ("TIMEOUT", State::Timeout),
        ("PREEMPT", State::Preempted),
        ("REQUEUE", State::Requeued),
        ("NODE_F", State::NodeFail),
        ("BOOT_F", State::NodeFail),
        ("DEADLINE", State::Deadline),
    ];
    STATES
        .iter()
        .find(|(start, _)| values::strip_prefix(cell, start).is_some())
        .map_or(State::Completed, |&(_, state)| state)
}

pub fn exit_status(cell: &str, state: State) -> u8 {
    let status = || cell.split(':').next().and_then(|status| status.parse().ok()).unwrap_or(1).max(1);
    if state == State::Failed { status() } else { 0 }
}

fn seconds(field: Field, cell: &str, unit: Seconds) -> Result<Seconds, InputError> {
    let not_a_number = || InputError::new(format!("{} is {}", field.name(), quoted(cell)), "write a whole number");
    limits::check_seconds(field.name(), whole_number(cell).ok_or_else(not_a_number)?.saturating_mul(unit))
}

pub fn elapsed(cells: &Cells) -> Result<Option<Seconds>, InputError> {
    match (cells[Field::ElapsedSeconds], cells[Field::Elapsed]) {
        ("", "" | "INVALID") => Ok(None),
        ("", cell) => values::duration(cell).map(Some).map_err(|error| in_field(Field::Elapsed, error)),
        (cell, _) => seconds(Field::ElapsedSeconds, cell, 1).map(Some),
    }
}

pub fn time_limit(cells: &Cells, elapsed: Seconds, typed: &Particulars) -> Result<Option<Limit>, InputError> {
    // Backfill may have shortened a job with `--time-min`, and the record shows only the result.
    let as_typed = || values::time_limit(typed.time).ok().filter(|limit| limit.seconds() != Some(0));
    let columns = [(Field::Limit, None), (Field::LimitMinutes, Some(MINUTE)), (Field::LimitSeconds, Some(1))];
    let Some((field, unit)) = columns.into_iter().find(|&(field, _)| !cells[field].is_empty()) else {
        return Ok(as_typed().or((elapsed > 0).then(|| Limit::of_seconds(elapsed + 1))));
    };
    let limit = match (cells[field], unit) {
        (cell, _) if values::strip_prefix(cell, "Partition").is_some() || cell == "INVALID" => return Ok(None),
        (cell, _) if values::is_unlimited(cell) || cell == "4294967295" => Limit::UNLIMITED,
        (cell, None) => values::time_limit(cell).map_err(|error| in_field(field, error))?,
        (cell, Some(unit)) => Limit::of_seconds(seconds(field, cell, unit)?),
    };
    Ok(typed.has_time_min.then(as_typed).flatten().or(Some(limit).filter(|limit| limit.seconds() != Some(0))))
}

/// MaxRSS in mebibytes. Without a unit it is in bytes.
pub fn peak_memory(cell: &str) -> u32 {
    if cell.is_empty() {
        return 0;
    }
    let in_bytes = cell.parse::<u64>().map(|bytes| bytes.div_ceil(1 << 20)).ok();
    in_bytes
        .or_else(|| Some(values::fractional_memory(cell).ok()?.0))
        .map_or(0, |amount| amount.min(u32::MAX.into()) as u32)
}
