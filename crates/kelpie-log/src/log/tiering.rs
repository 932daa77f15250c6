//! A log whose older part is in tiered storage alone, so that it starts before its first segment.
//!
//! Such a log has a file `kelpie-tiered`, with its start as decimal text as of when that was made, on two lines so that
//! damage shows. With the file, the store must have what comes before the first segment, and a reader is told if not.
//! Without it, a tiered topic's log is presumed to start where it was last recorded to, until the store says.

use std::ops::Range;
use std::path::Path;

use kelpie_host::fs;
use kelpie_wire::{Bytes, LeaderEpoch, Offset, Timestamp};

use super::retention::count_expired_locally;
use super::{Log, LogConfig, Retention, SetAside};
use crate::error::Doing;
use crate::file_names::{self, SNAPSHOT};
use crate::producers::Producers;
use crate::{AppendError, Epochs, StorageError, View, files};

pub(super) const FILE_NAME: &str = "kelpie-tiered";

/// What a replica would know if it had copied the part of a log that it skips.
#[derive(Debug)]
pub struct Resumption {
    skipped: Range<Offset>,
    epochs: Epochs,
    producers: Bytes,
}

impl Resumption {
    /// `starts` are epochs with their offsets, in order, and may repeat an epoch. `producers` are from
    /// [`Sealed::producers`](crate::Sealed::producers); if they are damaged, this is `None`.
    pub fn new(
        skipped: Range<Offset>,
        starts: impl Iterator<Item = (LeaderEpoch, Offset)>,
        producers: Bytes,
    ) -> Option<Self> {
        let is_whole = Producers::from_snapshot(&producers).is_some();
        is_whole.then(|| Self { producers, ..Self::without_producers(skipped, starts) })
    }

    /// As [`Self::new`], where no snapshot is to be had.
    pub fn without_producers(skipped: Range<Offset>, starts: impl Iterator<Item = (LeaderEpoch, Offset)>) -> Self {
        let mut epochs = Epochs::default();
        for (epoch, start) in starts {
            if epochs.is_new(epoch) {
                epochs.begin(epoch, start);
            }
        }
        Self { skipped, epochs, producers: Producers::default().to_snapshot().into() }
    }
}

impl Log {
    /// Whether `retention` no longer covers the first segment, which may be the active one.
    pub fn has_expired(&self, retention: Retention, now: Timestamp) -> bool {
        count_expired_locally(&self.view(), retention, now) > 0
    }

    /// Closes the active segment, so that it can be uploaded, if all before it are and `retention` no longer covers it.
    pub fn roll_expired(&self, uploaded: Offset, retention: Retention, now: Timestamp) -> Result<bool, StorageError> {
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        let view = &writer.view;
        let is_due =
            uploaded >= view.active.segment.base && count_expired_locally(view, retention, now) > view.closed.len();
        if is_due { self.roll(writer, writer.view.end.offset, now).map(|()| true) } else { Ok(false) }
    }

    /// Whether [`Self::offload`] would remove anything.
    pub fn can_offload(&self, uploaded: Offset, retention: Retention, now: Timestamp) -> bool {
        count_offloadable(&self.view(), uploaded, retention, now) > 0
    }

    /// Removes the segments before `uploaded` that `retention` no longer covers. The log's start stays where it is.
    pub fn offload(&self, uploaded: Offset, retention: Retention, now: Timestamp) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        self.directory.check_online()?;
        let (count, start) = (count_offloadable(&writer.view, uploaded, retention, now), writer.view.start);
        if count > 0 && writer.tiered_from.is_none() {
            self.mark_tiered(start)?;
            writer.tiered_from = Some(start);
        }
        if count > 0 {
            self.detach_oldest(writer, count)?;
            self.publish(writer);
            self.remove_doomed(writer)?;
        }
        Ok(())
    }

    /// For a tiered topic's log. That its first segment begins later than its recorded start is no record of a deletion:
    /// `kelpie-tiered` may have been lost.
    pub fn presume_tier(&self) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        let recorded = self.directory.log_start(&self.name).unwrap_or_default();
        if writer.tiered_from.is_none() && recorded < writer.view.start {
            writer.view.start = recorded;
            self.publish(writer);
        }
        Ok(())
    }

    /// Takes the store's word on what [`Self::presume_tier`] presumed.
    pub fn settle_presumed_tier(&self, is_in_store: bool) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        let (start, local_start) = (writer.view.start, writer.view.local_start());
        if writer.tiered_from.is_some() || start >= local_start {
            return Ok(());
        }
        if is_in_store {
            tracing::warn!(partition = %self.name, "{FILE_NAME} was lost, and is written again from the store");
            self.mark_tiered(start)?;
            writer.tiered_from = Some(start);
        } else {
            self.publish_start(writer, local_start);
        }
        Ok(())
    }

    /// Deletes what is in tiered storage alone, by moving the log's start to its first segment.
    pub fn leave_tier(&self) -> Result<(), StorageError> {
        let writer = &mut *self.writer()?;
        if writer.tiered_from.is_some() || writer.view.start < writer.view.local_start() {
            self.publish_start(writer, writer.view.local_start().max(writer.view.start));
            self.directory.save_log_starts()?;
            let path = self.folder.join(FILE_NAME);
            files::remove(&path).doing("remove", &path)?;
            writer.tiered_from = None;
        }
        Ok(())
    }

    /// Removes everything, and has the log go on after the part that it skips. Does nothing if it is that far already.
    ///
    /// The store is known to have its batches before `shared`, and any others are set aside.
    pub fn resume_after_tier(
        &self,
        resumption: Resumption,
        shared: Offset,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        if self.peek().end.offset >= resumption.skipped.end {
            return Ok(());
        }
        self.rebuild(epoch, config, now, |view| self.replace_with_tier(view, resumption, shared, now))
    }

    /// The same for the leader of `epoch`.
    pub fn adopt_tier(
        &self,
        resumption: Resumption,
        shared: Offset,
        epoch: LeaderEpoch,
        config: &LogConfig,
        now: Timestamp,
    ) -> Result<(), AppendError> {
        let is_replicated = self.writer()?.replicated.is_some();
        self.rebuild(epoch, config, now, |view| self.replace_with_tier(view, resumption, shared, now))?;
        self.set_replicated(is_replicated)?;
        Ok(self.begin_epoch(epoch)?)
    }

    fn replace_with_tier(
        &self,
        view: &View,
        resumption: Resumption,
        shared: Offset,
        now: Timestamp,
    ) -> Result<(), StorageError> {
        if let Some(SetAside { folder, offsets }) = self.set_aside_in(view, shared, now)? {
            let (partition, first, last) = (&self.name, offsets.start, offsets.end + -1);
            tracing::warn!(%partition, %first, %last, ?folder, "set aside records that the store may lack");
        }
        let Resumption { skipped, epochs, producers } = resumption;
        self.remove_all(view, skipped.start)?;
        self.mark_tiered(skipped.start)?;
        epochs.write(&self.folder, |path, contents| self.directory.replace(path, contents))?;
        self.directory.replace(&file_names::path_for(&self.folder, skipped.end, SNAPSHOT), &producers)?;
        // Last, since until then a start finds an empty log, and drops the files that lie beyond its end.
        self.directory.create_segment(&self.folder, skipped.end, &self.caches)?;
        self.directory.sync_path(&self.folder)
    }

    fn mark_tiered(&self, start: Offset) -> Result<(), StorageError> {
        self.directory.replace(&self.folder.join(FILE_NAME), format!("{start}\n{start}\n").as_bytes())
    }
}

fn count_offloadable(view: &View, uploaded: Offset, retention: Retention, now: Timestamp) -> usize {
    count_expired_locally(view, retention, now).min(view.span_of_offset(uploaded.min(view.last_stable.offset)))
}

/// The start that the file has, if there is one. Where it is damaged, the leader moves 0 to the store's start.
pub(super) fn read_start(folder: &Path) -> Result<Option<Offset>, StorageError> {
    let path = folder.join(FILE_NAME);
    let contents = files::if_present(fs::read(&path)).doing("read", &path)?;
    let parse = |text: &str| {
        let mut lines = text.lines();
        let first = lines.next()?;
        first.parse().ok().filter(|_| lines.all(|line| line == first))
    };
    Ok(contents.map(|text| Offset(parse(&String::from_utf8_lossy(&text)).unwrap_or(0).max(0))))
}
