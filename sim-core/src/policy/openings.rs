//! Where room has lately opened on a pool, width by width. A reservation can only move into one of these places.

use super::machine::ClassId;
use crate::Seconds;
use crate::metrics::Span;
use crate::trail::Mark;

/// Processors were freed, and made room for a width at some moment where it had none.
pub(super) struct Opening {
    /// The release.
    pub mark: Mark,
    /// When they were freed for.
    pub freed: Span,
    /// That span with the room on either side. Any fit that it opened lies within this.
    pub around: Span,
    /// None of those fits is longer.
    pub longest: Seconds,
}

/// The openings of one width.
#[derive(Default)]
struct Log {
    entries: Vec<Opening>,
    /// It has every opening after this mark; `None` while nobody follows it.
    complete_after: Option<Mark>,
    /// The entries since a job last asked.
    unread: usize,
}

/// Logs for the widths that have had a reservation of late.
pub(super) struct Openings {
    logs: Vec<Log>,
    /// Those widths, the widest first.
    followed: Vec<(u32, ClassId)>,
    mark: Mark,
}

impl Openings {
    pub fn new(classes: usize) -> Self {
        Self { logs: (0..classes).map(|_| Log::default()).collect(), followed: Vec::new(), mark: Mark::default() }
    }

    /// The present.
    #[inline]
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Keeps the class's log from now on, for as long as jobs ask for it.
    #[inline]
    pub fn follow(&mut self, class: ClassId, width: u32) {
        let log = &mut self.logs[class];
        log.unread = 0;
        if log.complete_after.is_none() {
            log.complete_after = Some(self.mark);
            self.followed.insert(self.followed.partition_point(|&(wider, _)| wider > width), (width, class));
        }
    }

    /// The class's openings after a mark, the latest first, unless some are forgotten.
    #[inline]
    pub fn since(&mut self, class: ClassId, mark: Mark) -> Option<impl Iterator<Item = &mut Opening>> {
        let log = &mut self.logs[class];
        log.complete_after.filter(|&complete_after| complete_after <= mark)?;
        Some(log.entries.iter_mut().rev().take_while(move |opening| opening.mark > mark))
    }

    /// Notes a release that helps the widths above `from` and up to `to`, and keeps about `depth` entries for each.
    ///
    /// `around` is asked for ever narrower widths.
    #[inline]
    pub fn add(&mut self, freed: Span, (from, to): (u32, u32), depth: usize, mut around: impl FnMut(u32) -> Span) {
        self.mark = self.mark.next();
        let mut any_dropped = false;
        let narrow_enough = &self.followed[self.followed.partition_point(|&(width, _)| width > to)..];
        for &(width, class) in narrow_enough.iter().take_while(|&&(width, _)| width > from) {
            let (log, around) = (&mut self.logs[class], around(width));
            log.entries.push(Opening { mark: self.mark, freed, around, longest: around.end - around.start });
            log.unread += 1;
            if log.unread > depth {
                log.entries.clear();
                (log.complete_after, any_dropped) = (None, true);
            } else if log.entries.len() > 3 * depth {
                log.complete_after = log.entries.drain(..log.entries.len() - depth).next_back().map(|last| last.mark);
            }
        }
        if any_dropped {
            self.followed.retain(|&(_, class)| self.logs[class].complete_after.is_some());
        }
    }
}
