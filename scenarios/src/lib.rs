//! Load, run and compare queuecast simulations.
