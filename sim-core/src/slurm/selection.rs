//! Trying to start a job now: which nodes it may use, what it gets, and the reason if it gets nothing.

use super::Controller;
use super::job::JobKey;
use super::queue::Entry;
use super::reservation::{Access, Barrier};
use crate::matcher::{Attempt, Placement, ShapeId, Shortfall};
use crate::reason::{Reason, TopologyProblem};
use crate::schedule::Pass;
use crate::site::Topology;
use crate::{Limit, NodeSet};

/// What a caller allows a start.
#[derive(Clone, Copy)]
pub(super) struct Conditions<'a> {
    /// The nodes that count as available; a main pass takes away those of blocked partitions.
    pub available: &'a NodeSet,
    /// The only nodes to consider at all.
    pub only: Option<&'a NodeSet>,
    pub time_limit: Option<Limit>,
    pub at_submission: bool,
}

impl<'a> Conditions<'a> {
    pub fn new(available: &'a NodeSet, time_limit: Option<Limit>) -> Self {
        Self { available, only: None, time_limit, at_submission: false }
    }
}

/// Why a job did not start, as far as the passes care. The reason has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    Limit,
    Licences,
    Busy,
    Reservation,
    /// Its nodes are out of reach, or its partition allows too few.
    Unavailable,
    Impossible,
}

/// The nodes that a trial may use, from the most generous set to the least.
pub(super) struct Field {
    pub shape: ShapeId,
    /// Those that are configured to suit.
    pub suitable: NodeSet,
    /// Those of them that are available and not reserved.
    pub reachable: NodeSet,
    /// Those of them that no other job bars.
    pub open: NodeSet,
    /// Whether some were dropped for being completing or not shared.
    pub some_are_busy: bool,
    /// Whether as many are open, or could be opened by preemption, as the job needs.
    pub enough_in_play: bool,
    pub access: Access,
    pub barrier: Option<Barrier>,
    pub heavier: Option<NodeSet>,
}

/// A failed trial: its reason, and the nodes on which limits are judged in its place.
struct Rejection {
    failure: Failure,
    reason: Reason,
    possible: Option<NodeSet>,
}

impl Controller<'_> {
    /// Starts the entry's job if it fits and its limits allow. Otherwise it writes the reason, and may preempt.
    pub(super) fn try_to_start(
        &mut self,
        entry: &Entry,
        conditions: &Conditions<'_>,
        pass: Pass,
    ) -> Result<JobKey, Failure> {
        let field = self.field(entry, conditions)?;
        let short_of_licences = self.lacks_licences(entry, self.now, conditions.time_limit);
        let placed = if short_of_licences { Err(Shortfall::default()) } else { self.place(entry, &field, &field.open) };
        let placed = placed.or_else(|shortfall| {
            self.place_over_suspendable_jobs(entry, &field).filter(|_| !short_of_licences).ok_or(shortfall)
        });
        let plan = placed.is_err().then(|| self.plan_preemption(entry, &field, short_of_licences)).flatten();
        let placed = placed.or_else(|shortfall| {
            let mut choices = plan.iter().flat_map(|plan| &plan.earlier_choices).filter(|_| !short_of_licences);
            choices.find_map(|nodes| self.place(entry, &field, &nodes.and(&field.open)).ok()).ok_or(shortfall)
        });
        let shortfall = match placed {
            Ok(placement) => {
                let amounts = self.matcher.amounts(&placement);
                self.note_trial(entry.job, amounts.cpus, None);
                self.note_size(entry.job, true);
                let nodes = || placement.nodes(self.site.nodes.len());
                let nodes = self.counts_distinct_nodes(entry).then(nodes);
                self.check_late_limits(entry, &amounts, nodes.as_ref(), conditions.time_limit)?;
                return Ok(self.launch(entry, placement, conditions.time_limit, pass, self.now));
            }
            Err(shortfall) => shortfall,
        };
        let rejection = match &plan {
            Some(plan) => {
                Rejection { failure: Failure::Busy, reason: Reason::Resources, possible: Some(plan.nodes.clone()) }
            }
            None => self.reject(entry, &field, conditions, short_of_licences, shortfall.topology),
        };
        self.note_size(entry.job, rejection.possible.is_some());
        self.check_request_against_limits(
            entry,
            field.shape,
            rejection.possible.as_ref(),
            true,
            conditions.time_limit,
        )?;
        if let Some(plan) = plan {
            self.preempt(entry.job, &plan.victims);
        }
        self.jobs[entry.job].status.set(rejection.reason);
        Err(rejection.failure)
    }

    /// The trial of a job that may not start yet: whether the nodes that are open now would do if they were empty.
    pub(super) fn test_only(&mut self, entry: &Entry, conditions: &Conditions<'_>) -> Result<(), Failure> {
        let field = self.field(entry, conditions)?;
        let is_known = !self.options.plain && self.feasibility.is_known_to_fit(field.shape, &field.open);
        let nodes = (!is_known).then(|| self.with_nodes_of(self.preemptable_by(entry), &field));
        let test = nodes.map(|nodes| self.feasibility.test(&mut self.matcher, field.shape, &nodes));
        let shortfall = test.and_then(|outcome| outcome.as_ref().err().map(|shortfall| shortfall.topology));
        let rejection = shortfall.map(|topology| self.reject(entry, &field, conditions, false, topology));
        self.note_size(entry.job, rejection.as_ref().is_none_or(|rejection| rejection.possible.is_some()));
        let Some(rejection) = rejection else { return Ok(()) };
        self.jobs[entry.job].status.set(rejection.reason);
        Err(rejection.failure)
    }

    fn note_size(&mut self, key: JobKey, found_nodes: bool) {
        if found_nodes && !std::mem::replace(&mut self.jobs[key].is_sized, true) && !self.reservations.is_empty() {
            self.note_change();
        }
    }

    fn field(&mut self, entry: &Entry, conditions: &Conditions<'_>) -> Result<Field, Failure> {
        self.check_early_limits(entry, conditions.time_limit)?;
        self.check_access(entry)?;
        let length = self.length_against_reservations(entry, conditions.time_limit);
        let (mut access, barrier) = match self.access_now(entry, length) {
            Ok(access) => (access, None),
            Err(barrier) if entry.reservation.is_none() => (Access::default(), Some(barrier)),
            Err(barrier) => return Err(self.refuse_member(entry, barrier)),
        };
        access.overlapped &= !conditions.at_submission;
        let mut suitable = self.matcher.shape(entry.shape).suitable.clone();
        let inside = access.nodes.as_ref().filter(|_| entry.reservation.is_some());
        conditions.only.into_iter().chain(inside).for_each(|nodes| suitable.intersect(nodes));
        let required_are_outside =
            self.matcher.shape(entry.shape).required.iter().any(|nodes| !nodes.is_subset(&suitable));
        if inside.is_some_and(|nodes| access.overlapped && nodes.is_empty()) {
            self.jobs[entry.job].status.set(Reason::Maintenance);
            return Err(Failure::Reservation);
        } else if suitable.is_empty() || required_are_outside {
            self.jobs[entry.job].status.set(Reason::BadConstraints);
            return Err(Failure::Impossible);
        }
        let id = self.within_node_limit(entry)?;
        let (shape, job, cluster) = (self.matcher.shape(id), &self.jobs[entry.job], &self.cluster);
        let mut reachable = suitable.and(conditions.available);
        access.nodes.iter().for_each(|nodes| reachable.intersect(nodes));
        if barrier.is_some() {
            reachable.clear();
        }
        let mut open = reachable.without(&cluster.completing);
        let preempts = self.site.preemption.by.is_some() || self.site.preemption.gang;
        if !preempts && !shape.sharing_allowed {
            open.subtract(&cluster.computing);
        }
        let busy_anyway = open != reachable;
        let before_sharing = open.clone();
        open.subtract(&cluster.held_whole);
        cluster.barred_to(job.user, shape.exclusive_user).for_each(|node| open.remove(node));
        let some_are_busy = busy_anyway || !preempts && open != before_sharing;
        let enough_in_play = if preempts { &before_sharing } else { &open }.len() >= shape.min_nodes as usize;
        let heavier = self.outside_group(entry, &suitable);
        Ok(Field { shape: id, suitable, reachable, open, some_are_busy, enough_in_play, access, barrier, heavier })
    }

    /// Under a limit on a group's nodes, like nodes that the group does not hold yet weigh one more than those that it does.
    fn outside_group(&self, entry: &Entry, suitable: &NodeSet) -> Option<NodeSet> {
        let held = self.limits.nodes_in_use(self.jobs[entry.job].ways[entry.way()].standing?)?;
        let lines: Vec<u32> = suitable.and(&held).iter().map(|node| self.site.nodes[node].line).collect();
        let others = suitable.without(&held);
        Some(NodeSet::of(
            self.site.nodes.len(),
            others.iter().filter(|&node| lines.contains(&self.site.nodes[node].line)),
        ))
    }

    /// An attempt with the job's wait for switches and the nodes' power states.
    pub(super) fn attempt<'a>(
        cluster: &'a super::Cluster,
        shape: ShapeId,
        nodes: &'a NodeSet,
        waived: bool,
    ) -> Attempt<'a> {
        let unless_empty = |nodes: &'a NodeSet| (!nodes.is_empty()).then_some(nodes);
        Attempt {
            powering_up: unless_empty(&cluster.powering_up),
            powered_down: unless_empty(&cluster.powered_down),
            switches_waived: waived,
            ..Attempt::new(shape, nodes)
        }
    }

    /// Whether the job has waited long enough for `--switches`. The wait starts with its first trial.
    pub(super) fn switches_are_waived(&mut self, key: JobKey) -> bool {
        let job = &mut self.jobs[key];
        let Some((_, patience)) = job.request.options.resources.switches else { return false };
        let longest = self.site.scheduler.max_switch_wait;
        let since = *job.switch_wait_since.get_or_insert(self.now);
        self.has_come(since + patience.unwrap_or(longest).min(longest))
    }

    fn place(&mut self, entry: &Entry, field: &Field, nodes: &NodeSet) -> Result<Placement, Shortfall> {
        let waived = self.switches_are_waived(entry.job);
        self.imagine_as_they_are(&field.access);
        let nodes = self.worth_a_look(field.shape, nodes, None);
        // A topology must be asked why it fails, and a failed trial may leave notes for those of preemption.
        let must_run = self.site.topology != Topology::Flat || self.matcher.shape(field.shape).remembers_trials;
        if !must_run && !self.might_hold(field.shape, &nodes, None) {
            return Err(Shortfall::default());
        }
        let idle = (!self.options.plain).then(|| self.vision.idle_among(&self.cluster, &nodes));
        let attempt = Attempt {
            idle: idle.as_ref(),
            heavier: field.heavier.as_ref(),
            outside_reservation: field.access.outside.as_ref(),
            ..Self::attempt(&self.cluster, field.shape, &nodes, waived)
        };
        self.matcher.place(&attempt, &self.vision.over(&self.cluster))
    }

    /// Tells busy nodes from unavailable ones, and both from a request that no nodes could hold.
    fn reject(
        &mut self,
        entry: &Entry,
        field: &Field,
        conditions: &Conditions<'_>,
        short_of_licences: bool,
        topology: Option<TopologyProblem>,
    ) -> Rejection {
        let shape = self.matcher.shape(field.shape);
        let required = shape.required.clone();
        if required.as_ref().is_some_and(|required| !required.is_subset(&field.reachable)) {
            return self.unavailable(entry, field, conditions, None);
        }
        let mut feasible = |nodes| self.feasibility.test(&mut self.matcher, field.shape, nodes).as_ref().ok().cloned();
        let within_reach = field.enough_in_play.then(|| feasible(&field.reachable)).flatten();
        let reachable = within_reach.is_some();
        let possible = within_reach.or_else(|| feasible(&field.suitable));
        let topology = topology.filter(|_| self.behaviours.topology_reasons);
        let (failure, reason) = match possible {
            None if field.access.overlapped => (Failure::Reservation, Reason::Reservation),
            _ if short_of_licences => (Failure::Licences, Reason::Licences),
            None => (Failure::Impossible, Reason::Resources),
            Some(_) if !reachable && !field.some_are_busy => {
                return self.unavailable(entry, field, conditions, possible);
            }
            Some(_) if required.is_some_and(|required| !required.is_subset(&field.open)) => {
                (Failure::Busy, Reason::Resources)
            }
            Some(_) => (Failure::Busy, topology.map_or(Reason::Resources, Reason::Topology)),
        };
        Rejection { failure, reason, possible }
    }

    fn unavailable(
        &mut self,
        entry: &Entry,
        field: &Field,
        conditions: &Conditions<'_>,
        possible: Option<NodeSet>,
    ) -> Rejection {
        if matches!(field.barrier, Some(Barrier::Maintenance(_))) {
            return Rejection { failure: Failure::Reservation, reason: Reason::Maintenance, possible };
        }
        let mut down =
            self.site.partitions[entry.partition].nodes.and(&self.cluster.down).without(conditions.available);
        self.matcher.shape(field.shape).required.iter().for_each(|required| down.intersect(required));
        let reason =
            if down.is_empty() { Reason::NodesReserved } else { Reason::NodesDown(self.journal.node_list(down)) };
        Rejection { failure: Failure::Unavailable, reason, possible }
    }
}
