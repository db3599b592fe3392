//! Seeded random node failures and their repairs.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Controller;
use crate::events::EventQueue;
use crate::site::{Failures, NodeChange};
use crate::{NodeId, NodeSet, Seconds, SimTime, Site};

/// Keeps these draws apart from every other use of the seed.
const STREAM: u64 = 0x6661_696c;

/// Each node's next failure or repair. The times depend on the seed alone, so every variant meets the same ones.
#[derive(Default)]
pub(super) struct Breakdowns {
    /// The node, and whether it is being repaired.
    due: EventQueue<(NodeId, bool)>,
    random: Option<(Failures, ChaCha8Rng)>,
}

impl Breakdowns {
    pub fn new(site: &Site, seed: u64) -> Self {
        let mut breakdowns = Self::default();
        if let Some(failures) = site.failures {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(STREAM);
            breakdowns.random = Some((failures, random));
            for (node, _) in site.each_node() {
                breakdowns.draw(node, SimTime::ZERO, false);
            }
        }
        breakdowns
    }

    pub fn next(&self) -> Option<SimTime> {
        self.due.peek().map(|(time, _)| time)
    }

    fn draw(&mut self, node: NodeId, now: SimTime, repair: bool) -> Option<SimTime> {
        let (failures, random) = self.random.as_mut()?;
        let mean = if repair { failures.mean_repair } else { failures.mean_uptime };
        let time = now + ((-(1.0 - random.random::<f64>()).ln() * mean as f64) as Seconds).max(1);
        self.due.schedule(time, (node, repair));
        Some(time)
    }
}

impl Controller<'_> {
    pub(super) fn break_and_repair_nodes(&mut self) {
        while let Some((_, (node, repaired))) = self.breakdowns.due.peek().filter(|&(time, _)| time <= self.now) {
            self.breakdowns.due.pop();
            let next = self.breakdowns.draw(node, self.now, !repaired);
            // Jobs wait for the repair of what broke while there was work, so that a failure never strands them.
            if let Some(repair) =
                next.filter(|_| !repaired && (self.cluster.has_jobs() || self.next_arrival_time().is_some()))
            {
                self.timers.awaited_until = self.timers.awaited_until.max(repair);
            }
            if self.site.nodes[node].state == crate::site::InitialState::Up {
                let nodes = NodeSet::of(self.site.nodes.len(), [node]);
                self.change_nodes(&nodes, if repaired { NodeChange::Resume } else { NodeChange::Down });
                self.note_change();
                self.touch();
                self.let_jobs_leave();
            }
        }
    }
}
