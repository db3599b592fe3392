//! `queuecast try`.

use scenarios::InputError;

use super::Status;

#[derive(clap::Args)]
pub struct Try {}

impl Try {
    pub fn run(self) -> Result<Status, InputError> {
        Err(InputError::new("try is not built yet", "use run"))
    }
}
