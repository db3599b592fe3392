//! A cluster as the generator sees it: groups of like nodes, and the job sizes that fit each.

use std::collections::BTreeMap;

use sim_core::site::{Access, Node, Partition, PartitionState};
use sim_core::workload::{GresCount, JobOptions, Resources};
use sim_core::{Mib, Seconds, Site};
use slurm_formats::InputError;

use super::Generator;

/// Where jobs go, and who sends them.
pub struct Cluster {
    pub pools: Vec<Pool>,
    pub users: Vec<String>,
    pub most_array_tasks: u32,
}

/// The nodes of one partition that have GPUs, or those that have none.
pub struct Pool {
    partition: Option<String>,
    pub nodes: f64,
    /// The commonest node.
    shape: Shape,
    /// The mean CPUs of a node, or its GPUs if it has any.
    units_per_node: f64,
    most_nodes: u32,
    least_nodes: u32,
    pub max_time: Option<Seconds>,
    /// Whether a job that names no memory gets less than all of a node's.
    has_default_memory: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    cpus: u32,
    cpus_per_core: u32,
    gpus: u32,
    memory: Mib,
}

impl Shape {
    fn of(node: &Node) -> Self {
        Self {
            cpus: node.usable_cpus(),
            cpus_per_core: node.cpus_per_core(),
            gpus: node.gpus(),
            memory: node.usable_memory(),
        }
    }

    /// What jobs here are sized by.
    fn units(self) -> u32 {
        if self.gpus > 0 { self.gpus } else { self.cpus }
    }
}

impl Cluster {
    pub fn of(site: Option<&Site>, settings: &Generator) -> Result<Self, InputError> {
        let numbered_users = || (1..=settings.users).map(|number| format!("u{number}")).collect();
        let Some(site) = site else {
            if settings.load.is_some() {
                return Err(InputError::new(
                    "a load needs a cluster to be a share of",
                    "give --conf, or --jobs with --days",
                ));
            }
            return Ok(Self { pools: imagined_pools(settings), users: numbered_users(), most_array_tasks: 1000 });
        };
        let pools = pools_of(site, settings);
        if pools.is_empty() {
            return Err(InputError::new(
                "no partition with nodes is up and open to all",
                "check the PartitionName lines",
            ));
        }
        if settings.gpu_share.is_some_and(|share| share > 0.0) && !pools.iter().any(Pool::has_gpus) {
            return Err(InputError::new("gpu_share is set, but no open partition has GPUs", "leave gpu_share out"));
        }
        let mut users: Vec<String> = site.accounting.associations.iter().filter_map(|it| it.user.clone()).collect();
        users.sort();
        users.dedup();
        users.retain(|user| user != "root");
        let limits = &site.submission;
        Ok(Self {
            pools,
            users: if users.is_empty() { numbered_users() } else { users },
            most_array_tasks: limits.max_array_tasks.unwrap_or(u32::MAX).min(limits.max_array_size),
        })
    }

    pub fn nodes(&self) -> f64 {
        self.pools.iter().map(|pool| pool.nodes).sum()
    }
}

/// Without a cluster, jobs are sized for 32 modest nodes, and 8 with GPUs if any are asked for.
fn imagined_pools(settings: &Generator) -> Vec<Pool> {
    let pool = |nodes: usize, gpus: u32| {
        let shape = Shape { cpus: 32, cpus_per_core: 1, gpus, memory: Mib(64_000) };
        Pool::new(&vec![shape; nodes], settings)
    };
    let wants_gpus = settings.gpu_share.map_or(!settings.gpu_mix.is_empty(), |share| share > 0.0);
    [pool(32, 0), pool(8, 4).filter(|_| wants_gpus)].into_iter().flatten().collect()
}

/// A node that is in several partitions counts for the default one, or else for the one that allows most time.
fn pools_of(site: &Site, settings: &Generator) -> Vec<Pool> {
    let is_open = |partition: &&Partition| {
        let to_all = [&partition.accounts, &partition.groups].iter().all(|access| !matches!(access, Access::Allow(_)));
        partition.state == PartitionState::Up && to_all && !partition.root_only && !partition.needs_reservation
    };
    let default = site.default_partition.map(|default| &site.partitions[default].name);
    let mut partitions: Vec<&Partition> = site.partitions.iter().filter(is_open).collect();
    partitions.sort_by_key(|partition| (Some(&partition.name) != default, std::cmp::Reverse(partition.max_time)));
    let mut is_taken = vec![false; site.nodes.len()];
    let mut pools = Vec::new();
    for partition in partitions {
        let own = partition.nodes.iter().filter(|&node| !std::mem::replace(&mut is_taken[node], true));
        let shapes = own.map(|node| Shape::of(&site.nodes[node])).filter(|shape| shape.cpus > 0);
        let (with_gpus, without): (Vec<Shape>, Vec<Shape>) = shapes.partition(|shape| shape.gpus > 0);
        pools.extend([without, with_gpus].iter().filter_map(|shapes| Pool::new(shapes, settings)).map(|pool| {
            let defaults = [partition.defaults, site.defaults];
            Pool {
                partition: Some(partition.name.clone()),
                least_nodes: partition.min_nodes,
                most_nodes: pool.most_nodes.min(partition.max_nodes.unwrap_or(u32::MAX)).max(partition.min_nodes),
                max_time: partition.max_time.seconds(),
                has_default_memory: defaults
                    .iter()
                    .any(|it| it.memory.is_some() || (pool.has_gpus() && it.memory_per_gpu.is_some())),
                ..pool
            }
        }));
    }
    pools
}

impl Pool {
    fn new(shapes: &[Shape], settings: &Generator) -> Option<Self> {
        let mut counts = BTreeMap::<Shape, u32>::new();
        shapes.iter().for_each(|&shape| *counts.entry(shape).or_default() += 1);
        let (shape, like_nodes) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        Some(Self {
            partition: None,
            nodes: shapes.len() as f64,
            shape,
            units_per_node: shapes.iter().map(|shape| f64::from(shape.units())).sum::<f64>() / shapes.len() as f64,
            most_nodes: (like_nodes / 4).clamp(1, settings.max_nodes),
            least_nodes: 0,
            max_time: None,
            has_default_memory: true,
        })
    }

    pub fn has_gpus(&self) -> bool {
        self.shape.gpus > 0
    }

    /// The CPUs or GPUs that jobs may ask for: powers of two within a node, then of whole nodes.
    pub fn sizes(&self) -> Vec<u32> {
        let doubling = |first: u32| std::iter::successors(Some(first), |size| size.checked_mul(2));
        let (node, least) = (self.shape.units(), if self.has_gpus() { 1 } else { self.shape.cpus_per_core });
        let parts = doubling(least).take_while(|&size| size < node && self.least_nodes <= 1);
        let wholes = doubling(self.least_nodes.max(1)).take_while(|&nodes| nodes <= self.most_nodes.max(1));
        parts.chain(wholes.map(|nodes| nodes * node)).collect()
    }

    /// How many nodes' worth a job of this size holds.
    pub fn in_nodes(&self, size: u32) -> f64 {
        f64::from(size) / self.units_per_node
    }

    /// A request for so many CPUs or GPUs, with so many quarters of the memory that goes with them; 0 is the default.
    pub fn options(&self, size: u32, memory_quarters: u32) -> JobOptions {
        let Shape { cpus, cpus_per_core, gpus, memory } = self.shape;
        let (nodes, per_node) = (size.div_ceil(self.shape.units()), size.min(self.shape.units()));
        let quarters = if memory_quarters == 0 && !self.has_default_memory { 2 } else { memory_quarters };
        let share = Mib(memory.0 / u64::from(self.shape.units()) * u64::from(quarters) / 4);
        let share = (quarters > 0).then_some(share.max(Mib(1)));
        let mut resources = Resources { nodes: Some((nodes, nodes)), ..Resources::default() };
        if self.has_gpus() {
            resources.gres = vec![GresCount { name: "gpu".to_owned(), model: None, count: per_node.into() }];
            resources.cpus_per_task = Some((cpus / gpus / cpus_per_core * cpus_per_core * per_node).max(1));
            resources.memory_per_node = share.map(|share| share * per_node.into());
        } else {
            resources.tasks_per_node = Some(per_node);
            resources.memory_per_cpu = share;
        }
        JobOptions { resources, partitions: self.partition.iter().cloned().collect(), ..JobOptions::default() }
    }
}
