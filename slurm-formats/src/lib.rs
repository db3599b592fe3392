//! Slurm's configuration files, commands and options, read for queuecast.

mod error;
pub mod sbatch;
pub mod text;

pub use error::InputError;
