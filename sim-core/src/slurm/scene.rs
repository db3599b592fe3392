//! What an observer sees of the controller.

use super::Controller;
use crate::run::Observer;

impl Controller<'_> {
    /// Shows the observer the state in which a second ends; it lasts until the next call.
    pub(super) fn show(&mut self, _observer: &mut dyn Observer) {}
}
