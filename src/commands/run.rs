//! `queuecast run`.

use reports::jobs::JobRows;
use reports::run::RunReport;
use scenarios::charts::Charts;
use scenarios::sweep::Shard;
use scenarios::{Depth, InputError};
use sim_core::run::RunOptions;

use super::Status;
use crate::inputs::Inputs;
use crate::output::{self, Output};
use crate::progress::JobProgress;

/// The most bars in the chart of jobs on nodes: a browser redraws so many at once.
const MOST_BARS: usize = 100_000;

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
        let is_built_in = !self.inputs.names_a_file();
        let study = self.inputs.scenario_or_built_in()?.load()?;
        if is_built_in {
            return super::sweep::sweep(&study, Shard::WHOLE, self.brief, &self.output);
        }
        if study.scenario.has_variants() {
            output::note("This runs the inputs as given; `queuecast sweep` runs the scenario's variants too.");
        }
        let case = study.baseline()?;
        let folder =
            self.output.open(&["jobs.csv", "reasons.csv", "summary.json", "report.html"], &study.input_files())?;
        let keep = folder.is_some();
        let options = RunOptions { plain: self.plain, keep_placements: keep, keep_reasons: keep, ..case.options() };
        let depth = if self.brief { study.scenario.depth_of_expectations() } else { Depth::Causes };
        let run = case.run(depth, options, &mut JobProgress::new(case.trace.workload.jobs.len()))?;
        let checks = study.scenario.check(&case, &run.summary)?;
        let report = RunReport::new(&case, &run, &checks);
        if let Some(mut folder) = folder {
            let rows = JobRows { site: &case.site, trace: &case.trace, schedule: &run.schedule };
            let charts = Charts::of(&case, &run.schedule, MOST_BARS);
            folder.commit([
                folder.stage("jobs.csv", |out| rows.write_jobs(out))?,
                folder.stage("reasons.csv", |out| rows.write_reasons(out))?,
                folder.stage("summary.json", |out| reports::write_json(out, &report))?,
                folder.stage("report.html", |out| report.write_html(out, &charts, &study.provenance()))?,
            ])?;
        }
        let title = study.scenario.title.as_deref();
        self.output.print(&report, |out| report.write_markdown(out, title), |out| report.write_text(out))?;
        Ok(Status::failed_if(checks.iter().any(|check| !check.passed)))
    }
}
