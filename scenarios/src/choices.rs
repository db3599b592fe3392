//! The keys that are not Slurm's: the policy, the release, changes to the workload and what the metrics cover.

use sim_core::Seconds;
use sim_core::metrics::MetricOptions;
use sim_core::policy::{self, Algorithm, Custom};
use sim_core::release::Release;
use slurm_formats::InputError;
use slurm_formats::values::{self, closest, did_you_mean, quoted};
use workloads::Transforms;

use crate::Setting;
use crate::measure::amount;

/// The name of Slurm's own policy.
pub(crate) const SLURM: &str = "slurm";

const KEYS: [&str; 8] = [
    "slurm_version",
    "horizon",
    "metrics.warm_up",
    "metrics.cool_down",
    "power.node_idle",
    "power.node_busy",
    "power.gpu_idle",
    "power.gpu_busy",
];

/// A list of settings, sorted by whom they concern.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Choices {
    is_textbook: bool,
    policy: policy::Settings,
    pub release: Option<Release>,
    pub transforms: Transforms,
    pub metrics: MetricOptions,
    pub horizon: Option<Seconds>,
    /// The rest, which belong to the cluster's files.
    pub for_site: Vec<Setting>,
}

impl Choices {
    /// A later setting wins over an earlier one.
    pub fn of<'a>(settings: impl IntoIterator<Item = &'a Setting>, customs: &[Custom]) -> Result<Self, InputError> {
        let mut choices = Self::default();
        for setting in settings {
            choices.take(setting, customs).map_err(|error| setting.place.blame(error))?;
        }
        Ok(choices)
    }

    /// The policy, unless it is Slurm's own.
    pub fn textbook(&self) -> Option<&policy::Settings> {
        self.is_textbook.then_some(&self.policy)
    }

    /// Whether `policy.*` keys were given to Slurm's policy, which has no use for them.
    pub fn has_unused_policy_keys(&self) -> bool {
        !self.is_textbook && self.policy != policy::Settings::of(self.policy.algorithm.clone())
    }

    fn take(&mut self, setting: &Setting, customs: &[Custom]) -> Result<(), InputError> {
        let (key, value) = (setting.key.to_ascii_lowercase(), setting.value.as_str());
        let given = (!value.eq_ignore_ascii_case("unset")).then_some(value);
        match key.split_once('.').unwrap_or((&key, "")) {
            ("policy", "") => self.choose_policy(given.unwrap_or(SLURM), customs)?,
            ("policy", _) if policy::Settings::KEYS.contains(&key.as_str()) => {
                let refused = |error: policy::SettingError| bad_value(setting, error.to_string());
                self.policy.set(&key, value).map_err(refused)?;
            }
            ("slurm_version", "") => {
                let release = given.map(str::parse).transpose();
                self.release =
                    release.map_err(|_| bad_value(setting, "write a release such as 26.05, 24.11 or 23.02.6"))?;
            }
            ("horizon", "") => self.horizon = given.map(seconds).transpose()?,
            ("workload", rest) => self.transforms.set(rest, value)?,
            ("metrics", "warm_up") => self.metrics.warm_up = given.map(seconds).transpose()?.unwrap_or(0),
            ("metrics", "cool_down") => self.metrics.cool_down = given.map(seconds).transpose()?,
            ("power", part) if KEYS.contains(&key.as_str()) => {
                let watts = given.map_or(Ok(0.0), values::decimal).ok().filter(|watts| *watts >= 0.0);
                let power = self.metrics.power.get_or_insert_default();
                *match part {
                    "node_idle" => &mut power.node_idle,
                    "node_busy" => &mut power.node_busy,
                    "gpu_idle" => &mut power.gpu_idle,
                    _ => &mut power.gpu_busy,
                } = watts.ok_or_else(|| bad_value(setting, "give watts as a number, such as 350"))?;
            }
            ("policy" | "metrics" | "power", _) => {
                let remedy = did_you_mean(&key, own_keys(), &format!("such keys are {}", listed(own_keys())));
                return Err(InputError::new(format!("unknown key {}", quoted(&setting.key)), remedy));
            }
            _ => self.for_site.push(setting.clone()),
        }
        Ok(())
    }

    fn choose_policy(&mut self, name: &str, customs: &[Custom]) -> Result<(), InputError> {
        self.is_textbook = !name.eq_ignore_ascii_case(SLURM);
        if let Some(custom) = customs.iter().find(|custom| custom.name().eq_ignore_ascii_case(name)) {
            self.policy.algorithm = Algorithm::Custom(custom.clone());
        } else if self.is_textbook && self.policy.set("policy", name).is_err() {
            let textbook = policy::Settings::ALGORITHMS.map(|(name, _)| name);
            let names = [SLURM].into_iter().chain(textbook).chain(customs.iter().map(Custom::name));
            let remedy = did_you_mean(name, names.clone(), &format!("the policies are {}", listed(names)));
            return Err(InputError::new(format!("unknown policy {}", quoted(name)), remedy));
        }
        Ok(())
    }
}

/// Adds our own keys to the suggestion for a key that the cluster's files do not know.
pub(crate) fn suggest_own_key(key: &str, error: InputError) -> InputError {
    match closest(key, own_keys().chain(["workload.load"])) {
        Some(meant) => InputError { remedy: did_you_mean(key, [meant], ""), ..error },
        None => error,
    }
}

fn own_keys<'a>() -> impl Iterator<Item = &'a str> {
    KEYS.into_iter().chain(policy::Settings::KEYS)
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

fn bad_value(setting: &Setting, remedy: impl Into<String>) -> InputError {
    InputError::new(format!("{} cannot be {}", setting.key, quoted(&setting.value)), remedy)
}

fn seconds(text: &str) -> Result<Seconds, InputError> {
    let length = amount(text).ok().filter(|&length| (0.0..=values::MAX_DURATION as f64).contains(&length));
    let length = length.filter(|_| !text.ends_with('%')).map(|length| length.round() as Seconds);
    length.ok_or_else(|| {
        InputError::new(format!("{} is no length of time", quoted(text)), "write such as 3600, 12h or 2d")
    })
}
