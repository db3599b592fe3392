//! Bad input, with where it is and what to do about it.

use std::fmt;
use std::path::{Path, PathBuf};

/// A problem in a user's file or argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    /// The file, unless the problem is in an argument.
    pub file: Option<PathBuf>,
    /// The line, from 1.
    pub line: Option<u64>,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub remedy: String,
}

impl InputError {
    /// A problem without a place yet.
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { file: None, line: None, problem: problem.into(), remedy: remedy.into() }
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Names the line, unless the place is known already.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        if self.file.is_none() {
            self.line.get_or_insert(line);
        }
        self
    }

    /// Names the file and the line, unless the place is known already.
    #[must_use]
    pub fn at(self, file: &Path, line: u64) -> Self {
        self.at_line(line).in_file(file)
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(formatter, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(formatter, "{}: ", file.display())?,
            (None, Some(line)) => write!(formatter, "line {line}: ")?,
            (None, None) => {}
        }
        write!(formatter, "{}\n  help: {}", self.problem, self.remedy)
    }
}

impl std::error::Error for InputError {}
