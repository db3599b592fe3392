//! Whether a new job has somebody ahead of it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Controller;
use super::job::{Job, JobKey};
use crate::admission::Choice;
use crate::reason::Reason;

/// The unsettled jobs whose eligibility a look at them could change.
#[derive(Default)]
pub(super) struct Doubts {
    /// How many of the unsettled jobs have been sifted.
    sifted: usize,
    /// By serial, which may have risen since.
    oldest_first: BinaryHeap<Reverse<(u64, JobKey)>>,
}

impl Doubts {
    /// Has all unsettled jobs sifted anew.
    pub fn forget(&mut self) {
        self.sifted = 0;
        self.oldest_first.clear();
    }
}

impl Job {
    fn is_in_doubt(&self) -> bool {
        self.is_waiting()
            && self.unsettled
            && (!self.independent || self.throttle().is_some() || !self.reservations.is_empty())
    }
}

impl Controller<'_> {
    /// Whether an eligible job that competes for the same nodes outranks this new one.
    ///
    /// Slurm looks through the jobs from the oldest until it finds one, and renews the eligibility of those that it passes.
    pub(super) fn has_someone_ahead(&mut self, key: JobKey) -> bool {
        self.wake_jobs();
        let (first_doubt, mut oldest) = (self.first_doubt(), u64::MAX);
        for other in self.waiting.iter().filter(|&&other| other != key).map(|&other| &self.jobs[other]) {
            if other.independent
                && other.serial < oldest
                && !other.is_in_doubt()
                && self.is_ahead(other, &self.jobs[key])
            {
                oldest = other.serial;
                if oldest < first_doubt {
                    return true;
                }
            }
        }
        let is_passed = |job: &Job| job.is_in_doubt() && job.serial < oldest;
        let doubts = self.doubts.oldest_first.iter().map(|&Reverse((_, other))| other);
        let mut stale: Vec<JobKey> =
            doubts.filter(|&other| other != key && self.jobs.get(other).is_some_and(is_passed)).collect();
        stale.sort_unstable_by_key(|&other| self.jobs[other].serial);
        stale.dedup();
        for other in stale {
            let before = self.jobs[other].status;
            let independent = self.is_in_line(&self.jobs[other]) && self.is_independent(other);
            self.note_reason(other, before);
            if independent && self.is_ahead(&self.jobs[other], &self.jobs[key]) {
                return true;
            }
        }
        oldest < u64::MAX
    }

    /// No job in doubt has a lower serial.
    fn first_doubt(&mut self) -> u64 {
        let Doubts { sifted, oldest_first } = &mut self.doubts;
        let in_doubt = |key: JobKey| self.jobs.get(key).filter(|job| job.is_in_doubt());
        let new = self.unsettled[std::mem::replace(sifted, self.unsettled.len())..].iter();
        oldest_first.extend(new.filter_map(|&key| Some(Reverse((in_doubt(key)?.serial, key)))));
        while oldest_first.peek().is_some_and(|&Reverse((_, key))| in_doubt(key).is_none()) {
            oldest_first.pop();
        }
        oldest_first.peek().map_or(u64::MAX, |&Reverse((serial, _))| serial)
    }

    fn is_in_line(&self, job: &Job) -> bool {
        let (code, min_age) = (job.status.code, self.site.scheduler.min_age_to_reserve);
        !(job.held || code.is_limit() || code.lapses_with_partition() || code == Reason::NodeNotAvailable)
            && (min_age == 0 || job.begin.is_some_and(|begin| self.now - begin >= min_age))
    }

    fn is_ahead(&self, other: &Job, job: &Job) -> bool {
        self.is_in_line(other) && self.outranks_on_its_nodes(other, job)
    }

    fn outranks_on_its_nodes(&self, other: &Job, job: &Job) -> bool {
        let partition = |choice: &Choice| &self.site.partitions[choice.partition];
        let (ours, theirs) = (job.request.choices.iter().map(partition), other.request.choices.iter().map(partition));
        let own_rank = (ours.clone().map(|partition| partition.tier).min(), Some(job.priority));
        let their_rank =
            (theirs.clone().map(|partition| partition.tier).max(), other.ways.iter().map(|way| way.priority).min());
        (their_rank >= own_rank || job.reservations.is_empty() && !other.reservations.is_empty())
            && self.compete_for_reserved_nodes(job, other)
            && ours.into_iter().any(|ours| theirs.clone().any(|theirs| ours.nodes.overlaps(&theirs.nodes)))
    }
}
