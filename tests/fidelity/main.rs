//! Every recording of real Slurm, replayed through the command line and scored as `docs/fidelity.md` describes.

mod score;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use score::{Row, Tally};

/// The scores below 100 that are known, by folder, release and measure. Any other score must be 100.
const FLOORS: &[(&str, &str, &str, f64)] = &[];

fn read(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// The folders named `slurm-RELEASE` at any depth.
fn recordings(folder: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    folders.flat_map(|path| if release(&path).is_some() { vec![path] } else { recordings(&path) }).collect()
}

fn release(recording: &Path) -> Option<&str> {
    recording.file_name()?.to_str()?.strip_prefix("slurm-")
}

fn replay(recording: &Path) -> Tally {
    let (case, release, out) = (recording.parent().unwrap(), release(recording).unwrap(), tempfile::tempdir().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_queuecast"));
    command.current_dir(case).args(["run", "--brief", "--conf", "slurm.conf", "--jobs", "jobs.csv"]);
    command.args(["--slurm-version", release]).arg("--out").arg(out.path()).env("TZ", "UTC");
    if case.join("setup.txt").exists() {
        command.args(["--setup", "setup.txt"]);
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", case.display(), String::from_utf8_lossy(&output.stderr));
    let mut tally = Tally::default();
    let real = read(&recording.join("jobs.csv"));
    // That release's timers could not be stepped exactly when it was recorded.
    let timed = release != "22.05";
    tally.compare_jobs(&real, &read(&out.path().join("jobs.csv")), timed);
    if timed {
        tally.compare_reasons(&real, &read(&recording.join("reasons.csv")), &read(&out.path().join("reasons.csv")));
    }
    tally.differences.iter_mut().for_each(|difference| *difference = format!("{}: {difference}", recording.display()));
    tally
}

#[test]
fn no_score_falls() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let mut all = recordings(&root);
    all.sort();
    assert!(all.len() > 150, "the recordings are missing");
    let mut groups: BTreeMap<(String, String), Tally> = BTreeMap::new();
    for (recording, tally) in all.par_iter().map(|recording| (recording, replay(recording))).collect::<Vec<_>>() {
        let folder = recording.strip_prefix(&root).unwrap().iter().next().unwrap().to_string_lossy().into_owned();
        groups.entry((folder, release(recording).unwrap().to_owned())).or_default().add(tally);
    }
    let mut fallen = Vec::new();
    for ((folder, release), tally) in &groups {
        let before = fallen.len();
        for (measure, score) in tally.scores() {
            let known = FLOORS.iter().find(|floor| (floor.0, floor.1, floor.2) == (folder, release, measure));
            let floor = known.map_or(100.0, |floor| floor.3);
            if score < floor {
                fallen.push(format!("{folder} on {release}: {measure} is {score:.2}, below {floor}"));
            }
        }
        if fallen.len() > before {
            fallen.extend(tally.differences.iter().cloned());
        }
    }
    assert!(fallen.is_empty(), "{}", fallen.join("\n"));
}
