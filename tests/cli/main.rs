//! The `queuecast` binary, as users call it.

mod examples;
mod explain;
mod history;
mod inputs;
mod policies;
mod report;
mod run;
mod support;
mod sweep;
mod tickets;
