//! Commands and scripts for a shell, in which users' text stays text.

use std::path::Path;

/// Words as one line of a shell.
pub fn line(words: &[impl AsRef<str>]) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    let words: Vec<_> = words.iter().map(|word| word.as_ref().replace('\0', "")).collect();
    shlex::try_join(words.iter().map(String::as_str)).expect("no NUL is left")
}

/// A sweep to be run as a job array.
#[derive(Clone, Copy, Debug)]
pub struct ArrayJob<'a> {
    /// The queuecast binary.
    pub program: &'a Path,
    /// The folder that the paths are relative to.
    pub folder: &'a Path,
    /// The arguments of `queuecast sweep`, without `--shard` and `--out`.
    pub arguments: &'a [String],
    /// The number of shards.
    pub shards: usize,
    /// Where the merged result goes. The shards go inside it.
    pub out: &'a Path,
}

impl ArrayJob<'_> {
    /// The script for sbatch. With the argument `merge` it joins the shards.
    pub fn script(&self) -> String {
        let quoted = |path: &Path| line(&[path.to_string_lossy()]);
        let (program, folder, shards) = (quoted(self.program), quoted(self.folder), self.shards);
        let (arguments, out) = (line(self.arguments), quoted(&self.folder.join(self.out)));
        format!(
            r#"#!/bin/sh
#SBATCH --job-name=queuecast
#SBATCH --array=1-{shards}
#SBATCH --output=queuecast-%A_%a.log
#
# Run the shards:  sbatch --wait [--partition=... --time=... --cpus-per-task=...] THIS_FILE
# Then join them:  sh THIS_FILE merge
# A shard that was stopped resumes when it is submitted again, as with: sbatch --array=1 THIS_FILE
set -eu
cd {folder}
if [ "${{1:-}}" = merge ]; then
    exec {program} merge {out}/shard-*-of-{shards} --out {out}
fi
shard=${{SLURM_ARRAY_TASK_ID:?submit this file with sbatch}}
exec {program} sweep {arguments} \
    --threads "${{SLURM_CPUS_ON_NODE:-1}}" --shard "$shard/{shards}" --out {out}/"shard-$shard-of-{shards}"
"#
        )
    }
}
