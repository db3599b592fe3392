//! Accounting history: sacct's output in all its forms, and job completion logs.
//!
//! Each form gives rows of named [`fields::Cells`]. A [`collect::Collector`] keeps a small entry for each, and
//! [`assemble`] joins the entries into jobs. What the jobs asked for is left to [`crate::recover`].

pub mod amounts;
mod assemble;
mod collect;
mod columns;
mod dates;
mod fields;
mod job_id;
mod jobcomp;
mod json;
mod links;
mod mend;
mod opening;
mod runs;
pub mod shape;
mod submit_line;
mod values;

pub use columns::read as read_table;
pub use jobcomp::read as read_completion_log;
pub use json::read as read_json;

/// The export that gives all that a replay can use.
pub const EXPORT_COMMAND: &str = "sacct -a -D -P -S now-30days -E now -o JobID,User,Account,Partition,QOS,Submit,\
    Eligible,Start,End,Elapsed,Timelimit,State,ExitCode,ReqTRES,AllocTRES,NodeList,Reservation,MaxRSS,Flags,\
    Constraints,Priority,SubmitLine";
