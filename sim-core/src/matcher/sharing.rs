//! Where idle cores do not suffice: which other jobs' cores a job may overlap, in the order that Slurm tries.

use std::cmp::Reverse;

use super::job::Job;
use super::offer::View;
use super::shortfall::Shortfall;
use super::usage::{JobKey, Stance, Tenant, Usage};
use crate::site::PreemptBy;
use crate::{NodeId, NodeSet, PartitionId};

/// The tenants that a job keeps clear of.
#[derive(Clone, Debug, Default)]
pub(super) struct Avoided {
    /// Those of higher tiers, and of partitions that cannot be preempted.
    superiors: bool,
    /// Those of its own tier.
    equals: bool,
    partitions: Vec<PartitionId>,
    /// One row of its own partition, ascending.
    row: Vec<JobKey>,
}

impl Avoided {
    pub fn includes(&self, job: &Job<'_>, tenant: &Tenant) -> bool {
        let (rules, own) = (&job.demand.rules, tenant.partition == job.demand.partition);
        let superior = (tenant.tier > rules.tier || !tenant.preemptible) && !(own && rules.rows() > 1);
        (self.superiors && superior)
            || (self.equals && tenant.tier == rules.tier)
            || self.partitions.contains(&tenant.partition)
            || (own && self.row.binary_search(&tenant.job).is_ok())
    }
}

/// Finds the tenants to avoid with which `search` succeeds. Its last call is the successful one.
pub(super) fn overlap(
    job: &Job<'_>,
    nodes: &NodeSet,
    usage: &impl Usage,
    mut search: impl FnMut(View<'_>) -> Result<(), Shortfall>,
) -> Result<Avoided, Shortfall> {
    let mut attempt = |avoided: &Avoided| search(View::Avoiding(&|tenant| avoided.includes(job, tenant)));
    let base = Avoided { superiors: job.cluster.preempt_by == Some(PreemptBy::PartitionTier), ..Avoided::default() };
    attempt(&base)?;

    let tenants = || nodes.iter().flat_map(|node| usage.of(node).tenants().iter().map(move |tenant| (node, tenant)));
    let jobs = || tenants().filter(|(_, tenant)| tenant.stance != Stance::SetAside);
    let mut avoided = Avoided { equals: true, ..base.clone() };
    let Err(mut shortfall) = attempt(&avoided) else {
        // Spare as many lower tiers as possible, from the top.
        let lower = jobs().filter(|(_, tenant)| tenant.tier < job.demand.rules.tier);
        let mut lower: Vec<_> = lower.map(|(_, tenant)| (Reverse(tenant.tier), tenant.partition)).collect();
        lower.sort_unstable();
        lower.dedup();
        for (_, partition) in lower {
            avoided.partitions.push(partition);
            if attempt(&avoided).is_err() {
                avoided.partitions.pop();
                attempt(&avoided)?;
                break;
            }
        }
        return Ok(avoided);
    };

    let own = jobs().filter(|(_, tenant)| tenant.partition == job.demand.partition).collect();
    let shares = job.terms.stance == Stance::SharesCores || job.cluster.preempt_by != Some(PreemptBy::Qos);
    let count = if shares { job.demand.rules.rows().into() } else { 1 };
    let mut rows = pack_rows(own, count);
    if rows.len() < count {
        rows.push(Vec::new());
    }
    for row in rows {
        let avoided = Avoided { row, ..base.clone() };
        match attempt(&avoided) {
            Ok(()) => return Ok(avoided),
            Err(next) => shortfall = next,
        }
    }
    Err(shortfall)
}

/// Packs jobs into at most `count` rows without overlap, fullest row first, as Slurm does after a job ends.
fn pack_rows(mut parts: Vec<(NodeId, &Tenant)>, count: usize) -> Vec<Vec<JobKey>> {
    #[derive(Default)]
    struct Row<'a> {
        /// By node.
        parts: Vec<(NodeId, &'a Tenant)>,
        cores: u32,
    }
    parts.sort_by_key(|(_, tenant)| tenant.job);
    let mut rows: Vec<Row<'_>> = Vec::new();
    for job in parts.chunk_by(|one, other| one.1.job == other.1.job) {
        let clashes = |row: &Row<'_>| {
            job.iter().any(|&(node, tenant)| {
                let from = row.parts.partition_point(|part| part.0 < node);
                row.parts[from..]
                    .iter()
                    .take_while(|part| part.0 == node)
                    .any(|part| part.1.cores.overlaps(&tenant.cores))
            })
        };
        let position = rows.iter().position(|row| !clashes(row)).unwrap_or(rows.len()).min(count - 1);
        if position == rows.len() {
            rows.push(Row::default());
        }
        let row = &mut rows[position];
        for &(node, tenant) in job {
            row.parts.insert(row.parts.partition_point(|part| part.0 <= node), (node, tenant));
            row.cores += tenant.cores.len();
        }
        rows.sort_by_key(|row| Reverse(row.cores));
    }
    let keys = |row: Row<'_>| {
        let mut keys: Vec<JobKey> = row.parts.iter().map(|part| part.1.job).collect();
        keys.sort_unstable();
        keys
    };
    rows.into_iter().map(keys).collect()
}
