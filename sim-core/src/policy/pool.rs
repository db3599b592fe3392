//! A plain pool of identical processors.

use rustc_hash::FxHashMap;

use super::machine::{Accepted, ClassId, FOR_EVER, Hold, Resources, Search, Size};
use super::openings::{Opening, Openings};
use super::timeline::{Surroundings, Timeline};
use crate::admission::{Refusal, SubmitError};
use crate::metrics::Span;
use crate::run::RunError;
use crate::site::Node;
use crate::trail::Mark;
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

/// Going through an opening costs as much as a fresh search does for so many steps.
const STEPS_PER_OPENING: usize = 4;
const FEWEST_OPENINGS_KEPT: usize = 8;

/// Free processors over time.
pub(super) struct Pool<'a> {
    workload: &'a Workload,
    free: Timeline<u32>,
    openings: Openings,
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
            openings: Openings::new(widths.len()),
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

    /// The first start before `end` to which a reservation can move.
    #[inline]
    fn earlier_start(&mut self, class: ClassId, own: &Hold, end: SimTime) -> Option<SimTime> {
        let (width, now, duration) = (self.widths[class], self.free.present().0, own.span.end - own.span.start);
        let end = end.min(own.span.start);
        let Some(openings) = self.openings.since(class, own.searched) else {
            // From the start of its own reservation, a job has its processors anyway.
            return self.first_gap(width, duration, Span { start: now, end }, own.span.start);
        };
        let (mut first, mut may_slide) = (end, false);
        for opening in openings {
            let Opening { freed, around, longest, .. } = *opening;
            may_slide |= (freed.start < own.span.start) & (own.span.start <= freed.end);
            if (longest >= duration) & (around.start < first) & (around.start + duration <= own.span.start) {
                first = first_fit_in(opening, &self.free, width, duration, first);
            }
        }
        if may_slide && now < own.span.start {
            let room = self.free.steps_back_from(own.span.start - 1).take_while(|&&(_, free)| free >= width);
            first = room.last().map_or(first, |&(start, _)| start.min(first));
        }
        (first < end).then_some(first)
    }

    #[inline]
    fn release(&mut self, span: Span, cpus: u32) {
        let freed = Span { start: span.start.max(self.free.present().0), ..span };
        let depth = FEWEST_OPENINGS_KEPT.max(self.free.len() / STEPS_PER_OPENING);
        let (mut from, mut to) = (u32::MAX, 0);
        let Surroundings { mut before, mut after } = self.free.change(freed, |free| {
            from = from.min(*free);
            *free += cpus;
            to = to.max(*free);
        });
        let mut around = freed;
        self.openings.add(freed, (from, to), depth, |width| {
            while let [(start, free), earlier @ ..] = before
                && *free >= width
            {
                (around.start, before) = (*start, earlier);
            }
            while let [later @ .., (start, free)] = after
                && *free >= width
            {
                after = if *start >= self.last_start { &[] } else { later };
                around.end = after.last().map_or(SimTime::NEVER, |&(next, _)| next);
            }
            around
        });
    }

    #[inline]
    fn claim(&mut self, span: Span, cpus: u32) {
        self.last_start = self.last_start.max(span.start);
        self.free.change(span, |free| *free -= cpus);
    }
}

/// The first start before `end` of a fit that the opening made, or else `end`. What a search learns spares the next.
#[inline]
fn first_fit_in(opening: &mut Opening, free: &Timeline<u32>, width: u32, duration: Seconds, end: SimTime) -> SimTime {
    let (mut start, mut longest) = (opening.around.start.max(free.present().0), 0);
    let mut has_room = true;
    for &(time, free) in free.steps_from(start) {
        start = if has_room { start } else { time };
        (longest, has_room) = (longest.max(time - start), free >= width);
        if (longest >= duration) | (start >= end.min(opening.freed.end)) {
            break;
        }
    }
    if longest < duration && start >= opening.freed.end {
        opening.longest = longest;
        return end;
    }
    start.min(end)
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
        self.openings.mark()
    }

    #[inline(always)]
    fn find(&mut self, Search { class, duration, latest, own }: Search<'_>) -> Option<Hold> {
        let (cpus, starts) = (self.widths[class], Span { start: self.free.present().0, end: latest + 1 });
        let start = match own {
            Some(own) => self.earlier_start(class, own, starts.end),
            None => self.first_gap(cpus, duration, starts, self.last_start + 1),
        };
        if latest > starts.start {
            self.openings.follow(class, cpus);
        }
        let start = start?;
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
