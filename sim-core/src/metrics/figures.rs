//! The scalar metrics, each declared once with its name, unit and direction.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Hours by the name of a cause or a reason.
pub type HoursByCause = BTreeMap<String, f64>;

/// One scalar of a summary.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    /// Its key in `summary.json`.
    pub name: &'static str,
    /// A few words for a table or an axis.
    pub label: &'static str,
    /// What it is measured in.
    pub unit: Unit,
    /// Which way is an improvement.
    pub better: Better,
    read: fn(&Figures) -> Option<f64>,
}

impl Metric {
    /// The metric with this key, in any case.
    pub fn named(name: &str) -> Option<&'static Self> {
        METRICS.iter().find(|metric| metric.name.eq_ignore_ascii_case(name))
    }

    /// Its value, unless it is undefined, as a mean wait is where no job started.
    pub fn of(&self, figures: &Figures) -> Option<f64> {
        (self.read)(figures)
    }
}

/// What a metric is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A number of jobs.
    Count,
    /// Seconds.
    Seconds,
    /// A share of 1.
    Fraction,
    /// A number whose label names its unit, if it has one.
    Number,
}

/// Which way a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    /// Less is better.
    Lower,
    /// More is better.
    Higher,
    /// It only describes.
    Neither,
}

trait Scalar {
    fn value(self) -> Option<f64>;
}

impl Scalar for u64 {
    fn value(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Scalar for f64 {
    fn value(self) -> Option<f64> {
        Some(self)
    }
}

impl Scalar for Option<f64> {
    fn value(self) -> Option<f64> {
        self
    }
}

macro_rules! figures {
    ($($(#[$attribute:meta])* $name:ident: $type:ty = $label:literal, $unit:ident, $better:ident;)*) => {
        /// The scalars of a whole run or of one group of its jobs. Each array task counts as a job.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Figures {
            $($(#[$attribute])* pub $name: $type,)*
            /// Why GPUs stood idle; only for the whole run and for partitions, and only if causes were observed.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub idle_gpu_hours_by_cause: Option<HoursByCause>,
            /// The same for cores.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub idle_core_hours_by_cause: Option<HoursByCause>,
        }

        /// Every scalar, in the order of `summary.json`.
        pub const METRICS: &[Metric] = &[$(Metric {
            name: stringify!($name),
            label: $label,
            unit: Unit::$unit,
            better: Better::$better,
            read: |figures| figures.$name.value(),
        }),*];
    };
}

figures! {
    /// Jobs submitted: `started + rejected + never_started`.
    jobs: u64 = "Jobs", Count, Neither;
    /// Jobs that started at least once.
    started: u64 = "Started", Count, Higher;
    /// Jobs refused at submission.
    rejected: u64 = "Refused", Count, Lower;
    /// Jobs that were accepted and never started, whether cancelled while waiting or left pending.
    never_started: u64 = "Never started", Count, Lower;
    /// Jobs that could still not start when nothing more could happen.
    left_pending: u64 = "Left pending", Count, Lower;
    /// Jobs that ended by a cancellation, waiting or running.
    cancelled: u64 = "Cancelled", Count, Neither;
    /// Jobs killed at their time limit.
    timed_out: u64 = "Timed out", Count, Lower;
    /// Jobs displaced by another at least once.
    preempted: u64 = "Preempted", Count, Lower;
    /// Mean of first start minus submit, over started jobs.
    mean_wait_s: Option<f64> = "Mean wait", Seconds, Lower;
    /// The median wait.
    median_wait_s: Option<f64> = "Median wait", Seconds, Lower;
    /// The 95th percentile of the waits.
    p95_wait_s: Option<f64> = "95th-percentile wait", Seconds, Lower;
    /// The longest wait.
    max_wait_s: Option<f64> = "Longest wait", Seconds, Lower;
    /// Mean of last end minus submit, over started jobs.
    mean_turnaround_s: Option<f64> = "Mean turnaround", Seconds, Lower;
    /// Mean of turnaround over run time, with runs counted as 10 s or more and no value under 1.
    mean_bounded_slowdown: Option<f64> = "Mean bounded slowdown", Number, Lower;
    /// From the first submission to the last end, less any warm-up and cool-down.
    makespan_s: u64 = "Makespan", Seconds, Lower;
    /// Started jobs per hour of the whole run's makespan.
    jobs_per_hour: Option<f64> = "Jobs per hour", Number, Higher;
    /// The share of CPU time that jobs held: of a partition's nodes for a partition, else of the cluster.
    utilisation: Option<f64> = "CPU use", Fraction, Higher;
    /// The same for memory.
    memory_utilisation: Option<f64> = "Memory use", Fraction, Neither;
    /// The same for GPUs.
    gpu_utilisation: Option<f64> = "GPU use", Fraction, Higher;
    /// CPU-hours held.
    cpu_hours: f64 = "CPU-hours", Number, Neither;
    /// GPU-hours held.
    gpu_hours: f64 = "GPU-hours", Number, Neither;
    /// The share of started jobs that backfill started.
    share_backfilled: Option<f64> = "Backfilled", Fraction, Neither;
    /// CPU-hours of runs that preemption cut short.
    cpu_hours_lost_to_preemption: f64 = "CPU-hours lost to preemption", Number, Lower;
    /// GPU-hours of those runs.
    gpu_hours_lost_to_preemption: f64 = "GPU-hours lost to preemption", Number, Lower;
    /// CPU-hours of runs that a node failure or an administrator's requeue cut short.
    cpu_hours_lost_to_failures: f64 = "CPU-hours lost to failures", Number, Lower;
    /// GPU-hours of those runs.
    gpu_hours_lost_to_failures: f64 = "GPU-hours lost to failures", Number, Lower;
    /// The share of CPU time that stood idle while a job waited; only for the whole run.
    #[serde(skip_serializing_if = "Option::is_none")]
    loss_of_capacity: Option<f64> = "Loss of capacity", Fraction, Lower;
    /// Jain's index of the users' mean bounded slowdowns; only for the whole run.
    #[serde(skip_serializing_if = "Option::is_none")]
    user_fairness: Option<f64> = "Fairness between users", Number, Higher;
    /// Energy of nodes and GPUs; only for the whole run, and only if their power is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    energy_kwh: Option<f64> = "Energy (kWh)", Number, Lower;
}
