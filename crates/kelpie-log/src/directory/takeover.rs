//! Taking over a directory in which Apache Kafka has run.
//!
//! Kafka cuts and rewrites segments without a thought for our summaries, so all of those go, and each segment is checked
//! and indexed when its log is opened. What tells that Kafka has been here is a file that it makes at every start and that
//! we never write. That goes last, so a crash only has the takeover done again. Without it, Kafka in its turn checks every
//! segment after a crash of ours.

use std::path::Path;

use kelpie_host::fs;

use super::{DataDir, DirectoryError, PartitionName};
use crate::error::Doing;
use crate::file_names::{self, SNAPSHOT, SUMMARY};
use crate::{StorageError, epochs, files, segment_list, synced};

const KAFKAS_FILE: &str = "recovery-point-offset-checkpoint";

pub(crate) fn is_due(directory: &Path) -> bool {
    fs::exists(directory.join(KAFKAS_FILE))
}

/// At the end of a move between directories, the folder with that ending is the only copy.
pub(super) fn refuse_if_moving(directory: &Path) -> Result<(), DirectoryError> {
    let names = if is_due(directory) { files::names_in(directory).doing("list", directory)? } else { Vec::new() };
    names
        .iter()
        .find(|name| name.ends_with("-future"))
        .map_or(Ok(()), |it| Err(DirectoryError::Moving(directory.join(it))))
}

impl DataDir {
    /// Readies these partitions for opening, if Kafka has run here since Kelpie last did. Kafka can still have them back.
    pub fn take_over(&self, partitions: &[PartitionName]) -> Result<(), StorageError> {
        self.mark_as_ours()?;
        if !is_due(&self.path) {
            return Ok(());
        }
        tracing::info!(directory = ?self.path, "taking over from Apache Kafka, which takes one read of every segment");
        partitions.iter().try_for_each(|name| self.remove_stale_files(name))?;
        [&self.log_starts, &self.compacted, &self.high_watermarks]
            .into_iter()
            .try_for_each(|it| it.lock().rewrite(self))?;
        let path = self.path.join(KAFKAS_FILE);
        files::remove(&path).doing("remove", &path)?;
        self.reserve.restore();
        self.sync_path(&self.path)
    }

    /// Gives a directory that Kafka has formatted our format's version and a reserve, which Kafka ignores.
    pub fn mark_as_ours(&self) -> Result<(), StorageError> {
        let marked = if self.is_formatted_by_kafka() { self.identity.with_our_keys(&self.path)? } else { None };
        if let Some((path, text)) = marked {
            self.replace(&path, text.as_bytes())?;
            self.reserve.restore();
        }
        Ok(())
    }

    fn remove_stale_files(&self, name: &PartitionName) -> Result<(), StorageError> {
        let (folder, compacted) = (self.folder(name), self.compacted(name));
        let is_stale = |name: &&String| match file_names::parse_name(name) {
            // A replay from one of these would miss the markers that are gone, and find transactions that never end.
            Some((offset, SNAPSHOT)) => Some(offset) < compacted,
            Some((_, kind)) => kind == SUMMARY || kind.ends_with(".deleted"),
            None => [epochs::CHECKSUM_FILE, segment_list::FILE_NAME, synced::FILE_NAME].contains(&name.as_str()),
        };
        let names = files::names_in(&folder).doing("list", &folder)?;
        let stale: Vec<_> = names.iter().filter(is_stale).map(|name| folder.join(name)).collect();
        stale.iter().try_for_each(|path| files::remove(path).doing("remove", path))?;
        if stale.is_empty() { Ok(()) } else { self.sync_path(&folder) }
    }
}
