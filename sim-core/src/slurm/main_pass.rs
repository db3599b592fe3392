//! The main pass: jobs start in order until their partition is blocked.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::Controller;
use super::job::{ArrayId, Member, Phase};
use super::queue::Entry;
use super::reservation::ReservationId;
use super::selection::{Conditions, Failure};
use super::shortcut::Work;
use crate::reason::Reason;
use crate::schedule::Pass;
use crate::{Limit, MINUTE, NodeSet, PartitionId};

/// How far down the queue a pass looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    Limited,
    Full,
}

/// What a pass has found so far.
struct Progress {
    depth: Depth,
    /// The available nodes less those that blocked jobs keep for themselves.
    working: NodeSet,
    blocked: SmallVec<[bool; 16]>,
    blocked_reservations: Vec<ReservationId>,
    seen_in: Vec<u32>,
    examined: u32,
    starts: u32,
    failed_task: FailedTask,
    /// Looked up once every partition is blocked.
    last_sensitive: Option<Option<Entry>>,
}

/// The array entry that failed last: the same array's next tasks are not tried in the same way.
#[derive(Default)]
pub(super) struct FailedTask(Option<(ArrayId, Entry)>);

impl FailedTask {
    /// Whether a task like this one has just failed. If not, this one is remembered until [`Self::clear`].
    pub fn repeats(&mut self, array: ArrayId, entry: &Entry) -> bool {
        let way = |entry: &Entry| (entry.way(), entry.reservation, entry.preferred());
        let repeats = self.0.is_some_and(|(failed, like)| failed == array && way(&like) == way(entry));
        if !repeats {
            self.0 = Some((array, *entry));
        }
        repeats
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }
}

/// What follows an entry's turn.
enum Next {
    Entry,
    /// A task started and the array has more.
    Task,
    Stop,
}

impl Controller<'_> {
    pub(super) fn main_pass(&mut self, depth: Depth) {
        if !self.site.scheduler.reduce_completing_frag && self.recently_ended().next().is_some() {
            return;
        }
        self.examine_waiting_jobs(false);
        if !self.queue.is_empty() {
            let work = if depth == Depth::Full { Work::FullPass } else { Work::LimitedPass };
            self.unless_fruitless(work, |this| this.walk_queue(|this, entries| this.try_in_order(entries, depth)));
        }
    }

    fn try_in_order(&mut self, entries: &VecDeque<Entry>, depth: Depth) {
        let partitions = self.site.partitions.len();
        let mut progress = Progress {
            depth,
            working: self.cluster.available.clone(),
            blocked: smallvec![false; partitions],
            blocked_reservations: Vec::new(),
            seen_in: vec![0; if self.site.scheduler.partition_depth > 0 { partitions } else { 0 }],
            examined: 0,
            starts: 0,
            failed_task: FailedTask::default(),
            last_sensitive: None,
        };
        for job in self.recently_ended() {
            let Phase::Leaving { nodes, .. } = &job.phase else { continue };
            for (blocked, partition) in progress.blocked.iter_mut().zip(&self.site.partitions) {
                *blocked |= nodes.iter().any(|&node| partition.nodes.contains(node));
            }
        }
        for entry in entries {
            let Some(job) = self.jobs.get(entry.job).filter(|job| entry.belongs_to(job)) else { continue };
            if job.held || job.preempting_in_pass == self.pass {
                continue;
            }
            let before = job.status;
            let mut next = Next::Task;
            while matches!(next, Next::Task) {
                next = self.take_turn(entry, &mut progress);
            }
            self.copy_failed_task_reason(entry, &progress.failed_task);
            self.note_reason(entry.job, before);
            if matches!(next, Next::Stop) || self.rest_is_settled(entry, &mut progress) {
                break;
            }
        }
    }

    /// Whether the entries after this one would all wait behind a blocked job, with the reasons that they have.
    fn rest_is_settled(&mut self, entry: &Entry, progress: &mut Progress) -> bool {
        if progress.last_sensitive.is_none() {
            // Such entries wake backfill, so one of them must have done that already.
            if self.options.plain || !self.shortcuts.touched || !self.queue.is_all_behind(&progress.blocked) {
                return false;
            }
            progress.last_sensitive = Some(self.last_sensitive_entry());
        }
        progress.last_sensitive.flatten().is_none_or(|last| !entry.comes_before(&last))
    }

    /// A task that was skipped shows the reason of the one that failed.
    pub(super) fn copy_failed_task_reason(&mut self, entry: &Entry, failed: &FailedTask) {
        let Some((array, failed)) = failed.0.filter(|(_, failed)| failed.job != entry.job) else { return };
        let same_array = |key| self.jobs.get(key).filter(|job| job.is_waiting() && job.array() == Some(array));
        if let (Some(job), Some(failed)) = (same_array(entry.job), same_array(failed.job))
            && job.status.code != failed.status.code
        {
            let code = failed.status.code;
            self.jobs[entry.job].status.set(code);
            self.touch();
        }
    }

    /// Whether the entry is of an array whose last task failed in the same way, or that runs as many tasks as it may.
    pub(super) fn skips_task(&mut self, entry: &Entry, failed: &mut FailedTask) -> bool {
        let Some(array) = self.jobs[entry.job].array() else { return false };
        if failed.repeats(array, entry) {
            return true;
        }
        let throttled = self.throttle_is_reached(entry.job);
        if throttled {
            self.jobs[entry.job].status.set(Reason::ArrayThrottle);
        }
        throttled
    }

    fn take_turn(&mut self, entry: &Entry, progress: &mut Progress) -> Next {
        let (key, scheduler) = (entry.job, &self.site.scheduler);
        let (partition_depth, queue_depth) = (scheduler.partition_depth, scheduler.queue_depth);
        if scheduler.max_starts > 0 && progress.starts >= scheduler.max_starts {
            return Next::Stop;
        }
        if !self.fits_reservation(entry) || self.skips_task(entry, &mut progress.failed_task) {
            return Next::Entry;
        }
        let code = self.jobs[key].status.code;
        if let Some(seen) = progress.seen_in.get_mut(entry.partition.index()) {
            *seen += 1;
            if *seen > partition_depth {
                if code == Reason::None {
                    self.jobs[key].status.set(Reason::Priority);
                    self.touch();
                }
                return Next::Entry;
            }
        }
        if progress.depth == Depth::Limited && progress.examined > queue_depth {
            return Next::Stop;
        }
        progress.examined += 1;
        let behind = match entry.reservation {
            Some(reservation) => progress.blocked_reservations.contains(&reservation),
            None => progress.blocked[entry.partition.index()],
        };
        if behind {
            if entry.reservation.is_some() || matches!(code, Reason::None | Reason::Resources) {
                self.jobs[key].status.set(Reason::Priority);
            }
            if entry.reservation.is_none()
                && (self.queue.with_reservation > 0 || self.site.scheduler.reduce_completing_frag)
            {
                progress.working.subtract(&self.site.partitions[entry.partition].nodes);
            }
            self.touch();
            return Next::Entry;
        }
        self.try_unblocked(entry, progress)
    }

    fn try_unblocked(&mut self, entry: &Entry, progress: &mut Progress) -> Next {
        let key = entry.job;
        if self.misses_deadline(key) {
            return Next::Entry;
        }
        let (code, time_limit) = (self.jobs[key].status.code, self.jobs[key].time_limit);
        if code.is_limit() && self.check_early_limits(entry, time_limit).is_err() {
            return Next::Entry;
        }
        let (shape, partition) = (self.matcher.shape(entry.shape), &self.site.partitions[entry.partition]);
        if code == Reason::NodeNotAvailable
            && shape.required.iter().any(|required| !required.is_subset(&progress.working))
        {
            return Next::Entry;
        }
        if partition.nodes.overlap(&progress.working) < shape.own_min_nodes as usize {
            self.jobs[key].status.set(Reason::NodesTaken);
            self.touch();
            return self.block(entry.partition, false, progress);
        }
        let own_limit = time_limit
            .filter(|&limit| limit != Limit::UNLIMITED)
            .or(partition.default_time)
            .unwrap_or(partition.max_time);
        let time_limit = self.time_to_deadline(entry).map_or(time_limit, |left| Some(left.min(own_limit)));
        let has_more_tasks = matches!(self.jobs[key].member, Member::Rest(..)) && self.jobs[key].count() > 1;
        match self.try_to_start(entry, &Conditions::new(&progress.working, time_limit), Pass::Main) {
            Ok(_) => {
                progress.failed_task.clear();
                progress.starts += 1;
                if has_more_tasks { Next::Task } else { Next::Entry }
            }
            Err(failure) => self.after_failure(entry, failure, progress),
        }
    }

    /// The whole minutes that are left until the job's deadline.
    pub(super) fn time_to_deadline(&self, entry: &Entry) -> Option<Limit> {
        let left = self.jobs[entry.job].deadline? - self.now;
        self.expires_at(self.now + left.rem_euclid(MINUTE) + 1);
        (left >= MINUTE).then(|| Limit::of_minutes(left / MINUTE))
    }

    /// Decides what a job that did not start keeps from those behind it.
    fn after_failure(&mut self, entry: &Entry, failure: Failure, progress: &mut Progress) -> Next {
        let job = &self.jobs[entry.job];
        let mut blocks = match failure {
            Failure::Busy => !entry.preferred() || self.behaviours.preferred_entry_blocks,
            Failure::Limit => self.site.scheduler.stop_at_limit,
            Failure::Licences if self.site.backfill.as_ref().is_some_and(|backfill| backfill.plan_licences) => {
                return Next::Stop;
            }
            Failure::Reservation => {
                entry.reservation.iter().for_each(|&id| progress.working.subtract(&self.reservations[id].nodes));
                false
            }
            Failure::Impossible
                if entry.reservation.is_none() && job.request.choices.len() == 1 && !entry.preferred() =>
            {
                self.hold(entry.job, Reason::BadConstraints);
                false
            }
            Failure::Licences | Failure::Unavailable | Failure::Impossible => false,
        };
        let shape = self.matcher.shape(entry.shape);
        if let Some(required) =
            shape.required.as_ref().filter(|required| required.len() >= shape.own_min_nodes as usize)
        {
            progress.working.subtract(required);
            blocks = false;
        }
        if let Some(id) = entry.reservation.filter(|_| blocks) {
            progress.blocked_reservations.push(id);
            blocks = self.reservations[id].reaches_outside() && self.behaviours.flex_job_blocks_partition;
        }
        if blocks && self.may_reserve(entry, false) {
            return self.block(entry.partition, entry.reservation.is_some(), progress);
        }
        Next::Entry
    }

    /// Whether the job is old and important enough to keep nodes from others.
    pub(super) fn may_reserve(&self, entry: &Entry, without_begin: bool) -> bool {
        let (job, scheduler) = (&self.jobs[entry.job], &self.site.scheduler);
        let standing = job.ways[entry.way()].standing.map(|standing| &self.limits.standings[standing]);
        let threshold =
            standing.and_then(|standing| standing.min_priority_to_reserve).filter(|&threshold| threshold > 0);
        let age = scheduler.min_age_to_reserve;
        entry.priority() >= threshold.unwrap_or(scheduler.min_priority_to_reserve)
            && (age == 0 || job.begin.map_or(without_begin, |begin| self.has_come(begin + age)))
    }

    fn block(&self, partition: PartitionId, spare_reserved_nodes: bool, progress: &mut Progress) -> Next {
        if std::mem::replace(&mut progress.blocked[partition.index()], true) {
            return Next::Stop;
        }
        let nodes = &self.site.partitions[partition].nodes;
        if spare_reserved_nodes {
            let mut unreserved = nodes.clone();
            self.reservations.live().for_each(|(_, booking)| unreserved.subtract(&booking.nodes));
            progress.working.subtract(&unreserved);
        } else {
            progress.working.subtract(nodes);
        }
        Next::Entry
    }
}
