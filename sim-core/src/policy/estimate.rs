//! The run times that policies plan with.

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
