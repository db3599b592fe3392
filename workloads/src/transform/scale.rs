//! Faster or slower arrivals, and tighter time limits.

use sim_core::workload::Job;
use sim_core::{Limit, Seconds, SimTime, Workload};
use slurm_formats::InputError;

use crate::{Trace, limits};

/// Divides the gaps between submissions by `load`. Jobs carried in from before the run opens stay.
pub fn arrivals(trace: &mut Trace, load: f64) -> Result<(), InputError> {
    if !(0.001..=1000.0).contains(&load) {
        let problem = format!("workload.load is {load}, outside 0.001 to 1000");
        return Err(InputError::new(problem, "write a factor, such as 1.2 for a fifth more"));
    }
    let Workload { jobs, opens, .. } = &mut trace.workload;
    let first = jobs.iter().map(|job| job.submit).min().unwrap_or_default().max(*opens);
    for job in jobs.iter_mut().filter(|job| job.submit > first) {
        let submit = first + ((job.submit - first) as f64 / load).round() as Seconds;
        limits::check_seconds("at this workload.load, a submit time", submit.0)?;
        move_to(job, submit);
    }
    trace
        .assumptions
        .push(format!("workload.load divides the time between submissions by {load}; the jobs are the same."));
    Ok(())
}

/// Submits a job at another time. Its user cancels it after the same wait.
pub fn move_to(job: &mut Job, submit: SimTime) {
    job.cancel = job.cancel.map(|cancel| cancel + (submit - job.submit));
    job.submit = submit;
}

/// Shrinks the slack between run time and limit. A job without a limit gets one only at full accuracy.
pub fn time_limits(workload: &mut Workload, accuracy: f64) -> Result<(), InputError> {
    if !(0.0..=1.0).contains(&accuracy) {
        let problem = format!("workload.limit_accuracy is {accuracy}, outside 0 to 1");
        return Err(InputError::new(problem, "write 0 for limits as typed, 1 for exact ones, or a share between"));
    }
    for job in &mut workload.jobs {
        let options = &workload.options[job.options];
        let tasks = options.array.iter().flat_map(|array| &array.runtimes);
        let least = options.time_min.and_then(Limit::seconds).unwrap_or(1);
        let needed = tasks.copied().fold(job.runtime, Seconds::max).max(least);
        match job.time_limit.and_then(Limit::seconds) {
            Some(limit) if limit > needed => {
                let slack = ((limit - needed) as f64 * (1.0 - accuracy)).round() as Seconds;
                job.time_limit = Some(Limit::of_seconds(needed + slack));
            }
            None if accuracy == 1.0 => job.time_limit = Some(Limit::of_seconds(needed)),
            _ => {}
        }
    }
    Ok(())
}
