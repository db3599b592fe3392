//! Which limits bind a job, in the order in which Slurm tests them.

use super::ledger::{Owner, TallyId};
use crate::reason::{Counted, Holder, LimitReached, Rule};
use crate::site::{Accounting, Association, JobLimits, Qos, SharedLimits, TresList};
use crate::slurm::tres::{NODE, Tres, TresTable};
use crate::{AssocId, Limit, MINUTE, QosId, UserId};

/// One limit with what it is held against.
#[derive(Clone, Copy, Debug)]
pub(in crate::slurm) struct Check {
    pub limit: LimitReached,
    /// The resource, for limits that count one.
    pub tres: usize,
    pub value: u64,
    pub tally: TallyId,
    /// How far up the order of precedence it was set: the two QOS, then the association and its ancestors.
    pub level: usize,
}

/// Who a job is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::slurm) struct Identity {
    pub user: UserId,
    pub association: AssocId,
    pub job_qos: Option<QosId>,
    pub partition_qos: Option<QosId>,
}

impl Identity {
    /// Its QOS in order of precedence.
    pub fn qos_order(self, accounting: &Accounting) -> impl Iterator<Item = QosId> + use<> {
        let partition_qos = self.partition_qos.filter(|&qos| Some(qos) != self.job_qos);
        let job_first = self.job_qos.is_some_and(|qos| accounting.qos[qos].flags.over_part_qos);
        let order = if job_first { [self.job_qos, partition_qos] } else { [partition_qos, self.job_qos] };
        order.into_iter().flatten()
    }
}

/// Collects the limits of one identity. For each rule and resource, a QOS that sets it hides all later levels.
pub(super) struct Collector<'a> {
    pub accounting: &'a Accounting,
    pub table: &'a TresTable,
    /// What percentages under `Flags=Relative` are taken of, for the job's QOS and the partition's.
    pub whole: &'a dyn Fn(QosId) -> Tres,
    pub tally_of: &'a mut dyn FnMut(Owner) -> TallyId,
    pub checks: Vec<Check>,
}

/// Where the limits that are being collected come from.
#[derive(Clone, Copy)]
struct Source {
    holder: Holder,
    level: usize,
    tally: TallyId,
}

impl Collector<'_> {
    pub fn collect(mut self, identity: Identity) -> Vec<Check> {
        let accounting = self.accounting;
        for (level, id) in identity.qos_order(accounting).enumerate() {
            self.of_qos(identity, id, level);
        }
        let factor = identity.qos_order(accounting).find_map(|qos| accounting.qos[qos].limit_factor);
        for (depth, id) in accounting.lineage(identity.association).enumerate() {
            let tally = (self.tally_of)(Owner::Association(id));
            let source = Source { holder: Holder::Association, level: depth + 2, tally };
            let first = self.checks.len();
            self.group(source, &accounting.associations[id].group);
            if depth == 0 {
                self.of_user(source, id);
            }
            for check in &mut self.checks[first..] {
                if let Some(factor) = factor.filter(|&factor| factor > 0.0)
                    && matches!(check.limit.rule, Rule::Group | Rule::PerJob)
                    && check.counts_tres()
                {
                    check.value = (check.value as f64 * factor) as u64;
                }
            }
        }
        self.checks
    }

    fn of_qos(&mut self, identity: Identity, id: QosId, level: usize) {
        let qos: &Qos = &self.accounting.qos[id];
        let account = self.accounting.associations[identity.association].parent.unwrap_or(identity.association);
        let mut source = |owner| Source { holder: Holder::Qos, level, tally: (self.tally_of)(owner) };
        let (own, per_account) = (source(Owner::Qos(id)), source(Owner::QosAccount(id, account)));
        let per_user = source(Owner::QosUser(id, identity.user));
        let first = self.checks.len();
        self.group(own, &qos.group);
        self.jobs(per_account, Rule::PerAccount, &qos.per_account);
        self.jobs(per_user, Rule::PerUser, &qos.per_user);
        self.single_job(own, &qos.per_job);
        self.list(per_account, Rule::PerAccount, &qos.per_account.tres);
        self.list(per_user, Rule::PerUser, &qos.per_user.tres);
        self.list(per_account, Rule::PerAccountRunningMinutes, &qos.per_account.tres_running_minutes);
        self.list(per_user, Rule::PerUserRunningMinutes, &qos.per_user.tres_running_minutes);
        if qos.flags.relative {
            let whole = (self.whole)(id);
            for check in self.checks[first..].iter_mut().filter(|check| check.counts_tres() && !check.counts_minutes())
            {
                check.value = whole[check.tres] * check.value.min(100) / 100;
            }
        }
    }

    /// The `Max*` limits of a user's association, each from the nearest level that sets it.
    fn of_user(&mut self, source: Source, id: AssocId) {
        let accounting = self.accounting;
        let list = |pick: fn(&Association) -> &TresList| {
            let mut merged = TresList::new();
            for entry in accounting.lineage(id).flat_map(|level| pick(&accounting.associations[level])) {
                if !merged.iter().any(|(name, _)| *name == entry.0) {
                    merged.push(entry.clone());
                }
            }
            merged
        };
        let counts = SharedLimits {
            jobs: accounting.inherited(id, |level| level.per_user.jobs),
            accruing_jobs: accounting.inherited(id, |level| level.per_user.accruing_jobs),
            submitted_jobs: accounting.inherited(id, |level| level.per_user.submitted_jobs),
            ..SharedLimits::default()
        };
        self.jobs(source, Rule::PerUser, &counts);
        let single = JobLimits {
            wall: accounting.inherited(id, |level| level.per_job.wall),
            tres: list(|level| &level.per_job.tres),
            tres_per_node: list(|level| &level.per_job.tres_per_node),
            tres_minutes: list(|level| &level.per_job.tres_minutes),
            min_tres: TresList::new(),
        };
        self.single_job(source, &single);
    }

    fn group(&mut self, source: Source, limits: &SharedLimits) {
        self.jobs(source, Rule::Group, limits);
        self.wall(source, Rule::Group, limits.wall);
        self.list(source, Rule::GroupMinutes, &limits.tres_minutes);
        self.list(source, Rule::Group, &limits.tres);
        self.list(source, Rule::GroupRunningMinutes, &limits.tres_running_minutes);
    }

    fn single_job(&mut self, source: Source, limits: &JobLimits) {
        self.wall(source, Rule::PerJob, limits.wall);
        self.list(source, Rule::PerJobMinutes, &limits.tres_minutes);
        self.list(source, Rule::PerJob, &limits.tres);
        self.list(source, Rule::PerNode, &limits.tres_per_node);
        self.list(source, Rule::Minimum, &limits.min_tres);
    }

    fn jobs(&mut self, source: Source, rule: Rule, limits: &SharedLimits) {
        let counts = [
            (Counted::Jobs, limits.jobs),
            (Counted::SubmittedJobs, limits.submitted_jobs),
            (Counted::AccruingJobs, limits.accruing_jobs),
        ];
        for (counted, value) in counts {
            if let Some(value) = value {
                self.add(source, rule, counted, 0, value.into());
            }
        }
    }

    fn wall(&mut self, source: Source, rule: Rule, limit: Option<Limit>) {
        if let Some(seconds) = limit.and_then(|limit| limit.in_whole_minutes().seconds()) {
            self.add(source, rule, Counted::Wall, 0, (seconds / MINUTE) as u64);
        }
    }

    fn list(&mut self, source: Source, rule: Rule, list: &TresList) {
        for (tres, value) in self.table.known(list) {
            self.add(source, rule, self.table.counted(tres), tres, value);
        }
    }

    fn add(&mut self, source: Source, rule: Rule, counted: Counted, tres: usize, value: u64) {
        let hides = |earlier: &Check| {
            // A QOS's job count per account also replaces the association's own job count.
            let same_rule = earlier.limit.rule == rule
                || source.holder == Holder::Association
                    && (earlier.limit.rule, rule) == (Rule::PerAccount, Rule::PerUser);
            earlier.limit.holder == Holder::Qos && same_rule && (earlier.limit.counted, earlier.tres) == (counted, tres)
        };
        if !self.checks.iter().any(hides) {
            let limit = LimitReached { holder: source.holder, rule, counted };
            self.checks.push(Check { limit, tres, value, tally: source.tally, level: source.level });
        }
    }
}

impl Check {
    pub fn counts_tres(&self) -> bool {
        !matches!(self.limit.counted, Counted::Jobs | Counted::SubmittedJobs | Counted::AccruingJobs | Counted::Wall)
    }

    pub fn counts_minutes(&self) -> bool {
        self.counts_running_minutes() || matches!(self.limit.rule, Rule::GroupMinutes | Rule::PerJobMinutes)
    }

    pub fn counts_running_minutes(&self) -> bool {
        matches!(
            self.limit.rule,
            Rule::GroupRunningMinutes | Rule::PerAccountRunningMinutes | Rule::PerUserRunningMinutes
        )
    }

    /// Whether it is on what several jobs hold at once.
    pub fn is_shared(&self) -> bool {
        matches!(self.limit.rule, Rule::Group | Rule::PerAccount | Rule::PerUser)
    }

    pub fn counts_distinct_nodes(&self) -> bool {
        self.counts_tres() && self.tres == NODE && self.is_shared()
    }

    /// Where the submit test comes to it within its level.
    pub fn turn_at_submission(&self) -> u8 {
        use {Counted as C, Rule as R};
        let qos = self.limit.holder == Holder::Qos;
        match (self.limit.rule, self.limit.counted) {
            (R::Group, C::SubmittedJobs) => 3,
            (R::PerAccount, C::SubmittedJobs) => 13,
            (R::PerUser, C::SubmittedJobs) => 14,
            (R::PerJob, C::Wall) => {
                if qos {
                    9
                } else {
                    17
                }
            }
            (R::Group, C::Wall) => 10,
            (R::PerAccount, _) => 0,
            (R::PerUser, _) => 1,
            (R::Group, _) => 2,
            (R::PerJobMinutes, _) => {
                if qos {
                    4
                } else {
                    16
                }
            }
            (R::GroupMinutes, _) => 5,
            (R::GroupRunningMinutes, _) => 6,
            (R::PerAccountRunningMinutes, _) => 7,
            (R::PerUserRunningMinutes, _) => 8,
            (R::PerJob, _) => 11,
            (R::PerNode, _) => 12,
            (R::Minimum, _) => 15,
        }
    }
}
