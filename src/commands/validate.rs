//! `queuecast validate`.

use reports::jobs::JobRows;
use reports::validate::ValidationReport;
use scenarios::{DEFAULT_REPLICATES, InputError};

use super::Status;
use crate::inputs::Inputs;
use crate::output::Output;
use crate::progress::Progress;

const FILES: [&str; 4] = ["jobs.csv", "starts.csv", "summary.json", "report.html"];

#[derive(clap::Args)]
#[command(after_help = "To model a busy controller, add --set backfill_tests_per_second=N.")]
pub struct Validate {
    /// Runs that give the noise band: the history as given, then with submit times shaken [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    replicates: Option<u32>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    inputs: Inputs,
}

impl Validate {
    pub fn run(self) -> Result<Status, InputError> {
        let study = self.inputs.scenario()?.load()?;
        let case = study.baseline()?;
        let folder = self.output.open(&FILES, &study.input_files())?;
        let replicates = self.replicates.or(study.scenario.replicates).unwrap_or(DEFAULT_REPLICATES);
        let validation = {
            let progress = Progress::new("runs");
            case.validate(replicates, |done, total| progress.show(done, total))?
        };
        let report = ValidationReport::new(&case, &validation);
        if let Some(mut folder) = folder {
            let rows = JobRows { site: &case.site, trace: &case.trace, schedule: &validation.simulated.schedule };
            folder.commit([
                folder.stage("jobs.csv", |out| rows.write_jobs(out))?,
                folder.stage("starts.csv", |out| report.write_starts(out))?,
                folder.stage("summary.json", |out| reports::write_json(out, &report))?,
                folder.stage("report.html", |out| report.write_html(out, &study.provenance()))?,
            ])?;
        }
        self.output.print(&report, |out| report.write_markdown(out), |out| report.write_text(out))?;
        Ok(Status::Done)
    }
}
