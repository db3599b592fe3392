//! Jobs files, SWF, completion logs and every form of sacct output.
#![no_main]

use workloads::{ReadOptions, TimeZone, Trace};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = ReadOptions { time_zone: Some(TimeZone::UTC), ..ReadOptions::default() };
    if let Ok(Trace { workload, .. }) = Trace::from_text("jobs", text, &options) {
        for job in &workload.jobs {
            assert!(job.runtime >= 0 && job.user.index() < workload.users.len());
            assert!(job.options.index() < workload.options.len());
        }
    }
});
