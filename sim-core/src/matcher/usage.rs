//! What jobs hold on a node, one by one and together.

use smallvec::SmallVec;

use super::cores::{CoreSet, copy_rare};
use super::hardware::{Class, Group, Pool};
use crate::{Mib, NodeId, PartitionId};

/// The state of each node, now or as some jobs' ends would leave it.
pub trait Usage {
    /// The state of one node.
    fn of(&self, node: NodeId) -> &NodeUsage;
}

impl Usage for Vec<NodeUsage> {
    #[inline]
    fn of(&self, node: NodeId) -> &NodeUsage {
        &self[node]
    }
}

/// A job's part of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeShare {
    /// The node.
    pub node: NodeId,
    /// CPUs charged.
    pub cpus: u32,
    /// Memory held.
    pub memory: Mib,
    pub(super) cores: CoreSet,
    pub(super) devices: u64,
    pub(super) rare: Option<Box<RareShare>>,
}

/// The parts of a share that most jobs lack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RareShare {
    /// Set where others must tell this job's cores from the rest.
    pub tenant: Option<Tenant>,
    /// Units of counted resources, by their group's slot.
    pub counts: SmallVec<[(usize, u64); 2]>,
    /// Slots of resources that the job needs and does not use up.
    pub unconsumed: SmallVec<[usize; 1]>,
}

/// A job or reservation that later jobs may overlap, or must count against a cap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tenant {
    pub job: JobKey,
    pub partition: PartitionId,
    pub tier: u32,
    pub preemptible: bool,
    pub rows: u16,
    pub stance: Stance,
    /// Whether it lets no later job onto the node.
    pub closed: bool,
    pub cores: CoreSet,
}

/// Tells a job from those beside it, and orders jobs as Slurm does when it packs them into rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct JobKey {
    pub first_node: NodeId,
    pub first_core: u32,
    pub cpus: u32,
    /// One more than that of any job that was on its first node when it started.
    pub arrival: u32,
    pub nodes: u32,
}

/// What a job puts up with on its nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Stance {
    /// Other jobs on its own cores.
    SharesCores,
    /// Other jobs on other cores.
    OwnCores,
    /// No other job.
    OwnNodes,
    /// Not a job: cores held for a reservation.
    SetAside,
}

impl NodeShare {
    /// Whether two jobs on one node hold a core in common.
    pub fn shares_a_core_with(&self, other: &Self) -> bool {
        self.held_cores().overlaps(other.held_cores())
    }

    /// The number of cores that it runs on.
    pub fn core_count(&self) -> u32 {
        self.cores.len()
    }

    pub(super) fn held_cores(&self) -> &CoreSet {
        self.tenant().map_or(&self.cores, |tenant| &tenant.cores)
    }

    #[inline]
    fn tenant(&self) -> Option<&Tenant> {
        self.rare.as_ref()?.tenant.as_ref()
    }

    #[inline]
    pub(super) fn counts(&self) -> &[(usize, u64)] {
        self.rare.as_ref().map_or(&[], |rare| &rare.counts)
    }

    /// How many units of a group it holds.
    pub(super) fn units(&self, group: &Group) -> u64 {
        let counted: u64 = self.counts().iter().filter(|&&(slot, _)| slot == group.slot).map(|&(_, count)| count).sum();
        counted + u64::from((self.devices & group.devices).count_ones())
    }

    #[inline]
    fn is_job(&self) -> bool {
        self.tenant().is_none_or(|tenant| tenant.stance != Stance::SetAside)
    }
}

/// What is in use on one node: a small value that is cheap to copy and compare.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NodeUsage {
    /// The cores of running jobs that are not tenants.
    cores: CoreSet,
    pub(super) memory: Mib,
    pub(super) devices: u64,
    usable_cores: u16,
    busy_cores: u16,
    jobs: u32,
    rare: Option<Box<RareUsage>>,
}

impl Clone for NodeUsage {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { cores: self.cores.clone(), rare: self.rare.as_deref().map(copy_rare), ..*self }
    }
}

/// Absent while empty, so that equal states compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct RareUsage {
    /// Ordered by job.
    tenants: Vec<Tenant>,
    /// The cores of tenants and all other jobs.
    busy: CoreSet,
    /// Units in use of each counted group, without trailing zeros.
    counts: SmallVec<[u64; 2]>,
}

impl NodeUsage {
    pub(super) fn idle(class: &Class) -> Self {
        let usable_cores = u16::try_from(class.usable_core_count).unwrap_or(u16::MAX);
        Self {
            cores: CoreSet::default(),
            memory: Mib::ZERO,
            devices: 0,
            usable_cores,
            busy_cores: 0,
            jobs: 0,
            rare: None,
        }
    }

    /// A job arrives.
    #[inline]
    pub fn add(&mut self, share: &NodeShare) {
        self.memory += share.memory;
        self.devices |= share.devices;
        self.jobs += u32::from(share.is_job());
        for &(slot, count) in share.counts() {
            *self.count_mut(slot) += count;
        }
        self.resume(share);
    }

    /// A running job leaves.
    #[inline]
    pub fn remove(&mut self, share: &NodeShare) {
        self.memory -= share.memory;
        self.devices &= !share.devices;
        self.jobs -= u32::from(share.is_job());
        for &(slot, count) in share.counts() {
            *self.count_mut(slot) -= count;
        }
        self.suspend(share);
    }

    /// A running job gives up its cores but keeps its memory and devices.
    #[inline]
    pub fn suspend(&mut self, share: &NodeShare) {
        match (share.tenant(), &mut self.rare) {
            (None, _) => self.cores.subtract(&share.cores),
            (Some(tenant), Some(rare)) => {
                if let Some(position) = rare.tenants.iter().position(|present| present == tenant) {
                    rare.tenants.remove(position);
                }
            }
            (Some(_), None) => {}
        }
        self.recount();
    }

    /// A suspended job takes its cores back.
    #[inline]
    pub fn resume(&mut self, share: &NodeShare) {
        match share.tenant() {
            None => self.cores.unite(&share.cores),
            Some(tenant) => self.admit(tenant),
        }
        self.recount();
    }

    /// Becomes at least as full as `other` in every respect, as the peak over a span of time is.
    /// No share may be removed afterwards.
    pub fn cover(&mut self, other: &Self) {
        self.cores.unite(&other.cores);
        self.memory = self.memory.max(other.memory);
        self.devices |= other.devices;
        self.jobs = self.jobs.max(other.jobs);
        for (slot, &count) in other.rare.iter().flat_map(|rare| rare.counts.iter().enumerate()) {
            let ours = self.count_mut(slot);
            *ours = count.max(*ours);
        }
        for tenant in other.tenants() {
            if !self.tenants().contains(tenant) {
                self.admit(tenant);
            }
        }
        self.recount();
    }

    /// Whether no job is here.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.jobs == 0
    }

    /// Whether jobs hold every usable core.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.busy_cores >= self.usable_cores
    }

    /// The usable cores that nobody holds.
    #[inline]
    pub fn free_cores(&self) -> u32 {
        self.usable_cores.saturating_sub(self.busy_cores).into()
    }

    pub(super) fn job_count(&self) -> u32 {
        self.jobs
    }

    #[inline]
    pub(super) fn busy(&self) -> &CoreSet {
        self.rare.as_ref().map_or(&self.cores, |rare| &rare.busy)
    }

    /// The cores of jobs that are not tenants, which nobody overlaps.
    pub(super) fn private_cores(&self) -> &CoreSet {
        &self.cores
    }

    #[inline]
    pub(super) fn tenants(&self) -> &[Tenant] {
        self.rare.as_ref().map_or(&[], |rare| &rare.tenants)
    }

    /// Whether only the counts of cores and memory and the device bits tell this state from another.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.rare.is_none()
    }

    pub(super) fn holds_gres(&self) -> bool {
        self.devices != 0 || self.rare.as_ref().is_some_and(|rare| !rare.counts.is_empty())
    }

    /// The units in use of a counted group.
    pub(super) fn counted(&self, group: &Group) -> u64 {
        self.rare.as_ref().and_then(|rare| rare.counts.get(group.slot)).copied().unwrap_or(0)
    }

    /// The devices that jobs hold whole or in part.
    #[inline]
    pub(super) fn busy_devices(&self, class: &Class) -> u64 {
        if self.rare.is_none() {
            return self.devices;
        }
        let groups = class.pools.iter().flat_map(|pool| &pool.groups);
        groups.filter(|group| self.counted(group) > 0).fold(self.devices, |busy, group| busy | group.divided)
    }

    /// The units of a group that a job can get.
    #[inline]
    pub(super) fn free_units(&self, class: &Class, pool: &Pool, group: &Group) -> u64 {
        if !pool.consumed {
            group.count
        } else if group.devices != 0 {
            (group.devices & !self.busy_devices(class)).count_ones().into()
        } else if group.divided & self.devices != 0 || (pool.one_gpu_at_a_time && self.divides_another(pool, group)) {
            0
        } else {
            group.count.saturating_sub(self.counted(group))
        }
    }

    fn divides_another(&self, pool: &Pool, group: &Group) -> bool {
        self.counted(group) == 0 && pool.groups.iter().any(|other| self.counted(other) > 0)
    }

    fn count_mut(&mut self, slot: usize) -> &mut u64 {
        let counts = &mut self.rare.get_or_insert_default().counts;
        counts.resize(counts.len().max(slot + 1), 0);
        &mut counts[slot]
    }

    fn admit(&mut self, tenant: &Tenant) {
        let tenants = &mut self.rare.get_or_insert_default().tenants;
        let order = |tenant: &Tenant| (tenant.job, tenant.partition, tenant.stance);
        tenants.insert(tenants.partition_point(|earlier| order(earlier) < order(tenant)), tenant.clone());
    }

    #[inline]
    fn recount(&mut self) {
        if self.rare.is_some() {
            self.tidy_rare();
        }
        self.busy_cores = u16::try_from(self.busy().len()).unwrap_or(u16::MAX);
    }

    fn tidy_rare(&mut self) {
        let Some(rare) = &mut self.rare else { return };
        while rare.counts.last() == Some(&0) {
            rare.counts.pop();
        }
        rare.busy.clone_from(&self.cores);
        rare.tenants.iter().for_each(|tenant| rare.busy.unite(&tenant.cores));
        if rare.tenants.is_empty() && rare.counts.is_empty() {
            self.rare = None;
        }
    }
}
