//! What the controller does within one second, and in which order.

use super::Controller;
use super::main_pass::Depth;
use super::timers::{Event, RESERVATION_CHECK, SWEEP};
use crate::Seconds;
use crate::run::RunError;

impl Controller<'_> {
    pub(super) fn run_second(&mut self) -> Result<(), RunError> {
        if !self.is_calm() {
            self.keep_house();
        }
        self.issue_timed_pass();
        if self.is_calm() {
            self.timers.next_exits = self.now + 1;
        } else {
            self.take_news()?;
        }
        if self.cycle_is_due() {
            self.backfill();
            self.let_jobs_leave();
        }
        self.log_reasons();
        Ok(())
    }

    /// Ends, commands and submissions.
    fn take_news(&mut self) -> Result<(), RunError> {
        self.hear_from_resumed_nodes();
        self.let_jobs_leave();
        self.timers.next_exits = self.now + 1;
        self.take_events(|event| matches!(event, Event::Leave(_) | Event::Exit(_)));
        self.break_and_repair_nodes();
        self.obey_commands();
        self.take_events(|event| matches!(event, Event::Cancel(..)));
        self.take_submissions()
    }

    /// The periodic work that opens a second.
    fn keep_house(&mut self) {
        if self.site.priority.multifactor && self.is_multiple_of(self.site.priority.period) {
            self.recalculate_priorities();
        }
        if self.site.preemption.gang && self.is_multiple_of(self.site.scheduler.time_slice) {
            self.rotate();
        }
        self.switch_nodes();
        if !self.reservations.is_empty() && self.is_multiple_of(RESERVATION_CHECK) {
            self.check_reservations();
        }
        self.take_events(|event| matches!(event, Event::Overrun(_)));
        if self.sweeps() && self.is_multiple_of(SWEEP) {
            self.end_jobs_past_their_limits();
            self.retire_reservations();
        }
        if self.next_ping(self.now) == self.now {
            self.touch();
        }
        if self.purge_has_work() && self.is_multiple_of(self.purge_period()) {
            self.purge_waiting_jobs();
        }
        while let Some((_, jobs)) = self.timers.purges.pop_front_if(|(time, _)| *time <= self.now) {
            self.timers.listed_jobs = self.timers.listed_jobs.saturating_sub(jobs);
            self.touch();
        }
    }

    fn issue_timed_pass(&mut self) {
        let Some(interval) = self.site.scheduler.interval else {
            self.timers.deferred = None;
            return;
        };
        if self.is_multiple_of(interval) {
            self.timers.deferred = None;
            self.note_eligible_times();
            self.issue_pass(Depth::Full);
        } else if self.timers.deferred.take_if(|time| *time <= self.now).is_some() {
            self.timers.last_deferred_pass = self.now;
            self.note_eligible_times();
            self.issue_pass(Depth::Limited);
        } else if self.timers.postponed.is_some_and(|(time, _)| time <= self.now) {
            self.issue_pass(Depth::Limited);
        }
    }

    /// Handles the events that are due, for as long as they are of the wanted kinds.
    fn take_events(&mut self, wanted: impl Fn(Event) -> bool) {
        while let Some((_, event)) = self.events.peek().filter(|&(time, event)| time <= self.now && wanted(event)) {
            self.events.pop();
            match event {
                Event::Overrun(due) => self.overrun(due.key),
                Event::Leave(due) => self.leave(due.key),
                Event::Exit(due) => self.exit(due.key),
                Event::Cancel(due, array) => {
                    self.cancel(due, array);
                    self.let_jobs_leave();
                }
            }
        }
    }

    /// Jobs that were just killed leave their nodes, each followed by its own pass.
    pub(super) fn let_jobs_leave(&mut self) {
        self.take_events(|event| matches!(event, Event::Leave(_)));
    }

    fn cycle_is_due(&self) -> bool {
        self.next_cycle().is_some_and(|time| time <= self.now) && self.recently_ended().next().is_none()
    }

    fn is_multiple_of(&self, period: Seconds) -> bool {
        self.now.0 % period == 0 && self.now.0 > 0
    }
}
