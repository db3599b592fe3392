//! Slurm's configuration files, commands and options, read for queuecast.

mod build;
mod conf;
mod database;
pub mod display;
mod error;
mod filter;
pub mod hostlist;
mod keys;
mod notes;
mod origin;
mod saved;
pub mod sbatch;
mod setup;
mod site_files;
pub mod text;
pub mod values;

pub use error::InputError;
pub use keys::support;
pub use origin::Origin;
pub use site_files::{BuiltSite, Origins, SiteFiles, SiteText};
