//! What an administrator can change in the cluster.

use sim_core::admission::{Breach, Cause};
use sim_core::site::{MemoryRule, Partition, PartitionState, RequestDefaults};
use sim_core::{Limit, MINUTE, Mib, PartitionId, Site};
use slurm_formats::sbatch::Submission;
use slurm_formats::values::duration_text;

use super::search::{Choice, Edit, together};
use super::{Change, Fix, Goal, Leeway};
use crate::Setting;
use crate::explain::bench::Bench;
use crate::explain::keys::{eased_limit, partition_key};
use crate::explain::trial::Verdict;

/// Above any limit that is worth setting.
const HIGHEST: u64 = 1 << 30;

/// Which settings may be turned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::explain) enum Scope {
    /// Only what a job gets without asking.
    Defaults,
    /// The partition's limits too.
    Limits,
}

/// A setting at its breaking point.
pub(in crate::explain) struct Turned {
    pub setting: Setting,
    pub value: u64,
    pub leeway: Leeway,
}

/// The settings that bear on a request in one partition. A search changes them in place, and reads no file.
#[derive(Clone)]
struct Tuning {
    partition: Partition,
    cluster: RequestDefaults,
}

impl Tuning {
    fn defaults(&mut self, own: bool) -> &mut RequestDefaults {
        if own { &mut self.partition.defaults } else { &mut self.cluster }
    }

    fn install(&self, site: &mut Site, partition: PartitionId) {
        site.partitions[partition].clone_from(&self.partition);
        site.defaults = self.cluster;
    }
}

struct Dials<'a> {
    site: &'a Site,
    partition: PartitionId,
    keys: Vec<String>,
    edits: Vec<Edit<Tuning>>,
}

impl Dials<'_> {
    fn add(&mut self, own: bool, name: &str, (from, to): (u64, u64), apply: impl Fn(&mut Tuning, u64) + 'static) {
        self.keys.push(if own { partition_key(self.site, self.partition, name) } else { name.to_owned() });
        self.edits.push(Edit::amount(from, to, apply));
    }

    /// A setting that is in force, and whether it is the partition's own.
    fn in_force<T>(&self, value: impl Fn(&RequestDefaults) -> Option<T>) -> Option<(T, bool)> {
        let own = value(&self.site.partitions[self.partition].defaults).map(|value| (value, true));
        own.or_else(|| value(&self.site.defaults).map(|value| (value, false)))
    }

    fn add_memory(
        &mut self,
        prefix: &str,
        to: u64,
        field: fn(&mut RequestDefaults) -> &mut Option<MemoryRule>,
    ) -> bool {
        let Some((rule, own)) = self.in_force(|defaults| *field(&mut defaults.clone())) else { return false };
        let (unit, from, make): (_, _, fn(Mib) -> MemoryRule) = match rule {
            MemoryRule::PerCpu(amount) => ("CPU", amount, MemoryRule::PerCpu),
            MemoryRule::PerNode(amount) => ("Node", amount, MemoryRule::PerNode),
        };
        let set = move |tuning: &mut Tuning, value| *field(tuning.defaults(own)) = Some(make(Mib(value)));
        self.add(own, &format!("{prefix}MemPer{unit}"), (from.0, to), set);
        true
    }

    fn add_defaults(&mut self) {
        if let Some((from, own)) = self.in_force(|defaults| defaults.memory_per_gpu) {
            self.add(own, "DefMemPerGPU", (from.0, 1), move |tuning, value| {
                tuning.defaults(own).memory_per_gpu = Some(Mib(value))
            });
        }
        let partition = &self.site.partitions[self.partition];
        if !self.add_memory("Def", 1, |defaults| &mut defaults.memory) {
            let most = partition.nodes.iter().map(|node| self.site.nodes[node].memory.0).max().unwrap_or(0);
            let set = |tuning: &mut Tuning, value| tuning.defaults(true).memory = Some(MemoryRule::PerCpu(Mib(value)));
            self.add(true, "DefMemPerCPU", (most + 1, 1), set);
        }
        if let Some((from, own)) = self.in_force(|defaults| defaults.cpus_per_gpu) {
            let set = move |tuning: &mut Tuning, value| tuning.defaults(own).cpus_per_gpu = Some(value as u32);
            self.add(own, "DefCpuPerGPU", (from.into(), 1), set);
        }
        if let Some(from) = partition.default_time.filter(|&time| time > partition.max_time) {
            let set =
                |tuning: &mut Tuning, value| tuning.partition.default_time = Some(Limit::of_minutes(value as i64));
            self.add(true, "DefaultTime", (minutes(from), 1), set);
        }
    }

    fn add_limits(&mut self) {
        self.add_memory("Max", HIGHEST, |defaults| &mut defaults.max_memory);
        let partition = &self.site.partitions[self.partition];
        type Field = fn(&mut Partition) -> &mut Option<u32>;
        let caps: [(&str, Field); 3] = [
            ("MaxNodes", |partition| &mut partition.max_nodes),
            ("MaxCPUsPerNode", |partition| &mut partition.max_cpus_per_node),
            ("MaxCPUsPerSocket", |partition| &mut partition.max_cpus_per_socket),
        ];
        for (name, field) in caps {
            if let Some(from) = *field(&mut partition.clone()) {
                let set = move |tuning: &mut Tuning, value| *field(&mut tuning.partition) = Some(value as u32);
                self.add(true, name, (from.into(), u16::MAX.into()), set);
            }
        }
        if partition.min_nodes > 1 {
            self.add(true, "MinNodes", (partition.min_nodes.into(), 1), |tuning, value| {
                tuning.partition.min_nodes = value as u32
            });
        }
        if partition.max_time != Limit::UNLIMITED {
            let set = |tuning: &mut Tuning, value| tuning.partition.max_time = Limit::of_minutes(value as i64);
            self.add(true, "MaxTime", (minutes(partition.max_time), minutes(Limit::UNLIMITED)), set);
        }
    }
}

fn minutes(limit: Limit) -> u64 {
    (limit.or_a_year() / MINUTE) as u64
}

/// The partition whose settings decide.
fn partition_of(site: &Site, submission: &Submission, verdict: &Verdict) -> Option<PartitionId> {
    match verdict {
        Verdict::Runs { grant, .. } => Some(grant.demand.partition),
        Verdict::Refused(_, Some(misfit)) | Verdict::Stuck(misfit) => Some(misfit.demand.partition),
        Verdict::Barred(partition, _) => Some(*partition),
        _ => site.partition_asked_for(&submission.options),
    }
}

/// Each setting that meets the goal by itself, at its breaking point; or else several that do together.
pub(in crate::explain) fn turned_dials(
    bench: &mut Bench<'_>,
    submission: &Submission,
    verdict: &Verdict,
    goal: Goal,
    scope: Scope,
) -> Vec<Vec<Turned>> {
    let site = bench.site();
    let Some(partition) = partition_of(site, submission, verdict) else { return Vec::new() };
    let mut dials = Dials { site, partition, keys: Vec::new(), edits: Vec::new() };
    dials.add_defaults();
    if scope == Scope::Limits {
        dials.add_limits();
    }
    let (given, Dials { keys, edits, .. }) =
        (Tuning { partition: site.partitions[partition].clone(), cluster: site.defaults }, dials);
    let mut works = |tuning: &Tuning| {
        tuning.install(bench.prober.site_mut(), partition);
        goal.seems_met(bench, submission)
    };
    let alone = edits
        .iter()
        .enumerate()
        .filter_map(|(position, edit)| Some(vec![(position, edit.nearest(&given, &mut works)?)]));
    let mut choices: Vec<Choice> = alone.collect();
    if choices.is_empty() {
        choices.extend(together(&edits, 0..edits.len(), &given, &mut works));
    }
    given.install(bench.prober.site_mut(), partition);
    let turned = |(position, value): (usize, u64)| {
        let (key, edit) = (&keys[position], &edits[position]);
        let text = if key.ends_with("Time") { duration_text(value as i64 * MINUTE) } else { value.to_string() };
        Turned {
            setting: Setting::new(key, text),
            value,
            leeway: if edit.to < edit.from { Leeway::Lower } else { Leeway::Higher },
        }
    };
    choices.into_iter().map(|choice| choice.into_iter().map(turned).collect()).collect()
}

/// Changes without a breaking point that may help.
pub(super) fn switches(bench: &Bench<'_>, submission: &Submission, verdict: &Verdict) -> Vec<Vec<Setting>> {
    let site = bench.site();
    let mut all: Vec<Vec<Setting>> =
        verdict.limit().map(|breach| vec![eased_limit(site, breach)]).into_iter().collect();
    if let Some(id) = partition_of(site, submission, verdict) {
        let own = |name, value: &dyn ToString| Setting::new(partition_key(site, id, name), value.to_string());
        if site.partitions[id].state != PartitionState::Up {
            all.push(vec![own("State", &"UP")]);
        }
        let breach = match verdict {
            Verdict::Barred(_, breach) => *breach,
            Verdict::Refused(refusal, _) => {
                if let Cause::Partition(_, breach) = refusal.cause {
                    Some(breach)
                } else {
                    None
                }
            }
            _ => None,
        };
        if breach == Some(Breach::Time { limit: site.partitions[id].max_time })
            && submission.time_limit == Some(Limit::UNLIMITED)
        {
            all.push(vec![own("MaxTime", &"UNLIMITED")]);
        }
        if let Verdict::Runs { grant, packing, .. } = verdict {
            let (node, demand) = (&site.nodes[packing.node], &grant.demand);
            if demand.memory_follows_gpus() && site.release.behaviours().memory_per_gpu_needs_all_memory {
                let per_cpu = node.usable_memory().0 / u64::from(node.usable_cpus().max(1));
                let unset = crate::explain::memory_key(site, demand).map(|key| Setting::new(key, "unset"));
                all.push(unset.into_iter().chain([own("DefMemPerCPU", &per_cpu)]).collect());
            } else if node.usable_memory().0 < node.cpus.into() {
                all.push(vec![Setting::new("SelectTypeParameters", "CR_Core")]);
            }
        }
    }
    let latest = sim_core::release::Release::default();
    if site.release.behaviours() != latest.behaviours() {
        all.push(vec![Setting::new("slurm_version", latest)]);
    }
    all
}

/// Reads the files anew with these settings, and runs the request.
pub(super) fn verified(
    bench: &Bench<'_>,
    submission: &Submission,
    goal: Goal,
    settings: Vec<Setting>,
    leeway: Option<Leeway>,
) -> Option<Fix> {
    goal.fix(&mut bench.with(&settings).ok()?, submission, Change::Settings(settings, leeway))
}

pub(super) fn fixes(bench: &mut Bench<'_>, submission: &Submission, verdict: &Verdict, goal: Goal) -> Vec<Fix> {
    let scope = if matches!(verdict, Verdict::Runs { .. }) { Scope::Defaults } else { Scope::Limits };
    let choices = turned_dials(bench, submission, verdict, goal, scope).into_iter();
    let turned = choices.filter_map(|choice| {
        let leeway = choice.first().map(|turned| turned.leeway).filter(|_| choice.len() == 1 && choice[0].value > 1);
        verified(bench, submission, goal, choice.into_iter().map(|turned| turned.setting).collect(), leeway)
    });
    let mut fixes: Vec<Fix> = turned.collect();
    fixes.extend(super::switches(bench, submission, verdict, goal));
    fixes
}
