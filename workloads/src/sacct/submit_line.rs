//! sacct's SubmitLine: the command's words joined by spaces, without quotes and without the script's `#SBATCH` lines.

use sim_core::workload::Client;
use slurm_formats::sbatch::{self, Scanner};

/// Options come first, so a long command need not be read to its end.
const MOST_WORDS: usize = 200;

/// The options that differ between otherwise like jobs.
#[derive(Debug, Default)]
pub struct Particulars<'a> {
    pub dependency: &'a str,
    pub array: &'a str,
    pub begin: &'a str,
    pub time: &'a str,
    pub has_time_min: bool,
}

pub fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::with_capacity(32);
    words.extend(line.split_ascii_whitespace().take(MOST_WORDS));
    words
}

/// Appends the command and its other scheduling options to `shared`, one `--name[=value]` per word.
pub fn split<'a>(words: &'a [&str], shared: &mut String) -> Particulars<'a> {
    let mut particulars = Particulars::default();
    let (client, options) = sbatch::split_command(words, Client::Sbatch);
    if options.len() == words.len() {
        return particulars;
    }
    shared.push_str(sbatch::client_name(client));
    // What follows `--wrap` may be the wrapped command's own options.
    for typed in Scanner::new(options, client).map_while(Result::ok).take_while(|typed| typed.name() != "wrap") {
        let value = typed.value;
        match typed.name() {
            "dependency" => particulars.dependency = value,
            "array" => particulars.array = value,
            "begin" => particulars.begin = value,
            "time" => particulars.time = value,
            // The record shows what came of these.
            "job-name" | "comment" | "hold" | "immediate" | "deadline" => {}
            name if typed.schedules() => {
                particulars.has_time_min |= name == "time-min";
                shared.extend([" --", name, if value.is_empty() { "" } else { "=" }, value]);
            }
            _ => {}
        }
    }
    if !particulars.time.is_empty() {
        shared.push_str(" --time=0");
    }
    particulars
}
