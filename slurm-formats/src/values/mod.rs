//! Slurm's spellings of single values: durations, sizes, counts, switches and moments.

mod amount;
mod clock;
mod duration;
mod suggestion;

pub use amount::*;
pub use clock::Clock;
pub use duration::*;
pub use suggestion::*;

use crate::InputError;

/// Reads `yes`, `no` and the other words that Slurm takes for them.
pub fn boolean(text: &str) -> Result<bool, InputError> {
    if is_any_of(text, &["yes", "up", "true", "1"]) {
        Ok(true)
    } else if is_any_of(text, &["no", "down", "false", "0"]) {
        Ok(false)
    } else {
        Err(invalid(text, "a yes or a no", "write YES or NO"))
    }
}

/// Whether the text is one of Slurm's words for no limit.
#[inline]
pub fn is_unlimited(text: &str) -> bool {
    is_any_of(text, &["unlimited", "infinite", "-1"])
}

/// Whether the text is one of these words, in any case.
#[inline]
pub fn is_any_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// The text after a prefix, which may be in any case.
#[inline]
pub fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// As `split_once` with an ASCII character, whose set-up costs more than the search in a short word.
#[inline]
pub fn split_at_byte(text: &str, byte: u8) -> Option<(&str, &str)> {
    text.bytes().position(|it| it == byte).map(|at| (&text[..at], &text[at + 1..]))
}

/// The non-empty items of a list with commas.
pub fn items(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The meaning of one of several words, in any case.
pub fn choice<T: Clone>(text: &str, choices: &[(&str, T)]) -> Result<T, InputError> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    chosen.map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|&(word, _)| word).filter(|word| !word.is_empty()).collect();
        let remedy = did_you_mean(text, words.iter().copied(), &format!("write one of {}", words.join(", ")));
        invalid(text, "a known value", &remedy)
    })
}

/// The user's text in quotes, cut short and without control characters, for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    let start: String = text.chars().take(SHOWN).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    let ellipsis = if text.chars().nth(SHOWN).is_some() { "..." } else { "" };
    format!("`{start}{ellipsis}`")
}

fn invalid(text: &str, expected: &str, remedy: &str) -> InputError {
    InputError::new(format!("{} is not {expected}", quoted(text)), remedy)
}

/// Splits `12G` into its digits and what follows them.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
