//! Searching settings for an objective under constraints.

mod goal;

pub use goal::{Aim, Goal, Range};
