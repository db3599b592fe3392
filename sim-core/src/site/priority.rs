//! Settings of the queue's order.

use crate::{DAY, MINUTE, Seconds};

/// `PriorityType` and the other `Priority*` settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Priority {
    /// `priority/multifactor`; otherwise `priority/basic`, and nothing below applies.
    pub multifactor: bool,
    /// `PriorityWeightAge`.
    pub age_weight: u32,
    /// `PriorityWeightAssoc`.
    pub association_weight: u32,
    /// `PriorityWeightFairshare`.
    pub fair_share_weight: u32,
    /// `PriorityWeightJobSize`.
    pub size_weight: u32,
    /// `PriorityWeightPartition`.
    pub partition_weight: u32,
    /// `PriorityWeightQOS`.
    pub qos_weight: u32,
    /// `PriorityWeightTRES` by TRES name.
    pub tres_weights: Vec<(String, f64)>,
    /// `PriorityMaxAge`.
    pub max_age: Seconds,
    /// `PriorityCalcPeriod`.
    pub period: Seconds,
    /// `PriorityDecayHalfLife`; 0 is no decay.
    pub half_life: Seconds,
    /// `PriorityUsageResetPeriod`.
    pub reset: Option<UsageReset>,
    /// `PriorityFavorSmall`.
    pub favour_small: bool,
    /// `FairShareDampeningFactor`.
    pub dampening: u32,
    /// `PriorityFlags`.
    pub flags: PriorityFlags,
}

impl Default for Priority {
    fn default() -> Self {
        Self {
            multifactor: true,
            age_weight: 0,
            association_weight: 0,
            fair_share_weight: 0,
            size_weight: 0,
            partition_weight: 0,
            qos_weight: 0,
            tres_weights: Vec::new(),
            max_age: 7 * DAY,
            period: 5 * MINUTE,
            half_life: 7 * DAY,
            reset: None,
            favour_small: false,
            dampening: 1,
            flags: PriorityFlags::default(),
        }
    }
}

/// `PriorityFlags`, each under its own name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PriorityFlags {
    pub accrue_always: bool,
    pub calculate_running: bool,
    pub depth_oblivious: bool,
    pub incr_only: bool,
    pub max_tres: bool,
    pub max_tres_gres: bool,
    pub no_fair_tree: bool,
    pub no_normal_assoc: bool,
    pub no_normal_part: bool,
    pub no_normal_qos: bool,
    pub no_normal_tres: bool,
    pub small_relative_to_time: bool,
}

/// When all usage is forgotten: at the local midnight that begins each such period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum UsageReset {
    /// Once, at second 0.
    Now,
    Daily,
    Weekly,
    Monthly,
    Quarterly,
    Yearly,
}
