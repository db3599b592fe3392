//! What a job still needs, and how much of a node's offer it takes.

use smallvec::{SmallVec, smallvec};

use super::Search;
use crate::matcher::demand::narrow;
use crate::matcher::job::{CpusEach, Job};
use crate::site::Unit;
use crate::workload::Spread;

/// Counts that fall as nodes are taken, and may pass zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    /// CPUs still needed.
    pub cpus: i64,
    /// CPUs that nodes may still give before their offers are cut.
    pub allowance: i64,
    /// Nodes still wanted, needed and permitted.
    pub wanted: i64,
    pub needed: i64,
    pub room: i64,
    /// Tasks not yet given devices.
    pub tasks: i64,
    /// Whether the job counts some resource over all its nodes, and the units that it has of each.
    pub counts_devices: bool,
    pub taken: SmallVec<[u64; 2]>,
}

impl Budget {
    #[inline]
    pub fn new(job: &Job<'_>, min_nodes: u32, wanted_nodes: u32, max_nodes: u32) -> Self {
        let size = job.size;
        let counts_devices = job.counts_devices();
        let wanted = i64::from(if counts_devices { min_nodes.min(wanted_nodes) } else { min_nodes.max(wanted_nodes) });
        let for_gpus = i64::from(job.terms.gpu_cpus_per_node).saturating_mul(wanted).max(job.terms.gpu_cpus.into());
        let allowance = for_gpus.max(size.min_cpus.into());
        let tasks = match size.tasks_per_node {
            _ if !counts_devices || size.overcommit || size.cpus_per_task == 1 => allowance,
            Some(tasks) => i64::from(tasks) * i64::from(max_nodes),
            None => allowance / i64::from(size.cpus_per_task),
        };
        Self {
            cpus: size.min_cpus.into(),
            allowance,
            wanted,
            needed: min_nodes.into(),
            room: max_nodes.into(),
            tasks,
            counts_devices,
            taken: smallvec![0; job.gres.len()],
        }
    }

    /// Books one node with these CPUs.
    #[inline]
    pub fn spend(&mut self, cpus: u32) {
        self.cpus -= i64::from(cpus);
        self.allowance -= i64::from(cpus);
        self.wanted -= 1;
        self.needed -= 1;
        self.room -= 1;
    }

    /// Whether the CPUs and the devices are all there.
    #[inline]
    pub fn covers_amounts(&self, job: &Job<'_>) -> bool {
        self.cpus <= 0 && self.has_devices_with(job, |_| 0)
    }

    /// Whether the devices would all be there with `more` of each resource.
    #[inline]
    pub fn has_devices_with(&self, job: &Job<'_>, more: impl Fn(usize) -> u64) -> bool {
        !self.counts_devices
            || job
                .gres
                .iter()
                .all(|need| self.taken[need.position].saturating_add(more(need.position)) >= need.request.per_job)
    }
}

impl Search<'_> {
    /// Cuts a quote to the job's allowance, less a unit for each further node that it needs.
    #[inline]
    pub(super) fn trim_quote(&mut self, index: usize, quote: u32) -> u32 {
        let job = self.job;
        if job.terms.whole {
            return quote;
        }
        let class = job.cluster.class_of(self.work.candidates[index].node);
        let unit = job.threads(class) * if job.unit() == Unit::Socket { class.cores_per_socket } else { 1 };
        let allowed = self.left.allowance - (self.left.needed - 1).max(0) * i64::from(unit);
        if i64::from(quote) <= allowed {
            return quote;
        }
        let slot = self.work.candidates[index].slot as usize;
        let for_devices = match if job.gres.is_empty() { 0 } else { self.work.details[slot].min_cpus } {
            0 => job.terms.gpu_cpus_per_node,
            cpus => cpus,
        };
        let cpus = (allowed.max(0) as u32).max(job.size.min_cpus_per_node).max(for_devices);
        self.work.candidates[index].cpus = cpus;
        cpus
    }

    /// Counts a node's devices towards the job's totals. Gives the CPUs that go with them, or zero if too few are left.
    pub(super) fn claim_devices(&mut self, index: usize, mut cpus: u32) -> u32 {
        let (job, size) = (self.job, self.job.size);
        let balanced = job.cluster.release.balances_tasks_and_devices;
        let (tasks, forced) = if balanced { self.tasks_on(index, cpus) } else { (1, false) };
        let least =
            if size.overcommit { 1 } else { tasks }.saturating_mul(size.cpus_per_task).max(size.min_cpus_per_node);
        if balanced && (tasks == 0 || cpus < least) {
            cpus = 0;
        } else if self.left.counts_devices {
            let mut for_devices = 0;
            for (need, stock) in
                job.gres.iter().zip(&mut self.work.details[index].stocks).filter(|(need, _)| need.request.per_job > 0)
            {
                let (request, taken) = (&need.request, &mut self.left.taken[need.position]);
                if let Some(CpusEach::Typed(each @ 1..)) = need.cpus_each {
                    stock.total = stock.total.min((cpus / each).into());
                    for_devices = for_devices.max(narrow(stock.total) * each);
                }
                let tied_to_tasks = request.per_task > 0 || size.tasks_per_gpu.is_some();
                if balanced && !tied_to_tasks {
                    let missing = request.per_job.checked_sub(*taken).filter(|&missing| missing > 0);
                    stock.total = stock.total.min(missing.unwrap_or(u64::MAX)).max(request.per_node).max(1);
                }
                *taken += stock.total;
            }
            if for_devices > 0 && (!balanced || (least + 1..cpus).contains(&for_devices)) {
                cpus = for_devices;
            }
        }
        self.left.tasks += i64::from(forced) - if cpus > 0 { i64::from(tasks) } else { 0 };
        if balanced {
            self.work.candidates[index].cpus = cpus;
        }
        cpus
    }

    /// The tasks that a node takes, leaving one for each further node, and whether it gets one only because it must.
    /// Devices that are tied to tasks shrink with them.
    fn tasks_on(&mut self, index: usize, cpus: u32) -> (u32, bool) {
        let (job, size, detail) = (self.job, self.job.size, &mut self.work.details[index]);
        let spare = u32::try_from(self.left.tasks - (self.left.needed - 1).max(0)).unwrap_or(u32::MAX);
        let fitting = if size.overcommit { spare } else { spare.min(cpus / size.cpus_per_task) };
        let mut tasks = fitting.max(1);
        if let Some(Spread::Plane(plane)) =
            job.demand.geometry.distribution.nodes.filter(|_| !job.has_one_task_per_node())
        {
            tasks = tasks.min(plane);
        }
        if tasks < detail.max_tasks {
            for (need, stock) in job.gres.iter().zip(&mut detail.stocks).filter(|(need, _)| need.request.per_node == 0)
            {
                if need.request.per_task > 0 {
                    stock.total = stock.total.min(need.request.per_task.saturating_mul(tasks.into()));
                } else if let Some(per_device) = size.tasks_per_gpu {
                    tasks -= tasks % per_device;
                    stock.total = stock.total.min((tasks / per_device).into());
                }
            }
            detail.max_tasks = tasks;
        }
        (tasks.min(detail.max_tasks), fitting == 0)
    }

    /// How many resources a search must add up over the nodes.
    pub(super) fn counted_devices(&self) -> usize {
        if self.left.counts_devices { self.job.gres.len() } else { 0 }
    }

    /// The units of one resource that a candidate offers.
    pub(super) fn stock(&self, index: usize, request: usize) -> u64 {
        self.work.details[index].stocks[request].total
    }
}
