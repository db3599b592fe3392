//! The run times that policies plan with.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Settings;
use crate::{JobId, Limit, Seconds, UserId};

/// Keeps the errors apart from the run's other random draws.
const STREAM: u64 = u64::from_be_bytes(*b"estimate");

/// Where a job's planned run time comes from. No estimate exceeds the job's limit, and one that runs out becomes the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// The user's time limit.
    Limit,
    /// The true run time.
    Exact,
    /// The mean run time of the user's last two jobs to end; the limit until two have.
    LastTwo,
    /// The true run time with seeded error.
    Noisy,
}

impl Estimate {
    /// The values of `policy.estimate`.
    pub const NAMES: [(&str, Self); 4] =
        [("limit", Self::Limit), ("exact", Self::Exact), ("last-two", Self::LastTwo), ("noisy", Self::Noisy)];
}

/// Makes the estimates of one run.
pub(super) struct Estimator {
    source: Estimate,
    /// Each user's latest two run times.
    history: Vec<[Option<Seconds>; 2]>,
    /// Each job's error as a factor, drawn in advance so that every policy meets the same errors.
    factors: Vec<f64>,
}

impl Estimator {
    pub fn new(settings: &Settings, jobs: usize, users: usize, seed: u64) -> Self {
        let mut estimator = Self { source: settings.estimate, history: Vec::new(), factors: Vec::new() };
        match settings.estimate {
            Estimate::LastTwo => estimator.history = vec![[None; 2]; users],
            Estimate::Noisy => {
                let mut random = ChaCha8Rng::seed_from_u64(seed);
                random.set_stream(STREAM);
                let widest = 1.0 + settings.estimate_error;
                estimator.factors = (0..jobs).map(|_| widest.powf(random.random_range(-1.0..=1.0))).collect();
            }
            Estimate::Limit | Estimate::Exact => {}
        }
        estimator
    }

    /// At least a second, so that a job always holds what it runs on.
    #[inline]
    pub fn estimate(&self, job: JobId, user: UserId, runtime: Seconds, limit: Limit) -> Seconds {
        let estimate = match self.source {
            Estimate::Limit => None,
            Estimate::Exact => Some(runtime),
            Estimate::LastTwo => {
                self.history[user][0].zip(self.history[user][1]).map(|(one, other)| one.midpoint(other))
            }
            Estimate::Noisy => Some((runtime as f64 * self.factors[job]).round() as Seconds),
        };
        estimate.unwrap_or(Seconds::MAX).min(limit.or_a_year()).max(1)
    }

    #[inline]
    pub fn learn(&mut self, user: UserId, ran: Seconds) {
        if let Some(latest) = self.history.get_mut(user.index()) {
            *latest = [Some(ran), latest[0]];
        }
    }
}
