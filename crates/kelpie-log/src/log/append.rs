//! Appending a batch or a marker, and rolling to a new segment.

use std::ops::Range;
use std::time::Duration;

use kelpie_host::random;
use kelpie_wire::batch::{Batch, Header, Marker, Producer};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::{Log, LogConfig, Writer};
use crate::error::Doing;
use crate::producers::Transition;
use crate::segment::{COPY_LIMIT_BYTES, Indexer, Summary};
use crate::view::Span;
use crate::{Append, AppendError, Boundary, Origin, StorageError, View};

/// Where a batch is. For a producer's retry, where the original is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    /// Its first offset.
    pub base_offset: Offset,
    /// The offset after its last.
    pub next_offset: Offset,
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
        writer.stamp(&mut batch.header, append.leader_epoch)?;
        if let Some(original) = writer.producers.check(&batch.header, &append)? {
            let offsets = original.base_offset()..original.last_offset + 1;
            return Ok(self.acknowledge(writer, offsets, original.timestamp, append));
        }
        match append.origin {
            Origin::Client => self.directory.check_room()?,
            Origin::Coordinator => self.directory.check_room_in_reserve()?,
        }
        Ok(self.store(writer, &batch, None, append, config)?)
    }

    /// Checks that the producer may write in a transaction now, as [`Self::append`] would. Waits for any change under way.
    pub fn check_transaction(&self, producer: Producer, verified_at: Option<Offset>) -> Result<(), AppendError> {
        self.writer()?.producers.check_transaction(producer, verified_at)
    }

    /// Appends a marker, which ends its producer's transaction if one is open. Repeating one does no harm.
    ///
    /// It is taken even on a full disk, since readers are stuck until it is.
    pub fn append_marker(&self, marker: Marker, append: Append, config: &LogConfig) -> Result<Appended, AppendError> {
        let (mut batch, append) = (marker.to_batch(append.now), Append { origin: Origin::Coordinator, ..append });
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        writer.stamp(&mut batch.header, append.leader_epoch)?;
        writer.producers.check_marker(&marker, &append)?;
        Ok(self.store(writer, &batch, Some(marker), append, config)?)
    }

    pub(super) fn store(
        &self,
        writer: &mut Writer,
        batch: &Batch,
        marker: Option<Marker>,
        append: Append,
        config: &LogConfig,
    ) -> Result<Appended, StorageError> {
        let header = &batch.header;
        if writer.is_due_to_roll(header, append.now, config) {
            self.roll(writer, header.base_offset, append.now)?;
        }
        self.write(writer, batch, append.origin)?;
        let view = &mut writer.view;
        // A leader's batch may come after a gap.
        view.end.offset = header.base_offset;
        if append.keep_in_tail && header.size <= COPY_LIMIT_BYTES {
            let memory = view.tail.push(view.end, header.next_offset(), batch.to_vec().into());
            self.caches.tails.charge(&view.tail, memory);
        }
        writer.follow_producer(header, marker);
        writer.extend(header, config);
        Ok(self.acknowledge(writer, header.base_offset..header.next_offset(), header.max_timestamp, append))
    }

    /// Decides whether a batch that is in the log must wait for a sync, and publishes what need not.
    fn acknowledge(
        &self,
        writer: &mut Writer,
        offsets: Range<Offset>,
        max_timestamp: Timestamp,
        append: Append,
    ) -> Appended {
        let Range { start: base_offset, end } = offsets;
        let unsynced_records = (end - writer.synced.offset).max(0) as u64;
        if unsynced_records > 0 && append.sync_every.is_some_and(|records| unsynced_records >= records) {
            writer.must_sync = writer.must_sync.max(end);
        }
        self.publish(writer);
        // A batch behind one that is held back waits too, or its producer could fail to read what it was told is there.
        let is_held = unsynced_records > 0 && writer.synced.offset < writer.must_sync;
        Appended { base_offset, next_offset: end, max_timestamp, unsynced: is_held.then_some(end) }
    }

    fn write(&self, writer: &mut Writer, batch: &Batch, origin: Origin) -> Result<(), StorageError> {
        let Span { segment, size: position, .. } = &writer.view.active;
        let file = segment.file()?;
        let write = || segment.write(&file, [&batch.header.to_array(), &batch.body], *position);
        let written = match origin {
            Origin::Client => write(),
            Origin::Coordinator => self.directory.using_reserve(write),
        };
        if let Err(cause) = &written {
            // Part of the batch may be there, and a shorter one would not cover it.
            file.set_len(*position)
                .doing("truncate", segment.path())
                .inspect_err(|cause| self.directory.take_offline(cause))?;
            // The cut must be synced before the segment closes, even if nothing more is appended to it.
            writer.saved.summary = None;
            self.directory.note_if_full(cause);
        }
        written.doing("append to", segment.path())
    }

    /// Closes the active segment and starts one at `base`, which is not before the log's end.
    ///
    /// The old segment is synced first. That way only a log's last segment can ever be torn by a power cut.
    pub(super) fn roll(&self, writer: &mut Writer, base: Offset, now: Timestamp) -> Result<(), StorageError> {
        writer.indexer.index_max_timestamp();
        self.checkpoint_now(writer)?;
        let segment = self.directory.create_segment(&self.folder, base, &self.caches)?;

        let view = &mut writer.view;
        let next = Span::after(Some(&view.active), segment, 0, Timestamp::NONE);
        let closed = std::mem::replace(&mut view.active, next);
        view.closed = view.closed.iter().cloned().chain([closed]).collect();
        let is_after_gap = std::mem::replace(&mut view.end.offset, base) < base;
        writer.synced = view.end;
        writer.indexer = Indexer::resume(base, Summary::empty(base));
        (writer.active_since, writer.jitter) = (now, random::rng().f64());
        writer.saved.note_new_segment(base);
        // Whatever the caller does next may fail, and what was waiting for a sync has had one.
        self.publish(writer);
        self.extend_segment_list(&writer.view.closed);
        // The checkpoint's snapshot is before the gap, and will go with the old segment.
        if is_after_gap { self.save_epochs_and_producers(writer) } else { Ok(()) }
    }
}

impl Writer {
    /// Gives a batch the next offset and its leader's epoch, unless that leader has been replaced.
    fn stamp(&self, header: &mut Header, epoch: LeaderEpoch) -> Result<(), AppendError> {
        self.check_epoch(epoch)?;
        (header.base_offset, header.leader_epoch) = (self.view.end.offset, epoch);
        Ok(())
    }

    pub(super) fn check_epoch(&self, sent: LeaderEpoch) -> Result<(), AppendError> {
        self.led_in
            .filter(|&current| sent < current)
            .map_or(Ok(()), |current| Err(AppendError::StaleLeaderEpoch { sent, current }))
    }

    /// Notes what a batch that has been written at the view's end does to its producer.
    fn follow_producer(&mut self, header: &Header, marker: Option<Marker>) {
        match self.producers.observe(header, marker) {
            None => {}
            Some(Transition::Began) => self.unstable.begin(self.view.end),
            Some(Transition::Committed { first_offset }) => self.unstable.end(first_offset, header.base_offset),
            Some(Transition::Aborted(abort)) => {
                self.unstable.end(abort.first_offset, header.base_offset);
                self.indexer.observe_abort(abort);
                self.view.active.segment.push_abort(abort);
            }
        }
        if header.attributes.is_transactional() {
            self.view.set_transacting(header.producer.producer(), marker.is_none());
        }
    }

    /// Moves the view's end past that batch.
    fn extend(&mut self, header: &Header, config: &LogConfig) {
        if let Some(mark) = self.indexer.observe(header, config.index_interval_bytes) {
            self.view.active.segment.push_mark(mark);
        }
        if self.view.epochs.is_new(header.leader_epoch) {
            self.change_epochs(|epochs| epochs.begin(header.leader_epoch, header.base_offset));
        }
        let View { active, end, .. } = &mut self.view;
        active.size += header.size as u64;
        active.max_timestamp = active.max_timestamp.max(header.max_timestamp);
        active.running_max_timestamp = active.running_max_timestamp.max(header.max_timestamp);
        *end = Boundary { offset: header.next_offset(), position: active.end() };
    }

    fn is_due_to_roll(&self, next: &Header, now: Timestamp, config: &LogConfig) -> bool {
        let active = &self.view.active;
        // As in Kafka, a segment's age is measured in its records' time, so that a backfill rolls as the original did.
        let age_ms = match self.indexer.summary().first_timestamp {
            Some(first) => next.max_timestamp.0.saturating_sub(first.0),
            None => now.0.saturating_sub(self.active_since.0),
        };
        let max_age =
            config.segment_age - config.segment_age_jitter.min(config.segment_age).mul_f64(self.jitter * 0.999);
        let is_too_far = next.last_offset() - active.segment.base > i32::MAX.into();
        is_too_far
            || active.size > 0
                && (active.size + next.size as u64 > config.segment_bytes
                    || Duration::from_millis(age_ms.max(0) as u64) > max_age
                    || self.indexer.is_full(config.index_bytes))
    }
}
