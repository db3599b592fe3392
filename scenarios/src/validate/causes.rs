//! What the inputs may be missing, judged by how the replay differs from the history.

use std::collections::BTreeMap;

use serde::Serialize;
use sim_core::metrics::{Span, WaitDistribution};
use sim_core::schedule::{Outcome, State};
use sim_core::{HOUR, JobId, Seconds};
use workloads::History;

use super::{Ceiling, Comparison, Gap, Outage, ceilings, outages};

const MOST_OF_A_KIND: usize = 3;

/// A likely cause of a difference.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    /// Jobs that really ran are refused, or wait for ever.
    NotRun {
        /// How many.
        jobs: u64,
        /// The first of them.
        example: String,
        /// Whether they are refused.
        refused: bool,
        /// Slurm's message or pending reason.
        reason: String,
    },
    /// Jobs ran on nodes that the configuration lacks.
    UnknownNodes {
        /// Their host list.
        nodes: String,
    },
    /// Nodes seem to have been drained, down or reserved.
    Outage(Outage),
    /// A limit seems to have applied that the inputs lack.
    MissingLimit(Ceiling),
    /// Jobs that the replay starts at once really took a while.
    SlowController {
        /// Their median recorded wait.
        median_wait_s: f64,
    },
    /// The first jobs really waited behind work that the history does not show.
    ColdStart,
    /// The replay's extra waiting is mostly under this reason.
    ExtraWaiting {
        /// In squeue's words.
        reason: String,
        /// Job-hours under it.
        hours: f64,
    },
    /// Jobs really waited longer, and nothing in the history shows why.
    Unrecorded,
}

pub fn find(comparison: Comparison, history: &History, gaps: &[Gap]) -> Vec<Cause> {
    let mut causes = not_run(comparison);
    if gaps.is_empty() {
        return causes;
    }
    let (outages, unknown_nodes) = outages::find(comparison, history, gaps);
    causes.extend(unknown_nodes.map(|nodes| Cause::UnknownNodes { nodes }));
    let queues = || gaps.iter().filter(|gap| gap.is_queue());
    if queues().any(Gap::is_too_fast) {
        let before = causes.len();
        let ceilings = ceilings::find(comparison);
        let at_ceilings = ceilings.iter().map(|ceiling| ceiling.waiting_hours * HOUR as f64).sum();
        if queues().any(|gap| gap.may_stem_from(at_ceilings)) {
            causes.extend(ceilings.into_iter().take(MOST_OF_A_KIND).map(Cause::MissingLimit));
        }
        causes.extend(outages.into_iter().take(MOST_OF_A_KIND).map(Cause::Outage));
        if causes.len() == before {
            causes.push(cold_start(comparison).or_else(|| slow_controller(comparison)).unwrap_or(Cause::Unrecorded));
        }
    }
    if !queues().all(Gap::is_too_fast) {
        let reasons = comparison.simulated.summary.pending_hours_by_reason.iter();
        let longest = reasons.filter(|(reason, _)| *reason != "None").max_by(|a, b| a.1.total_cmp(b.1));
        causes.extend(longest.map(|(reason, &hours)| Cause::ExtraWaiting { reason: reason.clone(), hours }));
    }
    causes
}

fn not_run(comparison: Comparison) -> Vec<Cause> {
    let mut by_reason = BTreeMap::<(bool, String), (u64, JobId)>::new();
    for (_, simulated) in comparison.started_jobs() {
        let record = simulated.first();
        let reason = match record.outcome {
            Outcome::Refused(refusal) => (true, comparison.simulated.schedule.refusals[refusal as usize].message()),
            Outcome::NeverStarted(reason) if record.state == State::Pending => (false, reason.words().into_owned()),
            _ => continue,
        };
        by_reason.entry(reason).or_insert((0, record.job)).0 += 1;
    }
    let mut counted: Vec<_> = by_reason.into_iter().collect();
    counted.sort_by_key(|&(_, (jobs, _))| std::cmp::Reverse(jobs));
    let cause = |((refused, reason), (jobs, first))| Cause::NotRun {
        jobs,
        example: comparison.case.trace.label(first).to_string(),
        refused,
        reason,
    };
    counted.into_iter().take(MOST_OF_A_KIND).map(cause).collect()
}

/// Most of the missing wait lies with the jobs submitted in the first fifth of the time.
fn cold_start(comparison: Comparison) -> Option<Cause> {
    let workload = &comparison.case.trace.workload;
    let first = Span::of_run(workload, &comparison.recorded.schedule).start;
    let early = first + (workload.jobs.iter().map(|job| job.submit).max()? - first) / 5;
    let (mut of_early, mut of_all) = (0, 0);
    for (recorded, simulated) in comparison.started_jobs() {
        let missing = recorded.wait().zip(simulated.wait()).map_or(0, |(recorded, simulated)| recorded - simulated);
        of_all += missing;
        of_early += if recorded.job.submit < early { missing } else { 0 };
    }
    (of_all > 0 && 2 * of_early > of_all).then_some(Cause::ColdStart)
}

fn slow_controller(comparison: Comparison) -> Option<Cause> {
    const AT_ONCE: Seconds = 5;
    const SLOW: std::ops::Range<f64> = 20.0..HOUR as f64;
    let prompt =
        comparison.started_jobs().filter(|(_, simulated)| simulated.wait().is_some_and(|wait| wait <= AT_ONCE));
    let median_wait_s =
        *WaitDistribution::of(prompt.filter_map(|(recorded, _)| recorded.wait())).percentiles.get(50)?;
    SLOW.contains(&median_wait_s).then_some(Cause::SlowController { median_wait_s })
}
