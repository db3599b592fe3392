//! Whether a job that ran on one node had to. Its record is the same either way, so like jobs must tell.

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::Workload;

use super::Evidence;
use crate::intern::Interner;

/// What a shape says about a request for at least one node.
#[derive(Clone, Copy)]
struct Kind {
    /// Its partition, CPUs and GPUs.
    size: u32,
    /// Those and its memory.
    request: u32,
    /// Whether it got several nodes, if it started.
    spread: Option<bool>,
}

/// For each job, whether the same user's same request, or most requests of its size, spread over several nodes.
pub fn may_spread(evidence: &Evidence, workload: &Workload) -> Vec<bool> {
    let (mut sizes, mut requests) = (Interner::default(), Interner::default());
    let mut kind = |number: u32| {
        let shape = Some(evidence.shape(number)).filter(|shape| shape.requested.nodes == 1)?;
        let size = sizes.number_owned((shape.partition, shape.requested.cpus, shape.requested.gpus()));
        let request = requests.number_owned((size, shape.requested.memory));
        Some(Kind { size, request, spread: shape.allocated.map(|held| held.nodes > 1) })
    };
    let kinds: Vec<Option<Kind>> = (0..evidence.shapes.len() as u32).map(&mut kind).collect();
    let jobs =
        || workload.jobs.iter().zip(&evidence.shape_of_job).map(|(job, &shape)| (job.user, kinds[shape as usize]));
    let (mut lead_of_size, mut of_user) = (FxHashMap::<u32, i64>::default(), FxHashSet::default());
    for (user, kind) in jobs() {
        let Some(Kind { size, request, spread: Some(spread) }) = kind else { continue };
        *lead_of_size.entry(size).or_default() += if spread { 1 } else { -1 };
        if spread {
            of_user.insert((user, request));
        }
    }
    let is_like_spread =
        |user, kind: Kind| of_user.contains(&(user, kind.request)) || lead_of_size.get(&kind.size) > Some(&0);
    jobs().map(|(user, kind)| kind.is_some_and(|kind| is_like_spread(user, kind))).collect()
}
