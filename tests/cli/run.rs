//! `run` and its files.
