//! Options of sbatch, salloc and srun, as a command line and as a script.
#![no_main]

use sim_core::SimTime;
use sim_core::workload::Client;
use slurm_formats::sbatch::{self, Context, Submission};
use slurm_formats::values::Clock;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let context = Context { clock: &Clock::default(), submit: SimTime::ZERO };
    let submissions = [Submission::from_line(text, Client::Sbatch, context), Submission::from_script(text, context)];
    for submission in submissions.into_iter().flatten() {
        sbatch::line(&submission.options, submission.time_limit, context.clock);
    }
});
