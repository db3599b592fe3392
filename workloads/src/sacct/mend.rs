//! Rows whose free text holds the separator, which sacct does not escape.

use slurm_formats::values::is_any_of;

use crate::table::{Cells, Layout, Row};

/// What a column can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    /// A number, date or duration.
    Numeric,
    State,
    Tres,
    /// Names with commas between them.
    List,
    Command,
    FreeText,
    Other,
}

const COLUMNS: [(Content, &str); 6] = [
    (
        Content::Numeric,
        "AllocCPUS AllocNodes AssocID AveCPU ConsumedEnergy ConsumedEnergyRaw CPUTime CPUTimeRaw DerivedExitCode \
         Elapsed ElapsedRaw Eligible End ExitCode GID JobID JobIDRaw MaxDiskRead MaxRSS NCPUS NNodes NTasks Planned \
         Priority ReqCPUS ReqMem ReqNodes Start Submit Suspended SystemCPU Timelimit TimelimitRaw TotalCPU UID",
    ),
    (Content::State, "State"),
    (Content::Tres, "ReqTRES AllocTRES"),
    (Content::List, "NodeList Flags Partition ReqGRES AllocGRES Licenses ReqReservation"),
    (Content::Command, "SubmitLine"),
    (Content::FreeText, "JobName Constraints Comment AdminComment SystemComment WorkDir Extra StdErr StdIn StdOut"),
];

/// Bounds the search in a row that cannot be mended.
const MOST_TRIALS: u32 = 5_000;

/// Finds the cells that belong together by what the columns round them must hold.
pub struct Mender {
    contents: Vec<Content>,
    separator: String,
}

impl Mender {
    pub fn new(layout: &Layout) -> Self {
        let content = |name: &String| {
            let listed = COLUMNS.iter().find(|(_, names)| names.split(' ').any(|it| it.eq_ignore_ascii_case(name)));
            listed.map_or(Content::Other, |&(content, _)| content)
        };
        let separator = match &layout.cells {
            Cells::Quoted(byte) => char::from(*byte).to_string(),
            Cells::Unquoted(separator) => separator.clone(),
            Cells::Fixed(_) => String::new(),
        };
        Self { contents: layout.columns.iter().map(content).collect(), separator }
    }

    /// Whether a short row is only further lines of the last cell of the row above.
    pub fn continues_last_cell(&self, row: &Row) -> bool {
        let last = self.contents.iter().rfind(|&&content| content != Content::Other);
        let starts_a_record = row.len() > 2 && (0..row.len() - 1).all(|at| self.holds(self.contents[at], row.get(at)));
        matches!(last, Some(Content::Command | Content::FreeText)) && !starts_a_record
    }

    /// Joins surplus cells so that each column holds what it can; false if there is no such way.
    pub fn mend(&self, row: &mut Row) -> bool {
        let Some(surplus) = row.len().checked_sub(self.contents.len()) else { return false };
        let is_padding = (self.contents.len()..row.len()).all(|at| row.get(at).is_empty());
        if is_padding && self.contents.iter().enumerate().all(|(at, &content)| self.holds(content, row.get(at))) {
            return true;
        }
        let mut joins = Vec::new();
        let found = self.search(row, 0, surplus, &mut joins, &mut 0)
            || surplus > 0 && row.drop_empty_end() && self.search(row, 0, surplus - 1, &mut joins, &mut 0);
        if !found {
            return false;
        }
        joins.into_iter().rev().for_each(|(column, extra)| row.rejoin(column, extra));
        true
    }

    /// Deals the surplus to the columns from `column` on, least to the first. Fills `joins` from the right.
    fn search(
        &self,
        row: &Row,
        column: usize,
        surplus: usize,
        joins: &mut Vec<(usize, usize)>,
        trials: &mut u32,
    ) -> bool {
        let Some(&content) = self.contents.get(column) else { return surplus == 0 };
        let first = row.len() - surplus - (self.contents.len() - column);
        let may_split = match content {
            Content::Command | Content::FreeText => true,
            Content::Tres | Content::List => self.separator == ",",
            _ => false,
        };
        let most = if may_split { surplus } else { 0 };
        // A list of TRES shows where it ends, so it takes all that it can.
        (0..=most).map(|extra| if content == Content::Tres { most - extra } else { extra }).any(|extra| {
            *trials += 1;
            let fits = *trials < MOST_TRIALS && self.holds(content, row.span(first, first + extra));
            let found = fits && self.search(row, column + 1, surplus - extra, joins, trials);
            joins.extend(found.then_some((column, extra)));
            found
        })
    }

    fn holds(&self, content: Content, cell: &str) -> bool {
        const NO_NUMBER: [&str; 6] = ["Unknown", "None", "UNLIMITED", "Partition_Limit", "INVALID", "NA"];
        match content {
            _ if cell.is_empty() => content != Content::State,
            Content::Numeric => {
                cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains(']')
                    || is_range(cell)
                    || is_any_of(cell, &NO_NUMBER)
            }
            Content::State => cell.bytes().take(5).all(|byte| byte.is_ascii_uppercase()),
            Content::Tres => {
                let names: Option<Vec<&str>> = cell.split(',').map(|item| Some(item.split_once('=')?.0)).collect();
                names.is_some_and(|names| (1..names.len()).all(|at| !names[..at].contains(&names[at])))
            }
            Content::List => cell.matches('[').count() == cell.matches(']').count() && !cell.contains('='),
            Content::Command => !cell.split(' ').next().is_some_and(|program| program.contains(&self.separator)),
            Content::FreeText | Content::Other => true,
        }
    }
}

/// The JobID of several array tasks.
fn is_range(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit()) && cell.contains("_[")
}
