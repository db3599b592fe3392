//! A scenario's jobs on their own, to be written out.

use slurm_formats::InputError;
use workloads::Trace;

use crate::{Jobs, Scenario, Variant};

impl Scenario {
    /// The jobs as read or generated, after the `workload.*` settings. This works without a cluster too.
    pub fn into_trace(self) -> Result<Trace, InputError> {
        let trace = match &self.jobs {
            Some(Jobs::File(path)) if self.cluster.is_none() => Trace::read(path, &self.read_options()?)?,
            Some(Jobs::Generated(generator, place)) if self.cluster.is_none() && self.setup.is_empty() => {
                generator.generate(None, self.seed).map_err(|error| place.blame(error))?
            }
            _ => return Ok(self.load()?.baseline()?.trace.into_owned()),
        };
        Ok(self.choices(&Variant::default())?.transforms.apply(&trace)?.into_owned())
    }
}
