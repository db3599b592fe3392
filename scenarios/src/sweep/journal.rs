//! Runs on disk: a line of JSON for the plan and one for each run, so that a kill loses at most the last line.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use slurm_formats::InputError;

use super::{Plan, Runs, Sample, Shard};
use crate::folder::{OutFolder, unwritable};

/// The file that holds the runs of a finished sweep or shard.
pub const RUNS_FILE: &str = "runs.jsonl";
const JOURNAL: &str = "journal";

#[derive(Serialize, Deserialize)]
struct Head<P> {
    shard: Shard,
    plan: P,
}

/// What a folder held when a sweep began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed {
    /// No earlier runs.
    Nothing,
    /// So many runs of this sweep.
    Runs(usize),
    /// Only runs of other inputs, which are not used.
    OtherInputs,
}

/// The runs so far of a sweep that is under way.
#[derive(Debug)]
pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Adds to `runs` those that the folder has of the same plan and shard.
    pub fn open(folder: &OutFolder, runs: &mut Runs) -> Result<(Self, Resumed), InputError> {
        let mut resumed = Resumed::Nothing;
        let found = journals(folder).into_iter().chain([folder.path().join(RUNS_FILE)]);
        for earlier in found.filter_map(|path| Runs::read(&path).ok()) {
            if (earlier.plan.fingerprint, earlier.shard) == (runs.plan.fingerprint, runs.shard) {
                runs.samples.extend(earlier.samples);
            } else {
                resumed = Resumed::OtherInputs;
            }
        }
        runs.sort();
        // Each start has a journal of its own, so no torn line is ever added to and a slip of the keys loses nothing.
        let mut names = (1..).map(|number| folder.private(&format!("{number}.{JOURNAL}")));
        let path = names.find(|path| !path.exists()).expect("the numbers do not end");
        let file = File::create(&path).map_err(|error| unwritable(&path, &error))?;
        let mut journal = Self { path, file };
        journal.note(&Head { shard: runs.shard, plan: &runs.plan })?;
        Ok((journal, if runs.samples.is_empty() { resumed } else { Resumed::Runs(runs.samples.len()) }))
    }

    pub fn note(&mut self, line: &impl Serialize) -> Result<(), InputError> {
        write_line(&mut self.file, line).map_err(|error| unwritable(&self.path, &error))
    }
}

fn journals(folder: &OutFolder) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder.private("")).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == JOURNAL)).collect()
}

fn write_line(out: &mut dyn Write, line: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(line)?;
    text.push(b'\n');
    out.write_all(&text)
}

impl Runs {
    /// Writes them as [`RUNS_FILE`].
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write_line(out, &Head { shard: self.shard, plan: &self.plan })?;
        self.samples.iter().try_for_each(|sample| write_line(out, sample))
    }

    /// Removes the journals of unfinished sweeps, once the folder holds a finished one.
    pub fn clear_journals(folder: &OutFolder) {
        for journal in journals(folder) {
            let _ = fs::remove_file(journal);
        }
    }

    /// Reads up to the first line that is not a whole run of the plan.
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let mut lines = BufReader::new(File::open(path)?).lines().map_while(Result::ok);
        let Head::<Plan> { shard, plan } = serde_json::from_str(&lines.next().unwrap_or_default())?;
        if plan.replicates == 0 || plan.variants.is_empty() || shard.to_string().parse() != Ok(shard) {
            return Err(io::Error::other("its plan has no runs"));
        }
        let is_whole =
            |sample: &Sample| sample.watched.len() == 1 && sample.detail.is_some() == (sample.replicate == 0);
        let samples = lines.map_while(|line| serde_json::from_str(&line).ok().filter(is_whole)).collect();
        let mut runs = Self { plan, shard, samples };
        runs.sort();
        Ok(runs)
    }
}
