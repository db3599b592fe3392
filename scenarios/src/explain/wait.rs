//! One job's wait within a whole run.

use sim_core::explain::{Grant, Inquiry, Moment, TaskId};
use sim_core::metrics::Span;
use sim_core::reason::Reason;
use sim_core::run::RunOptions;
use sim_core::schedule::{Outcome, Record, State};
use sim_core::{Schedule, Seconds, SimTime};
use slurm_formats::InputError;
use slurm_formats::sbatch::Submission;
use slurm_formats::values::quoted;

use super::bench::Inputs;
use super::remedies::{self, Remedy};
use super::trial::{Trial, Verdict};
use crate::{Case, Study};

/// A wait is looked at so many times, evenly spread.
const LOOKS: i64 = 32;
/// With more changes of reason than this, the timeline has one period per reason.
const MOST_PERIODS: usize = 8;

/// What happened to one job, and why.
#[derive(Debug)]
pub struct Wait<'a> {
    /// The inputs.
    pub case: Case<'a>,
    /// The whole run.
    pub schedule: Schedule,
    /// The job.
    pub subject: TaskId,
    /// The positions of its records in the schedule: one for each time that it ran, or one if it never did.
    pub records: std::ops::Range<usize>,
    /// Its timeline.
    pub periods: Vec<Period>,
    /// The moment that was asked for.
    pub at: Option<Moment>,
    /// What it got when it first started.
    pub grant: Option<Grant>,
    /// Its request on the empty cluster, if it would not start there either.
    pub trial: Option<Trial>,
    /// Changes under which the whole run was repeated, and the job waited less.
    pub remedies: Vec<Remedy>,
}

/// The time for which a job showed one reason.
#[derive(Clone, Debug)]
pub struct Period {
    /// squeue's reason.
    pub reason: Reason,
    /// The stretches in which it did; never empty.
    pub spells: Vec<Span>,
    /// What was seen during them.
    pub moments: Vec<Moment>,
}

impl Period {
    /// Its length in all.
    pub fn seconds(&self) -> Seconds {
        self.spells.iter().map(|spell| spell.seconds()).sum()
    }

    /// So many times, evenly spread over its spells.
    fn looks(&self, count: i64) -> impl Iterator<Item = SimTime> + '_ {
        (0..count).filter_map(move |look| {
            let mut offset = self.seconds() * (2 * look + 1) / (2 * count);
            self.spells.iter().find_map(|spell| {
                let time = (offset < spell.seconds().max(1)).then(|| spell.start + offset);
                offset -= spell.seconds();
                time
            })
        })
    }

    fn covers(&self, time: SimTime) -> bool {
        self.spells.iter().any(|spell| time == spell.start || (spell.start..spell.end).contains(&time))
    }
}

impl Study {
    /// Explains the wait of the job with this label, such as `17` or `4_2`. Of a whole array it takes the task that
    /// waited longest. `at` is a time to look at too: a second of the run, or a date.
    pub fn why(&self, label: &str, at: Option<&str>) -> Result<Wait<'_>, InputError> {
        let case = self.baseline()?;
        let at = at
            .map(|text| text.parse().map(SimTime).or_else(|_| case.trace.clock.time(text, SimTime::ZERO)))
            .transpose()?;
        let asked = find_job(&case, label)?;
        let options = RunOptions { keep_placements: true, keep_reasons: true, ..case.options() };
        let schedule = case.schedule(&case.trace.workload, options, &mut ())?;
        let (subject, records) = find_records(&schedule, asked).ok_or_else(|| no_such_job(label))?;
        let periods = periods(&schedule, subject, &schedule.records[records.clone()]);
        let mut wait = Wait {
            case,
            schedule,
            subject,
            records,
            periods,
            at: None,
            grant: None,
            trial: None,
            remedies: Vec::new(),
        };
        wait.look(at)?;
        if wait.case.site.pool_size().is_none() {
            wait.try_alone(self)?;
        }
        if at.is_none() && wait.trial.is_none() {
            wait.remedies = remedies::find(self, &wait);
        }
        Ok(wait)
    }
}

fn no_such_job(label: &str) -> InputError {
    InputError::new(
        format!("there is no job {}", quoted(label)),
        "name one from the `job` column of jobs.csv, such as 17 or 4_2",
    )
}

fn find_job(case: &Case<'_>, label: &str) -> Result<TaskId, InputError> {
    let whole = case.trace.job_labelled(label).map(|job| TaskId { job, task: None });
    let one_task = || {
        let (job, task) = label.rsplit_once('_')?;
        Some(TaskId { job: case.trace.job_labelled(job)?, task: Some(task.parse().ok()?) })
    };
    whole.or_else(one_task).ok_or_else(|| no_such_job(label))
}

pub(super) fn find_records(schedule: &Schedule, asked: TaskId) -> Option<(TaskId, std::ops::Range<usize>)> {
    let records = &schedule.records;
    let of_job = records[records.partition_point(|record| record.job < asked.job)..]
        .iter()
        .take_while(|record| record.job == asked.job);
    let candidates = of_job.filter(|record| asked.task.is_none() || record.task.is_none() || record.task == asked.task);
    let task = candidates.max_by_key(|record| record.run().map_or(SimTime::NEVER, |run| run.start))?.task;
    let key = (asked.job, task);
    let range = records.partition_point(|record| (record.job, record.task) < key)
        ..records.partition_point(|record| (record.job, record.task) <= key);
    Some((TaskId { job: asked.job, task }, range))
}

fn periods(schedule: &Schedule, subject: TaskId, records: &[Record]) -> Vec<Period> {
    let changes: Vec<_> = schedule
        .reason_changes
        .iter()
        .filter(|change| (change.job, change.task) == (subject.job, subject.task))
        .collect();
    let last_event = schedule.records.iter().filter_map(|record| record.end).max().unwrap_or_default();
    let leaves: Vec<SimTime> =
        records.iter().filter_map(|record| record.run().map(|run| run.start).or(record.end)).collect();
    let mut periods: Vec<Period> = Vec::new();
    for (position, change) in changes.iter().enumerate() {
        let next = changes.get(position + 1).map(|next| next.time);
        let end = leaves.iter().copied().filter(|&time| time > change.time).chain(next).min();
        let spell = Span { start: change.time, end: end.unwrap_or(last_event.max(change.time)) };
        match periods.iter_mut().find(|period| period.reason == change.reason).filter(|_| changes.len() > MOST_PERIODS)
        {
            Some(period) => period.spells.push(spell),
            None => periods.push(Period { reason: change.reason, spells: vec![spell], moments: Vec::new() }),
        }
    }
    periods
}

impl Wait<'_> {
    /// The job's first record.
    pub fn first(&self) -> &Record {
        &self.schedule.records[self.records.start]
    }

    /// The job's request as it was submitted.
    pub fn submission(&self) -> Submission {
        let workload = &self.case.trace.workload;
        let job = &workload.jobs[self.subject.job];
        let mut submission = Submission::by(workload.options[job.options].client);
        (submission.options, submission.time_limit) = (workload.options[job.options].clone(), job.time_limit);
        submission
    }

    /// Runs again, as far as the last time of interest, to see inside each period.
    fn look(&mut self, at: Option<SimTime>) -> Result<(), InputError> {
        if let Some(time) =
            at.filter(|&time| !self.periods.iter().any(|period| period.covers(time)) && !self.waits_on_at(time))
        {
            let spells = || self.periods.iter().flat_map(|period| &period.spells);
            let remedy = match spells().map(|spell| spell.start).min().zip(spells().map(|spell| spell.end).max()) {
                Some((first, last)) => format!("it waited between seconds {} and {}", first.0, last.0),
                None => "it never waited; leave out --at".to_owned(),
            };
            return Err(InputError::new(format!("the job was not waiting at second {}", time.0), remedy));
        }
        let total = self.periods.iter().map(Period::seconds).sum::<Seconds>().max(1);
        let looks = self.periods.iter().flat_map(|period| period.looks((LOOKS * period.seconds() / total).max(1)));
        let mut times: Vec<SimTime> = at.map_or_else(|| looks.collect(), |time| vec![time]);
        times.sort_unstable();
        times.dedup();
        let mut inquiry = Inquiry::new(self.subject, times);
        if !self.periods.is_empty() {
            self.case.schedule(&self.case.trace.workload, self.case.options(), &mut inquiry)?;
        }
        if at.is_some() {
            self.at = inquiry.moments.pop();
        }
        for moment in inquiry.moments {
            if let Some(period) = self.periods.iter_mut().rev().find(|period| period.covers(moment.time)) {
                period.moments.push(moment);
            }
        }
        Ok(())
    }

    fn waits_on_at(&self, time: SimTime) -> bool {
        self.first().state == State::Pending
            && self.periods.first().is_some_and(|period| period.spells[0].start <= time)
    }

    /// Describes what the job got; if it got nothing, finds out whether the request itself is at fault.
    fn try_alone(&mut self, study: &Study) -> Result<(), InputError> {
        let trace = &self.case.trace;
        let inputs = Inputs {
            scenario: &study.scenario,
            files: study.site_files(),
            clock: &trace.clock,
            user: trace.workload.users[trace.workload.jobs[self.subject.job].user].clone(),
            filtered: trace.workload.already_filtered,
            open: false,
            settings: Vec::new(),
        };
        let (mut bench, submission) = (inputs.build()?, self.submission());
        match self.first().outcome {
            Outcome::Ran(_) => self.grant = bench.describe(&submission, &self.schedule, self.records.start),
            Outcome::Refused(_) | Outcome::NeverStarted(_) => {
                self.trial =
                    Some(Trial::on(bench, submission)?).filter(|trial| !matches!(trial.verdict, Verdict::Runs { .. }));
            }
        }
        Ok(())
    }
}
