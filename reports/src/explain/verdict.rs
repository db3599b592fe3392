//! One node's verdict on a request, in words.

use sim_core::matcher::{Demand, Diagnosis, MemoryCap, Miss, Origin, Unsuitable};
use sim_core::site::{MemoryRule, Node, OverSubscribe, Unit};
use sim_core::workload::Exclusive;
use sim_core::{Mib, NodeId};

use super::terms::{Terms, cpus, gpus, listed, mb};
use crate::words::counted;

/// A request on one node.
pub(super) struct Meeting<'a> {
    pub terms: &'a Terms<'a>,
    pub demand: &'a Demand,
    pub node: NodeId,
    /// Whether the node has no job on it.
    pub empty: bool,
}

impl Meeting<'_> {
    fn hardware(&self) -> &Node {
        &self.terms.site.nodes[self.node]
    }

    /// `it has 4`, or `4 are free`.
    fn has(&self, amount: impl std::fmt::Display) -> String {
        if self.empty { format!("the node has {amount}") } else { format!("the node has {amount} free") }
    }

    fn has_memory(&self, free: Mib) -> String {
        let node = self.hardware();
        if node.reserved_memory == Mib::ZERO || !self.empty {
            return self.has(mb(free));
        }
        let kept = self.terms.of_node(self.node, "MemSpecLimit", node.reserved_memory.0);
        format!("{}: RealMemory={} less {kept}", self.has(mb(free)), node.memory.0)
    }

    /// A clause without a capital or a full stop.
    pub fn diagnosis(&self, diagnosis: Diagnosis) -> String {
        match diagnosis {
            Diagnosis::NotPermitted if !self.terms.site.partitions[self.demand.partition].nodes.contains(self.node) => {
                format!("not in {}", self.terms.partition(self.demand.partition))
            }

            Diagnosis::NotPermitted => "ruled out by --constraint, --exclude or --nodelist".to_owned(),
            Diagnosis::Unsuitable(lack) => self.unsuitable(lack),
            Diagnosis::Misses(miss, Some(cap)) if !matches!(miss, Miss::Gres { .. }) => {
                format!("{}; {}", self.cap(cap), self.miss(miss, true))
            }
            Diagnosis::Misses(miss, _) => self.miss(miss, false),
            Diagnosis::Offers { cpus: offered, gpus: devices, cap } => self.offer(offered, devices, cap),
        }
    }

    fn offer(&self, offered: u32, devices: u32, cap: Option<MemoryCap>) -> String {
        let (node, demand) = (self.hardware(), self.demand);
        let amounts = listed([cpus(offered)].into_iter().chain((devices > 0).then(|| gpus(devices))));
        let mut reasons: Vec<String> = cap.map(|cap| self.cap(cap)).into_iter().collect();
        if self.empty && devices > 0 && devices < node.gpus() {
            let one_more = u64::from(devices) + 1;
            if demand.memory_per_gpu.is_some_and(|each| each * one_more > node.usable_memory()) {
                reasons.push(self.miss(
                    Miss::MemoryForGpus {
                        gpus: one_more,
                        per_gpu: demand.memory_per_gpu.unwrap_or_default(),
                        free: node.usable_memory(),
                    },
                    false,
                ));
            }
            let per_gpu = demand.cpus_per_gpu.filter(|&each| {
                u64::from(each) * one_more > cap.map_or(node.usable_cpus(), |cap| cap.cpus_before).into()
            });
            reasons.extend(
                per_gpu.zip(self.terms.cpus_per_gpu(demand)).map(|(each, source)| {
                    format!("{} × {source} = {}", gpus(one_more), cpus(u64::from(each) * one_more))
                }),
            );
        }
        if self.empty && cap.is_none() && offered < node.cpus {
            reasons.extend(self.fewer_cpus());
        }
        if reasons.is_empty() {
            format!("can give {amounts}")
        } else {
            format!("can give {amounts}, because {}", reasons.join("; "))
        }
    }

    /// How memory per CPU cut the node's offer.
    fn cap(&self, MemoryCap { cpus_before, cpus_after, times, per_cpu, free }: MemoryCap) -> String {
        let (charged, source) = (cpus_before * times, self.terms.memory(self.demand));
        let sum = format!("{} × {source} = {}", cpus(charged), mb(per_cpu * charged.into()));
        if times == 1 {
            return format!("{sum} but {}, enough for {}", self.has_memory(free), cpus(cpus_after));
        }
        let often = if times == 2 { "twice".to_owned() } else { format!("{times} times") };
        format!(
            "Slurm's fit test charges {sum} but {}, enough for {}: each of the {} counts {often}, since a core has {times} threads and {} applies",
            self.has_memory(free),
            cpus(cpus_after),
            cpus(cpus_before),
            self.terms.one_task_per_core(),
        )
    }

    /// What makes fewer CPUs usable than the node has.
    fn fewer_cpus(&self) -> Vec<String> {
        let (node, demand, terms) = (self.hardware(), self.demand, self.terms);
        let (geometry, threaded) = (&demand.geometry, node.cpus_per_core() > 1);
        let by_task = threaded && geometry.tasks_per_core == Some(1) && demand.cpus_per_gpu.is_none();
        let reasons = [
            (!node.reserved_cores.is_empty()).then(|| {
                format!("{} keeps cores back", terms.of_node(self.node, "CoreSpecCount", node.reserved_cores.len()))
            }),
            demand
                .rules
                .max_cpus_per_node
                .map(|most| format!("{} applies", terms.of_partition(demand.partition, "MaxCPUsPerNode", most))),
            demand
                .rules
                .max_cpus_per_socket
                .map(|most| format!("{} applies", terms.of_partition(demand.partition, "MaxCPUsPerSocket", most))),
            geometry
                .threads_per_core
                .filter(|&used| used < node.cpus_per_core())
                .map(|used| format!("the job uses {used} of each core's {} threads", node.cpus_per_core())),
            by_task.then(|| format!("{} gives each task a core of its own", terms.one_task_per_core())),
            geometry.tasks_per_socket.map(|tasks| {
                format!(
                    "--ntasks-per-socket={tasks} on {} allows {}",
                    counted(node.sockets.into(), "socket"),
                    counted((tasks * node.sockets).into(), "task")
                )
            }),
            self.binding(),
        ];
        reasons.into_iter().flatten().collect()
    }

    /// How enforced binding narrows the cores.
    fn binding(&self) -> Option<String> {
        let node = self.hardware();
        let bound = node.gres.iter().find(|group| !group.sockets.is_empty());
        let bound = bound.filter(|_| {
            self.demand.enforce_binding || self.terms.site.selection.enforce_binding && !self.demand.gres.is_empty()
        })?;
        Some(format!(
            "with binding enforced the job may use only the sockets of its GPUs, and Cores= in gres.conf ties {} to a socket of {}",
            gpus(bound.count),
            counted(node.cores_per_socket.into(), "core")
        ))
    }

    fn unsuitable(&self, lack: Unsuitable) -> String {
        let (node, geometry) = (self.hardware(), &self.demand.geometry);
        match lack {
            Unsuitable::Cpus { needed, present } => {
                format!("the job needs {} on each node{}, but {}", cpus(needed), self.tasks(needed), self.has(present))
            }
            Unsuitable::Memory { present, .. } => {
                format!(
                    "{} exceeds {}",
                    self.terms.memory(self.demand),
                    self.terms.of_node(self.node, "RealMemory", present.0)
                )
            }
            Unsuitable::Disk { needed, present } => {
                format!("--tmp={} exceeds {}", needed.0, self.terms.of_node(self.node, "TmpDisk", present.0))
            }
            Unsuitable::Geometry => {
                let parts = [
                    ("--sockets-per-node", geometry.sockets_per_node, node.sockets),
                    ("--cores-per-socket", geometry.cores_per_socket, node.cores_per_socket),
                    ("--threads-per-core", geometry.threads_per_core, node.threads_per_core),
                ];
                listed(parts.into_iter().filter_map(|(option, asked, has)| {
                    Some(format!("{option}={} exceeds the node's {has}", asked.filter(|&asked| asked > has)?))
                }))
            }
        }
    }

    /// ` (4 tasks × 8 CPUs)`, where that is how the number comes about.
    fn tasks(&self, needed: u32) -> String {
        match self.demand.size.cpus_per_task {
            each @ 2.. if needed > each && needed.is_multiple_of(each) => {
                format!(" ({} × {})", counted((needed / each).into(), "task"), cpus(each))
            }
            _ => String::new(),
        }
    }

    /// With `capped`, memory has cut the CPUs and that has been said.
    pub fn miss(&self, miss: Miss, capped: bool) -> String {
        let (terms, demand) = (self.terms, self.demand);
        let usable = |amount: u32| match self.fewer_cpus() {
            _ if capped => String::new(),
            // The matcher counts only CPUs that make up whole tasks.
            reasons if self.empty && amount == 0 => {
                let others: String = reasons.iter().map(|reason| format!("; {reason}")).collect();
                format!(", but {}{others}", self.has(self.hardware().usable_cpus()))
            }
            reasons if reasons.is_empty() || !self.empty => format!(", but {}", self.has(amount)),
            reasons => format!(", but can use {amount}, because {}", reasons.join("; ")),
        };
        let whole = demand.exclusive == Some(Exclusive::Node) || demand.rules.oversubscribe == OverSubscribe::Exclusive;
        let all_of = |is_all: bool| if whole && is_all { "a whole-node job is charged for all " } else { "" };
        match miss {
            Miss::NotWhole => "the job needs the whole node, and part of it is taken".to_owned(),
            Miss::Unshared => "a job there does not share the node".to_owned(),
            Miss::MemoryInUse { used } if demand.memory_follows_gpus() => format!(
                "Slurm {} takes a waiting job with {} to need all of a node's memory, and {} is in use",
                terms.site.release,
                terms.memory_per_gpu(demand),
                mb(used)
            ),
            Miss::MemoryInUse { used } => {
                format!("the job takes all of a node's memory ({}), and {} is in use", terms.memory(demand), mb(used))
            }
            Miss::Memory { needed, free } => {
                format!("the job needs {} ({}), but {}", mb(needed), terms.memory(demand), self.has_memory(free))
            }
            Miss::MemoryForCpus { cpus: count, per_cpu, free } => {
                let all = all_of(count == self.hardware().usable_cpus());
                format!(
                    "{all}{} × {} = {}, but {}",
                    cpus(count),
                    terms.memory(demand),
                    mb(per_cpu * count.into()),
                    self.has_memory(free)
                )
            }
            Miss::MemoryForGpus { gpus: count, per_gpu, free } => {
                let overrides = if demand.origins.memory == Origin::Typed {
                    "; Slurm applies this test although the job gives its own memory"
                } else {
                    ""
                };
                format!(
                    "{}{} × {} = {}, but {}{overrides}", all_of(count == u64::from(self.hardware().gpus())),
                    gpus(count),
                    terms.memory_per_gpu(demand),
                    mb(per_gpu * count),
                    self.has_memory(free)
                )
            }
            Miss::Cpus { needed, usable: amount } => {
                format!("the job needs {} on a node{}{}", cpus(needed), self.tasks(needed), usable(amount))
            }
            Miss::CpusForDevices { devices, per_device, usable: amount } => {
                let source = terms.cpus_per_gpu(demand).unwrap_or_else(|| format!("{} each", cpus(per_device)));
                format!(
                    "the job needs {} × {source} = {}{}",
                    gpus(devices),
                    cpus(devices * u64::from(per_device)),
                    usable(amount)
                )
            }
            Miss::Sockets { needed, usable } if demand.rules.consumable.unit == Unit::Socket || !self.empty => {
                format!(
                    "the job needs {} with enough free cores, but {}",
                    counted(needed.into(), "socket"),
                    self.has(usable)
                )
            }
            Miss::Sockets { needed, usable } => format!(
                "the job needs {} with enough cores, but {}",
                counted(needed.into(), "socket"),
                self.has(usable)
            ),
            Miss::Threads { needed, present } => {
                format!("the job's layout needs {needed} threads where the node has {present}")
            }
            Miss::PartitionCap { limit, used } => {
                format!(
                    "{} leaves too few CPUs, with {used} in use",
                    terms.of_partition(demand.partition, "MaxCPUsPerNode", limit)
                )
            }
            Miss::Gres { request, needed, free } => {
                format!("the job needs {} on a node, but {}", self.gres(request, needed), self.has(free))
            }
            Miss::Binding { .. } if self.empty => self.binding().unwrap_or_else(|| {
                "with binding enforced Slurm finds no cores to go with the GPUs, which gres.conf ties to no single socket".to_owned()
            }),
            Miss::Binding { .. } => {
                self.binding().unwrap_or_else(|| "the free cores are not on the sockets of the free GPUs".to_owned())
            }
        }
    }

    fn gres(&self, request: usize, amount: u64) -> String {
        let request = &self.demand.gres[request];
        let name = if request.is_gpu() { "GPU" } else { &request.name };
        counted(amount, &request.model.as_ref().map_or_else(|| name.to_owned(), |model| format!("{model} {name}")))
    }

    /// Why a start charges more than the test at submission did.
    pub fn charge_at_start(&self, miss: Miss) -> String {
        let node = self.hardware();
        let unused_threads = node.cpus_per_core() > 1 && matches!(self.demand.memory, Some(MemoryRule::PerCpu(_)));
        let why = unused_threads.then(|| {
            format!(
                " Slurm {} charges memory for each of the {} threads of every core that the job gets, also those that it does not use.",
                self.terms.site.release,
                node.cpus_per_core()
            )
        });
        format!(
            "The test at submission passes, but every start fails on memory: {}.{}",
            self.miss(miss, false),
            why.unwrap_or_default()
        )
    }
}
