//! What a job holds, in accounting's units and as Slurm prints it.

use smallvec::SmallVec;

use super::hardware::{Class, Group, Pool};
use super::usage::NodeShare;
use super::{Matcher, ShapeId, narrow};
use crate::node_set::bits;
use crate::site::MemoryRule;
use crate::workload::GresCount;
use crate::{Mib, NodeId, NodeSet, Site};

/// What a job holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Its part of each node, in the cluster's order.
    pub shares: SmallVec<[NodeShare; 1]>,
}

/// A job's part of one node in the numbering that Slurm prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeLayout {
    /// The node.
    pub node: NodeId,
    /// `CPU_IDs`, ascending.
    pub cpu_ids: Vec<u32>,
    /// `Mem`.
    pub memory: Mib,
    /// `GRES`: each resource with its device indexes, which are empty for a plain count.
    pub gres: Vec<(GresCount, Vec<u32>)>,
    /// For shards and MPS: the parts that the job holds of each of the node's GPUs, and all its parts.
    pub gpu_parts: Vec<(u64, u64)>,
}

/// A job's size in the units that accounting counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    /// Nodes.
    pub nodes: u32,
    /// CPUs.
    pub cpus: u32,
    /// Memory.
    pub memory: Mib,
    /// GPUs of every type.
    pub gpus: u32,
    /// Positions in [`Matcher::gres_names`] with their counts; a typed resource counts under both of its names.
    pub gres: SmallVec<[(u32, u64); 2]>,
}

impl Amounts {
    fn add_gres(&mut self, name: u32, model: Option<u32>, count: u64, gpu_name: Option<u32>) {
        if Some(name) == gpu_name {
            self.gpus = self.gpus.saturating_add(narrow(count));
        }
        for name in [Some(name), model].into_iter().flatten().filter(|&name| count > 0 && name != u32::MAX) {
            match self.gres.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total = total.saturating_add(count),
                None => self.gres.push((name, count)),
            }
        }
    }
}

impl Placement {
    /// Its nodes, in a cluster of this size.
    pub fn nodes(&self, cluster_size: usize) -> NodeSet {
        NodeSet::of(cluster_size, self.shares.iter().map(|share| share.node))
    }

    /// Node by node, what `scontrol -d show job` lists.
    pub fn layout(&self, site: &Site) -> Vec<NodeLayout> {
        // It stops at the last node on which the job has a core.
        let listed = self.shares.iter().rposition(|share| !share.cores.is_empty()).map_or(0, |last| last + 1);
        self.shares[..listed].iter().map(|share| share.layout(site)).collect()
    }
}

impl NodeShare {
    fn layout(&self, site: &Site) -> NodeLayout {
        let node = &site.nodes[self.node];
        let threads = node.threads_per_core;
        let cpu_ids = self.cores.iter().flat_map(|core| core * threads..(core + 1) * threads).collect();
        let mut layout =
            NodeLayout { node: self.node, cpu_ids, memory: self.memory, gres: Vec::new(), gpu_parts: Vec::new() };
        if self.devices == 0 && self.rare.is_none() {
            return layout;
        }
        let unconsumed = self.rare.as_ref().map_or(&[][..], |rare| &rare.unconsumed);
        for pool in &Pool::all(node, &mut Vec::new()) {
            if pool.divides && pool.groups.iter().any(|group| self.units(group) > 0) {
                layout.gpu_parts = pool.groups.iter().map(|group| (self.units(group), group.count)).collect();
            }
            for group in pool.groups.iter().filter(|group| self.units(group) > 0 || unconsumed.contains(&group.slot)) {
                let (name, model) = (&node.gres[group.slot].name, &node.gres[group.slot].model);
                let known = layout.gres.iter().position(|(gres, _)| gres.name == *name && gres.model == *model);
                let position = known.unwrap_or_else(|| {
                    layout.gres.push((GresCount { name: name.clone(), model: model.clone(), count: 0 }, Vec::new()));
                    layout.gres.len() - 1
                });
                let (gres, indexes) = &mut layout.gres[position];
                gres.count += self.units(group);
                indexes.extend(bits(self.devices & group.devices).map(|bit| bit - pool.first_device));
            }
        }
        layout.gres.sort_by_key(|(gres, _)| site.gres_types.iter().position(|name| *name == gres.name));
        layout
    }
}

impl Matcher {
    /// What accounting takes the job to need on so many nodes and CPUs, before or without a placement.
    pub fn requested_amounts(&self, shape: ShapeId, nodes: u32, cpus: u32) -> Amounts {
        let (shape, mut amounts) = (&self.shapes[shape], Amounts { nodes, cpus, ..Amounts::default() });
        let demand = &shape.demand;
        for need in &shape.gres {
            let count = if need.request.per_job > 0 { need.request.per_job } else { need.request.total };
            amounts.add_gres(need.name, need.model, count, self.cluster.gpu_name);
        }
        let gpus =
            demand.gres.iter().filter(|request| request.is_gpu()).map(|request| demand.gres_total(request, nodes));
        amounts.memory = match (demand.memory_per_gpu.filter(|_| demand.memory_follows_gpus()), demand.memory) {
            (Some(per_gpu), _) => per_gpu * gpus.fold(0, u64::saturating_add),
            (None, Some(MemoryRule::PerCpu(amount))) => amount * cpus.into(),
            (None, Some(MemoryRule::PerNode(amount))) => amount * nodes.into(),
            (None, None) => demand.rules.first_node_memory * nodes.into(),
        };
        amounts
    }

    /// What a placement holds.
    pub fn amounts(&self, placement: &Placement) -> Amounts {
        let mut amounts = Amounts { nodes: placement.shares.len() as u32, ..Amounts::default() };
        for share in &placement.shares {
            amounts.cpus += share.cpus;
            amounts.memory += share.memory;
            if share.devices != 0 || share.rare.is_some() {
                self.add_groups(&mut amounts, self.cluster.class_of(share.node), |_, group| share.units(group));
            }
        }
        amounts
    }

    /// The generic resources that a whole-node job gets on these nodes, numbered as [`Amounts::gres`].
    pub fn whole_node_gres(&self, nodes: &NodeSet) -> SmallVec<[(u32, u64); 2]> {
        let mut amounts = Amounts::default();
        for class in self.cluster.classes.iter().filter(|class| !class.pools.is_empty()) {
            let nodes = class.members.overlap(nodes) as u64;
            let given = |pool: &Pool| pool.consumed && !pool.explicit && !pool.divides;
            self.add_groups(
                &mut amounts,
                class,
                |pool, group| if given(pool) { group.count.saturating_mul(nodes) } else { 0 },
            );
        }
        amounts.gres
    }

    fn add_groups(&self, amounts: &mut Amounts, class: &Class, count: impl Fn(&Pool, &Group) -> u64) {
        for pool in &class.pools {
            for group in &pool.groups {
                amounts.add_gres(pool.name, group.model, count(pool, group), self.cluster.gpu_name);
            }
        }
    }

    /// Each generic resource's name as a TRES, such as `gres/gpu` and `gres/gpu:a100`, as [`Amounts::gres`] numbers them.
    pub fn gres_names(&self) -> &[String] {
        &self.cluster.gres_names
    }
}
