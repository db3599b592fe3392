//! A value that changes in steps over time.

use std::ops::Range;

use crate::SimTime;
use crate::metrics::Span;

/// Steps in order of time, no two neighbours equal. The last lasts for ever.
#[derive(Clone, Debug)]
pub(super) struct Timeline<T> {
    starts: Vec<SimTime>,
    values: Vec<T>,
}

impl<T: Clone + PartialEq> Timeline<T> {
    pub fn constant(value: T) -> Self {
        Self { starts: vec![SimTime(i64::MIN)], values: vec![value] }
    }

    /// When each step starts.
    pub fn starts(&self) -> &[SimTime] {
        &self.starts
    }

    /// Each step's value.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The step that holds this moment.
    #[inline]
    pub fn step_at(&self, time: SimTime) -> usize {
        match self.starts.get(1) {
            Some(&second) if second <= time => self.starts.partition_point(|&start| start <= time) - 1,
            _ => 0,
        }
    }

    /// The value at a moment.
    #[inline]
    pub fn at(&self, time: SimTime) -> &T {
        &self.values[self.step_at(time)]
    }

    /// When the step after this moment's starts.
    pub fn next_change(&self, time: SimTime) -> Option<SimTime> {
        self.starts.get(self.step_at(time) + 1).copied()
    }

    /// The steps that overlap a span of at least a second.
    pub fn steps_in(&self, span: Span) -> Range<usize> {
        self.step_at(span.start)..self.step_at(span.end - 1) + 1
    }

    /// Drops the past, so that the first step starts now.
    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        let past = self.step_at(now);
        if past > 0 {
            self.starts.drain(..past);
            self.values.drain(..past);
        }
        self.starts[0] = now;
    }

    /// Applies a reversible change to what is left of a span.
    #[inline]
    pub fn change(&mut self, span: Span, change: impl FnMut(&mut T)) {
        let start = span.start.max(self.starts[0]);
        if start < span.end {
            let (first, after) = (self.split_at(start), self.split_at(span.end));
            self.values[first..after].iter_mut().for_each(change);
            self.join_to_previous(after);
            self.join_to_previous(first);
        }
    }

    #[inline]
    fn split_at(&mut self, time: SimTime) -> usize {
        let step = self.step_at(time);
        if self.starts[step] == time {
            return step;
        }
        self.starts.insert(step + 1, time);
        self.values.insert(step + 1, self.values[step].clone());
        step + 1
    }

    #[inline]
    fn join_to_previous(&mut self, step: usize) {
        if step > 0 && self.values[step] == self.values[step - 1] {
            self.starts.remove(step);
            self.values.remove(step);
        }
    }
}
