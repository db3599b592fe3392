//! What a user can change in a request.

use sim_core::workload::{Exclusive, GresCount, JobOptions, Resources};
use sim_core::{Limit, MINUTE, Mib, Site};
use slurm_formats::sbatch::Submission;

use super::search::{Edit, applied, together};
use super::{Change, Fix, Goal};
use crate::explain::bench::Bench;

/// More fixes than this are not read.
const MOST_FIXES: usize = 3;
/// Other partitions, accounts and QOS that are tried.
const MOST_ALTERNATIVES: usize = 24;
const GIB: u64 = 1024;

/// What an edit is about. One fix of each topic is enough, and earlier topics change the job less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    MoreTasks,
    DefaultMemory,
    Time,
    Memory,
    MoreNodes,
    Layout,
    CpusPerGpu,
    Cpus,
    Devices,
    FewerNodes,
    /// Giving up a demand altogether, which is proposed only if nothing milder works.
    Demands,
    Standing,
    Partition,
}

#[derive(Default)]
struct Edits(Vec<(Topic, Edit<Submission>)>);

pub(super) fn fixes(bench: &mut Bench<'_>, submission: &Submission, goal: Goal) -> Vec<Fix> {
    let mut all = Edits::default();
    all.override_defaults(bench.site(), submission, goal);
    if matches!(goal, Goal::Runs | Goal::StartsBy(_)) {
        all.shrink(bench.site(), submission);
        all.drop_options();
        all.go_elsewhere(bench.site(), &bench.inputs.user, &submission.options);
    }
    all.0.retain(|(_, edit)| edit.from != edit.to);
    all.0.sort_by_key(|(topic, _)| *topic);
    let (topics, edits): (Vec<Topic>, Vec<_>) = all.0.into_iter().unzip();
    let (mut fixes, mut covered) = (Vec::new(), Vec::new());
    let verified = |bench: &mut Bench<'_>, changed: Submission| {
        let rounder = Some(in_whole_gigabytes(&changed))
            .filter(|_| changed.options.resources.memory_per_node != submission.options.resources.memory_per_node);
        rounder
            .into_iter()
            .chain([changed])
            .find_map(|changed| goal.fix(bench, &changed, Change::Request(Box::new(changed.clone()))))
    };
    for (position, edit) in edits.iter().enumerate() {
        let is_needless = topics[position] == Topic::Demands && !fixes.is_empty();
        if fixes.len() == MOST_FIXES || covered.contains(&topics[position]) || is_needless {
            continue;
        }
        let value = edit.nearest(submission, &mut |changed| changed != submission && goal.seems_met(bench, changed));
        if let Some(fix) = value.and_then(|value| verified(bench, applied(&edits, &[(position, value)], submission))) {
            fixes.push(fix);
            covered.push(topics[position]);
        }
    }
    if covered.iter().all(|&topic| topic == Topic::Partition) {
        let lessening = (0..edits.len())
            .filter(|&position| !matches!(topics[position], Topic::MoreNodes | Topic::Standing | Topic::Partition));
        let choice = together(&edits, lessening, submission, &mut |changed| goal.seems_met(bench, changed));
        fixes.splice(..0, choice.and_then(|choice| verified(bench, applied(&edits, &choice, submission))));
    }
    fixes
}

fn in_whole_gigabytes(submission: &Submission) -> Submission {
    let mut rounded = submission.clone();
    if let Some(Mib(amount)) = rounded.options.resources.memory_per_node.as_mut().filter(|amount| amount.0 >= 16 * GIB)
    {
        *amount -= *amount % GIB;
    }
    rounded
}

fn gres_lists(resources: &mut Resources) -> [&mut Vec<GresCount>; 5] {
    let Resources { gres, gpus, gpus_per_node, gpus_per_socket, gres_per_task, .. } = resources;
    [gres, gpus, gpus_per_node, gpus_per_socket, gres_per_task]
}

type Field<T> = fn(&mut Resources) -> &mut Option<T>;

impl Edits {
    fn switch(&mut self, topic: Topic, apply: impl Fn(&mut JobOptions) + 'static) {
        self.0.push((topic, Edit::switch(move |submission: &mut Submission| apply(&mut submission.options))));
    }

    fn amount(&mut self, topic: Topic, from: u64, apply: impl Fn(&mut Resources, u64) + 'static) {
        self.0.push((
            topic,
            Edit::amount(from, 1, move |job: &mut Submission, value| apply(&mut job.options.resources, value)),
        ));
    }

    fn count(&mut self, topic: Topic, from: u64, to: u64, apply: impl Fn(&mut Resources, u64) + 'static) {
        self.0.push((
            topic,
            Edit::count(from, to, move |job: &mut Submission, value| apply(&mut job.options.resources, value)),
        ));
    }

    /// Options that take the place of a default.
    fn override_defaults(&mut self, site: &Site, submission: &Submission, goal: Goal) {
        let asked = &submission.options.resources;
        let typed = asked.memory_per_node.or(asked.memory_per_cpu).is_some();
        if !typed && (asked.memory_per_gpu.is_none() || matches!(goal, Goal::Packs(_))) {
            if asked.exclusive == Some(Exclusive::Node) {
                self.switch(Topic::DefaultMemory, |job| job.resources.memory_per_node = Some(Mib::ZERO));
            }
            let most = site.nodes.iter().map(|node| node.memory.0).max().unwrap_or(0);
            self.amount(Topic::DefaultMemory, most + 1, |asked, value| {
                (asked.memory_per_node, asked.memory_per_gpu) = (Some(Mib(value)), None);
            });
        }
        let defaults = site.partitions.iter().map(|partition| &partition.defaults).chain([&site.defaults]);
        let most = defaults.filter_map(|defaults| defaults.cpus_per_gpu).max();
        let has_gpus = gres_lists(&mut asked.clone()).into_iter().flatten().any(|gres| gres.name == "gpu");
        if let Some(most) = most.filter(|_| has_gpus && asked.cpus_per_task.or(asked.cpus_per_gpu).is_none()) {
            self.amount(Topic::CpusPerGpu, most.into(), |asked, value| asked.cpus_per_gpu = Some(value as u32));
        }
    }

    /// Less of each number that was typed; or more nodes.
    fn shrink(&mut self, site: &Site, submission: &Submission) {
        let asked = &mut submission.options.resources.clone();
        let longest = submission.time_limit.unwrap_or(Limit::UNLIMITED).or_a_year() / MINUTE + 1;
        let set_time = |job: &mut Submission, minutes| job.time_limit = Some(Limit::of_minutes(minutes as i64));
        self.0.push((Topic::Time, Edit::amount(longest as u64, 1, set_time)));
        let amounts: [Field<Mib>; 4] =
            [|r| &mut r.memory_per_node, |r| &mut r.memory_per_cpu, |r| &mut r.memory_per_gpu, |r| &mut r.tmp_disk];
        for field in amounts {
            if let Some(Mib(from)) = *field(asked) {
                let from =
                    if from == 0 { site.nodes.iter().map(|node| node.memory.0).max().unwrap_or(1) } else { from };
                self.amount(Topic::Memory, from, move |asked, value| *field(asked) = Some(Mib(value)));
            }
        }
        let counts: [(Topic, Field<u32>); 6] = [
            (Topic::CpusPerGpu, |r| &mut r.cpus_per_gpu),
            (Topic::Cpus, |r| &mut r.cpus_per_task),
            (Topic::Cpus, |r| &mut r.tasks_per_node),
            (Topic::Cpus, |r| &mut r.tasks_per_gpu),
            (Topic::Cpus, |r| &mut r.min_cpus_per_node),
            (Topic::Cpus, |r| &mut r.tasks),
        ];
        for (topic, field) in counts {
            if let Some(from) = *field(asked) {
                self.count(topic, from.into(), 1, move |asked, value| *field(asked) = Some(value as u32));
            }
        }
        for (list, entries) in gres_lists(asked).into_iter().enumerate() {
            for (index, entry) in entries.iter().enumerate() {
                self.count(Topic::Devices, entry.count, 1, move |asked, value| {
                    gres_lists(asked)[list].get_mut(index).into_iter().for_each(|entry| entry.count = value);
                });
            }
        }
        let set_nodes = |asked: &mut Resources, nodes| asked.nodes = Some((nodes as u32, nodes as u32));
        let (least, most) = asked.nodes.map_or((0, 0), |(least, most)| (least.into(), most.into()));
        let useful = asked.tasks.map_or(site.nodes.len() as u64, |tasks| site.nodes.len().min(tasks as usize) as u64);
        self.count(Topic::MoreNodes, most, useful.max(most), set_nodes);
        self.count(Topic::FewerNodes, if most > least { most } else { least.max(1) }, 1, set_nodes);
        if let Some(tasks) = asked.tasks.map(u64::from) {
            let fewest = site.partitions.iter().map(|partition| partition.min_nodes.into()).max().unwrap_or(0);
            self.count(Topic::MoreTasks, tasks, tasks.max(fewest).max(least), |asked, value| {
                asked.tasks = Some(value as u32)
            });
        }
        for (index, &(_, from)) in submission.options.licences.iter().enumerate() {
            let set = move |job: &mut Submission, value| {
                job.options.licences.get_mut(index).into_iter().for_each(|entry| entry.1 = value)
            };
            self.0.push((Topic::Devices, Edit::amount(from, 1, set)));
        }
    }

    fn drop_options(&mut self) {
        let layout: [fn(&mut Resources); 14] = [
            |r| r.enforce_binding = None,
            |r| (r.hint, r.threads_per_core) = (None, None),
            |r| r.tasks_per_core = None,
            |r| r.tasks_per_socket = None,
            |r| (r.sockets_per_node, r.cores_per_socket) = (None, None),
            |r| (r.contiguous, r.spread) = (false, false),
            |r| (r.switches, r.segment) = (None, None),
            |r| r.distribution = Default::default(),
            |r| r.oversubscribe = false,
            |r| r.excluded_nodes.clear(),
            |r| r.required_nodes.clear(),
            |r| r.exclusive = None,
            |r| r.core_spec = None,
            |r| r.prefer = None,
        ];
        let demands: [fn(&mut Resources); 11] = [
            |r| r.memory_per_gpu = None,
            |r| r.memory_per_cpu = None,
            |r| r.cpus_per_gpu = None,
            |r| r.tmp_disk = None,
            |r| gres_lists(r).into_iter().flatten().for_each(|gres| gres.model = None),
            |r| r.constraint = None,
            |r| r.tasks_per_node = None,
            |r| r.tasks_per_gpu = None,
            |r| r.nodes = None,
            |r| r.gpus_per_node.clear(),
            |r| gres_lists(r).into_iter().for_each(Vec::clear),
        ];
        layout.into_iter().for_each(|drop| self.switch(Topic::Layout, move |job| drop(&mut job.resources)));
        demands.into_iter().for_each(|drop| self.switch(Topic::Demands, move |job| drop(&mut job.resources)));
        let others: [fn(&mut JobOptions); 8] = [
            |job| job.hold = false,
            |job| job.time_min = None,
            |job| job.deadline = None,
            |job| job.nice = 0,
            |job| job.reservations.clear(),
            |job| job.licences.clear(),
            |job| job.qos.clear(),
            |job| job.account = None,
        ];
        others.into_iter().for_each(|drop| self.switch(Topic::Standing, drop));
    }

    /// Another QOS, account or partition; the job's own partitions come first.
    fn go_elsewhere(&mut self, site: &Site, user: &str, options: &JobOptions) {
        let accounting = &site.accounting;
        for qos in accounting.qos.iter().take(MOST_ALTERNATIVES).map(|qos| qos.name.clone()) {
            self.switch(Topic::Standing, move |job| job.qos = vec![qos.clone()]);
        }
        let own = accounting.associations.iter().filter(|association| association.user.as_deref() == Some(user));
        for account in own.take(MOST_ALTERNATIVES).map(|association| association.account.clone()) {
            self.switch(Topic::Standing, move |job| job.account = Some(account.clone()));
        }
        let names = options.partitions.iter().chain(site.partitions.iter().map(|partition| &partition.name));
        for name in names.take(MOST_ALTERNATIVES) {
            let only = vec![name.clone()];
            self.switch(Topic::Partition, move |job| job.partitions.clone_from(&only));
        }
    }
}
