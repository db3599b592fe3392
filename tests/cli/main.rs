//! The `queuecast` binary, as users call it.

mod explain;
mod history;
mod inputs;
mod policies;
mod run;
mod support;
mod sweep;
