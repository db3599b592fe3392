//! Benchmarks of queuecast.
