//! Moves a run from second to second and calls the policy.

mod arrival;

use self::arrival::arrivals;
use super::agenda::{Agenda, Event, Kind};
use super::estimate::Estimator;
use super::gates::Gates;
use super::ledger::Ledger;
use super::machine::{Machine, Resources};
use super::multifactor::Multifactor;
use super::order::Rank;
use super::scene::Stage;
use super::tasks::{JobView, Task};
use super::{Order, Policy, Scheduler, Settings, Ticket};
use crate::reason::Reason;
use crate::run::{Observer, RunError, RunOptions};
use crate::schedule::{Pass, State};
use crate::{JobId, Schedule, Seconds, SimTime, Workload, YEAR};

pub(super) struct Simulation<'a> {
    workload: &'a Workload,
    policy: &'a mut dyn Policy,
    observer: &'a mut dyn Observer,
    stage: Option<Stage>,
    scheduler: Scheduler<'a>,
    events: Agenda,
    gates: Gates<'a>,
    estimator: Estimator,
    ledger: Ledger,
    order: Order,
    multifactor: Option<Box<Multifactor<'a>>>,
    first_submit: SimTime,
    starts: u32,
    running: usize,
    /// The tasks whose pending reason may have changed in this second.
    touched: Vec<Ticket>,
    /// The head of the queue as the last second closed.
    head: Option<Ticket>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        machine: Machine<'a>,
        workload: &'a Workload,
        settings: &Settings,
        options: RunOptions,
        policy: &'a mut dyn Policy,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let weighed = machine.cluster().filter(|_| settings.order == Order::Multifactor);
        Self {
            multifactor: weighed.map(|cluster| Box::new(Multifactor::new(cluster, workload.opens))),
            workload,
            policy,
            stage: Stage::new(observer, &machine),
            observer,
            scheduler: Scheduler::new(machine, settings.order),
            events: Agenda::default(),
            gates: Gates::new(workload),
            estimator: Estimator::new(settings, workload.jobs.len(), workload.users.len(), options.seed),
            ledger: Ledger::new(workload.jobs.len(), options),
            order: settings.order,
            first_submit: workload.jobs.iter().map(|job| job.submit).min().unwrap_or_default(),
            starts: 0,
            running: 0,
            touched: Vec::new(),
            head: None,
        }
    }

    pub fn run(mut self) -> Result<Schedule, RunError> {
        let workload = self.workload;
        let arrivals = arrivals(workload);
        let in_job_order = workload.already_running.is_empty() && arrivals.is_sorted();
        let submit = |job: &JobId| workload.jobs[*job].submit;
        let mut arrivals = arrivals.into_iter().peekable();
        let mut now = workload.opens;
        self.scheduler.advance(now);
        workload.already_running.iter().try_for_each(|earlier| self.resume(earlier))?;
        loop {
            let (starts_before, has_events) = (self.starts, self.events.any_due(now));
            if has_events {
                self.extend_overrunning_jobs();
            }
            while let Some(job) = arrivals.next_if(|job| submit(job) <= now) {
                self.submit(job)?;
            }
            self.handle_events();
            self.policy.schedule(&mut self.scheduler);
            self.launch_started();
            let reservation = self.scheduler.expire_reservations();
            let next = self.events.next_time(|ticket| self.scheduler.tasks.get(ticket).is_some());
            let next = next.min(arrivals.peek().map_or(SimTime::NEVER, submit));
            // A policy that only ever reserves must not keep an empty cluster going.
            let stalled = !has_events && self.starts == starts_before && self.running == 0;
            let next = if stalled && next == SimTime::NEVER { next } else { next.min(reservation) };
            if next > now {
                self.note_reasons();
                if let Some(stage) = &mut self.stage {
                    stage.show(self.observer, &mut self.scheduler, self.ledger.records(), next);
                }
            }
            if next == SimTime::NEVER {
                break;
            }
            now = next;
            self.scheduler.advance(now);
            if let Some(multifactor) = &mut self.multifactor {
                multifactor.advance(now, &mut self.scheduler.queue);
            }
        }
        self.scheduler.tasks.iter().for_each(|task| self.ledger.left(task, State::Pending, now));
        self.observer.progress(workload.jobs.len());
        Ok(self.ledger.close(in_job_order))
    }

    fn now(&self) -> SimTime {
        self.scheduler.now()
    }

    /// Takes the next event of this second, up to a kind.
    #[inline]
    fn next_event(&mut self, last: Kind) -> Option<Event> {
        let now = self.now();
        std::iter::from_fn(|| self.events.pop_due(now, last))
            .find(|event| self.scheduler.tasks.get(event.ticket).is_some())
    }

    /// Plans with the limit for each job whose estimate runs out now. The policy hears of it once all are in the plan.
    #[inline]
    fn extend_overrunning_jobs(&mut self) {
        let mut extended = false;
        while let Some(Event { ticket, .. }) = self.next_event(Kind::EstimateRunsOut) {
            self.scheduler.keep_reservations(|_| false);
            let (now, task) = (self.now(), &mut self.scheduler.tasks[ticket]);
            let (Some(start), Some(hold)) = (task.view.start, &mut task.hold) else { continue };
            self.scheduler.machine.give_back(hold);
            task.view.estimate = task.view.limit.seconds().unwrap_or(2 * (now - start) + YEAR);
            hold.span.end = start + task.view.estimate;
            self.scheduler.machine.take(hold);
            self.watch_estimate(ticket, start);
            extended = true;
        }
        if extended {
            self.policy.plan_changed(&mut self.scheduler);
            self.launch_started();
        }
    }

    #[inline]
    fn handle_events(&mut self) {
        while let Some(Event { kind, ticket, .. }) = self.next_event(Kind::GateOpens) {
            match kind {
                Kind::End => self.end(ticket),
                Kind::Cancel => self.leave(ticket, State::Cancelled),
                Kind::GateOpens => self.try_gates(ticket),
                Kind::EstimateRunsOut => unreachable!("estimates last a second or more, and run out first"),
            }
        }
    }

    #[inline]
    fn note_queued(&mut self, rank: &Rank, joins: bool) {
        self.stage.iter_mut().for_each(|stage| stage.note_queued(rank.class, joins));
    }

    /// Records the jobs that the policy has started. One is backfilled if it leaves a job waiting that was ahead of it.
    #[inline]
    fn launch_started(&mut self) {
        if self.scheduler.started.is_empty() {
            return;
        }
        let head = self.scheduler.queue.head().copied();
        let mut started = std::mem::take(&mut self.scheduler.started);
        for rank in started.drain(..) {
            let overtook = head.is_some_and(|head| self.scheduler.queue.judge.ahead(&head, &rank));
            self.note_queued(&rank, false);
            self.launch(rank.ticket, if overtook { Pass::Backfill } else { Pass::Main });
        }
        self.scheduler.started = started;
    }

    #[inline]
    fn launch(&mut self, ticket: Ticket, pass: Pass) {
        let (now, task) = (self.now(), &mut self.scheduler.tasks[ticket]);
        let start = task.view.start.unwrap_or(now);
        if let Some(place) = task.hold.as_ref().and_then(|hold| hold.place.as_ref()) {
            task.view.size = place.size;
            task.runtime = (task.runtime as f64 / place.speed).ceil() as Seconds;
        }
        self.ledger.started(task, start, pass);
        if let Some((stage, hold)) = self.stage.as_mut().zip(task.hold.as_ref()) {
            stage.note(hold, true);
        }
        self.starts += 1;
        self.running += 1;
        self.events.schedule((start + task.duration()).max(now), Kind::End, ticket);
        self.watch_estimate(ticket, start);
        self.meter(ticket, true);
        self.moved_on(ticket);
    }

    /// Starts or stops charging a task's association for it, if it has started.
    #[inline]
    fn meter(&mut self, ticket: Ticket, starts: bool) {
        if let (Some(multifactor), Some(cluster)) = (&mut self.multifactor, self.scheduler.machine.cluster())
            && let task @ Task { view: JobView { start: Some(_), .. }, .. } = &self.scheduler.tasks[ticket]
        {
            multifactor.meter(cluster, task, &self.ledger.records()[ticket.record()], starts, self.scheduler.now());
        }
    }

    #[inline]
    fn watch_estimate(&mut self, ticket: Ticket, start: SimTime) {
        let task = &self.scheduler.tasks[ticket];
        if task.duration() > task.view.estimate {
            self.events.schedule(start + task.view.estimate, Kind::EstimateRunsOut, ticket);
        }
    }

    #[inline]
    fn end(&mut self, ticket: Ticket) {
        let task = &self.scheduler.tasks[ticket];
        let submission = &self.workload.jobs[task.view.job];
        let state = match (task.runtime > task.duration(), submission.exit_status) {
            (true, _) => State::Timeout,
            (false, 0) => State::Completed,
            (false, _) => State::Failed,
        };
        self.estimator.learn(task.view.user, task.duration());
        self.leave(ticket, state);
    }

    #[inline]
    fn leave(&mut self, ticket: Ticket, state: State) {
        if let Some(rank) = self.scheduler.tasks[ticket].queued {
            self.note_queued(&rank, false);
        }
        let task = &self.scheduler.tasks[ticket];
        let held_resources = task.hold.is_some();
        if let Some((stage, hold)) = self.stage.as_mut().zip(task.view.start.and(task.hold.as_ref())) {
            stage.note(hold, false);
        }
        self.running -= usize::from(task.view.start.is_some());
        self.ledger.left(task, state, self.scheduler.now());
        self.meter(ticket, false);
        self.scheduler.dismiss(ticket);
        self.moved_on(ticket);
        if held_resources {
            self.policy.plan_changed(&mut self.scheduler);
            self.launch_started();
        }
    }

    /// Wakes the tasks that waited for this one to start or end.
    #[inline]
    fn moved_on(&mut self, ticket: Ticket) {
        let now = self.now();
        self.gates.moved_on(ticket, &self.ledger.records()[ticket.record()], now);
        while let Some(woken) = self.gates.woken.pop() {
            self.events.schedule(now, Kind::GateOpens, woken);
        }
    }

    /// The head of the queue waits for resources, and the others for priority.
    #[inline]
    fn note_reasons(&mut self) {
        let (now, head) = (self.now(), self.scheduler.head());
        if head != self.head {
            self.touched.extend(self.head.into_iter().chain(head));
            self.head = head;
        }
        while let Some(ticket) = self.touched.pop() {
            if let Some(task) = self.scheduler.tasks.get_mut(ticket)
                && task.view.start.is_none()
            {
                self.ledger.waits(task, if head == Some(ticket) { Reason::Resources } else { task.held_by }, now);
            }
        }
    }
}
