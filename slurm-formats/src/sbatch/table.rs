//! Which options each command has, and what they take.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sim_core::workload::Client;

/// What follows an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    None,
    Required,
    /// Only counts when joined to the option.
    Optional,
}

/// One option of one command.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub name: &'static str,
    pub letter: Option<char>,
    pub argument: Argument,
    /// Whether it bears on when or where a job runs.
    pub schedules: bool,
}

const ALL: &[Client] = &[Client::Sbatch, Client::Salloc, Client::Srun];

// Options are written as `name`, `name/LETTER`, then `=` if they take a value or `?` if they may.
const SCHEDULING: &[(&[Client], &str)] = &[
    (
        ALL,
        "account/A= begin/b= comment= consolidate-segments constraint/C= contiguous core-spec/S= cores-per-socket= \
         cpus-per-gpu= cpus-per-task/c= deadline= dependency/d= distribution/m= exclude/x= exclusive? \
         extra-node-info/B= gpus/G= gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags= hint= hold/H \
         job-name/J= licenses/L= mem= mem-per-cpu= mem-per-gpu= mincpus= nice? no-kill/k? nodefile/F= nodelist/w= \
         nodes/N= ntasks/n= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= ntasks-per-tres= \
         overcommit/O oversubscribe/s partition/p= prefer= priority= qos/q= reservation= resources= segment= \
         sockets-per-node= spread-job spread-segments switches= tasks-per-node= thread-spec= threads-per-core= \
         time/t= time-min= tmp= tres-per-task= use-min-nodes",
    ),
    (&[Client::Sbatch], "array/a= kill-on-invalid-dep= no-requeue requeue?"),
    (&[Client::Salloc, Client::Srun], "immediate/I?"),
];

const OTHERS: &[(&[Client], &str)] = &[
    (
        ALL,
        "acctg-freq= bb= bbf= chdir/D= cluster= cluster-constraint= clusters/M= container= container-id= \
         container-type= context= cpu-freq= delay-boot= extra= gid= gpu-bind= gpu-freq= help/h mail-type= mail-user= \
         mcs-label= mem-bind= mem-update= network= oom-kill-step? power= profile= quiet/Q reboot resv-ports? signal= \
         stepmgr tres-bind= uid= usage verbose/v version/V wckey= x11?",
    ),
    (&[Client::Sbatch, Client::Srun], "error/e= export= input/i= open-mode= output/o= parsable propagate? test-only"),
    (&[Client::Sbatch, Client::Salloc], "get-user-env? wait-all-nodes="),
    (&[Client::Sbatch], "batch= export-file= external ignore-pbs wait/W wrap="),
    (&[Client::Salloc], "bell kill-command/K? no-bell no-shell"),
    (
        &[Client::Srun],
        "accel-bind= async bcast? bcast-exclude= compress? cpu-bind= cpu_bind= debugger-test disable-status/X epilog= \
         exact external-launcher? het-group= ignore-signals= interactive jobid= kill-on-bad-exit/K? label/l mpi= \
         msg-timeout= multi-prog no-allocate/Z overlap? pack-group= preserve-env/E prolog= pty? quit-on-interrupt \
         relative/r= send-libs? slurmd-debug= task-epilog= task-prolog= threads/T= treewidth= unbuffered/u wait/W= \
         wait-for-children whole",
    ),
];

/// The options of one command.
pub struct Table {
    /// In order of name, so that those with a common beginning are adjacent.
    pub specs: Vec<Spec>,
    by_name: FxHashMap<&'static str, usize>,
    by_letter: [Option<u8>; 128],
}

impl Table {
    #[inline]
    pub fn of(client: Client) -> &'static Self {
        static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| ALL.iter().copied().map(Table::new).collect());
        &TABLES[ALL.iter().take_while(|&&other| other != client).count()]
    }

    fn new(client: Client) -> Self {
        let specs_in = |groups: &'static [(&[Client], &str)], schedules: bool| {
            let groups = groups.iter().filter(move |(clients, _)| clients.contains(&client));
            groups.flat_map(|(_, entries)| entries.split_whitespace()).map(move |entry| spec(entry, schedules))
        };
        let mut specs: Vec<Spec> = specs_in(SCHEDULING, true).chain(specs_in(OTHERS, false)).collect();
        specs.sort_by_key(|spec| spec.name);
        let mut by_letter = [None; 128];
        for (spec, index) in specs.iter().zip(0..) {
            if let Some(letter) = spec.letter {
                by_letter[letter as usize] = Some(index);
            }
        }
        Self { by_name: specs.iter().map(|spec| spec.name).zip(0..).collect(), specs, by_letter }
    }

    #[inline]
    pub fn lettered(&self, letter: char) -> Option<&Spec> {
        self.by_letter.get(letter as usize).copied().flatten().map(|index| &self.specs[usize::from(index)])
    }

    /// The option of exactly this name, or else all that it abbreviates.
    pub fn named(&self, name: &str) -> &[Spec] {
        if let Some(&exact) = self.by_name.get(name) {
            return &self.specs[exact..=exact];
        }
        let from = &self.specs[self.specs.partition_point(|spec| spec.name < name)..];
        &from[..from.iter().take_while(|spec| spec.name.starts_with(name)).count()]
    }
}

fn spec(entry: &'static str, schedules: bool) -> Spec {
    let argument = match entry.chars().last() {
        Some('=') => Argument::Required,
        Some('?') => Argument::Optional,
        _ => Argument::None,
    };
    let names = entry.trim_end_matches(['=', '?']);
    let (name, letter) = names.split_once('/').unwrap_or((names, ""));
    Spec { name, letter: letter.chars().next(), argument, schedules }
}
