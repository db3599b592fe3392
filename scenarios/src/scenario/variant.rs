//! Changes to the inputs: single settings, grids of them, and named variants.

use std::path::Path;
use std::sync::Arc;

use slurm_formats::InputError;
use slurm_formats::values::{decimal, quoted};

/// The line of a scenario file on which something was written, if it was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(Option<(Arc<Path>, u64)>);

impl Place {
    pub(crate) fn new(file: &Arc<Path>, line: u64) -> Self {
        Self(Some((Arc::clone(file), line)))
    }

    /// Whether it is in no file, as an option of the command line is.
    pub(crate) fn is_nowhere(&self) -> bool {
        self.0.is_none()
    }

    /// Points an error here, unless it has a place already.
    pub(crate) fn blame(&self, error: InputError) -> InputError {
        match &self.0 {
            Some((file, line)) => error.at(file, *line),
            None => error,
        }
    }
}

/// One `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The key as typed, such as `partition.gpu.DefMemPerGPU`.
    pub key: String,
    /// The value as typed.
    pub value: String,
    /// Where it was typed.
    pub place: Place,
}

impl Setting {
    /// A setting that no file holds.
    pub fn new(key: impl Into<String>, value: impl ToString) -> Self {
        Self { key: key.into(), value: value.to_string(), place: Place::default() }
    }

    /// Reads `KEY=VALUE`.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        match text.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok(Self::new(key.trim(), value.trim())),
            _ => Err(InputError::new(
                format!("{} is not KEY=VALUE", quoted(text)),
                "write a key and a value, such as partition.gpu.DefMemPerGPU=125000",
            )),
        }
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}={}", self.key, self.value)
    }
}

/// A key and the values that it takes in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The key as typed.
    pub key: String,
    /// The values as typed.
    pub values: Vec<String>,
    /// Where it was typed.
    pub place: Place,
}

impl Axis {
    /// Reads `KEY=A,B,C`. A value that holds commas is quoted, as in CSV.
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let Setting { key, value: list, place } = Setting::parse(text)?;
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes());
        let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
        let values: Vec<String> = record.iter().map(|value| value.trim().to_owned()).collect();
        if values.is_empty() || values.iter().any(String::is_empty) || list.matches('"').count() % 2 == 1 {
            return Err(InputError::new(
                format!("{} has an empty value or an open quote", quoted(text)),
                r#"write KEY=A,B,C; quote a value that holds commas, as in KEY="a,b",unset"#,
            ));
        }
        Ok(Self { key, values, place })
    }

    /// The setting that gives the key this value.
    pub(crate) fn at(&self, value: String) -> Setting {
        Setting { key: self.key.clone(), value, place: self.place.clone() }
    }
}

impl std::fmt::Display for Axis {
    /// As [`Axis::parse`] reads it.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let quote = |value: &String| format!("\"{}\"", value.replace('"', "\"\""));
        let values =
            self.values.iter().map(|value| if value.contains([',', '"']) { quote(value) } else { value.clone() });
        write!(formatter, "{}={}", self.key, values.collect::<Vec<_>>().join(","))
    }
}

/// The inputs with some changes. The default changes nothing: it is the baseline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variant {
    /// Its name; a point of a grid has none.
    pub name: Option<String>,
    /// Changed settings.
    pub settings: Vec<Setting>,
    /// Lines added to slurm.conf.
    pub add: Vec<String>,
    /// Lines added to gres.conf.
    pub gres: Vec<String>,
    /// Hostlists of nodes that are taken out.
    pub remove: Vec<String>,
    /// Hostlists, each with how many times as fast jobs run there.
    pub speed: Vec<Setting>,
    /// What it costs, in any one currency.
    pub cost: Option<f64>,
    /// Where it was typed.
    pub place: Place,
}

impl Variant {
    /// A variant that only changes settings.
    pub fn of(settings: impl IntoIterator<Item = Setting>) -> Self {
        Self { settings: settings.into_iter().collect(), ..Self::default() }
    }

    /// What tables call it: its name, or else its settings.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None if self.settings.is_empty() => "as given".to_owned(),
            None => self.settings.iter().map(Setting::to_string).collect::<Vec<_>>().join(" "),
        }
    }

    /// Its keys with their values.
    pub(crate) fn pairs(&self) -> Vec<(String, String)> {
        self.settings.iter().map(|setting| (setting.key.clone(), setting.value.clone())).collect()
    }

    /// Says which variant an error arose in.
    pub(crate) fn blame(&self, error: InputError) -> InputError {
        if *self == Self::default() {
            return error;
        }
        InputError { problem: format!("{} (in the variant {})", error.problem, quoted(&self.label())), ..error }
    }

    /// Whether it adds, removes or speeds up nodes.
    pub(crate) fn changes_hardware(&self) -> bool {
        !(self.add.is_empty() && self.gres.is_empty() && self.remove.is_empty() && self.speed.is_empty())
    }
}

/// The number that settings give a key, without any unit.
pub(crate) fn number_of(settings: &[(String, String)], key: &str) -> Option<f64> {
    let (_, value) = settings.iter().rfind(|(typed, _)| typed == key)?;
    decimal(value.trim_end_matches(|letter: char| letter.is_ascii_alphabetic())).ok()
}

/// Orders settings whose results are exactly alike: a larger limit or default is safer, and fewer nodes are cheaper.
pub(crate) fn safer_first(a: &[(String, String)], b: &[(String, String)]) -> std::cmp::Ordering {
    let generosity = |settings: &[(String, String)]| -> f64 {
        let sign = |key: &str| if key.to_ascii_lowercase().ends_with(".count") { -1.0 } else { 1.0 };
        settings.iter().filter_map(|(key, _)| Some(sign(key) * number_of(settings, key)?)).sum()
    };
    generosity(b).total_cmp(&generosity(a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_values_keep_their_commas() {
        let axis = Axis::parse(r#"qos.normal.MaxTRESPerUser="cpu=64,gres/gpu=4",unset"#).unwrap();
        assert_eq!(axis.key, "qos.normal.MaxTRESPerUser");
        assert_eq!(axis.values, ["cpu=64,gres/gpu=4", "unset"]);
        assert_eq!(Axis::parse(&axis.to_string()), Ok(axis));
    }

    #[test]
    fn a_list_with_a_gap_is_refused() {
        for text in ["key", "=1", "key=", "key=1,,2", "key=\"1,2"] {
            assert!(Axis::parse(text).is_err(), "{text}");
        }
    }
}
