//! Long stretches of like idle nodes are listed only as far as a job could take them, and the rest is counted.

use super::{LastOffer, Search};
use crate::matcher::offer::View;
use crate::matcher::usage::Usage;
use crate::{NodeId, NodeSet};

impl<'a> Search<'a> {
    /// The idle nodes, if the search takes nodes from the start of runs and treats like ones alike.
    fn abridgeable(&self) -> Option<&'a NodeSet> {
        let job = self.job;
        let counts_devices = job.gres.iter().any(|need| need.request.per_job > 0);
        let is_plain = self.by_weight_alone && job.demand.nodes.required.is_none() && !counts_devices;
        self.attempt.idle.filter(|_| is_plain && self.takes_runs())
    }

    /// Lists the nodes that make an offer. Tells whether some were only counted.
    pub(super) fn list_candidates(&mut self, usage: &impl Usage, view: View<'_>) -> bool {
        let (idle, nodes, size) = (self.abridgeable(), self.attempt.nodes, self.job.size);
        let (mut last, mut from, mut in_stretch, mut abridged) = (LastOffer::default(), 0, 0, false);
        while let Some(node) = nodes.first_from(from) {
            let follows = node.index() == from && self.job.cluster.like_previous.contains(node);
            from = node.index() + 1;
            let Some(offer) = self.examine(node, usage.of(node), view, &mut last) else {
                in_stretch = 0;
                continue;
            };
            self.enlist(node, offer);
            let Some(idle) = idle.filter(|idle| idle.contains(node)) else {
                in_stretch = 0;
                continue;
            };
            let before: u32 = if follows { in_stretch } else { 0 };
            in_stretch = before + 1;
            if before >= size.wanted_nodes && before.saturating_mul(offer.cpus) >= size.min_cpus {
                let unlisted = self.like_nodes_after(node, idle);
                self.work.candidates.last_mut().into_iter().for_each(|candidate| candidate.unlisted = unlisted);
                (from, abridged) = (from + unlisted as usize, abridged || unlisted > 0);
            }
        }
        abridged
    }

    fn like_nodes_after(&self, node: NodeId, idle: &NodeSet) -> u32 {
        const BITS: usize = u64::BITS as usize;
        let sets = [self.attempt.nodes.words(), idle.words(), self.job.cluster.like_previous.words()];
        let mut end = node.index() + 1;
        while end / BITS < sets[0].len() {
            let word = sets.iter().fold(u64::MAX, |word, set| word & set[end / BITS]);
            let ones = (word >> (end % BITS)).trailing_ones() as usize;
            end += ones;
            if ones == 0 || !end.is_multiple_of(BITS) {
                break;
            }
        }
        (end - node.index() - 1) as u32
    }

    /// Whether one pass over an abridged list succeeds without coming to any node that was left out.
    pub(super) fn abridged_list_does(&mut self) -> bool {
        self.bound_nodes_by_tasks();
        self.pass().is_ok() && !self.work.candidates.iter().any(|last| last.unlisted > 0 && last.is_taken())
    }
}
