//! When and where a job could start, as running jobs reach their limits.

use crate::matcher::{Attempt, NodeShare, Sequel, ShapeId, Trial};
use crate::release::Behaviours;
use crate::site::PreemptAction;
use crate::slurm::Controller;
use crate::slurm::cluster::Running;
use crate::slurm::job::{Job, JobKey};
use crate::slurm::queue::Entry;
use crate::slurm::vision::Room;
use crate::{NodeSet, Seconds, SimTime, YEAR};

/// Jobs are released in batches whose reach starts at this and then grows.
const FIRST_REACH: Seconds = 30;
/// After so many releases without a trial, the batch begins anew.
const LONGEST_BATCH: u32 = 202;

/// One question to the estimator.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub entry: &'a Entry,
    pub shape: ShapeId,
    pub nodes: &'a NodeSet,
    pub withheld: &'a [NodeShare],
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
enum Step {
    /// The nodes as they are.
    Present,
    /// Without the jobs that are over by the time in question or may be preempted.
    Cleared {
        repeats: bool,
    },
    Batch,
}

#[derive(Clone)]
pub(super) struct Estimate {
    /// `None` where the job fits as soon as the question allows.
    pub start: Option<SimTime>,
    pub trial: Trial,
}

impl Controller<'_> {
    /// The earliest of the estimates for each alternative of the job's features, or with and without sharing cores.
    pub(super) fn estimate(&mut self, question: Question<'_>) -> Option<Estimate> {
        let shape = self.matcher.shape(question.shape);
        let (fewest, tries_alone) = (shape.min_nodes as usize, shape.changes_without_sharing);
        if !shape.alternatives.is_empty() {
            let each: Vec<NodeSet> = shape.alternatives.iter().map(|nodes| nodes.and(question.nodes)).collect();
            let estimates = each.iter().filter(|nodes| nodes.len() >= fewest);
            return estimates
                .filter_map(|nodes| self.recall_estimate(Question { nodes, ..question }, Self::estimate_on))
                .min_by_key(|found| found.start);
        }
        let alone = tries_alone
            .then(|| self.recall_estimate(Question { no_sharing: true, ..question }, Self::estimate_on))
            .flatten();
        alone.or_else(|| self.recall_estimate(question, Self::estimate_on))
    }

    fn estimate_on(&mut self, question: Question<'_>) -> Option<Estimate> {
        let is_now = question.from <= self.now;
        let remembers = self.matcher.shape(question.shape).remembers_trials;
        let present = is_now.then(|| self.imagine(&question, None, &[]));
        if let Some(trial) = present.as_ref().and_then(|room| self.trial(&question, room, Step::Present)) {
            return Some(Estimate { start: None, trial });
        }
        let prey = self.preemptable_by(question.entry);
        if question.now_only && prey.is_empty() && is_now {
            return None;
        }
        let Behaviours { estimate_releases_ended_jobs, estimate_releases_jobs_ending_then, .. } = self.behaviours;
        let ended_by = match estimate_releases_ended_jobs {
            true => question.from - Seconds::from(!estimate_releases_jobs_ending_then),
            false => SimTime(i64::MIN),
        };
        let differs =
            !is_now || !prey.is_empty() || self.cluster.by_end.first().is_some_and(|first| first.end <= ended_by);
        let mut room = present.filter(|_| !differs).unwrap_or_else(|| self.imagine(&question, Some(ended_by), &prey));
        let step = Step::Cleared { repeats: is_now };
        if (differs || remembers || !self.cluster.completing.is_empty())
            && let Some(trial) = self.trial(&question, &room, step)
        {
            return Some(Estimate { start: None, trial });
        }
        if question.no_sharing { None } else { self.release_in_batches(&question, ended_by, &prey, &mut room) }
    }

    /// When estimates expect a job to end. Past a soft limit, that is halfway to the hard one.
    pub(super) fn estimated_end(&self, job: &Job) -> SimTime {
        let stay = job.running();
        if stay.planned_end < self.now && stay.planned_end < stay.expected_end {
            self.expires_at(self.now + 1);
            return self.now + (stay.expected_end - self.now) / 2;
        }
        stay.planned_end
    }

    /// Imagines the question's nodes without the jobs that end by some time and without the prey.
    fn imagine(&mut self, question: &Question<'_>, ended_by: Option<SimTime>, prey: &[JobKey]) -> Room {
        self.vision.clear();
        let soft = self.site.scheduler.soft_time_min;
        if let Some(ended_by) = ended_by {
            for node in question.nodes.and(&self.cluster.busy).iter() {
                let (first, last) = self.cluster.ends[node];
                if last <= ended_by && !soft {
                    self.vision.empty(node);
                } else if first <= ended_by {
                    for resident in self.cluster.residents[node].iter().filter(|resident| resident.end <= ended_by) {
                        let (job, stay) = (&self.jobs[resident.job], self.jobs[resident.job].running());
                        if self.estimated_end(job) <= ended_by {
                            self.vision.release(&self.cluster, stay, &stay.placement.shares[resident.share as usize]);
                        }
                    }
                }
            }
        }
        for job in prey.iter().map(|&key| &self.jobs[key]) {
            let (stay, only_pauses) = (job.running(), self.preempt_action(job.way()) == PreemptAction::Suspend);
            if Some(self.estimated_end(job)) <= ended_by {
                continue;
            }
            for share in stay.placement.shares.iter().filter(|share| question.nodes.contains(share.node)) {
                if !only_pauses {
                    self.vision.release(&self.cluster, stay, share);
                } else if !stay.gives_up_cores() {
                    self.vision.alter(&self.cluster, share.node).suspend(share);
                }
            }
        }
        self.vision.withhold(&self.cluster, question.withheld);
        Room::on(&self.matcher, question.shape, question.nodes, self.vision.over(&self.cluster))
    }

    fn trial(&mut self, question: &Question<'_>, room: &Room, step: Step) -> Option<Trial> {
        let may_skip = !self.options.plain && !self.matcher.shape(question.shape).remembers_trials;
        if may_skip && !room.might_do(&self.matcher) {
            return None;
        }
        let nodes = if may_skip { &room.nodes } else { question.nodes };
        let prefers_busy =
            step == Step::Batch && self.site.backfill.as_ref().is_some_and(|backfill| backfill.prefer_busy_nodes);
        let run = |this: &mut Self| {
            let cluster = &this.cluster;
            let attempt = Attempt {
                completing: (step == Step::Present && !cluster.leaving.is_empty()).then_some(&cluster.completing),
                prefer_busy: prefers_busy.then_some(&cluster.busy),
                sequel: match step {
                    Step::Present | Step::Cleared { repeats: false } => Sequel::Fresh,
                    Step::Cleared { repeats: true } => Sequel::Repeat,
                    Step::Batch => Sequel::Next,
                },
                no_sharing: question.no_sharing,
                ..Self::attempt(cluster, question.shape, nodes, question.switches_waived)
            };
            this.matcher.choose_nodes(&attempt, &this.vision.over(cluster)).ok()
        };
        let trial = if may_skip && !prefers_busy { self.recall_trial(question, nodes, run) } else { run(self) };
        trial.inspect(|trial| self.note_estimate(question.entry, trial))
    }

    /// Releases the remaining jobs in order of their ends, in ever wider batches, with a trial after each.
    fn release_in_batches(
        &mut self,
        question: &Question<'_>,
        ended_by: SimTime,
        prey: &[JobKey],
        room: &mut Room,
    ) -> Option<Estimate> {
        let step = self.site.backfill.as_ref()?.window_step;
        let until = question.until.filter(|_| self.behaviours.estimate_stops_at_retry_time).unwrap_or(SimTime::NEVER);
        let soft = self.site.scheduler.soft_time_min;
        let skip_until = if soft { SimTime(i64::MIN) } else { ended_by };
        let by_end = std::mem::take(&mut self.cluster.by_end);
        let mut released = std::mem::take(&mut self.spare_keys);
        let mut later = by_end.range(Running { end: skip_until + 1, serial: 0, job: JobKey(0) }..);
        let mut next_job = |this: &Self| {
            later
                .by_ref()
                .map(|running| {
                    (running.job, if soft { this.estimated_end(&this.jobs[running.job]) } else { running.end })
                })
                .find(|(key, end)| *end > ended_by && !prey.contains(key))
        };
        let (mut upcoming, mut anchor, mut reach) = (next_job(self), None, FIRST_REACH);
        let found = loop {
            let (mut in_batch, mut more) = (0, true);
            while more {
                let Some((key, end)) = upcoming.filter(|&(_, end)| end <= until) else {
                    more = false;
                    break;
                };
                upcoming = next_job(self);
                if self.release_imagined(question, key, room) {
                    released.push(key);
                    let anchor = *anchor.get_or_insert_with(|| self.floor_on_epoch(end, FIRST_REACH) + FIRST_REACH);
                    in_batch += 1;
                    more = upcoming.is_some();
                    if upcoming.is_some_and(|(_, end)| end > anchor + reach) {
                        break;
                    } else if more && in_batch == LONGEST_BATCH {
                        in_batch = 0;
                    }
                }
            }
            if in_batch == 0 {
                break None;
            }
            if let Some(trial) = self.trial(question, room, Step::Batch) {
                break Some(Estimate { start: Some(self.start_after(&released, &trial.nodes)), trial });
            }
            let Some(((_, next_end), anchor)) = upcoming.zip(anchor).filter(|_| more) else { break None };
            while reach <= YEAR {
                reach += if step > 0 { step } else { reach };
                if next_end <= anchor + reach {
                    break;
                }
            }
        };
        released.clear();
        (self.spare_keys, self.cluster.by_end) = (released, by_end);
        found
    }

    /// Takes a job off the imagined nodes; tells whether it was on any.
    fn release_imagined(&mut self, question: &Question<'_>, key: JobKey, room: &mut Room) -> bool {
        let stay = self.jobs[key].running();
        let mut relevant = false;
        for share in stay.placement.shares.iter().filter(|share| question.nodes.contains(share.node)) {
            room.remove(&self.matcher, share.node, self.vision.over(&self.cluster).node(share.node));
            self.vision.release(&self.cluster, stay, share);
            room.add(&self.matcher, share.node, self.vision.over(&self.cluster).node(share.node));
            relevant = true;
        }
        relevant
    }

    /// The end of the last released job that was on the chosen nodes.
    fn start_after(&self, released: &[JobKey], chosen: &NodeSet) -> SimTime {
        let mut jobs = released.iter().rev().map(|&key| &self.jobs[key]);
        let was_there = |job: &&Job| job.running().placement.shares.iter().any(|share| chosen.contains(share.node));
        let on_chosen = jobs.clone().find(was_there).filter(|_| self.behaviours.estimate_from_chosen_nodes);
        let last = on_chosen.or_else(|| jobs.next()).expect("a batch has a job");
        let end = self.estimated_end(last);
        if self.has_come(end) {
            self.expires_at(self.now + 1);
            return (self.overrun_time(last).unwrap_or(self.now + YEAR) + self.site.scheduler.kill_wait)
                .max(self.now + 1);
        }
        end
    }
}
