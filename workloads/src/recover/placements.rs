//! Which forms of a request would have got the nodes that its job got.
//!
//! The history gives the state of the cluster at each start, so the matcher can be asked about each form in turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use sim_core::admission::Admission;
use sim_core::matcher::{Attempt, Matcher, NodeUsage, Placement, ShapeId};
use sim_core::workload::{Job, JobOptions};
use sim_core::{JobId, MINUTE, NodeId, NodeSet, OptionsId, Seconds, SimTime, Site, Workload};

use super::Evidence;
use super::form::{Form, Forms};
use super::reader::Reader;
use crate::{History, Recorded};

/// The first so many starts show a cluster's habits well enough.
const MOST_STARTS: usize = 20_000;
/// Fewer are looked at where each has many nodes to choose from.
const MOST_STARTS_TIMES_NODES: usize = 5_000_000;
/// The order of one second's starts is not recorded, so one that no form explains is tried again after the others.
const ROUNDS: usize = 3;
/// A job that has room is started within about this time, unless others go first.
const TIME_TO_NOTICE: Seconds = MINUTE;

/// What the recorded placements are set against.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub site: &'a Site,
    pub workload: &'a Workload,
    pub history: &'a History,
    pub evidence: &'a Evidence,
}

impl Record<'_> {
    /// Gives the nodes that a run was on, as far as the cluster has them.
    pub fn node_finder(self) -> impl Fn(&Recorded) -> NodeSet {
        let by_name: FxHashMap<&str, NodeId> =
            self.site.each_node().map(|(id, node)| (node.name.as_str(), id)).collect();
        move |run| {
            let names = self.history.nodes_of(run);
            NodeSet::of(self.site.nodes.len(), names.iter().filter_map(|name| by_name.get(name.as_str()).copied()))
        }
    }
}

/// The jobs that some form explains, with all that do. Only the shapes that are `open` have several.
///
/// It is empty if most starts have no explanation, as when the history is of another configuration or lacks jobs.
pub fn explanations(record: Record, reader: &mut Reader, open: &dyn Fn(u32) -> bool) -> Vec<(JobId, Forms)> {
    let starts = first_starts(record);
    let (mut cluster, mut requests) = (Cluster::new(record, &starts), Requests::new(record, reader, open));
    let (earlier, starts) = starts.split_at(starts.partition_point(|start| Some(start.time) < record.evidence.opens));
    for start in earlier {
        let shapes = requests.shapes(start.run, &mut cluster.matcher);
        cluster.put(start, shapes);
    }
    let mut waits = last_waits(record.workload, starts, open).into_iter().peekable();
    let mut without_room = vec![Forms::default(); starts.len()];
    let (mut explained, positions) = (Vec::new(), Vec::from_iter(0..starts.len()));
    for together in positions.chunk_by(|&a, &b| starts[a].time == starts[b].time) {
        while let Some((time, at)) = waits.next_if(|&(time, _)| time < starts[together[0]].time) {
            let shapes = requests.shapes(starts[at].run, &mut cluster.matcher);
            without_room[at] = cluster.without_room(time, shapes);
        }
        let mut left = together.to_vec();
        for round in 1..=ROUNDS.min(together.len()) {
            left.retain(|&at| {
                let shapes = requests.shapes(starts[at].run, &mut cluster.matcher);
                let forms = cluster.put_if_explained(&starts[at], shapes);
                if !forms.is_empty() {
                    explained.push((starts[at].run.job, forms.preferring(without_room[at])));
                } else if round == ROUNDS.min(together.len()) {
                    cluster.put(&starts[at], shapes);
                }
                forms.is_empty()
            });
        }
    }
    if 2 * explained.len() > starts.len() { explained } else { Vec::new() }
}

/// A moment late in the wait of each open request, with its position in `starts`, in order.
fn last_waits(workload: &Workload, starts: &[Start], open: &dyn Fn(u32) -> bool) -> Vec<(SimTime, usize)> {
    let wait = |(at, start): (usize, &Start)| {
        let job = &workload.jobs[start.run.job];
        let time = (job.submit + Seconds::from(job.deferred)).max(start.time - TIME_TO_NOTICE);
        (time < start.time && open(start.run.allocation)).then_some((time, at))
    };
    let mut waits: Vec<(SimTime, usize)> = starts.iter().enumerate().filter_map(wait).collect();
    waits.sort_unstable();
    waits
}

struct Start<'a> {
    run: &'a Recorded,
    time: SimTime,
    end: SimTime,
    nodes: NodeSet,
}

/// The starts to look at, in order. Within a second, backfill's come last.
fn first_starts(record: Record<'_>) -> Vec<Start<'_>> {
    let Record { site, workload, history, evidence } = record;
    let started = history.records.iter().filter_map(|run| Some((run.started(workload)?, run)));
    let mut runs: Vec<(SimTime, &Recorded)> = started.collect();
    let earlier = runs.iter().filter(|&&(time, _)| Some(time) < evidence.opens).count();
    let most = earlier + MOST_STARTS.min(MOST_STARTS_TIMES_NODES / site.nodes.len().max(1));
    let order = |&(time, run): &(SimTime, &Recorded)| (time, run.backfilled, run.job, run.task);
    if runs.len() > most {
        runs.select_nth_unstable_by_key(most, order);
        runs.truncate(most);
    }
    runs.sort_unstable_by_key(order);
    let nodes_of = record.node_finder();
    let start = |(time, run): (SimTime, _)| {
        let nodes = Some(nodes_of(run)).filter(|nodes| !nodes.is_empty())?;
        Some(Start { run, time, end: run.ended(workload).unwrap_or(SimTime::NEVER), nodes })
    };
    runs.into_iter().filter_map(start).collect()
}

/// Each form of a request that Slurm accepts, as the matcher knows it.
type Shapes = [Option<ShapeId>; Form::ALL.len()];

struct Requests<'a, 'r> {
    record: Record<'a>,
    reader: &'a mut Reader<'r>,
    open: &'a dyn Fn(u32) -> bool,
    /// A job for each form that has been tried.
    submissions: Workload,
    admission: Admission,
    known: FxHashMap<u32, Shapes>,
}

impl<'a, 'r> Requests<'a, 'r> {
    fn new(record: Record<'a>, reader: &'a mut Reader<'r>, open: &'a dyn Fn(u32) -> bool) -> Self {
        let submissions =
            Workload { users: record.workload.users.clone(), already_filtered: true, ..Workload::default() };
        let admission = Admission::new(record.site, &submissions).expect("only a submit filter can fail to start");
        Self { record, reader, open, submissions, admission, known: FxHashMap::default() }
    }

    fn shapes(&mut self, run: &Recorded, matcher: &mut Matcher) -> Shapes {
        let Record { site, workload, evidence, .. } = self.record;
        *self.known.entry(run.allocation).or_insert_with(|| {
            let shape = evidence.shape(run.allocation);
            Form::ALL.map(|form| {
                let is_tried = form == Form::OneNode || (self.open)(run.allocation);
                let (options, _) = is_tried.then(|| self.reader.read(&shape, form))?;
                let ran_in = Some(self.reader.partition(&shape).to_owned()).filter(|name| !name.is_empty());
                let next = self.submissions.jobs.len();
                self.submissions.options.push(JobOptions { partitions: Vec::from_iter(ran_in), ..options });
                self.submissions.jobs.push(Job { options: OptionsId::at(next), ..workload.jobs[run.job] });
                let admitted = self.admission.admit(site, &self.submissions, JobId::at(next), matcher).ok()?.ok()?;
                Some(admitted.request.choices[0].shape)
            })
        })
    }
}

/// The nodes, with the recorded jobs on them.
struct Cluster<'a> {
    history: &'a History,
    matcher: Matcher,
    usage: Vec<NodeUsage>,
    /// A node that ran nothing at all was probably down.
    in_service: NodeSet,
    placements: Vec<Placement>,
    /// Positions in `placements`, by end.
    running: BinaryHeap<Reverse<(SimTime, usize)>>,
}

impl<'a> Cluster<'a> {
    fn new(Record { site, history, .. }: Record<'a>, starts: &[Start]) -> Self {
        let (matcher, mut in_service) = (Matcher::new(site), site.no_nodes());
        starts.iter().for_each(|start| in_service.unite(&start.nodes));
        let usage = matcher.idle_cluster();
        Self { history, matcher, usage, in_service, placements: Vec::new(), running: BinaryHeap::new() }
    }

    fn advance(&mut self, now: SimTime) {
        while let Some(&Reverse((_, ended))) = self.running.peek().filter(|Reverse((end, _))| *end <= now) {
            self.running.pop();
            self.placements[ended].shares.iter().for_each(|share| self.usage[share.node].remove(share));
        }
    }

    /// The forms that fit nowhere at this time.
    fn without_room(&mut self, time: SimTime, shapes: Shapes) -> Forms {
        self.advance(time);
        let in_service = self.in_service.clone();
        let placed = shapes.map(|shape| self.place(shape?, &in_service));
        Forms::such_that(|form| placed[form as usize].is_none())
    }

    /// The forms that get the recorded nodes and CPUs when given a free choice. The first of them starts.
    fn put_if_explained(&mut self, start: &Start, shapes: Shapes) -> Forms {
        self.advance(start.time);
        let in_service = self.in_service.clone();
        let mut placed = shapes.map(|shape| self.place(shape?, &in_service).filter(|it| self.is_recorded(it, start)));
        let forms = Forms::such_that(|form| placed[form as usize].is_some());
        if let Some(placement) = placed.iter_mut().find_map(Option::take) {
            self.start(start, placement);
        }
        forms
    }

    /// Starts a job on its recorded nodes, if they have room.
    fn put(&mut self, start: &Start, shapes: Shapes) {
        self.advance(start.time);
        let placement = shapes.into_iter().flatten().find_map(|shape| {
            self.place(shape, &start.nodes).filter(|placement| self.is_recorded(placement, start)).or_else(|| {
                let pinned = self.matcher.pinned_to(shape, &start.nodes);
                self.place(pinned, &start.nodes)
            })
        });
        placement.into_iter().for_each(|placement| self.start(start, placement));
    }

    fn place(&mut self, id: ShapeId, nodes: &NodeSet) -> Option<Placement> {
        let shape = self.matcher.shape(id);
        let open = nodes.and(&shape.suitable);
        let is_open =
            |node: &NodeId| !self.usage[*node].is_full() && (shape.sharing_allowed || self.usage[*node].is_idle());
        let open = NodeSet::of(self.usage.len(), open.iter().filter(is_open));
        self.matcher.place(&Attempt::new(id, &open), &self.usage).ok()
    }

    fn is_recorded(&self, Placement { shares }: &Placement, start: &Start) -> bool {
        let cpus = self.history.allocations[start.run.allocation as usize].cpus;
        shares.iter().map(|share| share.node).eq(start.nodes.iter())
            && shares.iter().map(|share| share.cpus).sum::<u32>() == cpus
    }

    fn start(&mut self, start: &Start, placement: Placement) {
        placement.shares.iter().for_each(|share| self.usage[share.node].add(share));
        self.running.push(Reverse((start.end, self.placements.len())));
        self.placements.push(placement);
    }
}
