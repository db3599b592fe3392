//! Mending readings by replaying the history up to the first start that goes otherwise.
//!
//! One start's placement does not show what backfill had planned, but a replay does. While it matches the record, its
//! first slip points at a few jobs, and another reading of one of them often removes it.

use std::cmp::Reverse;

use sim_core::run::RunOptions;
use sim_core::schedule::Record;
use sim_core::workload::Job;
use sim_core::{JobId, MINUTE, NodeSet, OptionsId, Schedule, Seconds, SimTime, Site, Workload, slurm};

/// Each trial replays from the beginning, so the work grows with the square of the jobs.
pub const MOST_JOBS: usize = 5_000;
/// The work that all trials together may take, in jobs that do not wait.
const BUDGET: usize = 1_000_000;
/// The passes spend as much on so long a wait as on another job.
const WAIT_PER_JOB: Seconds = 150;
/// The jobs by which the replayed stretch grows.
const STEP: usize = 100;
const MOST_TRIALS_PER_SLIP: usize = 60;
/// Starts this close count as the same.
const TOLERANCE: Seconds = 2;

/// What is known of one job.
pub struct Fate {
    /// When its first run started, and where.
    pub run: Option<(SimTime, NodeSet)>,
    pub end: SimTime,
    /// The options that would leave its record, if there is a choice.
    pub readings: Vec<OptionsId>,
}

/// The first moment at which the replay and the record differ.
struct Slip {
    time: SimTime,
    /// The jobs that start then in only one of them, or on other nodes.
    jobs: Vec<JobId>,
    /// Their nodes in both.
    nodes: NodeSet,
}

impl Slip {
    fn progress(&self) -> (SimTime, Reverse<usize>) {
        (self.time, Reverse(self.jobs.len()))
    }
}

/// Another reading for one job.
type Change = (JobId, OptionsId);

struct Rehearsal<'a> {
    site: &'a Site,
    fates: &'a [Fate],
    /// The jobs replayed so far, in order of submission.
    stretch: Workload,
    /// When the stretch ends.
    until: SimTime,
    spent: usize,
}

/// Changes the jobs' options for as long as that makes the replay follow the record further, and counts them.
pub fn mend(site: &Site, workload: &mut Workload, fates: &[Fate]) -> usize {
    let stretch = Workload { jobs: Vec::new(), ..workload.clone() };
    let mut rehearsal = Rehearsal { site, fates, stretch, until: SimTime::ZERO, spent: 0 };
    for more in workload.jobs.chunks(STEP) {
        rehearsal.stretch.jobs.extend(more);
        let next = workload.jobs.get(rehearsal.stretch.jobs.len());
        rehearsal.until = next.map_or(SimTime::NEVER, |job| job.submit);
        if !rehearsal.remove_slips() {
            break;
        }
    }
    let changed = workload.jobs.iter_mut().zip(rehearsal.stretch.jobs).filter(|(job, mended)| **job != *mended);
    changed.map(|(job, mended)| *job = mended).count()
}

impl Rehearsal<'_> {
    /// Whether the stretch could be made to match.
    fn remove_slips(&mut self) -> bool {
        let mut next = self.first_slip();
        while let Some(slip) = next {
            let trials = self.trials(&slip);
            let Some(outcome) = trials.into_iter().find_map(|changes| self.attempt(&changes, &slip)) else {
                return false;
            };
            next = outcome;
        }
        true
    }

    /// Keeps the changes if they get past the slip, and then gives the next one.
    fn attempt(&mut self, changes: &[Change], slip: &Slip) -> Option<Option<Slip>> {
        if self.spent > BUDGET {
            return None;
        }
        let before = self.stretch.jobs.clone();
        changes.iter().for_each(|&change| self.apply(change, slip.time));
        let next = self.first_slip();
        if next.as_ref().is_none_or(|next| next.progress() > slip.progress()) {
            return Some(next);
        }
        self.stretch.jobs = before;
        None
    }

    /// Like jobs that were submitted with this one and have not started earlier change with it.
    fn apply(&mut self, (id, options): Change, now: SimTime) {
        let changed = self.stretch.jobs[id];
        for (job, fate) in self.stretch.jobs.iter_mut().zip(self.fates) {
            let is_alike = (job.user, job.time_limit) == (changed.user, changed.time_limit)
                && (job.submit - changed.submit).abs() < MINUTE;
            if is_alike && fate.waits_at(now) && fate.readings.contains(&options) {
                job.options = options;
            }
        }
        self.stretch.jobs[id].options = options;
    }

    /// Single changes to the jobs that slipped, that waited beside them, shared their nodes or waited elsewhere; then pairs.
    fn trials(&self, slip: &Slip) -> Vec<Vec<Change>> {
        let present = (0..self.stretch.jobs.len()).rev().map(JobId::at).filter(|&id| {
            self.stretch.jobs[id].submit <= slip.time && slip.time <= self.fates[id].end && !slip.jobs.contains(&id)
        });
        let partitions = |id: JobId| &self.stretch.options[self.stretch.jobs[id].options].partitions;
        let is_rival = |id: &JobId| self.fates[*id].waits_at(slip.time) && partitions(*id) == partitions(slip.jobs[0]);
        let (rivals, others): (Vec<JobId>, Vec<JobId>) = present.partition(is_rival);
        let is_neighbour = |id: &JobId| self.fates[*id].run.as_ref().is_some_and(|(_, on)| on.overlaps(&slip.nodes));
        let own = self.changes(slip.jobs.iter().copied());
        let (neighbours, mut others): (Vec<JobId>, Vec<JobId>) = others.into_iter().partition(is_neighbour);
        others.retain(|&id| self.fates[id].waits_at(slip.time));
        let near = self.changes([rivals, neighbours, others].into_iter().flatten());
        let singles = own.iter().chain(&near).map(|&change| vec![change]);
        let pairs = own.iter().chain(&near).flat_map(|&other| {
            own.iter().filter(move |first| first.0 != other.0).map(move |&first| vec![first, other])
        });
        singles.chain(pairs).take(MOST_TRIALS_PER_SLIP).collect()
    }

    /// The other readings of these jobs, each once for like jobs.
    fn changes(&self, jobs: impl Iterator<Item = JobId>) -> Vec<Change> {
        let mut jobs: Vec<JobId> = jobs.collect();
        jobs.dedup_by_key(|id| (self.stretch.jobs[*id].user, self.stretch.jobs[*id].options));
        let others = |id: JobId| {
            let readings = self.fates[id].readings.iter();
            readings.filter(move |&&other| other != self.stretch.jobs[id].options).map(move |&other| (id, other))
        };
        jobs.into_iter().flat_map(others).collect()
    }

    fn first_slip(&mut self) -> Option<Slip> {
        let schedule = self.replay()?;
        let firsts = schedule.records.chunk_by(|a, b| a.job == b.job).map(|of_job| &of_job[0]);
        let slips = firsts.filter_map(|record| self.slip(record, &schedule)).filter(|slip| slip.time < self.until);
        slips.reduce(|mut first, slip| {
            if slip.time == first.time {
                first.jobs.extend(&slip.jobs);
                first.nodes.unite(&slip.nodes);
            }
            if slip.time < first.time { slip } else { first }
        })
    }

    /// Whatever is left at the stretch's end is cancelled, to save following it.
    fn replay(&mut self) -> Option<Schedule> {
        let jobs = self.stretch.jobs.clone();
        let waited = |(job, fate): (&Job, &Fate)| Some((fate.run.as_ref()?.0.min(self.until) - job.submit).max(0));
        let waiting: Seconds = jobs.iter().zip(self.fates).filter_map(waited).sum();
        self.spent += jobs.len() + (waiting / WAIT_PER_JOB) as usize;
        if self.until < SimTime::NEVER {
            let end = self.until + TOLERANCE + 1;
            self.stretch.jobs.iter_mut().for_each(|job| job.cancel = Some(job.cancel.map_or(end, |at| at.min(end))));
        }
        let options = RunOptions { keep_placements: true, ..RunOptions::default() };
        let schedule = slurm::run(self.site, &self.stretch, options, &mut ());
        self.stretch.jobs = jobs;
        schedule.ok()
    }

    fn slip(&self, record: &Record, schedule: &Schedule) -> Option<Slip> {
        let replayed = record
            .run()
            .and_then(|run| Some((run.start, schedule.placements.get(run.placement?).nodes(self.site.nodes.len()))));
        let recorded = self.fates[record.job].run.as_ref();
        if replayed.as_ref().zip(recorded).is_some_and(|(a, b)| (a.0 - b.0).abs() <= TOLERANCE && a.1 == b.1) {
            return None;
        }
        let (runs, mut nodes) = (replayed.iter().chain(recorded), self.site.no_nodes());
        runs.clone().for_each(|(_, on)| nodes.unite(on));
        Some(Slip { time: runs.map(|&(start, _)| start).min()?, jobs: vec![record.job], nodes })
    }
}

impl Fate {
    fn waits_at(&self, time: SimTime) -> bool {
        self.run.as_ref().is_none_or(|&(start, _)| start >= time)
    }
}
