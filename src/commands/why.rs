//! `queuecast why`.

use scenarios::InputError;

use super::Status;

#[derive(clap::Args)]
pub struct Why {}

impl Why {
    pub fn run(self) -> Result<Status, InputError> {
        Err(InputError::new("why is not built yet", "use run"))
    }
}
