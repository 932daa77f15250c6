//! When the records that a follower has dropped and set aside go for good.

use kelpie_log::DroppedFolder;
use kelpie_wire::Timestamp;

use super::ReplicaManager;
use crate::clock;

impl ReplicaManager {
    /// Removes those that have been set aside for longer than their topic keeps any record. Blocks.
    pub(super) fn expire_dropped(&self, now: Timestamp) {
        let catalog = self.catalog();
        let has_expired = |folder: &&DroppedFolder| {
            let retention = catalog.topic_by_id(folder.topic_id).ok().and_then(|topic| topic.rules.retention.age);
            retention.is_some_and(|age| folder.dropped_at < clock::before(now, age))
        };
        for directory in self.directories.iter().filter(|directory| !directory.is_offline()) {
            let expired = directory.dropped_folders().and_then(|folders| {
                folders.iter().filter(has_expired).try_for_each(|folder| {
                    tracing::info!(folder = ?folder.path, "removing dropped records, which have outlived retention.ms");
                    folder.remove()
                })
            });
            if let Err(error) = expired {
                tracing::warn!(%error, "cannot remove dropped records");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::messages::fetch::{EpochEndOffset, PartitionData};
    use kelpie_wire::{Offset, Timestamp};

    use crate::fixture::{ORDERS, TestReplicas, following};

    /// With a topic that keeps its records for ever, of which two in three were dropped at the time 1000.
    async fn with_dropped_records() -> TestReplicas {
        let broker = TestReplicas::with_orders(&[("retention.ms", "-1")]).await;
        let (topic, size) = (broker.orders(), broker.size_of_orders());
        let following = following(&topic);
        let diverging_epoch = EpochEndOffset { epoch: Some(following.state.leader_epoch), end_offset: Some(Offset(1)) };
        following.copy(PartitionData { diverging_epoch, ..Default::default() }, Timestamp(1000)).unwrap();
        assert_eq!(broker.size_of_orders(), size / 3);
        broker
    }

    #[tokio::test]
    async fn a_follower_keeps_what_it_drops_for_as_long_as_the_topic_keeps_records() {
        let broker = with_dropped_records().await;
        let folders_at = |now| {
            broker.expire_dropped(Timestamp(now));
            broker.directories()[0].dropped_folders().unwrap().len()
        };
        assert_eq!(folders_at(i64::MAX), 1);
        broker.configure_orders(&[("retention.ms", "500")]).await;
        assert_eq!([folders_at(1500), folders_at(1501)], [1, 0]);
    }

    #[tokio::test]
    async fn what_a_follower_has_dropped_goes_with_its_topic() {
        let broker = with_dropped_records().await;
        let folders = || broker.directories()[0].dropped_folders().unwrap().len();
        assert_eq!(folders(), 1);
        broker.delete(ORDERS).await;
        assert_eq!(folders(), 0);
    }
}
