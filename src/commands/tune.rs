//! `queuecast tune`.

use reports::tuning::TuneReport;
use scenarios::measure::Condition;
use scenarios::tune::{Aim, Goal, Range};
use scenarios::{InputError, Place, Setting};

use super::Status;
use super::sweep::Variants;
use crate::inputs::Inputs;
use crate::output::Output;
use crate::progress::Progress;

const EXAMPLES: &str = "Examples:
  queuecast tune --conf slurm.conf --jobs sacct.txt --range partition.gpu.DefMemPerGPU=60000..250000
  queuecast tune --conf slurm.conf --jobs sacct.txt --set workload.load=1.3 --range 'nodes.g[01-08].Count=4..32' \\
      --minimise 'nodes.g[01-08].Count' --require 'partition.gpu.p95_wait_s<2h'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Tune {
    #[command(flatten)]
    goal: GoalOptions,
    #[command(flatten)]
    variants: Variants,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(clap::Args)]
struct GoalOptions {
    /// Search this key between two numbers
    #[arg(long, value_name = "KEY=LOW..HIGH[:STEP]")]
    range: Vec<String>,
    /// A metric, a searched key or `cost`, to make as small as possible [default: mean_wait_s]
    #[arg(long, value_name = "WHAT", visible_alias = "minimize")]
    minimise: Option<String>,
    /// The same, to make as large as possible
    #[arg(long, value_name = "WHAT", visible_alias = "maximize", conflicts_with = "minimise")]
    maximise: Option<String>,
    /// What must hold in every replicate, such as 'partition.gpu.p95_wait_s<2h'
    #[arg(long, value_name = "CONDITION")]
    require: Vec<String>,
    /// The cost of one unit of a searched key
    #[arg(long, value_name = "KEY=COST")]
    price: Vec<String>,
    /// The most candidates to try [default: 40]
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
}

impl GoalOptions {
    fn add_to(self, goal: &mut Goal) -> Result<(), InputError> {
        for text in &self.range {
            let range = Range::parse(Setting::parse(text)?)?;
            goal.ranges.retain(|earlier| !earlier.typed.key.eq_ignore_ascii_case(&range.typed.key));
            goal.ranges.push(range);
        }
        for text in &self.require {
            goal.conditions.push(Condition::parse(text)?);
        }
        for text in &self.price {
            goal.prices.push(Setting::parse(text)?);
        }
        let maximise = self.maximise.is_some();
        let aim = self.maximise.or(self.minimise).map(|what| Aim { what, maximise, place: Place::default() });
        goal.aim = aim.or(goal.aim.take());
        goal.trials = self.trials.or(goal.trials);
        Ok(())
    }
}

impl Tune {
    pub fn run(self) -> Result<Status, InputError> {
        let mut scenario = self.variants.add_to(self.inputs.scenario_or_built_in()?)?;
        self.goal.add_to(&mut scenario.goal)?;
        let study = scenario.load()?;
        let folder = self.output.open(&["tune.csv", "summary.json", "report.html"], &study.input_files())?;
        let progress = Progress::new("runs");
        let tuning = study.tune(&|done, total| progress.show(done, total))?;
        drop(progress);
        let report = TuneReport::new(&tuning);
        if let Some(mut folder) = folder {
            folder.commit([
                folder.stage("tune.csv", |out| report.write_csv(out))?,
                folder.stage("summary.json", |out| reports::write_json(out, &report))?,
                folder.stage("report.html", |out| report.write_html(out))?,
            ])?;
        }
        self.output.print(&report, |out| report.write_markdown(out), |out| report.write_text(out))?;
        Ok(Status::failed_if(tuning.winner.is_none()))
    }
}
