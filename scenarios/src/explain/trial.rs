//! One request on the empty cluster.

use sim_core::admission::{Breach, Cause, Refusal};
use sim_core::explain::{Grant, Hindrance, LimitBreach, Misfit, Moment, Packing, Probed};
use sim_core::matcher::{Diagnosis, Miss, Origin};
use sim_core::schedule::Outcome;
use sim_core::{Mib, NodeId, PartitionId, Schedule, SimTime, Site};
use slurm_formats::sbatch::Submission;
use slurm_formats::values::Clock;
use slurm_formats::{InputError, Origins};
use workloads::Trace;

use super::bench::{Bench, Inputs, SETTLED, alone};
use super::fixes::{self, Fix, Goal};
use crate::{Scenario, Setting, Variant};

/// What a request gets on the empty cluster or why it gets nothing, and what would change that.
#[derive(Debug)]
pub struct Trial {
    /// The cluster.
    pub site: Site,
    /// Where its settings were made.
    pub origins: Origins,
    /// The request, without any dependency.
    pub submission: Submission,
    /// The request as a trace of one job.
    pub trace: Trace,
    /// Its run.
    pub schedule: Schedule,
    /// What became of it.
    pub verdict: Verdict,
    /// The smallest changes that make it run, or that mend its flaw.
    pub fixes: Vec<Fix>,
    /// What the inputs left open.
    pub assumptions: Vec<String>,
}

/// What becomes of a request.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It starts.
    Runs {
        /// What it gets.
        grant: Box<Grant>,
        /// How like jobs fill its nodes.
        packing: Packing,
        /// What is amiss all the same.
        flaw: Option<Flaw>,
    },
    /// It is refused; with the figures if that is because it does not fit.
    Refused(Refusal, Option<Misfit>),
    /// It waits for ever because it breaks this rule of its partition; without one, the partition is down.
    Barred(PartitionId, Option<Breach>),
    /// It waits for ever because no start succeeds.
    Stuck(Misfit),
    /// It fits, and something else keeps it waiting.
    Held(Box<Moment>),
}

/// Something amiss with a request that runs.
#[derive(Clone, Debug)]
pub enum Flaw {
    /// A default keeps out like jobs, of which the hardware has room for so many.
    Strands(u32),
    /// It gets these nodes beyond `--nodelist`; with why the listed ones are not enough.
    NodesAdded(Vec<NodeId>, Option<Misfit>),
}

impl Verdict {
    /// The limit that stops the request, if one does.
    pub(super) fn limit(&self) -> Option<&LimitBreach> {
        match self {
            Self::Refused(Refusal { cause: Cause::Limit(breach), .. }, _) => Some(breach),
            Self::Held(moment) => match &moment.hindrance {
                Hindrance::Limit(breach, _) => Some(breach),
                _ => None,
            },
            _ => None,
        }
    }

    /// What a fix must achieve; `None` if nothing is amiss.
    pub(super) fn goal(&self) -> Option<Goal> {
        match self {
            Self::Runs { flaw: None, .. } => None,
            Self::Runs { flaw: Some(Flaw::Strands(jobs)), .. } => Some(Goal::Packs(*jobs)),
            Self::Runs { flaw: Some(Flaw::NodesAdded(..)), .. } => Some(Goal::KeepsToItsList),
            Self::Held(_) => Some(Goal::StartsBy(SETTLED)),
            _ if self.limit().is_some() => Some(Goal::StartsBy(SimTime::NEVER)),
            _ => Some(Goal::Runs),
        }
    }
}

impl Trial {
    /// Tries a request on a scenario's cluster. Without a `user`, it is the first who has the request's account.
    /// A `release` takes the place of the scenario's.
    pub fn of(
        scenario: &Scenario,
        submission: Submission,
        user: Option<&str>,
        release: Option<&str>,
    ) -> Result<Self, InputError> {
        let (mut files, clock) = (scenario.site_files()?, Clock::default());
        let settings: Vec<Setting> =
            release.map(|release| Setting::new("slurm_version", release)).into_iter().collect();
        let user = match user {
            Some(user) => user.to_owned(),
            None if scenario.setup.is_empty() => ANYBODY.to_owned(),
            None => likely_user(&scenario.site(&files, &Variant::of(settings.clone()), &clock)?.site, &submission),
        };
        files.admit_users_of(&alone(&submission, &user));
        Self::on(
            Inputs { scenario, files: &files, clock: &clock, user, filtered: false, open: false, settings }.build()?,
            submission,
        )
    }

    pub(super) fn on(mut bench: Bench<'_>, mut submission: Submission) -> Result<Self, InputError> {
        if !std::mem::take(&mut submission.options.dependencies).conditions.is_empty() {
            bench.assumptions.push("The request's dependencies are taken to be met.".to_owned());
        }
        let mut trace = Trace::default();
        (trace.workload, trace.clock) = (bench.inputs.alone(&submission), bench.inputs.clock.clone());
        let (schedule, mut moments) = bench.simulate(&trace.workload)?;
        let probed = bench.verdict(&submission)?;
        let verdict = match (schedule.records[0].outcome, probed) {
            (Outcome::Refused(refusal), probed) => {
                let refusal = schedule.refusals[refusal as usize].clone();
                match probed {
                    Verdict::Refused(same, misfit) if same.error == refusal.error => Verdict::Refused(refusal, misfit),
                    _ => Verdict::Refused(refusal, None),
                }
            }
            (Outcome::Ran(_), probed) => {
                moments.retain(|moment| matches!(moment.hindrance, Hindrance::Reservation(..)));
                match (moments.pop(), bench.describe(&submission, &schedule, 0)) {
                    (Some(moment), _) => Verdict::Held(Box::new(moment)),
                    (None, Some(grant)) => bench.judge(&submission, grant)?,
                    (None, None) => probed,
                }
            }
            (Outcome::NeverStarted(_), Verdict::Refused(_, Some(misfit))) => Verdict::Stuck(misfit),
            (Outcome::NeverStarted(_), probed @ (Verdict::Barred(..) | Verdict::Stuck(_))) => probed,
            (Outcome::NeverStarted(_), probed) => {
                // A reservation is best described before it begins.
                if moments.first().is_some_and(|moment| matches!(moment.hindrance, Hindrance::Reservation(..))) {
                    moments.truncate(1);
                }
                moments.pop().map_or(probed, |moment| Verdict::Held(Box::new(moment)))
            }
        };
        let fixes = fixes::find(&mut bench, &submission, &verdict);
        let Bench { origins, assumptions, prober, .. } = bench;
        Ok(Self { site: prober.into_site(), origins, submission, trace, schedule, verdict, fixes, assumptions })
    }

    /// Whether the request starts, at once or later.
    pub fn runs(&self) -> bool {
        self.schedule.records[0].run().is_some()
    }
}

/// The user of a request where no database tells users apart.
pub(super) const ANYBODY: &str = "user";

fn likely_user(site: &Site, submission: &Submission) -> String {
    let users = || {
        site.accounting.associations.iter().filter_map(|association| Some((association.user.as_ref()?, association)))
    };
    let ordinary = || users().filter(|(user, _)| *user != "root");
    let has_account =
        ordinary().find(|(_, association)| Some(&association.account) == submission.options.account.as_ref());
    has_account.or_else(|| ordinary().next()).map_or(ANYBODY, |(user, _)| user).to_owned()
}

impl Bench<'_> {
    /// What admission and the matcher make of a request.
    pub(super) fn verdict(&mut self, submission: &Submission) -> Result<Verdict, InputError> {
        Ok(match self.probe(submission)? {
            Probed::Runs(grant) => self.judge(submission, grant)?,
            Probed::Refused(refusal, misfit) => Verdict::Refused(refusal, misfit),
            Probed::Barred(partition, breach) => Verdict::Barred(partition, breach),
            Probed::Stuck(misfit) => Verdict::Stuck(misfit),
        })
    }

    /// Looks for a flaw in what a request got.
    pub(super) fn judge(&mut self, submission: &Submission, grant: Grant) -> Result<Verdict, InputError> {
        let packing = self.prober.pack(&grant);
        let added = nodes_added(&grant);
        let flaw = if added.is_empty() {
            self.room_without_defaults(submission, &grant, &packing).map(Flaw::Strands)
        } else {
            let mut confined = submission.clone();
            let listed = (grant.placement.shares.len() - added.len()) as u32;
            confined.options.resources.nodes = Some((listed, listed));
            let misfit = match self.probe(&confined)? {
                Probed::Refused(_, misfit) => misfit,
                Probed::Stuck(misfit) => Some(misfit),
                Probed::Runs(_) | Probed::Barred(..) => None,
            };
            Some(Flaw::NodesAdded(added, misfit))
        };
        Ok(Verdict::Runs { grant: Box::new(grant), packing, flaw })
    }

    /// How many like jobs would share the nodes if the defaults took next to nothing, where that is more.
    fn room_without_defaults(&mut self, submission: &Submission, grant: &Grant, packing: &Packing) -> Option<u32> {
        if grant.whole_nodes {
            return None;
        }
        let (mut frugal, demand) = (submission.clone(), &grant.demand);
        let asked = &mut frugal.options.resources;
        let per_gpu_is_heeded = !matches!(packing.next, Diagnosis::Misses(Miss::MemoryInUse { .. }, _));
        if demand.origins.memory != Origin::Typed && !(asked.memory_per_gpu.is_some() && per_gpu_is_heeded) {
            (asked.memory_per_cpu, asked.memory_per_gpu) = (Some(Mib(1)), None);
        }
        if matches!(demand.origins.cpus_per_gpu, Origin::Partition | Origin::Cluster) {
            asked.cpus_per_gpu = Some(1);
        }
        let mut site_defaults = self.site().partitions[demand.partition].defaults;
        site_defaults.memory_per_gpu = demand.memory_per_gpu.filter(|_| asked.memory_per_gpu.is_none()).map(|_| Mib(1));
        let given = std::mem::replace(&mut self.prober.site_mut().partitions[demand.partition].defaults, site_defaults);
        let frugal = self.prober.grant_on(&self.inputs.alone(&frugal), grant).ok().flatten();
        self.prober.site_mut().partitions[demand.partition].defaults = given;
        frugal.map(|frugal| self.prober.pack(&frugal).jobs).filter(|&jobs| jobs > packing.jobs)
    }
}

/// The nodes that a job got without having listed them, if it listed as many as it asked for.
pub(super) fn nodes_added(grant: &Grant) -> Vec<NodeId> {
    let (demand, nodes) = (&grant.demand, grant.placement.shares.iter().map(|share| share.node));
    let listed = demand.nodes.required.as_ref().filter(|listed| listed.len() >= demand.size.wanted_nodes as usize);
    listed.map_or_else(Vec::new, |listed| nodes.filter(|&node| !listed.contains(node)).collect())
}
