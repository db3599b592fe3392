//! Reading a configuration file together with the files that it includes.

use std::path::{Component, Path, PathBuf};

use super::Line;
use super::syntax::{Statement, statements};
use crate::values::quoted;
use crate::{InputError, Origin, text};

/// How deep includes may nest.
const MAX_DEPTH: usize = 32;
/// The most files in one configuration.
const MAX_FILES: usize = 10_000;

/// Reads files and remembers which.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loader {
    /// Every file read so far.
    pub files: Vec<PathBuf>,
    /// The folder of slurm.conf; `None` for texts, which can include nothing.
    pub folder: Option<PathBuf>,
    /// What `%c` stands for in an included path.
    cluster_name: String,
}

impl Loader {
    /// The text of a file.
    pub fn text(&mut self, path: &Path) -> Result<String, InputError> {
        self.files.push(path.to_owned());
        text::read(path)
    }

    /// The file of this name beside slurm.conf, if there is one.
    pub fn beside(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.is_file())
    }

    /// The lines of a text, with those of included files in place.
    pub fn lines(&mut self, text: &str, file: &Path) -> Result<Vec<Line>, InputError> {
        let mut lines = Vec::new();
        self.append(text, &mut vec![file.to_owned()], &mut lines)?;
        Ok(lines)
    }

    /// `open` lists the files being read, ending with that of `text`.
    fn append(&mut self, text: &str, open: &mut Vec<PathBuf>, lines: &mut Vec<Line>) -> Result<(), InputError> {
        for statement in statements(text, &open[open.len() - 1])? {
            match statement {
                Statement::Settings(line) => {
                    if let Some(name) = line.get("ClusterName") {
                        self.cluster_name = name.value.to_lowercase();
                    }
                    lines.push(line);
                }
                // Slurm skips a pattern too.
                Statement::Include(name, _) if name.contains('*') => {}
                Statement::Include(name, origin) => {
                    let path = self.locate(&name, open, &origin)?;
                    let text = self.text(&path)?;
                    open.push(path);
                    self.append(&text, open, lines)?;
                    open.pop();
                }
            }
        }
        Ok(())
    }

    /// Tries the path as written, then ever shorter ends of it beside the including file and beside slurm.conf.
    fn locate(&self, name: &str, open: &[PathBuf], origin: &Origin) -> Result<PathBuf, InputError> {
        let written = PathBuf::from(name.replace("%c", &self.cluster_name));
        let parts: Vec<Component<'_>> = written.components().take(MAX_DEPTH).collect();
        let folders = self.folder.iter().flat_map(|folder| [open[open.len() - 1].parent().unwrap_or(folder), folder]);
        let ends = (0..parts.len()).map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
        let mut candidates = ends.flat_map(|end| folders.clone().map(move |folder| folder.join(&end)));
        let path = candidates.find(|path| path.is_file()).ok_or_else(|| {
            origin.error(format!("the included file {} is missing", quoted(name)), "copy it beside slurm.conf")
        })?;
        if open.contains(&path) {
            return Err(origin.error(format!("{} includes itself", quoted(name)), "remove this Include line"));
        }
        if open.len() >= MAX_DEPTH || self.files.len() >= MAX_FILES {
            let problem = format!("includes nest deeper than {MAX_DEPTH} or name more than {MAX_FILES} files");
            return Err(origin.error(problem, "look for a loop among the Include lines"));
        }
        Ok(path)
    }
}
