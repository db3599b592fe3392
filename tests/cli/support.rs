//! A scratch folder to run the binary in, and what it printed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// A row of a CSV file, by column.
pub type Row = BTreeMap<String, String>;

/// A folder that is removed with the test.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    /// A folder with these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn csv(&self, name: &str) -> Vec<Row> {
        read_csv(&self.path(name))
    }

    /// The binary with these arguments, split as a shell would, to be run in this folder.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_queuecast"));
        command.args(shlex::split(arguments).expect("balanced quotes")).current_dir(self.0.path()).env("TZ", "UTC");
        command
    }

    /// Runs the binary.
    pub fn run(&self, arguments: &str) -> Printed {
        self.command(arguments).output().unwrap().into()
    }
}

/// How a process ended.
#[derive(Debug)]
pub struct Printed {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Printed {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Printed {
    /// Standard output, after checking the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Standard output as JSON, after checking for exit 0.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0)).unwrap()
    }

    /// Checks for exit 2, no result, and a message with each of these parts.
    #[track_caller]
    pub fn is_refused(&self, parts: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        assert_has(&self.stderr, parts);
    }
}

/// Checks that the text has each of these parts.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn read_csv(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// A path in the checkout, quoted for [`Sandbox::run`].
pub fn in_checkout(path: &str) -> String {
    shlex::try_quote(&format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap().into_owned()
}

/// Two nodes of four cores, with as much memory as their cores get by default.
pub const CLUSTER: &str = "SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=1000\nEnforcePartLimits=ALL
NodeName=n[1-2] CoresPerSocket=4 Sockets=1 RealMemory=4000\nPartitionName=main Nodes=n[1-2] Default=YES\n";

/// On [`CLUSTER`]: a job on both nodes, a wide one that waits, a small one that backfill can help, and one too large.
pub const JOBS: &str = "submit,runtime,user,sbatch\n0,1000,ada,-N2 -n6 -t 20\n10,500,bob,-N2 -n8 -t 10
20,100,cy,-n1 -t 2\n30,100,bob,-c9 -t 5\n";
