//! What a job gets, where each number came from, and what may surprise in it.

use scenarios::explain::Flaw;
use serde::Serialize;
use sim_core::explain::{Grant, Packing};
use sim_core::matcher::{Diagnosis, Origin};
use sim_core::site::{MemoryRule, OverSubscribe, Topology, Unit};
use sim_core::workload::Exclusive;
use sim_core::{Limit, Mib, NodeSet};
use slurm_formats::sbatch::Submission;

use super::misfit;
use super::terms::{Terms, cpus, gpus, holdings, limit_words, listed, mb};
use super::verdict::Meeting;
use crate::table::Table;
use crate::words::{count, counted};

/// One number of an allocation.
#[derive(Debug, Serialize)]
pub(super) struct Amount {
    name: &'static str,
    value: String,
    source: String,
}

pub(super) fn table(amounts: &[Amount]) -> Table {
    let mut table = Table::new([""]).with_words("Gets").with_words("From");
    amounts.iter().for_each(|amount| table.push([amount.name, &amount.value, &amount.source]));
    table
}

/// A request with what it got.
pub(super) struct Allocation<'a> {
    pub terms: &'a Terms<'a>,
    pub submission: &'a Submission,
    pub grant: &'a Grant,
}

impl Allocation<'_> {
    fn nodes(&self) -> impl Iterator<Item = sim_core::NodeId> + '_ {
        self.grant.placement.shares.iter().map(|share| share.node)
    }

    fn first_node(&self) -> &sim_core::site::Node {
        &self.terms.site.nodes[self.grant.placement.shares[0].node]
    }

    pub fn amounts(&self, time_limit: Limit) -> Vec<Amount> {
        let (terms, held, partition) = (self.terms, &self.grant.amounts, self.grant.demand.partition);
        let name = &terms.site.partitions[partition].name;
        let chosen = if self.submission.options.partitions.contains(name) {
            "--partition".to_owned()
        } else {
            terms.of_partition(partition, "Default", "YES")
        };
        let cores: u32 = self.grant.placement.shares.iter().map(|share| share.core_count()).sum();
        let memory = if held.memory > Mib::ZERO { mb(held.memory) } else { "none counted".to_owned() };
        let rows = [
            Some(("Partition", name.clone(), chosen)),
            Some(("Nodes", format!("{}: {}", held.nodes, terms.nodes(self.nodes())), self.node_source())),
            Some((
                "CPUs",
                format!("{} on {}", count(held.cpus.into()), counted(cores.into(), "core")),
                self.cpu_source(),
            )),
            (held.gpus > 0).then(|| ("GPUs", count(held.gpus.into()), self.gpu_source())),
            Some(("Memory", memory, self.memory_source())),
            Some(("Time limit", limit_words(time_limit), self.time_source(time_limit))),
        ];
        rows.into_iter().flatten().map(|(name, value, source)| Amount { name, value, source }).collect()
    }

    fn node_source(&self) -> String {
        let (asked, demand, nodes) = (&self.submission.options.resources, &self.grant.demand, self.grant.amounts.nodes);
        match asked.nodes {
            _ if nodes == demand.size.min_nodes && nodes > demand.size.own_min_nodes => {
                self.terms.of_partition(demand.partition, "MinNodes", nodes)
            }
            Some(_) => "--nodes".to_owned(),
            None if asked.required_nodes.len() == nodes as usize => "--nodelist".to_owned(),
            None if nodes == 1 => "one is enough".to_owned(),
            None if nodes == demand.size.own_min_nodes => "what the options imply".to_owned(),
            None => format!(
                "as many as hold it; while it waits, squeue shows only the lower bound of {}",
                demand.size.own_min_nodes
            ),
        }
    }

    fn whole_node_source(&self) -> String {
        let demand = &self.grant.demand;
        let source = match demand.exclusive {
            Some(Exclusive::Node) => "--exclusive".to_owned(),
            _ if demand.rules.oversubscribe == OverSubscribe::Exclusive => {
                self.terms.of_partition(demand.partition, "OverSubscribe", "EXCLUSIVE")
            }
            _ if self.terms.site.selection.linear => self.terms.setting("SelectType", "select/linear"),
            _ => "--core-spec".to_owned(),
        };
        format!("all of each node: {source}")
    }

    /// The CPUs that the job itself comes to, and how.
    fn cpus_asked(&self) -> (u32, String) {
        let (demand, held) = (&self.grant.demand, &self.grant.amounts);
        let (size, for_gpus) = (demand.size, held.gpus * demand.cpus_per_gpu.unwrap_or(0));
        let tasks = size.tasks_per_node.map(|each| each * held.nodes).or(size.tasks).unwrap_or(held.nodes);
        let for_tasks = tasks.saturating_mul(size.cpus_per_task);
        match self.terms.cpus_per_gpu(demand).filter(|_| for_gpus >= for_tasks) {
            Some(source) => (for_gpus, format!("{} × {source}", gpus(held.gpus))),
            None if size.min_cpus_per_node * held.nodes > for_tasks => {
                (size.min_cpus_per_node * held.nodes, format!("at least {} on each node", size.min_cpus_per_node))
            }
            None => {
                let each = if demand.origins.cpus_per_task == Origin::Typed && demand.origins.cpus_added_for.is_none() {
                    format!("--cpus-per-task={}", size.cpus_per_task)
                } else {
                    cpus(size.cpus_per_task)
                };
                (for_tasks, format!("{} × {each}", counted(tasks.into(), "task")))
            }
        }
    }

    fn cpu_source(&self) -> String {
        let (asked, source) = self.cpus_asked();
        match self.grant.demand.rules.consumable.unit {
            _ if self.grant.whole_nodes => self.whole_node_source(),
            _ if self.grant.amounts.cpus <= asked => source,
            Unit::Socket => format!("{source}, in whole sockets"),
            Unit::Core | Unit::Cpu => format!("{source}, in whole cores"),
        }
    }

    fn gpu_source(&self) -> String {
        let (asked, nodes) = (&self.submission.options.resources, self.grant.amounts.nodes);
        let options = [
            ("--gpus", &asked.gpus, ""),
            ("--gres", &asked.gres, " on each node"),
            ("--gpus-per-node", &asked.gpus_per_node, " on each node"),
            ("--gpus-per-task", &asked.gres_per_task, " for each task"),
            ("--gpus-per-socket", &asked.gpus_per_socket, " on each socket"),
        ];
        let typed = options.into_iter().find(|(_, list, _)| list.iter().any(|gres| gres.name == "gpu"));
        match typed {
            _ if self.grant.whole_nodes => self.whole_node_source(),
            Some((option, _, scope)) if nodes > 1 || scope.ends_with("task") => {
                format!("{option},{scope}").trim_end_matches(',').to_owned()
            }
            Some((option, ..)) => option.to_owned(),
            None => "--ntasks-per-gpu, or the submit filter".to_owned(),
        }
    }

    fn memory_source(&self) -> String {
        let (terms, demand, held) = (self.terms, &self.grant.demand, &self.grant.amounts);
        match demand.memory {
            _ if !demand.rules.consumable.memory => {
                format!("{} has no _Memory", terms.setting("SelectTypeParameters", "CR_Core"))
            }
            _ if demand.memory_follows_gpus() => format!("{} × {}", gpus(held.gpus), terms.memory_per_gpu(demand)),
            Some(MemoryRule::PerCpu(each)) => {
                format!("{} × {}", cpus(held.memory.0 / each.0.max(1)), terms.memory(demand))
            }
            Some(MemoryRule::PerNode(_)) if held.nodes == 1 => terms.memory(demand),
            Some(MemoryRule::PerNode(_)) => format!("{} nodes × {}", held.nodes, terms.memory(demand)),
            None => format!("all of each node: {}", terms.memory(demand)),
        }
    }

    fn time_source(&self, limit: Limit) -> String {
        let id = self.grant.demand.partition;
        let partition = &self.terms.site.partitions[id];
        match self.submission.time_limit.map(Limit::in_whole_minutes) {
            Some(typed) if typed == limit => "--time".to_owned(),
            _ if self.submission.options.time_min.is_some() => {
                "as long as backfill could give it, down to --time-min".to_owned()
            }
            _ if self.submission.options.deadline.is_some() => "what is left until --deadline".to_owned(),
            None if partition.default_time == Some(limit) => {
                self.terms.of_partition(id, "DefaultTime", limit_words(limit))
            }
            None if partition.max_time == limit => self.terms.of_partition(id, "MaxTime", limit_words(limit)),
            _ => "the most that a QOS or association limit, or the submit filter, allows".to_owned(),
        }
    }

    /// What the job got that its user may not expect.
    pub fn surprises(&self) -> Vec<String> {
        let added = self.terms.cpus_added(&self.grant.demand);
        [
            added,
            self.whole_cores(),
            self.unasked_gpus(),
            self.preference(),
            self.uncounted_memory(),
            self.gpu_sockets(),
            self.switches(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn whole_cores(&self) -> Option<String> {
        let (asked, held, threads) = (self.cpus_asked().0, self.grant.amounts.cpus, self.first_node().cpus_per_core());
        (held > asked && threads > 1 && !self.grant.whole_nodes).then(|| {
            format!(
                "It asks for {} and is charged {held}. That is no fault of the request: Slurm never splits a core between jobs, and counts each of its threads as a CPU under {}.",
                cpus(asked),
                self.terms.of_node(self.grant.placement.shares[0].node, "ThreadsPerCore", threads)
            )
        })
    }

    fn unasked_gpus(&self) -> Option<String> {
        let asks = self.grant.demand.gres.iter().any(|request| request.is_gpu());
        (self.grant.amounts.gpus > 0 && !asks).then(|| {
            format!(
                "It asks for no GPU and holds {}, which count against GPU limits: a whole-node job gets every device. For every core and no GPU, use --ntasks-per-node={} without --exclusive.",
                self.grant.amounts.gpus,
                self.first_node().usable_cpus()
            )
        })
    }

    fn preference(&self) -> Option<String> {
        let outside = Some(&self.grant.against_constraint).filter(|nodes| !nodes.is_empty())?;
        Some(format!(
            "{} does not meet --constraint. Slurm first tries --prefer in place of the constraint, not beside it; to be safe, repeat the constraint in the preference, joined by &.",
            self.terms.nodes(outside.iter().copied())
        ))
    }

    fn uncounted_memory(&self) -> Option<String> {
        let demand = &self.grant.demand;
        (!demand.rules.consumable.memory && demand.origins.memory == Origin::Typed && !self.grant.whole_nodes).then(|| {
            format!(
                "{} only rules out nodes that are too small. Nothing is set aside, so jobs on one node may together ask for more than its {}; with _Memory in SelectTypeParameters they could not.",
                self.terms.memory(demand),
                mb(self.first_node().usable_memory())
            )
        })
    }

    fn gpu_sockets(&self) -> Option<String> {
        let (node, held, demand) = (self.first_node(), &self.grant.amounts, &self.grant.demand);
        let bound = node.gres.iter().any(|group| group.name == "gpu" && group.sockets.len() == 1);
        let per_node = demand.gres.iter().find(|request| request.is_gpu())?.per_node;
        let (near, asked) = (node.cores_per_socket * node.cpus_per_core(), self.cpus_asked().0);
        let tied = format!("Cores= in gres.conf ties each GPU to one socket of {}", cpus(near));
        if !bound || self.grant.whole_nodes || asked <= near {
            None
        } else if held.nodes > demand.size.min_nodes && per_node > 0 && asked <= node.usable_cpus() {
            Some(format!(
                "{tied}, and Slurm would rather add a node than use the other socket. GPUs count per node, so the job holds {} where it asked for {per_node}. With -N1 it stays on one node.",
                held.gpus
            ))
        } else {
            (held.gpus == 1).then(|| {
                format!(
                    "{tied}. The other {} lie further away, which --gres-flags=enforce-binding would refuse.",
                    cpus(asked - near)
                )
            })
        }
    }

    fn switches(&self) -> Option<String> {
        let Topology::Tree { switches, .. } = &self.terms.site.topology else { return None };
        let nodes = NodeSet::of(self.terms.site.nodes.len(), self.nodes());
        let top = switches
            .iter()
            .filter(|switch| nodes.is_subset(&switch.nodes))
            .min_by_key(|switch| (switch.nodes.len(), switch.children.len()))?;
        let parts: Vec<_> =
            top.children.iter().map(|&child| &switches[child]).filter(|child| child.nodes.overlaps(&nodes)).collect();
        (parts.len() > 1).then(|| {
            format!(
                "Its nodes lie beneath switches {}, which topology.conf joins under {}. Slurm spans whatever has a switch in common: to keep jobs within each, remove {1}; --switches=1 only makes a job wait a while for one.",
                listed(parts.iter().map(|switch| switch.name.clone())),
                top.name
            )
        })
    }

    /// How many such jobs share the nodes, and what then runs out.
    pub fn packing(&self, packing: &Packing) -> String {
        let (terms, left) = (self.terms, packing.left);
        let place = if self.grant.amounts.nodes == 1 {
            format!("{} ({})", terms.nodes([packing.node]), terms.hardware(packing.node))
        } else {
            "its nodes".to_owned()
        };
        let fit = format!(
            "{} {} on {place}",
            counted(packing.jobs.into(), "such job"),
            if packing.jobs == 1 { "fits" } else { "fit" }
        );
        let meeting = Meeting { terms, demand: &self.grant.demand, node: packing.node, empty: false };
        let has_gpus = self.grant.amounts.gpus > 0;
        let then = match packing.next {
            _ if self.grant.whole_nodes => return format!("{fit}, as it takes whole nodes."),
            _ if has_gpus && left.gpus == 0 => "the GPUs run out".to_owned(),
            _ if left.cores == 0 && (!has_gpus || left.memory > Mib::ZERO) => "the cores run out".to_owned(),
            Diagnosis::Offers { .. } if self.grant.shares_cores => "the cores run out".to_owned(),
            Diagnosis::Misses(miss, _) => {
                format!("{} out: {}", runs_out(miss.obstacle()), meeting.diagnosis(packing.next))
            }
            _ => "too little is left for another".to_owned(),
        };
        let counts_memory = self.grant.demand.rules.consumable.memory;
        let unused = (left.cpus > 0 || left.gpus > 0).then(|| {
            format!(
                " That leaves {} unused.",
                holdings(left.cpus, if counts_memory { left.memory } else { Mib::ZERO }, left.gpus)
            )
        });
        let may_share = self.grant.shares_cores && matches!(packing.next, Diagnosis::Offers { .. });
        let sharing = may_share.then(|| {
            format!(
                " More can share those cores under {}.",
                terms.of_partition(self.grant.demand.partition, "OverSubscribe", "FORCE")
            )
        });
        format!("{fit}; then {then}.{}", sharing.or(unused).unwrap_or_default())
    }

    pub fn flaw(&self, flaw: &Flaw) -> Vec<String> {
        match flaw {
            Flaw::Strands(jobs) => vec![format!("The hardware has room for {jobs}; a default keeps the others out.")],
            Flaw::NodesAdded(added, misfit) => {
                let opening = format!(
                    "It gets {} beyond --nodelist, which sets no maximum: the listed nodes alone fall short.",
                    self.terms.nodes(added.iter().copied())
                );
                [opening]
                    .into_iter()
                    .chain(misfit.iter().flat_map(|misfit| misfit::explain(self.terms, misfit)))
                    .collect()
            }
        }
    }
}

fn runs_out(obstacle: sim_core::matcher::Obstacle) -> &'static str {
    use sim_core::matcher::Obstacle;
    match obstacle {
        Obstacle::Memory => "memory runs",
        Obstacle::Cores | Obstacle::Exclusive => "the cores run",
        Obstacle::Binding => "the cores beside the GPUs run",
        Obstacle::Gres => "the devices run",
    }
}
