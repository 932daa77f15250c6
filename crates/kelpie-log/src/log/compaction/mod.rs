//! Compaction, which keeps only the last record of each key.
//!
//! A pass notes where each key last occurs in the dirty part of the log, the part that no pass has seen. Then it goes
//! through the log from its start, and replaces each group of segments with one that has only the survivors.
//!
//! Groups are replaced in order, each durably before the next. So whenever a pass stops, a tombstone has outlived the
//! values that it deletes, and a marker the records of its transaction.

mod compactor;
mod draft;
mod due;
mod key_map;
mod sieve;
mod swap;

use std::sync::atomic::Ordering;
use std::time::Duration;

use compactor::{Compactor, Halt};
use kelpie_wire::{Offset, Timestamp};
pub(super) use swap::finish_interrupted_swaps;

use super::{Log, LogConfig};
use crate::StorageError;

/// When a log is compacted, and what is spared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Compaction {
    /// A log is due once more than this share of what may be compacted is dirty.
    pub min_dirty_ratio: f64,
    /// A dirty segment is left alone until its newest record is this old.
    pub min_lag: Duration,
    /// A log is due once a dirty segment begins with a record this old. If that is the active one, it is closed.
    pub max_lag: Option<Duration>,
    /// How long a tombstone stays after the first pass that saw it, and a marker after its records have gone.
    pub delete_retention: Duration,
    /// Tombstones and markers from this offset on stay whatever their age, because a replica may lack them.
    pub purge_before: Offset,
    /// The most memory for keys. Those that do not fit take further passes.
    pub key_map_bytes: usize,
}

impl Log {
    /// Compacts all that may be, whether or not it is due. Appends and reads go on meanwhile.
    ///
    /// It stops early, without an error, if retention deletes a segment from under it or once `is_cancelled`, which is
    /// asked at every batch and before a segment is replaced. The log is whole however it ends.
    pub fn compact(
        &self,
        settings: &Compaction,
        config: &LogConfig,
        now: Timestamp,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(), StorageError> {
        self.compact_paced(settings, config, now, is_cancelled, &|_| true)
    }

    /// As [`Self::compact`]. `pace` is told of the bytes that are read and written, and says whether more may follow.
    /// If not, it should have waited a moment, and is asked again.
    pub fn compact_paced(
        &self,
        settings: &Compaction,
        config: &LogConfig,
        now: Timestamp,
        is_cancelled: &dyn Fn() -> bool,
        pace: &dyn Fn(usize) -> bool,
    ) -> Result<(), StorageError> {
        let _compacting = self.compacting.lock();
        let mut writer = self.writer()?;
        self.directory.check_online()?;
        if writer.is_active_overdue(settings, now) {
            let end = writer.view.end.offset;
            self.roll(&mut writer, end, now)?;
        }
        if !writer.view.closed.is_empty() {
            let active = writer.view.closed.len();
            self.secure_producers(&mut writer, active)?;
        }
        let backlog = self.backlog(&writer.view, settings, now);
        let (mut dirty, producers, end) = (backlog.dirty, writer.producers.clone(), writer.view.end.offset);
        drop(writer);
        // What goes depends on markers and on producers' later batches, which a power cut must not take back.
        self.sync_through(end)?;

        let is_cancelled = &|| self.awaits_compaction.load(Ordering::Relaxed) || is_cancelled();
        let compactor = Compactor { log: self, settings, config, producers: &producers, now, is_cancelled, pace };
        loop {
            dirty.start = match compactor.run(dirty.clone()) {
                Ok(reached) => reached,
                Err(Halt::Abandoned) => return Ok(()),
                Err(Halt::Failed(error)) => return Err(error),
            };
            self.record_compacted(dirty.start)?;
            if dirty.is_empty() {
                return Ok(());
            }
        }
    }

    /// How far this replica's own compactions are known to have gone.
    pub fn compacted_before(&self) -> Offset {
        self.directory.compacted(&self.name).unwrap_or_default()
    }

    fn record_compacted(&self, end: Offset) -> Result<(), StorageError> {
        // Only while the log is open is its name certain to be its own.
        self.writer().map(|_open| self.directory.set_compacted(&self.name, Some(end)))?;
        self.directory.save_compacted()
    }
}
