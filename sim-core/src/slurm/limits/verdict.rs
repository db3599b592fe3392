//! Testing a job against its limits.

use super::{Check, Limits, Standing, StandingId};
use crate::reason::{Counted, Rule};
use crate::slurm::tres::{NODE, Tres};
use crate::{Limit, MINUTE, NodeSet, Seconds};

/// What a job would add.
pub(in crate::slurm) struct Demand<'a> {
    pub tres: &'a Tres,
    pub time_limit: Limit,
    /// The nodes that it would be on, where they are known; those that a group holds already are not counted again.
    pub nodes: Option<&'a NodeSet>,
}

/// A limit that stops a job, with its arithmetic.
#[derive(Clone, Copy, Debug)]
pub(in crate::slurm) struct Breach {
    pub check: Check,
    pub in_use: u64,
    pub asked: u64,
}

fn minutes(limit: Limit) -> u64 {
    limit.seconds().map_or(u32::MAX.into(), |seconds| (seconds / MINUTE) as u64)
}

impl Standing {
    fn minutes_tested(&self, limit: Limit) -> u64 {
        if self.factor_is_safe { (minutes(limit) as f64 * self.usage_factor) as u64 } else { minutes(limit) }
    }
}

impl Limits {
    /// The first limit on job counts or run time that the job meets.
    pub fn early_breach(&self, standing: StandingId, time_limit: Option<Limit>) -> Option<Breach> {
        let standing = &self.standings[standing];
        standing.early.iter().find_map(|&check| {
            let tally = &self.ledger.tallies[check.tally];
            let length = || time_limit.map_or(check.value, |limit| standing.minutes_tested(limit));
            let (in_use, asked) = match (check.limit.counted, check.limit.rule) {
                (Counted::Jobs, _) => (tally.running.into(), 1),
                (_, Rule::Group) => ((tally.used_wall / 60.0) as u64, if self.safe { length().max(1) } else { 1 }),
                _ => (0, length()),
            };
            (in_use + asked > check.value).then_some(Breach { check, in_use, asked })
        })
    }

    /// The first limit on resources that the job meets.
    pub fn late_breach(&self, standing: StandingId, demand: &Demand<'_>) -> Option<Breach> {
        let standing = &self.standings[standing];
        let length = standing.minutes_tested(demand.time_limit);
        let counts_usage = standing.usage_factor != 0.0;
        standing.late.iter().find_map(|&check| {
            let tally = &self.ledger.tallies[check.tally];
            let amount = demand.tres[check.tres];
            let over_time = amount.saturating_mul(length);
            let committed = if counts_usage { tally.committed[check.tres] / 60 } else { 0 };
            let (in_use, asked) = match check.limit.rule {
                Rule::Minimum => return (amount < check.value).then_some(Breach { check, in_use: 0, asked: amount }),
                Rule::PerJob => (0, amount),
                Rule::PerJobMinutes => (0, over_time),
                Rule::PerNode => (0, amount / demand.tres[NODE].max(1)),
                Rule::GroupMinutes => {
                    let used = if counts_usage { (tally.used[check.tres] / 60.0) as u64 } else { 0 };
                    if self.safe { (used + committed, over_time) } else { (used, over_time.min(1)) }
                }
                Rule::Group | Rule::PerAccount | Rule::PerUser => {
                    let held_already = match (&tally.nodes, demand.nodes) {
                        (Some(held), Some(nodes)) if check.tres == NODE => held.set.overlap(nodes) as u64,
                        _ => 0,
                    };
                    (tally.holds(check.tres), amount.saturating_sub(held_already))
                }
                _ => (committed, over_time),
            };
            (asked > 0 && in_use.saturating_add(asked) > check.value).then_some(Breach { check, in_use, asked })
        })
    }

    /// The limit that refuses a submission of so many jobs. A job without a time limit gets the longest that is allowed.
    pub fn breach_at_submission(
        &self,
        standing: StandingId,
        tres: &Tres,
        jobs: u32,
        time_limit: &mut Option<Limit>,
    ) -> Option<Breach> {
        let standing = &self.standings[standing];
        let strict = standing.deny_on_limit || standing.identity.job_qos.is_none();
        let mut derived = false;
        standing.at_submission.iter().find_map(|&check| {
            let breach = |in_use: u64, asked: u64| Some(Breach { check, in_use, asked });
            if check.limit.counted == Counted::SubmittedJobs {
                let submitted = u64::from(self.ledger.tallies[check.tally].submitted);
                return breach(submitted, jobs.into()).filter(|_| submitted + u64::from(jobs) > check.value);
            }
            let amount = if check.counts_tres() { tres[check.tres] } else { 1 };
            if check.counts_minutes() || check.limit.counted == Counted::Wall {
                let longest = Limit::of_minutes(check.value.checked_div(amount)?.min(u32::MAX.into()) as i64);
                let tightens =
                    derived && (strict || check.limit.counted == Counted::Wall) && *time_limit > Some(longest);
                if time_limit.is_none() || tightens {
                    (*time_limit, derived) = (Some(longest), true);
                }
                let asked = time_limit.map_or(0, minutes).saturating_mul(amount);
                return breach(0, asked).filter(|_| strict && *time_limit > Some(longest));
            }
            let asked = if check.limit.rule == Rule::PerNode { amount / tres[NODE].max(1) } else { amount };
            let broken = if check.limit.rule == Rule::Minimum { asked < check.value } else { asked > check.value };
            breach(0, asked).filter(|_| strict && broken)
        })
    }

    /// How many more of its jobs may gain age; `None` is any number.
    pub fn accrual_slots(&self, standing: StandingId) -> Option<u32> {
        let check = self.standings[standing].accrual.first()?;
        Some((check.value as u32).saturating_sub(self.ledger.tallies[check.tally].accruing))
    }

    /// Whether a running job has used up a limit on minutes, so that the sweep ends it.
    pub fn is_used_up(&self, standing: StandingId, tres: &Tres, ran: Seconds) -> bool {
        let standing = &self.standings[standing];
        standing.early.iter().chain(&standing.late).any(|check| {
            let tally = &self.ledger.tallies[check.tally];
            let amount = tres[check.tres];
            match (check.limit.rule, check.limit.counted) {
                (Rule::Group, Counted::Wall) => (tally.used_wall / 60.0) as u64 >= check.value,
                (Rule::GroupMinutes, _) => amount > 0 && (tally.used[check.tres] / 60.0) as u64 >= check.value,
                (Rule::PerJobMinutes, _) => {
                    check.tres != NODE && amount > 0 && (ran / MINUTE) as u64 * amount >= check.value
                }
                _ => false,
            }
        })
    }
}
