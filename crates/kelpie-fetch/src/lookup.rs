//! Looking an offset up in one partition, for ListOffsets: first in the local log, and then in tiered storage.

use std::ops::Range;
use std::sync::Arc;

use kelpie_log::{Found, Io};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use crate::source::{Readable, ReadableLog};
use crate::{ReadFailure, Reader, Stop};

/// What ListOffsets can ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffsetQuery {
    /// The first record with this time or a later one.
    AtOrAfter(Timestamp),
    /// Where the reader's view of the log ends.
    Latest,
    /// The log start offset.
    Earliest,
    /// The record with the greatest time (KIP-734).
    MaxTimestamp,
    /// The first offset on this broker's disk (KIP-405).
    EarliestLocal,
    /// The last offset in tiered storage (KIP-1005).
    LatestTiered,
    /// The first offset that is not there yet (KIP-1023).
    EarliestPendingUpload,
}

impl OffsetQuery {
    /// Whether it reads the log, rather than only the view.
    pub fn is_search(self) -> bool {
        matches!(self, Self::AtOrAfter(_) | Self::MaxTimestamp)
    }
}

/// An offset that ListOffsets names. Only a record has a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listed {
    /// The offset.
    pub offset: Offset,
    /// Its record's time.
    pub timestamp: Option<Timestamp>,
    /// The epoch in which it was written.
    pub leader_epoch: Option<LeaderEpoch>,
}

impl From<Found> for Listed {
    fn from(Found { offset, timestamp, leader_epoch }: Found) -> Self {
        Self { offset, timestamp: Some(timestamp), leader_epoch: Some(leader_epoch) }
    }
}

/// The part of a lookup that only the store, or its catalogue, can answer.
#[derive(Debug)]
pub struct TierLookup<L> {
    log: Arc<L>,
    query: OffsetQuery,
    /// The visible offsets that were not searched on disk.
    offsets: Range<Offset>,
    /// The epoch, if this broker leads in it.
    led_in: Option<LeaderEpoch>,
    local: Result<Option<Listed>, ReadFailure>,
}

impl<L: ReadableLog> Readable<'_, L> {
    /// Answers from the local log alone. See [`Self::tier_lookup`] for the rest.
    #[inline]
    pub fn list_offset(&self, query: OffsetQuery, reader: Reader, io: Io) -> Result<Option<Listed>, Stop> {
        let view = self.log.view()?;
        let (start, bound) = (view.start(), reader.bound(&view));
        let edge = |offset, leader_epoch| Ok(Some(Listed { offset, timestamp: None, leader_epoch }));
        let record = |search| Ok(self.log.check::<Option<Found>>(search)?.map(Listed::from));
        let is_catching_up = || {
            let high_watermark = view.high_watermark();
            matches!(reader, Reader::Consumer(_))
                && high_watermark < view.end()
                && view.epochs().at(high_watermark.offset()) < Some(self.state.leader_epoch)
        };
        match query {
            OffsetQuery::Latest | OffsetQuery::MaxTimestamp if is_catching_up() => {
                Err(Stop::Failed(ReadFailure::CatchingUp))
            }
            OffsetQuery::AtOrAfter(time) => match record(view.find_time(time, bound, io)) {
                Ok(None) if is_catching_up() => Err(Stop::Failed(ReadFailure::CatchingUp)),
                listed => listed,
            },
            OffsetQuery::MaxTimestamp => record(view.find_max_timestamp(bound, io)),
            OffsetQuery::Latest => edge(bound.offset(), Some(self.state.leader_epoch)),
            OffsetQuery::Earliest => edge(start, view.epochs().at(start)),
            OffsetQuery::EarliestLocal => edge(view.local_start(), view.epochs().at(view.local_start())),
            OffsetQuery::LatestTiered | OffsetQuery::EarliestPendingUpload => Ok(None),
        }
    }

    /// What is left to ask after the local log has given `local`. Records that leave the disk meanwhile are in both.
    #[inline]
    pub fn tier_lookup(
        &self,
        query: OffsetQuery,
        reader: Reader,
        local: Result<Option<Listed>, ReadFailure>,
    ) -> Option<TierLookup<L>> {
        if !self.is_tiered {
            return None;
        }
        let view = self.log.view().ok()?;
        let offsets = view.start()..reader.tiered_end(&view);
        let is_open = match query {
            OffsetQuery::AtOrAfter(_) => !offsets.is_empty(),
            OffsetQuery::MaxTimestamp => !offsets.is_empty() && local.is_ok(),
            OffsetQuery::LatestTiered | OffsetQuery::EarliestPendingUpload => true,
            OffsetQuery::Latest | OffsetQuery::Earliest | OffsetQuery::EarliestLocal => false,
        };
        let led_in = Some(self.state.leader_epoch).filter(|&epoch| self.log.leads_in(epoch));
        is_open.then(|| TierLookup { log: Arc::clone(self.log), query, offsets, led_in, local })
    }
}

impl<L: ReadableLog> TierLookup<L> {
    /// Gives the whole answer, local part included.
    pub async fn run(self) -> Result<Option<Listed>, ReadFailure> {
        let archive = self.log.archive().ok_or(ReadFailure::Unreadable)?;
        let offsets = self.offsets;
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
                let view = self.log.view().map_err(ReadFailure::Unavailable)?;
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
