//! One try at fitting a request, from its features down to its shares.

use std::rc::Rc;

use super::allot::{Allotment, Lot};
use super::demand::Demand;
use super::job::{Job, Mode};
use super::offer::View;
use super::placement::Placement;
use super::search::{Search, Sequel, Workspace};
use super::shortfall::{Shortfall, Stage};
use super::usage::{NodeUsage, Stance, Usage};
use super::{Matcher, ShapeId, linear, sharing};
use crate::{NodeId, NodeSet};

/// One try at fitting a request.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// The request.
    pub shape: ShapeId,
    /// The nodes that may be used.
    pub nodes: &'a NodeSet,
    /// Nodes that are known to have nothing on them. It only makes the search quicker.
    pub idle: Option<&'a NodeSet>,
    /// Nodes that rank just behind others of their weight, because a job is still leaving them.
    pub completing: Option<&'a NodeSet>,
    /// Nodes that count as one heavier, because they would add to a limit on a group's nodes.
    pub heavier: Option<&'a NodeSet>,
    /// Nodes that rank behind other running ones, because they lie outside the job's flexible reservation.
    pub outside_reservation: Option<&'a NodeSet>,
    /// Nodes that rank behind all running ones, because they are booting.
    pub powering_up: Option<&'a NodeSet>,
    /// Nodes that rank last, because they are off.
    pub powered_down: Option<&'a NodeSet>,
    /// `bf_busy_nodes`: within each weight, these nodes come first.
    pub prefer_busy: Option<&'a NodeSet>,
    /// Whether the job has waited long enough to give up on `--switches`.
    pub switches_waived: bool,
    /// Whether it must do without sharing cores, even if it may.
    pub no_sharing: bool,
    /// How it follows on the last attempt. It matters only where a shape `remembers_trials`.
    pub sequel: Sequel,
}

impl<'a> Attempt<'a> {
    /// An attempt with no special conditions.
    pub fn new(shape: ShapeId, nodes: &'a NodeSet) -> Self {
        Self {
            shape,
            nodes,
            idle: None,
            completing: None,
            heavier: None,
            outside_reservation: None,
            powering_up: None,
            powered_down: None,
            prefer_busy: None,
            switches_waived: false,
            no_sharing: false,
            sequel: Sequel::Fresh,
        }
    }
}

/// What an estimate finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    /// The nodes.
    pub nodes: NodeSet,
    /// The CPUs that the job would be charged.
    pub cpus: u32,
}

/// The cluster with nothing on it.
pub(super) struct Empty {
    pub by_class: Vec<NodeUsage>,
    pub class_of: Vec<u32>,
}

impl Usage for Empty {
    fn of(&self, node: NodeId) -> &NodeUsage {
        &self.by_class[self.class_of[node] as usize]
    }
}

impl Matcher {
    /// The nodes that would hold the request if these were empty: Slurm's test-only mode.
    pub fn could_ever_fit(&mut self, shape: ShapeId, nodes: &NodeSet) -> Result<NodeSet, Shortfall> {
        let empty = Rc::clone(&self.empty);
        self.by_alternative(&Attempt::new(shape, nodes), &*empty, Mode::Test)?;
        Ok(self.chosen_nodes())
    }

    /// Picks nodes without giving them out: Slurm's will-run mode. It ignores [`Shape::alternatives`](super::Shape).
    pub fn choose_nodes(&mut self, attempt: &Attempt<'_>, usage: &impl Usage) -> Result<Trial, Shortfall> {
        self.with_quotas(attempt, usage, Mode::Estimate)?;
        Ok(Trial { nodes: self.chosen_nodes(), cpus: self.lots.iter().map(|lot| lot.charged).sum() })
    }

    /// Picks nodes and what the job gets on each: Slurm's run-now mode. It tries each alternative in turn.
    pub fn place(&mut self, attempt: &Attempt<'_>, usage: &impl Usage) -> Result<Placement, Shortfall> {
        self.by_alternative(attempt, usage, Mode::Start)
    }

    fn chosen_nodes(&self) -> NodeSet {
        let taken = self.work.candidates.iter().filter(|candidate| candidate.is_taken());
        NodeSet::of(self.cluster.nodes.len(), taken.map(|candidate| candidate.node))
    }

    fn by_alternative(
        &mut self,
        attempt: &Attempt<'_>,
        usage: &impl Usage,
        mode: Mode,
    ) -> Result<Placement, Shortfall> {
        let count = self.shapes[attempt.shape].alternatives.len();
        if count == 0 {
            return self.with_quotas(attempt, usage, mode);
        }
        let mut outcome = Err(Shortfall::default());
        for position in 0..count {
            let nodes = self.shapes[attempt.shape].alternatives[position].and(attempt.nodes);
            outcome = outcome.or_else(|_| self.with_quotas(&Attempt { nodes: &nodes, ..*attempt }, usage, mode));
        }
        outcome
    }

    /// Each `feature*count` first picks its own nodes, which the whole job then requires.
    fn with_quotas(&mut self, attempt: &Attempt<'_>, usage: &impl Usage, mode: Mode) -> Result<Placement, Shortfall> {
        if self.shapes[attempt.shape].demand.nodes.quotas.is_empty() {
            return self.fit(attempt, usage, mode);
        }
        let demand = Rc::clone(&self.shapes[attempt.shape].demand);
        let disjoint = demand.nodes.quotas_are_disjoint;
        let mut picked = self.cluster.no_nodes();
        let required = demand.nodes.required.clone().unwrap_or_else(|| picked.clone());
        for (position, (having, count)) in demand.nodes.quotas.iter().enumerate() {
            let mut nodes = having.and(attempt.nodes);
            if disjoint && position > 0 {
                nodes.subtract(&picked);
                nodes.subtract(&required);
            }
            let carried = (!disjoint && !picked.is_empty()).then(|| picked.clone());
            let shape = self.intern(demand.for_quota(*count, carried));
            self.fit(&Attempt { shape, nodes: &nodes, ..*attempt }, usage, mode)?;
            picked.unite(&self.chosen_nodes());
        }
        picked.unite(&required);
        let shape = self.intern(demand.requiring(picked));
        self.fit(&Attempt { shape, ..*attempt }, usage, mode)
    }

    /// Leaves the chosen nodes in the workspace. Only a start gives shares.
    fn fit(&mut self, attempt: &Attempt<'_>, usage: &impl Usage, mode: Mode) -> Result<Placement, Shortfall> {
        let shape = &self.shapes[attempt.shape];
        let job = shape.job(&self.cluster, mode, attempt.no_sharing);
        if job.size.max_nodes < job.size.min_nodes {
            return Err(Shortfall {
                stage: Stage::Combination,
                nodes_needed: job.size.min_nodes,
                ..Shortfall::default()
            });
        }
        let narrowed = (!attempt.nodes.is_subset(&shape.suitable)).then(|| attempt.nodes.and(&shape.suitable));
        let attempt = &Attempt { nodes: narrowed.as_ref().unwrap_or(attempt.nodes), ..*attempt };
        let (work, lots) = (&mut self.work, &mut self.lots);
        work.marks.begin(if shape.remembers_trials { attempt.sequel } else { Sequel::Fresh }, mode);
        if self.cluster.selection.linear {
            linear::choose(&job, attempt, usage, work)?;
            return share_out(&job, usage, View::Everything, work, lots);
        }
        let mut search = |view: View<'_>| Search::new(&job, attempt, work).run(usage, view);
        let overlaps = self.cluster.gang || job.terms.stance == Stance::SharesCores;
        if mode == Mode::Test || overlaps {
            search(View::Everything)?;
        }
        match if mode == Mode::Test { Ok(()) } else { search(View::Idle) } {
            Ok(()) => share_out(&job, usage, View::Idle, work, lots),
            Err(shortfall) if !overlaps => Err(shortfall),
            Err(_) => {
                let avoided = sharing::overlap(&job, attempt.nodes, usage, search)?;
                share_out(&job, usage, View::Avoiding(&|tenant| avoided.includes(&job, tenant)), work, lots)
            }
        }
    }
}

fn share_out(
    job: &Job<'_>,
    usage: &impl Usage,
    view: View<'_>,
    work: &mut Workspace,
    lots: &mut Vec<Lot>,
) -> Result<Placement, Shortfall> {
    let mut placement = Placement { shares: Default::default() };
    if job.terms.mode != Mode::Test {
        let nodes_suitable = work.candidates.len() as u32;
        let failed =
            |stage| Shortfall { stage, nodes_needed: job.size.min_nodes, nodes_suitable, ..Shortfall::default() };
        let mut allotment = Allotment::new(job, usage, view, work, lots);
        allotment.deal(job.terms.mode == Mode::Start).map_err(failed)?;
        if job.terms.mode == Mode::Start {
            placement.shares = allotment.shares().map_err(failed)?;
        }
    }
    Ok(placement)
}

impl Demand {
    /// The part of the job that one `feature*count` stands for.
    fn for_quota(&self, count: u32, required: Option<NodeSet>) -> Self {
        let mut part = self.clone();
        let size = &mut part.size;
        (size.own_min_nodes, size.min_nodes, size.wanted_nodes, size.min_cpus) = (count, count, count, count);
        size.tasks = size.tasks_per_node.map(|tasks| tasks.saturating_mul(count)).or(size.tasks);
        (part.nodes.required, part.nodes.quotas) = (required, Vec::new());
        part
    }

    /// The job with at least these nodes.
    pub(super) fn requiring(&self, nodes: NodeSet) -> Self {
        let (mut job, count) = (self.clone(), nodes.len() as u32);
        let size = &mut job.size;
        size.min_nodes = size.min_nodes.max(count);
        (size.own_min_nodes, size.wanted_nodes, size.min_cpus) =
            (size.min_nodes, size.min_nodes, size.min_cpus.max(count));
        (job.nodes.required, job.nodes.quotas) = (Some(nodes), Vec::new());
        job
    }
}
