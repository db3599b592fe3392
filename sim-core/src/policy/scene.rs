//! What an observer sees of a textbook policy's run. Nothing here changes a result.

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
    /// The classes that waited as the last second closed.
    waiting: Vec<ClassId>,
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

    /// Shows the observer the state that lasts until `next`.
    pub fn show(
        &mut self,
        observer: &mut dyn Observer,
        scheduler: &mut Scheduler<'_>,
        records: &[Record],
        next: SimTime,
    ) {
        if let Some(meter) = observer.idle_meter() {
            self.meter_idle_time(meter, scheduler);
        }
        let Some(inquiry) = observer.inquiry() else { return };
        while let Some(time) = inquiry.take_time_before((next < SimTime::NEVER).then_some(next)) {
            inquiry.moments.extend(self.moment(scheduler, records, inquiry.subject, time));
        }
    }

    fn meter_idle_time(&mut self, meter: &mut IdleMeter, scheduler: &mut Scheduler<'_>) {
        let (now, running, waiting) = (scheduler.now(), self.busy > 0, &scheduler.queue.occupied);
        let cluster = match &mut scheduler.machine {
            Machine::Pool(pool) => {
                let narrowest = waiting.iter().map(|&class| pool.widths[class]).min();
                return meter.book_pool(now, running, self.busy, narrowest);
            }
            Machine::Cluster(cluster) => cluster,
        };
        if self.waiting != *waiting {
            self.waiting.iter().for_each(|class| meter.seat(class.index(), Default::default(), false));
            for &class in waiting {
                meter.seat(class.index(), cluster.requests.ways(class).iter().map(|way| way.shape).collect(), false);
            }
            self.waiting.clone_from(waiting);
        }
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
