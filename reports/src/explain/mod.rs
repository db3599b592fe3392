//! Explanations in words: of a request, of a wait and of a configuration.

mod audit;
mod cause;
mod fix;
mod grant;
mod hindrance;
mod limit;
mod misfit;
mod nodes;
mod terms;
mod trial;
mod verdict;
mod wait;

use std::io::{self, Write};

pub use audit::AuditReport;
pub use trial::{Comparison, TrialReport};
pub use wait::WaitReport;

use crate::words::printable;

/// Writes indented lines under a heading, unless there are none.
fn section(out: &mut dyn Write, heading: &str, lines: &[String]) -> io::Result<()> {
    if !lines.is_empty() {
        writeln!(out, "\n{}", printable(heading))?;
    }
    indented(out, 2, lines)
}

fn indented(out: &mut dyn Write, depth: usize, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{:depth$}{}", "", printable(line)))
}
