//! A table of text, for a terminal, Markdown or a page.

use std::fmt;

use comfy_table::{CellAlignment, presets};

use crate::words::printable;

/// Which side of its column a cell keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// For words.
    Left,
    /// For numbers.
    Right,
}

/// Rows of text under a header. It prints as a terminal shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    /// The columns' names and sides.
    pub columns: Vec<(String, Align)>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table whose first column names the rows and whose others hold numbers.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let sides = [Align::Left].into_iter().chain(std::iter::repeat(Align::Right));
        Self { columns: names.into_iter().map(Into::into).zip(sides).collect(), rows: Vec::new() }
    }

    /// Adds a column of words.
    #[must_use]
    pub fn with_words(mut self, name: &str) -> Self {
        self.columns.push((name.to_owned(), Align::Left));
        self
    }

    /// Adds a row.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    /// The table in GitHub's Markdown.
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = |(_, side): &(String, Align)| if *side == Align::Left { "---" } else { "---:" }.to_owned();
        let head =
            [self.columns.iter().map(|(name, _)| markdown(name)).collect(), self.columns.iter().map(rule).collect()];
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| markdown(cell)).collect());
        head.into_iter().chain(rows).map(line).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_style(comfy_table::TableComponent::HeaderLines, '─');
        table.set_header(self.columns.iter().map(|(name, _)| printable(name)));
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for (index, (column, (_, side))) in table.column_iter_mut().zip(&self.columns).enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if *side == Align::Left { CellAlignment::Left } else { CellAlignment::Right });
        }
        writeln!(formatter, "{}", table.trim_fmt())
    }
}

/// Text that Markdown shows as it is.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for letter in printable(text).chars() {
        if r"\`*_[]<>|~&#@$!".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> Table {
        let mut table = Table::new(["User", "Jobs"]);
        table.push(["<a>|\x1b", "7"]);
        table
    }

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(table().to_string(), "User   Jobs\n───────────\n<a>|\u{fffd}     7\n");
    }

    #[test]
    fn a_name_stays_text_in_markdown() {
        assert_eq!(table().markdown(), "| User | Jobs |\n| --- | ---: |\n| \\<a\\>\\|\u{fffd} | 7 |\n");
    }
}
