//! What stands between a waiting job and its start at one moment.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::matcher::{Demand, Diagnosis, Matcher, Mode, NodeShare, NodeUsage, Obstacle, ShapeId, Shortfall, Vacancy};
use crate::metrics::Span;
use crate::reason::{LimitReached, Reason};
use crate::slurm::priority::Factors;
use crate::{AssocId, JobId, Limit, Mib, NodeId, NodeSet, PartitionId, QosId, Seconds, SimTime, UserId};

/// A job, or one task of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The job.
    pub job: JobId,
    /// Its array index.
    pub task: Option<u32>,
}

/// An observer that looks at one job at given times, and ends the run after the last.
#[derive(Debug)]
pub struct Inquiry {
    /// The job.
    pub subject: TaskId,
    /// What was seen at each of the times at which it waited.
    pub moments: Vec<Moment>,
    times: VecDeque<SimTime>,
}

impl Inquiry {
    /// The times must ascend. One after the end of the run sees its last state.
    pub fn new(subject: TaskId, times: impl IntoIterator<Item = SimTime>) -> Self {
        Self { subject, moments: Vec::new(), times: times.into_iter().collect() }
    }

    pub(crate) fn next_time(&self) -> Option<SimTime> {
        self.times.front().copied()
    }

    /// Takes the next time, if it comes before the `next` second in which anything happens.
    pub(crate) fn take_time_before(&mut self, next: Option<SimTime>) -> Option<SimTime> {
        self.times.pop_front_if(|time| next.is_none_or(|next| *time < next))
    }
}

impl crate::run::Observer for Inquiry {
    fn inquiry(&mut self) -> Option<&mut Inquiry> {
        Some(self)
    }
}

/// A waiting job among the others.
#[derive(Clone, Debug)]
pub struct Moment {
    /// When.
    pub time: SimTime,
    /// The first thing in its way.
    pub hindrance: Hindrance,
    /// Its request in the partition in which it gets furthest; `None` on a plain pool.
    pub demand: Option<Rc<Demand>>,
    /// The time limit that it is planned with.
    pub time_limit: Limit,
    /// Its own place in the queue.
    pub rank: Ranked,
    /// The eligible jobs ahead of it that compete for its nodes.
    pub jobs_ahead: u64,
    /// The first few of them.
    pub ahead: Vec<Ranked>,
    /// The plans of jobs ahead of it on its nodes, and its own.
    pub plans: Vec<Plan>,
    /// The nodes that are configured to suit it.
    pub nodes: Vec<NodeView>,
}

impl Moment {
    /// The open nodes that look idle and yet lack this.
    pub fn short_of(&self, obstacle: Obstacle) -> impl Iterator<Item = &NodeView> {
        self.nodes.iter().filter(move |view| view.closure.is_none() && view.looks_idle && view.lack == Some(obstacle))
    }

    /// If the job has no room: what most of the nodes that look idle lack.
    pub fn shortage(&self) -> Option<Obstacle> {
        let counts = Obstacle::ALL.into_iter().rev().map(|obstacle| (obstacle, self.short_of(obstacle).count()));
        let most = counts.max_by_key(|&(_, nodes)| nodes).filter(|&(_, nodes)| nodes > 0);
        most.filter(|_| matches!(self.hindrance, Hindrance::NoRoom(_))).map(|(obstacle, _)| obstacle)
    }
}

/// What keeps a job from starting.
#[derive(Clone, Debug, PartialEq)]
pub enum Hindrance {
    /// No pass tries it, for this reason.
    Ineligible(Reason),
    /// A QOS or association limit, with the running jobs that count against it.
    Limit(Box<LimitBreach>, Vec<TaskId>),
    /// Too few of a licence are free.
    Licence {
        /// Its position in [`Site::licences`](crate::Site::licences).
        licence: usize,
        /// How many the job asks for.
        asked: u64,
        /// How many it lacks.
        lacking: u64,
        /// The jobs that hold some.
        holders: Vec<TaskId>,
    },
    /// It would run into the reservation of this name, and would fit but for that.
    Reservation(String, Span),
    /// The nodes have no room for it.
    NoRoom(Shortfall),
    /// A plain pool has only so many processors free.
    Processors {
        /// Those that the job needs.
        needed: u32,
        /// Those that are free.
        free: u32,
    },
    /// It fits, but only on nodes that are kept for a job ahead.
    Planned,
    /// It fits, but the policy starts no job out of order.
    InLine,
    /// It fits, and lies beyond the depth that this option of `SchedulerParameters` sets.
    BeyondDepth(&'static str, u32),
    /// It fits, and no pass has come to it since it does.
    NotExamined,
}

/// A limit that stops a job, with its arithmetic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LimitBreach {
    /// Which limit.
    pub limit: LimitReached,
    /// Whose jobs it counts.
    pub owner: LimitOwner,
    /// The resource, for limits that count one.
    pub tres: Option<String>,
    /// The limit's value; times are in minutes.
    pub value: u64,
    /// What other jobs have of it.
    pub in_use: u64,
    /// What this job counts as.
    pub asked: u64,
}

/// Whose jobs a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum LimitOwner {
    Association(AssocId),
    Qos(QosId),
    QosAccount(QosId, AssocId),
    QosUser(QosId, UserId),
}

/// A job with what decides its place in the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    /// The job.
    pub id: TaskId,
    /// Its partition.
    pub partition: Option<PartitionId>,
    /// Its priority and the terms of it, under `priority/multifactor`.
    pub priority: Option<(u32, Factors)>,
}

/// Nodes that are kept for a waiting job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The job.
    pub job: JobId,
    /// When it is expected to start.
    pub start: SimTime,
    /// When its limit would run out.
    pub end: SimTime,
    /// The nodes.
    pub nodes: NodeSet,
}

impl Plan {
    /// Whether a job that ran so long from `now` would be in its way.
    pub fn collides(&self, now: SimTime, length: Seconds) -> bool {
        self.start <= now + length && self.end > now
    }
}

/// One node as a waiting job finds it.
#[derive(Clone, Debug)]
pub struct NodeView {
    /// The node.
    pub node: NodeId,
    /// Why the job may not have it, whatever is free.
    pub closure: Option<Closure>,
    /// What is free.
    pub free: Vacancy,
    /// The matcher's verdict.
    pub diagnosis: Diagnosis,
    /// Whether it has the GPUs free that the job needs of one node; for a job without GPUs, the CPUs.
    pub looks_idle: bool,
    /// The first of memory, cores, binding and devices that is short.
    pub lack: Option<Obstacle>,
    /// The jobs on it.
    pub occupants: Vec<Occupant>,
}

impl NodeView {
    pub(crate) fn new(matcher: &Matcher, shape: ShapeId, node: NodeId, usage: &NodeUsage) -> Self {
        let diagnosis = matcher.diagnose(shape, node, usage, Mode::Start);
        let (free, portion) = (matcher.vacancy(node, usage), matcher.portion(shape));
        let lack = matcher.first_lack(shape, &portion, node, usage, &free).err();
        let looks_idle = match portion.gpus {
            _ if matcher.shape(shape).whole_node => usage.is_idle(),
            0 => free.cpus >= portion.cpus,
            gpus => free.gpus >= gpus,
        };
        Self { node, closure: None, free, diagnosis, looks_idle, lack, occupants: Vec::new() }
    }
}

/// Why a node is closed to a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Closure {
    /// It is down, drained or absent.
    Down,
    /// It is, or during the job would be, in this reservation.
    Reserved(Rc<str>),
    /// A job is still leaving it.
    Completing,
    /// Another user has it exclusively.
    Owned,
}

/// A running job's part of a node.
#[derive(Clone, Debug)]
pub struct Occupant {
    /// The job.
    pub id: TaskId,
    /// Its request, with where each amount came from.
    pub demand: Rc<Demand>,
    /// CPUs.
    pub cpus: u32,
    /// Memory.
    pub memory: Mib,
    /// GPUs.
    pub gpus: u32,
}

impl Occupant {
    pub(crate) fn new(matcher: &Matcher, id: TaskId, shape: ShapeId, share: &NodeShare) -> Self {
        let gpus = matcher.amounts(&crate::matcher::Placement { shares: [share.clone()].into() }).gpus;
        Self { id, demand: Rc::clone(&matcher.shape(shape).demand), cpus: share.cpus, memory: share.memory, gpus }
    }
}

impl Moment {
    /// Jobs ahead that a moment describes one by one.
    pub(crate) const RIVALS_SHOWN: usize = 3;
}
