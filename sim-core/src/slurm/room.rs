//! Telling hopeless trials apart without running them, and narrowing the others to the nodes that matter.

use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Controller;
use super::cluster::{Cluster, Resident, Running};
use super::job::JobKey;
use super::outlook::Readiness;
use crate::matcher::ShapeId;
use crate::{NodeId, NodeSet, SimTime};

/// Jobs that a trial may take off their nodes, whenever they end.
#[derive(Default)]
pub(super) struct Prey {
    keys: FxHashSet<JobKey>,
    nodes: Option<NodeSet>,
}

impl Prey {
    #[inline]
    pub fn none() -> &'static Self {
        static NONE: Prey = Prey { keys: FxHashSet::with_hasher(FxBuildHasher), nodes: None };
        &NONE
    }

    #[inline]
    pub fn or_none(prey: &Option<Rc<Self>>) -> &Self {
        prey.as_deref().unwrap_or(Self::none())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    #[inline]
    pub fn includes(&self, key: JobKey) -> bool {
        !self.is_empty() && self.keys.contains(&key)
    }

    #[inline]
    pub fn nodes(&self) -> Option<&NodeSet> {
        self.nodes.as_ref()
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

impl Readiness {
    /// Those of the nodes that reach the floor as they are or, with `gone`, might without those jobs.
    #[inline]
    pub fn worth_a_look(&mut self, nodes: &NodeSet, gone: Option<Gone<'_>>, cluster: &Cluster) -> NodeSet {
        let Some(Gone { through, prey }) = gone else { return nodes.and(&self.now) };
        // A bound that names no job is a boundary of the table, at which many jobs make an attempt.
        let mut ready = match through == Running::last_by(through.end) {
            true => self.among_at_recurring(nodes, through.end, cluster),
            false => self.among(nodes, through.end),
        };
        prey.nodes.iter().for_each(|with_prey| ready.unite(&nodes.and(with_prey)));
        ready
    }
}

impl Controller<'_> {
    pub(super) fn as_prey(&self, keys: impl Iterator<Item = JobKey>) -> Prey {
        let keys: FxHashSet<JobKey> = keys.collect();
        let nodes = (!keys.is_empty()).then(|| {
            let mut nodes = self.site.no_nodes();
            keys.iter().for_each(|&key| self.cluster.footprints[key].add_to(&mut nodes));
            nodes
        });
        Prey { keys, nodes }
    }

    /// Those of the nodes that might make an offer as they are or, with `gone`, without those jobs.
    #[inline]
    pub(super) fn worth_a_look(&mut self, shape: ShapeId, nodes: &NodeSet, gone: Option<Gone<'_>>) -> NodeSet {
        if self.options.plain {
            return nodes.clone();
        }
        self.outlook.of(shape, &self.matcher, &self.cluster).worth_a_look(nodes, gone, &self.cluster)
    }

    /// Before this time, too few of the nodes reach the shape's floor.
    #[inline]
    pub(super) fn earliest_room(&mut self, shape: ShapeId, nodes: &NodeSet) -> SimTime {
        if self.options.plain {
            return SimTime(i64::MIN);
        }
        let fewest = self.matcher.shape(shape).node_range.0;
        self.outlook.of(shape, &self.matcher, &self.cluster).times.when_enough(nodes, fewest as usize)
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
