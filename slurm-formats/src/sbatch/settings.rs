//! What each option sets.

use sim_core::workload::{Client, Distribution, Exclusive, GresCount, Hint, JobOptions, Resources, Spread};
use sim_core::{Limit, Seconds};

use super::{Context, Submission, Typed, constraint, lists};
use crate::values::{self, choice, items, quoted, strip_prefix};
use crate::{InputError, hostlist};

pub const HINTS: [(&str, Hint); 4] = [
    ("compute_bound", Hint::ComputeBound),
    ("memory_bound", Hint::MemoryBound),
    ("multithread", Hint::Multithread),
    ("nomultithread", Hint::NoMultithread),
];

pub const EXCLUSIVE: [(&str, Exclusive); 6] = [
    ("", Exclusive::Node),
    ("user", Exclusive::User),
    ("mcs", Exclusive::Mcs),
    ("topo", Exclusive::Topology),
    ("exclusive", Exclusive::Node),
    ("allocation", Exclusive::Node),
];

pub const SPREADS: [(&str, Option<Spread>); 5] = [
    ("*", None),
    ("", None),
    ("block", Some(Spread::Block)),
    ("cyclic", Some(Spread::Cyclic)),
    ("fcyclic", Some(Spread::FullyCyclic)),
];

const DEFAULT_NICE: i32 = 100;
const DEFAULT_IMMEDIATE: Seconds = 1;

pub fn apply(submission: &mut Submission, typed: Typed, context: Context) -> Result<(), InputError> {
    let (options, value) = (&mut submission.options, typed.value);
    let text = || Some(value.to_owned()).filter(|text| !text.is_empty());
    let names = || items(value).map(str::to_owned).collect();
    match typed.name() {
        _ if !typed.schedules() => {}
        "time" => submission.time_limit = Some(time_limit(value)?),
        "time-min" => options.time_min = Some(time_limit(value)?),
        "partition" => options.partitions = names(),
        "account" => options.account = text(),
        "qos" => options.qos = names(),
        "reservation" => options.reservations = names(),
        "licenses" => options.licences = lists::licences(value)?,
        "job-name" => options.name = text(),
        "comment" => options.comment = text(),
        "begin" => options.begin = Some(context.clock.moment(value, context.submit)?),
        "deadline" => options.deadline = Some(context.clock.moment(value, context.submit)?),
        "nice" => options.nice = if value.is_empty() { DEFAULT_NICE } else { values::integer(value)? },
        "hold" => options.hold = true,
        "requeue" => options.requeue = Some(choice(value, &[("", true), ("expedite", true)])?),
        "no-requeue" => options.requeue = Some(false),
        "no-kill" => options.no_kill = choice(value, &[("", true), ("set", true), ("off", false), ("no", false)])?,
        "immediate" if value.is_empty() => options.immediate = Some(DEFAULT_IMMEDIATE),
        "immediate" => options.immediate = Some(count(value)?.into()).filter(|&seconds| seconds > 0),
        "array" => options.array = Some(lists::array(value)?),
        "dependency" => options.dependencies = lists::dependencies(value)?,
        "kill-on-invalid-dep" => {
            options.kill_on_invalid_dependency = Some(choice(value, &[("yes", true), ("no", false)])?);
        }
        "tres-per-task" => set_tres_per_task(options, value)?,
        name => {
            if !set_count(options, name, value)? {
                set_resource(options, name, value)?;
            }
        }
    }
    Ok(())
}

/// Sets an option that takes a positive number; false if this is none.
fn set_count(options: &mut JobOptions, name: &str, value: &str) -> Result<bool, InputError> {
    let resources = &mut options.resources;
    let field = match name {
        "ntasks" => &mut resources.tasks,
        "cpus-per-task" => &mut resources.cpus_per_task,
        "mincpus" => &mut resources.min_cpus_per_node,
        "ntasks-per-node" | "tasks-per-node" => &mut resources.tasks_per_node,
        "ntasks-per-socket" => &mut resources.tasks_per_socket,
        "ntasks-per-core" => &mut resources.tasks_per_core,
        "ntasks-per-gpu" | "ntasks-per-tres" => &mut resources.tasks_per_gpu,
        "sockets-per-node" => &mut resources.sockets_per_node,
        "cores-per-socket" => &mut resources.cores_per_socket,
        "threads-per-core" => &mut resources.threads_per_core,
        "cpus-per-gpu" => &mut resources.cpus_per_gpu,
        _ => return Ok(false),
    };
    *field = Some(count(value)?).filter(|&count| count > 0);
    if field.is_none() {
        options.client_error.get_or_insert_with(|| format!("Invalid numeric value \"{value}\" for --{name}."));
    }
    Ok(true)
}

fn set_resource(options: &mut JobOptions, name: &str, value: &str) -> Result<(), InputError> {
    let resources = &mut options.resources;
    let features = || Some(value).filter(|value| !value.is_empty()).map(constraint).transpose();
    match name {
        "nodes" => resources.nodes = node_range(value)?,
        "use-min-nodes" => resources.use_min_nodes = true,
        "extra-node-info" => set_node_shape(resources, value)?,
        "hint" => resources.hint = items(value).map(|hint| choice(hint, &HINTS)).last().transpose()?,
        "mem" => {
            resources.memory_per_node = Some(values::memory(value)?);
            resources.memory_per_cpu.take_if(|_| options.client == Client::Srun);
        }
        "mem-per-cpu" => resources.memory_per_cpu = Some(values::memory(value)?),
        "mem-per-gpu" => resources.memory_per_gpu = Some(values::memory(value)?),
        "tmp" => resources.tmp_disk = Some(values::memory(value)?),
        "gres" => resources.gres = lists::gres(value)?,
        "gpus" => resources.gpus = lists::gpus(value)?,
        "gpus-per-node" => resources.gpus_per_node = lists::gpus(value)?,
        "gpus-per-socket" => resources.gpus_per_socket = lists::gpus(value)?,
        "gpus-per-task" => replace_per_task(resources, lists::gpus(value)?),
        "gres-flags" => resources.enforce_binding = binding(value)?,
        "constraint" => resources.constraint = features()?,
        "prefer" => resources.prefer = features()?,
        "nodelist" => resources.required_nodes = node_names(value)?,
        "exclude" => resources.excluded_nodes = node_names(value)?,
        "exclusive" if value.eq_ignore_ascii_case("oversubscribe") => resources.oversubscribe = true,
        "exclusive" => resources.exclusive = Some(choice(value, &EXCLUSIVE)?),
        "oversubscribe" => resources.oversubscribe = true,
        "overcommit" => resources.overcommit = true,
        "contiguous" => resources.contiguous = true,
        "spread-job" => resources.spread = true,
        "core-spec" => resources.core_spec = Some(count(value)?),
        "distribution" => resources.distribution = distribution(value)?,
        "switches" => {
            let (switches, wait) = value.split_once('@').map_or((value, None), |(count, wait)| (count, Some(wait)));
            resources.switches = Some((count(switches)?, wait.map(values::duration).transpose()?));
        }
        "segment" => resources.segment = Some(count(value)?).filter(|&nodes| nodes > 0),
        _ => return Err(not_simulated("this option")),
    }
    Ok(())
}

fn not_simulated(what: &str) -> InputError {
    InputError::new(format!("{what} changes scheduling and is not simulated"), "remove it, or ask in another way")
}

/// The commands hold counts in a signed 32-bit number.
fn count(value: &str) -> Result<u32, InputError> {
    values::integer::<i32>(value)?;
    values::integer(value)
}

fn time_limit(value: &str) -> Result<Limit, InputError> {
    values::time_limit(value).map(|limit| if limit.seconds() == Some(0) { Limit::UNLIMITED } else { limit })
}

fn node_range(value: &str) -> Result<Option<(u32, u32)>, InputError> {
    if value.contains([',', ':']) {
        return Err(not_simulated("a list of sizes"));
    }
    let (least, most) = value.split_once('-').unwrap_or((value, value));
    let (least, most): (u32, u32) = (values::count(least)?, values::count(most)?);
    if most < least {
        return Err(InputError::new(format!("{} runs backwards", quoted(value)), "write the smaller number first"));
    }
    Ok((most > 0).then_some((least.max(1), most)))
}

fn node_names(value: &str) -> Result<Vec<String>, InputError> {
    if value.contains('/') {
        return Err(InputError::new("node names in a file are not read", "write the names, such as n[1-4]"));
    }
    if value.is_empty() { Ok(Vec::new()) } else { hostlist::expand(value) }
}

/// Reads `sockets[:cores[:threads]]`, where each is a minimum, a range or `*`.
fn set_node_shape(resources: &mut Resources, value: &str) -> Result<(), InputError> {
    resources.node_shape_typed = true;
    let mut parts = value.splitn(3, ':');
    for field in [&mut resources.sockets_per_node, &mut resources.cores_per_socket, &mut resources.threads_per_core] {
        let least = parts.next().and_then(|part| part.split('-').next()).filter(|least| !matches!(*least, "" | "*"));
        *field = least.map(count).transpose()?.filter(|&count| count > 0);
    }
    Ok(())
}

fn set_tres_per_task(options: &mut JobOptions, value: &str) -> Result<(), InputError> {
    let mut gres = Vec::new();
    for item in items(value) {
        if let Some(cpus) = strip_prefix(item, "cpu").and_then(|rest| rest.strip_prefix(['=', ':'])) {
            set_count(options, "cpus-per-task", cpus)?;
        } else if strip_prefix(item, "gres").is_some() {
            gres.extend(lists::gres(item)?);
        } else {
            return Err(not_simulated(&quoted(item)));
        }
    }
    replace_per_task(&mut options.resources, gres);
    Ok(())
}

/// `--gpus-per-task` and `--tres-per-task` share a list, and each replaces only what it names.
fn replace_per_task(resources: &mut Resources, gres: Vec<GresCount>) {
    resources.gres_per_task.retain(|old| gres.iter().all(|new| new.name != old.name));
    resources.gres_per_task.extend(gres);
}

fn binding(value: &str) -> Result<Option<bool>, InputError> {
    const FLAGS: [(&str, Option<bool>); 5] = [
        ("enforce-binding", Some(true)),
        ("disable-binding", Some(false)),
        ("allow-task-sharing", None),
        ("multiple-tasks-per-sharing", None),
        ("one-task-per-sharing", None),
    ];
    items(value).try_fold(None, |earlier, flag| match (earlier, choice(flag, &FLAGS)?) {
        (Some(earlier), Some(later)) if earlier != later => {
            Err(InputError::new("enforce-binding and disable-binding exclude each other", "keep one of them"))
        }
        (earlier, later) => Ok(later.or(earlier)),
    })
}

/// Reads `nodes[:sockets[:cores]][,Pack|NoPack]`. Cores and packing only lay out tasks within the allocation.
fn distribution(value: &str) -> Result<Distribution, InputError> {
    let levels = items(value).find(|item| !values::is_any_of(item, &["pack", "nopack"])).unwrap_or_default();
    let mut levels = levels.split(':');
    let nodes = match levels.next().unwrap_or_default() {
        level if level.eq_ignore_ascii_case("arbitrary") => return Err(not_simulated("an arbitrary layout")),
        level => match strip_prefix(level, "plane=") {
            Some(size) => Some(Spread::Plane(count(size)?.max(1))),
            None => choice(level, &SPREADS)?,
        },
    };
    Ok(Distribution { nodes, sockets: choice(levels.next().unwrap_or_default(), &SPREADS)? })
}
