//! A plain pool of identical processors.

use rustc_hash::FxHashMap;

use super::machine::{Accepted, ClassId, FOR_EVER, Hold, Resources, Search, Size};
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

/// Free processors over time.
pub(super) struct Pool<'a> {
    workload: &'a Workload,
    free: Timeline<u32>,
    /// No hold starts later, so from here on free processors only grow.
    last_start: SimTime,
    /// The class of each set of options that the pool can hold.
    class_of: Vec<Option<ClassId>>,
    /// The processors of each class.
    widths: Vec<u32>,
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
        Self { workload, free: Timeline::constant(processors), last_start: SimTime(i64::MIN), class_of, widths }
    }

    /// The first start up to `latest` from which so many processors are free for so long, or at least until `enough`.
    #[inline]
    fn first_gap(&self, width: u32, duration: Seconds, latest: SimTime, enough: SimTime) -> Option<SimTime> {
        let mut steps = self.free.starts().iter().zip(self.free.values());
        loop {
            let (&start, _) = steps.find(|&(&start, &free)| free >= width || start > latest)?;
            if start > latest {
                return None;
            }
            let end = (start + duration).min(enough);
            match steps.find(|&(&next, &free)| free < width || next >= end) {
                Some((&next, _)) if next < end => {}
                _ => return Some(start),
            }
        }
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
    fn find(&mut self, Search { class, duration, latest, own }: Search<'_>) -> Option<Hold> {
        // From the start of its own reservation, a job has its processors anyway.
        let covered = own.map_or(SimTime::NEVER, |own| own.span.start);
        let cpus = self.widths[class];
        let start = self.first_gap(cpus, duration, latest.min(covered - 1), covered.min(self.last_start + 1))?;
        Some(Hold { span: Span { start, end: start + duration }, cpus, place: None })
    }

    #[inline]
    fn may_have_room(&mut self, class: ClassId) -> bool {
        self.widths[class] <= self.free.values()[0]
    }

    #[inline]
    fn longest_fit(&mut self, class: ClassId) -> Seconds {
        let (width, now) = (self.widths[class], self.free.starts()[0]);
        let mut steps = self.free.starts().iter().zip(self.free.values());
        match steps.find(|&(&start, &free)| free < width || start >= self.last_start) {
            Some((&start, &free)) if free < width => start - now,
            _ => FOR_EVER,
        }
    }

    #[inline]
    fn confirm_fit(&mut self, _class: ClassId, _duration: Seconds) -> bool {
        true
    }

    #[inline]
    fn take(&mut self, hold: &Hold) {
        self.last_start = self.last_start.max(hold.span.start);
        self.free.change(hold.span, |free| *free -= hold.cpus);
    }

    #[inline]
    fn give_back(&mut self, hold: &Hold) {
        self.free.change(hold.span, |free| *free += hold.cpus);
    }
}
