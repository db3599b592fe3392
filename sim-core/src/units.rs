//! Time and memory.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

/// A length of time in whole seconds.
pub type Seconds = i64;

/// Seconds in a minute.
pub const MINUTE: Seconds = 60;
/// Seconds in an hour.
pub const HOUR: Seconds = 60 * MINUTE;
/// Seconds in a day.
pub const DAY: Seconds = 24 * HOUR;
/// How long Slurm expects a job without a time limit to run.
pub const YEAR: Seconds = 365 * DAY;

/// Whole seconds since the controller started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SimTime(pub i64);

impl SimTime {
    /// The moment the controller starts.
    pub const ZERO: Self = Self(0);
    /// Later than any event, with room to add a duration.
    pub const NEVER: Self = Self(i64::MAX / 4);

    /// The first multiple of `period` at or after this moment.
    pub fn ceil_to(self, period: Seconds) -> Self {
        Self(self.0 + (-self.0).rem_euclid(period))
    }

    /// The last multiple of `period` at or before this moment.
    pub fn floor_to(self, period: Seconds) -> Self {
        Self(self.0 - self.0.rem_euclid(period))
    }
}

impl Add<Seconds> for SimTime {
    type Output = Self;
    #[inline]
    fn add(self, seconds: Seconds) -> Self {
        Self(self.0 + seconds)
    }
}

impl Sub<Seconds> for SimTime {
    type Output = Self;
    #[inline]
    fn sub(self, seconds: Seconds) -> Self {
        Self(self.0 - seconds)
    }
}

impl Sub for SimTime {
    type Output = Seconds;
    #[inline]
    fn sub(self, earlier: Self) -> Seconds {
        self.0 - earlier.0
    }
}

/// A bound on run time. Every finite limit sorts before [`Limit::UNLIMITED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Limit(u32);

impl Limit {
    /// No bound.
    pub const UNLIMITED: Self = Self(u32::MAX);

    /// A limit of so many seconds; 136 years or more count as unlimited.
    pub fn of_seconds(seconds: Seconds) -> Self {
        Self(seconds.clamp(0, u32::MAX.into()) as u32)
    }

    /// A limit of so many minutes.
    pub fn of_minutes(minutes: i64) -> Self {
        Self::of_seconds(minutes.saturating_mul(MINUTE))
    }

    /// The length, unless unlimited.
    pub fn seconds(self) -> Option<Seconds> {
        (self != Self::UNLIMITED).then_some(self.0.into())
    }

    /// The length that a scheduler plans with.
    pub fn or_a_year(self) -> Seconds {
        self.seconds().unwrap_or(YEAR)
    }

    /// Rounded up to whole minutes, as Slurm stores it.
    pub fn in_whole_minutes(self) -> Self {
        self.seconds().map_or(self, |seconds| Self::of_minutes((seconds + MINUTE - 1) / MINUTE))
    }
}

/// Memory in mebibytes, which Slurm prints as MB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mib(pub u64);

impl Mib {
    /// No memory.
    pub const ZERO: Self = Self(0);

    /// What is left after taking `used`, or nothing.
    pub fn saturating_sub(self, used: Self) -> Self {
        Self(self.0.saturating_sub(used.0))
    }
}

impl Add for Mib {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Mib {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Mib {
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Mul<u64> for Mib {
    type Output = Self;
    #[inline]
    fn mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl Sum for Mib {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}
