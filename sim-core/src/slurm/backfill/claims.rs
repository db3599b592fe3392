//! Entering plans and running jobs in the table, and fitting a job's limit in between them.

use super::Cycle;
use super::turn::Turn;
use crate::node_set::Footprint;
use crate::site::PreemptAction;
use crate::slurm::Controller;
use crate::slurm::job::JobKey;
use crate::{Limit, MINUTE, Seconds, SimTime};

impl Controller<'_> {
    pub(super) fn floor_on_epoch(&self, time: SimTime, period: Seconds) -> SimTime {
        (time + self.site.calendar.epoch).floor_to(period) - self.site.calendar.epoch
    }

    pub(super) fn ceil_on_epoch(&self, time: SimTime, period: Seconds) -> SimTime {
        self.floor_on_epoch(time + period - 1, period)
    }

    /// The stretch of the table that a start takes up.
    pub(super) fn slot(&self, cycle: &Cycle, start: SimTime, length: Seconds) -> (SimTime, SimTime) {
        let resolution = cycle.settings.resolution;
        let end = start + length + if self.behaviours.claim_end_rounds_up { resolution - 1 } else { 0 };
        (self.floor_on_epoch(start, resolution), self.floor_on_epoch(end, resolution))
    }

    /// A job with `--time-min` or a deadline gets as long as the plans and reservations on its nodes leave it.
    pub(super) fn settle_limit(&mut self, cycle: &Cycle, turn: &Turn<'_>, key: JobKey) {
        let job = &self.jobs[key];
        let flexible = job.deadline.is_some() || job.time_min().is_some() && !self.site.scheduler.soft_time_min;
        let mut limit = job.time_limit.filter(|_| !flexible).unwrap_or(turn.longest);
        if flexible && !turn.never_claims {
            let claims =
                cycle.table.conflicts(&self.cluster.footprints[key], &[], self.now, self.now + limit.or_a_year());
            let obstacles = claims.filter(|&begin| begin > self.now).chain(self.first_reservation_against(job));
            let room = obstacles.min().map_or(Limit::UNLIMITED, |begin| Limit::of_minutes((begin - self.now) / MINUTE));
            limit = limit.min(room).max(job.time_min().unwrap_or(Limit::of_seconds(0)));
        }
        if limit != job.running().limit {
            self.alter_stay(key, |this| this.apply_limit(key, limit));
        }
    }

    /// Enters a running job that holds whole nodes for good, or licences, in the table.
    pub(super) fn claim_for_running_job(&self, cycle: &mut Cycle, key: JobKey) {
        let job = &self.jobs[key];
        let holds_nodes = self.matcher.shape(job.way().choice.shape).whole_node
            && self.preempt_action(job.way()) == PreemptAction::Off;
        if (holds_nodes || !job.licences.is_empty()) && cycle.table.size < cycle.most_slices {
            let nodes = if holds_nodes { &self.cluster.footprints[key] } else { &Footprint::default() };
            let end = self.ceil_on_epoch(self.estimated_end(job), cycle.settings.resolution);
            self.claim(cycle, nodes, &job.licences, (SimTime(i64::MIN), end));
        }
    }

    pub(super) fn claim(
        &self,
        cycle: &mut Cycle,
        nodes: &Footprint,
        licences: &[(u32, u64)],
        (start, end): (SimTime, SimTime),
    ) {
        // The table's first and last boundaries move with the clock, and split or merge slices as they pass a claim's.
        let (resolution, window) = (cycle.settings.resolution, cycle.settings.window);
        for edge in [start.max(SimTime::ZERO), end] {
            [edge - resolution, edge, edge - window, edge - window + resolution]
                .into_iter()
                .for_each(|time| self.expires_at(time));
        }
        cycle.table.claim(nodes, licences, start, end);
    }
}
