//! Durations, sizes, counts and moments.
#![no_main]

use sim_core::SimTime;
use slurm_formats::values::{self, Clock};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(limit) = values::time_limit(text) {
        assert_eq!(values::time_limit(&values::time_limit_text(limit)), Ok(limit));
    }
    assert!(values::fractional_memory(text).ok() <= Some(values::MAX_MEMORY));
    assert!(values::count::<u32>(text).is_err() || values::count::<u64>(text).is_ok());
    let clock = Clock::default();
    if let Ok(time) = clock.time(text, SimTime::ZERO) {
        assert_eq!(clock.time(&clock.text(time), SimTime::ZERO), Ok(time));
    }
});
