//! The syntax that slurm.conf, gres.conf and topology.conf share.

use std::path::Path;

use super::{Line, Pair};
use crate::origin::numbered;
use crate::values::{quoted, strip_prefix};
use crate::{InputError, Origin};

/// The most pairs on one line, and the most cluster-wide keys.
pub(crate) const MAX_PAIRS: usize = 1000;

/// What one line says.
pub(super) enum Statement {
    Settings(Line),
    Include(String, Origin),
}

/// Reads every line that says something.
pub(super) fn statements(text: &str, file: &Path) -> Result<Vec<Statement>, InputError> {
    let statement = |(line, origin): (String, Origin)| match strip_prefix(&line, "include") {
        Some(path) if path.starts_with(char::is_whitespace) => {
            Ok(Statement::Include(path.trim().trim_matches('"').to_owned(), origin))
        }
        _ => pairs(&line, &origin).map(Statement::Settings),
    };
    joined_lines(text, file, without_comment).into_iter().map(statement).collect()
}

/// The non-empty lines after `clean`, with those that end in a backslash joined to the next.
pub(crate) fn joined_lines(text: &str, file: &Path, clean: impl Fn(&str) -> String) -> Vec<(String, Origin)> {
    let mut lines: Vec<(String, Origin)> = Vec::new();
    let mut continues = false;
    for (line, origin) in numbered(text, file) {
        let line = clean(line);
        let start = line.trim_end().strip_suffix('\\');
        match lines.last_mut().filter(|_| continues) {
            Some((earlier, _)) => earlier.push_str(start.unwrap_or(&line)),
            None => lines.push((start.unwrap_or(&line).trim_start().to_owned(), origin)),
        }
        continues = start.is_some();
    }
    lines.retain(|(line, _)| !line.trim().is_empty());
    lines
}

fn without_comment(line: &str) -> String {
    let comment = line.match_indices('#').find(|&(at, _)| !line[..at].ends_with('\\'));
    line[..comment.map_or(line.len(), |(at, _)| at)].replace("\\#", "#")
}

fn pairs(text: &str, origin: &Origin) -> Result<Line, InputError> {
    let mut line = Line::default();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (key, after) = split_key(rest).ok_or_else(|| {
            let remedy = "write Key=Value, with quotes round a value that holds spaces, or # before a comment";
            origin.error(format!("{} is not a setting", quoted(rest)), remedy)
        })?;
        let (value, after) = split_value(after)
            .ok_or_else(|| origin.error(format!("{key}: the quote is never closed"), "end the value with \""))?;
        line.put(Pair::new(key, value, origin));
        if line.pairs.len() > MAX_PAIRS {
            return Err(origin.error(format!("the line has more than {MAX_PAIRS} settings"), "check the file"));
        }
        rest = after.trim_start();
    }
    Ok(line)
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = text.split_at(text.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.'))?);
    Some((key, rest.trim_start().strip_prefix('=')?.trim_start())).filter(|_| !key.is_empty())
}

/// A value ends at a space, unless it is quoted or a list that goes on after a comma.
fn split_value(text: &str) -> Option<(String, &str)> {
    if let Some(inside) = text.strip_prefix('"') {
        let (value, rest) = inside.split_once('"')?;
        if rest.is_empty() || rest.starts_with(char::is_whitespace) {
            return Some((value.to_owned(), rest));
        }
    }
    let (mut value, mut rest) = (String::new(), text);
    loop {
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        value.push_str(word);
        rest = after.trim_start();
        if !word.ends_with(',') || split_key(rest).is_some() {
            return Some((value, rest));
        }
    }
}
