//! The choice of a policy, and its keys and values.

use std::fmt;
use std::sync::Arc;

use super::{Backfilling, Conservative, Estimate, Order, Policy};

/// Which policy runs, and how it sees the queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// `policy`.
    pub algorithm: Algorithm,
    /// `policy.reservations`: how many blocked jobs `easy` and `backfill` reserve for.
    pub reservations: u32,
    /// `policy.order`.
    pub order: Order,
    /// `policy.estimate`.
    pub estimate: Estimate,
    /// `policy.estimate_error`: a noisy estimate is up to `1 + error` times too long or too short.
    pub estimate_error: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Easy,
            reservations: 1,
            order: Order::Arrival,
            estimate: Estimate::Limit,
            estimate_error: 0.5,
        }
    }
}

/// A textbook policy or one's own.
#[derive(Clone, Debug, PartialEq)]
pub enum Algorithm {
    /// Starts the head of the queue while it fits.
    Fcfs,
    /// Backfills around reservations for the first blocked jobs, one unless more are asked for.
    Easy,
    /// Promises every job a start when it arrives, and only ever moves that earlier.
    Conservative,
    /// Any other.
    Custom(Custom),
}

/// A named way to make a fresh policy for each run.
#[derive(Clone)]
pub struct Custom {
    name: String,
    make: Arc<dyn Fn() -> Box<dyn Policy> + Send + Sync>,
}

impl Custom {
    /// A policy that results call by this name.
    pub fn new<P: Policy + 'static>(name: impl Into<String>, make: impl Fn() -> P + Send + Sync + 'static) -> Self {
        Self { name: name.into(), make: Arc::new(move || Box::new(make())) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Custom").field(&self.name).finish()
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Why a key or value was not taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SettingError {
    /// It is none of [`Settings::KEYS`].
    UnknownKey,
    /// The value must be one of these.
    OneOf(Vec<&'static str>),
    /// The value must be as described.
    Expected(&'static str),
}

impl fmt::Display for SettingError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey => write!(formatter, "the keys of a policy are {}", Settings::KEYS.join(", ")),
            Self::OneOf(names) => write!(formatter, "expected one of {}", names.join(", ")),
            Self::Expected(what) => write!(formatter, "expected {what}"),
        }
    }
}

impl std::error::Error for SettingError {}

impl Settings {
    /// The keys that [`Settings::set`] takes.
    pub const KEYS: [&str; 5] =
        ["policy", "policy.reservations", "policy.order", "policy.estimate", "policy.estimate_error"];

    /// The textbook policies by name.
    pub const ALGORITHMS: [(&str, Algorithm); 4] = [
        ("fcfs", Algorithm::Fcfs),
        ("easy", Algorithm::Easy),
        ("conservative", Algorithm::Conservative),
        ("backfill", Algorithm::Easy),
    ];

    /// The defaults with this algorithm.
    pub fn of(algorithm: Algorithm) -> Self {
        Self { algorithm, ..Self::default() }
    }

    /// Sets one key. Case does not matter, and the value `unset` restores the default.
    ///
    /// ```
    /// # use sim_core::policy::{Order, Settings};
    /// let mut settings = Settings::default();
    /// settings.set("policy.order", "WFP3")?;
    /// assert_eq!(settings.order, Order::Wfp3);
    /// # Ok::<(), sim_core::policy::SettingError>(())
    /// ```
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        let value = value.trim().to_ascii_lowercase().replace('_', "-");
        let given = (value != "unset").then_some(value.as_str());
        let default = Self::default();
        match key.to_ascii_lowercase().as_str() {
            "policy" => self.algorithm = given.map_or(Ok(default.algorithm), |name| pick(&Self::ALGORITHMS, name))?,
            "policy.order" => self.order = given.map_or(Ok(default.order), |name| pick(&Order::NAMES, name))?,
            "policy.estimate" => {
                self.estimate = given.map_or(Ok(default.estimate), |name| pick(&Estimate::NAMES, name))?;
            }
            "policy.reservations" => {
                let count = given.map_or(Some(default.reservations), |text| text.parse().ok());
                self.reservations = count.ok_or(SettingError::Expected("a whole number of reservations, such as 4"))?;
            }
            "policy.estimate_error" => {
                let error = given.map_or(Some(default.estimate_error), |text| text.parse().ok());
                let error = error.filter(|error| (0.0..=1000.0).contains(error));
                self.estimate_error = error.ok_or(SettingError::Expected("a number from 0 to 1000, such as 0.5"))?;
            }
            _ => return Err(SettingError::UnknownKey),
        }
        Ok(())
    }

    /// The algorithm's name.
    pub fn name(&self) -> &str {
        match &self.algorithm {
            Algorithm::Fcfs => "fcfs",
            Algorithm::Easy if self.reservations == 1 => "easy",
            Algorithm::Easy => "backfill",
            Algorithm::Conservative => "conservative",
            Algorithm::Custom(custom) => custom.name(),
        }
    }

    pub(super) fn new_policy(&self) -> Box<dyn Policy> {
        match &self.algorithm {
            Algorithm::Fcfs => Box::new(super::Fcfs),
            Algorithm::Easy => Box::new(Backfilling { reservations: self.reservations }),
            Algorithm::Conservative => Box::new(Conservative),
            Algorithm::Custom(custom) => (custom.make)(),
        }
    }
}

fn pick<T: Clone>(choices: &[(&'static str, T)], name: &str) -> Result<T, SettingError> {
    let found = choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| choice.clone());
    found.ok_or_else(|| SettingError::OneOf(choices.iter().map(|(known, _)| *known).collect()))
}
