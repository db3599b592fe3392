//! The grammar of `sacctmgr add`, `modify` and `delete`.

use super::{Action, abbreviates, meaning};
use crate::conf::Pair;
use crate::database::{Edit, Entity, Source, Verb};
use crate::values::{items, quoted};
use crate::{InputError, Origin};

/// What a verb does; `None` if it only looks.
pub(super) fn verb(word: &str) -> Result<Option<Verb>, InputError> {
    let verbs = [
        ("add", 3, Some(Verb::Add)),
        ("create", 3, Some(Verb::Add)),
        ("modify", 3, Some(Verb::Modify)),
        ("update", 3, Some(Verb::Modify)),
        ("delete", 3, Some(Verb::Delete)),
        ("remove", 3, Some(Verb::Delete)),
        ("list", 3, None),
        ("show", 3, None),
        ("dump", 4, None),
        ("reconfigure", 6, None),
    ];
    meaning(word, "supported sacctmgr command", &verbs)
}

/// What a noun stands for; `None` if scheduling does not depend on it.
fn entity(word: &str) -> Result<Option<Entity>, InputError> {
    let entities = [
        ("accounts", 1, Some(Entity::Account)),
        ("acct", 4, Some(Entity::Account)),
        ("clusters", 2, Some(Entity::Cluster)),
        ("coordinators", 2, None),
        ("qos", 1, Some(Entity::Qos)),
        ("users", 1, Some(Entity::User)),
        ("wckeys", 1, None),
    ];
    if abbreviates(word, "resources", 3) {
        return Err(InputError::new("remote licences are not modelled", "list them under Licenses in slurm.conf"));
    }
    meaning(word, "supported sacctmgr entity", &entities)
}

/// Reads the words after `sacctmgr`.
pub(super) fn command(words: &[String], origin: &Origin) -> Result<Option<Action>, InputError> {
    let incomplete = || InputError::new("the command is incomplete", "write it as in `sacctmgr add account physics`");
    let first = words.first().ok_or_else(incomplete)?;
    if first.eq_ignore_ascii_case("load") {
        return Err(InputError::new("`sacctmgr load` is not followed", "give the file that it loads to --setup"));
    }
    let Some(verb) = verb(first)? else { return Ok(None) };
    let Some(entity) = entity(words.get(1).ok_or_else(incomplete)?)? else { return Ok(None) };
    let mut edit = Edit::new(verb, entity, Source::Typed, origin);
    let mut is_setting = false;
    for word in &words[2..] {
        match Pair::from_word(word, origin) {
            Some(pair) if is_setting && verb == Verb::Modify => edit.settings.pairs.push(pair),
            Some(pair) => select(&mut edit, pair)?,
            None if word.eq_ignore_ascii_case("set") => is_setting = true,
            None if word.eq_ignore_ascii_case("where") => is_setting = false,
            None => edit.names.extend(items(word).map(str::to_owned)),
        }
    }
    if verb == Verb::Add && edit.names.is_empty() {
        return Err(incomplete());
    }
    if verb == Verb::Modify && edit.settings.pairs.is_empty() {
        return Err(InputError::new("the command changes nothing", "put the changes after the word `set`"));
    }
    Ok(Some(Action::Database(edit)))
}

/// Takes a pair that says what the command is about. To `add`, any other pair is a setting.
fn select(edit: &mut Edit, pair: Pair) -> Result<(), InputError> {
    let is = |name, shortest| abbreviates(&pair.key, name, shortest);
    let is_account = is("Accounts", 2) || is("Acct", 4);
    let is_own_kind = match edit.entity {
        Entity::Account => is_account,
        Entity::Cluster => is("Clusters", 1),
        Entity::Qos => is("QOSLevel", 1),
        Entity::User => is("Users", 1),
    };
    let list = match edit.entity {
        _ if is_own_kind || is("Names", 1) => &mut edit.names,
        _ if is("Clusters", 2) => &mut edit.clusters,
        Entity::User if is_account => &mut edit.accounts,
        Entity::User if is("Partitions", 4) => &mut edit.partitions,
        _ if edit.verb == Verb::Add => {
            edit.settings.pairs.push(pair);
            return Ok(());
        }
        _ => {
            let remedy = "select by name, account, partition or cluster, and put changes after the word `set`";
            return Err(InputError::new(format!("{} cannot select what to change", quoted(&pair.key)), remedy));
        }
    };
    list.extend(items(&pair.value).map(str::to_owned));
    Ok(())
}
