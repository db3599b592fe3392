//! The textbook policies, their public interface and the metrics of a schedule.

mod metrics;
mod model;
mod properties;
mod random;
mod stories;

use sim_core::policy::{self, Settings};
use sim_core::run::RunOptions;
use sim_core::site::{Node, Partition};
use sim_core::workload::{Job, JobOptions, Resources};
use sim_core::{Limit, OptionsId, PartitionId, Schedule, Seconds, SimTime, Site, Workload};

/// Settings from words such as `easy order=f1`.
fn settings(words: &str) -> Settings {
    let mut settings = Settings::default();
    for word in words.split(' ') {
        let (key, value) =
            word.split_once('=').map_or(("policy".into(), word), |(key, value)| (format!("policy.{key}"), value));
        settings.set(&key, value).unwrap();
    }
    settings
}

fn run(site: &Site, workload: &Workload, settings: &Settings) -> Schedule {
    let options = RunOptions { keep_placements: true, keep_reasons: true, ..RunOptions::default() };
    policy::run(site, workload, settings, options, &mut ()).unwrap()
}

/// Each record's start, if it has one.
fn starts(schedule: &Schedule) -> Vec<Option<i64>> {
    schedule.records.iter().map(|record| Some(record.run()?.start.0)).collect()
}

/// These nodes in one partition.
fn cluster(nodes: Vec<Node>) -> Site {
    let mut site = Site { nodes, default_partition: Some(PartitionId(0)), ..Site::default() };
    site.partitions.push(Partition::new("all", site.all_nodes()));
    site
}

fn one_cpu_nodes(count: u32) -> Site {
    cluster((1..=count).map(|number| Node::named(format!("n{number}"))).collect())
}

/// Jobs of one user as (submit, processors, run time, limit), each with options of its own.
fn jobs(rows: &[(i64, u32, Seconds, Seconds)]) -> Workload {
    let mut workload = Workload { users: vec!["u1".into()], ..Workload::default() };
    for &(submit, processors, runtime, limit) in rows {
        let (options, time_limit) = (OptionsId::at(workload.options.len()), Some(Limit::of_seconds(limit)));
        let resources = Resources { tasks: Some(processors), ..Resources::default() };
        workload.options.push(JobOptions { resources, ..JobOptions::default() });
        workload.jobs.push(Job { submit: SimTime(submit), runtime, time_limit, options, ..Job::default() });
    }
    workload
}
