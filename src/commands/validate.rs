//! `queuecast validate`.

use scenarios::InputError;

use super::Status;

#[derive(clap::Args)]
pub struct Validate {}

impl Validate {
    pub fn run(self) -> Result<Status, InputError> {
        Err(InputError::new("validate is not built yet", "use run"))
    }
}
