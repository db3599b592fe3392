//! Gates on single requests.

use serde::{Deserialize, Serialize};
use sim_core::schedule::Outcome;
use sim_core::workload::Client;
use sim_core::{Mib, SimTime, Workload};
use slurm_formats::sbatch::{Context, Submission};
use slurm_formats::{InputError, display};

use crate::Case;
use crate::explain::alone;

/// A request, and what it must get on the empty cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Options of sbatch.
    pub options: String,
    /// Who submits it; by default the workload's first user.
    pub user: Option<String>,
    /// Whether it must run, or must not.
    pub runs: bool,
    /// The partition that it must run in.
    pub partition: Option<String>,
    /// Its number of nodes.
    pub nodes: Option<u64>,
    /// Its CPUs.
    pub cpus: Option<u64>,
    /// Its GPUs.
    pub gpus: Option<u64>,
    /// Its memory in all.
    pub memory: Option<Mib>,
}

/// What a request got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestCheck {
    /// Its options.
    pub request: String,
    /// Whether it had to run.
    pub must_run: bool,
    /// If it does not run, Slurm's refusal or its last pending reason.
    pub stopped_by: Option<String>,
    /// Where it got something other than expected.
    pub mismatches: Vec<Mismatch>,
}

/// One amount that is not as expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    /// The key in `[[expect]]`.
    pub key: String,
    /// What was expected.
    pub expected: String,
    /// What it got.
    pub got: String,
}

impl RequestCheck {
    pub(super) fn holds(&self) -> bool {
        self.must_run == self.stopped_by.is_none() && self.mismatches.is_empty()
    }
}

impl Request {
    pub(super) fn check(&self, case: &Case<'_>) -> Result<RequestCheck, InputError> {
        let schedule = case.schedule(&self.alone(case)?, case.options(), &mut ())?;
        let record = &schedule.records[0];
        let mut mismatches = Vec::new();
        let stopped_by = match record.outcome {
            Outcome::Refused(refusal) => Some(schedule.refusals[refusal as usize].message()),
            Outcome::NeverStarted(reason) => Some(display::reason(&case.site, &schedule.node_lists, reason).into()),
            Outcome::Ran(run) => {
                let partition = record.partition.map(|partition| case.site.partitions[partition].name.clone());
                let amounts = [
                    ("nodes", self.nodes, run.nodes.into()),
                    ("cpus", self.cpus, run.cpus.into()),
                    ("gpus", self.gpus, run.gpus.into()),
                    ("mem_mb", self.memory.map(|memory| memory.0), run.memory.0),
                ];
                let amounts =
                    amounts.map(|(key, expected, got)| (key, expected.map(|n| n.to_string()), got.to_string()));
                let all =
                    [("partition", self.partition.clone(), partition.unwrap_or_default())].into_iter().chain(amounts);
                mismatches.extend(all.filter_map(|(key, expected, got)| {
                    expected.filter(|expected| *expected != got).map(|expected| Mismatch {
                        key: key.into(),
                        expected,
                        got,
                    })
                }));
                None
            }
        };
        Ok(RequestCheck { request: self.options.clone(), must_run: self.runs, stopped_by, mismatches })
    }

    /// A workload of this request alone.
    fn alone(&self, case: &Case<'_>) -> Result<Workload, InputError> {
        let context = Context { clock: &case.trace.clock, submit: SimTime::ZERO };
        let submission = Submission::from_line(&self.options, Client::Sbatch, context)?;
        let known = case.site.accounting.associations.iter().filter_map(|association| association.user.as_ref());
        let user =
            self.user.iter().chain(&case.trace.workload.users).chain(known.filter(|&user| user != "root")).next();
        Ok(alone(&submission, user.map_or("user", String::as_str)))
    }
}
