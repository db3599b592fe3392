//! Bounds on a trace, far above what real sites bring.

use sim_core::{Seconds, Workload, YEAR};
use slurm_formats::InputError;
use slurm_formats::values::MAX_DURATION;

use crate::Trace;

/// The most jobs in a trace, counting each array task.
pub const MAX_JOBS: usize = 50_000_000;

/// Refuses a count of jobs and array tasks past the limit.
#[inline]
pub fn check_jobs(jobs: usize) -> Result<(), InputError> {
    if jobs <= MAX_JOBS {
        return Ok(());
    }
    Err(InputError::new(format!("there are more than {MAX_JOBS} jobs and array tasks"), "simulate a shorter period"))
}

/// Refuses a time or duration that is negative or past the limit.
#[inline]
pub fn check_seconds(what: &str, seconds: Seconds) -> Result<Seconds, InputError> {
    if (0..=MAX_DURATION).contains(&seconds) { Ok(seconds) } else { Err(out_of_range(what, seconds)) }
}

#[cold]
fn out_of_range(what: &str, seconds: Seconds) -> InputError {
    let problem = format!("{what} is {seconds} s, outside 0 to {} years", MAX_DURATION / YEAR);
    InputError::new(problem, "write it in seconds")
}

/// The trace with its row counts among the assumptions, unless it is empty or too large.
pub fn checked(mut trace: Trace) -> Result<Trace, InputError> {
    let rows = trace.rows.sentences();
    if trace.workload.jobs.is_empty() {
        let problem = format!("the file has no jobs to run. {}", rows.join(" "));
        return Err(InputError::new(problem.trim_end_matches(['.', ' ']), "give a file with at least one job"));
    }
    check_jobs(tasks(&trace.workload))?;
    trace.assumptions.splice(..0, rows);
    Ok(trace)
}

fn tasks(workload: &Workload) -> usize {
    if workload.options.iter().all(|options| options.array.is_none()) {
        return workload.jobs.len();
    }
    workload.jobs.iter().map(|job| workload.options[job.options].array.as_ref().map_or(1, |a| a.tasks.len())).sum()
}
