//! `queuecast run`.

use reports::jobs::JobRows;
use reports::run::RunReport;
use scenarios::folder::OutFolder;
use scenarios::{Depth, InputError};
use sim_core::run::RunOptions;

use super::Status;
use crate::inputs::Inputs;
use crate::output::{self, Output};
use crate::progress::JobProgress;

#[derive(clap::Args)]
pub struct Run {
    /// Compute totals only: no breakdowns, and no causes of idle hours
    #[arg(long)]
    brief: bool,
    /// Run every pass that Slurm would, with no shortcut; the result is the same, only slower
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    inputs: Inputs,
}

impl Run {
    pub fn run(self) -> Result<Status, InputError> {
        let study = self.inputs.scenario_or_built_in()?.load()?;
        let case = study.baseline()?;
        let names = ["jobs.csv", "reasons.csv", "summary.json", "report.html"];
        let folder = self.output.out.map(|path| OutFolder::open(&path, &names, &study.input_files())).transpose()?;
        let keep = folder.is_some();
        let options = RunOptions { plain: self.plain, keep_placements: keep, keep_reasons: keep, ..case.options() };
        let depth = if self.brief { study.scenario.depth_of_expectations() } else { Depth::Causes };
        let run = case.run(depth, options, &mut JobProgress::new(case.trace.workload.jobs.len()))?;
        let checks = study.scenario.check(&case, &run.summary)?;
        let report = RunReport::new(&case, &run.summary, &checks);
        if let Some(mut folder) = folder {
            let rows = JobRows { site: &case.site, trace: &case.trace, schedule: &run.schedule };
            folder.commit([
                folder.stage("jobs.csv", |out| rows.write_jobs(out))?,
                folder.stage("reasons.csv", |out| rows.write_reasons(out))?,
                folder.stage("summary.json", |out| reports::write_json(out, &report))?,
            ])?;
        }
        output::print(|out| match (self.output.json, self.output.markdown) {
            (true, _) => reports::write_json(out, &report),
            (_, true) => report.write_markdown(out, study.scenario.title.as_deref()),
            _ => report.write_text(out),
        })?;
        Ok(Status::failed_if(checks.iter().any(|check| !check.passed)))
    }
}
