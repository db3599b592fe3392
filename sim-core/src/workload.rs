//! Jobs as users submit them.

use crate::{JobId, Limit, Mib, OptionsId, Seconds, SimTime, UserId};

/// The jobs of one run. Jobs need not be in order of submission; those of one second go in list order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// The jobs.
    pub jobs: Vec<Job>,
    /// Each distinct set of options once, so that work on a request is done once.
    pub options: Vec<JobOptions>,
    /// The users' names.
    pub users: Vec<String>,
    /// When the run opens. Jobs submitted earlier enter then, with the age that they have.
    pub opens: SimTime,
    /// Jobs that are running when the run opens.
    pub already_running: Vec<AlreadyRunning>,
    /// Whether the jobs have been through the site's submit filter before, as those from sacct have.
    pub already_filtered: bool,
}

impl Workload {
    /// The moment before which a job may not start, if `--begin` or its history names one.
    pub fn begin(&self, job: &Job) -> Option<SimTime> {
        let typed = self.options[job.options].begin.map(|moment| moment.resolve(job.submit));
        typed.max((job.deferred > 0).then(|| job.submit + Seconds::from(job.deferred)))
    }
}

/// One submission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// When it is submitted.
    pub submit: SimTime,
    /// How long it runs unless it is stopped. Schedulers never see this.
    pub runtime: Seconds,
    /// `--time`, not yet rounded to minutes.
    pub time_limit: Option<Limit>,
    /// Who submits it.
    pub user: UserId,
    /// All its other options.
    pub options: OptionsId,
    /// When `scancel` is called.
    pub cancel: Option<SimTime>,
    /// Seconds after submission for which history shows that it was not eligible. It acts as `--begin` does.
    pub deferred: u32,
    /// What it exits with; anything but 0 makes it FAILED.
    pub exit_status: u8,
}

/// A job that started before the run opens, and is put back on its nodes ahead of all others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlreadyRunning {
    /// The job.
    pub job: JobId,
    /// When it started; its run time and limit count from here.
    pub start: SimTime,
    /// The nodes that it is known to be on.
    pub nodes: Vec<String>,
}

/// The options of `sbatch`, `salloc` or `srun` as typed, except `--time`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobOptions {
    /// What the job needs.
    pub resources: Resources,
    /// Which command submits it.
    pub client: Client,
    /// `--partition`.
    pub partitions: Vec<String>,
    /// `--account`.
    pub account: Option<String>,
    /// `--qos`.
    pub qos: Vec<String>,
    /// `--reservation`.
    pub reservations: Vec<String>,
    /// `--licenses`.
    pub licences: Vec<(String, u64)>,
    /// `--job-name`.
    pub name: Option<String>,
    /// `--comment`, which a submit filter may read.
    pub comment: Option<String>,
    /// `--time-min`.
    pub time_min: Option<Limit>,
    /// `--begin`.
    pub begin: Option<Moment>,
    /// `--deadline`.
    pub deadline: Option<Moment>,
    /// `--nice`.
    pub nice: i32,
    /// `--hold`.
    pub hold: bool,
    /// `--requeue` or `--no-requeue`.
    pub requeue: Option<bool>,
    /// `--no-kill`.
    pub no_kill: bool,
    /// `--immediate`: gives up after so long.
    pub immediate: Option<Seconds>,
    /// `--array`.
    pub array: Option<Array>,
    /// `--dependency`.
    pub dependencies: Dependencies,
    /// `--kill-on-invalid-dep`.
    pub kill_on_invalid_dependency: Option<bool>,
    /// What the command itself prints when it refuses options that are well formed, such as `--mem` with `--mem-per-cpu`.
    pub client_error: Option<String>,
}

/// The options that decide what a job gets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// `--nodes`: the minimum and the maximum, equal for a single number.
    pub nodes: Option<(u32, u32)>,
    /// `--use-min-nodes`.
    pub use_min_nodes: bool,
    /// `--ntasks`.
    pub tasks: Option<u32>,
    /// `--cpus-per-task`.
    pub cpus_per_task: Option<u32>,
    /// `--mincpus`.
    pub min_cpus_per_node: Option<u32>,
    /// `--ntasks-per-node`.
    pub tasks_per_node: Option<u32>,
    /// `--ntasks-per-socket`.
    pub tasks_per_socket: Option<u32>,
    /// `--ntasks-per-core`.
    pub tasks_per_core: Option<u32>,
    /// `--ntasks-per-gpu`.
    pub tasks_per_gpu: Option<u32>,
    /// `--sockets-per-node`, or the first part of `-B`.
    pub sockets_per_node: Option<u32>,
    /// `--cores-per-socket`, or the second part of `-B`.
    pub cores_per_socket: Option<u32>,
    /// `--threads-per-core`, or the third part of `-B`.
    pub threads_per_core: Option<u32>,
    /// Whether `-B` gave the three counts above, which then imply tasks even without `--nodes`.
    pub node_shape_typed: bool,
    /// `--hint`.
    pub hint: Option<Hint>,
    /// `--mem`.
    pub memory_per_node: Option<Mib>,
    /// `--mem-per-cpu`.
    pub memory_per_cpu: Option<Mib>,
    /// `--mem-per-gpu`.
    pub memory_per_gpu: Option<Mib>,
    /// `--tmp`.
    pub tmp_disk: Option<Mib>,
    /// `--gres`.
    pub gres: Vec<GresCount>,
    /// `--gpus`.
    pub gpus: Vec<GresCount>,
    /// `--gpus-per-node`.
    pub gpus_per_node: Vec<GresCount>,
    /// `--gpus-per-socket`.
    pub gpus_per_socket: Vec<GresCount>,
    /// `--gpus-per-task`, and the GRES of `--tres-per-task`.
    pub gres_per_task: Vec<GresCount>,
    /// `--cpus-per-gpu`.
    pub cpus_per_gpu: Option<u32>,
    /// `--gres-flags`: `enforce-binding` is true and `disable-binding` false.
    pub enforce_binding: Option<bool>,
    /// `--constraint`.
    pub constraint: Option<Constraint>,
    /// `--prefer`.
    pub prefer: Option<Constraint>,
    /// `--nodelist`, expanded.
    pub required_nodes: Vec<String>,
    /// `--exclude`, expanded.
    pub excluded_nodes: Vec<String>,
    /// `--exclusive`.
    pub exclusive: Option<Exclusive>,
    /// `--oversubscribe`.
    pub oversubscribe: bool,
    /// `--overcommit`.
    pub overcommit: bool,
    /// `--contiguous`.
    pub contiguous: bool,
    /// `--spread-job`.
    pub spread: bool,
    /// `--core-spec`.
    pub core_spec: Option<u32>,
    /// `--distribution`.
    pub distribution: Distribution,
    /// `--switches`: the most leaf switches, and how long to wait for them.
    pub switches: Option<(u32, Option<Seconds>)>,
    /// `--segment`.
    pub segment: Option<u32>,
}

/// The command that submits a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Client {
    #[default]
    Sbatch,
    Salloc,
    Srun,
}

/// `--hint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Hint {
    ComputeBound,
    MemoryBound,
    Multithread,
    NoMultithread,
}

/// Whom `--exclusive` keeps off a job's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exclusive {
    /// Every other job.
    Node,
    /// Other users' jobs.
    User,
    /// Jobs with another security label; without an MCS plug-in, nobody.
    Mcs,
    /// Other jobs, from the whole block or leaf switch.
    Topology,
}

/// The parts of `--distribution` that change an allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Distribution {
    /// Over nodes.
    pub nodes: Option<Spread>,
    /// Over sockets.
    pub sockets: Option<Spread>,
}

/// How tasks are dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// Filling one before the next.
    Block,
    /// One at a time in turn.
    Cyclic,
    /// `fcyclic`: each task's CPUs in turn too.
    FullyCyclic,
    /// So many at a time in turn.
    Plane(u32),
}

/// A count of one generic resource, such as `gpu:a100:2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GresCount {
    /// The resource; `gpu` for the GPU options.
    pub name: String,
    /// Its type, if one is asked for.
    pub model: Option<String>,
    /// How many.
    pub count: u64,
}

/// An expression over node features.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// Nodes with this feature.
    Feature(String),
    /// `a&b`.
    And(Box<Constraint>, Box<Constraint>),
    /// `a|b`.
    Or(Box<Constraint>, Box<Constraint>),
    /// `[a|b]`: all nodes meet the same one of these. With counts, as in `[a*2&b*1]`, each part must be met.
    OneOf(Vec<Constraint>),
    /// `a*2`: at least so many of the nodes meet this.
    Counted(Box<Constraint>, u32),
}

/// A moment as `--begin` and `--deadline` give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// `now+...`: so long after submission.
    AfterSubmit(Seconds),
    /// A fixed moment.
    At(SimTime),
}

impl Moment {
    /// The moment for a job submitted at `submit`.
    pub fn resolve(self, submit: SimTime) -> SimTime {
        match self {
            Self::AfterSubmit(delay) => submit + delay,
            Self::At(time) => time,
        }
    }
}

/// `--array`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// The task indexes, ascending and distinct.
    pub tasks: Vec<u32>,
    /// `%N`: the most tasks that run at once.
    pub throttle: Option<u32>,
    /// Run times of the first tasks where a trace knows them; the others take the job's.
    pub runtimes: Vec<Seconds>,
}

/// `--dependency`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dependencies {
    /// The conditions.
    pub conditions: Vec<Dependency>,
    /// Whether they are joined by `?`, so that one is enough.
    pub any: bool,
}

/// One condition of `--dependency`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dependency {
    /// On another job.
    On {
        /// What must have happened to it.
        kind: DependencyKind,
        /// The job. One that is not in the workload is unknown to Slurm.
        job: JobId,
        /// One task of an array, not all.
        task: Option<u32>,
    },
    /// No earlier job of this user and name is left.
    Singleton,
}

/// What must have happened to another job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DependencyKind {
    /// `after`: it started or was cancelled, so long ago.
    After(Seconds),
    /// `afterany`: it ended.
    AfterAny,
    /// `afterok`: it completed.
    AfterOk,
    /// `afternotok`: it ended in another way.
    AfterNotOk,
    /// `aftercorr`: its task of the same index completed.
    AfterCorresponding,
}
