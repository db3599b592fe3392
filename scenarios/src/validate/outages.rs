//! Nodes that the history leaves idle beside a queue, while the replay keeps them busy.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use sim_core::metrics::Span;
use sim_core::schedule::Record;
use sim_core::{MINUTE, NodeId, Seconds, SimTime};
use slurm_formats::hostlist;
use workloads::History;

use super::{Comparison, Gap};

/// Shorter idle spells are normal, as when nodes are collected for a large job.
const SHORTEST: Seconds = 30 * MINUTE;
/// In a long history, an outage must also last this part of it.
const LEAST_PART: Seconds = 50;
/// A node may be kept idle for a large job for up to this part of the history.
const MOST_PART_KEPT: Seconds = 8;

/// Nodes that ran nothing for a long time although jobs waited for them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outage {
    /// Their host list.
    pub nodes: String,
    /// How many they are.
    pub count: usize,
    /// The second from which all were idle.
    pub from_s: i64,
    /// The second at which the first was used again.
    pub to_s: i64,
}

/// The outages by the node-time that they cost, and the recorded nodes that the cluster lacks.
pub fn find(comparison: Comparison, history: &History, gaps: &[Gap]) -> (Vec<Outage>, Option<String>) {
    let site = &comparison.case.site;
    let RecordedUse { busy: recorded, awaited, unknown } = recorded_use(comparison, history);
    if recorded.iter().all(|spans| spans.0.is_empty()) {
        return (Vec::new(), unknown);
    }
    let (simulated, queues) = (simulated_use(comparison), queues(comparison));
    let whole = Span::of_run(&comparison.case.trace.workload, &comparison.recorded.schedule);
    // With the nodes back, the replay may be over before the outage is.
    let replayed = Span::of_run(&comparison.case.trace.workload, &comparison.simulated.schedule);
    let gap_of = |name: &str| gaps.iter().find(|gap| gap.is_partition() && gap.name == name);
    let mut idle: Vec<(Span, NodeId)> = Vec::new();
    for (node, _) in site.each_node() {
        let own_queues = || {
            let own = site.partitions.iter().zip(&queues).filter(|(partition, _)| partition.nodes.contains(node));
            own.filter_map(|(partition, queue)| Some((gap_of(&partition.name)?, queue)))
        };
        let is_suspect = |spell: &Span| {
            let most_of = |spans: &Spans| 2 * spans.overlap(*spell) > spell.seconds();
            spell.seconds() >= SHORTEST.max(whole.seconds() / LEAST_PART)
                && 2 * simulated[node].overlap(*spell) > spell.within(replayed).seconds()
                && (spell.seconds() > whole.seconds() / MOST_PART_KEPT || !most_of(&awaited[node]))
                && own_queues().any(|(gap, queue)| most_of(&queue.occupied) && gap.may_stem_from(queue.waited(*spell)))
        };
        idle.extend(recorded[node].gaps(whole).filter(is_suspect).map(|spell| (spell, node)));
    }
    idle.sort_by_key(|&(gap, node)| (std::cmp::Reverse(gap.seconds()), node));
    let mut outages: Vec<Outage> = group(idle)
        .into_iter()
        .map(|(span, nodes)| Outage {
            count: nodes.len(),
            nodes: hostlist::of_nodes(site, nodes),
            from_s: span.start.0,
            to_s: span.end.0,
        })
        .collect();
    outages.sort_by_key(|outage| std::cmp::Reverse(outage.count as i64 * (outage.to_s - outage.from_s)));
    (outages, unknown)
}

/// Joins nodes whose idle spells mostly coincide. A drained node falls idle only when its last job ends.
fn group(idle: Vec<(Span, NodeId)>) -> Vec<(Span, BTreeSet<NodeId>)> {
    const MOST_GROUPS: usize = 200;
    let mut groups: Vec<(Span, BTreeSet<NodeId>)> = Vec::new();
    for (gap, node) in idle {
        if let Some((span, nodes)) =
            groups.iter_mut().find(|(span, _)| 3 * span.within(gap).seconds() > 2 * span.seconds())
        {
            *span = span.within(gap);
            nodes.insert(node);
        } else if groups.len() < MOST_GROUPS {
            groups.push((gap, BTreeSet::from([node])));
        }
    }
    groups
}

fn stay(record: &Record) -> Option<Span> {
    Some(Span { start: record.run()?.start, end: record.end? })
}

struct RecordedUse {
    /// For each node, when jobs ran on it.
    busy: Vec<Spans>,
    /// For each node, when jobs of several nodes waited that then ran on it.
    awaited: Vec<Spans>,
    unknown: Option<String>,
}

fn recorded_use(comparison: Comparison, history: &History) -> RecordedUse {
    let site = &comparison.case.site;
    let by_name: HashMap<&str, NodeId> = site.each_node().map(|(id, node)| (node.name.as_str(), id)).collect();
    let (mut busy, mut unknown) = (vec![Vec::new(); site.nodes.len()], BTreeSet::new());
    let mut awaited = busy.clone();
    for (recorded, record) in history.records.iter().zip(&comparison.recorded.schedule.records) {
        let Some((list, stay)) = recorded.nodes.zip(stay(record)) else { continue };
        let names = hostlist::expand(history.node_lists.get(list)).unwrap_or_default();
        let submit = comparison.case.trace.workload.jobs[record.job].submit;
        let wait = (names.len() > 1).then_some(Span { start: submit, end: stay.start });
        for name in names {
            match by_name.get(name.as_str()) {
                Some(&node) => {
                    busy[node].push(stay);
                    awaited[node].extend(wait);
                }
                None => drop(unknown.insert(name)),
            }
        }
    }
    let unknown = (!unknown.is_empty()).then(|| hostlist::compress(unknown.iter().map(String::as_str)));
    let [busy, awaited] = [busy, awaited].map(|by_node| by_node.into_iter().map(Spans::union).collect());
    RecordedUse { busy, awaited, unknown }
}

fn simulated_use(comparison: Comparison) -> Vec<Spans> {
    let schedule = &comparison.simulated.schedule;
    let mut busy = vec![Vec::new(); comparison.case.site.nodes.len()];
    for record in &schedule.records {
        let Some((placement, stay)) = record.run().and_then(|run| run.placement).zip(stay(record)) else { continue };
        schedule.placements.cpus_by_node(placement).for_each(|(node, _)| busy[node].push(stay));
    }
    busy.into_iter().map(Spans::union).collect()
}

/// For each partition, when jobs really waited in it.
fn queues(comparison: Comparison) -> Vec<Queue> {
    let mut waits = vec![Vec::new(); comparison.case.site.partitions.len()];
    for job in comparison.results(&comparison.recorded.schedule) {
        if let Some((partition, run)) = job.first().partition.zip(job.first().run()) {
            let eligible = comparison.case.trace.workload.begin(job.job).unwrap_or(job.job.submit);
            waits[partition].push(Span { start: eligible.min(run.start), end: run.start });
        }
    }
    waits.into_iter().map(Queue::of).collect()
}

/// The waits in one partition.
struct Queue {
    /// When any job waited.
    occupied: Spans,
    /// Each moment at which a job came or went, with the job-seconds waited until then and the jobs that wait after it.
    totals: Vec<(SimTime, Seconds, i64)>,
}

impl Queue {
    fn of(waits: Vec<Span>) -> Self {
        let mut changes: Vec<(SimTime, i64)> =
            waits.iter().flat_map(|wait| [(wait.start, 1), (wait.end, -1)]).collect();
        changes.sort_unstable();
        let totals = changes.into_iter().scan((SimTime::ZERO, 0, 0), |total, (time, change)| {
            let (since, waited, waiting) = *total;
            *total = (time, waited + waiting * (time - since), waiting + change);
            Some(*total)
        });
        Self { totals: totals.collect(), occupied: Spans::union(waits) }
    }

    /// The job-seconds waited within a span.
    fn waited(&self, span: Span) -> f64 {
        let until = |time: SimTime| {
            let earlier = &self.totals[..self.totals.partition_point(|&(since, ..)| since <= time)];
            earlier.last().map_or(0, |&(since, waited, waiting)| waited + waiting * (time - since))
        };
        (until(span.end) - until(span.start)) as f64
    }
}

/// Stretches of time that neither touch nor overlap, in order.
struct Spans(Vec<Span>);

impl Spans {
    fn union(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(spans)
    }

    fn overlap(&self, span: Span) -> Seconds {
        let from = &self.0[self.0.partition_point(|it| it.end <= span.start)..];
        from.iter().take_while(|it| it.start < span.end).map(|it| it.within(span).seconds()).sum()
    }

    /// The rest of `whole`.
    fn gaps(&self, whole: Span) -> impl Iterator<Item = Span> {
        let starts = [SimTime::ZERO].into_iter().chain(self.0.iter().map(|span| span.end));
        let ends = self.0.iter().map(|span| span.start).chain([SimTime::NEVER]);
        starts.zip(ends).map(move |(start, end)| Span { start, end }.within(whole))
    }
}
