//! Keeping a copy of the records that a follower is about to drop, since it may be the last.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kelpie_host::fs::{self, File};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::Log;
use crate::error::Doing;
use crate::file_names::{self, LOG};
use crate::segment::Scanner;
use crate::view::Span;
use crate::{AppendError, Io, ReadError, StorageError, View};

/// Records that have been set aside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SetAside {
    /// The folder, which has them in ordinary segments.
    pub folder: PathBuf,
    /// Their offsets.
    pub offsets: Range<Offset>,
}

impl Log {
    /// Puts what [`Self::truncate`] would remove in a [`DroppedFolder`](crate::DroppedFolder), if that is any record.
    ///
    /// The log itself is not changed.
    pub fn set_aside_from(
        &self,
        offset: Offset,
        epoch: LeaderEpoch,
        now: Timestamp,
    ) -> Result<Option<SetAside>, AppendError> {
        // Held throughout, so that neither compaction nor retention takes a segment's name away.
        let writer = self.writer()?;
        writer.check_epoch(epoch)?;
        self.directory.check_online()?;
        Ok(self.set_aside_in(&writer.view, offset, now)?)
    }

    /// Does that with the segments that have records before `offset`, which are about to be deleted.
    pub fn set_aside_before(&self, offset: Offset, now: Timestamp) -> Result<Option<SetAside>, StorageError> {
        let writer = self.writer()?;
        self.directory.check_online()?;
        let view = &writer.view;
        let offsets = view.start.max(view.local_start())..offset.min(view.end.offset);
        if offsets.is_empty() {
            return Ok(None);
        }
        let folder = self.directory.create_dropped_folder(&self.name, now, |folder| {
            view.spans_from(0).take_while(|span| span.segment.base < offsets.end).try_for_each(|span| {
                let (from, to) = (span.segment.path(), file_names::path_for(folder, span.segment.base, LOG));
                // The active one goes on changing.
                if span.segment.base == view.active.segment.base {
                    copy(from, 0..span.size, &to)
                } else {
                    link(span, &to)
                }
            })
        })?;
        Ok(Some(SetAside { folder, offsets }))
    }

    /// As [`Self::set_aside_from`], for a caller who holds the writer.
    pub(super) fn set_aside_in(
        &self,
        view: &View,
        offset: Offset,
        now: Timestamp,
    ) -> Result<Option<SetAside>, StorageError> {
        let offset = offset.max(view.start);
        let cut = view.search(offset, Io::Blocking).map_err(ReadError::into_storage)?;
        let mut spans = view.spans_from(0).filter(|span| span.end() > cut);
        let Some(first) = spans.next() else { return Ok(None) };
        let tail = cut - first.origin..first.size;
        let batch = Scanner::new(&first.segment, tail.clone(), Io::Blocking).next_batch();
        let base = batch.map_err(ReadError::into_storage)?.map_or(offset, |(_, header)| header.base_offset);

        let folder = self.directory.create_dropped_folder(&self.name, now, |folder| {
            // The first will be cut in place. The others only lose their names, so a link keeps them at no cost.
            copy(first.segment.path(), tail, &file_names::path_for(folder, base, LOG))?;
            spans.try_for_each(|span| link(span, &file_names::path_for(folder, span.segment.base, LOG)))
        })?;
        Ok(Some(SetAside { folder, offsets: base..view.end.offset }))
    }
}

fn link(span: &Span, to: &Path) -> Result<(), StorageError> {
    fs::hard_link(span.segment.path(), to).or_else(|_| copy(span.segment.path(), 0..span.size, to))
}

fn copy(from: &Path, bytes: Range<u64>, to: &Path) -> Result<(), StorageError> {
    let mut source = File::open(from).doing("open", from)?;
    let mut copy = File::create_new(to).doing("create", to)?;
    source.copy_to(bytes, &mut copy).doing("write", to)
}
