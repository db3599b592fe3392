//! Who a job runs as: its association and QOS, and the partitions that let them in.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Breach, Cause, Refusal, SubmitError};
use crate::site::{Access, Accounting, Partition, QosFlags};
use crate::workload::JobOptions;
use crate::{AssocId, PartitionId, QosId, Site};

/// Each user's associations.
pub(super) struct Directory(FxHashMap<String, Vec<AssocId>>);

/// A job's user, association and QOS.
pub(super) struct Identity<'a> {
    pub user: &'a str,
    pub association: Option<AssocId>,
    /// By descending priority.
    pub qos: SmallVec<[QosId; 1]>,
}

impl Directory {
    pub fn new(accounting: &Accounting) -> Self {
        let mut by_user: FxHashMap<String, Vec<AssocId>> = FxHashMap::default();
        for (position, association) in accounting.associations.iter().enumerate().filter(|(_, entry)| !entry.deleted) {
            if let Some(user) = &association.user {
                by_user.entry(user.clone()).or_default().push(AssocId::at(position));
            }
        }
        Self(by_user)
    }

    /// The user's association with an account, or with the default one: for this partition, or else for any.
    fn find(&self, site: &Site, user: &str, account: Option<&str>, partition: PartitionId) -> Option<AssocId> {
        let own = self.0.get(user)?.iter().map(|&id| (id, &site.accounting.associations[id]));
        let account = account
            .or_else(|| own.clone().find(|(_, entry)| entry.is_default).map(|(_, entry)| entry.account.as_str()))?;
        let own = own.filter(|(_, entry)| entry.account.eq_ignore_ascii_case(account));
        let name = &site.partitions[partition].name;
        let exact =
            own.clone().find(|(_, entry)| entry.partition.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)));
        exact.or_else(|| own.clone().find(|(_, entry)| entry.partition.is_none())).map(|(id, _)| id)
    }

    pub fn identify<'a>(
        &self,
        site: &Site,
        user: &'a str,
        options: &JobOptions,
        partitions: &[PartitionId],
        first: PartitionId,
    ) -> Result<Identity<'a>, Refusal> {
        let accounting = &site.accounting;
        let mut identity = Identity { user, association: None, qos: SmallVec::new() };
        if !accounting.enabled {
            return Ok(identity);
        }
        identity.association = match self.find(site, user, options.account.as_deref(), first) {
            None if accounting.enforce.associations => {
                return Err(SubmitError::InvalidAccount.because(Cause::NoAssociation(options.account.clone())));
            }
            found => found.or_else(|| self.find(site, user, None, first)),
        };
        let account = identity.association.map(|id| accounting.associations[id].account.as_str());
        if account.is_some()
            && partitions.iter().any(|&other| self.find(site, user, account, other) != identity.association)
        {
            return Err(SubmitError::PartitionAssociation.into());
        }
        for name in &options.qos {
            match accounting.qos_named(name) {
                None if accounting.enforce.qos => {
                    return Err(SubmitError::InvalidQos.because(Cause::UnknownQos(name.clone())));
                }
                qos => identity.qos.extend(qos.filter(|qos| !identity.qos.contains(qos))),
            }
        }
        if options.qos.is_empty() {
            identity.qos.extend(default_qos(accounting, identity.association));
        }
        identity.qos.sort_by_key(|&qos| Reverse(accounting.qos[qos].priority));
        identity
            .qos
            .iter()
            .try_for_each(|&qos| check_qos(site, identity.association, qos, !options.reservations.is_empty()))?;
        Ok(identity)
    }
}

fn granted(accounting: &Accounting, association: Option<AssocId>) -> Option<&[QosId]> {
    accounting.inherited(association?, |entry| entry.qos.as_deref())
}

/// The association's default, or the only QOS that it has, or the cluster's default.
fn default_qos(accounting: &Accounting, association: Option<AssocId>) -> Option<QosId> {
    let own = association.and_then(|association| accounting.inherited(association, |entry| entry.default_qos));
    let only = granted(accounting, association).and_then(|list| list.first().copied().filter(|_| list.len() == 1));
    own.or(only).or_else(|| accounting.associations.first()?.default_qos).or_else(|| accounting.qos_named("normal"))
}

fn check_qos(site: &Site, association: Option<AssocId>, id: QosId, in_reservation: bool) -> Result<(), Refusal> {
    let (accounting, qos) = (&site.accounting, &site.accounting.qos[id]);
    let allowed = granted(accounting, association).map_or(qos.name == "normal", |list| list.contains(&id));
    let of_a_partition = || site.partitions.iter().any(|partition| partition.qos.as_ref() == Some(&qos.name));
    if accounting.enforce.qos && association.is_some() && !allowed {
        Err(SubmitError::InvalidQos.because(Cause::QosNotGranted(id)))
    } else if (qos.flags.relative && of_a_partition()) || (qos.flags.requires_reservation && !in_reservation) {
        Err(SubmitError::InvalidQos.because(Cause::QosRestricted(id)))
    } else {
        Ok(())
    }
}

impl Identity<'_> {
    pub fn is_privileged(&self) -> bool {
        self.user == "root"
    }

    pub fn qos_flags(&self, site: &Site) -> QosFlags {
        self.qos.first().map(|&qos| site.accounting.qos[qos].flags).unwrap_or_default()
    }

    /// Checks the partition's lists of QOS, groups and accounts.
    pub fn check_access(&self, site: &Site, partition: &Partition) -> Result<(), Breach> {
        let accounting = &site.accounting;
        let qos_admitted = |&qos: &QosId| accounting.admits_qos(partition, qos);
        let needs_qos = accounting.enabled && matches!(partition.qos_access, Access::Allow(_));
        if !self.qos.iter().all(qos_admitted) || (self.qos.is_empty() && needs_qos) {
            return Err(Breach::Qos);
        }
        if !self.is_privileged() && !accounting.admits_user(partition, self.user) {
            return Err(Breach::Group);
        }
        if accounting.enforce.associations && !accounting.admits_account(partition, self.association) {
            Err(Breach::Account)
        } else {
            Ok(())
        }
    }
}
