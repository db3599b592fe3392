//! A job arrives: the checks that depend on the queue, and its entry in the job table.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Controller;
use super::dependency::Milestone;
use super::job::{Array, ArrayId, Job, JobKey, Member, Phase, Status, Way};
use super::limits::Identity;
use super::timers::{Due, Event};
use crate::admission::{Admitted, Choice, Refusal, SubmitError};
use crate::reason::Reason;
use crate::run::RunError;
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

    pub(super) fn new_job(&mut self, id: JobId, admitted: Admitted) -> Job {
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
            is_sized: false,
            preempted_others_at: None,
            preempting_in_pass: 0,
            split_in_pass: 0,
            switch_wait_since: None,
            queued: false,
            sensitive: false,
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
    pub(super) fn accept(&mut self, mut job: Job) -> JobKey {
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
}
