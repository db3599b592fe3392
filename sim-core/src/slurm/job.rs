//! Jobs that the controller holds, from acceptance until they leave their nodes.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use smallvec::SmallVec;

use super::dependency::Conditions;
use super::limits::StandingId;
use super::reservation::ReservationId;
use super::tres::Tres;
use crate::admission::{Choice, Request};
use crate::ids::id;
use crate::matcher::{Amounts, Placement};
use crate::reason::Reason;
use crate::schedule::Pass;
use crate::{AssocId, JobId, Limit, NodeSet, QosId, Seconds, SimTime, UserId};

id!(
    /// A slot in [`Jobs`]; it is used again once its job is gone.
    pub(super) JobKey
);
id!(
    /// A position in [`Jobs::arrays`].
    pub(super) ArrayId
);

/// One job, one array task, or all the tasks of an array that have not been split off yet.
#[derive(Clone)]
pub(super) struct Job {
    pub id: JobId,
    /// The order of submission, which the tasks of an array share.
    pub number: u32,
    /// The order in which the controller made its records.
    pub serial: u64,
    pub member: Member,
    pub user: UserId,
    pub association: Option<AssocId>,
    pub request: Rc<Request>,
    pub ways: SmallVec<[Way; 1]>,
    /// The way that it runs in; the first while it waits.
    pub way: usize,
    pub reservations: SmallVec<[ReservationId; 1]>,
    /// Positions in the site's licences, with counts.
    pub licences: SmallVec<[(u32, u64); 1]>,
    pub conditions: Option<Box<Conditions>>,
    pub time_limit: Option<Limit>,
    pub deadline: Option<SimTime>,
    pub nice: i32,
    pub submit: SimTime,
    /// When it became, or will become, eligible.
    pub begin: Option<SimTime>,
    pub accruing_since: Option<SimTime>,
    /// Whether it takes up one of the places that a limit on accruing jobs allows.
    pub holds_accrual_slot: bool,
    pub priority: u32,
    pub priority_is_fixed: bool,
    pub held: bool,
    pub status: Status,
    /// The CPUs of its latest trial placement.
    pub trial_cpus: Option<u32>,
    /// The nodes of its latest trial, until a limit on nodes has looked at them.
    pub trial_nodes: Option<Box<NodeSet>>,
    /// Whether a trial other than an estimate has found nodes that could hold it.
    pub is_sized: bool,
    /// When it last told other jobs to go.
    pub preempted_others_at: Option<SimTime>,
    /// The pass in which it did so; its other entries sit that pass out.
    pub preempting_in_pass: u64,
    /// The pass in which a task was last split off it; a cycle then loses sight of its other entries.
    pub split_in_pass: u64,
    /// When a pass first refused it for spanning too many switches.
    pub switch_wait_since: Option<SimTime>,
    /// Whether the queue lists it among the jobs whose reason a pass may change from behind a blocked one.
    pub sensitive: bool,
    /// Whether the queue has its entries.
    pub queued: bool,
    /// Whether nothing but its partitions held it back when it was last looked at.
    pub independent: bool,
    /// Its position in the list of waiting jobs.
    pub roster_position: u32,
    /// Whether the next pass must look at its eligibility.
    pub unsettled: bool,
    pub phase: Phase,
}

/// How a job belongs to an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Member {
    Single,
    /// The task at this position of the array's list.
    Task(ArrayId, u32),
    /// The tasks from this position on.
    Rest(ArrayId, u32),
}

/// The counts that the tasks of one array share.
pub(super) struct Array {
    pub running: u32,
    /// Its records that wait or run.
    pub members: Vec<JobKey>,
}

/// One partition with one QOS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Way {
    pub choice: Choice,
    pub qos: Option<QosId>,
    pub standing: Option<StandingId>,
    pub priority: u32,
    /// Whether the partition lets it be tried.
    pub open: bool,
}

/// A waiting job's reason, as the passes see it and as squeue shows it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Status {
    /// What the passes test, without the detail that squeue adds.
    pub code: Reason,
    pub shown: Reason,
    /// The last code, other than the everyday ones, that a pass began by finding.
    pub remembered: Reason,
    /// What the journal has, and since when.
    pub logged: Option<(Reason, SimTime)>,
    /// Whether the journal must look at it when this second ends.
    pub rewritten: bool,
}

#[derive(Clone)]
pub(super) enum Phase {
    Waiting,
    Running(Box<Stay>),
    /// It has ended but its epilog holds these nodes; a requeued job waits again afterwards.
    Leaving {
        nodes: SmallVec<[crate::NodeId; 4]>,
        ended: SimTime,
        requeued: bool,
        completed: bool,
    },
}

/// A job's time on nodes.
#[derive(Clone)]
pub(super) struct Stay {
    pub start: SimTime,
    pub pass: Pass,
    pub placement: Placement,
    pub amounts: Amounts,
    pub tres: Tres,
    /// What a second of it costs in fair share.
    pub billing_rate: f64,
    pub limit: Limit,
    /// When its prolog is over and its nodes are up; its limit counts from here.
    pub clock_starts: SimTime,
    /// When its limit runs out.
    pub expected_end: SimTime,
    /// Where estimates put it among the running jobs.
    pub planned_end: SimTime,
    /// When it exits by itself, unless it is suspended.
    pub exit: SimTime,
    pub end_event: Option<super::timers::Event>,
    pub reservation: Option<ReservationId>,
    pub whole_node: bool,
    pub exclusive_user: bool,
    pub suspension: Option<Suspension>,
    pub suspended_for: Seconds,
    pub preempted: bool,
    /// Usage has been charged up to here.
    pub charged_until: SimTime,
    /// The part of its limit that still counts against limits on running minutes.
    pub committed: Seconds,
}

/// Why and since when a job pauses.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suspension {
    pub since: SimTime,
    pub by_admin: bool,
}

impl Stay {
    /// Whether other jobs may be given its cores. Those of a job that gang scheduling suspends stay its own.
    pub fn gives_up_cores(&self) -> bool {
        self.suspension.is_some_and(|suspension| suspension.by_admin)
    }
}

impl Job {
    pub fn way(&self) -> &Way {
        &self.ways[self.way]
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Waiting)
    }

    pub fn stay(&self) -> Option<&Stay> {
        match &self.phase {
            Phase::Running(stay) => Some(stay),
            Phase::Waiting | Phase::Leaving { .. } => None,
        }
    }

    /// The stay of a job that is known to be on nodes.
    pub fn running(&self) -> &Stay {
        self.stay().expect("the job is running")
    }

    pub fn running_mut(&mut self) -> &mut Stay {
        match &mut self.phase {
            Phase::Running(stay) => stay,
            Phase::Waiting | Phase::Leaving { .. } => unreachable!("the job is running"),
        }
    }

    pub fn time_min(&self) -> Option<Limit> {
        self.request.options.time_min.map(Limit::in_whole_minutes)
    }

    pub fn array(&self) -> Option<ArrayId> {
        match self.member {
            Member::Single => None,
            Member::Task(array, _) | Member::Rest(array, _) => Some(array),
        }
    }

    /// The array indexes that this record stands for; empty outside an array.
    pub fn task_indexes(&self) -> &[u32] {
        let tasks = self.request.options.array.as_ref().map_or(&[][..], |array| &array.tasks);
        match self.member {
            Member::Single => &[],
            Member::Task(_, position) => &tasks[position as usize..=position as usize],
            Member::Rest(_, position) => &tasks[position as usize..],
        }
    }

    /// Each job or task that this record stands for.
    pub fn tasks(&self) -> impl Iterator<Item = Option<u32>> + '_ {
        let single = (self.member == Member::Single).then_some(None);
        self.task_indexes().iter().copied().map(Some).chain(single)
    }

    /// The index of the one task, or of the first that is left.
    pub fn task(&self) -> Option<u32> {
        self.task_indexes().first().copied()
    }

    pub fn count(&self) -> u32 {
        self.task_indexes().len().max(1) as u32
    }

    /// Whether a pass may write its reason even behind a blocked job: it shows none yet, may meet its array's throttle,
    /// or is a task whose reason the array's other records copy.
    pub fn is_sensitive(&self) -> bool {
        matches!(self.status.code, Reason::None | Reason::Resources)
            || matches!(self.member, Member::Task(..))
            || self.throttle().is_some()
    }

    pub fn throttle(&self) -> Option<u32> {
        self.request.options.array.as_ref().and_then(|array| array.throttle).filter(|&limit| limit > 0)
    }
}

/// The controller's job table.
#[derive(Default)]
pub(super) struct Jobs {
    slots: Vec<Option<Job>>,
    free: Vec<JobKey>,
    serials: u64,
    pub arrays: Vec<Array>,
}

impl Jobs {
    pub fn next_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    pub fn insert(&mut self, job: Job) -> JobKey {
        let key = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            JobKey::at(self.slots.len() - 1)
        });
        self.slots[key] = Some(job);
        key
    }

    pub fn remove(&mut self, key: JobKey) {
        self.slots[key] = None;
        self.free.push(key);
    }

    pub fn get(&self, key: JobKey) -> Option<&Job> {
        self.slots[key].as_ref()
    }

    pub fn is_waiting(&self, key: JobKey) -> bool {
        self.get(key).is_some_and(Job::is_waiting)
    }

    pub fn iter(&self) -> impl Iterator<Item = (JobKey, &Job)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((JobKey::at(index), slot.as_ref()?)))
    }

    /// The jobs that pass a test, in the order in which their records were made.
    pub fn oldest_first(&self, wanted: impl Fn(&Job) -> bool) -> Vec<JobKey> {
        let mut keys: Vec<JobKey> = self.iter().filter(|(_, job)| wanted(job)).map(|(key, _)| key).collect();
        keys.sort_unstable_by_key(|&key| self[key].serial);
        keys
    }
}

impl Index<JobKey> for Jobs {
    type Output = Job;
    #[inline]
    fn index(&self, key: JobKey) -> &Job {
        self.slots[key].as_ref().expect("the job exists")
    }
}

impl IndexMut<JobKey> for Jobs {
    #[inline]
    fn index_mut(&mut self, key: JobKey) -> &mut Job {
        self.slots[key].as_mut().expect("the job exists")
    }
}
