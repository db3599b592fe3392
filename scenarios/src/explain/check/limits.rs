//! QOS and association limits that stop nothing, or that leave jobs waiting for ever.

use sim_core::explain::{Hindrance, LimitBreach, LimitOwner};
use sim_core::reason::Rule;
use sim_core::schedule::Outcome;
use sim_core::site::{Accounting, JobLimits, PartitionState, SharedLimits};
use sim_core::workload::{Array, GresCount, Resources};
use sim_core::{AssocId, Limit, MINUTE, Mib, PartitionId, QosId};
use slurm_formats::InputError;
use slurm_formats::sbatch::Submission;

use super::{Finding, Issue, request};
use crate::Setting;
use crate::explain::bench::{Bench, Inputs};
use crate::explain::keys::limit_key;

/// Requests that are run before the search for one that shows a limit is given up.
const MOST_RUNS: usize = 48;

/// A user's request that is just beyond some limit.
struct Excess {
    user: String,
    submission: Submission,
}

pub(super) fn findings(inputs: Inputs<'_>) -> Result<Vec<Finding>, InputError> {
    let mut given = inputs.build()?;
    let enforce = given.site().accounting.enforce;
    let excesses = excesses(&mut given);
    if enforce.limits {
        return Ok(excesses.into_iter().find_map(|excess| never_denied(&mut given, excess)).into_iter().collect());
    }
    let flags = ["associations", "limits"].into_iter().chain(enforce.qos.then_some("qos"));
    let mut fix = vec![Setting::new("AccountingStorageEnforce", flags.collect::<Vec<_>>().join(","))];
    if given.origins.value("AccountingStorageType").is_some_and(|kind| kind.ends_with("none")) {
        fix.push(Setting::new("AccountingStorageType", "accounting_storage/slurmdbd"));
    }
    let Ok(mut enforced) = given.with(&fix) else { return Ok(Vec::new()) };
    let shown = excesses.into_iter().find_map(|excess| {
        let breach = stopped_by(&mut enforced, &excess)?;
        given.inputs.user.clone_from(&excess.user);
        let (schedule, _) = given.simulate(&given.inputs.alone(&excess.submission)).ok()?;
        schedule.records.iter().all(|record| record.run().is_some()).then_some((breach, excess.submission))
    });
    let finding = shown.map(|(breach, submission)| {
        let key = limit_key(given.site(), &breach);
        Finding { issue: Issue::Unenforced(breach), is_trap: true, key, requests: vec![submission], fix, leeway: None }
    });
    Ok(finding.into_iter().collect())
}

/// The limit that refuses the request, or that keeps it or its last task waiting.
fn stopped_by(bench: &mut Bench<'_>, excess: &Excess) -> Option<Box<LimitBreach>> {
    bench.inputs.user.clone_from(&excess.user);
    let (schedule, moments) = bench.simulate_long(&excess.submission).ok()?;
    let refused = schedule.refusals.into_iter().find_map(|refusal| match refusal.cause {
        sim_core::admission::Cause::Limit(breach) => Some(breach),
        _ => None,
    });
    refused.or_else(|| {
        moments
            .into_iter()
            .find_map(|moment| if let Hindrance::Limit(breach, _) = moment.hindrance { Some(breach) } else { None })
    })
}

fn never_denied(bench: &mut Bench<'_>, excess: Excess) -> Option<Finding> {
    let outcome =
        |bench: &Bench<'_>| Some(bench.simulate(&bench.inputs.alone(&excess.submission)).ok()?.0.records[0].outcome);
    let breach =
        stopped_by(bench, &excess).filter(|breach| breach.in_use == 0 && breach.limit.rule != Rule::GroupMinutes)?;
    let (LimitOwner::Qos(qos) | LimitOwner::QosUser(qos, _) | LimitOwner::QosAccount(qos, _)) = breach.owner else {
        return None;
    };
    let flags = format!("qos.{}.Flags", bench.site().accounting.qos[qos].name);
    let kept = bench.origins.value(&flags).map(|flags| flags + ",").unwrap_or_default();
    let fix = vec![Setting::new(flags, kept + "DenyOnLimit")];
    let shows = matches!(outcome(bench)?, Outcome::NeverStarted(_))
        && matches!(outcome(&bench.with(&fix).ok()?)?, Outcome::Refused(_));
    let key = limit_key(bench.site(), &breach);
    shows.then(|| Finding {
        issue: Issue::NeverDenied(breach),
        is_trap: false,
        key,
        requests: vec![excess.submission],
        fix,
        leeway: None,
    })
}

/// Requests beyond each limit that fit the hardware, by a user whom the limit binds.
fn excesses(bench: &mut Bench<'_>) -> Vec<Excess> {
    let site = bench.site().clone();
    let accounting = &site.accounting;
    let users = || {
        (0..accounting.associations.len())
            .map(AssocId::at)
            .filter(|&id| accounting.associations[id].user.as_ref().is_some_and(|user| user != "root"))
    };
    let of_qos = accounting.qos.iter().enumerate().flat_map(|(index, qos)| {
        let may_use = |&user: &AssocId| may_use(accounting, user, QosId::at(index));
        let (user, named) =
            users().find(may_use).map_or((users().next(), None), |user| (Some(user), Some(qos.name.clone())));
        beyond([&qos.group, &qos.per_account, &qos.per_user], &qos.per_job)
            .into_iter()
            .map(move |edit| (user, named.clone(), edit))
    });
    let of_associations = accounting.associations.iter().enumerate().flat_map(|(index, association)| {
        let edits = beyond([&association.group, &association.per_user], &association.per_job);
        let user = users()
            .take_while(|_| !edits.is_empty())
            .find(|&user| accounting.lineage(user).any(|level| level.index() == index));
        edits.into_iter().map(move |edit| (user, None, edit))
    });
    let mut all = Vec::new();
    for (user, qos, wanted) in of_qos.chain(of_associations).take(MOST_RUNS) {
        let Some(association) = user.map(|user| &accounting.associations[user]) else { continue };
        bench.inputs.user = association.user.clone().unwrap_or_default();
        let open = (0..site.partitions.len())
            .map(PartitionId::at)
            .filter(|&id| site.partitions[id].state == PartitionState::Up);
        let mut requests = open.map(|partition| {
            let mut submission = request(&site, partition, wanted.options.resources.clone(), wanted.time_limit);
            let options = &mut submission.options;
            (options.account, options.qos, options.array) =
                (Some(association.account.clone()), qos.iter().cloned().collect(), wanted.options.array.clone());
            submission
        });
        let fitting = requests.find(|submission| bench.grant(submission).is_some());
        all.extend(fitting.map(|submission| Excess { user: bench.inputs.user.clone(), submission }));
    }
    all
}

fn may_use(accounting: &Accounting, user: AssocId, qos: QosId) -> bool {
    accounting.inherited(user, |level| level.qos.as_ref()).is_some_and(|list| list.contains(&qos))
}

/// A small request that is one step beyond each of these limits.
fn beyond<const N: usize>(shared: [&SharedLimits; N], single: &JobLimits) -> Vec<Submission> {
    const SPAN: u64 = 10;
    let sized = |tres: &str, amount: u64, minutes: u64| {
        let mut submission = Submission::default();
        let (asked, count): (&mut Resources, _) = (&mut submission.options.resources, u32::try_from(amount).ok()?);
        match tres.split_once('/') {
            None if tres == "mem" => asked.memory_per_node = Some(Mib(amount)),
            None if tres == "node" => asked.nodes = Some((count, count)),
            None => (asked.tasks, asked.memory_per_cpu) = (Some(count), Some(Mib(100))),
            Some(("gres", gres)) => {
                let (name, model) =
                    gres.split_once(':').map_or((gres, None), |(name, model)| (name, Some(model.to_owned())));
                *(if name == "gpu" { &mut asked.gpus } else { &mut asked.gres }) =
                    vec![GresCount { name: name.to_owned(), model, count: amount }];
            }
            Some(_) => return None,
        }
        submission.time_limit = Some(Limit::of_minutes(minutes as i64));
        Some(submission)
    };
    let sizes = shared.iter().flat_map(|limits| &limits.tres).chain(&single.tres).chain(&single.tres_per_node);
    let over_time = shared.iter().flat_map(|limits| &limits.tres_running_minutes).chain(&single.tres_minutes);
    let wall = single.wall.and_then(Limit::seconds).and_then(|wall| sized("cpu", 1, (wall / MINUTE) as u64 + 1));
    let counts = shared.iter().flat_map(|limits| [limits.jobs, limits.submitted_jobs]).flatten().filter_map(|most| {
        let mut submission = sized("cpu", 1, SPAN).filter(|_| most < 1000)?;
        submission.options.array = Some(Array { tasks: (0..=most).collect(), throttle: None, runtimes: Vec::new() });
        Some(submission)
    });
    let sizes = sizes.filter_map(|(tres, most)| sized(tres, most.saturating_add(1), SPAN));
    let over_time = over_time.filter_map(|(tres, most)| sized(tres, most / (6 * SPAN) + 1, 6 * SPAN));
    sizes.chain(over_time).chain(wall).chain(counts).collect()
}
