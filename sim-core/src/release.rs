//! What differs between Slurm releases: the only place that compares versions.

use std::fmt;
use std::str::FromStr;

/// A Slurm release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    /// The year, such as 26.
    pub year: u8,
    /// The month, such as 5.
    pub month: u8,
    /// The patch level; [`Release::LATEST_PATCH`] where none is given.
    pub patch: u8,
}

impl Default for Release {
    fn default() -> Self {
        Self::new(26, 5, Self::LATEST_PATCH)
    }
}

/// Declares each behaviour with the releases that have it.
macro_rules! behaviours {
    ($($(#[$doc:meta])+ $name:ident: $($releases:expr);+,)*) => {
        /// The named behaviours of one release.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Behaviours {
            $($(#[$doc])+ pub $name: bool,)*
        }

        impl Release {
            /// How this release behaves.
            pub fn behaviours(self) -> Behaviours {
                Behaviours { $($name: $(($releases).contains(&self))||+,)* }
            }
        }
    };
}

impl Release {
    /// Stands for the last patch level of a release.
    pub const LATEST_PATCH: u8 = u8::MAX;

    /// The release `year.month.patch`.
    pub const fn new(year: u8, month: u8, patch: u8) -> Self {
        Self { year, month, patch }
    }

    /// What the simulation of this release rests on.
    pub fn evidence(self) -> Evidence {
        match (self.year, self.month, self.patch) {
            (26, 5, 5..) | (24, 11, 5..) => Evidence::Recorded,
            (22, 5, 8..) => Evidence::AllocationRecorded,
            (23, 2, 6) | (20, 2, 6) | (19, 5, 5) | (16, 5, 8) => Evidence::Ticket,
            _ => Evidence::Dated,
        }
    }

    /// A sentence on how far this release was checked, for a run's assumptions.
    pub fn how_far_checked(self) -> String {
        let extent = match self.evidence() {
            Evidence::Recorded => "is checked in full against real Slurm",
            Evidence::AllocationRecorded => {
                "is checked against real Slurm for admission and allocation, but not for start times"
            }
            Evidence::Ticket => {
                "has its own defaults and the mechanism of one public ticket; it is not checked against real Slurm"
            }
            Evidence::Dated => {
                "takes the behaviours known for its date; only 26.05, 24.11 and 22.05 are checked against real Slurm"
            }
        };
        format!("Slurm {self} {extent}.")
    }
}

/// What the simulation of a release rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Whole schedules were compared with real Slurm's.
    Recorded,
    /// Refusals and allocations were compared with real Slurm's.
    AllocationRecorded,
    /// A public ticket and Slurm's history.
    Ticket,
    /// Slurm's history alone.
    Dated,
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{:02}", self.year, self.month)?;
        if self.patch == Self::LATEST_PATCH { Ok(()) } else { write!(formatter, ".{}", self.patch) }
    }
}

impl FromStr for Release {
    type Err = String;

    /// Reads `24.11`, `23.02.6`, or what `sinfo --version` prints, such as `slurm-wlm 23.02.6-1`.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.trim().trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == ' ' || c == '-');
        let numbers = numbers.split(['-', '+', '~']).next().unwrap_or_default();
        let parts: Option<Vec<u8>> = numbers.split('.').map(|part| part.parse().ok()).collect();
        match parts.as_deref() {
            Some(&[year @ 14..=99, month @ 1..=12]) => Ok(v(year, month, Self::LATEST_PATCH)),
            Some(&[year @ 14..=99, month @ 1..=12, patch]) => Ok(v(year, month, patch)),
            _ => Err(format!("`{text}` is not a Slurm release; write one such as 26.05, 24.11 or 23.02.6")),
        }
    }
}

const fn v(year: u8, month: u8, patch: u8) -> Release {
    Release::new(year, month, patch)
}

behaviours! {
    /// `PriorityType` defaults to multifactor, not basic.
    defaults_to_multifactor: v(23, 11, 0)..,
    /// `SelectType` defaults to cons_tres, not linear.
    defaults_to_cons_tres: v(23, 11, 0)..,
    /// A backfill claim ends at the next multiple of the resolution, not the previous one.
    claim_end_rounds_up: v(24, 11, 0)..,
    /// An estimate first releases the jobs that end before the attempt's time.
    estimate_releases_ended_jobs: v(24, 11, 0)..,
    /// It also releases those that end exactly then.
    estimate_releases_jobs_ending_then: v(25, 5, 0)..,
    /// An estimate releases no job that ends after the retry time.
    estimate_stops_at_retry_time: v(24, 11, 0)..,
    /// An attempt without a better retry time falls back on a later slice.
    fallback_retry_time: v(24, 11, 0)..,
    /// An estimate is the last end on the chosen nodes, not the last of its whole batch.
    estimate_from_chosen_nodes: v(25, 5, 1)..,
    /// Backfill plans for nodes that another user holds exclusively.
    plans_on_owned_nodes: v(24, 11, 0)..,
    /// A blocked job in a FLEX or ANY_NODES reservation keeps others off unreserved nodes.
    flex_job_blocks_partition: v(24, 11, 0)..,
    /// A `--prefer` entry that finds its nodes busy blocks its partition.
    preferred_entry_blocks: ..v(25, 5, 0),
    /// Estimates take whole nodes under `OverSubscribe=EXCLUSIVE`.
    estimates_honour_exclusive_partitions: v(25, 11, 5)..,
    /// Licences are checked before placement and limits.
    licences_checked_first: ..v(24, 11, 0),
    /// A failure of the topology has its own pending reason.
    topology_reasons: v(26, 5, 0)..,

    /// A submit filter sees `gres:gpu:2`, not `gpu:2`.
    tres_names_have_prefix: v(21, 8, 0)..,
    /// It sees `gres/gpu:2`, and the CPUs among the TRES per task.
    tres_names_use_slash: v(23, 11, 0)..,
    /// The client refuses `--gres=gpu` beside `--gpus-per-node`.
    refuses_gres_with_gpus_per_node: v(26, 5, 0)..,
    /// The client refuses `--exclusive` beside `--oversubscribe`.
    refuses_exclusive_with_oversubscribe: v(23, 2, 0)..,
    /// The client refuses more tasks than threads per core.
    refuses_tasks_beyond_threads: v(23, 2, 0)..,
    /// A constraint with a count and other features needs brackets.
    counts_need_brackets: v(23, 2, 0)..,
    /// `--hint` gives way to `--sockets-per-node` and `--cores-per-socket`.
    hint_yields_to_socket_options: v(25, 11, 0)..,
    /// The client derives the node count from `--ntasks` and `--ntasks-per-node`.
    client_derives_nodes_from_tasks: v(23, 11, 2)..,
    /// The client derives the task count from `--ntasks-per-node`.
    client_derives_tasks_from_nodes: ..v(23, 2, 0),
    /// A job without a node count asks for one node before it is compared with `MinNodes`.
    one_node_by_default: v(23, 2, 0)..,
    /// A `--nodelist` longer than the node count is a pool to choose from.
    long_node_list_is_a_pool: v(23, 2, 0)..,
    /// The fewest CPUs of a job include those of `--cpus-per-gpu`.
    minimum_counts_cpus_per_gpu: v(24, 5, 0)..,
    /// They also cover the tasks that the GPU options imply.
    minimum_counts_derived_tasks: v(25, 5, 1)..,
    /// A task count caps the node count, and fewer tasks than nodes are refused.
    tasks_bound_nodes: v(26, 5, 0)..,
    /// A job with more CPUs than its partition has is accepted without a fit test.
    cpu_limit_skips_fit_test: ..v(24, 11, 0); v(24, 11, 6)..v(25, 5, 0); v(25, 5, 1)..,
    /// A job outside its partition's node limits is accepted without a fit test.
    node_limit_skips_fit_test: v(25, 11, 2)..,
    /// `--mem` above `MaxMemPerCPU` raises the job's total CPUs, not only those per node.
    memory_limit_raises_total_cpus: v(24, 11, 4)..,

    /// Memory per CPU is charged on every thread of a core, even if the job may not use them.
    charges_memory_for_unused_threads: ..v(20, 11, 0),
    /// A waiting job with memory per GPU is taken to need all of a node's memory.
    memory_per_gpu_needs_all_memory: ..v(19, 5, 7); v(20, 2, 0)..v(20, 2, 2),
    /// Too little memory shrinks what a node offers a whole-node job; later releases pass the node over.
    memory_shrinks_whole_nodes: ..v(19, 5, 3),
    /// The fit test at submission leaves out memory per CPU.
    fit_test_ignores_memory_per_cpu: ..v(17, 2, 0),
    /// `--mem=0` takes the smallest node's memory on every node.
    all_memory_is_the_smallest_nodes: ..v(22, 5, 1),
    /// `MaxCPUsPerNode` and `MaxCPUsPerSocket` count reserved cores in the test at submission.
    cpu_caps_count_foreign_cores: v(24, 11, 1)..v(25, 5, 1),
    /// A node offers a job every free core, not only those of whole tasks.
    offers_every_core: v(22, 5, 5)..v(23, 2, 3),
    /// Devices limit a node's tasks, and tasks its devices, while nodes are chosen.
    balances_tasks_and_devices: v(23, 11, 0)..,
    /// A node is offered no more tasks, or devices for them, than the whole job has.
    offers_stop_at_job_size: v(25, 11, 0)..,
    /// The strict pass estimates CPUs per GPU from the task count.
    estimates_cpus_per_gpu: v(23, 2, 2)..,
    /// A resource without a plug-in has no say in the choice of cores.
    plain_counts_leave_cores_alone: v(26, 5, 0)..,
    /// `enforce-binding` drops sockets until no more are left than the tasks need.
    binding_drops_spare_sockets: ..v(25, 11, 0),
    /// A device counts on every socket that it is bound to, not only the first.
    devices_span_sockets: v(25, 11, 0)..,
    /// A one-node job takes the first node that fits.
    one_node_takes_first_fit: v(26, 5, 0)..,
    /// `--spread-job` balances CPUs over its nodes.
    spread_balances_cpus: v(25, 5, 0)..,
    /// The least loaded node is the one with the largest share of free CPUs, not the most.
    least_loaded_by_share: v(22, 5, 0)..,
    /// A scan for the least loaded node trims every offer that it passes.
    least_loaded_scan_trims_offers: ..v(25, 11, 0),
    /// A retry drops one node, the smallest by CPUs times GPUs; earlier, all of the smallest by their sum.
    retries_drop_one_node: v(25, 11, 0)..,
    /// A switch tree never gives a job more than its maximum of nodes.
    tree_stops_at_max_nodes: v(26, 5, 0)..,
    /// The task count sizes an allocation; earlier, the CPU count did.
    task_count_sizes_allocation: v(24, 11, 1)..,
    /// `--ntasks-per-node` sizes an allocation even beside `--ntasks`.
    tasks_per_node_sizes_allocation: v(25, 5, 0)..,
    /// Tasks or devices that find no room fail the attempt; earlier, the job went without.
    unplaced_tasks_fail: v(24, 11, 0)..,
    /// Likewise devices that are asked for per node, socket or task.
    unplaced_devices_fail: v(25, 11, 0)..,
    /// Devices follow every task that a socket could hold, not only those that it gets.
    devices_follow_task_slots: v(25, 11, 0)..,
    /// select/linear checks that a node has the generic resources, and then gives the job none of them.
    linear_allocates_no_gres: v(24, 11, 0)..,
    /// An estimate ranks booting nodes with those that are off.
    estimates_rank_booting_nodes_last: v(25, 5, 0)..,
}
