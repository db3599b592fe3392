//! Gang scheduling: of the jobs that were given the same cores, which run and which are suspended.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::Controller;
use super::job::JobKey;
use crate::PartitionId;
use crate::site::PreemptAction;

/// A job's claim to its cores, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seat {
    /// It was given this slice and yields at its end.
    Turn,
    /// It came in between two boundaries, and keeps its place in line at the next.
    Filler,
    Out,
}

/// The jobs on nodes, in the order in which they get turns.
#[derive(Default)]
pub(super) struct Rota {
    line: Vec<(JobKey, Seat)>,
}

impl Rota {
    pub fn has_anyone_out(&self) -> bool {
        self.line.iter().any(|&(_, seat)| seat == Seat::Out)
    }
}

impl Controller<'_> {
    pub(super) fn join_rota(&mut self, key: JobKey) {
        if self.site.preemption.gang {
            self.rota.line.push((key, Seat::Filler));
            self.seat_jobs(&[]);
        }
    }

    pub(super) fn leave_rota(&mut self, key: JobKey) {
        if self.site.preemption.gang {
            self.rota.line.retain(|&(other, _)| other != key);
            self.seat_jobs(&[]);
        }
    }

    fn partition_of(&self, key: JobKey) -> PartitionId {
        self.jobs[key].way().choice.partition
    }

    /// Ends a time slice: in each partition where somebody is out, those who had a turn go to the back of the line.
    pub(super) fn rotate(&mut self) {
        let out = self.rota.line.iter().filter(|&&(_, seat)| seat == Seat::Out);
        let crowded: Vec<PartitionId> = out.map(|&(key, _)| self.partition_of(key)).collect();
        let mut line = std::mem::take(&mut self.rota.line);
        line.sort_by_key(|&(key, seat)| seat == Seat::Turn && crowded.contains(&self.partition_of(key)));
        for (_, seat) in line.iter_mut().filter(|(key, _)| crowded.contains(&self.partition_of(*key))) {
            *seat = Seat::Out;
        }
        self.rota.line = line;
        self.seat_jobs(&crowded);
    }

    /// Lets each job run whose cores no stronger claim has, and suspends the others. `rotated` partitions start a slice.
    fn seat_jobs(&mut self, rotated: &[PartitionId]) {
        let mut line = std::mem::take(&mut self.rota.line);
        let tier = |key| self.site.partitions[self.partition_of(key)].tier;
        let mut by_claim: Vec<_> = line.iter_mut().collect();
        by_claim.sort_by_key(|(key, seat)| (Reverse(tier(*key)), *seat));
        let (mut seated, mut changes) = (FxHashSet::default(), Vec::new());
        for (key, seat) in by_claim {
            let pause = self.jobs[*key].running().suspension;
            let rival = self.rivals(*key).filter(|rival| seated.contains(rival)).map(tier).max();
            let runs = rival.is_none() && !pause.is_some_and(|pause| pause.by_admin);
            let fresh = if rotated.contains(&self.partition_of(*key)) { Seat::Turn } else { Seat::Filler };
            *seat = if runs { fresh.min(*seat) } else { Seat::Out };
            if runs {
                seated.insert(*key);
            }
            if runs == pause.is_some() {
                changes.push((*key, runs, rival > Some(tier(*key))));
            }
        }
        self.rota.line = line;
        let mut evicted = Vec::new();
        for (key, runs, outranked) in changes {
            match self.preempt_action(self.jobs[key].way()) {
                _ if runs => self.resume(key),
                PreemptAction::Cancel | PreemptAction::Requeue if outranked => evicted.push(key),
                _ => self.suspend(key, false),
            }
        }
        for key in evicted {
            if self.jobs[key].stay().is_some() {
                self.jobs[key].running_mut().preempted = true;
                self.evict(key);
            }
        }
    }

    /// The jobs that hold a core of this one's.
    fn rivals(&self, key: JobKey) -> impl Iterator<Item = JobKey> + '_ {
        self.jobs[key].running().placement.shares.iter().flat_map(move |share| {
            let others = self.cluster.residents[share.node].iter().filter(move |resident| resident.order.job != key);
            let overlapping = others.filter(move |resident| {
                self.jobs[resident.order.job].running().placement.shares[resident.share as usize]
                    .shares_a_core_with(share)
            });
            overlapping.map(|resident| resident.order.job)
        })
    }
}
