//! `kelpie-synced-table`: the latest synced points of a directory's logs, while the node runs.
//!
//! A point moves at every sync. In a file for each log, the points would double the files that a shared sync has to write.
//! Here a thousand of them fill nine pages.
//!
//! The file is a row of slots, each an int16 version, 0, the fields of [`Entry`], and a CRC-32C of both. It is never synced.
//! An entry counts only while a log's own `kelpie-synced` names its slot and tag, so rewriting that file voids it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kelpie_host::fs::{self, File};
use kelpie_host::random;
use kelpie_wire::Message;
use parking_lot::Mutex;

use super::{SyncedPoint, VERSION};
use crate::{checksummed, files};

const FILE_NAME: &str = "kelpie-synced-table";
const SLOT_BYTES: usize = 34;

/// Where a log's later points are.
#[derive(Message, Debug, Clone, Copy)]
#[message(versions = 0..=0)]
pub(crate) struct Slot {
    number: u32,
    /// Random, so that what an earlier user left in the slot is not taken for this one's.
    tag: i64,
}

#[derive(Message, Debug)]
#[message(versions = 0..=0)]
struct Entry {
    tag: i64,
    point: SyncedPoint,
}

#[derive(Debug)]
pub(crate) struct SyncedTable {
    path: PathBuf,
    /// Made when it is first written.
    file: OnceLock<File>,
    numbers: Mutex<Numbers>,
}

#[derive(Debug, Default)]
struct Numbers {
    next: u32,
    released: Vec<u32>,
}

impl Slot {
    /// No entry has this tag.
    pub(super) const NONE: Self = Self { number: 0, tag: 0 };

    pub(crate) fn new(number: u32) -> Self {
        Self { number, tag: random::rng().i64(1..) }
    }

    pub(crate) fn tag(self) -> i64 {
        self.tag
    }

    /// `None` if the slot is missing, damaged or somebody else's.
    pub(super) fn read(self, directory: &Path) -> Option<SyncedPoint> {
        let mut contents = vec![0; SLOT_BYTES];
        File::open(directory.join(FILE_NAME)).ok()?.read_exact_at(&mut contents, self.position()).ok()?;
        let entry: Entry = checksummed::decode(contents.into(), VERSION)?;
        (entry.tag == self.tag).then_some(entry.point)
    }

    fn position(self) -> u64 {
        u64::from(self.number) * SLOT_BYTES as u64
    }
}

impl SyncedTable {
    /// It must be [settled](Self::settle) before it is written.
    pub(crate) fn new(directory: &Path) -> Self {
        Self { path: directory.join(FILE_NAME), file: OnceLock::new(), numbers: Mutex::default() }
    }

    /// Moves what the last run left in the table to the logs' own files, so that every slot is free.
    ///
    /// That voids their entries in the journal. The `spared` folders keep their files, and lose what the table had.
    pub(crate) fn settle(&self, spared: &[PathBuf]) -> io::Result<()> {
        let Some(directory) = self.path.parent().filter(|_| fs::exists(&self.path)) else { return Ok(()) };
        for folder in
            files::names_in(directory)?.iter().map(|name| directory.join(name)).filter(|it| !spared.contains(it))
        {
            if let Err(error) = SyncedPoint::settle(&folder) {
                tracing::warn!(?folder, %error, "cannot record how far a log is synced");
            }
        }
        files::remove(&self.path)
    }

    /// The number of a slot that no log has.
    pub(crate) fn allot(&self) -> u32 {
        let mut numbers = self.numbers.lock();
        numbers.released.pop().unwrap_or_else(|| {
            numbers.next += 1;
            numbers.next - 1
        })
    }

    /// Only for a log whose folder is gone.
    pub(crate) fn release(&self, number: u32) {
        self.numbers.lock().released.push(number);
    }

    pub(crate) fn write(&self, slot: Slot, point: SyncedPoint) -> io::Result<()> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
                self.file.get_or_init(|| file)
            }
        };
        file.write_all_at(&checksummed::encode(&Entry { tag: slot.tag, point }, VERSION), slot.position())
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::Offset;

    use super::*;

    fn point(size: u32) -> SyncedPoint {
        SyncedPoint { base: Offset(0), size, next_offset: Offset(size.into()) }
    }

    fn settled(directory: &Path) -> SyncedTable {
        let table = SyncedTable::new(directory);
        table.settle(&[]).unwrap();
        table
    }

    /// A folder whose own file says 1, and whose slot says `size`.
    fn synced_to(size: u32, table: &SyncedTable, name: &str) -> (PathBuf, Slot) {
        let (folder, slot) = (table.path.with_file_name(name), Slot::new(table.allot()));
        fs::create_dir(&folder).unwrap();
        point(1).write_with(slot, &folder).unwrap();
        table.write(slot, point(size)).unwrap();
        (folder, slot)
    }

    #[test]
    fn points_outlast_the_table_and_the_reuse_of_their_slots() {
        let directory = tempfile::tempdir().unwrap();
        let table = settled(directory.path());
        let folders = [synced_to(10, &table, "a-0").0, synced_to(20, &table, "a-1").0];
        let points = || folders.each_ref().map(|folder| SyncedPoint::read(folder).unwrap().size);
        assert_eq!(points(), [10, 20]);

        synced_to(30, &settled(directory.path()), "b-0");
        assert_eq!(points(), [10, 20]);
    }

    #[test]
    fn an_entry_counts_only_for_the_file_that_names_it() {
        let directory = tempfile::tempdir().unwrap();
        let table = settled(directory.path());
        let (cut, _) = synced_to(10, &table, "a-0");
        point(5).write_untagged(&cut).unwrap();
        assert_eq!(SyncedPoint::read(&cut), Some(point(5)));

        let (restored, slot) = synced_to(10, &table, "a-1");
        table.release(slot.number);
        assert_eq!(synced_to(20, &table, "b-0").1.number, slot.number);
        assert_eq!(SyncedPoint::read(&restored), Some(point(1)));
    }
}
