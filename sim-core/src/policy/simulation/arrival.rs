//! A job's way from its submission into the policy's queue.

use rustc_hash::FxHashSet;

use super::Simulation;
use crate::admission::{Refusal, SubmitError};
use crate::policy::agenda::Kind;
use crate::policy::machine::{Accepted, Resources, Search};
use crate::policy::tasks::{JobView, Task};
use crate::policy::{Scheduler, Ticket};
use crate::reason::Reason;
use crate::run::RunError;
use crate::schedule::Pass;
use crate::workload::{AlreadyRunning, Job};
use crate::{JobId, Seconds, SimTime, Workload};

/// The jobs between two reports of progress.
const PROGRESS_STEP: usize = 4096;

impl Simulation<'_> {
    /// Accepts or refuses a job, and hands each of its tasks to `then`.
    #[inline(always)]
    fn admit(&mut self, job: JobId, mut then: impl FnMut(&mut Self, Ticket)) -> Result<(), RunError> {
        let accepted = match self.scheduler.machine.admit(job)? {
            Ok(_) if self.gates.is_unanswerable(job) => Err(Box::new(SubmitError::Dependency.into())),
            admitted => admitted,
        };
        let Ok(accepted) = accepted.map_err(|refusal| self.refuse(job, *refusal)) else { return Ok(()) };
        let submission = &self.workload.jobs[job];
        let (first, array) = (self.ledger.records().len(), self.workload.options[submission.options].array.as_ref());
        match array {
            None => self.ledger.accepted(job, None, &accepted),
            Some(array) => array.tasks.iter().for_each(|&task| self.ledger.accepted(job, Some(task), &accepted)),
        }
        let tasks = self.ledger.records().len() - first;
        if self.gates.in_use {
            self.gates.accepted(job, first..first + tasks);
        }
        for position in 0..tasks {
            let runtime = array.and_then(|array| array.runtimes.get(position)).unwrap_or(&submission.runtime);
            let ticket = self.add_task(job, first + position, *runtime, &accepted);
            then(self, ticket);
        }
        Ok(())
    }

    /// A refused job counts in the partition that it asked for.
    #[cold]
    fn refuse(&mut self, job: JobId, refusal: Refusal) {
        let options = &self.workload.options[self.workload.jobs[job].options];
        let partition =
            self.scheduler.machine.cluster().and_then(|cluster| cluster.site().partition_asked_for(options));
        self.ledger.refused(job, partition, refusal);
    }

    #[inline(always)]
    fn add_task(&mut self, job: JobId, record: usize, runtime: Seconds, accepted: &Accepted) -> Ticket {
        let (now, submission) = (self.now(), &self.workload.jobs[job]);
        let Accepted { class, size, limit, .. } = *accepted;
        let (user, submit, runtime) = (submission.user, submission.submit, runtime.max(0));
        let estimate = self.estimator.estimate(job, user, runtime, limit);
        let view = JobView { job, user, submit, size, limit, estimate, start: None };
        let reason = (Reason::None, now);
        let task =
            |ticket| Task { ticket, view, class, runtime, queued: None, hold: None, held_by: Reason::None, reason };
        let ticket = self.scheduler.tasks.insert(record, task);
        if let Some(cancel) = submission.cancel {
            self.events.schedule(cancel.max(now), Kind::Cancel, ticket);
        }
        ticket
    }

    #[inline]
    pub(super) fn submit(&mut self, job: JobId) -> Result<(), RunError> {
        if job.index().is_multiple_of(PROGRESS_STEP) {
            let left = self.ledger.records().len() - (self.scheduler.tasks.len() - self.running);
            self.observer.progress(left.min(self.workload.jobs.len()));
        }
        self.admit(job, Self::try_gates)
    }

    /// Puts a job that started before the run opens back on its nodes, or else on others, or else in the queue.
    pub(super) fn resume(&mut self, earlier: &AlreadyRunning) -> Result<(), RunError> {
        self.admit(earlier.job, |simulation, ticket| {
            let now = simulation.now();
            let Scheduler { machine, tasks, .. } = &mut simulation.scheduler;
            let task = &mut tasks[ticket];
            let duration = (earlier.start + task.view.estimate - now).max(1);
            let found = task.class.ok().and_then(|class| {
                let mut classes = machine.pinned(class, &earlier.nodes).into_iter().chain([class]);
                classes.find_map(|class| machine.find(Search { class, duration, latest: now, own: None }))
            });
            let Some(hold) = found else { return simulation.try_gates(ticket) };
            machine.take(&hold);
            task.view.estimate = hold.span.end - earlier.start;
            task.view.start = Some(earlier.start);
            task.hold = Some(hold);
            simulation.launch(ticket, Pass::Earlier);
        })
    }

    /// Puts a held task in the policy's queue if nothing holds it any more.
    #[inline(always)]
    pub(super) fn try_gates(&mut self, ticket: Ticket) {
        let held = |task: &&Task| task.queued.is_none() && task.view.start.is_none();
        let Some(task) = self.scheduler.tasks.get(ticket).filter(held) else { return };
        let reason = match (task.class, self.gates.pass(ticket, self.ledger.records(), self.scheduler.now())) {
            (_, Err(closed)) => {
                closed.until.into_iter().for_each(|time| self.events.schedule(time, Kind::GateOpens, ticket));
                closed.reason
            }
            (Err(never), _) => never,
            (Ok(class), Ok(())) => {
                let mut rank = self.order.rank(ticket, class, &task.view, self.first_submit);
                if let Some(multifactor) = &mut self.multifactor
                    && let Some(cluster) = self.scheduler.machine.cluster()
                {
                    let nice = self.workload.options[self.workload.jobs[task.view.job].options].nice;
                    let record = &self.ledger.records()[ticket.record()];
                    rank.set_priority(multifactor.enter(cluster, task, class, record, nice, self.scheduler.now()));
                }
                self.scheduler.enqueue(rank);
                self.note_queued(&rank, true);
                self.policy.job_queued(&mut self.scheduler, ticket);
                self.launch_started();
                Reason::Priority
            }
        };
        self.scheduler.tasks[ticket].held_by = reason;
        self.touched.push(ticket);
    }
}

/// The jobs that are submitted during the run, in that order.
pub(super) struct Arrivals<'a> {
    jobs: &'a [Job],
    /// `None` if that is every job as listed.
    order: Option<Vec<JobId>>,
    taken: usize,
    /// When the next is submitted, or never.
    pub next_submit: SimTime,
}

impl<'a> Arrivals<'a> {
    pub fn new(Workload { jobs, already_running, .. }: &'a Workload) -> Self {
        let order = (!already_running.is_empty() || !jobs.is_sorted_by_key(|job| job.submit)).then(|| {
            let earlier: FxHashSet<JobId> = already_running.iter().map(|earlier| earlier.job).collect();
            let mut order: Vec<JobId> = (0..jobs.len()).map(JobId::at).filter(|job| !earlier.contains(job)).collect();
            order.sort_by_key(|&job| jobs[job].submit);
            order
        });
        let mut arrivals = Self { jobs, order, taken: 0, next_submit: SimTime::NEVER };
        arrivals.look_ahead();
        arrivals
    }

    pub fn are_all_jobs_in_order(&self) -> bool {
        self.order.is_none()
    }

    /// Takes the next job, if `next_submit` says that there is one.
    #[inline(always)]
    pub fn take(&mut self) -> JobId {
        let job = self.next();
        self.taken += 1;
        self.look_ahead();
        JobId::at(job)
    }

    /// The next job's position, or one past the end.
    #[inline(always)]
    fn next(&self) -> usize {
        self.order.as_ref().map_or(self.taken, |order| order.get(self.taken).map_or(self.jobs.len(), |job| job.index()))
    }

    #[inline(always)]
    fn look_ahead(&mut self) {
        self.next_submit = self.jobs.get(self.next()).map_or(SimTime::NEVER, |job| job.submit);
    }
}
