//! Replaces several files of a folder in one step.
//!
//! A file system changes only one name at a time. So for a moment each name is a link that leads through one other
//! link, which is then turned from the old files to the new. Whenever the process dies, the names show one whole result.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::PRIVATE;

const OLD: &str = "old";
const NEW: &str = "new";
/// The link to one of those two.
const SHOWN: &str = "shown";
/// A link that is about to be moved to its place.
const SPARE: &str = "spare";

/// The switch of one folder.
pub(super) struct Switch<'a>(pub &'a Path);

impl Switch<'_> {
    /// Where new files wait.
    pub fn waiting_room(&self) -> PathBuf {
        self.private(NEW)
    }

    /// Puts these waiting files in their places.
    pub fn replace(&self, names: &[&str]) -> io::Result<()> {
        if self.divert(names).and_then(|()| self.show(NEW)).is_ok() {
            return self.settle();
        }
        // Without links, one name at a time is the best there is.
        self.settle()?;
        names.iter().try_for_each(|name| fs::rename(self.private(NEW).join(name), self.0.join(name)))
    }

    /// Finishes what a killed process left, and removes the files that no name shows.
    pub fn tidy(&self) -> io::Result<()> {
        self.settle()?;
        [OLD, NEW].iter().try_for_each(|files| unless_absent(fs::remove_dir_all(self.private(files))))?;
        unless_absent(fs::remove_file(self.private(SPARE)))
    }

    fn private(&self, name: &str) -> PathBuf {
        self.0.join(PRIVATE).join(name)
    }

    /// Turns the names into links that show what they did before.
    fn divert(&self, names: &[&str]) -> io::Result<()> {
        fs::create_dir_all(self.private(OLD))?;
        self.show(OLD)?;
        names.iter().try_for_each(|name| {
            unless_absent(fs::hard_link(self.0.join(name), self.private(OLD).join(name)))?;
            self.link(&self.0.join(name), &way_to(name))
        })
    }

    fn show(&self, files: &str) -> io::Result<()> {
        self.link(&self.private(SHOWN), files.as_ref())
    }

    /// Turns each link into the file that it shows.
    fn settle(&self) -> io::Result<()> {
        if !self.private(SHOWN).is_symlink() {
            return Ok(());
        }
        for entry in fs::read_dir(self.0)?.collect::<io::Result<Vec<_>>>()? {
            let (place, way) = (entry.path(), way_to(entry.file_name()));
            if fs::read_link(&place).is_ok_and(|target| target == way) {
                if place.try_exists()? { fs::rename(self.0.join(way), place) } else { fs::remove_file(place) }?;
            }
        }
        fs::remove_file(self.private(SHOWN))
    }

    #[cfg(unix)]
    fn link(&self, place: &Path, target: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, self.private(SPARE))?;
        fs::rename(self.private(SPARE), place)
    }

    #[cfg(not(unix))]
    fn link(&self, _place: &Path, _target: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}

fn way_to(name: impl AsRef<Path>) -> PathBuf {
    Path::new(PRIVATE).join(SHOWN).join(name)
}

fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const NAMES: [&str; 3] = ["a", "b", "only new"];

    #[test]
    fn a_kill_at_any_step_leaves_one_whole_result() {
        for steps in 0..=NAMES.len() + 2 {
            let folder = tempfile::tempdir().unwrap();
            let (switch, places) = (Switch(folder.path()), NAMES.map(|name| folder.path().join(name)));
            fs::create_dir_all(switch.waiting_room()).unwrap();
            places[..2].iter().for_each(|place| fs::write(place, OLD).unwrap());
            NAMES.iter().for_each(|name| fs::write(switch.waiting_room().join(name), NEW).unwrap());

            switch.divert(&NAMES[..steps.min(NAMES.len())]).unwrap();
            let mut expected = [OLD, OLD, ""];
            if steps > NAMES.len() {
                switch.show(NEW).unwrap();
                expected = [NEW; 3];
            }
            if steps > NAMES.len() + 1 {
                fs::rename(switch.waiting_room().join(NAMES[0]), &places[0]).unwrap();
            }

            let shown = || places.each_ref().map(|place| fs::read_to_string(place).unwrap_or_default());
            assert_eq!(shown(), expected, "after {steps} steps");
            switch.tidy().unwrap();
            assert_eq!(shown(), expected, "tidied after {steps} steps");
            assert!(!places.iter().any(|place| place.is_symlink()));
            assert_eq!(fs::read_dir(switch.private("")).unwrap().count(), 0);
        }
    }
}
