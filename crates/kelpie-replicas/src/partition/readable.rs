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

    fn leads_in(&self, epoch: LeaderEpoch) -> bool {
        self.leadership.lock().as_ref().is_some_and(|leadership| leadership.epoch() == epoch)
    }

    fn note_fetch(&self, fetch: FollowerFetch<'_>, log_end: Offset, io: Io) -> Result<(), Stop> {
        self.note_follower(fetch, log_end, io)
    }

    fn follower_in_rack(&self, image: &Image, rack: &str, offset: Offset) -> Option<NodeId> {
        self.leadership.lock().as_ref()?.nearest(image, rack, offset)
    }
}
