//! Telling a file's format and layout from its first lines.

use slurm_formats::InputError;
use slurm_formats::text::Lines;
use slurm_formats::values::{is_any_of, items};

use crate::ReadOptions;
use crate::table::{Cells, Layout, fixed_cells, is_rule};

/// A format, with its layout if it is a table.
#[derive(Debug)]
pub enum Form {
    JobsFile(Layout),
    Swf,
    Sacct(Layout),
    SacctJson,
    JobCompletionLog,
}

/// How far down a header or the first record may be.
const LINES_SEARCHED: usize = 200;
const LONGEST_HEADER: usize = 8 << 10;
/// The columns that Open XDMoD asks sacct for.
const XDMOD: &str = "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,\
                     ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName";

/// Finds the format, and skips whatever comes before the first record.
pub fn detect(lines: &mut Lines, options: &ReadOptions) -> Result<Form, InputError> {
    let head: Vec<&str> = lines.peek()?.lines().take(LINES_SEARCHED).collect();
    let found = (0..head.len()).find_map(|at| form_at(&head[at..]).map(|(form, skipped)| (form, at + skipped)));
    let (form, skipped) = match (found, &options.columns) {
        (Some(found), _) => found,
        (None, Some(columns)) => (Form::Sacct(without_header(&head, columns)?), 0),
        (None, None) => return Err(unknown_format(&head)),
    };
    for _ in 0..skipped {
        lines.next_line()?;
    }
    Ok(form)
}

/// The format that the first of these lines opens, and how many lines its header takes.
fn form_at(lines: &[&str]) -> Option<(Form, usize)> {
    let line = lines[0].trim_start();
    let is_swf_record = || line.split_whitespace().take_while(|word| word.parse::<f64>().is_ok()).count() >= 9;
    let is_swf_comment = line.starts_with(';') && line.contains(':');
    if line.starts_with('{') {
        return Some((Form::SacctJson, 0));
    } else if line.starts_with("JobId=") {
        return Some((Form::JobCompletionLog, 0));
    } else if is_swf_comment || is_swf_record() {
        return Some((Form::Swf, 0));
    }
    let layout = header(lines[0], lines.get(1).copied().unwrap_or_default())?;
    let count = |names: &[&str]| layout.columns.iter().filter(|column| is_any_of(column, names)).count();
    let of_sacct = count(&["JobID", "JobIDRaw", "job_id", "Start", "End", "Elapsed", "State", "JobName", "AllocCPUS"]);
    if count(&["sbatch"]) > 0 || (of_sacct == 0 && count(&["submit", "runtime", "user"]) >= 2) {
        return Some((Form::JobsFile(layout), 1));
    }
    (of_sacct >= 2 || (of_sacct == 1 && count(&["Submit", "User"]) > 0)).then_some((Form::Sacct(layout), 1))
}

/// The layout that a line has if it is a header.
fn header(line: &str, next: &str) -> Option<Layout> {
    if line.len() > LONGEST_HEADER {
        return None;
    }
    let name = |cell: &str| cell.replace(|c: char| c == '"' || c.is_whitespace(), "");
    if is_rule(next) {
        let starts = column_starts(next.bytes().map(|byte| byte == b'-'));
        // The words are surer than their positions, which copying may have shifted.
        let mut columns: Vec<String> = line.split_whitespace().map(name).collect();
        if columns.len() != starts.len() {
            columns = fixed_cells(line, &starts).map(|cell| name(&line[cell])).collect();
        }
        return Some(Layout { columns, cells: Cells::Fixed(starts) });
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '"' | ' ');
    let separator = line.trim_start_matches(|c| !in_name(c)).split(in_name).find(|between| !between.is_empty())?;
    let cells = match separator.as_bytes() {
        &[byte] if line.starts_with('"') => Cells::Quoted(byte),
        _ => separated_by(separator),
    };
    Some(Layout { columns: line.split(separator).map(name).collect(), cells })
}

fn separated_by(separator: &str) -> Cells {
    match separator.as_bytes() {
        &[byte @ (b',' | b';' | b'\t')] => Cells::Quoted(byte),
        _ => Cells::Unquoted(separator.to_owned()),
    }
}

/// Where each stretch of filled positions begins.
fn column_starts(filled: impl Iterator<Item = bool>) -> Vec<usize> {
    let mut before = false;
    filled
        .enumerate()
        .filter(|&(_, filled)| !std::mem::replace(&mut before, filled) && filled)
        .map(|(at, _)| at)
        .collect()
}

/// The layout under which most of the first lines have as many cells as `--columns` names.
fn without_header(head: &[&str], columns: &str) -> Result<Layout, InputError> {
    let columns = if columns.eq_ignore_ascii_case("xdmod") { XDMOD } else { columns };
    let without_width = |column: &str| column.split('%').next().unwrap_or_default().to_owned();
    let columns: Vec<String> = items(columns).map(without_width).collect();
    let head: Vec<&str> =
        head.iter().copied().filter(|line| (1..LONGEST_HEADER).contains(&line.trim().len())).collect();
    let fits = |line: &str, separator: &str| {
        let cells = line.split(separator).count();
        // Free text may hold more of sacct's own separator.
        let may_have_more = separator == "|" || (cells == columns.len() + 1 && line.trim_end().ends_with(separator));
        cells == columns.len() || (cells > columns.len() && may_have_more)
    };
    let fitting = |separator: &str| head.iter().filter(|line| fits(line, separator)).count();
    let candidates = head.iter().take(3).flat_map(|line| separator_candidates(line));
    let best = candidates.map(|separator| (fitting(separator), separator.len(), separator)).max();
    if let Some((.., separator)) = best.filter(|&(lines, ..)| 2 * lines > head.len()) {
        return Ok(Layout { cells: separated_by(separator), columns });
    }
    if let Some(starts) = Some(aligned_starts(&head)).filter(|starts| starts.len() == columns.len()) {
        return Ok(Layout { cells: Cells::Fixed(starts), columns });
    }
    let problem = format!("the rows do not have the {} columns that --columns names", columns.len());
    Err(InputError::new(problem, "name every column in order, as in sacct's --format").at_line(1))
}

/// Where columns of fixed width start, judged by the positions that are blank in every line.
fn aligned_starts(lines: &[&str]) -> Vec<usize> {
    const JOB_ID_WIDTH: usize = 13;
    let width = lines.iter().map(|line| line.len()).max().unwrap_or_default();
    let is_filled = |at: usize| lines.iter().any(|line| line.as_bytes().get(at).is_some_and(|&byte| byte != b' '));
    // Values stand at the right of their column, so a longer one further down reaches left. Only a JobID grows right.
    let widened =
        |start: usize| (0..start).rfind(|&at| is_filled(at)).map_or(0, |last| (last + 1).max(JOB_ID_WIDTH.min(start)));
    column_starts((0..width).map(is_filled)).into_iter().map(widened).collect()
}

/// The beginnings of the first few stretches of punctuation.
fn separator_candidates(line: &str) -> impl Iterator<Item = &str> {
    const STRETCHES: usize = 12;
    const LONGEST: usize = 8;
    let stretches = line.split(|c: char| c.is_ascii_alphanumeric() || c == ' ').filter(|between| !between.is_empty());
    stretches
        .take(STRETCHES)
        .flat_map(|stretch| stretch.char_indices().take(LONGEST).map(|(at, last)| &stretch[..at + last.len_utf8()]))
}

fn unknown_format(head: &[&str]) -> InputError {
    let Some(first) = head.iter().position(|line| !line.trim().is_empty()) else {
        return InputError::new("the file is empty", "export or copy it again");
    };
    let has_date = |line: &&str| {
        line.as_bytes().windows(9).any(|w| [w[0], w[3], w[6]] == *b"--T" || [w[0], w[3], w[6]] == *b"-- ")
    };
    let error = if head.iter().any(has_date) && head[first].contains(|c: char| c.is_ascii_digit()) {
        InputError::new(
            "this looks like sacct's output without a header",
            "name its columns in order, as in --columns JobID,User,Submit,Start,End,..., or give --columns xdmod",
        )
    } else {
        InputError::new(
            "this is not a jobs file, sacct's output, a job completion log or SWF",
            "a jobs file has the header submit,runtime,user,sbatch",
        )
    };
    error.at_line(first as u64 + 1)
}
