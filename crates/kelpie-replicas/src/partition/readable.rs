//! A partition as a log that can be read.

use std::ops::Deref;
use std::sync::Arc;

use kelpie_fetch::source::{FollowerFetch, ReadableLog};
use kelpie_fetch::{ReadFailure, Stop, Unavailable, Watchers};
use kelpie_log::{Io, StorageError, View};
use kelpie_metadata::Image;
use kelpie_tier::Archive;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};

use super::Partition;

impl ReadableLog for Partition {
    #[inline]
    fn serial(&self) -> u64 {
        self.serial
    }

    #[inline]
    fn watchers(&self) -> &Watchers {
        &self.watchers
    }

    #[inline]
    fn view(&self) -> Result<impl Deref<Target = Arc<View>>, Unavailable> {
        let view = self.log().peek();
        // A deleted log looks empty, and "out of range" would make a consumer reset its offset.
        if self.is_deleted() { Err(Unavailable::NotLeader) } else { Ok(view) }
    }

    fn archive(&self) -> Option<&Arc<Archive>> {
        self.tiered.get().map(|tiered| &tiered.archive)
    }

    fn read_failed(&self, error: &StorageError) -> ReadFailure {
        self.report(error);
        match error {
            StorageError::Damaged { .. } if self.is_giving_way() => ReadFailure::Unreadable,
            StorageError::Damaged { .. } | StorageError::OldFormat { .. } => ReadFailure::Damaged,
            StorageError::Closed => ReadFailure::Unavailable(Unavailable::NotLeader),
            StorageError::Io { .. }
            | StorageError::Full { .. }
            | StorageError::Offline { .. }
            | StorageError::Missing { .. }
            | StorageError::Unreachable => ReadFailure::Unreadable,
        }
    }

    fn found_damage(&self, damage: &StorageError) {
        if !self.is_damaged() {
            self.condemn(damage);
        }
    }

    fn lacks_block_index(&self, from: Offset) {
        self.queues.unindexed.push(self, from);
    }

    fn leads_in(&self, epoch: LeaderEpoch) -> bool {
        self.leadership.lock().as_ref().is_some_and(|leadership| leadership.epoch() == epoch)
    }

    fn relies_on(&self, follower: NodeId, broker_epoch: i64) -> bool {
        // One that has stopped leading has nobody start over.
        self.leadership.lock().as_ref().is_none_or(|leadership| leadership.relies_on(follower, broker_epoch))
    }

    fn note_fetch(&self, fetch: FollowerFetch<'_>, log_end: Offset, io: Io) -> Result<(), Stop> {
        self.note_follower(fetch, log_end, io)
    }

    fn follower_in_rack(&self, image: &Image, rack: &str, offset: Offset) -> Option<NodeId> {
        self.leadership.lock().as_ref()?.nearest(image, rack, offset)
    }
}

#[cfg(test)]
mod tests {
    use kelpie_fetch::source::Readable;
    use kelpie_fetch::{FetchPosition, Reader};
    use kelpie_log::Cursor;
    use kelpie_wire::messages::fetch::FetchPartition;

    use super::*;
    use crate::fixture::{NODE, TestReplicas};

    const FOLLOWER: NodeId = NodeId(2);

    #[tokio::test]
    async fn a_follower_that_retention_has_emptied_starts_over_unless_it_is_relied_on() {
        for (why, isr, elr, offsets, expected) in [
            ("it may have diverged", vec![NODE], vec![], &[2][..], Some(Offset(0))),
            ("it has agreed since", vec![NODE], vec![], &[0, 2], None),
            ("it is in sync", vec![NODE, FOLLOWER], vec![], &[2], None),
            ("it is eligible", vec![NODE], vec![FOLLOWER], &[2], None),
        ] {
            let broker = TestReplicas::with_orders(&[]).await;
            let (topic, catalog) = (broker.orders(), broker.catalog());
            let replicas = vec![NODE, FOLLOWER];
            let state = kelpie_metadata::Partition { replicas, isr, elr, ..topic.metadata.partitions[0].clone() };
            let log = topic.partition(0).unwrap();
            log.take_role(NODE, &state, 1, broker.settings().cluster.max_lag).unwrap();
            let led = Readable { log, image: &catalog.image, state: &state, is_tiered: false };
            let restart = offsets.iter().find_map(|&offset| {
                let (fetch_offset, mut cursor) = (Offset(offset), Cursor::default());
                let wanted =
                    FetchPartition { fetch_offset, log_start_offset: Some(fetch_offset), ..Default::default() };
                match led.locate(&wanted, Reader::Replica(FOLLOWER, Some(7)), || &mut cursor, Io::Blocking).unwrap() {
                    (_, FetchPosition::Diverged(agreed)) => Some(agreed.offset),
                    _ => None,
                }
            });
            assert_eq!(restart, expected, "{why}");
        }
    }
}
