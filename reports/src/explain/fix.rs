//! A change as the user or the administrator would make it.

use scenarios::Setting;
use scenarios::explain::{Change, Leeway};
use serde::Serialize;
use slurm_formats::sbatch::{self, Submission};
use slurm_formats::values::Clock;

use super::terms::listed;

/// A change that was simulated, and what came of it.
#[derive(Debug, Serialize)]
pub(super) struct FixReport {
    /// `user` or `admin`.
    by: &'static str,
    change: String,
    /// The whole request after a user's change.
    #[serde(skip_serializing_if = "Option::is_none")]
    sbatch: Option<String>,
    /// An administrator's change, as arguments of `--set`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    set: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    result: String,
}

pub(super) fn options(submission: &Submission, clock: &Clock) -> String {
    sbatch::line(&submission.options, submission.time_limit, clock)
}

pub(super) fn command(submission: &Submission, clock: &Clock) -> String {
    format!("{} {}", sbatch::client_name(submission.options.client), options(submission, clock)).trim_end().to_owned()
}

impl FixReport {
    pub fn new(change: &Change, given: &Submission, clock: &Clock, result: String) -> Self {
        match change {
            Change::Request(changed) => {
                let line = options(changed, clock);
                Self {
                    by: "user",
                    change: difference(&options(given, clock), &line),
                    sbatch: Some(line),
                    set: Vec::new(),
                    result,
                }
            }
            Change::Settings(settings, leeway) => Self::of_settings(settings, *leeway, result),
        }
    }

    pub fn of_settings(settings: &[Setting], leeway: Option<Leeway>, result: String) -> Self {
        let leeway = match leeway {
            Some(Leeway::Lower) => " or lower",
            Some(Leeway::Higher) => " or higher",
            None => "",
        };
        let change = listed(settings.iter().map(|setting| setting_words(setting, leeway)));
        Self { by: "admin", change, sbatch: None, set: settings.iter().map(Setting::to_string).collect(), result }
    }

    pub fn change(&self) -> &str {
        &self.change
    }

    pub fn line(&self) -> String {
        format!("As the {}: {}. {}", self.by, self.change, self.result)
    }
}

fn setting_words(Setting { key, value, .. }: &Setting, leeway: &str) -> String {
    let (owner, name) = key.rsplit_once('.').unwrap_or(("", key));
    let pair = if value == "unset" { format!("no {name}") } else { format!("{name}={value}{leeway}") };
    match owner.split_once('.') {
        _ if key == "slurm_version" => format!("upgrade to Slurm {value}"),
        Some(("qos", qos)) => format!("{pair} on QOS {qos}"),
        Some((kind, which)) => format!("{pair} on {kind} {which}"),
        None if owner.is_empty() => pair,
        None => format!("{pair} in {owner}"),
    }
}

/// Each option of a printed request with its value.
fn each_option(line: &str) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    for word in line.split(' ').filter(|word| !word.is_empty()) {
        match options.last_mut() {
            Some(option) if !word.starts_with('-') => *option += &format!(" {word}"),
            _ => options.push(word.to_owned()),
        }
    }
    options
}

fn difference(before: &str, after: &str) -> String {
    let (before, after) = (each_option(before), each_option(after));
    let only_in = |one: &[String], other: &[String]| {
        one.iter().filter(|option| !other.contains(option)).cloned().collect::<Vec<_>>().join(" ")
    };
    match (only_in(&before, &after), only_in(&after, &before)) {
        (dropped, added) if dropped.is_empty() => format!("add {added}"),
        (dropped, added) if added.is_empty() => format!("drop {dropped}"),
        (dropped, added) => format!("{added} in place of {dropped}"),
    }
}
