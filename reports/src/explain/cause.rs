//! What lies behind a refusal, or a wait without end.

use scenarios::explain::Verdict;
use sim_core::admission::{Breach, Cause, Refusal, SubmitError};
use sim_core::reason::Rule;
use sim_core::site::{Enforce, MemoryRule};
use sim_core::{Limit, PartitionId};
use slurm_formats::sbatch::Submission;
use slurm_formats::values::closest;

use super::terms::{Terms, cpus, limit_words, listed, mb, some_of};
use super::{hindrance, limit, misfit};
use crate::words::{count, counted};

/// The sentences that explain any verdict but a start.
pub(super) fn of_verdict(terms: &Terms<'_>, submission: &Submission, user: &str, verdict: &Verdict) -> Vec<String> {
    match verdict {
        Verdict::Runs { .. } => Vec::new(),
        Verdict::Refused(_, Some(misfit)) | Verdict::Stuck(misfit) => misfit::explain(terms, misfit),
        Verdict::Refused(refusal, None) => of_refusal(terms, submission, user, refusal),
        Verdict::Barred(partition, None) => vec![format!(
            "{} starts no job: {}.",
            capital(terms, *partition),
            terms.of_partition(*partition, "State", "DOWN")
        )],
        Verdict::Barred(partition, Some(breach)) => {
            let lenient = terms.site.submission.enforce_partition_limits == Enforce::No;
            let accepted = lenient.then(|| {
                format!("Under {} such a job is accepted all the same.", terms.setting("EnforcePartLimits", "NO"))
            });
            [of_breach(terms, submission, *partition, *breach)].into_iter().chain(accepted).collect()
        }
        Verdict::Held(moment) => hindrance::alone(terms, moment),
    }
}

fn capital(terms: &Terms<'_>, partition: PartitionId) -> String {
    format!("Partition {}", terms.site.partitions[partition].name)
}

/// `There is no KIND NAME`, with the nearest or all that there are.
fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mut known: Vec<&str> = known.collect();
    known.sort_unstable();
    known.dedup();
    match closest(name, known.iter().copied()) {
        Some(near) => format!("There is no {kind} {name}; the nearest is {near}."),
        None if known.is_empty() => format!("There is no {kind} {name}, nor any other."),
        None => format!("There is no {kind} {name}, only {}.", some_of(known.iter().map(ToString::to_string), 8)),
    }
}

pub(super) fn of_refusal(terms: &Terms<'_>, submission: &Submission, user: &str, refusal: &Refusal) -> Vec<String> {
    let (site, accounting) = (terms.site, &terms.site.accounting);
    let qos = |id: sim_core::QosId| &accounting.qos[id].name;
    vec![match &refusal.cause {
        Cause::AsStated | Cause::NeverFits(_) => of_error(terms, submission, user, &refusal.error),
        Cause::Options => contradiction(submission, refusal),
        Cause::Filter => format!("The site's job_submit.lua refuses it: {}.", terms.setting("JobSubmitPlugins", "lua")),
        Cause::UnknownFeature(name) => {
            unknown("node feature", name, site.nodes.iter().flat_map(|node| &node.features).map(String::as_str))
        }
        Cause::UnknownNode(name) => unknown("node", name, site.nodes.iter().map(|node| node.name.as_str())),
        Cause::RequiredAndExcluded(name) => format!("Node {name} is in both --nodelist and --exclude."),
        Cause::UnknownPartition(name) => {
            unknown("partition", name, site.partitions.iter().map(|partition| partition.name.as_str()))
        }
        Cause::UnknownGres(name) => format!("{name} is not among {}.", terms.setting("GresTypes", "(none)")),
        Cause::Licence { name, asked, total } => format!(
            "The job asks for {asked} of licence {name}, and {} has {total}.",
            terms.setting("Licenses", "(none)")
        ),
        Cause::ArraySize(_) => format!(
            "An array's indexes must stay below {}{}.",
            terms.setting("MaxArraySize", site.submission.max_array_size),
            site.submission.max_array_tasks.map(|most| format!(", and it may have {most} tasks")).unwrap_or_default()
        ),
        Cause::NoAssociation(account) => format!(
            "User {user} has no association {} for this partition, which {} demands.",
            account
                .as_ref()
                .map_or_else(|| "with a default account".to_owned(), |account| format!("with account {account}")),
            terms.setting("AccountingStorageEnforce", "associations")
        ),
        Cause::UnknownQos(name) => unknown("QOS", name, accounting.qos.iter().map(|qos| qos.name.as_str())),
        Cause::QosNotGranted(id) => {
            format!("QOS {} is not among those that the association of user {user} may use.", qos(*id))
        }
        Cause::QosRestricted(id) => {
            format!("The flags of QOS {} keep it for reservations or for a partition.", qos(*id))
        }
        Cause::FewerTasksThanNodes { tasks, nodes } => {
            match site.partition_asked_for(&submission.options).filter(|&id| site.partitions[id].min_nodes == *nodes) {
                Some(id) => of_breach(terms, submission, id, Breach::Tasks { asked: *tasks, limit: *nodes }),
                None => format!(
                    "Each node needs a task, and the job has {} for {nodes} nodes.",
                    counted((*tasks).into(), "task")
                ),
            }
        }
        Cause::Limit(breach) if breach.in_use == 0 && breach.limit.rule != Rule::Minimum => {
            format!(
                "{} Under DenyOnLimit, or for an association's limit, that is refused at once.",
                limit::arithmetic(terms, breach)
            )
        }
        Cause::Limit(breach) => limit::arithmetic(terms, breach),
        Cause::Partition(partition, breach) => of_breach(terms, submission, *partition, *breach),
    }]
}

fn contradiction(submission: &Submission, refusal: &Refusal) -> String {
    let asked = &submission.options.resources;
    let gpu_lists = [&asked.gres, &asked.gpus, &asked.gpus_per_node, &asked.gpus_per_socket, &asked.gres_per_task];
    let per_gpu = [("--mem-per-gpu", asked.memory_per_gpu.is_some()), ("--cpus-per-gpu", asked.cpus_per_gpu.is_some())];
    let per_gpu = listed(per_gpu.into_iter().filter(|(_, given)| *given).map(|(option, _)| option.to_owned()));
    if !per_gpu.is_empty() && !gpu_lists.into_iter().flatten().any(|gres| gres.name == "gpu") {
        return format!("{per_gpu} counts per GPU, and the job asks for none.");
    }
    format!(
        "The options contradict each other, whatever the cluster: {}",
        refusal.notes.first().map_or(refusal.error.words(), String::as_str)
    )
}

/// Errors that have one cause only.
fn of_error(terms: &Terms<'_>, submission: &Submission, user: &str, error: &SubmitError) -> String {
    let (site, options) = (terms.site, &submission.options);
    match error {
        SubmitError::PartitionAssociation => format!(
            "User {user} has an association of its own for a partition of -p {}, and a job can be charged to one association only. \
             To allow such lists, give the user one association without Partition= and control access with AllowAccounts or AllowQos.",
            options.partitions.join(",")
        ),
        SubmitError::NoDefaultPartition => "The job names no partition, and none has Default=YES.".to_owned(),
        SubmitError::MissingTimeLimit => {
            format!("{} demands --time.", terms.setting("JobSubmitPlugins", "require_timelimit"))
        }
        SubmitError::TooManyJobs => format!(
            "The controller lists as many jobs as {} allows.",
            terms.setting("MaxJobCount", site.submission.max_job_count)
        ),
        SubmitError::UnsupportedGres => {
            format!("{} knows GPUs per node only.", terms.setting("SelectType", "select/linear"))
        }
        SubmitError::Dependency => format!(
            "It depends on how a job ended that the controller does not know. A job is forgotten once its end is older than {}, and a late afterok is then refused, never dropped.",
            terms.setting("MinJobAge", site.scheduler.min_job_age)
        ),
        SubmitError::InvalidTimeLimit if options.deadline.is_some() => {
            "Its time limit runs past its --deadline even if it starts at once.".to_owned()
        }
        SubmitError::InvalidTimeMin => {
            "--time-min exceeds --time, the partition's MaxTime or the time until --deadline.".to_owned()
        }
        SubmitError::InvalidReservation => format!("There is no reservation {}.", options.reservations.join(",")),
        SubmitError::ReservationAccess => {
            format!("Reservation {} is not for user {user} or the job's account.", options.reservations.join(","))
        }
        SubmitError::NodeConfiguration if !options.reservations.is_empty() => {
            format!("Reservation {} has too few nodes that suit the job.", options.reservations.join(","))
        }
        SubmitError::InvalidNice => "Only an administrator may give a negative --nice.".to_owned(),
        _ => format!("{}.", error.words().trim_end_matches('.')),
    }
}

fn of_breach(terms: &Terms<'_>, submission: &Submission, id: PartitionId, breach: Breach) -> String {
    let (partition, asked) = (&terms.site.partitions[id], &submission.options.resources);
    let (name, nodes) = (terms.partition(id), |amount: u32| counted(amount.into(), "node"));
    let list = |names: &[&str]| terms.in_force(id, names).unwrap_or_else(|| names.join(" or "));
    match breach {
        Breach::Closed => {
            format!("{} accepts no job: {}.", capital(terms, id), terms.of_partition(id, "State", "INACTIVE"))
        }
        Breach::NeedsReservation => {
            format!("{} takes only jobs with --reservation: {}.", capital(terms, id), list(&["ReqResv"]))
        }
        Breach::RootOnly => format!("{} takes only root's jobs: {}.", capital(terms, id), list(&["RootOnly"])),
        Breach::Cpus { asked, present } => {
            let cap = partition
                .max_cpus_per_node
                .map(|most| format!(" under {}", terms.of_partition(id, "MaxCPUsPerNode", most)));
            format!("The job needs {}, and {name} has {}{}.", cpus(asked), count(present), cap.unwrap_or_default())
        }
        Breach::Nodes { asked, present } => {
            format!("The job needs {}, and {name} has {present}: {}.", nodes(asked), list(&["Nodes"]))
        }
        Breach::NodesOutside => format!("--nodelist names nodes outside {name}, which has {}.", list(&["Nodes"])),
        Breach::MinNodes { asked: least, limit } => {
            let below = format!(
                "The job counts as {}, below {} of {name}.",
                nodes(least),
                terms.of_partition(id, "MinNodes", limit)
            );
            match (asked.nodes, asked.tasks.zip(asked.tasks_per_node)) {
                (Some(_), _) => below,
                (None, Some((tasks, each))) if tasks.div_ceil(each.max(1)) > least => format!(
                    "{below} Without -N, Slurm {} takes one node for this test, before it works out {tasks} tasks ÷ {each} per node = {}.",
                    terms.site.release,
                    nodes(tasks.div_ceil(each.max(1)))
                ),
                (None, _) => format!(
                    "{below} Without -N, Slurm tests the fewest nodes that the options imply, whatever the tasks would fill."
                ),
            }
        }
        Breach::MaxNodes { asked, limit } => {
            format!("The job asks for {}, above {} of {name}.", nodes(asked), terms.of_partition(id, "MaxNodes", limit))
        }
        Breach::Tasks { asked, limit } => {
            format!(
                "Each node needs a task, and the job has {} for {} of {name}.",
                counted(asked.into(), "task"),
                terms.of_partition(id, "MinNodes", limit)
            )
        }
        Breach::Time { limit } => {
            let own = submission.time_limit.map(|limit| format!("--time={}", limit_words(limit.in_whole_minutes())));
            let own = own.unwrap_or_else(|| {
                terms.of_partition(id, "DefaultTime", limit_words(partition.default_time.unwrap_or(Limit::UNLIMITED)))
            });
            format!("{own} exceeds {} of {name}.", terms.of_partition(id, "MaxTime", limit_words(limit)))
        }
        Breach::TimeRequired => format!("{} of {name} demands --time.", list(&["DefaultTime"])),
        Breach::Qos => format!("The job's QOS may not use {name}: {}.", list(&["AllowQos", "DenyQos"])),
        Breach::Group => format!("The user is in no group that may use {name}: {}.", list(&["AllowGroups"])),
        Breach::Account => {
            format!("The job's account may not use {name}: {}.", list(&["AllowAccounts", "DenyAccounts"]))
        }
        Breach::Memory { limit: MemoryRule::PerCpu(most) | MemoryRule::PerNode(most) } => {
            let per_node = asked
                .tasks_per_node
                .or(asked.tasks.map(|tasks| tasks.div_ceil(asked.nodes.map_or(tasks, |(_, most)| most).max(1))));
            let on_a_node = per_node.unwrap_or(1).saturating_mul(asked.cpus_per_task.unwrap_or(1));
            let on_a_node = if asked.exclusive.is_some() {
                "all CPUs of the largest node".to_owned()
            } else {
                format!("{} on a node", cpus(on_a_node))
            };
            let own = match (asked.memory_per_node, asked.memory_per_cpu) {
                (Some(sim_core::Mib(0)), _) => "--mem=0, which is all of a node's memory,".to_owned(),
                (Some(amount), _) => format!("--mem={}", amount.0),
                (None, Some(amount)) => format!("--mem-per-cpu={} × {on_a_node}", amount.0),
                (None, None) => match terms.in_force(id, &["DefMemPerNode", "DefMemPerCPU"]) {
                    Some(default) if default.starts_with("DefMemPerCPU") => format!("{default} × {on_a_node}"),
                    default => default
                        .unwrap_or_else(|| "All of a node's memory, which a job takes without a default,".to_owned()),
                },
            };
            format!(
                "{own} exceeds {} in {name}.",
                terms.in_force(id, &["MaxMemPerNode", "MaxMemPerCPU"]).unwrap_or_else(|| mb(most))
            )
        }
    }
}
