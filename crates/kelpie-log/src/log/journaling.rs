//! Making the latest batches of many logs durable at once, by way of their directory's journal.

use std::time::Duration;

use parking_lot::MutexGuard;

use super::flush::Covered;
use super::{Log, Writer};
use crate::directory::{Entry, Submission};
use crate::{DataDir, Io, StorageError};

/// A log with more than this to sync is better off with a sync of its own, which writes it only once.
const MAX_ENTRY_BYTES: u32 = 256 << 10;
/// A log whose writer is busy for longer, as in a roll, must not keep the others waiting.
const LOCK_TIMEOUT: Duration = Duration::from_millis(2);

impl DataDir {
    /// Makes all that these logs of the directory have durable, with one sync, and says of each whether it did.
    ///
    /// Any other needs [`Log::sync_through`] or [`Self::sync_together`]. The journal takes a log once its segment has had
    /// two of those, and only while it has little to sync. `declined` is told the numbers of the logs that it will not take,
    /// before it waits for the disk.
    pub fn sync_in_journal(&self, logs: &[&Log], declined: impl FnOnce(&[usize])) -> Vec<bool> {
        let (mut taken, mut entries, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let (mut outcomes, mut room) = (vec![false; logs.len()], self.journal_frame_bytes());
        for (number, log) in logs.iter().enumerate() {
            match log.journal_entry(room).filter(|_| !self.is_full() && !self.is_offline()) {
                Some((_, entry)) if entry.batches.is_empty() => outcomes[number] = true,
                Some((covered, entry)) => {
                    room -= entry.batches.len();
                    taken.push((number, covered));
                    entries.push(entry);
                }
                None => others.push(number),
            }
        }
        declined(&others);
        let submissions = taken.iter().zip(entries).map(|((number, covered), entry)| Submission {
            entry,
            segment: &covered.segment,
            shares_file_system: logs[*number].shares_file_system(),
        });
        if !taken.is_empty() && self.append_to_journal(submissions.collect()) {
            for (number, covered) in &taken {
                let log = logs[*number];
                outcomes[*number] = log.writer_soon().is_some_and(|mut it| log.finish_sync(&mut it, covered).is_ok());
            }
        }
        outcomes
    }
}

impl Log {
    /// Syncs what is on disk only in the journal. Must come before the folder's tag or name changes, which voids that.
    pub(super) fn leave_journal(&self, writer: &Writer) -> Result<(), StorageError> {
        let (segment, size) = (&writer.view.active.segment, writer.indexer.summary().size);
        if writer.saved.journal_start().is_none() || segment.is_synced_to(size) {
            return Ok(());
        }
        self.directory.sync_segment(segment, &*segment.file()?, size)
    }

    /// All that is not yet durable, if the journal can take that and it fits in `room`.
    fn journal_entry(&self, room: usize) -> Option<(Covered, Entry)> {
        let writer = self.writer_soon()?;
        let (covered, (tag, start)) = (writer.covered(), writer.saved.journal_start()?);
        drop(writer);
        let (end, mut batches) = (covered.point, Vec::new());
        if end.size - start > MAX_ENTRY_BYTES.min(room as u32) {
            return None;
        }
        covered.segment.read(start.into()..end.size.into(), &mut batches, Io::Blocking).ok()?;
        let (topic, partition) = ((*self.name.topic).into(), self.name.index);
        Some((covered, Entry { topic, partition, tag, end, batches: batches.into() }))
    }

    fn writer_soon(&self) -> Option<impl std::ops::DerefMut<Target = Writer>> {
        MutexGuard::try_map(self.writer.try_lock_for(LOCK_TIMEOUT)?, Option::as_mut).ok()
    }
}
