//! Attempts that need not be made, because a job that asks for no more has found their time hopeless earlier in the cycle.
//!
//! Claims and starts only take room away, so no plan can begin before that job's first hope. The attempts
//! of any job pass through every moment at which the table frees one of its nodes, and may resume at one of those.

use rustc_hash::FxHashMap;

use super::Cycle;
use super::turn::Turn;
use crate::matcher::{Floor, ShapeId};
use crate::slurm::Controller;
use crate::{NodeSet, Seconds, SimTime};

/// What a cycle has found, for each set of suitable nodes.
#[derive(Default)]
pub(super) struct HeadStarts {
    by_shape: Vec<Option<u32>>,
    by_nodes: FxHashMap<NodeSet, u32>,
    findings: Vec<Findings>,
}

#[derive(Default)]
struct Findings {
    /// The cycle, and the count of departures from nodes, for which they hold.
    as_of: (u64, u64),
    /// Latest first: needs, each with the time before which it cannot be planned.
    known: Vec<(Need, SimTime)>,
}

#[derive(Clone, Copy)]
struct Need {
    length: Seconds,
    nodes: u32,
    floor: Floor,
    shape: ShapeId,
    /// Whether the count of nodes that reach the floor is all that makes an attempt hopeless.
    is_a_count: bool,
}

impl Need {
    /// Whether a time that is hopeless for this is so for the other.
    #[inline]
    fn is_within(&self, other: &Self) -> bool {
        self.length <= other.length
            && self.nodes <= other.nodes
            && (self.shape == other.shape || self.is_a_count && self.floor.is_within(&other.floor))
    }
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
            && !turn.entry.preempts
            && self.jobs[turn.entry.job].licences.is_empty()
            && !cycle.any_overdue
    }

    /// Whether the attempt at `next` is left to tell of every plan from `earliest` on. It turns down a node whose claim
    /// begins just as the job would end, which the attempt before it accepts.
    pub(super) fn passes_hope_on(&self, cycle: &Cycle, turn: &Turn<'_>, earliest: SimTime, next: SimTime) -> bool {
        let end = next + turn.length;
        earliest > next || earliest == next && self.floor_on_epoch(end, cycle.settings.resolution) != end
    }

    /// The turn's need, and what is known of the nodes that suit it.
    fn findings_for(&mut self, turn: &Turn<'_>) -> (Need, &mut Vec<(Need, SimTime)>) {
        let (HeadStarts { by_shape, by_nodes, findings }, shape) =
            (&mut self.planner.head_starts, self.matcher.shape(turn.shape));
        if by_shape.len() <= turn.shape.index() {
            by_shape.resize(turn.shape.index() + 1, None);
        }
        let position = *by_shape[turn.shape].get_or_insert_with(|| {
            *by_nodes.entry(shape.suitable.clone()).or_insert_with(|| {
                findings.push(Findings::default());
                findings.len() as u32 - 1
            })
        });
        let (Findings { as_of, known }, now) = (&mut findings[position as usize], (self.pass, self.cluster.departures));
        if std::mem::replace(as_of, now) != now {
            known.clear();
        }
        let (nodes, plenty) = shape.node_range;
        let is_a_count = plenty <= nodes && shape.required.is_none();
        (Need { length: turn.length, nodes, floor: shape.floor, shape: turn.shape, is_a_count }, known)
    }

    /// The time before which the turn is known to get no plan.
    pub(super) fn hopeless_until(&mut self, turn: &Turn<'_>) -> Option<SimTime> {
        let (need, known) = self.findings_for(turn);
        known.iter().find(|(other, _)| other.is_within(&need)).map(|&(_, time)| time)
    }

    /// Notes that the turn's attempts before `time` were all hopeless, which is more than was known.
    pub(super) fn note_hopeless_until(&mut self, turn: &Turn<'_>, time: SimTime) {
        let (need, known) = self.findings_for(turn);
        known.retain(|(other, until)| *until > time || !need.is_within(other));
        known.insert(known.partition_point(|&(_, until)| until > time), (need, time));
    }
}
