//! Tells the meter of idle time what changed in a second.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::explain::{IdleMeter, MeteredCluster};
use crate::matcher::ShapeId;
use crate::reason::Reason;
use crate::site::Backfill;
use crate::slurm::Controller;
use crate::slurm::job::Job;
use crate::slurm::queue::Entry;

/// An option of `SchedulerParameters` that ends backfill's look, with its value.
pub(super) type Depth = (&'static str, u32);

/// Follows backfill's caps down the queue.
pub(super) struct Reach<'a> {
    settings: &'a Backfill,
    tests: u32,
    counts: FxHashMap<(usize, u32, u32), u32>,
}

impl<'a> Reach<'a> {
    pub fn new(settings: &'a Backfill) -> Self {
        Self { settings, tests: 0, counts: FxHashMap::default() }
    }

    fn is_over(&self) -> bool {
        self.tests >= self.settings.max_tests
    }

    /// Counts the next entry, or names the cap that leaves it out.
    pub fn take(&mut self, job: &Job, entry: &Entry) -> Result<(), Depth> {
        let (settings, user, partition) = (self.settings, job.user.0, entry.partition.0);
        if self.is_over() {
            return Err(("bf_max_job_test", settings.max_tests));
        } else if is_limited(job) {
            return Ok(());
        }
        let caps = [
            ("bf_max_job_user_part", settings.max_per_user_and_partition, user, partition),
            ("bf_max_job_part", settings.max_per_partition, 0, partition),
            ("bf_max_job_assoc", settings.max_per_association, job.association.unwrap_or_default().0, 0),
            ("bf_max_job_user", settings.max_per_user, user, 0),
        ];
        let caps = caps.into_iter().enumerate().filter(|(_, (_, cap, ..))| *cap > 0);
        let caps = caps.map(|(kind, (name, cap, who, place))| ((kind, who, place), (name, cap)));
        let is_full = |(group, (_, cap)): &(_, Depth)| self.counts.get(group).is_some_and(|count| count >= cap);
        if let Some((_, depth)) = caps.clone().find(is_full) {
            return Err(depth);
        }
        let tasks = job.count().min(settings.max_plans_per_array).max(1);
        caps.for_each(|(group, _)| *self.counts.entry(group).or_default() += tasks);
        self.tests += tasks;
        Ok(())
    }
}

fn is_limited(job: &Job) -> bool {
    job.status.code.is_limit() || job.status.code == Reason::Licences
}

impl Controller<'_> {
    pub(super) fn meter_idle_time(&mut self, meter: &mut IdleMeter) {
        while let Some(key) = self.stage.noted.pop() {
            let job = self.jobs.get(key).filter(|job| self.wants_unreserved_nodes(job));
            let ways = job.into_iter().flat_map(|job| &job.ways).filter(|way| way.open);
            let shapes: SmallVec<[ShapeId; 2]> = ways.map(|way| way.choice.shape).collect();
            meter.seat(key.index(), shapes, job.is_some_and(is_limited));
        }
        self.list_reserved_nodes();
        let mut cluster = MeteredCluster {
            matcher: &mut self.matcher,
            usage: &self.cluster.usage,
            available: &self.cluster.available,
            reserved: &self.stage.reserved,
        };
        meter.update(&mut cluster, &mut self.cluster.changed);
        let last_look = if self.site.backfill.is_some() { Some(self.timers.last_cycle) } else { self.timers.last_pass };
        if std::mem::replace(&mut self.stage.last_look, last_look) != last_look && meter.has_fitting_job() {
            self.list_shapes_within_depth();
            meter.pass_over(|shape| self.site.backfill.is_none() || self.stage.within_depth.1.contains(&shape));
        }
        meter.book(&self.matcher, self.now, !self.cluster.by_end.is_empty());
    }

    fn wants_unreserved_nodes(&self, job: &Job) -> bool {
        let may_leave = |&id| self.reservations[id].reaches_outside();
        job.is_waiting()
            && job.independent
            && !job.held
            && (job.reservations.is_empty() || job.reservations.iter().any(may_leave))
    }

    fn list_reserved_nodes(&mut self) {
        self.stage.reserved.clear();
        for (_, booking) in self.reservations.live().filter(|(_, booking)| booking.cores.is_empty()) {
            let (from, until) = booking.span(self.now);
            if (from..until).contains(&self.now) {
                self.stage.reserved.unite(&booking.nodes);
            }
        }
    }

    fn list_shapes_within_depth(&mut self) {
        let generation = Some(self.shortcuts.generation);
        if std::mem::replace(&mut self.stage.within_depth.0, generation) == generation {
            return;
        }
        self.walk_queue(|this, entries| {
            let Some(mut reach) = this.site.backfill.as_ref().map(Reach::new) else { return };
            let shapes = &mut this.stage.within_depth.1;
            shapes.clear();
            for entry in entries {
                match reach.take(&this.jobs[entry.job], entry) {
                    Ok(()) => drop(shapes.insert(entry.shape)),
                    Err(_) if reach.is_over() => break,
                    Err(_) => {}
                }
            }
        });
    }
}
