//! The arguments of `--vary`, `--range`, `--require`, `--metric` and `--shard`, one to a line. Settings are then run.
#![no_main]

use scenarios::measure::{Condition, Measure};
use scenarios::sweep::Shard;
use scenarios::tune::Range;
use scenarios::{Axis, Depth, Setting, Study, Variant};
use slurm_formats::SiteFiles;

thread_local! {
    static STUDY: Study = SiteFiles::from_text(queuecast_fuzz::CLUSTER).and_then(queuecast_fuzz::study).unwrap();
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for line in text.lines() {
        let _ = (Axis::parse(line), Condition::parse(line), Measure::parse(line), line.parse::<Shard>());
        let _ = Setting::parse(line).and_then(Range::parse);
    }
    let variant = Variant::of(text.lines().filter_map(|line| Setting::parse(line).ok()));
    if let Err(error) = STUDY.with(|study| study.case(&variant)?.replicate(1, Depth::Causes)) {
        assert!(!error.remedy.is_empty(), "{error}");
    }
});
