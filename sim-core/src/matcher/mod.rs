//! Finds nodes, cores, memory and devices for a request, or says what is short.
//!
//! An attempt has three steps. Each node makes an `offer`; a `search` chooses among the offers; and the job's tasks,
//! cores, devices and memory are `allot`ted on the chosen nodes.

mod allot;
mod attempt;
mod ceiling;
mod charge;
mod cores;
mod demand;
mod diagnosis;
mod floor;
mod hardware;
mod job;
mod linear;
mod network;
mod offer;
mod placement;
mod search;
mod shape;
mod sharing;
mod shortfall;
mod usage;
mod vacancy;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use attempt::{Attempt, Trial};
pub use ceiling::Ceiling;
pub(crate) use demand::narrow;
pub use demand::{Demand, Geometry, NodeChoice, Origin, Origins, PartitionRules, Size};
pub use diagnosis::{Diagnosis, MemoryCap};
pub(crate) use floor::{Floor, Spare};
pub use job::Mode;
pub use placement::{Amounts, NodeLayout, Placement};
pub use search::Sequel;
pub use shape::{Shape, Unsuitable};
pub use shortfall::{Miss, Obstacle, Shortfall, Stage};
pub use usage::{NodeShare, NodeUsage, Usage};
pub use vacancy::Vacancy;
pub(crate) use vacancy::{Likeness, Portion};

use crate::ids::id;
use crate::{Mib, NodeId, NodeSet, PartitionId, Site};
use attempt::Empty;
use cores::CoreSet;
use hardware::Cluster;
use usage::{JobKey, RareShare, Stance, Tenant};

id!(
    /// A request within one partition, as the matcher knows it. Equal requests have equal identifiers.
    pub ShapeId
);

/// The one matcher behind the submit test, the passes, the textbook policies and the explanations.
pub struct Matcher {
    cluster: Cluster,
    empty: Rc<Empty>,
    shapes: Vec<Shape>,
    known: FxHashMap<Rc<Demand>, ShapeId>,
    work: search::Workspace,
    lots: Vec<allot::Lot>,
}

impl Matcher {
    /// A matcher for this site's hardware.
    pub fn new(site: &Site) -> Self {
        let cluster = Cluster::new(site);
        let by_class = cluster.classes.iter().map(NodeUsage::idle).collect();
        let empty = Rc::new(Empty { by_class, class_of: cluster.nodes.iter().map(|node| node.class).collect() });
        Self {
            cluster,
            empty,
            shapes: Vec::new(),
            known: FxHashMap::default(),
            work: Default::default(),
            lots: Vec::new(),
        }
    }

    /// The identifier of a demand.
    pub fn intern(&mut self, demand: Demand) -> ShapeId {
        if let Some(&shape) = self.known.get(&demand) {
            return shape;
        }
        let (demand, shape) = (Rc::new(demand), ShapeId::at(self.shapes.len()));
        self.shapes.push(Shape::new(&self.cluster, Rc::clone(&demand)));
        self.known.insert(demand, shape);
        self.bound_nodes(shape);
        shape
    }

    /// What is known of a request.
    #[inline]
    pub fn shape(&self, shape: ShapeId) -> &Shape {
        &self.shapes[shape]
    }

    /// The same request with no more than `max_nodes`, which is at least its minimum.
    pub fn with_max_nodes(&mut self, shape: ShapeId, max_nodes: u32) -> ShapeId {
        if max_nodes >= self.shapes[shape].max_nodes {
            return shape;
        }
        let mut demand = Demand::clone(&self.shapes[shape].demand);
        demand.size.max_nodes = max_nodes;
        demand.size.wanted_nodes = demand.size.wanted_nodes.min(max_nodes);
        self.intern(demand)
    }

    /// The same request on exactly these nodes.
    pub fn pinned_to(&mut self, shape: ShapeId, nodes: &NodeSet) -> ShapeId {
        let (mut demand, count) = (self.shapes[shape].demand.requiring(nodes.clone()), nodes.len() as u32);
        let size = &mut demand.size;
        (size.own_min_nodes, size.min_nodes, size.wanted_nodes, size.max_nodes) = (count, count, count, count);
        (demand.nodes.not_excluded, demand.nodes.with_features) = (nodes.clone(), None);
        demand.nodes.alternatives.clear();
        self.intern(demand)
    }

    /// The state of every node with nothing on it.
    pub fn idle_cluster(&self) -> Vec<NodeUsage> {
        (0..self.cluster.nodes.len()).map(|node| self.empty.of(NodeId::at(node)).clone()).collect()
    }

    /// If no permitted node is large enough: what the last line of them lacks, which is what Slurm reports.
    pub fn unsuitable(&self, shape: ShapeId) -> Option<Unsuitable> {
        let shape = Some(&self.shapes[shape]).filter(|shape| shape.suitable.is_empty())?;
        let last = shape
            .permitted
            .iter()
            .max_by_key(|&node| (self.cluster.nodes[node].weight, self.cluster.nodes[node].line))?;
        self.cluster.class_of(last).lack(&shape.demand)
    }

    /// Sets aside up to `count` free cores of a node for a reservation. Adding the share keeps other jobs off them.
    pub fn set_cores_aside(&self, node: NodeId, usage: &NodeUsage, count: u32) -> NodeShare {
        let (class, mut cores) = (self.cluster.class_of(node), CoreSet::default());
        cores.insert_lowest(count, &class.usable_cores, 0..class.cores(), usage.busy());
        let job = JobKey {
            first_node: node,
            first_core: cores.iter().next().unwrap_or(0),
            cpus: cores.len(),
            ..JobKey::default()
        };
        let tenant = Tenant {
            job,
            partition: PartitionId::default(),
            tier: 0,
            preemptible: false,
            rows: 0,
            stance: Stance::SetAside,
            closed: false,
            cores: cores.clone(),
        };
        let rare = Some(Box::new(RareShare { tenant: Some(tenant), ..RareShare::default() }));
        NodeShare { node, cpus: cores.len() * class.cpus_per_core, memory: Mib::ZERO, cores, devices: 0, rare }
    }
}
