//! Whether a job may start: limits and access lists as the passes apply them, with the reasons that they write.

use super::Controller;
use super::job::{Job, JobKey, Way};
use super::limits::{Demand, StandingId};
use super::queue::Entry;
use super::selection::Failure;
use super::tres::Tres;
use crate::matcher::{Amounts, ShapeId, Trial};
use crate::reason::Reason;
use crate::{Limit, NodeSet};

impl Controller<'_> {
    /// Writes the reason of an early limit that the job meets, or clears one that it no longer does.
    pub(super) fn check_early_limits(&mut self, entry: &Entry, time_limit: Option<Limit>) -> Result<(), Failure> {
        let job = &self.jobs[entry.job];
        let Some(standing) = job.ways[entry.way()].standing.filter(|_| self.site.accounting.enforce.limits) else {
            return Ok(());
        };
        let breach = self.limits.early_breach(standing, time_limit);
        self.write_limit(entry.job, breach.map(|breach| Reason::Limit(breach.check.limit)))
    }

    /// The reason of an entry whose QOS its partition keeps out. Backfill looks at this list alone.
    pub(super) fn barred_qos(&self, entry: &Entry) -> Option<Reason> {
        let qos = self.jobs[entry.job].ways[entry.way()].qos?;
        let admitted = self.site.accounting.admits_qos(&self.site.partitions[entry.partition], qos);
        (!admitted).then_some(Reason::QosNotAllowed(entry.partition, qos))
    }

    fn barred_owner(&self, entry: &Entry) -> Option<Reason> {
        let (job, accounting) = (&self.jobs[entry.job], &self.site.accounting);
        let (partition, user) = (&self.site.partitions[entry.partition], &self.workload.users[job.user]);
        let bars_account = job.association.is_some() && !accounting.admits_account(partition, job.association);
        let bars_user = !accounting.admits_user(partition, user) && user != "root";
        (bars_account || bars_user).then_some(Reason::PartitionConfig)
    }

    /// A partition's access lists keep a job waiting that they did not refuse at submission.
    pub(super) fn check_access(&mut self, entry: &Entry) -> Result<(), Failure> {
        let Some(reason) = self.barred_qos(entry).or_else(|| self.barred_owner(entry)) else { return Ok(()) };
        self.jobs[entry.job].status.set(reason);
        self.touch();
        Err(Failure::Unavailable)
    }

    fn write_limit(&mut self, key: JobKey, limit: Option<Reason>) -> Result<(), Failure> {
        let status = &mut self.jobs[key].status;
        if limit.is_some() || status.code.is_limit() {
            status.set(limit.unwrap_or_default());
        }
        limit.map_or(Ok(()), |_| Err(Failure::Limit))
    }

    /// The entry's shape under the tightest limit on its nodes, which it must not exceed by itself.
    pub(super) fn within_node_limit(&mut self, entry: &Entry) -> Result<ShapeId, Failure> {
        let standing = self.jobs[entry.job].ways[entry.way()].standing;
        let Some(cap) = standing.and_then(|standing| self.limits.standings[standing].node_cap) else {
            return Ok(entry.shape);
        };
        let shape = self.matcher.shape(entry.shape);
        if cap.value < shape.min_nodes.into() {
            self.write_limit(entry.job, Some(Reason::Limit(cap.limit)))?;
        } else if cap.value < shape.max_nodes.into() {
            return Ok(self.matcher.with_max_nodes(entry.shape, cap.value as u32));
        }
        Ok(entry.shape)
    }

    pub(super) fn counts_distinct_nodes(&self, entry: &Entry) -> bool {
        let standing = self.jobs[entry.job].ways[entry.way()].standing;
        standing.is_some_and(|standing| self.limits.standings[standing].counts_distinct_nodes())
    }

    pub(super) fn note_estimate(&mut self, entry: &Entry, trial: &Trial) {
        self.note_trial(entry.job, trial.cpus, self.counts_distinct_nodes(entry).then_some(&trial.nodes));
    }

    /// Remembers what a trial gave the job, which its size factor and later tests of its limits go by.
    pub(super) fn note_trial(&mut self, key: JobKey, cpus: u32, nodes: Option<&NodeSet>) {
        let job = &mut self.jobs[key];
        if job.trial_cpus.replace(cpus) != Some(cpus) || job.trial_nodes.as_deref() != nodes {
            job.trial_nodes = nodes.cloned().map(Box::new);
            if self.site.accounting.enforce.limits || self.ranking.formula.weighs_size() {
                self.note_change();
            }
        }
    }

    /// What a waiting job counts as, by its request alone.
    pub(super) fn requested_tres(&self, job: &Job, way: &Way) -> Tres {
        let shape = self.matcher.shape(way.choice.shape);
        let amounts = self.matcher.requested_amounts(way.choice.shape, shape.own_min_nodes, shape.min_cpus);
        self.tres.of(&amounts, &job.licences, way.choice.partition)
    }

    /// Tests the late limits without a placement: on the CPUs of the latest trial, and on nodes that could hold the job.
    pub(super) fn check_request_against_limits(
        &mut self,
        entry: &Entry,
        id: ShapeId,
        nodes: Option<&NodeSet>,
        counts_whole_nodes: bool,
        time_limit: Option<Limit>,
    ) -> Result<(), Failure> {
        let job = &self.jobs[entry.job];
        if job.ways[entry.way()].standing.is_none_or(|standing| self.limits.standings[standing].late.is_empty()) {
            return Ok(());
        }
        let shape = self.matcher.shape(id);
        let count = nodes.map_or(shape.wanted_nodes, |nodes| nodes.len() as u32);
        let mut amounts = self.matcher.requested_amounts(id, count, job.trial_cpus.unwrap_or(shape.min_cpus));
        if let Some(nodes) = nodes.filter(|_| counts_whole_nodes && shape.whole_node) {
            amounts.gres = self.matcher.whole_node_gres(nodes);
        }
        let known = shape.required.clone().or_else(|| job.trial_nodes.as_deref().cloned());
        self.check_late_limits(entry, &amounts, known.as_ref(), time_limit)
    }

    pub(super) fn check_late_limits(
        &mut self,
        entry: &Entry,
        amounts: &Amounts,
        nodes: Option<&NodeSet>,
        time_limit: Option<Limit>,
    ) -> Result<(), Failure> {
        let job = &self.jobs[entry.job];
        let limited = |standing: &StandingId| !self.limits.standings[*standing].late.is_empty();
        let Some(standing) = job.ways[entry.way()].standing.filter(limited) else { return Ok(()) };
        let tres = self.tres.of(amounts, &job.licences, entry.partition);
        let time_limit = time_limit.or(self.site.partitions[entry.partition].default_time).unwrap_or(Limit::UNLIMITED);
        let breach = self.limits.late_breach(standing, &Demand { tres: &tres, time_limit, nodes });
        if self.jobs[entry.job].trial_nodes.take().is_some() {
            self.note_change();
        }
        self.write_limit(entry.job, breach.map(|breach| Reason::Limit(breach.check.limit)))
    }
}
