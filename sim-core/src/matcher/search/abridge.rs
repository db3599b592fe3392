//! A first pass over a shorter list. Like idle nodes share one offer, and a long stretch of them is listed only as far as
//! the job could take it. If that pass does not do, the search begins again with every node by itself.

use super::{Candidate, LastOffer, Search};
use crate::matcher::offer::View;
use crate::matcher::usage::Usage;
use crate::{NodeId, NodeSet};

impl<'a> Search<'a> {
    /// The idle nodes, if the search takes nodes from the start of runs or leaves and treats like ones alike.
    fn abridgeable(&self) -> Option<&'a NodeSet> {
        let job = self.job;
        let is_plain = self.by_weight_alone && job.demand.nodes.required.is_none() && !job.counts_devices();
        self.attempt.idle.filter(|_| is_plain && self.takes_neighbours())
    }

    /// Lists the nodes that make an offer. Tells whether the list is abridged.
    pub(super) fn list_candidates(&mut self, usage: &impl Usage, view: View<'_>) -> bool {
        let (idle, nodes, facts) = (self.abridgeable(), self.attempt.nodes, &self.job.cluster.nodes);
        let (mut last, mut from, mut abridged) = (LastOffer::default(), 0, false);
        let mut model: Option<Candidate> = None;
        while let Some(node) = nodes.first_from(from) {
            from = node.index() + 1;
            let idle = idle.filter(|idle| idle.contains(node));
            if let Some(model) = model.filter(|model| idle.is_some() && facts[model.node].is_like(facts[node])) {
                self.work.candidates.push(Candidate { node, ..model });
                abridged = true;
            } else if let Some(offer) = self.examine(node, usage.of(node), view, &mut last) {
                self.enlist(node, offer);
                model = if idle.is_some() { self.work.candidates.last().copied() } else { model };
            } else {
                continue;
            }
            if let Some((idle, model)) = idle.zip(model) {
                let followers = self.like_nodes_after(node, idle);
                self.list_followers(node, model, followers);
                (from, abridged) = (from + followers as usize, abridged || followers > 0);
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

    /// Lists one node more than the job should need, and has that one stand for the rest.
    fn list_followers(&mut self, node: NodeId, model: Candidate, followers: u32) {
        let size = self.job.size;
        let enough = |&listed: &u32| listed >= size.wanted_nodes && listed.saturating_mul(model.cpus) >= size.min_cpus;
        let listed = (1..followers).find(enough).unwrap_or(followers);
        let unlisted = |offset| if offset == listed { followers - listed } else { 0 };
        let copy = |offset| Candidate { node: NodeId(node.0 + offset), unlisted: unlisted(offset), ..model };
        self.work.candidates.extend((1..listed + 1).map(copy));
    }

    /// Whether one pass over an abridged list succeeds without coming to any node that was left out.
    pub(super) fn abridged_list_does(&mut self) -> bool {
        self.bound_nodes_by_tasks();
        self.pass().is_ok() && !self.work.candidates.iter().any(|last| last.unlisted > 0 && last.is_taken())
    }
}
