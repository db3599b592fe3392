//! `Key=Value` pairs and lines of them.

use std::fmt;

use crate::values::{items, quoted};
use crate::{InputError, Origin};

/// One `Key=Value`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair {
    pub key: String,
    pub operator: Operator,
    pub value: String,
    pub origin: Origin,
}

/// `=`, or the `+=` and `-=` of commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Set,
    Add,
    Remove,
}

impl Pair {
    pub fn new(key: impl Into<String>, value: impl Into<String>, origin: &Origin) -> Self {
        Self { key: key.into(), operator: Operator::Set, value: value.into(), origin: origin.clone() }
    }

    /// Splits a word of a command, if it has an equals sign.
    pub fn from_word(word: &str, origin: &Origin) -> Option<Self> {
        let (key, value) = word.split_once('=')?;
        let signed = |sign, operator| key.strip_suffix(sign).map(|key| (key, operator));
        let signed = signed('+', Operator::Add).or_else(|| signed('-', Operator::Remove));
        let (key, operator) = signed.unwrap_or((key, Operator::Set));
        Some(Self { operator, ..Self::new(key, value, origin) })
    }

    pub fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// The items of a list, each with what to do with it: `a+=x,y` means the same as `a=+x,+y`.
    pub fn signed_items(&self) -> impl Iterator<Item = (Operator, &str)> + Clone {
        items(&self.value).map(|item| match item.split_at_checked(1) {
            Some(("+", name)) => (Operator::Add, name),
            Some(("-", name)) => (Operator::Remove, name),
            _ => (self.operator, item),
        })
    }

    /// Reads the value; an error gets this pair's key and place.
    pub fn read<'a, T>(&'a self, reader: impl FnOnce(&'a str) -> Result<T, InputError>) -> Result<T, InputError> {
        reader(&self.value).map_err(|error| self.blame(error))
    }

    /// Gives an error this pair's key and place.
    pub fn blame(&self, error: InputError) -> InputError {
        self.origin.blame(InputError { problem: format!("{}: {}", self.key, error.problem), ..error })
    }

    /// An error about this pair.
    pub fn error(&self, problem: impl Into<String>, remedy: impl Into<String>) -> InputError {
        self.blame(InputError::new(problem, remedy))
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.value.is_empty() || self.value.contains(char::is_whitespace) { "\"" } else { "" };
        write!(formatter, "{}={quote}{}{quote}", self.key, self.value.replace('#', "\\#"))
    }
}

/// Pairs with distinct keys. On a line that defines something, the first pair names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Line {
    pub pairs: Vec<Pair>,
}

impl Line {
    /// The pair that names what the line defines.
    pub fn head(&self) -> &Pair {
        &self.pairs[0]
    }

    /// The name of what the line defines.
    pub fn name(&self) -> &str {
        &self.head().value
    }

    /// Refuses a name that is missing or has swallowed the next setting.
    pub fn check_name(&self) -> Result<(), InputError> {
        if !self.name().is_empty() && !self.name().contains('=') {
            return Ok(());
        }
        Err(self.head().error(format!("{} is not a name", quoted(self.name())), "write the name right after the ="))
    }

    pub fn get(&self, key: &str) -> Option<&Pair> {
        self.pairs.iter().find(|pair| pair.is(key))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Pair> {
        self.pairs.iter_mut().find(|pair| pair.is(key))
    }

    /// The value of a key, which is empty if the key is absent.
    pub fn value(&self, key: &str) -> &str {
        self.get(key).map_or("", |pair| &pair.value)
    }

    /// Reads the value of a key, if it is there.
    pub fn read<'a, T>(
        &'a self,
        key: &str,
        reader: impl FnOnce(&'a str) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        self.get(key).map(|pair| pair.read(reader)).transpose()
    }

    /// Adds a pair, or replaces the one with its key.
    pub fn put(&mut self, pair: Pair) {
        match self.get_mut(&pair.key) {
            Some(earlier) => *earlier = pair,
            None => self.pairs.push(pair),
        }
    }

    /// Adds a pair unless there is one with its key.
    pub fn offer(&mut self, pair: Pair) {
        if self.get(&pair.key).is_none() {
            self.pairs.push(pair);
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Pair> {
        self.pairs.iter().position(|pair| pair.is(key)).map(|index| self.pairs.remove(index))
    }
}

impl Extend<Pair> for Line {
    fn extend<I: IntoIterator<Item = Pair>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|pair| self.put(pair));
    }
}

impl FromIterator<Pair> for Line {
    fn from_iter<I: IntoIterator<Item = Pair>>(pairs: I) -> Self {
        let mut line = Self::default();
        line.extend(pairs);
        line
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.pairs.iter().map(Pair::to_string).collect::<Vec<_>>().join(" "))
    }
}
