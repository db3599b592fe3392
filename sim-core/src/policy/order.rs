//! Orders of the queue.

/// What puts one waiting job ahead of another. Ties go to the earlier submission.
///
/// Below, `w` is the wait so far, `r` the estimated run time, `n` the CPUs and `s` the submit time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Least `s`.
    Arrival,
    /// Least `r`.
    Shortest,
    /// Greatest `r`.
    Longest,
    /// Least `r n`.
    SmallestArea,
    /// Greatest `r n`.
    LargestArea,
    /// Greatest `(w + r) / r`.
    Expansion,
    /// Greatest `(w / r)³ n`.
    Wfp3,
    /// Greatest `w / (r log₂ n)`, with one CPU counted as two.
    Unicep,
    /// Least `n log₁₀ r + 870 log₁₀ s`.
    F1,
    /// Greatest priority under the site's `Priority*` settings.
    Multifactor,
}

impl Order {
    /// The values of `policy.order`.
    pub const NAMES: [(&str, Self); 10] = [
        ("arrival", Self::Arrival),
        ("shortest", Self::Shortest),
        ("longest", Self::Longest),
        ("smallest-area", Self::SmallestArea),
        ("largest-area", Self::LargestArea),
        ("expansion", Self::Expansion),
        ("wfp3", Self::Wfp3),
        ("unicep", Self::Unicep),
        ("f1", Self::F1),
        ("multifactor", Self::Multifactor),
    ];
}
