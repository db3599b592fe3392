//! A plain pool of identical processors.

use crate::Site;
use crate::site::Node;

/// No slurm.conf can give a node this name.
const POOL: &str = "(pool)";

impl Site {
    /// One pool of identical processors, for the textbook policies. A job takes as many as it has CPUs.
    pub fn pool(processors: u32) -> Self {
        let node = Node { cpus: processors, cores_per_socket: processors, ..Node::named(POOL) };
        Self { nodes: vec![node], ..Self::default() }
    }

    /// The number of processors, if this is a plain pool.
    pub fn pool_size(&self) -> Option<u32> {
        self.nodes.first().filter(|node| node.name == POOL).map(|node| node.cpus)
    }
}
