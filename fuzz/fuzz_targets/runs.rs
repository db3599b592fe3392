//! The runs.jsonl of a sweep, as `merge` reads it.
#![no_main]

use scenarios::sweep::{RUNS_FILE, Runs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(RUNS_FILE), bytes).unwrap();
    match Runs::merge(&[folder.path().to_owned()]) {
        Ok(runs) => assert!(runs.compare().replicates > 0),
        Err(error) => assert!(!error.remedy.is_empty(), "{error}"),
    }
});
