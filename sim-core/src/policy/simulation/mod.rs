//! Moves a run from second to second and calls the policy.

mod arrival;

use self::arrival::Arrivals;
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
use crate::{Schedule, Seconds, SimTime, Workload, YEAR};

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
        let mut arrivals = Arrivals::new(workload);
        let mut now = workload.opens;
        self.scheduler.advance(now);
        workload.already_running.iter().try_for_each(|earlier| self.resume(earlier))?;
        loop {
            let (starts_before, has_events) = (self.starts, self.events.any_due(now, Kind::GateOpens));
            if has_events && self.events.any_due(now, Kind::EstimateRunsOut) {
                self.extend_overrunning_jobs();
            }
            while arrivals.next_submit <= now {
                self.submit(arrivals.take())?;
            }
            self.handle_events();
            self.policy.schedule(&mut self.scheduler);
            self.launch_started();
            let reservation = self.scheduler.expire_reservations();
            let next = self.events.next_time(|ticket| self.scheduler.tasks.get(ticket).is_some());
            let next = next.min(arrivals.next_submit);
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
                multifactor.advance(now, &mut self.scheduler);
            }
        }
        self.scheduler.tasks.iter().for_each(|task| self.ledger.left(task, State::Pending, now));
        self.observer.progress(workload.jobs.len());
        Ok(self.ledger.close(arrivals.are_all_jobs_in_order()))
    }

    fn now(&self) -> SimTime {
        self.scheduler.now()
    }

    /// Takes the next event of this second, up to a kind.
    #[inline(always)]
    fn next_event(&mut self, last: Kind) -> Option<Event> {
        let now = self.now();
        std::iter::from_fn(|| self.events.pop_due(now, last))
            .find(|event| self.scheduler.tasks.get(event.ticket).is_some())
    }

    /// Plans with the limit for each job whose estimate runs out now. The policy hears of it once all are in the plan.
    #[inline(never)]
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
            self.events.watch_estimate(task, start);
            extended = true;
        }
        if extended {
            self.policy.plan_changed(&mut self.scheduler);
            self.launch_started();
        }
    }

    #[inline]
    fn handle_events(&mut self) {
        while let Some(event @ Event { ticket, .. }) = self.next_event(Kind::GateOpens) {
            let state = match event.kind() {
                Kind::End => self.end(ticket),
                Kind::Cancel => State::Cancelled,
                Kind::GateOpens => {
                    self.try_gates(ticket);
                    continue;
                }
                Kind::EstimateRunsOut => unreachable!("estimates last a second or more, and run out first"),
            };
            self.leave(ticket, state);
        }
    }

    #[inline]
    fn note_queued(&mut self, rank: &Rank, joins: bool) {
        self.stage.iter_mut().for_each(|stage| stage.note_queued(rank.class, joins));
    }

    /// Records the jobs that the policy has started. One is backfilled if it leaves a job waiting that was ahead of it.
    #[inline(always)]
    fn launch_started(&mut self) {
        if !self.scheduler.started.is_empty() {
            self.launch_each_started();
        }
    }

    #[inline(never)]
    fn launch_each_started(&mut self) {
        for position in 0..self.scheduler.started.len() {
            let Scheduler { queue, started, .. } = &mut self.scheduler;
            let (judge, rank) = (queue.judge, started[position]);
            let overtook = queue.head().is_some_and(|head| judge.ahead(head, &rank));
            self.note_queued(&rank, false);
            self.launch(rank.ticket, if overtook { Pass::Backfill } else { Pass::Main });
        }
        self.scheduler.started.clear();
    }

    #[inline(always)]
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
        self.events.watch_estimate(task, start);
        self.moved_on(ticket, true);
    }

    /// The state in which a task's run ends.
    #[inline]
    fn end(&mut self, ticket: Ticket) -> State {
        let task = &self.scheduler.tasks[ticket];
        self.estimator.learn(task.view.user, task.duration());
        match (task.runtime > task.duration(), self.workload.jobs[task.view.job].exit_status) {
            (true, _) => State::Timeout,
            (false, 0) => State::Completed,
            (false, _) => State::Failed,
        }
    }

    #[inline(always)]
    fn leave(&mut self, ticket: Ticket, state: State) {
        let task = &self.scheduler.tasks[ticket];
        if let Some((stage, rank)) = self.stage.as_mut().zip(task.queued.as_ref()) {
            stage.note_queued(rank.class, false);
        }
        let held_resources = task.hold.is_some();
        if let Some((stage, hold)) = self.stage.as_mut().zip(task.view.start.and(task.hold.as_ref())) {
            stage.note(hold, false);
        }
        self.running -= usize::from(task.view.start.is_some());
        self.ledger.left(task, state, self.scheduler.now());
        self.moved_on(ticket, false);
        self.scheduler.dismiss(ticket);
        if held_resources {
            self.policy.plan_changed(&mut self.scheduler);
            self.launch_started();
        }
    }

    /// Tells fair share and the gates that a task has started or is leaving.
    #[inline(always)]
    fn moved_on(&mut self, ticket: Ticket, starts: bool) {
        if self.multifactor.is_some() {
            self.meter(ticket, starts);
        }
        if self.gates.in_use {
            self.wake_followers(ticket);
        }
    }

    /// Starts or stops charging a task's association for it, if it has started.
    #[inline(never)]
    fn meter(&mut self, ticket: Ticket, starts: bool) {
        if let (Some(multifactor), Some(cluster)) = (&mut self.multifactor, self.scheduler.machine.cluster())
            && let task @ Task { view: JobView { start: Some(_), .. }, .. } = &self.scheduler.tasks[ticket]
        {
            multifactor.meter(cluster, task, &self.ledger.records()[ticket.record()], starts, self.scheduler.now());
        }
    }

    #[inline(never)]
    fn wake_followers(&mut self, ticket: Ticket) {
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
            self.touched.extend(self.head);
            self.touched.extend(head);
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
