//! Integrates counts of idle cores and GPUs over a time whose end is known only afterwards.

use super::IdleCause;
use crate::metrics::{Figures, HoursByCause, Span};
use crate::{HOUR, SimTime};

pub(super) const CORES: usize = 0;
pub(super) const GPUS: usize = 1;

/// A figure for cores and for GPUs under each cause.
pub(super) type ByCause<T> = [[T; IdleCause::ALL.len()]; 2];

/// Idle time under each cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct IdleHours {
    seconds: ByCause<i64>,
}

impl IdleHours {
    pub(super) fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        parts.fold(Self::default(), |mut sum, part| {
            let pairs = sum.seconds.as_flattened_mut().iter_mut().zip(part.seconds.as_flattened());
            pairs.for_each(|(sum, part)| *sum += part);
            sum
        })
    }

    /// Enters every cause in a summary's figures.
    pub fn enter(&self, figures: &mut Figures) {
        let hours = |unit: usize| -> HoursByCause {
            let causes = IdleCause::ALL.into_iter().zip(self.seconds[unit]);
            causes.map(|(cause, seconds)| (cause.name().to_owned(), seconds as f64 / HOUR as f64)).collect()
        };
        figures.idle_core_hours_by_cause = Some(hours(CORES));
        figures.idle_gpu_hours_by_cause = Some(hours(GPUS));
    }
}

/// A count, and the sum of its changes weighted by their times; the integral up to `end` is `count × end − moment`.
#[derive(Clone, Copy, Default)]
struct Integral {
    count: i64,
    moment: i64,
}

impl Integral {
    #[inline]
    fn add(&mut self, change: i64, time: i64) {
        self.count += change;
        self.moment += change * time;
    }
}

struct Change {
    time: i64,
    zone: usize,
    unit: usize,
    cause: IdleCause,
    by: i64,
}

pub(super) struct Account {
    bounds: Span,
    /// Seconds into the bounds.
    time: i64,
    /// Whether the present is known to lie before the end.
    certain: bool,
    zones: Vec<ByCause<Integral>>,
    /// Changes since the last job ended, which may turn out to lie after the end.
    doubtful: Vec<Change>,
}

impl Account {
    pub fn new(bounds: Span, zones: usize) -> Self {
        Self { bounds, time: 0, certain: false, zones: vec![Default::default(); zones], doubtful: Vec::new() }
    }

    #[inline]
    fn offset(&self, time: SimTime) -> i64 {
        (time.min(self.bounds.end) - self.bounds.start).max(0)
    }

    #[inline]
    pub fn advance(&mut self, now: SimTime, certain: bool) {
        (self.time, self.certain) = (self.offset(now), certain);
        if certain && !self.doubtful.is_empty() {
            self.confirm(self.time);
        }
    }

    #[inline]
    pub fn change(&mut self, zone: usize, unit: usize, cause: IdleCause, by: i64) {
        if self.certain {
            self.zones[zone][unit][cause as usize].add(by, self.time);
        } else if by != 0 {
            self.doubtful.push(Change { time: self.time, zone, unit, cause, by });
        }
    }

    fn confirm(&mut self, until: i64) {
        for Change { time, zone, unit, cause, by } in self.doubtful.drain(..).filter(|change| change.time <= until) {
            self.zones[zone][unit][cause as usize].add(by, time);
        }
    }

    pub fn close(&mut self, end: SimTime) -> Vec<IdleHours> {
        let end = self.offset(end);
        self.confirm(end);
        let seconds = |integral: Integral| integral.count * end - integral.moment;
        self.zones.iter().map(|zone| IdleHours { seconds: zone.map(|unit| unit.map(seconds)) }).collect()
    }
}
