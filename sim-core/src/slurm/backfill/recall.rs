//! Estimates that need not be worked out again. Successive cycles ask mostly the same questions.

use rustc_hash::FxHashMap;

use super::estimate::{Estimate, Question};
use crate::matcher::{ShapeId, Trial};
use crate::slurm::Controller;
use crate::{NodeSet, SimTime};

/// Past so many answers a memory starts afresh.
const MOST_ANSWERS: usize = 4096;

#[derive(Default)]
pub(super) struct Recall {
    /// The count of starts and ends for which `estimates` hold.
    changes: u64,
    estimates: FxHashMap<Asked, Option<Estimate>>,
    /// What a request gets on nodes that are all empty, which holds for good.
    on_empty_nodes: FxHashMap<Request, Trial>,
}

#[derive(PartialEq, Eq, Hash)]
struct Request {
    shape: ShapeId,
    nodes: NodeSet,
    no_sharing: bool,
    switches_waived: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Asked {
    request: Request,
    /// `None` for now.
    from: Option<SimTime>,
    until: Option<SimTime>,
    now_only: bool,
}

impl Request {
    fn of(question: &Question<'_>, nodes: &NodeSet) -> Self {
        let Question { shape, no_sharing, switches_waived, .. } = *question;
        Self { shape, nodes: nodes.clone(), no_sharing, switches_waived }
    }
}

fn remember<K: Eq + std::hash::Hash, V>(answers: &mut FxHashMap<K, V>, key: K, answer: V) {
    if answers.len() >= MOST_ANSWERS {
        answers.clear();
    }
    answers.insert(key, answer);
}

impl Controller<'_> {
    /// Whether nothing but the running jobs' places and ends bears on the question.
    fn is_ordinary(&self, question: &Question<'_>) -> bool {
        let cluster = &self.cluster;
        !self.options.plain
            && question.withheld.is_empty()
            && !self.site.scheduler.soft_time_min
            && cluster.leaving.is_empty()
            && cluster.powered_down.is_empty()
            && cluster.powering_up.is_empty()
    }

    /// The estimate that `work_out` gives, unless it is known already.
    pub(super) fn recall_estimate(
        &mut self,
        question: Question<'_>,
        work_out: fn(&mut Self, Question<'_>) -> Option<Estimate>,
    ) -> Option<Estimate> {
        if !self.is_ordinary(&question) {
            return work_out(self, question);
        }
        let is_later = question.from > self.now;
        let all_end_before =
            || question.nodes.and(&self.cluster.busy).iter().all(|node| self.cluster.ends[node].1 < question.from);
        let request = Request::of(&question, question.nodes);
        let answer = if is_later && self.behaviours.estimate_releases_ended_jobs && all_end_before() {
            let Some(trial) = self.planner.recall.on_empty_nodes.get(&request) else {
                let estimate = work_out(self, question);
                estimate.iter().for_each(|found| {
                    remember(
                        &mut self.planner.recall.on_empty_nodes,
                        Request::of(&question, question.nodes),
                        found.trial.clone(),
                    );
                });
                return estimate;
            };
            Some(Estimate { start: None, trial: trial.clone() })
        } else if self.site.preemption.by.is_some()
            || self.cluster.by_end.first().is_some_and(|first| first.end <= self.now)
        {
            return work_out(self, question);
        } else {
            let recall = &mut self.planner.recall;
            if std::mem::replace(&mut recall.changes, self.cluster.changes) != self.cluster.changes {
                recall.estimates.clear();
            }
            let asked = Asked {
                request,
                from: is_later.then_some(question.from),
                until: question.until,
                now_only: question.now_only,
            };
            let Some(known) = recall.estimates.get(&asked) else {
                let estimate = work_out(self, question);
                remember(&mut self.planner.recall.estimates, asked, estimate.clone());
                return estimate;
            };
            known.clone()
        };
        answer.inspect(|found| self.note_estimate(question.entry, &found.trial))
    }

    /// The trial that `run` gives on these nodes as they are imagined, unless they are all empty and it is known already.
    pub(super) fn recall_trial(
        &mut self,
        question: &Question<'_>,
        nodes: &NodeSet,
        run: impl FnOnce(&mut Self) -> Option<Trial>,
    ) -> Option<Trial> {
        if !self.is_ordinary(question) || !self.vision.leaves_empty(&self.cluster, nodes) {
            return run(self);
        }
        let request = Request::of(question, nodes);
        self.planner.recall.on_empty_nodes.get(&request).cloned().or_else(|| {
            run(self).inspect(|trial| remember(&mut self.planner.recall.on_empty_nodes, request, trial.clone()))
        })
    }
}
