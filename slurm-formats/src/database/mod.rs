//! The accounting database, as sacctmgr changes it.

mod associations;
mod attributes;
mod qos;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use sim_core::site::{Accounting, Association, Qos};
use sim_core::{AssocId, QosId};

pub(crate) use self::attributes::{ASSOCIATION, QOS, dropped_resources};
use crate::conf::{Line, Operator};
use crate::{InputError, Origin};

const ROOT: AssocId = AssocId(0);

/// What a command does to a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// Creates it if it is missing, and applies the settings.
    Add,
    Modify,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entity {
    Cluster,
    Account,
    User,
    Qos,
}

/// Where an edit comes from, in the order in which the kinds are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// `sacctmgr dump`, which shows only what each association sets itself.
    Dump,
    /// `sacctmgr show`, which shows inherited values too.
    Listing,
    /// `sshare`, which may not tell a user's associations for several partitions apart.
    Shares,
    /// `sacctmgr show user`, which names no associations.
    Users,
    Typed,
    /// `--set`, which replaces a list of resources where sacctmgr merges it.
    Override,
}

impl Source {
    /// Whether it describes a database, and so may mention things before or without defining them.
    pub fn is_saved(self) -> bool {
        self < Self::Typed
    }
}

/// One change to the database. An empty list selects everything.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub verb: Verb,
    pub entity: Entity,
    pub names: Vec<String>,
    pub clusters: Vec<String>,
    pub accounts: Vec<String>,
    pub partitions: Vec<String>,
    pub settings: Line,
    pub source: Source,
    pub origin: Origin,
}

impl Edit {
    pub fn new(verb: Verb, entity: Entity, source: Source, origin: &Origin) -> Self {
        let [names, clusters, accounts, partitions] = Default::default();
        let (settings, origin) = (Line::default(), origin.clone());
        Self { verb, entity, names, clusters, accounts, partitions, settings, source, origin }
    }

    /// Adds one thing by name.
    pub fn adding(entity: Entity, name: &str, source: Source, origin: &Origin) -> Self {
        Self { names: vec![name.to_owned()], ..Self::new(Verb::Add, entity, source, origin) }
    }
}

/// Associations and QOS, with the indexes that make edits quick.
#[derive(Debug)]
pub(crate) struct Database {
    accounting: Accounting,
    accounts: FxHashMap<String, AssocId>,
    users: FxHashMap<String, User>,
    /// `QOS+=` and `QOS-=` of associations that otherwise inherit their list.
    qos_changes: BTreeMap<AssocId, Vec<(Operator, QosId)>>,
    /// QOS that were mentioned but never defined.
    undefined_qos: Vec<QosId>,
    /// Accounts of a listing that does not show their parents.
    unplaced_accounts: BTreeMap<AssocId, String>,
    /// Associations whose values may only be inherited ones.
    listed: Vec<AssocId>,
    /// Associations that a row of sshare has described.
    shown_shares: FxHashSet<AssocId>,
}

#[derive(Debug, Default)]
struct User {
    associations: Vec<AssocId>,
    default_account: Option<String>,
}

impl Database {
    /// A new cluster's database, which keeps the settings in `accounting`.
    pub fn new(accounting: Accounting) -> Self {
        let root = Association { account: "root".to_owned(), shares: Some(1), ..Association::default() };
        let associations = vec![Association { qos: Some(vec![QosId(0)]), ..root }];
        let mut database = Self {
            accounting: Accounting { enabled: true, qos: vec![Qos::named("normal")], associations, ..accounting },
            accounts: FxHashMap::from_iter([("root".to_owned(), ROOT)]),
            users: FxHashMap::default(),
            qos_changes: BTreeMap::new(),
            undefined_qos: Vec::new(),
            unplaced_accounts: BTreeMap::new(),
            listed: Vec::new(),
            shown_shares: FxHashSet::default(),
        };
        database.user_association("root", ROOT, None);
        database
    }

    pub fn apply(&mut self, edit: &Edit) -> Result<(), InputError> {
        let result = match edit.entity {
            Entity::Qos => self.edit_qos(edit),
            Entity::Cluster if edit.verb == Verb::Delete => Ok(()),
            Entity::Cluster => self.set_all(ROOT, edit),
            Entity::Account => self.edit_accounts(edit),
            Entity::User => self.edit_users(edit),
        };
        result.map_err(|error| edit.origin.blame(error))
    }

    /// The database as it stands.
    pub fn snapshot(&self) -> Accounting {
        let mut accounting = self.accounting.clone();
        for &association in self.qos_changes.keys() {
            accounting.associations[association].qos = Some(self.allowed_qos(association));
        }
        for user in self.users.values() {
            let Some(default) = self.default_account(user) else { continue };
            for &id in &user.associations {
                accounting.associations[id].is_default = accounting.associations[id].account == default;
            }
        }
        accounting
    }

    /// The one that was named, or else the user's first.
    fn default_account(&self, user: &User) -> Option<&str> {
        let accounts = || user.associations.iter().map(|&id| self.accounting.associations[id].account.as_str());
        accounts().find(|&account| Some(account) == user.default_account.as_deref()).or_else(|| accounts().next())
    }

    /// The QOS that exist only because something mentions them.
    pub fn undefined_qos(&self) -> impl Iterator<Item = &str> {
        self.undefined_qos.iter().map(|&qos| self.accounting.qos[qos].name.as_str())
    }

    /// The accounts that lie under the root only because nothing says otherwise.
    pub fn unplaced_accounts(&self) -> impl Iterator<Item = &str> {
        self.unplaced_accounts.values().map(String::as_str)
    }

    /// The users who have several accounts, of which nothing names the default.
    pub fn users_without_default(&self) -> Vec<&str> {
        let account = |id: &AssocId| &self.accounting.associations[*id].account;
        let is_open = |user: &User| user.associations.windows(2).any(|pair| account(&pair[0]) != account(&pair[1]));
        let open = self.users.iter().filter(|(_, user)| user.default_account.is_none() && is_open(user));
        let mut names: Vec<&str> = open.map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names
    }
}
