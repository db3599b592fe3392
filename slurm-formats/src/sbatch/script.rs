//! The `#SBATCH` lines of a batch script.

use sim_core::workload::Client;

use super::{Context, Submission, heterogeneous, shell_words};
use crate::InputError;
use crate::values::{is_any_of, quoted};

/// As in sbatch, a directive starts in the first column, and those after the first command are comments.
pub fn read(text: &str, context: Context) -> Result<Submission, InputError> {
    let mut submission = Submission::by(Client::Sbatch);
    let is_command = |line: &str| line.trim_start().starts_with(|first| first != '#');
    for (line, number) in text.lines().take_while(|line| !is_command(line)).zip(1..) {
        if let Some(directive) = line.strip_prefix("#SBATCH").or_else(|| line.strip_prefix("#SLURM")) {
            apply(&mut submission, directive, context).map_err(|error| error.at_line(number))?;
        }
    }
    Ok(submission)
}

fn apply(submission: &mut Submission, directive: &str, context: Context) -> Result<(), InputError> {
    // Outside quotes, `#` starts a comment even in the middle of a word.
    let before_comment = directive.match_indices('#').find_map(|(at, _)| shlex::split(&directive[..at]));
    let words = before_comment.map_or_else(|| shell_words(directive), Ok)?;
    match submission.apply(&words, context)? {
        [] => Ok(()),
        [word, ..] if is_any_of(word, &["hetjob", "packjob"]) => Err(heterogeneous()),
        [word, ..] => Err(InputError::new(
            format!("{} is not an option, so sbatch would refuse the script", quoted(word)),
            "remove spaces round `=`, and start a remark with `#`",
        )),
    }
}
