//! CSV that a spreadsheet opens without running any of it.

use std::borrow::Cow;
use std::io::{self, Write};

use rayon::prelude::*;

/// Rows that one thread formats at a time.
const BATCH: usize = 4096;

/// Text that a spreadsheet cannot take for a formula. Numbers and sbatch's messages about `--options` stay as they are.
pub fn inert(text: &str) -> Cow<'_, str> {
    let looks_like_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    let is_harmless = || text.parse::<f64>().is_ok() || is_about_an_option(text);
    if looks_like_formula && !is_harmless() { format!("'{text}").into() } else { text.into() }
}

/// Whether it begins as `--mem` does and can call nothing: its only brackets are those of a number, as in `tasks (2)`.
fn is_about_an_option(text: &str) -> bool {
    let holds_a_number = |(at, _): (usize, &str)| {
        text[..at].ends_with(' ') && text[at + 1..].starts_with(|next: char| next.is_ascii_digit())
    };
    let names_an_option =
        text.strip_prefix("--").is_some_and(|name| name.starts_with(|first: char| first.is_ascii_lowercase()));
    names_an_option && !text.contains('!') && text.match_indices('(').all(holds_a_number)
}

/// Writes a header and then the rows that `row` gives for `0..count`, formatting long files on all cores.
pub fn write_rows(
    out: &mut dyn Write,
    header: &[impl AsRef<str>],
    count: usize,
    row: impl Fn(usize, &mut Row) + Sync,
) -> io::Result<()> {
    let mut head = csv::Writer::from_writer(&mut *out);
    head.write_record(header.iter().map(|name| inert(name.as_ref()).into_owned()))?;
    head.flush()?;
    drop(head);
    let batch = |first: usize| -> io::Result<Vec<u8>> {
        let (mut writer, mut cells) = (csv::Writer::from_writer(Vec::new()), Row::default());
        for index in first..count.min(first + BATCH) {
            cells.record.clear();
            row(index, &mut cells);
            writer.write_byte_record(&cells.record)?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    };
    if count <= BATCH {
        return out.write_all(&batch(0)?);
    }
    let firsts: Vec<usize> = (0..count).step_by(BATCH).collect();
    for round in firsts.chunks(4 * rayon::current_num_threads()) {
        let batches: io::Result<Vec<Vec<u8>>> = round.par_iter().map(|&first| batch(first)).collect();
        batches?.iter().try_for_each(|bytes| out.write_all(bytes))?;
    }
    Ok(())
}

/// The cells of one row.
#[derive(Default)]
pub struct Row {
    record: csv::ByteRecord,
    digits: Vec<u8>,
}

impl Row {
    pub fn text(&mut self, text: &str) {
        self.record.push_field(inert(text).as_bytes());
    }

    /// A value, its low and its high.
    pub fn banded(&mut self, value: Option<f64>, band: Option<scenarios::Band>) {
        [value, band.map(|band| band.low), band.map(|band| band.high)].into_iter().for_each(|cell| self.number(cell));
    }

    /// A number, or an empty cell.
    pub fn number(&mut self, number: Option<impl std::fmt::Display>) {
        self.digits.clear();
        number.into_iter().try_for_each(|number| write!(self.digits, "{number}")).expect("a vector takes everything");
        self.record.push_field(&self.digits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text() {
        for formula in ["=1+1", " =A1", "+SUM(A1)", "-2+3", "@x", "--sum(1)", "--sum (A1)", "--1+1", "\tx"] {
            assert_eq!(inert(formula), format!("'{formula}"));
        }
        for text in [
            "-1",
            "gpu",
            "a=b",
            "--ntasks-per-core (2) can not be bigger",
            "--mem and --mem-per-cpu are mutually exclusive.",
        ] {
            assert_eq!(inert(text), text);
        }
    }

    #[test]
    fn a_long_file_keeps_its_order() {
        let (mut out, count) = (Vec::new(), 20 * BATCH + 1);
        write_rows(&mut out, &["n"], count, |index, row| row.number(Some(index))).unwrap();
        assert!(String::from_utf8(out).unwrap().lines().skip(1).eq((0..count).map(|index| index.to_string())));
    }
}
