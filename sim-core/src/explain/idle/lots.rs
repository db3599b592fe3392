//! Nodes of one kind in one state, and how far the waiting jobs get on them.

use rustc_hash::FxHashMap;

use super::account::{Account, ByCause, CORES, GPUS};
use super::kinds::Kinds;
use super::wants::{Want, Wants};
use super::{Cluster, IdleCause, remove};
use crate::NodeSet;
use crate::matcher::{Likeness, Matcher, NodeUsage, Vacancy};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    kind: usize,
    /// Set where the nodes are down or reserved.
    closed: Option<IdleCause>,
    likeness: Likeness,
}

pub(super) struct Lot {
    key: Key,
    pub usage: NodeUsage,
    pub nodes: u32,
    /// Those of its nodes that the wants' supplies count.
    supplied: u32,
    /// The wants that get exactly as far as each cause.
    reached: ByCause<u32>,
    /// The nodes and causes that the account has.
    booked: (u32, [IdleCause; 2]),
    stale: bool,
}

impl Lot {
    pub fn kind(&self) -> usize {
        self.key.kind
    }

    pub fn vacancy(&self) -> &Vacancy {
        &self.key.likeness.vacancy
    }

    fn is_open(&self) -> bool {
        self.key.closed.is_none() && self.nodes > 0
    }

    fn touch(&mut self, position: usize, stale: &mut Vec<usize>) -> &mut Self {
        if !std::mem::replace(&mut self.stale, true) {
            stale.push(position);
        }
        self
    }

    fn count(&mut self, want: &Want, cause: IdleCause, by: i32) {
        for unit in &mut self.reached[..if want.needs_gpus() { 2 } else { 1 }] {
            unit[cause as usize] = unit[cause as usize].wrapping_add_signed(by);
        }
    }

    fn cause(&self, unit: usize) -> IdleCause {
        let furthest = self.reached[unit][IdleCause::Limit as usize..].iter().rposition(|&wants| wants > 0);
        let furthest = furthest.map(|position| IdleCause::ALL[IdleCause::Limit as usize + position]);
        self.key.closed.or(furthest).unwrap_or(IdleCause::NoDemand)
    }
}

pub(super) struct Lots {
    slots: Vec<Option<Lot>>,
    vacant: Vec<usize>,
    by_key: FxHashMap<Key, usize>,
    by_zone: Vec<Vec<usize>>,
    of_node: Vec<Option<usize>>,
    /// The lots that the account may be behind on.
    stale: Vec<usize>,
}

impl Lots {
    pub fn new(nodes: usize, zones: usize) -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
            by_key: FxHashMap::default(),
            by_zone: vec![Vec::new(); zones],
            of_node: vec![None; nodes],
            stale: Vec::new(),
        }
    }

    /// The lots of these zones that jobs may use.
    pub fn open_in(&self, zones: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &Lot> {
        let positions = zones.into_iter().flat_map(|zone| &self.by_zone[zone]);
        positions.filter_map(|&position| self.slots[position].as_ref()).filter(|lot| lot.is_open())
    }

    /// Moves changed nodes to their lots, and brings the wants' supplies up to date.
    pub fn place(&mut self, cluster: &Cluster<'_>, kinds: &Kinds, wants: &mut Wants, changed: &NodeSet) {
        let mut previous = None;
        for node in changed.iter() {
            let Some(kind) = kinds.of_node[node] else { continue };
            let usage = &cluster.usage[node];
            let reserved = cluster.reserved.contains(node).then_some(IdleCause::Reserved);
            let closed = if cluster.available.contains(node) { reserved } else { Some(IdleCause::Down) };
            // The nodes of a wide job are mostly alike.
            let lot = match previous {
                Some((like, lot)) if like == (kind, closed, usage) => lot,
                _ => cluster
                    .matcher
                    .likeness(node, usage)
                    .map(|likeness| self.find(Key { kind, closed, likeness }, usage, kinds)),
            };
            previous = Some(((kind, closed, usage), lot));
            let old = std::mem::replace(&mut self.of_node[node], lot);
            old.into_iter().for_each(|old| self.touch(old).nodes -= 1);
            lot.into_iter().for_each(|new| self.touch(new).nodes += 1);
        }
        for &position in &self.stale {
            let Some(lot) = self.slots[position].as_mut().filter(|lot| lot.key.closed.is_none()) else { continue };
            let (is_new, change) = (lot.supplied == 0, lot.nodes as i32 - lot.supplied as i32);
            lot.supplied = lot.nodes;
            if change == 0 {
                continue;
            }
            wants.each_in(kinds.list[lot.kind()].zone, |want| {
                let verdict = want.verdict(cluster.matcher, kinds, lot);
                if let Ok(ceiling) = verdict {
                    want.supply(ceiling, change);
                }
                if is_new {
                    lot.count(want, want.level.min(verdict.err().unwrap_or(want.level)), 1);
                }
            });
        }
    }

    fn find(&mut self, key: Key, usage: &NodeUsage, kinds: &Kinds) -> usize {
        *self.by_key.entry(key).or_insert_with_key(|key| {
            let position = self.vacant.pop().unwrap_or_else(|| {
                self.slots.push(None);
                self.slots.len() - 1
            });
            self.by_zone[kinds.list[key.kind].zone].push(position);
            let (key, usage, booked) = (key.clone(), usage.clone(), (0, [IdleCause::NoDemand; 2]));
            self.slots[position] =
                Some(Lot { key, usage, nodes: 0, supplied: 0, reached: Default::default(), booked, stale: false });
            position
        })
    }

    fn touch(&mut self, position: usize) -> &mut Lot {
        let lot = self.slots[position].as_mut().expect("a lot lasts as long as it has nodes");
        lot.touch(position, &mut self.stale)
    }

    /// Follows a change in how far a want gets on the cluster as a whole.
    pub fn recount(&mut self, matcher: &Matcher, kinds: &Kinds, want: &Want, before: IdleCause) {
        for &position in want.zones.iter().flat_map(|&zone| &self.by_zone[zone]) {
            let Some(lot) = self.slots[position].as_mut().filter(|lot| lot.is_open()) else { continue };
            let here = want.verdict(matcher, kinds, lot).err().unwrap_or(IdleCause::NotExamined);
            if here.min(before) != here.min(want.level) {
                lot.touch(position, &mut self.stale);
                lot.count(want, here.min(before), -1);
                lot.count(want, here.min(want.level), 1);
            }
        }
    }

    pub fn book(&mut self, kinds: &Kinds, account: &mut Account) {
        for position in self.stale.drain(..) {
            let Some(lot) = &mut self.slots[position] else { continue };
            let now = (lot.nodes, [lot.cause(CORES), lot.cause(GPUS)]);
            let (before, zone) = (std::mem::replace(&mut lot.booked, now), kinds.list[lot.key.kind].zone);
            lot.stale = false;
            for (unit, each) in [(CORES, lot.vacancy().cores), (GPUS, lot.vacancy().gpus)] {
                if each > 0 && now != before {
                    account.change(zone, unit, before.1[unit], -i64::from(before.0) * i64::from(each));
                    account.change(zone, unit, now.1[unit], i64::from(now.0) * i64::from(each));
                }
            }
            if lot.nodes == 0 {
                self.by_key.remove(&lot.key);
                remove(&mut self.by_zone[zone], position);
                self.slots[position] = None;
                self.vacant.push(position);
            }
        }
    }
}
