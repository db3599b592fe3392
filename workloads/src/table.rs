//! Rows of cells: CSV, sacct's parsable output, or columns of fixed width.

use std::io::BufRead;
use std::ops::Range;
use std::path::PathBuf;

use memchr::memmem::Finder;
use slurm_formats::InputError;
use slurm_formats::text::{self, Lines};

/// How a table is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The names of the columns, as written.
    pub columns: Vec<String>,
    pub cells: Cells,
}

/// How cells are told apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cells {
    /// By one byte, with CSV's quoting.
    Quoted(u8),
    /// By any text, which a cell may also contain, as it may line breaks.
    Unquoted(String),
    /// By the characters at which the columns start.
    Fixed(Vec<usize>),
}

/// One row.
#[derive(Debug, Default)]
pub struct Row {
    text: String,
    cells: Vec<Range<usize>>,
    /// The line on which it starts.
    pub line: u64,
}

impl Row {
    /// A cell without the spaces round it; empty if the row is too short.
    #[inline]
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| self.text[cell.clone()].trim_ascii())
    }

    /// Several cells with the separators between them.
    pub fn span(&self, first: usize, last: usize) -> &str {
        self.text[self.cells[first].start..self.cells[last].end].trim_ascii()
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Makes one cell of `extra + 1` that a separator in free text has split.
    pub fn rejoin(&mut self, column: usize, extra: usize) {
        self.cells[column].end = self.cells[column + extra].end;
        self.cells.drain(column + 1..=column + extra);
    }

    /// Drops the empty cell that a separator at the line's end makes; false if there is none.
    pub fn drop_empty_end(&mut self) -> bool {
        self.cells.pop_if(|cell| self.text[cell.clone()].trim_ascii().is_empty()).is_some()
    }

    fn is_blank(&self) -> bool {
        (0..self.len()).all(|column| self.get(column).is_empty()) || self.text.starts_with("```")
    }
}

/// Reads the rows that follow a header.
pub struct Table {
    source: Source,
    columns: Vec<String>,
    path: PathBuf,
}

enum Source {
    Quoted { reader: Box<csv::Reader<Box<dyn BufRead>>>, record: csv::StringRecord, separator: char, lines_before: u64 },
    Unquoted { lines: Lines, separator: Box<Finder<'static>> },
    Fixed { lines: Lines, starts: Vec<usize> },
}

impl Table {
    pub fn new(lines: Lines, layout: Layout) -> Self {
        let path = lines.path().to_owned();
        let source = match layout.cells {
            Cells::Quoted(separator) => {
                let lines_before = lines.number();
                let stream: Box<dyn BufRead> = Box::new(lines.into_stream());
                let reader = csv::ReaderBuilder::new()
                    .delimiter(separator)
                    .has_headers(false)
                    .flexible(true)
                    .from_reader(stream);
                Source::Quoted {
                    reader: Box::new(reader),
                    record: csv::StringRecord::new(),
                    separator: separator.into(),
                    lines_before,
                }
            }
            Cells::Unquoted(separator) => {
                Source::Unquoted { lines, separator: Box::new(Finder::new(&separator).into_owned()) }
            }
            Cells::Fixed(starts) => Source::Fixed { lines, starts },
        };
        Self { source, columns: layout.columns, path }
    }

    /// Reads the next row that is neither blank nor the header again; false at the end.
    pub fn read(&mut self, row: &mut Row) -> Result<bool, InputError> {
        while self.read_any(row)? {
            let is_header = self.columns.iter().enumerate().all(|(column, name)| is_name(row.get(column), name));
            if !row.is_blank() && !is_header {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, row: &mut Row) -> Result<bool, InputError> {
        row.text.clear();
        row.cells.clear();
        match &mut self.source {
            Source::Quoted { reader, record, separator, lines_before } => {
                let found = reader.read_record(record).map_err(|error| match error.kind() {
                    csv::ErrorKind::Io(cause) => text::unreadable(&self.path, cause),
                    _ => text::unreadable(&self.path, &error.into()),
                })?;
                for cell in record.iter() {
                    row.cells.push(row.text.len()..row.text.len() + cell.len());
                    row.text.push_str(cell);
                    row.text.push(*separator);
                }
                // The reader is now past the row's line ending, and blank lines may have come before the row.
                let inner_breaks = memchr::memchr_iter(b'\n', row.text.as_bytes()).count() as u64;
                row.line = (*lines_before + reader.position().line() - 1).saturating_sub(inner_breaks);
                Ok(found)
            }
            Source::Unquoted { lines, separator } => read_unquoted(lines, separator, self.columns.len(), row),
            Source::Fixed { lines, starts } => {
                row.line = lines.number() + 1;
                let Some(line) = lines.next_line()? else { return Ok(false) };
                if !is_rule(line) {
                    row.text.push_str(line);
                    row.cells.extend(fixed_cells(line, starts));
                }
                Ok(true)
            }
        }
    }
}

/// A line with too few cells goes on in the next, unless that one is a whole row itself.
fn read_unquoted(lines: &mut Lines, separator: &Finder, columns: usize, row: &mut Row) -> Result<bool, InputError> {
    const MOST_LINES: u64 = 10_000;
    row.line = lines.number() + 1;
    while let Some(line) = lines.next_line()? {
        let offset = row.text.len();
        row.text.push_str(line);
        let mut start = row.cells.pop().map_or(0, |unfinished| unfinished.start);
        let end_cell = |at: usize| {
            row.cells.push(start..offset + at);
            start = offset + at + separator.needle().len();
        };
        match separator.needle() {
            &[only] => for_each_position(line.as_bytes(), only, end_cell),
            _ => separator.find_iter(line.as_bytes()).for_each(end_cell),
        }
        row.cells.push(start..row.text.len());
        if row.len() >= columns || row.is_blank() || lines.number() - row.line > MOST_LINES {
            break;
        }
        let next = lines.peek()?.lines().next();
        if next.is_none_or(|next| separator.find_iter(next.as_bytes()).count() + 1 >= columns) {
            break;
        }
        row.text.push('\n');
    }
    Ok(!row.cells.is_empty())
}

/// Whether a cell is this column's name, which has lost its spaces.
fn is_name(cell: &str, name: &str) -> bool {
    cell.bytes().filter(|&byte| byte != b' ').eq(name.bytes())
}

/// Calls `found` with each position of a byte. On cells as short as sacct's, `memchr_iter` takes three times as long.
#[inline]
fn for_each_position(text: &[u8], byte: u8, mut found: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(word) ^ u64::from_ne_bytes([byte; 8]);
        // The top bit of each byte that is zero.
        let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        while matches != 0 {
            found(8 * index + matches.trailing_zeros() as usize / 8);
            matches &= matches - 1;
        }
    }
    rest.iter().zip(8 * words.len()..).filter(|&(&it, _)| it == byte).for_each(|(_, at)| found(at));
}

/// The line of dashes under a header of fixed width.
pub fn is_rule(line: &str) -> bool {
    line.starts_with('-') && line.bytes().all(|byte| matches!(byte, b'-' | b' '))
}

/// Where the cells of a line lie. sacct pads by bytes, so a start can fall inside a character.
pub fn fixed_cells(line: &str, starts: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let boundary = |at: usize| line.floor_char_boundary(at);
    let ends = starts.iter().copied().skip(1).chain([line.len()]);
    starts.iter().zip(ends).map(move |(&start, end)| boundary(start)..boundary(end))
}

/// A whole number as a spreadsheet or script may write it: `12`, `12.0` or `1.2e1`.
pub fn whole_number(cell: &str) -> Option<i64> {
    // `1.000` is a thousand in much of the world.
    let is_ambiguous = || {
        cell.split_once('.').is_some_and(|(whole, rest)| {
            whole.len() <= 3 && whole != "0" && rest.len() == 3 && !rest.contains(['e', 'E'])
        })
    };
    let as_float = || cell.parse::<f64>().ok().filter(|number| number.is_finite() && !is_ambiguous());
    cell.parse().ok().or_else(|| as_float().filter(|number| number.fract() == 0.0).map(|number| number as i64))
}
