//! `queuecast generate`.

use scenarios::InputError;

use super::Status;

#[derive(clap::Args)]
pub struct Generate {}

impl Generate {
    pub fn run(self) -> Result<Status, InputError> {
        Err(InputError::new("generate is not built yet", "use run"))
    }
}
