//! The waiting jobs of one class, as a tournament whose matches are replayed only when their result may have changed.

use super::order::{Judge, Rank};
use crate::{Seconds, SimTime};

/// The winner of a part of the tree.
#[derive(Clone, Copy, Debug)]
struct Match {
    /// The seat of the job that comes first.
    winner: u32,
    /// The least estimate; [`Seconds::MAX`] if nobody is here.
    shortest: Seconds,
    /// When waiting may change a result here or below.
    expires: SimTime,
}

impl Match {
    const EMPTY: Self = Self { winner: u32::MAX, shortest: Seconds::MAX, expires: SimTime::NEVER };

    fn is_empty(&self) -> bool {
        self.winner == Self::EMPTY.winner
    }
}

const ROOT: usize = 1;

/// Finds the first job, or the first that meets a condition, in logarithmic time under any order.
#[derive(Clone, Debug)]
pub(super) struct Tournament {
    /// A binary tree in an array, whose second half is a leaf for each seat.
    matches: Vec<Match>,
    seats: Vec<Rank>,
    vacant: Vec<u32>,
}

impl Default for Tournament {
    fn default() -> Self {
        Self { matches: vec![Match::EMPTY; 2], seats: Vec::new(), vacant: Vec::new() }
    }
}

impl Tournament {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.matches[ROOT].is_empty()
    }

    /// Adds a job and tells its seat.
    #[inline]
    pub fn insert(&mut self, rank: Rank, judge: Judge) -> u32 {
        let seat = self.vacant.pop().unwrap_or(self.seats.len() as u32);
        match self.seats.get_mut(seat as usize) {
            Some(vacant) => *vacant = rank,
            None => self.seats.push(rank),
        }
        if self.seats.len() > self.leaves() {
            self.grow(judge);
        }
        self.set_leaf(seat, Match { winner: seat, shortest: rank.estimate, ..Match::EMPTY }, judge);
        seat
    }

    #[inline]
    pub fn remove(&mut self, seat: u32, judge: Judge) {
        self.vacant.push(seat);
        self.set_leaf(seat, Match::EMPTY, judge);
        if self.is_empty() {
            // One burst must not leave the class with a deep tree for good.
            self.matches.truncate(2);
            self.seats.clear();
            self.vacant.clear();
        }
    }

    /// Gives every job a new rank.
    pub fn rerank(&mut self, judge: Judge, mut rerank: impl FnMut(&mut Rank)) {
        for leaf in self.matches[self.matches.len() / 2..].iter().filter(|leaf| !leaf.is_empty()) {
            rerank(&mut self.seats[leaf.winner as usize]);
        }
        self.play_all(judge);
    }

    /// The first job whose estimate is at most `longest` and that is `eligible`, if it is ahead of `rival`.
    #[inline]
    pub fn first(
        &mut self,
        judge: Judge,
        longest: Seconds,
        rival: Option<&Rank>,
        eligible: &impl Fn(&Rank) -> bool,
    ) -> Option<&Rank> {
        if self.matches[ROOT].expires <= judge.now {
            self.replay_expired(ROOT, judge);
        }
        self.search(ROOT, judge, longest, rival, eligible)
    }

    #[inline]
    fn search(
        &self,
        node: usize,
        judge: Judge,
        longest: Seconds,
        rival: Option<&Rank>,
        eligible: &impl Fn(&Rank) -> bool,
    ) -> Option<&Rank> {
        let here = self.matches[node];
        if here.shortest > longest {
            return None;
        }
        let winner = &self.seats[here.winner as usize];
        if rival.is_some_and(|rival| !judge.ahead(winner, rival)) {
            None
        } else if winner.estimate <= longest && eligible(winner) {
            Some(winner)
        } else {
            self.search_below(node, judge, longest, rival, eligible)
        }
    }

    fn search_below(
        &self,
        node: usize,
        judge: Judge,
        longest: Seconds,
        rival: Option<&Rank>,
        eligible: &impl Fn(&Rank) -> bool,
    ) -> Option<&Rank> {
        let won_by_right = self.matches.get(2 * node)?.winner != self.matches[node].winner;
        let stronger = 2 * node + usize::from(won_by_right);
        let found = self.search(stronger, judge, longest, rival, eligible);
        self.search(stronger ^ 1, judge, longest, found.or(rival), eligible).or(found)
    }

    fn leaves(&self) -> usize {
        self.matches.len() / 2
    }

    fn grow(&mut self, judge: Judge) {
        let leaves = self.leaves();
        self.matches.resize(4 * leaves, Match::EMPTY);
        self.matches.copy_within(leaves..2 * leaves, 2 * leaves);
        self.play_all(judge);
    }

    #[inline]
    fn set_leaf(&mut self, seat: u32, leaf: Match, judge: Judge) {
        let mut node = self.leaves() + seat as usize;
        self.matches[node] = leaf;
        while node > ROOT {
            node /= 2;
            self.play(node, judge);
        }
    }

    fn play_all(&mut self, judge: Judge) {
        (ROOT..self.leaves()).rev().for_each(|node| self.play(node, judge));
    }

    fn replay_expired(&mut self, node: usize, judge: Judge) {
        if self.matches[node].expires <= judge.now {
            self.replay_expired(2 * node, judge);
            self.replay_expired(2 * node + 1, judge);
            self.play(node, judge);
        }
    }

    #[inline]
    fn play(&mut self, node: usize, judge: Judge) {
        let (left, right) = (self.matches[2 * node], self.matches[2 * node + 1]);
        self.matches[node] = if left.is_empty() {
            right
        } else if right.is_empty() {
            left
        } else {
            let rank = |seat: u32| &self.seats[seat as usize];
            let left_wins = judge.ahead(rank(left.winner), rank(right.winner));
            let (winner, loser) = if left_wins { (left.winner, right.winner) } else { (right.winner, left.winner) };
            Match {
                winner,
                shortest: left.shortest.min(right.shortest),
                expires: judge.lead_lasts_until(rank(winner), rank(loser)).min(left.expires).min(right.expires),
            }
        };
    }
}
