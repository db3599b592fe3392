//! The generic resources that a node has free for a job, and where they are.

use smallvec::SmallVec;

use super::{Detail, Seat};
use crate::matcher::hardware::Pool;
use crate::matcher::job::{CpusEach, GresNeed, Job, MemoryNeed, Mode};
use crate::matcher::shortfall::Miss;

/// What a node has of one of a job's generic resources.
#[derive(Clone, Debug, Default)]
pub(in crate::matcher) struct Stock {
    /// The units on offer.
    pub total: u64,
    /// The same before the choice of cores narrowed it.
    pub first_total: u64,
    /// Those that are as near to one socket as to another.
    pub anywhere: u64,
    /// Those near each socket; empty for a plain count.
    pub by_socket: SmallVec<[u64; 4]>,
    /// The most that CPUs, memory and the request allow; zero if they set no bound.
    pub most: u64,
    /// For parts of GPUs that are asked for per task: the most tasks that they serve.
    pub divided_tasks: u64,
}

/// Counts every resource of the job, and marks the sockets that they need.
pub(super) fn take_stock(job: &Job<'_>, seat: &Seat<'_>, detail: &mut Detail) -> Result<(), Miss> {
    detail.stocks.resize_with(job.gres.len(), Stock::default);
    detail.marked.resize(detail.offered.len(), false);
    for (need, stock) in job.gres.iter().zip(&mut detail.stocks) {
        let request = &need.request;
        let needed = request.per_node.max(request.per_task).max(1);
        let lacking = |free| Miss::Gres { request: need.position, needed, free };
        let pool = seat.class.pool(need.name).ok_or(lacking(0))?;
        stock.by_socket.clear();
        (stock.total, stock.first_total, stock.anywhere, stock.most, stock.divided_tasks) = (0, 0, 0, 0, 0);
        if !pool.located {
            let free = pool.matching(need.model).map(|group| seat.usage.free_units(seat.class, pool, group));
            stock.anywhere = free.sum();
            stock.total = stock.anywhere;
            if stock.total < needed.max(request.per_socket) {
                return Err(lacking(stock.total));
            }
            continue;
        }
        let free = stock.count_devices(job, need, seat, pool, &detail.offered);
        if free < needed {
            return Err(lacking(free));
        }
        if detail.offered.iter().all(|&cores| cores == 0) {
            return Err(Miss::Cpus { needed: job.size.min_cpus_per_node, usable: 0 });
        }
        stock.drop_sockets(job, need, &mut detail.offered);
        if stock.total < needed {
            return Err(Miss::Binding { request: need.position });
        }
        stock.mark_sockets(request.per_node.max(request.per_task), &detail.offered, &mut detail.marked);
    }
    Ok(())
}

impl Stock {
    /// Counts free devices by socket, and gives how many there are wherever they lie.
    fn count_devices(&mut self, job: &Job<'_>, need: &GresNeed, seat: &Seat<'_>, pool: &Pool, cores: &[u32]) -> u64 {
        let (cluster, per_task) = (job.cluster, need.request.per_task);
        let one_gpu_only = pool.divides && !cluster.selection.multiple_sharing_gres;
        let spans = if cluster.release.devices_span_sockets { usize::MAX } else { 1 };
        self.by_socket.resize(cores.len(), 0);
        let (mut free_in_all, mut largest) = (0, 0);
        for group in pool.matching(need.model) {
            let free = seat.usage.free_units(seat.class, pool, group);
            if free == 0 || (pool.divides && free < per_task) {
                continue;
            }
            free_in_all += free;
            largest = largest.max(free);
            if let Some(tasks) = free.checked_div(per_task).filter(|_| pool.divides) {
                let tasks = if cluster.selection.one_task_per_sharing_gres { tasks.min(1) } else { tasks };
                self.divided_tasks =
                    if one_gpu_only { self.divided_tasks.max(tasks) } else { self.divided_tasks + tasks };
            }
            let reachable =
                group.sockets.iter().filter(|&&socket| !job.demand.enforce_binding || cores[socket as usize] > 0);
            let reached = reachable.take(spans).map(|&socket| self.by_socket[socket as usize] += free).count();
            if group.sockets.is_empty() {
                self.anywhere += free;
            }
            // Once one device has counted, releases that span sockets count the unreachable ones in the total too.
            if group.sockets.is_empty() || reached > 0 || (spans > 1 && self.total > 0) {
                self.total += free;
            }
        }
        if one_gpu_only && job.terms.mode != Mode::Test {
            self.most = largest;
        }
        free_in_all
    }

    /// Under a count per socket or strict binding, some sockets are of no use.
    fn drop_sockets(&mut self, job: &Job<'_>, need: &GresNeed, cores: &mut [u32]) {
        let (per_socket, binding) = (need.request.per_socket, job.demand.enforce_binding);
        for (count, cores) in self.by_socket.iter_mut().zip(cores.iter_mut()).filter(|_| per_socket > 0) {
            let kept = if *count < per_socket { 0 } else { per_socket };
            self.total = self.total.saturating_sub(*count - kept);
            *count = kept;
            if kept == 0 && binding {
                *cores = 0;
            }
        }
        if !binding || !job.cluster.release.binding_drops_spare_sockets {
            return;
        }
        let allowed = job.sockets_needed().unwrap_or(u32::MAX) as usize;
        loop {
            let in_play = (0..cores.len()).filter(|&socket| self.by_socket[socket] > 0 && cores[socket] > 0);
            let poorest = in_play.clone().min_by_key(|&socket| self.by_socket[socket]);
            let Some(socket) = poorest.filter(|_| in_play.count() > allowed) else { return };
            self.total -= std::mem::take(&mut self.by_socket[socket]);
            cores[socket] = 0;
        }
    }

    /// Marks the sockets with the most devices until those cover `needed`.
    fn mark_sockets(&self, needed: u64, cores: &[u32], marked: &mut [bool]) {
        let mut missing = needed.saturating_sub(self.anywhere);
        let rank = |socket: usize| (self.by_socket[socket], std::cmp::Reverse(socket));
        let mut last = None;
        while missing > 0 {
            let ranks = (0..cores.len()).filter(|&socket| self.by_socket[socket] > 0 && cores[socket] > 0).map(rank);
            let Some(best) = ranks.filter(|rank| last.is_none_or(|last| *rank < last)).max() else { return };
            marked[best.1.0] = true;
            missing = missing.saturating_sub(best.0);
            last = Some(best);
        }
    }

    /// Bounds the stock by the offered CPUs and the free memory, and gives the units that lie beside offered cores.
    pub(super) fn limit(
        &mut self,
        job: &Job<'_>,
        need: &GresNeed,
        seat: &Seat<'_>,
        cores: &[u32],
        cpus: u32,
    ) -> Result<u64, Miss> {
        let (request, whole) = (&need.request, job.terms.whole);
        let by_socket = request
            .per_socket
            .saturating_mul(job.sockets_needed().filter(|_| request.per_socket > 0).unwrap_or(1).into());
        let by_task = request.per_task.saturating_mul(job.size.tasks_per_node.unwrap_or(0).into());
        let needed = if whole { self.total } else { request.per_node.max(1) }.max(by_socket).max(by_task);
        let cpus_each = need.cpus_each.map(CpusEach::count).filter(|&cpus| cpus > 0);
        let too_few_cpus = |devices, per_device| Miss::CpusForDevices { devices, per_device, usable: cpus };
        if let Some(each) = cpus_each {
            let devices = request.per_node.max(request.per_task).max(request.per_socket).max(1);
            if u64::from(cpus / each) < devices {
                return Err(too_few_cpus(devices, each));
            }
        }
        let before = self.total;
        let far: u64 =
            self.by_socket.iter().zip(cores).filter(|&(_, &cores)| cores == 0).map(|(&count, _)| count).sum();
        let near = self.total.saturating_sub(far);
        if job.demand.enforce_binding {
            self.by_socket.iter_mut().zip(cores).filter(|&(_, &cores)| cores == 0).for_each(|(count, _)| *count = 0);
            self.total = near;
        }
        if let Some(per_gpu) = need.memory_each.filter(|each| each.0 > 0 && job.terms.memory != MemoryNeed::Ignored) {
            let free = seat.free_memory();
            self.most = free.0 / per_gpu.0;
            if self.most < needed.max(1) {
                return Err(Miss::MemoryForGpus { gpus: needed.max(1), per_gpu, free });
            }
            self.total = self.total.min(self.most);
        }
        if !whole && !self.lower_most(request.per_node) {
            self.lower_most(request.per_job);
        }
        if let Some(each) = cpus_each.filter(|_| !whole || job.size.tasks_per_gpu.is_none()) {
            let affordable = u64::from(cores.iter().sum::<u32>() * seat.class.cpus_per_core / each);
            if affordable < needed.max(1) {
                return Err(too_few_cpus(needed.max(1), each));
            }
            self.lower_most(affordable);
        }
        let usable = if self.most > 0 { self.total.min(self.most) } else { self.total };
        if usable >= needed {
            Ok(if self.most > 0 { near.min(self.most) } else { near })
        } else if before >= needed && self.total < needed {
            Err(Miss::Binding { request: need.position })
        } else {
            Err(Miss::Gres { request: need.position, needed, free: usable })
        }
    }

    fn lower_most(&mut self, bound: u64) -> bool {
        let lower = bound > 0 && (self.most == 0 || bound < self.most);
        if lower {
            self.most = bound;
        }
        lower
    }
}
