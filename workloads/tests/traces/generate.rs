use sim_core::metrics::{MetricOptions, Summary};
use sim_core::run::RunOptions;
use sim_core::{DAY, HOUR};
use workloads::Generator;

use super::{CONF, jobs, read, site};

#[test]
fn a_seed_fixes_the_jobs_and_the_file_gives_them_back() {
    let generator = Generator { jobs: Some(300), arrays: 0.1, gpu_share: Some(0.3), ..Generator::default() };
    let trace = generator.generate(None, 7).unwrap();
    assert_eq!(
        jobs(&trace)[..2],
        ["1 16 5748 -N 1 --ntasks-per-node=8 -t 360", "2 37 4031 -N 1 -c 16 --gres=gpu:2 --array=0-8 -t 360"]
    );
    assert_ne!(jobs(&trace), jobs(&generator.generate(None, 8).unwrap()));
    let mut file = Vec::new();
    workloads::jobs_file::write(&mut file, &trace).unwrap();
    assert_eq!(jobs(&read(&String::from_utf8(file).unwrap())), jobs(&trace));
}

#[test]
fn jobs_fit_the_cluster_and_make_the_load_asked_for() {
    let site = site(CONF);
    let generator = Generator { jobs: Some(300), days: Some(4.0), load: Some(0.3), ..Generator::default() };
    let workload = generator.generate(Some(&site), 1).unwrap().workload;
    let schedule = sim_core::slurm::run(&site, &workload, RunOptions::default(), &mut ()).unwrap();
    let totals = Summary::of(&site, &workload, &schedule, &MetricOptions::default()).totals;
    assert_eq!((totals.started, totals.timed_out), (totals.jobs, 0));
    assert!(totals.gpu_hours > 0.0);
    let load = totals.cpu_hours / (20.0 * 32.0 * 4.0 * 24.0);
    assert!((load - 0.3).abs() < 0.01, "{load}");
}

#[test]
fn days_are_busier_than_nights_and_bursts_come_from_one_user() {
    let generator =
        Generator { jobs: Some(5000), days: Some(14.0), daily_cycle: 0.9, bursts: 0.5, ..Generator::default() };
    let jobs = generator.generate(None, 3).unwrap().workload.jobs;
    let between =
        |from: i64, to: i64| jobs.iter().filter(|job| (from..to).contains(&(job.submit.0 % DAY / HOUR))).count();
    assert!(between(11, 17) > 3 * between(0, 6));
    let in_bursts =
        jobs.windows(2).filter(|pair| pair[1].submit - pair[0].submit <= 2 && pair[0].user == pair[1].user).count();
    assert!((1900..2700).contains(&in_bursts), "{in_bursts}");
}

#[test]
fn impossible_settings_are_refused() {
    let site = site(CONF);
    for (generator, expected) in [
        (Generator { bursts: 2.0, ..Generator::default() }, "bursts is 2"),
        (Generator { jobs: Some(usize::MAX), ..Generator::default() }, "from 1 to 50000000"),
        (Generator { jobs: Some(2), days: Some(300.0), load: Some(0.9), ..Generator::default() }, "so few jobs"),
    ] {
        let error = generator.generate(Some(&site), 0).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
