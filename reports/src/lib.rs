//! Results of queuecast as tables, words, CSV, JSON and HTML.

pub mod checks;
pub mod comparison;
pub mod explain;
pub mod html;
pub mod jobs;
pub mod run;
pub mod shell;
mod spreadsheet;
pub mod summary;
pub mod table;
pub mod tuning;
pub mod validate;
pub mod words;

use std::io::{self, Write};

pub use serde::Serialize;

/// The version of `summary.json` and of what `--json` prints.
pub const JSON_FORMAT: u32 = 1;

/// Writes one JSON object: `format`, and then the keys of `content`.
pub fn write_json(out: &mut dyn Write, content: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        content: &'a T,
    }
    serde_json::to_writer_pretty(&mut *out, &Versioned { format: JSON_FORMAT, content })?;
    writeln!(out)
}
