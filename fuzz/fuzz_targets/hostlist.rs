//! Lists of names, which must survive compression.
#![no_main]

use slurm_formats::hostlist::{compress, count, expand};

libfuzzer_sys::fuzz_target!(|list: &str| {
    if count(list).is_ok_and(|names| names < 1000) {
        let names = expand(list).unwrap();
        assert_eq!(expand(&compress(names.iter().map(String::as_str))), Ok(names));
    }
});
