//! Files as text: plain, gzip or zstd, in UTF-8 or (with a byte order mark) UTF-16, with any line ending.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::memchr;

use crate::InputError;

/// The longest line, in bytes. It leaves room for JSON without line breaks.
pub const MAX_LINE: usize = 64 << 20;
/// The largest file that [`read`] holds in memory, in bytes after decompression.
pub const MAX_WHOLE_FILE: usize = 256 << 20;

const BLOCK: usize = 64 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The whole text of a file, with every line ended by `\n`.
pub fn read(path: &Path) -> Result<String, InputError> {
    let mut text = Vec::new();
    let mut stream = open(path)?.into_stream().take(MAX_WHOLE_FILE as u64 + 1);
    if stream.read_to_end(&mut text).map_err(|error| unreadable(path, &error))? > MAX_WHOLE_FILE {
        let problem = format!("the file is larger than {} MiB", MAX_WHOLE_FILE >> 20);
        return Err(InputError::new(problem, "check that this is the file you meant").in_file(path));
    }
    Ok(String::from_utf8(text).expect("the lines are text"))
}

/// Opens a file or pipe to be read once, line by line.
pub fn open(path: &Path) -> Result<Lines, InputError> {
    let source = File::open(path).and_then(decompressed).map_err(|error| unreadable(path, &error))?;
    Ok(Lines::new(path, DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)))
}

fn decompressed(mut file: File) -> io::Result<Box<dyn Read>> {
    let mut magic = Vec::new();
    file.by_ref().take(ZSTD_MAGIC.len() as u64).read_to_end(&mut magic)?;
    let (is_gzip, is_zstd) = (magic.starts_with(&GZIP_MAGIC), magic == ZSTD_MAGIC);
    let whole = Cursor::new(magic).chain(file);
    Ok(if is_gzip {
        Box::new(MultiGzDecoder::new(whole))
    } else if is_zstd {
        Box::new(zstd::Decoder::new(whole)?)
    } else {
        Box::new(whole)
    })
}

/// The error for a file that cannot be read to its end.
pub fn unreadable(path: &Path, error: &io::Error) -> InputError {
    if let Some(known) = error.get_ref().and_then(|cause| cause.downcast_ref::<InputError>()) {
        return known.clone();
    }
    let remedy = match error.kind() {
        ErrorKind::NotFound => "check the path",
        ErrorKind::PermissionDenied => "get permission to read it, or use a copy",
        ErrorKind::IsADirectory => "name a file in that folder",
        _ => "the file may be damaged or cut short; copy it again",
    };
    InputError::new(format!("cannot read the file: {error}"), remedy).in_file(path)
}

/// The lines of a text, of which one block at a time is in memory.
pub struct Lines {
    path: PathBuf,
    source: Box<dyn Read>,
    /// Whole lines, each ended by `\n`.
    block: String,
    position: usize,
    /// What was read beyond the last line of the block.
    unfinished: Vec<u8>,
    number: u64,
}

impl Lines {
    /// The lines of any UTF-8 source; errors name it `path`.
    pub fn new(path: &Path, source: impl Read + 'static) -> Self {
        let (path, source) = (path.to_owned(), Box::new(source));
        Self { path, source, block: String::new(), position: 0, unfinished: Vec::new(), number: 0 }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number of the line last returned, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The next line, without its ending.
    #[inline]
    pub fn next_line(&mut self) -> Result<Option<&str>, InputError> {
        let Some(length) = memchr(b'\n', self.peek()?.as_bytes()) else { return Ok(None) };
        let start = self.position;
        self.position += length + 1;
        self.number += 1;
        Ok(Some(&self.block[start..start + length]))
    }

    /// Some of the lines to come, each ended by `\n`; empty at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<&str, InputError> {
        if self.position == self.block.len() {
            self.read_block()?;
        }
        Ok(&self.block[self.position..])
    }

    /// Moves past the lines that [`Lines::peek`] gives.
    pub fn next_block(&mut self) -> Result<&str, InputError> {
        self.number += memchr::memchr_iter(b'\n', self.peek()?.as_bytes()).count() as u64;
        Ok(&self.block[std::mem::replace(&mut self.position, self.block.len())..])
    }

    /// The lines to come as a stream, for a parser that finds the structure itself.
    pub fn into_stream(self) -> impl io::BufRead {
        BufReader::with_capacity(BLOCK, Stream { lines: self, taken: 0 })
    }

    fn read_block(&mut self) -> Result<(), InputError> {
        let mut bytes = std::mem::take(&mut self.block).into_bytes();
        bytes.clear();
        bytes.append(&mut self.unfinished);
        self.position = 0;
        loop {
            let before = bytes.len();
            bytes.reserve(BLOCK);
            let read = self.source.by_ref().take(BLOCK as u64).read_to_end(&mut bytes);
            if read.map_err(|error| unreadable(&self.path, &error))? < BLOCK {
                if bytes.last().is_some_and(|last| !matches!(last, b'\n' | b'\r')) {
                    bytes.push(b'\n');
                }
                break;
            }
            // A final `\r` may be half of `\r\n`, so it waits for the next block.
            let fresh = bytes[before..].strip_suffix(b"\r").unwrap_or(&bytes[before..]);
            if let Some(last) = fresh.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
                self.unfinished.extend(bytes.drain(before + last + 1..));
                break;
            }
            if bytes.len() > MAX_LINE {
                let problem = format!("the line is longer than {} MiB", MAX_LINE >> 20);
                return Err(InputError::new(problem, "check that this is a text file").at(&self.path, self.number + 1));
            }
        }
        let has_returns = memchr(b'\r', &bytes).is_some();
        self.block = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        if has_returns {
            self.block = self.block.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(())
    }
}

/// Hands out the blocks of [`Lines`]. A failure carries the [`InputError`].
struct Stream {
    lines: Lines,
    /// Bytes handed out of the lines to come; this may fall inside a character.
    taken: usize,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let block = self.lines.peek().map_err(io::Error::other)?.as_bytes();
        let count = (&block[self.taken..]).read(buffer)?;
        self.taken += count;
        if self.taken == block.len() {
            self.lines.next_block().map_err(io::Error::other)?;
            self.taken = 0;
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read_back(bytes: &[u8]) -> Result<String, InputError> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        read(file.path())
    }

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "a=é\n\nb\n";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms = [
            text.trim_end().into(),
            format!("\u{feff}{text}").into_bytes(),
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            utf16,
            [gzip("a=é\n"), gzip("\nb\n")].concat(),
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
        ];
        for form in forms {
            assert_eq!(read_back(&form).unwrap(), text);
        }
    }

    #[test]
    fn line_endings_survive_any_block_boundary() {
        for length in BLOCK - 3..BLOCK + 2 {
            let line = "x".repeat(length);
            assert_eq!(read_back(format!("{line}\r\né\r\n").as_bytes()).unwrap(), format!("{line}\né\n"));
        }
    }

    #[test]
    fn a_file_cut_short_is_an_error() {
        let whole = gzip(&"job\n".repeat(1000));
        assert!(read_back(&whole[..whole.len() - 10]).unwrap_err().remedy.contains("cut short"));
    }
}
