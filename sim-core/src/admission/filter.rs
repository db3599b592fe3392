//! The hook through which a site's `job_submit.lua` sees each submission.

use std::fmt::Debug;

use super::{JobDescription, SubmitError};
use crate::run::RunError;
use crate::{SimTime, Site, UserId};

/// A site's submit filter, ready to be started for each run.
pub trait SubmitFilter: Debug + Send + Sync {
    /// Loads the filter. Whatever it remembers between jobs lasts for one run.
    fn start(&self, site: &Site) -> Result<Box<dyn RunningFilter>, RunError>;
}

/// A submit filter within one run.
pub trait RunningFilter {
    /// Judges one submission and may change it. `site` has the partitions and accounts as they are now.
    fn submit(
        &mut self,
        site: &Site,
        user: UserId,
        user_name: &str,
        now: SimTime,
        job: &mut JobDescription,
    ) -> Result<Verdict, RunError>;
}

/// What a filter says of a submission.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Its messages to the user, a line each.
    pub messages: Vec<String>,
    /// The error that it returns; `None` lets the job through.
    pub error: Option<SubmitError>,
}
