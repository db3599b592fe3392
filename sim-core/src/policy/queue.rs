//! The waiting jobs, kept by class so that a pass costs what the number of different requests does, not of jobs.

use super::machine::{ClassId, FOR_EVER, Machine, Resources};
use super::order::{Judge, Order, Rank};
use super::tournament::Tournament;
use crate::SimTime;

/// Where a job is in the queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    pub class: ClassId,
    number: u32,
}

pub(super) struct Queue {
    pub judge: Judge,
    classes: Vec<Tournament>,
    /// The classes that have jobs.
    occupied: Vec<ClassId>,
    len: usize,
    /// The first job, where known.
    head: Option<Rank>,
}

impl Queue {
    pub fn new(order: Order) -> Self {
        let judge = Judge { ages: order.ages(), now: SimTime::ZERO };
        Self { judge, classes: Vec::new(), occupied: Vec::new(), len: 0, head: None }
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
    pub fn insert(&mut self, class: ClassId, rank: Rank) -> Seat {
        if self.classes.len() <= class.index() {
            self.classes.resize_with(class.index() + 1, Tournament::default);
        }
        if self.classes[class].is_empty() {
            self.occupied.push(class);
        }
        if self.len == 0 || self.head.is_some_and(|head| self.judge.ahead(&rank, &head)) {
            self.head = Some(rank);
        }
        self.len += 1;
        Seat { class, number: self.classes[class].insert(rank, self.judge) }
    }

    #[inline]
    pub fn remove(&mut self, seat: Seat, rank: &Rank) {
        self.classes[seat.class].remove(seat.number, self.judge);
        if self.classes[seat.class].is_empty()
            && let Some(position) = self.occupied.iter().rposition(|&class| class == seat.class)
        {
            self.occupied.remove(position);
        }
        self.head.take_if(|head| head.ticket == rank.ticket);
        self.len -= 1;
    }

    /// Gives every job a new rank.
    pub fn rerank(&mut self, mut rerank: impl FnMut(&Rank) -> Rank) {
        self.occupied.iter().for_each(|&class| self.classes[class].rerank(self.judge, &mut rerank));
        self.head = None;
    }

    #[inline]
    pub fn head(&mut self) -> Option<Rank> {
        if self.head.is_none() && self.len > 0 {
            self.head = self.first(|_| true);
        }
        self.head
    }

    pub fn next_after(&mut self, previous: &Rank) -> Option<Rank> {
        let judge = self.judge;
        self.first(|rank| judge.ahead(previous, rank))
    }

    fn first(&mut self, eligible: impl Fn(&Rank) -> bool) -> Option<Rank> {
        self.occupied.iter().fold(None, |best, &class| {
            self.classes[class].first(self.judge, FOR_EVER, best.as_ref(), &eligible).copied().or(best)
        })
    }

    /// Whether some job's resources are free at this instant.
    #[inline]
    pub fn any_has_room(&self, machine: &mut Machine<'_>) -> bool {
        self.occupied.iter().any(|&class| machine.may_have_room(class) && machine.confirm_fit(class, 1))
    }

    /// The first job that fits now.
    #[inline]
    pub fn first_fitting(&mut self, machine: &mut Machine<'_>) -> Option<Rank> {
        let mut best = None;
        for &class in &self.occupied {
            let jobs = &mut self.classes[class];
            while machine.may_have_room(class)
                && let longest = machine.longest_fit(class)
                && jobs.shortest() <= longest
                && let Some(&rank) = jobs.first(self.judge, longest, best.as_ref(), &|_| true)
            {
                if machine.confirm_fit(class, rank.estimate) {
                    best = Some(rank);
                    break;
                }
            }
        }
        best
    }
}
