//! What every node of a cluster holds over time, and where a request fits into that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::timeline::Timeline;
use crate::matcher::{Attempt, Ceiling, Matcher, NodeUsage, Placement, Shape, ShapeId, Usage};
use crate::metrics::Span;
use crate::{NodeId, NodeSet, Seconds, SimTime};

/// An upper bound on what some nodes can give a request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Supply {
    nodes: u64,
    cpus: u64,
    gpus: u64,
}

impl Supply {
    pub fn add(&mut self, ceiling: Ceiling) {
        self.nodes += 1;
        self.cpus += u64::from(ceiling.cpus);
        self.gpus += u64::from(ceiling.gpus);
    }

    fn remove(&mut self, ceiling: Ceiling) {
        self.nodes -= 1;
        self.cpus -= u64::from(ceiling.cpus);
        self.gpus -= u64::from(ceiling.gpus);
    }

    pub fn covers(&self, shape: &Shape) -> bool {
        self.nodes >= shape.min_nodes.max(1).into()
            && self.cpus >= shape.min_cpus.into()
            && self.gpus >= shape.min_gpus.into()
    }
}

pub(super) struct Nodes {
    pub matcher: Matcher,
    pub now: SimTime,
    timelines: Vec<Timeline<NodeUsage>>,
    /// No hold on the node starts later, so from then on its use only falls.
    last_start: Vec<SimTime>,
    /// The nodes with a free core now.
    open: NodeSet,
    /// The nodes that hold nothing now or later.
    vacant: NodeSet,
    /// For one attempt: the peak use of the nodes whose use may still rise.
    peaks: Vec<NodeUsage>,
    /// For one search: the ceiling of each node that can take part.
    ceilings: Vec<Ceiling>,
}

/// The peak use of each node during a span.
struct Window<'a> {
    timelines: &'a [Timeline<NodeUsage>],
    last_start: &'a [SimTime],
    peaks: &'a [NodeUsage],
    span: Span,
}

impl Usage for Window<'_> {
    #[inline]
    fn of(&self, node: NodeId) -> &NodeUsage {
        if may_rise(self.last_start[node], self.span) {
            &self.peaks[node]
        } else {
            self.timelines[node].at(self.span.start)
        }
    }
}

fn may_rise(last_start: SimTime, span: Span) -> bool {
    last_start > span.start && span.seconds() > 1
}

impl Nodes {
    pub fn new(matcher: Matcher) -> Self {
        let idle = matcher.idle_cluster();
        Self {
            matcher,
            now: SimTime(i64::MIN),
            timelines: idle.iter().cloned().map(Timeline::constant).collect(),
            last_start: vec![SimTime(i64::MIN); idle.len()],
            open: NodeSet::all(idle.len()),
            vacant: NodeSet::all(idle.len()),
            ceilings: vec![Ceiling::default(); idle.len()],
            peaks: idle,
        }
    }

    /// Adds a placement for what is left of the span, or removes it.
    pub fn change(&mut self, placement: &Placement, span: Span, add: bool) {
        for share in &placement.shares {
            let (node, timeline) = (share.node, &mut self.timelines[share.node]);
            timeline.advance(self.now);
            timeline.change(span, |usage| if add { usage.add(share) } else { usage.remove(share) });
            if add {
                self.last_start[node] = self.last_start[node].max(span.start);
            } else if timeline.is_constant() {
                self.last_start[node] = self.now;
            }
            self.open.set(node, !timeline.present().1.is_full());
            self.vacant.set(node, timeline.is_constant());
        }
    }

    /// The most that a node can give at this instant.
    pub fn ceiling_now(&self, shape: ShapeId, node: NodeId) -> Option<Ceiling> {
        self.matcher.ceiling(shape, node, self.timelines[node].at(self.now)).ok()
    }

    /// Those of the nodes that are worth trying now.
    pub fn open_among(&self, shape: ShapeId, nodes: &NodeSet) -> NodeSet {
        if self.matcher.shape(shape).shares_cores { nodes.clone() } else { nodes.and(&self.open) }
    }

    /// Places the request so that it can stay for the whole span.
    ///
    /// With `sparing`, nodes that hold nothing now or later come last, because only they suit a job of any length.
    pub fn place(&mut self, shape: ShapeId, nodes: &NodeSet, span: Span, sparing: bool) -> Option<Placement> {
        if span.seconds() > 1 {
            for node in nodes.iter().filter(|&node| may_rise(self.last_start[node], span)) {
                let timeline = &self.timelines[node];
                let later = timeline.steps_from(span.start).skip(1).take_while(|(start, _)| *start < span.end);
                self.peaks[node].clone_from(timeline.at(span.start));
                later.for_each(|(_, usage)| self.peaks[node].cover(usage));
            }
        }
        let window = Window { timelines: &self.timelines, last_start: &self.last_start, peaks: &self.peaks, span };
        // The matcher ranks completing nodes just behind others of their weight.
        let completing = sparing.then_some(&self.vacant);
        let attempt = Attempt { completing, switches_waived: true, no_sharing: true, ..Attempt::new(shape, nodes) };
        self.matcher.place(&attempt, &window).ok()
    }

    /// The first start within `starts` from which a node has room at every moment of the stay, and its least ceiling.
    pub fn opening(&self, shape: ShapeId, node: NodeId, starts: Span, stay: Seconds) -> Option<(SimTime, Ceiling)> {
        let mut found: Option<(SimTime, Ceiling)> = None;
        for &(time, ref usage) in self.timelines[node].steps_from(starts.start) {
            match found {
                Some((start, _)) if time >= start + stay || time > self.last_start[node] => break,
                None if time >= starts.end => break,
                _ => {}
            }
            found = self.matcher.ceiling(shape, node, usage).ok().map(|here| match found {
                Some((start, least)) => {
                    (start, Ceiling { cpus: least.cpus.min(here.cpus), gpus: least.gpus.min(here.gpus) })
                }
                None => (time.max(starts.start), here),
            });
        }
        found.filter(|&(start, _)| start < starts.end)
    }

    /// The first start within `starts` at which the request can be placed on these nodes and stay.
    ///
    /// Room only appears where some node's step begins, and the matcher is asked only when the ceilings add up.
    pub fn earliest(
        &mut self,
        shape: ShapeId,
        nodes: &NodeSet,
        starts: Span,
        stay: Seconds,
    ) -> Option<(SimTime, Placement)> {
        let mut due: BinaryHeap<_> = BinaryHeap::new();
        let (mut possible, mut supply) = (NodeSet::none(self.timelines.len()), Supply::default());
        let (mut time, mut changed) = (starts.start, nodes.iter().collect::<Vec<_>>());
        loop {
            let mut gained = false;
            for node in changed.drain(..) {
                if possible.contains(node) {
                    supply.remove(self.ceilings[node]);
                    possible.remove(node);
                }
                let Some((start, ceiling)) = self.opening(shape, node, Span { start: time, ..starts }, stay) else {
                    continue;
                };
                let mut again = Some(start);
                if start == time {
                    self.ceilings[node] = ceiling;
                    supply.add(ceiling);
                    possible.insert(node);
                    gained = true;
                    again = self.timelines[node].steps_from(time).nth(1).map(|&(next, _)| next);
                }
                due.extend(again.filter(|&again| again < starts.end).map(|again| Reverse((again, node))));
            }
            if gained
                && supply.covers(self.matcher.shape(shape))
                && let Some(placement) = self.place(shape, &possible, Span { start: time, end: time + stay }, true)
            {
                return Some((time, placement));
            }
            Reverse((time, _)) = *due.peek()?;
            while let Some(&Reverse((_, node))) = due.peek().filter(|next| next.0.0 == time) {
                changed.push(node);
                due.pop();
            }
        }
    }
}
