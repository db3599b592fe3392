//! What differs between Slurm releases: the only place that compares versions.

/// A Slurm release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    /// The year, such as 26.
    pub year: u8,
    /// The month, such as 5.
    pub month: u8,
    /// The patch level; [`Release::LATEST_PATCH`] where none is given.
    pub patch: u8,
}

impl Default for Release {
    fn default() -> Self {
        Self::new(26, 5, Self::LATEST_PATCH)
    }
}

/// Declares each behaviour with the releases that have it.
macro_rules! behaviours {
    ($($(#[$doc:meta])+ $name:ident: $releases:expr,)*) => {
        /// The named behaviours of one release.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Behaviours {
            $($(#[$doc])+ pub $name: bool,)*
        }

        impl Release {
            /// How this release behaves.
            pub fn behaviours(self) -> Behaviours {
                Behaviours { $($name: ($releases).contains(&self),)* }
            }
        }
    };
}

impl Release {
    /// Stands for the last patch level of a release.
    pub const LATEST_PATCH: u8 = u8::MAX;

    /// The release `year.month.patch`.
    pub const fn new(year: u8, month: u8, patch: u8) -> Self {
        Self { year, month, patch }
    }
}

const fn v(year: u8, month: u8, patch: u8) -> Release {
    Release::new(year, month, patch)
}

behaviours! {
    /// `PriorityType` defaults to multifactor, not basic.
    defaults_to_multifactor: v(23, 11, 0)..,
    /// `SelectType` defaults to cons_tres, not linear.
    defaults_to_cons_tres: v(23, 11, 0)..,
    /// A backfill claim ends at the next multiple of the resolution, not the previous one.
    claim_end_rounds_up: v(24, 11, 0)..,
    /// An estimate first releases the jobs that end before the attempt's time.
    estimate_releases_ended_jobs: v(24, 11, 0)..,
    /// It also releases those that end exactly then.
    estimate_releases_jobs_ending_then: v(25, 5, 0)..,
    /// An estimate releases no job that ends after the retry time.
    estimate_stops_at_retry_time: v(24, 11, 0)..,
    /// An attempt without a better retry time falls back on a later slice.
    fallback_retry_time: v(24, 11, 0)..,
    /// An estimate is the last end on the chosen nodes, not the last of its whole batch.
    estimate_from_chosen_nodes: v(25, 5, 1)..,
    /// Backfill plans for nodes that another user holds exclusively.
    plans_on_owned_nodes: v(24, 11, 0)..,
    /// A blocked job in a FLEX or ANY_NODES reservation keeps others off unreserved nodes.
    flex_job_blocks_partition: v(24, 11, 0)..,
    /// A `--prefer` entry that finds its nodes busy blocks its partition.
    preferred_entry_blocks: ..v(25, 5, 0),
    /// Estimates take whole nodes under `OverSubscribe=EXCLUSIVE`.
    estimates_honour_exclusive_partitions: v(25, 11, 5)..,
    /// Licences are checked before placement and limits.
    licences_checked_first: ..v(24, 11, 0),
    /// A failure of the topology has its own pending reason.
    topology_reasons: v(26, 5, 0)..,
}
