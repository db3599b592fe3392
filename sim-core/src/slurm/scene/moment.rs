//! Answers an inquiry: the tests of a start once more, with their figures and without their effects.

use std::ops::ControlFlow;
use std::rc::Rc;

use super::idle::{Depth, Reach};
use crate::explain::{Closure, Hindrance, Inquiry, LimitBreach, Moment, NodeView, Occupant, Plan, Ranked, TaskId};
use crate::matcher::{Attempt, Placement, Shortfall};
use crate::metrics::Span;
use crate::slurm::Controller;
use crate::slurm::job::{Job, JobKey};
use crate::slurm::limits::{Breach, Demand, StandingId};
use crate::slurm::queue::Entry;
use crate::{JobId, Limit, NodeId, NodeSet, SimTime};

/// The entries that come before a job's own.
#[derive(Default)]
struct Line {
    jobs: u64,
    first: Vec<Ranked>,
    beyond: Option<Depth>,
}

fn id_of(job: &Job) -> TaskId {
    TaskId { job: job.id, task: job.task() }
}

impl Hindrance {
    /// How far a job has come that meets it.
    fn progress(&self) -> u8 {
        match self {
            Self::Ineligible(_) => 0,
            Self::Limit(..) | Self::Licence { .. } => 1,
            Self::Reservation(..) | Self::NoRoom(_) | Self::Processors { .. } => 2,
            Self::Planned | Self::InLine | Self::BeyondDepth(..) | Self::NotExamined => 3,
        }
    }
}

impl Controller<'_> {
    pub(super) fn answer(&mut self, inquiry: &mut Inquiry, next: Option<SimTime>) -> ControlFlow<()> {
        while let Some(time) = inquiry.take_time_before(next) {
            let TaskId { job: id, task } = inquiry.subject;
            let is_subject = |&key: &JobKey| self.jobs[key].id == id && self.jobs[key].tasks().any(|own| own == task);
            let key = self.waiting.iter().copied().find(is_subject);
            inquiry.moments.extend(key.and_then(|key| self.moment(key, time)));
        }
        let Some(time) = inquiry.next_time() else { return ControlFlow::Break(()) };
        // While anything is planned a cycle runs at every interval, so the last before that time falls in this stretch.
        let interval = self.site.backfill.as_ref().map_or(0, |backfill| backfill.interval);
        self.planner.keeps_plans = next.is_some_and(|next| next + 2 * interval >= time);
        ControlFlow::Continue(())
    }

    /// The job in the partition and QOS in which it gets furthest.
    fn moment(&mut self, key: JobKey, time: SimTime) -> Option<Moment> {
        let moments: Vec<Moment> = (0..self.jobs[key].ways.len()).map(|way| self.moment_in(key, way, time)).collect();
        moments.into_iter().rev().max_by_key(|moment| moment.hindrance.progress())
    }

    fn moment_in(&mut self, key: JobKey, way: usize, time: SimTime) -> Moment {
        let entry = self.entry(key, way, self.jobs[key].reservations.first().copied());
        let line = self.line_before(&entry);
        let (nodes, plans) = (self.node_views(&entry), self.plans_before(&entry));
        let (job, partition) = (&self.jobs[key], &self.site.partitions[entry.partition]);
        let time_limit = job.time_limit.unwrap_or(partition.max_time);
        let hindrance = if job.independent && !job.held && job.ways[way].open {
            self.hindrance(&entry, &nodes, &plans, time_limit, line.beyond)
        } else {
            Hindrance::Ineligible(job.status.code)
        };
        let demand = Some(Rc::clone(&self.matcher.shape(entry.shape).demand));
        Moment {
            time,
            hindrance,
            demand,
            time_limit,
            rank: self.ranked(&entry),
            jobs_ahead: line.jobs,
            ahead: line.first,
            plans,
            nodes,
        }
    }

    fn hindrance(
        &mut self,
        entry: &Entry,
        views: &[NodeView],
        plans: &[Plan],
        limit: Limit,
        beyond: Option<Depth>,
    ) -> Hindrance {
        let cluster_size = self.site.nodes.len();
        let nodes_with = |wanted: &dyn Fn(&Option<Closure>) -> bool| {
            NodeSet::of(cluster_size, views.iter().filter(|view| wanted(&view.closure)).map(|view| view.node))
        };
        let mut open = nodes_with(&Option::is_none);
        let placed = self.place_on(entry, &open);
        if let Some(hindrance) = self.limit_met(entry, placed.as_ref().ok()).or_else(|| self.licence_lacking(entry)) {
            return hindrance;
        } else if let Err(shortfall) = placed {
            let unreserved = nodes_with(&|closure| matches!(closure, None | Some(Closure::Reserved(_))));
            let would_fit = unreserved != open && (open.is_empty() || self.place_on(entry, &unreserved).is_ok());
            let booking =
                views.iter().find_map(|view| self.reservation_against(entry, view.node)).filter(|_| would_fit);
            return booking
                .map_or(Hindrance::NoRoom(shortfall), |(name, span)| Hindrance::Reservation(name.to_owned(), span));
        } else if let Some((option, value)) = beyond {
            return Hindrance::BeyondDepth(option, value);
        }
        let Some(resolution) = self.site.backfill.as_ref().map(|backfill| backfill.resolution) else {
            return if self.timers.last_pass >= Some(self.jobs[entry.job].submit + 1) {
                Hindrance::InLine
            } else {
                Hindrance::NotExamined
            };
        };
        let others = plans.iter().filter(|plan| plan.job != self.jobs[entry.job].id);
        others
            .filter(|plan| plan.collides(self.now, limit.or_a_year() + resolution))
            .for_each(|plan| open.subtract(&plan.nodes));
        if self.place_on(entry, &open).is_ok() { Hindrance::NotExamined } else { Hindrance::Planned }
    }

    fn place_on(&mut self, entry: &Entry, nodes: &NodeSet) -> Result<Placement, Shortfall> {
        self.matcher.place(&Attempt::new(entry.shape, nodes), &self.cluster.usage)
    }

    /// A limit with its figures, as others see it.
    pub(in crate::slurm) fn explain_breach(&self, Breach { check, in_use, asked }: Breach) -> Box<LimitBreach> {
        let tres = check.counts_tres().then(|| self.tres.name(check.tres).to_owned());
        Box::new(LimitBreach {
            limit: check.limit,
            owner: self.limits.owner(&check),
            tres,
            value: check.value,
            in_use,
            asked,
        })
    }

    fn limit_met(&mut self, entry: &Entry, placement: Option<&Placement>) -> Option<Hindrance> {
        let standing = self.jobs[entry.job].ways[entry.way()].standing?;
        let suitable = self.matcher.shape(entry.shape).suitable.clone();
        let placement = placement
            .cloned()
            .or_else(|| self.matcher.place(&Attempt::new(entry.shape, &suitable), &self.cluster.empty).ok())?;
        let job = &self.jobs[entry.job];
        let nodes = placement.nodes(self.site.nodes.len());
        let tres = self.tres.of(&self.matcher.amounts(&placement), &job.licences, entry.partition);
        let time_limit =
            job.time_limit.or(self.site.partitions[entry.partition].default_time).unwrap_or(Limit::UNLIMITED);
        let late = || self.limits.late_breach(standing, &Demand { tres: &tres, time_limit, nodes: Some(&nodes) });
        let breach = self.limits.early_breach(standing, job.time_limit).or_else(late)?;
        let holders = self.running_jobs(|other| {
            let counts = |standing: StandingId| self.limits.standings[standing].tallies.contains(&breach.check.tally);
            breach.in_use > 0
                && other.way().standing.is_some_and(counts)
                && (!breach.check.counts_tres() || other.running().tres[breach.check.tres] > 0)
        });
        Some(Hindrance::Limit(self.explain_breach(breach), holders))
    }

    fn licence_lacking(&self, entry: &Entry) -> Option<Hindrance> {
        let job = &self.jobs[entry.job];
        let length = self.length_against_reservations(entry, job.time_limit);
        job.licences.iter().find_map(|&(licence, asked)| {
            let lacking =
                Some(self.licence_deficit(entry, licence, asked, self.now, length)).filter(|&lacking| lacking > 0)?;
            let holders = self.running_jobs(|other| other.licences.iter().any(|&(held, _)| held == licence));
            Some(Hindrance::Licence { licence: licence as usize, asked, lacking, holders })
        })
    }

    fn running_jobs(&self, wanted: impl Fn(&Job) -> bool) -> Vec<TaskId> {
        let keys = self.jobs.oldest_first(|job| job.stay().is_some() && wanted(job));
        keys.into_iter().map(|key| id_of(&self.jobs[key])).collect()
    }

    /// The first reservation of others on a node that the job would run into.
    fn reservation_against(&self, entry: &Entry, node: NodeId) -> Option<(&str, Span)> {
        let length = self.length_against_reservations(entry, self.jobs[entry.job].time_limit);
        let others = self
            .reservations
            .live()
            .filter(|&(id, booking)| Some(id) != entry.reservation && booking.nodes.contains(node));
        let spans = others.map(|(_, booking)| (booking.spec.name.as_str(), booking.span(self.now)));
        let (name, (start, end)) = spans
            .filter(|(_, (from, until))| *from < self.now + length && *until > self.now)
            .min_by_key(|(_, span)| *span)?;
        Some((name, Span { start, end }))
    }

    fn node_views(&self, entry: &Entry) -> Vec<NodeView> {
        let (job, shape, cluster) = (&self.jobs[entry.job], self.matcher.shape(entry.shape), &self.cluster);
        let access = self.access_now(entry, self.length_against_reservations(entry, job.time_limit));
        let allowed = access
            .map_or_else(|_| self.site.no_nodes(), |access| access.nodes.unwrap_or_else(|| self.site.all_nodes()));
        let owned = NodeSet::of(self.site.nodes.len(), cluster.barred_to(job.user, shape.exclusive_user));
        let view = |node: NodeId| {
            let closure = if !cluster.available.contains(node) {
                Some(Closure::Down)
            } else if !allowed.contains(node) {
                Some(Closure::Reserved(self.reservation_against(entry, node)?.0.into()))
            } else if cluster.completing.contains(node) {
                Some(Closure::Completing)
            } else {
                owned.contains(node).then_some(Closure::Owned)
            };
            let occupants = cluster.residents[node].iter().map(|resident| {
                let other = &self.jobs[resident.order.job];
                let share = &other.running().placement.shares[resident.share as usize];
                Occupant::new(&self.matcher, id_of(other), other.way().choice.shape, share)
            });
            Some(NodeView {
                closure,
                occupants: occupants.collect(),
                ..NodeView::new(&self.matcher, entry.shape, node, &cluster.usage[node])
            })
        };
        shape.usable().iter().filter_map(view).collect()
    }

    fn ranked(&self, entry: &Entry) -> Ranked {
        let job = &self.jobs[entry.job];
        let way = &job.ways[entry.way()];
        let priority = self.site.priority.multifactor.then(|| (way.priority, self.factors(job, way)));
        Ranked { id: id_of(job), partition: Some(entry.partition), priority }
    }

    fn line_before(&mut self, own: &Entry) -> Line {
        let mut line = Line::default();
        if !self.jobs[own.job].queued {
            return line;
        }
        self.walk_queue(|this, entries| {
            let mut reach = this.site.backfill.as_ref().map(Reach::new);
            let (nodes, mut counted) = (&this.site.partitions[own.partition].nodes, rustc_hash::FxHashSet::default());
            let competes: Vec<bool> =
                this.site.partitions.iter().map(|partition| partition.nodes.overlaps(nodes)).collect();
            for entry in entries {
                let job = &this.jobs[entry.job];
                let beyond = reach.as_mut().and_then(|reach| reach.take(job, entry).err());
                if entry.job == own.job {
                    line.beyond = beyond;
                    break;
                } else if competes[entry.partition] && !job.status.code.is_limit() && counted.insert(entry.job) {
                    line.jobs += u64::from(job.count());
                    line.first.extend((line.first.len() < Moment::RIVALS_SHOWN).then(|| this.ranked(entry)));
                }
            }
        });
        line
    }

    /// The last cycle's plans on the job's nodes, up to its own.
    fn plans_before(&self, entry: &Entry) -> Vec<Plan> {
        let (own, nodes): (JobId, _) = (self.jobs[entry.job].id, self.matcher.shape(entry.shape).usable());
        let waits: rustc_hash::FxHashSet<JobId> = self.waiting.iter().map(|&key| self.jobs[key].id).collect();
        let plans = &self.planner.plans;
        let through = plans.iter().position(|plan| plan.job == own).map_or(plans.len(), |position| position + 1);
        plans[..through]
            .iter()
            .filter(|plan| plan.nodes.overlaps(nodes) && waits.contains(&plan.job))
            .cloned()
            .collect()
    }
}
