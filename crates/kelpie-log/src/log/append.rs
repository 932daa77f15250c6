//! Appending a batch, and rolling to a new segment.

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::batch::{Batch, Header};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Log, LogConfig, Writer};
use crate::error::Doing;
use crate::segment::{Indexer, Segment, Summary};
use crate::view::Span;
use crate::{AppendError, Boundary, COPY_LIMIT_BYTES, StorageError, os};

/// The circumstances of an append.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Append {
    /// The epoch to stamp the batch with.
    pub leader_epoch: LeaderEpoch,
    /// The wall clock.
    pub now: Timestamp,
    /// The batch must be synced before it is acknowledged or read, if it brings the records that are not yet synced
    /// to this many. So 1 is always, and `None` never.
    pub sync_every: Option<u64>,
    /// Whether readers are waiting for the batch, which makes it worth keeping in memory.
    pub awaited: bool,
}

/// Where a batch is. For a producer's retry, where the original is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    /// Its first offset.
    pub base_offset: Offset,
    /// Its largest timestamp.
    pub max_timestamp: Timestamp,
    /// If set, the caller must pass this to [`Log::sync_through`] before it acknowledges the batch.
    pub unsynced: Option<Offset>,
}

impl Log {
    /// Numbers a batch that has been validated, and appends it, unless it is a retry.
    pub fn append(&self, mut batch: Batch, append: Append, config: &LogConfig) -> Result<Appended, AppendError> {
        if batch.header.size as u64 > config.segment_bytes {
            return Err(AppendError::LargerThanSegment { limit_bytes: config.segment_bytes });
        }
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        (batch.header.base_offset, batch.header.leader_epoch) = (writer.view.end.offset, append.leader_epoch);
        let (base_offset, max_timestamp, end) = match writer.producers.check(&batch.header)? {
            Some(original) => (original.base_offset(), original.timestamp, original.last_offset + 1),
            None => {
                self.write(writer, &batch, append, config)?;
                (batch.header.base_offset, batch.header.max_timestamp, batch.header.next_offset())
            }
        };
        let unsynced_records = (end - writer.synced.offset).max(0) as u64;
        // The retry of a batch that is being held back waits with it, whatever the retry itself asks for.
        let is_held = end <= writer.must_sync;
        let needs_sync =
            unsynced_records > 0 && (is_held || append.sync_every.is_some_and(|records| unsynced_records >= records));
        if needs_sync {
            writer.must_sync = writer.must_sync.max(end);
        }
        self.publish(writer);
        Ok(Appended { base_offset, max_timestamp, unsynced: needs_sync.then_some(end) })
    }

    fn write(
        &self,
        writer: &mut Writer,
        batch: &Batch,
        append: Append,
        config: &LogConfig,
    ) -> Result<(), StorageError> {
        let header = &batch.header;
        self.directory.check_room()?;
        if writer.is_due_to_roll(header, append.now, config) {
            self.roll(writer, header.base_offset, append.now)?;
        }
        let (segment, position) = (Arc::clone(&writer.view.active.segment), writer.view.active.size);
        let file = segment.file()?;
        if let Err(cause) = os::write_at(&file, [&header.to_array(), &batch.body], position) {
            // Part of the batch may be there, and a shorter one would not cover it.
            file.set_len(position)
                .doing("truncate", segment.path())
                .inspect_err(|cause| self.directory.take_offline(cause))?;
            // The cut must be synced before the segment closes, even if nothing more is appended to it.
            writer.saved.summary = None;
            self.directory.note_if_full(&cause);
            return Err(cause).doing("append to", segment.path());
        }

        if let Some(mark) = writer.indexer.observe(header, config.index_interval_bytes) {
            segment.push_mark(mark);
        }
        writer.producers.observe(header);
        if writer.view.epochs.is_new(header.leader_epoch) {
            writer.change_epochs(|epochs| epochs.begin(header.leader_epoch, header.base_offset));
        }
        let view = &mut writer.view;
        if append.awaited && header.size <= COPY_LIMIT_BYTES {
            let memory = view.tail.push(view.end, header.next_offset(), batch.to_vec().into());
            self.caches.tails.charge(&view.tail, memory);
        }
        view.active.size += header.size as u64;
        view.active.max_timestamp = view.active.max_timestamp.max(header.max_timestamp);
        view.active.running_max_timestamp = view.active.running_max_timestamp.max(header.max_timestamp);
        view.end = Boundary { offset: header.next_offset(), position: view.active.end() };
        Ok(())
    }

    /// Closes the active segment and starts one at `base`, which is not before the log's end.
    ///
    /// The old segment is synced first. That way only a log's last segment can ever be torn by a power cut.
    pub(super) fn roll(&self, writer: &mut Writer, base: Offset, now: Timestamp) -> Result<(), StorageError> {
        writer.indexer.index_max_timestamp();
        self.checkpoint_now(writer)?;
        let segment = Segment::create(&self.directory, &self.folder, base, &self.caches)?;

        let view = &mut writer.view;
        let next = Span::after(Some(&view.active), segment, 0, Timestamp::NONE);
        let closed = std::mem::replace(&mut view.active, next);
        view.closed = view.closed.iter().cloned().chain([closed]).collect();
        view.end.offset = base;
        writer.synced = view.end;
        writer.indexer = Indexer::resume(base, Summary::empty(base));
        (writer.active_since, writer.jitter) = (now, fastrand::f64());
        writer.saved.note_new_segment(base);
        // Whatever the caller does next may fail, and what was waiting for a sync has had one.
        self.publish(writer);
        Ok(())
    }
}

impl Writer {
    fn is_due_to_roll(&self, next: &Header, now: Timestamp, config: &LogConfig) -> bool {
        let active = &self.view.active;
        // As in Kafka, a segment's age is measured in its records' time, so that a backfill rolls as the original did.
        let age_ms = match self.indexer.summary().first_timestamp {
            Some(first) => next.max_timestamp.0.saturating_sub(first.0),
            None => now.0.saturating_sub(self.active_since.0),
        };
        let max_age =
            config.segment_age - config.segment_age_jitter.min(config.segment_age).mul_f64(self.jitter * 0.999);
        active.size > 0
            && (active.size + next.size as u64 > config.segment_bytes
                || Duration::from_millis(age_ms.max(0) as u64) > max_age
                || self.indexer.is_full(config.index_bytes)
                || next.last_offset() - active.segment.base > i32::MAX.into())
    }
}
