//! Orders of the queue.

use std::cmp::Ordering;

use super::machine::ClassId;
use super::{JobView, Ticket};
use crate::{Seconds, SimTime};

/// What puts one waiting job ahead of another. Ties go to the earlier submission.
///
/// Below, `w` is the wait so far, `r` the estimated run time, `n` the CPUs and `s` the submit time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Least `s`.
    Arrival,
    /// Least `r`.
    Shortest,
    /// Greatest `r`.
    Longest,
    /// Least `r n`.
    SmallestArea,
    /// Greatest `r n`.
    LargestArea,
    /// Greatest `(w + r) / r`.
    Expansion,
    /// Greatest `(w / r)³ n`.
    Wfp3,
    /// Greatest `w / (r log₂ n)`, with one CPU counted as two.
    Unicep,
    /// Least `n log₁₀ r + 870 log₁₀ s`.
    F1,
    /// Greatest priority under the site's `Priority*` settings.
    Multifactor,
}

impl Order {
    /// The values of `policy.order`.
    pub const NAMES: [(&str, Self); 10] = [
        ("arrival", Self::Arrival),
        ("shortest", Self::Shortest),
        ("longest", Self::Longest),
        ("smallest-area", Self::SmallestArea),
        ("largest-area", Self::LargestArea),
        ("expansion", Self::Expansion),
        ("wfp3", Self::Wfp3),
        ("unicep", Self::Unicep),
        ("f1", Self::F1),
        ("multifactor", Self::Multifactor),
    ];

    /// Whether jobs overtake each other just by waiting.
    pub(super) fn ages(self) -> bool {
        matches!(self, Self::Expansion | Self::Wfp3 | Self::Unicep)
    }

    /// The job's standing. `origin` is the first submission. Slurm's priority is set afterwards.
    #[inline]
    pub(super) fn rank(self, ticket: Ticket, class: ClassId, job: &JobView, origin: SimTime) -> Rank {
        let (run, cpus) = (job.estimate as f64, f64::from(job.size.cpus));
        let weight = match self {
            Self::Arrival | Self::Multifactor => 0.0,
            Self::Shortest => -run,
            Self::Longest => run,
            Self::SmallestArea => -run * cpus,
            Self::LargestArea => run * cpus,
            Self::F1 => -(cpus * run.log10() + 870.0 * ((job.submit - origin).max(1) as f64).log10()),
            // Taking 1 off the expansion factor, and the cube root of WFP3, changes no order and leaves `w / weight`.
            Self::Expansion => run,
            Self::Wfp3 => run / cpus.cbrt(),
            Self::Unicep => run * cpus.max(2.0).log2(),
        };
        Rank { weight, submit: job.submit, estimate: job.estimate, ticket, class }
    }
}

/// What the queue knows of a waiting job.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rank {
    /// Its score, or under an order that ages, the seconds of waiting that raise its score by 1.
    weight: f64,
    submit: SimTime,
    pub estimate: Seconds,
    pub ticket: Ticket,
    pub class: ClassId,
}

impl Rank {
    pub fn set_priority(&mut self, priority: f64) {
        self.weight = priority;
    }
}

/// Compares ranks at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Judge {
    pub ages: bool,
    pub now: SimTime,
}

impl Judge {
    #[inline]
    fn score(self, rank: &Rank) -> f64 {
        if self.ages { (self.now - rank.submit) as f64 / rank.weight } else { rank.weight }
    }

    #[inline]
    pub fn ahead(self, one: &Rank, other: &Rank) -> bool {
        let (ours, theirs) = (self.score(one), self.score(other));
        (ours > theirs) | ((ours == theirs) & (one.ticket < other.ticket))
    }

    /// The queue's order.
    pub fn compare(self, one: &Rank, other: &Rank) -> Ordering {
        self.score(other).total_cmp(&self.score(one)).then(one.ticket.cmp(&other.ticket))
    }

    /// A later moment before which `leader` is sure to stay ahead.
    #[inline]
    pub fn lead_lasts_until(self, leader: &Rank, chaser: &Rank) -> SimTime {
        if !self.ages || chaser.weight >= leader.weight {
            return SimTime::NEVER;
        }
        let seconds = (self.score(leader) - self.score(chaser)) / (chaser.weight.recip() - leader.weight.recip());
        // Looking again a little early allows for rounding.
        self.now + ((seconds * 0.99) as Seconds).clamp(1, SimTime::NEVER.0)
    }
}
