//! What an observer sees of a textbook policy's run. Nothing here changes a result.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Scheduler;
use super::machine::{ClassId, Hold, Machine};
use super::tasks::Task;
use crate::explain::{Closure, Hindrance, IdleMeter, MeteredCluster, Moment, NodeView, Occupant, Plan, Ranked, TaskId};
use crate::matcher::{Attempt, NodeUsage};
use crate::run::Observer;
use crate::schedule::Record;
use crate::{NodeSet, SimTime};

/// What running jobs hold now, kept only for an observer.
#[derive(Default)]
pub(super) struct Stage {
    /// On a plain pool: the processors in use.
    busy: u32,
    usage: Vec<NodeUsage>,
    changed: NodeSet,
    none: NodeSet,
    /// For each class: its jobs in the queue, and whether it had any as the last second closed.
    waiting: Vec<(u32, bool)>,
    /// The classes whose jobs joined or left the queue since.
    noted: Vec<ClassId>,
    /// On a plain pool: the widths that wait.
    widths: BTreeSet<u32>,
}

impl Stage {
    pub fn new(observer: &mut dyn Observer, machine: &Machine<'_>) -> Option<Self> {
        let watched = observer.idle_meter().is_some() || observer.inquiry().is_some();
        watched.then(|| match machine {
            Machine::Pool(_) => Self::default(),
            Machine::Cluster(cluster) => {
                let usage = cluster.nodes.matcher.idle_cluster();
                let none = NodeSet::none(usage.len());
                Self { usage, changed: none.clone(), none, ..Self::default() }
            }
        })
    }

    /// A job starts or leaves with this hold.
    #[inline]
    pub fn note(&mut self, hold: &Hold, starts: bool) {
        self.busy = if starts { self.busy + hold.cpus } else { self.busy - hold.cpus };
        for share in hold.place.iter().flat_map(|place| &place.placement.shares) {
            if starts {
                self.usage[share.node].add(share)
            } else {
                self.usage[share.node].remove(share)
            }
            self.changed.insert(share.node);
        }
    }

    /// A job of this class joins the queue or leaves it.
    #[inline]
    pub fn note_queued(&mut self, class: ClassId, joins: bool) {
        self.waiting.resize(self.waiting.len().max(class.index() + 1), (0, false));
        let (jobs, _) = &mut self.waiting[class];
        *jobs = if joins { *jobs + 1 } else { *jobs - 1 };
        self.noted.push(class);
    }

    /// Shows the observer the state that lasts until `next`.
    pub fn show(
        &mut self,
        observer: &mut dyn Observer,
        scheduler: &mut Scheduler<'_>,
        records: &[Record],
        next: SimTime,
    ) {
        if let Some(meter) = observer.idle_meter() {
            self.seat_waiting_classes(meter, &scheduler.machine);
            self.meter_idle_time(meter, scheduler);
        }
        self.noted.clear();
        let Some(inquiry) = observer.inquiry() else { return };
        while let Some(time) = inquiry.take_time_before((next < SimTime::NEVER).then_some(next)) {
            inquiry.moments.extend(self.moment(scheduler, records, inquiry.subject, time));
        }
    }

    fn seat_waiting_classes(&mut self, meter: &mut IdleMeter, machine: &Machine<'_>) {
        for &class in &self.noted {
            let (jobs, waited) = &mut self.waiting[class];
            let waits = *jobs > 0;
            match machine {
                _ if std::mem::replace(waited, waits) == waits => {}
                Machine::Pool(pool) if waits => drop(self.widths.insert(pool.widths[class])),
                Machine::Pool(pool) => drop(self.widths.remove(&pool.widths[class])),
                Machine::Cluster(cluster) => {
                    let shapes = cluster.requests.ways(class).iter().filter(|_| waits).map(|way| way.shape);
                    meter.seat(class.index(), shapes.collect(), false);
                }
            }
        }
    }

    fn meter_idle_time(&mut self, meter: &mut IdleMeter, scheduler: &mut Scheduler<'_>) {
        let (now, running) = (scheduler.now(), self.busy > 0);
        let Machine::Cluster(cluster) = &mut scheduler.machine else {
            return meter.book_pool(now, running, self.busy, self.widths.first().copied());
        };
        let (matcher, available) = (&mut cluster.nodes.matcher, &cluster.requests.in_service);
        meter.update(
            &mut MeteredCluster { matcher, usage: &self.usage, available, reserved: &self.none },
            &mut self.changed,
        );
        meter.pass_over(|_| true);
        meter.book(matcher, now, running);
    }

    fn moment(
        &self,
        scheduler: &mut Scheduler<'_>,
        records: &[Record],
        subject: TaskId,
        time: SimTime,
    ) -> Option<Moment> {
        let id_of = |task: &Task| TaskId { job: task.view.job, task: records[task.ticket.record()].task };
        let ranked = |task: &Task| Ranked {
            id: id_of(task),
            partition: records[task.ticket.record()].partition,
            priority: None,
        };
        let queue = scheduler.queue();
        let Scheduler { tasks, machine, .. } = scheduler;
        let own = tasks.iter().find(|task| task.view.start.is_none() && id_of(task) == subject)?;
        let ahead = &queue[..queue.iter().position(|&ticket| ticket == own.ticket).unwrap_or(0)];
        let plans = queue.iter().filter_map(|&ticket| {
            let Hold { span, place, .. } = tasks[ticket].hold.as_ref()?;
            let nodes = place.iter().flat_map(|place| &place.placement.shares).map(|share| share.node);
            Some(Plan {
                job: tasks[ticket].view.job,
                start: span.start,
                end: span.end,
                nodes: NodeSet::of(self.usage.len(), nodes),
            })
        });
        let plans: Vec<Plan> = plans.collect();
        let mut moment = Moment {
            time,
            hindrance: if plans.iter().any(|plan| plan.job != subject.job) {
                Hindrance::Planned
            } else {
                Hindrance::InLine
            },
            demand: None,
            time_limit: own.view.limit,
            rank: ranked(own),
            jobs_ahead: ahead.len() as u64,
            ahead: ahead.iter().take(Moment::RIVALS_SHOWN).map(|&ticket| ranked(&tasks[ticket])).collect(),
            plans,
            nodes: Vec::new(),
        };
        match (own.class.ok().filter(|_| own.queued.is_some()), machine) {
            (None, _) => moment.hindrance = Hindrance::Ineligible(own.held_by),
            (Some(class), Machine::Pool(pool)) => {
                let (needed, free) = (pool.widths[class], pool.processors - self.busy);
                if needed > free {
                    moment.hindrance = Hindrance::Processors { needed, free };
                }
            }
            (Some(class), Machine::Cluster(cluster)) => {
                let (way, matcher) = (cluster.requests.ways(class).last()?, &mut cluster.nodes.matcher);
                if let Err(shortfall) = matcher.place(&Attempt::new(way.shape, &way.nodes), &self.usage) {
                    moment.hindrance = Hindrance::NoRoom(shortfall);
                }
                moment.demand = Some(Rc::clone(&matcher.shape(way.shape).demand));
                let view = |node| NodeView {
                    closure: (!cluster.requests.in_service.contains(node)).then_some(Closure::Down),
                    ..NodeView::new(matcher, way.shape, node, &self.usage[node])
                };
                moment.nodes = matcher.shape(way.shape).usable().iter().map(view).collect();
                for task in tasks.iter().filter(|task| task.view.start.is_some()) {
                    let Some((place, class)) =
                        task.hold.as_ref().and_then(|hold| hold.place.as_ref()).zip(task.class.ok())
                    else {
                        continue;
                    };
                    let ways = cluster.requests.ways(class).iter();
                    let Some(shape) =
                        ways.map(|way| way.shape).find(|&shape| matcher.shape(shape).partition == place.partition)
                    else {
                        continue;
                    };
                    for share in &place.placement.shares {
                        if let Ok(position) = moment.nodes.binary_search_by_key(&share.node, |view| view.node) {
                            moment.nodes[position].occupants.push(Occupant::new(matcher, id_of(task), shape, share));
                        }
                    }
                }
            }
        }
        Some(moment)
    }
}
