//! Job traces for queuecast: readers, transforms and generators.
//!
//! A [`Trace`] is read from a jobs file, SWF, sacct's output or a job completion log, or made by a [`Generator`].
//! Once the cluster is known, [`Trace::recover_requests`] tells typed amounts from defaults. [`Transforms`] and
//! [`shake`] then derive other workloads from it.

mod detect;
mod generate;
mod history;
mod intern;
mod job_names;
pub mod jobs_file;
mod labels;
mod limits;
mod recover;
mod request_size;
mod rows;
mod sacct;
pub mod swf;
mod table;
mod trace;
mod transform;

pub use generate::Generator;
pub use history::{Allocation, History, Recorded};
pub use intern::Strings;
pub use jiff::tz::TimeZone;
pub use labels::Label;
pub use limits::MAX_JOBS;
pub use recover::{Readings, Recovery};
pub use rows::RowCounts;
pub use sacct::EXPORT_COMMAND;
pub use trace::{Format, ReadOptions, Trace};
pub use transform::{Transforms, When, shake};
