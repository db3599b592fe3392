//! The command line of queuecast.

mod commands;
mod inputs;
mod output;
mod progress;

use std::process::ExitCode;

use clap::Parser;

/// It takes memory in huge pages, which spares a run on a large trace most of its page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Slurm simulator: real Slurm's schedule, job for job, with the reasons.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 an expectation failed, a trap was found or a request would not run; 2 bad input."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(commands::Status::Done) => ExitCode::SUCCESS,
        Ok(commands::Status::Failed) => ExitCode::from(1),
        Err(error) => {
            output::note(format_args!("error: {error}"));
            ExitCode::from(2)
        }
    }
}
