//! Benchmarks of the matcher.

fn main() {}
