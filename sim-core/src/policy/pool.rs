//! A plain pool of identical processors.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::machine::{Accepted, ClassId, FOR_EVER, Hold, Resources, Search, Size};
use super::openings::{Bound, Openings};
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

/// A shorter timeline is quicker to search than to keep openings for.
const FEWEST_STEPS_TO_SKIP: usize = 24;
/// Following a width through a release costs as much as a fresh search does for so many steps.
const STEPS_PER_RELEASE: usize = 4;
const FEWEST_RELEASES_FOLLOWED: usize = 8;

/// Free processors over time.
pub(super) struct Pool<'a> {
    workload: &'a Workload,
    free: Timeline<u32>,
    openings: Openings,
    releases: Mark,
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
            releases: Mark::default(),
            last_start: SimTime(i64::MIN),
            class_of,
            widths,
            processors,
        }
    }

    /// The first of the `starts` from which so many processors are free for so long, or else a time from their end
    /// on before which there is none. Each shorter stretch of room on the way is shown to `met`.
    #[inline(always)]
    fn first_gap(&self, width: u32, duration: Seconds, starts: Span, mut met: impl FnMut(Bound)) -> SimTime {
        let mut steps = self.free.steps_from(starts.start);
        loop {
            let step = steps.find(|&&(start, free)| free >= width || start >= starts.end);
            let start = step.map_or(starts.end, |&(start, _)| start.max(starts.start));
            if start >= starts.end {
                return start;
            }
            let end = (start + duration).min(self.last_start + 1);
            match steps.find(|&&(next, free)| free < width || next >= end) {
                Some(&(next, _)) if next < end => met(Bound { from: start, longest: next - start }),
                _ => return start,
            }
        }
    }

    /// The first start before `end` of a fit beside all holds.
    #[inline(always)]
    fn first_fit(&mut self, class: ClassId, duration: Seconds, end: SimTime) -> Option<SimTime> {
        let (width, now) = (self.widths[class], self.free.present().0);
        let start = if end <= now + 1 || self.free.len() < FEWEST_STEPS_TO_SKIP {
            self.first_gap(width, duration, Span { start: now, end }, |_| {})
        } else {
            match self.openings.earliest(class, width, duration).max(now) {
                start if start < end => self.search_and_learn(class, duration, Span { start, end }),
                start => start,
            }
        };
        (start < end).then_some(start)
    }

    #[inline(never)]
    fn search_and_learn(&mut self, class: ClassId, duration: Seconds, starts: Span) -> SimTime {
        let (mut met, mut longest) = (SmallVec::<[Bound; 16]>::new(), 0);
        let start = self.first_gap(self.widths[class], duration, starts, |gap| {
            if gap.longest > longest {
                longest = gap.longest;
                met.push(gap);
            }
        });
        self.openings.lower(class, duration, &met, start);
        start
    }

    /// The first start before `end` to which a reservation can move: into a gap, or into the room just before it.
    #[inline(always)]
    fn earlier_start(&mut self, class: ClassId, own: Span, end: SimTime) -> Option<SimTime> {
        if own.start <= self.free.present().0 {
            return None;
        }
        let (width, duration) = (self.widths[class], own.end - own.start);
        self.first_fit(class, duration, end.min(own.start - duration)).or_else(|| {
            let room = self.free.steps_back_from(own.start - 1).take_while(|&&(_, free)| free >= width);
            room.last().map(|&(start, _)| start).filter(|&start| start < end)
        })
    }

    #[inline(always)]
    fn release(&mut self, span: Span, cpus: u32) {
        self.releases = self.releases.next();
        if span.end <= self.free.present().0 {
            return;
        }
        self.openings.count_release();
        if self.openings.is_empty() {
            self.free.change(span, |free| *free += cpus);
        } else {
            self.release_and_note(span, cpus);
        }
    }

    #[inline(never)]
    fn release_and_note(&mut self, span: Span, cpus: u32) {
        let freed = Span { start: span.start.max(self.free.present().0), ..span };
        let patience = FEWEST_RELEASES_FOLLOWED.max(self.free.len() / STEPS_PER_RELEASE);
        let (mut from, mut to) = (u32::MAX, 0);
        let Surroundings { mut before, mut after } = self.free.change(freed, |free| {
            from = from.min(*free);
            *free += cpus;
            to = to.max(*free);
        });
        let mut around = freed;
        self.openings.raise((from, to), patience, |width| {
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

    #[inline(always)]
    fn claim(&mut self, span: Span, cpus: u32) {
        self.last_start = self.last_start.max(span.start);
        self.free.change(span, |free| *free -= cpus);
    }
}

impl Resources for Pool<'_> {
    #[inline(always)]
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
        self.releases
    }

    #[inline]
    fn gains(&mut self) -> Mark {
        self.openings.mark()
    }

    #[inline(always)]
    fn find(&mut self, Search { class, duration, latest, own }: Search<'_>) -> Option<Hold> {
        let start = match own {
            Some(own) if self.openings.none_since(class, own.searched) => None,
            Some(own) => self.earlier_start(class, own.span, latest + 1),
            None => self.first_fit(class, duration, latest + 1),
        }?;
        let cpus = self.widths[class];
        Some(Hold { span: Span { start, end: start + duration }, cpus, searched: self.gains(), place: None })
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

    #[inline(always)]
    fn take(&mut self, hold: &Hold) {
        self.claim(hold.span, hold.cpus);
    }

    #[inline(always)]
    fn give_back(&mut self, hold: &Hold) {
        self.release(hold.span, hold.cpus);
    }

    #[inline]
    fn exchange(&mut self, old: &Hold, new: &Hold) {
        self.claim(Span { end: new.span.end.min(old.span.start), ..new.span }, new.cpus);
        self.release(Span { start: old.span.start.max(new.span.end), ..old.span }, old.cpus);
    }
}
