//! A run's totals and breakdowns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::backlog::Backlog;
use super::tally::{Fairness, Scope, Tally};
use super::{Capacity, Figures, HoursByCause, JobResult, Metric, Power, SizeClass, Span, hours, job_results, ratio};
use crate::site::{Accounting, Command};
use crate::{PartitionId, Schedule, Seconds, SimTime, Site, Workload};

/// The group of jobs that have no partition, account or QOS where others do.
const UNNAMED: &str = "(none)";

/// What a summary covers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MetricOptions {
    /// Totals only: no breakdowns.
    pub brief: bool,
    /// Leaves out this long after the first submission.
    pub warm_up: Seconds,
    /// Leaves out everything from this long before the last submission; 0 leaves out just the draining of the queue.
    pub cool_down: Option<Seconds>,
    /// Gives `energy_kwh`.
    pub power: Option<Power>,
}

impl MetricOptions {
    /// The time in which use is measured.
    pub fn window(&self, workload: &Workload, schedule: &Schedule) -> Span {
        self.scope(workload, schedule).measured
    }

    /// What the window lies within, as far as that is known before the run.
    pub fn bounds(&self, workload: &Workload) -> Span {
        let Scope { measured, submitted } = self.scope(workload, &Schedule::default());
        Span { start: measured.start, end: submitted.end - 1 }
    }

    fn scope(&self, workload: &Workload, schedule: &Schedule) -> Scope {
        let whole = Span::of_run(workload, schedule);
        let start = whole.start + self.warm_up;
        let last_submit = || workload.jobs.iter().map(|job| job.submit).max().unwrap_or_default();
        let end = self.cool_down.map_or(SimTime::NEVER, |cool_down| last_submit() - cool_down);
        let first_counted = if self.warm_up > 0 { start } else { SimTime(i64::MIN) };
        Scope { measured: Span { start, end }.within(whole), submitted: Span { start: first_counted, end: end + 1 } }
    }
}

/// A way to divide jobs into groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Grouping {
    Partition,
    Account,
    User,
    Qos,
    Size,
}

impl Grouping {
    /// Every grouping.
    pub const ALL: [Self; 5] = [Self::Partition, Self::Account, Self::User, Self::Qos, Self::Size];

    /// Its name in lower case.
    pub fn words(self) -> &'static str {
        match self {
            Self::Partition => "partition",
            Self::Account => "account",
            Self::User => "user",
            Self::Qos => "qos",
            Self::Size => "size",
        }
    }
}

/// The numbers of one run. A breakdown is empty in a brief summary, and where no job has such a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The whole run.
    #[serde(flatten)]
    pub totals: Figures,
    /// The time that jobs spent waiting under each of squeue's reasons, warm-up and cool-down included.
    pub pending_hours_by_reason: HoursByCause,
    /// Every partition, with or without jobs.
    pub by_partition: BTreeMap<String, Figures>,
    /// By the account charged, or else the one asked for.
    pub by_account: BTreeMap<String, Figures>,
    /// By user.
    pub by_user: BTreeMap<String, Figures>,
    /// By the QOS given, or else the one asked for.
    pub by_qos: BTreeMap<String, Figures>,
    /// By size as typed.
    pub by_size: BTreeMap<SizeClass, Figures>,
}

impl Summary {
    /// Measures a schedule.
    pub fn of(site: &Site, workload: &Workload, schedule: &Schedule, options: &MetricOptions) -> Self {
        let scope = options.scope(workload, schedule);
        let survey = Survey { site, workload, schedule, scope, capacity: Capacity::of(site, None) };
        let mut summary = Self { totals: survey.totals(options.power), ..Self::default() };
        for &(reason, seconds) in schedule.pending_seconds.iter().filter(|(_, seconds)| *seconds > 0) {
            *summary.pending_hours_by_reason.entry(reason.words().into_owned()).or_default() += hours(seconds as f64);
        }
        if !options.brief {
            summary.by_partition = survey.by_partition();
            summary.by_account = survey.by_account();
            summary.by_user = survey.by_name(&workload.users, |result| Some(result.job.user.index()));
            summary.by_qos = survey.by_qos();
            summary.by_size = survey.by_size();
        }
        summary
    }

    /// The groups of one breakdown: sizes in ascending order, the others by name.
    pub fn groups(&self, grouping: Grouping) -> Vec<(&str, &Figures)> {
        let named = match grouping {
            Grouping::Partition => &self.by_partition,
            Grouping::Account => &self.by_account,
            Grouping::User => &self.by_user,
            Grouping::Qos => &self.by_qos,
            Grouping::Size => return self.by_size.iter().map(|(class, figures)| (class.words(), figures)).collect(),
        };
        named.iter().map(|(name, figures)| (name.as_str(), figures)).collect()
    }

    /// One group's figures, or with `None` the totals.
    pub fn figures(&self, group: Option<(Grouping, &str)>) -> Option<&Figures> {
        match group {
            None => Some(&self.totals),
            Some((Grouping::Partition, name)) => self.by_partition.get(name),
            Some((Grouping::Account, name)) => self.by_account.get(name),
            Some((Grouping::User, name)) => self.by_user.get(name),
            Some((Grouping::Qos, name)) => self.by_qos.get(name),
            Some((Grouping::Size, name)) => {
                self.by_size.iter().find_map(|(class, figures)| (class.words() == name).then_some(figures))
            }
        }
    }

    /// A scalar by its key, overall or in one group. `None` if either is unknown or the value is undefined.
    pub fn value(&self, metric: &str, group: Option<(Grouping, &str)>) -> Option<f64> {
        Metric::named(metric)?.of(self.figures(group)?)
    }
}

/// One schedule being measured.
struct Survey<'a> {
    site: &'a Site,
    workload: &'a Workload,
    schedule: &'a Schedule,
    scope: Scope,
    capacity: Capacity,
}

impl<'a> Survey<'a> {
    fn results(&self) -> impl Iterator<Item = JobResult<'a>> + use<'a> {
        job_results(self.workload, self.schedule)
    }

    fn totals(&self, power: Option<Power>) -> Figures {
        let (mut tally, mut backlog) = (Tally::default(), Backlog::default());
        let mut fairness = Fairness::new(self.workload.users.len());
        for result in self.results() {
            result.unrolled(
                #[inline(always)]
                |result| {
                    tally.add(result, &self.scope);
                    backlog.add(result, self.scope.measured);
                    if self.scope.counts(result) {
                        fairness.add(result);
                    }
                },
            );
        }
        let mut figures = tally.into_figures(self.capacity, &self.scope);
        let offered = self.capacity.cpus as f64 * self.scope.measured.seconds() as f64;
        figures.loss_of_capacity = ratio(backlog.idle_cpu_seconds(self.capacity.cpus, self.results()), offered);
        figures.user_fairness = fairness.index();
        figures.energy_kwh = power.map(|power| power.kilowatt_hours(self.capacity, &figures));
        figures
    }

    /// A tally for each of so many groups, and a last one for the jobs that are in none.
    fn tallies(&self, groups: usize, group_of: impl Fn(&JobResult<'a>) -> Option<usize>) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); groups + 1];
        if groups > 0 {
            self.results().for_each(|result| tallies[group_of(&result).unwrap_or(groups)].add(&result, &self.scope));
        }
        tallies
    }

    /// Groups by a position in `names`, where a name may stand more than once.
    fn by_name(
        &self,
        names: &[impl AsRef<str>],
        position: impl Fn(&JobResult<'a>) -> Option<usize>,
    ) -> BTreeMap<String, Figures> {
        let mut distinct: Vec<&str> = names.iter().map(AsRef::as_ref).filter(|name| !name.is_empty()).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let groups: Vec<_> = names.iter().map(|name| distinct.binary_search(&name.as_ref()).ok()).collect();
        let tallies = self.tallies(distinct.len(), |result| groups[position(result)?]);
        let named = distinct.into_iter().chain([UNNAMED]).zip(tallies).filter(|(_, tally)| !tally.is_empty());
        named.map(|(name, tally)| (name.to_owned(), tally.into_figures(self.capacity, &self.scope))).collect()
    }

    fn by_partition(&self) -> BTreeMap<String, Figures> {
        let partitions = &self.site.partitions;
        let tallies = self.tallies(partitions.len(), |result| result.first().partition.map(PartitionId::index));
        let figures = tallies.into_iter().enumerate().filter_map(|(index, tally)| {
            let (name, capacity) = match partitions.get(index) {
                Some(partition) => (partition.name.as_str(), Capacity::of(self.site, Some(PartitionId::at(index)))),
                None if tally.is_empty() => return None,
                None => (UNNAMED, self.capacity),
            };
            Some((name.to_owned(), tally.into_figures(capacity, &self.scope)))
        });
        figures.collect()
    }

    fn by_account(&self) -> BTreeMap<String, Figures> {
        let typed = self.workload.options.iter().map(|options| options.account.as_deref().unwrap_or_default());
        let charged = self.site.final_accounting().associations.iter().map(|association| association.account.as_str());
        self.by_given_or_typed(typed.chain(charged), |result| result.first().association.map(|id| id.index()))
    }

    fn by_qos(&self) -> BTreeMap<String, Figures> {
        let typed = self.workload.options.iter().map(|options| options.qos.first().map_or("", String::as_str));
        let given = self.site.final_accounting().qos.iter().map(|qos| qos.name.as_str());
        self.by_given_or_typed(typed.chain(given), |result| result.first().qos.map(|id| id.index()))
    }

    /// `names` has a name for each set of options, and then those that `given` points to.
    fn by_given_or_typed(
        &self,
        names: impl Iterator<Item = &'a str>,
        given: impl Fn(&JobResult<'a>) -> Option<usize>,
    ) -> BTreeMap<String, Figures> {
        let typed = self.workload.options.len();
        self.by_name(&names.collect::<Vec<_>>(), |result| {
            Some(given(result).map_or(result.job.options.index(), |position| typed + position))
        })
    }

    fn by_size(&self) -> BTreeMap<SizeClass, Figures> {
        let classes: Vec<_> = self.workload.options.iter().map(|options| SizeClass::of(&options.resources)).collect();
        let tallies = self.tallies(SizeClass::ALL.len(), |result| Some(classes[result.job.options] as usize));
        let present = SizeClass::ALL.iter().zip(tallies).filter(|(_, tally)| !tally.is_empty());
        present.map(|(&class, tally)| (class, tally.into_figures(self.capacity, &self.scope))).collect()
    }
}

impl Site {
    /// The database after the last `sacctmgr` command, in which every identifier of a schedule is valid.
    pub fn final_accounting(&self) -> &Accounting {
        let changed = self.commands.iter().rev().find_map(|(_, command)| match command {
            Command::Accounting(accounting) => Some(&**accounting),
            _ => None,
        });
        changed.unwrap_or(&self.accounting)
    }
}
