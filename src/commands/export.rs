//! `queuecast export`.

use scenarios::InputError;

use super::Status;
use crate::inputs::Inputs;
use crate::output;
use crate::progress::JobProgress;

#[derive(clap::Args)]
pub struct Export {
    /// Simulate first, and write the waits and run times that result
    #[arg(long)]
    simulated: bool,
    /// Print one JSON object, with the text under `swf`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
}

impl Export {
    pub fn run(self) -> Result<Status, InputError> {
        let scenario = self.inputs.scenario()?;
        if !self.simulated && scenario.cluster.is_none() {
            let trace = scenario.trace_alone()?;
            return print(self.json, |out| workloads::swf::write(out, &trace, None));
        }
        let study = scenario.load()?;
        let case = study.baseline()?;
        let workload = &case.trace.workload;
        let simulate = || case.schedule(workload, case.options(), &mut JobProgress::new(workload.jobs.len()));
        let schedule = self.simulated.then(simulate).transpose()?;
        print(self.json, |out| workloads::swf::write(out, &case.trace, schedule.as_ref().map(|it| (&case.site, it))))
    }
}

fn print(json: bool, swf: impl FnOnce(&mut dyn std::io::Write) -> std::io::Result<()>) -> Result<Status, InputError> {
    output::print(|out| {
        if !json {
            return swf(out);
        }
        let mut text = Vec::new();
        swf(&mut text)?;
        reports::write_json(out, &serde_json::json!({ "swf": String::from_utf8_lossy(&text) }))
    })?;
    Ok(Status::Done)
}
