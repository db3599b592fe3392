//! The fields of Slurm's job description that bear on scheduling, under their names in Lua.

use sim_core::admission::{JobDescription, SubmitError};
use sim_core::workload::{Client, Constraint, Exclusive, GresCount, JobOptions, Moment, Resources};
use sim_core::{Limit, MINUTE, Mib, SimTime};

use super::constants::*;
use super::job::Job;
use crate::keys::read;
use crate::values::{Clock, MAX_DURATION, MAX_MEMORY, items, strip_prefix};
use crate::{InputError, hostlist, sbatch};

/// How to read and write a field.
pub(super) enum Field {
    /// With the number that stands for no value.
    Count(f64, fn(&mut JobDescription) -> &mut Option<u32>),
    Number(fn(&mut Job<'_>) -> Option<f64>, fn(&mut Job<'_>, f64)),
    Text(fn(&mut Job<'_>) -> Option<String>, fn(&mut Job<'_>, &str) -> Result<(), SubmitError>),
}

use Field::{Count, Number, Text};

pub(super) fn field(name: &str) -> Option<Field> {
    count(name).or_else(|| amount(name)).or_else(|| switch(name)).or_else(|| text(name)).or_else(|| resource(name))
}

fn options<'a>(job: &'a mut Job<'_>) -> &'a mut JobOptions {
    &mut job.description.options
}

fn asked<'a>(job: &'a mut Job<'_>) -> &'a mut Resources {
    &mut job.description.options.resources
}

fn count(name: &str) -> Option<Field> {
    Some(match name {
        "min_nodes" => Count(NO_VAL, |job| &mut job.min_nodes),
        "max_nodes" => Count(NO_VAL, |job| &mut job.max_nodes),
        "num_tasks" => Count(NO_VAL, |job| &mut job.options.resources.tasks),
        "cpus_per_task" => Count(NO_VAL16, |job| &mut job.options.resources.cpus_per_task),
        "pn_min_cpus" => Count(NO_VAL16, |job| &mut job.options.resources.min_cpus_per_node),
        "ntasks_per_node" => Count(NO_VAL16, |job| &mut job.options.resources.tasks_per_node),
        "ntasks_per_socket" => Count(NO_VAL16, |job| &mut job.options.resources.tasks_per_socket),
        "ntasks_per_core" => Count(NO_VAL16, |job| &mut job.options.resources.tasks_per_core),
        "ntasks_per_gpu" | "ntasks_per_tres" => Count(NO_VAL16, |job| &mut job.options.resources.tasks_per_gpu),
        "sockets_per_node" => Count(NO_VAL16, |job| &mut job.options.resources.sockets_per_node),
        "cores_per_socket" => Count(NO_VAL16, |job| &mut job.options.resources.cores_per_socket),
        "threads_per_core" => Count(NO_VAL16, |job| &mut job.options.resources.threads_per_core),
        "min_cpus" => Number(
            |job| Some(job.description.min_cpus.into()),
            |job, cpus| job.description.min_cpus = whole(cpus).unwrap_or(1).max(1),
        ),
        "core_spec" => Number(
            |job| asked(job).core_spec.map(f64::from),
            |job, cores| asked(job).core_spec = whole(cores).filter(|_| cores < NO_VAL16),
        ),
        "segment_size" => Number(
            |job| Some(asked(job).segment.map_or(0.0, f64::from)),
            |job, size| asked(job).segment = whole(size).filter(|&size| size > 0),
        ),
        "req_switch" => Number(
            |job| Some(asked(job).switches.map_or(NO_VAL, |(count, _)| count.into())),
            |job, count| {
                asked(job).switches = whole(count).map(|count| (count, asked(job).switches.and_then(|it| it.1)))
            },
        ),
        "wait4switch" => Number(
            |job| Some(asked(job).switches.and_then(|(_, wait)| wait).map_or(NO_VAL, |wait| wait as f64)),
            |job, wait| asked(job).switches.get_or_insert_default().1 = whole(wait).map(i64::from),
        ),
        _ => return None,
    })
}

/// Memory and time.
fn amount(name: &str) -> Option<Field> {
    Some(match name {
        "min_mem_per_node" => {
            Number(|job| asked(job).memory_per_node.map(megabytes), |job, size| set_memory(job, memory(size), None))
        }
        "min_mem_per_cpu" => {
            Number(|job| asked(job).memory_per_cpu.map(megabytes), |job, size| set_memory(job, None, memory(size)))
        }
        "pn_min_memory" => Number(
            |job| {
                let per_cpu = asked(job).memory_per_cpu.map(|size| megabytes(size) + MEM_PER_CPU);
                Some(asked(job).memory_per_node.map(megabytes).or(per_cpu).unwrap_or(NO_VAL64))
            },
            |job, size| set_memory(job, memory(size), memory(size - MEM_PER_CPU)),
        ),
        "pn_min_tmp_disk" => Number(
            |job| Some(asked(job).tmp_disk.map_or(NO_VAL, megabytes)),
            |job, size| asked(job).tmp_disk = whole(size).map(|size| Mib(size.into())),
        ),
        "time_limit" => Number(
            |job| Some(job.description.time_limit.map_or(NO_VAL, minutes)),
            |job, time| job.description.time_limit = limit(time),
        ),
        "time_min" => Number(
            |job| Some(options(job).time_min.map_or(NO_VAL, minutes)),
            |job, time| options(job).time_min = limit(time).filter(|_| time > 0.0),
        ),
        "begin_time" => Number(
            |job| Some(options(job).begin.map_or(0, |begin| job.site.calendar.epoch + begin.resolve(job.now).0) as f64),
            |job, time| {
                let second = (time as i64).saturating_sub(job.site.calendar.epoch).min(MAX_DURATION);
                options(job).begin = (second > job.now.0).then_some(Moment::At(SimTime(second)));
            },
        ),
        _ => return None,
    })
}

fn switch(name: &str) -> Option<Field> {
    Some(match name {
        "contiguous" => Number(|job| Some(asked(job).contiguous.into()), |job, on| asked(job).contiguous = on == 1.0),
        "immediate" => Number(
            |job| Some(options(job).immediate.is_some().into()),
            |job, on| options(job).immediate = (on != 0.0).then_some(1),
        ),
        "requeue" => Number(
            |job| Some(options(job).requeue.map_or(NO_VAL16, f64::from)),
            |job, on| options(job).requeue = (on < NO_VAL16).then_some(on != 0.0),
        ),
        "priority" => Number(
            |job| Some(if options(job).hold { 0.0 } else { NO_VAL }),
            |job, priority| options(job).hold = priority == 0.0,
        ),
        "nice" => Number(
            |job| {
                Some(
                    Some(options(job).nice)
                        .filter(|&nice| nice != 0)
                        .map_or(NO_VAL, |nice| NICE_OFFSET + f64::from(nice)),
                )
            },
            |job, nice| options(job).nice = if nice < NO_VAL { (nice - NICE_OFFSET) as i32 } else { 0 },
        ),
        "shared" | "oversubscribe" => Number(sharing, set_sharing),
        "bitflags" => Number(bit_flags, set_bit_flags),
        _ => return None,
    })
}

fn text(name: &str) -> Option<Field> {
    use SubmitError as E;
    Some(match name {
        "account" => Text(|job| options(job).account.clone(), |job, text| rename(&mut options(job).account, text)),
        "comment" => Text(|job| options(job).comment.clone(), |job, text| rename(&mut options(job).comment, text)),
        "name" => Text(job_name, |job, text| rename(&mut options(job).name, text)),
        "partition" => Text(
            |job| Some(options(job).partitions.join(",")),
            |job, text| put(&mut options(job).partitions, read::names(text), E::InvalidPartition),
        ),
        "qos" => Text(
            |job| Some(options(job).qos.join(",")),
            |job, text| put(&mut options(job).qos, read::names(text), E::InvalidQos),
        ),
        "reservation" => Text(
            |job| Some(options(job).reservations.join(",")),
            |job, text| put(&mut options(job).reservations, read::names(text), E::InvalidReservation),
        ),
        "licenses" => Text(
            |job| {
                Some(
                    options(job)
                        .licences
                        .iter()
                        .map(|(name, count)| format!("{name}:{count}"))
                        .collect::<Vec<_>>()
                        .join(","),
                )
            },
            |job, text| put(&mut options(job).licences, read::licences(text), E::InvalidLicence),
        ),
        "features" => Text(
            |job| features(&asked(job).constraint),
            |job, text| put(&mut asked(job).constraint, constraint(text), E::InvalidFeature),
        ),
        "prefer" => Text(
            |job| features(&asked(job).prefer),
            |job, text| put(&mut asked(job).prefer, constraint(text), E::InvalidPreference),
        ),
        "req_nodes" => Text(
            |job| nodes(&asked(job).required_nodes),
            |job, text| put(&mut asked(job).required_nodes, hostlist::expand(text), E::InvalidNodeName),
        ),
        "exc_nodes" => Text(
            |job| nodes(&asked(job).excluded_nodes),
            |job, text| put(&mut asked(job).excluded_nodes, hostlist::expand(text), E::InvalidNodeName),
        ),
        "array_inx" => Text(
            |job| as_typed(&JobOptions { array: options(job).array.clone(), ..JobOptions::default() }),
            |job, text| {
                put(
                    &mut options(job).array,
                    name_of(text).map(|text| sbatch::array(&text)).transpose(),
                    E::InvalidArray,
                )
            },
        ),
        "dependency" => Text(
            |job| as_typed(&JobOptions { dependencies: options(job).dependencies.clone(), ..JobOptions::default() }),
            |job, text| put(&mut options(job).dependencies, sbatch::dependencies(text), E::Dependency),
        ),
        _ => return None,
    })
}

/// The lists of trackable resources.
fn resource(name: &str) -> Option<Field> {
    const INVALID: SubmitError = SubmitError::InvalidGres;
    Some(match name {
        "gres" | "tres_per_node" => Text(
            |job| tres(job, |it| it.gres.clone(), false),
            |job, text| put(&mut asked(job).gres, sbatch::gres(text), INVALID),
        ),
        "tres_per_job" => Text(
            |job| tres(job, |it| it.gpus.clone(), false),
            |job, text| put(&mut asked(job).gpus, sbatch::gres(text), INVALID),
        ),
        "tres_per_socket" => Text(
            |job| tres(job, |it| it.gpus_per_socket.clone(), false),
            |job, text| put(&mut asked(job).gpus_per_socket, sbatch::gres(text), INVALID),
        ),
        "tres_per_task" => Text(|job| tres(job, |it| it.gres_per_task.clone(), true), set_per_task),
        "cpus_per_tres" => Text(
            |job| tres(job, |it| per_gpu(it.cpus_per_gpu.map(u64::from)), false),
            |job, text| put(&mut asked(job).cpus_per_gpu, of_gpu(text).map(|cpus| cpus.map(|it| it as u32)), INVALID),
        ),
        "mem_per_tres" => Text(
            |job| tres(job, |it| per_gpu(it.memory_per_gpu.map(|size| size.0)), false),
            |job, text| put(&mut asked(job).memory_per_gpu, of_gpu(text).map(|size| size.map(Mib)), INVALID),
        ),
        _ => return None,
    })
}

fn put<T>(field: &mut T, value: Result<T, InputError>, error: SubmitError) -> Result<(), SubmitError> {
    *field = value.map_err(|_| error)?;
    Ok(())
}

fn rename(field: &mut Option<String>, text: &str) -> Result<(), SubmitError> {
    *field = name_of(text);
    Ok(())
}

fn whole(number: f64) -> Option<u32> {
    (0.0..NO_VAL).contains(&number).then_some(number as u32)
}

fn megabytes(size: Mib) -> f64 {
    size.0 as f64
}

fn memory(size: f64) -> Option<Mib> {
    (0.0..MEM_PER_CPU).contains(&size).then(|| Mib(size as u64).min(MAX_MEMORY))
}

/// Slurm has one field for both forms.
fn set_memory(job: &mut Job<'_>, per_node: Option<Mib>, per_cpu: Option<Mib>) {
    (asked(job).memory_per_node, asked(job).memory_per_cpu) = (per_node, per_cpu);
}

pub(super) fn minutes(limit: Limit) -> f64 {
    limit.seconds().map_or(INFINITE, |seconds| (seconds / MINUTE) as f64)
}

fn limit(minutes: f64) -> Option<Limit> {
    (minutes != NO_VAL).then(|| if minutes < 1.0 { Limit::UNLIMITED } else { Limit::of_minutes(minutes as i64) })
}

/// The values of `shared`, from 0.
const SHARING: [Option<Exclusive>; 5] =
    [Some(Exclusive::Node), None, Some(Exclusive::User), Some(Exclusive::Mcs), Some(Exclusive::Topology)];

fn sharing(job: &mut Job<'_>) -> Option<f64> {
    let asked = asked(job);
    let is_said = asked.exclusive.is_some() || asked.oversubscribe;
    Some(SHARING.iter().position(|&mode| is_said && mode == asked.exclusive).map_or(NO_VAL16, |code| code as f64))
}

fn set_sharing(job: &mut Job<'_>, code: f64) {
    (asked(job).exclusive, asked(job).oversubscribe) = (SHARING.get(code as usize).copied().flatten(), code == 1.0);
}

fn bit_flags(job: &mut Job<'_>) -> Option<f64> {
    let options = options(job);
    let flags = [
        (KILL_INV_DEP, options.kill_on_invalid_dependency == Some(true)),
        (NO_KILL_INV_DEP, options.kill_on_invalid_dependency == Some(false)),
        (GRES_ENFORCE_BIND, options.resources.enforce_binding == Some(true)),
        (GRES_DISABLE_BIND, options.resources.enforce_binding == Some(false)),
        (SPREAD_JOB, options.resources.spread),
        (USE_MIN_NODES, options.resources.use_min_nodes),
    ];
    Some(flags.iter().filter(|(_, is_set)| *is_set).map(|(bit, _)| bit).sum::<u64>() as f64)
}

fn set_bit_flags(job: &mut Job<'_>, flags: f64) {
    let has = |bit: u64| flags as u64 & bit != 0;
    let either = |yes, no| (has(yes) || has(no)).then(|| has(yes));
    options(job).kill_on_invalid_dependency = either(KILL_INV_DEP, NO_KILL_INV_DEP);
    asked(job).enforce_binding = either(GRES_ENFORCE_BIND, GRES_DISABLE_BIND);
    (asked(job).spread, asked(job).use_min_nodes) = (has(SPREAD_JOB), has(USE_MIN_NODES));
}

fn name_of(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// A job without a name takes that of its script or program, which traces do not hold.
fn job_name(job: &mut Job<'_>) -> Option<String> {
    let options = options(job);
    options.name.clone().or_else(|| name_of(if options.client == Client::Sbatch { "job.sh" } else { "interactive" }))
}

fn nodes(names: &[String]) -> Option<String> {
    Some(hostlist::compress(names.iter().map(String::as_str)))
}

fn constraint(text: &str) -> Result<Option<Constraint>, InputError> {
    name_of(text).map(|text| sbatch::constraint(&text)).transpose()
}

fn features(constraint: &Option<Constraint>) -> Option<String> {
    let resources = Resources { constraint: Some(constraint.clone()?), ..Resources::default() };
    as_typed(&JobOptions { resources, ..JobOptions::default() })
}

/// The value of the one option that is set.
fn as_typed(options: &JobOptions) -> Option<String> {
    let word = shlex::split(&sbatch::line(options, None, &Clock::default()))?.pop()?;
    Some(word.strip_prefix("--array=").unwrap_or(&word).to_owned())
}

fn tres(job: &mut Job<'_>, list: fn(&Resources) -> Vec<GresCount>, is_per_task: bool) -> Option<String> {
    let release = job.site.release.behaviours();
    let (prefix, equals) = match (release.tres_names_use_slash, release.tres_names_have_prefix) {
        (true, _) => ("gres/", if is_per_task { '=' } else { ':' }),
        (false, has_prefix) => (if has_prefix { "gres:" } else { "" }, ':'),
    };
    let cpus = asked(job).cpus_per_task.filter(|_| is_per_task && release.tres_names_use_slash);
    let gres = list(asked(job)).into_iter().map(|GresCount { name, model, count }| {
        format!("{prefix}{name}{}{equals}{count}", model.map(|model| format!(":{model}")).unwrap_or_default())
    });
    Some(cpus.map(|cpus| format!("cpu={cpus}")).into_iter().chain(gres).collect::<Vec<_>>().join(","))
}

fn set_per_task(job: &mut Job<'_>, text: &str) -> Result<(), SubmitError> {
    let (cpus, gres): (Vec<&str>, _) = items(text).partition(|item| strip_prefix(item, "cpu").is_some());
    if let Some(count) = cpus.last().and_then(|item| item.rsplit(['=', ':']).next()?.parse::<u16>().ok()) {
        asked(job).cpus_per_task = Some(count.max(1).into());
    }
    put(&mut asked(job).gres_per_task, sbatch::gres(&gres.join(",")), SubmitError::InvalidGres)
}

fn per_gpu(amount: Option<u64>) -> Vec<GresCount> {
    amount.map(|count| GresCount { name: "gpu".to_owned(), model: None, count }).into_iter().collect()
}

fn of_gpu(text: &str) -> Result<Option<u64>, InputError> {
    Ok(sbatch::gres(text)?.iter().find(|gres| gres.name == "gpu").map(|gres| gres.count))
}
