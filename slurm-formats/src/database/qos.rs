//! Adding, changing and removing QOS, and lists of them.

use sim_core::site::{Qos, QosFlags};
use sim_core::{AssocId, QosId};

use super::attributes::given;
use super::{Database, Edit, QOS, ROOT, Source, Verb};
use crate::InputError;
use crate::conf::{Operator, Pair};
use crate::setup::meaning;
use crate::values::{is_any_of, unknown_name};

/// The most QOS in a database.
const MAX_QOS: usize = 10_000;

impl Database {
    pub(super) fn edit_qos(&mut self, edit: &Edit) -> Result<(), InputError> {
        let may_create = edit.verb == Verb::Add;
        let mut chosen = edit.names.iter().map(|name| self.qos(name, may_create)).collect::<Result<Vec<_>, _>>()?;
        if edit.names.is_empty() {
            chosen.extend((0..self.accounting.qos.len()).map(QosId::at));
        }
        for id in chosen {
            self.undefined_qos.retain(|&undefined| undefined != id);
            if edit.verb == Verb::Delete {
                self.delete_qos(id);
            }
            for pair in &edit.settings.pairs {
                let (name, field) = QOS.find(&pair.key)?;
                let result = match *name {
                    "Flags" => set_flags(&mut self.accounting.qos[id].flags, pair),
                    "Preempt" => self.qos_items(pair, edit.source).map(|items| {
                        edit_list(&mut self.accounting.qos[id].preempts, &items);
                    }),
                    _ => field.set(&mut self.accounting.qos[id], pair, edit.source == Source::Override),
                };
                result.map_err(|error| pair.blame(error))?;
            }
        }
        Ok(())
    }

    /// The QOS of this name, which is created without limits if it is missing and that is allowed.
    pub fn qos(&mut self, name: &str, may_create: bool) -> Result<QosId, InputError> {
        let list = &self.accounting.qos;
        match self.accounting.qos_named(name) {
            Some(id) => Ok(id),
            None if !may_create => {
                Err(unknown_name("QOS", name, list.iter().filter(|qos| !qos.deleted).map(|qos| qos.name.as_str())))
            }
            None if list.len() >= MAX_QOS => Err(InputError::new(format!("there are over {MAX_QOS} QOS"), "drop some")),
            None => {
                let id = QosId::at(list.len());
                self.accounting.qos.push(Qos::named(name.to_lowercase()));
                self.undefined_qos.push(id);
                Ok(id)
            }
        }
    }

    fn delete_qos(&mut self, id: QosId) {
        self.accounting.qos[id].deleted = true;
        self.accounting.qos.iter_mut().for_each(|qos| qos.preempts.retain(|&other| other != id));
        self.qos_changes.values_mut().for_each(|changes| changes.retain(|&(_, other)| other != id));
        for association in &mut self.accounting.associations {
            association.qos.iter_mut().for_each(|list| list.retain(|&other| other != id));
            association.default_qos.take_if(|default| *default == id);
        }
    }

    /// The items of a list of QOS; none if the pair clears the list.
    fn qos_items(&mut self, pair: &Pair, source: Source) -> Result<Vec<(Operator, QosId)>, InputError> {
        let items = pair.signed_items().filter(|_| given(pair).is_some());
        items.map(|(operator, name)| Ok((operator, self.qos(name, source.is_saved())?))).collect()
    }

    /// Applies `QOS=`, `QOS+=` or `QOS-=` to an association.
    pub(super) fn set_allowed_qos(&mut self, id: AssocId, pair: &Pair, source: Source) -> Result<(), InputError> {
        let items = self.qos_items(pair, source)?;
        let own = &mut self.accounting.associations[id].qos;
        if own.is_none() && is_relative(&items) {
            self.qos_changes.entry(id).or_default().extend(items);
        } else {
            edit_list(own.get_or_insert_default(), &items);
            own.take_if(|_| items.is_empty() && id != ROOT);
            self.qos_changes.remove(&id);
        }
        Ok(())
    }

    /// Lets an association use a QOS.
    pub(super) fn allow_qos(&mut self, id: AssocId, qos: QosId) {
        match &mut self.accounting.associations[id].qos {
            Some(own) => edit_list(own, &[(Operator::Add, qos)]),
            None => self.qos_changes.entry(id).or_default().push((Operator::Add, qos)),
        }
    }

    /// The QOS that an association may use.
    pub(super) fn allowed_qos(&self, id: AssocId) -> Vec<QosId> {
        let mut levels: Vec<AssocId> = self.accounting.lineage(id).collect();
        let mut list = Vec::new();
        while let Some(level) = levels.pop() {
            self.accounting.associations[level].qos.iter().for_each(|own| list.clone_from(own));
            if let Some(changes) = self.qos_changes.get(&level).filter(|changes| !changes.is_empty()) {
                edit_list(&mut list, changes);
            }
        }
        list
    }
}

fn is_relative<T>(items: &[(Operator, T)]) -> bool {
    !items.is_empty() && items.iter().all(|(operator, _)| *operator != Operator::Set)
}

fn edit_list(list: &mut Vec<QosId>, items: &[(Operator, QosId)]) {
    if !is_relative(items) {
        list.clear();
    }
    for &(operator, qos) in items {
        list.retain(|&other| other != qos);
        list.extend((operator != Operator::Remove).then_some(qos));
    }
    list.sort_unstable();
}

fn set_flags(flags: &mut QosFlags, pair: &Pair) -> Result<(), InputError> {
    type Flag = fn(&mut QosFlags) -> &mut bool;
    const FLAGS: [(&str, usize, Flag); 16] = [
        ("DenyOnLimit", 4, |flags| &mut flags.deny_on_limit),
        ("DenyLimit", 5, |flags| &mut flags.deny_on_limit),
        ("EnforceUsageThreshold", 3, |flags| &mut flags.enforce_usage_threshold),
        ("NoDecay", 3, |flags| &mut flags.no_decay),
        ("NoReserve", 3, |flags| &mut flags.no_reserve),
        ("OverPartQOS", 4, |flags| &mut flags.over_part_qos),
        ("OverridePartitionQOS", 5, |flags| &mut flags.over_part_qos),
        ("PartitionMaxNodes", 11, |flags| &mut flags.partition_max_nodes),
        ("PartitionMinNodes", 11, |flags| &mut flags.partition_min_nodes),
        ("PartitionMaximumNode", 11, |flags| &mut flags.partition_max_nodes),
        ("PartitionMinimumNode", 11, |flags| &mut flags.partition_min_nodes),
        ("PartitionTimeLimit", 10, |flags| &mut flags.partition_time_limit),
        ("Relative", 3, |flags| &mut flags.relative),
        ("RequiresReservation", 3, |flags| &mut flags.requires_reservation),
        ("RequiredReservation", 3, |flags| &mut flags.requires_reservation),
        ("UsageFactorSafe", 5, |flags| &mut flags.usage_factor_safe),
    ];
    let items: Vec<(Operator, &str)> = pair.signed_items().filter(|_| given(pair).is_some()).collect();
    if !is_relative(&items) {
        *flags = QosFlags::default();
    }
    for (operator, name) in items {
        let name = name.replace('_', "");
        // sacctmgr also shows these, which are not set by hand.
        if !is_any_of(&name, &["PartQOS", "PartitionQOS", "NotSet", "None", "Deleted"]) {
            *meaning(&name, "QOS flag", &FLAGS)?(flags) = operator != Operator::Remove;
        }
    }
    Ok(())
}
