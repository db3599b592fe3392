//! `queuecast try`.

use std::path::Path;

use reports::explain::{Comparison, TrialReport};
use scenarios::InputError;
use scenarios::explain::Trial;
use sim_core::SimTime;
use sim_core::workload::Client;
use slurm_formats::sbatch::{Context, Submission, split_command};
use slurm_formats::values::Clock;

use super::Status;
use crate::inputs::Inputs;
use crate::output;

#[derive(clap::Args)]
pub struct Try {
    /// Who submits it [default: the first user with its account]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Try it on this release too, and list the differences
    #[arg(long, value_name = "RELEASE")]
    compare: Option<String>,
    /// Print one JSON object in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
    /// Options of sbatch, a job script, or both; or a whole salloc or srun command
    #[arg(last = true, value_name = "SBATCH_OPTIONS_OR_SCRIPT")]
    request: Vec<String>,
}

impl Try {
    pub fn run(self) -> Result<Status, InputError> {
        let (scenario, submission) = (self.inputs.scenario_or_built_in()?, submission(&self.request)?);
        let on = |release| Trial::of(&scenario, submission.clone(), self.user.as_deref(), release);
        let (trial, compared) = (on(None)?, self.compare.as_deref().map(|release| on(Some(release))).transpose()?);
        output::print(|out| match (&compared, self.json) {
            (None, false) => TrialReport::new(&trial).write_text(out),
            (None, true) => reports::write_json(out, &TrialReport::new(&trial)),
            (Some(compared), false) => Comparison::new(&trial, compared).write_text(out),
            (Some(compared), true) => reports::write_json(out, &Comparison::new(&trial, compared)),
        })?;
        Ok(Status::failed_if(!compared.iter().chain([&trial]).all(Trial::runs)))
    }
}

/// Reads the request as sbatch would: the script's `#SBATCH` lines, and over them the options before its name.
fn submission(words: &[String]) -> Result<Submission, InputError> {
    let context = Context { clock: &Clock::default(), submit: SimTime::ZERO };
    let (client, words) = split_command(words, Client::Sbatch);
    let mut typed = Submission::by(client);
    let Some(script) = typed.apply(words, context)?.first().filter(|_| client == Client::Sbatch).map(Path::new) else {
        return Ok(typed);
    };
    let mut submission =
        Submission::from_script(&slurm_formats::text::read(script)?, context).map_err(|error| error.in_file(script))?;
    submission.apply(words, context)?;
    Ok(submission)
}
