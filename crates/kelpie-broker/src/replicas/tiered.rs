//! The rules for reading the part of a partition that is in tiered storage.

use std::ops::Range;
use std::sync::Arc;

use kelpie_log::{Found, StorageError, View};
use kelpie_tier::{Archive, Miss, TierError};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Led, Listed, OffsetQuery, Partition, ReadFailure, Reader, Standing, TopicRules};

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
    pub(super) fn take_tier_rules(&self, rules: &TopicRules) -> Result<(), StorageError> {
        match rules.tiering {
            Some(_) => self.log().presume_tier(),
            None if rules.deletes_tier() => self.log().leave_tier(),
            None => Ok(()),
        }
    }
}

/// The part of a lookup that only the store, or its catalogue, can answer.
#[derive(Debug)]
pub(crate) struct Question {
    partition: Arc<Partition>,
    query: OffsetQuery,
    /// The visible offsets that were not searched on disk.
    offsets: Range<Offset>,
    /// The epoch, if this broker leads in it.
    led_in: Option<LeaderEpoch>,
    local: Result<Option<Listed>, ReadFailure>,
}

impl Led<'_> {
    /// Where a fetcher stands that asks for an offset before the local start. `None` if the store has no batch after it.
    pub(super) fn locate_in_tier(
        &self,
        view: &View,
        offset: Offset,
        reader: Reader,
    ) -> Result<Option<Standing>, ReadFailure> {
        if matches!(reader, Reader::Replica(..)) {
            return Ok(Some(Standing::MovedToTier));
        }
        match archive_of(self.partition)?.read(offset..tiered_end(view, reader)) {
            Ok(reading) => Ok(reading.map(|reading| Standing::InTier(Box::new(reading)))),
            Err(Miss::Pending(arrival)) => Ok(Some(Standing::Awaiting(arrival))),
            Err(Miss::Failed(error)) => Err(error.into()),
        }
    }

    /// What is left to ask after the local log has given `local`. Records that leave the disk meanwhile are in both.
    #[inline]
    pub(crate) fn question(
        &self,
        query: OffsetQuery,
        reader: Reader,
        local: Result<Option<Listed>, ReadFailure>,
    ) -> Option<Question> {
        self.topic.rules.tiering?;
        let view = self.view().ok()?;
        let offsets = view.start()..tiered_end(&view, reader);
        let is_open = match query {
            OffsetQuery::AtOrAfter(_) => !offsets.is_empty(),
            OffsetQuery::MaxTimestamp => !offsets.is_empty() && local.is_ok(),
            OffsetQuery::LatestTiered | OffsetQuery::EarliestPendingUpload => true,
            OffsetQuery::Latest | OffsetQuery::Earliest | OffsetQuery::EarliestLocal => false,
        };
        let led_in = Some(self.state.leader_epoch).filter(|&epoch| self.partition.leads_in(epoch));
        is_open.then(|| Question { partition: Arc::clone(self.partition), query, offsets, led_in, local })
    }
}

impl Question {
    pub(crate) async fn answer(self) -> Result<Option<Listed>, ReadFailure> {
        let (archive, offsets) = (archive_of(&self.partition)?, self.offsets);
        let or_local = |found: Option<Found>| found.map_or(self.local, |found| Ok(Some(found.into())));
        match self.query {
            OffsetQuery::AtOrAfter(time) => or_local(archive.find_time(time, offsets).await?),
            OffsetQuery::MaxTimestamp => {
                let floor = self.local?.and_then(|listed| listed.timestamp).unwrap_or(Timestamp(0));
                or_local(archive.find_max_timestamp(floor, offsets).await?)
            }
            query => {
                let uploaded = match self.led_in {
                    Some(epoch) => archive.uploaded_as_of(epoch).await?,
                    None => archive.uploaded(),
                };
                let view = self.partition.log().peek();
                let offset = match query {
                    OffsetQuery::LatestTiered => {
                        Some(uploaded.end + -1).filter(|&last| last >= uploaded.start.max(view.start()))
                    }
                    _ => Some(uploaded.end.max(view.local_start())),
                };
                Ok(offset.map(|offset| Listed { offset, timestamp: None, leader_epoch: view.epochs().at(offset) }))
            }
        }
    }
}

impl From<TierError> for ReadFailure {
    fn from(error: TierError) -> Self {
        match error {
            TierError::Deleted => Self::OutOfRange,
            TierError::Damaged { .. } => Self::Damaged,
            TierError::Unavailable { .. }
            | TierError::Missing { .. }
            | TierError::Gap { .. }
            | TierError::WrongStore { .. }
            | TierError::Forked { .. }
            | TierError::NotTiered
            | TierError::LaterEpoch(_)
            | TierError::Superseded
            | TierError::Unlisted
            | TierError::Local(_) => Self::Unreadable,
        }
    }
}

fn tiered_end(view: &View, reader: Reader) -> Offset {
    view.local_start().min(reader.bound(view).offset())
}

/// A broker whose settings name no store has none.
fn archive_of(partition: &Partition) -> Result<&Arc<Archive>, ReadFailure> {
    partition.tiered.get().map(|tiered| &tiered.archive).ok_or(ReadFailure::Unreadable)
}
