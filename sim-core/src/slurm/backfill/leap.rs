//! Going straight to the one entry that might start, past entries whose plans cannot take any of its nodes before it would end.

use std::collections::VecDeque;

use super::Cycle;
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::queue::Entry;
use crate::slurm::room::{Gone, Prey};
use crate::{NodeSet, Seconds, SimTime};

/// A claim splits the table at both of its ends.
const SLICES_PER_CLAIM: usize = 2;

impl Controller<'_> {
    /// The first entry from `from` up to `target` that could bear on whether the target starts, and where.
    pub(super) fn first_in_the_way(
        &mut self,
        cycle: &Cycle,
        entries: &VecDeque<Entry>,
        from: usize,
        target: usize,
    ) -> Option<usize> {
        let Some(length) = self.fixed_length(&entries[target]) else { return Some(from) };
        let (resolution, shape) = (cycle.settings.resolution, entries[target].shape);
        let horizon = self.floor_on_epoch(self.now + length, resolution) + resolution - 1;
        let free = self.free_now(shape, self.gone_now(cycle, Prey::none()))?;
        let wanted = cycle.table.unclaimed(&free, self.now, self.now + length);
        (from..target).find(|&position| self.might_claim_by(cycle, &entries[position], &wanted, horizon))
    }

    /// Whether the cycle is sure to come to an entry that lies so many further on.
    pub(super) fn is_sure_to_reach(cycle: &Cycle, distance: usize) -> bool {
        !cycle.has_caps
            && cycle.table.size + SLICES_PER_CLAIM * distance < cycle.most_slices
            && cycle.tests as usize + distance < cycle.most_tests as usize
    }

    /// How long a single job is planned for, if that is its limit whatever the plans are and its start frees nothing.
    fn fixed_length(&self, entry: &Entry) -> Option<Seconds> {
        let job = &self.jobs[entry.job];
        let is_fixed = job.array().is_none() && job.ways.len() == 1 && job.time_min().is_none();
        (is_fixed && !self.never_claims(entry) && !entry.preempts).then(|| self.shortest_length(entry))
    }

    /// Whether the entry could get a plan on one of these nodes that begins by `horizon`, or more plans than one.
    fn might_claim_by(&mut self, cycle: &Cycle, entry: &Entry, wanted: &NodeSet, horizon: SimTime) -> bool {
        if !self.is_in_cycle(entry) {
            return false;
        } else if self.jobs[entry.job].array().is_some() {
            return true;
        }
        let (end, nodes) = (self.now + self.shortest_length(entry), &self.matcher.shape(entry.shape).suitable);
        let nodes = if end >= horizon { cycle.table.unclaimed(nodes, horizon, end) } else { nodes.clone() };
        let prey = self.prey_at_most(entry);
        let gone = Some(Gone { through: Running::last_by(horizon), prey: Prey::or_none(&prey) });
        let nodes = self.worth_a_look(entry.shape, &nodes, gone);
        nodes.overlaps(wanted) && self.might_hold(entry.shape, &nodes, gone)
    }
}
