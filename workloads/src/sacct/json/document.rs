//! The outer levels of a JSON text that may be too large for memory.
//!
//! serde_json reads text in memory several times as fast as a stream, so it is handed one value at a time.

use serde::Deserialize;
use slurm_formats::InputError;
use slurm_formats::text::{Lines, MAX_WHOLE_FILE};

pub const REMEDY: &str = "save the whole output of `sacct --json`";

pub struct Document {
    lines: Lines,
    /// Whole lines, so that no number is cut.
    text: String,
    position: usize,
    /// The line at `position`.
    line: u64,
}

/// The value at the start of a text, and its length.
pub fn first_value<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(text))?;
    Ok((value, values.byte_offset()))
}

impl Document {
    pub fn new(lines: Lines) -> Self {
        Self { line: lines.number() + 1, lines, text: String::new(), position: 0 }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Moves to the next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>, InputError> {
        loop {
            self.advance(self.rest().len() - self.rest().trim_ascii_start().len());
            if !self.rest().is_empty() || !self.read_more()? {
                return Ok(self.rest().bytes().next());
            }
        }
    }

    pub fn expect(&mut self, byte: u8) -> Result<(), InputError> {
        if self.skip(byte)? { Ok(()) } else { Err(malformed(&format!("expected `{}`", char::from(byte)), self.line)) }
    }

    /// Calls `item` at each item of a list or an object.
    pub fn each_between(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        self.expect(open)?;
        while !self.skip(close)? {
            item(self)?;
            if !self.skip(b',')? {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// Moves past a value, which `parse` reads as [`first_value`] does. It is called again if the text ends too soon.
    pub fn value<T>(&mut self, mut parse: impl FnMut(&str) -> serde_json::Result<(T, usize)>) -> Result<T, InputError> {
        loop {
            match parse(self.rest()) {
                Ok((value, length)) => {
                    self.advance(length);
                    return Ok(value);
                }
                Err(error) if error.is_eof() && self.read_more()? => {}
                Err(error) => {
                    let message = error.to_string();
                    let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
                    return Err(malformed(problem, self.line + error.line().saturating_sub(1) as u64));
                }
            }
        }
    }

    fn skip(&mut self, byte: u8) -> Result<bool, InputError> {
        let is_next = self.peek()? == Some(byte);
        self.advance(is_next.into());
        Ok(is_next)
    }

    fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    fn advance(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest().as_bytes()[..length]).count() as u64;
        self.position += length;
    }

    /// At least doubles the text to come, so that a long value is tried only a few times; false at the end.
    fn read_more(&mut self) -> Result<bool, InputError> {
        const LEAST: usize = 256 << 10;
        self.text.drain(..std::mem::take(&mut self.position));
        let before = self.text.len();
        if before > MAX_WHOLE_FILE {
            let problem = format!("a value is longer than {} MiB", MAX_WHOLE_FILE >> 20);
            return Err(InputError::new(problem, "leave out the steps with `sacct -X`").at_line(self.line));
        }
        while self.text.len() < LEAST.max(2 * before) {
            match self.lines.next_block()? {
                "" => break,
                block => self.text.push_str(block),
            }
        }
        Ok(self.text.len() > before)
    }
}

fn malformed(problem: &str, line: u64) -> InputError {
    InputError::new(format!("the JSON is not sacct's, or is cut short: {problem}"), REMEDY).at_line(line)
}
