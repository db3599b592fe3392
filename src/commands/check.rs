//! `queuecast check`.

use reports::explain::AuditReport;
use scenarios::InputError;
use scenarios::explain::Audit;

use super::Status;
use crate::inputs::Inputs;
use crate::output;

#[derive(clap::Args)]
pub struct Check {
    /// Print one JSON object in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

impl Check {
    pub fn run(self) -> Result<Status, InputError> {
        let audit = Audit::of(&self.inputs.scenario()?)?;
        let report = AuditReport::new(&audit);
        output::print(|out| if self.json { reports::write_json(out, &report) } else { report.write_text(out) })?;
        Ok(Status::failed_if(audit.has_trap()))
    }
}
