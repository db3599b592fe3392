//! Narrows a node's offer to the tasks, cores and devices that go together.

mod sockets;

use super::{Detail, Stock};
use crate::matcher::demand::narrow;
use crate::matcher::hardware::Class;
use crate::matcher::job::{CpusEach, GresNeed, Job};
use crate::matcher::shortfall::Miss;
use crate::site::Unit;

/// How far the choice of nodes has got.
#[derive(Clone, Copy)]
pub(in crate::matcher) struct Progress<'a> {
    /// The first pass, which keeps cores beside their devices.
    pub strict: bool,
    /// The nodes still needed, this one included.
    pub nodes_left: u64,
    /// The units taken so far of each resource that the job counts as a whole.
    pub taken: &'a [u64],
}

/// The fewest and the most tasks that the job's options put on one node.
pub(in crate::matcher) fn task_range(job: &Job<'_>, class: &Class) -> (u32, u32) {
    let size = job.size;
    let one_size = size.own_max_nodes == Some(size.own_min_nodes);
    let exactly = |tasks| (tasks, tasks);
    if let Some(tasks) = size.tasks_per_node {
        exactly(tasks)
    } else if let Some(tasks) = job.demand.geometry.tasks_per_socket {
        (tasks, tasks.saturating_mul(class.sockets))
    } else if let Some(tasks) = job.terms.tasks_per_core {
        (tasks, tasks.saturating_mul(class.usable_core_count))
    } else {
        match (size.tasks_per_gpu, size.tasks) {
            (Some(_), Some(tasks)) if one_size => exactly(tasks / size.own_min_nodes.max(1)),
            (Some(per_gpu), Some(tasks)) => (per_gpu, tasks),
            (_, Some(tasks)) if size.own_max_nodes == Some(1) => exactly(tasks),
            (_, Some(tasks)) if tasks == 1 || (one_size && tasks == size.own_min_nodes) => exactly(1),
            _ => (1, u32::MAX),
        }
    }
}

/// The CPUs that a node with this offer would give next. `detail` is narrowed to match.
pub(in crate::matcher) fn fit_to_devices(
    job: &Job<'_>,
    class: &Class,
    cpus: u32,
    detail: &mut Detail,
    progress: Progress<'_>,
) -> Result<u32, Miss> {
    let size = job.size;
    let (min_tasks, mut max_tasks) = task_range(job, class);
    (detail.min_cpus, detail.max_tasks) = (0, 0);
    if !size.overcommit {
        max_tasks = max_tasks.min(cpus / size.cpus_per_task);
    }
    if job.cluster.release.offers_stop_at_job_size {
        max_tasks = max_tasks.min(size.tasks.unwrap_or(u32::MAX));
    }
    if max_tasks == 0 || (!size.overcommit && cpus / size.cpus_per_task < min_tasks) {
        return Err(Miss::Cpus { needed: min_tasks.saturating_mul(size.cpus_per_task), usable: cpus });
    }
    detail.free.clone_from(&detail.held);
    detail.marked.clear();
    detail.marked.resize(detail.held.len(), false);
    let mut fit = Fit {
        job,
        progress,
        threads: job.typed_threads(class),
        cpus,
        min_tasks: min_tasks.max(1),
        max_tasks,
        min_cores: None,
        cpus_are_typed: false,
        held: &mut detail.held,
        cores: &mut detail.free,
        marked: &mut detail.marked,
        order: &mut detail.order,
    };
    // Resources near sockets go first, and among them those counted per socket.
    for rank in 0..if job.gres.len() > 1 { 4 } else { 1 } {
        for (need, stock) in job.gres.iter().zip(&mut detail.stocks) {
            let own_rank = 2 * u8::from(stock.by_socket.is_empty()) + u8::from(need.request.per_socket == 0);
            if job.gres.len() == 1 || own_rank == rank {
                fit.apply(need, stock)?;
            }
        }
    }
    let Fit { mut cpus, max_tasks, min_cores, threads, cpus_are_typed, .. } = fit;
    let min_cores = min_cores.unwrap_or(0);
    if !cpus_are_typed && (size.cpus_per_task > 1 || !job.cluster.selection.one_task_per_core) {
        cpus = cpus.min(max_tasks.saturating_mul(size.cpus_per_task).max(min_cores * threads));
    }
    detail.kept.clone_from(&detail.free);
    (detail.min_cpus, detail.max_tasks) = (min_cores * job.threads(class), max_tasks);
    Ok(cpus)
}

/// One node's offer while it is narrowed for one resource after another.
struct Fit<'a> {
    job: &'a Job<'a>,
    progress: Progress<'a>,
    threads: u32,
    cpus: u32,
    min_tasks: u32,
    max_tasks: u32,
    min_cores: Option<u32>,
    /// Whether an option or a default gives the CPUs per device.
    cpus_are_typed: bool,
    /// Cores that stay in play for the rest of the pass.
    held: &'a mut [u32],
    /// Cores that the job would get.
    cores: &'a mut [u32],
    /// Sockets whose devices it would get.
    marked: &'a mut [bool],
    order: &'a mut super::PerSocket,
}

impl Fit<'_> {
    fn apply(&mut self, need: &GresNeed, stock: &mut Stock) -> Result<(), Miss> {
        if stock.first_total > 0 {
            stock.total = stock.first_total;
        } else if self.progress.strict {
            stock.first_total = stock.total;
        }
        if !need.shapes_cores {
            return Ok(());
        }
        let most = self.most_devices(need, stock)?;
        let cpus_each = self.cpus_per_device(need);
        let (reachable, sockets) = self.mark_sockets(need, stock, most, cpus_each);
        let mut devices = self.bound_devices(need, stock, reachable, most, cpus_each)?;
        self.bound_tasks(need, stock, &mut devices, cpus_each)?;
        if self.binds() && sockets != self.cores.len() as u32 {
            for socket in 0..self.cores.len() {
                self.release(socket, if self.marked[socket] { 0 } else { self.cores[socket] });
            }
        }
        let by_cpus = |cpus: u32| cpus_each.map_or(u64::MAX, |each| (cpus / each).into());
        if self.max_tasks == u32::MAX {
            stock.total = stock.total.min(by_cpus(self.cpus));
            return Ok(());
        }
        let cores = self.cores_needed(need, &mut devices, sockets, cpus_each)?;
        if self.job.unit() != Unit::Socket {
            self.trim(cores, sockets);
        }
        stock.total = stock.total.min(by_cpus(self.cpus));
        if let Some(each) = cpus_each.filter(|_| stock.total < need.request.per_node.max(need.request.per_task)) {
            let devices = need.request.per_node.max(need.request.per_task);
            return Err(Miss::CpusForDevices { devices, per_device: each, usable: self.cpus });
        }
        let balanced = self.job.cluster.release.balances_tasks_and_devices;
        if balanced {
            stock.total = stock.total.min(devices);
        }
        if self.job.demand.enforce_binding || (balanced && self.cpus_are_typed) {
            self.min_cores = Some(self.min_cores.map_or(cores, |least| least.min(cores)));
        }
        Ok(())
    }

    /// Whether only sockets with devices give cores.
    fn binds(&self) -> bool {
        self.progress.strict || self.job.demand.enforce_binding
    }

    /// The most units that the job can use here, given what it has and what further nodes need; zero if unbounded.
    fn most_devices(&mut self, need: &GresNeed, stock: &Stock) -> Result<u64, Miss> {
        let (request, release) = (&need.request, &self.job.cluster.release);
        let sockets = self.job.demand.geometry.sockets_per_node;
        let mut wanted = match request.per_job.saturating_sub(self.progress.taken[need.position]) {
            0 if request.per_job == 0 || !release.balances_tasks_and_devices => 0,
            0 if request.per_node > 0 => request.per_node,
            0 => request.on_each_node(sockets).max(request.per_task).max(1),
            missing if release.balances_tasks_and_devices => {
                missing.checked_sub(self.progress.nodes_left - 1).unwrap_or(u64::MAX)
            }
            missing => missing,
        };
        let lacking = |needed, free| Err(Miss::Gres { request: need.position, needed, free });
        if request.per_task > 0 && self.max_tasks != u32::MAX && release.offers_stop_at_job_size {
            let least = request.per_task.saturating_mul(self.min_tasks.into());
            if least > wanted {
                return lacking(least, wanted);
            }
            wanted = wanted.min(request.per_task.saturating_mul(self.max_tasks.into()));
        }
        let most = if wanted > 0 { wanted.min(stock.most) } else { stock.most };
        let fixed = request.per_node.max(request.per_socket.saturating_mul(sockets.unwrap_or(1).into()));
        if most > 0 && fixed > most {
            return lacking(fixed, most);
        }
        if request.per_node > 0
            && let Some(tasks) = request.per_node.checked_div(request.per_task).map(narrow)
        {
            if !(self.min_tasks..=self.max_tasks).contains(&tasks) {
                return Err(Miss::Cpus {
                    needed: tasks.saturating_mul(self.job.size.cpus_per_task),
                    usable: self.cpus,
                });
            }
            if self.max_tasks > tasks {
                self.max_tasks = narrow(most);
            }
        }
        Ok(most)
    }

    /// The CPUs for each device. Where nothing gives them, the strict pass guesses from counts that divide evenly.
    fn cpus_per_device(&mut self, need: &GresNeed) -> Option<u32> {
        if let Some(each) = need.cpus_each {
            self.cpus_are_typed |= !matches!(each, CpusEach::ForTasks(_));
            return Some(each.count()).filter(|&cpus| cpus > 0);
        }
        let guesses =
            self.progress.strict && self.job.cluster.release.estimates_cpus_per_gpu && !need.request.divides_gpu();
        let (tasks, devices) = (self.job.size.tasks.filter(|_| guesses)?, narrow(need.request.per_job));
        let each = self.job.size.cpus_per_task;
        if devices == 0 || tasks == 0 {
            None
        } else if tasks.is_multiple_of(devices) {
            Some((tasks / devices).saturating_mul(each))
        } else {
            (devices.is_multiple_of(tasks) && each.is_multiple_of(devices / tasks)).then(|| each / (devices / tasks))
        }
    }

    fn bound_devices(
        &self,
        need: &GresNeed,
        stock: &Stock,
        reachable: u64,
        most: u64,
        cpus_each: Option<u32>,
    ) -> Result<u64, Miss> {
        let request = &need.request;
        let needed = request.per_node.max(request.per_task).max(1);
        let mut devices = reachable;
        if let Some(each) = cpus_each {
            devices = devices.min((self.cpus / each).into());
            if u64::from(self.cpus / each) < needed {
                return Err(Miss::CpusForDevices { devices: needed, per_device: each, usable: self.cpus });
            }
        }
        if self.job.cluster.release.balances_tasks_and_devices || cpus_each.is_some() {
            devices = [most, request.per_node].into_iter().filter(|&bound| bound > 0).fold(devices, u64::min);
        }
        match devices {
            _ if devices >= needed => Ok(devices),
            // Slurm forgets that devices are missing when it finds that their CPUs cannot hold the tasks.
            1.. if cpus_each.is_some_and(|each| self.tasks_outweigh(devices, each)) => Ok(devices),
            _ if reachable < needed && stock.first_total.max(stock.total) >= needed => {
                Err(Miss::Binding { request: need.position })
            }
            free => Err(Miss::Gres { request: need.position, needed, free }),
        }
    }

    /// Whether the node's fewest tasks need more CPUs than go with these devices.
    fn tasks_outweigh(&self, devices: u64, cpus_each: u32) -> bool {
        let size = self.job.size;
        let least = self.min_tasks.saturating_mul(size.cpus_per_task).max(size.min_cpus_per_node);
        self.job.cluster.release.balances_tasks_and_devices && devices.saturating_mul(cpus_each.into()) < least.into()
    }

    /// Lowers the tasks to what the devices serve, and the devices to what the tasks use.
    fn bound_tasks(
        &mut self,
        need: &GresNeed,
        stock: &Stock,
        devices: &mut u64,
        cpus_each: Option<u32>,
    ) -> Result<(), Miss> {
        let (request, size) = (&need.request, self.job.size);
        let (balanced, offered) = (self.job.cluster.release.balances_tasks_and_devices, *devices);
        if let Some(each) = cpus_each.filter(|_| balanced) {
            let tasks = narrow(devices.saturating_mul(each.into())) / size.cpus_per_task;
            self.max_tasks =
                if self.tasks_outweigh(*devices, each) { self.min_tasks } else { self.max_tasks.min(tasks) };
        }
        if let Some(served) = devices.checked_div(request.per_task) {
            self.max_tasks =
                self.max_tasks.min(narrow(if request.divides_gpu() { stock.divided_tasks } else { served }));
            if request.per_node == 0 {
                *devices = (*devices).min(request.per_task.saturating_mul(self.max_tasks.into()));
            }
        }
        if let Some(per_device) = size.tasks_per_gpu.filter(|_| balanced) {
            let used = (*devices).min((self.max_tasks / per_device).into());
            self.max_tasks = used as u32 * per_device;
            if request.per_node == 0 {
                *devices = used;
            }
        }
        self.max_tasks -= self.max_tasks % self.min_tasks;
        if self.max_tasks > 0 {
            return Ok(());
        }
        let needed = request.per_task.max(1).saturating_mul(self.min_tasks.into());
        Err(Miss::Gres { request: need.position, needed, free: offered })
    }

    /// The cores for as many tasks as fit, and for their devices.
    fn cores_needed(
        &mut self,
        need: &GresNeed,
        devices: &mut u64,
        sockets: u32,
        cpus_each: Option<u32>,
    ) -> Result<u32, Miss> {
        let (request, job, present) = (&need.request, self.job, self.core_count());
        let mut each = job.size.cpus_per_task;
        if job.terms.tasks_per_core == Some(1) {
            each = each.next_multiple_of(self.threads);
        }
        let fitting = present * self.threads / each;
        if fitting < self.max_tasks {
            self.max_tasks = fitting.max(self.min_tasks - 1);
            let by_tasks = job.size.tasks_per_gpu.map(|per_device| u64::from(self.max_tasks / per_device));
            let by_tasks =
                (request.per_task > 0).then(|| request.per_task.saturating_mul(self.max_tasks.into())).or(by_tasks);
            *devices = (*devices).min(by_tasks.filter(|_| request.per_node == 0).unwrap_or(u64::MAX));
        }
        // With too few cores for the fewest tasks, Slurm goes on with one task less and counts its CPUs as cores.
        let cpus = self.max_tasks.saturating_mul(each);
        let mut cores = if self.max_tasks < self.min_tasks { cpus } else { cpus.div_ceil(self.threads) };
        if let Some(per_device) = cpus_each {
            let by_task = request.per_task.saturating_mul(self.max_tasks.into());
            let counts = [request.per_node, request.per_socket.saturating_mul(sockets.into()), by_task, *devices];
            let cpus =
                narrow(counts.into_iter().find(|&count| count > 0).unwrap_or(1).saturating_mul(per_device.into()));
            if job.cluster.release.balances_tasks_and_devices {
                self.max_tasks = self.max_tasks.min(cpus);
            }
            cores = cores.max(cpus.div_ceil(self.threads));
        }
        let binding = job.demand.enforce_binding;
        if binding {
            cores = cores.max(sockets);
        }
        if self.max_tasks == 0 || cores > present || (binding && cores * self.threads > self.cpus) {
            let needed = cores.max(1).saturating_mul(self.threads);
            return Err(if self.binds() {
                Miss::Binding { request: need.position }
            } else {
                Miss::Cpus { needed, usable: self.cpus }
            });
        }
        Ok(cores)
    }
}
