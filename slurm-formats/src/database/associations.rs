//! Adding, changing and removing accounts and users.

use sim_core::AssocId;
use sim_core::site::Association;

use super::attributes::{Field, given};
use super::{ASSOCIATION, Database, Edit, Entity, ROOT, Source, Verb};
use crate::InputError;
use crate::conf::Pair;
use crate::values::{quoted, unknown_name};

/// The most levels of accounts.
const MAX_DEPTH: usize = 64;
/// The most associations in a database.
const MAX_ASSOCIATIONS: usize = 1 << 21;

impl Database {
    pub(super) fn edit_accounts(&mut self, edit: &Edit) -> Result<(), InputError> {
        if edit.verb == Verb::Add {
            for name in &edit.names {
                // The parent comes first, also where saved output has not defined it yet.
                let parent = setting(edit, &["Parent", "ParentName"]);
                parent.map(|parent| self.account(parent, edit.source.is_saved())).transpose()?;
                let is_new = !self.accounts.contains_key(&name.to_lowercase());
                let id = self.account(name, true)?;
                if is_new && parent.is_none() && edit.source.is_saved() {
                    self.unplaced_accounts.insert(id, name.clone());
                }
                self.set_all(id, edit)?;
            }
            return Ok(());
        }
        let mut chosen = edit.names.iter().map(|name| self.account(name, false)).collect::<Result<Vec<_>, _>>()?;
        if edit.names.is_empty() {
            chosen.extend(self.accounts.values().filter(|&&id| id != ROOT));
            chosen.sort_unstable();
        }
        self.modify_or_delete(&chosen, edit)
    }

    pub(super) fn edit_users(&mut self, edit: &Edit) -> Result<(), InputError> {
        if edit.verb != Verb::Add {
            let chosen = self.chosen_users(edit)?;
            return self.modify_or_delete(&chosen, edit);
        }
        let default = setting(edit, &["DefaultAccount"]);
        let accounts = edit.accounts.iter().map(String::as_str).chain(default.filter(|_| edit.accounts.is_empty()));
        let accounts =
            accounts.map(|name| self.account(name, edit.source.is_saved())).collect::<Result<Vec<_>, _>>()?;
        let Some(&first) = accounts.first() else {
            return Err(InputError::new("the user has no account", "add Account=NAME"));
        };
        if let (Source::Shares, [name], []) = (edit.source, &edit.names[..], &edit.partitions[..]) {
            return self.add_share(name, first, edit);
        }
        let partitions: Vec<Option<&str>> = match &edit.partitions[..] {
            [] => vec![None],
            names => names.iter().map(|name| Some(name.as_str())).collect(),
        };
        self.check_room(edit.names.len().saturating_mul(accounts.len()).saturating_mul(partitions.len()))?;
        for name in &edit.names {
            for (&account, &partition) in accounts.iter().flat_map(|id| partitions.iter().map(move |name| (id, name))) {
                let id = self.user_association(name, account, partition);
                self.set_all(id, edit)?;
            }
            if let Some(user) = self.users.get_mut(name).filter(|_| edit.source == Source::Typed) {
                user.default_account.get_or_insert_with(|| self.accounting.associations[first].account.clone());
            }
        }
        Ok(())
    }

    /// Rows of one user and account stand for its associations in turn. The usage of any further rows adds up.
    fn add_share(&mut self, user: &str, account: AssocId, edit: &Edit) -> Result<(), InputError> {
        let known = self.associations_of(user, account);
        let id = known.iter().find(|id| !self.shown_shares.contains(id)).or(known.last()).copied();
        let id = id.unwrap_or_else(|| self.user_association(user, account, None));
        let earlier = if self.shown_shares.insert(id) { 0.0 } else { self.accounting.associations[id].initial_usage };
        self.set_all(id, edit)?;
        self.accounting.associations[id].initial_usage += earlier;
        Ok(())
    }

    fn associations_of(&self, user: &str, account: AssocId) -> Vec<AssocId> {
        let known = self.users.get(user).into_iter().flat_map(|user| user.associations.iter().copied());
        known.filter(|&id| self.accounting.associations[id].parent == Some(account)).collect()
    }

    /// Makes sure that a user may submit under an account and these QOS, and tells whether anything was missing.
    pub fn admit(&mut self, user: &str, account: Option<&str>, qos: &[String]) -> Result<bool, InputError> {
        let default = self.users.get(user).and_then(|user| self.default_account(user));
        let account = account.or(default).unwrap_or("root").to_owned();
        let account = self.account(&account, true)?;
        let mut associations = self.associations_of(user, account);
        let mut was_missing = associations.is_empty();
        if was_missing {
            associations.push(self.user_association(user, account, None));
        }
        for name in qos {
            let qos = self.qos(name, true)?;
            if !associations.iter().any(|&id| self.allowed_qos(id).contains(&qos)) {
                associations.iter().for_each(|&id| self.allow_qos(id, qos));
                was_missing = true;
            }
        }
        Ok(was_missing)
    }

    /// Lets the values that a listing repeats from a parent be inherited again, so that changes above reach them.
    pub fn restore_inheritance(&mut self) {
        for id in std::mem::take(&mut self.listed) {
            let Some(parent) = self.accounting.associations[id].parent else { continue };
            let allowed_above = self.allowed_qos(parent);
            let default_above = self.accounting.inherited(parent, |it| it.default_qos);
            let mut above: Vec<Association> =
                self.accounting.lineage(parent).map(|level| self.accounting.associations[level].clone()).collect();
            let own = &mut self.accounting.associations[id];
            forget_if_same(&mut own.qos, Some(allowed_above));
            forget_if_same(&mut own.default_qos, default_above);
            for (_, field) in ASSOCIATION.list.iter().filter(|(name, _)| !name.starts_with("Grp")) {
                match field {
                    Field::Count(field) => forget_if_same(field(own), above.iter_mut().find_map(|it| *field(it))),
                    Field::Wall(field) => forget_if_same(field(own), above.iter_mut().find_map(|it| *field(it))),
                    Field::Tres(field) => field(own).retain(|(name, amount)| {
                        let inherited = above.iter_mut().flat_map(|it| field(it).iter()).find(|it| it.0 == *name);
                        inherited.is_none_or(|it| it.1 != *amount)
                    }),
                    _ => {}
                }
            }
        }
    }

    /// The account of this name, which is created under the root if it is missing and that is allowed.
    fn account(&mut self, name: &str, may_create: bool) -> Result<AssocId, InputError> {
        let name = name.to_lowercase();
        if let Some(&id) = self.accounts.get(&name) {
            return Ok(id);
        }
        if !may_create {
            return Err(unknown_name("account", &name, self.accounts.keys().map(String::as_str)));
        }
        self.check_room(1)?;
        let id = self.push(Association { account: name.clone(), ..Association::default() }, ROOT);
        self.accounts.insert(name, id);
        Ok(id)
    }

    /// The user's association, which is created if it is missing.
    pub(super) fn user_association(&mut self, user: &str, account: AssocId, partition: Option<&str>) -> AssocId {
        let associations = &self.accounting.associations;
        let is_it = |&id: &AssocId| {
            associations[id].parent == Some(account) && associations[id].partition.as_deref() == partition
        };
        if let Some(id) = self.users.get(user).and_then(|user| user.associations.iter().copied().find(is_it)) {
            return id;
        }
        let association = Association {
            account: associations[account].account.clone(),
            user: Some(user.to_owned()),
            partition: partition.map(str::to_owned),
            ..Association::default()
        };
        let id = self.push(association, account);
        self.users.entry(user.to_owned()).or_default().associations.push(id);
        id
    }

    fn push(&mut self, association: Association, parent: AssocId) -> AssocId {
        self.accounting.associations.push(Association { parent: Some(parent), shares: Some(1), ..association });
        AssocId::at(self.accounting.associations.len() - 1)
    }

    fn check_room(&self, more: usize) -> Result<(), InputError> {
        if self.accounting.associations.len().saturating_add(more) > MAX_ASSOCIATIONS {
            return Err(InputError::new(format!("there are over {MAX_ASSOCIATIONS} associations"), "leave some out"));
        }
        Ok(())
    }

    fn chosen_users(&self, edit: &Edit) -> Result<Vec<AssocId>, InputError> {
        let user = |name: &String| {
            self.users.get(name).ok_or_else(|| unknown_name("user", name, self.users.keys().map(String::as_str)))
        };
        // Saved output may list users of other clusters.
        let names = edit.names.iter().filter(|&name| !edit.source.is_saved() || self.users.contains_key(name));
        let mut users = names.map(user).collect::<Result<Vec<_>, _>>()?;
        if edit.names.is_empty() {
            users.extend(self.users.values());
        }
        let selects = |names: &[String], name: Option<&String>| {
            names.is_empty() || name.is_some_and(|name| names.iter().any(|other| other.eq_ignore_ascii_case(name)))
        };
        let mut chosen: Vec<AssocId> = users.iter().flat_map(|user| user.associations.iter().copied()).collect();
        chosen.retain(|&id| {
            let Association { account, partition, .. } = &self.accounting.associations[id];
            selects(&edit.accounts, Some(account)) && selects(&edit.partitions, partition.as_ref())
        });
        chosen.sort_unstable();
        if chosen.is_empty() && !edit.source.is_saved() {
            return Err(InputError::new("the command selects no association", "check its account and partition"));
        }
        Ok(chosen)
    }

    fn modify_or_delete(&mut self, chosen: &[AssocId], edit: &Edit) -> Result<(), InputError> {
        if edit.verb == Verb::Modify {
            return chosen.iter().try_for_each(|&id| self.set_all(id, edit));
        }
        let is_doomed =
            |&id: &AssocId| self.accounting.lineage(id).any(|level| level != ROOT && chosen.contains(&level));
        let doomed: Vec<AssocId> = match edit.entity {
            Entity::User => chosen.to_vec(),
            _ => (0..self.accounting.associations.len()).map(AssocId::at).filter(is_doomed).collect(),
        };
        for id in doomed {
            let association = &mut self.accounting.associations[id];
            association.deleted = true;
            match association.user.as_ref().and_then(|user| self.users.get_mut(user)) {
                Some(user) => user.associations.retain(|&other| other != id),
                None => self.accounts.retain(|_, other| *other != id),
            }
        }
        Ok(())
    }

    pub(super) fn set_all(&mut self, id: AssocId, edit: &Edit) -> Result<(), InputError> {
        if edit.source == Source::Listing {
            self.listed.push(id);
        }
        for pair in &edit.settings.pairs {
            let (name, field) = ASSOCIATION.find(&pair.key)?;
            let result = match field {
                Field::Relation => self.relate(id, name, pair, edit.source),
                _ => field.set(&mut self.accounting.associations[id], pair, edit.source == Source::Override),
            };
            result.map_err(|error| pair.blame(error))?;
        }
        Ok(())
    }

    fn relate(&mut self, id: AssocId, name: &str, pair: &Pair, source: Source) -> Result<(), InputError> {
        let user = self.accounting.associations[id].user.as_ref();
        match (name, user.and_then(|user| self.users.get_mut(user))) {
            ("QOS" | "QOSLevel", _) => self.set_allowed_qos(id, pair, source)?,
            ("DefaultQOS", _) => {
                let qos = given(pair).map(|name| self.qos(name, source.is_saved())).transpose()?;
                self.accounting.associations[id].default_qos = qos;
            }
            ("DefaultAccount", Some(user)) => user.default_account = given(pair).map(str::to_lowercase),
            ("Parent" | "ParentName", None) if id != ROOT => {
                let parent = self.account(given(pair).unwrap_or("root"), source.is_saved())?;
                self.move_account(id, parent)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn move_account(&mut self, id: AssocId, parent: AssocId) -> Result<(), InputError> {
        if self.accounting.lineage(parent).enumerate().any(|(depth, level)| level == id || depth >= MAX_DEPTH) {
            let name = quoted(&self.accounting.associations[id].account);
            let problem = format!("{name} would lie below itself, or more than {MAX_DEPTH} levels deep");
            return Err(InputError::new(problem, "choose another parent"));
        }
        self.accounting.associations[id].parent = Some(parent);
        self.unplaced_accounts.remove(&id);
        Ok(())
    }
}

/// The value that an edit gives to one of these settings.
fn setting<'a>(edit: &'a Edit, names: &[&str]) -> Option<&'a str> {
    let is_it = |pair: &&Pair| ASSOCIATION.spelling(&pair.key).is_ok_and(|name| names.contains(&name));
    edit.settings.pairs.iter().find(is_it).and_then(given)
}

fn forget_if_same<T: PartialEq>(own: &mut Option<T>, inherited: Option<T>) {
    if *own == inherited {
        *own = None;
    }
}
