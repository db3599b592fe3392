//! From a submission to a request that the passes can try, or to Slurm's refusal.

mod controller;
mod defaults;
mod description;
mod feasibility;
mod features;
mod filter;
mod gres;
mod identity;
mod partitions;
mod refusal;
mod request;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use description::JobDescription;
pub use filter::{RunningFilter, SubmitFilter, Verdict};
pub use gres::GresRequest;
pub use refusal::{Breach, Cause, Refusal, SubmitError};
pub use request::{Admitted, Choice, Request};

use crate::matcher::Matcher;
use crate::run::RunError;
use crate::{JobId, Limit, OptionsId, Site, UserId, Workload};
use controller::Controller;

/// Past so many remembered verdicts the memory starts afresh, so that a trace of unique jobs stays small.
const MOST_REMEMBERED: usize = 1 << 16;

/// Applies the submit checks that depend on the site alone, doing the work for like jobs once.
pub struct Admission {
    controller: Controller,
    filter: Option<Box<dyn RunningFilter>>,
    /// Every partition's `MaxTime`, ascending; empty until it is needed.
    max_times: Vec<Limit>,
    by_options: FxHashMap<(OptionsId, Circumstances), Result<Admitted, Refusal>>,
    /// For what a filter has let through, without its time limit.
    by_description: FxHashMap<(JobDescription, Circumstances), Result<Admitted, Refusal>>,
}

/// All that the checks make of who submits a job and of its time limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Circumstances {
    /// Absent where no check tells users apart.
    user: Option<UserId>,
    /// How many partitions' `MaxTime` the limit exceeds, and whether it is unlimited or below `--time-min`.
    limit: Option<(u32, bool, bool)>,
}

impl Admission {
    /// Starts the site's submit filter, if the workload needs it.
    pub fn new(site: &Site, workload: &Workload) -> Result<Self, RunError> {
        let filter = site.filter.as_ref().filter(|_| !workload.already_filtered);
        Ok(Self {
            controller: Controller::default(),
            filter: filter.map(|filter| filter.start(site)).transpose()?,
            max_times: Vec::new(),
            by_options: FxHashMap::default(),
            by_description: FxHashMap::default(),
        })
    }

    /// Runs the client's checks, the submit filter and the controller's checks.
    ///
    /// Accounting limits, reservations, dependencies, deadlines and `MaxJobCount` depend on the queue and are the caller's.
    pub fn admit(
        &mut self,
        site: &Site,
        workload: &Workload,
        job: JobId,
        matcher: &mut Matcher,
    ) -> Result<Result<Admitted, Refusal>, RunError> {
        let job = &workload.jobs[job];
        let (options, user) = (&workload.options[job.options], workload.users[job.user].as_str());
        let limit = job.time_limit.map(Limit::in_whole_minutes);
        if self.by_options.len() + self.by_description.len() >= MOST_REMEMBERED {
            self.by_options.clear();
            self.by_description.clear();
        }
        let Some(filter) = &mut self.filter else {
            let key = (job.options, self.circumstances(site, job.user, limit, options.time_min));
            let verdict = self.by_options.entry(key).or_insert_with(|| {
                self.controller.check(site, JobDescription::new(site, options, limit)?, user, matcher)
            });
            return Ok(with_limit(verdict, limit));
        };

        let mut description = match JobDescription::new(site, options, limit) {
            Ok(description) => description,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Verdict { messages, error } = filter.submit(site, job.user, user, job.submit, &mut description)?;
        description.warnings.extend(messages);
        if let Some(error) = error {
            return Ok(Err(error.because(Cause::Filter).after(description.warnings)));
        }
        let limit = description.time_limit.take();
        let circumstances = self.circumstances(site, job.user, limit, description.options.time_min);
        let verdict = self.by_description.entry((description, circumstances)).or_insert_with_key(|(description, _)| {
            self.controller.check(site, JobDescription { time_limit: limit, ..description.clone() }, user, matcher)
        });
        Ok(with_limit(verdict, limit))
    }

    fn circumstances(
        &mut self,
        site: &Site,
        user: UserId,
        limit: Option<Limit>,
        time_min: Option<Limit>,
    ) -> Circumstances {
        if self.max_times.is_empty() {
            self.max_times.extend(site.partitions.iter().map(|partition| partition.max_time));
            self.max_times.sort_unstable();
        }
        let describe = |limit: Limit| {
            let exceeded = self.max_times.partition_point(|&most| most < limit) as u32;
            (exceeded, limit == Limit::UNLIMITED, time_min.map(Limit::in_whole_minutes) > Some(limit))
        };
        let personal = site.accounting.enabled
            || !site.accounting.groups.is_empty()
            || site.partitions.iter().any(|partition| partition.root_only);
        Circumstances { user: personal.then_some(user), limit: limit.map(describe) }
    }

    /// Drops what is remembered, because a partition or the database changed.
    pub fn forget(&mut self) {
        self.controller.forget();
        self.max_times.clear();
        self.by_options.clear();
        self.by_description.clear();
    }

    /// An accepted request as it stands under the partitions' present settings.
    pub fn revise(&mut self, site: &Site, request: &Request, matcher: &mut Matcher) -> Rc<Request> {
        let partitions: Vec<_> = request.choices.iter().map(|choice| choice.partition).collect();
        Rc::new(self.controller.request(site, request.options.clone(), request.record.clone(), &partitions, matcher))
    }
}

/// A remembered verdict with this job's own time limit.
fn with_limit(verdict: &Result<Admitted, Refusal>, limit: Option<Limit>) -> Result<Admitted, Refusal> {
    let admitted = verdict.clone()?;
    Ok(Admitted { time_limit: limit.or(admitted.time_limit), ..admitted })
}
