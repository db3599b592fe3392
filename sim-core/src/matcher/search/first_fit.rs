//! A one-node job takes the first node that fits.

use super::budget::Budget;
use super::{LastOffer, Search};
use crate::NodeId;
use crate::matcher::job::Mode;
use crate::matcher::offer::View;
use crate::matcher::shortfall::{Shortfall, Stage};
use crate::matcher::usage::{NodeUsage, Usage};

/// How an attempt follows on the one before it for the same job.
///
/// Slurm notes in each node's weight how many GPUs the job could use there, and a one-node job's next attempt
/// sorts the nodes by those stale notes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sequel {
    /// It is the first.
    #[default]
    Fresh,
    /// It follows a failed test of the present. Only the notes on nodes that were passed over for another stay.
    Repeat,
    /// All notes stay.
    Next,
}

/// The notes on nodes' weights.
#[derive(Default)]
pub(in crate::matcher) struct Marks {
    /// By node, each with the lowest byte of its rank.
    notes: Vec<(NodeId, u8)>,
    /// Those of the search in progress, which sorted the nodes before it made any.
    pending: Vec<(NodeId, u8)>,
    /// The byte of a node without a note.
    blank: u8,
    chosen: Option<NodeId>,
}

impl Marks {
    pub fn begin(&mut self, sequel: Sequel, mode: Mode) {
        match (sequel, self.chosen.take()) {
            (Sequel::Next, _) => return,
            (Sequel::Repeat, Some(chosen)) => self.notes.retain(|&(node, _)| node != chosen),
            _ => self.notes.clear(),
        }
        self.blank = if mode == Mode::Estimate { 0 } else { u8::MAX };
    }

    #[inline]
    fn byte(&self, node: NodeId) -> u8 {
        self.notes.binary_search_by_key(&node, |note| note.0).map_or(self.blank, |position| self.notes[position].1)
    }

    fn commit(&mut self) {
        if !self.pending.is_empty() {
            self.pending.append(&mut self.notes);
            self.pending.sort_by_key(|note| note.0);
            self.pending.dedup_by_key(|note| note.0);
            std::mem::swap(&mut self.notes, &mut self.pending);
        }
    }
}

impl Search<'_> {
    /// Takes the first node by rank that fits: strictly if any does.
    pub(super) fn first_fit(mut self, usage: &impl Usage, view: View<'_>) -> Result<(), Shortfall> {
        let mut chosen = self.sweep(usage, view);
        if chosen.is_none() && !self.job.gres.is_empty() && self.shortfall.nodes_suitable > 0 {
            self.strict = false;
            chosen = self.sweep(usage, view);
        }
        self.work.marks.commit();
        self.work.marks.chosen = chosen;
        let stage = match (chosen, self.shortfall.nodes_suitable, &self.job.demand.nodes.required) {
            (Some(_), ..) => {
                self.clip_to_kept_cores();
                return Ok(());
            }
            (_, 0, Some(_)) => Stage::RequiredNode,
            (_, 0, None) => Stage::TooFewNodes,
            _ => Stage::Combination,
        };
        Err(Shortfall { stage, ..self.shortfall })
    }

    /// Goes through the nodes once for each rank, so that a fit on the lightest needs no sorting.
    fn sweep(&mut self, usage: &impl Usage, view: View<'_>) -> Option<NodeId> {
        let (required, mut last) = (self.job.demand.nodes.required.as_ref(), LastOffer::default());
        let nodes = self.attempt.nodes.iter().filter(|&node| required.is_none_or(|required| required.contains(node)));
        self.shortfall = Shortfall { nodes_needed: 1, ..Shortfall::default() };
        self.left = Budget::new(self.job, 1, 1, 1);
        let lowest_byte = self.work.marks.notes.iter().fold(self.work.marks.blank, |lowest, note| lowest.min(note.1));
        let mut next_rank = Some(u64::from(self.job.cluster.least_weight) << 16 | u64::from(lowest_byte));
        while let Some(rank) = next_rank.take() {
            for node in nodes.clone() {
                let own = self.rank(node) | u64::from(self.work.marks.byte(node));
                if own == rank && self.fits_alone(node, usage.of(node), view, &mut last) {
                    return Some(node);
                } else if own > rank && next_rank.is_none_or(|next| own < next) {
                    next_rank = Some(own);
                }
            }
        }
        None
    }

    fn fits_alone(&mut self, node: NodeId, usage: &NodeUsage, view: View<'_>, last: &mut LastOffer) -> bool {
        self.work.candidates.clear();
        let Some(offer) = self.examine(node, usage, view, last) else { return false };
        self.shortfall.nodes_suitable += 1;
        self.enlist(node, offer);
        if !self.job.gres.is_empty() {
            self.work.marks.pending.push((node, self.work.candidates[0].rank as u8));
        }
        // Slurm goes on counting the devices of the nodes that it has turned down.
        let taken = std::mem::take(&mut self.left.taken);
        self.left = Budget { taken, ..Budget::new(self.job, 1, 1, 1) };
        let quote = self.quote(0);
        self.take(0, quote) && self.left.covers_amounts(self.job)
    }
}
