//! Limits that the history shows and the inputs lack.

use std::collections::BTreeMap;

use serde::Serialize;
use sim_core::metrics::JobResult;
use sim_core::schedule::Run;
use sim_core::{HOUR, Schedule, Seconds, SimTime};

use super::Comparison;

type AmountHeld = fn(&Run) -> u32;

/// What a limit may count, by its TRES name, and how much of it a run holds.
const RESOURCES: [(&str, AmountHeld); 4] =
    [("jobs", |_| 1), ("gres/gpu", |run| run.gpus), ("cpu", |run| run.cpus), ("node", |run| run.nodes)];
/// Jobs of mixed sizes rarely fill a limit to the brim.
const NEARLY: f64 = 0.85;
/// How far the replay must go past a level for the history's staying under it to be no accident.
const CLEARLY_MORE: f64 = 1.2;

/// A level that somebody's running jobs really never passed, though more waited and the replay passes it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ceiling {
    /// `user`, `account` or `qos`.
    pub group: &'static str,
    /// Whose jobs.
    pub name: String,
    /// `jobs`, `cpu`, `gres/gpu` or `node`.
    pub resource: &'static str,
    /// The most that really ran at once.
    pub recorded: i64,
    /// The most in the replay.
    pub simulated: i64,
    /// Job-hours really spent waiting near that level.
    pub waiting_hours: f64,
}

/// A change in what a group's jobs hold, and in how many of them wait.
struct Change {
    time: SimTime,
    held: [i64; RESOURCES.len()],
    waiting: i64,
}

/// The ceilings under which most waiting happened, at most one for each group of jobs.
pub fn find(comparison: Comparison) -> Vec<Ceiling> {
    let workload = &comparison.case.trace.workload;
    let options = |job: &JobResult| &workload.options[job.job.options];
    let mut ceilings = of_groups(comparison, "user", |job| Some(&workload.users[job.job.user]));
    // One user at a ceiling also puts an account or QOS that they dominate at one, so the wider group must explain more.
    let by_users: f64 = ceilings.iter().map(|ceiling| ceiling.waiting_hours).sum();
    let wider = [
        of_groups(comparison, "account", |job| options(job).account.as_ref()),
        of_groups(comparison, "qos", |job| options(job).qos.first()),
    ];
    ceilings.extend(wider.into_iter().flatten().filter(|ceiling| ceiling.waiting_hours > CLEARLY_MORE * by_users));
    ceilings.sort_by(|a, b| b.waiting_hours.total_cmp(&a.waiting_hours));
    ceilings
}

fn of_groups<'a>(
    comparison: Comparison<'a>,
    group: &'static str,
    name_of: impl Fn(&JobResult) -> Option<&'a String>,
) -> Vec<Ceiling> {
    let [recorded, simulated] =
        [comparison.recorded, comparison.simulated].map(|run| changes(comparison, &run.schedule, &name_of));
    // A group with every job is bounded by the machine, which outages explain better.
    let groups = recorded.iter().filter(|_| group == "user" || recorded.len() > 1);
    groups.filter_map(|(&name, changes)| ceiling(group, name, changes, simulated.get(name)?)).collect()
}

fn changes<'a>(
    comparison: Comparison<'a>,
    schedule: &'a Schedule,
    name_of: impl Fn(&JobResult) -> Option<&'a String>,
) -> BTreeMap<&'a String, Vec<Change>> {
    let mut by_name = BTreeMap::<_, Vec<Change>>::new();
    for job in comparison.results(schedule) {
        let (Some(name), Some(run), Some(end)) = (name_of(&job), job.first().run(), job.first().end) else { continue };
        let held = RESOURCES.map(|(_, amount)| i64::from(amount(run)));
        let eligible = comparison.case.trace.workload.begin(job.job).unwrap_or(job.job.submit).min(run.start);
        by_name.entry(name).or_default().extend([
            Change { time: eligible, held: [0; RESOURCES.len()], waiting: 1 },
            Change { time: run.start, held, waiting: -1 },
            Change { time: end, held: held.map(|amount| -amount), waiting: 0 },
        ]);
    }
    by_name.values_mut().for_each(|changes| changes.sort_unstable_by_key(|change| change.time));
    by_name
}

/// The amount held and the job-seconds waited, in each stretch between changes.
fn stretches(changes: &[Change], resource: usize) -> impl Iterator<Item = (i64, Seconds)> {
    let (mut held, mut waiting) = (0, 0);
    changes.windows(2).filter_map(move |pair| {
        held += pair[0].held[resource];
        waiting += pair[0].waiting;
        (pair[1].time > pair[0].time).then(|| (held, waiting * (pair[1].time - pair[0].time)))
    })
}

fn ceiling(group: &'static str, name: &str, recorded: &[Change], simulated: &[Change]) -> Option<Ceiling> {
    let waited = |changes| stretches(changes, 0).map(|(_, waited)| waited).sum::<Seconds>();
    let (in_all, in_replay) = (waited(recorded), waited(simulated));
    let of_resource = |resource: usize| {
        let [peak, replayed] =
            [recorded, simulated].map(|changes| stretches(changes, resource).map(|(held, _)| held).max().unwrap_or(0));
        let waited_from = |level: f64| {
            stretches(recorded, resource)
                .filter(|&(held, _)| held as f64 >= level)
                .map(|(_, waited)| waited)
                .sum::<Seconds>()
        };
        let near_peak = waited_from(NEARLY * peak as f64);
        let is_ceiling = peak > 0
            && replayed as f64 >= CLEARLY_MORE * peak as f64
            && 2 * near_peak > in_all - in_replay
            && near_peak >= HOUR;
        let ceiling = || Ceiling {
            group,
            name: name.to_owned(),
            resource: RESOURCES[resource].0,
            recorded: peak,
            simulated: replayed,
            waiting_hours: near_peak as f64 / HOUR as f64,
        };
        is_ceiling.then(|| (waited_from(peak as f64) + near_peak, ceiling()))
    };
    // Of resources that fit equally, the first listed is the likelier limit.
    let likeliest = (0..RESOURCES.len()).rev().filter_map(of_resource).max_by_key(|&(fit, _)| fit);
    likeliest.filter(|_| in_all as f64 > CLEARLY_MORE * in_replay as f64).map(|(_, ceiling)| ceiling)
}
