//! Classes of job size.

use serde::{Deserialize, Serialize};

use crate::workload::{Exclusive, GresCount, Resources};

macro_rules! size_classes {
    ($($class:ident = $words:literal,)*) => {
        /// A job's size as its user typed it, so that it has the same class under every variant, even if refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum SizeClass {
            $(#[doc = $words] #[serde(rename = $words)] $class,)*
        }

        impl SizeClass {
            /// Every class, in order.
            pub const ALL: &[Self] = &[$(Self::$class),*];

            /// Its name in tables and files.
            pub fn words(self) -> &'static str {
                match self {
                    $(Self::$class => $words,)*
                }
            }
        }
    };
}

size_classes! {
    OneCpu = "1 CPU",
    UpTo8Cpus = "2-8 CPUs",
    UpTo64Cpus = "9-64 CPUs",
    UpTo512Cpus = "65-512 CPUs",
    MoreCpus = "513+ CPUs",
    OneNode = "1 node",
    UpTo8Nodes = "2-8 nodes",
    MoreNodes = "9+ nodes",
    OneGpu = "1 GPU",
    UpTo3Gpus = "2-3 GPUs",
    UpTo7Gpus = "4-7 GPUs",
    MoreGpus = "8+ GPUs",
}

impl SizeClass {
    /// By GPUs if it asks for any; by nodes if it asks for several or whole nodes and counts no tasks; else by CPUs.
    pub fn of(resources: &Resources) -> Self {
        let nodes = resources.typed_nodes();
        let gpus =
            resources.generic_resources().map(|(list, times)| gpus_in(list).saturating_mul(times)).max().unwrap_or(0);
        let counts_tasks = resources.tasks.or(resources.tasks_per_node).is_some();
        let by_nodes = !counts_tasks && (nodes > 1 || resources.exclusive == Some(Exclusive::Node));
        match (gpus, by_nodes.then_some(nodes), resources.typed_cpus()) {
            (1, ..) => Self::OneGpu,
            (2..=3, ..) => Self::UpTo3Gpus,
            (4..=7, ..) => Self::UpTo7Gpus,
            (8.., ..) => Self::MoreGpus,
            (_, Some(..=1), _) => Self::OneNode,
            (_, Some(2..=8), _) => Self::UpTo8Nodes,
            (_, Some(9..), _) => Self::MoreNodes,
            (.., 0..=1) => Self::OneCpu,
            (.., 2..=8) => Self::UpTo8Cpus,
            (.., 9..=64) => Self::UpTo64Cpus,
            (.., 65..=512) => Self::UpTo512Cpus,
            (.., 513..) => Self::MoreCpus,
        }
    }
}

impl Resources {
    fn typed_nodes(&self) -> u64 {
        count(self.nodes.map(|(fewest, _)| fewest))
    }

    fn typed_tasks(&self) -> u64 {
        self.tasks.map_or(self.typed_nodes() * count(self.tasks_per_node), u64::from)
    }

    /// Each list of generic resources, and how many times the job needs it.
    pub(crate) fn generic_resources(&self) -> impl Iterator<Item = (&[GresCount], u64)> {
        let nodes = self.typed_nodes();
        let lists = [
            (&self.gpus, 1),
            (&self.gres, nodes),
            (&self.gpus_per_node, nodes),
            (&self.gpus_per_socket, nodes * count(self.sockets_per_node)),
            (&self.gres_per_task, self.typed_tasks()),
        ];
        lists.into_iter().map(|(list, times)| (list.as_slice(), times))
    }

    /// The CPUs that the options ask for, before any cluster's defaults and rounding.
    pub(crate) fn typed_cpus(&self) -> u64 {
        self.typed_tasks().saturating_mul(count(self.cpus_per_task))
    }
}

fn count(typed: Option<u32>) -> u64 {
    typed.unwrap_or(1).into()
}

fn gpus_in(list: &[GresCount]) -> u64 {
    list.iter().filter(|gres| gres.name == "gpu").fold(0, |sum, gres| sum.saturating_add(gres.count))
}
