//! Advice on how the queue is run.

use sim_core::schedule::Outcome;
use sim_core::site::{Enforce, PartitionState, Unit};
use sim_core::workload::{Exclusive, Resources};
use sim_core::{AssocId, Limit, MINUTE, Mib, NodeId, PartitionId, Seconds, Site};
use slurm_formats::sbatch::Submission;

use super::{Finding, Issue, play, request};
use crate::Setting;
use crate::explain::bench::{Bench, SETTLED};
use crate::explain::keys::partition_key;

pub(super) fn findings(bench: &mut Bench<'_>, has_database: bool) -> Vec<Finding> {
    let found =
        [memory_not_counted(bench), overlong_accepted(bench), short_window(bench), idle_weights(bench, has_database)];
    found.into_iter().flatten().collect()
}

fn advice(issue: Issue, key: impl Into<String>, requests: Vec<Submission>, fix: Vec<Setting>) -> Finding {
    Finding { issue, is_trap: false, key: key.into(), requests, fix, leeway: None }
}

fn open_partitions(site: &Site) -> impl Iterator<Item = PartitionId> + '_ {
    let is_open =
        |&id: &PartitionId| site.partitions[id].state == PartitionState::Up && !site.partitions[id].nodes.is_empty();
    (0..site.partitions.len()).map(PartitionId::at).filter(is_open)
}

fn on(site: &Site, nodes: &[NodeId]) -> Resources {
    let (count, required_nodes) =
        (nodes.len() as u32, nodes.iter().map(|&node| site.nodes[node].name.clone()).collect());
    Resources { nodes: Some((count, count)), required_nodes, ..Resources::default() }
}

/// Whether the last of the requests starts as things are, and waits under the fix.
fn fix_holds_back_the_last(bench: &Bench<'_>, requests: &[Submission], fix: &[Setting]) -> Option<()> {
    let starts = |bench: &Bench<'_>| {
        let schedule = play(bench, requests).filter(|schedule| schedule.refusals.is_empty())?;
        Some(schedule.records.last()?.run().is_some_and(|run| run.start <= SETTLED))
    };
    (starts(bench)? && !starts(&bench.with(fix).ok()?)?).then_some(())
}

fn memory_not_counted(bench: &Bench<'_>) -> Option<Finding> {
    let site = bench.site();
    let given = bench
        .origins
        .value("SelectTypeParameters")
        .filter(|_| !site.selection.consumable.memory && !site.selection.linear)?;
    let unit = match site.selection.consumable.unit {
        Unit::Cpu => "CR_CPU",
        Unit::Core => "CR_Core",
        Unit::Socket => "CR_Socket",
    };
    let others =
        given.split(',').filter(|option| !option.eq_ignore_ascii_case(unit)).map(|option| format!(",{option}"));
    let fix = vec![Setting::new("SelectTypeParameters", format!("{unit}_Memory{}", others.collect::<String>()))];
    let has_memory = |&node: &NodeId| site.nodes[node].usable_memory() > Mib(1024) && site.nodes[node].cores() > 1;
    let (partition, node) =
        open_partitions(site).find_map(|id| Some((id, site.partitions[id].nodes.iter().find(has_memory)?)))?;
    let most =
        Resources { memory_per_node: Some(Mib(site.nodes[node].usable_memory().0 / 4 * 3)), ..on(site, &[node]) };
    let requests = vec![request(site, partition, most, Some(Limit::of_minutes(5))); 2];
    fix_holds_back_the_last(bench, &requests, &fix)?;
    Some(advice(Issue::MemoryNotCounted(node), "SelectTypeParameters", requests, fix))
}

fn overlong_accepted(bench: &Bench<'_>) -> Option<Finding> {
    let site = Some(bench.site()).filter(|site| site.submission.enforce_partition_limits == Enforce::No)?;
    let (partition, most) = open_partitions(site).find_map(|id| Some((id, site.partitions[id].max_time.seconds()?)))?;
    let count = site.partitions[partition].min_nodes;
    let asked = Resources { nodes: (count > 1).then_some((count, count)), ..Resources::default() };
    let requests = vec![request(site, partition, asked, Some(Limit::of_seconds(most + MINUTE)))];
    let fix = vec![Setting::new("EnforcePartLimits", "ANY")];
    let outcome = |bench: &Bench<'_>| Some(play(bench, &requests)?.records[0].outcome);
    let shows = matches!(outcome(bench)?, Outcome::NeverStarted(_))
        && matches!(outcome(&bench.with(&fix).ok()?)?, Outcome::Refused(_));
    let key = Some("EnforcePartLimits".to_owned()).filter(|key| bench.origins.of(key).is_some());
    let key = key.unwrap_or_else(|| partition_key(site, partition, "MaxTime"));
    shows.then(|| advice(Issue::OverlongAccepted(partition), key, requests, fix))
}

/// A long job holds one node, a wide job waits for it and a second node, and another long job takes the second.
fn short_window(bench: &Bench<'_>) -> Option<Finding> {
    /// The most that Slurm allows.
    const LONGEST_WINDOW: Seconds = 30 * sim_core::DAY;
    let site = bench.site();
    let window = site.backfill.as_ref()?.window;
    let takes_both = |&id: &PartitionId| {
        let partition = &site.partitions[id];
        partition.nodes.len() > 1 && partition.min_nodes <= 1 && partition.max_nodes.is_none_or(|most| most > 1)
    };
    let lengths = open_partitions(site)
        .filter(takes_both)
        .filter_map(|id| Some((site.partitions[id].max_time.seconds()?.min(LONGEST_WINDOW), id)));
    let (longest, partition) =
        lengths.max_by_key(|&(length, id)| (length, std::cmp::Reverse(id))).filter(|&(length, _)| length > window)?;
    let pair: Vec<NodeId> = site.partitions[partition].nodes.iter().take(2).collect();
    let whole = |nodes: &[NodeId], length| {
        let asked = Resources { exclusive: Some(Exclusive::Node), memory_per_node: Some(Mib(1)), ..on(site, nodes) };
        request(site, partition, asked, Some(Limit::of_seconds(length)))
    };
    let requests = vec![whole(&pair[..1], window.midpoint(longest)), whole(&pair, longest), whole(&pair[1..], longest)];
    let fix = vec![Setting::new("SchedulerParameters.bf_window", longest / MINUTE)];
    fix_holds_back_the_last(bench, &requests, &fix)?;
    let key = Some(fix[0].key.clone()).filter(|key| bench.origins.of(key).is_some());
    Some(advice(
        Issue::ShortWindow(partition),
        key.unwrap_or_else(|| partition_key(site, partition, "MaxTime")),
        requests,
        fix,
    ))
}

/// The weights that are set and give every job the same term, each with the reason.
fn weights_without_effect(site: &Site, has_database: bool) -> Vec<(&'static str, &'static str)> {
    fn all_equal(mut values: impl Iterator<Item = u32>) -> bool {
        values.next().is_none_or(|first| values.all(|value| value == first))
    }
    let (priority, accounting) = (&site.priority, &site.accounting);
    let basic = (!priority.multifactor).then_some("PriorityType=priority/basic orders jobs by submission alone");
    let no_database = (!accounting.enabled)
        .then_some("Slurm takes it as 0 without AccountingStorageType=accounting_storage/slurmdbd");
    let same_partitions = all_equal(site.partitions.iter().map(|partition| partition.job_factor));
    let same_qos = has_database && all_equal(accounting.qos.iter().map(|qos| qos.priority));
    let of_associations = (0..accounting.associations.len())
        .map(|index| accounting.inherited(AssocId::at(index), |level| level.priority).unwrap_or(0));
    let same_associations = has_database && all_equal(of_associations);
    let weights = [
        ("PriorityWeightAge", priority.age_weight, no_database),
        ("PriorityWeightFairshare", priority.fair_share_weight, no_database),
        ("PriorityWeightJobSize", priority.size_weight, None),
        (
            "PriorityWeightPartition",
            priority.partition_weight,
            same_partitions.then_some("every partition has the same PriorityJobFactor"),
        ),
        (
            "PriorityWeightQOS",
            priority.qos_weight,
            same_qos
                .then_some("every QOS has the same Priority")
                .or(no_database.map(|_| "there are no QOS without slurmdbd")),
        ),
        (
            "PriorityWeightAssoc",
            priority.association_weight,
            same_associations.then_some("every association has the same Priority"),
        ),
    ];
    weights
        .into_iter()
        .filter(|&(_, weight, _)| weight > 0)
        .filter_map(|(key, _, reason)| Some((key, basic.or(reason)?)))
        .collect()
}

fn idle_weights(bench: &Bench<'_>, has_database: bool) -> Option<Finding> {
    let (site, weights) = (bench.site(), weights_without_effect(bench.site(), has_database));
    let key = weights.first()?.0;
    let multifactor = (!site.priority.multifactor).then(|| Setting::new("PriorityType", "priority/multifactor"));
    let mut fix: Vec<Setting> = multifactor.into_iter().collect();
    let left = if fix.is_empty() {
        weights.clone()
    } else {
        weights_without_effect(bench.with(&fix).ok()?.site(), has_database)
    };
    fix.extend(left.iter().map(|(key, _)| Setting::new(*key, 0)));
    let requests = vec![request(site, open_partitions(site).next()?, Resources::default(), None)];
    let is_gone = weights_without_effect(bench.with(&fix).ok()?.site(), has_database).is_empty();
    is_gone.then(|| advice(Issue::IdleWeights(weights), key, requests, fix))
}
