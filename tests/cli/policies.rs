//! The textbook policies.
