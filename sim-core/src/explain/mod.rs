//! Explanations as data, from the matcher and the passes that decided.

mod idle;
mod moment;
mod probe;

pub(crate) use idle::Cluster as MeteredCluster;
pub use idle::{IdleCause, IdleMeter};
pub use moment::{
    Closure, Hindrance, Inquiry, LimitBreach, LimitOwner, Moment, NodeView, Occupant, Plan, Ranked, TaskId,
};
pub use probe::{Grant, Misfit, NodeGroup, Packing, Probed, Prober};
