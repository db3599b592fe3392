//! Slurm's configuration files, commands and options, read for queuecast.

pub mod display;
mod error;
pub mod hostlist;
pub mod sbatch;
mod site_files;
pub mod text;
pub mod values;

pub use error::InputError;
pub use site_files::{BuiltSite, Origin, Origins, SiteFiles, SiteText};
