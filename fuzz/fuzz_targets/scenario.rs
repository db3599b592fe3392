//! Scenario files.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = scenarios::Scenario::parse("study.toml".as_ref(), text) {
        assert!(!error.remedy.is_empty(), "{error}");
    }
});
