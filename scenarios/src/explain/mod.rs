//! Explanations that are driven and verified by simulation: what a request gets, why a job waited, and which traps a
//! configuration holds. Every fix in them has been simulated.

mod bench;
mod check;
mod fixes;
mod keys;
mod remedies;
mod trial;
mod wait;

pub(crate) use bench::alone;
pub use check::{Audit, Finding, Issue, Probe, Symptom};
pub use fixes::{Change, Fix, Leeway};
pub use keys::{default_key, limit_key, memory_key};
pub use remedies::Remedy;
pub use trial::{Flaw, Trial, Verdict};
pub use wait::{Period, Wait};
