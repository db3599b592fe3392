//! The backfill cycle: jobs start out of order where they delay no plan of a job ahead of them.

mod batches;
mod claims;
mod cycle;
mod effects;
mod estimate;
mod ground;
mod head_start;
mod leap;
mod plan;
mod prey;
mod recall;
mod relevance;
mod table;
mod turn;

use std::collections::VecDeque;

use self::cycle::{Cycle, effective_rate};
use self::head_start::HeadStarts;
use self::prey::KnownPrey;
use self::recall::Recall;
use self::table::Table;
use super::Controller;
use super::queue::Entry;
use super::shortcut::Work;
use crate::Seconds;
use crate::explain::Plan;

/// What outlasts a cycle.
#[derive(Default)]
pub(super) struct Planner {
    /// Whether the last cycle claimed a node that is not full; clearing that mark wakes the cycle after next.
    pub left_marks: bool,
    /// How long the last cycle took on a busy controller.
    took: Seconds,
    spare_table: Table,
    recall: Recall,
    head_starts: HeadStarts,
    prey: KnownPrey,
    /// By shape, the fewest and the most CPUs that a trial can give.
    cpu_ranges: Vec<Option<(u32, u32)>>,
    /// Whether an observer wants cycles run in full, with their claims kept.
    pub keeps_plans: bool,
    /// The last cycle's claims in order, if they were kept.
    pub plans: Vec<Plan>,
}

impl Controller<'_> {
    pub(super) fn backfill(&mut self) {
        if self.planner.left_marks {
            self.touch();
        }
        self.examine_waiting_jobs(true);
        self.planner.plans.clear();
        if self.queue.is_empty() {
            (self.planner.left_marks, self.planner.took) = (false, 0);
            self.note_change();
        } else {
            self.unless_fruitless(Work::Cycle, |this| this.walk_queue(Self::plan_in_order));
        }
        self.timers.last_cycle = self.now + self.planner.took;
        if self.timers.last_touch == self.now {
            self.timers.last_touch = self.timers.last_cycle;
        }
    }

    fn plan_in_order(&mut self, entries: &VecDeque<Entry>) {
        let Some(mut cycle) = self.open_cycle() else { return };
        let mut position = 0;
        while position < entries.len()
            && !cycle.over
            && cycle.tests < cycle.most_tests
            && let Some(next) = self.next_worth_a_turn(&mut cycle, entries, position)
        {
            let entry = &entries[next];
            position = next + 1;
            if !self.is_in_cycle(entry) {
                continue;
            }
            let before = self.jobs[entry.job].status;
            self.consider(&mut cycle, entry);
            self.copy_failed_task_reason(entry, &cycle.failed_task);
            self.note_reason(entry.job, before);
        }
        if cycle.claimed {
            self.touch();
        }
        let took = cycle
            .settings
            .tests_per_second
            .map_or(0, |rate| (f64::from(cycle.tests) / effective_rate(&cycle.settings, rate)) as Seconds);
        (self.planner.left_marks, self.planner.took, self.planner.spare_table) = (cycle.left_marks, took, cycle.table);
    }

    /// Whether the entry's job still waits to be tried.
    #[inline]
    fn is_in_cycle(&self, entry: &Entry) -> bool {
        self.jobs.get(entry.job).is_some_and(|job| entry.belongs_to(job) && !job.held)
    }
}
