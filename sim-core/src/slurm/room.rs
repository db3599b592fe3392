//! Telling hopeless trials apart without running them, and narrowing the others to the nodes that matter.

use super::Controller;
use super::cluster::{Resident, Running};
use super::job::JobKey;
use crate::matcher::ShapeId;
use crate::{NodeId, NodeSet};

/// Jobs that a trial may take off their nodes, whenever they end.
#[derive(Default)]
pub(super) struct Prey {
    /// Sorted.
    keys: Vec<JobKey>,
    nodes: Option<NodeSet>,
}

impl Prey {
    #[inline]
    pub fn none() -> &'static Self {
        static NONE: Prey = Prey { keys: Vec::new(), nodes: None };
        &NONE
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    #[inline]
    pub fn includes(&self, key: JobKey) -> bool {
        !self.is_empty() && self.keys.binary_search(&key).is_ok()
    }

    #[inline]
    pub fn is_on(&self, node: NodeId) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| nodes.contains(node))
    }
}

/// The jobs that are imagined gone: the prey, and all up to one in the order of their ends.
#[derive(Clone, Copy)]
pub(super) struct Gone<'a> {
    pub through: Running,
    pub prey: &'a Prey,
}

impl Gone<'_> {
    /// Those among a node's jobs.
    #[inline]
    pub fn among(self, node: NodeId, residents: &[Resident]) -> impl Iterator<Item = &Resident> {
        let has_prey = self.prey.is_on(node);
        let in_question = residents.iter().take_while(move |resident| has_prey || resident.order <= self.through);
        in_question.filter(move |resident| resident.order <= self.through || self.prey.includes(resident.order.job))
    }
}

impl Controller<'_> {
    pub(super) fn as_prey(&self, mut keys: Vec<JobKey>) -> Prey {
        if keys.is_empty() {
            return Prey::default();
        }
        keys.sort_unstable();
        let shares = keys.iter().flat_map(|&key| &self.jobs[key].running().placement.shares);
        Prey { nodes: Some(NodeSet::of(self.site.nodes.len(), shares.map(|share| share.node))), keys }
    }

    /// Those of the nodes that might make an offer as they are or, with `gone`, without those jobs.
    #[inline]
    pub(super) fn worth_a_look(&mut self, shape: ShapeId, mut nodes: NodeSet, gone: Option<Gone<'_>>) -> NodeSet {
        if self.options.plain {
            return nodes;
        }
        let readiness = self.outlook.of(shape, &self.matcher, &self.cluster);
        match gone {
            None => nodes.intersect(&readiness.now),
            Some(Gone { through, prey }) => {
                let with_prey = prey.nodes.as_ref().map(|with_prey| nodes.and(with_prey));
                if through == Running::last_by(through.end) {
                    readiness.keep_by_recurring(&mut nodes, through.end, &self.cluster);
                } else {
                    readiness.times.keep_by(&mut nodes, through.end);
                }
                with_prey.iter().for_each(|with_prey| nodes.unite(with_prey));
            }
        }
        nodes
    }

    /// Whether nodes that are worth a look might add up to the request. If not, a trial on them fails.
    #[inline]
    pub(super) fn might_hold(&self, id: ShapeId, nodes: &NodeSet, gone: Option<Gone<'_>>) -> bool {
        let (fewest, plenty) = self.matcher.shape(id).node_range;
        let has = |count: u32| nodes.has_at_least(count as usize);
        self.options.plain || has(fewest) && (plenty <= fewest || has(plenty) || self.ceilings_cover(id, nodes, gone))
    }

    fn ceilings_cover(&self, id: ShapeId, nodes: &NodeSet, gone: Option<Gone<'_>>) -> bool {
        let adds_up = self.matcher.shape(id).max_nodes > 1;
        let (mut count, mut cpus, mut gpus) = (0, 0, 0);
        nodes.iter().any(|node| {
            let mut spare = self.cluster.spare[node];
            if let Some(gone) = gone {
                gone.among(node, &self.cluster.residents[node]).for_each(|resident| spare = spare + resident.bulk);
            }
            let Some(most) = self.matcher.ceiling_with(id, node, spare) else { return false };
            if !adds_up {
                (cpus, gpus) = (0, 0);
            }
            (count, cpus, gpus) = (count + 1, cpus + u64::from(most.cpus), gpus + u64::from(most.gpus));
            self.matcher.could_cover(id, count, cpus, gpus)
        })
    }
}
