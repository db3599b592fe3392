//! Words into options, by the rules of `getopt_long`.

use sim_core::workload::Client;

use super::client_name;
use super::table::{Argument, Spec, Table};
use crate::InputError;
use crate::values::{closest, quoted, split_at_byte};

/// One option with its value.
#[derive(Clone, Copy, Debug)]
pub struct Typed<'a> {
    spec: &'static Spec,
    /// Empty if there is none.
    pub value: &'a str,
}

impl Typed<'_> {
    /// The full long name, without dashes.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.spec.name
    }

    /// Whether the option bears on when or where a job runs.
    #[inline]
    pub fn schedules(&self) -> bool {
        self.spec.schedules
    }
}

/// Yields options until the first word that is none. Long names may be abbreviated and letters bundled.
pub struct Scanner<'a, W> {
    words: &'a [W],
    /// Letters of the current word that are still to be read.
    bundle: &'a str,
    client: Client,
}

impl<'a, W: AsRef<str>> Scanner<'a, W> {
    /// Starts at the first word after the command's name.
    pub fn new(words: &'a [W], client: Client) -> Self {
        Self { words, bundle: "", client }
    }

    /// The words not yet read.
    pub fn rest(&self) -> &'a [W] {
        match self.words {
            [end, rest @ ..] if end.as_ref() == "--" => rest,
            rest => rest,
        }
    }

    fn long(&mut self, word: &'a str) -> Result<Typed<'a>, InputError> {
        let (name, joined) = split_at_byte(word, b'=').map_or((word, None), |(name, value)| (name, Some(value)));
        match Table::of(self.client).named(name) {
            [] => Err(self.unknown(&format!("--{name}"))),
            [spec] if spec.argument == Argument::None && joined.is_some() => {
                Err(InputError::new(format!("--{} takes no value", spec.name), "remove the `=` and what follows"))
            }
            [spec] => self.with_value(spec, joined),
            several => {
                let names: Vec<String> = several.iter().take(8).map(|spec| format!("--{}", spec.name)).collect();
                Err(InputError::new(format!("--{name} is ambiguous"), format!("write one of {}", names.join(", "))))
            }
        }
    }

    fn short(&mut self, letter: char) -> Result<Typed<'a>, InputError> {
        let after = &std::mem::take(&mut self.bundle)[letter.len_utf8()..];
        let spec = Table::of(self.client).lettered(letter).ok_or_else(|| self.unknown(&format!("-{letter}{after}")))?;
        if spec.argument == Argument::None {
            self.bundle = after;
            return Ok(Typed { spec, value: "" });
        }
        self.with_value(spec, Some(after).filter(|value| !value.is_empty()))
    }

    fn with_value(&mut self, spec: &'static Spec, joined: Option<&'a str>) -> Result<Typed<'a>, InputError> {
        if joined.is_some() || spec.argument != Argument::Required {
            return Ok(Typed { spec, value: joined.unwrap_or_default() });
        }
        let missing = || InputError::new(format!("--{} needs a value", spec.name), "write the value after it");
        Ok(Typed { spec, value: self.words.split_off_first().ok_or_else(missing)?.as_ref() })
    }

    fn unknown(&self, option: &str) -> InputError {
        let command = client_name(self.client);
        let names = Table::of(self.client).specs.iter().map(|spec| spec.name);
        let remedy = match closest(option.trim_start_matches('-'), names) {
            Some(name) => format!("did you mean `--{name}`?"),
            None => format!("`man {command}` lists the options"),
        };
        InputError::new(format!("{command} has no option {}", quoted(option)), remedy)
    }
}

impl<'a, W: AsRef<str>> Iterator for Scanner<'a, W> {
    type Item = Result<Typed<'a>, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.bundle.is_empty() {
            let (word, rest) = self.words.split_first()?;
            let option = word.as_ref().strip_prefix('-').filter(|option| !matches!(*option, "" | "-"))?;
            self.words = rest;
            match option.strip_prefix('-') {
                Some(long) => return Some(self.long(long)),
                None => self.bundle = option,
            }
        }
        let letter = self.bundle.chars().next()?;
        Some(self.short(letter))
    }
}
