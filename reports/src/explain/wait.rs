//! The report of `why`.

use std::io::{self, Write};

use scenarios::explain::{Period, Remedy, Wait};
use serde::Serialize;
use serde_json::{Map, Value};
use sim_core::explain::{Hindrance, Moment};
use sim_core::reason::Reason;
use sim_core::schedule::{Outcome, State};
use sim_core::workload::{Dependency, DependencyKind};
use sim_core::{Limit, Seconds};
use slurm_formats::display;

use super::fix::{FixReport, command};
use super::grant::{self, Allocation, Amount};
use super::hindrance::{Narrator, kind};
use super::nodes::{self, NodeRow};
use super::terms::{Cited, Terms, length};
use super::trial::Explanation;
use super::{cause, indented, section};
use crate::jobs::JobRows;
use crate::words::{counted, duration, printable};

/// Every job waits up to so long for its first pass, which needs no explanation.
const FIRST_PASS: Seconds = 3;

/// One job's wait: its first row of `jobs.csv`, and the explanation.
#[derive(Debug, Serialize)]
pub struct WaitReport {
    #[serde(flatten)]
    row: Map<String, Value>,
    request: String,
    headline: String,
    timeline: Vec<Stretch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Snapshot>,
    /// Its request on the empty cluster, if it would not start there either.
    #[serde(skip_serializing_if = "Option::is_none")]
    alone: Option<Explanation>,
    amounts: Vec<Amount>,
    notes: Vec<String>,
    fixes: Vec<FixReport>,
    settings: Vec<Cited>,
    #[serde(skip)]
    title: String,
}

/// The time for which the job showed one reason.
#[derive(Debug, Serialize)]
struct Stretch {
    from: i64,
    to: i64,
    seconds: Seconds,
    reason: String,
    /// What lay behind it, the most frequent first.
    behind: Vec<Behind>,
    #[serde(skip)]
    heading: String,
}

#[derive(Debug, Serialize)]
struct Behind {
    cause: &'static str,
    /// Of the times that were looked at.
    share: f64,
    /// The time that the sentences describe.
    time: i64,
    sentences: Vec<String>,
    #[serde(skip)]
    heading: Option<String>,
}

#[derive(Debug, Serialize)]
struct Snapshot {
    time: i64,
    reason: String,
    cause: &'static str,
    sentences: Vec<String>,
    nodes: Vec<NodeRow>,
    #[serde(skip)]
    heading: String,
}

struct Story<'a> {
    wait: &'a Wait<'a>,
    narrator: Narrator<'a>,
}

impl WaitReport {
    /// Puts a wait into words.
    pub fn new(wait: &Wait<'_>) -> Self {
        let (case, submission) = (&wait.case, wait.submission());
        let (terms, trace) = (Terms::new(&case.site, &case.origins), &*case.trace);
        let story = Story { wait, narrator: Narrator { terms: &terms, trace } };
        let allocation = wait.grant.as_ref().filter(|_| wait.at.is_none()).map(|grant| Allocation {
            terms: &terms,
            submission: &submission,
            grant,
        });
        let mut notes = story.fate();
        notes.extend(allocation.iter().flat_map(Allocation::surprises));
        let request = command(&submission, &trace.clock);
        let user = &trace.workload.users[trace.workload.jobs[wait.subject.job].user];
        Self {
            row: JobRows { site: &case.site, trace, schedule: &wait.schedule }.json(wait.records.start),
            title: format!("Job {} of {user}: {request}", story.narrator.label(wait.subject)),
            request,
            headline: story.headline(),
            timeline: wait.periods.iter().map(|period| story.stretch(period)).collect(),
            at: wait.at.as_ref().map(|moment| story.snapshot(moment)),
            alone: wait.trial.as_ref().map(Explanation::of),
            amounts: allocation
                .zip(wait.first().run())
                .map_or_else(Vec::new, |(allocation, run)| allocation.amounts(run.time_limit)),
            notes,
            fixes: wait
                .remedies
                .iter()
                .map(|remedy| FixReport::new(&remedy.change, &submission, &trace.clock, effect(remedy)))
                .collect(),
            settings: terms.take_cited(),
        }
    }

    /// Writes it for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        indented(out, 0, &[self.title.clone(), self.headline.clone()])?;
        if let Some(at) = &self.at {
            section(out, &at.heading, &at.sentences)?;
            return if at.nodes.is_empty() { Ok(()) } else { write!(out, "\n{}", nodes::table(&at.nodes)) };
        }
        for stretch in &self.timeline {
            writeln!(out, "\n{}", printable(&stretch.heading))?;
            for behind in stretch.behind.iter().filter(|_| self.alone.is_none()) {
                indented(out, 2, behind.heading.as_slice())?;
                indented(out, if behind.heading.is_some() { 4 } else { 2 }, &behind.sentences)?;
            }
        }
        if let Some(alone) = &self.alone {
            alone.write_body(out)?;
        }
        if !self.amounts.is_empty() {
            write!(out, "\n{}", grant::table(&self.amounts))?;
        }
        if !self.notes.is_empty() {
            writeln!(out)?;
            indented(out, 0, &self.notes)?;
        }
        section(
            out,
            "What would have helped, each simulated over the whole run",
            &self.fixes.iter().map(FixReport::line).collect::<Vec<_>>(),
        )
    }
}

fn effect(remedy: &Remedy) -> String {
    let (given, then) = remedy.mean_waits;
    let unserved = match remedy.more_unserved {
        0 => String::new(),
        jobs => format!(
            ", with {} left unserved",
            counted(jobs.unsigned_abs(), if jobs > 0 { "more job" } else { "fewer job" })
        ),
    };
    format!(
        "It then waits {}, and the mean wait goes from {} to {}{unserved}.",
        length(remedy.wait),
        duration(given),
        duration(then)
    )
}

impl Story<'_> {
    fn reason(&self, reason: Reason) -> String {
        display::reason(&self.wait.case.site, &self.wait.schedule.node_lists, reason).into_owned()
    }

    fn headline(&self) -> String {
        let (wait, narrator, record) = (self.wait, self.narrator, self.wait.first());
        let submit = narrator.trace.workload.jobs[record.job].submit;
        let submitted = format!("Submitted at {}", narrator.time(submit));
        match (record.outcome, record.end) {
            (Outcome::Refused(refusal), _) => {
                format!("{submitted} and refused: {}", wait.schedule.refusals[refusal as usize].message())
            }
            (Outcome::Ran(run), _) => format!(
                "{submitted}, it waited {} and started at {}.",
                length(run.start - submit),
                narrator.time(run.start)
            ),
            (Outcome::NeverStarted(_), Some(end)) => format!(
                "{submitted}, it waited {} and ended as {} without having run.",
                length(end - submit),
                record.state.words()
            ),
            (Outcome::NeverStarted(reason), None) => {
                format!("{submitted}, it was still waiting when the run ended: {}", self.reason(reason))
            }
        }
    }

    fn sentences(&self, moment: &Moment, shown: Reason) -> Vec<String> {
        let mut lines = match moment.hindrance {
            Hindrance::Ineligible(Reason::Dependency | Reason::DependencyNeverSatisfied) => self.dependencies(),
            _ => self.narrator.hindrance(moment),
        };
        lines.extend(self.narrator.rivals(moment));
        if shown == Reason::NodesTaken && moment.nodes.iter().all(|view| view.closure.is_none()) {
            lines.push("No node was down or drained, and the request is sound. Slurm shows this text when a job ahead, in another partition on the same nodes, cannot start either.".to_owned());
        }
        lines
    }

    fn stretch(&self, period: &Period) -> Stretch {
        let (first, last, seconds) = (period.spells[0], period.spells[period.spells.len() - 1], period.seconds());
        let mut kinds: Vec<(&'static str, Vec<&Moment>)> = Vec::new();
        for moment in &period.moments {
            match kinds.iter_mut().find(|(known, _)| *known == kind(moment)) {
                Some((_, moments)) => moments.push(moment),
                None => kinds.push((kind(moment), vec![moment])),
            }
        }
        kinds.sort_by_key(|(_, moments)| std::cmp::Reverse(moments.len()));
        let looks = period.moments.len();
        let telling =
            kinds.iter().enumerate().filter(|(position, (_, moments))| *position == 0 || 5 * moments.len() >= looks);
        let behind = telling.map(|(_, (cause, moments))| {
            let (moment, share) = (moments[moments.len() / 2], moments.len() as f64 / looks as f64);
            let heading = (kinds.len() > 1)
                .then(|| format!("For about {:.0}% of it, as at {}:", share * 100.0, self.narrator.time(moment.time)));
            Behind { cause, share, time: moment.time.0, sentences: self.sentences(moment, period.reason), heading }
        });
        let spells = if period.spells.len() > 1 {
            format!(" in {}", counted(period.spells.len() as u64, "spell"))
        } else {
            String::new()
        };
        let is_open = self.wait.first().state == State::Pending
            && self.wait.periods.last().is_some_and(|last| std::ptr::eq(last, period));
        let (reason, from) = (self.reason(period.reason), self.narrator.time(first.start));
        let heading = if is_open {
            format!("From {from} on: {reason}")
        } else {
            format!("From {from}, for {}{spells}: {reason}", length(seconds))
        };
        let is_routine = seconds <= FIRST_PASS
            && (period.reason == Reason::None || kinds.iter().all(|(cause, _)| *cause == "not_examined"));
        Stretch {
            from: first.start.0,
            to: last.end.0,
            seconds,
            reason,
            behind: behind.filter(|_| !is_routine).collect(),
            heading,
        }
    }

    fn snapshot(&self, moment: &Moment) -> Snapshot {
        let spells =
            self.wait.periods.iter().flat_map(|period| period.spells.iter().map(|spell| (spell.start, period.reason)));
        let shown = spells.filter(|&(start, _)| start <= moment.time).max().map_or(Reason::None, |(_, reason)| reason);
        let reason = self.reason(shown);
        let heading = format!("At {}: {reason}", self.narrator.time(moment.time));
        Snapshot {
            time: moment.time.0,
            reason,
            cause: kind(moment),
            sentences: self.sentences(moment, shown),
            nodes: nodes::rows(self.narrator, moment),
            heading,
        }
    }

    /// What became of each job that this one depends on.
    fn dependencies(&self) -> Vec<String> {
        let (narrator, records) = (self.narrator, &self.wait.schedule.records);
        let conditions = self.wait.submission().options.dependencies.conditions;
        let sentence = |condition: &Dependency| {
            let Dependency::On { kind, job, task } = *condition else {
                return "It is a singleton, and waits for earlier jobs of its user and name.".to_owned();
            };
            let demand = match kind {
                DependencyKind::After(_) => "start",
                DependencyKind::AfterAny => "end",
                DependencyKind::AfterOk | DependencyKind::AfterCorresponding => "complete",
                DependencyKind::AfterNotOk => "fail",
            };
            let of_job =
                records.iter().filter(|record| record.job == job && task.is_none_or(|task| record.task == Some(task)));
            let Some(last) = of_job.max_by_key(|record| (record.end.is_none(), record.end)) else {
                return format!("It needs a job to {demand} that does not exist.");
            };
            let fate = last.end.map_or_else(
                || "never ran".to_owned(),
                |end| format!("ended as {} at {}", last.state.words(), narrator.time(end)),
            );
            format!("It needs {} to {demand}, which {fate}.", narrator.job(job))
        };
        conditions.iter().take(4).map(sentence).collect()
    }

    /// What the timeline does not tell of how the wait ended.
    fn fate(&self) -> Vec<String> {
        let (wait, narrator, record) = (self.wait, self.narrator, self.wait.first());
        let (terms, job, submission) = (narrator.terms, &narrator.trace.workload.jobs[record.job], wait.submission());
        let mut lines = Vec::new();
        let depends = !submission.options.dependencies.conditions.is_empty();
        match record.outcome {
            Outcome::Refused(refusal) if wait.trial.is_none() => {
                lines.extend(self.dependencies());
                lines.extend(cause::of_refusal(
                    terms,
                    &submission,
                    &narrator.trace.workload.users[job.user],
                    &wait.schedule.refusals[refusal as usize],
                ));
            }
            Outcome::NeverStarted(_) if record.state == State::Cancelled && depends && job.cancel != record.end => {
                lines.extend(wait.periods.is_empty().then(|| self.dependencies()).into_iter().flatten());
                let rule = submission.options.kill_on_invalid_dependency.map_or_else(
                    || terms.setting("DependencyParameters", "kill_invalid_depend"),
                    |_| "--kill-on-invalid-dep".to_owned(),
                );
                lines.push(format!("That can never be met, so {rule} cancels the job, whether it was submitted before that end or after."));
            }
            _ => {}
        }
        if let Some(deadline) = submission.options.deadline.map(|moment| moment.resolve(job.submit)) {
            let needs = submission.options.time_min.or(job.time_limit).and_then(Limit::seconds).unwrap_or(0);
            lines.push(format!(
                "Its deadline is {}. Slurm removes it only if it still waits after {}, when its time limit no longer fits; the estimated start plays no part.",
                narrator.time(deadline),
                narrator.time(deadline - needs)
            ));
        }
        let interrupted =
            wait.schedule.records[wait.records.clone()].iter().filter(|record| record.state == State::Requeued);
        lines.extend(interrupted.filter_map(|record| {
            let how = if record.run()?.preempted { "preempted" } else { "interrupted" };
            Some(format!("It was {how} and requeued at {}.", narrator.time(record.end?)))
        }));
        lines
    }
}
