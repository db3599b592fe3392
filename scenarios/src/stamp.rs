//! Short fingerprints that tell whether a file has changed.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use flate2::CrcWriter;
use serde::{Deserialize, Serialize};

/// The length and CRC-32 of some bytes. It notices accidents, not forgeries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The length.
    pub bytes: u64,
    /// The checksum.
    pub crc32: u32,
}

impl Stamp {
    /// The stamp of a file's content.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut sink = CrcWriter::new(io::sink());
        let bytes = io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut sink)?;
        Ok(Self { bytes, crc32: sink.crc().sum() })
    }

    /// The stamp of a value's content, for inputs that cannot be read a second time.
    pub(crate) fn of_value(value: &impl fmt::Debug) -> Self {
        let mut sink = io::BufWriter::new(CrcWriter::new(io::sink()));
        write!(sink, "{value:?}").and_then(|()| sink.flush()).expect("a sink takes everything");
        let crc = sink.get_ref().crc();
        Self { bytes: crc.amount().into(), crc32: crc.sum() }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes, CRC-32 {:08x}", self.bytes, self.crc32)
    }
}
