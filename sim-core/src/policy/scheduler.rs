//! What a policy sees and can do.

use std::ops::Index;

use super::machine::{Hold, Machine, Resources, either};
use super::order::{Order, Rank};
use super::queue::Queue;
use super::reservations::Reservations;
use super::tasks::{JobView, Task, Tasks, Ticket};
use crate::SimTime;
use crate::trail::Mark;

/// The queue, the running jobs and the reservations, on a plain pool or a full cluster.
///
/// A job *fits* at a time if its resources are free from then for its whole estimate, beside the running jobs and all
/// reservations. Only a job that fits can start, so no policy can over-allocate or break a reservation that it keeps.
///
/// `scheduler[ticket]` describes a job, and panics if it has left. Everything else ignores a job that is not waiting.
pub struct Scheduler<'a> {
    pub(super) machine: Machine<'a>,
    pub(super) tasks: Tasks,
    pub(super) queue: Queue,
    /// The jobs started since the run last looked.
    pub(super) started: Vec<Rank>,
    /// Once a policy asks for the whole queue: the waiting jobs as last sorted, among some that have left since.
    listed: Option<Vec<Ticket>>,
    reservations: Reservations,
    /// The machine's gains as a search for every job last began.
    reserved_each_at: Mark,
    order: Order,
}

impl Index<Ticket> for Scheduler<'_> {
    type Output = JobView;

    fn index(&self, job: Ticket) -> &JobView {
        &self.tasks[job].view
    }
}

impl Scheduler<'_> {
    /// The present second.
    #[inline]
    pub fn now(&self) -> SimTime {
        self.queue.judge.now
    }

    /// The waiting jobs in the queue's order. Held jobs, and those that could never start, are not among them.
    pub fn queue(&mut self) -> Vec<Ticket> {
        let mut listed = self.take_list();
        listed.retain(|&job| self.waiting(job).is_some());
        self.listed.insert(listed).clone()
    }

    /// The first job of the queue.
    #[inline(always)]
    pub fn head(&mut self) -> Option<Ticket> {
        self.queue.head().map(|rank| rank.ticket)
    }

    /// The job that follows a waiting one in the queue.
    pub fn next_after(&mut self, job: Ticket) -> Option<Ticket> {
        self.queue.next_after(&self.rank(job)?).map(|rank| rank.ticket)
    }

    /// The first job of the queue that fits now, found without trying each.
    #[inline]
    pub fn first_fitting(&mut self) -> Option<Ticket> {
        either!(&mut self.machine, machine => self.queue.first_fitting(machine))
    }

    /// A quick test that spares planning: false if no job's resources are free at this instant, or if
    /// [`first_fitting`](Self::first_fitting) has ruled those jobs out and nothing was released since.
    #[inline]
    pub fn may_start_any(&mut self) -> bool {
        either!(&mut self.machine, machine => self.queue.any_hope(machine))
    }

    /// The running jobs, in no particular order.
    pub fn running(&self) -> impl Iterator<Item = &JobView> {
        self.tasks.iter().map(|task| &task.view).filter(|job| job.start.is_some())
    }

    /// Whether the job fits now.
    pub fn fits_now(&mut self, job: Ticket) -> bool {
        self.reservation(job) == Some(self.now()) || self.find(job, self.now()).is_some()
    }

    /// When the job first fits, if running jobs use all of their estimates.
    pub fn earliest_start(&mut self, job: Ticket) -> Option<SimTime> {
        self.find(job, SimTime::NEVER).map(|hold| hold.span.start).or(self.reservation(job))
    }

    /// Starts the job if it fits now, and tells whether it did.
    #[inline(always)]
    pub fn start(&mut self, job: Ticket) -> bool {
        let now = self.now();
        let Some(Task { queued: Some(rank), hold, .. }) = self.tasks.get(job) else { return false };
        let is_due = hold.as_ref().is_some_and(|hold| hold.span.start <= now);
        (is_due || self.machine.may_have_room(rank.class)) && self.start_if_it_fits(job, is_due)
    }

    /// Reserves the earliest time at which the job fits, and tells that time. Reserving again never makes it later.
    ///
    /// The policy is called at that time. A reservation lapses if the job is not started then, and all are dropped
    /// when a running job outlasts its estimate.
    #[inline]
    pub fn reserve(&mut self, job: Ticket) -> Option<SimTime> {
        self.seek_reservation(job);
        self.reservation(job)
    }

    /// [`reserve`](Self::reserve) for each waiting job in the queue's order. It costs nothing if none can move.
    pub fn reserve_each(&mut self) {
        let gains = self.machine.gains();
        if self.reservations.len() == self.queue.len() && self.reserved_each_at == gains {
            return;
        }
        let mut listed = self.take_list();
        listed.retain(|&job| self.seek_reservation(job));
        (self.listed, self.reserved_each_at) = (Some(listed), gains);
    }

    /// The time reserved for the job.
    #[inline]
    pub fn reservation(&self, job: Ticket) -> Option<SimTime> {
        Some(self.waiting(job)?.hold.as_ref()?.span.start)
    }

    /// The jobs whose reserved time has come, in the order in which their reservations last changed.
    pub fn due(&mut self) -> Vec<Ticket> {
        self.reservations.due(self.now())
    }

    /// Drops every reservation except those of the jobs to `keep`.
    #[inline]
    pub fn keep_reservations(&mut self, mut keep: impl FnMut(Ticket) -> bool) {
        self.retain_reservations(|job, _| keep(job));
    }
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(machine: Machine<'a>, order: Order) -> Self {
        Self {
            machine,
            tasks: Tasks::default(),
            queue: Queue::new(order),
            started: Vec::new(),
            listed: None,
            reservations: Reservations::default(),
            reserved_each_at: Mark::default(),
            order,
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, now: SimTime) {
        self.queue.advance(now);
        self.machine.advance(now);
    }

    /// Gives every waiting job a new rank.
    pub(super) fn rerank(&mut self, mut rerank: impl FnMut(&mut Rank)) {
        self.queue.rerank(|rank| {
            rerank(rank);
            self.tasks[rank.ticket].queued = Some(*rank);
        });
    }

    #[inline]
    fn waiting(&self, job: Ticket) -> Option<&Task> {
        self.tasks.get(job).filter(|task| task.queued.is_some())
    }

    #[inline]
    fn rank(&self, job: Ticket) -> Option<Rank> {
        self.tasks.get(job)?.queued
    }

    #[inline]
    fn find(&mut self, job: Ticket, latest: SimTime) -> Option<Hold> {
        self.machine.find(self.tasks.get(job)?.search(latest)?)
    }

    /// The waiting jobs in order, perhaps among some that have left.
    fn take_list(&mut self) -> Vec<Ticket> {
        let mut listed = self.listed.take().unwrap_or_else(|| self.tasks.iter().map(|task| task.ticket).collect());
        if self.order != Order::Arrival {
            let mut ranks: Vec<Rank> = listed.iter().filter_map(|&job| self.rank(job)).collect();
            ranks.sort_by(|one, other| self.queue.judge.compare(one, other));
            listed = ranks.iter().map(|rank| rank.ticket).collect();
        } else if !listed.is_sorted() {
            listed.sort();
        }
        listed
    }

    /// Reserves the job's earliest fit, and tells whether it is waiting at all.
    #[inline(always)]
    fn seek_reservation(&mut self, job: Ticket) -> bool {
        let Some(task) = self.tasks.get_mut(job) else { return false };
        let Some(search) = task.search(SimTime::NEVER) else { return false };
        match (self.machine.find(search), &mut task.hold) {
            (Some(hold), old) => {
                if old.as_ref().is_none_or(|old| old.span.start != hold.span.start) {
                    self.reservations.set(job, hold.span.start);
                }
                task.replace_hold(hold, &mut self.machine);
            }
            (None, Some(kept)) => kept.searched = self.machine.gains(),
            (None, None) => {}
        }
        true
    }

    #[inline(never)]
    fn start_if_it_fits(&mut self, job: Ticket, is_due: bool) -> bool {
        let (now, task) = (self.now(), &mut self.tasks[job]);
        if !is_due {
            let Some(hold) = task.search(now).and_then(|search| self.machine.find(search)) else { return false };
            task.replace_hold(hold, &mut self.machine);
        }
        let Some(rank) = task.queued.take() else { return false };
        task.view.start = Some(now);
        self.unlist(&rank);
        self.started.push(rank);
        true
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, rank: Rank) {
        self.tasks[rank.ticket].queued = Some(rank);
        self.queue.insert(rank);
        if let Some(listed) = &mut self.listed {
            listed.push(rank.ticket);
        }
    }

    #[inline(always)]
    fn unlist(&mut self, rank: &Rank) {
        self.queue.remove(rank.ticket, rank.class);
        self.reservations.remove(rank.ticket);
    }

    #[inline]
    fn retain_reservations(&mut self, mut keep: impl FnMut(Ticket, SimTime) -> bool) {
        self.reservations.retain(|job, start| {
            let kept = keep(job, start);
            if !kept && let Some(hold) = self.tasks[job].hold.take() {
                self.machine.give_back(&hold);
            }
            kept
        });
    }

    /// Forgets a job that ended or was cancelled.
    #[inline(always)]
    pub(super) fn dismiss(&mut self, job: Ticket) {
        let task = &self.tasks[job];
        if let Some(hold) = &task.hold {
            self.machine.give_back(hold);
        }
        if let Some(rank) = task.queued {
            self.unlist(&rank);
        }
        self.tasks.remove(job);
    }

    /// Lets the reservations lapse that the policy left unused, and tells when the next may be due.
    #[inline]
    pub(super) fn expire_reservations(&mut self) -> SimTime {
        let now = self.now();
        if self.reservations.first() <= now {
            self.retain_reservations(|_, start| start > now);
        }
        self.reservations.first()
    }
}
