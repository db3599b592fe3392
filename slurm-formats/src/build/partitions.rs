//! `PartitionName` lines into partitions.

use sim_core::site::Partition;
use sim_core::{PartitionId, Site};

use super::NodeIndex;
use crate::InputError;
use crate::conf::{Config, Line};
use crate::keys::PARTITION;
use crate::notes::Notes;
use crate::values::{boolean, quoted};

/// The most partitions in a cluster.
const MAX_PARTITIONS: usize = 10_000;

/// Gives the site its partitions. Of several defaults the last counts.
pub(super) fn add(
    site: &mut Site,
    config: &Config,
    index: &NodeIndex<'_>,
    notes: &mut Notes,
) -> Result<(), InputError> {
    if let Some(line) = config.partitions.get(MAX_PARTITIONS) {
        return Err(line.head().error(format!("there are more than {MAX_PARTITIONS} partitions"), "merge some"));
    }
    for line in &config.partitions {
        if let Some(earlier) = site.partition_named(line.name()) {
            let problem =
                format!("{} is defined at {} too", quoted(line.name()), config.partitions[earlier].head().origin);
            return Err(line.head().error(problem, "define each partition on one line"));
        }
        if line.read("Default", boolean)? == Some(true) {
            site.default_partition = Some(PartitionId::at(site.partitions.len()));
        }
        site.partitions.push(partition(line, index, notes)?);
    }
    Ok(())
}

/// The partition of one line.
pub(super) fn partition(line: &Line, index: &NodeIndex<'_>, notes: &mut Notes) -> Result<Partition, InputError> {
    let nodes = line.read("Nodes", |list| index.resolve(list))?.map_or_else(|| index.resolve(""), Ok)?;
    let mut partition = Partition::new(line.name(), nodes);
    PARTITION.apply(&mut partition, line, notes)?;
    // Slurm discards a default above the maximum.
    partition.default_time = partition.default_time.filter(|&time| time <= partition.max_time);
    Ok(partition)
}
