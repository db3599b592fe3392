//! The output of scontrol, sacctmgr and sshare under `--json`, which is also that of slurmrestd.

use std::path::Path;

use serde_json::Value;

use super::Saved;
use super::json_keys::{self as keys, Place};
use super::table::{Kind, in_digits};
use crate::conf::{Line, Pair};
use crate::values::items;
use crate::{InputError, Origin};

const PARTITION_GAPS: &str = "Partitions have no DefMemPerGPU or DefCpuPerGPU of their own, which JSON leaves out; \
                              the text of `scontrol show partitions` has them";
const OLD_PARTITION_GAPS: &str = "The first partition is the default, and none has a PreemptMode, LLN or ExclusiveUser \
                                  of its own, which this JSON leaves out";

pub(super) fn read(text: &str, file: &Path, saved: &mut Saved) -> Result<(), InputError> {
    let document: Value = serde_json::from_str(text).map_err(|error| {
        InputError::new(format!("the JSON is broken: {error}"), "save the output again").at(file, error.line() as u64)
    })?;
    let origin = Origin::Line(file.into(), 1);
    type Reader = fn(&Value, &Origin, &mut Saved) -> Result<(), InputError>;
    let lists: [(&str, Reader); 7] = [
        ("/nodes", |node, origin, saved| saved.record(named(node, keys::NODE, origin)?)),
        ("/partitions", partition),
        ("/reservations", reservation),
        ("/qos", |qos, origin, saved| saved.push_row(Kind::Qos, line(qos, keys::QOS, origin), origin)),
        ("/associations", association),
        ("/users", |user, origin, saved| saved.push_row(Kind::Users, line(user, keys::USER, origin), origin)),
        ("/shares/shares", share),
    ];
    let mut is_known = configuration(&document, &origin, saved)?;
    for (path, reader) in lists {
        let Some(records) = document.pointer(path).and_then(Value::as_array) else { continue };
        records.iter().try_for_each(|record| reader(record, &origin, saved))?;
        is_known = true;
    }
    if !is_known {
        let problem = "the JSON holds no configuration, nodes, partitions, reservations, QOS, associations or shares";
        return Err(origin.error(problem, "give the output of scontrol, sacctmgr or sshare; jobs go to --jobs"));
    }
    Ok(())
}

/// A value as the text output spells it; empty if it is not set.
fn spelling(value: &Value) -> String {
    let field = |name: &str| value.get(name).map(spelling).unwrap_or_default();
    match value {
        Value::Null => String::new(),
        Value::Bool(yes) => if *yes { "YES" } else { "NO" }.to_owned(),
        Value::Number(number) => in_digits(&number.to_string()),
        Value::String(text) if text == "DISABLED" => "OFF".to_owned(),
        Value::String(text) if text == "CLUSTER_GLOBAL" => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(list) => list.iter().map(spelling).collect::<Vec<_>>().join(","),
        Value::Object(_) if value["infinite"] == true => "UNLIMITED".to_owned(),
        Value::Object(_) if value["set"] == true => field("number"),
        Value::Object(_) if value.get("type").is_some() => {
            let name = Some(field("name")).filter(|name| !name.is_empty()).map(|name| format!("/{name}"));
            format!("{}{}={}{}", field("type"), name.unwrap_or_default(), field("count"), field("value"))
        }
        Value::Object(_) => String::new(),
    }
}

/// A pair, with the moments and the times that JSON gives in seconds marked as such.
fn pair(key: &str, value: &Value, origin: &Origin) -> Option<Pair> {
    let text = Some(spelling(value)).filter(|text| !text.is_empty())?;
    let unit = match key {
        _ if text.parse::<u64>().is_err() => "",
        "StartTime" | "EndTime" | "Since" => "uts",
        "PreemptExemptTime" | "MaxStartDelay" => "0:",
        _ => "",
    };
    Some(Pair::new(key, format!("{unit}{text}"), origin))
}

fn line(record: &Value, places: &[Place], origin: &Origin) -> Line {
    places.iter().filter_map(|(key, path)| pair(key, record.pointer(path)?, origin)).collect()
}

/// The same for a record whose first place is its name.
fn named(record: &Value, places: &[Place], origin: &Origin) -> Result<Line, InputError> {
    let line = Some(line(record, places, origin)).filter(|line| line.get(places[0].0).is_some());
    line.ok_or_else(|| origin.error(format!("a record has no {}", places[0].0), "save the output again"))
}

fn configuration(document: &Value, origin: &Origin, saved: &mut Saved) -> Result<bool, InputError> {
    let Some(settings) = document["slurm_conf"].as_object() else { return Ok(false) };
    let release = document.pointer("/meta/slurm/release").and_then(|release| pair("SLURM_VERSION", release, origin));
    let mut pairs = settings.iter().filter_map(|(key, value)| pair(key, value, origin)).chain(release);
    pairs.try_for_each(|pair| saved.setting(pair))?;
    let flags = saved.cluster.value("PriorityFlags");
    if settings.contains_key("PriorityFlags") && !items(flags).any(|flag| flag == "FAIR_TREE") {
        saved.setting(Pair::new("PriorityFlags", format!("NO_FAIR_TREE,{flags}"), origin))?;
    }
    let switches = spelling(&document["slurm_conf"]["ConfFlags"]);
    items(&switches).try_for_each(|key| saved.setting(Pair::new(key, "YES", origin)))?;
    Ok(true)
}

fn partition(record: &Value, origin: &Origin, saved: &mut Saved) -> Result<(), InputError> {
    let mut line = named(record, keys::PARTITION, origin)?;
    let flags = spelling(&record["flags"]);
    let set = keys::PARTITION_FLAGS.iter().filter(|(_, flag)| items(&flags).any(|other| other == *flag));
    line.extend(set.map(|(key, _)| Pair::new(*key, "YES", origin)));
    if let Some(unit) = line.get_mut("SelectTypeParameters").filter(|it| !it.value.contains('_') && it.value != "NONE")
    {
        unit.value = format!("CR_{}", unit.value.replace(',', "_"));
    }
    saved.gaps.push(PARTITION_GAPS);
    if record.get("flags").is_none() && saved.partitions.is_empty() {
        saved.gaps.push(OLD_PARTITION_GAPS);
        line.put(Pair::new("Default", "YES", origin));
    }
    if let Some(shares) = record.pointer("/maximums/shares").and_then(Value::as_u64) {
        const FORCE: u64 = 0x8000;
        let mode = match shares {
            0 => "EXCLUSIVE".to_owned(),
            FORCE.. => format!("FORCE:{}", shares - FORCE),
            _ => format!("YES:{shares}"),
        };
        line.offer(Pair::new("OverSubscribe", mode, origin));
    }
    saved.record(line)
}

fn reservation(record: &Value, origin: &Origin, saved: &mut Saved) -> Result<(), InputError> {
    let mut line = named(record, keys::RESERVATION, origin)?;
    let idle_time = spelling(&record["purge_completed"]["time"]);
    if let Some(flags) = line.get_mut("Flags").filter(|_| !idle_time.is_empty()) {
        flags.value = flags.value.replace("PURGE_COMP", &format!("PURGE_COMP=0:{idle_time}"));
    }
    saved.record(line)
}

fn association(record: &Value, origin: &Origin, saved: &mut Saved) -> Result<(), InputError> {
    let mut line = line(record, keys::ASSOCIATION, origin);
    if record["is_default"] == true {
        line.extend(pair("DefaultAccount", &record["account"], origin));
    }
    saved.push_row(Kind::Associations, line, origin)
}

fn share(record: &Value, origin: &Origin, saved: &mut Saved) -> Result<(), InputError> {
    let places = if spelling(&record["type"]) == "USER" { keys::USER_SHARE } else { keys::ACCOUNT_SHARE };
    saved.push_row(Kind::Shares, line(record, places, origin), origin)
}
