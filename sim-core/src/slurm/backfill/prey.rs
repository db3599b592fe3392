//! Whom a cycle's entries may preempt. Like entries share the answer until a job starts or ends.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::slurm::Controller;
use crate::slurm::queue::Entry;
use crate::slurm::room::Prey;
use crate::{PartitionId, QosId};

#[derive(Default)]
pub(super) struct KnownPrey {
    /// The cycle, and the count of starts and ends, for which it holds.
    as_of: (u64, u64),
    by_way: FxHashMap<(PartitionId, Option<QosId>), Rc<Prey>>,
}

impl Controller<'_> {
    /// The jobs that the entry may preempt.
    pub(super) fn prey_of(&mut self, entry: &Entry) -> Option<Rc<Prey>> {
        if entry.preempts && (self.options.plain || self.has_victims_of_its_own(entry)) {
            return Some(Rc::new(self.as_prey(self.preemptable_by(entry))));
        }
        self.prey_at_most(entry)
    }

    /// The jobs on its partition's nodes that the entry could preempt if its priority were the highest.
    #[inline]
    pub(super) fn prey_at_most(&mut self, entry: &Entry) -> Option<Rc<Prey>> {
        if !entry.preempts {
            return None;
        }
        let (known, now) = (&mut self.planner.prey, (self.pass, self.cluster.changes));
        if std::mem::replace(&mut known.as_of, now) != now {
            known.by_way.clear();
        }
        let way = &self.jobs[entry.job].ways[entry.way()];
        let key = (entry.partition, way.qos);
        let prey = known.by_way.get(&key).cloned().unwrap_or_else(|| Rc::new(self.as_prey(self.victims_of(way))));
        self.planner.prey.by_way.insert(key, Rc::clone(&prey));
        Some(prey)
    }
}
