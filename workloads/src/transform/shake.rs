//! The same jobs at slightly other times, which shows how much of a result is chance.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sim_core::workload::Dependency;
use sim_core::{JobId, MINUTE, Seconds, SimTime, Workload};

use super::scale::move_to;

/// The most by which a submission moves, either way: a period of the main pass.
const MOST: Seconds = MINUTE;
/// Keeps these streams apart from those of other purposes under the same seed.
const FIRST_STREAM: u64 = 1 << 32;

/// The workload with each submission moved by up to a minute. Each replicate moves them differently.
///
/// A user's jobs keep their order, and no job comes before one that it depends on.
pub fn shake(workload: &Workload, seed: u64, replicate: u32) -> Workload {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(FIRST_STREAM + u64::from(replicate));
    let mut order: Vec<JobId> = (0..workload.jobs.len()).map(JobId::at).collect();
    order.sort_by_key(|&job| workload.jobs[job].submit);
    order.retain(|&job| workload.jobs[job].submit >= workload.opens);
    let mut shaken = workload.clone();
    let mut last_of_user: Vec<Option<JobId>> = vec![None; workload.users.len()];
    for id in order {
        let job = &workload.jobs[id];
        let needed =
            workload.options[job.options].dependencies.conditions.iter().filter_map(|condition| match condition {
                Dependency::On { job, .. } => Some(*job),
                Dependency::Singleton => None,
            });
        let came_before =
            |other: &JobId| workload.jobs.get(other.index()).is_some_and(|it| (it.submit, *other) < (job.submit, id));
        // Jobs of one second go in list order, so one further down must be a second ahead.
        let just_after = |other: JobId| shaken.jobs[other].submit + Seconds::from(other > id);
        let earliest = needed.filter(came_before).chain(last_of_user[job.user].replace(id)).map(just_after);
        let submit = earliest.fold(job.submit + random.random_range(-MOST..=MOST), SimTime::max);
        move_to(&mut shaken.jobs[id], submit.max(workload.opens));
    }
    shaken
}
