//! Deleting the start of a log: by request, by age and by size.

use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::{Offset, Timestamp};

use super::{Log, LogConfig, Writer};
use crate::segment::Segment;
use crate::view::Span;
use crate::{StorageError, View};

/// How much of a log to keep. Only whole segments are deleted, oldest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retention {
    /// A segment goes once its newest record is older than this.
    pub age: Option<Duration>,
    /// A segment goes if at least this much remains without it.
    pub bytes: Option<u64>,
}

impl Log {
    /// Deletes the records before `offset`, up to the high watermark at most, and gives the log's start.
    ///
    /// It survives a crash only after [`DataDir::save_log_starts`](crate::DataDir::save_log_starts), which one call
    /// does for many logs.
    pub fn delete_before(&self, offset: Offset, now: Timestamp) -> Result<Offset, StorageError> {
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        let start = offset.clamp(writer.view.start, writer.view.high_watermark.offset);
        // Also if it is there already, since a start may have found it by a removal that is not yet synced.
        if start.0 > 0 {
            self.publish_start(writer, start);
        }
        self.drop_expired(writer, Retention::default(), now)?;
        Ok(start)
    }

    /// Deletes the segments that `retention` no longer covers, and rewrites any index that a reader found damaged.
    pub fn tidy(&self, retention: Retention, config: &LogConfig, now: Timestamp) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        self.drop_expired(writer, retention, now)?;
        self.mend_indexes(writer, config)
    }

    /// Forgets the idempotent producers that have done nothing since `cutoff`, unless they have a transaction open.
    pub fn expire_producers(&self, cutoff: Timestamp) -> Result<(), StorageError> {
        self.writer().map(|mut writer| writer.producers.expire(cutoff))
    }

    pub(super) fn drop_expired(
        &self,
        writer: &mut Writer,
        retention: Retention,
        now: Timestamp,
    ) -> Result<(), StorageError> {
        let count = count_expired(&writer.view, retention, now);
        let closed = writer.view.closed.len();
        // These go first, since on a full disk they make the room for a new segment.
        self.drop_oldest(writer, count.min(closed))?;
        if count > closed {
            // An empty segment takes the active one's place, and remembers the log's end by its name.
            self.roll(writer, writer.view.end.offset, now)?;
            self.drop_oldest(writer, 1)?;
        }
        Ok(())
    }

    fn drop_oldest(&self, writer: &mut Writer, count: usize) -> Result<(), StorageError> {
        if count == 0 {
            return Ok(());
        }
        self.detach_oldest(writer, count)?;
        self.publish_start(writer, writer.view.local_start());
        if writer.tiered_from.is_some() {
            // Or the next start would look for these segments in the store.
            self.directory.save_log_starts()?;
        }
        self.remove_doomed(writer)
    }

    /// Takes closed segments out of the writer's view, which must be published before they are removed.
    pub(super) fn detach_oldest(&self, writer: &mut Writer, count: usize) -> Result<(), StorageError> {
        // Compaction removes the snapshots that it passes, and has secured a later one.
        if self.directory.compacted(&self.name) <= Some(writer.view.span(count).segment.base) {
            self.secure_producers(writer, count)?;
        }
        self.sync_names(&mut writer.saved)?;
        let view = &mut writer.view;
        writer
            .doomed
            .extend(view.closed[..count].iter().map(|span| (span.segment.base, Some(Arc::clone(&span.segment)))));
        view.set_closed(view.closed[count..].to_vec());
        Ok(())
    }

    /// After a failure the rest stay doomed, so that no later segment goes before them.
    pub(super) fn remove_doomed(&self, writer: &mut Writer) -> Result<(), StorageError> {
        if !writer.doomed.is_empty() {
            self.shrink_segment_list(writer.view.closed.iter())?;
        }
        while let Some((base, segment)) = writer.doomed.front_mut() {
            // Or a power cut could bring back one segment without the next, which would pass for a gap in the offsets.
            self.directory.sync_path(&self.folder)?;
            segment.take().into_iter().for_each(Segment::retire);
            Segment::remove_files(&self.folder, *base)?;
            writer.doomed.pop_front();
        }
        Ok(())
    }

    /// The start is recorded even if it is a segment's base, because a power cut can bring removed segments back.
    pub(super) fn publish_start(&self, writer: &mut Writer, start: Offset) {
        writer.view.start = start;
        writer.change_epochs(|epochs| epochs.forget_before(start));
        self.directory.set_log_start(&self.name, start);
        self.publish(writer);
        self.update_segment_list(&writer.view.closed);
    }
}

/// How many of the oldest segments should go. None that holds a record which readers have yet to see does.
fn count_expired(view: &View, retention: Retention, now: Timestamp) -> usize {
    count_removable(view, retention, |span, age| span.age(now) > age)
}

/// As [`count_expired`], for segments that tiered storage keeps. Nothing is lost with them, so a record that is stamped
/// in the future does not hold one on the disk.
pub(super) fn count_expired_locally(view: &View, retention: Retention, now: Timestamp) -> usize {
    count_removable(view, retention, |span, age| span.age(now) > age || span.file_age(now) > age)
}

fn count_removable(view: &View, retention: Retention, is_older: impl Fn(&Span, Duration) -> bool) -> usize {
    let is_expired = |&(number, span): &(usize, &Span)| {
        let is_active = number == view.closed.len();
        let next_offset = if is_active { view.end.offset } else { view.span(number + 1).segment.base };
        let is_deleted = next_offset <= view.start;
        let is_surplus = retention.bytes.is_some_and(|bytes| view.end.position - span.end() >= bytes);
        let is_old = || retention.age.is_some_and(|age| is_older(span, age));
        let is_removable = next_offset <= view.high_watermark.offset && (span.size > 0 || !is_active);
        is_removable && (is_deleted || is_surplus || is_old())
    };
    view.spans_from(0).enumerate().take_while(is_expired).count()
}
