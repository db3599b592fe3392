//! What an empty cluster could hold, which the passes ask again and again.

use rustc_hash::FxHashMap;

use crate::NodeSet;
use crate::matcher::{Matcher, ShapeId, Shortfall};

/// Remembers which nodes the matcher picks from a set on an empty cluster.
#[derive(Default)]
pub(super) struct Feasibility {
    known: FxHashMap<ShapeId, Vec<Answer>>,
}

struct Answer {
    offered: NodeSet,
    picked: Result<NodeSet, Shortfall>,
}

/// Sets of nodes remembered per shape; a shape is rarely offered more than a few different ones.
const ANSWERS_KEPT: usize = 4;

impl Feasibility {
    /// Whether these nodes include some that have been seen to hold the shape.
    pub fn is_known_to_fit(&self, shape: ShapeId, nodes: &NodeSet) -> bool {
        let mut answers = self.known.get(&shape).into_iter().flatten();
        answers.any(|answer| answer.picked.as_ref().is_ok_and(|picked| picked.is_subset(nodes)))
    }

    pub fn test(&mut self, matcher: &mut Matcher, shape: ShapeId, nodes: &NodeSet) -> &Result<NodeSet, Shortfall> {
        let answers = self.known.entry(shape).or_default();
        let position = answers.iter().position(|answer| answer.offered == *nodes).unwrap_or_else(|| {
            answers.truncate(ANSWERS_KEPT - 1);
            answers.push(Answer { offered: nodes.clone(), picked: matcher.could_ever_fit(shape, nodes) });
            answers.len() - 1
        });
        answers[..=position].rotate_right(1);
        &answers[0].picked
    }
}
