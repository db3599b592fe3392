//! The Standard Workload Format of the Parallel Workloads Archive, version 2.

mod read;
mod write;

pub(crate) use read::read;
pub use write::write;
