//! The `--out` folder: results appear whole or not at all, and replace only earlier results.

mod switch;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use slurm_formats::InputError;

use self::switch::Switch;
use crate::stamp::Stamp;

/// Holds the list of our files, and work in progress.
const PRIVATE: &str = ".queuecast";
const WRITTEN: &str = "written.json";

/// What each of our files may hold: its content and, while it is being replaced, the one before.
type Written = BTreeMap<String, Vec<Stamp>>;

/// A folder that receives results. [`OutFolder::stage`] each file, then [`OutFolder::commit`] them together.
#[derive(Debug)]
pub struct OutFolder {
    path: PathBuf,
    inputs: Vec<PathBuf>,
    written: Written,
    is_new: bool,
    _lock: Option<File>,
}

/// A complete file that is not yet in its place.
#[derive(Debug)]
#[must_use = "a staged file is lost unless it is committed"]
pub struct Staged {
    name: String,
    stamp: Stamp,
}

impl OutFolder {
    /// Takes the folder, making it if need be. Fails now, before any work, if one of `names` may not be written.
    pub fn open(path: &Path, names: &[&str], inputs: &[PathBuf]) -> Result<Self, InputError> {
        let (is_new, private) = (!path.exists(), path.join(PRIVATE));
        fs::create_dir_all(&private).map_err(|error| unwritable(path, &error))?;
        let lock = File::open(&private).ok();
        // Some cluster file systems have no locks at all, which must not stop a run.
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            let remedy = "wait for it, or give --out another folder";
            return Err(InputError::new("another queuecast is writing to this folder", remedy).in_file(path));
        }
        let switch = Switch(path);
        switch.tidy().and_then(|()| fs::create_dir(switch.waiting_room())).map_err(|error| unwritable(path, &error))?;
        let written = fs::read(private.join(WRITTEN)).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let inputs = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let folder = Self { path: path.to_owned(), inputs, written: written.unwrap_or_default(), is_new, _lock: lock };
        names.iter().try_for_each(|name| folder.replaceable(name).map(drop))?;
        Ok(folder)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file out of sight. Several threads may do so at once.
    pub fn stage(
        &self,
        name: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Staged, InputError> {
        let partial = self.partial(name);
        let write = || {
            let mut out = BufWriter::with_capacity(1 << 16, File::create(&partial)?);
            content(&mut out)?;
            // A network file system reports a full disk only now.
            out.into_inner()?.sync_data()?;
            Stamp::of_file(&partial)
        };
        let stamp = write().map_err(|error| unwritable(&self.path.join(name), &error))?;
        Ok(Staged { name: name.to_owned(), stamp })
    }

    /// Puts the files in their places, all at once.
    pub fn commit(&mut self, files: impl IntoIterator<Item = Staged>) -> Result<(), InputError> {
        let files: Vec<Staged> = files.into_iter().collect();
        for Staged { name, stamp } in &files {
            let earlier = self.replaceable(name)?.filter(|earlier| earlier != stamp);
            self.written.insert(name.clone(), earlier.into_iter().chain([*stamp]).collect());
        }
        let list = self.stage(WRITTEN, |out| Ok(serde_json::to_writer(out, &self.written)?))?;
        let (names, switch): (Vec<&str>, _) = (files.iter().map(|file| &*file.name).collect(), Switch(&self.path));
        fs::rename(self.partial(&list.name), self.private(WRITTEN))
            .and_then(|()| switch.replace(&names))
            .map_err(|error| unwritable(&self.path, &error))
    }

    /// A place for work in progress that a later run may pick up.
    pub(crate) fn private(&self, name: &str) -> PathBuf {
        self.path.join(PRIVATE).join(name)
    }

    fn partial(&self, name: &str) -> PathBuf {
        Switch(&self.path).waiting_room().join(name)
    }

    /// The stamp of the earlier result under this name, if there is one; an error if something else is there.
    fn replaceable(&self, name: &str) -> Result<Option<Stamp>, InputError> {
        let place = self.path.join(name);
        let refuse = |problem: &str| InputError::new(problem, "give --out another folder").in_file(&place);
        let Ok(found) = place.symlink_metadata() else { return Ok(None) };
        if place.canonicalize().is_ok_and(|real| self.inputs.contains(&real)) {
            return Err(refuse("--out would overwrite this input"));
        }
        let known = self.written.get(name).filter(|_| found.is_file());
        let ours = known.and_then(|known| Stamp::of_file(&place).ok().filter(|stamp| known.contains(stamp)));
        ours.map(Some).ok_or_else(|| refuse("--out would overwrite this file, which is not as queuecast wrote it"))
    }
}

impl Drop for OutFolder {
    /// Leaves no trace of a run without a result. Only empty folders can be removed this way.
    fn drop(&mut self) {
        let _ = Switch(&self.path).tidy();
        if fs::remove_dir(self.path.join(PRIVATE)).is_ok() && self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// The error for a file or folder that cannot be written.
pub(crate) fn unwritable(path: &Path, error: &io::Error) -> InputError {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            "free some space and run again; earlier results are as they were"
        }
        _ => "give --out a folder that you can write to",
    };
    InputError::new(format!("cannot write: {error}"), remedy).in_file(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save(path: &Path, files: &[(&str, &str)], inputs: &[PathBuf]) -> Result<(), InputError> {
        let mut folder = OutFolder::open(path, &[], inputs)?;
        let staged = files.iter().map(|(name, text)| folder.stage(name, |out| out.write_all(text.as_bytes())));
        folder.commit(staged.collect::<Result<Vec<_>, _>>()?)
    }

    fn text(path: &Path, name: &str) -> String {
        fs::read_to_string(path.join(name)).unwrap()
    }

    #[test]
    fn a_result_replaces_an_earlier_one() {
        let dir = tempfile::tempdir().unwrap();
        save(dir.path(), &[("a", "old")], &[]).unwrap();
        save(dir.path(), &[("a", "new")], &[]).unwrap();
        assert_eq!(text(dir.path(), "a"), "new");
    }

    #[test]
    fn an_edited_result_stops_the_whole_commit() {
        let dir = tempfile::tempdir().unwrap();
        save(dir.path(), &[("a", "old"), ("b", "old")], &[]).unwrap();
        fs::write(dir.path().join("b"), "own").unwrap();
        let error = save(dir.path(), &[("a", "new"), ("b", "new")], &[]).unwrap_err();
        assert!(error.problem.contains("not as queuecast wrote it"));
        assert_eq!([text(dir.path(), "a"), text(dir.path(), "b")], ["old", "own"]);
    }

    #[test]
    fn a_result_that_is_now_an_input_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        save(dir.path(), &[("a", "old")], &[]).unwrap();
        let error = save(dir.path(), &[("a", "new")], &[dir.path().join("./a")]).unwrap_err();
        assert!(error.problem.contains("this input"));
    }

    #[test]
    fn a_full_disk_leaves_nothing_behind() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("out");
        let folder = OutFolder::open(&path, &["a"], &[]).unwrap();
        let error = folder.stage("a", |out| out.write_all(b"half").and(Err(ErrorKind::StorageFull.into())));
        assert!(error.unwrap_err().remedy.contains("free some space"));
        drop(folder);
        assert!(!path.exists());
    }

    #[cfg(unix)]
    #[test]
    fn one_folder_takes_one_writer_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let _first = OutFolder::open(dir.path(), &[], &[]).unwrap();
        assert!(OutFolder::open(dir.path(), &[], &[]).unwrap_err().problem.contains("another queuecast"));
    }
}
