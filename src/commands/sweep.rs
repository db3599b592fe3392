//! `queuecast sweep` and `queuecast merge`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use reports::comparison::SweepReport;
use reports::shell::ArrayJob;
use reports::words::counted;
use scenarios::folder::OutFolder;
use scenarios::measure::Measure;
use scenarios::sweep::{self, RUNS_FILE, Resumed, Runs, Shard};
use scenarios::{Axis, Depth, InputError, Scenario, Study};

use super::Status;
use crate::inputs::Inputs;
use crate::output::{self, Output};
use crate::progress::Progress;

const FILES: [&str; 4] = [RUNS_FILE, "sweep.csv", "summary.json", "report.html"];

#[derive(clap::Args)]
pub struct Sweep {
    #[command(flatten)]
    variants: Variants,
    /// Compute totals only: no gains and losses by group, and no causes of idle hours
    #[arg(long)]
    brief: bool,
    /// Run only part I of N, counted from 1; `merge` joins the parts
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    /// Run nothing, but print an sbatch script that runs N shards as a job array
    #[arg(long, value_name = "N", requires = "out", conflicts_with_all = ["shard", "markdown"])]
    sbatch: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    inputs: Inputs,
}

/// The options of every command that compares variants.
#[derive(clap::Args)]
pub struct Variants {
    /// Try each of these values; quote one that holds commas, as in CSV. Several keys give every combination
    #[arg(long, value_name = "KEY=A,B,C", num_args = 1..)]
    vary: Vec<String>,
    /// Runs of each variant: the trace as given, then with submit times shaken [default: 5]
    #[arg(long, value_name = "N")]
    replicates: Option<u32>,
    /// The number by which variants are judged, such as partition.gpu.p95_wait_s [default: mean_wait_s]
    #[arg(long, value_name = "METRIC")]
    metric: Option<String>,
    /// Runs at a time [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Variants {
    /// The scenario with these options added.
    pub fn add_to(self, mut scenario: Scenario) -> Result<Scenario, InputError> {
        let mut keys: Vec<String> = Vec::new();
        for text in &self.vary {
            let axis = Axis::parse(text)?;
            if keys.iter().any(|key| key.eq_ignore_ascii_case(&axis.key)) {
                return Err(InputError::new(
                    format!("--vary has {} twice", axis.key),
                    "give all its values in one list",
                ));
            }
            keys.push(axis.key.clone());
            scenario.add_axis(axis);
        }
        scenario.replicates = self.replicates.or(scenario.replicates);
        scenario.metric = self.metric.as_deref().map(Measure::parse).transpose()?.unwrap_or(scenario.metric);
        self.threads.into_iter().try_for_each(|threads| sweep::use_threads(threads.into()))?;
        Ok(scenario)
    }
}

impl Sweep {
    pub fn run(self) -> Result<Status, InputError> {
        let study = self.variants.add_to(self.inputs.scenario_or_built_in()?)?.load()?;
        match self.sbatch.zip(self.output.out.as_deref()) {
            Some((shards, out)) => print_script(&study, self.brief, shards.get(), out, self.output.json),
            None => sweep(&study, self.shard.unwrap_or(Shard::WHOLE), self.brief, &self.output),
        }
    }
}

/// Runs a study's variants, or one shard of them, and reports.
pub(super) fn sweep(study: &Study, shard: Shard, brief: bool, output: &Output) -> Result<Status, InputError> {
    let mut sweep = sweep::Sweep::new(study, shard, if brief { Depth::Totals } else { Depth::Causes })?;
    let folder = output.open(if shard == Shard::WHOLE { &FILES } else { &FILES[..1] }, &study.input_files())?;
    match folder.as_ref().map(|folder| sweep.resume_in(folder)).transpose()? {
        Some(Resumed::Runs(done)) => {
            output::note(format_args!("Resuming: {done} of {} runs are done.", sweep.run_count()))
        }
        Some(Resumed::OtherInputs) => {
            output::note("The inputs have changed since this folder was written, so every run is done anew.")
        }
        Some(Resumed::Nothing) | None => {}
    }
    let progress = Progress::new("runs");
    let runs = sweep.run(folder.is_some(), &|done, total| progress.show(done, total))?;
    drop(progress);
    match folder {
        Some(folder) if shard != Shard::WHOLE => finish_shard(&runs, folder, output),
        folder => finish(&runs, folder, output),
    }
}

fn finish_shard(runs: &Runs, mut folder: OutFolder, output: &Output) -> Result<Status, InputError> {
    folder.commit([folder.stage(RUNS_FILE, |out| runs.write(out))?])?;
    Runs::clear_journals(&folder);
    let (shard, count) = (runs.shard(), runs.count());
    output::print(|out| match output.json {
        true => reports::write_json(
            out,
            &serde_json::json!({ "shard": shard.number(), "shards": shard.of(), "runs": count }),
        ),
        false => writeln!(
            out,
            "Shard {shard} is done, with {}. `queuecast merge` joins the shards.",
            counted(count as u64, "run")
        ),
    })?;
    Ok(Status::Done)
}

fn finish(runs: &Runs, folder: Option<OutFolder>, output: &Output) -> Result<Status, InputError> {
    let comparison = runs.compare();
    let report = SweepReport::new(&comparison);
    if let Some(mut folder) = folder {
        folder.commit([
            folder.stage(RUNS_FILE, |out| runs.write(out))?,
            folder.stage("sweep.csv", |out| report.write_csv(out))?,
            folder.stage("summary.json", |out| reports::write_json(out, &report))?,
            folder.stage("report.html", |out| report.write_html(out))?,
        ])?;
        Runs::clear_journals(&folder);
    }
    output.print(&report, |out| report.write_markdown(out), |out| report.write_text(out))?;
    Ok(Status::failed_if(!comparison.expectations_hold()))
}

fn print_script(study: &Study, brief: bool, shards: usize, out: &Path, json: bool) -> Result<Status, InputError> {
    let sweep = sweep::Sweep::new(study, Shard::WHOLE, Depth::Totals)?;
    if shards > sweep.run_count() {
        let problem = format!("{shards} shards are more than the sweep's {} runs", sweep.run_count());
        return Err(InputError::new(problem, "give --sbatch a smaller number"));
    }
    if let Some(pipe) = study.input_files().iter().find(|path| !path.is_file()) {
        return Err(InputError::new("the shards cannot read a pipe", "save it to a file first").in_file(pipe));
    }
    let lost =
        |error| InputError::new(format!("cannot tell where queuecast runs: {error}"), "change to a folder that exists");
    let (program, folder) = (std::env::current_exe().map_err(lost)?, std::env::current_dir().map_err(lost)?);
    let arguments: Vec<_> =
        sweep.provenance().arguments.iter().cloned().chain(brief.then(|| "--brief".into())).collect();
    let script = ArrayJob { program: &program, folder: &folder, arguments: &arguments, shards, out }.script();
    output::print(|out| match json {
        true => reports::write_json(out, &serde_json::json!({ "script": script })),
        false => out.write_all(script.as_bytes()),
    })?;
    Ok(Status::Done)
}

#[derive(clap::Args)]
pub struct Merge {
    /// The folders of the shards
    #[arg(value_name = "SHARD_DIR", required = true, value_hint = ValueHint::DirPath)]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Merge {
    pub fn run(self) -> Result<Status, InputError> {
        let runs = Runs::merge(&self.shards)?;
        let inputs: Vec<_> = self.shards.iter().map(|shard| shard.join(RUNS_FILE)).collect();
        finish(&runs, self.output.open(&FILES, &inputs)?, &self.output)
    }
}
