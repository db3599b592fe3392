//! What an observer sees of the controller. Nothing here changes a result.

mod idle;
mod moment;

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::Controller;
use super::job::JobKey;
use crate::matcher::ShapeId;
use crate::run::Observer;
use crate::{NodeSet, SimTime};

/// What the controller keeps for an observer of idle time.
#[derive(Default)]
pub(super) struct Stage {
    watched: bool,
    /// Jobs that may have begun or ceased to wait, or changed their reason.
    noted: Vec<JobKey>,
    reserved: NodeSet,
    /// When the pass that may pass over jobs last ran, as last seen.
    last_look: Option<SimTime>,
    /// The shapes within backfill's depth, and the generation for which that holds.
    within_depth: (Option<u64>, FxHashSet<ShapeId>),
}

impl Stage {
    pub fn new(observer: &mut dyn Observer, nodes: usize) -> Self {
        Self { watched: observer.idle_meter().is_some(), reserved: NodeSet::none(nodes), ..Self::default() }
    }

    #[inline]
    pub fn note(&mut self, key: JobKey) {
        if self.watched {
            self.noted.push(key);
        }
    }
}

impl Controller<'_> {
    /// Shows the observer the state that lasts until the `next` second of note. It breaks when the observer has seen enough.
    pub(super) fn show(&mut self, observer: &mut dyn Observer, next: Option<SimTime>) -> ControlFlow<()> {
        if self.stage.watched
            && let Some(meter) = observer.idle_meter()
        {
            self.meter_idle_time(meter);
        }
        observer.inquiry().map_or(ControlFlow::Continue(()), |inquiry| self.answer(inquiry, next))
    }
}
