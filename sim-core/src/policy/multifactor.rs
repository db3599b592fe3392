//! Slurm's priority as the order of a textbook policy's queue.

use super::cluster::Cluster;
use super::machine::ClassId;
use super::tasks::Task;
use super::{Scheduler, Ticket};
use crate::reason::Reason;
use crate::schedule::Record;
use crate::slurm::priority::{Ranking, Subject};
use crate::slurm::tres::TresTable;
use crate::{AssocId, SimTime, Site};

/// A waiting job as the formula sees it.
struct Entry {
    subject: Subject,
    tres_term: f64,
    eligible: SimTime,
}

/// What an association's running jobs cost.
#[derive(Clone, Copy, Default)]
struct Meter {
    rate: f64,
    uncharged: f64,
    read_at: SimTime,
}

impl Meter {
    fn read(&mut self, now: SimTime) {
        self.uncharged += self.rate.max(0.0) * (now - self.read_at) as f64;
        self.read_at = now;
    }
}

pub(super) struct Multifactor<'a> {
    site: &'a Site,
    ranking: Ranking,
    tres: TresTable,
    /// By a ticket's slot.
    entries: Vec<Option<Entry>>,
    meters: Vec<Meter>,
    next_period: SimTime,
}

impl<'a> Multifactor<'a> {
    pub fn new(cluster: &Cluster<'a>, opens: SimTime) -> Self {
        let (site, matcher) = (cluster.site(), cluster.matcher());
        Self {
            site,
            ranking: Ranking::new(site, matcher),
            tres: TresTable::new(site, matcher),
            entries: Vec::new(),
            meters: vec![Meter::default(); site.accounting.associations.len()],
            next_period: (opens + 1).ceil_to(site.priority.period.max(1)),
        }
    }

    /// The priority of a job that joins the queue, in the first of its partitions.
    #[inline(never)]
    pub fn enter(
        &mut self,
        cluster: &Cluster<'_>,
        task: &Task,
        class: ClassId,
        record: &Record,
        nice: i32,
        now: SimTime,
    ) -> f64 {
        let (matcher, id) = (cluster.matcher(), cluster.first_shape(class));
        let shape = matcher.shape(id);
        let (partition, nodes, cpus) = (shape.partition, shape.own_min_nodes, shape.min_cpus);
        let requested = self.tres.of(&matcher.requested_amounts(id, nodes, cpus), &[], partition);
        let (association, qos, time_limit) = (record.association, record.qos, task.view.limit);
        let subject =
            Subject { age: None, association, fair_share: 0.0, partition, qos, nodes, cpus, time_limit, nice };
        let tres_term = self.ranking.formula.tres_term(&requested, partition);
        let eligible =
            if self.site.priority.flags.accrue_always || task.held_by == Reason::None { task.view.submit } else { now };
        self.entries.resize_with(self.entries.len().max(task.ticket.slot() + 1), || None);
        self.entries[task.ticket.slot()] = Some(Entry { subject, tres_term, eligible });
        self.priority(task.ticket, now)
    }

    fn priority(&mut self, ticket: Ticket, now: SimTime) -> f64 {
        let Some(Entry { subject, tres_term, eligible }) = &mut self.entries[ticket.slot()] else { return 0.0 };
        if !self.site.priority.multifactor {
            return -f64::from(subject.nice);
        }
        subject.age = Some(now - *eligible);
        if let Some(association) = subject.association.filter(|_| self.ranking.formula.weighs_fair_share()) {
            subject.fair_share = self.ranking.fair_share.factor(association);
        }
        let mut factors = self.ranking.formula.factors(subject);
        factors.tres = *tres_term;
        factors.priority().into()
    }

    /// Starts or stops charging for a running job.
    pub fn meter(&mut self, cluster: &Cluster<'_>, task: &Task, record: &Record, starts: bool, now: SimTime) {
        let place = task.hold.as_ref().and_then(|hold| hold.place.as_ref());
        let (Some(association), Some(place)) = (record.association, place) else { return };
        let tres = self.tres.of(&cluster.matcher().amounts(&place.placement), &[], place.partition);
        let factor = record.qos.map_or(1.0, |qos| self.site.accounting.qos[qos].usage_factor);
        let rate = self.tres.billing_rate(&tres, place.partition) * factor;
        let meter = &mut self.meters[association];
        meter.read(now);
        meter.rate += if starts { rate } else { -rate };
    }

    /// Does the work of each `PriorityCalcPeriod` up to now, and then orders the queue anew.
    #[inline(never)]
    pub fn advance(&mut self, now: SimTime, scheduler: &mut Scheduler<'_>) {
        if now < self.next_period || !self.ranking.formula.drifts() {
            return;
        }
        let period = self.site.priority.period.max(1);
        let latest = now.floor_to(period);
        while self.next_period <= latest && self.ranking.formula.weighs_fair_share() {
            self.ranking.begin_period(self.site, self.next_period);
            for (index, meter) in self.meters.iter_mut().enumerate() {
                meter.read(self.next_period);
                if meter.uncharged > 0.0 {
                    let usage = std::mem::take(&mut meter.uncharged) * self.ranking.decay_over(period);
                    self.ranking.fair_share.charge(AssocId::at(index), usage);
                }
            }
            self.next_period = self.next_period + period;
        }
        if self.ranking.formula.weighs_fair_share() {
            self.ranking.fair_share.end_period();
        }
        self.next_period = latest + period;
        scheduler.rerank(|rank| rank.set_priority(self.priority(rank.ticket, latest)));
    }
}
