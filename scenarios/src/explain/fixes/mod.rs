//! The smallest changes that make a request run. Each is searched for with the matcher and then run in full.

mod admin;
mod search;
mod user;

use sim_core::SimTime;
use sim_core::explain::Grant;
use sim_core::matcher::Amounts;
use slurm_formats::sbatch::Submission;

pub(super) use self::admin::{Scope, turned_dials};
use super::bench::Bench;
use super::trial::{Verdict, nodes_added};
use crate::Setting;

/// A change that was simulated and works.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What to change.
    pub change: Change,
    /// What the request then gets.
    pub amounts: Amounts,
    /// How many like jobs then share its nodes, if that is what it mends.
    pub jobs_together: Option<u32>,
}

/// A change to a request or to the cluster.
#[derive(Clone, Debug)]
pub enum Change {
    /// The user submits this instead.
    Request(Box<Submission>),
    /// The administrator makes these settings.
    Settings(Vec<Setting>, Option<Leeway>),
}

/// Which values beyond a breaking point work too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Leeway {
    Lower,
    Higher,
}

/// What a fix must achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    /// The request starts; the matcher alone can tell.
    Runs,
    /// The request starts by then; only the controller can tell.
    StartsBy(SimTime),
    /// So many like jobs share its nodes.
    Packs(u32),
    /// It gets no nodes but those that it lists.
    KeepsToItsList,
}

impl Goal {
    /// The quickest test that suits the goal.
    pub(super) fn seems_met(self, bench: &mut Bench<'_>, submission: &Submission) -> bool {
        let Some(grant) = bench.grant(submission) else { return false };
        match self {
            Self::StartsBy(_) => self.verify(bench, submission).is_some(),
            _ => self.holds_for(bench, &grant),
        }
    }

    fn holds_for(self, bench: &mut Bench<'_>, grant: &Grant) -> bool {
        match self {
            Self::Runs | Self::StartsBy(_) => true,
            Self::Packs(jobs) => bench.prober.pack(grant).jobs >= jobs,
            Self::KeepsToItsList => nodes_added(grant).is_empty(),
        }
    }

    /// Runs the request through the whole controller; what it gets if it meets the goal.
    pub(super) fn verify(self, bench: &mut Bench<'_>, submission: &Submission) -> Option<Grant> {
        let (schedule, _) = bench.simulate(&bench.inputs.alone(submission)).ok()?;
        let start = schedule.records[0].run()?.start;
        let grant = bench.describe(submission, &schedule, 0)?;
        (!matches!(self, Self::StartsBy(time) if start > time) && self.holds_for(bench, &grant)).then_some(grant)
    }

    fn fix(self, bench: &mut Bench<'_>, submission: &Submission, change: Change) -> Option<Fix> {
        let grant = self.verify(bench, submission)?;
        let jobs_together = matches!(self, Self::Packs(_)).then(|| bench.prober.pack(&grant).jobs);
        Some(Fix { change, amounts: grant.amounts, jobs_together })
    }
}

/// The user's fixes, and then the administrator's.
pub(super) fn find(bench: &mut Bench<'_>, submission: &Submission, verdict: &Verdict) -> Vec<Fix> {
    let Some(goal) = verdict.goal() else { return Vec::new() };
    let mut fixes = user::fixes(bench, submission, goal);
    if fixes.is_empty() && goal == Goal::Runs {
        // What the matcher accepts may meet a limit or a reservation next.
        fixes = user::fixes(bench, submission, Goal::StartsBy(SimTime::NEVER));
    }
    fixes.extend(admin::fixes(bench, submission, verdict, goal));
    fixes
}

/// The administrator's fixes other than numbers to turn.
pub(super) fn switches(bench: &mut Bench<'_>, submission: &Submission, verdict: &Verdict, goal: Goal) -> Vec<Fix> {
    let candidates = admin::switches(bench, submission, verdict).into_iter();
    candidates.filter_map(|settings| admin::verified(bench, submission, goal, settings, None)).collect()
}
