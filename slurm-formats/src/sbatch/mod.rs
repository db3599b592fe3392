//! The options of sbatch, salloc and srun.
//!
//! Values are only read here. Admission derives counts from them and refuses combinations.

mod constraint;
mod getopt;
mod lists;
mod print;
mod script;
mod settings;
mod table;
#[cfg(test)]
mod tests;

use sim_core::workload::{Client, JobOptions};
use sim_core::{Limit, SimTime};

pub use constraint::constraint;
pub use getopt::{Scanner, Typed};
pub use lists::{MAX_ARRAY_INDEX, array, dependencies, gres, licences};
pub use print::line;

use crate::InputError;
use crate::values::{self, Clock};

/// When a command is typed, which `--begin` and `--deadline` need.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The clock of the run.
    pub clock: &'a Clock,
    /// The moment of submission.
    pub submit: SimTime,
}

/// What one command asks for. `--dependency` names jobs by their number from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    /// Every option but `--time`.
    pub options: JobOptions,
    /// `--time`.
    pub time_limit: Option<Limit>,
}

impl Submission {
    /// A submission by this command, without options.
    pub fn by(client: Client) -> Self {
        Self { options: JobOptions { client, ..JobOptions::default() }, time_limit: None }
    }

    /// Reads options as a shell would pass them. They may follow the command's name and precede a script's.
    ///
    /// ```
    /// # use slurm_formats::{sbatch::{Context, Submission}, values::Clock};
    /// # use sim_core::{SimTime, workload::Client};
    /// let context = Context { clock: &Clock::default(), submit: SimTime::ZERO };
    /// let submission = Submission::from_line("-N2 --part gpu -J 'my job'", Client::Sbatch, context).unwrap();
    /// assert_eq!(submission.options.partitions, ["gpu"]);
    /// ```
    pub fn from_line(line: &str, client: Client, context: Context) -> Result<Self, InputError> {
        if line.contains(['"', '\'', '\\']) {
            Self::from_words(&shell_words(line)?, client, context)
        } else {
            Self::from_words(&line.split_whitespace().collect::<Vec<_>>(), client, context)
        }
    }

    /// Reads options as [`Submission::from_line`] does, already split into words.
    pub fn from_words(words: &[impl AsRef<str>], client: Client, context: Context) -> Result<Self, InputError> {
        let (client, words) = split_command(words, client);
        let mut submission = Self::by(client);
        let program = submission.apply(words, context)?.first().map(AsRef::as_ref);
        // A stray value, as in `--exclusive user`, would silently hide every option after it.
        match program.filter(|program| client == Client::Sbatch && !program.contains(['.', '/'])) {
            Some(word) => Err(InputError::new(
                format!("{} is neither an option nor the path of a script", values::quoted(word)),
                "join a value to its option with `=`, and quote one that has spaces",
            )),
            None => Ok(submission),
        }
    }

    /// Reads the `#SBATCH` lines of a batch script. [`Submission::apply`] then adds the command line.
    pub fn from_script(text: &str, context: Context) -> Result<Self, InputError> {
        script::read(text, context)
    }

    /// Applies the leading options, which override earlier ones, and returns the program with its arguments.
    pub fn apply<'a, W: AsRef<str>>(&mut self, words: &'a [W], context: Context) -> Result<&'a [W], InputError> {
        let mut scanner = Scanner::new(words, self.options.client);
        for typed in scanner.by_ref() {
            self.set(typed?, context)?;
        }
        match scanner.rest() {
            [separator, ..] if separator.as_ref() == ":" => Err(heterogeneous()),
            rest => Ok(rest),
        }
    }

    /// Applies one option.
    pub fn set(&mut self, typed: Typed, context: Context) -> Result<(), InputError> {
        settings::apply(self, typed, context).map_err(|mut error| {
            error.problem = format!("--{}: {}", typed.name(), error.problem);
            error
        })
    }
}

/// The commands by name.
pub const CLIENTS: [(&str, Client); 3] =
    [("sbatch", Client::Sbatch), ("salloc", Client::Salloc), ("srun", Client::Srun)];

/// The name of a command.
pub fn client_name(client: Client) -> &'static str {
    CLIENTS.iter().find(|(_, known)| *known == client).map_or("", |(name, _)| name)
}

/// The command that the first word names, with any folder, or else `otherwise`; and the words after it.
pub fn split_command<W: AsRef<str>>(words: &[W], otherwise: Client) -> (Client, &[W]) {
    let folder = |name| words.first()?.as_ref().strip_suffix(name);
    let named = CLIENTS.iter().find(|&&(name, _)| folder(name).is_some_and(|it| it.is_empty() || it.ends_with('/')));
    named.map_or((otherwise, words), |&(_, client)| (client, &words[1..]))
}

fn shell_words(line: &str) -> Result<Vec<String>, InputError> {
    shlex::split(line).ok_or_else(|| InputError::new("a quote is not closed", "close it, or put a backslash before it"))
}

fn heterogeneous() -> InputError {
    InputError::new("heterogeneous jobs are not simulated", "give each component as a job of its own")
}
