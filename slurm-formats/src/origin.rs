//! Where a setting was made.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::InputError;

/// Where a setting was made. It prints as `FILE:LINE` or `--set`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// On a line of a file, counted from 1.
    Line(Arc<Path>, u64),
    /// By [`SiteFiles::set`](crate::SiteFiles::set).
    Set,
}

impl Origin {
    /// Places an error here, unless it has a place already.
    pub(crate) fn blame(&self, error: InputError) -> InputError {
        match self {
            Self::Line(file, line) => error.at(file, *line),
            Self::Set => error,
        }
    }

    /// An error at this place.
    pub(crate) fn error(&self, problem: impl Into<String>, remedy: impl Into<String>) -> InputError {
        self.blame(InputError::new(problem, remedy))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(formatter, "{}:{line}", file.display()),
            Self::Set => formatter.write_str("--set"),
        }
    }
}

/// The lines of a text, each with its origin.
pub(crate) fn numbered<'a>(text: &'a str, file: &Path) -> impl Iterator<Item = (&'a str, Origin)> + use<'a> {
    let file: Arc<Path> = file.into();
    text.lines().zip(1..).map(move |(line, number)| (line, Origin::Line(file.clone(), number)))
}
