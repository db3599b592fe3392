//! Load, run and compare queuecast simulations.
//!
//! A [`Scenario`] names a cluster and its jobs. Loading it reads the files once and gives a [`Study`].
//!
//! ```
//! use scenarios::Scenario;
//!
//! // Or: Scenario::default().conf("slurm.conf").jobs("sacct.txt"), or Scenario::read("study.toml")?
//! let study = Scenario::built_in().set("partition.gpu.DefMemPerGPU", 125_000).load()?;
//! let summary = study.run()?.summary;
//! assert_eq!(summary.totals.rejected, 0);
//! println!("mean wait: {:?} s", summary.totals.mean_wait_s);
//! # Ok::<(), scenarios::InputError>(())
//! ```

mod case;
pub mod charts;
mod choices;
pub mod expect;
pub mod explain;
pub mod folder;
pub mod measure;
mod provenance;
mod scenario;
mod stamp;
mod study;
pub mod sweep;
pub mod tune;
pub mod validate;

pub use case::{Case, Depth, Run, job_label, unserved};
pub use provenance::{InputFile, Provenance};
pub use scenario::{Axis, Cluster, Jobs, Place, SCENARIO_FORMAT, Scenario, Setting, Variant, scenario_schema};
pub use sim_core;
pub use slurm_formats::InputError;
pub use stamp::Stamp;
pub use study::Study;
pub use sweep::{Band, DEFAULT_REPLICATES};
