//! Creating, repeating, repairing and removing reservations.

use smallvec::SmallVec;

use super::booking::{Booking, ReservationId};
use crate::reason::Reason;
use crate::site::{Repeat, Reservation, ReservedNodes};
use crate::slurm::Controller;
use crate::slurm::priority::calendar::{local_day, weekday};
use crate::{DAY, HOUR, NodeId, NodeSet};

impl Controller<'_> {
    pub(in crate::slurm) fn create_reservation(&mut self, spec: &Reservation) {
        let licence = |(name, count): &(String, u64)| {
            Some((self.site.licences.iter().position(|(known, _)| known == name)? as u32, *count))
        };
        let mut booking = Booking {
            spec: spec.clone(),
            command: self.next_command as u32 - 1,
            exists: true,
            nodes: self.site.no_nodes(),
            cores: Vec::new(),
            other_cores: Vec::new(),
            licences: spec.licences.iter().filter_map(licence).collect(),
            start: spec.start,
            end: spec.start + spec.duration.or_a_year(),
            first_start: spec.start,
            lead: spec.start - self.now,
            order: 0,
            announced: false,
            running: 0,
            idle_since: None,
        };
        booking.nodes = match &spec.nodes {
            ReservedNodes::All => {
                spec.partition.map_or_else(|| self.site.all_nodes(), |id| self.site.partitions[id].nodes.clone())
            }
            ReservedNodes::Listed(nodes) => nodes.clone(),
            ReservedNodes::Count(count, pool) => NodeSet::of(
                self.site.nodes.len(),
                self.best_nodes_for(&booking, pool).into_iter().take(*count as usize),
            ),
        };
        if let Some(count) = spec.cores {
            self.reserve_cores(&mut booking, count);
        }
        self.reservations.enter(booking);
        self.clear_queue();
    }

    /// The nodes of a pool that a reservation could take: idle ones first, then those that empty in time, by weight.
    fn best_nodes_for(&self, booking: &Booking, pool: &NodeSet) -> Vec<NodeId> {
        let flags = booking.spec.flags;
        let mut free = pool.and(&self.cluster.available).without(&booking.nodes);
        for (_, other) in self.reservations.live().filter(|(_, other)| other.spec.name != booking.spec.name) {
            let shares_nodes =
                flags.maintenance || flags.overlap || !other.cores.is_empty() && booking.spec.cores.is_some();
            if !shares_nodes && other.start < booking.end && booking.start < other.end {
                free.subtract(&other.nodes);
            }
        }
        let mut nodes: Vec<NodeId> = free.iter().collect();
        nodes.sort_by_key(|&node| {
            let last_end = self.cluster.empties(node);
            (last_end > Some(booking.start), last_end.is_some(), self.site.nodes[node].weight)
        });
        nodes
    }

    /// Takes so many cores: evenly from nodes that were named or counted, else from the first that have any.
    fn reserve_cores(&self, booking: &mut Booking, mut wanted: u32) {
        let nodes: Vec<NodeId> = booking.nodes.iter().collect();
        booking.nodes.clear();
        for (position, &node) in nodes.iter().enumerate() {
            let evenly = booking.spec.nodes != ReservedNodes::All;
            let count = if evenly { wanted.div_ceil((nodes.len() - position) as u32) } else { wanted };
            let mut usage = self.cluster.empty[node].clone();
            let overlapping =
                self.reservations.live().filter(|(_, other)| other.start < booking.end && booking.start < other.end);
            overlapping
                .flat_map(|(_, other)| &other.cores)
                .filter(|share| share.node == node)
                .for_each(|share| usage.add(share));
            let share = self.matcher.set_cores_aside(node, &usage, count);
            if share.cpus > 0 {
                wanted = wanted.saturating_sub(share.cpus / self.site.nodes[node].cpus_per_core());
                let mut with_ours = self.cluster.empty[node].clone();
                with_ours.add(&share);
                booking.other_cores.push(self.matcher.set_cores_aside(node, &with_ours, u32::MAX));
                booking.cores.push(share);
                booking.nodes.insert(node);
            }
        }
    }

    /// Removes a reservation. Waiting jobs that have no other are held.
    pub(in crate::slurm) fn delete_reservation(&mut self, id: ReservationId) {
        self.clear_queue();
        self.reservations.delete(id);
        let flags = self.reservations[id].spec.flags;
        for key in self.waiting.clone() {
            let job = &mut self.jobs[key];
            let was_member = job.reservations.contains(&id);
            job.reservations.retain(|other| *other != id);
            if was_member
                && job.reservations.is_empty()
                && !flags.no_hold_jobs_after
                && job.status.code != Reason::HeldByAdmin
            {
                self.hold(key, Reason::ReservationGone(self.reservations[id].command));
            } else if flags.maintenance
                && job.status.shown == Reason::Maintenance
                && job.status.code == Reason::NodeNotAvailable
            {
                self.set_reason(key, Reason::None);
            }
        }
        self.touch();
    }

    /// The check that runs every few seconds: it announces starts, and wakes backfill for as long as one is active.
    pub(in crate::slurm) fn check_reservations(&mut self) {
        let begun: SmallVec<[_; 8]> = self.reservations.timetable.begun_by(self.now).collect();
        for id in begun {
            if !std::mem::replace(&mut self.reservations[id].announced, true) {
                self.request_pass(self.now);
            }
            if self.now < self.reservations[id].end {
                self.touch();
            }
        }
    }

    /// The sweep's part: it removes or repeats those that are over or unused, and replaces their lost nodes.
    pub(in crate::slurm) fn retire_reservations(&mut self) {
        let timetable = &self.reservations.timetable;
        let mut ids: SmallVec<[_; 8]> = timetable.begun_by(self.now).chain(timetable.counted.iter().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        for id in ids {
            let (now, flags) = (self.now, self.reservations[id].spec.flags);
            if flags.purge_when_idle.is_some() && self.reservations[id].start <= now {
                let wanted = self.waiting.iter().any(|&key| self.jobs[key].reservations.contains(&id));
                let booking = &mut self.reservations[id];
                booking.idle_since = (!wanted && booking.running == 0).then(|| booking.idle_since.unwrap_or(now));
            }
            let booking = &self.reservations[id];
            let unused =
                booking.idle_since.zip(flags.purge_when_idle).is_some_and(|(since, patience)| now - since >= patience);
            match flags.repeat {
                _ if booking.end >= now && !unused => self.replace_lost_nodes(id),
                Some(repeat) => self.repeat_reservation(id, repeat),
                None if booking.running == 0 || flags.flex => self.delete_reservation(id),
                None => {}
            }
        }
    }

    fn repeat_reservation(&mut self, id: ReservationId, repeat: Repeat) {
        let day = weekday(local_day(self.site.calendar, self.reservations[id].start));
        let (friday, saturday) = (5, 6);
        let step = match repeat {
            Repeat::Hourly => HOUR,
            Repeat::Daily => DAY,
            Repeat::Weekly => 7 * DAY,
            Repeat::Weekday if day >= friday => (8 - day) * DAY,
            Repeat::Weekend if day < saturday => (saturday - day) * DAY,
            Repeat::Weekday | Repeat::Weekend => DAY,
        };
        self.reservations.repeat(id, step);
        self.clear_queue();
        self.touch();
    }

    /// A reservation of a number of nodes swaps those that are out of service, and under `REPLACE` the busy ones too.
    fn replace_lost_nodes(&mut self, id: ReservationId) {
        let booking = &self.reservations[id];
        let (ReservedNodes::Count(count, pool), flags) = (&booking.spec.nodes, booking.spec.flags) else { return };
        if flags.static_nodes || flags.maintenance || !booking.cores.is_empty() {
            return;
        }
        let mut lost = booking.nodes.without(&self.cluster.available);
        if flags.replace {
            lost.unite(&booking.nodes.and(&self.cluster.busy));
        }
        if lost.is_empty() && booking.nodes.len() >= *count as usize {
            return;
        }
        let mut nodes = booking.nodes.clone();
        let mut lost = lost.iter();
        for spare in self.best_nodes_for(booking, &pool.without(&self.cluster.busy)) {
            if nodes.len() >= *count as usize {
                let Some(node) = lost.next() else { break };
                nodes.remove(node);
            }
            nodes.insert(spare);
        }
        if nodes != booking.nodes {
            self.reservations[id].nodes = nodes;
            self.reservations.review();
            self.note_change();
            self.touch();
        }
    }
}
