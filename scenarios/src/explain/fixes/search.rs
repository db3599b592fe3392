//! Finds the least of some edits that makes a test pass.

/// Up to this distance every value is tried.
const SCANNED: u64 = 64;

type Apply<T> = Box<dyn Fn(&mut T, u64)>;

/// One way to change a `T`, by a number that moves from its present value towards an extreme.
pub(super) struct Edit<T> {
    pub from: u64,
    pub to: u64,
    /// Whether every value beyond one that works is known to work.
    monotone: bool,
    apply: Apply<T>,
}

/// Edits by their position, each with its value.
pub(super) type Choice = Vec<(usize, u64)>;

impl<T: Clone> Edit<T> {
    /// An edit without a number.
    pub fn switch(apply: impl Fn(&mut T) + 'static) -> Self {
        Self::amount(0, 1, move |target, _| apply(target))
    }

    /// An edit of an amount, which never stops working once it does.
    pub fn amount(from: u64, to: u64, apply: impl Fn(&mut T, u64) + 'static) -> Self {
        Self { from, to, monotone: true, apply: Box::new(apply) }
    }

    /// An edit of a count, which other counts may bound on both sides.
    pub fn count(from: u64, to: u64, apply: impl Fn(&mut T, u64) + 'static) -> Self {
        Self { monotone: false, ..Self::amount(from, to, apply) }
    }

    /// The value nearest to the present one that works.
    pub fn nearest(&self, base: &T, works: &mut impl FnMut(&T) -> bool) -> Option<u64> {
        let value = |distance: u64| if self.to < self.from { self.from - distance } else { self.from + distance };
        let mut works_at = |distance| {
            let mut changed = base.clone();
            (self.apply)(&mut changed, value(distance));
            works(&changed)
        };
        let rungs = self.rungs();
        let position = rungs.iter().position(|&distance| works_at(distance))?;
        let (mut failing, mut working) = (position.checked_sub(1).map_or(0, |before| rungs[before]), rungs[position]);
        while working - failing > 1 {
            let middle = failing.midpoint(working);
            *(if works_at(middle) { &mut working } else { &mut failing }) = middle;
        }
        Some(value(working))
    }

    /// The distances that are tried before bisecting: dense at both ends of the range.
    fn rungs(&self) -> Vec<u64> {
        let span = self.from.abs_diff(self.to);
        let mut rungs: Vec<u64> = match span {
            _ if self.monotone => vec![span],
            ..=SCANNED => (1..=span).collect(),
            _ => (0..=span.ilog2()).flat_map(|power| [1 << power, span + 1 - (1 << power)]).collect(),
        };
        rungs.retain(|&distance| distance > 0);
        rungs.sort_unstable();
        rungs.dedup();
        rungs
    }
}

pub(super) fn applied<T: Clone>(edits: &[Edit<T>], choice: &[(usize, u64)], base: &T) -> T {
    let mut changed = base.clone();
    choice.iter().for_each(|&(position, value)| (edits[position].apply)(&mut changed, value));
    changed
}

/// Where no edit works alone: takes one after another to its extreme until the test passes, then gives back what it can.
pub(super) fn together<T: Clone>(
    edits: &[Edit<T>],
    order: impl Iterator<Item = usize>,
    base: &T,
    works: &mut impl FnMut(&T) -> bool,
) -> Option<Choice> {
    let mut choice = Choice::new();
    order.into_iter().find(|&position| {
        choice.push((position, edits[position].to));
        works(&applied(edits, &choice, base))
    })?;
    for index in (0..choice.len()).rev() {
        let edit = choice.remove(index);
        if !works(&applied(edits, &choice, base)) {
            choice.insert(index, edit);
        }
    }
    for index in (0..choice.len()).rev() {
        let (position, extreme) = choice.remove(index);
        let value = edits[position].nearest(&applied(edits, &choice, base), works);
        choice.insert(index, (position, value.unwrap_or(extreme)));
    }
    Some(choice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_breaking_point_is_exact_in_both_directions() {
        let set = |target: &mut u64, value| *target = value;
        assert_eq!(Edit::amount(1024, 1, set).nearest(&1024, &mut |value| *value <= 992), Some(992));
        assert_eq!(Edit::amount(4, 9000, set).nearest(&4, &mut |value| *value >= 77), Some(77));
        assert_eq!(Edit::count(1000, 1, set).nearest(&1000, &mut |value| (3..=20).contains(value)), Some(20));
        assert_eq!(Edit::count(1000, 1, set).nearest(&1000, &mut |_| false), None);
    }

    #[test]
    fn edits_that_are_not_needed_are_given_back() {
        let edits = [0, 1, 2].map(|index| Edit::amount(100, 1, move |all: &mut [u64; 3], value| all[index] = value));
        let choice = together(&edits, 0..3, &[100; 3], &mut |all| all[0] <= 40 && all[2] <= 7);
        assert_eq!(choice, Some(vec![(0, 40), (2, 7)]));
    }
}
