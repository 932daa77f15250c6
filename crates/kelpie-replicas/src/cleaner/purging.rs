//! How far the cleaner may *purge* a log: remove the tombstones and markers that have reached their delete horizons.
//!
//! A replica that has a value but missed its tombstone keeps the key for good, and one that has a transaction's records
//! but missed its marker takes the next result for theirs. So nothing is purged before every replica has it. Followers
//! obey this too, since any of them may lead when the absent one returns.
//!
//! The proof is in the metadata. A replica that is in sync has all that was committed. So if all of them are in sync at
//! some moment, they all have what lay below any high watermark that was seen before it.

use std::time::{Duration, Instant};

use kelpie_host::clock as monotonic;
use kelpie_host::collections::HashMap;
use kelpie_wire::{NodeId, Offset};
use parking_lot::Mutex;

use crate::cluster::ControllerLink;
use crate::{Catalog, HostedTopic, Partition, ReplicaManager};

const REMINDER_INTERVAL: Duration = Duration::from_hours(1);

/// High watermarks that are older than the broker's metadata, by their partitions' serial numbers.
#[derive(Debug, Default)]
pub(super) struct PurgeLimits(HashMap<u64, Offset>);

impl PurgeLimits {
    /// Without a controller to say that the metadata is current, no replicated log may be purged.
    pub(super) async fn take(replicas: &ReplicaManager, controller: &ControllerLink) -> Self {
        let marks: HashMap<_, _> = compacted(&replicas.catalog())
            .filter(|(topic, partition)| state_of(topic, partition).replicas.len() > 1)
            .map(|(_, partition)| (partition.serial, partition.log().peek().high_watermark().offset()))
            .collect();
        if !marks.is_empty()
            && let Some(decided) = controller.receive_all_decided().await
            && replicas.applied().wait_for(|applied| applied.end >= decided).await.is_ok()
        {
            return Self(marks);
        }
        Self::default()
    }

    /// See [`kelpie_log::Compaction::purge_before`]. The topic must be from a catalog that is later than these limits.
    pub(super) fn of(&self, topic: &HostedTopic, partition: &Partition) -> Offset {
        limit(state_of(topic, partition), self.0.get(&partition.serial).copied())
    }
}

fn limit(state: &kelpie_metadata::Partition, high_watermark: Option<Offset>) -> Offset {
    match state.replicas.len() {
        1 => Offset(i64::MAX),
        _ => high_watermark.filter(|_| absent(state).next().is_none()).unwrap_or(Offset(0)),
    }
}

/// Tells the operator of the logs that grow because a replica stays away.
#[derive(Debug, Default)]
pub(super) struct Holds {
    /// How many there were at the last count, and when that was last logged. `None` if there were none.
    reported: Mutex<Option<(usize, Instant)>>,
}

impl Holds {
    pub(super) fn count(&self) -> usize {
        self.reported.lock().map_or(0, |(count, _)| count)
    }

    pub(super) fn review(&self, replicas: &ReplicaManager) {
        let (catalog, now) = (replicas.catalog(), replicas.clock().now().for_expiry());
        let held: Vec<_> = compacted(&catalog)
            .filter_map(|(topic, partition)| Some((partition.log(), absent(state_of(topic, partition)).next()?)))
            .filter(|(log, _)| log.peek().has_reached_delete_horizon(now))
            .collect();
        let mut reported = self.reported.lock();
        let recent = reported.map(|(_, at)| at).filter(|at| monotonic::since(*at) < REMINDER_INTERVAL);
        if let (Some((log, replica)), None) = (held.first(), recent) {
            tracing::warn!(
                partitions = held.len(),
                first = %log.name(),
                replica = replica.0,
                "tombstones and markers are kept past delete.retention.ms for a replica that is out of sync; bring it \
                 back, or move its partitions with kafka-reassign-partitions.sh"
            );
        }
        *reported = (!held.is_empty()).then(|| (held.len(), recent.unwrap_or_else(monotonic::now)));
    }
}

fn compacted(catalog: &Catalog) -> impl Iterator<Item = (&HostedTopic, &Partition)> {
    let topics = catalog.topics().filter(|topic| topic.rules.compaction.is_some());
    topics.flat_map(|topic| topic.partitions().map(move |partition| (&**topic, &**partition)))
}

fn state_of<'a>(topic: &'a HostedTopic, partition: &Partition) -> &'a kelpie_metadata::Partition {
    &topic.metadata.partitions[partition.log().name().index as usize]
}

/// One that a reassignment is adding counts too, since it may have copied a value and not yet its tombstone.
fn absent(state: &kelpie_metadata::Partition) -> impl Iterator<Item = NodeId> {
    state.replicas.iter().copied().filter(|id| !state.isr.contains(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_every_replica_is_known_to_have_is_purged() {
        let ids = |ids: &[i32]| ids.iter().copied().map(NodeId).collect();
        for (why, replicas, isr, high_watermark, expected) in [
            ("a sole replica", &[1][..], &[1][..], None, i64::MAX),
            ("all are in sync", &[1, 2, 3], &[3, 1, 2], Some(7), 7),
            ("one is away", &[1, 2, 3], &[1, 2], Some(7), 0),
            ("a second one is being added", &[1, 2], &[1], None, 0),
            ("the metadata may be out of date", &[1, 2, 3], &[1, 2, 3], None, 0),
        ] {
            let state = kelpie_metadata::Partition { replicas: ids(replicas), isr: ids(isr), ..Default::default() };
            assert_eq!(limit(&state, high_watermark.map(Offset)), Offset(expected), "{why}");
        }
    }
}
