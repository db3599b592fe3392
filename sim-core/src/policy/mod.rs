//! Textbook policies, and the interface for writing others.
