//! Remembering that a pass changed nothing, so that the next like it need not run.

use std::cell::Cell;

use super::Controller;
use crate::SimTime;

/// The kinds of pass that are remembered apart.
#[derive(Clone, Copy)]
pub(super) enum Work {
    LimitedPass,
    FullPass,
    Cycle,
}

#[derive(Default)]
pub(super) struct Shortcuts {
    /// Goes up with every change that a pass could notice.
    pub generation: u64,
    /// The first moment at which one of the present pass's looks at the clock would come out otherwise.
    horizon: Cell<SimTime>,
    /// Whether the present pass has woken backfill.
    pub touched: bool,
    fruitless: [Option<Fruitless>; 3],
}

/// A pass that left everything as it was.
#[derive(Clone, Copy)]
struct Fruitless {
    generation: u64,
    until: SimTime,
    touched: bool,
}

impl Controller<'_> {
    /// Notes a change that a pass could notice.
    pub(super) fn note_change(&mut self) {
        self.shortcuts.generation += 1;
    }

    /// Whether `moment` has come. If not, what the present pass concludes holds only until then.
    pub(super) fn has_come(&self, moment: SimTime) -> bool {
        self.expires_at(moment);
        self.now >= moment
    }

    /// What the present pass concludes holds only until `moment`, if that lies ahead.
    pub(super) fn expires_at(&self, moment: SimTime) {
        if moment > self.now && moment < self.shortcuts.horizon.get() {
            self.shortcuts.horizon.set(moment);
        }
    }

    /// The last pass of a kind, if it changed nothing and nothing has changed since.
    #[inline]
    fn fruitless(&self, work: Work) -> Option<Fruitless> {
        let last = self.shortcuts.fruitless[work as usize].filter(|last| last.generation == self.shortcuts.generation);
        last.filter(|last| self.now < last.until && !self.options.plain && !self.planner.keeps_plans)
    }

    /// If from now on each cycle only wakes the next, and full passes change nothing either: until when that lasts.
    pub(super) fn idles_until(&self) -> Option<SimTime> {
        let cycle = self.fruitless(Work::Cycle).filter(|cycle| cycle.touched || self.planner.left_marks)?;
        Some(cycle.until.min(self.fruitless(Work::FullPass)?.until))
    }

    /// Runs a pass, unless the last of its kind changed nothing and nothing has changed since.
    pub(super) fn unless_fruitless(&mut self, work: Work, pass: impl FnOnce(&mut Self)) {
        let generation = self.shortcuts.generation;
        if let Some(last) = self.fruitless(work) {
            if last.touched {
                self.touch();
            }
            return;
        }
        self.pass += 1;
        self.shortcuts.horizon.set(SimTime::NEVER);
        self.shortcuts.touched = false;
        pass(self);
        let Shortcuts { horizon, touched, .. } = &self.shortcuts;
        self.shortcuts.fruitless[work as usize] =
            Some(Fruitless { generation, until: horizon.get(), touched: *touched });
    }
}
