//! A history as a schedule, so that the same code measures it and its replay.

use sim_core::metrics::{HoursByCause, Summary};
use sim_core::reason::Reason;
use sim_core::schedule::{self, Outcome, Pass, Record, State};
use sim_core::{Limit, PartitionId, Schedule};
use workloads::{History, Recorded};

use crate::{Case, Run};

/// Its records are in the order of the history's. What accounting does not record, such as reasons, is empty.
pub fn run(case: &Case, history: &History) -> Run {
    let named = |name: &Option<String>| case.site.partition_named(name.as_deref()?);
    let partitions: Vec<Option<PartitionId>> = history.allocations.iter().map(|held| named(&held.partition)).collect();
    let records = history.records.iter().map(|run| record(case, history, run, partitions[run.allocation as usize]));
    let schedule = Schedule { records: records.collect(), ..Schedule::default() };
    let mut summary = Summary::of(&case.site, &case.trace.workload, &schedule, &case.metrics);
    summary.totals.idle_gpu_hours_by_cause = Some(HoursByCause::new());
    summary.totals.idle_core_hours_by_cause = Some(HoursByCause::new());
    Run { schedule, summary, assumptions: case.trace.assumptions.clone() }
}

fn record(case: &Case, history: &History, recorded: &Recorded, partition: Option<PartitionId>) -> Record {
    let workload = &case.trace.workload;
    let (job, held) = (&workload.jobs[recorded.job], &history.allocations[recorded.allocation as usize]);
    let as_asked = || match workload.options[job.options].partitions.first() {
        Some(name) => case.site.partition_named(name),
        None => case.site.default_partition,
    };
    let run = recorded.started(workload).map(|start| schedule::Run {
        start,
        pass: match (start < workload.opens, recorded.backfilled) {
            (true, _) => Pass::Earlier,
            (false, true) => Pass::Backfill,
            (false, false) => Pass::Main,
        },
        nodes: held.nodes.max(1),
        cpus: held.cpus,
        gpus: held.gpus,
        memory: held.memory,
        time_limit: job.time_limit.unwrap_or(Limit::UNLIMITED),
        suspended: 0,
        preempted: matches!(recorded.state, State::Preempted) || recorded.is_interrupted,
        placement: None,
    });
    Record {
        job: recorded.job,
        task: recorded.task,
        // The replay cancels jobs that were still waiting, so they count alike on both sides.
        state: if recorded.state == State::Pending { State::Cancelled } else { recorded.state },
        end: recorded.ended(workload).or(job.cancel).or(Some(history.last_seen)),
        partition: partition.or_else(as_asked),
        association: None,
        qos: None,
        outcome: run.map_or(Outcome::NeverStarted(Reason::None), Outcome::Ran),
    }
}
