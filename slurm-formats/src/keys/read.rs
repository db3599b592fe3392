//! Readers of the values that several keys share.

use std::ops::RangeInclusive;

use sim_core::site::{Access, MemoryRule, PreemptAction, PreemptMode};
use sim_core::{Limit, Mib, Seconds};

use super::Objection;
use crate::values::{self, choice, count, integer, is_any_of, is_unlimited, items, quoted, unit_factor};
use crate::{InputError, hostlist};

type Read<T> = Result<T, InputError>;

/// A count, where no limit is the largest one.
pub fn number(text: &str) -> Read<u32> {
    Ok(optional_number(text)?.unwrap_or(u32::MAX))
}

/// A count, or `None` for no limit.
pub fn optional_number(text: &str) -> Read<Option<u32>> {
    if is_unlimited(text) { Ok(None) } else { count(text).map(Some) }
}

/// A count that Slurm keeps in 16 bits.
pub fn short(text: &str) -> Read<u32> {
    if is_unlimited(text) { Ok(u16::MAX.into()) } else { count::<u16>(text).map(u32::from) }
}

/// A count of seconds.
pub fn seconds(text: &str) -> Read<Seconds> {
    number(text).map(Seconds::from)
}

/// A count of minutes, or no limit.
pub fn minutes(text: &str) -> Read<Limit> {
    Ok(optional_number(text)?.map_or(Limit::UNLIMITED, |minutes| Limit::of_minutes(minutes.into())))
}

/// A time limit, which Slurm rounds up to minutes.
pub fn limit(text: &str) -> Read<Limit> {
    values::time_limit(text).map(Limit::in_whole_minutes)
}

/// A `SuspendTime` in seconds.
pub fn idle_time(text: &str) -> Read<Limit> {
    let never = is_unlimited(text) || text.eq_ignore_ascii_case("NONE");
    if never { Ok(Limit::UNLIMITED) } else { seconds(text).map(Limit::of_seconds) }
}

/// A reader of whole numbers that Slurm heeds only within a range.
pub fn within<T: TryFrom<i64>>(range: RangeInclusive<i64>) -> impl Fn(&str) -> Result<T, Objection> {
    move |text| {
        let number = Some(integer::<i64>(text)?).filter(|number| range.contains(number));
        number.and_then(|number| number.try_into().ok()).ok_or(Objection::OutOfRange(*range.start(), *range.end()))
    }
}

/// Makes a reader's result optional.
pub fn some<T, E>(reader: impl Fn(&str) -> Result<T, E>) -> impl Fn(&str) -> Result<Option<T>, E> {
    move |text| reader(text).map(Some)
}

/// Memory in slurm.conf, where `k` multiplies the megabytes like any other number.
pub fn megabytes(text: &str) -> Read<Mib> {
    if text.ends_with(['k', 'K']) { count::<u32>(text).map(|size| Mib(size.into())) } else { values::memory(text) }
}

/// A memory default or limit; zero and no limit are the same as none.
pub fn optional_megabytes(text: &str) -> Read<Option<Mib>> {
    Ok(if is_unlimited(text) { None } else { Some(megabytes(text)?).filter(|&size| size != Mib::ZERO) })
}

pub fn per_cpu(text: &str) -> Read<Option<MemoryRule>> {
    Ok(optional_megabytes(text)?.map(MemoryRule::PerCpu))
}

pub fn per_node(text: &str) -> Read<Option<MemoryRule>> {
    Ok(optional_megabytes(text)?.map(MemoryRule::PerNode))
}

pub fn cpus_per_gpu(text: &str) -> Read<Option<u32>> {
    Ok(Some(short(text)?).filter(|&cpus| cpus != 0 && !is_unlimited(text)))
}

/// A list of names.
pub fn names(text: &str) -> Read<Vec<String>> {
    Ok(items(text).map(str::to_owned).collect())
}

/// Numbers and ranges such as `0-3,8`, with or without brackets.
pub fn ranges<T: TryFrom<i128>>(text: &str) -> Read<Vec<T>> {
    let list = items(text.trim_matches(['[', ']'])).collect::<Vec<_>>().join(",");
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let numbers = hostlist::expand(&format!("[{list}]")).map_err(|_| {
        InputError::new(format!("{} is not a list of numbers", quoted(text)), "write ascending ranges, as in 0-3,8")
    })?;
    numbers.iter().map(|number| integer(number)).collect()
}

/// An `Allow*` list, or `None` if it lets everybody in.
pub fn allowed(text: &str) -> Option<Access> {
    (!is_any_of(text, &["", "ALL"])).then(|| Access::Allow(items(text).map(str::to_owned).collect()))
}

/// `name:count`, `name*count` or `name`, separated by commas or semicolons.
pub fn licences(text: &str) -> Read<Vec<(String, u64)>> {
    let mut licences: Vec<(String, u64)> = Vec::new();
    for licence in text.split(';').flat_map(items) {
        let (name, amount) = licence.split_once([':', '*', '=']).unwrap_or((licence, "1"));
        let amount = u64::from(count::<u32>(amount)?);
        match licences.iter_mut().find(|(known, _)| known == name) {
            Some((_, total)) => *total += amount,
            None => licences.push((name.to_owned(), amount)),
        }
    }
    Ok(licences)
}

/// A `PreemptMode`, and whether it includes `GANG`.
pub fn preempt_mode(text: &str) -> Read<(PreemptMode, bool)> {
    const WORDS: [(&str, Option<PreemptAction>); 8] = [
        ("OFF", Some(PreemptAction::Off)),
        ("CANCEL", Some(PreemptAction::Cancel)),
        ("REQUEUE", Some(PreemptAction::Requeue)),
        ("SUSPEND", Some(PreemptAction::Suspend)),
        ("GANG", None),
        ("WITHIN", None),
        ("PRIORITY", None),
        ("CLUSTER", None),
    ];
    let words: Vec<Option<PreemptAction>> = items(text).map(|word| choice(word, &WORDS)).collect::<Read<_>>()?;
    let mut actions = words.into_iter().flatten();
    let action = actions.next().unwrap_or_default();
    if actions.next().is_some() {
        let remedy = "keep one of OFF, CANCEL, REQUEUE and SUSPEND";
        return Err(InputError::new(format!("{} names two modes", quoted(text)), remedy));
    }
    let has = |word: &str| items(text).any(|item| item.eq_ignore_ascii_case(word));
    Ok((PreemptMode { action, within: has("WITHIN"), by_priority: has("PRIORITY") }, has("GANG")))
}

/// The name of a trackable resource, with its kind in lower case: `cpu`, `gres/gpu:a100`.
pub fn tres_name(text: &str) -> Read<String> {
    const KINDS: [&str; 12] =
        ["cpu", "mem", "node", "billing", "gres", "license", "energy", "vmem", "pages", "fs", "bb", "ic"];
    let (kind, name) = text.split_at(text.find(['/', ':']).unwrap_or(text.len()));
    let kind = if kind.eq_ignore_ascii_case("memory") { "mem" } else { kind };
    match KINDS.iter().find(|known| known.eq_ignore_ascii_case(kind)) {
        Some(kind) if name.is_empty() => Ok((*kind).to_owned()),
        Some(&"gres") => Ok(format!("gres/{}", name[1..].to_lowercase())),
        Some(kind) => Ok(format!("{kind}/{}", &name[1..])),
        None => Err(InputError::new(
            format!("{} is not a trackable resource", quoted(text)),
            "write cpu, mem, node, billing, gres/NAME or license/NAME",
        )),
    }
}

/// The entries of a list such as `cpu=4,gres/gpu=1`, with their amounts unread.
pub fn tres_entries(text: &str) -> impl Iterator<Item = Read<(String, &str)>> {
    items(text).map(|entry| {
        let (name, amount) = entry.rsplit_once('=').ok_or_else(|| {
            InputError::new(format!("{} names no resource", quoted(entry)), "write it as in cpu=64,gres/gpu=4")
        })?;
        Ok((tres_name(name.trim())?, amount.trim()))
    })
}

/// Weights such as `CPU=1.0,Mem=0.25G`. A unit says how much of the resource weighs that much.
pub fn tres_weights(text: &str) -> Read<Vec<(String, f64)>> {
    const HEAVIEST: f64 = u32::MAX as f64;
    let weight = |entry: Read<(String, &str)>| {
        let (name, weight) = entry?;
        let number = weight.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let base = if name == "mem" { f64::from(1 << 20) } else { 1.0 };
        let weight = match unit_factor(&weight[number.len()..]) {
            Some(unit) => values::decimal(number)? / (unit as f64 / base),
            None => values::decimal(weight)?,
        };
        Ok((name, weight.clamp(-HEAVIEST, HEAVIEST)))
    };
    tres_entries(text).map(weight).collect()
}
