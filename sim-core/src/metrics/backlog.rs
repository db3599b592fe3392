//! The times at which somebody waited, for the loss of capacity.

use super::jobs::share_awake;
use super::{JobResult, Span};
use crate::{Seconds, SimTime};

/// The union of all stays in the queue.
#[derive(Default)]
pub(super) struct Backlog {
    spans: Vec<Span>,
}

impl Backlog {
    #[inline(always)]
    pub fn add(&mut self, result: &JobResult<'_>, measured: Span) {
        for stay in result.stays_in_queue().map(|stay| stay.within(measured)).filter(|stay| stay.seconds() > 0) {
            if !self.spans.last_mut().is_some_and(|last| absorb(last, stay)) {
                self.spans.push(stay);
            }
        }
    }

    /// The CPU-seconds that no job held while somebody waited.
    pub fn idle_cpu_seconds<'a>(mut self, cpus: u64, results: impl Iterator<Item = JobResult<'a>>) -> f64 {
        self.spans.sort();
        self.spans.dedup_by(|later, earlier| absorb(earlier, *later));
        let Some(clock) = Clock::new(&self.spans) else { return 0.0 };
        let mut held = 0.0;
        for result in results {
            for (_, run, stay) in result.runs() {
                held +=
                    f64::from(run.cpus) * (clock.at(stay.end) - clock.at(stay.start)) as f64 * share_awake(run, stay);
            }
        }
        (cpus as f64 * clock.at(SimTime::NEVER) as f64 - held).max(0.0)
    }
}

/// Lengthens `span` by `other` if that begins within it.
fn absorb(span: &mut Span, other: Span) -> bool {
    let joins = (span.start..=span.end).contains(&other.start);
    if joins {
        span.end = span.end.max(other.end);
    }
    joins
}

/// A clock that runs only during some spans, which are in order and apart.
struct Clock {
    /// Each span with the clock's reading at its start.
    spans: Vec<(Span, Seconds)>,
    whole: Span,
    /// For each stretch of `1 << shift` seconds, and one more, the last span to begin by its start.
    index: Vec<u32>,
    shift: u32,
}

impl Clock {
    fn new(spans: &[Span]) -> Option<Self> {
        let whole = Span { start: spans.first()?.start, end: spans.last()?.end };
        let shift = (whole.seconds() / (8 * spans.len() as Seconds)).max(1).ilog2();
        let mut last = 0;
        let index = (0..=(whole.seconds() >> shift) + 1).map(|stretch| {
            last += spans[last + 1..].iter().take_while(|span| span.start <= whole.start + (stretch << shift)).count();
            last as u32
        });
        let readings = spans.iter().scan(0, |reading, &span| {
            *reading += span.seconds();
            Some((span, *reading - span.seconds()))
        });
        Some(Self { spans: readings.collect(), whole, index: index.collect(), shift })
    }

    #[inline]
    fn at(&self, time: SimTime) -> Seconds {
        let time = time.clamp(self.whole.start, self.whole.end);
        let stretch = ((time - self.whole.start) >> self.shift) as usize;
        let nearby = &self.spans[self.index[stretch] as usize..=self.index[stretch + 1] as usize];
        let (span, reading) = nearby[nearby[1..].partition_point(|(span, _)| span.start <= time)];
        reading + (time.min(span.end) - span.start)
    }
}
