//! Puts single requests to admission and the matcher, on a cluster with nothing on it.

use std::rc::Rc;

use crate::admission::{Admission, Admitted, Breach, Cause, Choice, Refusal};
use crate::matcher::{
    Amounts, Attempt, Demand, Diagnosis, Matcher, Mode, NodeUsage, Placement, ShapeId, Shortfall, Vacancy,
};
use crate::run::RunError;
use crate::site::{InitialState, PartitionState};
use crate::{JobId, NodeId, NodeSet, PartitionId, Site, Workload};

/// Answers for one request after another, without a queue: it knows no limits, reservations or dependencies.
pub struct Prober {
    site: Site,
    matcher: Matcher,
    admission: Admission,
    in_service: NodeSet,
    idle: Vec<NodeUsage>,
}

/// What becomes of a request.
#[derive(Clone, Debug)]
pub enum Probed {
    /// It starts.
    Runs(Grant),
    /// It is refused; with the figures if that is because it does not fit.
    Refused(Refusal, Option<Misfit>),
    /// It is accepted, but breaks this rule of its partition; without one, the partition is down.
    Barred(PartitionId, Option<Breach>),
    /// It is accepted, but no start succeeds.
    Stuck(Misfit),
}

/// What a request gets.
#[derive(Clone, Debug)]
pub struct Grant {
    /// The request with every default applied.
    pub demand: Rc<Demand>,
    /// Its part of each node.
    pub placement: Placement,
    /// The same in sum.
    pub amounts: Amounts,
    /// Whether it takes whole nodes.
    pub whole_nodes: bool,
    /// Whether other jobs may run on its cores.
    pub shares_cores: bool,
    /// Those of its nodes that only `--prefer` let it have.
    pub against_constraint: Vec<NodeId>,
    shape: ShapeId,
}

/// Why a request does not fit on empty nodes.
#[derive(Clone, Debug)]
pub struct Misfit {
    /// The request with every default applied.
    pub demand: Rc<Demand>,
    /// Whether the test at submission or the start fails.
    pub mode: Mode,
    /// The step that fails.
    pub shortfall: Shortfall,
    /// The fewest CPUs in all, with those that its GPUs need.
    pub cpus: u32,
    /// The fewest GPUs in all.
    pub gpus: u32,
    /// The partition's nodes by their verdict.
    pub groups: Vec<NodeGroup>,
}

/// Like nodes with one verdict.
#[derive(Clone, Debug)]
pub struct NodeGroup {
    /// The nodes, ascending.
    pub nodes: Vec<NodeId>,
    /// Whether `--nodelist` names them.
    pub required: bool,
    /// Whether they are out of service, where that counts.
    pub down: bool,
    /// The verdict.
    pub diagnosis: Diagnosis,
}

/// How like jobs fill the nodes of one.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// How many run there at once.
    pub jobs: u32,
    /// The first of the nodes.
    pub node: NodeId,
    /// What stays free on it.
    pub left: Vacancy,
    /// What it says to one more.
    pub next: Diagnosis,
}

impl Prober {
    /// `workload` only tells whether its jobs have been through the submit filter.
    pub fn new(site: Site, workload: &Workload) -> Result<Self, RunError> {
        let matcher = Matcher::new(&site);
        let up =
            site.each_node().filter(|(_, node)| matches!(node.state, InitialState::Up | InitialState::PoweredDown));
        Ok(Self {
            admission: Admission::new(&site, workload)?,
            in_service: NodeSet::of(site.nodes.len(), up.map(|(id, _)| id)),
            idle: matcher.idle_cluster(),
            matcher,
            site,
        })
    }

    /// The cluster.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The defaults and partitions may be changed between requests; the nodes may not.
    pub fn site_mut(&mut self) -> &mut Site {
        &mut self.site
    }

    /// Gives the cluster back.
    pub fn into_site(self) -> Site {
        self.site
    }

    /// A number that nodes with the same hardware share.
    pub fn hardware_of(&self, node: NodeId) -> u32 {
        self.matcher.hardware_of(node)
    }

    /// What becomes of the workload's first job.
    pub fn probe(&mut self, workload: &Workload) -> Result<Probed, RunError> {
        let admitted = match self.admit(workload)? {
            Ok(Admitted { late_refusal: Some(refusal), .. }) | Err(refusal) => {
                let misfit = match refusal.cause {
                    Cause::NeverFits(shape) => Some(self.misfit(shape, Mode::Test, None)),
                    _ => None,
                };
                return Ok(Probed::Refused(refusal, misfit));
            }
            Ok(admitted) => admitted,
        };
        Ok(match self.start(&admitted) {
            Ok(grant) => Probed::Runs(grant),
            Err((choice, None)) => Probed::Barred(choice.partition, self.breach(&admitted, &choice)),
            Err((choice, Some(shortfall))) => Probed::Stuck(self.misfit(choice.shape, Mode::Start, Some(*shortfall))),
        })
    }

    /// What the workload's first job gets, if anything. This is quicker than asking why not.
    pub fn grant(&mut self, workload: &Workload) -> Result<Option<Grant>, RunError> {
        let admitted = self.admit(workload)?.ok().filter(|admitted| admitted.late_refusal.is_none());
        Ok(admitted.and_then(|admitted| self.start(&admitted).ok()))
    }

    /// What the workload's first job gets in the partition and on the nodes of another grant, if anything.
    pub fn grant_on(&mut self, workload: &Workload, other: &Grant) -> Result<Option<Grant>, RunError> {
        let Ok(admitted) = self.admit(workload)? else { return Ok(None) };
        let nodes = self.nodes_of(other);
        let choice = admitted.request.choices.iter().find(|choice| choice.partition == other.demand.partition);
        Ok(choice.and_then(|choice| {
            let placement = self.matcher.place(&Attempt::new(choice.shape, &nodes), &self.idle).ok()?;
            Some(self.granted(choice, placement))
        }))
    }

    fn nodes_of(&self, grant: &Grant) -> NodeSet {
        grant.placement.nodes(self.idle.len())
    }

    /// Describes a placement that a run gave the workload's first job.
    pub fn describe(
        &mut self,
        workload: &Workload,
        partition: PartitionId,
        placement: Placement,
    ) -> Result<Option<Grant>, RunError> {
        let Ok(admitted) = self.admit(workload)? else { return Ok(None) };
        let choice = admitted.request.choices.iter().find(|choice| choice.partition == partition);
        Ok(choice.map(|choice| self.granted(choice, placement)))
    }

    /// Starts like jobs on the nodes of this one until no more fit on cores of their own.
    pub fn pack(&mut self, grant: &Grant) -> Packing {
        let nodes = self.nodes_of(grant);
        let node = grant.placement.shares[0].node;
        let empty: Vec<NodeUsage> = nodes.iter().map(|node| self.idle[node].clone()).collect();
        let (mut jobs, mut next) = (0, Some(grant.placement.clone()));
        let has_own_cores = |placement: &Placement, usage: &[NodeUsage]| {
            placement.shares.iter().all(|share| share.core_count() <= usage[share.node].free_cores())
        };
        while let Some(placement) = next.filter(|placement| jobs == 0 || has_own_cores(placement, &self.idle)) {
            placement.shares.iter().for_each(|share| self.idle[share.node].add(share));
            jobs += 1;
            next =
                self.matcher.place(&Attempt::new(grant.shape, &nodes), &self.idle).ok().filter(|_| !grant.whole_nodes);
        }
        let (left, next) = (
            self.matcher.vacancy(node, &self.idle[node]),
            self.matcher.diagnose(grant.shape, node, &self.idle[node], Mode::Start),
        );
        nodes.iter().zip(empty).for_each(|(node, usage)| self.idle[node] = usage);
        Packing { jobs, node, left, next }
    }

    fn admit(&mut self, workload: &Workload) -> Result<Result<Admitted, Refusal>, RunError> {
        self.admission.forget();
        self.admission.admit(&self.site, workload, JobId(0), &mut self.matcher)
    }

    fn breach(&self, admitted: &Admitted, choice: &Choice) -> Option<Breach> {
        choice.breach(&self.site, admitted.time_limit, admitted.qos.first().copied())
    }

    /// The first placement in any partition; or else the partition in which the job gets furthest.
    fn start(&mut self, admitted: &Admitted) -> Result<Grant, (Choice, Option<Box<Shortfall>>)> {
        let mut furthest = (admitted.request.choices[0], None);
        for choice in &admitted.request.choices {
            let state = self.site.partitions[choice.partition].state;
            if self.breach(admitted, choice).is_some()
                || matches!(state, PartitionState::Down | PartitionState::Inactive)
            {
                continue;
            }
            for shape in choice.preferred.into_iter().chain([choice.shape]) {
                match self.matcher.place(&Attempt::new(shape, &self.in_service), &self.idle) {
                    Ok(placement) => return Ok(self.granted(choice, placement)),
                    Err(shortfall) => furthest = (*choice, Some(Box::new(shortfall))),
                }
            }
        }
        Err(furthest)
    }

    fn granted(&self, choice: &Choice, placement: Placement) -> Grant {
        let permitted = &self.matcher.shape(choice.shape).permitted;
        let outside: Vec<NodeId> =
            placement.shares.iter().map(|share| share.node).filter(|&node| !permitted.contains(node)).collect();
        let id = choice.preferred.filter(|_| !outside.is_empty()).unwrap_or(choice.shape);
        let shape = self.matcher.shape(id);
        let (demand, whole_nodes) = (Rc::clone(&shape.demand), shape.whole_node);
        Grant {
            demand,
            whole_nodes,
            shares_cores: shape.shares_cores && shape.demand.rules.rows() > 1,
            amounts: self.matcher.amounts(&placement),
            placement,
            against_constraint: outside,
            shape: id,
        }
    }

    fn misfit(&mut self, id: ShapeId, mode: Mode, shortfall: Option<Shortfall>) -> Misfit {
        let suitable = self.matcher.shape(id).suitable.clone();
        let shortfall = shortfall.or_else(|| self.matcher.could_ever_fit(id, &suitable).err()).unwrap_or_default();
        let shape = self.matcher.shape(id);
        let mut nodes = self.site.partitions[shape.partition].nodes.clone();
        shape.required.iter().for_each(|required| nodes.unite(required));
        let (mut groups, mut positions) = (Vec::<NodeGroup>::new(), rustc_hash::FxHashMap::default());
        for node in nodes.iter() {
            let required = shape.required.as_ref().is_some_and(|required| required.contains(node));
            let down = mode == Mode::Start && !self.in_service.contains(node);
            let hardware = shape.permitted.contains(node).then(|| self.matcher.hardware_of(node));
            let position = *positions.entry((hardware, required, down)).or_insert_with(|| {
                let diagnosis = self.matcher.diagnose(id, node, &self.idle[node], mode);
                groups.push(NodeGroup { nodes: Vec::new(), required, down, diagnosis });
                groups.len() - 1
            });
            groups[position].nodes.push(node);
        }
        let cpus = shape.min_cpus.max(shape.min_gpus.saturating_mul(shape.demand.cpus_per_gpu.unwrap_or(0)));
        Misfit { demand: Rc::clone(&shape.demand), mode, shortfall, cpus, gpus: shape.min_gpus, groups }
    }
}
