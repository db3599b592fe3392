//! Attempts that need not be made, because a like job earlier in the cycle has found their time hopeless.
//!
//! Claims and starts only take room away, so no plan can begin before that job's first hopeful attempt. The attempts
//! of any job pass through every moment at which the table frees one of its nodes, and may resume at one of those.

use smallvec::SmallVec;

use super::Cycle;
use super::plan::Turn;
use crate::slurm::Controller;
use crate::{NodeSet, Seconds, SimTime};

/// What a cycle has found of one shape.
#[derive(Clone, Default)]
pub(super) struct HeadStarts {
    pass: u64,
    /// Lengths, each with the time before which it cannot be planned.
    known: SmallVec<[(Seconds, SimTime); 4]>,
}

impl Controller<'_> {
    /// Whether the turn's attempts are sure to stop wherever nodes are freed, and to be told apart by the table alone.
    pub(super) fn attempts_are_regular(&self, cycle: &Cycle, turn: &Turn<'_>) -> bool {
        let release = &self.behaviours;
        !self.options.plain
            && !turn.start_only
            && release.fallback_retry_time
            && release.estimate_stops_at_retry_time
            && release.claim_end_rounds_up
            && self.site.preemption.by.is_none()
            && self.jobs[turn.entry.job].licences.is_empty()
            && !cycle.any_overdue
    }

    /// A later time at which a turn on these nodes may begin its attempts.
    pub(super) fn head_start(&self, cycle: &Cycle, turn: &Turn<'_>, nodes: &NodeSet) -> Option<SimTime> {
        let known = &self.planner.head_starts.get(turn.shape.index()).filter(|found| found.pass == self.pass)?.known;
        let earliest = known.iter().filter(|&&(length, _)| length <= turn.length).map(|&(_, time)| time).max()?;
        let resume = cycle.table.last_gain(nodes, self.now, earliest)?;
        self.expires_at(resume);
        Some(resume)
    }

    /// Notes that the turn's attempts before `time` were all hopeless.
    pub(super) fn note_hopeless_until(&mut self, turn: &Turn<'_>, time: SimTime) {
        let by_shape = &mut self.planner.head_starts;
        if by_shape.len() <= turn.shape.index() {
            by_shape.resize(turn.shape.index() + 1, Default::default());
        }
        let HeadStarts { pass, known } = &mut by_shape[turn.shape];
        if std::mem::replace(pass, self.pass) != self.pass {
            known.clear();
        }
        if !known.iter().any(|&(length, until)| length <= turn.length && until >= time) {
            known.retain(|&mut (length, until)| length < turn.length || until > time);
            known.push((turn.length, time));
        }
    }
}
