//! Who leads a partition, and who stays in sync, when a broker comes or goes.

use kelpie_metadata::records::{PartitionChangeRecord, Record};
use kelpie_metadata::{Image, Partition};
use kelpie_wire::{NodeId, Uuid};

/// What a broker is about to become.
pub(super) struct Standing<'a> {
    pub(super) id: NodeId,
    pub(super) fenced: bool,
    pub(super) log_dirs: &'a [Uuid],
}

/// The changes that a broker's new standing causes to the partitions that it has replicas of.
pub(super) fn adjust(image: &Image, broker: &Standing<'_>) -> Vec<Record> {
    let mut records = Vec::new();
    for topic in image.topics() {
        for (partition, partition_id) in topic.partitions.iter().zip(0..) {
            if !partition.replicas.contains(&broker.id) {
                continue;
            }
            let (leader, isr) = elect(partition, |id| can_serve(image, broker, partition, id));
            let leader = if leader == partition.leader { PartitionChangeRecord::SAME_LEADER } else { leader };
            let isr = Some(isr).filter(|isr| *isr != partition.isr);
            if leader != PartitionChangeRecord::SAME_LEADER || isr.is_some() {
                records.push(PartitionChangeRecord { partition_id, topic_id: topic.id, isr, leader }.into());
            }
        }
    }
    records
}

/// Only an in-sync replica is elected. The set is never emptied: its last member has every acknowledged record, and
/// the partition waits for it.
fn elect(partition: &Partition, can_serve: impl Fn(NodeId) -> bool) -> (Option<NodeId>, Vec<NodeId>) {
    let isr: Vec<_> = partition.isr.iter().copied().filter(|&id| can_serve(id)).collect();
    let leader = partition.leader.iter().chain(&partition.replicas).copied().find(|id| isr.contains(id));
    (leader, if isr.is_empty() { partition.isr.clone() } else { isr })
}

fn can_serve(image: &Image, changed: &Standing<'_>, partition: &Partition, id: NodeId) -> bool {
    let (fenced, log_dirs) = match image.broker(id) {
        _ if id == changed.id => (changed.fenced, changed.log_dirs),
        Some(broker) => (broker.fenced, &broker.log_dirs[..]),
        None => return false,
    };
    let directory = partition.replicas.iter().zip(&partition.directories).find(|(replica, _)| **replica == id);
    !fenced && directory.is_none_or(|(_, dir)| *dir == Partition::UNASSIGNED_DIRECTORY || log_dirs.contains(dir))
}
