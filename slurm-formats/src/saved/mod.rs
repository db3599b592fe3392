//! Saved output of `scontrol show`, `sacctmgr` and `sshare`, turned into the lines and commands that would produce it.

mod dump;
mod json;
mod json_keys;
mod merge;
mod records;
mod scontrol;
mod table;

use std::path::Path;

use sim_core::release::Release;

use crate::InputError;
use crate::conf::Line;
use crate::database::Edit;
use crate::setup::{Action, Step};

/// What saved output says of a cluster, in the keys of slurm.conf.
#[derive(Clone, Debug, Default)]
pub(crate) struct Saved {
    pub release: Option<Release>,
    pub cluster: Line,
    /// A line for each node.
    pub nodes: Vec<Line>,
    pub partitions: Vec<Line>,
    pub topology: Vec<Line>,
    /// Reservations, outages and the database.
    pub steps: Vec<Step>,
    /// What this form of output leaves out.
    pub gaps: Vec<&'static str>,
}

impl Saved {
    /// Takes in a text if it is saved output, and tells whether it is.
    pub fn read(&mut self, text: &str, file: &Path) -> Result<bool, InputError> {
        if text.trim_start().starts_with('{') {
            json::read(text, file, self)?;
        } else if scontrol::recognises(text) {
            scontrol::read(text, file, self)?;
        } else if dump::recognises(text) {
            dump::read(text, file, self)?;
        } else {
            return table::read(text, file, self);
        }
        Ok(true)
    }

    fn push_edit(&mut self, edit: Edit) {
        self.steps.push(Step { at: None, origin: edit.origin.clone(), action: Action::Database(edit) });
    }
}
