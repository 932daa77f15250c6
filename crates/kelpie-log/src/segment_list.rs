//! `kelpie-segments`: the closed segments that a log has, and where it starts.
//!
//! Compaction leaves gaps in the offsets and retention takes the first segments, so the files alone cannot show that one
//! has gone. The start is a second copy of the one in `log-start-offset-checkpoint`.
//!
//! The file is an int16 version, 0, the fields of [`SegmentList`], and a CRC-32C of both. It may lag, or be lost, but
//! never lists too much: a segment is added once it is synced, and taken out, with a sync, before it is removed.

use std::ops::Range;
use std::path::Path;

use kelpie_wire::{Message, Offset};

use crate::file_names::LOG;
use crate::synced::SyncedPoint;
use crate::{StorageError, checksummed, files};

pub(crate) const FILE_NAME: &str = "kelpie-segments";
const VERSION: i16 = 0;

#[derive(Message, Debug, Clone, PartialEq, Eq)]
#[message(versions = 0..=0)]
pub(crate) struct SegmentList {
    /// The records before this have been deleted.
    pub(crate) start: Option<Offset>,
    /// In order.
    pub(crate) bases: Vec<Offset>,
}

impl SegmentList {
    /// `None` if the file is missing, unreadable or damaged.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        checksummed::read(&folder.join(FILE_NAME), VERSION)
    }

    pub(crate) fn write(&self, folder: &Path) -> std::io::Result<()> {
        files::write_from(&folder.join(FILE_NAME), 0, &checksummed::encode(self, VERSION))
    }

    /// The offsets of each closed segment that is not among `present`, which are in order, unless all are deleted.
    pub(crate) fn missing(&self, folder: &Path, present: &[Offset], start: Option<Offset>) -> Vec<Range<Offset>> {
        let absent = self.bases.iter().filter(|base| present.binary_search(base).is_err());
        let offsets = absent.map(|&base| {
            let next_in = |bases: &[Offset]| bases.get(bases.partition_point(|&other| other <= base)).copied();
            let next = next_in(&self.bases).into_iter().chain(next_in(present)).min();
            let synced = || SyncedPoint::read(folder).map(|it| if it.base > base { it.base } else { it.next_offset });
            base..next.or_else(synced).unwrap_or(base).max(base + 1)
        });
        offsets.filter(|offsets| Some(offsets.end) > start.max(self.start)).collect()
    }

    /// Fails if a folder lacks a segment that it should have. The last one is known from the [`SyncedPoint`].
    pub(crate) fn check(&self, folder: &Path, present: &[Offset], start: Option<Offset>) -> Result<(), StorageError> {
        let mut missing = self.missing(folder, present, start);
        let last = SyncedPoint::beyond(folder, present.last().max(self.bases.last()).copied());
        missing.extend(last.map(|last| last.base..last.next_offset.max(last.base + 1)));
        let (Some(first), Some(last)) = (missing.first(), missing.last()) else { return Ok(()) };
        let (name, from, to) = (format!("{:020}.{LOG}", first.start.0), first.start, last.end + -1);
        let what = match missing.len() {
            1 => format!("the segment {name}, with offsets {from} to {to}"),
            count => format!("{count} segments from {name} on, within offsets {from} to {to}"),
        };
        Err(StorageError::Missing { path: folder.to_owned(), what })
    }
}
