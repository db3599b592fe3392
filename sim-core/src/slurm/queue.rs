//! The eligible jobs in the order in which the passes try them.

use std::cmp::{Ordering, Reverse};
use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Controller;
use super::census::Census;
use super::job::{Job, JobKey, Member};
use super::reservation::ReservationId;
use crate::matcher::ShapeId;
use crate::site::{PreemptBy, Qos};
use crate::{PartitionId, QosId, Seconds, SimTime, Site};

/// One way to start a job: a partition, a QOS, perhaps a reservation, and the constraint or the preference.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    rank: Rank,
    pub job: JobKey,
    pub partition: PartitionId,
    pub shape: ShapeId,
    pub reservation: Option<ReservationId>,
    /// The job did not name the reservation but is drawn into it.
    pub magnetic: bool,
    /// Whether its turn in a cycle may do more than start it on free nodes.
    pub is_odd: bool,
    /// Whether any job could be its victim.
    pub preempts: bool,
}

/// The sort keys, most significant first. No two entries have the same rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many QOS may preempt it.
    layer: u16,
    outside_reservation: bool,
    tier: Reverse<u32>,
    priority: Reverse<u32>,
    submit: SimTime,
    number: u32,
    task: u32,
    reservation_order: u16,
    unpreferred: bool,
    way: u16,
}

impl Entry {
    pub fn way(&self) -> usize {
        self.rank.way.into()
    }

    pub fn preferred(&self) -> bool {
        !self.rank.unpreferred
    }

    pub fn priority(&self) -> u32 {
        self.rank.priority.0
    }

    pub fn comes_before(&self, other: &Self) -> bool {
        self.rank < other.rank
    }

    /// Whether this is still the entry of that job, whose slot may have been used again since.
    pub fn belongs_to(&self, job: &Job) -> bool {
        self.rank.number == job.number && job.is_waiting()
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// By rank.
    entries: VecDeque<Entry>,
    /// Entries that go at the next chance; a pass may be walking the queue.
    withdrawn: Vec<Rank>,
    /// Each QOS's layer where preemption ranks them consistently; empty otherwise.
    layers: Vec<u16>,
    /// Whether preemption compares entries in a way that no sort key can stand for.
    tangled: bool,
    /// How many entries each partition has, and how many have a reservation.
    per_partition: Vec<u32>,
    pub with_reservation: u32,
    /// How many entries may preempt.
    pub preempting: u32,
    /// Includes every queued job that [`Job::is_sensitive`].
    sensitive: Vec<JobKey>,
    pub census: Census,
}

impl Queue {
    pub fn new(site: &Site) -> Self {
        let mut queue = Self { per_partition: vec![0; site.partitions.len()], ..Self::default() };
        let mode = site.preemption.mode;
        let own_modes = site.partitions.iter().filter_map(|partition| partition.preempt_mode);
        let mut modes = own_modes.chain(site.accounting.qos.iter().filter_map(|qos| qos.preempt_mode)).chain([mode]);
        if site.preemption.by == Some(PreemptBy::Qos) {
            let layers = layers(&site.accounting.qos).filter(|_| !modes.any(|mode| mode.within || mode.by_priority));
            (queue.tangled, queue.layers) = (layers.is_none(), layers.unwrap_or_default());
        }
        queue
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn is_tangled(&self) -> bool {
        self.tangled && self.preempting > 0
    }

    /// Whether the passes walk it by rank, and each entry's partition is among the blocked ones.
    pub fn is_all_behind(&self, blocked: &[bool]) -> bool {
        !self.is_tangled()
            && self.with_reservation == 0
            && self.per_partition.iter().zip(blocked).all(|(&entries, &blocked)| blocked || entries == 0)
    }

    fn count(&mut self, entry: &Entry, change: i32) {
        let counter = match entry.reservation {
            Some(_) => &mut self.with_reservation,
            None => &mut self.per_partition[entry.partition],
        };
        *counter = counter.saturating_add_signed(change);
        self.preempting = self.preempting.saturating_add_signed(change * i32::from(entry.preempts));
    }

    pub fn drop_withdrawn(&mut self) {
        while let Some(rank) = self.withdrawn.pop() {
            let position = self.entries.binary_search_by(|entry| entry.rank.cmp(&rank));
            let entry = position.ok().and_then(|position| self.entries.remove(position));
            let entry = entry.expect("a withdrawn entry was queued");
            self.count(&entry, -1);
            self.census.remove(entry.shape, entry.is_odd);
        }
    }

    /// `shortest` is the least that it is planned for, if its turn in a cycle can do nothing but start it.
    fn insert(&mut self, mut entry: Entry, shortest: Option<Seconds>) {
        self.drop_withdrawn();
        entry.is_odd = shortest.is_none();
        self.census.add(entry.shape, shortest);
        self.count(&entry, 1);
        let position = self.entries.partition_point(|other| other.rank < entry.rank);
        self.entries.insert(position, entry);
    }
}

/// For each QOS, how many may preempt it, if exactly those with a smaller count may.
fn layers(qos: &[Qos]) -> Option<Vec<u16>> {
    let preempts = |a: usize, b: usize| a != b && qos[a].preempts.contains(&QosId::at(b));
    let all = || 0..qos.len();
    let layers: Vec<u16> = all().map(|b| all().filter(|&a| preempts(a, b)).count() as u16).collect();
    all().all(|a| all().all(|b| preempts(a, b) == (layers[a] < layers[b]))).then_some(layers)
}

/// A stable top-down merge sort, as the C library's is: with an inconsistent comparison, the method decides the result.
fn merge_sort(entries: &mut [Entry], goes_after: &impl Fn(&Entry, &Entry) -> bool) {
    if entries.len() < 2 {
        return;
    }
    let middle = entries.len() / 2;
    merge_sort(&mut entries[..middle], goes_after);
    merge_sort(&mut entries[middle..], goes_after);
    let (mut right, mut next) = (middle, 0);
    let first_half = entries[..middle].to_vec();
    for left in first_half {
        while right < entries.len() && goes_after(&left, &entries[right]) {
            entries[next] = entries[right];
            (right, next) = (right + 1, next + 1);
        }
        entries[next] = left;
        next += 1;
    }
}

impl Controller<'_> {
    /// A job's entries, in the order in which Slurm makes them.
    pub(super) fn entries_of(&self, key: JobKey) -> SmallVec<[Entry; 1]> {
        let job = &self.jobs[key];
        let mut entries = SmallVec::new();
        for position in (0..job.ways.len()).filter(|&position| job.ways[position].open) {
            let named = job.reservations.iter().map(|&id| (Some(id), false));
            let drawn = self.magnets_for(job, &job.ways[position]).map(|id| (Some(id), true));
            let unreserved = job.reservations.is_empty().then_some((None, false));
            for (reservation, magnetic) in named.chain(unreserved).chain(drawn) {
                let entry = Entry { magnetic, ..self.entry(key, position, reservation) };
                let preferred = job.ways[position].choice.preferred;
                entries.extend(preferred.map(|shape| Entry {
                    shape,
                    rank: Rank { unpreferred: false, ..entry.rank },
                    ..entry
                }));
                entries.push(entry);
            }
        }
        entries
    }

    /// The entry for one of a job's ways, without its preference.
    pub(super) fn entry(&self, key: JobKey, position: usize, reservation: Option<ReservationId>) -> Entry {
        let job = &self.jobs[key];
        let way = &job.ways[position];
        let rank = Rank {
            layer: way.qos.and_then(|qos| self.queue.layers.get(qos.index())).copied().unwrap_or(0),
            outside_reservation: reservation.is_none(),
            tier: Reverse(self.site.partitions[way.choice.partition].tier),
            priority: Reverse(way.priority),
            submit: job.submit,
            number: job.number,
            task: if let Member::Task(_, position) = job.member { position } else { u32::MAX },
            reservation_order: reservation.map_or(0, |id| self.reservations[id].order),
            unpreferred: true,
            way: position as u16,
        };
        Entry {
            rank,
            job: key,
            partition: way.choice.partition,
            shape: way.choice.shape,
            reservation,
            magnetic: false,
            is_odd: true,
            preempts: self.may_preempt_anybody(way),
        }
    }

    pub(super) fn enqueue(&mut self, key: JobKey) {
        if !std::mem::replace(&mut self.jobs[key].queued, true) {
            for entry in self.entries_of(key) {
                let shortest = self.can_only_start(&entry).then(|| self.shortest_length(&entry));
                self.queue.insert(entry, shortest);
            }
            self.note_if_sensitive(key);
            self.note_change();
        }
    }

    pub(super) fn note_if_sensitive(&mut self, key: JobKey) {
        let job = &mut self.jobs[key];
        if job.is_sensitive() && !std::mem::replace(&mut job.sensitive, true) {
            self.queue.sensitive.push(key);
        }
    }

    /// The last entry, by rank, of a job whose reason a pass may change although its partition is blocked.
    pub(super) fn last_sensitive_entry(&mut self) -> Option<Entry> {
        let mut keys = std::mem::take(&mut self.queue.sensitive);
        keys.sort_unstable();
        keys.dedup();
        keys.retain(|&key| {
            let stays = self.jobs.get(key).is_some_and(|job| job.queued && job.is_sensitive());
            if self.jobs.get(key).is_some() {
                self.jobs[key].sensitive = stays;
            }
            stays
        });
        // An array's first record stands for the tasks that have not been split off.
        let rest_of = |key: JobKey| self.jobs.arrays[self.jobs[key].array()?].members.first().copied();
        let rests = keys.iter().filter_map(|&key| rest_of(key)).filter(|&rest| self.jobs[rest].queued);
        let last =
            keys.iter().copied().chain(rests).flat_map(|key| self.entries_of(key)).max_by_key(|entry| entry.rank);
        self.queue.sensitive = keys;
        last
    }

    /// Withdraws a job's entries. This must come before any change to what they are ranked by.
    pub(super) fn dequeue(&mut self, key: JobKey) {
        self.stage.note(key);
        if std::mem::take(&mut self.jobs[key].queued) {
            let entries = self.entries_of(key);
            self.queue.withdrawn.extend(entries.iter().map(|entry| entry.rank));
            self.unsettle(key);
            self.note_change();
        }
    }

    /// Empties the queue, so that the next pass builds it anew from the site as it is then.
    pub(super) fn clear_queue(&mut self) {
        self.queue = Queue::new(&self.site);
        for position in 0..self.waiting.len() {
            let key = self.waiting[position];
            (self.jobs[key].queued, self.jobs[key].sensitive) = (false, false);
            self.unsettle(key);
        }
        self.note_change();
    }

    /// Sorts the queue by the jobs' new priorities.
    pub(super) fn reorder_queue(&mut self) {
        let entries = self.queue.entries.make_contiguous();
        for entry in entries.iter_mut() {
            entry.rank.priority = Reverse(self.jobs[entry.job].ways[entry.way()].priority);
        }
        let in_order = entries.is_sorted_by_key(|entry| entry.rank);
        if !in_order {
            entries.sort_by_key(|entry| entry.rank);
        }
        if !in_order || self.priorities_are_compared() {
            self.note_change();
        }
    }

    /// Whether the passes look at priorities other than through the order.
    fn priorities_are_compared(&self) -> bool {
        self.site.preemption.by.is_some()
            || self.site.scheduler.min_priority_to_reserve > 0
            || self.limits.count_time
            || self.limits.standings.iter().any(|standing| standing.min_priority_to_reserve.is_some())
    }

    /// Lets a pass walk the entries in order. It may withdraw entries but add none.
    pub(super) fn walk_queue(&mut self, pass: impl FnOnce(&mut Self, &VecDeque<Entry>)) {
        self.queue.drop_withdrawn();
        let entries = std::mem::take(&mut self.queue.entries);
        let by_tier = self.site.preemption.by == Some(PreemptBy::PartitionTier);
        if self.queue.is_tangled() || by_tier && self.queue.with_reservation > 0 {
            let mut order: Vec<Entry> = entries.iter().copied().collect();
            order.sort_by_key(|entry| (self.jobs[entry.job].serial, entry.rank.way, !entry.rank.outside_reservation));
            merge_sort(&mut order, &|a, b| match (self.outranks(a, b), self.outranks(b, a)) {
                (false, false) => a.rank.cmp(&b.rank) == Ordering::Greater,
                (a_first, _) => !a_first,
            });
            pass(self, &order.into());
        } else {
            pass(self, &entries);
        }
        self.queue.entries = entries;
    }
}
