//! The shape of a scenario file. The doc lines here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use workloads::Generator;

/// The newest version of the scenario file format.
pub const SCENARIO_FORMAT: u32 = 1;

/// The JSON Schema of scenario files, for editors.
pub fn scenario_schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value()
}

/// A value that is read afterwards from the document, as it was typed and with its line. `T` is its schema.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent, bound(deserialize = ""))]
#[schemars(inline)]
pub(super) struct AsTyped<T> {
    #[schemars(with = "T")]
    _value: IgnoredAny,
    #[serde(skip)]
    _schema: std::marker::PhantomData<T>,
}

/// Text, a number or a boolean.
pub(super) struct Scalar;

impl JsonSchema for Scalar {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

type Value = Option<AsTyped<Scalar>>;
type Table<T> = Option<AsTyped<BTreeMap<String, T>>>;

/// A queuecast scenario. Paths are relative to this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "queuecast scenario")]
pub(super) struct File {
    /// The version of this format.
    #[serde(rename = "format", alias = "version")]
    #[schemars(range(min = 1, max = SCENARIO_FORMAT))]
    _format: Option<u32>,
    /// The question, for the head of the report.
    pub title: Option<String>,
    /// slurm, fcfs, easy, conservative or backfill.
    #[serde(rename = "policy")]
    _policy: Option<String>,
    /// Seeds generated jobs, shaken submit times and node failures.
    pub seed: Option<u64>,
    /// Runs of each variant: the trace as given, then with submit times shaken.
    pub replicates: Option<u32>,
    /// The number by which variants are judged, such as "partition.gpu.p95_wait_s"; by default the mean wait.
    #[serde(rename = "metric")]
    _metric: Option<String>,
    #[serde(default)]
    pub cluster: Cluster,
    #[serde(default)]
    pub workload: Workload,
    /// Changes that the baseline and every variant have, with the keys of --set.
    #[serde(rename = "set")]
    _set: Table<Scalar>,
    /// Keys with their values; a sweep tries every combination.
    #[serde(rename = "vary")]
    _vary: Table<Vec<Scalar>>,
    /// Variants that a sweep tries beside the grid.
    #[serde(default)]
    pub variant: Vec<Variant>,
    /// What must hold; a failure exits 1.
    #[serde(default)]
    pub expect: Vec<Expect>,
    #[serde(default)]
    pub tune: Tune,
}

/// The cluster.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Cluster {
    /// slurm.conf; gres.conf, topology.conf and job_submit.lua are found beside it.
    pub conf: Option<PathBuf>,
    /// Files of sacctmgr and scontrol commands, or of their saved output.
    pub setup: Vec<PathBuf>,
    /// The Slurm release, such as "26.05".
    #[serde(rename = "slurm_version")]
    _slurm_version: Value,
    /// Settings to run without, although they are not modelled.
    pub ignore: Vec<String>,
}

/// The jobs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Workload {
    /// A jobs file, an sacct export, a jobcomp log or SWF.
    pub jobs: Option<PathBuf>,
    /// Generates the jobs instead.
    pub generate: Option<Generator>,
    /// The zone of a dated trace, such as "Europe/Berlin".
    #[serde(rename = "timezone")]
    _timezone: Option<String>,
    /// The columns of an sacct export that has no header.
    pub columns: Option<String>,
    /// When the run opens: a second or a date. Jobs that history shows running or waiting then are carried in.
    #[serde(rename = "from")]
    _from: Value,
    /// Leaves out jobs submitted from this moment on.
    #[serde(rename = "to")]
    _to: Value,
    /// Keeps the jobs that meet every condition, such as "partition=gpu runtime>60".
    #[serde(rename = "filter")]
    _filter: Option<String>,
    /// Jobs arrive this many times as fast.
    #[serde(rename = "load")]
    _load: Value,
    /// Moves time limits towards true run times, from 0 to 1.
    #[serde(rename = "limit_accuracy")]
    _limit_accuracy: Value,
}

/// The inputs with some changes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Variant {
    /// What tables call it.
    pub name: String,
    /// Changed settings, with the keys of --set.
    #[serde(rename = "set")]
    _set: Table<Scalar>,
    /// Lines added to slurm.conf.
    #[serde(default)]
    pub add: Vec<String>,
    /// Lines added to gres.conf.
    #[serde(default)]
    pub gres: Vec<String>,
    /// Hostlists of nodes that are taken out.
    #[serde(default)]
    pub remove: Vec<String>,
    /// Hostlists, each with how many times as fast jobs run there.
    #[serde(rename = "speed")]
    _speed: Table<f64>,
    /// What it costs, in any one currency.
    pub cost: Option<f64>,
}

/// Either a metric with its bounds, or a request with what it must get.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expect {
    /// A key of summary.json, such as "p95_wait_s" or "idle_gpu_hours_by_cause.memory".
    pub metric: Option<String>,
    /// Only the jobs of this partition; for a request, the partition that it must get.
    pub partition: Option<String>,
    /// Only the jobs of this account.
    pub account: Option<String>,
    /// Only the jobs of this QOS.
    pub qos: Option<String>,
    /// Only the jobs of this user; for a request, who submits it.
    pub user: Option<String>,
    /// The metric must be less than this: a number, "2h" or "80%".
    #[serde(rename = "below")]
    _below: Value,
    /// The metric must be this or less.
    #[serde(rename = "at_most")]
    _at_most: Value,
    /// The metric must be more than this.
    #[serde(rename = "above")]
    _above: Value,
    /// The metric must be this or more.
    #[serde(rename = "at_least")]
    _at_least: Value,
    /// The metric must be exactly this.
    #[serde(rename = "equals")]
    _equals: Value,
    /// A summary.json, or its folder. The metric must equal its value, unless it may rise or fall.
    pub baseline: Option<PathBuf>,
    /// How far the metric may lie above the baseline's: an amount, or a share such as "5%".
    #[serde(rename = "may_rise")]
    _may_rise: Value,
    /// How far the metric may lie below the baseline's.
    #[serde(rename = "may_fall")]
    _may_fall: Value,
    /// Options of sbatch, submitted to the empty cluster.
    pub request: Option<String>,
    /// Whether the request must run; true unless given.
    pub runs: Option<bool>,
    /// The number of nodes that the request must get.
    pub nodes: Option<u64>,
    /// The CPUs that it must get.
    pub cpus: Option<u64>,
    /// The GPUs that it must get.
    pub gpus: Option<u64>,
    /// The memory that it must get in all: megabytes, or such as "120G".
    #[serde(rename = "mem_mb", alias = "memory")]
    _mem_mb: Value,
}

/// What `queuecast tune` looks for, among these ranges, the grid and the variants.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tune {
    /// Keys with their ranges: "LOW..HIGH" or "LOW..HIGH:STEP".
    #[serde(rename = "range")]
    _range: Table<String>,
    /// A metric such as "partition.gpu.p95_wait_s", a searched key, or "cost".
    #[serde(rename = "minimise", alias = "minimize")]
    _minimise: Option<String>,
    /// The same, to be made as large as possible.
    #[serde(rename = "maximise", alias = "maximize")]
    _maximise: Option<String>,
    /// Conditions such as "partition.gpu.p95_wait_s < 2h".
    #[serde(rename = "require")]
    _require: Vec<String>,
    /// Searched keys, each with the cost of one unit.
    #[serde(rename = "price")]
    _price: Table<f64>,
    /// The most candidates to try.
    pub trials: Option<usize>,
}
