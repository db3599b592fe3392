//! What somebody needs to repeat a result.

use serde::{Deserialize, Serialize};

use crate::{Cluster, Jobs, Stamp, Study};

/// The inputs behind a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The scenario's title.
    pub title: Option<String>,
    /// The version of queuecast.
    pub queuecast: String,
    /// The arguments that give these inputs on the command line.
    pub arguments: Vec<String>,
    /// Every file that was read.
    pub files: Vec<InputFile>,
    /// The changes that the baseline has, as `KEY=VALUE`.
    pub settings: Vec<String>,
    /// The seed.
    pub seed: u64,
}

/// A file that a result depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFile {
    /// Its path as given.
    pub path: String,
    /// Its content; `None` for a pipe, which can be read only once.
    pub stamp: Option<Stamp>,
}

impl Study {
    /// Describes the inputs. This reads each file again.
    pub fn provenance(&self) -> Provenance {
        let files = self.input_files().into_iter().map(|path| InputFile {
            stamp: path.is_file().then(|| Stamp::of_file(&path).ok()).flatten(),
            path: path.display().to_string(),
        });
        let settings = self.scenario.release.iter().chain(&self.scenario.settings);
        Provenance {
            title: self.scenario.title.clone(),
            queuecast: env!("CARGO_PKG_VERSION").to_owned(),
            arguments: self.arguments(),
            files: files.collect(),
            settings: settings.map(ToString::to_string).collect(),
            seed: self.scenario.seed,
        }
    }

    /// The scenario file, and options for all that it does not say itself.
    fn arguments(&self) -> Vec<String> {
        let scenario = &self.scenario;
        let filed = scenario.file.as_ref().and_then(|file| file.is_file().then(|| crate::Scenario::read(file).ok())?);
        let filed = filed.map(|filed| options(&filed)).unwrap_or_default();
        let typed = options(scenario).into_iter().filter(|option| !filed.contains(option));
        let file = scenario.file.iter().map(|file| file.display().to_string());
        file.chain(typed.flat_map(|(flag, value)| [flag.to_owned(), value])).collect()
    }
}

fn options(scenario: &crate::Scenario) -> Vec<(&'static str, String)> {
    let mut options = Vec::new();
    if let Some(Cluster::Conf(conf)) = &scenario.cluster {
        options.push(("--conf", conf.display().to_string()));
    }
    if let Some(Jobs::File(jobs)) = &scenario.jobs {
        options.push(("--jobs", jobs.display().to_string()));
    }
    options.extend(scenario.setup.iter().map(|setup| ("--setup", setup.display().to_string())));
    options.extend(scenario.ignore.iter().map(|key| ("--ignore", key.clone())));
    options.extend(scenario.release.iter().map(|release| ("--slurm-version", release.value.clone())));
    options.extend(scenario.timezone.iter().map(|zone| ("--timezone", zone.value.clone())));
    options.extend(scenario.columns.iter().map(|columns| ("--columns", columns.clone())));
    options.extend((scenario.seed != 0).then(|| ("--seed", scenario.seed.to_string())));
    options.extend(scenario.settings.iter().map(|setting| ("--set", setting.to_string())));
    options
}
