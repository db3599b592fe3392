//! Option values that are lists: generic resources, licences, array indexes and dependencies.

use sim_core::workload::{Array, Dependencies, Dependency, DependencyKind, GresCount};
use sim_core::{JobId, MINUTE, Seconds};

use crate::InputError;
use crate::values::{self, choice, items, quoted, strip_prefix};

/// The highest array index that any `MaxArraySize` allows.
pub const MAX_ARRAY_INDEX: u32 = 4_000_000;

pub(super) const DEPENDENCY_KINDS: [(&str, DependencyKind); 6] = [
    ("after", DependencyKind::After(0)),
    ("afterany", DependencyKind::AfterAny),
    ("afterok", DependencyKind::AfterOk),
    ("afternotok", DependencyKind::AfterNotOk),
    ("aftercorr", DependencyKind::AfterCorresponding),
    // Without a burst buffer there is nothing to stage out after the end.
    ("afterburstbuffer", DependencyKind::AfterAny),
];

/// Reads `--gres`: `name[:type][:count]` items, or `none`. A count of zero asks for nothing.
pub fn gres(value: &str) -> Result<Vec<GresCount>, InputError> {
    let items = items(value).filter(|item| !item.eq_ignore_ascii_case("none"));
    let bare = |item| strip_prefix(item, "gres/").or_else(|| strip_prefix(item, "gres:")).unwrap_or(item);
    items.filter_map(|item| gres_count(bare(item)).transpose()).collect()
}

/// Reads `--gpus` and its kin: `[type:]count` items.
pub(super) fn gpus(value: &str) -> Result<Vec<GresCount>, InputError> {
    items(value).filter_map(|item| gres_count(&format!("gpu:{item}")).transpose()).collect()
}

fn gres_count(item: &str) -> Result<Option<GresCount>, InputError> {
    // A type may start with digits, as `2080ti` and `1g.5gb` do.
    let is_count = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) || values::count::<u64>(part).is_ok();
    let (name, model, count) = match item.split([':', '=']).collect::<Vec<_>>()[..] {
        [name] => (name, None, "1"),
        [name, count] if is_count(count) || count.starts_with('-') => (name, None, count),
        [name, model] => (name, Some(model), "1"),
        [name, model, count] => (name, Some(model), count),
        _ => return Err(InputError::new(format!("{} has too many parts", quoted(item)), "write name:type:count")),
    };
    let count = if name == "gpu" { values::count::<u32>(count)?.into() } else { bounded(values::count(count)?, item)? };
    Ok((count > 0).then(|| GresCount { name: name.to_owned(), model: model.map(str::to_owned), count }))
}

/// Leaves room to multiply a count by nodes or tasks.
fn bounded(count: u64, item: &str) -> Result<u64, InputError> {
    const MOST: u64 = 1 << 46;
    let too_many = || InputError::new(format!("{} is out of range", quoted(item)), "check its digits and its unit");
    if count > MOST { Err(too_many()) } else { Ok(count) }
}

/// Reads `--licenses`: `name[:count]` items.
pub fn licences(value: &str) -> Result<Vec<(String, u64)>, InputError> {
    if value.contains('|') {
        return Err(InputError::new("a choice between licences is not simulated", "name the one to use"));
    }
    let licence = |item: &str| {
        let (name, count) = item.split_once([':', '=', '*']).unwrap_or((item, "1"));
        Ok((name.to_owned(), values::integer::<u32>(count)?.into()))
    };
    items(value).flat_map(|item| item.split(';')).map(licence).collect()
}

/// Reads `--array`: indexes and `first-last[:step]` ranges, then an optional `%throttle`.
pub fn array(value: &str) -> Result<Array, InputError> {
    let (indexes, throttle) = value.split_once('%').unwrap_or((value, "0"));
    let malformed = |problem: &str| InputError::new(format!("{} {problem}", quoted(value)), "write it like 0-99:2%10");
    let mut tasks = Vec::new();
    for item in items(indexes.trim_matches(['[', ']'])) {
        let (range, step) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last, step] = [first, last, step].map(values::integer::<u64>);
        let (first, last, step) = (first?, last?, step?);
        if last < first || step == 0 {
            return Err(malformed("has an empty range"));
        }
        if last > MAX_ARRAY_INDEX.into() || tasks.len() > MAX_ARRAY_INDEX as usize {
            let problem = format!("{} goes past {MAX_ARRAY_INDEX}, the most that Slurm allows", quoted(value));
            return Err(InputError::new(problem, "split the array"));
        }
        tasks.extend((first as u32..=last as u32).step_by(step as usize));
    }
    if tasks.is_empty() {
        return Err(malformed("names no task"));
    }
    tasks.sort();
    tasks.dedup();
    let throttle = Some(values::integer(throttle.trim_end_matches(']'))?).filter(|&most| most > 0);
    Ok(Array { tasks, throttle, runtimes: Vec::new() })
}

/// Reads `--dependency`. Job number `n` becomes the job at position `n - 1`.
pub fn dependencies(value: &str) -> Result<Dependencies, InputError> {
    let any = value.contains('?');
    if any && value.contains(',') {
        return Err(InputError::new("conditions are joined by both `,` and `?`", "use one of the two"));
    }
    let mut conditions = Vec::new();
    for item in value.split([',', '?']).filter(|item| !matches!(*item, "" | "0")) {
        if item.eq_ignore_ascii_case("singleton") {
            conditions.push(Dependency::Singleton);
            continue;
        }
        let (kind, jobs) = item.split_once(':').unwrap_or(("afterany", item));
        let kind = choice(kind, &DEPENDENCY_KINDS)?;
        for job in jobs.split(':') {
            conditions.push(dependency_on(job, kind)?);
        }
    }
    Ok(Dependencies { conditions, any })
}

/// Reads `job[_task][+minutes]`.
fn dependency_on(text: &str, kind: DependencyKind) -> Result<Dependency, InputError> {
    let (job, minutes) = text.split_once('+').unwrap_or((text, "0"));
    let delay = Seconds::from(values::integer::<u16>(minutes)?) * MINUTE;
    let kind = if matches!(kind, DependencyKind::After(_)) { DependencyKind::After(delay) } else { kind };
    let (number, task) = job.split_once('_').unwrap_or((job, "*"));
    let task = Some(task).filter(|&task| task != "*").map(values::integer).transpose()?;
    Ok(Dependency::On { kind, job: JobId(values::integer::<u32>(number)?.wrapping_sub(1)), task })
}
