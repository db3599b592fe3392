//! The commands. Each reads its arguments, calls the library and prints.

mod check;
mod generate;
mod run;
mod try_job;
mod validate;
mod why;

use clap::Subcommand;
use scenarios::InputError;

/// How a command ends when its input was good.
pub enum Status {
    /// Exit 0.
    Done,
    /// Exit 1: an expectation failed, a trap was found or a request would not run.
    Failed,
}

impl Status {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Simulate a cluster and its jobs; with no inputs, a built-in study of DefMemPerGPU
    Run(run::Run),
    /// Replay a history and set what was recorded beside what is simulated
    Validate(validate::Validate),
    /// Tell why a job waited
    Why(why::Why),
    /// Show what a request gets on the empty cluster, or why it is refused
    Try(try_job::Try),
    /// Find traps in a configuration
    Check(check::Check),
    /// Write a synthetic workload as a jobs file
    Generate(generate::Generate),
}

impl Command {
    pub fn run(self) -> Result<Status, InputError> {
        match self {
            Self::Run(command) => command.run(),
            Self::Validate(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Try(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Generate(command) => command.run(),
        }
    }
}
