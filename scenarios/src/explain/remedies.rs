//! Changes that would have shortened one job's wait. Each is tried by repeating the whole run.

use rayon::prelude::*;
use sim_core::explain::{Hindrance, Moment, TaskId};
use sim_core::matcher::{Demand, Obstacle, Origin};
use sim_core::metrics::{MetricOptions, Summary};
use sim_core::site::Node;
use sim_core::workload::Exclusive;
use sim_core::{Limit, MINUTE, OptionsId, Schedule, Seconds, SimTime, Site};
use slurm_formats::hostlist;
use slurm_formats::sbatch::Submission;

use super::fixes::Change;
use super::keys::{default_key, eased_limit, memory_key, partition_key};
use super::wait::{Wait, find_records};
use crate::{Case, Setting, Study, Variant};

/// Each costs a whole run.
const MOST_TRIED: usize = 4;
/// A wait that is no longer than this is not worth a remedy.
const SHORT_WAIT: Seconds = MINUTE;

/// A change under which the job waits less.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// What to change.
    pub change: Change,
    /// The job's wait then.
    pub wait: Seconds,
    /// The mean wait of all jobs, as it is and then.
    pub mean_waits: (f64, f64),
    /// How many more jobs would be refused or left pending.
    pub more_unserved: i64,
}

pub(super) fn find(study: &Study, wait: &Wait<'_>) -> Vec<Remedy> {
    let (case, subject) = (&wait.case, wait.subject);
    let submit = case.trace.workload.jobs[subject.job].submit;
    let waited = wait.first().run().map_or(SimTime::NEVER, |run| run.start) - submit;
    if waited <= SHORT_WAIT {
        return Vec::new();
    }
    let given = figures(case, &wait.schedule);
    let outcome = |change: Change| {
        let (changed, schedule) = repeat(study, subject, &change)?;
        let (_, records) = find_records(&schedule, subject)?;
        let wait = schedule.records[records.start].run()?.start - submit;
        let then = figures(&changed, &schedule);
        (wait < waited - waited / 10).then_some(Remedy {
            change,
            wait,
            mean_waits: (given.0, then.0),
            more_unserved: then.1 - given.1,
        })
    };
    let mut remedies: Vec<Remedy> = candidates(wait).into_par_iter().filter_map(outcome).collect();
    remedies.sort_by_key(|remedy| remedy.wait);
    remedies
}

fn figures(case: &Case<'_>, schedule: &Schedule) -> (f64, i64) {
    let totals =
        Summary::of(&case.site, &case.trace.workload, schedule, &MetricOptions { brief: true, ..case.metrics }).totals;
    (totals.mean_wait_s.unwrap_or(0.0), crate::unserved(&totals) as i64)
}

fn repeat<'a>(study: &'a Study, subject: TaskId, change: &Change) -> Option<(Case<'a>, Schedule)> {
    let case = match change {
        Change::Settings(settings, _) => study.case(&Variant::of(settings.clone())).ok()?,
        Change::Request(submission) => {
            let mut case = study.baseline().ok()?;
            let workload = &mut case.trace.to_mut().workload;
            let job = &mut workload.jobs[subject.job];
            (job.options, job.time_limit) = (OptionsId::at(workload.options.len()), submission.time_limit);
            workload.options.push(submission.options.clone());
            case
        }
    };
    let schedule = case.schedule(&case.trace.workload, case.options(), &mut ()).ok()?;
    Some((case, schedule))
}

/// What the job's hindrances suggest, the most often suggested first.
fn candidates(wait: &Wait<'_>) -> Vec<Change> {
    let mut counted: Vec<(Change, usize)> = Vec::new();
    for moment in wait.periods.iter().flat_map(|period| &period.moments) {
        let settings =
            settings_for(&wait.case.site, moment).into_iter().map(|setting| Change::Settings(vec![setting], None));
        for change in settings.chain(request_for(wait, moment).map(|submission| Change::Request(Box::new(submission))))
        {
            let is_alike = |(known, _): &&mut (Change, usize)| match (known, &change) {
                (Change::Settings(known, _), Change::Settings(new, _)) => known[0].key == new[0].key,
                (Change::Request(known), Change::Request(new)) => known.options == new.options,
                _ => false,
            };
            match counted.iter_mut().find(is_alike) {
                Some((_, count)) => *count += 1,
                None => counted.push((change, 1)),
            }
        }
    }
    counted.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counted.into_iter().take(MOST_TRIED).map(|(change, _)| change).collect()
}

fn settings_for(site: &Site, moment: &Moment) -> Vec<Setting> {
    match &moment.hindrance {
        Hindrance::Limit(breach, _) => vec![eased_limit(site, breach)],
        Hindrance::Licence { .. } if site.preemption.by.is_some() && !site.preemption.reclaim_licences => {
            vec![Setting::new("PreemptParameters", "reclaim_licenses")]
        }
        Hindrance::BeyondDepth(option, depth) => {
            vec![Setting::new(
                format!("SchedulerParameters.{option}"),
                (2 * u64::from(*depth)).max(moment.jobs_ahead + 1),
            )]
        }
        Hindrance::InLine if site.backfill.is_none() => vec![Setting::new("SchedulerType", "sched/backfill")],
        _ => moment.shortage().map_or_else(Vec::new, |obstacle| settings_against(site, moment, obstacle)),
    }
}

/// Defaults that would let the nodes that looked idle be filled evenly.
fn settings_against(site: &Site, moment: &Moment, obstacle: Obstacle) -> Vec<Setting> {
    let short = || moment.short_of(obstacle);
    let least = |share: &dyn Fn(&Node) -> Option<u64>| short().filter_map(|view| share(&site.nodes[view.node])).min();
    let demands = moment.demand.iter().chain(short().flat_map(|view| &view.occupants).map(|occupant| &occupant.demand));
    let mut seen: Vec<&Demand> = Vec::new();
    let mut settings = Vec::new();
    for demand in demands {
        if seen.iter().any(|other| (other.partition, other.origins) == (demand.partition, demand.origins)) {
            continue;
        }
        seen.push(demand);
        let (key, value) = match obstacle {
            Obstacle::Memory if demand.memory_follows_gpus() => (
                memory_key(site, demand),
                least(&|node| node.usable_memory().0.checked_div(node.gpus().into()))
                    .filter(|&even| Some(even) < demand.memory_per_gpu.map(|given| given.0)),
            ),
            Obstacle::Memory => {
                let unset = (demand.origins.memory == Origin::Unset)
                    .then(|| partition_key(site, demand.partition, "DefMemPerCPU"));
                let key = memory_key(site, demand).filter(|key| key.ends_with("CPU")).or(unset);
                (key, least(&|node| node.usable_memory().0.checked_div(node.usable_cpus().into())))
            }
            _ => {
                let key = default_key(site, demand.partition, demand.origins.cpus_per_gpu, "DefCpuPerGPU");
                (key, least(&|node| node.usable_cpus().checked_div(node.gpus()).map(u64::from)))
            }
        };
        settings.extend(key.zip(value).map(|(key, value)| Setting::new(key, value)));
    }
    if obstacle == Obstacle::Memory && site.release.behaviours().memory_per_gpu_needs_all_memory {
        settings.push(Setting::new("slurm_version", sim_core::release::Release::default()));
    }
    let fewest = least(&|node| Some(node.cpus.into())).filter(|_| obstacle == Obstacle::Cores);
    let nodes = || moment.nodes.iter().map(|view| (view.node, &site.nodes[view.node]));
    if let Some(fewest) = fewest.filter(|&fewest| nodes().any(|(_, node)| u64::from(node.cpus) > fewest)) {
        // Heavier nodes are used last, which leaves those with the fewest cores to jobs that need few.
        let small = nodes().filter(|(_, node)| u64::from(node.cpus) == fewest).map(|(id, _)| id);
        let heaviest = nodes().map(|(_, node)| node.weight).max().unwrap_or(1);
        settings.push(Setting::new(
            format!("nodes.{}.Weight", hostlist::of_nodes(site, small)),
            heaviest.saturating_add(1),
        ));
    }
    settings
}

fn request_for(wait: &Wait<'_>, moment: &Moment) -> Option<Submission> {
    let (mut submission, job) = (wait.submission(), &wait.case.trace.workload.jobs[wait.subject.job]);
    let asked = &mut submission.options.resources;
    let gap = match &moment.hindrance {
        Hindrance::Limit(..) if asked.exclusive.take() == Some(Exclusive::Node) => {
            let cpus = moment.nodes.iter().map(|view| wait.case.site.nodes[view.node].usable_cpus()).min()?;
            asked.tasks_per_node = asked.tasks.is_none().then_some(cpus / asked.cpus_per_task.unwrap_or(1).max(1));
            return Some(submission);
        }
        Hindrance::Reservation(_, span) => span.start - job.submit - MINUTE,
        // It would have had to know how long it takes; a tenth more is a limit that a careful user could give.
        Hindrance::Planned => job.runtime + job.runtime / 10 + MINUTE,
        _ => return None,
    };
    let shorter = Limit::of_minutes(gap / MINUTE);
    submission.time_limit = Some(shorter);
    (shorter.or_a_year() >= job.runtime.max(1) && shorter < moment.time_limit).then_some(submission)
}
