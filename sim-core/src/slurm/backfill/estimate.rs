//! When and where a job could start, as running jobs reach their limits.

use crate::matcher::{Attempt, NodeShare, Sequel, ShapeId, Trial};
use crate::site::PreemptAction;
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::job::Job;
use crate::slurm::queue::Entry;
use crate::slurm::room::{Gone, Prey};
use crate::{NodeSet, Seconds, SimTime};

/// One question to the estimator.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub entry: &'a Entry,
    pub shape: ShapeId,
    pub nodes: &'a NodeSet,
    pub withheld: &'a [NodeShare],
    pub prey: &'a Prey,
    /// The earliest start that is of interest, and the latest end of a job worth releasing.
    pub from: SimTime,
    pub until: Option<SimTime>,
    /// Only a start now, if need be by preemption, will do.
    pub now_only: bool,
    pub switches_waived: bool,
    pub no_sharing: bool,
}

/// The trials of one estimate, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// The nodes as they are.
    Present,
    /// Without the jobs that are over by the time in question or may be preempted.
    Cleared,
    /// Without this job and all before it, too, which may be all that end by then.
    Batch { last: Running, takes_ties: bool },
}

/// The nodes that might make an offer at any step, and the time before which too few of them do.
pub(super) struct Hope {
    pub nodes: NodeSet,
    pub earliest: SimTime,
}

pub(super) struct Estimate {
    /// `None` where the job fits as soon as the question allows.
    pub start: Option<SimTime>,
    pub trial: Trial,
}

impl Controller<'_> {
    /// What might come of the question, unless its nodes cannot be enough at any step.
    #[inline]
    pub(super) fn hope(&mut self, question: &Question<'_>) -> Option<Hope> {
        let through = Running::last_by(self.last_release(question).max(self.ended_by(question)));
        let gone = (!self.asks_of_present_only(question)).then_some(Gone { through, prey: question.prey });
        let nodes = self.worth_a_look(question.shape, question.nodes, gone);
        if !self.might_hold(question.shape, &nodes, gone) {
            return None;
        }
        let is_timed = gone.is_some() && question.prey.is_empty() && !self.site.scheduler.soft_time_min;
        let earliest = if is_timed { self.earliest_room(question.shape, &nodes) } else { SimTime(i64::MIN) };
        Some(Hope { nodes, earliest })
    }

    fn asks_of_present_only(&self, question: &Question<'_>) -> bool {
        question.now_only && question.prey.is_empty() && question.from <= self.now
    }

    /// The earliest of the estimates for each alternative of the job's features.
    pub(super) fn estimate(&mut self, question: &Question<'_>, hope: &Hope) -> Option<Estimate> {
        let shape = self.matcher.shape(question.shape);
        if shape.alternatives.is_empty() {
            return self.estimate_on(question, hope);
        }
        let fewest = shape.min_nodes as usize;
        let each: Vec<NodeSet> = shape.alternatives.iter().map(|nodes| nodes.and(question.nodes)).collect();
        let large_enough = each.iter().filter(|nodes| nodes.has_at_least(fewest));
        large_enough
            .filter_map(|nodes| {
                self.estimate_on(&Question { nodes, ..*question }, &Hope { nodes: hope.nodes.and(nodes), ..*hope })
            })
            .min_by_key(|found| found.start)
    }

    fn estimate_on(&mut self, question: &Question<'_>, hope: &Hope) -> Option<Estimate> {
        let leaves_notes = self.matcher.shape(question.shape).remembers_trials;
        if (leaves_notes || hope.earliest <= self.ended_by(question))
            && let Some(trial) = self.trial_before_batches(question, &hope.nodes)
        {
            return Some(Estimate { start: None, trial });
        }
        if self.asks_of_present_only(question) { None } else { self.release_in_batches(question, hope) }
    }

    fn trial_before_batches(&mut self, question: &Question<'_>, hopeful: &NodeSet) -> Option<Trial> {
        let (is_now, shape) = (question.from <= self.now, self.matcher.shape(question.shape));
        let repeats_present = is_now
            && !shape.remembers_trials
            && question.prey.is_empty()
            && self.cluster.leaving.is_empty()
            && self.cluster.by_end.first().is_none_or(|first| first.end > self.ended_by(question));
        let clears = !self.asks_of_present_only(question) && !repeats_present;
        for no_sharing in [true, false].into_iter().skip(usize::from(!shape.changes_without_sharing)) {
            let question = &Question { no_sharing, ..*question };
            for (step, applies) in [(Step::Present, is_now), (Step::Cleared, clears)] {
                if applies
                    && let Some(nodes) = self.room_at(question, step, hopeful)
                    && let Some(trial) = self.trial(question, step, &nodes)
                {
                    return Some(trial);
                }
            }
        }
        None
    }

    /// The jobs that end by this time count as gone from the start.
    pub(super) fn ended_by(&self, question: &Question<'_>) -> SimTime {
        match self.behaviours.estimate_releases_ended_jobs {
            true => question.from - Seconds::from(!self.behaviours.estimate_releases_jobs_ending_then),
            false => SimTime(i64::MIN),
        }
    }

    /// Jobs that end after this time are never released.
    pub(super) fn last_release(&self, question: &Question<'_>) -> SimTime {
        question.until.filter(|_| self.behaviours.estimate_stops_at_retry_time).unwrap_or(SimTime::NEVER)
    }

    /// When estimates expect a job to end. Past a soft limit, that is halfway to the hard one.
    pub(super) fn estimated_end(&self, job: &Job) -> SimTime {
        let stay = job.running();
        if stay.planned_end < self.now && stay.planned_end < stay.expected_end {
            return self.now + (stay.expected_end - self.now) / 2;
        }
        stay.planned_end
    }

    #[inline]
    pub(super) fn end_of(&self, running: &Running) -> SimTime {
        if running.end < self.now { self.estimated_end(&self.jobs[running.job]) } else { running.end }
    }

    /// Includes every job that is gone at this step.
    fn gone_at<'a>(&self, question: &Question<'a>, step: Step) -> Option<Gone<'a>> {
        let cleared = Running::last_by(self.ended_by(question));
        let through = match step {
            Step::Present => return None,
            Step::Cleared => cleared,
            Step::Batch { last, .. } => last.max(cleared),
        };
        Some(Gone { through, prey: question.prey })
    }

    /// The nodes for a step's trial, unless it need not run.
    pub(super) fn room_at(&mut self, question: &Question<'_>, step: Step, hopeful: &NodeSet) -> Option<NodeSet> {
        let gone = self.gone_at(question, step);
        let nodes = self.worth_a_look(question.shape, hopeful, gone);
        let leaves_notes = self.matcher.shape(question.shape).remembers_trials;
        (leaves_notes || self.might_hold(question.shape, &nodes, gone)).then_some(nodes)
    }

    /// Imagines these nodes without the jobs that are gone at a step, and gives those that are then empty.
    fn imagine(&mut self, question: &Question<'_>, step: Step, nodes: &NodeSet) -> NodeSet {
        let Some(gone) = self.gone_at(question, step) else {
            self.vision.clear();
            return nodes.without(&self.cluster.busy);
        };
        let is_regular = !self.site.scheduler.soft_time_min;
        let mut emptied = nodes.and(&self.cluster.busy);
        if is_regular && !self.options.plain {
            let takes_ties = !matches!(step, Step::Batch { takes_ties: false, .. });
            self.cluster.last_ends.keep_before(&mut emptied, gone.through.end + Seconds::from(takes_ties));
            question.prey.nodes().into_iter().for_each(|with_prey| emptied.subtract(with_prey));
        } else {
            emptied.clear();
        }
        self.vision.clear_but_for(emptied);
        let idle = self.vision.idle_among(&self.cluster, nodes);
        if idle == *nodes {
            return idle;
        }
        let in_batch = |order: Running| matches!(step, Step::Batch { last, .. } if order <= last);
        let ended_by = self.ended_by(question);
        for node in nodes.without(&idle).iter() {
            let residents = &self.cluster.residents[node];
            if is_regular
                && !question.prey.is_on(node)
                && residents.last().is_some_and(|last| last.order <= gone.through)
            {
                self.vision.empty(node);
                continue;
            }
            for resident in gone.among(node, residents) {
                let job = &self.jobs[resident.order.job];
                let (stay, is_prey) = (job.running(), question.prey.includes(resident.order.job));
                let share = &stay.placement.shares[resident.share as usize];
                let only_pauses = is_prey && self.preempt_action(job.way()) == PreemptAction::Suspend;
                if !only_pauses && (is_prey || in_batch(resident.order)) || self.end_of(&resident.order) <= ended_by {
                    self.vision.release(&self.cluster, stay, share);
                } else if only_pauses && !stay.gives_up_cores() {
                    self.vision.alter(&self.cluster, node).suspend(share);
                }
            }
        }
        self.vision.idle_among(&self.cluster, nodes)
    }

    pub(super) fn trial(&mut self, question: &Question<'_>, step: Step, nodes: &NodeSet) -> Option<Trial> {
        let mut idle = self.imagine(question, step, nodes);
        self.vision.withhold(&self.cluster, question.withheld);
        question.withheld.iter().for_each(|share| idle.remove(share.node));
        let is_batch = matches!(step, Step::Batch { .. });
        let prefers_busy = is_batch && self.site.backfill.as_ref().is_some_and(|backfill| backfill.prefer_busy_nodes);
        let sequel = match step {
            Step::Batch { .. } => Sequel::Next,
            Step::Cleared if question.from <= self.now => Sequel::Repeat,
            Step::Present | Step::Cleared => Sequel::Fresh,
        };
        let idle = (!self.options.plain).then_some(idle);
        let run = |this: &mut Self| {
            let cluster = &this.cluster;
            let attempt = Attempt {
                idle: idle.as_ref(),
                completing: (step == Step::Present && !cluster.leaving.is_empty()).then_some(&cluster.completing),
                prefer_busy: prefers_busy.then_some(&cluster.busy),
                sequel,
                no_sharing: question.no_sharing,
                ..Self::attempt(cluster, question.shape, nodes, question.switches_waived)
            };
            this.matcher.choose_nodes(&attempt, &this.vision.over(cluster)).ok()
        };
        let stands_alone = sequel == Sequel::Fresh || !self.matcher.shape(question.shape).remembers_trials;
        let holds_for_good = stands_alone && !prefers_busy && idle.as_ref() == Some(nodes);
        let trial = if holds_for_good { self.recall_trial(question, nodes, run) } else { run(self) };
        trial.inspect(|trial| self.note_estimate(question.entry, trial))
    }
}
