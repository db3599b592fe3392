//! The client's part: from the options as typed to the description that it sends.

use super::Refusal;
use super::gres::{Side, reconcile};
use crate::release::Behaviours;
use crate::workload::{Client, Exclusive, Hint, JobOptions, Resources, Spread};
use crate::{Limit, Site};

/// What `sbatch`, `salloc` or `srun` sends to the controller, and what a submit filter reads and writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JobDescription {
    /// The options, with the counts that the client derives filled in.
    ///
    /// `--gpus-per-node` has moved to the front of `gres`, and a hint has become thread and core counts.
    /// The fields below replace `resources.nodes`.
    pub options: JobOptions,
    /// Slurm's `min_nodes`.
    pub min_nodes: Option<u32>,
    /// Slurm's `max_nodes`.
    pub max_nodes: Option<u32>,
    /// Slurm's `min_cpus`: the fewest CPUs in all.
    pub min_cpus: u32,
    /// The time limit, in whole minutes.
    pub time_limit: Option<Limit>,
    /// What the client printed on the way, which precedes a later refusal.
    pub warnings: Vec<String>,
}

impl JobDescription {
    /// The description that the command builds from these options, or its refusal.
    pub fn new(site: &Site, options: &JobOptions, time_limit: Option<Limit>) -> Result<Self, Refusal> {
        let release = site.release.behaviours();
        if let Some(text) = options.client_error.as_deref().or_else(|| conflict(&options.resources, &release)) {
            return Err(Refusal::by_client(text));
        }
        let mut job = Self {
            options: options.clone(),
            min_nodes: options.resources.nodes.map(|(least, _)| least),
            max_nodes: options.resources.nodes.map(|(_, most)| most),
            min_cpus: 1,
            time_limit: time_limit.map(Limit::in_whole_minutes),
            warnings: Vec::new(),
        };
        job.options.time_min = options.time_min.map(Limit::in_whole_minutes);
        job.tidy_options(site, &release);
        let checked = job.derive_counts(&release).and_then(|()| reconcile(site, &mut job, Side::Client).map(drop));
        match checked {
            Ok(()) => Ok(job),
            Err(refusal) => Err(refusal.after(job.warnings)),
        }
    }

    /// Folds options that stand for others into those.
    fn tidy_options(&mut self, site: &Site, release: &Behaviours) {
        let asked = &mut self.options.resources;
        let per_node = std::mem::take(&mut asked.gpus_per_node);
        asked.gres.splice(..0, per_node);
        if asked.core_spec.is_some() && !site.selection.allow_core_spec {
            asked.core_spec = None;
            let text = "Ignoring -S since it's not allowed by configuration (AllowSpecResourcesUsage = No)";
            self.warnings.push(text.into());
        }
        if asked.oversubscribe && asked.exclusive == Some(Exclusive::Node) {
            asked.exclusive = None;
        }
        asked.enforce_binding = asked.enforce_binding.or(site.selection.enforce_binding.then_some(true));
        asked.min_cpus_per_node = asked.min_cpus_per_node.max(asked.cpus_per_task);
        asked.required_nodes.sort_unstable();
        asked.required_nodes.dedup();
        apply_hint(asked, release);
    }

    /// Works out the counts of nodes, tasks and CPUs from each other.
    fn derive_counts(&mut self, release: &Behaviours) -> Result<(), Refusal> {
        let client = self.options.client;
        let asked = &mut self.options.resources;
        let listed = asked.required_nodes.len() as u32;
        if listed > 0 && (self.min_nodes.is_none() || !release.long_node_list_is_a_pool) {
            self.min_nodes = self.min_nodes.max(Some(listed));
        }
        let nodes = self.min_nodes.unwrap_or(1);
        let fixed_size = self.max_nodes.is_none_or(|most| most == nodes);
        check_shape(asked, nodes, release)?;

        // What the client counts CPUs by, even where it sends no task count.
        let mut tasks = asked.tasks.unwrap_or(1);
        match (asked.tasks, asked.tasks_per_node) {
            (Some(_), _) if self.min_nodes.is_some() => {
                self.max_nodes = self.max_nodes.map(|most| most.min(tasks));
                if tasks < nodes {
                    let text = format!("can't run {tasks} processes on {nodes} nodes, setting nnodes to {tasks}");
                    self.warnings.push(format!("warning: {text}"));
                    (self.min_nodes, self.max_nodes) = (Some(tasks), Some(tasks));
                }
            }
            (Some(_), Some(per_node)) if release.client_derives_nodes_from_tasks => {
                self.min_nodes = Some(tasks.div_ceil(per_node.max(1)));
            }
            (None, Some(per_node)) if fixed_size || client == Client::Srun => {
                tasks = nodes.saturating_mul(per_node);
                if client == Client::Srun || release.client_derives_tasks_from_nodes {
                    asked.tasks = Some(tasks);
                }
            }
            (None, None) if fixed_size && (self.min_nodes.is_some() || asked.node_shape_typed) => {
                let factors = [asked.sockets_per_node, asked.cores_per_socket, asked.threads_per_core];
                let needed = if client == Client::Srun { factors.len() } else { 1 };
                tasks = nodes;
                if factors.iter().flatten().count() >= needed {
                    tasks = factors.into_iter().flatten().fold(nodes, u32::saturating_mul);
                    asked.tasks = Some(tasks);
                }
            }
            _ => {}
        }
        self.min_cpus = if asked.overcommit {
            nodes.min(asked.tasks.unwrap_or(nodes)).max(1)
        } else {
            tasks.saturating_mul(asked.cpus_per_task.unwrap_or(1))
        };
        Ok(())
    }
}

/// The client's message for options that exclude each other.
fn conflict(asked: &Resources, release: &Behaviours) -> Option<&'static str> {
    let per_gpu = asked.tasks_per_gpu.is_some();
    let gpus_as_gres = asked.gres.iter().any(|gres| gres.name.starts_with("gpu"));
    let memory_options = [asked.memory_per_node, asked.memory_per_cpu, asked.memory_per_gpu];
    let conflicts = [
        (
            release.refuses_gres_with_gpus_per_node && gpus_as_gres && !asked.gpus_per_node.is_empty(),
            "--gpus-per-node and --gres=gpu are mutually exclusive.",
        ),
        (
            per_gpu && !asked.gres_per_task.is_empty(),
            "--gpus-per-task is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU",
        ),
        (
            per_gpu && !asked.gpus_per_socket.is_empty(),
            "--gpus-per-socket is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU",
        ),
        (
            per_gpu && asked.tasks_per_node.is_some(),
            "--ntasks-per-node is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU",
        ),
        (
            memory_options.iter().flatten().count() > 1,
            "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.",
        ),
        (
            release.refuses_exclusive_with_oversubscribe && asked.exclusive.is_some() && asked.oversubscribe,
            "--exclusive and --oversubscribe options are mutually exclusive",
        ),
        (
            asked.cpus_per_task.is_some() && asked.cpus_per_gpu.is_some(),
            "--cpus-per-task, --tres-per-task=cpu:#, and --cpus-per-gpu are mutually exclusive",
        ),
    ];
    conflicts.into_iter().find_map(|(found, text)| found.then_some(text))
}

/// Refuses segments, planes and cores that cannot hold the job's nodes or tasks.
fn check_shape(asked: &Resources, nodes: u32, release: &Behaviours) -> Result<(), Refusal> {
    if let Some(size) = asked.segment.filter(|&size| size > 0 && nodes > size && !nodes.is_multiple_of(size)) {
        return Err(Refusal::by_client(format!(
            "--segment={size} does not fit the job size ({nodes}): node count must be evenly divisible by segment size"
        )));
    }
    if let Some(Spread::Plane(size)) = asked.distribution.nodes
        && nodes.saturating_sub(1).saturating_mul(size) >= asked.tasks.unwrap_or(1)
    {
        return Err(Refusal::by_client("Too few processes for the requested {plane,node} distribution"));
    }
    match (asked.tasks_per_core, asked.threads_per_core) {
        (Some(tasks), Some(threads)) if tasks > threads && release.refuses_tasks_beyond_threads => {
            Err(Refusal::by_client(format!(
                "--ntasks-per-core ({tasks}) can not be bigger than --threads-per-core ({threads})"
            )))
        }
        _ => Ok(()),
    }
}

/// Turns `--hint` into counts. Only `multithread` stays, since no count says "any number of tasks per core".
fn apply_hint(asked: &mut Resources, release: &Behaviours) {
    let sockets_given = asked.sockets_per_node.is_some() || asked.cores_per_socket.is_some();
    let overruled = asked.tasks_per_core.is_some()
        || asked.threads_per_core.is_some()
        || asked.node_shape_typed
        || (sockets_given && release.hint_yields_to_socket_options);
    let Some(hint) = asked.hint.take().filter(|_| !overruled) else { return };
    (asked.sockets_per_node, asked.cores_per_socket) = (None, (hint == Hint::MemoryBound).then_some(1));
    if hint == Hint::Multithread { asked.hint = Some(hint) } else { asked.threads_per_core = Some(1) }
}
