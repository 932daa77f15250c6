//! The rules for reading one partition: who may see how far, and from which positions.

use std::sync::Arc;

use kelpie_log::{Boundary, Cursor, EpochEnd, Found, Io, ReadError, ReadPosition, StorageError, View};
use kelpie_tier::{Arrival, Reading};
use kelpie_wire::messages::fetch::FetchPartition;
use kelpie_wire::{IsolationLevel, LeaderEpoch, NodeId, Offset, Timestamp};

use super::following::NO_ROOM;
use super::leadership::Position;
use super::{Led, Partition, Unavailable};
use crate::pools::Cold;

/// Who is reading, which decides where the log seems to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    Consumer(IsolationLevel),
    /// A follower, in one life of its broker if it says which (KIP-903).
    Replica(NodeId, Option<i64>),
}

impl Reader {
    #[inline]
    pub(super) fn bound(self, view: &View) -> Boundary {
        match self {
            Self::Consumer(IsolationLevel::ReadCommitted) => view.last_stable(),
            Self::Consumer(IsolationLevel::ReadUncommitted) => view.high_watermark(),
            Self::Replica(..) => view.end(),
        }
    }
}

/// Why a partition cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadFailure {
    Unavailable(Unavailable),
    OutOfRange,
    /// A new leader's high watermark may still be behind what the last one told clients (KIP-207).
    CatchingUp,
    /// The disk failed, or tiered storage did, or another replica has to take over. Clients try again.
    Unreadable,
    /// What is on it is not a batch.
    Damaged,
}

/// Why a read got no further.
#[derive(Debug)]
pub(crate) enum Stop {
    Cold,
    Failed(ReadFailure),
}

impl Stop {
    /// Reads a partition, if this broker leads it.
    #[inline]
    pub(crate) fn reading<'a, T>(
        led: Result<Led<'a>, Unavailable>,
        read: impl FnOnce(Led<'a>) -> Result<T, Self>,
    ) -> Result<Result<T, ReadFailure>, Cold> {
        Self::unless_cold(led.map_err(Self::from).and_then(read))
    }

    /// Separates a read that must be tried again in a thread pool from one that has its answer, good or bad.
    #[inline]
    pub(crate) fn unless_cold<T>(read: Result<T, Self>) -> Result<Result<T, ReadFailure>, Cold> {
        match read {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Failed(failure)) => Ok(Err(failure)),
            Err(Self::Cold) => Err(Cold),
        }
    }
}

impl From<Unavailable> for Stop {
    fn from(reason: Unavailable) -> Self {
        Self::Failed(ReadFailure::Unavailable(reason))
    }
}

/// The offsets that every fetch reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub(crate) start: Offset,
    pub(crate) last_stable: Offset,
    pub(crate) high_watermark: Offset,
}

impl Bounds {
    #[inline]
    fn of(view: &View) -> Self {
        Self {
            start: view.start(),
            last_stable: view.last_stable().offset(),
            high_watermark: view.high_watermark().offset(),
        }
    }
}

/// Where a fetcher stands in a log.
#[derive(Debug)]
pub(crate) enum Standing {
    CaughtUp,
    /// There are records to read, at this place in this view.
    Behind(Arc<View>, ReadPosition),
    /// The same, in what has been downloaded from tiered storage.
    InTier(Box<Reading>),
    /// Its records are on their way from there.
    Awaiting(Arrival),
    /// It is a follower, and should skip the records that are only there (KIP-405).
    MovedToTier,
    /// Its log differs from this one, and agrees at most up to here (KIP-595).
    Diverged(EpochEnd),
}

/// What ListOffsets can ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OffsetQuery {
    AtOrAfter(Timestamp),
    Latest,
    Earliest,
    MaxTimestamp,
    EarliestLocal,
    LatestTiered,
    EarliestPendingUpload,
}

impl OffsetQuery {
    /// Whether it reads the log, rather than only the view.
    pub(crate) fn is_search(self) -> bool {
        matches!(self, Self::AtOrAfter(_) | Self::MaxTimestamp)
    }
}

/// An offset that ListOffsets names. Only a record has a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Listed {
    pub(crate) offset: Offset,
    pub(crate) timestamp: Option<Timestamp>,
    pub(crate) leader_epoch: Option<LeaderEpoch>,
}

impl From<Found> for Listed {
    fn from(Found { offset, timestamp, leader_epoch }: Found) -> Self {
        Self { offset, timestamp: Some(timestamp), leader_epoch: Some(leader_epoch) }
    }
}

impl Led<'_> {
    /// Finds where a fetch begins. `cursor` is asked for only if there is something to read.
    #[inline]
    pub(crate) fn locate<'c>(
        &self,
        wanted: &FetchPartition,
        reader: Reader,
        cursor: impl FnOnce() -> &'c mut Cursor,
        io: Io,
    ) -> Result<(Bounds, Standing), Stop> {
        if let Reader::Replica(id, broker_epoch) = reader
            && let Some(agreed) = self.admit_follower(id, broker_epoch, wanted, io)?
        {
            return Ok((Bounds::of(&*self.view()?), Standing::Diverged(agreed)));
        }
        let view = self.view()?;
        let (offset, bound) = (wanted.fetch_offset, reader.bound(&view));
        let standing = match divergence(&view, offset, wanted.last_fetched_epoch).map_err(Stop::Failed)? {
            Some(agreed) => Standing::Diverged(agreed),
            None if offset >= bound.offset() => Standing::CaughtUp,
            None if offset < view.local_start()
                && let Some(standing) = self.locate_in_tier(&view, offset, reader).map_err(Stop::Failed)? =>
            {
                standing
            }
            None => {
                let cursor = cursor();
                // A follower checks what it is sent, and asks again for what it has refused or had no room for.
                if matches!(reader, Reader::Replica(..))
                    && cursor.offset() > offset
                    && wanted.partition_max_bytes != NO_ROOM
                {
                    view.distrust(offset);
                }
                let place = view.locate(offset.max(view.local_start()), bound, cursor, io);
                Standing::Behind(Arc::clone(&view), self.partition.check(place)?)
            }
        };
        if matches!(reader, Reader::Replica(..)) && !self.partition.leads_in(self.state.leader_epoch) {
            // The view may be of a log that has been following another leader since.
            return Err(Unavailable::StaleEpoch.into());
        }
        Ok((Bounds::of(&view), standing))
    }

    /// Checks that a fetcher is a follower, and notes how much it has, unless its log differs from this one.
    fn admit_follower(
        &self,
        id: NodeId,
        broker_epoch: Option<i64>,
        wanted: &FetchPartition,
        io: Io,
    ) -> Result<Option<EpochEnd>, Stop> {
        if self.state.leader == Some(id) || !self.state.replicas.contains(&id) {
            // A broker that names the current epoch may know of a reassignment that this one has yet to hear of.
            let names_epoch = wanted.current_leader_epoch.is_some();
            return Err(if names_epoch { Unavailable::UnknownEpoch } else { Unavailable::NotLeader }.into());
        }
        let registered = self.image.broker(id).map_or(-1, |broker| broker.epoch);
        let broker_epoch = Some(broker_epoch.unwrap_or(registered))
            .filter(|&epoch| epoch >= registered)
            .ok_or(Unavailable::NotLeader)?;
        let view = Arc::clone(&*self.view()?);
        let agreed = divergence(&view, wanted.fetch_offset, wanted.last_fetched_epoch).map_err(Stop::Failed)?;
        if agreed.is_none() {
            let position = Position {
                broker_epoch,
                start: wanted.log_start_offset.unwrap_or_default(),
                end: wanted.fetch_offset,
                is_full: wanted.partition_max_bytes == NO_ROOM,
            };
            self.note_fetch(id, position, view.end().offset(), io)?;
        }
        Ok(agreed)
    }

    /// Answers from the local log alone. See [`Self::question`] for the rest.
    #[inline]
    pub(crate) fn list_offset(&self, query: OffsetQuery, reader: Reader, io: Io) -> Result<Option<Listed>, Stop> {
        let view = self.view()?;
        let (start, bound) = (view.start(), reader.bound(&view));
        let edge = |offset, leader_epoch| Ok(Some(Listed { offset, timestamp: None, leader_epoch }));
        let record = |search| Ok(self.partition.check::<Option<Found>>(search)?.map(Listed::from));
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
}

/// Checks that a fetcher's position is in the log. If its history differs, gives the last point where they may agree.
fn divergence(view: &View, offset: Offset, last_epoch: Option<LeaderEpoch>) -> Result<Option<EpochEnd>, ReadFailure> {
    let end = view.end().offset();
    if offset < view.start() {
        return Err(ReadFailure::OutOfRange);
    }
    if let Some(last_epoch) = last_epoch {
        let agreed = view.epochs().end_of(last_epoch, end).ok_or(ReadFailure::OutOfRange)?;
        if agreed.epoch < last_epoch || agreed.offset < offset {
            return Ok(Some(agreed));
        }
    }
    if offset > end { Err(ReadFailure::OutOfRange) } else { Ok(None) }
}

impl Partition {
    /// Logs a failed read of this partition, and says what it means for the reader.
    #[inline]
    pub(crate) fn check<T>(&self, read: Result<T, ReadError>) -> Result<T, Stop> {
        read.map_err(|error| {
            let ReadError::Storage(error) = error else { return Stop::Cold };
            self.report(&error);
            Stop::Failed(match *error {
                StorageError::Damaged { .. } if self.is_giving_way() => ReadFailure::Unreadable,
                StorageError::Damaged { .. } | StorageError::OldFormat { .. } => ReadFailure::Damaged,
                StorageError::Closed => ReadFailure::Unavailable(Unavailable::NotLeader),
                StorageError::Io { .. }
                | StorageError::Full { .. }
                | StorageError::Offline { .. }
                | StorageError::Missing { .. }
                | StorageError::Unreachable => ReadFailure::Unreadable,
            })
        })
    }
}
