//! The textbook policies. They use nothing but the public interface.

use super::{Policy, Scheduler, Ticket};

/// First come, first served: starts the head of the queue while it fits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fcfs;

impl Policy for Fcfs {
    #[inline(always)]
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        while let Some(head) = scheduler.head()
            && scheduler.start(head)
        {}
    }
}

/// Reserves for the first blocked jobs, and starts any other that delays none of them. With one reservation it is EASY.
#[derive(Clone, Copy, Debug)]
pub struct Backfilling {
    /// How many blocked jobs get a reservation.
    pub reservations: u32,
}

impl Policy for Backfilling {
    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        let Some(head) = scheduler.head() else { return };
        scheduler.keep_reservations(|job| job == head);
        Fcfs.schedule(scheduler);
        if scheduler.head().is_none() || !scheduler.may_start_any() {
            return;
        }
        let mut blocked = None;
        for _ in 0..self.reservations {
            blocked = next_blocked(scheduler, blocked);
            let Some(job) = blocked else { return };
            scheduler.reserve(job);
        }
        while let Some(job) = scheduler.first_fitting()
            && scheduler.start(job)
        {}
    }
}

/// Starts the jobs that follow `previous` up to one that does not fit. With no previous job, that is the head.
fn next_blocked(scheduler: &mut Scheduler<'_>, previous: Option<Ticket>) -> Option<Ticket> {
    let Some(previous) = previous else { return scheduler.head() };
    loop {
        let job = scheduler.next_after(previous)?;
        if !scheduler.start(job) {
            return Some(job);
        }
    }
}

/// Promises each job a start when it arrives, and moves jobs earlier, one at a time, as others end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conservative;

impl Policy for Conservative {
    fn job_queued(&mut self, scheduler: &mut Scheduler<'_>, job: Ticket) {
        scheduler.reserve(job);
    }

    fn plan_changed(&mut self, scheduler: &mut Scheduler<'_>) {
        scheduler.reserve_each();
    }

    fn schedule(&mut self, scheduler: &mut Scheduler<'_>) {
        for job in scheduler.due() {
            scheduler.start(job);
        }
    }
}
