//! Job priorities, and the periodic charging and decay of usage.

pub(super) mod calendar;
mod factors;
mod fair_share;

pub use self::factors::Factors;
pub(crate) use self::factors::{Formula, Subject};
pub(crate) use self::fair_share::FairShare;
use super::Controller;
use super::job::{Job, JobKey, Way};
use super::limits::Charge;
use crate::matcher::Matcher;
use crate::site::UsageReset;
use crate::{Seconds, SimTime, Site};

/// Where `priority/basic` starts to count down.
const TOP_PRIORITY: u32 = 0xffff_0000;

/// What priorities are worked out from.
pub(crate) struct Ranking {
    pub formula: Formula,
    pub fair_share: FairShare,
    /// What is left of usage after a second.
    decay_per_second: f64,
    period: Seconds,
    decay_per_period: f64,
    next_reset: SimTime,
    countdown: u32,
    /// Whether a command has changed what the formula reads since the last period.
    pub settings_changed: bool,
}

impl Ranking {
    pub fn new(site: &Site, matcher: &Matcher) -> Self {
        let settings = &site.priority;
        // Slurm rounds ln 2 to three places.
        let decay_per_second = if settings.half_life > 0 { 1.0 - 0.693 / settings.half_life as f64 } else { 1.0 };
        let mut fair_share = FairShare::new(&site.accounting, settings);
        if settings.reset == Some(UsageReset::Now) {
            fair_share.decay(0.0);
            fair_share.begin_period();
            fair_share.end_period();
        }
        Self {
            formula: Formula::new(site, matcher),
            fair_share,
            decay_per_second,
            period: settings.period,
            decay_per_period: decay_per_second.powf(settings.period as f64),
            next_reset: settings
                .reset
                .map_or(SimTime::NEVER, |reset| calendar::next_reset(reset, site.calendar, SimTime::ZERO)),
            countdown: TOP_PRIORITY,
            settings_changed: false,
        }
    }

    /// Resets or decays usage at the start of a period, and tells what is left of it.
    pub fn begin_period(&mut self, site: &Site, now: SimTime) -> f64 {
        let mut factor = self.decay_per_period;
        if let Some(period) = site.priority.reset.filter(|_| now >= self.next_reset) {
            self.next_reset = calendar::next_reset(period, site.calendar, now);
            self.fair_share.decay(0.0);
            factor = 0.0;
        }
        self.fair_share.begin_period();
        self.fair_share.decay(factor);
        factor
    }

    /// What is left of usage after so long.
    pub fn decay_over(&self, seconds: Seconds) -> f64 {
        if seconds == self.period { self.decay_per_period } else { self.decay_per_second.powf(seconds as f64) }
    }
}

impl Controller<'_> {
    /// Gives a job its priority, as at submission, release and requeue.
    pub(super) fn assign_priority(&mut self, key: JobKey) {
        self.dequeue(key);
        if self.site.priority.multifactor {
            self.weigh(key, false);
        } else if !self.jobs[key].priority_is_fixed {
            self.ranking.countdown = self.ranking.countdown.saturating_sub(1).max(1);
            let priority =
                (i64::from(self.ranking.countdown) - i64::from(self.jobs[key].nice)).clamp(1, u32::MAX.into());
            self.set_priority(key, priority as u32);
        }
    }

    pub(super) fn set_priority(&mut self, key: JobKey, priority: u32) {
        let job = &mut self.jobs[key];
        job.priority = priority;
        job.ways.iter_mut().for_each(|way| way.priority = priority);
    }

    /// Applies the multifactor formula; tells whether anything changed, and whether the job's own priority rose.
    fn weigh(&mut self, key: JobKey, only_upwards: bool) -> (bool, bool) {
        let job = &self.jobs[key];
        if job.priority_is_fixed {
            return (false, false);
        }
        if let Some(association) = job.association.filter(|_| self.ranking.formula.weighs_fair_share()) {
            self.ranking.fair_share.factor(association);
        }
        let settle = |old: u32, new: u32| if only_upwards { old.max(new) } else { new };
        let (old, own) = (job.priority, settle(job.priority, self.factors(job, job.way()).priority()));
        let mut changed = old != own;
        for position in 0..job.ways.len() {
            let job = &self.jobs[key];
            let way = &job.ways[position];
            let new =
                if job.ways.len() == 1 { own } else { settle(way.priority, self.factors(job, way).entry_priority()) };
            changed |= new != way.priority;
            self.jobs[key].ways[position].priority = new;
        }
        self.jobs[key].priority = own;
        (changed, own > old)
    }

    /// The terms of a job's priority in one of its ways, as of now.
    pub(super) fn factors(&self, job: &Job, way: &Way) -> Factors {
        let Ranking { formula, fair_share, .. } = &self.ranking;
        let shape = self.matcher.shape(job.way().choice.shape);
        let partition = way.choice.partition;
        let mut factors = formula.factors(&Subject {
            age: job.accruing_since.map(|since| self.now - since),
            association: job.association,
            fair_share: job.association.map_or(0.0, |association| fair_share.last_factor(association)),
            partition,
            qos: way.qos,
            nodes: shape.own_min_nodes,
            cpus: job.trial_cpus.unwrap_or(shape.min_cpus),
            time_limit: job.time_limit.unwrap_or(self.site.partitions[shape.partition].max_time),
            nice: job.nice,
        });
        if formula.weighs_tres() {
            factors.tres = formula.tres_term(&self.requested_tres(job, &job.ways[0]), partition);
        }
        factors
    }

    /// Whether anything reads past usage.
    pub(super) fn tracks_usage(&self) -> bool {
        self.site.priority.multifactor && (self.ranking.formula.weighs_fair_share() || self.limits.count_time)
    }

    /// The work of one `PriorityCalcPeriod`.
    pub(super) fn recalculate_priorities(&mut self) {
        let flags = self.site.priority.flags;
        let weighs =
            std::mem::take(&mut self.ranking.settings_changed) || self.options.plain || self.ranking.formula.drifts();
        let is_weighed = |job: &Job| !job.held && (job.is_waiting() || flags.calculate_running && job.stay().is_some());
        let mut keys = std::mem::take(&mut self.spare_keys);
        self.queue.drop_withdrawn();
        if self.tracks_usage() {
            let factor = self.ranking.begin_period(&self.site, self.now);
            if self.limits.count_time {
                self.limits.decay(&self.site.accounting, factor);
            }
            // Classic fair share reads a user's usage partway through the charges, so their order matters.
            let interleaved = !self.ranking.fair_share.uses_tree();
            keys.extend(self.cluster.by_end.iter().map(|running| running.job));
            if interleaved {
                keys.extend(&self.waiting);
                keys.sort_unstable_by_key(|&key| self.jobs[key].serial);
            }
            for key in keys.drain(..) {
                let job = &self.jobs[key];
                if job.stay().is_some() {
                    self.charge(key);
                } else if let Some(association) = job.association.filter(|_| is_weighed(job)) {
                    self.ranking.fair_share.factor(association);
                }
            }
            self.ranking.fair_share.end_period();
        }
        let (mut changed, mut touched) =
            (self.limits.count_time, !flags.incr_only && self.waiting.iter().any(|&key| !self.jobs[key].held));
        if weighs {
            keys.extend(&self.waiting);
            keys.extend(self.cluster.by_end.iter().map(|running| running.job).take_while(|_| flags.calculate_running));
            for key in keys.drain(..) {
                if is_weighed(&self.jobs[key]) {
                    let (differs, rose) = self.weigh(key, flags.incr_only);
                    changed |= differs;
                    touched |= rose;
                }
            }
        }
        self.spare_keys = keys;
        if touched || flags.calculate_running && !flags.incr_only && !self.cluster.by_end.is_empty() {
            self.touch();
        }
        if changed {
            self.reorder_queue();
        }
    }

    /// Charges a running job for the time since it was last charged.
    pub(super) fn charge(&mut self, key: JobKey) {
        let job = &mut self.jobs[key];
        let (Some(association), Some(standing)) = (job.association, job.way().standing) else { return };
        let stay = job.running_mut();
        let seconds = (self.now - stay.charged_until).max(0);
        stay.charged_until = stay.charged_until.max(self.now);
        let factor = self.limits.standings[standing].usage_factor;
        let decayed = seconds as f64 * self.ranking.decay_over(seconds);
        self.ranking.fair_share.charge(association, decayed * stay.billing_rate * factor);
        if self.limits.count_time {
            let released = ((seconds as f64 * factor) as Seconds).min(stay.committed);
            stay.committed -= released;
            let time = Charge { released, plain: seconds as f64 * factor, decayed: decayed * factor };
            self.limits.charge(&self.site.accounting, standing, stay, time);
        }
    }
}
