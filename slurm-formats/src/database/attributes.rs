//! The settings of associations and QOS under sacctmgr's names.

use sim_core::Limit;
use sim_core::site::{Association, PreemptMode, Qos, TresList};

use crate::InputError;
use crate::conf::Pair;
use crate::keys::read;
use crate::setup::abbreviates;
use crate::values::{self, count, decimal, did_you_mean, is_any_of, is_unlimited, quoted};

/// The settings of one kind of record. Of two that an abbreviation fits, the earlier is meant.
pub(crate) struct Attributes<T: 'static> {
    kind: &'static str,
    pub(super) list: &'static [(&'static str, Field<T>)],
}

/// Where a setting goes.
pub(super) enum Field<T> {
    Count(fn(&mut T) -> &mut Option<u32>),
    Wall(fn(&mut T) -> &mut Option<Limit>),
    Tres(fn(&mut T) -> &mut TresList),
    /// An old name for the limit on one resource.
    OneTres(&'static str, fn(&mut T) -> &mut TresList),
    /// Gets `None` to clear the setting.
    Other(fn(&mut T, Option<&str>) -> Result<(), InputError>),
    /// Names other records or edits a list, which the database does itself.
    Relation,
    Inert,
}

use Field::{Count, Inert, OneTres, Other, Relation, Tres, Wall};

/// The limits that associations and QOS have in common, followed by further settings.
macro_rules! with_common_limits {
    ($($own:expr,)*) => {
        &[
            ("GrpJobs", Count(|it| &mut it.group.jobs)),
            ("GrpJobsAccrue", Count(|it| &mut it.group.accruing_jobs)),
            ("GrpSubmitJobs", Count(|it| &mut it.group.submitted_jobs)),
            ("GrpTRES", Tres(|it| &mut it.group.tres)),
            ("GrpTRESMins", Tres(|it| &mut it.group.tres_minutes)),
            ("GrpTRESRunMins", Tres(|it| &mut it.group.tres_running_minutes)),
            ("GrpWall", Wall(|it| &mut it.group.wall)),
            ("MaxTRESPerJob", Tres(|it| &mut it.per_job.tres)),
            ("MaxTRESPerNode", Tres(|it| &mut it.per_job.tres_per_node)),
            ("MaxTRESMinsPerJob", Tres(|it| &mut it.per_job.tres_minutes)),
            ("MaxWallDurationPerJob", Wall(|it| &mut it.per_job.wall)),
            ("MinPrioThreshold", Count(|it| &mut it.min_priority_to_reserve)),
            ("GrpCPUs", OneTres("cpu", |it| &mut it.group.tres)),
            ("GrpCPUMins", OneTres("cpu", |it| &mut it.group.tres_minutes)),
            ("GrpCPURunMins", OneTres("cpu", |it| &mut it.group.tres_running_minutes)),
            ("GrpMemory", OneTres("mem", |it| &mut it.group.tres)),
            ("GrpNodes", OneTres("node", |it| &mut it.group.tres)),
            ("MaxCPUsPerJob", OneTres("cpu", |it| &mut it.per_job.tres)),
            ("MaxCPUMinsPerJob", OneTres("cpu", |it| &mut it.per_job.tres_minutes)),
            ("MaxNodesPerJob", OneTres("node", |it| &mut it.per_job.tres)),
            $($own,)*
        ]
    };
}

pub(crate) static ASSOCIATION: Attributes<Association> = Attributes {
    kind: "an account or user",
    list: with_common_limits![
        ("Fairshare", Other(shares)),
        ("Shares", Other(shares)),
        ("Parent", Relation),
        ("ParentName", Relation),
        ("QOS", Relation),
        ("QOSLevel", Relation),
        ("DefaultQOS", Relation),
        ("DefaultAccount", Relation),
        ("Priority", Count(|it| &mut it.priority)),
        ("RawUsage", Other(usage)),
        ("MaxJobs", Count(|it| &mut it.per_user.jobs)),
        ("MaxJobsAccrue", Count(|it| &mut it.per_user.accruing_jobs)),
        ("MaxSubmitJobs", Count(|it| &mut it.per_user.submitted_jobs)),
        ("MaxTRESRunMins", Tres(|it| &mut it.per_user.tres_running_minutes)),
        ("MaxCPURunMins", OneTres("cpu", |it| &mut it.per_user.tres_running_minutes)),
        ("AdminLevel", Inert),
        ("Classification", Inert),
        ("Comment", Inert),
        ("Coordinators", Inert),
        ("DefaultWCKey", Inert),
        ("Description", Inert),
        ("Flags", Inert),
        ("Organization", Inert),
        ("WCKeys", Inert),
    ],
};

pub(crate) static QOS: Attributes<Qos> = Attributes {
    kind: "a QOS",
    list: with_common_limits![
        ("Flags", Relation),
        ("Preempt", Relation),
        ("PreemptMode", Other(|it, text| put(&mut it.preempt_mode, text, preempt_mode, None))),
        ("PreemptExemptTime", Other(|it, text| put(&mut it.exempt_time, text, read::some(values::duration), None))),
        ("Priority", Other(|it, text| put(&mut it.priority, text, count, 0))),
        ("GraceTime", Other(|it, text| put(&mut it.grace_time, text, grace_time, 0))),
        ("UsageFactor", Other(|it, text| put(&mut it.usage_factor, text, factor, 1.0))),
        ("UsageThreshold", Other(|it, text| put(&mut it.usage_threshold, text, read::some(factor), None))),
        ("LimitFactor", Other(|it, text| put(&mut it.limit_factor, text, read::some(factor), None))),
        ("MaxJobsPerUser", Count(|it| &mut it.per_user.jobs)),
        ("MaxJobsPerAccount", Count(|it| &mut it.per_account.jobs)),
        ("MaxJobsAccruePerUser", Count(|it| &mut it.per_user.accruing_jobs)),
        ("MaxJobsAccruePerAccount", Count(|it| &mut it.per_account.accruing_jobs)),
        ("MaxSubmitJobsPerUser", Count(|it| &mut it.per_user.submitted_jobs)),
        ("MaxSubmitJobsPerAccount", Count(|it| &mut it.per_account.submitted_jobs)),
        ("MaxTRESPerUser", Tres(|it| &mut it.per_user.tres)),
        ("MaxTRESPerAccount", Tres(|it| &mut it.per_account.tres)),
        ("MaxTRESRunMinsPerUser", Tres(|it| &mut it.per_user.tres_running_minutes)),
        ("MaxTRESRunMinsPerAccount", Tres(|it| &mut it.per_account.tres_running_minutes)),
        ("MinTRESPerJob", Tres(|it| &mut it.per_job.min_tres)),
        ("MaxCPUsPerUser", OneTres("cpu", |it| &mut it.per_user.tres)),
        ("MaxNodesPerUser", OneTres("node", |it| &mut it.per_user.tres)),
        ("MinCPUsPerJob", OneTres("cpu", |it| &mut it.per_job.min_tres)),
        ("Description", Inert),
        ("RawUsage", Inert),
    ],
};

impl<T> Attributes<T> {
    /// The full name of a setting.
    pub fn spelling(&self, key: &str) -> Result<&'static str, InputError> {
        self.find(key).map(|(name, _)| *name)
    }

    /// Whether a key is that of a setting which bears on scheduling.
    pub fn matters(&self, key: &str) -> bool {
        self.get(key).is_some_and(|(_, field)| !matches!(field, Inert))
    }

    pub(super) fn find(&self, key: &str) -> Result<&'static (&'static str, Field<T>), InputError> {
        self.get(key).ok_or_else(|| {
            let remedy = did_you_mean(key, self.list.iter().map(|(name, _)| *name), "look it up in `man sacctmgr`");
            InputError::new(format!("{} is not a setting of {}", quoted(key), self.kind), remedy)
        })
    }

    fn get(&self, key: &str) -> Option<&'static (&'static str, Field<T>)> {
        let by_name = |key: &str| self.list.iter().find(|(name, _)| abbreviates(key, name, 3));
        by_name(key).or_else(|| by_name(&written_out(key)))
    }

    /// Every resource that a record limits.
    pub fn resources(&self, record: &mut T) -> Vec<String> {
        let lists = self.list.iter().filter_map(|(_, field)| if let Tres(list) = field { Some(list) } else { None });
        lists.flat_map(|list| list(record).clone()).map(|(name, _)| name).collect()
    }
}

/// Expands the short forms of sacctmgr's headings, such as `MaxSubmitPU` and `DefQOS`.
fn written_out(key: &str) -> String {
    const ENDS: [(&str, &str); 5] =
        [("pu", "peruser"), ("pa", "peraccount"), ("pj", "perjob"), ("pn", "pernode"), ("acct", "account")];
    const STARTS: [(&str, &str); 5] = [
        ("maxsubmitper", "maxsubmitjobsper"),
        ("maxwallper", "maxwalldurationper"),
        ("default", "default"),
        ("def", "default"),
        ("par", "parent"),
    ];
    let key = key.to_ascii_lowercase();
    let key = ENDS.iter().find_map(|(short, long)| Some(format!("{}{long}", key.strip_suffix(short)?))).unwrap_or(key);
    STARTS.iter().find_map(|(short, long)| Some(format!("{long}{}", key.strip_prefix(short)?))).unwrap_or(key)
}

/// The value of a setting, or `None` if it clears the setting.
pub(super) fn given(pair: &Pair) -> Option<&str> {
    Some(pair.value.as_str()).filter(|value| !value.is_empty() && !is_unlimited(value) && !pair.unsets())
}

impl<T> Field<T> {
    /// Changes the field. `replaces` empties a list of resources first.
    pub(super) fn set(&self, record: &mut T, pair: &Pair, replaces: bool) -> Result<(), InputError> {
        let value = given(pair);
        match self {
            Count(field) => put(field(record), value, read::some(count), None),
            Wall(field) => put(field(record), value, read::some(read::limit), None),
            Tres(field) => {
                if replaces || value.is_none() {
                    field(record).clear();
                }
                read::tres_entries(value.unwrap_or_default())
                    .try_for_each(|entry| entry.and_then(|(name, amount)| set_amount(field(record), name, amount)))
            }
            OneTres(name, field) => set_amount(field(record), (*name).to_owned(), value.unwrap_or("-1")),
            Other(set) => set(record, value),
            Relation | Inert => Ok(()),
        }
    }
}

/// The resources that a new value of a setting leaves out of the record's present list.
pub(crate) fn dropped_resources<T>(attributes: &Attributes<T>, mut record: T, change: &Pair) -> Vec<String> {
    let Ok((_, Tres(list))) = attributes.find(&change.key) else { return Vec::new() };
    let kept: Vec<String> = read::tres_entries(&change.value).flatten().map(|(name, _)| name).collect();
    list(&mut record).drain(..).map(|(name, _)| name).filter(|name| !kept.contains(name)).collect()
}

/// Slurm keeps a list in the order of its resources, and checks the limits in that order.
fn set_amount(list: &mut TresList, name: String, amount: &str) -> Result<(), InputError> {
    list.retain(|(other, _)| *other != name);
    if !is_unlimited(amount) {
        let amount = if name == "mem" { memory(amount)? } else { count(amount)? };
        list.push((name, amount));
    }
    let rank = |name: &str| ["cpu", "mem", "energy", "node", "billing"].iter().position(|&first| first == name);
    list.sort_by(|(a, _), (b, _)| (rank(a).unwrap_or(usize::MAX), a).cmp(&(rank(b).unwrap_or(usize::MAX), b)));
    Ok(())
}

/// Megabyte-minutes exceed any real amount of memory.
fn memory(text: &str) -> Result<u64, InputError> {
    values::integer(text).or_else(|_| values::fractional_memory(text).map(|size| size.0))
}

fn put<V>(
    field: &mut V,
    text: Option<&str>,
    reader: impl Fn(&str) -> Result<V, InputError>,
    cleared: V,
) -> Result<(), InputError> {
    *field = text.map_or(Ok(cleared), reader)?;
    Ok(())
}

fn shares(association: &mut Association, text: Option<&str>) -> Result<(), InputError> {
    let shares = |text: &str| if is_any_of(text, &["parent", "2147483647"]) { Ok(None) } else { count(text).map(Some) };
    put(&mut association.shares, text, shares, Some(1))
}

fn usage(association: &mut Association, text: Option<&str>) -> Result<(), InputError> {
    put(&mut association.initial_usage, text, |text| values::integer::<u64>(text).map(|usage| usage as f64), 0.0)
}

fn factor(text: &str) -> Result<f64, InputError> {
    let factor = Some(decimal(text)?).filter(|factor| (0.0..=1e9).contains(factor));
    factor.ok_or_else(|| InputError::new(format!("{} is out of range", quoted(text)), "give a factor of 0 or more"))
}

/// Typed as seconds, shown as a duration.
fn grace_time(text: &str) -> Result<i64, InputError> {
    if text.contains(':') { values::duration(text) } else { read::seconds(text) }
}

/// `OFF` leaves the choice to the cluster, as `cluster` does.
fn preempt_mode(text: &str) -> Result<Option<PreemptMode>, InputError> {
    Ok(Some(read::preempt_mode(text)?.0).filter(|&mode| mode != PreemptMode::default()))
}
