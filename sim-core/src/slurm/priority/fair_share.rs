//! Decayed usage and the fair-share factors that follow from it.

use crate::AssocId;
use crate::site::{Accounting, Priority};

/// The association tree as fair share sees it: accounts with `Fairshare=parent` pass their children up.
#[derive(Default)]
pub(crate) struct FairShare {
    members: Vec<Member>,
    root: AssocId,
    users: u32,
    tree: bool,
    depth_oblivious: bool,
    dampening: f64,
    /// Whether a charge or a command may have changed Fair Tree's ranks.
    ranks_are_stale: bool,
}

#[derive(Clone, Default)]
struct Member {
    parent: Option<AssocId>,
    /// The nearest ancestor with shares of its own.
    sponsor: Option<AssocId>,
    /// Those that compete beneath it, in the order in which ties are visited.
    competitors: Vec<AssocId>,
    /// The same as Fair Tree last ranked them, each with its level and its position among them.
    ranked: Vec<(f64, usize)>,
    is_user: bool,
    shares: Option<u32>,
    /// Its part of the shares among its competitors, and of the whole cluster's.
    share_of_level: f64,
    share_of_cluster: f64,
    usage: f64,
    /// Classic fair share's effective usage; a user's is worked out on first need in each period.
    effective_usage: Option<f64>,
    factor: f64,
}

impl FairShare {
    pub fn new(accounting: &Accounting, settings: &Priority) -> Self {
        let flags = settings.flags;
        let mut fair_share = Self {
            tree: !flags.no_fair_tree && !flags.depth_oblivious,
            depth_oblivious: flags.depth_oblivious,
            dampening: settings.dampening.max(1).into(),
            ..Self::default()
        };
        fair_share.rebuild(accounting);
        for (index, association) in accounting.associations.iter().enumerate() {
            if association.user.is_some() {
                fair_share.charge(AssocId::at(index), association.initial_usage);
            }
        }
        fair_share.begin_period();
        fair_share.end_period();
        fair_share
    }

    /// Reads the tree anew and keeps the usage.
    pub fn rebuild(&mut self, accounting: &Accounting) {
        let associations = &accounting.associations;
        self.members.resize_with(associations.len(), Member::default);
        for member in &mut self.members {
            member.competitors.clear();
            member.ranked.clear();
        }
        let mut by_name: Vec<AssocId> = (0..associations.len()).map(AssocId::at).collect();
        by_name.sort_by_key(|&id| (&associations[id].account, &associations[id].user, &associations[id].partition));
        self.users = 0;
        for id in by_name {
            let association = &associations[id];
            let has_shares =
                |&level: &AssocId| associations[level].shares.is_some() || associations[level].parent.is_none();
            let sponsor = accounting.lineage(id).skip(1).find(has_shares);
            let member = &mut self.members[id];
            (member.parent, member.sponsor) = (association.parent, sponsor);
            (member.is_user, member.shares) = (association.user.is_some(), association.shares);
            match sponsor {
                None => self.root = id,
                Some(_) if association.deleted || association.user.is_none() && association.shares.is_none() => {}
                Some(sponsor) => self.members[sponsor].competitors.push(id),
            }
            self.users += u32::from(association.user.is_some() && !association.deleted);
        }
        if !self.members.is_empty() {
            self.divide_shares(self.root, 1.0);
        }
        self.ranks_are_stale = true;
    }

    fn divide_shares(&mut self, sponsor: AssocId, share_of_cluster: f64) {
        self.members[sponsor].share_of_cluster = share_of_cluster;
        let competitors = self.members[sponsor].competitors.clone();
        let total: f64 = competitors.iter().filter_map(|&id| self.members[id].shares).map(f64::from).sum();
        for id in competitors {
            let share = self.members[id].shares.map_or(1.0, |shares| f64::from(shares) / total.max(1.0));
            self.members[id].share_of_level = share;
            self.divide_shares(id, share_of_cluster * share);
        }
    }

    pub fn uses_tree(&self) -> bool {
        self.tree
    }

    pub fn charge(&mut self, association: AssocId, usage: f64) {
        self.ranks_are_stale |= usage != 0.0;
        let mut level = Some(association);
        while let Some(id) = level {
            self.members[id].usage += usage;
            level = self.members[id].parent;
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.ranks_are_stale |= factor == 0.0;
        self.members.iter_mut().for_each(|member| member.usage *= factor);
    }

    /// Classic fair share fixes the accounts' effective usage before the period's charges.
    pub fn begin_period(&mut self) {
        if !self.tree && !self.members.is_empty() {
            self.settle_accounts(self.root);
        }
    }

    /// Fair Tree ranks the users after the period's charges.
    pub fn end_period(&mut self) {
        if self.tree && std::mem::take(&mut self.ranks_are_stale) && !self.members.is_empty() {
            self.rank(self.root, false, &mut Ranks { last_given: self.users, next: self.users });
        }
    }

    pub fn factor(&mut self, user: AssocId) -> f64 {
        if !self.tree && self.members[user].effective_usage.is_none() {
            self.settle(user);
        }
        self.members[user].factor
    }

    /// The factor as last worked out.
    pub fn last_factor(&self, user: AssocId) -> f64 {
        self.members[user].factor
    }

    fn rank(&mut self, account: AssocId, account_is_tied: bool, ranks: &mut Ranks) {
        let level = |member: &Member| match member.shares {
            None => f64::INFINITY,
            Some(0) => 0.0,
            Some(shares) => f64::from(shares) / member.usage,
        };
        // The last period's order mostly holds, which makes sorting quick.
        let mut order = std::mem::take(&mut self.members[account].ranked);
        let competitors = &self.members[account].competitors;
        order.extend((order.len()..competitors.len()).map(|position| (0.0, position)));
        order.iter_mut().for_each(|(own, position)| *own = level(&self.members[competitors[*position]]));
        let tie_break = |position: usize| (!self.members[competitors[position]].is_user, position);
        order.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| tie_break(a.1).cmp(&tie_break(b.1))));
        for (place, &(level, position)) in order.iter().enumerate() {
            let id = self.members[account].competitors[position];
            let tied = place.checked_sub(1).map_or(account_is_tied, |before| nearly_equal(order[before].0, level));
            if self.members[id].is_user {
                if !tied {
                    ranks.last_given = ranks.next;
                }
                self.members[id].factor = f64::from(ranks.last_given) / f64::from(self.users);
                ranks.next -= 1;
            } else {
                self.rank(id, tied, ranks);
            }
        }
        self.members[account].ranked = order;
    }

    fn settle_accounts(&mut self, account: AssocId) {
        for position in 0..self.members[account].competitors.len() {
            let id = self.members[account].competitors[position];
            if self.members[id].is_user {
                self.members[id].effective_usage = None;
            } else {
                self.settle(id);
                self.settle_accounts(id);
            }
        }
    }

    fn share_of_usage(&self, id: AssocId) -> f64 {
        let total = self.members[self.root].usage;
        if total == 0.0 { 0.0 } else { (self.members[id].usage / total).min(1.0) }
    }

    fn settle(&mut self, id: AssocId) {
        let (member, own) = (&self.members[id], self.share_of_usage(id));
        let sponsor = member.sponsor.filter(|&sponsor| sponsor != self.root).map(|sponsor| &self.members[sponsor]);
        let effective = match sponsor.map(|sponsor| (sponsor, sponsor.effective_usage.unwrap_or(0.0))) {
            None => own,
            Some((_, above)) if member.shares.is_none() => above,
            Some((sponsor, above)) if self.depth_oblivious => self.oblivious_usage(member, own, sponsor, above),
            Some((_, above)) => own + (above - own) * member.share_of_level,
        };
        let share = member.share_of_cluster;
        self.members[id].effective_usage = Some(effective);
        self.members[id].factor = if share > 0.0 { (-effective / share / self.dampening).exp2() } else { 0.0 };
    }

    /// The sponsor's usage relative to its share, bent by how the member does among its competitors.
    fn oblivious_usage(&self, member: &Member, own: f64, sponsor: &Member, above: f64) -> f64 {
        if [own, above, member.share_of_cluster, sponsor.share_of_cluster].contains(&0.0) {
            return own;
        }
        let with_shares = sponsor.competitors.iter().filter(|&&id| self.members[id].shares.is_some());
        let level_usage: f64 = with_shares.map(|&id| self.share_of_usage(id)).sum();
        let sponsor_ratio = above / sponsor.share_of_cluster;
        let local_ratio = own / member.share_of_cluster / (level_usage / sponsor.share_of_cluster);
        let opposed = sponsor_ratio.ln() * local_ratio.ln() < 0.0;
        let exponent = if opposed { 1.0 / (1.0 + (5.0 * sponsor_ratio.ln()).powi(2)) } else { 1.0 };
        member.share_of_cluster * sponsor_ratio * local_ratio.powf(exponent)
    }
}

struct Ranks {
    last_given: u32,
    next: u32,
}

/// Equal histories summed in another order differ in their last bits, which Slurm's wider arithmetic mostly hides.
fn nearly_equal(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 4.0 * f64::EPSILON * a.min(b)
}
