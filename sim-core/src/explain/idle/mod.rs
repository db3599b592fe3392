//! Idle cores and GPUs by cause.
//!
//! Nodes of one kind in one state form a *lot*, and waiting jobs of one shape a *want*. Each lot counts the wants that
//! get as far as each cause on it, so a change costs a step per lot or per want of its zone, never per node or per job.

mod account;
mod kinds;
mod lots;
mod wants;

use smallvec::SmallVec;

use self::account::{Account, IdleHours};
use self::kinds::Kinds;
use self::lots::Lots;
use self::wants::Wants;
use crate::matcher::{Matcher, NodeUsage, ShapeId};
use crate::metrics::{Span, Summary};
use crate::{NodeSet, SimTime, Site};

/// Why a core or a GPU stands idle. From `NoDemand` on, a later cause means that a waiting job got further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IdleCause {
    /// Its node takes no jobs.
    Down,
    /// Its node is in a reservation.
    Reserved,
    /// No eligible waiting job could use its node even when empty.
    NoDemand,
    /// A QOS or association limit, or a licence.
    Limit,
    /// Too little memory beside it.
    Memory,
    /// Too few cores.
    Cores,
    /// The free cores are on other sockets than the free GPUs.
    Binding,
    /// Too few free GPUs or nodes together.
    Fragmentation,
    /// A job fits, and backfill passed over it to keep the nodes for another.
    Planned,
    /// A job fits, and no pass has reached it since it does.
    NotExamined,
}

impl IdleCause {
    /// Every cause, in order.
    pub const ALL: [Self; 10] = [
        Self::Down,
        Self::Reserved,
        Self::NoDemand,
        Self::Limit,
        Self::Memory,
        Self::Cores,
        Self::Binding,
        Self::Fragmentation,
        Self::Planned,
        Self::NotExamined,
    ];

    /// Its key in a summary.
    pub fn name(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::Reserved => "reserved",
            Self::NoDemand => "no_demand",
            Self::Limit => "limit",
            Self::Memory => "memory",
            Self::Cores => "cores",
            Self::Binding => "binding",
            Self::Fragmentation => "fragmentation",
            Self::Planned => "planned",
            Self::NotExamined => "not_examined",
        }
    }
}

/// The cluster as a second ends.
pub(crate) struct Cluster<'a> {
    pub matcher: &'a mut Matcher,
    pub usage: &'a Vec<NodeUsage>,
    pub available: &'a NodeSet,
    pub reserved: &'a NodeSet,
}

/// Adds up idle time by cause. Pass it to a run as its observer, or from [`Observer::idle_meter`](crate::run::Observer).
pub struct IdleMeter {
    account: Account,
    kinds: Kinds,
    lots: Lots,
    wants: Wants,
    /// The shapes that each seat in the queue waits with, and whether a limit stops it.
    seats: Vec<(SmallVec<[ShapeId; 2]>, bool)>,
    /// The nodes as last seen; `None` before the first look.
    seen: Option<(NodeSet, NodeSet)>,
    /// On a plain pool: its size, and the idle processors with their cause.
    processors: u32,
    pool: (u32, IdleCause),
}

impl IdleMeter {
    /// A meter that counts within these bounds.
    pub fn new(site: &Site, bounds: Span) -> Self {
        // A pool's size makes no difference to its kinds, and would cost a bit for each processor.
        let kinds = site.pool_size().map_or_else(|| Kinds::new(site), |_| Kinds::new(&Site::pool(1)));
        Self {
            account: Account::new(bounds, kinds.zones.len()),
            lots: Lots::new(site.nodes.len(), kinds.zones.len()),
            wants: Wants::new(site, kinds.zones.len()),
            seats: Vec::new(),
            seen: None,
            processors: site.pool_size().unwrap_or(0),
            pool: (0, IdleCause::NoDemand),
            kinds,
        }
    }

    /// Enters the hours up to `end` in a summary: of the whole cluster, and of each partition's nodes.
    pub fn finish(mut self, site: &Site, end: SimTime, summary: &mut Summary) {
        let by_zone = self.account.close(end);
        let within = |nodes: Option<&NodeSet>| {
            let zones = self.kinds.zones.iter().zip(&by_zone);
            IdleHours::sum(
                zones.filter(|(node, _)| nodes.is_none_or(|nodes| nodes.contains(**node))).map(|(_, time)| time),
            )
        };
        within(None).enter(&mut summary.totals);
        for partition in &site.partitions {
            if let Some(figures) = summary.by_partition.get_mut(&partition.name) {
                within(Some(&partition.nodes)).enter(figures);
            }
        }
    }

    /// Says what waits in a seat of the queue; no shapes leave it empty.
    pub(crate) fn seat(&mut self, seat: usize, shapes: SmallVec<[ShapeId; 2]>, limited: bool) {
        if self.seats.len() <= seat {
            self.seats.resize(seat + 1, Default::default());
        }
        let (before, was_limited) = &self.seats[seat];
        if (before, *was_limited) != (&shapes, limited) {
            before.iter().for_each(|&shape| self.wants.count(shape, *was_limited, -1));
            shapes.iter().for_each(|&shape| self.wants.count(shape, limited, 1));
            self.seats[seat] = (shapes, limited);
        }
    }

    /// Takes in the nodes in `changed`, which it empties, and the seats.
    pub(crate) fn update(&mut self, cluster: &mut Cluster<'_>, changed: &mut NodeSet) {
        self.note_states(cluster, changed);
        self.wants.split_kinds(cluster.matcher, &mut self.kinds, changed);
        if !changed.is_empty() {
            self.lots.place(cluster, &self.kinds, &mut self.wants, changed);
            changed.clear();
        }
        self.wants.open_new(cluster.matcher, &self.kinds, &self.lots);
        self.wants.test_fits(cluster, &self.kinds, &self.lots);
    }

    /// Whether a job fits that no limit stops, so that it matters how far a pass looked.
    pub(crate) fn has_fitting_job(&self) -> bool {
        self.wants.any_fits()
    }

    /// A pass has just left the jobs of the shapes that it `reached` waiting.
    pub(crate) fn pass_over(&mut self, reached: impl Fn(ShapeId) -> bool) {
        self.wants.pass_over(reached);
    }

    /// Books the state that holds from `now` on. `running` says that the run's last end is still to come.
    pub(crate) fn book(&mut self, matcher: &Matcher, now: SimTime, running: bool) {
        self.account.advance(now, running);
        self.wants.settle(|want, before| self.lots.recount(matcher, &self.kinds, want, before));
        self.lots.book(&self.kinds, &mut self.account);
    }

    /// Books a plain pool, where every waiting job has been looked at.
    #[inline]
    pub(crate) fn book_pool(&mut self, now: SimTime, running: bool, busy: u32, narrowest: Option<u32>) {
        let free = self.processors - busy;
        let cause = match narrowest {
            None => IdleCause::NoDemand,
            Some(width) if width > free => IdleCause::Fragmentation,
            Some(_) => IdleCause::Planned,
        };
        self.account.advance(now, running);
        let (free_before, cause_before) = std::mem::replace(&mut self.pool, (free, cause));
        self.account.change(0, account::CORES, cause_before, -i64::from(free_before));
        self.account.change(0, account::CORES, cause, free.into());
    }

    /// Counts nodes as changed that came into or out of service or a reservation.
    fn note_states(&mut self, cluster: &Cluster<'_>, changed: &mut NodeSet) {
        match &self.seen {
            Some((available, reserved)) if available == cluster.available && reserved == cluster.reserved => return,
            Some((available, reserved)) => {
                for (before, now) in [(available, cluster.available), (reserved, cluster.reserved)] {
                    changed.unite(&before.without(now));
                    changed.unite(&now.without(before));
                }
            }
            None => *changed = NodeSet::all(cluster.usage.len()),
        }
        self.seen = Some((cluster.available.clone(), cluster.reserved.clone()));
    }
}

/// Takes an item out of a list whose order means nothing.
fn remove<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if let Some(position) = list.iter().position(|other| *other == item) {
        list.swap_remove(position);
    }
}

impl crate::run::Observer for IdleMeter {
    fn idle_meter(&mut self) -> Option<&mut IdleMeter> {
        Some(self)
    }
}
