//! One job of the JSON, as the cells that `sacct -P` would print.

use serde::Deserialize;

use super::scalar::Scalar;
use crate::sacct::fields::{Cells, Field};
use crate::table::whole_number;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Job<'a> {
    job_id: Scalar<'a>,
    array: Part<'a>,
    het: Part<'a>,
    cluster: Scalar<'a>,
    user: Scalar<'a>,
    name: Scalar<'a>,
    account: Scalar<'a>,
    partition: Scalar<'a>,
    qos: Scalar<'a>,
    constraints: Scalar<'a>,
    licenses: Scalar<'a>,
    exclusive: Scalar<'a>,
    oversubscribe: Scalar<'a>,
    segment_size: Scalar<'a>,
    reservation: Reservation<'a>,
    nodes: Scalar<'a>,
    submit_line: Scalar<'a>,
    state: Status<'a>,
    flags: Scalar<'a>,
    exit_code: Status<'a>,
    required: Required<'a>,
    time: Times<'a>,
    tres: JobTres<'a>,
    steps: Option<Vec<Step<'a>>>,
}

/// Its place in an array or a heterogeneous job.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    job_id: Scalar<'a>,
    task_id: Scalar<'a>,
    task: Scalar<'a>,
    job_offset: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Reservation<'a> {
    name: Scalar<'a>,
    requested: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Status<'a> {
    current: Scalar<'a>,
    return_code: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Required<'a> {
    #[serde(rename = "CPUs")]
    cpus: Scalar<'a>,
    memory_per_cpu: Scalar<'a>,
    memory_per_node: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Times<'a> {
    submission: Scalar<'a>,
    eligible: Scalar<'a>,
    start: Scalar<'a>,
    end: Scalar<'a>,
    elapsed: Scalar<'a>,
    limit: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct JobTres<'a> {
    requested: Option<Vec<Tres<'a>>>,
    allocated: Option<Vec<Tres<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Tres<'a> {
    r#type: Scalar<'a>,
    name: Scalar<'a>,
    count: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Step<'a> {
    tres: Option<StepTres<'a>>,
}

/// Slurm files what a step took in, memory among it, under `requested`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StepTres<'a> {
    requested: Option<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Usage<'a> {
    max: Option<Vec<Tres<'a>>>,
}

impl Job<'_> {
    /// Calls `read` with the cells, whose times are Unix times.
    pub fn with_cells<T>(&self, read: impl FnOnce(&Cells) -> T) -> T {
        let (label, memory, peak) = (self.label(), self.memory(), self.peak_memory());
        let [requested, allocated] =
            [&self.tres.requested, &self.tres.allocated].map(|list| tres_text(list.iter().flatten()));
        let values: [(Field, &str); _] = [
            (Field::JobId, &label),
            (Field::Cluster, &self.cluster),
            (Field::User, &self.user),
            (Field::JobName, &self.name),
            (Field::Account, &self.account),
            (Field::Partition, &self.partition),
            (Field::Qos, &self.qos),
            // Slurm 21.08 writes no reservation as 0.
            (Field::Reservation, if &*self.reservation.name == "0" { "" } else { &self.reservation.name }),
            (Field::ReqReservation, &self.reservation.requested),
            (Field::Constraints, &self.constraints),
            (Field::Licences, &self.licenses),
            (Field::Exclusive, &self.exclusive),
            (Field::OverSubscribe, &self.oversubscribe),
            (Field::SegmentSize, &self.segment_size),
            (Field::NodeList, &self.nodes),
            (Field::SubmitLine, &self.submit_line),
            // A run that was requeued is pending with a flag, and the table shows only the flag.
            (Field::State, self.state.current.trim_start_matches("PENDING,")),
            (Field::ExitCode, &self.exit_code.return_code),
            (Field::Flags, if self.flags.contains("STARTED_ON_BACKFILL") { "SchedBackfill" } else { "" }),
            (Field::ReqCpus, &self.required.cpus),
            (Field::ReqMem, &memory),
            (Field::ReqTres, &requested),
            (Field::AllocTres, &allocated),
            (Field::MaxRss, &peak),
            (Field::Submit, &self.time.submission),
            (Field::Eligible, &self.time.eligible),
            (Field::Start, &self.time.start),
            (Field::End, &self.time.end),
            (Field::ElapsedSeconds, &self.time.elapsed),
            (Field::LimitMinutes, if self.time.limit.is_empty() { "Partition_Limit" } else { &self.time.limit }),
        ];
        let mut cells = Cells::default();
        values.into_iter().for_each(|(field, value)| cells[field] = value);
        read(&cells)
    }

    fn label(&self) -> String {
        let (array, het) = (&self.array, &self.het);
        let is_part = |part: &Part| !matches!(&*part.job_id, "" | "0");
        if is_part(array) && !array.task_id.is_empty() {
            [&array.job_id, "_", &array.task_id].concat()
        } else if is_part(array) && !array.task.is_empty() {
            [&array.job_id, "_[", &array.task, "]"].concat()
        } else if is_part(het) {
            [&het.job_id, "+", &het.job_offset].concat()
        } else {
            self.job_id.to_owned()
        }
    }

    fn memory(&self) -> String {
        let forms = [[&*self.required.memory_per_cpu, "Mc"], [&*self.required.memory_per_node, "Mn"]];
        forms.iter().find(|[amount, _]| !amount.is_empty()).map(|form| form.concat()).unwrap_or_default()
    }

    /// In bytes.
    fn peak_memory(&self) -> String {
        let usages = self.steps.iter().flatten().filter_map(|step| step.tres.as_ref()?.requested.as_ref());
        let peaks = usages.flat_map(|usage| usage.max.iter().flatten()).filter(|tres| &*tres.r#type == "mem");
        peaks.filter_map(Tres::count).max().map(|bytes| bytes.to_string()).unwrap_or_default()
    }
}

impl Tres<'_> {
    fn count(&self) -> Option<i64> {
        whole_number(&self.count).filter(|&count| count > 0)
    }
}

fn tres_text<'a>(list: impl Iterator<Item = &'a Tres<'a>>) -> String {
    let mut text = String::with_capacity(64);
    for (tres, count) in list.filter_map(|tres| Some((tres, tres.count()?))) {
        let slash = if tres.name.is_empty() { "" } else { "/" };
        text.extend([&tres.r#type, slash, &tres.name, "=", itoa::Buffer::new().format(count), ","]);
    }
    text
}
