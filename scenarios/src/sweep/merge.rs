//! Joining the shards of a sweep.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use slurm_formats::{InputError, display};

use super::{RUNS_FILE, Runs, Shard};

impl Runs {
    /// Joins the shards in these folders. The error names every part that is missing, doubled or from other inputs.
    pub fn merge(folders: &[PathBuf]) -> Result<Self, InputError> {
        let mut problems = Vec::new();
        let mut parts: Vec<(&Path, Self)> = Vec::new();
        for folder in folders {
            match Self::read(&folder.join(RUNS_FILE)) {
                Ok(runs) if runs.is_complete() => parts.push((folder, runs)),
                Ok(runs) => problems.push(format!("{} has only part of shard {}", folder.display(), runs.shard)),
                Err(error) => {
                    problems.push(format!("{} holds no finished shard ({RUNS_FILE}: {error})", folder.display()))
                }
            }
        }
        let by_number = of_the_commonest_sweep(parts, &mut problems);
        let total = by_number.values().next().map_or(0, |copies| copies[0].1.shard.of());
        for copies in by_number.values().filter(|copies| copies.len() > 1) {
            let places: Vec<_> = copies.iter().map(|(folder, _)| folder.display().to_string()).collect();
            problems.push(format!("shard {} is doubled, in {}", copies[0].1.shard, places.join(" and ")));
        }
        let missing: Vec<u32> =
            (1..=total).filter(|number| !by_number.contains_key(number)).map(|n| n as u32).collect();
        match missing[..] {
            [] => {}
            [number] => problems.push(format!("shard {number}/{total} is missing")),
            _ => problems.push(format!("shards {} of {total} are missing", display::ranges(&missing))),
        }
        let whole = by_number.into_values().flatten().map(|(_, runs)| runs).reduce(|mut whole, part| {
            whole.samples.extend(part.samples);
            whole
        });
        let mut whole = whole.filter(|_| problems.is_empty()).ok_or_else(|| {
            let remedy = "name each shard's folder once; run any that is missing with the same inputs and --shard I/N";
            InputError::new(format!("the shards cannot be merged:\n  {}", problems.join("\n  ")), remedy)
        })?;
        whole.shard = Shard::WHOLE;
        whole.sort();
        Ok(whole)
    }

    fn is_complete(&self) -> bool {
        self.plan.tasks(self.shard).all(|task| self.find(task).is_some())
    }
}

/// The shards of the sweep that most parts belong to, by number. The others become problems.
fn of_the_commonest_sweep<'a>(
    parts: Vec<(&'a Path, Runs)>,
    problems: &mut Vec<String>,
) -> BTreeMap<usize, Vec<(&'a Path, Runs)>> {
    let sweep_of = |runs: &Runs| (runs.plan.fingerprint.map(|stamp| (stamp.bytes, stamp.crc32)), runs.shard.of());
    let mut votes = BTreeMap::new();
    parts.iter().for_each(|(_, runs)| *votes.entry(sweep_of(runs)).or_insert(0) += 1);
    let mut by_number: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    let Some((model, commonest)) =
        parts.iter().rev().map(|(folder, runs)| (*folder, sweep_of(runs))).max_by_key(|(_, sweep)| votes[sweep])
    else {
        return by_number;
    };
    for (folder, runs) in parts {
        let (place, shard, model) = (folder.display(), runs.shard, model.display());
        match sweep_of(&runs) {
            sweep if sweep == commonest => by_number.entry(shard.number()).or_default().push((folder, runs)),
            (inputs, _) if inputs == commonest.0 => {
                problems.push(format!("{place} is shard {shard}, but {model} is one of {}", commonest.1));
            }
            _ => problems.push(format!("{place} (shard {shard}) is from other inputs than {model}")),
        }
    }
    by_number
}
