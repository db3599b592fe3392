//! A QOS or association limit with its arithmetic.

use scenarios::explain::limit_key;
use sim_core::explain::{LimitBreach, LimitOwner};
use sim_core::reason::{Counted, Rule};

use super::terms::Terms;
use crate::words::{count, counted};

/// An amount in the limit's unit.
fn amount(breach: &LimitBreach, value: u64) -> String {
    let tres = breach.tres.as_deref().unwrap_or_default();
    let unit = match breach.limit.counted {
        Counted::Jobs | Counted::SubmittedJobs | Counted::AccruingJobs => "job",
        Counted::Wall => "minute",
        Counted::Cpus => "CPU",
        Counted::Nodes => "node",
        Counted::Gres if tres == "gres/gpu" => "GPU",
        Counted::Memory => "MB",
        _ => tres,
    };
    match breach.limit.rule {
        Rule::GroupMinutes
        | Rule::GroupRunningMinutes
        | Rule::PerAccountRunningMinutes
        | Rule::PerUserRunningMinutes
        | Rule::PerJobMinutes => counted(value, &format!("{unit}-minute")),
        _ if unit == "MB" || unit == tres => format!("{} {unit}", count(value)),
        _ => counted(value, unit),
    }
}

/// `MaxTRESPerUser of QOS normal (setup.txt:2)`.
pub(super) fn name(terms: &Terms<'_>, breach: &LimitBreach) -> String {
    let key = limit_key(terms.site, breach);
    let (owner, name) = key.rsplit_once('.').unwrap_or_default();
    let (kind, owner) = owner.split_once('.').unwrap_or_default();
    let kind = if matches!(breach.owner, LimitOwner::Association(_)) { kind } else { "QOS" };
    terms.placed(format_args!("{name} of {kind} {owner}"), &key)
}

pub(super) fn arithmetic(terms: &Terms<'_>, breach: &LimitBreach) -> String {
    let (name, [value, in_use, asked]) =
        (name(terms, breach), [breach.value, breach.in_use, breach.asked].map(|value| amount(breach, value)));
    match breach.in_use {
        _ if breach.limit.rule == Rule::Minimum => format!("{name} demands {value}, and the job has {asked}."),
        0 => format!("{name} allows {value}, and the job by itself counts as {asked}."),
        _ => format!("{name} allows {value}: {in_use} in use, and the job counts as {asked}."),
    }
}
