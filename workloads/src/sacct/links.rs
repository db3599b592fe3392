//! Typed dependencies, as ties between the jobs of a history.

use sim_core::JobId;
use sim_core::schedule::State;
use sim_core::workload::{Dependencies, Dependency, Job};
use slurm_formats::sbatch;

use super::collect::Entry;
use super::job_id::JobKey;
use super::runs::{Group, Submissions};
use crate::Strings;
use crate::recover::Link;

/// Each typed dependency, followed by the job's name where a singleton needs it.
#[derive(Default)]
pub struct Links(Strings);

impl Links {
    /// The position of a dependency, unless it is empty.
    pub fn add(&mut self, dependency: &str, name: &str) -> Option<u32> {
        let position = (!dependency.is_empty()).then(|| self.0.push(dependency))?;
        self.0.push(if dependency.contains("singleton") { name } else { "" });
        Some(position)
    }

    /// The dependencies for which the history has every job that they name. `order` has each job's group.
    pub fn resolve(self, submissions: &Submissions, order: &[u32], jobs: &mut [Job]) -> Vec<Link> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut job_of_group = vec![JobId(0); order.len()];
        order.iter().zip(0..).for_each(|(&group, job)| job_of_group[group as usize] = JobId(job));
        let keys = submissions.groups.iter().map(|group| submissions.first(group).key).collect();
        let index = Index { submissions, keys, job_of_group };
        let link = |(&group, job): (&u32, u32)| {
            let entry = submissions.first(&submissions.groups[group as usize]);
            let typed = sbatch::dependencies(self.0.get(entry.link?)).ok()?;
            let dependencies = index.resolve(typed, JobId(job), entry.key.cluster)?;
            for condition in &dependencies.conditions {
                // A job that was cancelled as it ran would otherwise end well, and release what waited for its success.
                if let &Dependency::On { job, .. } = condition
                    && index.ended_badly(&submissions.groups[order[job] as usize])
                {
                    jobs[job].exit_status = jobs[job].exit_status.max(1);
                }
            }
            let name = Some(self.0.get(entry.link? + 1)).filter(|name| !name.is_empty());
            Some(Link { job: JobId(job), dependencies, name: name.map(Box::from) })
        };
        order.iter().zip(0..).filter_map(link).collect()
    }
}

/// Finds jobs by their JobID.
struct Index<'a> {
    submissions: &'a Submissions,
    /// By group, and so in order.
    keys: Vec<JobKey>,
    job_of_group: Vec<JobId>,
}

impl Index<'_> {
    /// The dependencies with jobs in place of JobIDs, if all were submitted before the `dependant`.
    fn resolve(&self, typed: Dependencies, dependant: JobId, cluster: u16) -> Option<Dependencies> {
        let mut conditions = Vec::with_capacity(typed.conditions.len());
        for condition in typed.conditions {
            let Dependency::On { kind, job: JobId(index), task } = condition else {
                conditions.push(condition);
                continue;
            };
            let before = conditions.len();
            for job in self.named(JobKey { cluster, number: index.wrapping_add(1).into(), component: None }, task) {
                conditions.push((job < dependant).then_some(Dependency::On { kind, job, task })?);
            }
            if conditions.len() == before {
                return None;
            }
        }
        Some(Dependencies { conditions, any: typed.any })
    }

    /// The jobs that stand for the last submission of a job or of its tasks: a requeue does not end a dependency.
    fn named(&self, key: JobKey, task: Option<u32>) -> impl Iterator<Item = JobId> {
        let submissions = self.submissions;
        let holds = move |group: &Group| {
            let mut last = submissions.tasks(group).iter().filter(|it| !submissions.is_superseded(it));
            last.any(|it| task.is_none() || submissions.last_run(it).task == task)
        };
        (self.keys.partition_point(|&it| it < key)..self.keys.len())
            .take_while(move |&group| self.keys[group] == key)
            .filter(move |&group| holds(&submissions.groups[group]))
            .map(|group| self.job_of_group[group])
    }

    fn ended_badly(&self, group: &Group) -> bool {
        let is_bad = |run: &Entry| run.start.is_some() && run.state != State::Completed;
        self.submissions.tasks(group).iter().all(|task| is_bad(self.submissions.last_run(task)))
    }
}
