//! Where each leader epoch begins in a log (KIP-101).
//!
//! `leader-epoch-checkpoint` is a checkpoint whose entries are an epoch and its first offset. Both rise.
//!
//! Kafka's format has no room for a checksum, so `kelpie-epochs` beside it has its CRC-32C, as an int32. That is not
//! synced, and Kafka does not keep it up, so it is believed only where it shows a single flipped bit.

use std::path::Path;

use kelpie_host::fs;
use kelpie_wire::{LeaderEpoch, Offset, crc32c};

use crate::{StorageError, files};

pub(crate) const FILE_NAME: &str = "leader-epoch-checkpoint";
pub(crate) const CHECKSUM_FILE: &str = "kelpie-epochs";

/// A log's history of leaders.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Epochs {
    starts: Vec<(LeaderEpoch, Offset)>,
}

/// An epoch, and the offset after its last record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpochEnd {
    /// The largest epoch in the log that is no larger than the one asked about.
    pub epoch: LeaderEpoch,
    /// Where the next epoch begins, or the log ends.
    pub offset: Offset,
}

impl Epochs {
    /// The newest epoch, even if nothing has been written in it.
    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.starts.last().map(|&(epoch, _)| epoch)
    }

    /// How far back the history goes.
    pub fn first_offset(&self) -> Option<Offset> {
        self.starts.first().map(|&(_, start)| start)
    }

    /// The epoch in which `offset` was written, or would be now.
    pub fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let begun = self.starts.partition_point(|&(_, start)| start <= offset);
        self.starts[..begun].last().map(|&(epoch, _)| epoch)
    }

    /// Where `asked` ends. `None` if it is newer than any that this log knows.
    pub fn end_of(&self, asked: LeaderEpoch, log_end: Offset) -> Option<EpochEnd> {
        let (through, after) = self.starts.split_at(self.starts.partition_point(|&(epoch, _)| epoch <= asked));
        let epoch = through.last().map_or(asked, |&(epoch, _)| epoch);
        match after.first() {
            Some(&(_, offset)) => Some(EpochEnd { epoch, offset }),
            None => (self.latest() == Some(asked)).then_some(EpochEnd { epoch, offset: log_end }),
        }
    }

    pub(crate) fn any_begins_from(&self, offset: Offset) -> bool {
        self.starts.last().is_some_and(|&(_, start)| start >= offset)
    }

    pub(crate) fn is_new(&self, epoch: LeaderEpoch) -> bool {
        epoch.0 >= 0 && self.latest() < Some(epoch)
    }

    /// Starts a new epoch. One in which nothing was written is forgotten.
    pub(crate) fn begin(&mut self, epoch: LeaderEpoch, start: Offset) {
        self.forget_from(start);
        self.starts.push((epoch, start));
    }

    /// Forgets the epochs that begin at or after `end`.
    pub(crate) fn forget_from(&mut self, end: Offset) {
        self.starts.truncate(self.starts.partition_point(|&(_, start)| start < end));
    }

    /// Forgets what lies before the log's start.
    pub(crate) fn forget_before(&mut self, log_start: Offset) {
        if let Some(first) = self.starts.partition_point(|&(_, start)| start <= log_start).checked_sub(1) {
            self.starts.drain(..first);
            self.starts[0].1 = log_start;
        }
    }

    /// `None` if the partition's folder has no such file, or it is damaged.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let path = folder.join(FILE_NAME);
        let contents = fs::read(&path).ok()?;
        let checksum = fs::read(folder.join(CHECKSUM_FILE)).ok().and_then(|bytes| bytes.try_into().ok());
        let has_flipped = checksum.is_some_and(|it| crc32c::flipped_bit(&contents, u32::from_be_bytes(it)).is_some());
        let epochs = Self::from_file(&contents).filter(|_| !has_flipped);
        if epochs.is_none() && !contents.is_empty() {
            tracing::warn!(?path, "rebuilding a damaged file of leader epochs");
        }
        epochs
    }

    /// `replace` gives a file new contents, so that a power cut leaves either the old or the new.
    pub(crate) fn write(
        &self,
        folder: &Path,
        replace: impl FnOnce(&Path, &[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        let (contents, checksum_path) = (self.to_file(), folder.join(CHECKSUM_FILE));
        // The new contents may differ from the old by just one bit.
        let _ = files::remove(&checksum_path);
        replace(&folder.join(FILE_NAME), &contents)?;
        // A start does without it.
        let _ = files::write_from(&checksum_path, 0, &crc32c::of(&contents).to_be_bytes());
        Ok(())
    }

    fn to_file(&self) -> Vec<u8> {
        files::format_checkpoint(self.starts.iter().map(|(epoch, start)| format!("{epoch} {start}")))
    }

    pub(crate) fn from_file(contents: &[u8]) -> Option<Self> {
        let starts = files::parse_checkpoint(contents, |[epoch, start]| {
            Some((LeaderEpoch(epoch.parse().ok()?), Offset(start.parse().ok()?)))
        })?;
        starts.is_sorted_by(|earlier, later| earlier.0 < later.0 && earlier.1 < later.1).then_some(Self { starts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn epochs() -> Epochs {
        Epochs::from_file(b"0\n3\n2 10\n5 20\n6 30\n").unwrap()
    }

    #[test]
    fn an_epoch_ends_where_the_next_one_in_the_log_begins() {
        for (asked, expected) in
            [(1, Some((1, 10))), (2, Some((2, 20))), (4, Some((2, 20))), (6, Some((6, 33))), (7, None)]
        {
            let end = epochs().end_of(LeaderEpoch(asked), Offset(33));
            assert_eq!(end.map(|end| (end.epoch.0, end.offset.0)), expected, "epoch {asked}");
        }
    }

    #[test]
    fn empty_and_deleted_epochs_are_forgotten() {
        let mut epochs = epochs();
        epochs.begin(LeaderEpoch(9), Offset(30));
        epochs.forget_before(Offset(25));
        assert_eq!(epochs.to_file(), b"0\n2\n5 25\n9 30\n");
    }

    #[test]
    fn a_damaged_file_is_not_believed() {
        for contents in ["", "0\n2\n1 0\n", "0\n1\n1 1", "1\n0\n", "0\n2\n2 0\n1 5\n", "0\n1\n1 x\n"] {
            assert_eq!(Epochs::from_file(contents.as_bytes()), None, "{contents:?}");
        }
    }
}
