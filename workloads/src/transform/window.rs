//! A stretch of a trace, opened with the jobs that were running or waiting at its start.

use sim_core::workload::AlreadyRunning;
use sim_core::{JobId, SimTime};
use slurm_formats::InputError;

use super::select::{Part, select};
use crate::Trace;

pub fn apply(trace: &Trace, from: Option<SimTime>, to: Option<SimTime>) -> Result<Trace, InputError> {
    let (from, to) = (from.unwrap_or_default().max(trace.workload.opens), to.unwrap_or(SimTime::NEVER));
    let submits = || trace.workload.jobs.iter().map(|job| job.submit);
    if !submits().any(|submit| (from..to).contains(&submit)) {
        let moment = |time: Option<SimTime>| time.map(|time| format!("{} (second {})", trace.clock.text(time), time.0));
        let [first, last] = [submits().min(), submits().max()].map(|time| moment(time).unwrap_or_default());
        let remedy = format!("the trace has submissions from {first} to {last}");
        return Err(InputError::new("no job is submitted between workload.from and workload.to", remedy));
    }
    Ok(cut(trace, from, to))
}

/// The jobs submitted from `opens` until `closes`, and those that history shows unfinished at `opens`.
pub fn cut(trace: &Trace, opens: SimTime, closes: SimTime) -> Trace {
    let (workload, history) = (&trace.workload, trace.history().unwrap_or_default());
    let mut records = history.records.chunk_by(|a, b| a.job == b.job).peekable();
    let (mut parts, mut running) = (Vec::new(), Vec::new());
    for (index, job) in workload.jobs.iter().enumerate().filter(|(_, job)| job.submit < closes) {
        let id = JobId::at(index);
        if job.submit >= opens {
            parts.push(Part::whole(id));
            continue;
        }
        while records.next_if(|records| records[0].job < id).is_some() {}
        let mut waiting = Vec::new();
        for runs in
            records.next_if(|records| records[0].job == id).unwrap_or_default().chunk_by(|a, b| a.task == b.task)
        {
            let Some(run) = runs.iter().find(|run| run.ended(workload).is_none_or(|end| end > opens)) else { continue };
            let Some(start) = run.started(workload).filter(|&start| start < opens) else {
                waiting.push(run.task);
                continue;
            };
            running.push(AlreadyRunning { job: JobId::at(parts.len()), start, nodes: history.nodes_of(run) });
            parts.push(Part { job: id, tasks: run.task.map(|task| vec![task]) });
        }
        if !waiting.is_empty() {
            parts.push(Part { job: id, tasks: waiting.into_iter().collect() });
        }
    }
    let mut window = select(trace, &parts);
    let carried = window.workload.jobs.iter().filter(|job| job.submit < opens).count();
    if opens > workload.opens {
        window.assumptions.push(format!(
            "The run opens at {} (second {}) with {} jobs already running and {} waiting; {} others are outside it.",
            trace.clock.text(opens),
            opens.0,
            running.len(),
            carried - running.len(),
            workload.jobs.len() - parts.chunk_by(|a, b| a.job == b.job).count(),
        ));
    }
    window.workload.opens = opens;
    window.workload.already_running = running;
    window
}
