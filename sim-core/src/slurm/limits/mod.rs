//! QOS and association limits.

mod ledger;
mod rules;
mod verdict;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use self::ledger::Owner;
use self::ledger::{Ledger, NodeCounts, TallyId};
use self::rules::Collector;
pub(super) use self::rules::{Check, Identity};
pub(super) use self::verdict::{Breach, Demand};
use super::job::Stay;
use super::tres::{NODE, TresTable};
use crate::ids::id;
use crate::reason::{Counted, Rule};
use crate::site::Accounting;
use crate::{NodeSet, Seconds, Site};

id!(
    /// A position in [`Limits::standings`].
    pub(super) StandingId
);

/// The limits of one user under one association and pair of QOS.
pub(super) struct Standing {
    pub identity: Identity,
    /// Tested before placement.
    pub early: Vec<Check>,
    /// Tested on the placement, or on the request if nothing fitted.
    pub late: Vec<Check>,
    pub at_submission: Vec<Check>,
    pub accrual: Vec<Check>,
    /// Every tally that its jobs count in.
    pub tallies: Vec<TallyId>,
    /// The tightest limit on a job's nodes.
    pub node_cap: Option<Check>,
    pub deny_on_limit: bool,
    pub usage_factor: f64,
    /// Whether the usage factor also scales a job's limit when it is tested.
    pub factor_is_safe: bool,
    pub min_priority_to_reserve: Option<u32>,
    pub exempt_time: Option<Seconds>,
}

#[derive(Default)]
pub(super) struct Limits {
    pub standings: Vec<Standing>,
    ids: FxHashMap<Identity, StandingId>,
    ledger: Ledger,
    safe: bool,
    /// Whether some limit counts minutes, so that verdicts change with each priority period.
    pub count_time: bool,
    /// Whether some limit can end a running job.
    pub end_jobs: bool,
}

impl Limits {
    pub fn standing_of(&mut self, identity: Identity, site: &Site, table: &TresTable) -> StandingId {
        if let Some(&id) = self.ids.get(&identity) {
            return id;
        }
        let standing = self.compile(identity, site, table);
        self.standings.push(standing);
        let id = StandingId::at(self.standings.len() - 1);
        self.ids.insert(identity, id);
        id
    }

    /// Reads the limits anew after a change to the database. The tallies keep what they have.
    pub fn recompile(&mut self, site: &Site, table: &TresTable) {
        for index in 0..self.standings.len() {
            let mut standing = self.compile(self.standings[index].identity, site, table);
            standing.tallies = std::mem::take(&mut self.standings[index].tallies);
            self.standings[index] = standing;
        }
    }

    fn compile(&mut self, identity: Identity, site: &Site, table: &TresTable) -> Standing {
        let accounting = &site.accounting;
        self.safe = accounting.enforce.safe;
        let (mut tallies, mut checks) = (Vec::new(), Vec::new());
        if accounting.enforce.limits {
            let whole = |qos| {
                let named = |name: &String| accounting.qos_named(name) == Some(qos);
                table.capacity(site, site.partitions.iter().find(|partition| partition.qos.as_ref().is_some_and(named)))
            };
            let mut tally_of = |owner| {
                tallies.push(self.ledger.tally_of(owner, table.len()));
                tallies[tallies.len() - 1]
            };
            checks = Collector { accounting, table, whole: &whole, tally_of: &mut tally_of, checks }.collect(identity);
        }
        for check in &checks {
            let uses_up = check.limit.rule == Rule::GroupMinutes
                || (check.limit.rule, check.limit.counted) == (Rule::Group, Counted::Wall);
            self.count_time |= uses_up || check.counts_running_minutes();
            self.end_jobs |= !self.safe && (uses_up || check.limit.rule == Rule::PerJobMinutes);
            if check.counts_distinct_nodes() {
                self.ledger.tallies[check.tally].nodes.get_or_insert_with(|| NodeCounts::new(site.no_nodes()));
            }
        }
        Standing::new(identity, accounting, &checks, tallies)
    }

    /// Counts jobs once in every tally that any of their standings has.
    pub fn count_submitted(&mut self, standings: impl Iterator<Item = StandingId>, jobs: i32) {
        let mut tallies: SmallVec<[TallyId; 16]> = SmallVec::new();
        for &tally in standings.flat_map(|standing| &self.standings[standing].tallies) {
            if !tallies.contains(&tally) {
                tallies.push(tally);
            }
        }
        for tally in tallies {
            let submitted = &mut self.ledger.tallies[tally].submitted;
            *submitted = submitted.saturating_add_signed(jobs);
        }
    }

    pub fn count_accruing(&mut self, standing: StandingId, jobs: i32) {
        for &tally in &self.standings[standing].tallies {
            let accruing = &mut self.ledger.tallies[tally].accruing;
            *accruing = accruing.saturating_add_signed(jobs);
        }
    }

    /// Counts a job that starts, or stops counting one that ends.
    pub fn count_running(&mut self, standing: StandingId, stay: &Stay, starting: bool) {
        let sign = if starting { 1 } else { -1 };
        for &tally in &self.standings[standing].tallies {
            let tally = &mut self.ledger.tallies[tally];
            tally.running = tally.running.saturating_add_signed(sign as i32);
            for (held, &amount) in tally.held.iter_mut().zip(&stay.tres) {
                *held = held.saturating_add_signed(sign * amount as i64);
            }
            tally.commit(&stay.tres, sign * stay.committed);
            if let Some(nodes) = &mut tally.nodes {
                nodes.change(stay.placement.shares.iter().map(|share| share.node), starting);
            }
        }
    }

    /// Counts a running job's nodes for limits that were set after it started.
    pub fn recount_nodes<'a>(&mut self, empty: &NodeSet, running: impl Iterator<Item = (StandingId, &'a Stay)>) {
        for nodes in self.ledger.tallies.iter_mut().filter_map(|tally| tally.nodes.as_mut()) {
            *nodes = NodeCounts::new(empty.clone());
        }
        for (standing, stay) in running {
            for &tally in &self.standings[standing].tallies {
                if let Some(nodes) = &mut self.ledger.tallies[tally].nodes {
                    nodes.change(stay.placement.shares.iter().map(|share| share.node), true);
                }
            }
        }
    }

    /// Books run time: `released` seconds of commitment fall away, and `plain` or `decayed` seconds are used up.
    pub fn charge(&mut self, accounting: &Accounting, standing: StandingId, stay: &Stay, time: Charge) {
        for &tally in &self.standings[standing].tallies {
            let tally = &mut self.ledger.tallies[tally];
            tally.commit(&stay.tres, -time.released);
            let seconds = if decays(accounting, tally.owner) { time.decayed } else { time.plain };
            tally.used_wall += seconds;
            tally.used.iter_mut().zip(&stay.tres).for_each(|(used, &amount)| *used += seconds * amount as f64);
        }
    }

    pub fn decay(&mut self, accounting: &Accounting, factor: f64) {
        for tally in self.ledger.tallies.iter_mut().filter(|tally| factor == 0.0 || decays(accounting, tally.owner)) {
            tally.decay(factor);
        }
    }

    /// The nodes that the job's groups hold already, which cost nothing against their node limits.
    pub fn nodes_in_use(&self, standing: StandingId) -> Option<NodeSet> {
        let mut seen_group = false;
        let counting = self.standings[standing].late.iter().filter(|check| {
            check.counts_distinct_nodes()
                && (check.limit.rule != Rule::Group || !std::mem::replace(&mut seen_group, true))
        });
        let mut sets = counting.filter_map(|check| Some(&self.ledger.tallies[check.tally].nodes.as_ref()?.set));
        let mut all = sets.next()?.clone();
        sets.for_each(|set| all.unite(set));
        Some(all)
    }

    pub fn owner(&self, check: &Check) -> Owner {
        self.ledger.tallies[check.tally].owner
    }
}

/// A stretch of run time as the limits count it, with the usage factor applied.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub released: Seconds,
    pub plain: f64,
    pub decayed: f64,
}

fn decays(accounting: &Accounting, owner: Owner) -> bool {
    !matches!(owner, Owner::Qos(qos) if accounting.qos[qos].flags.no_decay)
}

impl Standing {
    fn new(identity: Identity, accounting: &Accounting, checks: &[Check], tallies: Vec<TallyId>) -> Self {
        let those = |wanted: &dyn Fn(&Check) -> bool| checks.iter().filter(|check| wanted(check)).copied().collect();
        let each_qos = || identity.qos_order(accounting).map(|qos| &accounting.qos[qos]);
        let job_qos = identity.job_qos.map(|qos| &accounting.qos[qos]);
        let mut early: Vec<Check> = those(&|check| matches!(check.limit.counted, Counted::Jobs | Counted::Wall));
        early.sort_by_key(|check| (check.level, check.limit.rule != Rule::Group));
        let mut at_submission: Vec<Check> =
            those(&|check| !matches!(check.limit.counted, Counted::Jobs | Counted::AccruingJobs));
        at_submission.sort_by_key(|check| (check.level, check.turn_at_submission()));
        let late: Vec<Check> = those(&Check::counts_tres);
        let caps_nodes = |check: &&Check| check.tres == NODE && (check.is_shared() || check.limit.rule == Rule::PerJob);
        let rank =
            |rule| [Rule::PerAccount, Rule::PerJob, Rule::PerUser, Rule::Group].iter().position(|&at| at == rule);
        let threshold = job_qos.and_then(|qos| qos.min_priority_to_reserve);
        let inherited = || accounting.inherited(identity.association, |level| level.min_priority_to_reserve);
        Self {
            identity,
            early,
            node_cap: (late.iter().filter(caps_nodes))
                .min_by_key(|check| (check.value, check.limit.holder, rank(check.limit.rule)))
                .copied(),
            late,
            at_submission,
            accrual: those(&|check| check.limit.counted == Counted::AccruingJobs),
            tallies,
            deny_on_limit: each_qos().any(|qos| qos.flags.deny_on_limit),
            usage_factor: job_qos.map_or(1.0, |qos| qos.usage_factor),
            factor_is_safe: job_qos.is_some_and(|qos| qos.flags.usage_factor_safe),
            min_priority_to_reserve: threshold.or_else(inherited).filter(|_| accounting.enforce.limits),
            exempt_time: each_qos().find_map(|qos| qos.exempt_time),
        }
    }

    /// Whether a limit looks at a job's CPUs, or at what follows from them.
    pub fn reads_cpus(&self) -> bool {
        self.late.iter().any(|check| matches!(check.limit.counted, Counted::Cpus | Counted::Memory | Counted::Billing))
    }

    pub fn counts_distinct_nodes(&self) -> bool {
        self.late.iter().any(Check::counts_distinct_nodes)
    }
}
