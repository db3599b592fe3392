//! Jobs that are running when a run opens.

use rustc_hash::FxHashMap;

use super::Controller;
use super::job::Member;
use crate::matcher::Attempt;
use crate::run::RunError;
use crate::schedule::Pass;
use crate::workload::AlreadyRunning;
use crate::{JobId, NodeSet};

impl Controller<'_> {
    /// Puts the jobs that were running when the run opens back on their nodes, and lists them. Any that do not fit wait.
    pub(super) fn restore_running_jobs(&mut self) -> Result<Vec<JobId>, RunError> {
        let workload = self.workload;
        if workload.already_running.is_empty() {
            return Ok(Vec::new());
        }
        let names: FxHashMap<String, _> = self.site.each_node().map(|(id, node)| (node.name.clone(), id)).collect();
        let mut restored = Vec::new();
        for AlreadyRunning { job: id, start, nodes } in &workload.already_running {
            let Ok(admitted) = self.admission.admit(&self.site, workload, *id, &mut self.matcher)? else { continue };
            let job = self.new_job(*id, admitted);
            let known = NodeSet::of(names.len(), nodes.iter().filter_map(|name| names.get(name).copied()));
            let choice = job.ways[0].choice;
            let pinned = (!known.is_empty()).then(|| self.matcher.pinned_to(choice.shape, &known));
            let available = self.cluster.available.clone();
            let placement = pinned.into_iter().chain([choice.shape]).find_map(|shape| {
                let nodes = self.matcher.shape(shape).suitable.and(&available).without(&self.cluster.held_whole);
                self.matcher.place(&Attempt::new(shape, &nodes), &self.cluster.usage).ok()
            });
            if let Some(placement) = placement.filter(|_| job.member == Member::Single) {
                let key = self.accept(job);
                self.assign_priority(key);
                let (entry, limit) = (self.entry(key, 0, None), self.jobs[key].time_limit);
                self.launch(&entry, placement, limit, Pass::Earlier, *start);
                restored.push(*id);
            }
        }
        restored.sort_unstable();
        Ok(restored)
    }
}
