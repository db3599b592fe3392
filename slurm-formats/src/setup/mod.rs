//! `sacctmgr` and `scontrol` commands as an administrator types them.

mod sacctmgr;
mod scontrol;

use std::path::Path;

use sim_core::site::JobChange;
use sim_core::{JobId, Seconds};

use crate::conf::{Line, MAX_PAIRS, joined_lines};
use crate::database::{Edit, Verb};
use crate::values::{self, closest, quoted, strip_prefix};
use crate::{InputError, Origin};

/// One command, or one row of saved output.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// `@SECONDS`; `None` is part of the state in which the cluster starts.
    pub at: Option<Seconds>,
    pub origin: Origin,
    pub action: Action,
}

/// What a command changes. Each line starts with the pair that names the thing.
#[derive(Clone, Debug)]
pub(crate) enum Action {
    Database(Edit),
    Nodes(Line),
    /// Nodes that saved output shows out of service, since the moment in `Since` if there is one.
    Outage(Line),
    Partition(Verb, Line),
    Reservation(Verb, Line),
    Jobs(Vec<JobId>, Vec<JobChange>),
}

impl Step {
    /// Drops a key from the command, and tells whether it was there.
    pub fn ignore(&mut self, key: &str) -> bool {
        match &mut self.action {
            Action::Database(Edit { settings, .. }) => settings.remove(key).is_some(),
            Action::Nodes(line) | Action::Partition(_, line) | Action::Reservation(_, line) => {
                !line.head().is(key) && line.remove(key).is_some()
            }
            Action::Outage(_) | Action::Jobs(..) => false,
        }
    }
}

/// Reads a file of commands.
pub(crate) fn commands(text: &str, file: &Path) -> Result<Vec<Step>, InputError> {
    let clean =
        |line: &str| if line.trim_start().starts_with('#') { String::new() } else { line.replace('\u{a0}', " ") };
    let lines = joined_lines(text, file, clean).into_iter();
    lines
        .filter_map(|(line, origin)| command(&line, &origin).map_err(|error| origin.blame(error)).transpose())
        .collect()
}

/// Reads one command; `None` if it changes nothing.
fn command(line: &str, origin: &Origin) -> Result<Option<Step>, InputError> {
    let words = shlex::split(line).ok_or_else(|| InputError::new("a quote is never closed", "close the quote"))?;
    if words.len() > MAX_PAIRS {
        return Err(InputError::new(format!("the command has more than {MAX_PAIRS} words"), "split it"));
    }
    let mut words = join_round_equals(words);
    let at = words.first().and_then(|word| word.strip_prefix('@')).map(delay).transpose()?;
    words.retain(|word| !word.starts_with('-'));
    let mut words = &words[usize::from(at.is_some())..];
    while let [prefix, rest @ ..] = words
        && ["$", "sudo"].contains(&prefix.as_str())
    {
        words = rest;
    }
    let Some((first, rest)) = words.split_first() else { return Ok(None) };
    let action = match first.rsplit('/').next().unwrap_or(first).to_ascii_lowercase().as_str() {
        "sacctmgr" => sacctmgr::command(rest, origin)?,
        "scontrol" => scontrol::command(rest, origin)?,
        "set" | "echo" | "exit" | "quit" | "sinfo" | "squeue" | "sshare" => None,
        _ if sacctmgr::verb(first).is_ok() => sacctmgr::command(words, origin)?,
        _ => return Err(not_a_command(first)),
    };
    Ok(action.map(|action| Step { at, origin: origin.clone(), action }))
}

/// Mends `Key = Value` and `a, b`, which the shell splits.
fn join_round_equals(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    let mut is_open = false;
    for word in words {
        let starts_with_equals = ["=", "+=", "-="].iter().any(|operator| word.starts_with(operator));
        let continues = is_open || starts_with_equals;
        is_open = starts_with_equals && word.ends_with('=');
        match joined.last_mut() {
            Some(last) if continues || (last.ends_with(',') && !word.contains('=')) => last.push_str(&word),
            _ => joined.push(word),
        }
    }
    joined
}

fn delay(text: &str) -> Result<Seconds, InputError> {
    values::integer::<u32>(text).map(Seconds::from).map_err(|error| InputError {
        remedy: "write @ and the second at which the command runs, as in @3600".to_owned(),
        ..error
    })
}

fn not_a_command(word: &str) -> InputError {
    let remedy = match closest(word, ["sacctmgr", "scontrol", "scancel"]) {
        Some("scancel") => "cancel jobs with the `cancel` column of the jobs file".to_owned(),
        Some(program) => format!("did you mean `{program}`?"),
        None => "give sacctmgr and scontrol commands, or the saved output of sacctmgr, sshare or scontrol".to_owned(),
    };
    InputError::new(format!("{} is not a command that sets up a cluster", quoted(word)), remedy)
}

/// Whether a word is a name or its first `shortest` letters or more, as Slurm's tools allow.
pub(crate) fn abbreviates(word: &str, name: &str, shortest: usize) -> bool {
    word.len() >= shortest.min(name.len()) && strip_prefix(name, word).is_some()
}

/// The meaning of the first name that a word abbreviates.
pub(crate) fn meaning<T: Copy>(word: &str, kind: &str, names: &[(&str, usize, T)]) -> Result<T, InputError> {
    let found = names.iter().find(|&&(name, shortest, _)| abbreviates(word, name, shortest));
    found.map(|entry| entry.2).ok_or_else(|| values::unknown_name(kind, word, names.iter().map(|entry| entry.0)))
}
