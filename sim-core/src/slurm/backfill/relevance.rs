//! How far a cycle must plan. Plans are thrown away after each cycle, so they count only through what they start, what
//! they write on jobs, and whether they wake the next cycle. Past the last entry that could do any of that, it may stop.

use std::collections::VecDeque;

use super::Cycle;
use crate::matcher::ShapeId;
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::queue::Entry;
use crate::slurm::room::{Gone, Prey};
use crate::{Limit, MINUTE, NodeSet, Seconds};

/// Entries that are looked through for each test that the cycle has left; beyond that, planning on is cheaper.
const ENTRIES_PER_TEST: usize = 8;
/// With fewer entries for each shape, the census is no quicker than the queue.
const ENTRIES_PER_SHAPE: usize = 4;

/// What a cycle knows of the entries ahead of it.
#[derive(Default)]
pub(super) struct Lookahead {
    /// No entry before this position matters.
    position: usize,
    /// Whether the entry there matters whatever is claimed before it.
    certain: bool,
    /// No entry before this position is in the way of that one.
    in_the_way: usize,
    /// No shape before this position of the census matters; `None` where the census does not help.
    shape: Option<usize>,
    /// The count of starts and ends for which this holds.
    changes: Option<u64>,
    /// The nodes that a plan would mark.
    markable: NodeSet,
}

impl Controller<'_> {
    /// The next entry from `position` on that must have its turn, unless nothing could come of the rest.
    pub(super) fn next_worth_a_turn(
        &mut self,
        cycle: &mut Cycle,
        entries: &VecDeque<Entry>,
        position: usize,
    ) -> Option<usize> {
        if self.options.plain || self.planner.keeps_plans || cycle.settings.tests_per_second.is_some() || !cycle.claimed
        {
            return Some(position);
        }
        if cycle.lookahead.changes != Some(self.cluster.changes) {
            cycle.lookahead = self.look_ahead(entries.len() - position);
        }
        if cycle.lookahead.position >= position && cycle.lookahead.certain {
            return Some(position);
        } else if !self.any_shape_matters(cycle) {
            return None;
        } else if entries.len() - position > (cycle.most_tests - cycle.tests) as usize * ENTRIES_PER_TEST {
            return Some(position);
        }
        let (target, certain) = self.first_that_matters(cycle, entries, cycle.lookahead.position.max(position))?;
        if std::mem::replace(&mut cycle.lookahead.position, target) != target {
            cycle.lookahead.in_the_way = 0;
        }
        cycle.lookahead.certain = certain;
        let from = cycle.lookahead.in_the_way.max(position);
        if certain || from >= target || !cycle.left_marks || !Self::is_sure_to_reach(cycle, target - position) {
            return Some(position);
        }
        let in_the_way = self.first_in_the_way(cycle, entries, from, target);
        cycle.lookahead.in_the_way = in_the_way.unwrap_or(target);
        // The target's start may bring an odd entry to its limit.
        let is_odd_later = || entries.range(target + 1..).any(|entry| entry.is_odd);
        if in_the_way.is_some() || is_odd_later() || self.first_that_matters(cycle, entries, target + 1).is_some() {
            return Some(position);
        }
        // The plans that are left out may come into its way as it ends later.
        self.expires_at(self.now + 1);
        Some(target)
    }

    /// The first entry from a position on that matters, and whether it does so whatever is claimed before it.
    fn first_that_matters(&mut self, cycle: &Cycle, entries: &VecDeque<Entry>, from: usize) -> Option<(usize, bool)> {
        entries.range(from..).zip(from..).find_map(|(entry, position)| {
            let writes = if entry.is_odd && self.is_in_cycle(entry) { self.may_write_on_job(entry)? } else { false };
            let matters = writes || self.may_mark(cycle, entry.shape) || self.might_start(cycle, entry);
            (matters && self.is_in_cycle(entry)).then_some((position, writes))
        })
    }

    fn look_ahead(&mut self, entries_left: usize) -> Lookahead {
        let census = &mut self.queue.census;
        let census_helps = census.odd == 0 && census.tidy() * ENTRIES_PER_SHAPE <= entries_left;
        Lookahead {
            shape: census_helps.then_some(0),
            changes: Some(self.cluster.changes),
            markable: self.cluster.available.without(&self.cluster.full),
            ..Lookahead::default()
        }
    }

    /// False if the census shows that no entry matters.
    fn any_shape_matters(&mut self, cycle: &mut Cycle) -> bool {
        while let Some(position) = cycle.lookahead.shape {
            let Some((shape, shortest)) = self.queue.census.get(position) else { return false };
            let fits = |this: &mut Self| {
                let gone = this.gone_now(cycle, Prey::none());
                this.free_now(shape, gone).is_some_and(|nodes| this.are_enough(cycle, shape, &nodes, shortest, gone))
            };
            if self.may_mark(cycle, shape) || fits(self) {
                break;
            }
            cycle.lookahead.shape = Some(position + 1);
        }
        true
    }

    #[inline]
    fn may_mark(&self, cycle: &Cycle, shape: ShapeId) -> bool {
        !cycle.left_marks && cycle.lookahead.markable.overlaps(&self.matcher.shape(shape).suitable)
    }

    /// Whether the nodes that are unclaimed so far could hold the entry now. Later claims only take more away.
    #[inline]
    fn might_start(&mut self, cycle: &Cycle, entry: &Entry) -> bool {
        let prey = (entry.preempts && self.is_in_cycle(entry)).then(|| self.prey_at_most(entry)).flatten();
        let gone = self.gone_now(cycle, Prey::or_none(&prey));
        let nodes = self.free_now(entry.shape, gone).filter(|_| self.is_in_cycle(entry));
        let Some(mut nodes) = nodes else { return false };
        let shortest = self.shortest_length(entry);
        if !self.reservations.is_empty() {
            let Ok(access) = self.access_now(entry, shortest) else { return false };
            access.nodes.iter().for_each(|left| nodes.intersect(left));
        }
        self.are_enough(cycle, entry.shape, &nodes, shortest, gone)
    }

    /// The jobs that are overdue, and the prey.
    #[inline]
    pub(super) fn gone_now<'a>(&self, cycle: &Cycle, prey: &'a Prey) -> Option<Gone<'a>> {
        (!prey.is_empty() || cycle.any_overdue).then_some(Gone { through: Running::last_by(self.now), prey })
    }

    /// The nodes that might make the shape an offer at once, unless they are too few.
    #[inline]
    pub(super) fn free_now(&mut self, id: ShapeId, gone: Option<Gone<'_>>) -> Option<NodeSet> {
        let (shape, readiness) = (self.matcher.shape(id), self.outlook.of(id, &self.matcher, &self.cluster));
        let nodes = readiness.worth_a_look(&shape.suitable, gone, &self.cluster);
        nodes.has_at_least(shape.node_range.0 as usize).then_some(nodes)
    }

    fn are_enough(&self, cycle: &Cycle, id: ShapeId, nodes: &NodeSet, length: Seconds, gone: Option<Gone<'_>>) -> bool {
        self.might_hold(id, &cycle.table.unclaimed(nodes, self.now, self.now + length), gone)
    }

    /// The entry is planned for no less than this.
    pub(in crate::slurm) fn shortest_length(&self, entry: &Entry) -> Seconds {
        let job = &self.jobs[entry.job];
        let limits =
            job.time_min().into_iter().chain(job.time_limit).chain([self.site.partitions[entry.partition].max_time]);
        if self.never_claims(entry) { MINUTE } else { limits.min().unwrap_or(Limit::UNLIMITED).or_a_year() }
    }
}
