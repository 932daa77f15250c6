//! Checking every checksum in a partition's folder, and that the files which describe its segments agree with them.

use std::collections::HashSet;

use kelpie_host::fs;
use kelpie_wire::batch::{Marker, TxnResult};
use kelpie_wire::{Offset, ProducerId};

use super::indexes::Indexes;
use super::{Fault, Folder, Found, Tearing};
use crate::directory::topic_id_in;
use crate::file_names::{self, LOG, SNAPSHOT, SUMMARY};
use crate::producers::Producers;
use crate::segment::Summary;
use crate::segment_list::SegmentList;
use crate::synced::{self, SyncedPoint};
use crate::{Epochs, PartitionName, StorageError, Survey, epochs};

/// What a partition's folder holds, and what is wrong with it.
#[derive(Debug, Default)]
pub struct Audit {
    /// How many segments there are.
    pub segments: usize,
    /// The size of the good batches.
    pub bytes: u64,
    /// The records in them, aborted and deleted ones too, but not markers.
    pub records: u64,
    /// The first offset.
    pub start: Offset,
    /// The offset after the last good batch.
    pub end: Offset,
    /// At most one for each file.
    pub faults: Vec<Fault>,
}

impl Survey {
    /// Reads all of one partition.
    pub fn audit(&self, name: &PartitionName) -> Audit {
        let path = self.folder(name);
        let mut audit = match Folder::with_patch(&path, self.patch(name).cloned()) {
            Ok(folder) => folder.audit(self.stopped_cleanly, !self.is_kafkas, self.recorded_start(name)),
            Err(error) => Audit { faults: vec![Fault::fatal(&error)], ..Audit::default() },
        };
        audit.faults.extend(topic_id_in(&path).err().as_ref().map(Fault::fatal));
        audit
    }
}

impl Folder {
    /// After a crash, the last segment may be torn and its indexes behind. Once Kafka has run, summaries mean nothing.
    fn audit(&self, stopped_cleanly: bool, has_summaries: bool, recorded_start: Option<Offset>) -> Audit {
        let (bases, mut transacting) = (self.offsets_of(LOG), HashSet::new());
        let start = bases.first().copied().unwrap_or_default();
        let mut audit = Audit { segments: bases.len(), start, end: start, ..Audit::default() };
        for &base in &bases {
            let path = file_names::path_for(&self.path, base, LOG);
            if base < audit.end {
                audit.faults.push(Fault { is_fatal: true, ..Fault::mendable(&path, "overlaps the segment before it") });
            }
            let (is_last, bytes_before) = (Some(&base) == bases.last(), audit.bytes);
            let (is_unfinished, synced) = (is_last && !stopped_cleanly, self.synced(base, is_last, !has_summaries));
            let tearing = if is_unfinished { Tearing::From(synced.size.into()) } else { Tearing::Nowhere };
            let mut indexes = Indexes::read(&self.path, base);
            audit.end = base;
            let walked = self.walk(base, tearing, |found| {
                let header = &found.header;
                audit.records += if header.attributes.is_control() { 0 } else { header.record_count.max(0) as u64 };
                (audit.bytes, audit.end) = (audit.bytes + header.size as u64, header.next_offset());
                indexes.observe(found.position, header, aborted_by(&found, &mut transacting)?);
                Ok(())
            });
            let size = audit.bytes - bytes_before;
            match walked {
                Err(error) => audit.faults.push(Fault::fatal(&error)),
                Ok(Some(torn)) => {
                    audit.faults.push(Fault { text: format!("{torn}; a start cuts it there"), is_fatal: false });
                }
                Ok(None) if size < synced.size.into() => {
                    audit.faults.push(Fault::fatal(&synced.shortened(&self.path, size)));
                }
                Ok(None) if size == u64::from(synced.size) && audit.end > synced.next_offset => {
                    let flaw = "is damaged: its last batch's offset has changed";
                    audit.faults.push(Fault { is_fatal: true, ..Fault::mendable(&path, flaw) });
                }
                Ok(None) => {
                    audit.faults.extend(indexes.faults(is_unfinished));
                    audit.faults.extend(self.check_summary(base).filter(|_| has_summaries));
                }
            }
        }
        if let Some(patch) = self.patch.as_ref().filter(|patch| !patch.pieces.is_empty()) {
            let (path, bytes) = (patch.path_in(&self.path), patch.bytes());
            let text = format!("{path:?} lacks {bytes} bytes that are in the journal; a start restores them");
            audit.faults.push(Fault { text, is_fatal: false });
        }
        audit.faults.extend(self.check_synced_point().filter(|_| has_summaries));
        let segment_list = SegmentList::read(&self.path).unwrap_or_default();
        if has_summaries {
            audit
                .faults
                .extend(segment_list.check(&self.path, &bases, recorded_start).err().as_ref().map(Fault::fatal));
            audit.start = audit.start.max(segment_list.start.unwrap_or_default());
        }
        audit.start = audit.start.max(recorded_start.unwrap_or_default());
        let snapshots =
            self.offsets_of(SNAPSHOT).into_iter().map(|offset| file_names::path_for(&self.path, offset, SNAPSHOT));
        for path in
            snapshots.filter(|path| fs::read(path).ok().and_then(|it| Producers::from_snapshot(&it.into())).is_none())
        {
            audit.faults.push(Fault::mendable(&path, "fails its checksum"));
        }
        for name in self.names.iter().filter(|name| name.ends_with(".log.swap")) {
            audit
                .faults
                .push(Fault::mendable(&self.path.join(name), "is a compacted segment, not yet in place or counted"));
        }
        let path = self.path.join(epochs::FILE_NAME);
        if fs::read(&path).is_ok_and(|contents| !contents.is_empty() && Epochs::from_file(&contents).is_none()) {
            audit.faults.push(Fault::mendable(&path, "is not a list of epochs"));
        }
        audit
    }

    fn check_summary(&self, base: Offset) -> Option<Fault> {
        let path = file_names::path_for(&self.path, base, SUMMARY);
        (fs::exists(&path) && Summary::read(&path).is_none()).then(|| Fault::mendable(&path, "fails its checksum"))
    }

    fn check_synced_point(&self) -> Option<Fault> {
        let path = self.path.join(synced::FILE_NAME);
        (fs::exists(&path) && SyncedPoint::read(&self.path).is_none())
            .then(|| Fault::mendable(&path, "fails its checksum"))
    }
}

/// For an abort's marker, whether records of its transaction have been seen.
fn aborted_by(found: &Found<'_>, transacting: &mut HashSet<ProducerId>) -> Result<Option<bool>, StorageError> {
    let (header, producer) = (&found.header, found.header.producer.producer().id);
    if !header.attributes.is_marker() {
        transacting.extend((header.attributes.is_transactional() && header.record_count > 0).then_some(producer));
        return Ok(None);
    }
    let (marker, has_records) = (Marker::from_batch(&found.load()?), transacting.remove(&producer));
    Ok(matches!(marker, Ok(Some(Marker { txn_result: TxnResult::Abort, .. }))).then_some(has_records))
}
