//! The engine of queuecast: admission, placement, scheduling passes and metrics.
//!
//! A run takes a [`Site`] and a [`Workload`] and gives a [`Schedule`]. This crate knows nothing of files,
//! text formats, the wall clock or threads.

pub mod admission;
pub mod events;
pub mod explain;
mod ids;
pub mod matcher;
pub mod metrics;
mod node_set;
mod placements;
pub mod policy;
pub mod reason;
pub mod release;
pub mod run;
pub mod schedule;
pub mod site;
pub mod slurm;
mod trail;
mod units;
pub mod workload;

pub use ids::*;
pub use node_set::NodeSet;
pub use schedule::Schedule;
pub use site::Site;
pub use units::*;
pub use workload::Workload;
