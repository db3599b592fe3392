//! Shares out the chosen nodes: tasks, then cores, then devices, then memory.

mod devices;
mod sockets;
mod tasks;

use smallvec::SmallVec;

use super::cores::CoreSet;
use super::hardware::Class;
use super::job::{Job, MemoryNeed};
use super::offer::{Detail, PerSocket, Seat, View};
use super::search::Workspace;
use super::shortfall::{Miss, Stage};
use super::usage::{JobKey, NodeShare, RareShare, Stance, Tenant, Usage};
use crate::site::{MemoryRule, Unit};
use crate::{Mib, NodeId};

/// One chosen node's part of a job.
#[derive(Clone, Debug, Default)]
pub(super) struct Lot {
    pub node: NodeId,
    /// Where its detail is. Lots with the same one are on like idle nodes.
    slot: usize,
    /// Whether it gets just what the lot before it gets.
    repeats: bool,
    /// The CPUs that it offers.
    offered: u32,
    tasks: u32,
    /// The CPUs that it gives, and those that it is charged for.
    cpus: u32,
    pub charged: u32,
    /// The cores that it gives on each socket; empty until they are needed.
    cores: PerSocket,
    devices: u64,
    /// Units of counted groups, by slot.
    counts: SmallVec<[(usize, u64); 1]>,
    /// Slots of groups that are needed and not used up.
    unconsumed: SmallVec<[usize; 1]>,
}

/// The chosen nodes while they are shared out.
pub(super) struct Allotment<'a, U> {
    pub job: &'a Job<'a>,
    pub usage: &'a U,
    pub view: View<'a>,
    pub details: &'a mut [Detail],
    pub lots: &'a mut Vec<Lot>,
}

impl<'a, U: Usage> Allotment<'a, U> {
    pub fn new(
        job: &'a Job<'a>,
        usage: &'a U,
        view: View<'a>,
        work: &'a mut Workspace,
        lots: &'a mut Vec<Lot>,
    ) -> Self {
        lots.clear();
        lots.extend(work.candidates.iter().filter(|candidate| candidate.is_taken()).map(|candidate| Lot {
            node: candidate.node,
            slot: candidate.slot as usize,
            offered: candidate.cpus,
            ..Lot::default()
        }));
        Self { job, usage, view, details: &mut work.details, lots }
    }

    /// Deals out tasks, cores and devices. An estimate needs no cores unless they decide the charge or the devices.
    pub fn deal(&mut self, with_cores: bool) -> Result<(), Stage> {
        let job = self.job;
        if job.cluster.selection.linear {
            self.take_whole_linear_nodes();
            return Ok(());
        }
        if job.terms.whole || job.terms.stance == Stance::OwnNodes {
            self.take_whole_nodes()?;
        } else {
            tasks::deal(job, self.lots, self.details)?;
            let dealt = |lot: &Lot| (lot.slot, lot.offered, lot.tasks, lot.cpus);
            for position in 1..self.lots.len() {
                self.lots[position].repeats = dealt(&self.lots[position]) == dealt(&self.lots[position - 1]);
            }
            for position in 0..self.lots.len() {
                if !self.lots[position].repeats {
                    self.choose_cores(position, with_cores)?;
                }
            }
        }
        if !job.gres.is_empty() {
            devices::deal(job, self.usage, self.lots, self.details)?;
        }
        for position in 1..self.lots.len() {
            if let [.., before, lot] = &mut self.lots[..=position]
                && lot.repeats
            {
                lot.charged = before.charged;
            }
        }
        Ok(())
    }

    fn seat(&self, node: NodeId) -> Seat<'a> {
        Seat::new(self.job, node, self.usage.of(node), self.view)
    }

    /// The cores that a node offers on each socket. A job without devices has not needed them until now.
    fn offered_cores(&mut self, position: usize) -> Result<PerSocket, Stage> {
        let Lot { node, slot, .. } = self.lots[position];
        if !self.job.gres.is_empty() {
            return Ok(self.details[slot].held.clone());
        }
        self.seat(node).detailed_offer(self.job, &mut self.details[0]).map_err(|_| Stage::Cores)?;
        Ok(self.details[0].held.clone())
    }

    fn choose_cores(&mut self, position: usize, with_cores: bool) -> Result<(), Stage> {
        let (job, lot) = (self.job, &mut self.lots[position]);
        let class = job.cluster.class_of(lot.node);
        let threads = job.threads(class);
        if !with_cores && job.terms.sockets_are_alike && (threads == 1 || !job.tasks_own_their_cores(threads)) {
            let whole_cores = if threads == 1 { lot.cpus } else { lot.cpus.div_ceil(threads) } * class.cpus_per_core;
            lot.charged = if job.unit() == Unit::Cpu { lot.cpus } else { whole_cores };
            return Ok(());
        }
        let offered = self.offered_cores(position)?;
        let lot = &mut self.lots[position];
        lot.cores = sockets::choose(job, class, &offered, lot.cpus).ok_or(Stage::Cores)?;
        if job.unit() == Unit::Socket {
            lot.cores.iter_mut().filter(|cores| **cores > 0).for_each(|cores| *cores = class.cores_per_socket);
        }
        if job.unit() != Unit::Cpu && lot.cpus > 0 {
            lot.cpus = lot.cores.iter().sum::<u32>() * class.cpus_per_core;
        }
        lot.charged = lot.cpus;
        Ok(())
    }

    fn take_whole_nodes(&mut self) -> Result<(), Stage> {
        let job = self.job;
        for position in 0..self.lots.len() {
            let class = job.cluster.class_of(self.lots[position].node);
            if job.demand.geometry.core_spec.is_some() {
                self.lots[position].cores = self.offered_cores(position)?;
            } else {
                let lot = &mut self.lots[position];
                lot.cores.extend(every_core(class, &class.usable_cores));
                lot.offered = class.usable_core_count * job.typed_threads(class);
            }
            let lot = &mut self.lots[position];
            (lot.cpus, lot.charged) = (lot.offered, class.node.usable_cpus());
        }
        tasks::deal_on_whole_nodes(job, self.lots)?;
        if let Some(threads) = job.demand.geometry.threads_per_core.filter(|_| job.unit() != Unit::Cpu) {
            // Slurm scales the first nodes by the threads of those that have more than the job uses, whichever they are.
            let factors: Vec<u32> = self.lots.iter().map(|lot| job.cluster.class_of(lot.node).cpus_per_core).collect();
            for (lot, factor) in self.lots.iter_mut().zip(factors.into_iter().filter(|&factor| factor != threads)) {
                lot.cpus *= factor;
            }
        }
        Ok(())
    }

    fn take_whole_linear_nodes(&mut self) {
        for lot in self.lots.iter_mut() {
            let class = self.job.cluster.class_of(lot.node);
            lot.cores.extend((0..class.sockets).map(|_| class.cores_per_socket));
            (lot.cpus, lot.charged) = (class.node.cpus, class.node.cpus);
        }
    }

    /// Turns the lots into shares, unless a node lacks the memory.
    pub fn shares(&mut self) -> Result<SmallVec<[NodeShare; 1]>, Stage> {
        let job = self.job;
        let mut shares: SmallVec<[NodeShare; 1]> = SmallVec::with_capacity(self.lots.len());
        for position in 0..self.lots.len() {
            if let Some(before) = shares.last().filter(|_| self.lots[position].repeats) {
                shares.push(NodeShare { node: self.lots[position].node, ..before.clone() });
                continue;
            }
            let seat = self.seat(self.lots[position].node);
            if job.terms.whole {
                devices::take_all(job, &seat, &mut self.lots[position]);
            }
            let lot = &self.lots[position];
            let (counts, unconsumed) = (SmallVec::from_slice(&lot.counts), lot.unconsumed.clone());
            let rare = (!counts.is_empty() || !unconsumed.is_empty())
                .then(|| Box::new(RareShare { tenant: None, counts, unconsumed }));
            let cores = self.core_bits(&seat, &lot.cores);
            let mut share =
                NodeShare { node: lot.node, cpus: lot.charged, memory: Mib::ZERO, cores, devices: lot.devices, rare };
            share.memory = self.memory(&seat, lot, &share).map_err(Stage::Memory)?;
            shares.push(share);
        }
        if is_tenant(job) {
            self.register_tenants(&mut shares);
        }
        Ok(shares)
    }

    fn core_bits(&self, seat: &Seat<'_>, counts: &[u32]) -> CoreSet {
        let (class, mut cores) = (seat.class, CoreSet::default());
        let (usable, closed) = (self.job.cores(class), self.view.closed(seat.usage));
        for (socket, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            if count == class.cores_per_socket {
                cores.insert_all(class.socket(socket));
            } else {
                cores.insert_lowest(count, &usable, class.socket(socket), &closed);
            }
        }
        cores
    }

    fn memory(&self, seat: &Seat<'_>, lot: &Lot, share: &NodeShare) -> Result<Mib, Miss> {
        let (job, class, free) = (self.job, seat.class, seat.free_memory());
        let (demand, cluster) = (job.demand, job.cluster);
        if job.terms.memory == MemoryNeed::Ignored {
            return Ok(Mib::ZERO);
        } else if let Some(per_gpu) = demand.memory_per_gpu.filter(|_| demand.memory_follows_gpus()) {
            let gpus = cluster.gpu_name.and_then(|name| class.pool(name)).into_iter().flat_map(|pool| &pool.groups);
            return Ok(per_gpu * gpus.map(|group| share.units(group)).sum());
        }
        match demand.memory {
            Some(MemoryRule::PerNode(amount)) => Ok(amount),
            Some(MemoryRule::PerCpu(per_cpu)) => {
                let threads = job.typed_threads(class);
                let by_core = job.unit() != Unit::Cpu || cluster.selection.linear;
                let spares_threads =
                    by_core && threads < class.cpus_per_core && !cluster.release.charges_memory_for_unused_threads;
                let cpus = if spares_threads { lot.cpus.div_ceil(class.cpus_per_core) * threads } else { lot.cpus };
                let amount = per_cpu * cpus.into();
                if amount <= free || (job.terms.whole && cluster.release.memory_shrinks_whole_nodes) {
                    Ok(amount.min(free))
                } else {
                    Err(Miss::MemoryForCpus { cpus, per_cpu, free })
                }
            }
            None if cluster.selection.linear => Ok(class.node.memory),
            None if cluster.release.all_memory_is_the_smallest_nodes => Ok(self
                .lots
                .iter()
                .map(|lot| cluster.class_of(lot.node).usable_memory)
                .fold(class.usable_memory, Mib::min)),
            None => Ok(class.usable_memory),
        }
    }

    fn register_tenants(&self, shares: &mut [NodeShare]) {
        let (job, rules) = (self.job, &self.job.demand.rules);
        let Some(first) = shares.first() else { return };
        let neighbours = self.usage.of(first.node).tenants().iter();
        let key = JobKey {
            first_node: first.node,
            first_core: first.cores.iter().next().unwrap_or(0),
            cpus: tasks::cpus_to_size_by(job, self.lots),
            arrival: neighbours.map(|tenant| tenant.job.arrival + 1).max().unwrap_or(0),
            nodes: shares.len() as u32,
        };
        for share in shares {
            let cores = if job.terms.whole {
                CoreSet::of(0..job.cluster.class_of(share.node).cores())
            } else {
                share.cores.clone()
            };
            share.rare.get_or_insert_default().tenant = Some(Tenant {
                job: key,
                partition: job.demand.partition,
                tier: rules.tier,
                preemptible: rules.preemptible,
                rows: rules.rows(),
                stance: job.terms.stance,
                closed: !job.terms.open,
                cores,
            });
        }
    }
}

/// Whether later jobs must be able to tell this one's cores from the rest.
fn is_tenant(job: &Job<'_>) -> bool {
    let rules = &job.demand.rules;
    job.cluster.gang
        || job.terms.stance == Stance::SharesCores
        || rules.rows() > 1
        || rules.caps_cpus()
        || job.demand.geometry.core_spec.is_some()
}

fn every_core<'a>(class: &'a Class, cores: &'a CoreSet) -> impl Iterator<Item = u32> + 'a {
    (0..class.sockets as usize).map(|socket| cores.count_within(class.socket(socket), &CoreSet::default()))
}
