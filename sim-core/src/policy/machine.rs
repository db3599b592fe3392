//! What a run needs from a plain pool and from a full cluster alike.

use super::cluster::Cluster;
use super::pool::Pool;
use crate::admission::Refusal;
use crate::ids::id;
use crate::matcher::Placement;
use crate::metrics::Span;
use crate::reason::Reason;
use crate::run::RunError;
use crate::trail::Mark;
use crate::{AssocId, JobId, Limit, Mib, PartitionId, QosId, Seconds, SimTime};

id!(
    /// Requests that fit in exactly the same places.
    pub(super) ClassId
);

/// The most run time that anything plans for.
pub(super) const FOR_EVER: Seconds = SimTime::NEVER.0;

/// What a job needs at least, or what it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Nodes; on a plain pool, processors.
    pub nodes: u32,
    /// CPUs.
    pub cpus: u32,
    /// GPUs.
    pub gpus: u32,
    /// Memory.
    pub memory: Mib,
}

/// A job that was accepted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accepted {
    /// Its class, or why it can never start.
    pub class: Result<ClassId, Reason>,
    pub size: Size,
    pub limit: Limit,
    pub partition: Option<PartitionId>,
    pub association: Option<AssocId>,
    pub qos: Option<QosId>,
}

/// Resources set aside for a time, for a running job or a reservation.
#[derive(Clone, Debug)]
pub(super) struct Hold {
    pub span: Span,
    pub cpus: u32,
    /// For a reservation: the machine's gains when nothing earlier was last found.
    pub searched: Mark,
    /// Where they are, on a full cluster.
    pub place: Option<Box<Place>>,
}

/// A job's resources on a full cluster.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub partition: PartitionId,
    pub placement: Placement,
    pub size: Size,
    /// That of its slowest node.
    pub speed: f64,
}

/// A search for the earliest time at which a job fits.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub class: ClassId,
    pub duration: Seconds,
    /// The latest start that is of use.
    pub latest: SimTime,
    /// The job's own reservation, which is not in its way.
    pub own: Option<&'a Hold>,
}

/// Resources over time.
pub(super) trait Resources {
    /// Accepts or refuses a job.
    fn admit(&mut self, job: JobId) -> Result<Result<Accepted, Box<Refusal>>, RunError>;

    /// The same request on exactly the named nodes, if that means anything here.
    fn pinned(&mut self, _class: ClassId, _nodes: &[String]) -> Option<ClassId> {
        None
    }

    /// Moves the present.
    fn advance(&mut self, now: SimTime);

    /// A mark that changes whenever something is given back.
    fn mark(&mut self) -> Mark;

    /// A mark that changes whenever a reservation may have become able to move.
    fn gains(&mut self) -> Mark {
        self.mark()
    }

    /// The earliest fit beside all holds. `None` too if it would be no different from the job's own reservation.
    fn find(&mut self, search: Search<'_>) -> Option<Hold>;

    /// False if the class is known not to fit at this instant.
    fn may_have_room(&mut self, class: ClassId) -> bool;

    /// No job of the class that runs longer than this fits now.
    fn longest_fit(&mut self, class: ClassId) -> Seconds;

    /// Whether a job that passes those two tests does fit now. If not, that bound falls below `duration`.
    fn confirm_fit(&mut self, class: ClassId, duration: Seconds) -> bool;

    /// Sets resources aside.
    fn take(&mut self, hold: &Hold);

    /// Frees what is left of a hold.
    fn give_back(&mut self, hold: &Hold);

    /// Exchanges a reservation for one that is no later.
    fn exchange(&mut self, old: &Hold, new: &Hold) {
        self.give_back(old);
        self.take(new);
    }
}

/// Either kind of resources. An enum lets the pool's few instructions be inlined.
pub(super) enum Machine<'a> {
    Pool(Pool<'a>),
    Cluster(Box<Cluster<'a>>),
}

impl<'a> Machine<'a> {
    pub fn cluster(&self) -> Option<&Cluster<'a>> {
        match self {
            Self::Pool(_) => None,
            Self::Cluster(cluster) => Some(cluster),
        }
    }
}

/// Compiles an expression once for each kind of machine.
macro_rules! either {
    ($machine:expr, $name:ident => $expression:expr) => {
        match $machine {
            Machine::Pool($name) => $expression,
            Machine::Cluster(cluster) => {
                let $name = &mut **cluster;
                $expression
            }
        }
    };
}
pub(super) use either;

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        $(#[inline(always)]
        fn $name(&mut self, $($argument: $type),*) $(-> $result)? {
            either!(self, machine => machine.$name($($argument),*))
        })*
    };
}

impl Resources for Machine<'_> {
    forward! {
        fn admit(job: JobId) -> Result<Result<Accepted, Box<Refusal>>, RunError>;
        fn pinned(class: ClassId, nodes: &[String]) -> Option<ClassId>;
        fn advance(now: SimTime);
        fn find(search: Search<'_>) -> Option<Hold>;
        fn may_have_room(class: ClassId) -> bool;
        fn longest_fit(class: ClassId) -> Seconds;
        fn confirm_fit(class: ClassId, duration: Seconds) -> bool;
        fn mark() -> Mark;
        fn gains() -> Mark;
        fn exchange(old: &Hold, new: &Hold);
        fn take(hold: &Hold);
        fn give_back(hold: &Hold);
    }
}
