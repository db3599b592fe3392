//! The fate of every row of a source.

use std::collections::BTreeMap;

use serde::Serialize;

/// How many rows were read, and why some were left out or changed. Blank lines, comments and headers are no rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    /// All rows.
    pub read: u64,
    /// Rows that gave no job, by reason.
    pub left_out: BTreeMap<&'static str, u64>,
    /// Rows that were used with a change, by change. A row can have several.
    pub adjusted: BTreeMap<&'static str, u64>,
}

impl RowCounts {
    /// Rows that became a job or an array task.
    pub fn used(&self) -> u64 {
        self.read - self.left_out.values().sum::<u64>()
    }

    /// The counts as sentences, if any row was left out or changed.
    pub fn sentences(&self) -> Vec<String> {
        let list = |counts: &BTreeMap<&str, u64>| {
            counts.iter().map(|(reason, count)| format!("{count} {reason}")).collect::<Vec<_>>().join("; ")
        };
        let mut sentences = Vec::new();
        if !self.left_out.is_empty() {
            sentences.push(format!("Used {} of {} rows. Left out: {}.", self.used(), self.read, list(&self.left_out)));
        }
        if !self.adjusted.is_empty() {
            sentences.push(format!("Adjusted rows: {}.", list(&self.adjusted)));
        }
        sentences
    }

    pub(crate) fn leave_out(&mut self, reason: &'static str) {
        *self.left_out.entry(reason).or_default() += 1;
    }

    pub(crate) fn adjust(&mut self, change: &'static str) {
        *self.adjusted.entry(change).or_default() += 1;
    }
}
