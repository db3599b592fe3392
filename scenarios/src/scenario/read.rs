//! From a scenario file to a [`Scenario`].

use std::path::Path;

use sim_core::metrics::Grouping;
use slurm_formats::{InputError, text, values};

use super::document::{Document, Node};
use super::format::{self, SCENARIO_FORMAT};
use super::{Cluster, Jobs, Scenario, Variant};
use crate::expect::{Claim, Drift, Expectation, Request, Slack};
use crate::measure::{Bound, Condition, Measure, Relation, amount};
use crate::tune::{Aim, Goal, Range};

impl Scenario {
    /// Reads a scenario file. The files that it names are read by [`Scenario::load`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        Ok(Self { file: Some(path.to_owned()), ..Self::parse(path, &text::read(path)?)? })
    }

    /// Reads the text of a scenario file as if it stood at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, InputError> {
        let document = Document::parse(path, text)?;
        let root = document.root();
        // A later format may have other keys, so its number is looked at first.
        root.parsed(&["format"], check_format)?;
        root.parsed(&["version"], check_format)?;
        let file: format::File = document.typed()?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut settings = Vec::from_iter(root.setting(&["policy"], "policy")?);
        for key in workloads::Transforms::KEYS {
            settings.extend(root.setting(&["workload", key], &format!("workload.{key}"))?);
        }
        settings.extend(root.settings(&["set"])?);
        let expectations = file.expect.into_iter().zip(root.items(&["expect"]));
        Ok(Self {
            title: file.title,
            cluster: file.cluster.conf.map(|conf| Cluster::Conf(folder.join(conf))),
            setup: file.cluster.setup.iter().map(|setup| folder.join(setup)).collect(),
            ignore: file.cluster.ignore,
            release: root.setting(&["cluster", "slurm_version"], "slurm_version")?,
            timezone: root.setting(&["workload", "timezone"], "timezone")?,
            columns: file.workload.columns.clone(),
            jobs: jobs(file.workload, root, folder)?,
            seed: file.seed.unwrap_or_default(),
            settings,
            grid: root.axes(&["vary"])?,
            variants: variants(file.variant, root)?,
            replicates: file.replicates,
            metric: root.parsed(&["metric"], Measure::parse)?.unwrap_or_default(),
            expectations: expectations
                .map(|(typed, node)| expectation(typed, node, folder))
                .collect::<Result<_, _>>()?,
            goal: root.at(&["tune"]).map(|node| goal(&file.tune, node)).transpose()?.unwrap_or_default(),
            ..Self::default()
        })
    }
}

fn check_format(number: &str) -> Result<(), InputError> {
    if number.parse().is_ok_and(|number| (1..=SCENARIO_FORMAT).contains(&number)) {
        return Ok(());
    }
    let problem = format!("this queuecast reads scenario format {SCENARIO_FORMAT}, not {}", values::quoted(number));
    Err(InputError::new(problem, format!("install a newer queuecast, or write format = {SCENARIO_FORMAT}")))
}

fn jobs(typed: format::Workload, root: Node<'_>, folder: &Path) -> Result<Option<Jobs>, InputError> {
    match (typed.jobs, typed.generate.zip(root.at(&["workload", "generate"]))) {
        (Some(_), Some((_, node))) => Err(node.error("the jobs are both read and generated", "keep one of the two")),
        (None, Some((generator, node))) => Ok(Some(Jobs::Generated(Box::new(generator), node.place()))),
        (path, None) => Ok(path.map(|path| Jobs::File(folder.join(path)))),
    }
}

fn variants(typed: Vec<format::Variant>, root: Node<'_>) -> Result<Vec<Variant>, InputError> {
    let mut variants: Vec<Variant> = Vec::new();
    for (format::Variant { name, add, gres, remove, cost, .. }, node) in typed.into_iter().zip(root.items(&["variant"]))
    {
        if variants.iter().any(|earlier| earlier.name.as_ref() == Some(&name)) {
            return Err(node.error(format!("two variants are called {}", values::quoted(&name)), "rename one"));
        }
        node.parsed(&["cost"], values::decimal)?;
        let (settings, speed) = (node.settings(&["set"])?, node.settings(&["speed"])?);
        variants.push(Variant { name: Some(name), settings, add, gres, remove, speed, cost, place: node.place() });
    }
    Ok(variants)
}

const OF_A_METRIC: [&str; 10] =
    ["account", "qos", "below", "at_most", "above", "at_least", "equals", "baseline", "may_rise", "may_fall"];
const OF_A_REQUEST: [&str; 6] = ["runs", "nodes", "cpus", "gpus", "mem_mb", "memory"];

fn expectation(typed: format::Expect, node: Node<'_>, folder: &Path) -> Result<Expectation, InputError> {
    let only_with = |keys: &[&str], needed: &str| match keys.iter().find_map(|key| Some((key, node.at(&[key])?))) {
        Some((key, stray)) => Err(stray.error(format!("{key} goes only with {needed}"), "remove it")),
        None => Ok(()),
    };
    let claim = match (&typed.metric, typed.request.clone()) {
        (Some(_), None) => {
            only_with(&OF_A_REQUEST, "request")?;
            if typed.baseline.is_none() {
                only_with(&["may_rise", "may_fall"], "baseline")?;
            }
            metric_claim(typed, node, folder)?
        }
        (None, Some(options)) => {
            only_with(&OF_A_METRIC, "metric")?;
            let memory = node.parsed(&["mem_mb"], values::memory)?.or(node.parsed(&["memory"], values::memory)?);
            let format::Expect { user, partition, nodes, cpus, gpus, runs, .. } = typed;
            let runs = runs.unwrap_or(true);
            Claim::Request(Request { options, user, runs, partition, nodes, cpus, gpus, memory })
        }
        _ => {
            let remedy = r#"write metric = "p95_wait_s" or request = "-N1 -G4""#;
            return Err(node.error("an expectation needs either a metric or a request", remedy));
        }
    };
    Ok(Expectation { claim, place: node.place() })
}

fn metric_claim(typed: format::Expect, node: Node<'_>, folder: &Path) -> Result<Claim, InputError> {
    let mut measure = node.parsed(&["metric"], Measure::parse)?.expect("the caller saw a metric");
    let groups = [
        (Grouping::Partition, typed.partition),
        (Grouping::Account, typed.account),
        (Grouping::Qos, typed.qos),
        (Grouping::User, typed.user),
    ];
    for group in groups.into_iter().filter_map(|(grouping, name)| Some((grouping, name?))) {
        if measure.group.replace(group).is_some() {
            return Err(node.error("a metric covers one partition, account, QOS or user", "keep one of them"));
        }
    }
    let mut bounds = Vec::new();
    for (key, relation) in Relation::KEYS {
        bounds.extend(node.parsed(&[key], amount)?.map(|limit| Bound { relation, limit }));
    }
    let (may_rise, may_fall) = (node.parsed(&["may_rise"], Slack::parse)?, node.parsed(&["may_fall"], Slack::parse)?);
    let drift = typed.baseline.map(|path| Drift { baseline: folder.join(path), may_rise, may_fall });
    if bounds.is_empty() && drift.is_none() {
        return Err(node.error("the metric has no bound", "add below, at_most, above, at_least, equals or baseline"));
    }
    Ok(Claim::Metric { measure, bounds, drift })
}

fn goal(typed: &format::Tune, node: Node<'_>) -> Result<Goal, InputError> {
    let mut aims = Vec::new();
    for (key, maximise) in [("minimise", false), ("minimize", false), ("maximise", true), ("maximize", true)] {
        aims.extend(node.setting(&[key], key)?.map(|typed| Aim { what: typed.value, maximise, place: typed.place }));
    }
    if aims.len() > 1 {
        return Err(node.error("a search has one objective", "keep one, and make the other a condition in require"));
    }
    let conditions = node.items(&["require"]).filter_map(|item| item.parsed(&[], Condition::parse).transpose());
    Ok(Goal {
        ranges: node.settings(&["range"])?.into_iter().map(Range::parse).collect::<Result<_, _>>()?,
        aim: aims.pop(),
        conditions: conditions.collect::<Result<_, _>>()?,
        prices: node.settings(&["price"])?,
        trials: typed.trials,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Scenario, InputError> {
        Scenario::parse(Path::new("dir/study.toml"), text)
    }

    #[test]
    fn keys_and_values_stay_as_typed() {
        let scenario = parse("[vary]\npartition.gpu.DefMemPerGPU = [60_000, 'unset']\n'workload.load' = [1.0, 1.20]");
        let grid = scenario.unwrap().grid;
        assert_eq!(
            (grid[0].key.as_str(), grid[0].values.join(" ")),
            ("partition.gpu.DefMemPerGPU", "60000 unset".into())
        );
        assert_eq!(grid[1].values, ["1.0", "1.20"]);
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let scenario = parse("[cluster]\nsetup = ['a.cfg']").unwrap();
        assert_eq!(scenario.setup, [Path::new("dir/a.cfg")]);
    }

    #[test]
    fn errors_name_the_line_and_the_remedy() {
        for (text, line, words) in [
            ("title = 'x'\n[clutser]", 2, "cluster"),
            ("\n\nseed = 'x'", 3, "expected u64"),
            ("format = 2\nnew_key = 1", 1, "newer queuecast"),
            ("[vary]\n\nDefMemPerCPU = 1", 3, "list of values"),
            ("[[variant]]\nname = 'a'\n[[variant]]\nname = 'a'", 3, "two variants"),
            ("[[expect]]\nbelow = 1\nmetric = 'p95_wiat_s'", 3, "p95_wait_s"),
            ("[[expect]]\nmetric = 'rejected'", 1, "no bound"),
            ("[[expect]]\nmetric = 'rejected'\nbelow = 'soon'", 3, "soon"),
            ("[[expect]]\nrequest = '-N1'\nbelow = 1", 3, "only with metric"),
            ("[tune]\nrequire = [\n'rejected = 0',\n'rejected']", 4, "condition"),
            ("title = x", 1, "quotes"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(error.line, Some(line), "{text}: {error}");
            assert!(error.to_string().contains(words), "{text}: {error}");
        }
    }
}
