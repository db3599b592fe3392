//! The nodes as they are now: their states and the jobs on them.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::job::{JobKey, Stay};
use super::node_times::NodeTimes;
use crate::matcher::{Matcher, NodeUsage, Spare};
use crate::node_set::Footprint;
use crate::site::InitialState;
use crate::trail::Trail;
use crate::{NodeId, NodeSet, SimTime, Site, UserId};

/// A job on nodes, ordered as estimates release jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Running {
    pub end: SimTime,
    pub serial: u64,
    pub job: JobKey,
}

impl Running {
    /// A bound after every job that ends by `end`, and before every other.
    #[inline]
    pub fn last_by(end: SimTime) -> Self {
        Self { end, serial: u64::MAX, job: JobKey(u32::MAX) }
    }
}

/// A job on one node.
#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub order: Running,
    pub bulk: Spare,
    /// Its position among the job's shares.
    pub share: u32,
    pub user: UserId,
    pub computes: bool,
    pub whole_node: bool,
    pub exclusive_user: bool,
}

pub(super) struct Cluster {
    pub usage: Vec<NodeUsage>,
    pub empty: Vec<NodeUsage>,
    pub spare: Vec<Spare>,
    /// Each node's jobs in the order of their ends.
    pub residents: Vec<SmallVec<[Resident; 1]>>,
    pub by_end: BTreeSet<Running>,
    /// By job, its nodes.
    pub footprints: Vec<Footprint>,
    /// When each node's last job ends.
    pub last_ends: NodeTimes,
    /// The nodes that jobs have lately come to or left.
    pub trail: Trail,
    /// Counts the jobs that have come and gone.
    pub changes: u64,
    /// Counts those that have gone.
    pub departures: u64,
    /// Nodes that take new jobs.
    pub available: NodeSet,
    pub down: NodeSet,
    pub drained: NodeSet,
    pub absent: NodeSet,
    /// Resumed nodes that have not answered a ping yet, and when they will.
    pub silent: NodeSet,
    pub answer_at: Option<SimTime>,
    pub powering_down: NodeSet,
    pub powered_down: NodeSet,
    pub powering_up: NodeSet,
    /// Nodes with a job, with no free core, with a job that shares with nobody, and with one that shares only with its user.
    pub busy: NodeSet,
    pub full: NodeSet,
    pub held_whole: NodeSet,
    /// The busy nodes, less those whose jobs an administrator has all suspended.
    pub computing: NodeSet,
    pub owned: NodeSet,
    /// Nodes whose usage has changed since an observer last cleared this.
    pub changed: NodeSet,
    /// Jobs that have ended but not left, and their nodes.
    pub leaving: Vec<JobKey>,
    pub completing: NodeSet,
    leaving_from: Vec<u32>,
}

impl Cluster {
    pub fn new(site: &Site, matcher: &Matcher) -> Self {
        let empty = matcher.idle_cluster();
        let in_state = |state| {
            NodeSet::of(site.nodes.len(), site.each_node().filter(|(_, node)| node.state == state).map(|(id, _)| id))
        };
        let none = site.no_nodes();
        let mut cluster = Self {
            spare: site.each_node().map(|(node, _)| matcher.spare(node, &empty[node])).collect(),
            usage: empty.clone(),
            empty,
            residents: vec![SmallVec::new(); site.nodes.len()],
            by_end: BTreeSet::new(),
            trail: Trail::new(site.nodes.len()),
            footprints: Vec::new(),
            last_ends: NodeTimes::new(site.nodes.len()),
            changes: 0,
            departures: 0,
            available: none.clone(),
            down: in_state(InitialState::Down),
            drained: in_state(InitialState::Drained),
            absent: in_state(InitialState::Future),
            silent: none.clone(),
            answer_at: None,
            powering_down: none.clone(),
            powered_down: in_state(InitialState::PoweredDown),
            powering_up: none.clone(),
            busy: none.clone(),
            full: none.clone(),
            held_whole: none.clone(),
            computing: none.clone(),
            owned: none.clone(),
            changed: none.clone(),
            leaving: Vec::new(),
            completing: none,
            leaving_from: vec![0; site.nodes.len()],
        };
        site.each_node().for_each(|(node, _)| cluster.review_state_of(node));
        cluster
    }

    /// Works out whether a node is available after a change of its state.
    pub fn review_state_of(&mut self, node: NodeId) {
        let out = [&self.down, &self.drained, &self.absent, &self.silent, &self.powering_down];
        let available = !out.iter().any(|set| set.contains(node));
        self.available.set(node, available);
    }

    pub fn has_jobs(&self) -> bool {
        !self.by_end.is_empty() || !self.leaving.is_empty()
    }

    pub fn next_answer(&self) -> Option<SimTime> {
        self.answer_at
    }

    pub fn occupy(&mut self, matcher: &Matcher, job: JobKey, serial: u64, user: UserId, stay: &Stay) {
        let (computes, order) = (!stay.gives_up_cores(), Running { end: stay.planned_end, serial, job });
        let (whole_node, exclusive_user) = (stay.whole_node && computes, stay.exclusive_user);
        let shares = &stay.placement.shares;
        if self.footprints.len() <= job.index() {
            self.footprints.resize_with(job.index() + 1, Footprint::default);
        }
        self.footprints[job] = shares.iter().map(|share| share.node).collect();
        self.by_end.insert(order);
        self.changes += 1;
        for (position, share) in shares.iter().enumerate() {
            self.usage[share.node].add(share);
            if computes {
                self.computing.insert(share.node);
            } else {
                self.usage[share.node].suspend(share);
            }
            let (residents, bulk) = (&mut self.residents[share.node], share.bulk());
            let resident = Resident { order, bulk, share: position as u32, user, computes, whole_node, exclusive_user };
            residents.insert(residents.partition_point(|other| other.order < order), resident);
            self.review_usage_of(share.node, matcher);
            if whole_node {
                self.held_whole.insert(share.node);
            }
            if exclusive_user {
                self.owned.insert(share.node);
            }
        }
    }

    pub fn vacate(&mut self, matcher: &Matcher, job: JobKey, serial: u64, stay: &Stay) {
        self.by_end.remove(&Running { end: stay.planned_end, serial, job });
        (self.changes, self.departures) = (self.changes + 1, self.departures + 1);
        for share in &stay.placement.shares {
            let (node, residents) = (share.node, &mut self.residents[share.node]);
            release(&mut self.usage[node], stay, share);
            residents.retain(|resident| resident.order.job != job);
            self.computing.set(node, residents.iter().any(|resident| resident.computes));
            if stay.whole_node || stay.exclusive_user {
                self.held_whole.set(node, residents.iter().any(|resident| resident.whole_node));
                self.owned.set(node, residents.iter().any(|resident| resident.exclusive_user));
            }
            self.review_usage_of(node, matcher);
        }
    }

    #[inline]
    fn review_usage_of(&mut self, node: NodeId, matcher: &Matcher) {
        self.busy.set(node, !self.residents[node].is_empty());
        self.full.set(node, self.usage[node].is_full());
        self.spare[node] = matcher.spare(node, &self.usage[node]);
        self.last_ends.set(node, self.empties(node).or(Some(SimTime(i64::MIN))));
        self.changed.insert(node);
        self.trail.add(node);
    }

    /// When the last of a node's jobs is expected to end.
    pub fn empties(&self, node: NodeId) -> Option<SimTime> {
        self.residents[node].last().map(|resident| resident.order.end)
    }

    /// Counts a job that begins or finishes leaving these nodes.
    pub fn count_leaving(&mut self, job: JobKey, nodes: &[NodeId], begins: bool) {
        if begins {
            self.leaving.push(job);
        } else {
            self.leaving.retain(|&other| other != job);
        }
        for &node in nodes {
            self.leaving_from[node] = self.leaving_from[node].saturating_add_signed(if begins { 1 } else { -1 });
            self.completing.set(node, self.leaving_from[node] > 0);
        }
    }

    /// The nodes that ownership keeps this user off.
    pub fn barred_to(&self, user: UserId, exclusive_user: bool) -> impl Iterator<Item = NodeId> + '_ {
        let shared_with_others =
            move |&node: &NodeId| self.residents[node].iter().any(|resident| resident.user != user);
        if exclusive_user { &self.busy } else { &self.owned }.iter().filter(shared_with_others)
    }
}

/// Takes a job's share off a node, whether the job is running or suspended.
pub(super) fn release(usage: &mut NodeUsage, stay: &Stay, share: &crate::matcher::NodeShare) {
    if stay.gives_up_cores() {
        usage.resume(share);
    }
    usage.remove(share);
}
