//! The fields of a job record that a replay uses.

use std::ops::{Index, IndexMut};

use slurm_formats::InputError;
use slurm_formats::values::is_any_of;

use super::EXPORT_COMMAND;

/// A field, named after sacct's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    JobId,
    JobIdRaw,
    Cluster,
    User,
    Uid,
    JobName,
    Submit,
    Eligible,
    Start,
    End,
    Elapsed,
    ElapsedSeconds,
    Suspended,
    Limit,
    LimitMinutes,
    LimitSeconds,
    State,
    ExitCode,
    Flags,
    NodeList,
    MaxRss,
    SubmitLine,
    Partition,
    Account,
    Qos,
    Reservation,
    ReqReservation,
    Licences,
    Constraints,
    Exclusive,
    OverSubscribe,
    SegmentSize,
    ReqNodes,
    Nodes,
    ReqCpus,
    Cpus,
    ReqMem,
    ReqGres,
    ReqTres,
    AllocTres,
}

pub const FIELDS: usize = Field::AllocTres as usize + 1;

/// The column names of each field. Those with underscores are what published data sets call them.
const NAMES: [(Field, &[&str]); FIELDS] = [
    (Field::JobId, &["JobID", "job_id"]),
    (Field::JobIdRaw, &["JobIDRaw"]),
    (Field::Cluster, &["Cluster"]),
    (Field::User, &["User"]),
    (Field::Uid, &["UID"]),
    (Field::JobName, &["JobName", "name"]),
    (Field::Submit, &["Submit", "submit_time"]),
    (Field::Eligible, &["Eligible"]),
    (Field::Start, &["Start", "start_time"]),
    (Field::End, &["End", "end_time"]),
    (Field::Elapsed, &["Elapsed"]),
    (Field::ElapsedSeconds, &["ElapsedRaw", "run_time"]),
    (Field::Suspended, &["Suspended"]),
    (Field::Limit, &["Timelimit"]),
    (Field::LimitMinutes, &["TimelimitRaw"]),
    (Field::LimitSeconds, &["wallclock_req"]),
    (Field::State, &["State"]),
    (Field::ExitCode, &["ExitCode"]),
    (Field::Flags, &["Flags"]),
    (Field::NodeList, &["NodeList"]),
    (Field::MaxRss, &["MaxRSS"]),
    (Field::SubmitLine, &["SubmitLine"]),
    (Field::Partition, &["Partition"]),
    (Field::Account, &["Account"]),
    (Field::Qos, &["QOS"]),
    (Field::Reservation, &["Reservation"]),
    (Field::ReqReservation, &["ReqReservation"]),
    (Field::Licences, &["Licenses"]),
    (Field::Constraints, &["Constraints"]),
    (Field::Exclusive, &["Exclusive"]),
    (Field::OverSubscribe, &["OverSubscribe"]),
    (Field::SegmentSize, &["SegmentSize"]),
    (Field::ReqNodes, &["ReqNodes", "nodes_req"]),
    (Field::Nodes, &["NNodes", "AllocNodes"]),
    (Field::ReqCpus, &["ReqCPUS", "processors_req"]),
    (Field::Cpus, &["NCPUS", "AllocCPUS"]),
    (Field::ReqMem, &["ReqMem", "mem_req"]),
    (Field::ReqGres, &["ReqGRES", "AllocGRES", "gpus_req"]),
    (Field::ReqTres, &["ReqTRES"]),
    (Field::AllocTres, &["AllocTRES"]),
];

impl Field {
    /// The field of a column. sacct cuts a name to its column's width.
    pub fn named(column: &str, may_be_cut: bool) -> Option<Self> {
        const SHORTEST_CUT: usize = 6;
        let is_cut = |name: &&str| name.get(..column.len()).is_some_and(|start| start.eq_ignore_ascii_case(column));
        let exact = NAMES.iter().find(|(_, names)| is_any_of(column, names));
        let cut =
            || NAMES.iter().find(|(_, names)| may_be_cut && column.len() >= SHORTEST_CUT && names.iter().any(is_cut));
        exact.or_else(cut).map(|&(field, _)| field)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }
}

/// A value for each field.
#[derive(Clone, Copy, Debug)]
pub struct ByField<T>(pub [T; FIELDS]);

/// The text of each field of one row; empty if it has none.
pub type Cells<'a> = ByField<&'a str>;

impl<T: Default> Default for ByField<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| T::default()))
    }
}

impl<T> Index<Field> for ByField<T> {
    type Output = T;
    fn index(&self, field: Field) -> &T {
        &self.0[field as usize]
    }
}

impl<T> IndexMut<Field> for ByField<T> {
    fn index_mut(&mut self, field: Field) -> &mut T {
        &mut self.0[field as usize]
    }
}

/// Refuses an export that cannot drive a run, and says what is assumed for one that lacks lesser fields.
pub fn check_present(has: impl Fn(Field) -> bool) -> Result<Vec<String>, InputError> {
    use Field::*;
    let any = |fields: &[Field]| fields.iter().any(|&field| has(field));
    let (has_elapsed, has_size) = (any(&[Elapsed, ElapsedSeconds]), any(&[ReqTres, AllocTres, ReqCpus, Cpus]));
    let needed = [
        (JobId, any(&[JobId, JobIdRaw])),
        (Submit, has(Submit)),
        (Start, has(Start) || (has(End) && has_elapsed)),
        (End, has(End) || has_elapsed),
        (ReqTres, has_size),
    ];
    let missing: Vec<&str> = needed.iter().filter(|(_, present)| !present).map(|(field, _)| field.name()).collect();
    if !missing.is_empty() {
        let problem = format!("the export cannot drive a run: it has no {} field", missing.join(" and no "));
        return Err(InputError::new(problem, format!("export again with: {EXPORT_COMMAND}")));
    }
    let optional: [(&[Field], &str); 7] = [
        (&[User, Uid], "all jobs are one user's"),
        (&[Partition], "all jobs go to the default partition"),
        (&[Limit, LimitMinutes, LimitSeconds], "each job's limit is its run time, which flatters backfill"),
        (&[Eligible], "jobs that were held or waited for another count as eligible at once"),
        (&[ReqMem, ReqTres, AllocTres], "jobs take the default memory"),
        (&[ReqTres, AllocTres, ReqGres], "jobs ask for no GPUs, unless a SubmitLine says so"),
        (&[Constraints], "jobs ask for no node features, unless a SubmitLine says so"),
    ];
    let absent = optional.iter().filter(|(fields, _)| !any(fields));
    Ok(absent.map(|(fields, taken)| format!("The history has no {} field: {taken}.", fields[0].name())).collect())
}
