//! A job arrives: the checks that depend on the queue, its first trial and its first reason.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Controller;
use super::dependency::Milestone;
use super::job::{Array, ArrayId, Job, JobKey, Member, Phase, Status, Way};
use super::limits::Identity;
use super::selection::{Conditions, Failure};
use super::timers::{Due, Event};
use crate::admission::{Admitted, Choice, Refusal, SubmitError};
use crate::reason::Reason;
use crate::run::RunError;
use crate::schedule::{Pass, State};
use crate::site::Partition;
use crate::workload::{AlreadyRunning, Client};
use crate::{AssocId, JobId, Limit, NodeSet, QosId, SimTime, UserId};

impl Controller<'_> {
    pub(super) fn next_arrival_time(&self) -> Option<SimTime> {
        self.arrivals.get(self.next_arrival).map(|&job| self.workload.jobs[job].submit.max(self.workload.opens))
    }

    pub(super) fn take_submissions(&mut self) -> Result<(), RunError> {
        if self.next_arrival_time().is_none_or(|time| time > self.now) {
            return Ok(());
        }
        let mut restored = Vec::new();
        if self.next_arrival == 0 {
            restored = self.restore_running_jobs()?;
        }
        while self.next_arrival_time().is_some_and(|time| time <= self.now) {
            let id = self.arrivals[self.next_arrival];
            self.next_arrival += 1;
            if restored.binary_search(&id).is_err() {
                self.submit(id)?;
            }
        }
        self.timers.busy_until = self.timers.busy_until.max(self.now);
        self.let_jobs_leave();
        Ok(())
    }

    fn submit(&mut self, id: JobId) -> Result<(), RunError> {
        let admitted = self.admission.admit(&self.site, self.workload, id, &mut self.matcher)?;
        match admitted.and_then(|admitted| self.vet(id, admitted)) {
            Ok(job) => {
                let key = self.accept(job);
                self.first_trial(key);
                self.request_pass(self.now + 1);
            }
            Err(refusal) => {
                if refusal.leaves_record() {
                    self.timers.listed_jobs += 1;
                    self.list_until_purge(self.now, 1);
                    self.touch();
                }
                self.record_refusal(id, refusal);
            }
        }
        Ok(())
    }

    /// The checks on the controller's job table, reservations, limits and dependencies.
    fn vet(&mut self, id: JobId, mut admitted: Admitted) -> Result<Job, Refusal> {
        let late_refusal = admitted.late_refusal.take();
        let mut job = self.new_job(id, admitted);
        if self.timers.listed_jobs.saturating_add(job.count()) > self.site.submission.max_job_count {
            return Err(SubmitError::TooManyJobs.into());
        }
        if let Some(deadline) = job.deadline {
            let length = job.time_min().or(job.time_limit).and_then(Limit::seconds).unwrap_or(0);
            if job.begin.unwrap_or(self.now).max(self.now) + length > deadline {
                let minimum =
                    SubmitError::Other("Invalid time-min specification (exceeds job's time or other limits)".into());
                return Err(if job.time_min().is_some() { minimum } else { SubmitError::InvalidTimeLimit }.into());
            }
        }
        for position in 0..job.ways.len() {
            let way = job.ways[position];
            let limited = way.standing.filter(|&standing| !self.limits.standings[standing].at_submission.is_empty());
            if let Some(standing) = limited {
                let tres = self.requested_tres(&job, &way);
                if let Some(breach) =
                    self.limits.breach_at_submission(standing, &tres, job.count(), &mut job.time_limit)
                {
                    let cause = crate::admission::Cause::Limit(self.explain_breach(breach));
                    return Err(SubmitError::AccountingPolicy.because(cause).after([breach.check.limit.words()]));
                }
            }
        }
        // The controller has made a record by now, which wakes backfill even if it is dropped again.
        let named = self
            .conditions_of(&job.request.options)
            .and_then(|conditions| Ok((conditions, self.reservations_named_by(&job)?)));
        (job.conditions, job.reservations) = named.inspect_err(|_| self.touch())?;
        late_refusal.filter(|refusal| !refusal.leaves_record() || self.reaches_fit_test(&job)).map_or(Ok(job), Err)
    }

    /// Slurm learns that a job can never fit only if no early limit and no unavailable required node ends the trial first.
    fn reaches_fit_test(&self, job: &Job) -> bool {
        let way = &job.ways[0];
        let shape = self.matcher.shape(way.choice.shape);
        let is_limited =
            way.standing.is_some_and(|standing| self.limits.early_breach(standing, job.time_limit).is_some());
        let out_of_reach =
            |nodes: &NodeSet| nodes.is_subset(&shape.suitable) && !nodes.is_subset(&self.cluster.available);
        !is_limited && !job.held && !shape.required.as_ref().is_some_and(out_of_reach)
    }

    fn new_job(&mut self, id: JobId, admitted: Admitted) -> Job {
        let Admitted { request, time_limit, association, qos, .. } = admitted;
        let (spec, options) = (&self.workload.jobs[id], &request.options);
        let licence = |(name, count): &(String, u64)| {
            Some((self.site.licences.iter().position(|(known, _)| known == name)? as u32, *count))
        };
        let licences = options.licences.iter().filter_map(licence).collect();
        let mut status = Status::default();
        if options.hold {
            status.set(Reason::HeldByUser);
        }
        Job {
            id,
            number: self.next_arrival as u32,
            serial: 0,
            member: if options.array.is_some() {
                Member::Rest(ArrayId::at(self.jobs.arrays.len()), 0)
            } else {
                Member::Single
            },
            user: spec.user,
            association,
            ways: self.ways_of(spec.user, association, &request.choices, &qos),
            way: 0,
            reservations: SmallVec::new(),
            licences,
            conditions: None,
            time_limit,
            deadline: options.deadline.map(|moment| moment.resolve(spec.submit)),
            nice: options.nice,
            submit: spec.submit,
            begin: (options.begin.map(|moment| moment.resolve(spec.submit)).max(self.workload.begin(spec)))
                .or((spec.submit < self.now).then_some(spec.submit)),
            accruing_since: None,
            holds_accrual_slot: false,
            priority: 0,
            priority_is_fixed: false,
            held: options.hold,
            status,
            trial_cpus: None,
            trial_nodes: None,
            preempted_others_at: None,
            preempting_in_pass: 0,
            split_in_pass: 0,
            switch_wait_since: None,
            queued: false,
            independent: false,
            roster_position: 0,
            unsettled: false,
            phase: Phase::Waiting,
            request: Rc::clone(&request),
        }
    }

    pub(super) fn ways_of(
        &mut self,
        user: UserId,
        association: Option<AssocId>,
        choices: &[Choice],
        qos: &[QosId],
    ) -> SmallVec<[Way; 1]> {
        let mut ways = SmallVec::new();
        for &choice in choices {
            let named = self.site.partitions[choice.partition].qos.as_deref();
            let partition_qos = named.and_then(|name| self.site.accounting.qos_named(name));
            for job_qos in qos.iter().copied().map(Some).chain(qos.is_empty().then_some(None)) {
                let identity = association.map(|association| Identity { user, association, job_qos, partition_qos });
                let standing = identity.map(|identity| self.limits.standing_of(identity, &self.site, &self.tres));
                ways.push(Way { choice, qos: job_qos, standing, priority: 0, open: true });
            }
        }
        ways
    }

    /// Enters a job that has passed every check.
    fn accept(&mut self, mut job: Job) -> JobKey {
        job.serial = self.jobs.next_serial();
        self.timers.listed_jobs += job.count();
        let (array, cancel) = (job.array(), self.workload.jobs[job.id].cancel);
        let key = self.jobs.insert(job);
        if array.is_some() {
            self.jobs.arrays.push(Array { running: 0, members: vec![key] });
        }
        self.count_submitted(key, 1);
        self.register_dependent(key);
        self.pass_milestone(key, Milestone::Waits);
        self.join_waiting(key);
        let job = &self.jobs[key];
        let gives_up = job.request.options.immediate.map(|patience| self.now + patience);
        if let Some(time) = cancel.into_iter().chain(gives_up).min() {
            self.events.schedule(time.max(self.now + 1), Event::Cancel(Due::of(key, job), array));
        }
        self.touch();
        key
    }

    /// Slurm tries every new job at once. Only `salloc` and `srun` may start; for the others it decides the first reason.
    fn first_trial(&mut self, key: JobKey) {
        let independent = self.jobs[key].member == Member::Single && self.is_independent(key);
        if !self.jobs.is_waiting(key) {
            return;
        }
        if self.jobs[key].submit < self.now {
            self.accrue(key);
        }
        if !self.jobs[key].held {
            self.assign_priority(key);
        }
        let (job, scheduler) = (&self.jobs[key], &self.site.scheduler);
        let interactive = job.request.options.client != Client::Sbatch;
        let deferred =
            scheduler.defer || scheduler.defer_batch && !interactive || self.recently_ended().next().is_some();
        let at_the_head = independent && !deferred && !self.has_someone_ahead(key);
        let job = &self.jobs[key];
        let drawn = job.reservations.is_empty() && self.reservations.any_magnetic();
        let may_start = interactive && at_the_head && job.deadline.is_none() && !drawn;
        if independent && !deferred && !at_the_head && job.status.code == Reason::None {
            self.jobs[key].status.set(Reason::Priority);
        }
        if !self.jobs[key].held {
            self.try_each_way(key, may_start);
        }
    }

    fn try_each_way(&mut self, key: JobKey, may_start: bool) {
        let (mut code, available) = (None, self.cluster.available.clone());
        for position in 0..self.jobs[key].ways.len() {
            let job = &self.jobs[key];
            let way = job.ways[position];
            let obstacle = way.choice.obstacle(&self.site, &self.matcher, job.time_limit, way.qos, true);
            if matches!(obstacle, Some(Reason::PartitionConfig | Reason::PartitionNodeLimit)) {
                code = code.or(Some(Reason::PartitionConfig));
                continue;
            }
            let mut entry = self.entry(key, position, job.reservations.first().copied());
            entry.shape = way.choice.preferred.unwrap_or(entry.shape);
            let conditions = Conditions { at_submission: true, ..Conditions::new(&available, job.time_limit) };
            let outcome = if may_start && obstacle.is_none() {
                self.try_to_start(&entry, &conditions, Pass::Submit).map(drop)
            } else {
                self.test_only(&entry, &conditions)
            };
            code = match outcome {
                Ok(()) => obstacle.filter(|&reason| reason == Reason::PartitionDown),
                Err(Failure::Busy) => Some(Reason::Resources),
                Err(Failure::Reservation) => Some(Reason::Reservation),
                Err(Failure::Impossible) => continue,
                Err(_) => None,
            };
            if outcome.is_ok() || !may_start {
                break;
            }
        }
        if let Some(code) = code.filter(|_| self.jobs.is_waiting(key)) {
            // The code is overwritten but a description stays, and squeue prefers the description.
            let status = &mut self.jobs[key].status;
            status.shown = if status.shown == status.code { code } else { status.shown };
            status.code = code;
        }
    }

    /// Whether an eligible job that competes for the same nodes outranks this new one.
    ///
    /// Slurm looks through the jobs from the oldest until it finds one, and renews the eligibility of those that it passes.
    fn has_someone_ahead(&mut self, key: JobKey) -> bool {
        self.wake_jobs();
        let is_stale =
            |job: &Job| job.unsettled && (!job.independent || job.throttle().is_some() || !job.reservations.is_empty());
        let mut stale = self.unsettled.clone();
        stale.retain(|&other| other != key && self.jobs.is_waiting(other) && is_stale(&self.jobs[other]));
        let others = self.waiting.iter().filter(|&&other| other != key).map(|&other| &self.jobs[other]);
        let mut ahead =
            others.filter(|other| other.independent && !is_stale(other) && self.is_ahead(other, &self.jobs[key]));
        if stale.is_empty() {
            return ahead.next().is_some();
        }
        let oldest = ahead.map(|other| other.serial).min();
        stale.retain(|&other| oldest.is_none_or(|oldest| self.jobs[other].serial < oldest));
        stale.sort_unstable_by_key(|&other| self.jobs[other].serial);
        stale.dedup();
        for other in stale {
            let before = self.jobs[other].status;
            let independent = self.is_in_line(&self.jobs[other]) && self.is_independent(other);
            self.note_reason(other, before);
            if independent && self.is_ahead(&self.jobs[other], &self.jobs[key]) {
                return true;
            }
        }
        oldest.is_some()
    }

    fn is_in_line(&self, job: &Job) -> bool {
        let (code, min_age) = (job.status.code, self.site.scheduler.min_age_to_reserve);
        !(job.held || code.is_limit() || code.lapses_with_partition() || code == Reason::NodeNotAvailable)
            && (min_age == 0 || job.begin.is_some_and(|begin| self.now - begin >= min_age))
    }

    fn is_ahead(&self, other: &Job, job: &Job) -> bool {
        let partitions = |job: &'_ Job| -> SmallVec<[&Partition; 2]> {
            job.request.choices.iter().map(|choice| &self.site.partitions[choice.partition]).collect()
        };
        let (ours, theirs) = (partitions(job), partitions(other));
        let own_rank = (ours.iter().map(|partition| partition.tier).min(), Some(job.priority));
        let their_rank =
            (theirs.iter().map(|partition| partition.tier).max(), other.ways.iter().map(|way| way.priority).min());
        (their_rank >= own_rank || job.reservations.is_empty() && !other.reservations.is_empty())
            && self.is_in_line(other)
            && self.compete_for_reserved_nodes(job, other)
            && ours.iter().any(|ours| theirs.iter().any(|theirs| ours.nodes.overlaps(&theirs.nodes)))
    }

    /// Puts the jobs that were running when the run opens back on their nodes, and lists them. Any that do not fit wait.
    fn restore_running_jobs(&mut self) -> Result<Vec<JobId>, RunError> {
        let workload = self.workload;
        if workload.already_running.is_empty() {
            return Ok(Vec::new());
        }
        let names: rustc_hash::FxHashMap<String, _> =
            self.site.each_node().map(|(id, node)| (node.name.clone(), id)).collect();
        let mut restored = Vec::new();
        for AlreadyRunning { job: id, start, nodes } in &workload.already_running {
            let Ok(admitted) = self.admission.admit(&self.site, workload, *id, &mut self.matcher)? else { continue };
            let job = self.new_job(*id, admitted);
            let known = NodeSet::of(names.len(), nodes.iter().filter_map(|name| names.get(name).copied()));
            let choice = job.ways[0].choice;
            let pinned = (!known.is_empty()).then(|| self.matcher.pinned_to(choice.shape, &known));
            let available = self.cluster.available.clone();
            let placement = pinned.into_iter().chain([choice.shape]).find_map(|shape| {
                let nodes = self.matcher.shape(shape).suitable.and(&available).without(&self.cluster.held_whole);
                self.matcher.place(&crate::matcher::Attempt::new(shape, &nodes), &self.cluster.usage).ok()
            });
            if let Some(placement) = placement.filter(|_| job.member == Member::Single) {
                let key = self.accept(job);
                self.assign_priority(key);
                let (entry, limit) = (self.entry(key, 0, None), self.jobs[key].time_limit);
                self.launch(&entry, placement, limit, Pass::Earlier, *start);
                restored.push(*id);
            }
        }
        restored.sort_unstable();
        Ok(restored)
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
}
