//! What a policy sees and can do.

use std::ops::Index;

use super::machine::{Hold, Machine, Resources, Search};
use super::order::{Order, Rank};
use super::queue::Queue;
use super::tasks::{JobView, Task, Tasks, Ticket};
use crate::SimTime;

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
    /// Every waiting job as last sorted, among jobs that have left the queue since.
    listed: Vec<Ticket>,
    reserved: Vec<Ticket>,
    /// No reservation starts earlier.
    first_reservation: SimTime,
    reservation_changes: u64,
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
        let mut ranks: Vec<Rank> = self.listed.iter().filter_map(|&job| self.rank(job)).collect();
        ranks.sort_by(|one, other| self.queue.judge.compare(one, other));
        self.listed.clear();
        self.listed.extend(ranks.iter().map(|rank| rank.ticket));
        self.listed.clone()
    }

    /// The first job of the queue.
    #[inline]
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
        self.queue.first_fitting(&mut self.machine).map(|rank| rank.ticket)
    }

    /// Whether any waiting job's resources are free at this instant. If not, no planning can start one.
    #[inline]
    pub fn has_room(&mut self) -> bool {
        self.queue.any_has_room(&mut self.machine)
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
    #[inline]
    pub fn start(&mut self, job: Ticket) -> bool {
        let fits = self.reservation(job) == Some(self.now()) || self.move_up(job, self.now());
        if fits {
            self.begin(job);
        }
        fits
    }

    /// Reserves the earliest time at which the job fits, and tells that time. Reserving again never makes it later.
    ///
    /// The policy is called at that time. A reservation lapses if the job is not started then, and all are dropped
    /// when a running job outlasts its estimate.
    #[inline]
    pub fn reserve(&mut self, job: Ticket) -> Option<SimTime> {
        self.move_up(job, SimTime::NEVER);
        self.reservation(job)
    }

    /// The time reserved for the job.
    #[inline]
    pub fn reservation(&self, job: Ticket) -> Option<SimTime> {
        Some(self.waiting(job)?.hold.as_ref()?.span.start)
    }

    /// The jobs whose reserved time has come, in the order in which their reservations last changed.
    pub fn due(&self) -> Vec<Ticket> {
        if self.first_reservation > self.now() {
            return Vec::new();
        }
        let mut due: Vec<_> =
            self.reserved.iter().copied().filter(|&job| self.reservation(job) == Some(self.now())).collect();
        due.sort_unstable_by_key(|&job| self.tasks[job].reserved_as);
        due
    }

    /// Drops every reservation except those of the jobs to `keep`.
    #[inline]
    pub fn keep_reservations(&mut self, mut keep: impl FnMut(Ticket) -> bool) {
        self.reserved.retain(|&job| {
            let kept = keep(job);
            if !kept && let Some(hold) = self.tasks[job].hold.take() {
                self.machine.give_back(&hold);
            }
            kept
        });
    }
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(machine: Machine<'a>, order: Order) -> Self {
        Self {
            machine,
            tasks: Tasks::default(),
            queue: Queue::new(order),
            started: Vec::new(),
            listed: Vec::new(),
            reserved: Vec::new(),
            first_reservation: SimTime::NEVER,
            reservation_changes: 0,
        }
    }

    #[inline]
    pub(super) fn advance(&mut self, now: SimTime) {
        self.queue.advance(now);
        self.machine.advance(now);
    }

    #[inline]
    fn waiting(&self, job: Ticket) -> Option<&Task> {
        self.tasks.get(job).filter(|task| task.queued.is_some())
    }

    #[inline]
    fn rank(&self, job: Ticket) -> Option<Rank> {
        self.tasks.get(job)?.queued.map(|(_, rank)| rank)
    }

    #[inline]
    fn find(&mut self, job: Ticket, latest: SimTime) -> Option<Hold> {
        let task = self.tasks.get(job)?;
        let (seat, rank) = task.queued.as_ref()?;
        self.machine.find(Search { class: seat.class, duration: rank.estimate, latest, own: task.hold.as_ref() })
    }

    /// Reserves the earliest fit up to `latest`, if there is a new one.
    #[inline]
    fn move_up(&mut self, job: Ticket, latest: SimTime) -> bool {
        let Some(hold) = self.find(job, latest) else { return false };
        let task = &mut self.tasks[job];
        match &task.hold {
            Some(old) => self.machine.give_back(old),
            None => self.reserved.push(job),
        }
        self.machine.take(&hold);
        if task.hold.as_ref().is_none_or(|old| old.span != hold.span) {
            self.reservation_changes += 1;
            task.reserved_as = self.reservation_changes;
        }
        self.first_reservation = self.first_reservation.min(hold.span.start);
        task.hold = Some(hold);
        true
    }

    /// Turns a job's hold into its run.
    #[inline]
    fn begin(&mut self, job: Ticket) {
        self.started.extend(self.rank(job));
        self.dequeue(job);
        self.tasks[job].view.start = Some(self.queue.judge.now);
    }

    #[inline]
    pub(super) fn enqueue(&mut self, rank: Rank) {
        if self.listed.len() > 2 * self.queue.len() + 64 {
            self.listed.retain(|&job| self.tasks.get(job).is_some_and(|task| task.queued.is_some()));
        }
        let task = &mut self.tasks[rank.ticket];
        if let Ok(class) = task.class {
            task.queued = Some((self.queue.insert(class, rank), rank));
            self.listed.push(rank.ticket);
        }
    }

    #[inline]
    fn dequeue(&mut self, job: Ticket) {
        let task = &mut self.tasks[job];
        let Some((seat, rank)) = task.queued.take() else { return };
        self.queue.remove(seat, &rank);
        if task.hold.is_some()
            && let Some(position) = self.reserved.iter().rposition(|&other| other == job)
        {
            self.reserved.swap_remove(position);
        }
    }

    /// Forgets a job that ended or was cancelled.
    #[inline]
    pub(super) fn dismiss(&mut self, job: Ticket) {
        self.dequeue(job);
        if let Some(hold) = &self.tasks[job].hold {
            self.machine.give_back(hold);
        }
        self.tasks.remove(job);
    }

    /// Lets the reservations lapse that the policy left unused, and tells when the next may be due.
    #[inline]
    pub(super) fn expire_reservations(&mut self) -> SimTime {
        if self.reserved.is_empty() {
            self.first_reservation = SimTime::NEVER;
        } else if self.first_reservation <= self.now() {
            let mut unused = self.due();
            unused.sort_unstable();
            if !unused.is_empty() {
                self.keep_reservations(|job| unused.binary_search(&job).is_err());
            }
            let starts = self.reserved.iter().filter_map(|&job| self.reservation(job));
            self.first_reservation = starts.min().unwrap_or(SimTime::NEVER);
        }
        self.first_reservation
    }
}
