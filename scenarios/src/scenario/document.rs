//! Values of a TOML document as they were typed, with their lines.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use slurm_formats::InputError;
use slurm_formats::values::did_you_mean;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Axis, Place, Setting};

/// A parsed file.
pub(super) struct Document<'a> {
    source: Source,
    root: Spanned<DeValue<'a>>,
}

struct Source {
    file: Arc<Path>,
    line_ends: Vec<usize>,
}

/// A table, list or value of a document.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    source: &'a Source,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(file: &Path, text: &'a str) -> Result<Self, InputError> {
        let source = Source { file: file.into(), line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
        let table = DeTable::parse(text).map_err(|error| {
            source.error(&error, "write TOML: text goes in quotes, and so does a key with brackets".to_owned())
        })?;
        Ok(Self { source, root: Spanned::new(table.span(), DeValue::Table(table.into_inner())) })
    }

    pub fn root(&self) -> Node<'_> {
        Node { source: &self.source, value: &self.root }
    }

    /// The document as a `T`, which checks every key and type.
    pub fn typed<T: Deserialize<'a>>(&self) -> Result<T, InputError> {
        let table = self.root.get_ref().as_table().cloned().unwrap_or_default();
        T::deserialize(Deserializer::from(Spanned::new(self.root.span(), table))).map_err(|error| {
            let general = "`queuecast schema` prints every key with its type";
            // serde puts the unknown key and then the known ones in backquotes.
            let mut names = error.message().split('`').skip(1).step_by(2);
            let remedy = match names.next() {
                Some(unknown) if error.message().starts_with("unknown") => did_you_mean(unknown, names, general),
                _ => general.to_owned(),
            };
            self.source.error(&error, remedy)
        })
    }
}

impl Source {
    fn place(&self, span: &Range<usize>) -> Place {
        Place::new(&self.file, self.line_ends.partition_point(|&end| end < span.start) as u64 + 1)
    }

    fn error(&self, error: &toml::de::Error, remedy: String) -> InputError {
        self.place(&error.span().unwrap_or_default()).blame(InputError::new(error.message().trim_end(), remedy))
    }
}

impl<'a> Node<'a> {
    pub fn place(self) -> Place {
        self.source.place(&self.value.span())
    }

    pub fn error(self, problem: impl Into<String>, remedy: impl Into<String>) -> InputError {
        self.place().blame(InputError::new(problem, remedy))
    }

    /// What lies under these keys, each inside the one before.
    pub fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |node, &key| Some(Self { value: node.value.get_ref().get(key)?, ..node }))
    }

    /// The items of the list under these keys; none if it is absent.
    pub fn items(self, path: &[&str]) -> impl Iterator<Item = Self> + use<'a> {
        let list = self.at(path).and_then(|node| node.value.get_ref().as_array());
        list.into_iter().flatten().map(move |value| Self { value, ..self })
    }

    /// A single value as text.
    pub fn text(self) -> Result<String, InputError> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(yes) => Ok(if *yes { "yes" } else { "no" }.to_owned()),
            DeValue::Datetime(moment) => Ok(moment.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => {
                Err(self.error("expected one value", "write text in quotes, or a number"))
            }
        }
    }

    /// The value under these keys as `parse` reads its text, with any error pointing at it.
    pub fn parsed<T>(
        self,
        path: &[&str],
        parse: impl FnOnce(&str) -> Result<T, InputError>,
    ) -> Result<Option<T>, InputError> {
        self.at(path).map(|node| parse(&node.text()?).map_err(|error| node.place().blame(error))).transpose()
    }

    /// The value under these keys as a setting of `key`.
    pub fn setting(self, path: &[&str], key: &str) -> Result<Option<Setting>, InputError> {
        self.at(path).map(|node| node.as_setting(key.to_owned())).transpose()
    }

    /// The table under these keys as settings.
    pub fn settings(self, path: &[&str]) -> Result<Vec<Setting>, InputError> {
        self.entries(path)?.into_iter().map(|(key, node)| node.as_setting(key)).collect()
    }

    /// The table of lists under these keys.
    pub fn axes(self, path: &[&str]) -> Result<Vec<Axis>, InputError> {
        let axis = |(key, node): (String, Self)| {
            let values: Vec<String> = node.items(&[]).map(Self::text).collect::<Result<_, _>>()?;
            if values.is_empty() {
                return Err(node.error(format!("{key} needs a list of values"), r#"write them as ["a", "b"]"#));
            }
            Ok(Axis { key, values, place: node.place() })
        };
        self.entries(path)?.into_iter().map(axis).collect()
    }

    fn as_setting(self, key: String) -> Result<Setting, InputError> {
        Ok(Setting { key, value: self.text()?, place: self.place() })
    }

    /// The entries of a table. A key with dots means the same with and without quotes.
    fn entries(self, path: &[&str]) -> Result<Vec<(String, Self)>, InputError> {
        let Some(node) = self.at(path) else { return Ok(Vec::new()) };
        let table = node.value.get_ref().as_table();
        let table = table.ok_or_else(|| node.error("expected a table", r#"write { "KEY" = VALUE }"#))?;
        let mut entries = Vec::new();
        for (key, value) in table {
            let child = Self { value, ..self };
            if value.get_ref().is_table() {
                entries.extend(child.entries(&[])?.into_iter().map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)));
            } else {
                entries.push((key.to_string(), child));
            }
        }
        Ok(entries)
    }
}
