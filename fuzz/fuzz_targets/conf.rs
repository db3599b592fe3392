//! slurm.conf, gres.conf and topology.conf, separated by form feeds.
#![no_main]

use slurm_formats::{SiteFiles, SiteText};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut parts = text.split('\x0c');
    let [conf, gres, topology] = [(); 3].map(|()| parts.next().unwrap_or_default());
    queuecast_fuzz::build(SiteFiles::from_text(SiteText { conf, gres, topology, ..SiteText::default() }));
});
