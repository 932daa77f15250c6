//! Making sure that a disk has room for the second copies of its damaged replicas.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Weak};

use kelpie_host::fs;
use kelpie_log::{DataDir, PartitionName, StorageError};
use parking_lot::Mutex;

use crate::partition::SpaceReservation;

#[derive(Debug, Default)]
pub(super) struct Copies {
    /// The bytes of the disks that the unfinished copies may yet take.
    rooms: Mutex<Vec<Weak<u64>>>,
    /// The partitions whose copies could not begin, and are being tried again.
    failing: Mutex<BTreeSet<PartitionName>>,
}

impl Copies {
    /// Fails unless the disk can take a second copy of the folder. A full one would stop the writes to every partition.
    pub(super) fn reserve(&self, directory: &DataDir, name: &PartitionName) -> Result<SpaceReservation, StorageError> {
        self.take(size_of_folder(&directory.folder(name)), directory.space()?.usable_bytes)
            .ok_or_else(|| StorageError::Full { directory: directory.path().to_owned() })
    }

    /// Says whether it is the first failure in a row.
    pub(super) fn note_failure(&self, name: &PartitionName) -> bool {
        self.failing.lock().insert(name.clone())
    }

    pub(super) fn note_success(&self, name: &PartitionName) {
        self.failing.lock().remove(name);
    }

    fn take(&self, bytes: u64, free_bytes: u64) -> Option<SpaceReservation> {
        let rooms = &mut *self.rooms.lock();
        rooms.retain(|room| room.strong_count() > 0);
        let promised: u64 = rooms.iter().filter_map(Weak::upgrade).map(|bytes| *bytes).sum();
        (promised + bytes < free_bytes).then(|| Arc::new(bytes)).inspect(|room| rooms.push(Arc::downgrade(room)))
    }
}

fn size_of_folder(folder: &Path) -> u64 {
    fs::read_dir(folder).into_iter().flatten().filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_for_one_copy_is_not_promised_to_two() {
        let copies = Copies::default();
        let first = copies.take(50, 60).unwrap();
        assert!(copies.take(50, 60).is_none());
        drop(first);
        assert!(copies.take(50, 60).is_some());
    }
}
