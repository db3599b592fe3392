//! The tables of `sacctmgr show` and `sshare`, with any separator or in columns of fixed width.

use std::ops::Range;
use std::path::Path;

use super::Saved;
use crate::conf::{Line, MAX_PAIRS, Pair};
use crate::database::{ASSOCIATION, Edit, Entity, QOS, Source, Verb};
use crate::origin::numbered;
use crate::values::{is_any_of, quoted};
use crate::{InputError, Origin};

/// The columns of `sshare -n`.
const SHARES_HEADER: &str = "Account|User|RawShares|NormShares|RawUsage|EffectvUsage|FairShare";
/// The columns that say what a row is about.
const NAMING: [&str; 5] = ["Name", "Account", "User", "Partition", "Cluster"];

/// What a table lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Qos,
    Associations,
    Shares,
    Users,
}

enum Cells {
    Separated(char),
    /// The characters of each column.
    Fixed(Vec<Range<usize>>),
}

struct Table {
    kind: Kind,
    cells: Cells,
    columns: Vec<String>,
    /// Whether spaces before an account's name show its depth.
    is_indented: bool,
    /// The latest account and those above it, with their indentation.
    ancestors: Vec<(usize, String)>,
}

/// Reads one table or several in a row, and tells whether there is one. Lines above the first are a title.
pub(super) fn read(text: &str, file: &Path, saved: &mut Saved) -> Result<bool, InputError> {
    let is_content =
        |line: &str| !line.trim_start().starts_with('#') && line.contains(|c: char| c.is_alphanumeric() || c == '-');
    let text = text.replace('\u{a0}', " ").replace('\0', "");
    let mut bare_row = None;
    let mut lines = numbered(&text, file).filter(|(line, _)| is_content(line)).peekable();
    let is_bare_sshare = |line: &str| line.starts_with("root||") && line.trim_end_matches('|').split('|').count() <= 7;
    let mut table = lines.peek().filter(|(line, _)| is_bare_sshare(line)).and_then(|_| Table::new(SHARES_HEADER, None));
    while let Some((line, origin)) = lines.next() {
        let rule = lines.next_if(|(next, _)| next.chars().all(|c| c == '-' || c == ' ')).map(|(rule, _)| rule);
        match (Table::new(line, rule), &mut table) {
            (Some(next), _) if next.hides_users() => {
                let problem = "the table has no User column, so users' rows look like their accounts'";
                return Err(origin.error(problem, "save it again with User among the columns"));
            }
            (Some(next), _) => table = Some(next),
            (None, Some(table)) if !is_command(line) && !is_total(line) => {
                saved.push_row(table.kind, table.row(line, &origin).map_err(|error| origin.blame(error))?, &origin)?;
            }
            (None, None) if is_bare_row(line) => bare_row = bare_row.or(Some(origin)),
            _ => {}
        }
    }
    match bare_row.filter(|_| table.is_none()) {
        Some(origin) => Err(origin.error("the table has no header that names its columns", "save it again without -n")),
        None => Ok(table.is_some()),
    }
}

/// The command that printed a table, copied along with it.
fn is_command(line: &str) -> bool {
    line.contains("sacctmgr ") || line.contains("sshare ")
}

/// A sum that a spreadsheet added. Slurm's own names are in lower case.
fn is_total(line: &str) -> bool {
    matches!(line.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()), Some("Total" | "TOTAL"))
}

fn is_bare_row(line: &str) -> bool {
    line.contains('|') && !line.trim().contains(' ')
}

/// Spreadsheets write 5 as 5.0, and a large number as 1.2E+11.
pub(super) fn in_digits(text: &str) -> String {
    let number = text.parse::<f64>().ok().filter(|_| text.contains(['.', '+']));
    number.filter(|number| number.fract() == 0.0).map_or_else(|| text.to_owned(), |whole| whole.to_string())
}

/// Splits at a separator outside quotes, and drops the quotes.
pub(super) fn split_outside(line: &str, separator: char, quotes: &[char]) -> Vec<String> {
    let (mut cells, mut cell, mut open) = (Vec::new(), String::new(), None);
    for c in line.chars() {
        match open {
            Some(quote) if c == quote => open = None,
            None if quotes.contains(&c) => open = Some(c),
            None if c == separator => cells.push(std::mem::take(&mut cell)),
            _ => cell.push(c),
        }
    }
    cells.push(cell);
    cells
}

impl Cells {
    fn of(&self, line: &str) -> Vec<String> {
        match self {
            Self::Separated(separator) => split_outside(line, *separator, &['"']),
            Self::Fixed(columns) => {
                let characters: Vec<char> = line.chars().collect();
                columns.iter().map(|column| column.clone().map_while(|at| characters.get(at)).collect()).collect()
            }
        }
    }

    /// The columns that a line of dashes marks.
    fn marked_by(rule: &str) -> Self {
        let starts = rule.split(' ').scan(0, |start, dashes| Some(std::mem::replace(start, *start + dashes.len() + 1)));
        let columns = starts.zip(rule.split(' ')).map(|(start, dashes)| start..start + dashes.len());
        Self::Fixed(columns.filter(|column| !column.is_empty()).collect())
    }
}

impl Table {
    /// The table that this line is the header of, if it is one.
    fn new(header: &str, rule: Option<&str>) -> Option<Self> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || " \"".contains(c);
        let separator = header.chars().find(|&c| !is_word(c));
        if !header.chars().all(|c| is_word(c) || Some(c) == separator) || separator.is_some_and(|c| "=-@".contains(c)) {
            return None;
        }
        let cells = separator.map(Cells::Separated).or(rule.map(Cells::marked_by))?;
        let titles = cells.of(header);
        let columns: Vec<String> = titles.iter().map(|title| title.replace(' ', "")).collect();
        let has = |name: &str| columns.iter().any(|column| column.eq_ignore_ascii_case(name));
        let kind = match (has("Account"), has("User"), has("Name")) {
            _ if columns.len() > MAX_PAIRS || columns.iter().any(|it| it.starts_with(|c: char| c.is_ascii_digit())) => {
                return None;
            }
            (true, ..) if has("RawShares") || has("RawUsage") => Kind::Shares,
            (true, ..) => Kind::Associations,
            (false, true, _) if has("DefAcct") => Kind::Users,
            (false, _, true) if columns.iter().any(|column| QOS.matters(column)) => Kind::Qos,
            _ => return None,
        };
        let is_indented = separator.is_some() || titles.iter().any(|title| title.starts_with("Account "));
        Some(Self { kind, cells, columns, is_indented, ancestors: Vec::new() })
    }

    fn hides_users(&self) -> bool {
        let is_setting = |column: &String| !is_any_of(column, &NAMING) && self.kind.key(column).is_some();
        matches!(self.kind, Kind::Associations | Kind::Shares)
            && !self.columns.iter().any(|column| column.eq_ignore_ascii_case("User"))
            && self.columns.iter().any(is_setting)
    }

    /// The cells that matter, under their columns' names, with the parent that the indentation shows.
    fn row(&mut self, line: &str, origin: &Origin) -> Result<Line, InputError> {
        let cells = self.cells.of(line);
        let filled =
            |cells: &[String]| cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
        if filled(&cells) > self.columns.len() || (cells.len() == 1 && self.columns.len() > 1) {
            let problem = format!("the row has {} cells and the header {}", cells.len(), self.columns.len());
            return Err(InputError::new(problem, "save the table again with -P, and commands in a file of their own"));
        }
        let mut row = Line::default();
        for (column, cell) in self.columns.iter().zip(&cells).filter(|(_, cell)| !cell.trim().is_empty()) {
            let Some(key) = self.kind.key(column) else { continue };
            if matches!(self.cells, Cells::Fixed(_)) && cell.ends_with('+') {
                let problem = format!("{column} is cut short to {}", quoted(cell.trim()));
                return Err(InputError::new(problem, "save the table again with -P, which prints whole values"));
            }
            if cell.trim().contains(char::is_control) {
                return Err(InputError::new(
                    format!("{column} holds control characters"),
                    "save the table as plain text",
                ));
            }
            row.pairs.push(Pair::new(
                key,
                if is_any_of(key, &NAMING) { cell.trim().to_owned() } else { in_digits(cell.trim()) },
                origin,
            ));
        }
        let account = self.columns.iter().zip(&cells).find(|(column, _)| column.eq_ignore_ascii_case("Account"));
        if let Some((_, account)) = account.filter(|_| self.is_indented && row.get("User").is_none()) {
            let depth = account.len() - account.trim_start().len();
            self.ancestors.retain(|&(above, _)| above < depth);
            row.extend(self.ancestors.last().map(|(_, parent)| Pair::new("Parent", parent, origin)));
            self.ancestors.push((depth, account.trim().to_owned()));
        }
        Ok(row)
    }
}

impl Kind {
    /// The key for a column, unless it has no bearing on scheduling.
    fn key(self, column: &str) -> Option<&str> {
        match self {
            _ if is_any_of(column, &NAMING) => Some(column),
            Self::Shares if column.eq_ignore_ascii_case("RawShares") => Some("Fairshare"),
            Self::Shares => is_any_of(column, &["RawUsage", "GrpTRESMins"]).then_some(column),
            Self::Qos => QOS.matters(column).then_some(column),
            Self::Associations | Self::Users => ASSOCIATION.matters(column).then_some(column),
        }
    }
}

impl Saved {
    /// Takes one QOS, association or user, under the names of sacctmgr's columns.
    pub(super) fn push_row(&mut self, kind: Kind, mut row: Line, origin: &Origin) -> Result<(), InputError> {
        let [name, account, user, partition, cluster] = NAMING.map(|key| row.remove(key).map(|pair| pair.value));
        let source = if kind == Kind::Shares { Source::Shares } else { Source::Listing };
        let mut edit = match (kind, name, account, user) {
            (Kind::Qos, Some(name), ..) => Edit::adding(Entity::Qos, &name, source, origin),
            (Kind::Qos, ..) | (_, _, None, None) => {
                return Err(origin.error("the row has no name", "save the table again"));
            }
            (_, _, Some(account), None) => {
                row.remove("RawUsage");
                Edit::adding(Entity::Account, &account, source, origin)
            }
            (_, _, Some(account), Some(user)) => {
                let (accounts, partitions) = (vec![account], Vec::from_iter(partition));
                Edit { accounts, partitions, ..Edit::adding(Entity::User, &user, source, origin) }
            }
            (_, _, None, Some(user)) => {
                Edit { verb: Verb::Modify, ..Edit::adding(Entity::User, &user, Source::Users, origin) }
            }
        };
        (edit.settings, edit.clusters) = (row, Vec::from_iter(cluster.map(|name| name.to_ascii_lowercase())));
        self.push_edit(edit);
        Ok(())
    }
}
