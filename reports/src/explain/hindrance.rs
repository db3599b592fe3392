//! What stood behind squeue's reason at one moment.

use sim_core::explain::{Closure, Hindrance, Moment, NodeView, Ranked, TaskId};
use sim_core::matcher::{Obstacle, Origin, Stage};
use sim_core::reason::Reason;
use sim_core::slurm::priority::Factors;
use sim_core::{JobId, Seconds, SimTime};
use workloads::{Format, Trace};

use super::limit;
use super::terms::{Terms, holdings, length, limit_words, listed, some_of};
use super::verdict::Meeting;
use crate::words::{count, counted, number};

/// Jobs that a sentence names one by one.
const MOST_NAMED: usize = 4;

/// The words for jobs and times of one trace.
#[derive(Clone, Copy)]
pub(super) struct Narrator<'a> {
    pub terms: &'a Terms<'a>,
    pub trace: &'a Trace,
}

/// What keeps a job waiting that has the cluster to itself.
pub(super) fn alone(terms: &Terms<'_>, moment: &Moment) -> Vec<String> {
    Narrator { terms, trace: &Trace::default() }.hindrance(moment)
}

/// Whether the hindrance ends by itself.
pub(super) fn passes(moment: &Moment) -> bool {
    matches!(moment.hindrance, Hindrance::Reservation(..))
}

/// One word for what is in the way; the same as for idle hours, where they have one.
pub(super) fn kind(moment: &Moment) -> &'static str {
    match (&moment.hindrance, moment.shortage()) {
        (Hindrance::Ineligible(_), _) => "ineligible",
        (Hindrance::Limit(..) | Hindrance::Licence { .. }, _) => "limit",
        (Hindrance::Reservation(..), _) => "reserved",
        (_, Some(Obstacle::Memory)) => "memory",
        (_, Some(Obstacle::Cores)) => "cores",
        (_, Some(Obstacle::Binding)) => "binding",
        (Hindrance::NoRoom(_), _) if moment.nodes.iter().all(|view| view.closure == Some(Closure::Down)) => "down",
        (Hindrance::NoRoom(_) | Hindrance::Processors { .. }, _) => "busy",
        (Hindrance::Planned | Hindrance::InLine, _) => "planned",
        (Hindrance::BeyondDepth(..) | Hindrance::NotExamined, _) => "not_examined",
    }
}

impl Narrator<'_> {
    /// A date for a dated trace, and else the second.
    pub fn time(&self, time: SimTime) -> String {
        match self.trace.format {
            Format::Sacct | Format::JobCompletionLog => self.trace.clock.text(time),
            _ => format!("second {}", time.0),
        }
    }

    pub fn label(&self, id: TaskId) -> String {
        let job = self.trace.label(id.job);
        id.task.map_or_else(|| job.to_string(), |task| format!("{job}_{task}"))
    }

    pub fn job(&self, job: JobId) -> String {
        format!("job {}", self.trace.label(job))
    }

    pub fn jobs(&self, ids: &[TaskId]) -> String {
        format!(
            "{} {}",
            if ids.len() == 1 { "job" } else { "jobs" },
            some_of(ids.iter().map(|&id| self.label(id)), MOST_NAMED)
        )
    }

    pub fn hindrance(&self, moment: &Moment) -> Vec<String> {
        let terms = self.terms;
        match &moment.hindrance {
            Hindrance::Ineligible(reason) => vec![ineligible(*reason).to_owned()],
            Hindrance::Limit(breach, holders) => {
                let mut lines = vec![limit::arithmetic(terms, breach)];
                lines.extend((!holders.is_empty()).then(|| format!("It is taken up by {}.", self.jobs(holders))));
                let asks = moment.demand.as_ref().is_some_and(|demand| !demand.gres.is_empty());
                if breach.limit.counted == sim_core::reason::Counted::Gres && !asks {
                    lines.push("The job asks for no GPU, but a whole-node job gets every device of its nodes, and they count.".to_owned());
                } else if breach.asked > breach.value {
                    lines.push("So it can never start. With Flags=DenyOnLimit on the QOS, it would be refused at submission.".to_owned());
                }
                lines
            }
            Hindrance::Licence { licence, asked, lacking, holders } => {
                let (name, total) = &terms.site.licences[*licence];
                let held = if holders.is_empty() { "a reservation".to_owned() } else { self.jobs(holders) };
                let preemption = &terms.site.preemption;
                let unreclaimed = (preemption.by.is_some() && !preemption.reclaim_licences)
                    .then(|| "Preemption frees nodes only: without PreemptParameters=reclaim_licenses, no job is preempted for a licence.".to_owned());
                let short = format!("It needs {asked} of the {total} licences of {} and lacks {lacking}: they are held by {held}.", terms.placed(name, "Licenses"));
                [short].into_iter().chain(unreclaimed).collect()
            }
            Hindrance::Reservation(name, span) if span.start > moment.time => vec![
                format!("Reservation {name} holds its nodes from {} to {}, and its time limit of {} reaches into that.", self.time(span.start), self.time(span.end), limit_words(moment.time_limit)),
                "Slurm goes by the limit, not by how long the job would really run, so it waits until the reservation is over.".to_owned(),
            ],
            Hindrance::Reservation(name, span) => vec![format!("Reservation {name} holds its nodes until {}.", self.time(span.end))],
            Hindrance::NoRoom(shortfall) => self.no_room(moment, shortfall.stage),
            Hindrance::Processors { needed, free } => vec![format!("It needs {}, and {} were free.", counted((*needed).into(), "processor"), count((*free).into()))],
            Hindrance::Planned => self.planned(moment),
            Hindrance::InLine => vec!["It fitted, but without backfill no job starts before one that is ahead of it.".to_owned()],
            Hindrance::BeyondDepth(option, depth) => {
                vec![format!("It fitted, but backfill never came to it: its look ends at {}.", terms.setting(&format!("SchedulerParameters.{option}"), depth))]
            }
            Hindrance::NotExamined => vec!["It fitted, and waited for the next pass to come to it.".to_owned()],
        }
    }

    fn no_room(&self, moment: &Moment, stage: Stage) -> Vec<String> {
        let open = || moment.nodes.iter().filter(|view| view.closure.is_none());
        let with_room: Vec<_> = open().filter(|view| view.lack.is_none()).map(|view| view.node).collect();
        let thing = if moment.demand.iter().flat_map(|demand| &demand.gres).any(|request| request.is_gpu()) {
            "GPUs"
        } else {
            "cores"
        };
        let mut lines = moment.shortage().map_or_else(Vec::new, |obstacle| self.shortage(moment, obstacle, thing));
        if let (Stage::Memory(miss), Some((demand, &node))) = (stage, moment.demand.as_ref().zip(with_room.first())) {
            lines.push(Meeting { terms: self.terms, demand, node, empty: false }.charge_at_start(miss));
        } else if !with_room.is_empty() {
            let needs = moment
                .demand
                .as_ref()
                .map(|demand| demand.size.min_nodes)
                .filter(|&needed| needed as usize > with_room.len());
            let problem = needs.map_or_else(
                || "and that did not add up to the whole job".to_owned(),
                |needed| format!("and it needs {needed} nodes"),
            );
            lines.push(format!("Only {} had room for a part of it, {problem}.", self.terms.nodes(with_room)));
        } else if lines.is_empty() && open().next().is_some() {
            let mut holders: Vec<TaskId> =
                open().flat_map(|view| &view.occupants).map(|occupant| occupant.id).collect();
            holders.sort_unstable();
            holders.dedup();
            lines.push(format!(
                "Its nodes were busy: none of {} had enough {thing} free beside {}.",
                self.terms.nodes(open().map(|view| view.node)),
                self.jobs(&holders)
            ));
        }
        let closed = |wanted: fn(&Closure) -> bool, state: &str| {
            let nodes: Vec<_> = moment
                .nodes
                .iter()
                .filter(|view| view.closure.as_ref().is_some_and(wanted))
                .map(|view| view.node)
                .collect();
            (!nodes.is_empty()).then(|| format!("{state}: {}.", self.terms.nodes(nodes)))
        };
        lines.extend(closed(|closure| *closure == Closure::Down, "Down or drained"));
        lines.extend(closed(|closure| matches!(closure, Closure::Reserved(_)), "In a reservation"));
        lines.extend(closed(|closure| *closure == Closure::Owned, "Held for one user"));
        lines.extend(closed(|closure| *closure == Closure::Completing, "Still completing a job"));
        lines
    }

    /// What the nodes that looked idle lacked, on the example of the one with the most to spare.
    fn shortage(&self, moment: &Moment, obstacle: Obstacle, thing: &str) -> Vec<String> {
        let example = moment.short_of(obstacle).min_by_key(|view| std::cmp::Reverse((view.free.gpus, view.free.cpus)));
        let Some((view, demand)) = example.zip(moment.demand.as_ref()) else { return Vec::new() };
        let lack = match obstacle {
            Obstacle::Memory => "too little memory",
            Obstacle::Cores => "too few cores",
            Obstacle::Binding => "too few cores on their sockets",
            Obstacle::Exclusive => "a job that does not share",
            Obstacle::Gres => "too few of its devices",
        };
        let (name, nodes) =
            (self.terms.nodes([view.node]), self.terms.nodes(moment.short_of(obstacle).map(|view| view.node)));
        let verdict = Meeting { terms: self.terms, demand, node: view.node, empty: false }.diagnosis(view.diagnosis);
        let idle =
            if thing == "GPUs" { super::terms::gpus(view.free.gpus) } else { counted(view.free.cores.into(), "core") };
        let mut lines =
            vec![format!("{nodes} had idle {thing} but {lack}."), format!("On {name}, with {idle} idle: {verdict}.")];
        lines.extend(self.holders(view, obstacle));
        lines
    }

    /// The jobs that hold the most of what is short, and the setting that gave it to them.
    fn holders(&self, view: &NodeView, obstacle: Obstacle) -> Option<String> {
        let mut occupants: Vec<_> = view.occupants.iter().collect();
        occupants.sort_by_key(|job| {
            std::cmp::Reverse(if obstacle == Obstacle::Memory { job.memory.0 } else { job.cpus.into() })
        });
        let source = |demand: &sim_core::matcher::Demand| match obstacle {
            Obstacle::Memory if demand.origins.memory == Origin::Unset && !demand.memory_follows_gpus() => {
                format!(", as {}", self.terms.memory(demand))
            }
            Obstacle::Memory => format!(", from {}", self.terms.held_memory(demand)),
            _ => self.terms.cpus_per_gpu(demand).map(|source| format!(", from {source}")).unwrap_or_default(),
        };
        let largest = occupants.first()?;
        let (like, others): (Vec<_>, Vec<_>) = occupants
            .iter()
            .partition(|job| (job.cpus, job.memory, job.gpus) == (largest.cpus, largest.memory, largest.gpus));
        let ids = |jobs: &[&&sim_core::explain::Occupant]| jobs.iter().map(|job| job.id).collect::<Vec<_>>();
        let rest = (!others.is_empty()).then(|| format!("; {} had the rest", self.jobs(&ids(&others))));
        let each = if like.len() > 1 { " each" } else { "" };
        let held = holdings(largest.cpus, largest.memory, largest.gpus);
        Some(format!(
            "There, {}{each} held {held}{}{}.",
            self.jobs(&ids(&like)),
            source(&largest.demand),
            rest.unwrap_or_default()
        ))
    }

    fn planned(&self, moment: &Moment) -> Vec<String> {
        let with_room = |plan: &sim_core::explain::Plan| -> Vec<_> {
            let views = moment.nodes.iter().filter(|view| view.lack.is_none() && view.closure.is_none());
            views.map(|view| view.node).filter(|&node| plan.nodes.contains(node)).collect()
        };
        let mut plans: Vec<_> = moment
            .plans
            .iter()
            .filter(|plan| plan.job != moment.rank.id.job && (moment.nodes.is_empty() || !with_room(plan).is_empty()))
            .collect();
        plans.sort_by_key(|plan| plan.start);
        let Some(first) = plans.first() else {
            return vec!["It fitted, but its nodes were kept for a job ahead of it.".to_owned()];
        };
        let place =
            if moment.nodes.is_empty() { "the free processors".to_owned() } else { self.terms.nodes(with_room(first)) };
        let gap: Seconds = (first.start - moment.time).max(0);
        vec![
            format!(
                "It fitted on {place}, but that was kept for {}, planned to start at {}.",
                self.job(first.job),
                self.time(first.start)
            ),
            format!(
                "Its time limit of {} does not end within the {} until then.",
                limit_words(moment.time_limit),
                length(gap)
            ),
        ]
    }

    /// Which jobs were ahead, and on what.
    pub fn rivals(&self, moment: &Moment) -> Option<String> {
        let nearest = moment.ahead.first().filter(|_| {
            !matches!(moment.hindrance, Hindrance::Ineligible(_) | Hindrance::Limit(..) | Hindrance::Licence { .. })
        })?;
        let (label, lead) = (self.label(nearest.id), self.lead(nearest, &moment.rank));
        Some(match moment.jobs_ahead {
            1 => format!("Job {label} was ahead of it, as it {lead}."),
            jobs => format!(
                "{} were ahead of it, led by {}. Job {label} {lead}.",
                counted(jobs, "job"),
                listed(moment.ahead.iter().map(|rival| self.label(rival.id)))
            ),
        })
    }

    fn lead(&self, rival: &Ranked, own: &Ranked) -> String {
        let tier = |job: &Ranked| job.partition.map(|id| (self.terms.site.partitions[id].tier, id));
        match (tier(rival).zip(tier(own)), rival.priority.zip(own.priority)) {
            (Some(((theirs, id), (ours, _))), _) if theirs > ours => {
                format!(
                    "is in {} with {}, above {ours}",
                    self.terms.partition(id),
                    self.terms.of_partition(id, "PriorityTier", theirs)
                )
            }
            (_, Some(((theirs, their_terms), (ours, our_terms)))) if theirs > ours => {
                let (name, key, by) = largest_lead(&their_terms, &our_terms);
                let weight = if self.terms.is_set(key) {
                    format!(" under {}", self.terms.setting(key, ""))
                } else {
                    String::new()
                };
                format!(
                    "had priority {} against {}, mostly from {name}: {} more{weight}",
                    count(theirs.into()),
                    count(ours.into()),
                    number(by.round())
                )
            }
            (_, Some(((theirs, _), (ours, _)))) if theirs < ours => {
                "may preempt it or has a reservation, which outranks priority".to_owned()
            }
            _ if self.trace.workload.jobs[rival.id.job].submit > self.trace.workload.jobs[own.id.job].submit => {
                "came first in the policy's order".to_owned()
            }
            _ => "was submitted earlier".to_owned(),
        }
    }
}

fn largest_lead(theirs: &Factors, ours: &Factors) -> (&'static str, &'static str, f64) {
    let leads = [
        ("age", "PriorityWeightAge", theirs.age - ours.age),
        ("its association", "PriorityWeightAssoc", theirs.association - ours.association),
        ("fair share", "PriorityWeightFairshare", theirs.fair_share - ours.fair_share),
        ("job size", "PriorityWeightJobSize", theirs.size - ours.size),
        ("its partition", "PriorityWeightPartition", theirs.partition - ours.partition),
        ("its QOS", "PriorityWeightQOS", theirs.qos - ours.qos),
        ("its resources", "PriorityWeightTRES", theirs.tres - ours.tres),
        ("--nice", "", ours.nice - theirs.nice),
    ];
    leads.into_iter().fold(leads[0], |largest, lead| if lead.2 > largest.2 { lead } else { largest })
}

fn ineligible(reason: Reason) -> &'static str {
    match reason {
        Reason::HeldByUser | Reason::HeldByAdmin => "It is held, and no pass looks at it until it is released.",
        Reason::BadConstraints => "Slurm found that no nodes could ever hold it, and put it on hold.",
        Reason::Dependency | Reason::DependencyNeverSatisfied => "No pass looks at it until its dependency is met.",
        Reason::BeginTime | Reason::Cleaning => {
            "Its begin time had not come: from --begin, or the pause after a requeue."
        }
        Reason::ArrayThrottle => "As many tasks of its array were running as the % of --array allows.",
        Reason::Reservation | Reason::ReservationDeleted => "The reservation that it names was not active.",
        Reason::PartitionDown | Reason::PartitionInactive => "Its partition was not up.",
        Reason::QosUsageThreshold => "Its fair share was below the UsageThreshold of its QOS.",
        Reason::None | Reason::Priority => "It waited for the next pass to look at it.",
        _ => "Its partition's limits or access lists did not allow it.",
    }
}
