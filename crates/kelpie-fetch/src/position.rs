//! Where a fetch begins in one partition.

use std::sync::Arc;

use kelpie_log::{Cursor, EpochEnd, Io, ReadPosition, View};
use kelpie_tier::{Miss, Reading, Wakeup};
use kelpie_wire::messages::fetch::FetchPartition;
use kelpie_wire::{LeaderEpoch, NodeId, Offset};

use crate::source::{FollowerFetch, Readable, ReadableLog};
use crate::{Bounds, FollowerPosition, NO_ROOM, ReadFailure, Reader, Stop, Unavailable};

/// Where a fetcher stands in a log.
#[derive(Debug)]
pub enum FetchPosition {
    /// It has all that it may see.
    CaughtUp,
    /// There are records to read, at this position in this view.
    Behind(Arc<View>, ReadPosition),
    /// The same, in what has been downloaded from tiered storage.
    InTier(Box<Reading>),
    /// Its records are on their way from there.
    Awaiting(Wakeup),
    /// It is a follower, and should skip the records that are only there (KIP-405).
    MovedToTier,
    /// Its log differs from this one, and agrees at most up to here (KIP-595).
    Diverged(EpochEnd),
}

impl<L: ReadableLog> Readable<'_, L> {
    /// Finds where a fetch begins. `cursor` is asked for only if there is something to read.
    #[inline]
    pub fn locate<'c>(
        &self,
        wanted: &FetchPartition,
        reader: Reader,
        cursor: impl FnOnce() -> &'c mut Cursor,
        io: Io,
    ) -> Result<(Bounds, FetchPosition), Stop> {
        if let Reader::Replica(id, broker_epoch) = reader
            && let Some(agreed) = self.admit_follower(id, broker_epoch, wanted, io)?
        {
            return Ok((Bounds::of(&*self.log.view()?), FetchPosition::Diverged(agreed)));
        }
        let view = self.log.view()?;
        let (offset, bound) = (wanted.fetch_offset, reader.bound(&view));
        let position = match divergence(&view, offset, wanted.last_fetched_epoch).map_err(Stop::Failed)? {
            Some(agreed) => FetchPosition::Diverged(agreed),
            None if offset >= bound.offset() => FetchPosition::CaughtUp,
            None if offset < view.local_start()
                && let Some(position) = self.locate_in_tier(&view, offset, reader).map_err(Stop::Failed)? =>
            {
                position
            }
            None => {
                let cursor = cursor();
                // A follower checks what it is sent, and asks again for what it has refused or had no room for.
                if reader.is_follower() && cursor.offset() > offset && wanted.partition_max_bytes != NO_ROOM {
                    view.distrust(offset);
                }
                let found = view.locate(offset.max(view.local_start()), bound, cursor, io);
                FetchPosition::Behind(Arc::clone(&view), self.log.check(found)?)
            }
        };
        if reader.is_follower() && !self.log.leads_in(self.state.leader_epoch) {
            // The view may be of a log that has been following another leader since.
            return Err(Unavailable::StaleEpoch.into());
        }
        Ok((Bounds::of(&view), position))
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
        let view = Arc::clone(&*self.log.view()?);
        let agreed = if hides_its_history(&view, wanted) && !self.log.relies_on(id, broker_epoch) {
            let epoch = view.epochs().at(view.start()).unwrap_or(self.state.leader_epoch);
            Some(EpochEnd { epoch, offset: view.start() })
        } else {
            divergence(&view, wanted.fetch_offset, wanted.last_fetched_epoch).map_err(Stop::Failed)?
        };
        if agreed.is_none() {
            let position = FollowerPosition {
                broker_epoch,
                start: wanted.log_start_offset.unwrap_or_default(),
                end: wanted.fetch_offset,
                is_full: wanted.partition_max_bytes == NO_ROOM,
            };
            let fetch =
                FollowerFetch { follower: id, position, leader_epoch: self.state.leader_epoch, image: self.image };
            self.log.note_fetch(fetch, view.end().offset(), io)?;
        }
        Ok(agreed)
    }

    /// Where a fetcher stands that asks for an offset before the local start. `None` if the store has no batch after it.
    fn locate_in_tier(
        &self,
        view: &View,
        offset: Offset,
        reader: Reader,
    ) -> Result<Option<FetchPosition>, ReadFailure> {
        if reader.is_follower() {
            return Ok(Some(FetchPosition::MovedToTier));
        }
        match self.archive()?.read(offset..reader.tiered_end(view)) {
            Ok(reading) => Ok(reading.map(|reading| FetchPosition::InTier(Box::new(reading)))),
            Err(Miss::Pending(wakeup)) => Ok(Some(FetchPosition::Awaiting(wakeup))),
            Err(Miss::Failed(error)) => Err(error.into()),
        }
    }

    /// The follower that a consumer in this rack should read from, unless this broker is as near.
    pub(crate) fn nearer_replica(&self, rack: &str, offset: Offset) -> Option<NodeId> {
        self.image.broker(self.state.leader?).filter(|leader| leader.rack.as_deref() != Some(rack))?;
        self.log.follower_in_rack(self.image, rack, offset)
    }
}

/// Whether a follower's log is empty, and so names no epoch, although it is past records that this one has.
///
/// What it had at those offsets may have been another leader's, so it would lack these unless it started over.
fn hides_its_history(view: &View, wanted: &FetchPartition) -> bool {
    let is_empty = wanted.last_fetched_epoch.is_none() && wanted.log_start_offset == Some(wanted.fetch_offset);
    is_empty && wanted.fetch_offset > view.start()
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
