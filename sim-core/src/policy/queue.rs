//! The waiting jobs. A long queue is kept by class, so that a pass costs what the number of different requests does.

use super::Ticket;
use super::machine::{ClassId, FOR_EVER, Resources};
use super::order::{Judge, Order, Rank};
use super::tournament::Tournament;
use crate::SimTime;
use crate::trail::Mark;

/// Up to so many jobs are quicker to look through than to sort into classes.
const MOST_LOOSE: usize = 32;

/// A bit for each loose job, and one for all the others together.
type Jobs = u64;
const SEATED: Jobs = 1 << MOST_LOOSE;

pub(super) struct Queue {
    pub judge: Judge,
    /// The latest arrivals, which are in no class's tournament yet, in the queue's order.
    loose: Vec<Rank>,
    classes: Vec<Tournament>,
    /// The classes whose tournaments have jobs.
    occupied: Vec<ClassId>,
    /// By a ticket's slot, its seat in its class's tournament.
    seats: Vec<u32>,
    len: usize,
    /// The jobs that may fit now. None is added before the next release, except by arriving.
    hopeful: Jobs,
    hopeful_at: Mark,
    /// The first job of all tournaments, where known.
    first_seated: Option<Rank>,
}

impl Queue {
    pub fn new(order: Order) -> Self {
        let judge = Judge { ages: order.ages(), now: SimTime::ZERO };
        let (loose, classes, occupied, seats) = Default::default();
        Self {
            judge,
            loose,
            classes,
            occupied,
            seats,
            len: 0,
            hopeful: 0,
            hopeful_at: Mark::default(),
            first_seated: None,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        self.judge.now = now;
        if self.judge.ages {
            self.reorder();
        }
    }

    #[inline(never)]
    fn reorder(&mut self) {
        self.first_seated = None;
        if !self.loose.is_sorted_by(|one, next| self.judge.ahead(one, next)) {
            self.loose.sort_by(|one, other| self.judge.compare(one, other));
            self.hopeful |= before(self.loose.len());
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, rank: Rank) {
        if self.loose.len() == MOST_LOOSE {
            self.seat_loose_jobs();
        }
        let position = self.loose.iter().rposition(|other| self.judge.ahead(other, &rank)).map_or(0, |ahead| ahead + 1);
        let behind = self.hopeful & !SEATED & !before(position);
        self.hopeful = self.hopeful & !behind | behind << 1 | 1 << position;
        self.loose.insert(position, rank);
        self.len += 1;
    }

    #[inline(never)]
    fn seat_loose_jobs(&mut self) {
        (self.hopeful, self.first_seated) = (SEATED, None);
        for rank in self.loose.drain(..) {
            self.classes.resize_with(self.classes.len().max(rank.class.index() + 1), Tournament::default);
            self.seats.resize(self.seats.len().max(rank.ticket.slot() + 1), 0);
            if self.classes[rank.class].is_empty() {
                self.occupied.push(rank.class);
            }
            self.seats[rank.ticket.slot()] = self.classes[rank.class].insert(rank, self.judge);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket, class: ClassId) {
        if let Some(position) = self.loose.iter().position(|rank| rank.ticket == ticket) {
            if position + 1 == self.loose.len() {
                self.loose.pop();
            } else {
                self.loose.remove(position);
            }
            let behind = self.hopeful & !SEATED & !before(position + 1);
            self.hopeful = self.hopeful & (SEATED | before(position)) | behind >> 1;
        } else {
            self.unseat(ticket, class);
        }
        self.len -= 1;
    }

    #[inline(never)]
    fn unseat(&mut self, ticket: Ticket, class: ClassId) {
        self.classes[class].remove(self.seats[ticket.slot()], self.judge);
        if self.classes[class].is_empty() {
            self.occupied.retain(|&other| other != class);
        }
        self.first_seated.take_if(|first| first.ticket == ticket);
    }

    /// Gives every job a new rank.
    pub fn rerank(&mut self, mut rerank: impl FnMut(&mut Rank)) {
        self.loose.iter_mut().for_each(&mut rerank);
        self.occupied.iter().for_each(|&class| self.classes[class].rerank(self.judge, &mut rerank));
        self.reorder();
    }

    #[inline(always)]
    pub fn head(&mut self) -> Option<&Rank> {
        if self.occupied.is_empty() { self.loose.first() } else { self.head_of_all() }
    }

    #[inline(never)]
    fn head_of_all(&mut self) -> Option<&Rank> {
        if self.first_seated.is_none() {
            self.seek_first_seated();
        }
        match (self.loose.first(), &self.first_seated) {
            (Some(loose), Some(seated)) if self.judge.ahead(seated, loose) => Some(seated),
            (loose, seated) => loose.or(seated.as_ref()),
        }
    }

    #[inline(never)]
    fn seek_first_seated(&mut self) {
        self.first_seated = self.best_seated(None, |_| true);
    }

    pub fn next_after(&mut self, previous: &Rank) -> Option<Rank> {
        let judge = self.judge;
        let follows = |rank: &Rank| judge.ahead(previous, rank);
        self.best_seated(self.loose.iter().copied().find(follows), follows)
    }

    /// The first `eligible` job of all tournaments, unless `best` is ahead of it.
    fn best_seated(&mut self, best: Option<Rank>, eligible: impl Fn(&Rank) -> bool) -> Option<Rank> {
        self.occupied.iter().fold(best, |best, &class| {
            self.classes[class].first(self.judge, FOR_EVER, best.as_ref(), &eligible).copied().or(best)
        })
    }

    /// Makes every job that has room hopeful again if anything was released.
    #[inline]
    fn renew_hopes(&mut self, machine: &mut impl Resources) {
        if self.hopeful_at != machine.mark() {
            self.hopeful_at = machine.mark();
            let loose =
                self.loose.iter().rfold(0, |jobs, rank| jobs << 1 | Jobs::from(machine.may_have_room(rank.class)));
            self.hopeful = loose | if self.occupied.is_empty() { 0 } else { SEATED };
        }
    }

    /// False if no job can start now beside the reservations as they are.
    #[inline]
    pub fn any_hope(&mut self, machine: &mut impl Resources) -> bool {
        self.renew_hopes(machine);
        let hopeful = self.hopeful;
        let mut has_room = |class| machine.may_have_room(class) && machine.confirm_fit(class, 1);
        positions(hopeful & !SEATED).any(|position| has_room(self.loose[position].class))
            || (hopeful & SEATED != 0 && self.occupied.iter().any(|&class| has_room(class)))
    }

    /// The first job that fits now.
    #[inline]
    pub fn first_fitting(&mut self, machine: &mut impl Resources) -> Option<Ticket> {
        self.renew_hopes(machine);
        let seated = if self.hopeful & SEATED == 0 { None } else { self.first_fitting_seated(machine) };
        for position in positions(self.hopeful & !SEATED) {
            let rank = &self.loose[position];
            if seated.as_ref().is_some_and(|seated| self.judge.ahead(seated, rank)) {
                break;
            }
            if machine.may_have_room(rank.class)
                && rank.estimate <= machine.longest_fit(rank.class)
                && machine.confirm_fit(rank.class, rank.estimate)
            {
                return Some(rank.ticket);
            }
            self.hopeful &= !(1 << position);
        }
        seated.map(|rank| rank.ticket)
    }

    #[inline(never)]
    fn first_fitting_seated(&mut self, machine: &mut impl Resources) -> Option<Rank> {
        let mut best = None;
        for &class in &self.occupied {
            while machine.may_have_room(class)
                && let Some(&rank) =
                    self.classes[class].first(self.judge, machine.longest_fit(class), best.as_ref(), &|_| true)
            {
                if machine.confirm_fit(class, rank.estimate) {
                    best = Some(rank);
                    break;
                }
            }
        }
        if best.is_none() {
            self.hopeful &= !SEATED;
        }
        best
    }
}

/// The loose jobs before a position.
fn before(position: usize) -> Jobs {
    (1 << position) - 1
}

fn positions(mut jobs: Jobs) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (jobs != 0).then(|| jobs.trailing_zeros() as usize);
        jobs &= jobs.wrapping_sub(1);
        position
    })
}
