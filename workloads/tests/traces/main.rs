//! Traces as users bring them.

mod generate;
mod jobs_file;
mod public_files;
mod recover;
mod sacct;
mod swf;
mod transform;

use sim_core::{JobId, Site};
use slurm_formats::values::Clock;
use slurm_formats::{SiteFiles, sbatch};
use workloads::{ReadOptions, TimeZone, Trace};

fn options(zone: &str, columns: Option<&str>) -> ReadOptions {
    ReadOptions { time_zone: Some(TimeZone::get(zone).unwrap()), columns: columns.map(str::to_owned) }
}

#[track_caller]
fn read(text: &str) -> Trace {
    Trace::from_text("jobs", text, &options("UTC", None)).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> String {
    Trace::from_text("jobs", text, &options("UTC", None)).unwrap_err().to_string()
}

/// Each job as `label submit runtime options`.
fn jobs(trace: &Trace) -> Vec<String> {
    let jobs = trace.workload.jobs.iter().enumerate();
    jobs.map(|(index, job)| {
        let options = sbatch::line(&trace.workload.options[job.options], job.time_limit, &trace.clock);
        format!("{} {} {} {options}", trace.label(JobId::at(index)), job.submit.0, job.runtime)
    })
    .collect()
}

fn site(conf: &str) -> Site {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), conf).unwrap();
    SiteFiles::read(Some(file.path()), &[]).unwrap().build(None, &Clock::default()).unwrap().site
}

const CONF: &str = "GresTypes=gpu\nDefMemPerCPU=2000\n\
    NodeName=c[1-16] Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000\n\
    NodeName=g[1-4] Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:4\n\
    PartitionName=cpu Nodes=c[1-16] Default=YES MaxTime=1-0 DefaultTime=45\n\
    PartitionName=gpu Nodes=g[1-4] DefMemPerGPU=60000 DefCpuPerGPU=8\n";
