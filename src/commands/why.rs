//! `queuecast why`.

use reports::explain::WaitReport;
use scenarios::InputError;

use super::Status;
use crate::inputs::Inputs;
use crate::output;

#[derive(clap::Args)]
pub struct Why {
    /// The job as jobs.csv names it, such as 17 or 4_2
    job: String,
    /// Show one moment node by node: a second of the run, or a date such as 2024-03-01T08:00
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Print one JSON object in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

impl Why {
    pub fn run(self) -> Result<Status, InputError> {
        let study = self.inputs.scenario_or_built_in()?.load()?;
        let report = WaitReport::new(&study.why(&self.job, self.at.as_deref())?);
        output::print(|out| if self.json { reports::write_json(out, &report) } else { report.write_text(out) })?;
        Ok(Status::Done)
    }
}
