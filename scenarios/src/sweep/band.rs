//! How far chance moves a number.

use serde::Serialize;

/// The lowest and highest value over the replicates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Band {
    /// The lowest.
    pub low: f64,
    /// The highest.
    pub high: f64,
}

impl Band {
    /// The band of these values, unless there are none.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let bands = values.into_iter().map(|value| Self { low: value, high: value });
        bands.reduce(|a, b| Self { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    /// Whether the value lies in it, ends included.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// A variant's value minus the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// For the trace as given.
    pub change: f64,
    /// Between any replicate of the one and any of the other.
    #[serde(flatten)]
    pub band: Band,
    /// Whether that band includes zero, so that the two bands overlap.
    pub noise: bool,
}

impl Difference {
    /// From the values of each replicate, of which the first is the trace as given and must have one.
    pub fn between(
        baseline: impl IntoIterator<Item = Option<f64>>,
        variant: impl IntoIterator<Item = Option<f64>>,
    ) -> Option<Self> {
        let ((before, was), (after, is)) = (as_given_and_band(baseline)?, as_given_and_band(variant)?);
        let band = Band { low: is.low - was.high, high: is.high - was.low };
        Some(Self { change: after - before, band, noise: band.contains(0.0) })
    }

    /// Whether it is a rise beyond the noise.
    pub fn is_rise(self) -> bool {
        self.band.low > 0.0
    }

    /// Whether it is a fall beyond the noise.
    pub fn is_fall(self) -> bool {
        self.band.high < 0.0
    }
}

fn as_given_and_band(values: impl IntoIterator<Item = Option<f64>>) -> Option<(f64, Band)> {
    let mut values = values.into_iter();
    let as_given = values.next()??;
    Some((as_given, Band::of(values.flatten().chain([as_given]))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_bands_are_noise() {
        let difference = Difference::between([100.0, 90.0].map(Some), [60.0, 95.0].map(Some)).unwrap();
        assert_eq!(difference, Difference { change: -40.0, band: Band { low: -40.0, high: 5.0 }, noise: true });
    }

    #[test]
    fn bands_apart_are_a_real_difference() {
        assert!(Difference::between([100.0, 90.0].map(Some), [Some(60.0), None, Some(89.0)]).unwrap().is_fall());
    }
}
