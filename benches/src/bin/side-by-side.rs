//! Prints the processor time and peak memory of commands, and how they compare with the first.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use benches::{Cost, Spread, interleaved};
use clap::Parser;

/// Times commands side by side: processor time and peak memory, over interleaved repeats.
#[derive(Parser)]
struct Arguments {
    /// The commands, each as one quoted argument. The others are compared with the first.
    #[arg(required = true)]
    commands: Vec<String>,
    /// How often each command runs.
    #[arg(long, short = 'n', default_value = "10")]
    repeats: NonZeroUsize,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match interleaved(&arguments.commands, arguments.repeats.get()) {
        Ok(costs) => {
            for (index, (command, own)) in arguments.commands.iter().zip(&costs).enumerate() {
                println!("{command}\n  {}", describe(own));
                if index > 0 {
                    println!("  {}", compare(own, &costs[0]));
                }
            }
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn describe(costs: &[Cost]) -> String {
    let Spread { least, median, greatest } = Spread::of(costs.iter().map(|cost| cost.processor.as_secs_f64()));
    let wall = Spread::of(costs.iter().map(|cost| cost.wall.as_secs_f64())).median;
    let megabytes = Spread::of(costs.iter().map(|cost| cost.peak_memory as f64 / 1e6)).greatest;
    format!("processor {median:.4} s ({least:.4} to {greatest:.4}), wall {wall:.4} s, peak memory {megabytes:.1} MB")
}

fn compare(costs: &[Cost], first: &[Cost]) -> String {
    let ratios = costs.iter().zip(first).map(|(own, first)| own.processor.div_duration_f64(first.processor));
    let Spread { least, median, greatest } = Spread::of(ratios);
    format!("{median:.2} times the first command's processor time ({least:.2} to {greatest:.2})")
}
