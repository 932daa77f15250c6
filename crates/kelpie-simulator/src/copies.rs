//! Looking at the disks and the store from outside, to learn which records still exist.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kelpie_blackout::Disk;
use kelpie_client::TopicPartition;
use kelpie_wire::batch::{Batch, Header};
use kelpie_wire::{Bytes, Offset};

use crate::history::RecordId;
use crate::world::{Host, Store};

/// The segments in a partition's folder.
#[derive(Debug, Default)]
pub(crate) struct Replica {
    /// The log directory that has the folder.
    pub(crate) directory: PathBuf,
    /// Those that are whole.
    pub(crate) batches: Vec<Batch>,
    pub(crate) is_damaged: bool,
}

impl Replica {
    /// It has no batches if the host has no such folder.
    pub(crate) fn read(host: &Host, partition: &TopicPartition) -> Self {
        Self::in_folder(host, &folder_of(partition))
    }

    fn in_folder(host: &Host, folder: &Path) -> Self {
        let mut replica = Self::default();
        let is_segment = |path: &Path| path.parent() == Some(folder) && path.extension().is_some_and(|it| it == "log");
        for disk in &host.disks {
            for segment in read_files(disk, is_segment) {
                replica.directory = disk.path().to_owned();
                replica.take_in(segment);
            }
        }
        replica
    }

    pub(crate) fn end(&self) -> Offset {
        self.batches.last().map_or(Offset(0), |last| last.header.next_offset())
    }

    /// Whether offsets are missing between its batches.
    pub(crate) fn has_gap(&self) -> bool {
        self.batches.windows(2).any(|pair| pair[0].header.next_offset() != pair[1].header.base_offset)
    }

    fn take_in(&mut self, mut segment: Bytes) {
        while let Ok(batch) = Batch::split_from(&mut segment) {
            match batch.verify() {
                Ok(()) => self.batches.push(batch),
                Err(_) => self.is_damaged = true,
            }
        }
        self.is_damaged |= !segment.is_empty();
    }
}

pub(crate) fn folder_of(partition: &TopicPartition) -> PathBuf {
    format!("{}-{}", partition.topic, partition.partition).into()
}

/// Where the log ends in each of a machine's folders.
pub(crate) fn log_ends(host: &Host) -> impl Iterator<Item = (PathBuf, Offset)> {
    host.disks.iter().flat_map(Disk::folders).map(|folder| {
        let end = Replica::in_folder(host, &folder).end();
        (folder, end)
    })
}

/// The records on a machine's disks, including those that were set aside.
pub(crate) fn on_host(host: &Host) -> BTreeSet<RecordId> {
    let is_segment = |path: &Path| path.to_str().is_some_and(|path| path.contains(".log") && !path.starts_with("__"));
    records_in(host.disks.iter().flat_map(|disk| read_files(disk, is_segment)))
}

/// The records in a machine's journals. After a power cut, its segments may lack them until its next start.
pub(crate) fn in_journals(host: &Host) -> BTreeSet<RecordId> {
    let journals = host.disks.iter().flat_map(|disk| read_files(disk, is_journal));
    records_in(journals.flat_map(|journal| {
        // A batch is told by its checksum, so this needs to know nothing of the frames around it.
        (0..journal.len()).filter_map(move |start| {
            let size = Header::parse(&journal[start..]).ok()?.size;
            (start + size <= journal.len()).then(|| journal.slice(start..start + size))
        })
    }))
}

pub(crate) fn is_journal(path: &Path) -> bool {
    path.to_string_lossy().starts_with("kelpie-journal-")
}

pub(crate) fn in_store(store: &Store) -> BTreeSet<RecordId> {
    let segments = store.contents().into_iter().filter(|(name, _)| name.extension() == Some("log"));
    records_in(segments.map(|(_, contents)| contents))
}

fn read_files(disk: &Disk, is_wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = Bytes> {
    disk.files()
        .into_iter()
        .filter(move |(path, _)| is_wanted(path))
        .filter_map(|(path, _)| disk.read(path))
        .map(Bytes::from)
}

fn records_in(segments: impl Iterator<Item = Bytes>) -> BTreeSet<RecordId> {
    let mut all = Replica::default();
    segments.for_each(|segment| all.take_in(segment));
    let records = all.batches.iter().flat_map(|batch| batch.records().expect("its checksum is right"));
    records.filter_map(|record| RecordId::of(&record)).collect()
}
