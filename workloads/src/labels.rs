//! What a source calls its jobs.

use std::fmt;

use sim_core::JobId;

use crate::Strings;

/// A job's name in its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label<'a> {
    /// A row number or an SWF job number.
    Number(u64),
    /// sacct's JobID.
    Text(&'a str),
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

/// The label of each job.
#[derive(Clone, Debug, Default)]
pub enum Labels {
    #[default]
    RowNumbers,
    Numbers(Vec<u64>),
    Texts(Strings),
}

impl Labels {
    pub fn get(&self, job: JobId) -> Label<'_> {
        match self {
            Self::RowNumbers => Label::Number(u64::from(job.0) + 1),
            Self::Numbers(numbers) => Label::Number(numbers[job]),
            Self::Texts(texts) => Label::Text(texts.get(job.0)),
        }
    }

    /// The labels of these jobs, in this order.
    pub fn of(&self, jobs: &[JobId]) -> Self {
        match self {
            Self::RowNumbers => Self::Numbers(jobs.iter().map(|job| u64::from(job.0) + 1).collect()),
            Self::Numbers(numbers) => Self::Numbers(jobs.iter().map(|&job| numbers[job]).collect()),
            Self::Texts(texts) => Self::Texts(jobs.iter().map(|job| texts.get(job.0)).collect()),
        }
    }
}
