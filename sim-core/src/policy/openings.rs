//! Where a pool may have room, width by width, so that a search need not begin at the present.

use super::machine::{ClassId, FOR_EVER};
use crate::metrics::Span;
use crate::trail::Mark;
use crate::{Seconds, SimTime};

/// No fit that starts before the next bound's time is longer than this.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub from: SimTime,
    pub longest: Seconds,
}

/// The bounds of one width, ascending in time and length. Before the first, nothing fits.
#[derive(Default)]
struct Stairs {
    /// Empty while nobody follows the width.
    bounds: Vec<Bound>,
    /// The releases since a job last asked.
    unread: usize,
    /// No release after this one has helped the width; `None` while nobody follows it.
    helped: Option<Mark>,
}

/// Bounds for the widths that have been searched for of late. Searches lower them and releases raise them.
pub(super) struct Openings {
    stairs: Vec<Stairs>,
    /// Those widths, the widest first.
    followed: Vec<(u32, ClassId)>,
    mark: Mark,
}

impl Openings {
    pub fn new(classes: usize) -> Self {
        Self { stairs: (0..classes).map(|_| Stairs::default()).collect(), followed: Vec::new(), mark: Mark::default() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.followed.is_empty()
    }

    /// The latest release.
    #[inline]
    pub fn mark(&self) -> Mark {
        self.mark
    }

    #[inline]
    pub fn count_release(&mut self) {
        self.mark = self.mark.next();
    }

    /// Whether the class is known to have gained no room since a mark.
    #[inline(always)]
    pub fn none_since(&self, class: ClassId, mark: Mark) -> bool {
        self.stairs[class].helped.unwrap_or(self.mark) <= mark
    }

    /// No fit of this length starts earlier. The width is followed from now on, for as long as jobs ask for it.
    #[inline(always)]
    pub fn earliest(&mut self, class: ClassId, width: u32, duration: Seconds) -> SimTime {
        let stairs = &mut self.stairs[class];
        stairs.unread = 0;
        match stairs.bounds.iter().find(|bound| bound.longest >= duration) {
            Some(bound) => bound.from,
            None => self.follow(class, width),
        }
    }

    #[inline(never)]
    fn follow(&mut self, class: ClassId, width: u32) -> SimTime {
        let unknown = Bound { from: SimTime(i64::MIN), longest: FOR_EVER };
        self.stairs[class].bounds.push(unknown);
        self.stairs[class].helped = Some(self.mark);
        self.followed.insert(self.followed.partition_point(|&(wider, _)| wider > width), (width, class));
        unknown.from
    }

    /// Notes a search that began at [`earliest`](Self::earliest) and until `end` met only shorter fits, of which
    /// each in `met` was the longest so far.
    #[inline]
    pub fn lower(&mut self, class: ClassId, duration: Seconds, met: &[Bound], end: SimTime) {
        let bounds = &mut self.stairs[class].bounds;
        let first = bounds.iter().take_while(|bound| bound.longest < duration).count();
        let last = first + bounds[first + 1..].iter().take_while(|bound| bound.from <= end).count();
        bounds[last].from = end;
        let before = first.checked_sub(1).map_or(0, |before| bounds[before].longest);
        let met = &met[met.iter().take_while(|bound| bound.longest <= before).count()..];
        if first < last || !met.is_empty() {
            bounds.splice(first..last, met.iter().copied());
        }
    }

    /// Notes that the latest release helps the widths above `from` and up to `to`. Those that have gone unasked for `patience`
    /// releases are dropped.
    ///
    /// `around` is asked for ever narrower widths, and gives a span that holds any new fit.
    #[inline]
    pub fn raise(&mut self, (from, to): (u32, u32), patience: usize, mut around: impl FnMut(u32) -> Span) {
        let mut any_dropped = false;
        let narrow_enough = &self.followed[self.followed.partition_point(|&(width, _)| width > to)..];
        for &(width, class) in narrow_enough.iter().take_while(|&&(width, _)| width > from) {
            let Stairs { bounds, unread, helped } = &mut self.stairs[class];
            *unread += 1;
            *helped = (*unread <= patience).then_some(self.mark);
            if helped.is_none() {
                bounds.clear();
                any_dropped = true;
                continue;
            }
            let around = around(width);
            let new = Bound { from: around.start, longest: around.seconds().min(FOR_EVER) };
            let covering = bounds.iter().take_while(|bound| bound.longest < new.longest).count();
            if bounds[covering].from > new.from {
                let first = bounds[..covering].iter().take_while(|bound| bound.from < new.from).count();
                let end = covering + usize::from(bounds[covering].longest == new.longest);
                bounds.splice(first..end, [new]);
            }
        }
        if any_dropped {
            self.followed.retain(|&(_, class)| !self.stairs[class].bounds.is_empty());
        }
    }
}
