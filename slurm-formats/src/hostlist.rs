//! Lists of node names in Slurm's bracket notation, such as `n[01-04,07],gpu1`.

use std::cmp::Ordering;
use std::fmt::Write;
use std::ops::RangeInclusive;

use sim_core::{NodeId, Site};

use crate::InputError;
use crate::values::quoted;

/// The most names in one list, and the most nodes in a cluster.
pub const MAX_NAMES: usize = 1 << 20;
/// The longest name in a list, in bytes.
pub const MAX_NAME_LENGTH: usize = 255;

/// Every name of a list, in the order written.
pub fn expand(list: &str) -> Result<Vec<String>, InputError> {
    let patterns = patterns(list)?;
    let mut names = Vec::with_capacity(size(list, &patterns)?);
    patterns.iter().for_each(|pattern| write_names(pattern, &mut String::new(), &mut names));
    Ok(names)
}

/// The number of names in a list.
pub fn count(list: &str) -> Result<usize, InputError> {
    size(list, &patterns(list)?)
}

/// The list that Slurm prints for these names, in this order.
pub fn compress<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut runs: Vec<(&str, Option<Run>)> = Vec::new();
    for name in names {
        let (prefix, run) = split_number(name);
        match (runs.last_mut(), run) {
            (Some((last_prefix, Some(last))), Some(run)) if *last_prefix == prefix && last.continues_with(run) => {
                last.last = run.last;
            }
            _ => runs.push((prefix, run)),
        }
    }
    let groups = runs.chunk_by(|a, b| a.0 == b.0 && a.1.is_some() && b.1.is_some()).map(|group| match group {
        [(name, None)] => (*name).to_owned(),
        [(prefix, Some(run))] if run.first == run.last => format!("{prefix}{}", run.text()),
        _ => {
            let ranges: Vec<String> = group.iter().filter_map(|(_, run)| run.map(Run::text)).collect();
            format!("{}[{}]", group[0].0, ranges.join(","))
        }
    });
    groups.collect::<Vec<_>>().join(",")
}

/// The list that Slurm prints for these nodes of a site.
pub fn of_nodes(site: &Site, nodes: impl IntoIterator<Item = NodeId>) -> String {
    compress(nodes.into_iter().map(|node| site.nodes[node].name.as_str()))
}

/// The entries of a list, split at the commas and spaces outside brackets.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let is_separator = move |c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && (c == ',' || c.is_whitespace())
    };
    list.split(is_separator).filter(|entry| !entry.is_empty())
}

/// Slurm's order of nodes: by name, with numbers compared by value unless one has a leading zero.
pub fn node_order(left: &str, right: &str) -> Ordering {
    let (mut left, mut right) = (left.as_bytes(), right.as_bytes());
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
        let lengths = if a.is_ascii_digit() && b.is_ascii_digit() { (digits(left), digits(right)) } else { (1, 1) };
        let by_length = if a == b'0' || b == b'0' { Ordering::Equal } else { lengths.0.cmp(&lengths.1) };
        let order = by_length.then_with(|| left[..lengths.0].cmp(&right[..lengths.1]));
        if order.is_ne() {
            return order;
        }
        (left, right) = (&left[lengths.0..], &right[lengths.1..]);
    }
    left.len().cmp(&right.len())
}

/// Consecutive numbers, padded with zeros to a width.
#[derive(Clone, Copy)]
struct Run {
    first: u64,
    last: u64,
    width: usize,
}

impl Run {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
        let run = Self { first: number(first)?, last: number(last)?, width: first.len() };
        (run.first <= run.last).then_some(run)
    }

    fn numbers(self) -> RangeInclusive<u64> {
        self.first..=self.last
    }

    fn size(self) -> usize {
        usize::try_from(self.last - self.first).map_or(usize::MAX, |gap| gap.saturating_add(1))
    }

    fn longest(self) -> usize {
        self.width.max(self.last.checked_ilog10().map_or(1, |power| power as usize + 1))
    }

    fn continues_with(self, next: Self) -> bool {
        self.last.checked_add(1) == Some(next.first) && Self { last: next.first, ..self }.longest() == next.width
    }

    fn text(self) -> String {
        let Self { first, last, width } = self;
        if first == last { format!("{first:0width$}") } else { format!("{first:0width$}-{last:0width$}") }
    }
}

fn split_number(name: &str) -> (&str, Option<Run>) {
    let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Run::parse(&name[prefix.len()..]).map_or((name, None), |run| (prefix, Some(run)))
}

/// Plain text and the bracket after it, if any.
struct Part<'a> {
    text: &'a str,
    runs: Vec<Run>,
}

fn patterns(list: &str) -> Result<Vec<Vec<Part<'_>>>, InputError> {
    entries(list).map(pattern).collect()
}

fn pattern(entry: &str) -> Result<Vec<Part<'_>>, InputError> {
    let part = |piece| match str::split_once(piece, '[') {
        Some((text, numbers)) => {
            let runs = numbers.strip_suffix(']')?.split(',').map(|range| Run::parse(range.trim()));
            Some(Part { text, runs: runs.collect::<Option<_>>()? })
        }
        None => (!piece.ends_with(']')).then_some(Part { text: piece, runs: Vec::new() }),
    };
    let parts: Vec<Part<'_>> = entry.split_inclusive(']').map(part).collect::<Option<_>>().ok_or_else(|| {
        InputError::new(
            format!("{} is not a list of names", quoted(entry)),
            "write ascending ranges, as in n[01-04,07]",
        )
    })?;
    let longest = |part: &Part<'_>| part.text.len() + part.runs.iter().map(|run| run.longest()).max().unwrap_or(0);
    if parts.iter().map(longest).sum::<usize>() > MAX_NAME_LENGTH {
        let problem = format!("the name {} is longer than {MAX_NAME_LENGTH} characters", quoted(entry));
        return Err(InputError::new(problem, "separate names with commas"));
    }
    Ok(parts)
}

fn size(list: &str, patterns: &[Vec<Part<'_>>]) -> Result<usize, InputError> {
    let of_part = |part: &Part<'_>| part.runs.iter().map(|run| run.size()).fold(0, usize::saturating_add).max(1);
    let of_pattern = |parts: &Vec<Part<'_>>| parts.iter().map(of_part).fold(1, usize::saturating_mul);
    let size = patterns.iter().map(of_pattern).fold(0, usize::saturating_add);
    if size > MAX_NAMES {
        let problem = format!("{} stands for more than {MAX_NAMES} names", quoted(list));
        return Err(InputError::new(problem, "check the numbers in its brackets"));
    }
    Ok(size)
}

fn write_names(parts: &[Part<'_>], start: &mut String, names: &mut Vec<String>) {
    let Some((part, rest)) = parts.split_first() else { return names.push(start.clone()) };
    start.push_str(part.text);
    let length = start.len();
    if part.runs.is_empty() {
        write_names(rest, start, names);
    }
    for (number, width) in part.runs.iter().flat_map(|run| run.numbers().map(|number| (number, run.width))) {
        start.truncate(length);
        write!(start, "{number:0width$}").expect("a string takes any text");
        write_names(rest, start, names);
    }
}
