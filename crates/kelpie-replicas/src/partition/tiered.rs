//! What a partition has in addition once its topic is tiered.

use std::ops::Range;
use std::sync::Arc;

use kelpie_log::StorageError;
use kelpie_tier::Archive;
use kelpie_wire::{LeaderEpoch, Offset};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Partition;
use crate::TopicRules;

/// What a partition has once its topic is tiered.
#[derive(Debug)]
pub(crate) struct Tiered {
    pub(crate) archive: Arc<Archive>,
    /// Wakes its tier manager.
    pub(crate) attention: Notify,
    /// What a leader has said that it no longer has on disk.
    to_skip: Mutex<Option<(LeaderEpoch, Range<Offset>)>>,
}

impl Tiered {
    pub(crate) fn new(archive: Arc<Archive>) -> Self {
        Self { archive, attention: Notify::new(), to_skip: Mutex::default() }
    }

    /// Leaves it to the tier manager, so that a fetcher's other partitions never wait for the store.
    pub(crate) fn ask_to_skip(&self, epoch: LeaderEpoch, offsets: Range<Offset>) {
        *self.to_skip.lock() = Some((epoch, offsets));
        self.attention.notify_one();
    }

    pub(crate) fn take_skip(&self, epoch: LeaderEpoch) -> Option<Range<Offset>> {
        self.to_skip.lock().take().filter(|(of, _)| *of == epoch).map(|(_, offsets)| offsets)
    }
}

impl Partition {
    /// Has the log start in the store or on disk, as its topic's settings say. Blocks.
    pub(crate) fn take_tier_rules(&self, rules: &TopicRules) -> Result<(), StorageError> {
        match rules.tiering {
            Some(_) => self.log().presume_tier(),
            None if rules.deletes_tier() => self.log().leave_tier(),
            None => Ok(()),
        }
    }
}
