//! A demand as one kind of attempt reads it.

use super::cores::CoreSet;
use super::demand::{Demand, Origin, Size};
use super::hardware::{Class, Cluster};
use super::usage::Stance;
use crate::Mib;
use crate::admission::GresRequest;
use crate::release::Behaviours;
use crate::site::{MemoryRule, OverSubscribe, Unit};
use crate::workload::Exclusive;

/// What an attempt is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The test at submission: would the job fit if the nodes were empty?
    Test,
    /// Backfill's estimate.
    Estimate,
    /// A start.
    Start,
}

/// One generic resource of a demand, in the cluster's numbering.
#[derive(Clone, Debug)]
pub(super) struct GresNeed {
    pub request: GresRequest,
    /// Its position in [`Demand::gres`].
    pub position: usize,
    /// Where no node has the resource or the type, this matches nothing.
    pub name: u32,
    pub model: Option<u32>,
    pub is_gpu: bool,
    /// Whether it has a say in the choice of cores.
    pub shapes_cores: bool,
    pub cpus_each: Option<CpusEach>,
    pub memory_each: Option<Mib>,
}

/// The CPUs that go with each unit of a generic resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CpusEach {
    Typed(u32),
    /// What `--ntasks-per-gpu` implies.
    ForTasks(u32),
    Default(u32),
}

impl CpusEach {
    pub fn count(self) -> u32 {
        match self {
            Self::Typed(cpus) | Self::ForTasks(cpus) | Self::Default(cpus) => cpus,
        }
    }
}

impl GresNeed {
    pub fn all(cluster: &Cluster, demand: &Demand) -> Vec<Self> {
        let size = &demand.size;
        let need = |(position, request): (usize, &GresRequest)| {
            let find = |model| cluster.gres_position(&request.name, model).unwrap_or(u32::MAX);
            let cpus = demand.cpus_per_gpu.filter(|_| request.is_gpu());
            let typed = cpus.filter(|_| demand.origins.cpus_per_gpu == Origin::Typed).map(CpusEach::Typed);
            let for_tasks =
                size.tasks_per_gpu.map(|tasks| CpusEach::ForTasks(tasks.saturating_mul(size.cpus_per_task)));
            let has_plug_in = request.is_gpu() || request.divides_gpu() || request.name == "nic";
            Self {
                request: request.clone(),
                position,
                name: find(None),
                model: request.model.as_deref().map(|model| find(Some(model))),
                is_gpu: request.is_gpu(),
                shapes_cores: has_plug_in || !cluster.release.plain_counts_leave_cores_alone,
                cpus_each: typed.or(for_tasks).or(cpus.map(CpusEach::Default)),
                memory_each: demand.memory_per_gpu.filter(|_| request.is_gpu()),
            }
        };
        demand.gres.iter().enumerate().map(need).collect()
    }
}

/// How a job's memory is tested on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MemoryNeed {
    /// Memory does not run out.
    Ignored,
    All,
    PerNode(Mib),
    PerCpu(Mib),
    PerGpu(Mib),
}

/// What follows from a demand and the kind of attempt, worked out once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub mode: Mode,
    pub whole: bool,
    /// Slurm's `share_res`: whether other jobs may join it on a node.
    pub open: bool,
    pub stance: Stance,
    pub memory: MemoryNeed,
    /// The CPUs that its GPUs need on each node, and in all.
    pub gpu_cpus_per_node: u32,
    pub gpu_cpus: u32,
    /// The most threads of a core that it uses.
    pub threads: u32,
    /// `--ntasks-per-core` as the choice of devices reads it.
    pub tasks_per_core: Option<u32>,
    /// Whether a setting or an option other than devices looks at each socket.
    pub tells_sockets_apart: bool,
    /// Whether all that matters of a node's free cores is their number.
    pub sockets_are_alike: bool,
}

impl Terms {
    pub fn new(cluster: &Cluster, demand: &Demand, mode: Mode, no_sharing: bool) -> Self {
        let (size, geometry, rules) = (&demand.size, &demand.geometry, &demand.rules);
        let exclusive_partition = rules.oversubscribe == OverSubscribe::Exclusive;
        let settled = mode != Mode::Estimate;
        let partition_counts = settled || cluster.release.estimates_honour_exclusive_partitions;
        let whole = demand.asks_for_whole_nodes() || (exclusive_partition && partition_counts);
        let open = match rules.oversubscribe {
            _ if no_sharing => false,
            OverSubscribe::Force(2..) if settled => true,
            OverSubscribe::No | OverSubscribe::Exclusive | OverSubscribe::Force(..2) if cluster.selection.linear => {
                false
            }
            _ if cluster.selection.linear && settled => demand.oversubscribe,
            _ if settled => !whole,
            _ => demand.exclusive != Some(Exclusive::Node),
        };
        let stance = match rules.oversubscribe {
            OverSubscribe::Exclusive => Stance::OwnNodes,
            OverSubscribe::Force(_) => Stance::SharesCores,
            OverSubscribe::Yes(2..) if demand.oversubscribe && open => Stance::SharesCores,
            _ => Stance::OwnCores,
        };
        let gpu_cpus_per_node = demand.cpus_for_gpus(|request| match request.on_each_node(geometry.sockets_per_node) {
            0 if request.per_task > 0 => request.per_task.saturating_mul(size.tasks_per_node.unwrap_or(0).into()),
            0 => u64::from(demand.gres.iter().find(|first| first.is_gpu()) == Some(request)),
            count => count,
        });
        let one_task_per_core = cluster.selection.one_task_per_core;
        let by_tasks = geometry.tasks_per_core.map(|tasks| tasks.saturating_mul(size.cpus_per_task));
        let threads = [by_tasks, geometry.threads_per_core].into_iter().flatten().min();
        let by_socket =
            [geometry.sockets_per_node, geometry.cores_per_socket, geometry.tasks_per_socket, geometry.core_spec];
        let tells_sockets_apart =
            rules.consumable.unit == Unit::Socket || rules.caps_cpus() || by_socket.iter().any(Option::is_some);
        Self {
            mode,
            whole: whole || cluster.selection.linear,
            open,
            stance,
            memory: memory_need(&cluster.release, demand, mode),
            gpu_cpus_per_node,
            gpu_cpus: demand.cpus_for_gpus(|request| demand.gres_total(request, size.own_min_nodes)),
            threads: threads.filter(|_| !one_task_per_core || gpu_cpus_per_node == 0).unwrap_or(u32::MAX).max(1),
            tasks_per_core: geometry.tasks_per_core.or(one_task_per_core.then_some(1)),
            tells_sockets_apart,
            sockets_are_alike: demand.gres.is_empty() && !tells_sockets_apart,
        }
    }
}

fn memory_need(release: &Behaviours, demand: &Demand, mode: Mode) -> MemoryNeed {
    match (demand.memory_per_gpu.filter(|_| mode != Mode::Test && demand.memory_follows_gpus()), demand.memory) {
        _ if !demand.rules.consumable.memory => MemoryNeed::Ignored,
        (Some(_), _) if release.memory_per_gpu_needs_all_memory => MemoryNeed::All,
        (Some(amount), _) => MemoryNeed::PerGpu(amount),
        (None, Some(MemoryRule::PerCpu(amount))) => MemoryNeed::PerCpu(amount),
        (None, Some(MemoryRule::PerNode(amount))) => MemoryNeed::PerNode(amount),
        (None, None) => MemoryNeed::All,
    }
}

/// Everything that the steps of one attempt know of the job.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub cluster: &'a Cluster,
    pub demand: &'a Demand,
    pub size: &'a Size,
    pub gres: &'a [GresNeed],
    pub terms: &'a Terms,
}

impl Job<'_> {
    /// The CPUs that the job may use of each core.
    #[inline]
    pub fn threads(&self, class: &Class) -> u32 {
        class.cpus_per_core.min(self.terms.threads)
    }

    /// The same by `--threads-per-core` alone.
    #[inline]
    pub fn typed_threads(&self, class: &Class) -> u32 {
        class.cpus_per_core.min(self.demand.geometry.threads_per_core.unwrap_or(u32::MAX)).max(1)
    }

    #[inline]
    pub fn unit(&self) -> Unit {
        self.demand.rules.consumable.unit
    }

    /// The cores that the job could have on an empty node.
    pub fn cores<'c>(&self, class: &'c Class) -> std::borrow::Cow<'c, CoreSet> {
        use std::borrow::Cow;
        self.demand
            .geometry
            .core_spec
            .map_or(Cow::Borrowed(&class.usable_cores), |count| Cow::Owned(class.cores_sparing(count)))
    }

    /// Whether a task of several cores keeps the rest of its last core to itself.
    #[inline]
    pub fn tasks_own_their_cores(&self, threads: u32) -> bool {
        self.demand.geometry.tasks_per_core == Some(1) && self.size.cpus_per_task > threads
    }

    /// Whether it takes the first node that fits, without weighing up the others.
    pub fn takes_first_fit(&self) -> bool {
        let packs_at_end = self.cluster.selection.pack_serial_at_end && self.size.min_cpus == 1;
        let has_strategy = self.demand.rules.least_loaded || packs_at_end;
        self.size.max_nodes == 1 && self.cluster.release.one_node_takes_first_fit && !has_strategy
    }

    /// Whether it counts some generic resource over all its nodes.
    #[inline]
    pub fn counts_devices(&self) -> bool {
        self.gres.iter().any(|need| need.request.per_job > 0)
    }

    /// Whether `--overcommit` sizes the job for one task on each node.
    pub fn has_one_task_per_node(&self) -> bool {
        let counts_by_task = self.demand.origins.cpus_per_task == Origin::Typed
            || self.gres.iter().any(|need| need.request.per_task > 0);
        self.size.overcommit && !counts_by_task
    }

    /// The fewest CPUs for which a node must have memory.
    pub fn cpus_needing_memory(&self) -> u32 {
        self.size.min_cpus_per_node.max(self.size.cpus_per_task).max(self.size.tasks_per_node.unwrap_or(0))
    }

    /// The CPUs of the tasks that each node must hold.
    pub fn cpus_for_node_tasks(&self) -> u32 {
        let size = self.size;
        let on_one_node = size.tasks.filter(|_| !size.overcommit && size.own_max_nodes == Some(1));
        size.tasks_per_node.or(on_one_node).unwrap_or(1).saturating_mul(size.cpus_per_task)
    }

    /// The sockets per node that its tasks need, where Slurm can tell.
    pub fn sockets_needed(&self) -> Option<u32> {
        let size = self.size;
        let (tasks, nodes) = (size.tasks.unwrap_or(0), size.own_min_nodes.max(1));
        let cpus = tasks.saturating_mul(size.cpus_per_task).max(size.min_cpus) / nodes;
        let devices_need_more = self.cluster.release.binding_drops_spare_sockets && self.terms.gpu_cpus > nodes;
        if cpus <= 1 && !devices_need_more {
            return Some(1);
        }
        self.demand.geometry.tasks_per_socket.map(|per_socket| (tasks / nodes).div_ceil(per_socket.max(1)))
    }
}

/// Counts off CPUs core by core, leaving out the threads that a task with cores of its own does not use.
pub(super) struct CoreYield {
    threads: u32,
    /// Zero where tasks share cores.
    cpus_per_task: u32,
    left_of_task: u32,
}

impl CoreYield {
    pub fn new(threads: u32, own_cores: Option<u32>) -> Self {
        let cpus_per_task = own_cores.filter(|cpus| !cpus.is_multiple_of(threads)).unwrap_or(0);
        Self { threads, cpus_per_task, left_of_task: cpus_per_task }
    }

    /// Takes up to `cores` cores until `cpus` are covered, and says how many it took.
    #[inline]
    pub fn cover(&mut self, cpus: &mut u32, cores: u32) -> u32 {
        if self.cpus_per_task == 0 {
            let taken = cores.min(if self.threads == 1 { *cpus } else { cpus.div_ceil(self.threads) });
            *cpus = cpus.saturating_sub(taken * self.threads);
            return taken;
        }
        let mut taken = 0;
        while taken < cores && *cpus > 0 {
            self.count_core(cpus);
            taken += 1;
        }
        taken
    }

    /// Takes one core towards `cpus`, and gives the threads of it that count.
    pub fn count_core(&mut self, cpus: &mut u32) -> u32 {
        let used = if self.cpus_per_task == 0 { self.threads } else { self.left_of_task.min(self.threads) };
        self.left_of_task = if used < self.left_of_task { self.left_of_task - used } else { self.cpus_per_task };
        *cpus = if *cpus < self.threads { 0 } else { *cpus - used };
        used
    }
}
