//! `queuecast check`.

use scenarios::InputError;

use super::Status;

#[derive(clap::Args)]
pub struct Check {}

impl Check {
    pub fn run(self) -> Result<Status, InputError> {
        Err(InputError::new("check is not built yet", "use run"))
    }
}
