//! The file that `sacctmgr dump` writes.

use std::path::Path;

use super::Saved;
use super::table::split_outside;
use crate::conf::{MAX_PAIRS, Pair};
use crate::database::{Edit, Entity, Source};
use crate::origin::numbered;
use crate::values::{choice, quoted};
use crate::{InputError, Origin};

/// The word that starts a line; `Parent` names the account that the following lines are under.
const KINDS: [(&str, Option<Entity>); 5] = [
    ("Cluster", Some(Entity::Cluster)),
    ("Account", Some(Entity::Account)),
    ("User", Some(Entity::User)),
    ("QOS", Some(Entity::Qos)),
    ("Parent", None),
];

pub(super) fn recognises(text: &str) -> bool {
    let is_kind = |word: &str| KINDS.iter().any(|(kind, _)| kind.eq_ignore_ascii_case(word.trim()));
    text.lines().any(|line| line.split_once(" - ").is_some_and(|(word, _)| is_kind(word)))
}

pub(super) fn read(text: &str, file: &Path, saved: &mut Saved) -> Result<(), InputError> {
    let (mut parent, mut clusters) = ("root".to_owned(), Vec::new());
    for (line, origin) in
        numbered(text, file).filter(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with('#'))
    {
        let (entity, name, settings) = entry(line, &origin).map_err(|error| origin.blame(error))?;
        let Some(entity) = entity else {
            parent = name;
            continue;
        };
        let mut edit = Edit::adding(entity, &name, Source::Dump, &origin);
        edit.settings.pairs = settings;
        match entity {
            Entity::Cluster => clusters = vec![name],
            Entity::Account => edit.settings.put(Pair::new("Parent", &parent, &origin)),
            Entity::User => {
                edit.accounts.push(parent.clone());
                edit.partitions.extend(edit.settings.remove("Partition").map(|pair| pair.value));
            }
            // The dump alone writes this time in seconds.
            Entity::Qos => {
                let plain = edit.settings.get_mut("PreemptExemptTime").filter(|time| time.value.parse::<u32>().is_ok());
                plain.into_iter().for_each(|time| time.value.insert_str(0, "0:"));
            }
        }
        if entity != Entity::Qos {
            edit.clusters.clone_from(&clusters);
        }
        saved.push_edit(edit);
    }
    Ok(())
}

/// Reads `Kind - 'name':Key=Value:Key='Value'`.
fn entry(line: &str, origin: &Origin) -> Result<(Option<Entity>, String, Vec<Pair>), InputError> {
    let malformed = || {
        let remedy = "write it as in Account - 'physics':Fairshare=2, or start it with #";
        InputError::new(format!("{} is not a line of `sacctmgr dump`", quoted(line)), remedy)
    };
    let (kind, rest) = line.split_once('-').ok_or_else(malformed)?;
    let mut parts = split_outside(rest, ':', &['\'', '"']).into_iter().take(MAX_PAIRS);
    let name = parts.next().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).ok_or_else(malformed)?;
    let mut settings: Vec<Pair> = Vec::new();
    for part in parts.filter(|part| !part.trim().is_empty()) {
        // A colon also stands within `gres/gpu:a100=2` and `12:00:00`.
        let is_open = |pair: &&mut Pair| {
            let last = pair.value.rsplit(',').next().unwrap_or_default();
            !part.contains('=') || (pair.key.contains("TRES") && last.contains('/') && !last.contains('='))
        };
        match settings.last_mut().filter(is_open) {
            Some(pair) => pair.value.extend([":", part.trim()]),
            None => settings.push(Pair::from_word(part.trim(), origin).ok_or_else(malformed)?),
        }
    }
    Ok((choice(kind.trim(), &KINDS)?, name, settings))
}
