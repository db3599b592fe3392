//! A job ends, leaves its nodes and perhaps waits again.

use super::Controller;
use super::dependency::Milestone;
use super::job::{ArrayId, JobKey, Phase};
use super::main_pass::Depth;
use super::timers::{Due, Event};
use crate::reason::Reason;
use crate::schedule::{Outcome, Run, State};
use crate::site::PreemptAction;
use crate::workload::Client;

impl Controller<'_> {
    /// The job's script is done.
    pub(super) fn exit(&mut self, key: JobKey) {
        self.jobs[key].running_mut().end_event = None;
        let (job, scheduler) = (&self.jobs[key], &self.site.scheduler);
        let status = self.workload.jobs[job.id].exit_status;
        if job.running().preempted {
            self.evict(key);
        } else if status != 0 {
            // Run times repeat, so a job that Slurm would requeue for its exit code would fail for ever: it is held.
            let again = scheduler.requeue_exits.contains(&status) || scheduler.requeue_hold_exits.contains(&status);
            self.stop(key, if again { State::Requeued } else { State::Failed });
            if again {
                self.hold(key, Reason::HeldByUser);
            }
        } else if self.overrun_time(job).is_some_and(|time| time < self.now) {
            self.stop(key, State::Timeout);
        } else {
            self.stop(key, State::Completed);
        }
    }

    /// The sweep finds the job past its limit, or past the grace that preemption gave it.
    pub(super) fn overrun(&mut self, key: JobKey) {
        if self.jobs[key].running().preempted { self.evict(key) } else { self.stop(key, State::Timeout) }
    }

    /// Ends a preempted job as its mode says.
    pub(super) fn evict(&mut self, key: JobKey) {
        let requeues = self.preempt_action(self.jobs[key].way()) == PreemptAction::Requeue && self.can_requeue(key);
        self.stop(key, if requeues { State::Requeued } else { State::Preempted });
    }

    pub(super) fn can_requeue(&self, key: JobKey) -> bool {
        let options = &self.jobs[key].request.options;
        options.client == Client::Sbatch && options.requeue.unwrap_or(self.site.scheduler.requeue)
    }

    /// The sweep also ends jobs whose reservation is over or whose group has used up its minutes.
    pub(super) fn end_jobs_past_their_limits(&mut self) {
        if !self.limits.end_jobs && !self.reservations.any_ended(self.now) {
            return;
        }
        let keys = self.jobs.oldest_first(|job| {
            let Some(stay) = job.stay().filter(|stay| stay.suspension.is_none() && !stay.preempted) else {
                return false;
            };
            let ran = self.now - stay.start - stay.suspended_for;
            let used_up = |standing| self.limits.end_jobs && self.limits.is_used_up(standing, &stay.tres, ran);
            stay.reservation.is_some_and(|id| self.has_outstayed(id)) || job.way().standing.is_some_and(used_up)
        });
        keys.into_iter().for_each(|key| self.stop(key, State::Timeout));
    }

    /// Ends a job's stay. Its resources are free at once, but nothing starts on its nodes until it has left them.
    pub(super) fn stop(&mut self, key: JobKey, state: State) {
        self.cancel_end(key);
        if self.site.accounting.enforce.limits && self.tracks_usage() {
            self.charge(key);
        }
        self.hold_resources(key, false);
        let (now, job) = (self.now, &mut self.jobs[key]);
        let nodes = job.running().placement.shares.iter().map(|share| share.node).collect::<smallvec::SmallVec<_>>();
        self.cluster.count_leaving(key, &nodes, true);
        let (requeued, completed) = (state == State::Requeued, state == State::Completed);
        let leaving = Phase::Leaving { nodes, ended: now, requeued, completed };
        let Phase::Running(stay) = std::mem::replace(&mut job.phase, leaving) else {
            unreachable!("the job was running")
        };
        let placements = &mut self.journal.schedule.placements;
        let run = Run {
            start: stay.start.min(now),
            pass: stay.pass,
            nodes: stay.amounts.nodes,
            cpus: stay.amounts.cpus,
            gpus: stay.amounts.gpus,
            memory: stay.amounts.memory,
            time_limit: stay.limit,
            suspended: (stay.suspended_for + stay.suspension.map_or(0, |pause| now - pause.since)) as u32,
            preempted: stay.preempted,
            placement: self.options.keep_placements.then_some(placements.len() as u32),
        };
        if self.options.keep_placements {
            placements.push(stay.placement);
        }
        self.journal.record(job, state, Some(now), Outcome::Ran(run));
        self.events.schedule(now + self.site.scheduler.epilog_time, Event::Leave(Due::of(key, job)));
        self.timers.busy_until = self.timers.busy_until.max(now - 1);
        if requeued {
            self.jobs[key].way = 0;
            self.count_submitted(key, 1);
        }
        self.pass_milestone(key, if requeued { Milestone::Waits } else { Milestone::Stops });
        self.leave_rota(key);
        self.touch();
    }

    /// The job's epilog is over, which is the cue for a pass.
    pub(super) fn leave(&mut self, key: JobKey) {
        let Phase::Leaving { nodes, ended, requeued, completed } = &self.jobs[key].phase else { return };
        let (ended, requeued, completed) = (*ended, *requeued, *completed);
        self.cluster.count_leaving(key, nodes, false);
        nodes.iter().for_each(|&node| self.power.start_idling(node, self.now));
        if requeued {
            self.wait_again(key);
        } else {
            self.forget(key, ended, completed);
        }
        self.note_change();
        self.touch();
        let scheduler = &self.site.scheduler;
        if scheduler.defer || scheduler.defer_batch {
            self.request_pass(self.now + 1);
        } else if scheduler.interval.is_some() {
            self.issue_pass(Depth::Limited);
        }
    }

    fn wait_again(&mut self, key: JobKey) {
        let (now, job) = (self.now, &mut self.jobs[key]);
        job.submit = if job.submit == now { now + 1 } else { now };
        job.begin = Some(now + self.site.scheduler.requeue_delay + 1);
        (job.accruing_since, job.trial_cpus, job.preempted_others_at, job.independent) = (None, None, None, false);
        job.status.remembered = Reason::None;
        job.reservations.retain(|&mut id| self.reservations[id].exists);
        if !job.held {
            job.status.set(Reason::None);
        }
        self.join_waiting(key);
        if !self.jobs[key].held {
            self.assign_priority(key);
        }
    }

    /// `scancel`, or the end of the patience of `--immediate`.
    pub(super) fn cancel(&mut self, due: Due, array: Option<ArrayId>) {
        let members = array.map_or_else(|| vec![due.key], |array| self.jobs.arrays[array].members.clone());
        let asked_for = self.workload.jobs[due.id].cancel.filter(|&time| time > self.now);
        let gives_up = asked_for.is_some() || self.workload.jobs[due.id].cancel.is_none();
        for key in members {
            match self.jobs.get(key).filter(|job| job.id == due.id).map(|job| &job.phase) {
                Some(Phase::Waiting) => self.drop_waiting_job(key, State::Cancelled),
                Some(_) if gives_up => {
                    asked_for.into_iter().for_each(|time| self.events.schedule(time, Event::Cancel(due, array)));
                }
                Some(Phase::Running(_)) => self.stop(key, State::Cancelled),
                Some(Phase::Leaving { requeued: true, .. }) => {
                    self.events.schedule(self.now + 1, Event::Cancel(due, array))
                }
                Some(Phase::Leaving { .. }) | None => {}
            }
        }
    }

    /// Takes a job out of the queue for good.
    pub(super) fn drop_waiting_job(&mut self, key: JobKey, state: State) {
        self.quit_waiting(key);
        self.count_submitted(key, -1);
        let job = &self.jobs[key];
        self.journal.record(job, state, Some(self.now), Outcome::NeverStarted(job.status.shown));
        self.forget(key, self.now, false);
        self.note_change();
        self.touch();
    }

    fn forget(&mut self, key: JobKey, ended: crate::SimTime, completed: bool) {
        self.pass_milestone(key, Milestone::Ends { completed });
        let job = &self.jobs[key];
        let (count, array) = (job.count(), job.array());
        if let Some(array) = array {
            self.jobs.arrays[array].members.retain(|&member| member != key);
        }
        self.list_until_purge(ended, count);
        self.jobs.remove(key);
    }

    pub(super) fn hold(&mut self, key: JobKey, reason: Reason) {
        self.dequeue(key);
        self.stop_accruing(key);
        let job = &mut self.jobs[key];
        job.held = true;
        job.accruing_since.take_if(|_| self.site.accounting.enforce.limits);
        self.set_reason(key, reason);
        self.touch();
    }
}
