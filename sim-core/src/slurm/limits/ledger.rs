//! What each association and QOS has in use and has used up.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(in crate::slurm) use crate::explain::LimitOwner as Owner;
use crate::ids::id;
use crate::slurm::tres::{NODE, Tres};
use crate::{NodeId, NodeSet, Seconds};

id!(
    /// A position in the [`Ledger`].
    pub(in crate::slurm) TallyId
);

pub(in crate::slurm) struct Tally {
    pub owner: Owner,
    pub running: u32,
    pub submitted: u32,
    pub accruing: u32,
    /// What running jobs hold; a node counts once per job here.
    pub held: Tres,
    /// The resource-seconds that running jobs have left.
    pub committed: Tres,
    /// Decayed resource-seconds and run time.
    pub used: SmallVec<[f64; 6]>,
    pub used_wall: f64,
    /// The distinct nodes, kept only where a limit counts them.
    pub nodes: Option<NodeCounts>,
}

pub(in crate::slurm) struct NodeCounts {
    pub set: NodeSet,
    jobs_on: FxHashMap<NodeId, u32>,
}

impl NodeCounts {
    pub fn new(empty: NodeSet) -> Self {
        Self { set: empty, jobs_on: FxHashMap::default() }
    }

    pub fn change(&mut self, nodes: impl Iterator<Item = NodeId>, arriving: bool) {
        for node in nodes {
            let jobs = self.jobs_on.entry(node).or_default();
            *jobs = if arriving { *jobs + 1 } else { jobs.saturating_sub(1) };
            self.set.set(node, *jobs > 0);
        }
    }
}

impl Tally {
    pub fn holds(&self, tres: usize) -> u64 {
        match &self.nodes {
            Some(nodes) if tres == NODE => nodes.set.len() as u64,
            _ => self.held[tres],
        }
    }

    /// Adds or takes away so many seconds of a job's resources.
    pub fn commit(&mut self, tres: &Tres, seconds: Seconds) {
        for (committed, &amount) in self.committed.iter_mut().zip(tres) {
            *committed = committed.saturating_add_signed((amount as i64).saturating_mul(seconds));
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.used.iter_mut().for_each(|used| *used *= factor);
        self.used_wall *= factor;
    }
}

#[derive(Default)]
pub(in crate::slurm) struct Ledger {
    pub tallies: Vec<Tally>,
    ids: FxHashMap<Owner, TallyId>,
}

impl Ledger {
    pub fn tally_of(&mut self, owner: Owner, tres_count: usize) -> TallyId {
        *self.ids.entry(owner).or_insert_with(|| {
            self.tallies.push(Tally {
                owner,
                running: 0,
                submitted: 0,
                accruing: 0,
                held: smallvec![0; tres_count],
                committed: smallvec![0; tres_count],
                used: smallvec![0.0; tres_count],
                used_wall: 0.0,
                nodes: None,
            });
            TallyId::at(self.tallies.len() - 1)
        })
    }
}
