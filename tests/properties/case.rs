//! Seeded random clusters and jobs that mix every part of a site's policy, as the files that a user would bring.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Case {
    random: ChaCha8Rng,
    conf: String,
    setup: String,
    jobs: String,
    /// Options that this site gives a meaning to.
    site_options: Vec<&'static str>,
    /// Settings that Slurm itself does not have.
    pub settings: Vec<(&'static str, &'static str)>,
}

const GRES: &str = "NodeName=g[1-2] Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-3
NodeName=g[1-2] Name=gpu Type=a100 File=/dev/nvidia[2-3] Cores=4-7\n";
const SWITCHES: &str =
    "SwitchName=s1 Nodes=c[1-3]\nSwitchName=s2 Nodes=c[4-5],g[1-2]\nSwitchName=top Switches=s[1-2]\n";
const SCHEDULER_OPTIONS: &str = "bf_interval=15 bf_window=20 bf_resolution=120 bf_max_job_test=6 bf_max_job_user=3 \
    bf_max_job_part=5 default_queue_depth=4 partition_job_depth=4 sched_interval=45 defer defer_batch bf_busy_nodes \
    bf_min_age_reserve=100 bf_job_part_count_reserve=2 bf_one_resv_per_job bf_running_job_reserve bf_licenses \
    assoc_limit_stop sched_max_job_start=2 bf_max_job_start=1 bf_window_linear=60 bf_max_job_array_resv=2 \
    time_min_as_soft_limit batch_sched_delay=8 bf_min_prio_reserve=3000 bf_max_job_assoc=3";
const QOS_LIMITS: &str = "MaxJobsPerUser=2 MaxJobsPerAccount=3 GrpJobs=5 MaxTRESPerUser=cpu=24 MaxTRESPerUser=node=3 \
    MaxTRESPerAccount=gres/gpu=3 MaxTRES=cpu=30 MaxTRESPerNode=cpu=8 GrpTRES=mem=40000 MaxSubmitJobsPerUser=8 \
    MaxWall=15 GrpTRESRunMins=cpu=500 MaxTRESRunMinsPerUser=cpu=300 GrpTRESMins=cpu=700 MaxJobsAccruePerUser=2 \
    UsageFactor=2 Flags=DenyOnLimit Flags=NoReserve MinTRES=cpu=2 MaxTRESMins=cpu=200 GrpTRES=billing=40";
const ACCOUNT_LIMITS: &str = "GrpJobs=3 GrpTRES=cpu=32 GrpTRES=node=3 MaxJobs=2 MaxSubmitJobs=9 GrpSubmitJobs=14 \
    MaxTRES=node=2 MaxWall=18 GrpTRESRunMins=cpu=400 GrpWall=60 GrpJobsAccrue=3 Priority=5";
const PRIORITY_FLAGS: &str =
    "NO_FAIR_TREE DEPTH_OBLIVIOUS MAX_TRES SMALL_RELATIVE_TO_TIME INCR_ONLY ACCRUE_ALWAYS NO_NORMAL_QOS";
const CPU_SHAPES: [&str; 12] = [
    "",
    "-n1",
    "-n4",
    "-c6",
    "-n12",
    "-n30",
    "-N2 --exclusive",
    "-N3 --ntasks-per-node=2 -c2",
    "-N1-3 -n6",
    "-n2 --mem=9000",
    "-n4 -w c2",
    "-N2 -n8 --mem-per-cpu=1500",
];
const GPU_SHAPES: [&str; 6] = ["--gres=gpu:1", "--gres=gpu:2 -c4", "-G3", "-N1 -G2", "-N2 --gpus-per-node=4", "-n2"];
const JOB_OPTIONS: [&str; 11] = [
    "--array=1-4",
    "--array=0-5%2",
    "--begin=now+90",
    "--deadline=now+25minutes",
    "--time-min=1",
    "--nice=500",
    "-L solver:1",
    "-L solver:2",
    "--no-requeue",
    "--exclusive=user",
    "-J twin -d singleton",
];

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut case = Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            conf: "SelectType=select/cons_tres\nGresTypes=gpu\nDefMemPerCPU=500\nLicenses=solver:3\n".into(),
            setup: String::new(),
            jobs: "submit,runtime,user,sbatch,cancel\n".into(),
            site_options: Vec::new(),
            settings: Vec::new(),
        };
        let has_accounts = case.chance(0.6);
        case.cluster(has_accounts);
        case.priorities();
        if has_accounts {
            case.accounts();
        }
        case.events();
        (1..=40).for_each(|row| case.job(row));
        case
    }

    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        let files =
            [("slurm.conf", &*self.conf), ("setup.txt", &self.setup), ("jobs.csv", &self.jobs), ("gres.conf", GRES)];
        let switches = self.conf.contains("topology/tree").then_some(("topology.conf", SWITCHES));
        files.into_iter().chain(switches).for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn some_of(&mut self, words: &'static str, probability: f64) -> Vec<&'static str> {
        words.split_whitespace().filter(|_| self.random.random_bool(probability)).collect()
    }

    fn conf(&mut self, line: impl std::fmt::Display) {
        writeln!(self.conf, "{line}").unwrap();
    }

    fn command(&mut self, line: impl std::fmt::Display) {
        writeln!(self.setup, "{line}").unwrap();
    }

    fn cluster(&mut self, has_accounts: bool) {
        let threads = self.pick(&[1, 2]);
        let shape = format!("Sockets=2 CoresPerSocket=4 ThreadsPerCore={threads} RealMemory=16000");
        self.conf(format!("NodeName=c[1-3] {shape} Features=old\nNodeName=c[4-5] {shape} Features=new Weight=2"));
        self.conf(format!("NodeName=g[1-2] {shape} Gres=gpu:a100:4"));
        let options = self.some_of(SCHEDULER_OPTIONS, 0.07).join(",");
        if !options.is_empty() {
            self.conf(format!("SchedulerParameters={options}"));
        }
        let rare = "OverTimeLimit=1 MinJobAge=30 SlurmdTimeout=300 TopologyPlugin=topology/tree DependencyParameters=kill_invalid_depend";
        self.some_of(rare, 0.12).into_iter().for_each(|line| self.conf(line));
        let (mode, grace) = (self.pick(&["CANCEL", "REQUEUE"]), self.pick(&[0, 0, 45]));
        let mut spare = self.pick(&["", "MaxTime=12", "MaxNodes=2", "OverSubscribe=EXCLUSIVE"]).to_owned();
        let mut tier = self.pick(&[1, 1, 2]);
        match self.random.random_range(0..8) {
            0 | 1 if has_accounts => self.conf(format!("PreemptType=preempt/qos\nPreemptMode={mode}")),
            2 | 3 => {
                self.conf(format!("PreemptType=preempt/partition_prio\nPreemptMode={mode}"));
                (spare, tier) = (format!("GraceTime={grace}"), 2);
            }
            4 => {
                self.conf("PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG");
                (spare, tier) = (self.pick(&["", "OverSubscribe=FORCE:2"]).into(), 2);
            }
            _ => {}
        }
        if self.conf.contains("PreemptType") {
            let rare = "PreemptExemptTime=2:00 PreemptParameters=youngest_first";
            self.some_of(rare, 0.2).into_iter().for_each(|line| self.conf(line));
        }
        self.conf(format!("PartitionName=cpu Nodes=c[1-5] Default=YES PriorityTier={tier} PriorityJobFactor=2"));
        self.conf(format!("PartitionName=gpu Nodes=g[1-2] DefCpuPerGPU=2 DefMemPerGPU=3000 PriorityTier={tier}"));
        self.conf(format!("PartitionName=spare Nodes=c[3-5],g[1-2] {spare}"));
    }

    fn priorities(&mut self) {
        if self.chance(0.3) {
            return self.conf("PriorityType=priority/basic");
        }
        self.conf("PriorityCalcPeriod=2\nPriorityDecayHalfLife=20\nPriorityMaxAge=30");
        let weights = "Age=3000 Fairshare=9000 JobSize=2000 Partition=700 QOS=1500 Assoc=900 TRES=CPU=1000,Mem=500";
        self.some_of(weights, 0.6).into_iter().for_each(|weight| self.conf(format!("PriorityWeight{weight}")));
        if let [flag, ..] = self.some_of(PRIORITY_FLAGS, 0.1)[..] {
            self.conf(format!("PriorityFlags={flag}"));
        }
    }

    fn accounts(&mut self) {
        let enforce = self.pick(&["limits,qos", "limits,qos", "safe,qos", "associations"]);
        self.conf(format!("AccountingStorageEnforce={enforce}\nAccountingStorageTRES=gres/gpu"));
        self.command("sacctmgr add qos high priority=9\nsacctmgr add qos low priority=1");
        self.command("sacctmgr modify qos normal,high set preempt=low");
        self.command("sacctmgr add account a fairshare=3\nsacctmgr add account b\nsacctmgr add account c parent=b");
        self.command(
            "sacctmgr add user u1,u2 account=a\nsacctmgr add user u3 account=b\nsacctmgr add user u4 account=c",
        );
        self.command("sacctmgr modify account root set qos=normal,high,low defaultqos=normal");
        for limit in self.some_of(QOS_LIMITS, 0.08) {
            let qos = self.pick(&["normal", "normal", "low"]);
            self.command(format!("sacctmgr modify qos {qos} set {limit}"));
        }
        for limit in self.some_of(ACCOUNT_LIMITS, 0.08) {
            let account = self.pick(&["a", "b"]);
            self.command(format!("sacctmgr modify account {account} set {limit}"));
        }
        self.site_options.extend(["-q high", "-q low", "-q low"]);
    }

    fn events(&mut self) {
        let create = "scontrol create reservation starttime=now+300 duration=10";
        match self.random.random_range(0..8) {
            0 => {
                let nodes = self.pick(&["ALL", "c[1-2]"]);
                self.command(format!("{create} reservationname=maint users=root flags=maint nodes={nodes}"));
            }
            1 | 2 => {
                let flags =
                    self.pick(&["", "flags=flex", "flags=magnetic", "licenses=solver:1", "flags=no_hold_jobs_after"]);
                self.command(format!("{create} reservationname=ours users=u1,u2,u3 nodes=c[4-5] {flags}"));
                self.site_options.push("--reservation=ours");
            }
            3 => {
                let state = self.pick(&["drain", "down"]);
                self.command(format!("@250 scontrol update nodename=c2 state={state} reason=test"));
                self.command("@700 scontrol update nodename=c2 state=resume");
            }
            4 => self.command(
                "@200 scontrol update partitionname=cpu state=down\n@500 scontrol update partitionname=cpu state=up",
            ),
            _ => {}
        }
        let own = [("epilog_time", "20"), ("prolog_time", "10"), ("failures.mean_uptime", "2:00:00")];
        self.settings = own.into_iter().filter(|_| self.random.random_bool(0.1)).collect();
    }

    fn job(&mut self, row: u32) {
        let mut options = match self.random.random_range(0..10) {
            0..5 => format!("-p cpu {}", self.pick(&CPU_SHAPES)),
            5..7 => format!("-p gpu {}", self.pick(&GPU_SHAPES)),
            7..9 => format!("-p spare {}", self.pick(&CPU_SHAPES[..8])),
            _ => format!("-p cpu,spare {}", self.pick(&["-n4", "-n12", "-n6 --prefer=new", "-N2 -C [old|new]"])),
        };
        let runtime: u32 = self.random.random_range(20..400);
        write!(options, " -t {}", (runtime * self.pick(&[8, 12, 20, 30]) / 600).max(1)).unwrap();
        if self.chance(0.25) {
            write!(options, " {}", self.pick(&JOB_OPTIONS)).unwrap();
        } else if row > 3 && self.chance(0.1) {
            let kind = self.pick(&["after", "afterany", "afterok", "afternotok", "aftercorr"]);
            write!(options, " -d {kind}:{}", row - self.random.random_range(1..4)).unwrap();
        }
        if !self.site_options.is_empty() && self.chance(0.35) {
            write!(options, " {}", self.pick(&self.site_options.clone())).unwrap();
        }
        let (submit, user) = (row * 15 + self.random.random_range(0..15), self.random.random_range(1..=4));
        let cancel = if self.chance(0.05) { (submit + 100).to_string() } else { String::new() };
        writeln!(self.jobs, "{submit},{runtime},u{user},\"{options}\",{cancel}").unwrap();
    }
}
