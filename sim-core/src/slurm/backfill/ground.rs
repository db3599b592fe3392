//! The nodes that an attempt may use, before any plan is counted.

use super::Cycle;
use super::turn::Turn;
use crate::slurm::Controller;
use crate::slurm::reservation::Access;
use crate::{NodeSet, SimTime};

/// What reservations and ownership leave a job from some time on.
pub(super) struct Ground {
    pub access: Access,
    pub nodes: NodeSet,
    /// Those of them that suit the job.
    pub suitable: NodeSet,
    /// When the first node that ownership bars is free again.
    pub owner_leaves: Option<SimTime>,
}

impl Controller<'_> {
    /// Whether reservations or ownership can make the turn's ground differ from one attempt to the next.
    #[inline]
    pub(super) fn ground_shifts(&self, turn: &Turn<'_>) -> bool {
        !self.reservations.is_empty() || turn.entry.reservation.is_some() || self.meets_owners(turn)
    }

    #[inline]
    fn meets_owners(&self, turn: &Turn<'_>) -> bool {
        self.matcher.shape(turn.shape).exclusive_user || !self.cluster.owned.is_empty()
    }

    /// The ground where neither reservations nor ownership take anything away.
    #[inline]
    pub(super) fn whole_ground(&self, turn: &Turn<'_>) -> Ground {
        let shape = self.matcher.shape(turn.shape);
        let nodes = shape.not_excluded.without(&self.cluster.down);
        Ground { access: Access::default(), suitable: nodes.and(&shape.suitable), nodes, owner_leaves: None }
    }

    /// The first time from `from` on that reservations allow, and what they and ownership leave of the whole ground then.
    /// An error tells when to try again, if ever.
    #[inline]
    pub(super) fn ground_from(
        &self,
        cycle: &Cycle,
        turn: &Turn<'_>,
        from: SimTime,
        whole: &Ground,
    ) -> Result<(SimTime, Ground), Option<SimTime>> {
        let own_limit = if turn.never_claims { self.jobs[turn.entry.job].time_limit } else { turn.trial_limit };
        let length = self.length_against_reservations(turn.entry, own_limit);
        let allowed = self.access_from(turn.entry, from, length);
        let (from, access) = allowed.filter(|&(from, _)| self.is_within_window(cycle, from)).ok_or(None)?;
        let mut nodes = access.nodes.as_ref().map_or_else(|| whole.nodes.clone(), |left| whole.nodes.and(left));
        let owner_leaves = self.drop_owned_nodes(turn, from, &mut nodes).map_err(Some)?;
        Ok((from, Ground { access, suitable: nodes.and(&whole.suitable), nodes, owner_leaves }))
    }

    /// Drops nodes that ownership bars at `from`, latest-ending first. Gives when the earliest of them is free again,
    /// or as an error when one empties that the job cannot do without.
    fn drop_owned_nodes(&self, turn: &Turn<'_>, from: SimTime, base: &mut NodeSet) -> Result<Option<SimTime>, SimTime> {
        if !self.meets_owners(turn) {
            return Ok(None);
        }
        let shape = self.matcher.shape(turn.shape);
        let barred = self
            .cluster
            .barred_to(self.jobs[turn.entry.job].user, shape.exclusive_user)
            .filter(|&node| base.contains(node));
        let empties = |node: crate::NodeId| {
            self.cluster.empties(node).filter(|_| self.behaviours.plans_on_owned_nodes).unwrap_or(SimTime::NEVER)
        };
        let mut barred: Vec<_> = barred.map(|node| (empties(node), node)).filter(|&(end, _)| end > from).collect();
        barred.sort_by_key(|&(end, _)| std::cmp::Reverse(end));
        for &(end, node) in &barred {
            if base.len() <= shape.min_nodes as usize || shape.required.iter().any(|required| required.contains(node)) {
                return Err(end);
            }
            base.remove(node);
        }
        Ok(barred.last().map(|&(end, _)| end))
    }
}
