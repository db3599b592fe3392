//! Standard output and standard error.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use scenarios::InputError;
use scenarios::folder::OutFolder;

/// The options that say where a result goes.
#[derive(clap::Args)]
pub struct Output {
    /// Print one JSON object in place of the tables
    #[arg(long)]
    pub json: bool,
    /// Print a Markdown summary, such as for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    /// Write the result's files and report.html to this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub out: Option<PathBuf>,
}

impl Output {
    /// Takes the folder of `--out`, if there is one, for files of these names.
    pub fn open(&self, names: &[&str], inputs: &[PathBuf]) -> Result<Option<OutFolder>, InputError> {
        self.out.as_ref().map(|path| OutFolder::open(path, names, inputs)).transpose()
    }

    /// Prints a result in the form that was asked for.
    pub fn print(
        &self,
        json: &impl reports::Serialize,
        markdown: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), InputError> {
        print(|out| match (self.json, self.markdown) {
            (true, _) => reports::write_json(out, json),
            (_, true) => markdown(out),
            _ => text(out),
        })
    }
}

/// Writes to standard output. A reader that has seen enough and closed the pipe is no error.
pub fn print(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), InputError> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match content(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(InputError::new(format!("cannot write the result: {error}"), "check where standard output goes"))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, if anybody is listening.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
