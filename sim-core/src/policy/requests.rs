//! Sorts the jobs that a full cluster admits into classes.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::machine::{Accepted, ClassId, Size};
use crate::admission::{Admission, Admitted, Choice, Refusal};
use crate::matcher::{Amounts, Attempt, Matcher, NodeUsage, ShapeId};
use crate::reason::Reason;
use crate::run::RunError;
use crate::site::InitialState;
use crate::{JobId, Limit, NodeId, NodeSet, Site, Workload};

/// A request in one partition, with the nodes in service that could hold it.
pub(super) struct Way {
    pub shape: ShapeId,
    pub nodes: NodeSet,
}

type Shapes = SmallVec<[ShapeId; 2]>;

pub(super) struct Requests<'a> {
    site: &'a Site,
    workload: &'a Workload,
    admission: Admission,
    pub in_service: NodeSet,
    idle: Vec<NodeUsage>,
    /// Each class's ways, the preferred first.
    classes: Vec<Vec<Way>>,
    /// `None` for shapes of which none fits even on the idle cluster.
    by_shapes: FxHashMap<Shapes, Option<ClassId>>,
    by_name: FxHashMap<&'a str, NodeId>,
}

impl<'a> Requests<'a> {
    pub fn new(site: &'a Site, workload: &'a Workload, matcher: &Matcher) -> Result<Self, RunError> {
        let in_service =
            site.each_node().filter(|(_, node)| matches!(node.state, InitialState::Up | InitialState::PoweredDown));
        Ok(Self {
            site,
            workload,
            admission: Admission::new(site, workload)?,
            in_service: NodeSet::of(site.nodes.len(), in_service.map(|(id, _)| id)),
            idle: matcher.idle_cluster(),
            classes: Vec::new(),
            by_shapes: FxHashMap::default(),
            by_name: site.each_node().map(|(id, node)| (node.name.as_str(), id)).collect(),
        })
    }

    pub fn classes(&self) -> usize {
        self.classes.len()
    }

    pub fn ways(&self, class: ClassId) -> &[Way] {
        &self.classes[class]
    }

    pub fn admit(&mut self, job: JobId, matcher: &mut Matcher) -> Result<Result<Accepted, Box<Refusal>>, RunError> {
        Ok(match self.admission.admit(self.site, self.workload, job, matcher)? {
            Err(refusal) | Ok(Admitted { late_refusal: Some(refusal), .. }) => Err(Box::new(refusal)),
            Ok(admitted) => Ok(self.accept(job, &admitted, matcher)),
        })
    }

    fn accept(&mut self, job: JobId, admitted: &Admitted, matcher: &mut Matcher) -> Accepted {
        let (qos, choices) = (admitted.qos.first().copied(), &admitted.request.choices);
        let obstacle = |choice: &Choice| choice.obstacle(self.site, admitted.time_limit, qos, false);
        let mut open: SmallVec<[Choice; 2]> =
            choices.iter().copied().filter(|choice| obstacle(choice).is_none()).collect();
        open.sort_by_key(|choice| Reverse(self.site.partitions[choice.partition].tier));
        let never = obstacle(&choices[0]).filter(|_| open.is_empty()).unwrap_or(Reason::NodeNotAvailable);
        let shapes = open.iter().flat_map(|choice| choice.preferred).chain(open.iter().map(|choice| choice.shape));
        let class = self.class_of(shapes.collect(), matcher).ok_or(never);

        let first = open.first().unwrap_or(&choices[0]);
        let shape = matcher.shape(first.shape);
        let size = size_from(&matcher.requested_amounts(first.shape, shape.min_nodes, shape.min_cpus));
        // Only Slurm rounds limits up to minutes.
        let typed =
            self.workload.jobs[job].time_limit.filter(|typed| Some(typed.in_whole_minutes()) == admitted.time_limit);
        let strictest = open.iter().map(|choice| self.site.partitions[choice.partition].max_time).min();
        let limit = typed.or(admitted.time_limit).or(strictest).unwrap_or(Limit::UNLIMITED);
        Accepted { class, size, limit, partition: Some(choices[0].partition), association: admitted.association, qos }
    }

    /// The class on exactly the named nodes.
    pub fn pinned(&mut self, class: ClassId, names: &[String], matcher: &mut Matcher) -> Option<ClassId> {
        let nodes: Vec<NodeId> =
            names.iter().map(|name| self.by_name.get(name.as_str()).copied()).collect::<Option<_>>()?;
        let nodes = NodeSet::of(self.site.nodes.len(), nodes);
        let ways = self.classes[class].iter().filter(|way| !nodes.is_empty() && nodes.is_subset(&way.nodes));
        let shapes = ways.map(|way| matcher.pinned_to(way.shape, &nodes)).collect();
        self.class_of(shapes, matcher)
    }

    fn class_of(&mut self, shapes: Shapes, matcher: &mut Matcher) -> Option<ClassId> {
        *self.by_shapes.entry(shapes).or_insert_with_key(|shapes| {
            let ways = shapes.iter().filter_map(|&shape| {
                let nodes = matcher.shape(shape).suitable.and(&self.in_service);
                let attempt = Attempt { switches_waived: true, no_sharing: true, ..Attempt::new(shape, &nodes) };
                matcher.place(&attempt, &self.idle).is_ok().then_some(Way { shape, nodes })
            });
            let ways: Vec<Way> = ways.collect();
            (!ways.is_empty()).then(|| {
                self.classes.push(ways);
                ClassId::at(self.classes.len() - 1)
            })
        })
    }
}

pub(super) fn size_from(&Amounts { nodes, cpus, gpus, memory, .. }: &Amounts) -> Size {
    Size { nodes, cpus, gpus, memory }
}
