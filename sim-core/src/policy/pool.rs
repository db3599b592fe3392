//! A plain pool of identical processors.

use rustc_hash::FxHashMap;

use super::machine::{Accepted, ClassId, FOR_EVER, Hold, Resources, Search, Size};
use super::releases::{Mark, Releases};
use super::timeline::Timeline;
use crate::admission::{Refusal, SubmitError};
use crate::metrics::Span;
use crate::run::RunError;
use crate::site::Node;
use crate::{JobId, Limit, Seconds, SimTime, Site, Workload};

/// No slurm.conf can give a node this name.
const POOL: &str = "(pool)";

impl Site {
    /// One pool of identical processors, for the textbook policies. A job takes as many as it has CPUs.
    pub fn pool(processors: u32) -> Self {
        let node = Node { cpus: processors, cores_per_socket: processors, ..Node::named(POOL) };
        Self { nodes: vec![node], ..Self::default() }
    }

    /// The number of processors, if this is a plain pool.
    pub fn pool_size(&self) -> Option<u32> {
        self.nodes.first().filter(|node| node.name == POOL).map(|node| node.cpus)
    }
}

/// Some processors became free.
struct Rise {
    /// Jobs at most this wide were not held up there before.
    from: u32,
    /// Jobs wider than this still are.
    to: u32,
    /// When it ends.
    until: SimTime,
    /// The stretch around it in which more than `from` were then free. Any fit that it opens lies within this.
    gap: Span,
}

impl Rise {
    #[inline]
    fn may_help(&self, own: &Hold) -> bool {
        let long_enough =
            (self.gap.end >= own.span.start) | (self.gap.end - self.gap.start >= own.span.end - own.span.start);
        (self.from < own.cpus) & (own.cpus <= self.to) & (self.gap.start < own.span.start) & long_enough
    }
}

/// Going through more rises than this costs as much as searching afresh.
const RISES_KEPT: usize = 24;

/// Free processors over time.
pub(super) struct Pool<'a> {
    workload: &'a Workload,
    free: Timeline<u32>,
    rises: Releases<Rise>,
    /// No hold starts later, so from here on free processors only grow.
    last_start: SimTime,
    /// The class of each set of options that the pool can hold.
    class_of: Vec<Option<ClassId>>,
    /// The processors of each class.
    pub widths: Vec<u32>,
    pub processors: u32,
}

impl<'a> Pool<'a> {
    pub fn new(processors: u32, workload: &'a Workload) -> Self {
        let (mut known, mut widths) = (FxHashMap::default(), Vec::new());
        let class_of = workload.options.iter().map(|options| {
            let width = u32::try_from(options.resources.typed_cpus().max(1)).ok();
            let width = width.filter(|&width| width <= processors && options.client_error.is_none())?;
            Some(*known.entry(width).or_insert_with(|| {
                widths.push(width);
                ClassId::at(widths.len() - 1)
            }))
        });
        let class_of = class_of.collect();
        Self {
            workload,
            free: Timeline::constant(processors),
            rises: Releases::new(RISES_KEPT),
            last_start: SimTime(i64::MIN),
            class_of,
            widths,
            processors,
        }
    }

    /// The first of the `starts` from which so many processors are free for so long, or at least until `enough`.
    #[inline]
    fn first_gap(&self, width: u32, duration: Seconds, starts: Span, enough: SimTime) -> Option<SimTime> {
        let mut steps = self.free.steps_from(starts.start);
        loop {
            let &(start, _) = steps.find(|&&(start, free)| free >= width || start >= starts.end)?;
            let start = start.max(starts.start);
            if start >= starts.end {
                return None;
            }
            let end = (start + duration).min(enough);
            match steps.find(|&&(next, free)| free < width || next >= end) {
                Some(&(next, _)) if next < end => {}
                _ => return Some(start),
            }
        }
    }

    /// The starts before a reservation that may have opened since it was last searched for.
    #[inline]
    fn newly_open(&self, own: &Hold, starts: Span) -> Span {
        let starts = Span { end: starts.end.min(own.span.start), ..starts };
        let Some(rises) = self.rises.since(own.searched) else { return starts };
        let mut open = Span { start: SimTime::NEVER, end: starts.start };
        for rise in rises.iter().filter(|rise| rise.may_help(own)) {
            open = Span { start: open.start.min(rise.gap.start), end: open.end.max(rise.until) };
        }
        open.within(starts)
    }

    #[inline]
    fn release(&mut self, span: Span, cpus: u32) {
        let (mut from, mut to) = (u32::MAX, 0);
        self.free.change(span, |free| {
            from = from.min(*free);
            *free += cpus;
            to = to.max(*free);
        });
        let (last_start, start) = (self.last_start, span.start.max(self.free.present().0));
        let gap_start =
            self.free.steps_back_from(start).take_while(|step| step.1 > from).last().map_or(start, |step| step.0);
        let blocked = self.free.steps_from(start).find(|&&(time, free)| free <= from || time >= last_start);
        let gap_end = blocked.filter(|step| step.1 <= from).map_or(SimTime::NEVER, |step| step.0);
        self.rises.add(Rise { from, to, until: span.end, gap: Span { start: gap_start, end: gap_end } });
    }

    #[inline]
    fn claim(&mut self, span: Span, cpus: u32) {
        self.last_start = self.last_start.max(span.start);
        self.free.change(span, |free| *free -= cpus);
    }
}

impl Resources for Pool<'_> {
    #[inline]
    fn admit(&mut self, job: JobId) -> Result<Result<Accepted, Box<Refusal>>, RunError> {
        let job = &self.workload.jobs[job];
        let Some(class) = self.class_of[job.options] else {
            let error = self.workload.options[job.options].client_error.clone();
            return Ok(Err(Box::new(error.map_or(SubmitError::NodeConfiguration, SubmitError::Other).into())));
        };
        Ok(Ok(Accepted {
            class: Ok(class),
            size: Size { nodes: self.widths[class], cpus: self.widths[class], ..Size::default() },
            limit: job.time_limit.filter(|limit| limit.seconds() != Some(0)).unwrap_or(Limit::UNLIMITED),
            partition: None,
            association: None,
            qos: None,
        }))
    }

    #[inline]
    fn advance(&mut self, now: SimTime) {
        self.free.advance(now);
    }

    #[inline]
    fn mark(&mut self) -> Mark {
        self.rises.mark()
    }

    #[inline(always)]
    fn find(&mut self, Search { class, duration, latest, own }: Search<'_>) -> Option<Hold> {
        let (mut starts, mut enough) = (Span { start: self.free.present().0, end: latest + 1 }, self.last_start + 1);
        if let Some(own) = own {
            starts = self.newly_open(own, starts);
            // From the start of its own reservation, a job has its processors anyway.
            enough = enough.min(own.span.start);
        }
        if starts.start >= starts.end {
            return None;
        }
        let cpus = self.widths[class];
        let start = self.first_gap(cpus, duration, starts, enough)?;
        Some(Hold { span: Span { start, end: start + duration }, cpus, searched: self.mark(), place: None })
    }

    #[inline]
    fn may_have_room(&mut self, class: ClassId) -> bool {
        self.widths[class] <= self.free.present().1
    }

    #[inline]
    fn longest_fit(&mut self, class: ClassId) -> Seconds {
        let (width, now) = (self.widths[class], self.free.present().0);
        let mut steps = self.free.steps();
        match steps.find(|&&(start, free)| free < width || start >= self.last_start) {
            Some(&(start, free)) if free < width => start - now,
            _ => FOR_EVER,
        }
    }

    #[inline]
    fn confirm_fit(&mut self, _class: ClassId, _duration: Seconds) -> bool {
        true
    }

    #[inline]
    fn take(&mut self, hold: &Hold) {
        self.claim(hold.span, hold.cpus);
    }

    #[inline]
    fn give_back(&mut self, hold: &Hold) {
        self.release(hold.span, hold.cpus);
    }

    #[inline]
    fn exchange(&mut self, old: &Hold, new: &Hold) {
        self.claim(Span { end: new.span.end.min(old.span.start), ..new.span }, new.cpus);
        self.release(Span { start: old.span.start.max(new.span.end), ..old.span }, old.cpus);
    }
}
