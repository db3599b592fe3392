//! Attempts at later and later times, until a job starts, gets a plan or is given up on.

use std::rc::Rc;

use super::Cycle;
use super::estimate::Question;
use super::ground::Ground;
use super::turn::Turn;
use crate::node_set::Footprint;
use crate::reason::{Holder, Reason, Rule};
use crate::schedule::Pass;
use crate::slurm::Controller;
use crate::slurm::queue::Entry;
use crate::slurm::reservation::Access;
use crate::slurm::room::Prey;
use crate::slurm::selection::{Conditions, Failure};
use crate::{NodeSet, QosId, Seconds, SimTime};

/// Where a start that a limit refused is planned, if nothing better is known.
const LIMIT_RETRY: Seconds = 500;

impl Turn<'_> {
    #[inline]
    fn try_later(&self, retry: Option<SimTime>) -> Attempt {
        retry.filter(|_| !self.start_only).map_or(Attempt::Done(Verdict::Abandoned), Attempt::Retry)
    }
}

/// How a turn ends.
pub(super) enum Verdict {
    Started,
    /// It would start then on these nodes, and keep them until the end of its slot.
    Expected(SimTime, Chosen),
    Abandoned,
}

/// The nodes of an estimate, in both forms.
pub(super) struct Chosen {
    pub nodes: NodeSet,
    pub footprint: Footprint,
}

/// How one attempt ends.
enum Attempt {
    Done(Verdict),
    Retry(SimTime),
}

/// What the attempts of one turn have in common.
struct Quest<'a> {
    turn: &'a Turn<'a>,
    /// Whether it has counted as a test.
    counted: bool,
    /// The jobs that it may preempt, as of a count of starts and ends.
    prey: (Option<u64>, Option<Rc<Prey>>),
    /// The first time at which its attempts could not rule out a plan.
    first_hope: Option<SimTime>,
}

#[inline(always)]
fn attempts_from(mut from: SimTime, mut attempt: impl FnMut(SimTime) -> Attempt) -> Verdict {
    loop {
        match attempt(from) {
            Attempt::Done(verdict) => return verdict,
            Attempt::Retry(later) => from = later,
        }
    }
}

impl Controller<'_> {
    pub(super) fn find_start(&mut self, cycle: &mut Cycle, turn: &Turn<'_>) -> Verdict {
        let blocked = self.qos_of(turn.entry).take_while(|_| !cycle.blocked_until.is_empty());
        let from =
            blocked.filter_map(|qos| cycle.blocked_until.get(&qos)).fold(self.now, |from, &until| until.max(from));
        let ground = self.whole_ground(turn);
        let mut quest = Quest { turn, counted: turn.is_free, prey: (None, None), first_hope: None };
        if self.ground_shifts(turn) {
            return attempts_from(from, |from| match self.ground_from(cycle, turn, from, &ground) {
                Ok((from, left)) => self.attempt_at(cycle, &mut quest, from, &left),
                Err(retry) => turn.try_later(retry),
            });
        }
        let is_regular = from == self.now && self.attempts_are_regular(cycle, turn);
        let hopeless_until = (is_regular && cycle.claimed).then(|| self.hopeless_until(turn)).flatten();
        let head_start = hopeless_until.and_then(|time| cycle.table.last_gain(&ground.nodes, self.now, time));
        head_start.into_iter().for_each(|time| self.expires_at(time));
        let mut verdict = Verdict::Abandoned;
        // What a job that gets no plan leaves behind can depend on its first attempts.
        for from in head_start.into_iter().chain([from]) {
            verdict = attempts_from(from, |from| match self.is_within_window(cycle, from) {
                true => self.attempt_at(cycle, &mut quest, from, &ground),
                false => turn.try_later(None),
            });
            if !matches!(verdict, Verdict::Abandoned) {
                break;
            }
        }
        if let Some(time) = quest.first_hope.filter(|&time| is_regular && time > hopeless_until.unwrap_or(self.now)) {
            self.note_hopeless_until(turn, time);
        }
        verdict
    }

    fn qos_of(&self, entry: &Entry) -> impl Iterator<Item = QosId> + use<> {
        let standing = self.jobs[entry.job].ways[entry.way()].standing;
        let identity = standing.map(|standing| self.limits.standings[standing].identity);
        identity.into_iter().flat_map(|identity| [identity.job_qos, identity.partition_qos]).flatten()
    }

    #[inline(always)]
    fn attempt_at(&mut self, cycle: &mut Cycle, quest: &mut Quest<'_>, from: SimTime, ground: &Ground) -> Attempt {
        let (turn, nodes) = (quest.turn, (&ground.nodes, &ground.suitable));
        let (licences, fallback) = (&self.jobs[turn.entry.job].licences, self.behaviours.fallback_retry_time);
        let opening = cycle.table.opening(nodes, (from, from + turn.length), licences, fallback);
        if from == self.now {
            self.expires_at(cycle.table.next_shift(from, turn.length));
        }
        let mut retry = opening.retry;
        if ground.access.overlapped
            && let Some(end) = self.first_reservation_end(from)
        {
            let after = Some(self.ceil_on_epoch(end, cycle.settings.resolution) + 1);
            retry = retry.into_iter().chain(after.filter(|&time| self.is_within_window(cycle, time))).min();
        }
        let shape = self.matcher.shape(turn.shape);
        let Some(unclaimed) = opening.unclaimed else {
            self.jobs[turn.entry.job].status.set(Reason::Licences);
            return turn.try_later(retry);
        };
        let is_left =
            |required: &NodeSet| required.is_subset(&cycle.table.unclaimed(&ground.nodes, from, from + turn.length));
        if !shape.required.as_ref().is_none_or(is_left) {
            return turn.try_later(retry);
        }
        let retry = retry.or(ground.owner_leaves);
        if unclaimed.has_at_least(shape.min_nodes.max(1) as usize) {
            self.ask_estimator(cycle, quest, (from, retry), &unclaimed, &ground.access)
        } else {
            turn.try_later(retry)
        }
    }

    #[inline(never)]
    fn ask_estimator(
        &mut self,
        cycle: &mut Cycle,
        quest: &mut Quest<'_>,
        (from, retry): (SimTime, Option<SimTime>),
        nodes: &NodeSet,
        access: &Access,
    ) -> Attempt {
        let (turn, entry) = (quest.turn, quest.turn.entry);
        cycle.tests += u32::from(!std::mem::replace(&mut quest.counted, true));
        if entry.preempts && quest.prey.0 != Some(self.cluster.changes) {
            quest.prey = (Some(self.cluster.changes), self.prey_of(entry));
        }
        let question = Question {
            entry,
            shape: turn.shape,
            nodes,
            withheld: &access.withheld,
            prey: Prey::or_none(&quest.prey.1),
            from,
            until: retry,
            now_only: turn.start_only,
            switches_waived: self.switches_are_waived(entry.job),
            no_sharing: false,
        };
        let Some(hope) = self.hope(&question) else { return turn.try_later(retry) };
        let attempt = match self.estimate(&question, &hope) {
            Some(estimate) => {
                if from > estimate.start.unwrap_or(self.now) {
                    self.touch();
                }
                let start = estimate.start.unwrap_or(from).max(from);
                self.act_on_estimate(cycle, turn, &question, start, estimate.trial.nodes)
            }
            None => turn.try_later(retry),
        };
        let earliest = hope.earliest.max(from);
        if !matches!(attempt, Attempt::Retry(next) if self.passes_hope_on(cycle, turn, earliest, next)) {
            quest.first_hope.get_or_insert(earliest);
        }
        attempt
    }

    /// Whether a time lies inside the table, which grows as the clock goes on.
    #[inline]
    pub(super) fn is_within_window(&self, cycle: &Cycle, time: SimTime) -> bool {
        let (resolution, window) = (cycle.settings.resolution, cycle.settings.window);
        if time + resolution > self.now + window {
            self.expires_at(self.ceil_on_epoch(time, resolution) - window);
        }
        time <= cycle.table.end()
    }

    fn act_on_estimate(
        &mut self,
        cycle: &mut Cycle,
        turn: &Turn<'_>,
        question: &Question<'_>,
        mut start: SimTime,
        nodes: NodeSet,
    ) -> Attempt {
        let chosen = Chosen { footprint: Footprint::of(&nodes), nodes };
        let (entry, mut retry) = (turn.entry, question.until);
        let collides = |this: &Self, cycle: &Cycle, start| {
            let (from, until) = this.slot(cycle, start, turn.length);
            cycle.table.conflicts(&chosen.footprint, &this.jobs[entry.job].licences, from, until).next().is_some()
        };
        let is_future = start > self.now;
        if is_future {
            self.expires_at(start);
            if collides(self, cycle, start) {
                return Attempt::Retry(if start == question.from { start + cycle.settings.resolution } else { start });
            }
        } else if chosen.footprint.overlaps(&self.cluster.completing) {
            (start, retry) = (self.now + 1, None);
        } else {
            let available = self.cluster.available.clone();
            let conditions = Conditions { only: Some(question.nodes), ..Conditions::new(&available, turn.trial_limit) };
            match self.try_to_start(entry, &conditions, Pass::Backfill) {
                Ok(key) => {
                    self.settle_limit(cycle, turn, key);
                    self.claim_for_running_job(cycle, key);
                    return Attempt::Done(Verdict::Started);
                }
                Err(Failure::Limit) if self.site.scheduler.stop_at_limit => {
                    start = retry.unwrap_or(self.now + LIMIT_RETRY);
                    self.block_qos(cycle, entry, start);
                }
                Err(Failure::Limit | Failure::Reservation) => return Attempt::Done(Verdict::Abandoned),
                Err(_) => retry = None,
            }
        }
        if !is_future {
            self.expires_at(self.now + 1);
        }
        match retry {
            _ if turn.start_only && start > self.now => Attempt::Done(Verdict::Abandoned),
            Some(retry) if start > retry => Attempt::Retry(retry),
            _ if !is_future && collides(self, cycle, start) => Attempt::Retry(start.max(question.from + 1)),
            _ => Attempt::Done(Verdict::Expected(start, chosen)),
        }
    }

    /// Under `assoc_limit_stop`, a full group limit of a QOS holds back that QOS's later entries too.
    fn block_qos(&self, cycle: &mut Cycle, entry: &Entry, until: SimTime) {
        let Reason::Limit(limit) = self.jobs[entry.job].status.code else { return };
        let group = matches!(limit.rule, Rule::Group | Rule::GroupMinutes | Rule::GroupRunningMinutes);
        for qos in self.qos_of(entry).take(usize::from(group && limit.holder == Holder::Qos)) {
            cycle.blocked_until.entry(qos).and_modify(|time| *time = until.max(*time)).or_insert(until);
        }
    }
}
