//! Carrying out administrators' commands.

use super::Controller;
use super::job::{JobKey, Phase, Suspension};
use super::priority::Formula;
use super::tres::TresTable;
use crate::reason::Reason;
use crate::schedule::State;
use crate::site::{Command, JobChange, NodeChange};
use crate::{NodeSet, QosId};

impl Controller<'_> {
    pub(super) fn obey_commands(&mut self) {
        while let Some((_, command)) = self.site.commands.get(self.next_command).filter(|(time, _)| *time <= self.now) {
            let command = command.clone();
            self.next_command += 1;
            self.timers.busy_until = self.timers.busy_until.max(self.now);
            let tells_scheduler = !matches!(command, Command::Accounting(_));
            self.obey(command);
            self.note_change();
            if tells_scheduler {
                self.touch();
                self.request_pass(self.now + 1);
            }
            self.let_jobs_leave();
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Nodes(nodes, change) => self.change_nodes(&nodes, change),
            Command::Reserve(reservation) => self.create_reservation(&reservation),
            Command::Unreserve(name) => {
                self.reservations.named(&name).into_iter().for_each(|id| self.delete_reservation(id))
            }
            Command::Partition(id, partition) => {
                self.site.to_mut().partitions[id] = *partition;
                self.follow_new_settings();
            }
            Command::Accounting(accounting) => {
                self.site.to_mut().accounting = *accounting;
                self.follow_new_settings();
            }
            Command::Job(id, change) => {
                self.jobs.oldest_first(|job| job.id == id).into_iter().for_each(|key| self.change_job(key, change));
            }
        }
    }

    /// Brings limits, priorities and waiting requests in line with a changed partition or database.
    fn follow_new_settings(&mut self) {
        self.clear_queue();
        self.admission.forget();
        self.reservations.review();
        self.tres = TresTable::new(&self.site, &self.matcher);
        self.limits.recompile(&self.site, &self.tres);
        let running = self.jobs.iter().filter_map(|(_, job)| job.way().standing.zip(job.stay()));
        self.limits.recount_nodes(&self.site.no_nodes(), running);
        self.ranking.formula = Formula::new(&self.site, &self.matcher);
        self.ranking.fair_share.rebuild(&self.site.accounting);
        self.ranking.settings_changed = true;
        for key in self.waiting.clone() {
            self.count_submitted(key, -1);
            let job = &self.jobs[key];
            let request = self.admission.revise(&self.site, &job.request, &mut self.matcher);
            let first_partition = job.ways.iter().filter(|way| way.choice.partition == job.ways[0].choice.partition);
            let qos: Vec<QosId> = first_partition.filter_map(|way| way.qos).collect();
            let mut ways = self.ways_of(job.user, job.association, &request.choices, &qos);
            let job = &mut self.jobs[key];
            ways.iter_mut().zip(&job.ways).for_each(|(new, old)| new.priority = old.priority);
            (job.ways, job.request) = (ways, request);
            self.count_submitted(key, 1);
        }
    }

    pub(super) fn change_nodes(&mut self, nodes: &NodeSet, change: NodeChange) {
        let cluster = &mut self.cluster;
        match change {
            NodeChange::Drain => cluster.drained.unite(nodes),
            NodeChange::Undrain => cluster.drained.subtract(nodes),
            NodeChange::Down => cluster.down.unite(nodes),
            NodeChange::Resume => {
                let returning = nodes.without(&cluster.available);
                cluster.silent.unite(&returning);
                cluster.answer_at = Some(self.now + 1);
                [&mut cluster.down, &mut cluster.drained, &mut cluster.absent]
                    .into_iter()
                    .for_each(|set| set.subtract(nodes));
            }
        }
        nodes.iter().for_each(|node| cluster.review_state_of(node));
        if change == NodeChange::Down {
            let mut keys: Vec<JobKey> =
                nodes.iter().flat_map(|node| &cluster.residents[node]).map(|resident| resident.order.job).collect();
            keys.sort_unstable_by_key(|&key| self.jobs[key].serial);
            keys.dedup();
            keys.into_iter().for_each(|key| self.lose_nodes(key, nodes));
        }
    }

    /// A job on a failed node ends or waits again; with `--no-kill` it goes on without the node, unless its script ran there.
    fn lose_nodes(&mut self, key: JobKey, failed: &NodeSet) {
        let job = &self.jobs[key];
        if job.request.options.no_kill && !failed.contains(job.running().placement.shares[0].node) {
            self.alter_stay(key, |this| {
                this.jobs[key].running_mut().placement.shares.retain(|share| !failed.contains(share.node))
            });
        } else {
            self.stop(key, if self.can_requeue(key) { State::Requeued } else { State::NodeFail });
        }
    }

    /// Resumed nodes answer the tick's ping just after that tick's pass, which asks for another.
    pub(super) fn hear_from_resumed_nodes(&mut self) {
        if self.cluster.answer_at.take_if(|time| *time <= self.now).is_some() {
            for node in std::mem::replace(&mut self.cluster.silent, self.site.no_nodes()).iter() {
                self.cluster.review_state_of(node);
            }
            self.note_change();
            self.touch();
            self.request_pass(self.now + 1);
        }
    }

    fn change_job(&mut self, key: JobKey, change: JobChange) {
        let running = self.jobs[key].stay().map(|stay| stay.suspension);
        match (change, running) {
            (JobChange::Hold | JobChange::Priority(0), _) => self.hold(key, Reason::HeldByAdmin),
            (JobChange::UserHold, _) => self.hold(key, Reason::HeldByUser),
            (JobChange::Release, _) => self.release(key),
            (JobChange::Requeue | JobChange::RequeueHold, Some(_)) if self.can_requeue(key) => {
                self.stop(key, State::Requeued);
                if change == JobChange::RequeueHold {
                    self.hold(key, Reason::HeldByUser);
                }
            }
            (JobChange::Suspend, Some(None)) => self.suspend(key, true),
            (JobChange::Resume, Some(Some(_))) => self.resume(key),
            (JobChange::Priority(priority), _) => {
                self.release(key);
                self.dequeue(key);
                self.jobs[key].priority_is_fixed = true;
                self.set_priority(key, priority);
            }
            (JobChange::Nice(nice), None) => {
                self.jobs[key].nice = nice;
                self.assign_priority(key);
            }
            (JobChange::TimeLimit(limit), _) => {
                let limit = limit.in_whole_minutes();
                self.dequeue(key);
                self.jobs[key].time_limit = Some(limit);
                if running.is_some() {
                    self.alter_stay(key, |this| this.apply_limit(key, limit));
                }
            }
            _ => {}
        }
        self.unsettle(key);
    }

    fn release(&mut self, key: JobKey) {
        let job = &mut self.jobs[key];
        if std::mem::take(&mut job.held) {
            job.priority_is_fixed = false;
            job.begin.take_if(|begin| *begin < self.now);
            self.set_reason(key, Reason::None);
            if !matches!(self.jobs[key].phase, Phase::Running(_)) {
                self.assign_priority(key);
            }
        }
    }

    /// Resumes the jobs that an administrator suspended and never resumed, so that the run can end.
    pub(super) fn resume_forgotten_jobs(&mut self) {
        let forgotten = self.jobs.oldest_first(|job| job.stay().is_some_and(|stay| stay.gives_up_cores()));
        forgotten.into_iter().for_each(|key| self.resume(key));
    }

    /// The job's run time and its limit stand still.
    pub(super) fn suspend(&mut self, key: JobKey, by_admin: bool) {
        let since = self.now;
        self.alter_stay(key, |this| this.jobs[key].running_mut().suspension = Some(Suspension { since, by_admin }));
        self.touch();
    }

    pub(super) fn resume(&mut self, key: JobKey) {
        let now = self.now;
        self.alter_stay(key, |this| {
            let stay = this.jobs[key].running_mut();
            let pause = stay.suspension.take().map_or(0, |suspension| now - suspension.since);
            (stay.suspended_for, stay.exit) = (stay.suspended_for + pause, stay.exit + pause);
            let limit = stay.limit;
            this.apply_limit(key, limit);
        });
        self.touch();
    }
}
