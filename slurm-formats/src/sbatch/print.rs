//! Options as they would be typed.

use std::fmt::Display;

use sim_core::workload::{
    Array, Dependencies, Dependency, DependencyKind, Distribution, GresCount, JobOptions, Moment, Resources, Spread,
};
use sim_core::{Limit, MINUTE, Mib};

use super::constraint;
use super::lists::DEPENDENCY_KINDS;
use super::settings::{EXCLUSIVE, HINTS, SPREADS};
use crate::values::{Clock, duration_text, time_limit_text};
use crate::{display, hostlist};

/// The options, quoted for a shell. Reading the line gives them back.
pub fn line(options: &JobOptions, time_limit: Option<Limit>, clock: &Clock) -> String {
    let moment = |moment| match moment {
        Moment::AfterSubmit(delay) => format!("now{delay:+}"),
        Moment::At(time) => clock.text(time),
    };
    let mut line = Line::default();
    line.list("-p ", &options.partitions);
    line.value("-A ", options.account.as_ref());
    line.list("-q ", &options.qos);
    line.counts(&options.resources);
    line.amounts(&options.resources);
    line.placement(&options.resources);
    line.list("--reservation=", &options.reservations);
    line.list("-L ", options.licences.iter().map(|(name, count)| format!("{name}:{count}")));
    line.value("-J ", options.name.as_ref());
    line.value("--comment=", options.comment.as_ref());
    line.value("--begin=", options.begin.map(moment));
    line.value("--deadline=", options.deadline.map(moment));
    line.value("--nice=", Some(options.nice).filter(|&nice| nice != 0));
    line.flag("--hold", options.hold);
    line.flag("--requeue", options.requeue == Some(true));
    line.flag("--no-requeue", options.requeue == Some(false));
    line.flag("--no-kill", options.no_kill);
    line.value("--immediate=", options.immediate);
    line.value("--array=", options.array.as_ref().map(array));
    line.value("-d ", dependencies(&options.dependencies));
    line.value("--kill-on-invalid-dep=", options.kill_on_invalid_dependency.map(|on| if on { "yes" } else { "no" }));
    line.value("--time-min=", options.time_min.map(limit));
    line.value("-t ", time_limit.map(limit));
    line.0.join(" ")
}

#[derive(Default)]
struct Line(Vec<String>);

impl Line {
    fn flag(&mut self, option: &str, present: bool) {
        if present {
            self.0.push(option.to_owned());
        }
    }

    fn value(&mut self, option: &str, value: Option<impl Display>) {
        let Some(value) = value.map(|value| value.to_string()) else { return };
        let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c));
        let quoted = if is_plain { None } else { shlex::try_quote(&value).ok() };
        self.0.push(format!("{option}{}", quoted.as_deref().unwrap_or(&value)));
    }

    fn list(&mut self, option: &str, items: impl IntoIterator<Item: Display>) {
        let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
        self.value(option, (!items.is_empty()).then(|| items.join(",")));
    }

    fn counts(&mut self, resources: &Resources) {
        let range = |(least, most)| if least == most { format!("{least}") } else { format!("{least}-{most}") };
        self.value("-N ", resources.nodes.map(range));
        self.flag("--use-min-nodes", resources.use_min_nodes);
        self.value("-n ", resources.tasks);
        self.value("-c ", resources.cpus_per_task);
        self.value("--mincpus=", resources.min_cpus_per_node);
        self.value("--ntasks-per-node=", resources.tasks_per_node);
        self.value("--ntasks-per-socket=", resources.tasks_per_socket);
        self.value("--ntasks-per-core=", resources.tasks_per_core);
        self.value("--ntasks-per-gpu=", resources.tasks_per_gpu);
        let shape = [resources.sockets_per_node, resources.cores_per_socket, resources.threads_per_core];
        if resources.node_shape_typed {
            self.value(
                "-B ",
                Some(shape.map(|count| count.map_or("*".to_owned(), |count| count.to_string())).join(":")),
            );
        } else {
            let options = ["--sockets-per-node=", "--cores-per-socket=", "--threads-per-core="];
            options.into_iter().zip(shape).for_each(|(option, count)| self.value(option, count));
        }
        self.value("--hint=", resources.hint.map(|hint| word(&HINTS, hint)));
    }

    fn amounts(&mut self, resources: &Resources) {
        let named = |gres: &GresCount| format!("{}:{}", gres.name, typed_count(gres));
        self.list("--gres=", resources.gres.iter().map(named));
        self.list("-G ", resources.gpus.iter().map(typed_count));
        self.list("--gpus-per-node=", resources.gpus_per_node.iter().map(typed_count));
        self.list("--gpus-per-socket=", resources.gpus_per_socket.iter().map(typed_count));
        if resources.gres_per_task.iter().all(|gres| gres.name == "gpu") {
            self.list("--gpus-per-task=", resources.gres_per_task.iter().map(typed_count));
        } else {
            self.list("--tres-per-task=", resources.gres_per_task.iter().map(|gres| format!("gres/{}", named(gres))));
        }
        self.value("--cpus-per-gpu=", resources.cpus_per_gpu);
        let binding = |enforce| if enforce { "enforce-binding" } else { "disable-binding" };
        self.value("--gres-flags=", resources.enforce_binding.map(binding));
        self.value("--mem=", resources.memory_per_node.map(memory));
        self.value("--mem-per-cpu=", resources.memory_per_cpu.map(memory));
        self.value("--mem-per-gpu=", resources.memory_per_gpu.map(memory));
        self.value("--tmp=", resources.tmp_disk.map(memory));
    }

    fn placement(&mut self, resources: &Resources) {
        let hosts =
            |names: &[String]| (!names.is_empty()).then(|| hostlist::compress(names.iter().map(String::as_str)));
        self.value("-C ", resources.constraint.as_ref().map(constraint::text));
        self.value("--prefer=", resources.prefer.as_ref().map(constraint::text));
        self.value("-w ", hosts(&resources.required_nodes));
        self.value("-x ", hosts(&resources.excluded_nodes));
        match resources.exclusive.map(|exclusive| word(&EXCLUSIVE, exclusive)) {
            Some("") => self.flag("--exclusive", true),
            scope => self.value("--exclusive=", scope),
        }
        self.flag("--oversubscribe", resources.oversubscribe);
        self.flag("--overcommit", resources.overcommit);
        self.flag("--contiguous", resources.contiguous);
        self.flag("--spread-job", resources.spread);
        self.value("--core-spec=", resources.core_spec);
        self.value("-m ", distribution(resources.distribution));
        let wait = |seconds| format!("@{}", duration_text(seconds));
        let switches =
            |(count, patience): (u32, Option<_>)| format!("{count}{}", patience.map(wait).unwrap_or_default());
        self.value("--switches=", resources.switches.map(switches));
        self.value("--segment=", resources.segment);
    }
}

/// The first word of a table that has this meaning.
fn word<T: PartialEq>(table: &[(&'static str, T)], meaning: T) -> &'static str {
    table.iter().find(|(_, known)| *known == meaning).map_or("", |(word, _)| word)
}

fn limit(limit: Limit) -> String {
    let minutes = limit.seconds().filter(|seconds| seconds % MINUTE == 0).map(|seconds| seconds / MINUTE);
    minutes.map_or_else(|| time_limit_text(limit), |minutes| minutes.to_string())
}

fn memory(Mib(amount): Mib) -> String {
    if amount > 0 && amount % 1024 == 0 { format!("{}G", amount / 1024) } else { amount.to_string() }
}

fn typed_count(gres: &GresCount) -> String {
    gres.model.as_ref().map_or_else(|| gres.count.to_string(), |model| format!("{model}:{}", gres.count))
}

fn array(array: &Array) -> String {
    let throttle = array.throttle.map(|most| format!("%{most}")).unwrap_or_default();
    display::ranges(&array.tasks) + &throttle
}

fn distribution(distribution: Distribution) -> Option<String> {
    let level = |spread| match spread {
        Some(Spread::Plane(size)) => format!("plane={size}"),
        other => word(&SPREADS, other).to_owned(),
    };
    match distribution {
        Distribution { nodes, sockets: None } => nodes.map(|nodes| level(Some(nodes))),
        Distribution { nodes, sockets } => Some(format!("{}:{}", level(nodes), level(sockets))),
    }
}

fn dependencies(dependencies: &Dependencies) -> Option<String> {
    let condition = |condition: &Dependency| {
        let Dependency::On { kind, job, task } = *condition else { return "singleton".to_owned() };
        let (kind, delay) = match kind {
            DependencyKind::After(delay) if delay > 0 => (DependencyKind::After(0), format!("+{}", delay / MINUTE)),
            other => (other, String::new()),
        };
        let task = task.map(|task| format!("_{task}")).unwrap_or_default();
        format!("{}:{}{task}{delay}", word(&DEPENDENCY_KINDS, kind), job.0.wrapping_add(1))
    };
    let conditions: Vec<String> = dependencies.conditions.iter().map(condition).collect();
    (!conditions.is_empty()).then(|| conditions.join(if dependencies.any { "?" } else { "," }))
}
