//! The waiting jobs. A long queue is kept by class, so that a pass costs what the number of different requests does.

use super::Ticket;
use super::machine::{ClassId, FOR_EVER, Resources};
use super::order::{Judge, Order, Rank};
use super::releases::Mark;
use super::tournament::Tournament;
use crate::SimTime;

/// Up to so many jobs are quicker to look through than to sort into classes.
const MOST_LOOSE: usize = 32;

/// A bit for each loose job, and one for all the others together.
type Jobs = u64;
const SEATED: Jobs = 1 << MOST_LOOSE;

pub(super) struct Queue {
    pub judge: Judge,
    /// The latest arrivals, which are in no class's tournament yet.
    loose: Vec<Rank>,
    classes: Vec<Tournament>,
    /// The classes whose tournaments have jobs.
    pub occupied: Vec<ClassId>,
    /// By a ticket's slot, its seat in its class's tournament.
    seats: Vec<Option<u32>>,
    len: usize,
    /// The jobs that may fit now. None is added before the next release, except by arriving.
    hopeful: Jobs,
    hopeful_at: Mark,
    /// The first job, where known.
    head: Option<Rank>,
}

impl Queue {
    pub fn new(order: Order) -> Self {
        let judge = Judge { ages: order.ages(), now: SimTime::ZERO };
        let (loose, classes, occupied, seats) = Default::default();
        Self { judge, loose, classes, occupied, seats, len: 0, hopeful: 0, hopeful_at: Mark::default(), head: None }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        self.judge.now = now;
        if self.judge.ages {
            self.head = None;
        }
    }

    #[inline]
    pub fn insert(&mut self, rank: Rank) {
        if self.loose.len() == MOST_LOOSE {
            self.seat_loose_jobs();
        }
        if self.len == 0 || self.head.as_ref().is_some_and(|head| self.judge.ahead(&rank, head)) {
            self.head = Some(rank);
        }
        self.len += 1;
        self.hopeful |= 1 << self.loose.len();
        self.loose.push(rank);
    }

    fn seat_loose_jobs(&mut self) {
        self.hopeful = SEATED;
        for rank in self.loose.drain(..) {
            self.classes.resize_with(self.classes.len().max(rank.class.index() + 1), Tournament::default);
            self.seats.resize(self.seats.len().max(rank.ticket.slot() + 1), None);
            if self.classes[rank.class].is_empty() {
                self.occupied.push(rank.class);
            }
            self.seats[rank.ticket.slot()] = Some(self.classes[rank.class].insert(rank, self.judge));
        }
    }

    #[inline]
    pub fn remove(&mut self, ticket: Ticket, class: ClassId) {
        if let Some(seat) = self.seats.get_mut(ticket.slot()).and_then(Option::take) {
            self.classes[class].remove(seat, self.judge);
            if self.classes[class].is_empty() {
                self.occupied.retain(|&other| other != class);
            }
        } else if let Some(position) = self.loose.iter().rposition(|rank| rank.ticket == ticket) {
            self.loose.swap_remove(position);
            let (hole, last) = (1 << position, 1 << self.loose.len());
            self.hopeful = (self.hopeful & !hole | if self.hopeful & last == 0 { 0 } else { hole }) & !last;
        }
        self.head.take_if(|head| head.ticket == ticket);
        self.len -= 1;
    }

    /// Gives every job a new rank.
    pub fn rerank(&mut self, mut rerank: impl FnMut(&mut Rank)) {
        self.loose.iter_mut().for_each(&mut rerank);
        self.occupied.iter().for_each(|&class| self.classes[class].rerank(self.judge, &mut rerank));
        self.head = None;
    }

    #[inline]
    pub fn head(&mut self) -> Option<&Rank> {
        if self.head.is_none() && self.len > 0 {
            self.head = self.first(|_| true);
        }
        self.head.as_ref()
    }

    pub fn next_after(&mut self, previous: &Rank) -> Option<Rank> {
        let judge = self.judge;
        self.first(|rank| judge.ahead(previous, rank))
    }

    fn first(&mut self, eligible: impl Fn(&Rank) -> bool) -> Option<Rank> {
        let loose = self.loose.iter().filter(|rank| eligible(rank));
        let best = loose.reduce(|best, rank| if self.judge.ahead(rank, best) { rank } else { best }).copied();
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
        let mut best = seated.as_ref();
        for position in positions(self.hopeful & !SEATED) {
            let rank = &self.loose[position];
            if best.is_some_and(|best| self.judge.ahead(best, rank)) {
                continue;
            }
            if machine.may_have_room(rank.class)
                && rank.estimate <= machine.longest_fit(rank.class)
                && machine.confirm_fit(rank.class, rank.estimate)
            {
                best = Some(rank);
            } else {
                self.hopeful &= !(1 << position);
            }
        }
        best.map(|rank| rank.ticket)
    }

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

fn positions(mut jobs: Jobs) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (jobs != 0).then(|| jobs.trailing_zeros() as usize);
        jobs &= jobs.wrapping_sub(1);
        position
    })
}
