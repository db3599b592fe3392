//! The commands. Each reads its arguments, calls the library and prints.

mod check;
mod export;
mod generate;
mod run;
mod sweep;
mod try_job;
mod tune;
mod validate;
mod why;

use clap::{CommandFactory, Subcommand};
use scenarios::InputError;

use crate::output::print;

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
    /// Compare variants with the inputs as given, each difference with its noise band
    Sweep(sweep::Sweep),
    /// Join the shards of a sweep
    Merge(sweep::Merge),
    /// Search settings for an objective under conditions
    Tune(tune::Tune),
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
    /// Write a workload, or its simulated result, in the Standard Workload Format
    Export(export::Export),
    /// Print the JSON Schema of scenario files, for editors
    Schema {
        /// The schema is JSON with or without this
        #[arg(long, hide = true)]
        json: bool,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self) -> Result<Status, InputError> {
        match self {
            Self::Run(command) => command.run(),
            Self::Sweep(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Tune(command) => command.run(),
            Self::Validate(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Try(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Schema { .. } => {
                print(|out| writeln!(out, "{:#}", scenarios::scenario_schema())).map(|()| Status::Done)
            }
            Self::Completions { shell } => {
                // clap panics if it cannot write, as to a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
                print(|out| out.write_all(&script)).map(|()| Status::Done)
            }
        }
    }
}
