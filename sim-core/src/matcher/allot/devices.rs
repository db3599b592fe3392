//! Chooses the devices, and counts off the other generic resources, on each of a job's nodes.

use smallvec::{SmallVec, smallvec};

use super::Lot;
use crate::matcher::cores::lowest_bits;
use crate::matcher::hardware::{Class, Group, Pool};
use crate::matcher::job::{CpusEach, GresNeed, Job};
use crate::matcher::offer::{Detail, PerSocket, Seat};
use crate::matcher::shortfall::Stage;
use crate::matcher::usage::{NodeUsage, Usage};
use crate::node_set::bits;

/// Gives each lot its part of every resource.
pub(super) fn deal(job: &Job<'_>, usage: &impl Usage, lots: &mut [Lot], details: &[Detail]) -> Result<(), Stage> {
    let strict = job.cluster.release.unplaced_devices_fail;
    for need in job.gres {
        let request = &need.request;
        let (mut given, mut tasks_placed, nodes) = (0u64, 0, lots.len());
        let (mut located, mut last_tasks) = (false, 0);
        for (position, lot) in lots.iter_mut().enumerate() {
            if lot.repeats {
                tasks_placed += last_tasks;
                continue;
            }
            let offered = details[lot.slot].stocks[need.position].total;
            let mut picker = Picker::new(job, need, usage.of(lot.node), lot)?;
            // Each later node must get at least one.
            let spare = request.per_job.saturating_sub(given).saturating_sub((nodes - position - 1) as u64);
            let tasks = if request.per_task > 0 { picker.tasks_by_socket() } else { Tasks::default() };
            (tasks_placed, last_tasks) = (tasks_placed + tasks.total, tasks.total);
            let complete = picker.pick(&tasks, spare, offered);
            if !complete && (strict || request.divides_gpu()) {
                return Err(Stage::Devices);
            }
            given += picker.count;
            located |= picker.pool.located;
        }
        let by_job_alone = located && request.per_node == 0 && request.per_socket == 0 && request.per_task == 0;
        for lot in lots.iter_mut().filter(|_| by_job_alone) {
            if given < request.per_job {
                given += Picker::new(job, need, usage.of(lot.node), lot)?.top_up(request.per_job - given);
            }
        }
        let tasks_missing = request.per_task > 0 && !job.size.overcommit && tasks_placed < job.size.tasks.unwrap_or(0);
        if (by_job_alone && given < request.per_job) || (tasks_missing && job.cluster.release.unplaced_tasks_fail) {
            return Err(Stage::Devices);
        }
    }
    Ok(())
}

/// A whole-node job gets everything, except what must be asked for. It gets whole GPUs unless it asks for parts.
pub(super) fn take_all(job: &Job<'_>, seat: &Seat<'_>, lot: &mut Lot) {
    let takes_nothing = job.cluster.selection.linear && job.cluster.release.linear_allocates_no_gres;
    let wants_parts = job.gres.iter().any(|need| need.request.divides_gpu());
    for pool in seat.class.pools.iter().filter(|pool| !pool.explicit) {
        let asked = job.gres.iter().any(|need| need.name == pool.name);
        if (pool.divides && !asked) || (wants_parts && job.cluster.gpu_name == Some(pool.name)) {
            continue;
        }
        for group in &pool.groups {
            lot.counts.retain(|(slot, _)| *slot != group.slot);
            lot.unconsumed.retain(|slot| *slot != group.slot);
            match (pool.consumed && !takes_nothing, group.devices) {
                (false, _) => lot.unconsumed.push(group.slot),
                (true, 0) => lot.counts.push((group.slot, seat.usage.free_units(seat.class, pool, group))),
                (true, devices) => lot.devices |= devices & !seat.usage.devices,
            }
        }
    }
}

/// A node's tasks as the choice of devices counts them.
#[derive(Default)]
struct Tasks {
    by_socket: PerSocket,
    total: u32,
}

/// Where a device is looked for.
#[derive(Clone, Copy)]
enum Place {
    Socket(usize),
    Anywhere,
}

/// The choice of one resource on one node.
struct Picker<'a> {
    job: &'a Job<'a>,
    need: &'a GresNeed,
    class: &'a Class,
    pool: &'a Pool,
    usage: &'a NodeUsage,
    lot: &'a mut Lot,
    /// Units picked so far.
    count: u64,
    /// Where links are configured: the devices in the order to try, each with its links to those picked.
    linked: Vec<(i32, u32)>,
}

impl<'a> Picker<'a> {
    fn new(job: &'a Job<'a>, need: &'a GresNeed, usage: &'a NodeUsage, lot: &'a mut Lot) -> Result<Self, Stage> {
        let class = job.cluster.class_of(lot.node);
        let pool = class.pool(need.name).filter(|_| lot.cores.iter().any(|&cores| cores > 0)).ok_or(Stage::Devices)?;
        let linked = (0..pool.links.len() as u32).map(|device| (0, device)).collect();
        Ok(Self { job, need, class, pool, usage, lot, count: 0, linked })
    }

    /// Picks what the request fixes for this node, or else up to `spare`. Says whether all was found.
    fn pick(&mut self, tasks: &Tasks, spare: u64, offered: u64) -> bool {
        let request = &self.need.request;
        let sockets = self.sockets(true).count() as u64;
        let counts = [
            request.per_node,
            request.per_socket.saturating_mul(sockets),
            request.per_task.saturating_mul(tasks.total.into()),
        ];
        let fixed = counts.into_iter().find(|&count| count > 0);
        if !self.pool.consumed {
            self.lot.unconsumed.extend(self.pool.matching(self.need.model).take(1).map(|group| group.slot));
            self.count = fixed.unwrap_or(spare);
            return true;
        }
        match fixed {
            _ if !self.pool.located => self.count_off(fixed, spare),
            Some(count) if self.pool.divides => self.pick_parts(count, tasks),
            _ if self.pool.divides => false,
            Some(count) if request.per_node > 0 => {
                let per_core = count as f64 / f64::from(self.lot.cores.iter().sum::<u32>());
                self.pick_near(count, |picker, socket| (f64::from(picker.lot.cores[socket]) * per_core) as u64, true)
            }
            Some(_) if request.per_socket > 0 => self.pick_per_socket(),
            Some(count) => self.pick_per_task(count, tasks),
            None => self.pick_share(spare.min(offered)),
        }
    }

    /// The sockets on which the job has cores, or has none.
    fn sockets(&self, used: bool) -> impl Iterator<Item = usize> + use<> {
        let sockets: SmallVec<[usize; 8]> =
            (0..self.lot.cores.len()).filter(|&socket| (self.lot.cores[socket] > 0) == used).collect();
        sockets.into_iter()
    }

    fn groups(&self, place: Place) -> impl Iterator<Item = &'a Group> + use<'a> {
        let spans = if self.job.cluster.release.devices_span_sockets { usize::MAX } else { 1 };
        self.pool.matching(self.need.model).filter(move |group| match place {
            Place::Anywhere => group.sockets.is_empty(),
            Place::Socket(socket) => group.sockets.iter().take(spans).any(|&near| near as usize == socket),
        })
    }

    fn free_devices(&self, place: Place) -> u64 {
        self.groups(place).fold(0, |all, group| all | group.devices)
            & !self.usage.busy_devices(self.class)
            & !self.lot.devices
    }

    /// Takes devices from one place until the job has `goal` here, and no more than `most` from it.
    fn take(&mut self, place: Place, goal: u64, most: u64) {
        let wanted = goal.saturating_sub(self.count).min(most).min(u64::BITS.into()) as u32;
        let free = self.free_devices(place);
        let picked = if self.linked.is_empty() { lowest_bits(free, wanted) } else { self.by_links(free, wanted) };
        self.lot.devices |= picked;
        self.count += u64::from(picked.count_ones());
    }

    /// After each pick, Slurm sorts the devices by their links to those picked and resumes at the second.
    fn by_links(&mut self, free: u64, wanted: u32) -> u64 {
        let (first, mut picked) = (self.pool.first_device, 0u64);
        while picked.count_ones() < wanted {
            let mut order = self.linked.iter().skip(usize::from(picked != 0)).map(|&(_, device)| device);
            let Some(device) = order.find(|device| (free & !picked) >> (first + device) & 1 == 1) else { break };
            picked |= 1 << (first + device);
            self.add_links(device);
        }
        picked
    }

    fn add_links(&mut self, picked: u32) {
        let (pool, busy) = (self.pool, self.usage.devices >> self.pool.first_device);
        for (links, device) in
            self.linked.iter_mut().filter(|(_, device)| *device != picked && busy >> *device & 1 == 0)
        {
            *links += pool.links[picked as usize][*device as usize];
        }
        self.linked.sort_by_key(|&(links, _)| links);
    }

    /// A first helping from each of the job's sockets, then unbound devices, then its sockets again, then the others.
    fn pick_near(&mut self, goal: u64, helping: impl Fn(&Self, usize) -> u64, reach_out: bool) -> bool {
        self.sockets(true).for_each(|socket| self.take(Place::Socket(socket), goal, helping(self, socket)));
        self.take(Place::Anywhere, goal, goal);
        self.sockets(true).for_each(|socket| self.take(Place::Socket(socket), goal, goal));
        if reach_out && !self.job.demand.enforce_binding {
            self.sockets(false).for_each(|socket| self.take(Place::Socket(socket), goal, goal));
        }
        self.count >= goal
    }

    fn pick_per_socket(&mut self) -> bool {
        let each = self.need.request.per_socket;
        let asked = self.job.demand.geometry.sockets_per_node.unwrap_or(1) as usize;
        let cores = self.lot.cores.clone();
        let free = |picker: &Self, socket| u64::from(picker.free_devices(Place::Socket(socket)).count_ones());
        // Slurm makes up for too few sockets with others that have devices, and ignores spare ones without any.
        let used = self.sockets(true).count();
        if used < asked {
            let more: Vec<usize> =
                self.sockets(false).filter(|&socket| free(self, socket) >= each).take(asked - used).collect();
            more.into_iter().for_each(|socket| self.lot.cores[socket] = 1);
        }
        let goal = each * self.sockets(true).count() as u64;
        let complete = self.pick_near(goal, |_, _| each, true);
        self.lot.cores = cores;
        complete
    }

    fn pick_per_task(&mut self, goal: u64, tasks: &Tasks) -> bool {
        for (socket, &tasks) in tasks.by_socket.iter().enumerate() {
            self.take(Place::Socket(socket), goal, self.need.request.per_task.saturating_mul(tasks.into()));
        }
        self.take(Place::Anywhere, goal, goal);
        for socket in (0..tasks.by_socket.len()).filter(|_| !self.job.demand.enforce_binding) {
            self.take(Place::Socket(socket), goal, goal);
        }
        self.count >= goal
    }

    /// This node's part of a count for the whole job: what its cores allow, and at least one.
    fn pick_share(&mut self, mut most: u64) -> bool {
        let cores: u32 = self.lot.cores.iter().sum();
        if let Some(CpusEach::Typed(each @ 1..) | CpusEach::ForTasks(each @ 1..)) = self.need.cpus_each {
            most = most.min((cores * self.job.typed_threads(self.class) / each).into());
        }
        let linked = !std::mem::take(&mut self.linked).is_empty();
        let goal = if linked && most > 1 { u64::BITS.into() } else { most.max(1) };
        let per_core = goal as f32 / cores as f32;
        self.pick_near(goal, |picker, socket| (picker.lot.cores[socket] as f32 * per_core) as u64, false);
        if self.count == 0 && !self.job.demand.enforce_binding {
            self.sockets(false).for_each(|socket| self.take(Place::Socket(socket), 1, 1));
        }
        if linked {
            self.keep_best_linked(most.max(1));
        }
        true
    }

    /// Of too many devices, keeps those best linked to one of the best-linked pair.
    fn keep_best_linked(&mut self, keep: u64) {
        let (first, links) = (self.pool.first_device, &self.pool.links);
        let own = self.pool.matching(self.need.model).fold(0, |all, group| all | group.devices);
        let picked = |lot: &Lot| bits((lot.devices & own) >> first).map(|device| device as usize);
        let pairs = picked(self.lot)
            .flat_map(|one| picked(self.lot).filter(move |&other| other > one).map(move |other| (one, other)));
        let Some((hub, _)) = pairs.min_by_key(|&(one, other)| -links[one][other]) else { return };
        while self.count > keep
            && let Some(worst) =
                picked(self.lot).filter(|&device| device != hub).min_by_key(|&device| links[hub][device])
        {
            self.lot.devices &= !(1 << (first + worst as u32));
            self.count -= 1;
        }
    }

    /// A second round for a job that is still short: any socket will do.
    fn top_up(mut self, missing: u64) -> u64 {
        if self.pool.located {
            bits((self.lot.devices & self.pool.devices()) >> self.pool.first_device)
                .for_each(|device| self.add_links(device));
            (0..self.lot.cores.len()).for_each(|socket| self.take(Place::Socket(socket), missing, missing));
            self.take(Place::Anywhere, missing, missing);
        }
        self.count
    }

    fn free_units(&self, group: &Group) -> u64 {
        let own: u64 = self.lot.counts.iter().filter(|&&(slot, _)| slot == group.slot).map(|&(_, count)| count).sum();
        self.usage.free_units(self.class, self.pool, group).saturating_sub(own)
    }

    fn take_units(&mut self, group: &Group, count: u64) {
        if count > 0 {
            self.lot.counts.push((group.slot, count));
            self.count += count;
        }
    }

    /// Takes the first units of a resource that is only counted. Slurm starts the job even if they are too few.
    fn count_off(&mut self, fixed: Option<u64>, spare: u64) -> bool {
        let groups = self.pool.matching(self.need.model);
        let free = groups.clone().map(|group| self.free_units(group)).sum();
        let goal = fixed.map_or(spare.min(free), |count| if count <= free { count } else { 0 });
        self.linked.clear();
        self.take(Place::Anywhere, goal, goal);
        for group in groups.filter(|group| group.devices == 0) {
            self.take_units(group, self.free_units(group).min(goal - self.count));
        }
        true
    }

    /// Parts of GPUs come from one GPU, unless the cluster allows a GPU for each task or several for a node.
    fn pick_parts(&mut self, count: u64, tasks: &Tasks) -> bool {
        let (request, selection) = (&self.need.request, &self.job.cluster.selection);
        let near: SmallVec<[usize; 8]> = self.sockets(true).collect();
        if request.per_node > 0 || !selection.multiple_sharing_gres {
            return self.take_parts(count, &near, true)
                || (selection.multiple_sharing_gres && self.take_parts(count, &near, false));
        }
        for (socket, &tasks) in tasks.by_socket.iter().enumerate() {
            for _ in 0..tasks {
                if self.count >= count || !self.take_parts(request.per_task, &[socket], true) {
                    break;
                }
            }
        }
        self.count >= count
    }

    /// Takes `count` parts from GPUs on the sockets `near`, then unbound ones, then the rest.
    fn take_parts(&mut self, count: u64, near: &[usize], from_one: bool) -> bool {
        let (selection, goal) = (&self.job.cluster.selection, self.count + count);
        let far = (0..self.lot.cores.len()).filter(|socket| !near.contains(socket) && !self.job.demand.enforce_binding);
        let places: Vec<Place> =
            near.iter().copied().map(Place::Socket).chain([Place::Anywhere]).chain(far.map(Place::Socket)).collect();
        let one_task_each = selection.one_task_per_sharing_gres && self.need.request.per_node == 0;
        for place in places {
            let mut groups: Vec<&Group> = self.groups(place).collect();
            if selection.least_loaded_shared_gres {
                let share_free = |group: &Group| {
                    self.usage.free_units(self.class, self.pool, group) * self.pool.total() / group.count
                };
                groups.sort_by_key(|group| std::cmp::Reverse(share_free(group)));
            }
            for group in groups {
                let (free, missing) = (self.free_units(group), goal - self.count);
                let repeated = one_task_each && self.lot.counts.iter().any(|&(slot, _)| slot == group.slot);
                if !repeated && (!from_one || free >= missing) {
                    self.take_units(group, free.min(missing));
                }
            }
        }
        self.count == goal
    }

    /// The tasks that each socket's cores could hold, and the node's tasks.
    fn tasks_by_socket(&self) -> Tasks {
        let (job, lot, class) = (self.job, &*self.lot, self.class);
        let follows_slots = job.cluster.release.devices_follow_task_slots;
        let limit = job.size.tasks_per_node.unwrap_or(lot.tasks);
        let each = (lot.cpus / lot.tasks.max(1)).max(1);
        let threads = job.typed_threads(class);
        let per_core = job.terms.tasks_per_core.unwrap_or(threads / each);
        let stride =
            if per_core > 0 { 1 } else { (each / if follows_slots { class.cpus_per_core } else { threads }).max(1) };
        let mut tasks = Tasks { by_socket: smallvec![], total: 0 };
        for &cores in &lot.cores {
            let slots = cores
                .div_ceil(stride)
                .saturating_mul(per_core.max(1))
                .min(job.demand.geometry.tasks_per_socket.unwrap_or(u32::MAX));
            let placed = slots.min(limit - tasks.total);
            tasks.by_socket.push(if follows_slots { slots } else { placed });
            tasks.total += placed;
        }
        tasks
    }
}
