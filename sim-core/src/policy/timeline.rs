//! A value that changes in steps over time.

use crate::SimTime;
use crate::metrics::Span;

/// Steps of which no two neighbours are equal. The last lasts for ever.
///
/// They are stored latest first, because most changes are near the present and so move few others.
#[derive(Clone, Debug)]
pub(super) struct Timeline<T> {
    steps: Vec<(SimTime, T)>,
}

/// The steps on either side of a span, latest first; none if the span has passed.
pub(super) struct Surroundings<'a, T> {
    /// From the one that holds its start back to the present.
    pub before: &'a [(SimTime, T)],
    /// From the last back to the one that holds its end.
    pub after: &'a [(SimTime, T)],
}

impl<T: Clone + PartialEq> Timeline<T> {
    pub fn constant(value: T) -> Self {
        Self { steps: vec![(SimTime(i64::MIN), value)] }
    }

    /// The first step, with its start.
    #[inline]
    pub fn present(&self) -> &(SimTime, T) {
        &self.steps[self.steps.len() - 1]
    }

    pub fn is_constant(&self) -> bool {
        self.steps.len() == 1
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// The steps in order of time, with their starts.
    #[inline]
    pub fn steps(&self) -> impl Iterator<Item = &(SimTime, T)> {
        self.steps.iter().rev()
    }

    /// The steps from the one that holds this moment.
    #[inline]
    pub fn steps_from(&self, time: SimTime) -> impl Iterator<Item = &(SimTime, T)> {
        self.steps[..=self.position(time)].iter().rev()
    }

    /// The steps from the one that holds this moment back to the present.
    #[inline]
    pub fn steps_back_from(&self, time: SimTime) -> impl Iterator<Item = &(SimTime, T)> {
        self.steps[self.position(time)..].iter()
    }

    /// The value at a moment.
    #[inline]
    pub fn at(&self, time: SimTime) -> &T {
        &self.steps[self.position(time)].1
    }

    #[inline]
    fn position(&self, time: SimTime) -> usize {
        match self.steps[..] {
            [.., (second, _), _] if second <= time => self.steps.partition_point(|&(start, _)| start > time),
            _ => self.steps.len() - 1,
        }
    }

    /// Drops the past, so that the first step starts now.
    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        while let [.., (next, _), _] = self.steps[..]
            && next <= now
        {
            self.steps.pop();
        }
        self.steps.last_mut().into_iter().for_each(|(start, _)| *start = now);
    }

    /// Applies a reversible change to what is left of a span.
    #[inline(always)]
    pub fn change(&mut self, span: Span, mut change: impl FnMut(&mut T)) -> Surroundings<'_, T> {
        let start = span.start.max(self.present().0);
        if start >= span.end {
            return Surroundings { before: &[], after: &[] };
        }
        let mut first = self.position(start);
        if self.steps[first].0 < start {
            self.steps.insert(first, (start, self.steps[first].1.clone()));
        }
        let mut last = first;
        let (later, rest) = self.steps.split_at_mut(first);
        let mut value = &mut rest[0].1;
        for (_, next) in later.iter_mut().rev().take_while(|(start, _)| *start < span.end) {
            change(std::mem::replace(&mut value, next));
            last -= 1;
        }
        let unchanged = value.clone();
        change(value);
        if last == 0 || self.steps[last - 1].0 > span.end {
            self.steps.insert(last, (span.end, unchanged));
            first += 1;
        } else if self.steps[last - 1].1 == self.steps[last].1 {
            self.steps.remove(last - 1);
            (first, last) = (first - 1, last - 1);
        } else {
            last -= 1;
        }
        if self.steps.get(first + 1).is_some_and(|(_, before)| *before == self.steps[first].1) {
            self.steps.remove(first);
        }
        Surroundings { before: &self.steps[first..], after: &self.steps[..=last] }
    }
}
