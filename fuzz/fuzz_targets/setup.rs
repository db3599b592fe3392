//! Commands, and the saved output of scontrol, sacctmgr and sshare.
#![no_main]

use slurm_formats::{SiteFiles, SiteText};

libfuzzer_sys::fuzz_target!(|setup: &str| {
    queuecast_fuzz::build(SiteFiles::from_text(SiteText { setup, ..queuecast_fuzz::CLUSTER }));
});
