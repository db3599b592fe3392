//! The text that `scontrol show` prints, for one kind of thing or several in a row.

use std::path::Path;

use super::Saved;
use crate::InputError;
use crate::conf::{Line, MAX_PAIRS, Pair};
use crate::origin::numbered;
use crate::values::is_any_of;

const HEADS: [&str; 6] = ["NodeName", "PartitionName", "ReservationName", "SwitchName", "BlockName", "AggregatedBlock"];

/// Whether a text has something that only scontrol prints, and no configuration or command holds.
pub(super) fn recognises(text: &str) -> bool {
    let starts = ["Configuration data as of", "SLURM_VERSION", "ReservationName=", "No reservations in the system"];
    let marks = ["CPUTot=", "TotalCPUs=", " Level=", " BlockIndex="];
    let mut lines = text.lines().map(|line| line.split_once('#').map_or(line, |(start, _)| start).trim_start());
    let mut continues = false;
    lines.any(|line| {
        let is_whole = !std::mem::replace(&mut continues, line.trim_end().ends_with('\\'));
        is_whole && (starts.iter().any(|start| line.starts_with(start)) || marks.iter().any(|mark| line.contains(mark)))
    })
}

pub(super) fn read(text: &str, file: &Path, saved: &mut Saved) -> Result<(), InputError> {
    let mut record = Line::default();
    for (line, origin) in numbered(text, file) {
        let line = line.trim();
        let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) else { continue };
        if key.ends_with([' ', '\t']) {
            saved.setting(Pair::new(key.trim_end().trim_end_matches("[0]"), value.trim(), &origin))?;
        } else if key == "NodeName" && value.contains(" CoreIDs=") {
            record.put(Pair::new("CoreIDs", value, &origin));
        } else if starts_record(key, value) || !record.pairs.is_empty() {
            if starts_record(key, value) {
                saved.record(std::mem::take(&mut record))?;
            }
            for (key, value) in line.split_whitespace().filter_map(|word| word.split_once('=')) {
                if record.pairs.len() < MAX_PAIRS {
                    record.offer(Pair::new(key, value, &origin));
                }
            }
            if let Some(date) = reason_date(line) {
                record.offer(Pair::new("Since", date, &origin));
            }
        }
    }
    saved.record(record)
}

/// A node's record names its reservation on a line of its own.
fn starts_record(key: &str, rest: &str) -> bool {
    is_any_of(key, &HEADS) && (key != "ReservationName" || rest.contains('='))
}

/// The date in `Reason=bad disk [root@2024-01-01T00:00:40]`.
fn reason_date(line: &str) -> Option<&str> {
    let (_, reason) = line.split_once("Reason=")?;
    reason.split('[').find_map(|note| Some(note.split_once(']')?.0.rsplit_once('@')?.1))
}
