//! Which points to try next: all of a small space; of a large one an even spread, then ever closer around the best.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::space::Point;

/// Keeps the search's random numbers apart from those of other purposes under the same seed.
const STREAM: u64 = 0x7475_6e65;

pub(super) struct Search {
    sizes: Vec<u64>,
    /// How far from the best point to look along each dimension.
    strides: Vec<u64>,
    tried: BTreeSet<Point>,
    budget: usize,
}

impl Search {
    /// A search of at most `budget` points, with its first ones.
    pub fn begin(sizes: Vec<u64>, budget: usize, seed: u64) -> (Self, Vec<Point>) {
        let total = sizes.iter().copied().fold(1, u64::saturating_mul);
        let count = if total <= budget as u64 { total } else { (budget as u64 / 2).max(1) };
        let points = if count == total { every_point(&sizes) } else { spread(&sizes, count, seed) };
        let per_dimension = (count as f64).powf(1.0 / sizes.len() as f64).max(2.0);
        let strides = sizes.iter().map(|&size| (size as f64 / per_dimension).ceil() as u64).collect();
        let mut search = Self { sizes, strides, tried: BTreeSet::new(), budget };
        let points = search.untried(points);
        (search, points)
    }

    /// Untried neighbours of the best point so far; none once it is the best of its nearest, or the budget is spent.
    pub fn around(&mut self, best: &Point) -> Vec<Point> {
        loop {
            let moves = (0..best.len()).flat_map(|axis| {
                let (at, stride) = (best[axis], self.strides[axis]);
                [at.saturating_sub(stride), (at + stride).min(self.sizes[axis] - 1)].map(|to| (axis, to))
            });
            let points = moves.map(|(axis, to)| [&best[..axis], &[to], &best[axis + 1..]].concat()).collect();
            let points = self.untried(points);
            if !points.is_empty() || self.strides.iter().all(|&stride| stride <= 1) {
                return points;
            }
            self.strides.iter_mut().for_each(|stride| *stride = stride.div_ceil(2));
        }
    }

    fn untried(&mut self, mut points: Vec<Point>) -> Vec<Point> {
        points.retain(|point| self.tried.len() < self.budget && self.tried.insert(point.clone()));
        points
    }
}

fn every_point(sizes: &[u64]) -> Vec<Point> {
    sizes.iter().fold(vec![Vec::new()], |points, &size| {
        points.iter().flat_map(|point| (0..size).map(move |at| [point.as_slice(), &[at]].concat())).collect()
    })
}

/// A Latin hypercube: along each dimension the points are evenly spaced from end to end.
fn spread(sizes: &[u64], count: u64, seed: u64) -> Vec<Point> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(STREAM);
    let mut points = vec![Point::new(); count as usize];
    for &size in sizes {
        let gaps = (count - 1).max(1);
        let mut positions: Vec<u64> = (0..count).map(|index| (index * (size - 1) + gaps / 2) / gaps).collect();
        positions.shuffle(&mut random);
        points.iter_mut().zip(positions).for_each(|(point, at)| point.push(at));
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The best point found, and how many were tried.
    fn minimise(sizes: &[u64], budget: usize, loss: impl Fn(&Point) -> u64) -> (Point, usize) {
        let (mut search, mut tried) = Search::begin(sizes.to_vec(), budget, 1);
        loop {
            let best = tried.iter().min_by_key(|point| loss(point)).unwrap().clone();
            let more = search.around(&best);
            if more.is_empty() {
                return (best, tried.len());
            }
            tried.extend(more);
        }
    }

    #[test]
    fn finds_the_exact_edge_of_what_is_feasible() {
        for edge in (0..1000).step_by(37) {
            let (best, tried) = minimise(&[1000], 40, |point| if point[0] < edge { 5000 - point[0] } else { point[0] });
            assert_eq!(best, [edge]);
            assert!(tried <= 40);
        }
    }

    #[test]
    fn finds_the_bottom_of_a_bowl() {
        assert_eq!(minimise(&[200, 50], 80, |point| point[0].abs_diff(133) + point[1].abs_diff(7)).0, [133, 7]);
    }

    #[test]
    fn tries_all_of_a_small_space() {
        assert_eq!(minimise(&[3, 4], 12, |point| u64::from(point != &[2, 1])), (vec![2, 1], 12));
    }
}
