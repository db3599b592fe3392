//! The body of a submit filter, whose jobs are then run.
#![no_main]

use slurm_formats::{SiteFiles, SiteText};

libfuzzer_sys::fuzz_target!(|body: &str| {
    let conf = format!("{}\nJobSubmitPlugins=lua", queuecast_fuzz::CLUSTER.conf);
    let filter = format!("function slurm_job_submit(job, partitions, uid)\n{body}\nend");
    let files = SiteFiles::from_text(SiteText { conf: &conf, filter: &filter, ..queuecast_fuzz::CLUSTER });
    if let Err(error) = files.and_then(queuecast_fuzz::study).and_then(|study| study.run()) {
        assert!(!error.remedy.is_empty(), "{error}");
    }
});
