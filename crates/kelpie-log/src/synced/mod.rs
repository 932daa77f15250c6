//! `kelpie-synced`: how far a log is known to be on disk. Only what comes after that can have been torn by a crash.
//!
//! The file is an int16 version, 0, the fields of [`Record`], and a CRC-32C of both. It has the first point in a segment,
//! and names the slot of the directory's [`SyncedTable`] that has the later ones. One or the other is written after every
//! sync of the log, before anybody is told of that, and neither is synced itself. So the point is exact after a crash of
//! the process. After a power cut it may be behind or unreadable, but it never claims too much: before a log is cut, the
//! point is moved back, and that is synced.
//!
//! The slot's tag also identifies the segment in the directory's journal. So the file is synced once, before that is used.

mod table;

use std::io;
use std::path::Path;

use kelpie_host::fs::{self, File};
use kelpie_wire::{Message, Offset};
pub(crate) use table::{Slot, SyncedTable};

use crate::error::Doing;
use crate::file_names::{self, LOG, SUMMARY};
use crate::segment::Summary;
use crate::{StorageError, checksummed, files};

pub(crate) const FILE_NAME: &str = "kelpie-synced";
const VERSION: i16 = 0;

/// The end of what has been synced. A later point compares as greater.
#[derive(Message, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[message(versions = 0..=0)]
pub(crate) struct SyncedPoint {
    /// The base of the segment that was the log's last.
    pub(crate) base: Offset,
    /// How many of its bytes.
    pub(crate) size: u32,
    /// No record before the point has this offset, or a later one.
    pub(crate) next_offset: Offset,
}

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
struct Record {
    point: SyncedPoint,
    slot: Slot,
}

impl Record {
    fn read(folder: &Path) -> Option<Self> {
        checksummed::read(&folder.join(FILE_NAME), VERSION)
    }

    fn later_point(&self, folder: &Path) -> Option<SyncedPoint> {
        self.slot.read(folder.parent()?)
    }

    /// `None` if the table adds nothing to the file.
    fn settled(folder: &Path) -> Option<Self> {
        let record = Self::read(folder)?;
        record.later_point(folder).filter(|&later| later > record.point).map(|point| Self { point, ..record })
    }
}

impl SyncedPoint {
    /// `None` if the file is missing, unreadable or damaged.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        Record::read(folder).map(|record| record.later_point(folder).unwrap_or(record.point))
    }

    /// Makes the folder's own file say all that the table does.
    fn settle(folder: &Path) -> io::Result<()> {
        Record::settled(folder).map_or(Ok(()), |record| record.point.write_untagged(folder))
    }

    /// The contents with which the folder's own file would say all that the table does, and keep its tag.
    pub(crate) fn settled_contents(folder: &Path) -> Option<Vec<u8>> {
        Record::settled(folder).map(|record| checksummed::encode(&record, VERSION))
    }

    /// The tag that the log's entries in the journal must have. `None` if the file is missing or damaged.
    pub(crate) fn tag_in(folder: &Path) -> Result<Option<i64>, StorageError> {
        let path = folder.join(FILE_NAME);
        let contents = files::if_present(fs::read(&path)).doing("read", &path)?;
        Ok(contents.and_then(|contents| checksummed::decode(contents.into(), VERSION)).map(|it: Record| it.slot.tag()))
    }

    /// How far the log's last segment was synced, by this file or by its summary, whichever says more.
    pub(crate) fn of_last_segment(folder: &Path, base: Offset) -> Self {
        let recorded = Self::read(folder).filter(|point| point.base == base);
        Self::of_summary(folder, base).max(recorded.unwrap_or(Self::start_of(base)))
    }

    /// How far a segment was synced, by its summary alone. That holds after compaction too.
    pub(crate) fn of_summary(folder: &Path, base: Offset) -> Self {
        let summary = Summary::read(&file_names::path_for(folder, base, SUMMARY)).unwrap_or(Summary::empty(base));
        Self { base, size: summary.size, next_offset: summary.next_offset }
    }

    pub(crate) fn start_of(base: Offset) -> Self {
        Self { base, size: 0, next_offset: base }
    }

    /// The recorded point, if it is in a later segment than any that the folder has.
    pub(crate) fn beyond(folder: &Path, last_base: Option<Offset>) -> Option<Self> {
        Self::read(folder).filter(|point| Some(point.base) > last_base)
    }

    /// Voids whatever the table and the journal have for the folder.
    pub(crate) fn write_untagged(self, folder: &Path) -> io::Result<()> {
        self.write_with(Slot::NONE, folder)
    }

    /// Says that later points are in `slot`.
    pub(crate) fn write_with(self, slot: Slot, folder: &Path) -> io::Result<()> {
        // Its length never changes, so it needs no truncation.
        let file = File::options().write(true).create(true).truncate(false).open(folder.join(FILE_NAME))?;
        file.write_all_at(&checksummed::encode(&Record { point: self, slot }, VERSION), 0)
    }

    /// The folder must be synced afterwards.
    pub(crate) fn remove(folder: &Path) -> io::Result<()> {
        files::remove(&folder.join(FILE_NAME))
    }

    /// What to say of the point's segment if it has only `len` bytes.
    pub(crate) fn shortened(&self, folder: &Path, len: u64) -> StorageError {
        let cause = format!("it ends there, but {} bytes of it were synced", self.size);
        StorageError::Damaged { path: file_names::path_for(folder, self.base, LOG), position: len, cause }
    }
}
