//! The grammar of the `scontrol` commands that change nodes, partitions, reservations and jobs.

use sim_core::site::JobChange;
use sim_core::{JobId, Limit};

use super::{Action, abbreviates, meaning};
use crate::conf::{Line, Operator, Pair};
use crate::database::Verb;
use crate::keys::{PARTITION, read};
use crate::values::{integer, items, quoted};
use crate::{InputError, Origin};

#[derive(Clone, Copy)]
enum Meaning {
    Edit(Verb),
    Job(JobChange),
    Nothing,
}

/// Reads the words after `scontrol`.
pub(super) fn command(words: &[String], origin: &Origin) -> Result<Option<Action>, InputError> {
    let verbs = [
        ("create", 2, Meaning::Edit(Verb::Add)),
        ("delete", 2, Meaning::Edit(Verb::Delete)),
        ("update", 1, Meaning::Edit(Verb::Modify)),
        ("hold", 4, Meaning::Job(JobChange::Hold)),
        ("uhold", 4, Meaning::Job(JobChange::UserHold)),
        ("release", 3, Meaning::Job(JobChange::Release)),
        ("requeue", 3, Meaning::Job(JobChange::Requeue)),
        ("requeuehold", 8, Meaning::Job(JobChange::RequeueHold)),
        ("resume", 3, Meaning::Job(JobChange::Resume)),
        ("suspend", 2, Meaning::Job(JobChange::Suspend)),
        ("show", 3, Meaning::Nothing),
        ("ping", 3, Meaning::Nothing),
        ("reconfigure", 3, Meaning::Nothing),
        ("setdebug", 3, Meaning::Nothing),
    ];
    let (first, rest) = words.split_first().ok_or_else(incomplete)?;
    match meaning(first, "supported scontrol command", &verbs)? {
        Meaning::Edit(verb) => edit(verb, rest, origin).map(Some),
        Meaning::Job(change) => {
            let lists = rest.iter().map(|word| word.split_once('=').map_or(word.as_str(), |(_, list)| list));
            Ok(Some(Action::Jobs(jobs(&lists.collect::<Vec<_>>().join(","))?, vec![change])))
        }
        Meaning::Nothing => Ok(None),
    }
}

fn incomplete() -> InputError {
    let remedy = "name a node, partition, reservation or job, as in `scontrol update NodeName=n1 State=DRAIN`";
    InputError::new("the command does not say what it changes", remedy)
}

/// The kinds of thing. A command is about the first that it names, since a reservation may name a partition.
const KINDS: [(&str, usize); 4] = [("ReservationName", 3), ("JobId", 3), ("NodeName", 4), ("PartitionName", 3)];

fn edit(verb: Verb, words: &[String], origin: &Origin) -> Result<Action, InputError> {
    let mut pairs = pairs(words, origin)?;
    let naming =
        |&(kind, shortest)| Some((kind, pairs.iter().position(|pair| abbreviates(&pair.key, kind, shortest))?));
    let (kind, position) = KINDS.iter().find_map(naming).ok_or_else(incomplete)?;
    let head = Pair { key: kind.to_owned(), ..pairs.remove(position) };
    let mut line: Line = [head].into_iter().chain(pairs).collect();
    match (kind, verb) {
        ("ReservationName", _) => Ok(Action::Reservation(verb, line)),
        ("PartitionName", _) => {
            for pair in &mut line.pairs {
                let full = || PARTITION.names().find(|name| abbreviates(&pair.key, name, 4));
                pair.key = PARTITION.spelling(&pair.key).or_else(|error| full().ok_or(error))?.to_owned();
            }
            Ok(Action::Partition(verb, line))
        }
        ("NodeName", Verb::Modify) => Ok(Action::Nodes(line)),
        ("JobId", Verb::Modify) => {
            let changes = line.pairs[1..].iter().map(job_change).collect::<Result<_, _>>()?;
            Ok(Action::Jobs(line.head().read(jobs)?, changes))
        }
        _ => Err(InputError::new(format!("{kind} can only be updated"), "define nodes in slurm.conf")),
    }
}

/// The first word may be a bare noun, with or without a name after it: `create reservation`, `delete partition gpu`.
fn pairs(words: &[String], origin: &Origin) -> Result<Vec<Pair>, InputError> {
    let bare = words.iter().take_while(|word| !word.contains('=')).count().min(2);
    let pair = |word: &String| {
        let problem = || InputError::new(format!("{} is not a setting", quoted(word)), "write Key=Value");
        Pair::from_word(word, origin).ok_or_else(problem)
    };
    let mut pairs = words[bare..].iter().map(pair).collect::<Result<Vec<_>, _>>()?;
    let is_named = |noun: &str| {
        let kind = KINDS.iter().find(|&&(kind, shortest)| abbreviates(noun, kind, shortest));
        kind.is_some_and(|&(kind, shortest)| pairs.iter().any(|pair| abbreviates(&pair.key, kind, shortest)))
    };
    match &words[..bare] {
        [noun, name] => pairs.push(Pair::new(noun, name, origin)),
        [noun] if !is_named(noun) => {
            let name = pairs.iter().position(|pair| pair.is("Name")).map(|at| pairs.remove(at).value);
            pairs.push(Pair::new(noun, name.unwrap_or_default(), origin));
        }
        _ => {}
    }
    Ok(pairs)
}

fn jobs(list: &str) -> Result<Vec<JobId>, InputError> {
    let job = |number: &str| {
        let row = number.parse::<u32>().ok().and_then(|number| number.checked_sub(1));
        let remedy = "name whole jobs by their row in the jobs file, from 1";
        row.map(JobId).ok_or_else(|| InputError::new(format!("{} is not a job", quoted(number)), remedy))
    };
    let jobs: Vec<JobId> = items(list).map(job).collect::<Result<_, _>>()?;
    if jobs.is_empty() { Err(incomplete()) } else { Ok(jobs) }
}

fn job_change(pair: &Pair) -> Result<JobChange, InputError> {
    type Reader = fn(&str) -> Result<JobChange, InputError>;
    let changes: [(&str, usize, Reader); 3] = [
        ("Priority", 2, |text| integer(text).map(JobChange::Priority)),
        ("Nice", 2, |text| integer(text).map(JobChange::Nice)),
        ("TimeLimit", 5, |text| {
            let limit = read::limit(text)?;
            Ok(JobChange::TimeLimit(if limit.seconds() == Some(0) { Limit::UNLIMITED } else { limit }))
        }),
    ];
    if pair.operator != Operator::Set || (!pair.is("Nice") && pair.value.starts_with(['+', '-'])) {
        return Err(pair.error("a relative change is not supported", "give the new value itself"));
    }
    pair.read(meaning(&pair.key, "supported change to a job", &changes)?)
}
