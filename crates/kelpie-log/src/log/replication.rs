//! A log as one of several replicas: a high watermark that waits for the others, and batches that come from a leader.
//!
//! Each change names the leader epoch that it was decided in, and does nothing once another has begun.

use std::time::Duration;

use kelpie_wire::batch::{Batch, Marker};
use kelpie_wire::{LeaderEpoch, Offset};

use super::recovery::restore_ending_transactions;
use super::{Log, LogConfig, Writer};
use crate::{Append, AppendError, Boundary, Io, ReadError, StorageError};

/// How long a network thread waits for the writer. Most appends take less, and moving to a thread pool takes as long.
const LOCK_TIMEOUT: Duration = Duration::from_micros(200);

impl Log {
    /// Takes the high watermark back to where it was last recorded. For a log with other replicas that was just opened:
    /// it may end in records that they never had.
    pub fn recall_high_watermark(&self) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        writer.lower_high_watermark(self.directory.high_watermark(&self.name).unwrap_or_default())?;
        restore_ending_transactions(writer)?;
        self.publish(writer);
        self.lower_recorded_high_watermark(writer)
    }

    /// Says whether the high watermark waits for [`Self::raise_high_watermark`], or follows the log's end by itself.
    pub fn set_replicated(&self, is_replicated: bool) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        if writer.replicated.is_some() != is_replicated {
            writer.replicated = is_replicated.then_some(writer.view.high_watermark);
            self.publish(writer);
        }
        Ok(())
    }

    /// Notes that the in-sync replicas have all that comes before `offset`. Says whether readers now see more.
    pub fn raise_high_watermark(&self, offset: Offset, epoch: LeaderEpoch, io: Io) -> Result<bool, ReadError> {
        let mut slot = match io {
            Io::CachedOnly => self.writer.try_lock_for(LOCK_TIMEOUT).ok_or(ReadError::Cold)?,
            Io::Blocking => self.writer.lock(),
        };
        let writer = slot.as_mut().ok_or(StorageError::Closed)?;
        let (offset, before) = (offset.min(writer.view.end.offset), writer.view.high_watermark);
        if writer.led_in == Some(epoch) && writer.replicated.is_some_and(|replicated| replicated.offset < offset) {
            writer.replicated = Some(writer.boundary_at(offset, io)?);
            self.publish(writer);
        }
        Ok(writer.view.high_watermark > before)
    }

    /// Begins to follow the leader of `epoch`. This replica's own appends in earlier epochs are refused from now on.
    pub fn follow(&self, epoch: LeaderEpoch) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        writer.led_in = writer.led_in.max(Some(epoch));
        // An epoch in which this replica led and wrote nothing is no part of the new leader's history.
        let end = writer.view.end.offset;
        if writer.view.epochs.any_begins_from(end) {
            writer.change_epochs(|epochs| epochs.forget_from(end));
            self.publish(writer);
        }
        if writer.saved.epochs.any_begins_from(end) { self.save_epochs_and_producers(writer) } else { Ok(()) }
    }

    /// Appends a leader's batches as they are. They must have been verified, and may leave gaps where it compacted.
    ///
    /// Gives the offset to pass to [`Self::sync_through`], if `append` calls for a sync.
    pub fn append_copies(
        &self,
        batches: &[(Batch, Option<Marker>)],
        append: Append,
        config: &LogConfig,
    ) -> Result<Option<Offset>, AppendError> {
        let writer = &mut *self.writer()?;
        writer.check_epoch(append.leader_epoch)?;
        self.directory.check_online()?;
        self.directory.check_room()?;
        let mut unsynced = None;
        for (batch, marker) in batches {
            let (base, end) = (batch.header.base_offset, writer.view.end.offset);
            if base < end {
                return Err(AppendError::Overlap { base, end });
            }
            unsynced = self.store(writer, batch, *marker, append, config)?.unsynced.or(unsynced);
        }
        Ok(unsynced)
    }

    /// Notes the high watermark for [`DataDir::save_high_watermarks`](crate::DataDir::save_high_watermarks).
    pub(super) fn record_high_watermark(&self, writer: &Writer) {
        if writer.replicated.is_some() {
            self.directory.set_high_watermark(&self.name, writer.view.high_watermark.offset);
        }
    }

    /// A record that is too high would vouch for other batches once the log had grown back.
    pub(super) fn lower_recorded_high_watermark(&self, writer: &Writer) -> Result<(), StorageError> {
        if self.directory.high_watermark(&self.name) > Some(writer.view.high_watermark.offset) {
            self.directory.set_high_watermark(&self.name, writer.view.high_watermark.offset);
            self.directory.save_high_watermarks()?;
        }
        Ok(())
    }
}

impl Writer {
    /// Puts the high watermark at `offset` or the nearest end of the log, where it waits to be raised.
    pub(super) fn lower_high_watermark(&mut self, offset: Offset) -> Result<(), StorageError> {
        let boundary =
            self.boundary_at(offset.max(self.view.local_start()), Io::Blocking).map_err(ReadError::into_storage)?;
        (self.view.high_watermark, self.replicated) = (boundary, Some(boundary));
        Ok(())
    }

    fn boundary_at(&self, offset: Offset, io: Io) -> Result<Boundary, ReadError> {
        if offset >= self.view.end.offset {
            return Ok(self.view.end);
        }
        Ok(Boundary { offset, position: self.view.position_of(offset, io)? })
    }
}
