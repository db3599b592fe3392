//! Chooses among the nodes that have something to offer.

mod abridge;
mod blocks;
mod budget;
mod first_fit;
mod ordered;
mod retry;
mod runs;
mod tree;

use budget::Budget;
pub use first_fit::Sequel;

use super::Attempt;
use super::job::{Job, Mode};
use super::offer::{Detail, Offer, Progress, Seat, View, fit_to_devices, task_range};
use super::shortfall::{Miss, Obstacle, Shortfall, Stage};
use super::usage::{NodeUsage, Usage};
use crate::reason::TopologyProblem;
use crate::{Mib, NodeId, NodeSet};

/// A node with something to offer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub node: NodeId,
    /// Its offer. What a pass cuts off stays off in later passes, as in Slurm.
    pub cpus: u32,
    /// What it would give in this pass.
    quote: u32,
    /// The offer as it was made.
    offer: Offer,
    /// Lowest first.
    rank: u64,
    /// Its own position, or that of the first of the like idle nodes whose offer and detail it shares.
    pub slot: u32,
    /// The like nodes that follow it and are not listed.
    unlisted: u32,
    required: bool,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Open,
    Taken,
    /// Of no use in this pass.
    Passed,
    /// Left out of all further passes.
    Dropped,
}

impl Candidate {
    pub fn is_taken(&self) -> bool {
        self.state == State::Taken
    }

    fn is_open(&self) -> bool {
        self.state == State::Open
    }

    /// The nodes that it stands for.
    fn count(&self) -> u32 {
        1 + self.unlisted
    }
}

/// The lists that searches work in, kept so that examining a node allocates nothing.
#[derive(Default)]
pub(super) struct Workspace {
    /// In the cluster's order.
    pub candidates: Vec<Candidate>,
    /// For a job with generic resources, one for each candidate; otherwise the first is working space.
    pub details: Vec<Detail>,
    pub marks: first_fit::Marks,
    runs: Vec<runs::Run>,
    order: Vec<usize>,
}

/// Why a pass failed, and what a retry should do about it.
#[derive(Clone, Copy, Debug)]
struct Failure {
    remedy: Remedy,
    stage: Stage,
    problem: Option<TopologyProblem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Remedy {
    /// Not even a relaxed pass is tried.
    Hopeless,
    /// Dropping nodes would not help.
    None,
    DropSmallest,
    DropSmallestTaken,
    DropTaken,
}

impl Failure {
    const fn plain(remedy: Remedy) -> Self {
        Self { remedy, stage: Stage::Combination, problem: None }
    }

    const fn topology(problem: TopologyProblem, remedy: Remedy) -> Self {
        Self { remedy, stage: Stage::Combination, problem: Some(problem) }
    }

    const TOO_MANY_SWITCHES: Self = Self { remedy: Remedy::Hopeless, stage: Stage::Switches, problem: None };
    const CONTRADICTS_TOPOLOGY: Self = Self { remedy: Remedy::Hopeless, stage: Stage::Topology, problem: None };
}

/// One choice of nodes in progress.
pub(super) struct Search<'a> {
    job: &'a Job<'a>,
    attempt: &'a Attempt<'a>,
    work: &'a mut Workspace,
    /// The first pass keeps cores beside their devices.
    strict: bool,
    /// Whether no node ranks apart from others of its weight.
    by_weight_alone: bool,
    min_nodes: u32,
    wanted_nodes: u32,
    max_nodes: u32,
    /// For a job without generic resources: a smaller offer is of no use.
    least_quote: u32,
    left: Budget,
    shortfall: Shortfall,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job<'a>, attempt: &'a Attempt<'a>, work: &'a mut Workspace) -> Self {
        let size = job.size;
        let least_tasks =
            job.cluster.classes.first().filter(|_| !size.overcommit).map_or(0, |class| task_range(job, class).0);
        let apart = [
            attempt.powered_down,
            attempt.powering_up,
            attempt.outside_reservation,
            attempt.heavier,
            attempt.completing,
        ];
        work.candidates.clear();
        Self {
            job,
            attempt,
            work,
            strict: true,
            by_weight_alone: apart.into_iter().flatten().all(NodeSet::is_empty),
            min_nodes: size.min_nodes,
            wanted_nodes: size.wanted_nodes,
            max_nodes: size.max_nodes,
            least_quote: least_tasks.saturating_mul(size.cpus_per_task),
            left: Budget::default(),
            shortfall: Shortfall { nodes_needed: size.min_nodes, ..Shortfall::default() },
        }
    }

    /// Marks the chosen candidates in the workspace.
    pub fn run(mut self, usage: &impl Usage, view: View<'_>) -> Result<(), Shortfall> {
        if self.job.takes_first_fit() && self.attempt.prefer_busy.is_none() {
            return self.first_fit(usage, view);
        }
        if !self.list_candidates(usage, view) {
            self.check_candidates()?;
            self.bound_nodes_by_tasks();
            let failure = self.choose().err();
            failure.map_or(Ok(()), |Failure { stage, problem, .. }| {
                Err(Shortfall { stage, topology: problem, ..self.shortfall })
            })?;
        } else if !self.abridged_list_does() {
            return Search::new(self.job, &Attempt { idle: None, ..*self.attempt }, self.work).run(usage, view);
        }
        self.settle_offers();
        Ok(())
    }

    fn bound_nodes_by_tasks(&mut self) {
        let size = self.job.size;
        if let Some((tasks, per_node)) = size.tasks.zip(size.tasks_per_node) {
            self.min_nodes = self.min_nodes.max(tasks.div_ceil(per_node.max(1)));
        } else if let Some(tasks) = size.tasks.filter(|&tasks| tasks < self.max_nodes) {
            self.max_nodes = tasks.max(self.min_nodes);
        }
    }

    /// select/linear's choice among whole nodes with these CPUs.
    pub fn run_on_whole_nodes(
        mut self,
        nodes: impl Iterator<Item = (NodeId, Result<u32, Miss>)>,
    ) -> Result<(), Shortfall> {
        for (node, cpus) in nodes {
            match cpus {
                Ok(cpus) => self.enlist(node, Offer { cpus, ..Offer::default() }),
                Err(miss) => self.shortfall.obstacles[miss.obstacle() as usize] += 1,
            }
        }
        self.check_candidates()?;
        self.work.candidates.iter_mut().for_each(|candidate| candidate.rank = 0);
        self.whole_nodes().map_err(|failure| Shortfall { stage: failure.stage, ..self.shortfall })
    }

    fn check_candidates(&mut self) -> Result<(), Shortfall> {
        let candidates = &self.work.candidates;
        self.shortfall.nodes_suitable = candidates.len() as u32;
        let lacks =
            |required: &NodeSet| required.len() > candidates.iter().filter(|candidate| candidate.required).count();
        if self.job.demand.nodes.required.as_ref().is_some_and(lacks) {
            Err(Shortfall { stage: Stage::RequiredNode, ..self.shortfall })
        } else if candidates.len() < self.min_nodes as usize {
            Err(self.shortfall)
        } else {
            Ok(())
        }
    }

    /// A node's offer. Its detail lands in the place of the next candidate.
    #[inline(always)]
    fn examine(&mut self, node: NodeId, usage: &NodeUsage, view: View<'_>, last: &mut LastOffer) -> Option<Offer> {
        let key = (self.job.cluster.nodes[node].class, usage.free_cores(), usage.memory);
        let repeatable = self.job.terms.sockets_are_alike && usage.is_plain() && usage.devices == 0;
        let known = &mut last.0[usize::from(usage.is_idle())];
        let offer = match *known {
            Some((state, offer)) if repeatable && state == key => offer,
            _ => {
                let offer = self.ask(node, usage, view);
                *known = repeatable.then_some((key, offer));
                offer
            }
        };
        offer.inspect_err(|&obstacle| self.shortfall.obstacles[obstacle as usize] += 1).ok()
    }

    fn ask(&mut self, node: NodeId, usage: &NodeUsage, view: View<'_>) -> Result<Offer, Obstacle> {
        let slot = if self.job.gres.is_empty() { 0 } else { self.work.candidates.len() };
        if self.work.details.len() <= slot {
            self.work.details.resize_with(slot + 1, Detail::default);
        }
        Seat::new(self.job, node, usage, view).offer(self.job, &mut self.work.details[slot]).map_err(Miss::obstacle)
    }

    #[inline]
    fn enlist(&mut self, node: NodeId, offer: Offer) {
        let required = self.job.demand.nodes.required.as_ref().is_some_and(|required| required.contains(node));
        let rank = self.rank(node) | u64::from(0xff - offer.near_gpus.min(0xff));
        self.work.candidates.push(Candidate {
            node,
            cpus: offer.cpus,
            quote: 0,
            offer,
            rank,
            slot: self.work.candidates.len() as u32,
            unlisted: 0,
            required,
            state: State::Open,
        });
    }

    /// Power state, then weight, then whether a job is still leaving. The lowest byte is left for GPUs.
    #[inline]
    fn rank(&self, node: NodeId) -> u64 {
        let (attempt, weight) = (self.attempt, u64::from(self.job.cluster.nodes[node].weight));
        if self.by_weight_alone {
            return weight << 16;
        }
        let among = |set: Option<&NodeSet>| set.is_some_and(|set| set.contains(node));
        let estimate = self.job.terms.mode == Mode::Estimate;
        let power = if among(attempt.powered_down) {
            3
        } else if among(attempt.powering_up) {
            if estimate { 3 * u64::from(self.job.cluster.release.estimates_rank_booting_nodes_last) } else { 2 }
        } else {
            among(attempt.outside_reservation).into()
        };
        let weight = weight + u64::from(among(attempt.heavier));
        power << 56 | weight << 16 | u64::from(among(attempt.completing)) << 8
    }

    /// What a candidate would give next, or zero.
    #[inline]
    fn quote(&mut self, index: usize) -> u32 {
        let candidate = &self.work.candidates[index];
        let quote = if self.job.gres.is_empty() {
            if candidate.cpus >= self.least_quote { candidate.cpus } else { 0 }
        } else if candidate.slot as usize != index {
            self.work.candidates[candidate.slot as usize].quote
        } else {
            let progress =
                Progress { strict: self.strict, nodes_left: self.left.needed.max(1) as u64, taken: &self.left.taken };
            let class = self.job.cluster.class_of(candidate.node);
            fit_to_devices(self.job, class, candidate.cpus, &mut self.work.details[index], progress).unwrap_or(0)
        };
        self.work.candidates[index].quote = quote;
        quote
    }

    /// Takes a candidate for as much of `quote` as the job can use, unless that is nothing.
    #[inline]
    fn take(&mut self, index: usize, quote: u32) -> bool {
        let cpus = self.trim_quote(index, quote);
        let cpus = if self.left.counts_devices && cpus > 0 { self.claim_devices(index, cpus) } else { cpus };
        self.book(index, cpus)
    }

    #[inline]
    fn book(&mut self, index: usize, cpus: u32) -> bool {
        if cpus > 0 {
            self.work.candidates[index].state = State::Taken;
            self.left.spend(cpus);
        }
        cpus > 0
    }

    /// Whether the wanted nodes, the CPUs and the devices are all there.
    #[inline]
    fn is_satisfied(&self) -> bool {
        self.left.wanted <= 0 && self.left.covers_amounts(self.job)
    }

    /// Whether what is taken will do, now that no more can be had.
    fn conclude(&self, failure: Failure) -> Result<(), Failure> {
        if self.left.needed <= 0 && self.left.covers_amounts(self.job) { Ok(()) } else { Err(failure) }
    }

    /// Whether so many more nodes reach the job's minimum.
    fn enough_nodes(&self, nodes: u32) -> bool {
        i64::from(nodes) >= self.left.wanted - i64::from(self.wanted_nodes.saturating_sub(self.min_nodes))
    }

    /// Takes the required nodes, and says whether they are all that the job needs.
    fn take_required(&mut self, unusable: Failure, too_many: Failure) -> Result<bool, Failure> {
        if self.job.demand.nodes.required.is_none() {
            return Ok(false);
        }
        for index in 0..self.work.candidates.len() {
            if self.work.candidates[index].required {
                if self.left.room <= 0 {
                    return Err(too_many);
                }
                let quote = self.quote(index);
                if !self.take(index, quote) {
                    return Err(unusable);
                }
            }
        }
        if !self.is_satisfied() && self.left.room <= 0 { Err(too_many) } else { Ok(self.is_satisfied()) }
    }

    /// A job with devices keeps only the cores that went with them.
    fn clip_to_kept_cores(&mut self) {
        for candidate in
            self.work.candidates.iter().filter(|candidate| candidate.is_taken() && !self.job.gres.is_empty())
        {
            let detail = &mut self.work.details[candidate.slot as usize];
            detail.held.iter_mut().zip(&detail.kept).for_each(|(held, &kept)| *held = kept.min(*held));
        }
    }

    fn settle_offers(&mut self) {
        if self.job.gres.is_empty() {
            return;
        }
        self.clip_to_kept_cores();
        for candidate in self.work.candidates.iter_mut().filter(|candidate| candidate.is_taken()) {
            let detail = &self.work.details[candidate.slot as usize];
            let cpus = detail.held.iter().sum::<u32>() * self.job.cluster.class_of(candidate.node).cpus_per_core;
            candidate.cpus = candidate.cpus.min(cpus);
            if candidate.cpus == 0 {
                candidate.state = State::Passed;
            }
        }
    }
}

/// A node's class, free cores and used memory.
type PlainState = (u32, u32, Mib);

/// The offers of the last busy node and the last idle one: neighbours are often alike.
#[derive(Default)]
struct LastOffer([Option<(PlainState, Result<Offer, Obstacle>)>; 2]);
