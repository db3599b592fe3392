//! The arguments of `--set` and, without an equals sign, of `--ignore`, one to a line.
#![no_main]

use slurm_formats::SiteFiles;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut files = SiteFiles::from_text(queuecast_fuzz::CLUSTER).unwrap();
    let changed = text.lines().try_for_each(|line| match line.split_once('=') {
        Some((key, value)) => files.set(key, value),
        None => {
            files.ignore(line);
            Ok(())
        }
    });
    queuecast_fuzz::build(changed.map(|()| files));
});
