//! `sacct --json` of Slurm 21.08 and later, read one job at a time.

use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use slurm_formats::InputError;
use slurm_formats::text::{self, Lines};

use super::collect::Collector;
use super::fields::{ByField, Field};
use crate::table::whole_number;
use crate::{Format, ReadOptions, Trace};

pub fn read(lines: Lines, options: &ReadOptions) -> Result<Trace, InputError> {
    let (path, lines_before) = (lines.path().to_owned(), lines.number());
    let mut jobs = Jobs { collector: Collector::new(options, Vec::new()), failure: None, is_listed: false };
    let mut parser = serde_json::Deserializer::from_reader(lines.into_stream());
    // Exports of several periods may follow one another.
    let mut outcome = (&mut jobs).deserialize(&mut parser);
    while outcome.is_ok() && parser.end().is_err() {
        outcome = (&mut jobs).deserialize(&mut parser);
    }
    let remedy = "save the whole output of `sacct --json`";
    match outcome {
        Ok(()) if jobs.is_listed => jobs.collector.finish(Format::Sacct),
        Ok(()) => Err(InputError::new("this JSON has no list of `jobs`", remedy)),
        Err(error) if error.is_io() => Err(text::unreadable(&path, &error.into())),
        Err(error) => {
            let line = lines_before + error.line() as u64;
            let malformed = || InputError::new(format!("the JSON is not sacct's, or is cut short: {error}"), remedy);
            Err(jobs.failure.unwrap_or_else(malformed).at_line(line))
        }
    }
}

/// Visits the document and, within it, the list of jobs.
struct Jobs {
    collector: Collector,
    failure: Option<InputError>,
    is_listed: bool,
}

impl<'de> DeserializeSeed<'de> for &mut Jobs {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Jobs {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of jobs")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "jobs" { map.next_value_seed(&mut *self)? } else { map.next_value::<IgnoredAny>().map(drop)? }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.is_listed = true;
        while let Some(job) = list.next_element::<Job>()? {
            if let Err(error) = self.collector.add(&job.into_cells().cells(), 0) {
                self.failure = Some(error);
                return Err(de::Error::custom("bad job"));
            }
        }
        Ok(())
    }
}

/// Scalars stay untyped, because releases wrap them in lists and objects differently.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    job_id: Value,
    array: Value,
    het: Value,
    cluster: Value,
    user: Value,
    name: Value,
    account: Value,
    partition: Value,
    qos: Value,
    constraints: Value,
    exclusive: Value,
    reservation: Value,
    nodes: Value,
    submit_line: Value,
    state: Value,
    flags: Value,
    exit_code: Exit,
    required: Value,
    time: Times,
    tres: JobTres,
    steps: Option<Vec<Step>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exit {
    return_code: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    submission: Value,
    eligible: Value,
    start: Value,
    end: Value,
    elapsed: Value,
    limit: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobTres {
    requested: Option<Vec<Tres>>,
    allocated: Option<Vec<Tres>>,
}

#[derive(Deserialize)]
struct Tres {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    #[serde(default)]
    count: Value,
}

impl Tres {
    fn count(&self) -> Option<i64> {
        self.count.as_i64().or_else(|| whole_number(&scalar(&self.count))).filter(|&count| count > 0)
    }
}

#[derive(Deserialize)]
struct Step {
    tres: Option<StepTres>,
}

/// Slurm files what a step took in, memory among it, under `requested`.
#[derive(Deserialize)]
struct StepTres {
    requested: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    max: Option<Vec<Tres>>,
}

impl Job {
    /// The cells that `sacct -P` would print, with Unix times.
    fn into_cells(self) -> ByField<String> {
        let mut cells = ByField::<String>::default();
        for (field, value) in [
            (Field::Cluster, &self.cluster),
            (Field::User, &self.user),
            (Field::JobName, &self.name),
            (Field::Account, &self.account),
            (Field::Partition, &self.partition),
            (Field::Qos, &self.qos),
            (Field::Constraints, &self.constraints),
            (Field::Exclusive, &self.exclusive),
            (Field::NodeList, &self.nodes),
            (Field::SubmitLine, &self.submit_line),
            (Field::State, &self.state["current"]),
            (Field::ExitCode, &self.exit_code.return_code),
            (Field::ReqCpus, &self.required["CPUs"]),
            (Field::Submit, &self.time.submission),
            (Field::Eligible, &self.time.eligible),
            (Field::Start, &self.time.start),
            (Field::End, &self.time.end),
            (Field::ElapsedSeconds, &self.time.elapsed),
            (Field::LimitMinutes, &self.time.limit),
        ] {
            cells[field] = scalar(value);
        }
        if cells[Field::LimitMinutes].is_empty() {
            cells[Field::LimitMinutes].push_str("Partition_Limit");
        }
        cells[Field::JobId] = self.label();
        cells[Field::Flags] = self.flags.to_string().replace("STARTED_ON_BACKFILL", "SchedBackfill");
        cells[Field::Reservation] = self.reservation["name"].as_str().unwrap_or_default().to_owned();
        let forms = [("memory_per_cpu", "Mc"), ("memory_per_node", "Mn")]
            .map(|(key, unit)| (scalar(&self.required[key]), unit));
        cells[Field::ReqMem] = forms
            .into_iter()
            .find(|(amount, _)| !amount.is_empty())
            .map(|(amount, unit)| amount + unit)
            .unwrap_or_default();
        cells[Field::ReqTres] = tres_text(self.tres.requested);
        cells[Field::AllocTres] = tres_text(self.tres.allocated);
        let peaks = self.steps.into_iter().flatten().filter_map(|step| step.tres?.requested?.max).flatten();
        let peak = peaks.filter(|tres| tres.kind == "mem").filter_map(|tres| tres.count()).max();
        cells[Field::MaxRss] = peak.map(|bytes| bytes.to_string()).unwrap_or_default();
        cells
    }

    fn label(&self) -> String {
        let parent = |part: &Value| Some(scalar(&part["job_id"])).filter(|id| !matches!(id.as_str(), "" | "0"));
        let (task, tasks) = (scalar(&self.array["task_id"]), scalar(&self.array["task"]));
        match (parent(&self.array), parent(&self.het)) {
            (Some(array), _) if !task.is_empty() => format!("{array}_{task}"),
            (Some(array), _) if !tasks.is_empty() => format!("{array}_[{tasks}]"),
            (_, Some(leader)) => format!("{leader}+{}", scalar(&self.het["job_offset"])),
            _ => scalar(&self.job_id),
        }
    }
}

/// A value as text: the first of a list, or the number in `{set, infinite, number}`.
fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Number(number) => number.to_string(),
        Value::Array(values) => values.first().map(scalar).unwrap_or_default(),
        Value::Object(_) if value["infinite"] == true => "UNLIMITED".to_owned(),
        Value::Object(_) if value["set"] == true => scalar(&value["number"]),
        _ => String::new(),
    }
}

fn tres_text(list: Option<Vec<Tres>>) -> String {
    let mut text = String::new();
    for tres in list.into_iter().flatten() {
        let Some(count) = tres.count() else { continue };
        let name = tres.name.filter(|name| !name.is_empty()).map(|name| format!("/{name}")).unwrap_or_default();
        write!(text, "{}{name}={count},", tres.kind).expect("a string takes any text");
    }
    text
}
