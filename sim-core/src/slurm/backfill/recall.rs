//! Trials that need not run again. Most plans lie on nodes that are empty by then, and cycles repeat them.

use rustc_hash::FxHashMap;

use super::estimate::Question;
use crate::NodeSet;
use crate::matcher::{ShapeId, Trial};
use crate::slurm::Controller;

/// Past so many answers the memory starts afresh.
const MOST_ANSWERS: usize = 4096;
/// On a cluster of more nodes, a question seldom comes twice.
const MOST_NODES: usize = 1024;

/// What a request gets on nodes that are all empty, which holds for good.
#[derive(Default)]
pub(super) struct Recall(FxHashMap<Request, Trial>);

#[derive(PartialEq, Eq, Hash)]
struct Request {
    shape: ShapeId,
    nodes: NodeSet,
    no_sharing: bool,
    switches_waived: bool,
}

impl Controller<'_> {
    /// The trial that `run` gives on these empty nodes, unless it is known already.
    #[inline]
    pub(super) fn recall_trial(
        &mut self,
        question: &Question<'_>,
        nodes: &NodeSet,
        run: impl FnOnce(&mut Self) -> Option<Trial>,
    ) -> Option<Trial> {
        let cluster = &self.cluster;
        let rank_by_weight_alone =
            cluster.leaving.is_empty() && cluster.powered_down.is_empty() && cluster.powering_up.is_empty();
        if !rank_by_weight_alone || cluster.usage.len() > MOST_NODES {
            return run(self);
        }
        let Question { shape, no_sharing, switches_waived, .. } = *question;
        let request = Request { shape, nodes: nodes.clone(), no_sharing, switches_waived };
        if let Some(known) = self.planner.recall.0.get(&request) {
            return Some(known.clone());
        }
        let (trial, answers) = (run(self)?, &mut self.planner.recall.0);
        if answers.len() >= MOST_ANSWERS {
            answers.clear();
        }
        answers.insert(request, trial.clone());
        Some(trial)
    }
}
